"""Section 4.4: 11 detector features, 2 of position and 96 from a Gaussian filter bank."""

import numpy as np
from numpy.typing import NDArray

from nodulecad.radiograph.geometry import fill_polygon
from nodulecad.radiograph.image import Picture
from nodulecad.radiograph.lung_fields import Lungs
from nodulecad.radiograph.scale_space.blob_detection import Blobs
from nodulecad.radiograph.scale_space.candidate_segmentation import FINE_PIXEL_MM, boundary_points
from nodulecad.radiograph.scale_space.gaussian import TRUNCATE, gaussian_derivative, shrink

Features = NDArray[np.float32]
"""One row for each candidate."""

BANK_SCALES_PX = (1, 2, 4, 8)
_DERIVATIVES = {"L": (0, 0), "Lx": (1, 0), "Ly": (0, 1), "Lxx": (2, 0), "Lxy": (1, 1), "Lyy": (0, 2)}
_STATISTICS = ("inside mean", "band mean", "inside sd", "band sd")

SELECTION_FEATURES = (
    *("sigma", "Hxx", "Hxy", "Hyy", "det H", "lambda 1", "lambda 2"),
    *(f"normalised {statistic}" for statistic in _STATISTICS),
    *("x", "y"),
)
FEATURES = (
    *SELECTION_FEATURES,
    *(
        f"{name}({s}) {statistic}"
        for s in BANK_SCALES_PX
        for statistic in _STATISTICS
        for name in _DERIVATIVES
    ),
)

_CHANGES_SIGN_IN_A_MIRROR = np.array(
    [
        name in ("x", "Hxy") or (name.startswith(("Lx(", "Lxy(")) and name.endswith("mean"))
        for name in FEATURES
    ]
)
_REDUCTIONS = {1: 1, 2: 1, 4: 2, 8: 4}
"""The wide filters run on reduced copies, in which their sigma is still about two pixels."""


def selection_features(normalised: Picture, lungs: Lungs, blobs: Blobs) -> Features:
    """(n, 13): the detector features and the position, which cost next to nothing."""
    xx, xy, yy = blobs.hessians.T
    middle, spread = (xx + yy) / 2, np.hypot((xx - yy) / 2, xy)
    hessian = [xx, xy, yy, xx * yy - xy * xy, middle + spread, middle - spread]
    lung_pixels = np.argwhere(lungs)[:, ::-1]
    position = (blobs.pixels - lung_pixels.mean(axis=0)) / lung_pixels.std(axis=0)
    columns = [blobs.sigmas_px, *hessian, _blob_statistics(normalised, blobs), position]
    return np.column_stack(columns).astype(np.float32)


