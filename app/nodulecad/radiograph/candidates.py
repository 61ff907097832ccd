"""What a method finds in the standard field."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
class Candidates:
    """Possible nodules: ``centres`` (n, 2) as (x, y) and ``diameters`` (n,) in field mm, ``scores`` (n,)."""

    centres: NDArray[np.float64]
    diameters: NDArray[np.float64]
    scores: NDArray[np.float64]

    def __len__(self) -> int:
        return len(self.scores)

    @property
    def circles(self) -> NDArray[np.float64]:
        """(n, 3): x, y and diameter."""
        return np.column_stack([self.centres, self.diameters])

    def take(self, which: NDArray[np.intp] | NDArray[np.bool_]) -> "Candidates":
        return Candidates(self.centres[which], self.diameters[which], self.scores[which])
