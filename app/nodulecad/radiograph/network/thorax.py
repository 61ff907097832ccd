"""Where the network looks, and where a marker may lie."""

import cv2
import numpy as np
from numpy.typing import NDArray

from nodulecad.radiograph.candidates import Candidates
from nodulecad.radiograph.chest import FIELD_MM, mask_at
from nodulecad.radiograph.lung_fields import Lungs, convex_hull
from nodulecad.radiograph.network.peaks import MASS_MM


def search_region(lungs: Lungs) -> NDArray[np.bool_]:
    """What the network is shown at the least: the thorax, and enough around it to judge its edges."""
    return _around(lungs, below_mm=40, margin_mm=12)


def in_thorax(found: Candidates, lungs: Lungs) -> NDArray[np.bool_]:
    """Which lie in or between the lungs, or behind the diaphragm's domes.

    A nodule may also lie in the recesses below the costophrenic angles, where a mass has no room.
    """
    nodules, masses = _around(lungs, below_mm=12, margin_mm=7), _around(lungs, below_mm=0, margin_mm=4)
    return np.where(
        found.diameters < MASS_MM, mask_at(nodules, found.centres), mask_at(masses, found.centres)
    )


def _around(lungs: Lungs, below_mm: float, margin_mm: float) -> NDArray[np.bool_]:
    """The lungs' convex hull, drawn out downwards and then on all sides."""
    px_per_mm = lungs.shape[0] / FIELD_MM
    hull = convex_hull(lungs)
    lowered = hull + np.array([0, round(below_mm * px_per_mm)], np.int32)
    region = cv2.fillConvexPoly(np.zeros_like(lungs), cv2.convexHull(np.concatenate([hull, lowered])), (1,))
    margin = 2 * round(margin_mm * px_per_mm) + 1
    return np.asarray(cv2.dilate(region, np.ones((margin, margin), np.uint8)) > 0)
