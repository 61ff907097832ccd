"""A scan's findings against those of the patient's earlier scan."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from nodulecad.ct.findings import Finding
from nodulecad.ct.growth.changes import Comparison, FormerChange, FormerFinding
from nodulecad.ct.growth.matching import match, positions_of
from nodulecad.ct.growth.rating import rated
from nodulecad.ct.growth.scan_pair import ScanPair, as_point
from nodulecad.ct.growth.verdicts import GrowthVerdict, judge

MOST_COMPARED = 40
"""Of the findings that either scan's result shows."""
_FEWEST_COMPARED = 6
"""Candidates below the operating point make up this number."""

_NOT_COMPARED = GrowthVerdict(
    reason="It was not compared, since it ranks too low or has no sure place in the lungs"
)
_FORMER_CHANGES: dict[str, FormerChange] = {
    "absent": "gone",
    "same": "stable",
    "larger": "shrinking",
    "smaller": "growing",
}


@dataclass(frozen=True, kw_only=True)
class FollowUp:
    """Attributes:
    findings: All that were given, in their order, each with its ``prior``.
    matches: From the index of a finding to that of the same nodule among the earlier ones.
    """

    findings: tuple[Finding, ...]
    comparison: Comparison
    matches: dict[int, int]


def compare(
    pair: ScanPair, findings: Sequence[Finding], earlier: Sequence[Finding], comparison: Comparison
) -> FollowUp:
    """Both lists are best first, with the candidates that are not shown. The pair's lungs match.

    Args:
        findings: With their baseline categories.
        comparison: Names the earlier scan.
    """
    registered = pair.registration.forward(positions_of(findings))
    lined_up = registered.copy()
    earlier_marks = positions_of([each for each in earlier if each.shown])
    verdicts: dict[int, GrowthVerdict] = {}
    for row in _to_compare(findings):
        marker, size = positions_of(findings)[row], findings[row].diameter_mm
        verdicts[row] = verdict = judge(pair, marker, size, earlier_marks, in_later=True)
        if verdict.kind == "absent":
            registered[row] = lined_up[row] = np.inf
        elif verdict.other_centre is not None:
            lined_up[row] = verdict.other_centre
    matches = match(findings, earlier, np.stack([registered, lined_up]))

    followed = tuple(
        rated(
            finding,
            verdicts.get(row, _NOT_COMPARED),
            earlier[matches[row]] if row in matches else None,
            comparison,
        )
        for row, finding in enumerate(findings)
    )
    still_shown = {other for row, other in matches.items() if findings[row].shown}
    lost = [
        each for row, each in enumerate(earlier) if each.shown and _is_placed(each) and row not in still_shown
    ]
    former = [
        _former(pair, each, findings, is_compared=rank < MOST_COMPARED) for rank, each in enumerate(lost)
    ]
    update = {
        "landmarks": pair.landmarks(),
        "gone": tuple(each for each in former if each.change == "gone"),
        "unmarked": tuple(each for each in former if each.change != "gone"),
    }
    return FollowUp(findings=followed, comparison=comparison.model_copy(update=update), matches=matches)


def _is_placed(finding: Finding) -> bool:
    return not {"outside_volume", "outside_lungs", "position_doubtful"} & set(finding.flags)


def _to_compare(findings: Sequence[Finding]) -> list[int]:
    placed = (row for row, finding in enumerate(findings) if _is_placed(finding))
    shown_first = sorted(placed, key=lambda row: not findings[row].shown)
    return shown_first[: np.clip(sum(each.shown for each in findings), _FEWEST_COMPARED, MOST_COMPARED)]


def _former(
    pair: ScanPair, finding: Finding, later: Sequence[Finding], *, is_compared: bool
) -> FormerFinding:
    (marker,) = positions_of([finding])
    marks = positions_of([each for each in later if each.shown])
    verdict = (
        judge(pair, marker, finding.diameter_mm, marks, in_later=False) if is_compared else _NOT_COMPARED
    )
    now = (
        pair.registration.backward(marker[None])[0] if verdict.other_centre is None else verdict.other_centre
    )
    return FormerFinding(
        tracking_uid=finding.tracking_uid,
        position=as_point(marker),
        position_now=as_point(now),
        diameter_mm=finding.diameter_mm,
        place=finding.place,
        change=_FORMER_CHANGES.get(verdict.kind, "uncertain"),
    )
