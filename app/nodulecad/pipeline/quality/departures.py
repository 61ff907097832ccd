"""Finding the devices and weeks whose share of something departs from the rest.

Each is compared with like inputs by the exact test of 2 x 2 tables in strata (Birch, JRSS B 1964;26:313),
at Bonferroni's level for all the comparisons. The one that departs most is set aside before the others are
judged again, or one faulty device would make every sound one look odd.

Inputs are not independent: a patient's images end alike. So the evidence is scaled down by how much more
than by chance the other weeks vary (Rao and Scott, Biometrics 1992;48:577).
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, reduce

import numpy as np
from numpy.typing import NDArray
from scipy.special import chdtri, gammaln, ndtr, ndtri, xlogy

Counts = NDArray[np.int64]

FALSE_ALARMS = 0.01
"""At most this share of sites where nothing differs see any departure."""

FEWEST_INPUTS = 20
"""On either side. Fewer may be one patient's, or one morning's."""

LEAST_ODDS_RATIO = 1.5
"""With thousands of inputs, any difference between two wards' patients is significant."""

_MOST_PER_MEASURE = 10
_MOST_DISPERSION = 4.0
"""More than this is taken for further faults, which must not hide each other."""

_SCREENING = 0.5
"""The exact test is spared where the likelihood ratio has less than this share of what it would need."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Cells:
    """For each cell, the numbers of its device, its week and its model."""

    device: Counts
    week: Counts
    model: Counts


@dataclass(frozen=True, kw_only=True, eq=False)
class Measure:
    """``count`` of ``total`` in each cell.

    Attributes:
        signs: Which way a departure matters: 1 for more, -1 for fewer.
        by_model: Only inputs of the same model are compared.
    """

    count: Counts
    total: Counts
    signs: tuple[int, ...]
    by_model: bool


@dataclass(frozen=True, kw_only=True)
class Outlier:
    """A device, a week, or one week of one device. ``expected`` is the rest's share, for the same mix."""

    measure: str
    device: int | None
    week: int | None
    count: int
    total: int
    expected: float


def find_outliers(cells: Cells, measures: Mapping[str, Measure]) -> list[Outlier]:
    """For each measure, the clearest first."""
    layouts = {by_model: _layouts(cells, by_model) for by_model in (False, True)}
    comparisons = sum(
        len(measure.signs) * int(_Tables(layout, measure.count, measure.total).is_large_enough.sum())
        for measure in measures.values()
        for layout in layouts[measure.by_model]
    )
    level = FALSE_ALARMS / max(comparisons, 1)
    return [
        outlier
        for name, measure in measures.items()
        for outlier in _one_by_one(name, measure, cells, layouts[measure.by_model], level)
    ]


class _Layout:
    """One way to group the cells. A group has a table in each stratum, against the rest of that stratum."""

    def __init__(self, group: Counts, stratum: Counts, *, of_device: bool, of_week: bool) -> None:
        self.of_device, self.of_week = of_device, of_week
        self.group_of_cell, self.stratum_of_cell = group, stratum
        self.table_of_cell = _pairs(group, stratum)
        first_cells = np.unique(self.table_of_cell, return_index=True)[1]
        self.group_of_table, self.stratum_of_table = group[first_cells], stratum[first_cells]


def _layouts(cells: Cells, by_model: bool) -> list[_Layout]:
    """A week is compared device by device, so that a change in which devices are used is no departure."""
    model = cells.model if by_model else np.zeros_like(cells.model)
    same_device = _pairs(cells.device, model)
    return [
        _Layout(cells.device, model, of_device=True, of_week=False),
        _Layout(cells.week, same_device, of_device=False, of_week=True),
        _Layout(_pairs(cells.device, cells.week), same_device, of_device=True, of_week=True),
    ]


def _pairs(first: Counts, second: Counts) -> Counts:
    return np.unique(first * (second.max() + 1) + second, return_inverse=True)[1]


