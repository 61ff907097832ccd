"""Doing work again, at an administrator's request."""

from contextlib import suppress

from sqlalchemy.orm import Session

from nodulecad.errors import ConflictError, NodulecadError, NotFoundError
from nodulecad.pipeline.delivery.routing import add_routes, plan_deliveries, routes_for, start_delivery
from nodulecad.pipeline.delivery.shadow_results import refuse_in_shadow_mode, release_from_shadow
from nodulecad.pipeline.execution.scheduling import schedule
from nodulecad.pipeline.intake.contents import DicomObject
from nodulecad.pipeline.intake.study_patients import assign_identity
from nodulecad.pipeline.modalities.registry import modality_of, reportable_inputs
from nodulecad.pipeline.runtime import Runtime
from nodulecad.storage.audit import Actor
from nodulecad.storage.marker_lists import lists_of
from nodulecad.storage.reports import deliveries_of_all, reports_of
from nodulecad.storage.studies import find_study, instances_of, summarise
from nodulecad.storage.tables import WAITING, Delivery, DeliveryStatus, Input, Status, Study, now


def reanalyse(
    runtime: Runtime,
    study_uid: str,
    uid: str | None,
    actor: Actor,
    *,
    failed_only: bool,
    force: bool | None = None,
) -> None:
    """Analyse again with today's model and calibrations. Earlier analyses are kept.

    Args:
        force: Whether its skipped inputs are analysed all the same from now on. None changes nothing.
    """
    with runtime.transaction() as session:
        study = find_study(session, study_uid, lock=True)
        rows = [
            row
            for row in reportable_inputs(session, study, uid)
            if row.status is Status.FAILED or not failed_only
        ]
        for row in rows:
            modality_of(row).prepare_again(runtime, session, row)
        rows = [row for row in rows if modality_of(row).can_analyse(session, row)]
        if not rows:
            raise ConflictError(
                f"The study holds no such {'failed ' * failed_only}radiograph, CT series or marker list. "
                "An image that has expired must be sent again"
            )
        runtime.audit.record(actor, "force" if force else "reanalyse", study_uid)
        for row in rows:
            if force is False:
                row.forced = False
            elif force and row.status in (Status.SKIPPED, *WAITING):
                row.forced = True
            read_identity_again(runtime, session, study, row)
            row.background = False
            schedule(runtime, session, row)
        summarise(session, study)


def resend(
    runtime: Runtime, study_uid: str, destination: str | None, actor: Actor, *, again: bool, with_trials: bool
) -> None:
    """Send what has not gone through now, also to destinations that were added since the study arrived.

    Args:
        again: Also what was delivered.
        with_trials: Also the marks of trial lists, where they would replace a report made without them.
    """
    chosen = {target.label for target in runtime.settings.destinations if destination in (None, target.label)}
    with runtime.transaction() as session:
        study = find_study(session, study_uid, lock=True)
        refuse_in_shadow_mode(session)
        if not chosen:
            raise ConflictError(
                f"No {'such ' * bool(destination)}PACS or RIS is set up for reports: ask your administrator"
            )
        earlier = {listed.delivery.id for listed in deliveries_of_all(session, [study])}
        for row in reportable_inputs(session, study):
            routes = [
                each for each in routes_for(runtime, study, row.caller) if each["destination"] in chosen
            ]
            if routes:
                _end_trial(session, row, replacing=with_trials)
            release_from_shadow(row, chosen)
            add_routes(runtime, session, row, routes)
            plan_deliveries(runtime, session, row, asked=chosen)
        current = [
            listed.delivery
            for listed in deliveries_of_all(session, [study])
            if listed.delivery.destination in chosen and not (listed.is_replaced or listed.report.obstacle)
        ]
        if not current:
            raise ConflictError(
                "The study has no report that is ready for such a destination, or the destination's "
                "min_score, positive_only, max_age_days or callers leaves it out"
            )
        for delivery in current:
            if delivery.id in earlier and _needs_starting(delivery, again=again):
                start_delivery(runtime, session, delivery)
        runtime.audit.record(actor, "resend", study_uid)


def acknowledge(runtime: Runtime, study_uid: str, delivery_id: int | None, actor: Actor) -> None:
    """Take the study's misfiled reports, or one delivery of them, off the list of failures."""
    with runtime.transaction() as session:
        study = find_study(session, study_uid, lock=True)
        deliveries = (listed.delivery for listed in deliveries_of_all(session, [study]))
        misfiled = [each for each in deliveries if each.misfiled and delivery_id in (None, each.id)]
        if not misfiled:
            raise NotFoundError("The study has no such misfiled report")
        runtime.audit.record(actor, "acknowledge-misfiled", study_uid)
        for delivery in misfiled:
            delivery.acknowledged_at = delivery.acknowledged_at or now()


def read_identity_again(runtime: Runtime, session: Session, study: Study, row: Input) -> None:
    """The first release kept one identity for a whole study, which may be a mix of two patients'."""
    with suppress(NodulecadError):  # The analysis will say what is wrong with the file.
        files = (runtime.files.path(each.file) for each in reversed(instances_of(session, row.id)))
        image = next((each for each in map(DicomObject.read, files) if each.is_image), None)
        # As at intake, one slice that lacks the ID does not take it from the series.
        if image and (image.identity.patient_id or not image.is_slice):
            assign_identity(session, study, row, image.stated)
            row.device = image.device


def _end_trial(session: Session, row: Input, *, replacing: bool) -> None:
    reports = reports_of(session, row.id)
    if (
        reports
        and reports[0].trial
        and (replacing or not row.routes or all(report.trial for report in reports))
    ):
        reports[0].trial = False
        for each in lists_of(session, row.id):
            each.trial = False


def _needs_starting(delivery: Delivery, *, again: bool) -> bool:
    """One that is about to go, or is on its way, would only be sent twice."""
    if delivery.status is DeliveryStatus.QUEUED:
        return delivery.attempts > 0 and delivery.sending_until is None
    is_unsent = delivery.status in (DeliveryStatus.FAILED, DeliveryStatus.WITHHELD)
    return is_unsent or (again and delivery.status is DeliveryStatus.SENT)
