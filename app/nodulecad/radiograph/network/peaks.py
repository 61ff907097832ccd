"""From the network's maps to one candidate per lesion."""

import cv2
import numpy as np
from numpy.typing import NDArray

from nodulecad.radiograph.candidates import Candidates
from nodulecad.radiograph.network.planes import MM_PER_PX, STRIDE

CELL_MM = STRIDE * MM_PER_PX
UNIT_MM = 20.0
"""The network gives a diameter as the logarithm of its ratio to this."""

MASS_MM = 40.0
"""From this diameter on, the network method treats a lesion as a mass."""

_MOST_PEAKS = 150
_NEIGHBOURS = np.indices((3, 3)).reshape(2, 9) - 1
_SHARPNESS = 2.0


def find_peaks(maps: NDArray[np.float32], corner_mm: tuple[float, float]) -> Candidates:
    """The heat map's local maxima, best first, with logits for scores.

    ``maps`` is (4, rows, columns): logit, x and y offset to the lesion's centre in diameters, and diameter.
    """
    logits = maps[0]
    rows, columns = np.nonzero(logits >= cv2.dilate(logits, np.ones((3, 3), np.uint8)))
    best = np.argsort(-logits[rows, columns], kind="stable")[:_MOST_PEAKS]
    rows, columns = rows[best], columns[best]
    # Each cell around a peak has a say in its circle, which else would jump where two of them nearly tie.
    near = tuple(
        np.clip(line[:, np.newaxis] + steps, 0, count - 1)
        for line, steps, count in zip((rows, columns), _NEIGHBOURS, logits.shape, strict=True)
    )
    logit, right, down, log_size = (plane[near].astype(np.float64) for plane in maps)  # (peaks, 9)
    sizes = UNIT_MM * np.exp(np.clip(log_size, -1.6, 2.3))
    cells = (np.stack(near[::-1]) + 0.5) * CELL_MM
    centres = cells + np.clip([right, down], -0.75, 0.75) * sizes
    peak = logit.max(axis=1)
    say = np.exp(_SHARPNESS * (logit - peak[:, np.newaxis]))
    say /= say.sum(axis=1, keepdims=True)
    return Candidates((centres * say).sum(axis=2).T + corner_mm, (sizes * say).sum(axis=1), peak)


def mirrored(maps: NDArray[np.float32]) -> NDArray[np.float32]:
    """The maps with left and right exchanged, which also turns the x offsets round."""
    return maps[..., ::-1] * np.array([1, -1, 1, 1], np.float32)[:, np.newaxis, np.newaxis]


def one_per_lesion(ranked: Candidates) -> Candidates:
    """Drop each candidate that shares a lesion with a better one: either's centre lies in the other."""
    distances = np.linalg.norm(ranked.centres[:, np.newaxis] - ranked.centres, axis=2)
    same = distances < np.maximum(0.55 * np.maximum.outer(ranked.diameters, ranked.diameters), CELL_MM)
    kept = np.zeros(len(ranked), np.bool_)
    for index in range(len(ranked)):
        kept[index] = not (same[index] & kept).any()
    return ranked.take(kept)
