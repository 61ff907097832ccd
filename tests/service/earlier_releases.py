"""A database as an earlier release left it."""

import sqlalchemy as sa
from alembic import command
from alembic.config import Config

from nodulecad.resources import shipped_folder
from nodulecad.storage.tables import now


def store_at(database, revision, rows):
    """``rows`` are by table, without their times."""
    with database.engine.begin() as connection:
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", str(shipped_folder("migrations")))
        command.upgrade(config, revision)
        for name, values in rows.items():
            table = sa.Table(name, sa.MetaData(), autoload_with=connection)
            times = {each.name: now() for each in table.c if each.name.endswith("_at") and not each.nullable}
            for row in values:
                connection.execute(table.insert(), row | times)
    database.engine.dispose()
