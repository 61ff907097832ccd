"""The first pass: the two finders over a whole region."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from nodulecad.ct.detection.peaks import CtCandidates, find_peaks
from nodulecad.ct.grid import Grid, resample
from nodulecad.ct.lungs import STEP_MM
from nodulecad.ct.marks import Floats
from nodulecad.ct.network_files import MASS_FINDER_FILE, NODULE_FINDER_FILE
from nodulecad.ct.volume import Volume
from nodulecad.model_files import model_file, run_network
from nodulecad.threads import map_in_threads

_SIDES_DIVIDE_BY = 8
_CONTEXT_CELLS = 16
"""Around each block, so that the network sees what lies beside a nodule at its edge."""
_MOST_BLOCK_CELLS = (176, 400, 400)
_MARGIN_CELLS = 4
_LEAST_LOGIT = -2.5
_MOST_IN_BLOCK = 300


def find_candidates(volume: Volume, region: Floats | None, models: Path | None) -> CtCandidates:
    """In patient coordinates, within the box around (n, 3) points, or else in the whole volume."""
    jobs = [
        (block, model_file(file, models))
        for file, step in ((NODULE_FINDER_FILE, 1.0), (MASS_FINDER_FILE, STEP_MM))
        for block in _blocks(Grid.spanning(volume, step, region, _MARGIN_CELLS * step))
    ]
    return CtCandidates.join(map_in_threads(lambda job: _in_block(volume, *job), jobs))


def _blocks(grid: Grid) -> Iterator[Grid]:
    """Equal parts that cover the grid. They bound the memory, and can run side by side."""
    counts = np.ceil(np.divide(grid.shape, _MOST_BLOCK_CELLS)).astype(int)
    shape = np.ceil(grid.shape / counts / _SIDES_DIVIDE_BY).astype(int) * _SIDES_DIVIDE_BY
    surplus = shape * counts - grid.shape
    for index in np.ndindex(*counts):
        yield grid.part(shape * index - surplus // 2, shape)


def _in_block(volume: Volume, block: Grid, finder: Path) -> CtCandidates:
    seen = block.part([-_CONTEXT_CELLS] * 3, np.add(block.shape, 2 * _CONTEXT_CELLS))
    found = find_peaks(
        run_network(finder, resample(volume, seen).astype(np.float32)[None]), _LEAST_LOGIT, _MOST_IN_BLOCK
    )
    # A nodule on the seam of two blocks is kept by both, and so is never lost.
    within = (
        np.abs(found.centres - (np.array(seen.shape) - 1) / 2) < np.divide(block.shape, 2) + _MARGIN_CELLS
    )
    found = found.take(within.all(axis=1))
    return replace(found, centres=seen.points(found.centres), diameters=found.diameters * seen.step)
