"""The marks of either modality, as a message lists them."""

from dataclasses import asdict, dataclass
from typing import Any

from nodulecad.dicom.reports import codes
from nodulecad.dicom.reports.codes import Code
from nodulecad.dicom.reports.ct_groups import finding_evaluations, finding_sizes
from nodulecad.results.ct import CtResult
from nodulecad.results.radiograph import RadiographResult
from nodulecad.results.wording import finding_line, marker_lines, sentences, size_notes

SCORE = Code("SCORE", codes.OUR_SCHEME, "Nodule score")


@dataclass(frozen=True, kw_only=True)
class Mark:
    """A marker or a finding.

    Attributes:
        text: All that is said of it in words, starting with its rank.
        numbers: The name, value and unit of each figure that is known.
        evaluations: Coded names with their coded values.
        stored: It as a stored candidate, from which the markers document is made.
    """

    text: str
    kind: Code
    numbers: tuple[tuple[Code, float, Code], ...]
    evaluations: tuple[tuple[Code, Code], ...]
    tracking_uid: str | None = None
    stored: dict[str, Any]


def radiograph_marks(result: RadiographResult) -> list[Mark]:
    return [
        Mark(
            text=sentences([line, *size_notes([marker])]),
            kind=codes.MASS if marker.is_mass else codes.NODULE,
            numbers=(
                *_known(codes.DIAMETER, marker.diameter_mm, codes.MILLIMETRE, 1),
                *_known(SCORE, marker.score, codes.NO_UNITS, 4),
            ),
            evaluations=_side(marker.side),
            stored=asdict(marker),
        )
        for marker, line in zip(result.markers, marker_lines(result), strict=True)
    ]


def ct_marks(result: CtResult) -> list[Mark]:
    """A nodule that only a reader has marked has no score."""
    notes = result.review.notes if result.review else ()
    return [
        Mark(
            text=sentences([finding_line(rank, finding), *notes[rank - 1 : rank], *finding.remarks()]),
            kind=codes.NODULE,
            numbers=(
                *finding_sizes(finding),
                *_known(SCORE, finding.nodule_score if finding.systems else None, codes.NO_UNITS, 4),
                *_known(codes.PROBABILITY_OF_CANCER, finding.malignancy_probability, codes.NO_UNITS, 4),
            ),
            evaluations=(*_side(finding.side), *finding_evaluations(finding)),
            tracking_uid=finding.tracking_uid,
            stored=finding.model_dump(mode="json"),
        )
        for rank, finding in enumerate(result.findings, 1)
    ]


def _known(name: Code, value: float | None, unit: Code, decimals: int) -> list[tuple[Code, float, Code]]:
    return [] if value is None else [(name, round(value, decimals), unit)]


def _side(side: str | None) -> tuple[tuple[Code, Code], ...]:
    return ((codes.LATERALITY, codes.SIDES[side]),) if side else ()
