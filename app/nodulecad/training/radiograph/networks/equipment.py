"""A batch of pictures as other equipment would have made them."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from nodulecad.training.fitting import DEVICE
from nodulecad.training.radiograph.networks.batch_filters import blur


class BatchDice:
    """Random numbers on the training device, by default one for each picture of a batch."""

    def __init__(self, rng: np.random.Generator, batch: int) -> None:
        self.rng = rng
        self.generator = torch.Generator(DEVICE).manual_seed(int(rng.integers(2**62)))
        self._batch = batch

    def normal(self, spread: float, shape: Sequence[int] = (1, 1, 1)) -> Tensor:
        return spread * torch.randn(self._batch, *shape, generator=self.generator, device=DEVICE)

    def uniform(self, low: float, high: float) -> Tensor:
        return low + (high - low) * torch.rand(self._batch, 1, 1, 1, generator=self.generator, device=DEVICE)

    def chance(self, share: float) -> Tensor:
        return self.uniform(0, 1) < share


def with_other_equipment(dice: BatchDice, pictures: Tensor, noisy_share: float) -> Tensor:
    """Another tone curve, uneven exposure, sharpening or blurring at two scales, and noise."""
    shape = pictures.shape[2:]
    offset, gamma = dice.uniform(0.3, 0.7), dice.normal(0.4).exp()
    black, white = offset**gamma, (1 + offset) ** gamma
    pictures = ((pictures + offset).clamp(min=0.01) ** gamma - black) / (white - black)
    pictures = pictures + functional.interpolate(dice.normal(0.03, (1, 3, 3)), shape, mode="bicubic")
    for sigmas, least in (((0.7, 1.0, 1.5, 2.5), -0.5), ((4.0, 8.0, 16.0, 32.0), -0.25)):
        gain = dice.uniform(least, 1.0) * dice.chance(0.45)
        pictures = pictures + gain * (pictures - blur(pictures, float(dice.rng.choice(sigmas))))
    # Noise that was added before the picture was shrunk or processed is blurred.
    noise = blur(dice.normal(1, (1, *shape)), float(dice.rng.choice((0.3, 0.45, 0.6, 0.9))))
    return pictures + noise / noise.std() * 0.04 * dice.uniform(0, 1) ** 2 * dice.chance(noisy_share)
