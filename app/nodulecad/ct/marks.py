"""Markers as arrays, which is how every step of the method works on them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from nodulecad.ct.lists import Detects, Marker

Floats = NDArray[np.float64]


@dataclass(frozen=True, kw_only=True)
class Marks:
    """The marks of one scan.

    Attributes:
        positions: (n, 3) patient coordinates (LPS, mm).
        diameters: In mm, NaN where unknown; the same for ``volumes``, in mm³.
        types: Objects, None where unknown; the same for ``lobes`` and ``spiculated``.
    """

    positions: Floats
    scores: Floats
    diameters: Floats
    volumes: Floats
    types: NDArray[np.object_]
    lobes: NDArray[np.object_]
    spiculated: NDArray[np.object_]

    @classmethod
    def of(cls, markers: Sequence[Marker] = ()) -> Self:
        return cls(
            positions=np.array([(m.x, m.y, m.z) for m in markers], dtype=np.float64).reshape(-1, 3),
            scores=np.array([m.score for m in markers], dtype=np.float64),
            diameters=np.array([m.diameter_mm for m in markers], dtype=np.float64),
            volumes=np.array([m.volume_mm3 for m in markers], dtype=np.float64),
            types=np.array([m.type for m in markers], dtype=object),
            lobes=np.array([m.lobe for m in markers], dtype=object),
            spiculated=np.array([m.spiculated for m in markers], dtype=object),
        )

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        return cls(**{name: np.concatenate([vars(part)[name] for part in parts]) for name in vars(parts[0])})

    def __len__(self) -> int:
        return len(self.scores)

    def take(self, rows: NDArray[np.intp] | NDArray[np.bool_]) -> Self:
        return type(self)(**{name: column[rows] for name, column in vars(self).items()})

    def markers(self) -> tuple[Marker, ...]:
        return tuple(
            Marker(
                x=x,
                y=y,
                z=z,
                score=self.scores[row],
                diameter_mm=known(self.diameters[row]),
                volume_mm3=known(self.volumes[row]),
                type=self.types[row],
                lobe=self.lobes[row],
                spiculated=self.spiculated[row],
            )
            for row, (x, y, z) in enumerate(self.positions.tolist())
        )


@dataclass(frozen=True, kw_only=True)
class System:
    """A CAD system that ran on a scan, and what it found there."""

    name: str
    marks: Marks
    detects: Detects = "any"


def known(value: float) -> float | None:
    """None for NaN."""
    return float(value) if value == value else None
