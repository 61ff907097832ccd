"""A nodule's outline, cut from a close-up."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from nodulecad.ct.marks import Floats, sphere_diameter
from nodulecad.ct.measurement.close_up import CELLS, CloseUp

_LEAST_CELLS = 4
# A marker may sit just beside a small nodule, or in the hollow of a large one.
_REACH_CELLS = 6.0
_EDGE_STEEPNESS = 3
# Set on the cubes of ``train`` that the networks never saw.
_EDGE_LOGIT, _FRINGE_LOGIT = -0.35, -2.0


@dataclass(frozen=True, kw_only=True, eq=False)
class Outline:
    """One connected piece of a close-up. ``cells`` are the (n, 3) indices within it."""

    view: CloseUp
    cells: NDArray[np.intp]

    @classmethod
    def of(cls, view: CloseUp) -> Self | None:
        """The piece with the most weight near the middle of the view, if there is one."""
        labels, _ = ndimage.label(view.cell_logits > 0)
        cells = np.argwhere(labels)
        pieces = labels[tuple(cells.T)]
        distances = np.linalg.norm(cells - (np.array(labels.shape) - 1) / 2, axis=1)
        near = distances < _REACH_CELLS
        if not near.any():
            return None
        piece = np.bincount(pieces[near], 1 / (1 + distances[near])).argmax()
        cells = cells[pieces == piece]
        if len(cells) < _LEAST_CELLS:
            return None
        return cls(view=view, cells=cells)

    @cached_property
    def filled(self) -> NDArray[np.float32]:
        """(z, y, x): how much of each cell it fills, from 0 to 1."""
        return self._above(_EDGE_LOGIT, _EDGE_STEEPNESS)

    @cached_property
    def with_fringe(self) -> NDArray[np.float32]:
        """Over 0.5 within the line that readers draw, which runs outside the edge and takes in spicules."""
        return self._above(_FRINGE_LOGIT, 1)

    def _above(self, logit: float, steepness: float) -> NDArray[np.float32]:
        excess = self.view.cell_logits - logit
        labels, _ = ndimage.label(excess > 0)
        own = ndimage.maximum_filter(labels == labels[tuple(self.cells[0])], 3)
        return np.asarray((0.5 + 0.5 * np.tanh(steepness * excess / 2)) * own, np.float32)

    @cached_property
    def points(self) -> Floats:
        return self.view.grid.points(self.cells)

    @cached_property
    def centre(self) -> Floats:
        return np.asarray(self.points.mean(axis=0))

    @cached_property
    def diameter_mm(self) -> float:
        """Of a sphere of the same volume."""
        return float(sphere_diameter(self.filled.sum(dtype=np.float64)) * self.view.grid.step)

    @property
    def cut_off(self) -> bool:
        """Whether it runs on beyond the view."""
        return bool(self.cells.min() == 0 or self.cells.max() == CELLS - 1)

    def holds(self, points: Floats) -> NDArray[np.bool_]:
        """Which of (n, 3) points lie within it or on its edge."""
        indices = np.rint(self.view.grid.indices(points)).astype(int)
        in_view = (indices.min(axis=1) >= 0) & (indices.max(axis=1) < CELLS)
        return np.asarray(in_view & (self.with_fringe[tuple((indices * in_view[:, None]).T)] > 0.5))
