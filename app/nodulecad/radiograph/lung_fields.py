"""The two lung fields, by a small U-Net (in place of section 4.1.1's shape model)."""

from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from nodulecad.errors import NotAnalysableError
from nodulecad.model_files import model_file, run_network
from nodulecad.radiograph.image import Picture

LUNGS_FILE = "lungs.onnx"
SEGMENTER_SIZE = 128
LUNGS_SIZE = 256
RIGHT, LEFT = 1, 2
SURE = 0.83
"""The ``confidence`` that 99 in 100 frontal chests reach."""

Lungs = NDArray[np.uint8]
"""(256, 256): 0 outside, else ``RIGHT`` or ``LEFT``."""

Bounds = tuple[float, float, float, float]
"""(left, top, width, height), as shares of the picture's side."""


def lung_probabilities(thumbnail: Picture, models: Path | None) -> NDArray[np.float32]:
    """(256, 256, 2): how likely each place of an upright thumbnail is right and left lung."""
    logits = run_network(model_file(LUNGS_FILE, models), thumbnail[np.newaxis])
    enlarged = cv2.resize(logits.transpose(1, 2, 0), (LUNGS_SIZE, LUNGS_SIZE))
    return np.asarray(0.5 + 0.5 * np.tanh(enlarged / 2), np.float32)


def label_lungs(probabilities: NDArray[np.float32]) -> Lungs:
    """The largest piece of each lung, without holes."""
    lungs = np.zeros(probabilities.shape[:2], np.uint8)
    for label in (RIGHT, LEFT):
        inside = (probabilities[..., label - 1] > 0.5).astype(np.uint8)
        pieces, _ = cv2.findContours(inside, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
        if pieces:
            cv2.drawContours(lungs, [max(pieces, key=cv2.contourArea)], 0, (label,), cv2.FILLED)
    return lungs


def bounds(lungs: Lungs) -> Bounds:
    """The box around both lungs. Raises where one is missing."""
    _need_both(lungs)
    left, top, width, height = np.divide(cv2.boundingRect(lungs), lungs.shape[0])
    return left, top, width, height


def convex_hull(lungs: Lungs) -> NDArray[np.int32]:
    """(corners, 1, 2), as OpenCV takes polygons. There must be some lung."""
    outlines, _ = cv2.findContours(lungs, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    return np.asarray(cv2.convexHull(np.concatenate(outlines)), np.int32)


def soft_bounds(probabilities: NDArray[np.float32], lungs: Lungs) -> Bounds:
    """``bounds`` without its steps of a pixel, so that a slight change of grey moves it only slightly."""
    _need_both(lungs)
    near = cv2.dilate(lungs, np.ones((9, 9), np.uint8)) > 0
    either = _either(probabilities) * near
    spans = []
    for axis in (0, 1):
        # How surely each line holds lung, and then how surely lung has begun by that line, from either end.
        holds = np.minimum(either.sum(axis=axis, dtype=np.float64) / 4, 1)
        before, after = (1 - np.maximum.accumulate(line).mean() for line in (holds, holds[::-1]))
        spans.append((before, 1 - before - after))
    (left, width), (top, height) = spans
    return left, top, width, height


def confidence(probabilities: NDArray[np.float32], lungs: Lungs) -> float:
    """From 0 to 1: the overlap of the lung fields with the probabilities that they come from."""
    either = _either(probabilities)
    return float(either[lungs > 0].sum() / max(np.maximum(either, lungs > 0).sum(), 1))


def check_plausible(probabilities: NDArray[np.float32], lungs: Lungs, least_confidence: float = SURE) -> None:
    """Refuse lung fields that no frontal chest has, or that the segmenter is unsure of."""
    _, _, width, height = bounds(lungs)
    areas = [np.count_nonzero(lungs == label) / lungs.size for label in (RIGHT, LEFT)]
    plausible = (
        confidence(probabilities, lungs) > least_confidence
        and 0.35 < height / width < 1.5
        and sum(areas) > 0.25 * width * height
        and min(areas) > 0.1 * max(areas)
    )
    if not plausible:
        raise NotAnalysableError("The lung fields are not those of a frontal chest, judged from the pixels")


def _need_both(lungs: Lungs) -> None:
    if not ((lungs == RIGHT).any() and (lungs == LEFT).any()):
        raise NotAnalysableError("Two lung fields were not found: not a frontal chest, or one side is opaque")


def _either(probabilities: NDArray[np.float32]) -> NDArray[np.float32]:
    return np.maximum(probabilities[..., 0], probabilities[..., 1])
