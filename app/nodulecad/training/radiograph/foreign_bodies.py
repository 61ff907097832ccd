"""Where a field may show an electrode, a button, a port or a clip."""

import cv2
import numpy as np

from nodulecad.radiograph.candidates import Candidates
from nodulecad.radiograph.chest import FIELD_MM
from nodulecad.radiograph.image import Picture
from nodulecad.radiograph.scale_space.gaussian import blur

_SIGMA_MM = 3.5
_DIAMETER_MM = 13.0
_MOST = 6


def bright_spots(picture: Picture) -> Candidates:
    """The most striking small bright things. A score is in grey levels, and lines such as ribs get none."""
    px_per_mm = len(picture) / FIELD_MM
    sigma = _SIGMA_MM * px_per_mm
    smooth = blur(picture, sigma)
    xx, yy, xy = (cv2.Sobel(smooth, -1, *orders, scale=sigma**2 / 4) for orders in ((2, 0), (0, 2), (1, 1)))
    # The Hessian's weaker curvature, which is large only where the grey falls away on all sides.
    roundness = -(xx + yy) / 2 - np.hypot((xx - yy) / 2, xy)
    rows, columns = np.nonzero(roundness >= cv2.dilate(roundness, np.ones((15, 15), np.uint8)))
    best = np.argsort(-roundness[rows, columns], kind="stable")[:_MOST]
    centres = (np.column_stack([columns, rows])[best] + 0.5) / px_per_mm
    return Candidates(centres, np.full(len(best), _DIAMETER_MM), roundness[rows, columns][best].astype(float))
