"""A chest that was not seen whole is never called clear, and an ordinary one keeps its answer."""

import cv2
import numpy as np
import pytest

import nodulecad
from nodulecad.datasets import read_dataset
from nodulecad.errors import NotAnalysableError
from nodulecad.image_files import read_radiograph_file
from nodulecad.radiograph.chest import find_chest
from nodulecad.radiograph.lung_fields import bounds
from nodulecad.radiograph.pictures import from_array
from tests.support.chests import CLIPPED_ANGLE, SPOILS, spoilt


@pytest.fixture(scope="module")
def nothing_shown(tmp_path_factory):
    """Options under which no score is enough for a mark."""
    models = tmp_path_factory.mktemp("models")
    (models / "network.operating-points.json").write_text('{"format": 1, "images": 1, "scores": [1.0]}')
    return {"models": models}


@pytest.fixture(scope="module")
def normals(shared_data):
    cases = [c for c in read_dataset(shared_data / "nih", "calibration") if c.view == "PA"]
    return [case.read().pixels.astype(np.float32) for case in cases[:3]]


@pytest.fixture(scope="module")
def with_masses(chest_file):
    pixels = read_radiograph_file(chest_file).pixels.astype(np.float32)
    return cv2.resize(pixels, (920, 977), interpolation=cv2.INTER_AREA)


@pytest.mark.parametrize("spoil", SPOILS)
def test_a_spoilt_chest_without_marks_is_not_analysed_and_the_reason_is_true(normals, spoil, nothing_shown):
    for pixels in normals:
        with pytest.raises(NotAnalysableError, match=SPOILS[spoil].cause):
            nodulecad.detect(spoilt(pixels, SPOILS[spoil]), **nothing_shown)


def test_a_whole_chest_and_one_with_a_clipped_angle_are_clear(normals, nothing_shown):
    for pixels in normals:
        assert nodulecad.detect(pixels, **nothing_shown).is_negative
        assert nodulecad.detect(spoilt(pixels, CLIPPED_ANGLE), **nothing_shown).is_negative


def test_marks_on_a_partly_seen_chest_are_shown_with_what_was_not_assessed(with_masses):
    result = nodulecad.detect(with_masses[:, 170:])
    assert result.not_assessed == ("The outer edge of the right lung was not assessed: it is cut off",)
    assert result.markers
    assert not result.forced


def test_force_gives_an_answer_that_says_so_and_is_no_negative(normals, shared_data, nothing_shown):
    cut = spoilt(normals[0], SPOILS["top cut off"])
    for image, why in ((cut, "cut off"), (shared_data / "lateral_chest.jpg", "frontal chest")):
        result = nodulecad.detect(image, force=True, **nothing_shown)
        assert (result.forced, result.is_negative) == (True, False)
        assert "forced" in result.not_assessed[0]
        assert why in " ".join(result.not_assessed)
        assert result.candidates
    assert not nodulecad.detect(normals[0], force=True).forced


@pytest.mark.parametrize("method", ["network", "scale-space"])
@pytest.mark.parametrize("shape", [(40, 40), (900, 220)])
def test_any_picture_can_be_forced(method, shape):
    noise = np.random.default_rng(0).random(shape)
    result = nodulecad.detect(noise, force=True, method=method, lungs="shape-model", outlines=True)
    assert result.forced
    assert all(0 <= m.x <= shape[1] and 0 <= m.y <= shape[0] for m in result.candidates)


def test_zones_are_thirds_of_the_lungs_and_a_cut_does_not_move_them(with_masses):
    chest = find_chest(from_array(with_masses))
    _, top, _, height = np.multiply(bounds(chest.lungs), 358)
    zones = ["upper", "middle", "lower"]
    candidates = nodulecad.detect(with_masses).candidates
    for marker in candidates:
        depth = (chest.from_stored((marker.x, marker.y))[1] - top) / height
        assert marker.zone == zones[int(np.clip(3 * depth, 0, 2))]
    assert {marker.zone for marker in candidates} == set(zones)

    best = candidates[0]
    cut = nodulecad.detect(with_masses[230:]).candidates
    assert min(cut, key=lambda m: np.hypot(m.x - best.x, m.y + 230 - best.y)).zone == best.zone
