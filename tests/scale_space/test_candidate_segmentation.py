import numpy as np
import pytest

from nodulecad.radiograph.candidates import Candidates
from nodulecad.radiograph.scale_space.candidate_segmentation import (
    DIRECTIONS,
    FINE_PIXEL_MM,
    cast_rays,
    enhance_zero_crossings,
    focus_edges,
    grow_back,
    median_filter,
    outline,
)
from tests.scale_space.phantoms import chest_of, ellipse, grid, noise


def traced(picture, x, y, diameter_px):
    candidates = Candidates(
        np.array([[x, y]]) * FINE_PIXEL_MM, np.array([diameter_px * FINE_PIXEL_MM]), np.ones(1)
    )
    return outline(chest_of(picture + noise(1024, 0.01)), candidates)[0] / FINE_PIXEL_MM


@pytest.mark.parametrize(("half_width", "half_height"), [(10, 10), (30, 20), (50, 65), (130, 110)])
def test_the_outline_of_an_ellipse_lies_on_it_though_the_marker_is_small_and_off_centre(
    half_width, half_height
):
    picture = 0.2 * ellipse(1024, 500, 400, half_width, half_height)
    x, y = traced(picture, 502, 399, 0.8 * (half_width + half_height)).T
    misses_px = (np.hypot((x - 500) / half_width, (y - 400) / half_height) - 1) * half_width
    assert len(x) == 60
    assert np.abs(misses_px).max() < 1.5 + 0.02 * half_width


def test_a_rib_across_a_nodule_leaves_its_outline_alone():
    rib = np.abs(grid(1024)[1] - 425) < 15
    x, y = traced((0.2 * ellipse(1024, 500, 400, 30, 30) + 0.06 * rib).astype(np.float32), 500, 400, 60).T
    assert np.hypot(x - 500, y - 400) == pytest.approx(30, abs=2)


def test_focusing_follows_the_broad_edge_and_not_the_sharpest_line():
    radius = np.hypot(*(values - 128 for values in grid(256)))
    picture = ((radius < 40) + 2.0 * (np.abs(radius - 15) < 1)).astype(np.float32)
    edges = cast_rays(picture, np.array([128.0, 128.0]), 20, 3)
    assert edges.shape == (30, 60, 61)
    assert edges[0].argmax(axis=1) == pytest.approx(16, abs=1)
    assert focus_edges(edges) == pytest.approx(40, abs=1)


def test_enhancement_strengthens_only_the_edge_that_crosses_zero():
    falls = -np.diff(enhance_zero_crossings(np.array([1.5, 0.5, -0.5, -1.5], np.float32)))
    assert falls[[0, 2]] == pytest.approx(1)
    assert falls[1] > 1.5


def test_the_median_removes_four_outliers_round_the_end_of_the_list_but_not_five():
    distances = np.full(len(DIRECTIONS), 20)
    distances[[58, 59, 0, 1]] = 50
    assert (median_filter(distances) == 20).all()
    distances[2] = 50
    assert median_filter(distances)[0] == 50


def test_points_grow_back_only_to_a_falling_edge_within_ten_pixels():
    edges = np.zeros((4, 50), np.float32)
    edges[0, [16, 30]], edges[1, 30], edges[2, 31], edges[3, 22] = (1, 9), 1, 1, -1
    assert grow_back(np.full(4, 20), edges).tolist() == [16, 30, 20, 20]


@pytest.mark.parametrize(("x", "y", "diameter"), [(0, 0, 40), (1023, 500, 1), (-20, 1100, 900)])
def test_any_marker_gets_an_outline(x, y, diameter):
    assert np.isfinite(traced(np.zeros((1024, 1024), np.float32), x, y, diameter)).all()


def test_no_candidates_give_no_outlines():
    none = Candidates(np.empty((0, 2)), np.empty(0), np.empty(0))
    assert outline(chest_of(noise(256, 1)), none).shape == (0, 60, 2)
