"""Which of a study's series answers for it, and passing that role from one series to a better one."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy.orm import Session

from nodulecad.ct.series_choice import Appraisal, advantage, best_series
from nodulecad.pipeline.delivery.shadow_results import inherit_shadow
from nodulecad.pipeline.intake.patients import is_other_patient
from nodulecad.results.wording import sentences
from nodulecad.storage.marker_lists import has_lists, lists_of
from nodulecad.storage.reports import deliveries_of, reports_of
from nodulecad.storage.searches import searched_series
from nodulecad.storage.tables import WAITING, DeliveryStatus, Input, Status, StoredSearch


@dataclass(frozen=True, eq=False)
class Contender:
    """A series with what our detector has made of it so far."""

    row: Input
    search: StoredSearch

    @property
    def appraisal(self) -> Appraisal:
        return Appraisal.model_validate(self.search.appraisal)


def is_rival(other: Input, row: Input) -> bool:
    """Whether its report could stand for the row's: it is the same patient's, and goes wherever that does."""
    theirs, own = ({route["destination"] for route in each.routes} for each in (other, row))
    return own <= theirs and not is_other_patient(other.identity, row.identity)


def best_for(row: Input, contenders: Sequence[Contender]) -> Contender | None:
    """The series that answers in the row's place, or the row's own. One that failed is the last resort."""
    rivals = [each for each in contenders if is_rival(each.row, row)]
    usable = [
        each for each in rivals if not each.search.failure and (each.search.found or not each.search.expired)
    ]
    best = best_series({each: each.appraisal for each in usable})
    return best or next((each for each in rivals if each.search.failure), None)


def passed_over(series: Contender, best: Contender) -> str:
    """The reason that a series gets for not being searched."""
    own, chosen = series.appraisal, best.appraisal
    instead = f"Passed over for series {chosen.number or best.row.uid}"
    if cause := series.search.failure or own.obstacle:
        return sentences([cause, instead])
    if best.search.failure or series.search.expired:
        return sentences([instead])
    return sentences([f"{instead}, which {advantage(chosen, own)}", *own.not_assessed])


def settle_choice(session: Session, row: Input, *, was_passed_over: bool | None) -> list[Input]:
    """Once a series is analysed, leave one series with the study's report.

    Jobs finish in any order, so the report is handed over by whichever of the two finishes first.

    Args:
        was_passed_over: As its job saw it. None where that failed before it knew.

    Returns:
        The series that must be analysed for that.
    """
    contenders = [
        Contender(each, search) for each, search in searched_series(session, row.study_id) if search
    ]
    own = next((each for each in contenders if each.row is row), None)
    if own is None:
        return []
    best, due = best_for(row, contenders), []
    if best is None:
        own.search.chosen = False
    elif best is own:  # If it was passed over, the better series has changed since.
        due = [row] if was_passed_over else _take_over(session, own, contenders)
    else:
        # If it was not passed over, the better series was appraised since, and will take over.
        is_handed_over = was_passed_over is not False and _hand_over(session, own, best)
        own.search.chosen = was_passed_over is False
        if (is_handed_over or own.search.chosen or not best.search.chosen) and best.row.status not in WAITING:
            due = [best.row]
    _mark_unanswered(contenders)
    return due


def _take_over(session: Session, best: Contender, contenders: Sequence[Contender]) -> list[Input]:
    """Returns the series whose lists must be fused again without our vote."""
    best.search.chosen, due = True, []
    for other in contenders:
        if other is best or _stands_alone(other.row) or best_for(other.row, contenders) is not best:
            continue
        had_our_vote = other.search.chosen
        _hand_over(session, other, best)
        if has_lists(session, other.row.id) or other.row.status in WAITING:
            due += [other.row] if had_our_vote and other.row.status is not Status.QUEUED else []
        else:
            other.row.status, other.row.suspicion = Status.SKIPPED, None
            other.row.reason = passed_over(other, best)
    return due


def _stands_alone(row: Input) -> bool:
    """It was analysed on request, or a reader has sent their review of it. No better series replaces that."""
    return row.forced or bool(row.sent_review)


def _mark_unanswered(contenders: Sequence[Contender]) -> None:
    """A series that another answers for does not keep its study from being clear."""
    chosen = [each.row.identity for each in contenders if each.search.chosen]
    for each in contenders:
        is_answered = not all(is_other_patient(identity, each.row.identity) for identity in chosen)
        each.row.is_chest = each.search.chosen or (each.appraisal.may_be_chest and not is_answered)


def _hand_over(session: Session, former: Contender, best: Contender) -> bool:
    """Give the better series the reports that its own is to replace, and say whether there were any.

    A series that is reported for another system's sake, or stands alone, keeps them.
    """
    was_chosen, former.search.chosen = former.search.chosen, False
    has_own_report = _stands_alone(former.row) or not all(
        each.trial for each in lists_of(session, former.row.id)
    )
    if has_own_report or not was_chosen:
        return False
    reports = [each for each in reports_of(session, former.row.id) if not each.trial]
    if reports:
        _set_aside_unsent_reports(session, best.row)
        inherit_shadow(best.row, former.row)
    for report in reports:
        report.input_id = best.row.id
    session.flush()
    return bool(reports)


def _set_aside_unsent_reports(session: Session, row: Input) -> None:
    """As of a series that was uploaded before it was pushed. They do not name the report to be replaced."""
    known = deliveries_of(session, row.id)
    if not any(delivery and delivery.reached for _, delivery in known):
        for report, delivery in known:
            report.trial = True
            if delivery:
                delivery.status = DeliveryStatus.CANCELLED
