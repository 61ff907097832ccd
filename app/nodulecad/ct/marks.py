"""Markers as arrays, which is how every step of the method works on them."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property, reduce
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from nodulecad.ct.lists import Detects, ListedMarker

Floats = NDArray[np.float64]


@dataclass(frozen=True, kw_only=True)
class Marks:
    """The marks of one scan.

    Attributes:
        positions: (n, 3) patient coordinates (LPS, mm).
        diameters: Mean diameters in mm, NaN where unknown; the same for the axes, and ``volumes`` in mm³.
        types: Objects, None where unknown; the same for ``lobes`` and ``spiculated``.
    """

    positions: Floats
    scores: Floats
    diameters: Floats
    long_axes: Floats
    short_axes: Floats
    volumes: Floats
    types: NDArray[np.object_]
    lobes: NDArray[np.object_]
    spiculated: NDArray[np.object_]

    @classmethod
    def of(cls, markers: Sequence[ListedMarker] = ()) -> Self:
        return cls(
            positions=np.array([(m.x, m.y, m.z) for m in markers], dtype=np.float64).reshape(-1, 3),
            scores=np.array([m.score for m in markers], dtype=np.float64),
            diameters=np.array([m.diameter_mm for m in markers], dtype=np.float64),
            long_axes=np.array([m.long_axis_mm for m in markers], dtype=np.float64),
            short_axes=np.array([m.short_axis_mm for m in markers], dtype=np.float64),
            volumes=np.array([m.volume_mm3 for m in markers], dtype=np.float64),
            types=np.array([m.type for m in markers], dtype=object),
            lobes=np.array([m.lobe for m in markers], dtype=object),
            spiculated=np.array([m.spiculated for m in markers], dtype=object),
        )

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        return cls(**{name: np.concatenate([vars(part)[name] for part in parts]) for name in _COLUMNS})

    def __len__(self) -> int:
        return len(self.scores)

    @cached_property
    def mean_diameters(self) -> Floats:
        """What Lung-RADS goes by: the mean of the two axes, else the diameter. One axis alone is no mean."""
        return first_known((self.long_axes + self.short_axes) / 2, self.diameters)

    @cached_property
    def longest_diameters(self) -> Floats:
        """What the Brock model goes by: the long axis, else the best that is known."""
        return first_known(self.long_axes, self.diameters, self.short_axes)

    @cached_property
    def sizes(self) -> Floats:
        """The diameter, else the one axis that is known."""
        return first_known(self.diameters, self.longest_diameters)

    def take(self, rows: NDArray[np.intp] | NDArray[np.bool_]) -> Self:
        return type(self)(**{name: vars(self)[name][rows] for name in _COLUMNS})

    def markers(self) -> tuple[ListedMarker, ...]:
        return tuple(
            ListedMarker(
                x=x,
                y=y,
                z=z,
                score=self.scores[row],
                diameter_mm=known(self.diameters[row]),
                long_axis_mm=known(self.long_axes[row]),
                short_axis_mm=known(self.short_axes[row]),
                volume_mm3=known(self.volumes[row]),
                type=self.types[row],
                lobe=self.lobes[row],
                spiculated=self.spiculated[row],
            )
            for row, (x, y, z) in enumerate(self.positions.tolist())
        )


_COLUMNS = tuple(column.name for column in fields(Marks))


@dataclass(frozen=True, kw_only=True)
class System:
    """A CAD system that ran on a scan, and what it found there."""

    name: str
    marks: Marks
    detects: Detects = "any"


def first_known(*columns: Floats) -> Floats:
    """In each row, the first value that is not NaN."""
    return reduce(lambda first, second: np.where(np.isnan(first), second, first), columns)


def sphere_diameter(volume: ArrayLike) -> Floats:
    return np.asarray(np.cbrt(6 / np.pi * np.asarray(volume)))


def known(value: float) -> float | None:
    """None for NaN."""
    return float(value) if value == value else None
