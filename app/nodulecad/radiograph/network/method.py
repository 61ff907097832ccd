"""The network method, start to end."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from nodulecad.model_files import model_file, run_network
from nodulecad.radiograph.candidates import Candidates
from nodulecad.radiograph.chest import Chest
from nodulecad.radiograph.image import Picture
from nodulecad.radiograph.lung_fields import Lungs
from nodulecad.radiograph.network.close_ups import close_up, close_up_planes
from nodulecad.radiograph.network.peaks import find_peaks, mirrored, one_per_lesion
from nodulecad.radiograph.network.planes import FIELD_PX, MM_PER_PX, input_planes
from nodulecad.radiograph.network.thorax import in_thorax, search_region
from nodulecad.radiograph.network.tone import gain_to_usual_tone, with_gain

NETWORK_FILE = "network.onnx"
SECOND_LOOK_FILE = "network.second-look.onnx"

CloseUps = Callable[[NDArray[np.float64]], Picture]
"""Gives the ``close_up`` of a circle."""

_ALWAYS_KEPT = 25
_WORTH_KEEPING = -3.0
"""A logit. A chest full of metastases has more lesions than the candidates that are always kept."""

_SIDE_MARGIN_PX = 16
_COARSEST_STRIDE = 32


class NetworkMethod:
    """Finds lesions from 6 mm to large masses, also behind the heart and the diaphragm.

    One network searches the field, and another looks again at the best candidates in finer detail.
    """

    def __init__(self, models: Path | None = None) -> None:
        self._network = model_file(NETWORK_FILE, models)
        # A site's own network was calibrated with the second look that lies beside it, or with none.
        beside = self._network.with_name(SECOND_LOOK_FILE)
        self._second_look = beside if beside.is_file() else None
        self.files = (self._network, beside) if self._second_look else (self._network,)

    def find(self, chest: Chest) -> Candidates:
        close_ups = partial(close_up, chest.exposure.pixels, chest.to_exposure)
        found = self.find_logits(chest.sample(FIELD_PX), chest.lungs, close_ups)
        return replace(found, scores=1 / (1 + np.exp(-found.scores)))

    def find_logits(self, field: Picture, lungs: Lungs, close_ups: CloseUps | None = None) -> Candidates:
        """The candidates in a (384, 384) field, with logits for scores. Without close-ups, the search's."""
        region = search_region(lungs)
        gain = gain_to_usual_tone(field, region)
        found = self._search(with_gain(field, gain), region, lungs)
        if not (self._second_look and close_ups):
            return found
        logits, circles = found.scores.copy(), found.circles
        says = say_of_second_look(found)
        for row in np.flatnonzero(says):
            planes = close_up_planes(with_gain(close_ups(circles[row]), gain), circles[row], logits[row])
            logits[row] += says[row] * (run_network(self._second_look, planes).item() - logits[row])
        return replace(found, scores=logits)

    def _search(self, field: Picture, region: NDArray[np.bool_], lungs: Lungs) -> Candidates:
        """It also searches the mirror image, since the two passes make partly different false marks."""
        used = np.flatnonzero(region.any(axis=1)) * FIELD_PX / len(region)
        # Cut at whole strides, so that where the lungs end has no say in which cell a lesion falls.
        top, bottom = (
            round(row / _COARSEST_STRIDE) * _COARSEST_STRIDE for row in (used[0] - 8, used[-1] + 4)
        )
        planes = input_planes(np.ascontiguousarray(field[top:bottom, _SIDE_MARGIN_PX:-_SIDE_MARGIN_PX]), top)
        maps = run_network(self._network, planes)
        maps = (maps + mirrored(run_network(self._network, np.ascontiguousarray(planes[..., ::-1])))) / 2
        peaks = find_peaks(maps, (_SIDE_MARGIN_PX * MM_PER_PX, top * MM_PER_PX))
        lesions = one_per_lesion(peaks.take(in_thorax(peaks, lungs)))
        return lesions.take((np.arange(len(lesions)) < _ALWAYS_KEPT) | (lesions.scores > _WORTH_KEEPING))


def say_of_second_look(found: Candidates) -> NDArray[np.float64]:
    """From 0 to 1. Weak candidates get none, and it grows gradually so that no score jumps."""
    return np.clip(found.scores - _WORTH_KEEPING, 0, 1)
