"""Intervals, kinds of reason, and the test for departures."""

import numpy as np
import pytest
from scipy import stats

from benchmarks.departures import FAULTS, SITES, hits, simulate
from nodulecad.evaluation.proportions import Share
from nodulecad.pipeline.quality.departures import Cells, Measure, _Layout, _Tables, find_outliers
from nodulecad.pipeline.quality.figures import Wait
from nodulecad.pipeline.quality.reasons import kind_of
from nodulecad.radiograph.coverage import BlindSpot
from nodulecad.radiograph.image_quality import BLURRED, NOISY


def outliers(*cells, signs=(1, -1)):
    """Each cell is a device, a week, a model, a count and a total."""
    device, week, model, count, total = np.array(cells).T
    measure = Measure(count=count, total=total, signs=signs, by_model=True)
    found = find_outliers(Cells(device=device, week=week, model=model), {"flagged": measure})
    return [(each.device, each.week) for each in found]


@pytest.mark.parametrize(("count", "total"), [(0, 7), (3, 10), (65, 200), (40, 40)])
def test_shares_have_wilsons_interval(count, total):
    share, expected = Share.of(count, total), stats.binomtest(count, total).proportion_ci(method="wilson")
    assert (share.low, share.high) == pytest.approx(tuple(expected), abs=1e-5)


def test_the_medians_interval_covers_it():
    for count in range(1, 120):
        wait = Wait.of(np.arange(1.0, count + 1))
        assert wait.median == (count + 1) / 2
        assert count < 6 if wait.low is None else 2 * stats.binom.cdf(wait.low - 1, count, 0.5) < 0.053


@pytest.mark.parametrize(("count", "total", "rest"), [(9, 30, 400), (4, 500, 2), (2600, 9000, 9000)])
def test_one_stratum_gives_fishers_test(count, total, rest):
    layout = _Layout(np.array([0, 1]), np.array([0, 0]), of_device=True, of_week=False)
    tables = _Tables(layout, np.array([count, rest]), np.array([total, 33_000]))
    expected = stats.fisher_exact([[count, total - count], [rest, 33_000 - rest]], alternative="greater")
    assert tables.chance(0, 1) == pytest.approx(expected.pvalue, rel=1e-6)


def test_only_the_faulty_device_is_named_however_large_it_is():
    assert outliers((0, 0, 0, 900, 1000), (1, 0, 0, 90, 300), (2, 0, 0, 60, 200)) == [(0, None)]


def test_small_groups_and_small_differences_do_not_stand_out():
    assert outliers((0, 0, 0, 0, 10_000), (1, 0, 0, 19, 19)) == []
    assert outliers((0, 0, 0, 30_000, 100_000), (1, 0, 0, 33_000, 100_000)) == []


def test_a_new_model_or_another_mix_of_devices_is_no_departure_of_a_week():
    assert outliers((0, 0, 0, 300, 1000), (0, 1, 0, 300, 1000), (0, 2, 1, 100, 1000)) == []
    mixed = (0, 0, 0, 300, 1000), (1, 0, 0, 30, 50), (0, 1, 0, 30, 100), (1, 1, 0, 300, 500)
    assert outliers(*mixed) == [(1, None)]


def test_like_devices_raise_no_alarm_and_a_fault_is_found():
    rng, site = np.random.default_rng(0), SITES["5 devices, 380 a week"]
    assert sum(bool(simulate(site, rng, repeats=repeats)[1]) for repeats in (1, 3) * 40) <= 3
    for fault in FAULTS.values():
        assert sum(any(hits(*simulate(site, rng, fault), fault)) for _ in range(10)) >= 6


@pytest.mark.parametrize(
    ("cause", "kind"),
    [
        ("saturated", "exposure"),
        ("blank", "exposure"),
        (NOISY, "noise"),
        (BLURRED, "blur"),
        ("cut off", "cut_off"),
    ],
)
def test_each_blind_spot_has_its_kind(cause, kind):
    assert kind_of(BlindSpot(part="part", lungs=(1,), cause=cause).sentence(sides_known=True)).name == kind
