"""Conflicts: showing an administrator both sides, and settling them."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from sqlalchemy.orm import Session

from nodulecad.dicom.pixels import same_pixels
from nodulecad.errors import ConflictError, InvalidInputError, NodulecadError, NotFoundError
from nodulecad.pipeline.admin.erasure import releasing_files
from nodulecad.pipeline.execution.pool import WorkerError, WorkerPool
from nodulecad.pipeline.execution.scheduling import schedule
from nodulecad.pipeline.intake.contents import DicomObject
from nodulecad.pipeline.intake.patients import is_other_patient
from nodulecad.pipeline.intake.replacing import Original, replace_original
from nodulecad.pipeline.intake.study_patients import describe_study
from nodulecad.pipeline.modalities.registry import MODALITIES, has_images, reportable_inputs
from nodulecad.pipeline.runtime import Runtime
from nodulecad.storage.audit import Actor
from nodulecad.storage.feedback import forget_feedback
from nodulecad.storage.runs import forget_items
from nodulecad.storage.studies import (
    delete_if_empty,
    find_study,
    first_instance,
    inputs_of,
    instances_of,
    lock_studies,
    study_of,
    summarise,
)
from nodulecad.storage.tables import Input, JsonObject, Status, Study

_CHANGED = "The conflict changed while it was being examined, as when slices still arrive: look at it again"


@dataclass(frozen=True, kw_only=True)
class ConflictSide:
    """One of two things that clash. ``file`` is an object of it, where one is stored."""

    study_uid: str
    identity: JsonObject
    file: str | None


@dataclass(frozen=True, kw_only=True)
class ConflictSides:
    """``replaces`` says that the stored side has the held one's UID, and is not just in the same study."""

    held: ConflictSide
    stored: ConflictSide | None
    objects: int
    replaces: bool


@dataclass(frozen=True, kw_only=True)
class _Examined:
    """A held object beside its original. ``same_picture`` is None where there is none to compare with."""

    content: DicomObject
    original: Original
    same_picture: bool | None


def find_conflicts(
    session: Session, study: Study, uid: str | None = None, conflict_id: int | None = None
) -> list[Input]:
    """All of the study's, or those with this number or UID. Any slice's UID stands for its series."""
    return [
        row
        for row in inputs_of(session, study)
        if row.held and row.status is Status.FAILED and conflict_id in (None, row.id)
        if uid in (None, row.uid) or any(copy.uid == uid for copy in instances_of(session, row.id))
    ]


