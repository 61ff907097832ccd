"""The paper's Table 1: each system and each rule, with and without the malignancy probability."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from nodulecad.ct.cohort import Cohort, ScanReader, nothing_known
from nodulecad.ct.examining import examine
from nodulecad.ct.fusion.learned_rule import learn_rule
from nodulecad.ct.fusion.rules import STATIC_RULES
from nodulecad.ct.marks import Marks
from nodulecad.ct.ranking import Fusion, Scored, score_lesions
from nodulecad.ct.risk_order import can_rank_by_risk, ranked_marks
from nodulecad.errors import InvalidInputError
from nodulecad.evaluation.froc import Froc
from nodulecad.evaluation.luna16 import Reference, score_marks
from nodulecad.progress import progress

_SMALLEST_MM = 1.0


@dataclass(frozen=True, kw_only=True)
class Row:
    """``rule`` is None for one system alone, and ``with_malignancy`` where no marker has a size.

    ``marks`` are those of the curve with malignancy if there is one, else of the other.
    """

    systems: tuple[str, ...]
    rule: str | None
    without_malignancy: Froc
    with_malignancy: Froc | None
    marks: Mapping[str, Marks]
    notes: tuple[str, ...]

    @property
    def name(self) -> str:
        return f"{self.rule} rule" if self.rule else self.systems[0]


def compare_methods(
    cohort: Cohort,
    folds: Mapping[str, str],
    nodules: Reference,
    targets: Reference,
    read: ScanReader = nothing_known,
) -> list[Row]:
    """Score every method on each fold, with calibrations and the learned rule fitted on the other folds.

    Args:
        folds: The fold of each scan that counts.
        nodules: What calibrations and the rule are fitted to.
        targets: What is to be found: the same, or only the cancers.
        read: Is asked once for each scan's patient and images.
    """
    if len(set(folds.values())) < 2:
        raise InvalidInputError("cross-validation needs two folds or more")
    names = tuple(sorted(cohort.lists))
    methods: list[tuple[tuple[str, ...], str | None]] = [((name,), None) for name in names]
    if len(names) > 1:
        methods += [(names, rule) for rule in (*STATIC_RULES, "learned")]

    rules = {
        fold: learn_rule(_other_folds(cohort, folds, fold), nodules)
        for fold in progress(sorted(set(folds.values())), "Cross-validating")
    }
    scans = sorted(folds)
    results: list[dict[str, Scored]] = [{} for _ in methods]
    for scan in progress(scans, "Fusing"):
        learned, systems = rules[folds[scan]], cohort.systems(scan)
        patient, volumes = read(scan)
        examined = {
            used: examine([each for each in systems if each.name in used], learned.calibrations, volumes)
            for used in dict(methods)
        }
        for (used, rule), scored in zip(methods, results, strict=True):
            fusion = Fusion(rule=learned if rule == "learned" else rule or "max")
            scored[scan] = score_lesions(examined[used], fusion, patient)

    rows = []
    for (used, rule), scored in zip(methods, results, strict=True):
        # A system alone is scored as it came, so that what merging and calibrating cost counts against us.
        plain = ranked_marks(scored, by_risk=False) if rule else cohort.lists[used[0]]
        by_risk = ranked_marks(scored, by_risk=True) if can_rank_by_risk(scored.values()) else None
        rows.append(
            Row(
                systems=used,
                rule=rule,
                without_malignancy=score_marks(plain, targets, scans),
                with_malignancy=score_marks(by_risk, targets, scans) if by_risk else None,
                marks=by_risk or plain,
                notes=tuple(f"Scan {scan}: {note}" for scan in scans for note in scored[scan].notes),
            )
        )
    return rows


def _other_folds(cohort: Cohort, folds: Mapping[str, str], fold: str) -> dict[str, dict[str, Marks]]:
    return {
        name: {scan: found for scan, found in marks.items() if folds.get(scan, fold) != fold}
        for name, marks in cohort.lists.items()
    }


def without_size_bias(marks: Mapping[str, Marks], bias_mm: float) -> dict[str, Marks]:
    """The list of a system whose diameters run so much too large, mended."""
    lengths = ("diameters", "long_axes", "short_axes")
    return {
        scan: replace(
            found, **{name: np.maximum(vars(found)[name] - bias_mm, _SMALLEST_MM) for name in lengths}
        )
        for scan, found in marks.items()
    }
