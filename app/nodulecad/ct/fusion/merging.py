"""Merging the markers that point at one lesion (section 2.1, step 2)."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from nodulecad.ct import OUR_SYSTEM
from nodulecad.ct.fusion.grouping import group
from nodulecad.ct.marks import Floats, Marks, System, first_known, sphere_diameter

# A marker this much weaker than the best on its lesion votes, but does not move, resize or retype it.
FAINT = 0.2


@dataclass(frozen=True, kw_only=True)
class Merged:
    """A scan's lesions, in the order of their best markers.

    Attributes:
        marks: All systems' markers, best first, with their own scores.
        probabilities: Their calibrated scores.
        members: (lesions, systems): the row in ``marks`` of each system's best marker there, or -1.
        may_mix_passes: Markers may be from different breaths. Between two such places there is no nodule, so
            a lesion lies at its best marker. Ours comes last, so that it moves no other system's finding.
    """

    systems: Sequence[System]
    marks: Marks
    probabilities: Floats
    members: NDArray[np.intp]
    may_mix_passes: bool = False

    @cached_property
    def votes(self) -> Floats:
        """(lesions, systems) probabilities. A system that did not mark the lesion has 0."""
        return np.where(self.members >= 0, self.probabilities[self.members], 0.0)

    @cached_property
    def describing(self) -> NDArray[np.bool_]:
        """(lesions, systems): the members that have a say in the lesion's position, size and type."""
        strong = self.votes >= FAINT * self.votes.max(axis=1, keepdims=True)
        return np.asarray(strong & (self.members >= 0))

    @cached_property
    def positions(self) -> Floats:
        if self.may_mix_passes:
            count = len(self.marks)
            is_ours = np.array([system.name == OUR_SYSTEM for system in self.systems], np.bool_)
            order = np.where(self.members >= 0, self.members + count * is_ours, 2 * count)
            return np.asarray(self.marks.positions[order.min(axis=1) % count])
        return np.column_stack([self._mean(axis) for axis in self.marks.positions.T])

    def lesions(self, scores: Floats) -> Marks:
        """One mark per lesion, with the members' mean position and sizes."""
        return Marks(
            positions=self.positions,
            scores=scores,
            diameters=self._mean(self.marks.diameters),
            long_axes=self._mean(self.marks.long_axes),
            short_axes=self._mean(self.marks.short_axes),
            volumes=self._mean(self.marks.volumes),
            types=self._best(self.marks.types),
            lobes=self._best(self.marks.lobes),
            spiculated=self._best(self.marks.spiculated),
        )

    def join(self, owners: NDArray[np.intp]) -> Self:
        """Put each lesion's markers into the lesion that ``owners`` names. Those that own themselves stay."""
        absent = len(self.marks)
        members = np.full_like(self.members, absent)
        np.minimum.at(members, owners, np.where(self.members < 0, absent, self.members))
        return replace(self, members=np.where(members == absent, -1, members)[np.unique(owners)])

    def of_systems(self, names: Collection[str]) -> tuple[Self, NDArray[np.bool_]]:
        """The lesions as these systems alone give them, and which of all lesions those are."""
        columns = [index for index, system in enumerate(self.systems) if system.name in names]
        members = self.members[:, columns]
        marked = (members >= 0).any(axis=1)
        systems = [self.systems[column] for column in columns]
        return replace(self, systems=systems, members=members[marked]), np.asarray(marked)

    def _mean(self, column: Floats) -> Floats:
        """Over the members that describe each lesion."""
        values = column[self.members]
        given = self.describing & ~np.isnan(values)
        with np.errstate(invalid="ignore"):
            return np.asarray(np.where(given, values, 0.0).sum(axis=1) / given.sum(axis=1))

    def _best(self, column: NDArray[np.object_]) -> NDArray[np.object_]:
        """What the best member that says anything says."""
        given = self.describing & np.not_equal(column, np.array(None))[self.members]
        rows = np.where(given, self.members, len(column)).min(axis=1)
        return np.asarray(np.append(column, np.array(None))[rows])


def merge(systems: Sequence[System], probabilities: Sequence[Floats]) -> Merged:
    """Group markers that are closer than the sum of their radii.

    Markers are taken best first, so neither the order of the input nor a weaker marker changes where a
    stronger one goes. Each joins the nearest lesion whose every member it matches, so no chain can form.
    A system votes once on a lesion, with its best marker. A marker with only a volume is taken for a sphere.

    Args:
        systems: In the order of their names, which settles ties.
        probabilities: The calibrated scores of each.
    """
    marks = Marks.join([system.marks for system in systems])
    sphere_diameters = sphere_diameter(marks.volumes)
    marks = replace(marks, diameters=first_known(marks.diameters, marks.mean_diameters, sphere_diameters))
    strength = np.concatenate(probabilities)
    source = np.repeat(np.arange(len(systems)), [len(system.marks) for system in systems])
    order = _best_first(marks, strength, source)
    marks, strength, source = marks.take(order), strength[order], source[order]

    lesions = group(marks.positions, marks.sizes / 2, source)
    members = np.full((len(lesions), len(systems)), -1, dtype=np.intp)
    for lesion, rows in enumerate(lesions):
        for system, row in rows.items():
            members[lesion, system] = row
    return Merged(systems=systems, marks=marks, probabilities=strength, members=members)


def _best_first(marks: Marks, strength: Floats, source: NDArray[np.intp]) -> NDArray[np.intp]:
    """Ties are settled by everything that a marker says, so that the input's order cannot matter."""
    rank = [-strength, source, -marks.scores]
    place = list(marks.positions.T[::-1])
    size = [-marks.diameters, -marks.volumes, -marks.long_axes, -marks.short_axes]
    words = [column.astype(str) for column in (marks.types, marks.lobes, marks.spiculated) if column.any()]
    return np.lexsort([*rank, *place, *size, *words][::-1])  # lexsort's last key decides first
