import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nodulecad.errors import NotAnalysableError
from nodulecad.radiograph.candidates import Candidates
from nodulecad.radiograph.exposure import expose, shrink_from_zero
from nodulecad.radiograph.geometry import resample, rotation, scaling, transform, translation
from nodulecad.radiograph.image import Radiograph
from nodulecad.radiograph.network.peaks import CELL_MM, UNIT_MM, find_peaks, one_per_lesion
from nodulecad.radiograph.operating_points import OperatingPoints


def spot(shape, x, y, sigma):
    rows, columns = np.indices(shape) + 0.5
    return np.exp(-((columns - x) ** 2 + (rows - y) ** 2) / (2 * sigma**2)).astype(np.float32)


def centre_of(picture, floor=0.0):
    weights = np.maximum(picture - floor, 0) ** 2
    return (
        np.array([(axis * weights).sum() for axis in np.indices(picture.shape)[::-1] + 0.5]) / weights.sum()
    )


@given(step=st.floats(0.5, 5), degrees=st.floats(-180, 180), x=st.floats(90, 110), y=st.floats(90, 110))
def test_resampling_keeps_a_spot_where_the_map_says(step, degrees, x, y):
    to_source = translation(100, 100) @ rotation(degrees) @ scaling(step) @ translation(-130, -120)
    picture = resample(spot((201, 203), x, y, 9), to_source, (240, 260), fill=0.0)
    np.testing.assert_allclose(transform(to_source, centre_of(picture)), (x, y), atol=0.1)


@given(
    margins=st.lists(st.integers(0, 90), min_size=4, max_size=4),
    shade=st.sampled_from([0.0, 1.2]),
    aspect=st.sampled_from([1.0, 0.8, 3.0]),
    reduction=st.sampled_from([1, 2]),
    quarters=st.integers(-3, 3),
)
def test_borders_aspect_turns_and_mirrors_all_lead_back_to_the_stored_pixel(
    margins, shade, aspect, reduction, quarters
):
    inside = spot((400, 300), 80, 250, 8) + np.random.default_rng(0).uniform(0, 0.05, (400, 300))
    inside[:, 200:] += 0.3  # As in a body, no row or column is flat.
    inside[:100] += 0.2
    pixels = np.pad(inside, np.reshape(margins, (2, 2)), constant_values=shade)
    stored = tuple(np.multiply(pixels.shape, reduction))
    exposure = expose(Radiograph(pixels=pixels, stored_shape=stored, pixel_aspect=aspect))
    assert exposure.pixels.shape[0] / exposure.pixels.shape[1] == pytest.approx(aspect * 4 / 3, rel=0.01)
    moved = exposure.turned(quarters).mirrored()
    expected = np.multiply((80 + margins[2], 250 + margins[0]), reduction)
    np.testing.assert_allclose(
        transform(moved.to_stored, centre_of(moved.pixels, floor=0.6)), expected, atol=0.5
    )


def test_a_thumbnail_is_too_small_to_analyse():
    with pytest.raises(NotAnalysableError, match="at least 200"):
        expose(Radiograph(pixels=np.random.default_rng(0).random((128, 128)), stored_shape=(128, 128)))


def test_a_peak_is_moved_to_the_centre_that_the_network_gives():
    maps = np.zeros((4, 9, 9), np.float32)
    maps[0] = spot((9, 9), 3.5, 6.5, 2)
    down, right = (np.indices((9, 9)) - np.reshape((6, 3), (2, 1, 1))) * CELL_MM / (2 * UNIT_MM)
    maps[1], maps[2], maps[3] = 0.25 - right, -0.1 - down, np.log(2)
    found = find_peaks(maps, (10.0, 20.0))
    np.testing.assert_allclose(found.diameters, [2 * UNIT_MM])
    np.testing.assert_allclose(found.centres, [(10 + 3.5 * CELL_MM + 10, 20 + 6.5 * CELL_MM - 4)], atol=1e-4)


@given(st.lists(st.tuples(st.floats(0, 100), st.floats(0, 100), st.floats(5, 60)), max_size=20))
def test_no_marker_lies_inside_another_and_the_best_always_stays(circles):
    table = np.reshape(circles, (-1, 3)).astype(float)
    kept = one_per_lesion(Candidates(table[:, :2], table[:, 2], -np.arange(len(table), dtype=float)))
    assert kept.scores[:1].tolist() == [0] * bool(circles)
    apart = np.linalg.norm(kept.centres[:, None] - kept.centres, axis=2) + 1e3 * np.eye(len(kept))
    assert (apart > kept.diameters / 2).all()


@given(st.lists(st.lists(st.integers(0, 20), max_size=6), min_size=1, max_size=8), st.floats(0, 4))
def test_an_operating_point_allows_no_more_than_its_rate(twentieths, rate):
    images = [np.divide(scores, 20) for scores in twentieths]
    points = OperatingPoints.measure(images)
    assert np.mean([(points.false_marks(scores) <= rate).sum() for scores in images]) <= rate
    assert (np.diff(points.false_marks(np.linspace(0, 1, 9))) <= 0).all()


@pytest.mark.parametrize(("shape", "size"), [((3001, 2900), (990, 1024)), ((3072, 3072), (1024, 1024))])
def test_a_picture_that_is_shrunk_in_strips_gets_the_means_of_the_whole(shape, size):
    pixels = np.random.default_rng(0).integers(-2000, 2000, shape, np.int16)
    means = cv2.resize(pixels.astype(np.float32) - pixels.min(), size, interpolation=cv2.INTER_AREA)
    np.testing.assert_allclose(shrink_from_zero(pixels, size), means, rtol=1e-6)


def test_a_circle_does_not_jump_where_two_cells_nearly_tie():
    def circle(lead):
        maps = np.zeros((4, 8, 8), np.float32)
        maps[0] = -9
        maps[0, 3, 3:5], maps[3, 3, 3:5] = (1 + lead, 1), (-0.2, 0.2)
        return find_peaks(maps, (0, 0)).circles[0]

    np.testing.assert_allclose(circle(0.01), circle(-0.01), atol=0.1)
    assert circle(3)[0] < circle(0.01)[0] - 3
