"""Letting a held object take the place of the stored one that has its UID."""

from dataclasses import dataclass
from typing import Self

from sqlalchemy.orm import Session

from nodulecad.errors import ConflictError
from nodulecad.pipeline.delivery.routing import add_routes
from nodulecad.pipeline.delivery.shadow_results import inherit_shadow
from nodulecad.pipeline.execution.scheduling import schedule
from nodulecad.pipeline.intake.admission import admit
from nodulecad.pipeline.intake.contents import DicomObject
from nodulecad.pipeline.intake.senders import Sender
from nodulecad.pipeline.modalities.registry import has_images, has_modality, modality_of
from nodulecad.pipeline.runtime import Runtime
from nodulecad.storage.audit import Actor
from nodulecad.storage.marker_lists import delete_lists_from
from nodulecad.storage.studies import (
    find_input,
    first_instance,
    inputs_named,
    inputs_of,
    merge_inputs,
    stored_instance,
)
from nodulecad.storage.tables import Input, Instance, Status


@dataclass(frozen=True)
class Original:
    """What is stored under a held object's UID. An input outlives its instance, which may expire."""

    row: Input | None
    instance: Instance | None

    @classmethod
    def of(cls, session: Session, uid: str) -> Self:
        if instance := stored_instance(session, uid):
            return cls(find_input(session, instance.input_id), instance)
        return cls(next(iter(inputs_named(session, uid)), None), None)

    @property
    def file(self) -> str | None:
        return self.instance.file if self.instance else None


def replace_original(
    runtime: Runtime, session: Session, held: Input, copy: Instance, content: DicomObject, released: list[str]
) -> Input:
    """Admit ``copy``, one of the held input's objects. Its study and the original's must be locked."""
    original, study = Original.of(session, copy.uid), held.study
    former = original.row
    if former and former.study_id != study.id:
        if has_images(former) and not content.is_image:
            raise ConflictError("Its series is stored in the other study: accept the series' slices first")
        is_vacant = all(row.held for row in inputs_of(session, study, uid=former.uid))
        if is_vacant and former.uid == content.final_input_uid:
            former.study = study  # With its feedback, and the reports that the next one replaces.
            session.flush()

    sender = Sender(actor=Actor(name=held.caller), deliver=bool(held.routes))
    row = admit(
        runtime, session, study, content, sender, former if former and former.study_id == study.id else None
    )
    inherit_shadow(row, former or held)
    swap_files(session, row, original, copy, released)
    if former and former is not row:
        _take_from(runtime, session, former, row, copy.uid)
    add_routes(runtime, session, row, held.routes)
    return row


def swap_files(session: Session, row: Input, original: Original, copy: Instance, released: list[str]) -> None:
    if original.instance:
        released.append(original.instance.file)
        session.delete(original.instance)
        session.flush()
    copy.input_id, copy.held = row.id, False
    session.flush()


def _take_from(runtime: Runtime, session: Session, former: Input, row: Input, uid: str) -> None:
    """The object has left its input for another, as a slice does whose series UID was corrected."""
    delete_lists_from(session, former.id, uid)
    is_empty = first_instance(session, former.id) is None
    if is_empty and former.kind is row.kind:
        merge_inputs(session, former, row)
        add_routes(runtime, session, row, former.routes)
        if has_modality(row) and modality_of(row).can_analyse(session, row):
            schedule(runtime, session, row)
    elif has_modality(former) and modality_of(former).can_analyse(session, former):
        schedule(runtime, session, former)
    elif is_empty:
        session.delete(former)
    else:
        former.status, former.reason, former.suspicion = Status.STORED, None, None
