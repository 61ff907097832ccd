"""False alarms and power of the quality page's test: ``python -m benchmarks.departures``."""

import sys
from collections.abc import Callable, Iterator

import numpy as np

from nodulecad.pipeline.quality.departures import Cells, Measure, Outlier, find_outliers
from nodulecad.pipeline.quality.summary import WATCHED

WEEKS = 26
RATES = {"failed": 0.003, "skipped": 0.04, "partly_seen": 0.03, "flagged": 0.3, "agrees_with_readers": 0.75}
SITES = {
    "2 devices, 30 images a week": (25, 5),
    "5 devices, 380 a week": (150, 100, 100, 25, 5),
    "12 devices, 1,900 a week": (400, 300, 300, 200, 200, 150, 100, 100, 75, 50, 20, 5),
}
_READ_SHARE = 0.2

Fault = tuple[str, float, Callable[[Cells], np.ndarray]]
FAULTS: dict[str, Fault] = {
    "a device with 25 a week flags 45%": ("flagged", 0.45, lambda cells: cells.device == 3),
    "it skips 10%": ("skipped", 0.1, lambda cells: cells.device == 3),
    "a device with 5 a week flags 60%": ("flagged", 0.6, lambda cells: cells.device == 4),
    "a week flags 45%": ("flagged", 0.45, lambda cells: cells.week == 20),
    "a week has 4% failed": ("failed", 0.04, lambda cells: cells.week == 20),
    "a device with 100 a week skips 20% in one": (
        "skipped",
        0.2,
        lambda cells: (cells.device == 1) & (cells.week == 20),
    ),
}


def simulate(
    volumes: tuple[int, ...], rng: np.random.Generator, fault: Fault | None = None, repeats: int = 1
) -> tuple[Cells, list[Outlier]]:
    """One site's half year, whose first half has an older model that flags a third less.

    Each patient has up to ``repeats`` images in a cell, which all end alike.
    """
    device, week = (each.ravel() for each in np.indices((len(volumes), WEEKS)))
    cells = Cells(device=device, week=week, model=(week >= WEEKS // 2).astype(np.int64))
    sizes = np.arange(1, repeats + 1)[:, np.newaxis]
    patients = rng.poisson(np.array(volumes)[device] / sizes.sum(), (repeats, len(device)))
    measures = {}
    for name, (signs, by_model) in WATCHED.items():
        rate = RATES[name] * (1 - (name == "flagged") * (1 - cells.model) / 3)
        if fault and fault[0] == name:
            rate = np.where(fault[2](cells), rate * fault[1] / RATES[name], rate)
        total = rng.binomial(patients, _READ_SHARE) if name == "agrees_with_readers" else patients
        count, total = ((sizes * each).sum(axis=0) for each in (rng.binomial(total, rate), total))
        measures[name] = Measure(count=count, total=total, signs=signs, by_model=by_model)
    return cells, find_outliers(cells, measures)


def hits(cells: Cells, outliers: list[Outlier], fault: Fault) -> Iterator[bool]:
    """For each outlier, whether it holds any of the faulty cells."""
    faulty = list(zip(cells.device[fault[2](cells)], cells.week[fault[2](cells)], strict=True))
    for each in outliers:
        is_there = any(each.device in (None, device) and each.week in (None, week) for device, week in faulty)
        yield each.measure == fault[0] and is_there


def main(runs: int = 1000) -> None:
    rng = np.random.default_rng(0)
    for repeats in (1, 3):
        for name, volumes in SITES.items():
            alarms = sum(bool(simulate(volumes, rng, repeats=repeats)[1]) for _ in range(runs))
            print(f"False alarms, {name}, up to {repeats} alike for a patient: {alarms / runs:.1%}")
    for name, fault in FAULTS.items():
        found = [
            list(hits(*simulate(SITES["5 devices, 380 a week"], rng, fault), fault)) for _ in range(runs)
        ]
        print(
            f"Found when {name}: {np.mean([any(each) for each in found]):.0%}, "
            f"and a sound one blamed in {np.mean([not all(each) for each in found]):.1%}"
        )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:2]))
