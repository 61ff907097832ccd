"""The second look is shown the place that is meant, alike in training and in detection."""

from dataclasses import replace

import numpy as np
import pytest

from nodulecad.radiograph.candidates import Candidates
from nodulecad.radiograph.geometry import rotation, scaling, transform, translation
from nodulecad.radiograph.network.close_ups import CLOSE_UP_PX, close_up, close_up_mm, close_up_planes
from nodulecad.training.radiograph.foreign_bodies import bright_spots
from nodulecad.training.radiograph.sights import Sort, sights_in
from tests.support.drawn_fields import NO_CIRCLES, SPOT_MM, centre_of, field


@pytest.mark.parametrize("seed", range(8))
def test_a_close_up_has_its_circle_in_the_middle_and_to_scale(seed):
    rng = np.random.default_rng(seed)
    circle, sigma_mm = np.array([*rng.uniform(120, 240, 2), rng.uniform(6, 120)]), 4.0
    px_per_mm = rng.uniform(0.8, 1.8)
    to_source = translation(330, 380) @ rotation(90 * seed) @ scaling(px_per_mm) @ translation(-179, -179)
    x, y = transform(to_source, circle[:2])
    rows, columns = np.indices((760, 660), np.float32) + 0.5
    source = np.exp(-((columns - x) ** 2 + (rows - y) ** 2) / (2 * (sigma_mm * px_per_mm) ** 2))

    picture = close_up(source, to_source, circle)
    np.testing.assert_allclose(centre_of(picture), CLOSE_UP_PX / 2, atol=0.2)
    area_mm = picture.sum() * (close_up_mm(circle[2]) / CLOSE_UP_PX) ** 2
    assert area_mm == pytest.approx(2 * np.pi * sigma_mm**2, rel=0.03)


@pytest.mark.parametrize("centre", [(-300, 50), (50, -300), (500, 50), (500, 500), (0, 0)])
def test_a_close_up_beyond_the_picture_repeats_its_edge(centre):
    picture = close_up(np.full((100, 80), 0.5, np.float32), scaling(1), np.array([*centre, 130.0]))
    np.testing.assert_allclose(picture, 0.5, atol=1e-5)


def test_training_and_detection_show_the_second_look_the_same_planes(torch):
    from nodulecad.training.fitting import tensor
    from nodulecad.training.radiograph.networks.batch_filters import batch_close_up_planes

    fine, circle = field().in_fine_detail(), np.array([*SPOT_MM, 12.0])
    picture = close_up(fine, scaling(len(fine) / 358), circle)
    (planes,) = batch_close_up_planes(tensor(picture[None, None]), circle[None]).cpu().numpy()
    np.testing.assert_allclose(planes, close_up_planes(picture, circle, 0), atol=0.03, rtol=0.03)


def test_a_bright_spot_is_found_and_a_brighter_line_is_not():
    picture, _ = field().at_network_size()
    picture[250:258] += 0.6
    spots = bright_spots(picture)
    np.testing.assert_allclose(spots.centres[0], SPOT_MM, atol=1)
    assert spots.scores[1] < 0.05 * spots.scores[0]


def test_a_mark_is_learnt_as_false_only_where_there_is_surely_no_lesion():
    simulated, beside, cleared, elsewhere = (250, 100), (260, 100), (250, 250), (100, 250)
    centres = np.array([SPOT_MM, simulated, beside, cleared, elsewhere], float)
    marks = Candidates(centres, np.full(5, 15.0), np.zeros(5))

    def learnt(chest, sort):
        sights = sights_in(chest, np.array([[[*simulated, 16.0]]]), [marks])
        return {tuple(sight.circle[:2]) for sight in sights if sight.sort is sort}

    boxed = replace(field(), cleared=np.array([[*cleared, 30.0]]))
    assert learnt(boxed, Sort.REAL) == {SPOT_MM}
    assert learnt(boxed, Sort.SIMULATED) == {simulated}
    assert learnt(boxed, Sort.FALSE_MARK) == {cleared}
    assert not learnt(boxed, Sort.BRIGHT_SPOT)
    normal = replace(field(), lesions=NO_CIRCLES, complete=True)
    assert learnt(normal, Sort.FALSE_MARK) == {SPOT_MM, cleared, elsewhere}
    assert len(learnt(normal, Sort.BRIGHT_SPOT)) == 1
