"""What the network is shown agrees with what it is told, and with what it is shown in detection."""

from dataclasses import replace

import numpy as np
import pytest

from nodulecad.radiograph.network.planes import STRIDE, input_planes
from nodulecad.training.radiograph import devices
from nodulecad.training.radiograph.lesion_placing import LesionPlacer
from nodulecad.training.radiograph.simulation import NoduleSimulator
from tests.support.drawn_fields import NO_CIRCLES, centre_of, field


@pytest.fixture
def scenes(torch, monkeypatch):
    """Sixteen scenes, without overlays or other equipment's look."""
    from nodulecad.training.radiograph.networks import scenes

    monkeypatch.setattr(scenes, "with_other_equipment", lambda dice, pictures, noisy_share: pictures)
    stage = scenes.SceneStock(
        [field(), field(spot=0)], NoduleSimulator(None), scenes=0, real_share=0.5, seed=0
    )
    stage._rises.zero_()
    stage._simulated.zero_()
    return stage.draw(np.random.default_rng(0), 16)


def test_a_real_lesion_is_listed_where_moving_bending_and_grafting_put_it(scenes):
    listed = scenes.real[:, 0].cpu().numpy()
    for picture, (*centre, diameter) in zip(scenes.pictures[:, 0].cpu().numpy(), listed, strict=True):
        assert (picture.max() > 0.5) == (diameter > 0)
        if diameter:
            assert np.hypot(*(centre - centre_of(picture - 0.4))) < 1
    grafted = scenes.complete.flatten().cpu().numpy() & (listed[:, 2] > 0)
    assert 0 < grafted.sum() < (listed[:, 2] > 0).sum()


def test_training_and_detection_show_the_network_the_same_planes(scenes):
    for picture, top, planes in zip(scenes.pictures[:, 0], scenes.tops, scenes.planes(), strict=True):
        expected = input_planes(picture.cpu().numpy(), top.item())
        np.testing.assert_allclose(planes.cpu().numpy(), expected, atol=0.03, rtol=0.03)


def test_the_loss_wants_a_mark_on_each_lesion_and_doubts_only_what_nobody_cleared(torch, scenes):
    from nodulecad.training.radiograph.networks.lesion_loss import lesion_loss

    def loss(marks, *, complete=True, cleared=(0, 0, 0)):
        maps = scenes.pictures.new_zeros(1, 4, 40, 44)
        maps[0, 0] = -12
        for x, y in marks:
            maps[0, 0, y // STRIDE, x // STRIDE] = 3
        circles = {"real": (100, 140, 12), "simulated": (0, 0, 0), "cleared": cleared}
        told = {name: maps.new_tensor([[circle]]) for name, circle in circles.items()}
        return lesion_loss(
            maps, replace(scenes, complete=maps.new_tensor([[[[complete]]]]) > 0, **told)
        ).item()

    hit, other = (100, 140), (252, 60)
    assert loss([hit]) < 0.1 * loss([])
    false_mark = loss([hit, other]) - loss([hit])
    assert 0 < loss([hit, other], complete=False) - loss([hit]) < 0.1 * false_mark
    assert loss([hit, other], complete=False, cleared=(*other, 30)) == pytest.approx(loss([hit, other]))


def test_a_simulated_lesion_is_listed_where_it_shows_and_not_drawn_where_it_cannot():
    rng, (plain, lungs) = np.random.default_rng(0), field(spot=0).at_network_size()
    drawn = [LesionPlacer(plain, lungs, NoduleSimulator(None)).draw(rng, 1, NO_CIRCLES) for _ in range(40)]
    assert sum(len(lesions) for _, lesions in drawn) > 30
    for picture, lesions in drawn:
        assert (picture != plain).any() == len(lesions)
        for *centre, diameter in lesions:
            assert np.hypot(*(centre - centre_of(picture - plain))) < 1 + 0.1 * diameter

    white = LesionPlacer(*field(spot=0, grey=1.0).at_network_size(), NoduleSimulator(None))
    assert sum(len(white.draw(rng, 1, NO_CIRCLES)[1]) for _ in range(40)) < 15


def test_no_device_is_drawn_on_a_lesion(monkeypatch):
    monkeypatch.setattr(devices, "_add_lead", lambda *_: None)
    picture, rng = np.zeros((200, 200), np.float32), np.random.default_rng(0)
    for _ in range(60):
        devices.add_devices(rng, picture, np.array([[100.0, 100.0, 70.0]]))
    assert picture.mean() > 0.05
    assert not picture[90:110, 90:110].any()
