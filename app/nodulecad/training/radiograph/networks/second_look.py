"""Training the second look, on a lesion network's candidates."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from nodulecad.parallel import map_on_all_cores
from nodulecad.radiograph.candidates import Candidates
from nodulecad.radiograph.network.method import NetworkMethod
from nodulecad.training.fitting import Run, bfloat16, fit
from nodulecad.training.radiograph.fields import Field
from nodulecad.training.radiograph.networks.close_up_stock import CloseUpStock
from nodulecad.training.radiograph.networks.second_look_network import SecondLookNetwork
from nodulecad.training.radiograph.overlays import draw_overlays
from nodulecad.training.radiograph.simulation import NoduleSimulator

_OVERLAYS = 2
_BATCH = 32
_LEARNING_RATE = 6e-4
_TARGETS = 0.002, 0.982
"""For a false mark and for a lesion. Some labels of each kind are wrong."""


def train_second_look(
    fields: Sequence[Field], simulator: NoduleSimulator, models: Path, checkpoint: Path, steps: int, seed: int
) -> SecondLookNetwork:
    """From ImageNet weights. ``models`` holds the network whose candidates it learns from."""
    overlays = draw_overlays(fields, simulator, _OVERLAYS, seed + 1)
    scenes = list(zip(fields, (rises for part in overlays for rises in part.rises), strict=True))
    stock = CloseUpStock(fields, overlays, map_on_all_cores(partial(_marks, models), scenes, "Searching"))
    torch.manual_seed(seed)
    network = SecondLookNetwork()
    network.load_pretrained()

    def loss(rng: np.random.Generator) -> Tensor:
        planes, is_lesion = stock.draw(rng, _BATCH)
        with bfloat16():
            logits = network(planes)
        targets = torch.where(is_lesion > 0, _TARGETS[1], _TARGETS[0])
        return functional.binary_cross_entropy_with_logits(logits.float().flatten(), targets)

    fit(network, loss, Run(checkpoint=checkpoint, steps=steps, learning_rate=_LEARNING_RATE, seed=seed))
    return network


def _marks(models: Path, scene: tuple[Field, NDArray[np.uint8]]) -> list[Candidates]:
    field, rises = scene
    plain, _ = field.at_network_size()
    return [NetworkMethod(models).find_logits(plain + rise / np.float32(255), field.lungs) for rise in rises]
