"""Telling apart the passes of a scanner among parallel slices.

Slices are cut into runs, each surely of one pass, and runs that follow each other without overlap are joined.
So a scan made in steps, with a new Acquisition Number every few slices, stays whole.
"""

from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from nodulecad.ct.marks import Floats
from nodulecad.dicom.ct_series.slices import Slice

_SAME_PLACE_MM = 0.02
_STEP_TOLERANCE = 0.2
"""As a share of the step. Positions are often rounded to a tenth of a millimetre."""
_NEARLY_AS_MANY = 0.9
_FEWEST_IN_ACQUISITION = 3
_PAUSE_SECONDS = 3
_LAGS = (1, 2, 3)
"""How many slices further a pass's next one may be, where up to three passes interleave."""
_WIDEST_GAP_MM = 300
_THICKNESS_RATIO = 2
_MOST_COMPARED = 16
"""Passes at one place. A perfusion scan has more, and pairing them all would take long."""


@dataclass(kw_only=True, eq=False)
class Position:
    """A slice, and the ``twins`` at its depth that no header tells from it, as when it was sent twice."""

    depth: float
    slice: Slice
    twins: list[Slice] = field(default_factory=list)

    @property
    def turn(self) -> tuple[float, int]:
        return self.slice.seconds, self.slice.number


SliceRun = list[Position]


def sort_into_passes(slices: list[Slice], normal: Floats) -> list[SliceRun]:
    """Each pass in order of depth. Some may be a single stray slice."""
    times = np.array([each.seconds for each in slices])
    moments = np.unique(times)
    after_pauses = moments[1:][np.diff(moments) >= _PAUSE_SECONDS]
    labels = [each.acquisition for each in slices], np.searchsorted(after_pauses, times, "right").tolist()
    # A label that nearly every slice has for itself tells nothing of passes.
    telling = [each for each in labels if len(set(each)) <= len(slices) / _FEWEST_IN_ACQUISITION]
    labelled = defaultdict(list)
    for index, each in enumerate(slices):
        labelled[round(each.thickness or 0, 2), *(label[index] for label in telling)].append(each)
    return _joined([run for group in labelled.values() for run in _runs(_layers(group, normal))])


def _layers(slices: list[Slice], normal: Floats) -> list[list[Position]]:
    """For each depth, the slices there in their turn."""
    layers: list[dict[tuple[float, int], Position]] = []
    reached = -np.inf
    positions = (Position(depth=float(each.origin @ normal), slice=each) for each in slices)
    for position in sorted(positions, key=lambda each: (each.depth, each.slice.uid)):
        if position.depth - reached > _SAME_PLACE_MM:
            layers.append({})
            reached = position.depth
        first = layers[-1].setdefault(position.turn, position)
        if first is not position:
            first.twins.append(position.slice)
    return [[layer[turn] for turn in sorted(layer)] for layer in layers]


def _runs(layers: list[list[Position]]) -> list[SliceRun]:
    """Slices that are labelled alike may yet be of several passes, each with its own even steps."""
    if len(layers) == 1:
        return [[position] for position in layers[0]]
    if _is_one_pass(layers):
        return [[position for (position,) in layers]]
    depths = np.array([layer[0].depth for layer in layers])
    numbers = np.array([layer[0].slice.number for layer in layers])
    step = _step_by_numbers(depths, numbers) or _step_by_depths(depths, layers[0][0].slice.thickness)
    slack = _STEP_TOLERANCE * step
    runs: list[SliceRun] = []
    growing: list[SliceRun] = []
    for layer in layers:
        previous_depth = layer[0].depth - step
        growing = [run for run in growing if run[-1].depth >= previous_depth - slack]
        due = [run for run in growing if run[-1].depth <= previous_depth + slack]
        ends = _likeliest([run[-1] for run in due], layer)
        successors = dict(zip(ends, _likeliest(layer, ends), strict=True))
        for run in due:
            if run[-1] in successors:
                run.append(successors[run[-1]])
        taken = set(successors.values())
        started = [[position] for position in layer if position not in taken]
        runs += started
        growing += started
    return runs


