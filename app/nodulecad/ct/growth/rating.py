"""From a verdict on a finding to its ``prior`` and its Lung-RADS category at follow-up."""

import math
from dataclasses import replace

from nodulecad.ct.findings import Finding
from nodulecad.ct.growth.categories import with_prior, without_prior
from nodulecad.ct.growth.changes import Change, Comparison, Prior
from nodulecad.ct.growth.scan_pair import as_point
from nodulecad.ct.growth.verdicts import GrowthVerdict, mean_axis_mm
from nodulecad.ct.measurement.observations import Measurement
from nodulecad.ct.risk import lung_rads as rads
from nodulecad.ct.risk.lung_rads import Category

_CHANGES: dict[str, Change] = {"absent": "new", "same": "stable", "larger": "growing", "smaller": "shrinking"}


def rated(
    finding: Finding, verdict: GrowthVerdict, earlier: Finding | None, comparison: Comparison
) -> Finding:
    """``finding`` has its baseline category. ``earlier`` is the same nodule in the earlier scan's result."""
    total = _total_change_mm(verdict, earlier)
    if total is not None and total > rads.GROWTH_MM:
        verdict = replace(
            verdict, kind="uncertain", reason=f"It has gained {total:.1f} mm over several scans"
        )
    change, days = _CHANGES.get(verdict.kind, "uncertain"), comparison.interval_days
    had, by_size = _earlier_categories(verdict.other, earlier) if verdict.other else (None, None)
    prior = Prior(
        study_uid=comparison.study_uid,
        change=change,
        diameter_mm=round(verdict.other.diameter_mm, 2) if verdict.other else None,
        doubling_days=_doubling_days(verdict, days) if change == "growing" else None,
        change_mm=None if verdict.excess_mm is None else round(verdict.excess_mm, 2),
        total_change_mm=total,
        reason=verdict.reason,
        position=None if verdict.other_centre is None else as_point(verdict.other_centre),
        earlier_baseline_lung_rads=by_size,
        stepped_lung_rads=rads.if_stable(had, days) if had and change in ("stable", "shrinking") else None,
    )
    return with_prior(finding, prior)


def _total_change_mm(verdict: GrowthVerdict, earlier: Finding | None) -> float | None:
    """A slow tumour can be stable from each scan to the next."""
    if verdict.kind != "same" or verdict.excess_mm is None:
        return None
    before = earlier.prior.total_change_mm if earlier and earlier.prior else None
    return round(verdict.excess_mm + (before or 0), 2)


def _doubling_days(verdict: GrowthVerdict, days: int) -> float | None:
    """Of exponential growth between the two outlines. None where only the solid part has grown."""
    if not verdict.own or not verdict.other or (verdict.excess_mm or 0) <= rads.GROWTH_MM:
        return None
    return round(days / math.log2(verdict.own.volume_mm3 / verdict.other.volume_mm3), 1)


def _earlier_categories(
    then: Measurement, earlier: Finding | None
) -> tuple[Category | None, Category | None]:
    """The category that it had, and that of its size alone. Without a mark, both go by its size."""
    if earlier and earlier.shown and earlier.lung_rads:
        return earlier.lung_rads, without_prior(earlier).lung_rads
    by_size = rads.lung_rads(then.type, mean_axis_mm(then), then.solid_part_mm)
    return by_size, by_size