class _Tables:
    """A layout's tables for one measure. A table without a rest tells nothing, and is left out."""

    def __init__(self, layout: _Layout, count: Counts, total: Counts) -> None:
        self.layout = layout
        own, whole = (
            np.stack([np.bincount(part, count), np.bincount(part, total)])
            for part in (layout.table_of_cell, layout.stratum_of_cell)
        )
        rest = whole[:, layout.stratum_of_table] - own
        is_telling = (own[1] > 0) & (rest[1] > 0)
        (self._count, self._total), (self._rest_count, self._rest_total) = own * is_telling, rest * is_telling
        self._size = np.maximum(self._total + self._rest_total, 1)
        self.count, self.total = self._by_group(self._count), self._by_group(self._total)
        self.is_large_enough = np.minimum(self.total, self._by_group(self._rest_total)) >= FEWEST_INPUTS

    def _by_group(self, values: NDArray[np.floating]) -> NDArray[np.float64]:
        return np.asarray(np.bincount(self.layout.group_of_table, values), np.float64)

    def differs(self, sign: int) -> NDArray[np.bool_]:
        """Whether each group's odds ratio, by Mantel and Haenszel, is large enough to matter."""
        more = self._by_group(self._count * (self._rest_total - self._rest_count) / self._size)
        fewer = self._by_group((self._total - self._count) * self._rest_count / self._size)
        ours, theirs = (more, fewer) if sign > 0 else (fewer, more)
        return self.is_large_enough & (ours > 0) & (ours >= LEAST_ODDS_RATIO * theirs)

    @cached_property
    def evidence(self) -> NDArray[np.float64]:
        """Each group's likelihood-ratio statistic, G, with its tables pooled."""
        pooled_share = (self._count + self._rest_count) / self._size
        statistic = np.zeros_like(self.count)
        for count, total in ((self._count, self._total), (self._rest_count, self._rest_total)):
            for seen, share in ((count, pooled_share), (total - count, 1 - pooled_share)):
                observed, expected = self._by_group(seen), self._by_group(total * share)
                statistic += 2 * (xlogy(observed, observed) - xlogy(observed, expected))
        return statistic

    def expected(self, group: int) -> float:
        counts = self._by_group(self._total * self._rest_count / np.maximum(self._rest_total, 1))
        return float(counts[group] / self.total[group])

    def chance(self, group: int, sign: int) -> float:
        """Of a count as far out as the group's, if it were like the rest."""
        tables = np.flatnonzero((self.layout.group_of_table == group) & (self._total > 0))
        marked = self._count + self._rest_count
        parts = [_hypergeometric(int(self._size[i]), int(marked[i]), int(self._total[i])) for i in tables]
        chances = reduce(np.convolve, (chances for _, chances in parts))
        counts = sum(least for least, _ in parts) + np.arange(len(chances))
        return float(chances[sign * counts >= sign * self.count[group]].sum())


def _hypergeometric(size: int, marked: int, drawn: int) -> tuple[int, NDArray[np.float64]]:
    """The least count that is not negligible, and the chances from it on."""
    mean = drawn * marked / size
    reach = 10 * np.sqrt(mean) + 30
    least, most = max(0, drawn + marked - size, int(mean - reach)), min(drawn, marked, int(mean + reach))
    count = np.arange(least, most + 1)
    table = np.stack([count, marked - count, drawn - count, size - marked - drawn + count])
    log_chances = -gammaln(table + 1).sum(axis=0)
    chances = np.exp(log_chances - log_chances.max())
    return least, chances / chances.sum()


def _one_by_one(
    name: str, measure: Measure, cells: Cells, layouts: list[_Layout], level: float
) -> Iterator[Outlier]:
    remains = np.ones(len(measure.total), np.bool_)
    for _ in range(_MOST_PER_MEASURE):
        rest = replace(measure, count=measure.count * remains, total=measure.total * remains)
        clearest = _clearest(rest, layouts, level)
        if clearest is None:
            return
        tables, group = clearest
        members = tables.layout.group_of_cell == group
        yield Outlier(
            measure=name,
            device=int(cells.device[members][0]) if tables.layout.of_device else None,
            week=int(cells.week[members][0]) if tables.layout.of_week else None,
            count=int(tables.count[group]),
            total=int(tables.total[group]),
            expected=tables.expected(group),
        )
        remains &= ~members


def _clearest(measure: Measure, layouts: list[_Layout], level: float) -> tuple[_Tables, int] | None:
    """Of two that depart from each other alike, the smaller."""
    needed = chdtri(1, 2 * level)
    suspects = [
        (tables, int(group), sign)
        for tables in (_Tables(layout, measure.count, measure.total) for layout in layouts)
        for sign in measure.signs
        for group in np.flatnonzero(tables.differs(sign) & (tables.evidence > _SCREENING * needed))
    ]
    suspects.sort(key=lambda each: (-round(each[0].evidence[each[1]], 4), each[0].total[each[1]]))
    for tables, group, sign in suspects:
        dispersion = _dispersion(measure, tables.layout.group_of_cell != group, layouts[-1].stratum_of_cell)
        if tables.evidence[group] / dispersion > _SCREENING * needed:
            deviate = ndtri(min(tables.chance(group, sign), 0.5))
            if ndtr(deviate / np.sqrt(dispersion)) <= level:
                return tables, group
    return None


def _dispersion(measure: Measure, among: NDArray[np.bool_], stratum: Counts) -> float:
    """How far some cells scatter about their stratum's share, over how far chance would take them.

    It is one ratio of sums, since in a mean of ratios one failure in a tiny cell would outweigh all else.
    """
    among = among & (measure.total > 0)
    count, total, stratum = measure.count[among], measure.total[among], stratum[among]
    size = np.bincount(stratum, total)[stratum]
    share = np.bincount(stratum, count)[stratum] / size
    by_chance = np.sum(total * share * (1 - share) * (size - total) / np.maximum(size - 1, 1))
    scatter = np.sum((count - total * share) ** 2)
    return float(np.clip(scatter / by_chance, 1, _MOST_DISPERSION)) if by_chance else 1.0
