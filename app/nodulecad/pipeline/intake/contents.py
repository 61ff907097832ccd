"""What intake needs to know of a DICOM file, all of it from the header."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from pydicom import Dataset

from nodulecad.dicom.anatomy import is_other_view, other_body_part, view_name
from nodulecad.dicom.devices import device_name
from nodulecad.dicom.files import frame_count, read_header
from nodulecad.dicom.identity import Identity
from nodulecad.dicom.triage import Kind, Triage, triage
from nodulecad.pipeline.intake.ct import ReceivedReport
from nodulecad.pipeline.intake.patients import stated_fields
from nodulecad.storage.files import disk_faults
from nodulecad.storage.tables import InputKind, JsonObject

_IMAGES = {Kind.RADIOGRAPH: InputKind.RADIOGRAPH, Kind.CT_SLICE: InputKind.CT}


@dataclass(frozen=True, kw_only=True)
class DicomObject:
    """What a file's header says. Reading it raises ``InvalidInputError`` where the file is not whole."""

    identity: Identity
    triage: Triage
    is_chest: bool | None
    view: str
    device: str
    marker_report: ReceivedReport | None
    slice_count: int

    @classmethod
    def read(cls, path: Path) -> Self:
        with disk_faults():
            header = read_header(path)
        verdict = triage(header)
        return cls(
            identity=Identity.from_header(header),
            triage=verdict,
            is_chest=_is_chest(header, verdict),
            view=view_name(header),
            device=device_name(header),
            marker_report=ReceivedReport.read(header) if verdict.kind is Kind.MARKER_REPORT else None,
            slice_count=frame_count(header) if verdict.kind is Kind.CT_SLICE else 0,
        )

    @property
    def is_image(self) -> bool:
        return self.triage.kind in _IMAGES

    @property
    def is_slice(self) -> bool:
        return self.triage.kind is Kind.CT_SLICE

    @property
    def is_part_of_series(self) -> bool:
        return self.is_slice or self.marker_report is not None

    @property
    def input_kind(self) -> InputKind:
        """Like ``input_uid``, of the input that it makes by itself. A marker report joins a series."""
        return _IMAGES.get(self.triage.kind, InputKind.OTHER)

    @property
    def input_uid(self) -> str:
        return self.identity.series_uid if self.is_slice else self.identity.instance_uid

    @property
    def final_input_uid(self) -> str:
        """Of the input that it ends up in."""
        return (self.marker_report and self.marker_report.series_uid) or self.input_uid

    @property
    def stated(self) -> JsonObject:
        return stated_fields(self.identity)

    @property
    def study_uid(self) -> str:
        """A DICOMDIR belongs to no study, and is listed under its own UID."""
        return self.identity.study_uid or self.identity.instance_uid


def _is_chest(header: Dataset, verdict: Triage) -> bool | None:
    """An image that is skipped unseen, such as a child's, counts as a chest unless its header denies it."""
    if verdict.kind not in _IMAGES or other_body_part(header, may_show_lung=False):
        return False
    if verdict.kind is Kind.RADIOGRAPH and is_other_view(header):
        return False
    return True if verdict.claims_frontal_chest or verdict.skip_reason else None
