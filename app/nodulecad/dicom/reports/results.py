"""What a report is built from."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from pathlib import Path

from pydicom.uid import CTImageStorage

from nodulecad.ct import MIN_NODULE_SCORE
from nodulecad.dicom.identity import Identity
from nodulecad.errors import InvalidInputError
from nodulecad.radiograph.markers import DEFAULT_FALSE_MARKS_PER_IMAGE, Marker


class Status(StrEnum):
    DONE = "done"
    SKIPPED = "skipped"
    FAILED = "failed"


@dataclass(frozen=True, kw_only=True)
class Result:
    """What the results of both modalities share.

    Attributes:
        reason: Why the input was skipped or failed.
        uid_seed: Names this result among all others. Every UID in its reports derives from it.
        replaces_seed: The ``uid_seed`` of the result whose reports these replace.
    """

    status: Status
    reason: str | None = None
    model: str
    uid_seed: str
    created_at: datetime
    replaces_seed: str | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "status", Status(self.status))


@dataclass(frozen=True, kw_only=True)
class RadiographResult(Result):
    """The answer for one radiograph.

    Attributes:
        source: The DICOM image. Its pixels are read only where the status is done.
        markers: Those shown at the operating point ``false_marks_per_image``, best first.
        other_markers: Those below it, which only Chest CAD SR can carry.
        identity: Replaces the source's patient and study fields, as after a corrected name.
    """

    source: Path
    markers: tuple[Marker, ...] = ()
    other_markers: tuple[Marker, ...] = ()
    false_marks_per_image: float = DEFAULT_FALSE_MARKS_PER_IMAGE
    identity: Identity | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.status != Status.DONE and (self.markers or self.other_markers):
            raise ValueError("Only an image that was analysed has markers")


@dataclass(frozen=True, kw_only=True)
class ImageReference:
    series_uid: str
    instance_uid: str
    class_uid: str = CTImageStorage


@dataclass(frozen=True, kw_only=True)
class SliceCircle:
    """In a slice's pixels; (0, 0) is the top left corner of the first. The radius is in columns."""

    image: ImageReference
    x: float
    y: float
    radius_px: float
    pixel_aspect: float = 1.0


@dataclass(frozen=True, kw_only=True)
class CtFinding:
    """A nodule in patient coordinates (LPS, mm). Scores and the probability run from 0 to 1.

    Attributes:
        notes: Sentences for the reader, such as the Lung-RADS category or what was assumed.
    """

    x: float
    y: float
    z: float
    nodule_score: float
    score: float | None = None
    diameter_mm: float | None = None
    volume_mm3: float | None = None
    malignancy_probability: float | None = None
    type: str | None = None
    lobe: str | None = None
    notes: tuple[str, ...] = ()
    circle: SliceCircle | None = None


@dataclass(frozen=True, kw_only=True)
class CtResult(Result):
    """The answer for one CT series.

    Attributes:
        findings: Those with a nodule score of at least ``min_nodule_score``, best first.
        images: The slices of the series, where we hold it.
    """

    identity: Identity
    findings: tuple[CtFinding, ...] = ()
    min_nodule_score: float = MIN_NODULE_SCORE
    images: tuple[ImageReference, ...] = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.status != Status.DONE and self.findings:
            raise ValueError("Only a series that was analysed has findings")
        if not self.identity.study_uid or (self.findings and not self.identity.frame_of_reference_uid):
            raise InvalidInputError("A CT report needs the study's UID and its frame of reference UID")