def filter_bank_features(
    image: Picture, centres: NDArray[np.float64], radii: NDArray[np.float64]
) -> Features:
    """(n, 96): each filter's mean and deviation inside a boundary, and from there to twice as far.

    Only the pixels around each candidate are filtered.

    Args:
        image: The 1024-pixel field, without local normalisation.
        centres: (n, 2) in field mm.
        radii: (n, 60) in field mm, from the centre to the boundary.
    """
    copies = {factor: shrink(image, factor) for factor in set(_REDUCTIONS.values())}
    inner, outer = (boundary_points(centres, times * radii) / FINE_PIXEL_MM for times in (1, 2))
    features = np.empty((len(centres), len(BANK_SCALES_PX), len(_STATISTICS), len(_DERIVATIVES)), np.float32)
    for index in range(len(centres)):
        corner, regions = _regions(inner[index], outer[index], len(image))
        for level, (sigma, factor) in enumerate(_REDUCTIONS.items()):
            weights = np.array([shrink(region, factor) for region in regions])
            responses = _filter_patch(copies[factor], corner // factor, weights.shape[1:], sigma, factor)
            features[index, level] = _statistics(weights.reshape(2, -1), responses)
    return features.reshape(len(centres), len(FEATURES) - len(SELECTION_FEATURES))


def mirror_left_side(features: Features) -> Features:
    """The first 13 or all 109 features, with the patient's left in a mirror, so both lungs teach alike."""
    on_the_left = features[:, [FEATURES.index("x")]] > 0
    return np.where(on_the_left & _CHANGES_SIGN_IN_A_MIRROR[: features.shape[1]], -features, features)


def _blob_statistics(normalised: Picture, blobs: Blobs) -> Features:
    """(n, 4): within one sigma of the centre, and in a band of that width around it."""
    statistics = np.empty((len(blobs), len(_STATISTICS)), np.float32)
    for sigma in np.unique(blobs.sigmas_px):
        offsets = np.mgrid[-int(2 * sigma) : int(2 * sigma) + 1, -int(2 * sigma) : int(2 * sigma) + 1]
        distances = np.hypot(*offsets).ravel()
        regions = np.array([distances <= sigma, (distances > sigma) & (distances <= 2 * sigma)], np.float32)
        chosen = blobs.sigmas_px == sigma
        places = blobs.pixels[chosen].T[..., np.newaxis] + offsets.reshape(2, 1, -1)
        columns, rows = places.clip(0, len(normalised) - 1)
        statistics[chosen] = _statistics(regions, normalised[rows, columns]).T
    return statistics


def _statistics(weights: NDArray[np.float32], values: NDArray[np.float32]) -> NDArray[np.float32]:
    """(4, m) in the order of ``_STATISTICS``, from (2, pixels) weights and (m, pixels) values."""
    # Measured from a value in the middle, the squares keep their digits in single precision.
    origin = values[:, values.shape[1] // 2]
    centred = values - origin[:, np.newaxis]
    areas = np.maximum(weights.sum(axis=1, keepdims=True), 1e-6)
    means = weights @ centred.T / areas
    variances = weights @ np.square(centred, out=centred).T / areas - means**2
    return np.concatenate([means + origin, np.sqrt(np.maximum(variances, 0))])


def _regions(
    inner: NDArray[np.float64], outer: NDArray[np.float64], size: int
) -> tuple[NDArray[np.intp], NDArray[np.float32]]:
    """A patch's corner (x, y), and its (2, rows, columns) masks of the inside and the band."""
    grid = max(_REDUCTIONS.values())
    corner = (outer.min(axis=0) // grid * grid).astype(np.intp).clip(0, size - grid)
    end = (outer.max(axis=0) // grid * grid + grid).astype(np.intp).clip(grid, size)
    regions = np.zeros((2, *(end - corner)[::-1]), np.float32)
    for region, points, value in ((0, inner, 1), (1, outer, 1), (1, inner, 0)):
        fill_polygon(regions[region], points - corner, value)
    return corner, regions


def _filter_patch(
    image: Picture, corner: NDArray[np.intp], shape: tuple[int, ...], sigma_px: int, factor: int
) -> NDArray[np.float32]:
    """(6, pixels): the derivatives of a patch of a reduced copy, per pixel of the full image."""
    # Averaging over a reduced pixel has already done a part of the blurring.
    sigma = float(np.sqrt(sigma_px**2 - (factor**2 - 1) / 12)) / factor
    margin = round(TRUNCATE * sigma)
    (x, y), (rows, columns) = corner.tolist(), shape
    left, top = min(x, margin), min(y, margin)
    patch = image[y - top : y + rows + margin, x - left : x + columns + margin]
    responses = np.empty((len(_DERIVATIVES), rows, columns), np.float32)
    for response, (dx, dy) in zip(responses, _DERIVATIVES.values(), strict=True):
        filtered = gaussian_derivative(patch, sigma, dx, dy)[top : top + rows, left : left + columns]
        np.multiply(filtered, factor ** -(dx + dy), out=response)
    return responses.reshape(len(_DERIVATIVES), -1)
