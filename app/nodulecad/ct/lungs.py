"""The lungs in a CT volume, for a marker's side and an estimate of its lobe."""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from scipy.spatial import KDTree

from nodulecad.ct.findings import Side
from nodulecad.ct.lists import Lobe
from nodulecad.ct.marks import Floats
from nodulecad.ct.volume import AIR_HU, Volume

_STEP_MM = 3.0
_MOST_CELLS = 8_000_000
_TISSUE_HU = -400
_LEAST_LUNG_MM3 = 20_000


@dataclass(frozen=True, kw_only=True, eq=False)
class Lungs:
    """Attributes:
    air: The patient coordinates of aerated lung, on a coarse grid.
    midline: The x that parts the two lungs.
    boxes: Each lung's lowest and highest coordinates; none if the series ends within the lungs.
    """

    air: KDTree
    midline: float
    boxes: dict[Side, Floats]

    @classmethod
    def find(cls, volume: Volume) -> Self | None:
        """The large pockets of air within the body, or None if there is none."""
        low, high = volume.bounds()
        step = max(_STEP_MM, float(np.cbrt(np.prod(high - low + _STEP_MM) / _MOST_CELLS)))
        x, y, z = (np.arange(a + 1e-3, b + 2e-3, step) for a, b in zip(low, high, strict=True))
        plane = np.stack(np.meshgrid(x, y, [0.0]), axis=-1)[:, :, 0]
        body, air = np.stack([_body_and_air(volume.sample(plane + np.array([0, 0, at]))) for at in z], axis=1)

        labels, _ = ndimage.label(air)
        sizes = np.bincount(labels.ravel()) * step**3
        sizes[0] = 0
        lungs = (sizes >= max(_LEAST_LUNG_MM3, sizes.max() / 8))[labels]
        if not lungs.any():
            return None
        points = np.argwhere(lungs)[:, ::-1] * step + low

        # The sagittal plane with the least lung, among those near the middle of the body.
        middle = np.average(x, weights=body[lungs.any(axis=(1, 2))].sum(axis=(0, 1)))
        profile = lungs.sum(axis=(0, 1))
        midline = float(x[np.argmin(profile / profile.max() + ((x - middle) / 60) ** 2)])

        areas = lungs.sum(axis=(1, 2))
        whole = max(areas[:2].max(), areas[-2:].max()) < 0.3 * areas.max()
        sides: dict[Side, Floats] = {
            "right": points[points[:, 0] < midline],
            "left": points[points[:, 0] >= midline],
        }
        boxes = {
            side: np.percentile(own, [1, 99], axis=0) for side, own in sides.items() if whole and len(own)
        }
        return cls(air=KDTree(points, balanced_tree=False), midline=midline, boxes=boxes)

    def distance(self, point: Floats) -> float:
        """To the nearest aerated lung, in mm."""
        return float(self.air.query(point)[0])

    def hold(self, points: Floats) -> NDArray[np.bool_]:
        """Which of (n, 3) points lie in aerated lung, as nearly as the coarse grid tells."""
        return np.asarray(np.isfinite(self.air.query(points, distance_upper_bound=2 * _STEP_MM)[0]))

    def side(self, point: Floats) -> Side:
        return "right" if point[0] < self.midline else "left"

    def lobe(self, point: Floats) -> Lobe | None:
        """An estimate, from where the fissures usually run.

        The oblique fissure falls from three quarters of the lung's height at the back to its base near the
        front. The horizontal fissure lies at half its height.
        """
        side = self.side(point)
        if side not in self.boxes:
            return None
        low, high = self.boxes[side]
        _, back, up = (point - low) / np.maximum(high - low, _STEP_MM)
        if up < 0.85 * back - 0.1:
            return "RLL" if side == "right" else "LLL"
        return "LUL" if side == "left" else "RUL" if up > 0.5 else "RML"


def _body_and_air(hu: Floats) -> NDArray[np.bool_]:
    """In one axial plane, the convex hull of the body, and the air that lies mostly within it."""
    # The opening cuts the couch's thin shell, whose inside would pass for lung.
    tissue = cv2.morphologyEx((hu >= _TISSUE_HU).astype(np.uint8), cv2.MORPH_OPEN, np.ones((3, 3), np.uint8))
    body = np.zeros_like(tissue)
    if outlines := cv2.findContours(tissue, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
        areas = np.array([cv2.contourArea(outline) for outline in outlines])
        large = [outline for outline, area in zip(outlines, areas, strict=True) if area >= areas.max() / 12]
        cv2.fillConvexPoly(body, cv2.convexHull(np.concatenate(large)), (1,))
    # Padding is no air, so a lung that a small field of view cuts does not join the outside.
    labels, _ = ndimage.label((hu > AIR_HU + 0.5) & (hu < _TISSUE_HU))
    within = np.bincount(labels.ravel(), body.ravel()) > 0.6 * np.bincount(labels.ravel())
    within[0] = False
    return np.stack([body > 0, within[labels]])
