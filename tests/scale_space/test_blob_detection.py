import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nodulecad.radiograph.scale_space.blob_detection import DETECTION_PIXEL_MM, SCALES_PX, detect_blobs
from tests.scale_space.phantoms import ellipse, gaussian_spot, noise

ALL_LUNG = np.ones((256, 256), np.uint8)


@settings(max_examples=15)
@given(st.integers(1, 9), st.integers(80, 176), st.integers(80, 176))
def test_a_gaussian_spot_is_found_at_its_place_and_scale(level, column, row):
    blobs = detect_blobs(gaussian_spot(256, column + 0.5, row + 0.5, SCALES_PX[level]), ALL_LUNG)
    assert blobs.centres[0] == pytest.approx(np.add((column, row), 0.5) * DETECTION_PIXEL_MM)
    assert blobs.sigmas_px[0] == SCALES_PX[level]
    # At its own scale a spot of height 1 has a normalised second derivative of -1/4 each way.
    assert blobs.hessians[0] == pytest.approx([-0.25, 0, -0.25], abs=0.005)


def test_the_enlarged_blob_has_about_the_diameter_of_a_disc():
    blobs = detect_blobs(ellipse(256, 100.5, 120.5, 9, 9), ALL_LUNG)
    assert blobs.diameters[0] == pytest.approx(18 * DETECTION_PIXEL_MM, rel=0.1)


def test_of_overlapping_blobs_the_stronger_stays_even_if_smaller():
    large, place = gaussian_spot(256, 128.5, 128.5, 12, 1.0), (146.5, 128.5)
    for height, winner in ((3.0, 146), (0.6, 128)):
        blobs = detect_blobs(large + gaussian_spot(256, *place, 2, height), ALL_LUNG)
        near = blobs.pixels[np.hypot(*(blobs.pixels - (137, 128)).T) < 12]
        assert near[:, 0] == pytest.approx([winner], abs=1)


def test_dark_spots_and_spots_outside_the_lungs_are_no_blobs():
    lungs = (ellipse(256, 60, 60, 5, 5) + ellipse(256, 60, 190, 5, 5)).astype(np.uint8)
    spots = [gaussian_spot(256, x, y, 4, h) for x, y, h in ((60.5, 60.5, 1), (60.5, 190.5, -1), (190, 60, 1))]
    assert detect_blobs(sum(spots), lungs).pixels.tolist() == [[60, 60]]


def test_blobs_do_not_overlap_and_come_strongest_first():
    blobs = detect_blobs(noise(256, 1), ALL_LUNG)
    distances = np.linalg.norm(blobs.pixels[:, None] - blobs.pixels, axis=2) + 999 * np.eye(len(blobs))
    assert len(blobs) > 10
    assert (distances >= 1.414 * (blobs.sigmas_px[:, None] + blobs.sigmas_px)).all()
    assert (np.diff(blobs.hessians[:, 0] + blobs.hessians[:, 2]) >= 0).all()


def test_an_empty_result_keeps_its_columns():
    blobs = detect_blobs(np.zeros((256, 256), np.float32), ALL_LUNG)
    assert (blobs.centres.shape, blobs.hessians.shape) == ((0, 2), (0, 3))
