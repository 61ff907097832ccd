import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

from benchmarks import plain_scipy
from nodulecad.radiograph.scale_space.blob_detection import SCALES_PX, detect_blobs
from nodulecad.radiograph.scale_space.candidate_segmentation import FINE_PIXEL_MM, circle_radii
from nodulecad.radiograph.scale_space.feature_extraction import (
    FEATURES,
    SELECTION_FEATURES,
    filter_bank_features,
    mirror_left_side,
    selection_features,
)
from tests.scale_space.phantoms import gaussian_spot, grid, noise

BANK = FEATURES[len(SELECTION_FEATURES) :]


def bank(picture, x, y, radius_px):
    radii = circle_radii(np.array([2 * radius_px * FINE_PIXEL_MM]))
    return filter_bank_features(picture.astype(np.float32), np.array([[x, y]]) * FINE_PIXEL_MM, radii)[0]


def test_there_are_13_and_109_features():
    assert (len(SELECTION_FEATURES), len(set(FEATURES))) == (13, 109)


def test_selection_features_of_a_gaussian_spot():
    sigma, lungs = SCALES_PX[7], np.zeros((256, 256), np.uint8)
    lungs[20:221, 50:151] = 1
    picture = gaussian_spot(256, 130.5, 90.5, sigma)
    values = selection_features(picture, lungs, detect_blobs(picture, lungs))[0]
    features = dict(zip(SELECTION_FEATURES, values, strict=True))
    expected = {
        "sigma": sigma,
        "lambda 1": -0.25,
        "lambda 2": -0.25,
        "det H": 1 / 16,
        "normalised inside mean": 2 * (1 - np.exp(-0.5)),
        "normalised band mean": 2 * (np.exp(-0.5) - np.exp(-2)) / 3,
        "x": 30 / (101 / np.sqrt(12)),
        "y": -30 / (201 / np.sqrt(12)),
    }
    assert {name: features[name] for name in expected} == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("sigma", [1, 2, 4, 8])
def test_filter_bank_on_a_ramp_and_a_saddle(sigma):
    x, y = grid(1024)
    ramp = dict(zip(BANK, bank(2 * x - y, 401, 603, 40), strict=True))
    assert ramp[f"L({sigma}) inside mean"] == pytest.approx(199, abs=0.3)
    assert ramp[f"L({sigma}) inside sd"] == pytest.approx(np.sqrt(5) * 40 / 2, rel=0.02)
    assert ramp[f"L({sigma}) band sd"] == pytest.approx(np.sqrt(5) * np.hypot(40, 80) / 2, rel=0.02)
    assert (ramp[f"Lx({sigma}) band mean"], ramp[f"Ly({sigma}) inside mean"]) == pytest.approx(
        (2, -1), rel=1e-3
    )
    u, v = x - 400, y - 600
    saddle = dict(zip(BANK, bank(u * u + 3 * u * v - 2 * v * v, 400, 600, 40), strict=True))
    second = [saddle[f"{name}({sigma}) inside mean"] for name in ("Lxx", "Lxy", "Lyy")]
    assert second == pytest.approx([2, 3, -4], rel=1e-3)


def test_filtering_patches_agrees_with_filtering_the_whole_image_in_scipy():
    picture = gaussian_filter(noise(1024, 1), 2)[:400, :400].astype(np.float64)
    blobs = np.array([[50, 40, 5.0], [3, 96, 4.0]])
    expected = plain_scipy.filter_bank(picture, blobs)
    measured = np.array([bank(picture, 4 * x + 2, 4 * y + 2, 6 * sigma) for x, y, sigma in blobs])
    deviations = np.tile(expected.reshape(2, 4, 2, 12)[:, :, 1], 2).reshape(2, 96)
    assert (np.abs(measured - expected) < 0.12 * deviations).all()


def test_a_mirrored_picture_gives_the_same_features_once_the_left_side_is_mirrored():
    picture, lungs = gaussian_filter(noise(256, 1), 2), np.zeros((256, 256), np.uint8)
    lungs[60:200, 60:196] = 1
    rows = []
    for coarse in (picture, picture[:, ::-1].copy()):
        blobs = detect_blobs(coarse, lungs).take(np.arange(5))
        fine = coarse.repeat(4, axis=0).repeat(4, axis=1)
        second = filter_bank_features(fine, blobs.centres, circle_radii(blobs.diameters))
        rows.append(mirror_left_side(np.hstack([selection_features(coarse, lungs, blobs), second])))
    assert (np.abs(rows[0] - rows[1]) <= 0.25 * np.abs(rows[0]).max(axis=0)).all()
