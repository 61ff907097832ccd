"""Batches of close-ups for the second look."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from nodulecad.radiograph.candidates import Candidates
from nodulecad.radiograph.geometry import rotation, scaling
from nodulecad.radiograph.image import Picture
from nodulecad.radiograph.network.close_ups import CLOSE_UP_PX, close_up, close_up_mm, to_field_pixels
from nodulecad.radiograph.network.planes import MM_PER_PX
from nodulecad.training.fitting import tensor
from nodulecad.training.radiograph.cache import unpack
from nodulecad.training.radiograph.devices import add_device
from nodulecad.training.radiograph.fields import Field, to_grey
from nodulecad.training.radiograph.networks.batch_filters import batch_close_up_planes
from nodulecad.training.radiograph.networks.equipment import BatchDice, with_other_equipment
from nodulecad.training.radiograph.overlays import Overlays
from nodulecad.training.radiograph.sights import Sight, Sort, sights_in

_SHARES = {
    Sort.FALSE_MARK: 0.43,
    Sort.BRIGHT_SPOT: 0.09,
    Sort.DRAWN_DEVICE: 0.05,
    Sort.SIMULATED: 0.27,
    Sort.REAL: 0.16,
}
_NOISY_SHARE = 0.3


class CloseUpStock:
    """``marks`` has the lesion network's candidates for each field and overlay, with logits for scores."""

    def __init__(
        self, fields: Sequence[Field], overlays: Sequence[Overlays], marks: Sequence[Sequence[Candidates]]
    ) -> None:
        self._fine = [unpack(field.packed_fine) for field in fields]
        self._rises = [rises for part in overlays for rises in part.rises]
        simulated = MM_PER_PX * np.concatenate([part.lesions for part in overlays])
        self._sights = [
            (index, sight)
            for index, field in enumerate(fields)
            for sight in sights_in(field, simulated[index], marks[index])
        ]
        totals: dict[Sort, float] = dict.fromkeys(Sort, 0)
        for _, sight in self._sights:
            totals[sight.sort] += sight.weight
        shares = np.array([_SHARES[each.sort] * each.weight / totals[each.sort] for _, each in self._sights])
        self._cumulative = shares.cumsum() / shares.sum()

    def draw(self, rng: np.random.Generator, batch: int) -> tuple[Tensor, Tensor]:
        """The network's input, and for each close-up 1 if it is of a lesion."""
        chosen = [self._sights[row] for row in self._cumulative[:-1].searchsorted(rng.random(batch))]
        circles = np.array([_jittered(rng, sight.circle) for _, sight in chosen])
        pictures = [
            self._picture(rng, index, sight, circle)
            for (index, sight), circle in zip(chosen, circles, strict=True)
        ]
        seen = with_other_equipment(BatchDice(rng, batch), tensor(np.array(pictures)[:, None]), _NOISY_SHARE)
        return batch_close_up_planes(seen, circles), tensor([sight.sort.is_lesion for _, sight in chosen])

    def _picture(
        self, rng: np.random.Generator, index: int, sight: Sight, circle: NDArray[np.float64]
    ) -> Picture:
        stretch = np.exp(rng.normal(0, 0.08))
        turn = rotation(rng.normal(0, 12)) @ scaling(stretch * rng.choice([-1, 1]), 1 / stretch)
        fine = self._fine[index]
        picture = to_grey(close_up(fine, to_field_pixels(fine), circle, turn))
        if sight.overlay is not None:
            rise = self._rises[index][sight.overlay]
            picture += close_up(rise, to_field_pixels(rise), circle, turn) / np.float32(255)
        if sight.sort is Sort.DRAWN_DEVICE:
            radius = rng.uniform(0.3, 0.55) * circle[2] * CLOSE_UP_PX / close_up_mm(circle[2])
            x, y = rng.normal(CLOSE_UP_PX / 2, 2, 2)
            add_device(rng, picture, x, y, radius, least_contrast=0.1)
        return picture


def _jittered(rng: np.random.Generator, circle: NDArray[np.float64]) -> NDArray[np.float64]:
    shift = rng.normal(0, 0.05 * circle[2] + 0.3, 2)
    return np.append(circle[:2] + shift, circle[2] * np.exp(rng.normal(0, 0.14)))