def sides_of(runtime: Runtime, session: Session, held: Input) -> ConflictSides:
    study, copies = study_of(session, held), instances_of(session, held.id)
    copy = copies[len(copies) // 2]
    identity = held.identity
    if not identity:  # The first release kept a held object's patient only in its file.
        with suppress(NodulecadError):
            identity = DicomObject.read(runtime.files.path(copy.file)).stated

    original = Original.of(session, copy.uid)
    row, file = original.row, original.file
    if row is None:
        others = [each for each in inputs_of(session, study) if not each.held]
        row = max(
            others,
            key=lambda each: (is_other_patient(each.identity, identity), has_images(each)),
            default=None,
        )
        theirs = instances_of(session, row.id) if row else ()
        file = theirs[len(theirs) // 2].file if theirs else None
    return ConflictSides(
        held=ConflictSide(study_uid=study.uid, identity=identity, file=copy.file),
        stored=ConflictSide(study_uid=study_of(session, row).uid, identity=row.identity, file=file)
        if row
        else None,
        objects=len(copies),
        replaces=original.row is not None,
    )


def discard_conflicts(
    runtime: Runtime, study_uid: str, uid: str | None, conflict_id: int | None, actor: Actor
) -> None:
    with releasing_files(runtime) as (session, released):
        study = find_study(session, study_uid, lock=True)
        rows = _chosen(session, study, uid, conflict_id)
        runtime.audit.record(actor, "discard-conflict", study_uid)
        for row in rows:
            released += [copy.file for copy in instances_of(session, row.id)]
            session.delete(row)
        _tidy(session, study)


def accept_conflicts(
    runtime: Runtime, pool: WorkerPool, study_uid: str, uid: str | None, conflict_id: int | None, actor: Actor
) -> None:
    """Let held objects in, each under its own identity, in place of those that have their UIDs."""
    with runtime.database.reading() as session:
        study = find_study(session, study_uid)
        chosen = [row.id for row in _chosen(session, study, uid, conflict_id)]
        copies = [copy for number in chosen for copy in instances_of(session, number)]
        originals = {copy.uid: Original.of(session, copy.uid) for copy in copies}
    if len(originals) < len(copies):
        raise ConflictError("Several versions of one object are held: choose one with ?conflict=")
    # Pixels are compared before the study is locked.
    examined = {copy.file: _examine(runtime, pool, copy.file, originals[copy.uid]) for copy in copies}
    involved = {study.id, *(each.row.study_id for each in originals.values() if each.row)}

    with releasing_files(runtime) as (session, released):
        studies = lock_studies(session, involved)
        study = find_study(session, study_uid)
        rows = [row for row in find_conflicts(session, study) if row.id in chosen]
        if len(rows) < len(chosen):
            raise ConflictError(_CHANGED)
        runtime.audit.record(actor, "accept-conflict", *(each.uid for each in studies.values()))
        # A series goes before the marker reports that refer to it.
        for held in sorted(rows, key=lambda row: row.kind not in MODALITIES):
            _accept(runtime, session, held, examined, released)
        for each in examined.values():
            if each.original.row and each.same_picture and each.content.is_image:
                _pass_correction_on(runtime, session, study, each.original.row.identity, each.content.stated)
        for each_study in studies.values():
            _tidy(session, each_study)


def _chosen(session: Session, study: Study, uid: str | None, conflict_id: int | None) -> list[Input]:
    rows = find_conflicts(session, study, uid, conflict_id)
    if not rows:
        raise NotFoundError("The study has no such conflict")
    return rows


def _examine(runtime: Runtime, pool: WorkerPool, file: str, original: Original) -> _Examined:
    new, same_picture = runtime.files.path(file), None
    if original.file and (old := runtime.files.path(original.file)).exists():
        same_picture = False
        with suppress(InvalidInputError, WorkerError):
            same_picture = pool.run(partial(same_pixels, old, new), urgent=True)
    return _Examined(content=DicomObject.read(new), original=original, same_picture=same_picture)


def _accept(
    runtime: Runtime, session: Session, held: Input, examined: dict[str, _Examined], released: list[str]
) -> None:
    copies = instances_of(session, held.id)
    if any(copy.file not in examined for copy in copies):
        raise ConflictError(_CHANGED)
    objects = [examined[copy.file] for copy in copies]
    _refuse_mixed_series(session, held.study, objects)
    for copy, each in zip(copies, objects, strict=True):
        if Original.of(session, copy.uid).file != each.original.file:
            raise ConflictError(_CHANGED)
        row = replace_original(runtime, session, held, copy, each.content, released)
        if each.same_picture is False:  # What readers said of one picture is not true of another.
            forget_feedback(session, row)
            forget_items(session, row)
            row.forced = False
    session.delete(held)


def _refuse_mixed_series(session: Session, study: Study, objects: Sequence[_Examined]) -> None:
    """A series passes to another patient only as the same scan, or its marks would go with it."""
    content, verdicts = objects[0].content, {each.same_picture for each in objects}
    if not content.is_slice or (True in verdicts and False not in verdicts):
        return
    formers = (each.original.row for each in objects if each.original.row)
    for row in (*reportable_inputs(session, study, content.input_uid), *formers):
        has_slices = has_images(row) and first_instance(session, row.id)
        if has_slices and is_other_patient(row.identity, content.stated):
            raise ConflictError(
                "The stored series is another patient's, and these are not the same slices. "
                "Discard them, or delete the stored study and send them again"
            )


def _pass_correction_on(
    runtime: Runtime, session: Session, study: Study, old: JsonObject, new: JsonObject
) -> None:
    """Marker lists without a series follow once every image of their patient has been corrected."""
    if not is_other_patient(old, new):
        return
    left = [row for row in reportable_inputs(session, study) if is_other_patient(row.identity, new)]
    left = [row for row in left if not is_other_patient(row.identity, old)]
    if not any(has_images(row) or first_instance(session, row.id) for row in left):
        for row in left:
            row.identity = new
            schedule(runtime, session, row)


def _tidy(session: Session, study: Study) -> None:
    if not delete_if_empty(session, study):
        describe_study(session, study)
        summarise(session, study)
