"""Sending a reader's review of a CT series, as a report that replaces the one before."""

from dataclasses import replace

from nodulecad.ct.review import apply_reading
from nodulecad.errors import ConflictError
from nodulecad.pipeline.delivery.reporting import record_reports
from nodulecad.pipeline.delivery.routing import add_routes, destinations_of, plan_deliveries, routes_for
from nodulecad.pipeline.delivery.shadow_results import (
    is_shadowed_for,
    refuse_in_shadow_mode,
    release_from_shadow,
)
from nodulecad.pipeline.modalities.base import Outcomes
from nodulecad.pipeline.modalities.outcome import Outcome
from nodulecad.pipeline.review.readings import (
    analysed_series,
    brock_model_of,
    findings_of,
    known_patient,
    reading_of,
)
from nodulecad.pipeline.review.standing import SentReview
from nodulecad.pipeline.runtime import Runtime
from nodulecad.results.ct import CtResult
from nodulecad.results.stored import from_stored
from nodulecad.storage.agreement import Reader
from nodulecad.storage.audit import Actor
from nodulecad.storage.marker_lists import lists_of
from nodulecad.storage.reports import reports_of
from nodulecad.storage.studies import find_study
from nodulecad.storage.tables import now


def send_review(
    runtime: Runtime, study_uid: str, series_uid: str, reader: Reader, actor: Actor, *, is_administrator: bool
) -> None:
    """The same review again makes no second report."""
    with runtime.transaction() as session:
        study = find_study(session, study_uid, lock=True)
        refuse_in_shadow_mode(session)
        series = analysed_series(session, study, series_uid)
        row, reading, model = series.image, reading_of(series, reader), brock_model_of(series)
        shown = tuple(finding for finding in findings_of(series) if finding.shown)
        rows = apply_reading(shown, reading, known_patient(session, row), model)
        if undecided := sum(each.is_undecided for each in rows):
            raise ConflictError(f"Accept or reject every finding first: {undecided} still open")
        latest = next(iter(reports_of(session, row.id)), None)
        if latest is None or latest.obstacle:
            raise ConflictError(latest.obstacle if latest else "This series gets no report")
        if not (routes := routes_for(runtime, study, row.caller)) and not row.routes:
            raise ConflictError("No PACS or RIS is set up to receive this study's reports")
        destinations = destinations_of([*routes, *row.routes])
        if is_administrator:
            release_from_shadow(row, destinations)
        elif all(is_shadowed_for(row, each) for each in destinations):
            raise ConflictError(
                "This series was analysed in shadow mode, so only an administrator can send it"
            )

        row.rerun = None
        result = replace(from_stored(CtResult, latest.content), findings=shown)
        row.sent_review = SentReview(
            reading=reading,
            key_name=reader.key_name,
            sent_at=now(),
            brock_model=model,
            patient=row.identity,
            images=len(result.images),
        ).model_dump(mode="json")
        for each in lists_of(session, row.id):  # The reader has judged their marks, so the trial is over.
            each.trial = False
        outcome = Outcome(result=result)
        record_reports(session, row, Outcomes(shown=outcome, delivered=outcome))
        add_routes(runtime, session, row, routes)
        plan_deliveries(runtime, session, row)
        runtime.audit.record(actor, "send-review", study_uid)
