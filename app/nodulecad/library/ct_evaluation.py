"""Scoring a CT marker list, for ``nodulecad.evaluate_ct`` and the command ``evaluate ct``."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, fields

from nodulecad.ct.marker_csv import read_marks
from nodulecad.ct.marks import Marks
from nodulecad.ct.risk_order import ranked_marks
from nodulecad.errors import InvalidInputError
from nodulecad.evaluation.bootstrap import RESAMPLES, PairedComparison, Summary, compare, summarise
from nodulecad.evaluation.froc import Froc
from nodulecad.evaluation.luna16 import MOST_MARKS, read_reference, score_marks
from nodulecad.library.ct_fusion import FusedLists
from nodulecad.library.ct_inputs import Rows, ScanNames, as_scans, as_table


@dataclass(frozen=True, kw_only=True)
class CtEvaluation(Summary):
    """A list's figures, in which ``images`` counts scans.

    Attributes:
        against: The figures of the list that it was compared with.
        comparison: Its CPM less that list's.
    """

    froc: Froc = field(repr=False)
    against: "CtEvaluation | None" = None
    comparison: PairedComparison | None = None

    def figures(self) -> dict[str, object]:
        """Its own figures, as ``evaluate ct --json`` prints them."""
        return {each.name: getattr(self, each.name) for each in fields(Summary)}

    def __str__(self) -> str:
        return self.as_text("scan")


def evaluate_ct(
    markers: Rows | FusedLists,
    reference: Rows,
    scans: ScanNames,
    *,
    excluded: Rows | None = None,
    against: Rows | FusedLists | None = None,
    min_malignancy: float | None = None,
    most_marks: int = MOST_MARKS,
    resamples: int = RESAMPLES,
    seed: int = 0,
) -> CtEvaluation:
    """Score a marker list by LUNA16's rules: sensitivities, CPM and bootstrap intervals.

    Args:
        markers: A CSV file, its rows, or what ``fuse`` returned.
        reference: The true nodules.
        scans: Those that count, with or without markers.
        excluded: Findings that count neither way.
        against: A second list, for a paired comparison.
        min_malignancy: Seek only the nodules whose ``malignancy`` in the reference is at least this.
        most_marks: Kept for each scan; 0 keeps all.

    Raises:
        InvalidInputError: A list, file or argument makes no sense.
    """
    if min(most_marks, resamples, seed) < 0:
        raise InvalidInputError("most_marks, resamples and seed must be 0 or more")
    truth = read_reference(
        as_table(reference), None if excluded is None else as_table(excluded), min_malignancy
    )
    counted = as_scans(scans)

    def curve(listed: Rows | FusedLists, name: str) -> Froc:
        marks = _marks(listed)
        check_overlap(name, marks, counted)
        return score_marks(marks, truth, counted, most_marks)

    def figures(froc: Froc, against: CtEvaluation | None = None) -> CtEvaluation:
        difference = compare(froc, against.froc, resamples=resamples, seed=seed) if against else None
        summary = summarise(froc, resamples=resamples, seed=seed)
        return CtEvaluation(**vars(summary), froc=froc, against=against, comparison=difference)

    other = None if against is None else figures(curve(against, "the second list"))
    return figures(curve(markers, "the list"), other)


def check_overlap(name: str, marked: Collection[str], counted: Collection[str]) -> None:
    if marked and set(marked).isdisjoint(counted):
        raise InvalidInputError(
            f"no scan of {name} is among the scans that count; check that both name scans alike"
        )


def _marks(listed: Rows | FusedLists) -> Mapping[str, Marks]:
    if isinstance(listed, FusedLists):
        return ranked_marks(listed.scored, by_risk=listed.ranked_by == "risk")
    return read_marks(as_table(listed), limited=False)
