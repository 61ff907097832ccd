"""Taking in CT slices and marker lists, which meet in one input for each series."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import timedelta
from typing import Self

from pydicom import Dataset
from sqlalchemy.orm import Session

from nodulecad.ct.analysis import check_list, rule_name
from nodulecad.ct.lists import MarkerList
from nodulecad.dicom.identity import Identity
from nodulecad.dicom.marker_reports.model import MarkerReport
from nodulecad.dicom.marker_reports.reading import read_marker_report
from nodulecad.errors import ConflictError, InvalidInputError, NotAnalysableError
from nodulecad.logs import event
from nodulecad.pipeline.delivery.routing import route
from nodulecad.pipeline.execution.scheduling import bring_forward, schedule
from nodulecad.pipeline.intake.patients import is_other_patient, listed_fields, stated_fields
from nodulecad.pipeline.intake.senders import Receipt, Sender
from nodulecad.pipeline.intake.study_patients import assign_identity, clashes_with_study
from nodulecad.pipeline.runtime import Runtime
from nodulecad.pipeline.timing import note_arrival
from nodulecad.storage.cad_systems import calibrations, learned_rule
from nodulecad.storage.marker_lists import delete_lists_from, has_lists, lists_of
from nodulecad.storage.reports import deliveries_of
from nodulecad.storage.studies import find_study, inputs_named, inputs_of, lock_or_create_study, summarise
from nodulecad.storage.tables import WAITING, Input, InputKind, JsonObject, Status, StoredList, Study, now

_SLICE_CLOCK = timedelta(seconds=0.1)
"""A series' row is not rewritten for slices that follow each other more closely than this."""
_REPORT_PAUSE_SECONDS = 2
"""Reports often come in a burst, one for each finding or with a segmentation, and should get one answer."""


@dataclass(frozen=True, kw_only=True)
class ReceivedReport:
    """Another system's report or segmentation: queued for its series, or skipped or failed with a reason."""

    status: Status
    reason: str | None = None
    content: MarkerReport | None = None

    @property
    def series_uid(self) -> str | None:
        return self.content.series_uid if self.content else None

    @classmethod
    def read(cls, header: Dataset) -> Self:
        try:
            found = read_marker_report(header)
        except NotAnalysableError as error:
            return cls(status=Status.SKIPPED, reason=str(error))
        except InvalidInputError as error:
            return cls(status=Status.FAILED, reason=str(error))
        return cls(status=Status.QUEUED, content=found)


def accept_marker_list(runtime: Runtime, marker_list: MarkerList, sender: Sender) -> Receipt:
    """On return the list and its job are committed. What cannot be fused is refused at once."""
    stated, series_uid = listed_fields(marker_list), marker_list.series_uid
    runtime.files.check_room()
    with runtime.transaction() as session:
        names = [system.name for system in marker_list.systems]
        check_list(marker_list, calibrations(session, names), learned_rule(session, rule_name([marker_list])))
        study = lock_or_create_study(session, marker_list.study_uid)
        if clashes_with_study(session, study, stated):
            raise ConflictError("The study with this UID has another patient ID, name or sex")
        if series_uid and _is_stored_elsewhere(session, study, series_uid):
            raise ConflictError("The list is of a series that is stored in another study")
        if not series_uid and len(inputs_of(session, study, InputKind.CT)) > 1:
            raise InvalidInputError("field series_uid: it is needed, since the study has several CT series")
        row = _series(runtime, session, study, series_uid, stated, sender)
        if is_other_patient(row.identity, stated):
            raise ConflictError("The series with this UID has another patient ID, name or sex")
        runtime.audit.record(sender.actor, "send", study.uid)
        trial = not (sender.deliver or _is_report_waiting(session, row))
        if _may_name_patient(session, row, trial=trial):
            known = row.identity or ({} if is_other_patient(study.identity, stated) else study.identity)
            assign_identity(session, study, row, known | stated)
        session.add(StoredList(input_id=row.id, document=marker_list.model_dump(mode="json"), trial=trial))
        schedule(runtime, session, row, urgent=sender.waits)
        row.received_at = now()
        note_arrival(row, sender)
        route(runtime, session, study, row, sender)
        summarise(session, study)
    event("marker list accepted", input=row.id)
    return Receipt(study_uid=study.uid, input_id=row.id, input_uid=row.uid)


def admit_report(
    runtime: Runtime, session: Session, study: Study, report: MarkerReport, identity: Identity, sender: Sender
) -> Input:
    stated, uid = stated_fields(identity), identity.instance_uid
    row = _series(runtime, session, study, report.series_uid, stated, sender)
    row.received_at = now()
    corrects_delivered = any(
        each.instance_uid == uid and not each.trial for each in lists_of(session, row.id)
    )
    trial = not (sender.deliver or corrects_delivered)
    if _may_name_patient(session, row, trial=trial):
        assign_identity(session, study, row, stated)
    delete_lists_from(session, row.id, uid)
    document = report.model_dump(mode="json")
    session.add(StoredList(input_id=row.id, instance_uid=uid, document=document, trial=trial))
    pause = 0 if sender.waits else min(_REPORT_PAUSE_SECONDS, runtime.settings.series_quiet_seconds)
    schedule(runtime, session, row, urgent=sender.waits, delay=pause)
    return row


