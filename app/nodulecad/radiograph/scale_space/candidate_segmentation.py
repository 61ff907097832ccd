"""Section 4.3: outlines by scale-space edge focusing along rays."""

import cv2
import numpy as np
from numpy.typing import NDArray

from nodulecad.radiograph.candidates import Candidates
from nodulecad.radiograph.chest import FIELD_MM, Chest
from nodulecad.radiograph.image import Picture
from nodulecad.radiograph.scale_space.blob_detection import ENLARGEMENT
from nodulecad.radiograph.scale_space.local_normalisation import normalise_locally

FINE_SIZE = 1024
FINE_PIXEL_MM = FIELD_MM / FINE_SIZE
SEGMENTATION_SIGMA_LN_PX = 25.0
RAYS = 30

_ANGLES = np.arange(2 * RAYS) * np.pi / RAYS
DIRECTIONS = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)])
"""(60, 2): each ray passes through the centre, and gives a boundary point at either end."""

_BLOB_REACH = 3.0
"""How far a ray runs from the centre, in sigmas: blobs can be three times too small."""
_MARKER_REACH = 2.5
"""Other methods measure a diameter, and past that reach their rays mostly find other structures."""
_LARGEST_SCALE = 1.5
_ZERO_CROSSING_STEP = 0.3
_MEDIAN_HALF_WIDTH = 4
_GROW_BACK_PX = 10


def outline(chest: Chest, candidates: Candidates) -> NDArray[np.float64]:
    """(n, 60, 2) points around the candidates of any method, in field mm."""
    radii = segment_blobs(chest.sample(FINE_SIZE), candidates.centres, candidates.diameters, _MARKER_REACH)
    return boundary_points(candidates.centres, radii)


def boundary_points(centres: NDArray[np.float64], radii: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.asarray(centres[:, np.newaxis] + radii[..., np.newaxis] * DIRECTIONS)


def circle_radii(diameters: NDArray[np.float64]) -> NDArray[np.float64]:
    """The (n, 60) boundary of blobs that are not segmented."""
    return np.repeat(diameters[:, np.newaxis] / 2, len(DIRECTIONS), axis=1)


def segment_blobs(
    image: Picture,
    centres: NDArray[np.float64],
    diameters: NDArray[np.float64],
    reach_sigmas: float = _BLOB_REACH,
) -> NDArray[np.float64]:
    """(n, 60) distances in mm from each centre to its boundary, given the enlarged blobs' diameters."""
    enhanced = enhance_zero_crossings(normalise_locally(image, SEGMENTATION_SIGMA_LN_PX))
    radii = np.empty((len(centres), len(DIRECTIONS)))
    for index, sigma_px in enumerate((diameters / (2 * ENLARGEMENT * FINE_PIXEL_MM)).tolist()):
        edges = cast_rays(enhanced, centres[index] / FINE_PIXEL_MM, max(sigma_px, 1.0), reach_sigmas)
        radii[index] = grow_back(median_filter(focus_edges(edges)), edges[0])
    return radii * FINE_PIXEL_MM


def enhance_zero_crossings(normalised: Picture) -> Picture:
    """Add a step where bright turns to dark, so that a nodule's edge outweighs the end of a rib over it.

    The paper prints a gain on the bright values, which strengthens an edge between two of them just as much.
    """
    return np.asarray(normalised + _ZERO_CROSSING_STEP * np.sign(normalised), np.float32)


def cast_rays(
    image: Picture, centre_px: NDArray[np.float64], sigma_px: float, reach_sigmas: float
) -> NDArray[np.float32]:
    """How steeply the image falls outwards, as (scale, direction, distance), from a scale of one pixel up."""
    reach = round(reach_sigmas * sigma_px)
    scales = np.arange(1, int(_LARGEST_SCALE * sigma_px) + 1, dtype=np.float32)
    # The rays run on past their ends, so that the transform's wrapping round stays out of reach.
    half = cv2.getOptimalDFTSize(reach + 2 * len(scales) + 2)
    steps = np.arange(-half, half)[:, np.newaxis]
    places = (centre_px - 0.5 + steps * DIRECTIONS[:RAYS, np.newaxis]).astype(np.float32)
    rays = cv2.remap(image, places[..., 0], places[..., 1], cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)

    frequencies = (2 * np.pi * np.fft.rfftfreq(2 * half)).astype(np.float32)
    derivatives = 1j * frequencies * np.exp(-0.5 * (scales[:, np.newaxis, np.newaxis] * frequencies) ** 2)
    slopes = np.fft.irfft(np.fft.rfft(rays) * derivatives)
    forward, backward = slopes[..., half : half + reach + 1], slopes[..., half : half - reach - 1 : -1]
    return np.concatenate([-forward, backward], axis=1, dtype=np.float32)


def focus_edges(edges: NDArray[np.float32]) -> NDArray[np.intp]:
    """Follow each direction's strongest edge from the largest scale down to the smallest."""
    directions = np.arange(edges.shape[1])
    distances: NDArray[np.intp] = edges[-1].argmax(axis=1)
    for level in edges[-2::-1]:
        near = np.minimum(np.abs(distances[:, np.newaxis] + (0, -1, 1, -2, 2)), edges.shape[2] - 1)
        distances = near[directions, level[directions[:, np.newaxis], near].argmax(axis=1)]
    return distances


def median_filter(distances: NDArray[np.intp]) -> NDArray[np.intp]:
    """Remove the points that ran off to a neighbouring structure. The list is a closed loop."""
    window = np.arange(len(distances))[:, np.newaxis] + np.arange(-_MEDIAN_HALF_WIDTH, _MEDIAN_HALF_WIDTH + 1)
    return np.sort(distances.take(window, mode="wrap"))[:, _MEDIAN_HALF_WIDTH]


def grow_back(distances: NDArray[np.intp], finest_edges: NDArray[np.float32]) -> NDArray[np.intp]:
    """Move each point to the nearest falling edge, where there is one within ten pixels."""
    inner = finest_edges[:, 1:-1]
    is_edge = (inner > 0) & (inner >= finest_edges[:, :-2]) & (inner > finest_edges[:, 2:])
    places = np.arange(1, finest_edges.shape[1] - 1)
    gaps = np.where(is_edge, np.abs(places - distances[:, np.newaxis]), _GROW_BACK_PX + 1)
    return np.maximum(np.where(gaps.min(axis=1) <= _GROW_BACK_PX, places[gaps.argmin(axis=1)], distances), 1)
