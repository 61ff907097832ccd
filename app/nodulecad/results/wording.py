"""The words for a result, which are the same in every form."""

from collections.abc import Iterable
from datetime import date

from nodulecad.ct.findings import Finding
from nodulecad.ct.growth.changes import Comparison, FormerFinding
from nodulecad.ct.risk.lung_rads import BASIS, FOLLOW_UP_BASIS
from nodulecad.radiograph.markers import Marker
from nodulecad.results.base import Conclusion, Result
from nodulecad.results.ct import CtResult, ResultReview
from nodulecad.results.radiograph import RadiographResult

AT_THIS_OPERATING_POINT = " at this operating point"

_NO_ANSWER = {Conclusion.SKIPPED: "Not analysed", Conclusion.FAILED: "Analysis failed"}
_SIZE_PLANES = {
    "patient": "Sizes are in the patient",
    "detector": "Sizes are at the detector, and larger than in the patient",
    "unknown": "Sizes may be at the detector: the image does not say",
}


def headline(result: Result, count: int | None = None) -> str:
    """Short enough for a series description. ``count`` is of the marks listed, by default those shown."""
    if result.status != Conclusion.DONE:
        return _NO_ANSWER[result.status]
    count = result.shown_count if count is None else count
    if isinstance(result, CtResult) and result.review and result.review.is_whole:
        nodules = f"{count or 'no'} nodule{'s' if count > 1 else ''}"
        return f"Reviewed, {nodules}, incomplete" if result.not_assessed else f"Reviewed, {nodules}"
    if count == 0:
        return "Not fully assessed" if result.not_assessed else f"No candidate{AT_THIS_OPERATING_POINT}"
    candidates = f"{count} nodule candidate{'s' if count > 1 else ''}"
    return f"{candidates}, incomplete" if result.not_assessed else candidates


def summary(result: Result) -> str:
    """The answer, and what it does not say."""
    if result.status != Conclusion.DONE:
        reason = result.reason or "No cause was recorded"
        return sentences([headline(result), reason, "This says nothing about whether there is a nodule"])
    answer = headline(result)
    if result.not_assessed and not result.shown_count:
        answer += ". Nothing is marked in the part that was assessed"
    if isinstance(result, CtResult):
        answer += f". {_review(result.review)}" if result.review else f" ({_ct_operating_point(result)})"
    elif isinstance(result, RadiographResult):
        answer += f" ({false_marks(result.false_marks_per_image)})"
    notes = size_notes(result.markers) if isinstance(result, RadiographResult) else []
    if isinstance(result, CtResult):
        notes = [*result.set_aside, *comparison_notes(result.comparison), exam_category(result)]
    return sentences([answer, *result.not_assessed, *notes, "Other disease was not assessed"])


def size_notes(markers: Iterable[Marker]) -> list[str]:
    """Where a radiograph's millimetres hold, if any are given."""
    return list(dict.fromkeys(_SIZE_PLANES[marker.diameter_at] for marker in markers if marker.diameter_at))


def marker_lines(result: RadiographResult) -> list[str]:
    """Such as "1: right upper zone, 14 mm, high confidence"."""
    return [f"{rank}: {marker.description}" for rank, marker in enumerate(result.markers, 1)]


def _ct_operating_point(result: CtResult) -> str:
    threshold = f"nodule score {result.min_nodule_score:g} or more"
    if below := sum(finding.nodule_score < result.min_nodule_score for finding in result.findings):
        return f"{threshold}; {below} with less, since one system is sure or the others could not mark it"
    return threshold


def _review(review: ResultReview) -> str:
    parts = [
        f"Read by {review.reader}, who rejected {review.rejected or 'none'} of the candidates",
        review.unreviewed and f"{review.unreviewed} finding(s) came after that, and are not reviewed",
        review.has_later_slices and "More slices came after that, and are not reviewed",
    ]
    return ". ".join(str(part) for part in parts if part)


def exam_category(result: CtResult) -> str:
    if result.lung_rads is None:
        return "No Lung-RADS category is given for the exam, since a finding has none"
    if result.lung_rads == "0":
        return "Lung-RADS 0 for the exam (incomplete)"
    is_open = result.lung_rads != "4B" and not all(finding.lung_rads for finding in result.findings)
    basis = FOLLOW_UP_BASIS if any(finding.is_followed_up for finding in result.findings) else BASIS
    return f"Lung-RADS {result.lung_rads}{' or higher' if is_open else ''} for the exam ({basis})"


def comparison_notes(comparison: Comparison | None) -> list[str]:
    """Which scan the result was compared with, and the nodules of that one which it does not show."""
    if comparison is None:
        return []
    days = comparison.interval_days
    scan = f"the CT of {date.fromisoformat(comparison.study_date)}, {days} day{'s' * (days > 1)} earlier"
    if comparison.obstacle:
        return [f"Not compared with {scan}", comparison.obstacle]
    lists = {"Gone since then": comparison.gone, "Marked then but not now": comparison.unmarked}
    return [
        f"Compared with {scan}",
        *(f"{title}: {'; '.join(map(_former_line, former))}" for title, former in lists.items() if former),
    ]


def _former_line(former: FormerFinding) -> str:
    """Such as "RUL, was 6.2 mm, z -130.5 mm in this scan, still there, stable"."""
    parts = [
        former.place,
        former.diameter_mm and f"was {former.diameter_mm:.1f} mm",
        f"z {former.position_now[2]:.1f} mm in this scan",
        {"gone": None, "uncertain": "may still be there"}.get(former.change, f"still there, {former.change}"),
    ]
    return ", ".join(str(part) for part in parts if part)


def finding_line(rank: int, finding: Finding) -> str:
    """Such as "1: RUL, solid, 14.2 x 9.8 mm, Lung-RADS 4A, risk 12%, nodule score 0.93, z -130.5 mm"."""
    axes = [finding.long_axis_mm, finding.short_axis_mm] if finding.long_axis_mm else [finding.diameter_mm]
    size = " x ".join(f"{axis:.1f}" for axis in axes if axis)
    risk = finding.malignancy_probability
    parts = [
        f"{finding.place} (estimated)" if finding.lobe_estimated else finding.place,
        finding.type,
        finding.spiculated and "spiculated",
        size and f"{size} mm",
        finding.prior and finding.prior.words(finding.diameter_mm),
        finding.lung_rads and f"Lung-RADS {finding.lung_rads}",
        risk is not None and f"risk {risk:.1%}",
        f"nodule score {finding.nodule_score:.2f}" if finding.systems else "added by the reader",
        finding.disputed and "disputed",
        *(flag.replace("_", " ") for flag in finding.flags),
        f"z {finding.z:.1f} mm",
    ]
    return f"{rank}: {', '.join(str(part) for part in parts if part)}"


def sentences(parts: Iterable[str]) -> str:
    """One paragraph, in which each part ends with a full stop."""
    return " ".join(f"{part.rstrip('. ')}." for part in parts)


def false_marks(rate: float) -> str:
    """A radiograph's operating point."""
    return f"{rate:g} false mark{'' if rate == 1 else 's'} per normal image"