def end_trial_of_report(runtime: Runtime, session: Session, row: Input, uid: str) -> None:
    """A report that was uploaded without delivery has now been pushed."""
    for each in lists_of(session, row.id):
        if each.instance_uid == uid and each.trial:
            each.trial = False
            schedule(runtime, session, row)


def admit_slice(
    runtime: Runtime,
    session: Session,
    study: Study,
    identity: Identity,
    sender: Sender,
    is_chest: bool | None,
    skip_reason: str | None,
) -> Input:
    """A series is queued for our detector, and a late slice reopens one that was analysed.

    Without CT_DETECTION, one that no list has claimed is only stored, or skipped if every slice has a
    ``skip_reason``. With it the pixels decide.
    """
    stated = stated_fields(identity)
    row = _series(runtime, session, study, identity.series_uid, stated, sender)
    is_searched = runtime.settings.ct_detection or row.search_at is not None
    # A job that was queued for its lists alone is in the radiographs' queue.
    lacks_job = row.status is not Status.QUEUED or not row.sliced_at or (is_searched and not row.search_at)
    is_new = row.status is Status.STORED and row.sliced_at is None
    may_skip = not is_searched and (
        is_new or (row.status is Status.SKIPPED and not has_lists(session, row.id))
    )
    is_skipped = may_skip and skip_reason is not None
    if may_skip:
        row.status, row.reason = Status.SKIPPED if is_skipped else Status.STORED, skip_reason
    # One slice that lacks the ID does not take it from the series.
    keeps_id = row.sliced_at and "patient_id" in row.identity and "patient_id" not in stated
    if row.sliced_at is None or abs(now() - row.sliced_at) > _SLICE_CLOCK:
        row.sliced_at = row.received_at = now()
    pause = runtime.settings.series_quiet_seconds
    if is_searched:
        row.search_at = row.sliced_at + timedelta(seconds=pause)
    if is_skipped or not skip_reason:
        row.is_chest = is_chest
    if not keeps_id or is_other_patient(row.identity, stated):
        assign_identity(session, study, row, stated)
    if lacks_job and not is_skipped and (is_searched or row.status is not Status.STORED):
        schedule(runtime, session, row, urgent=sender.waits, delay=pause)
    return row


def note_slice_sent_again(runtime: Runtime, session: Session, row: Input, *, deliver: bool) -> None:
    """A series that was only stored is now searched. One that was only uploaded is now up for a report."""
    settings = runtime.settings
    if row.search_at:
        is_due = deliver and settings.destinations and not row.routes and row.status is not Status.QUEUED
    else:
        is_due = settings.ct_detection
    if is_due:
        row.search_at = now() + timedelta(seconds=settings.series_quiet_seconds)
        schedule(runtime, session, row, delay=settings.series_quiet_seconds)


def close_series(runtime: Runtime, study_uid: str, series_uids: Collection[str]) -> None:
    """Their sender has handed them in whole and waits for the answer, so no pause needs to show their end."""
    with runtime.transaction() as session:
        study = find_study(session, study_uid, lock=True)
        for row in inputs_of(session, study, InputKind.CT):
            if row.uid in series_uids and row.search_at and row.status in WAITING:
                row.search_at = now()
                schedule(runtime, session, row, urgent=True)
        summarise(session, study)


def _is_stored_elsewhere(session: Session, study: Study, series_uid: str) -> bool:
    homes = {row.study_id for row in inputs_named(session, series_uid) if row.sliced_at}
    return bool(homes) and study.id not in homes


def _is_report_waiting(session: Session, row: Input) -> bool:
    """A delivery that was asked for waits for a list with the patient's ID or the frame of reference."""
    return any(delivery and report.obstacle for report, delivery in deliveries_of(session, row.id)[:1])


def _may_name_patient(session: Session, row: Input, *, trial: bool) -> bool:
    """The slices say whose a series is. Until they come its lists do, but a trial changes no delivery."""
    return row.sliced_at is None and (not trial or all(each.trial for each in lists_of(session, row.id)))


def _series(
    runtime: Runtime,
    session: Session,
    study: Study,
    series_uid: str | None,
    stated: JsonObject,
    sender: Sender,
) -> Input:
    """Lists that name no series go to the study's only one, and under the study's UID until it is known."""
    rows = {row.uid: row for row in inputs_of(session, study, InputKind.CT)}
    if series_uid is None and len(rows) == 1:
        (row,) = rows.values()
    elif (uid := series_uid or study.uid) in rows:
        row = rows[uid]
    elif rows.keys() == {study.uid} and not is_other_patient(rows[study.uid].identity, stated):
        row = rows[study.uid]
        row.uid = uid
    else:
        row = Input(study=study, uid=uid, kind=InputKind.CT, status=Status.STORED, caller=sender.actor.name)
        row.background = sender.background
        session.add(row)
        session.flush()
    if not sender.background:
        bring_forward(runtime, session, row)
    return row
