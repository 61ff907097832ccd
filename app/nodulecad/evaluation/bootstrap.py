"""Percentile intervals and paired comparisons, by resampling images."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from nodulecad.errors import InvalidInputError
from nodulecad.evaluation.froc import RATES, Froc

RESAMPLES = 1000

Interval = tuple[float, float]


@dataclass(frozen=True, kw_only=True)
class Summary:
    """A curve's figures with their 95% intervals, which are None without resamples."""

    cpm: float
    cpm_interval: Interval | None
    rates: tuple[float, ...]
    sensitivities: tuple[float, ...]
    sensitivity_intervals: tuple[Interval, ...] | None
    images: int
    nodules: int
    found: int
    false_marks: int

    def __str__(self) -> str:
        return self.as_text("image")

    def as_text(self, unit: str) -> str:
        intervals = self.sensitivity_intervals or (None,) * len(self.rates)
        lines = [
            f"{self.images} {unit}s, {self.found} of {self.nodules} nodules found, "
            f"{self.false_marks} false marks",
            f"{'False marks/' + unit:>17}  Sensitivity" + ("  95% interval" if self.cpm_interval else ""),
        ]
        rows = [
            *zip((f"{rate:g}" for rate in self.rates), self.sensitivities, intervals, strict=True),
            ("CPM", self.cpm, self.cpm_interval),
        ]
        for name, value, interval in rows:
            limits = f"  {interval[0]:.3f} to {interval[1]:.3f}" if interval else ""
            lines.append(f"{name:>17}  {value:11.6f}{limits}")
        return "\n".join(lines)


@dataclass(frozen=True, kw_only=True)
class PairedComparison:
    """The first detector's CPM less the second's, with a 95% interval and a two-sided p value."""

    cpm_difference: float
    interval: Interval
    p_value: float

    def __str__(self) -> str:
        low, high = self.interval
        return f"{self.cpm_difference:+.4f} (95% interval {low:+.4f} to {high:+.4f}, p = {self.p_value:.3g})"


def summarise(froc: Froc, *, resamples: int = RESAMPLES, seed: int = 0) -> Summary:
    """The sensitivities and CPM of a curve. The same seed gives the same intervals."""
    curve = froc.curve()
    samples = np.array([froc.curve(weights).at() for weights in _resample(froc, resamples, seed)])
    return Summary(
        cpm=curve.cpm,
        cpm_interval=_interval(samples.mean(axis=1)) if resamples else None,
        rates=RATES,
        sensitivities=tuple(curve.at().tolist()),
        sensitivity_intervals=tuple(map(_interval, samples.T)) if resamples else None,
        images=len(froc.counted),
        nodules=int(froc.nodules.sum()),
        found=froc.found,
        false_marks=froc.false_marks,
    )


def compare(first: Froc, second: Froc, *, resamples: int = RESAMPLES, seed: int = 0) -> PairedComparison:
    """Compare two detectors whose outcomes list the same images in the same order."""
    if not (np.array_equal(first.nodules, second.nodules) and np.array_equal(first.counted, second.counted)):
        raise InvalidInputError("a paired comparison needs the same images and the same reference")
    if resamples < 1:
        raise InvalidInputError("a paired comparison needs at least one resample")
    differences = np.array(
        [first.curve(each).cpm - second.curve(each).cpm for each in _resample(first, resamples, seed)]
    )
    rarer_side = min(int((differences <= 0).sum()), int((differences >= 0).sum()))
    return PairedComparison(
        cpm_difference=first.curve().cpm - second.curve().cpm,
        interval=_interval(differences),
        p_value=min(1.0, 2 * (rarer_side + 1) / (resamples + 1)),
    )


def _resample(froc: Froc, resamples: int, seed: int) -> Iterator[NDArray[np.float64]]:
    """How often each image is drawn. Images with and without a false-mark count are drawn apart."""
    rng = np.random.default_rng(seed)
    groups = [np.flatnonzero(froc.counted), np.flatnonzero(~froc.counted)]
    while resamples:
        drawn = np.concatenate([rng.choice(group, len(group)) for group in groups])
        if froc.nodules[drawn].any():
            resamples -= 1
            yield np.bincount(drawn, minlength=len(froc.counted)).astype(np.float64)


def _interval(samples: NDArray[np.float64]) -> Interval:
    low, high = np.percentile(samples, [2.5, 97.5])
    return float(low), float(high)
