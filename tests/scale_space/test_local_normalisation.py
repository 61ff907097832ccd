import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

from nodulecad.radiograph.scale_space.gaussian import blur, gaussian_derivative
from nodulecad.radiograph.scale_space.local_normalisation import normalise_locally
from tests.scale_space.phantoms import gaussian_spot, grid, noise


@pytest.mark.parametrize("sigma", [1.0, 2.5, 8.0])
def test_derivatives_of_a_quadratic_are_exact(sigma):
    x, y = (values - 50.5 for values in grid(101))
    picture = (2 * x - 3 * y + 0.5 * x * x + 0.25 * x * y - y * y).astype(np.float32)
    expected = {(1, 0): 2, (0, 1): -3, (2, 0): 1, (1, 1): 0.25, (0, 2): -2}
    for (dx, dy), value in expected.items():
        assert gaussian_derivative(picture, sigma, dx, dy)[50, 50] == pytest.approx(value, abs=1e-3)


@pytest.mark.parametrize("size", [512, 510, 509])
def test_a_wide_blur_adds_its_variance_to_a_spot(size):
    blurred = blur(gaussian_spot(size, 250, 260, 10), 25)
    expected = gaussian_spot(size, 250, 260, np.hypot(10, 25), 100 / 725)
    assert np.abs(blurred - expected).max() < 0.015 * expected.max()


def test_it_is_equation_1():
    picture = noise(256, 1) + gaussian_spot(256, 100, 100, 30, 5)
    mean = gaussian_filter(picture, 8)
    expected = (picture - mean) / np.sqrt(gaussian_filter(picture**2, 8) - mean**2)
    assert np.abs(normalise_locally(picture, 8) - expected).max() < 0.01 * np.abs(expected).max()


def test_faint_and_strong_stripes_come_out_alike_whatever_the_offset():
    x, y = grid(256)
    picture = (30000 + np.where(y < 128, 10, 100) * np.sin(x)).astype(np.float32)
    normalised = normalise_locally(picture, 8)
    for row in (40, 216):
        assert normalised[row, 40:-40] == pytest.approx(np.sqrt(2) * np.sin(x[0, 40:-40]), abs=0.02)


def test_a_flat_picture_gives_zeros():
    assert not normalise_locally(np.full((64, 64), 7, np.float32), 8).any()
