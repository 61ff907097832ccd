"""The job that tells whether an object with a known UID is a duplicate, a correction or a conflict."""

from enum import Enum, auto
from functools import partial
from pathlib import Path

from sqlalchemy.orm import Session

from nodulecad.dicom.corrections import reads_differently
from nodulecad.dicom.files import read_header
from nodulecad.dicom.pixels import same_pixels
from nodulecad.errors import ConflictError, NodulecadError, UnavailableError
from nodulecad.logs import event
from nodulecad.pipeline.admin.erasure import releasing_files
from nodulecad.pipeline.delivery.reporting import refile_report
from nodulecad.pipeline.delivery.routing import add_routes, plan_deliveries
from nodulecad.pipeline.execution.pool import WorkerPool
from nodulecad.pipeline.execution.scheduling import schedule
from nodulecad.pipeline.intake.contents import DicomObject
from nodulecad.pipeline.intake.ct import note_slice_sent_again
from nodulecad.pipeline.intake.holding import clash_of, shared_conflict
from nodulecad.pipeline.intake.replacing import Original, replace_original, swap_files
from nodulecad.pipeline.intake.study_patients import describe_study
from nodulecad.pipeline.priors.revisiting import revisit
from nodulecad.pipeline.runtime import Runtime
from nodulecad.storage.files import disk_faults
from nodulecad.storage.studies import first_instance, lock_input, summarise
from nodulecad.storage.tables import WAITING, Input, Instance, Status

OTHER_PIXELS = "Conflict: an image with this UID but other pixels is already stored"
OTHER_FINDINGS = "Conflict: a report with this UID but other findings is already stored"


class _Change(Enum):
    """What a resend of the same picture corrects."""

    NOTHING = auto()
    IDENTITY = auto()
    ANALYSIS = auto()


def compare_resend(runtime: Runtime, pool: WorkerPool, row: Input, *, urgent: bool) -> None:
    """A duplicate is dropped, a correction replaces what is stored, and anything else stays held."""
    with runtime.database.reading() as session:
        copy = first_instance(session, row.id)
        if copy is None:
            return
        compared = Original.of(session, copy.uid).file
    content = DicomObject.read(runtime.files.path(copy.file))
    change, conflict = _Change.ANALYSIS, None
    if compared and (old := runtime.files.path(compared)).exists():
        try:
            change = _compare(pool, old, runtime.files.path(copy.file), content, urgent=urgent)
        except UnavailableError:
            raise
        except ConflictError as error:
            conflict = str(error)
        except NodulecadError as error:
            conflict = f"Conflict: it cannot be compared with the stored object that has this UID. {error}"

    with releasing_files(runtime) as (session, released):
        held = lock_input(session, row.id)
        if held is None or held.revision != row.revision or held.status is Status.FAILED:
            return
        copy, original = session.merge(copy), Original.of(session, copy.uid)
        if original.file != compared:  # Another resend was quicker.
            schedule(runtime, session, held, urgent=urgent)
        elif conflict := conflict or clash_of(session, held.study, content, original.row):
            _keep_as_conflict(runtime, session, held, copy, content, conflict)
        else:
            is_outdated = original.instance is not None and original.instance.id > copy.id
            _apply(
                runtime, session, held, copy, content, _Change.NOTHING if is_outdated else change, released
            )
        summarise(session, held.study)
    event("resend compared", input=row.id, conflict=conflict is not None)


def _compare(pool: WorkerPool, old: Path, new: Path, content: DicomObject, *, urgent: bool) -> _Change:
    """Raises ``ConflictError`` where the two are not one picture or one set of findings."""
    stored = DicomObject.read(old)
    if _findings(content) != _findings(stored):
        raise ConflictError(OTHER_FINDINGS)
    if not pool.run(partial(same_pixels, old, new), urgent=urgent):
        raise ConflictError(OTHER_PIXELS)
    with disk_faults():
        is_read_differently = reads_differently(read_header(old), read_header(new))
    if is_read_differently or (content.triage, content.is_chest) != (stored.triage, stored.is_chest):
        return _Change.ANALYSIS
    if content.stated == stored.stated:
        return _Change.NOTHING
    # A CT finding's risk depends on the patient's age and sex.
    return _Change.ANALYSIS if content.is_part_of_series else _Change.IDENTITY


def _findings(content: DicomObject) -> object:
    report = content.marker_report
    return report and report.content and (report.content.system, report.content.marks)


def _keep_as_conflict(
    runtime: Runtime, session: Session, held: Input, copy: Instance, content: DicomObject, reason: str
) -> None:
    if shared := shared_conflict(session, held.study, content, reason):
        copy.input_id = shared.id
        add_routes(runtime, session, shared, held.routes)
        session.flush()
        session.delete(held)
    else:
        held.status, held.reason = Status.FAILED, reason


def _apply(
    runtime: Runtime,
    session: Session,
    held: Input,
    copy: Instance,
    content: DicomObject,
    change: _Change,
    released: list[str],
) -> None:
    original = Original.of(session, copy.uid)
    row = original.row
    # An analysis that is under way would lose its file.
    if row is None or change is _Change.ANALYSIS or (change is _Change.IDENTITY and row.status in WAITING):
        replace_original(runtime, session, held, copy, content, released)
    else:
        if change is _Change.IDENTITY:
            swap_files(session, row, original, copy, released)
            row.identity, row.rerun = content.stated, None
            released += revisit(runtime, session, row)
            refile_report(session, row)
            plan_deliveries(runtime, session, row)
        else:
            released.append(copy.file)
        if content.is_slice:
            note_slice_sent_again(runtime, session, row, deliver=bool(held.routes))
        add_routes(runtime, session, row, held.routes)
    session.delete(held)
    if change is not _Change.NOTHING:
        describe_study(session, held.study)
