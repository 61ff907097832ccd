"""The inputs of a period, counted by week, device, model and outcome.

They are counted afresh from their rows, so each counts once, and what is erased or corrected leaves no trace.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import (
    BigInteger,
    ColumnElement,
    DateTime,
    Select,
    String,
    case,
    cast,
    func,
    literal_column,
    select,
)
from sqlalchemy.orm import Session

from nodulecad.storage.tables import (
    WAITING,
    Answer,
    Input,
    InputKind,
    Review,
    Status,
    StoredAnalysis,
    Study,
    now,
)

PASSED_OVER = "Passed over for series"
"""The rest of this reason names a series, and would make a batch of nearly each."""

_STEPS = 1000
"""Scores and seconds leave the database in thousandths, as one text for each batch. Rows are far slower."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Batch:
    """Inputs that ended alike. One that is being analysed again keeps its last outcome.

    Attributes:
        week: The Monday before or on the study's date.
        flagged: This and the counts after it hold only where the status is done.
        flagged_judged: Flagged, and readers have said whether there is a nodule.
        flagged_confirmed: They said that there is.
        unflagged_confirmed: They said that there is none.
    """

    kind: InputKind
    week: date
    device: str
    model: str
    status: Status
    reason: str | None
    is_chest: bool | None
    inputs: int
    flagged: int
    partly_seen: int
    read: int
    read_twice: int
    disputed: int
    judged: int
    flagged_judged: int
    flagged_confirmed: int
    unflagged_confirmed: int
    scores: NDArray[np.float64]
    result_seconds: NDArray[np.float64]
    report_seconds: NDArray[np.float64]


def latest_study_date(session: Session) -> date | None:
    """A device whose clock is ahead has no say."""
    latest = session.scalar(select(func.max(Study.study_date)).where(Study.study_date <= _text(now().date())))
    return date.fromisoformat(latest) if latest else None


def studies_before(session: Session, first: date) -> int:
    return session.scalars(select(func.count()).where(Study.study_date < _text(first))).one()


def batches(session: Session, first: date, last: date) -> Iterator[Batch]:
    """Of the radiographs and CT series whose study is dated from ``first`` to ``last``."""
    keys = {
        "kind": Input.kind,
        "week": _monday(session.get_bind().dialect.name),
        "device": Input.device,
        "model": Input.model,
        "status": _last_known(Input.status, StoredAnalysis.status),
        "reason": case(
            (Input.reason.contains(PASSED_OVER), PASSED_OVER),
            else_=_last_known(Input.reason, StoredAnalysis.reason),
        ),
        "is_chest": Input.is_chest,
    }
    is_flagged, is_judged = Input.answer == Answer.CANDIDATES, Input.has_nodule.is_not(None)
    conditions = {
        "flagged": is_flagged,
        "partly_seen": Input.partly_seen,
        "read": Input.reader_count > 0,
        "read_twice": Input.reader_count > 1,
        "disputed": (Input.review == Review.DISPUTED) & (Input.reader_count > 1),
        "judged": is_judged,
        "flagged_judged": is_judged & is_flagged,
        "flagged_confirmed": Input.has_nodule & is_flagged,
        "unflagged_confirmed": ~Input.has_nodule & ~is_flagged,
    }
    values = {
        "scores": Input.suspicion,
        "result_seconds": Input.result_seconds,
        "report_seconds": Input.report_seconds,
    }
    # Grouped by position, since PostgreSQL takes the same expression with other parameters for another.
    query: Select[*tuple[Any, ...]] = (
        select(
            *(key.label(name) for name, key in keys.items()),
            func.count().label("inputs"),
            *(func.count().filter(condition).label(name) for name, condition in conditions.items()),
            *(_packed(column).label(name) for name, column in values.items()),
        )
        .join_from(Input, Study)
        .where(
            ~Input.held, Input.kind != InputKind.OTHER, Study.study_date.between(_text(first), _text(last))
        )
        .group_by(*(literal_column(str(position)) for position in range(1, len(keys) + 1)))
    )
    for row in session.connection().execute(query).mappings().all():
        unpacked = {name: np.fromstring(row[name] or "", sep=" ") / _STEPS for name in values}
        yield Batch(**{**row, **unpacked, "week": date.fromisoformat(row["week"])})


def _last_known(of_input: Any, of_analysis: Any) -> ColumnElement[Any]:
    latest = select(of_analysis).where(StoredAnalysis.input_id == Input.id).order_by(StoredAnalysis.id.desc())
    is_due_again = Input.status.in_(WAITING) & (Input.model != "")
    return case((is_due_again, func.coalesce(latest.limit(1).scalar_subquery(), of_input)), else_=of_input)


def _monday(dialect: str) -> ColumnElement[str]:
    if dialect == "sqlite":
        year, month, day = (func.substr(Study.study_date, *part) for part in ((1, 4), (5, 2), (7, 2)))
        return func.date(year.concat("-").concat(month).concat("-").concat(day), "-6 days", "weekday 1")
    return func.to_char(func.date_trunc("week", cast(Study.study_date, DateTime)), "YYYY-MM-DD")


def _packed(column: Any) -> ColumnElement[str]:
    return func.aggregate_strings(cast(cast(func.round(column * _STEPS), BigInteger), String), " ")


def _text(day: date) -> str:
    return day.isoformat().replace("-", "")
