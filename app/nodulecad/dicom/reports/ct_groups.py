"""What a CT finding's measurement group holds (PS3.16, TID 1501)."""

from pydicom.dataset import Dataset

from nodulecad.ct.findings import Finding
from nodulecad.dicom.reports import codes, content, shapes
from nodulecad.dicom.reports.codes import Code
from nodulecad.dicom.reports.content import CONTAINS, MODIFIER
from nodulecad.results.ct import CtResult
from nodulecad.results.wording import sentences


def finding_items(finding: Finding, result: CtResult, rank: int) -> list[Dataset]:
    """What is not known is left out."""
    site = _site(finding)
    # The site qualifies a size where there is one: OHIF would print a group's site as a code number.
    sizes = _sizes(finding, site)
    described = [
        f"{name}: {value}" for name, value in (("Type", finding.type), ("Lobe", finding.lobe)) if value
    ]
    reviewed = [result.review.notes[rank - 1]] if result.review else []
    remarks = [*reviewed, *described, *finding.remarks()]
    return [
        *([] if sizes else site),
        *_position(finding, result),
        *sizes,
        *_growth(finding),
        *_scores(finding),
        *(content.code(CONTAINS, name, value) for name, value in finding_evaluations(finding)),
        *([content.text(CONTAINS, codes.COMMENT, sentences(remarks))] if remarks else []),
    ]


def _site(finding: Finding) -> list[Dataset]:
    if not finding.side:
        return []
    laterality = content.code(MODIFIER, codes.LATERALITY, codes.SIDES[finding.side])
    place = codes.LOBES[finding.lobe] if finding.lobe else codes.LUNG
    return [content.code(MODIFIER, codes.FINDING_SITE, place, [laterality])]


def _position(finding: Finding, result: CtResult) -> list[Dataset]:
    """The circle comes first, since viewers draw a group's first region."""
    point = list(finding.position)
    centre = content.point_in_patient(CONTAINS, codes.CENTER, point, result.frame_of_reference_uid)
    image, x, y = result.image_of(finding), finding.image_x, finding.image_y
    if not image or x is None or y is None or not finding.radius_px:
        return [centre]
    circle = shapes.circle(x, y, finding.radius_px, finding.pixel_aspect)
    return [content.drawing(CONTAINS, codes.OUTLINE, circle, image, finding.image_frame), centre]


def finding_sizes(finding: Finding) -> list[tuple[Code, float, Code]]:
    """The name, value and unit of each that is known."""
    sizes = (
        (codes.DIAMETER, finding.diameter_mm, codes.MILLIMETRE, 1),
        (codes.LONG_AXIS, finding.long_axis_mm, codes.MILLIMETRE, 1),
        (codes.SHORT_AXIS, finding.short_axis_mm, codes.MILLIMETRE, 1),
        (codes.VOLUME, finding.volume_mm3, codes.CUBIC_MILLIMETRE, 0),
    )
    return [(name, round(size, decimals), unit) for name, size, unit, decimals in sizes if size is not None]


def _sizes(finding: Finding, site: list[Dataset]) -> list[Dataset]:
    return [
        content.number(CONTAINS, name, size, unit, [] if index else site)
        for index, (name, size, unit) in enumerate(finding_sizes(finding))
    ]


def _growth(finding: Finding) -> list[Dataset]:
    if finding.prior is None:
        return []
    figures = (
        (codes.EARLIER_DIAMETER, finding.prior.diameter_mm, codes.MILLIMETRE, 1),
        (codes.DOUBLING_TIME, finding.prior.doubling_days, codes.DAYS, 0),
    )
    return [
        content.number(CONTAINS, name, round(value, decimals), unit)
        for name, value, unit, decimals in figures
        if value is not None
    ]


def _scores(finding: Finding) -> list[Dataset]:
    """A nodule that only a reader has marked has a risk, but no score."""
    items = [content.percentage(CONTAINS, codes.CERTAINTY, finding.nodule_score)] if finding.systems else []
    if finding.malignancy_probability is not None:
        items.append(
            content.percentage(CONTAINS, codes.PROBABILITY_OF_CANCER, finding.malignancy_probability)
        )
        if finding.score is not None and finding.systems:
            items.append(
                content.number(CONTAINS, codes.RANKING_SCORE, round(finding.score, 4), codes.NO_UNITS)
            )
    return items


def finding_evaluations(finding: Finding) -> list[tuple[Code, Code]]:
    values = {
        codes.MORPHOLOGY: codes.NODULE_TYPES[finding.type] if finding.type else None,
        codes.SPICULATED: None if finding.spiculated is None else codes.ANSWERS[finding.spiculated],
        codes.CHANGE: codes.CHANGES[finding.prior.change] if finding.prior else None,
        codes.LUNG_RADS: codes.LUNG_RADS_CATEGORIES[finding.lung_rads] if finding.lung_rads else None,
    }
    return [(name, value) for name, value in values.items() if value]
