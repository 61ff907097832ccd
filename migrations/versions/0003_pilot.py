"""Add what a pilot needs.

Columns are added in place: on SQLite a batch operation would drop the table, and its rows' dependants too.
"""

from itertools import groupby

import sqlalchemy as sa
from alembic import op

from nodulecad.storage.feedback import ReviewedImage
from nodulecad.storage.tables import Feedback, Input, Verdict

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    _add_messages()
    _add_shadow_mode()
    _add_model_changes()
    _add_quality_columns()


def _add_messages() -> None:
    op.add_column("deliveries", sa.Column("result_id", sa.String()))
    op.add_column("deliveries", sa.Column("messages", sa.JSON()))


def _add_quality_columns() -> None:
    """Devices and times stay unknown: the first are in the files, and a prior cannot be told from a push."""
    for column in (
        sa.Column("device", sa.String(), nullable=False, server_default=""),
        sa.Column("model", sa.String(), nullable=False, server_default=""),
        sa.Column("partly_seen", sa.Boolean(), nullable=False, server_default=sa.false()),
        sa.Column("reader_count", sa.Integer(), nullable=False, server_default="0"),
        sa.Column("has_nodule", sa.Boolean()),
        sa.Column("timed_from", sa.DateTime(timezone=True)),
        sa.Column("result_seconds", sa.Double()),
        sa.Column("report_seconds", sa.Double()),
    ):
        op.add_column("inputs", column)
    of_latest = "FROM analyses WHERE input_id = inputs.id ORDER BY analyses.id DESC LIMIT 1"
    op.execute(
        f"UPDATE inputs SET model = (SELECT model {of_latest}), "
        f'partly_seen = (SELECT CAST(details AS TEXT) LIKE \'%"not_assessed": ["%\' {of_latest}) '
        "WHERE id IN (SELECT input_id FROM analyses)"
    )
    _sum_up_readings()


def _sum_up_readings() -> None:
    connection = op.get_bind()

    def documents(query: str, input_id: int) -> list[dict]:
        return list(connection.scalars(sa.text(query).columns(document=sa.JSON), {"id": input_id}))

    analysis = "(SELECT MAX(id) FROM analyses WHERE input_id = :id)"
    report = "(SELECT MAX(id) FROM reports WHERE input_id = :id)"
    fields = "id, input_id, verdict, x, y, z, diameter_px, diameter_mm, settles, reader, key_name"
    stored = connection.execute(sa.text(f"SELECT {fields} FROM feedback ORDER BY input_id, id")).mappings()
    for number, rows in groupby(stored.all(), lambda row: row["input_id"]):
        details = documents(f"SELECT details AS document FROM analyses WHERE id = {analysis}", number)
        contents = documents(f"SELECT content AS document FROM reports WHERE id = {report}", number)
        markers = documents(
            f"SELECT marker AS document FROM candidates WHERE analysis_id = {analysis}", number
        )
        reading = ReviewedImage(
            image=Input(),
            details=details[0] if details else {},
            candidates=markers,
            entries=[Feedback(**{**row, "verdict": Verdict(row["verdict"])}) for row in rows],
        )
        rate = contents[0].get("false_marks_per_image") if contents else None
        connection.execute(
            sa.text("UPDATE inputs SET reader_count = :count, has_nodule = :has_nodule WHERE id = :id"),
            {"id": number, "count": reading.reader_count, "has_nodule": reading.has_nodule(rate)},
        )


def _add_shadow_mode() -> None:
    op.add_column("inputs", sa.Column("shadowed", sa.Boolean(), nullable=False, server_default=sa.false()))
    op.add_column("inputs", sa.Column("released_to", sa.JSON(), nullable=False, server_default="[]"))
    op.create_table(
        "shadow_mode",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("since", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_shadow_mode")),
    )


def _add_model_changes() -> None:
    op.add_column("inputs", sa.Column("rerun", sa.String(16)))
    time = sa.DateTime(timezone=True)
    op.create_table(
        "model_switches",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("model", sa.JSON(), nullable=False),
        sa.Column("from_settings", sa.Boolean(), nullable=False),
        sa.Column("made_by", sa.String(), nullable=False),
        sa.Column("created_at", time, nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_model_switches")),
    )
    op.create_table(
        "runs",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("rerun", sa.String(16)),
        sa.Column("candidate", sa.JSON()),
        sa.Column("filters", sa.JSON(), nullable=False),
        sa.Column("made_by", sa.String(), nullable=False),
        sa.Column("created_at", time, nullable=False),
        sa.Column("started_at", time),
        sa.Column("cancelled_at", time),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_runs")),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "run_items",
        *(sa.Column(name, sa.Integer(), nullable=False) for name in ("id", "run_id", "input_id")),
        *(sa.Column(name, sa.String(16), nullable=False) for name in ("kind", "state")),
        *(sa.Column(name, sa.Integer()) for name in ("lane", "revision", "kept", "gained", "lost")),
        *(sa.Column(name, sa.String()) for name in ("model_before", "answer_before", "answer_after")),
        sa.Column("results", sa.JSON()),
        sa.ForeignKeyConstraint(["run_id"], ["runs.id"], op.f("fk_run_items_run_id"), ondelete="CASCADE"),
        sa.ForeignKeyConstraint(
            ["input_id"], ["inputs.id"], op.f("fk_run_items_input_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_run_items")),
        sqlite_autoincrement=True,
    )
    for columns in (["input_id"], ["run_id", "state", "kind", "id"]):
        op.create_index(op.f(f"ix_run_items_{'_'.join(columns)}"), "run_items", columns)