def _is_one_pass(layers: list[list[Position]]) -> bool:
    """One slice at each depth, numbered in order, and without the limping steps of two interleaved passes."""
    if any(len(layer) > 1 for layer in layers):
        return False
    counting = np.diff([layer[0].slice.number for layer in layers])
    steps = np.diff([layer[0].depth for layer in layers])
    changes = np.abs(np.diff(steps)) > _STEP_TOLERANCE * np.minimum(steps[1:], steps[:-1])
    limping = changes[:-2] & changes[1:-1] & changes[2:]
    return bool(((counting > 0).all() or (counting < 0).all()) and not limping.any())


def _step_by_numbers(depths: Floats, numbers: NDArray[np.int64]) -> float | None:
    """The usual distance between near slices that are numbered in turn, if most are."""
    in_turn = [(depths[lag:] - depths[:-lag])[np.abs(numbers[lag:] - numbers[:-lag]) == 1] for lag in _LAGS]
    distances = np.concatenate(in_turn)
    return float(np.median(distances)) if len(distances) > _NEARLY_AS_MANY * len(depths) else None


def _step_by_depths(depths: Floats, thickness: float | None) -> float:
    """The shortest distance at which nearly as many slices have a successor as at any other."""
    distances = np.concatenate([depths[lag:] - depths[:-lag] for lag in _LAGS])
    candidates, counts = np.unique(distances.round(2), return_counts=True)
    candidates = np.sort(candidates[np.argsort(-counts, kind="stable")[:_MOST_COMPARED]])
    # A longer step than the slices are thick would make two sparse passes of one that lacks some slices.
    if thickness and (contiguous := candidates <= (1 + _STEP_TOLERANCE) * thickness).any():
        candidates = candidates[contiguous]
    low, high = (
        np.searchsorted(depths, depths + share * candidates[:, None])
        for share in (1 - _STEP_TOLERANCE, 1 + _STEP_TOLERANCE)
    )
    followed = (high > low).sum(axis=1)
    return float(candidates[np.argmax(followed >= _NEARLY_AS_MANY * followed.max())])


def _likeliest(positions: list[Position], others: list[Position]) -> list[Position]:
    """No more positions than there are others: those that are nearest to one in time and number, in turn."""

    def remoteness(position: Position) -> tuple[float, int]:
        seconds, number = position.turn
        return min((abs(seconds - o.turn[0]), abs(number - o.turn[1])) for o in others[:_MOST_COMPARED])

    if len(positions) > len(others):
        positions = sorted(positions, key=remoteness)[: len(others)] if others else []
    return sorted(positions, key=lambda position: position.turn)


def _joined(runs: list[SliceRun]) -> list[SliceRun]:
    passes: list[SliceRun] = []
    for run in sorted(runs, key=lambda run: (run[0].depth, -len(run), run[0].turn, run[0].slice.uid)):
        long_ones = passes[:_MOST_COMPARED]
        before = [each for each in long_ones if _may_follow(each, run)]
        if before:
            chosen = min(before, key=lambda each: _misfit(each, run))
            chosen += [position for position in run if position.depth - chosen[-1].depth > _SAME_PLACE_MM]
        else:
            passes.append(run)
        if len(passes) > _MOST_COMPARED and len(run) > 1:
            passes.sort(key=len, reverse=True)
    return passes


def _may_follow(earlier: SliceRun, later: SliceRun) -> bool:
    """Scanners often repeat the last position of one acquisition as the first of the next."""
    gap = later[0].depth - earlier[-1].depth
    thin, thick = sorted(each.slice.thickness or 0 for each in (earlier[-1], later[0]))
    return -_SAME_PLACE_MM <= gap <= _WIDEST_GAP_MM and (not thin or thick <= _THICKNESS_RATIO * thin)


def _misfit(earlier: SliceRun, later: SliceRun) -> tuple[bool, bool, bool, float]:
    """Best is a run that goes on at its own step; then one of the same acquisition; then the nearest."""
    end, start = earlier[-1], later[0]
    gap = start.depth - end.depth
    step = end.depth - earlier[-2].depth if len(earlier) > 1 else 0
    in_step = abs(gap - step) <= _STEP_TOLERANCE * step
    return len(earlier) == 1, not in_step, end.slice.acquisition != start.slice.acquisition, gap
