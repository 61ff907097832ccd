"""Connections and transactions, on SQLite or PostgreSQL."""

import sqlite3
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from importlib.util import find_spec
from pathlib import Path
from threading import Lock

from sqlalchemy import URL, Engine, create_engine, event, exc, make_url, text
from sqlalchemy.orm import Session

from nodulecad.errors import ConfigurationError, UnavailableError
from nodulecad.resources import shipped_folder

_MIGRATION_LOCK = 0x6E6F64756C65


class Database:
    """An outage, a full disk or a lock that is not given up raises ``UnavailableError``."""

    def __init__(self, url: str | None, data_dir: Path) -> None:
        self.url = _checked(url) if url else URL.create("sqlite", database=str(data_dir / "nodulecad.sqlite"))
        self.is_sqlite = self.url.get_backend_name() == "sqlite"
        self.engine = self.new_engine()
        # SQLite makes a waiting writer sleep and poll. Within a process, a lock hands over at once.
        self._one_writer: AbstractContextManager[object] = Lock() if self.is_sqlite else nullcontext()

    def new_engine(self, *, careful: bool = True) -> Engine:
        """One that is not ``careful`` is quicker, and for work that is simply repeated when it is lost.

        A power cut may undo its last commits, and its first use after an outage may fail.
        """
        if not self.is_sqlite:
            arguments = {"connect_timeout": 5, "tcp_user_timeout": 30_000, "keepalives_idle": 30}
            return create_engine(
                self.url,
                hide_parameters=True,
                pool_size=10,
                max_overflow=10,
                pool_use_lifo=True,
                pool_pre_ping=careful,
                connect_args=arguments,
            )
        engine = create_engine(self.url, hide_parameters=True, max_overflow=-1, connect_args={"timeout": 20})

        @event.listens_for(engine, "connect")
        def configure(connection: sqlite3.Connection, _record: object) -> None:
            connection.isolation_level = "IMMEDIATE"
            connection.executescript(
                "PRAGMA journal_mode=WAL; PRAGMA foreign_keys=ON; PRAGMA secure_delete=ON;"
                f"PRAGMA synchronous={'FULL' if careful else 'NORMAL'};"
            )

        return engine

    @contextmanager
    def reading(self) -> Iterator[Session]:
        """One consistent view: a status and its markers always belong together."""
        with _outages(), Session(self.engine, expire_on_commit=False) as session:
            if self.is_sqlite:
                session.connection().exec_driver_sql("BEGIN")
            else:
                session.connection(execution_options={"isolation_level": "REPEATABLE READ"})
            yield session
            session.commit()  # After a rollback, psycopg would prepare all its statements anew.

    @contextmanager
    def writing(self) -> Iterator[Session]:
        """A transaction that is committed at the end of the block. Do not nest them."""
        with self._one_writer, _outages(), Session(self.engine, expire_on_commit=False) as session:
            if self.is_sqlite:
                session.connection().exec_driver_sql("BEGIN IMMEDIATE")
            yield session
            session.commit()

    def migrate(self) -> None:
        """Bring the tables up to this release. Several processes may do so at once."""
        from alembic import command
        from alembic.config import Config
        from alembic.util import CommandError

        try:
            self.engine.connect().close()
        except exc.OperationalError as error:  # No statement has run yet, so the cause quotes no data.
            cause = str(error.orig).partition("\n")[0]
            raise UnavailableError(f"The database is unavailable; check DATABASE_URL. {cause}") from error
        with self.writing() as session:
            if not self.is_sqlite:
                session.execute(text("SELECT pg_advisory_xact_lock(:key)"), {"key": _MIGRATION_LOCK})
            config = Config(attributes={"connection": session.connection()})
            config.set_main_option("script_location", str(shipped_folder("migrations")).replace("%", "%%"))
            try:
                command.upgrade(config, "head")
            except CommandError as error:
                raise ConfigurationError(
                    "The database was written by a later release of nodulecad"
                ) from error

    def forget_deleted(self) -> None:
        """Empty SQLite's write-ahead log, which still holds the pages of deleted rows."""
        if self.is_sqlite:
            with self._one_writer, _outages(), self.engine.connect() as connection:
                connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")


def _checked(address: str) -> URL:
    try:
        url = make_url(address)
    except (exc.ArgumentError, ValueError):
        raise ConfigurationError("DATABASE_URL is not a URL") from None
    if url.get_backend_name() in ("postgres", "postgresql"):
        if find_spec("psycopg") is None:
            raise ConfigurationError("PostgreSQL needs its extra: pip install '.[postgres]' in the checkout")
        return url.set(drivername="postgresql+psycopg")
    if url.get_backend_name() != "sqlite" or url.database in (None, "", ":memory:"):
        raise ConfigurationError("DATABASE_URL must name a PostgreSQL database or a SQLite file")
    return url


@contextmanager
def _outages() -> Iterator[None]:
    try:
        yield
    except (exc.OperationalError, exc.InterfaceError, exc.TimeoutError) as error:
        raise UnavailableError("The database is unavailable") from error
