"""The key pictures of a CT result, drawn from the stored slices."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from nodulecad.ct.findings import Finding
from nodulecad.ct.volume import Volume
from nodulecad.dicom.ct_series import CtSeries, Stack
from nodulecad.errors import InvalidInputError, NotAnalysableError
from nodulecad.radiograph.overlay import Bytes
from nodulecad.results.ct import CtResult
from nodulecad.results.key_pictures import close_up_width_mm, key_picture

_MOST_PICTURES = 6
_STRAIGHT_COSINE = 0.999
"""An axial picture cuts through all the slices of a stack that is tilted further."""


def key_pictures(result: CtResult, files: Sequence[Path]) -> dict[int, Bytes]:
    """By rank, for the best findings whose slices we hold."""
    on_slices = [(rank, each) for rank, each in enumerate(result.findings, 1) if each.image_uid]
    stacks = CtSeries.of(files).stacks if on_slices else []
    pictures = {}
    for rank, finding in on_slices[:_MOST_PICTURES]:
        with suppress(InvalidInputError, NotAnalysableError):  # The finding is still listed in words.
            pictures[rank] = key_picture(_volume_around(finding, stacks), finding, rank)
    return pictures


def _volume_around(finding: Finding, stacks: Sequence[Stack]) -> Volume:
    """From the stack that it was measured in. Only the slices that its close-ups show are decoded."""
    for stack in stacks:
        if any(each.uid == finding.image_uid and each.frame == finding.image_frame for each in stack.slices):
            depth = np.array(finding.position) @ stack.normal
            reach_mm = close_up_width_mm(finding) / 2 + 2 * stack.step
            is_straight = abs(stack.normal[2]) > _STRAIGHT_COSINE
            near = [
                each for each in stack.positions if not is_straight or abs(each.depth - depth) <= reach_mm
            ]
            if len(near) > 1:
                return replace(stack, positions=near).read()
    raise NotAnalysableError("The finding's slices are not held")
