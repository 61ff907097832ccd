"""Training the network method, on simulated lesions and on those with a box."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from nodulecad.errors import InvalidInputError
from nodulecad.model_files import digest
from nodulecad.radiograph.network.method import SECOND_LOOK_FILE
from nodulecad.training.fitting import Run, bfloat16, fit, load_exported
from nodulecad.training.radiograph.fields import Field
from nodulecad.training.radiograph.networks.lesion_loss import lesion_loss
from nodulecad.training.radiograph.networks.lesion_network import LesionNetwork
from nodulecad.training.radiograph.networks.publishing import Publisher
from nodulecad.training.radiograph.networks.scenes import SceneStock
from nodulecad.training.radiograph.networks.second_look import train_second_look
from nodulecad.training.radiograph.simulation import NoduleSimulator

_LEARNING_RATE = 8e-4
_FINE_TUNING_RATE_PER_SCENE = 2.5e-5
_REAL_SHARE = 0.25


@dataclass(frozen=True, kw_only=True)
class Plan:
    """``steps`` steps of ``batch`` scenes.

    The second look takes half as many steps. With more, it learns the images by heart.
    """

    steps: int
    batch: int
    seed: int


def train_lesions(
    fields: Sequence[Field], simulator: NoduleSimulator, start: Path | None, out: Path, work: Path, plan: Plan
) -> None:
    """Both networks from ImageNet weights; or the lesion network onwards from the exported one, ``start``."""
    folder = work / _run_name(fields, start, plan)
    training, held_out = _hold_out(fields)
    publisher = Publisher(held_out, simulator, plan.seed)
    halfway = None if start else folder / "halfway.pt"
    network = _train_search(training, simulator, start, plan, folder / "network.pt", halfway)
    # Read first: publishing removes the second look from ``out``, which may be the start's own folder.
    kept = _second_look_beside(start) if start else None
    publisher.lesion_network(network, out)
    if kept is not None:
        (out / SECOND_LOOK_FILE).write_bytes(kept)
    if halfway is None:
        return

    # Half trained, it does not know these images by heart, so its marks are like those on new ones.
    network.load_state_dict(torch.load(halfway, weights_only=True))
    publisher.lesion_network(network, folder / "halfway")
    checkpoint = folder / "second-look.pt"
    second = train_second_look(
        training, simulator, folder / "halfway", checkpoint, plan.steps // 2, plan.seed
    )
    publisher.second_look(second, out)


def _train_search(
    fields: Sequence[Field],
    simulator: NoduleSimulator,
    start: Path | None,
    plan: Plan,
    checkpoint: Path,
    halfway: Path | None,
) -> LesionNetwork:
    torch.manual_seed(plan.seed)
    network, rate = LesionNetwork(), _LEARNING_RATE
    if start:
        load_exported(network, start)
        network.freeze_early_stages()
        rate = min(rate, _FINE_TUNING_RATE_PER_SCENE * plan.batch)
    else:
        network.load_pretrained()
    stock = SceneStock(fields, simulator, plan.steps * plan.batch, _REAL_SHARE, plan.seed)

    def loss(rng: np.random.Generator) -> Tensor:
        scenes = stock.draw(rng, plan.batch)
        planes = scenes.planes()
        with bfloat16():
            maps = network(planes)
        return lesion_loss(maps, scenes)

    run = Run(checkpoint=checkpoint, halfway=halfway, steps=plan.steps, learning_rate=rate, seed=plan.seed)
    fit(network, loss, run)
    return network


def _second_look_beside(network: Path) -> bytes | None:
    file = network.with_name(SECOND_LOOK_FILE)
    return file.read_bytes() if file.is_file() else None


def _run_name(fields: Sequence[Field], start: Path | None, plan: Plan) -> str:
    """After its inputs, so that a run on more images does not resume from a finished one."""
    labels = [
        (field.name, field.lesions.round().tolist(), field.cleared.round().tolist()) for field in fields
    ]
    inputs = repr([labels, start and digest([start]), plan])
    return f"network-{zlib.crc32(inputs.encode()):08x}"


def _hold_out(fields: Sequence[Field]) -> tuple[list[Field], list[Field]]:
    """The fields to train on, and those without lesions of a few other patients, to scale the scores on."""
    plain = sorted({field.patient for field in fields if field.complete})
    if len(plain) < 2:
        raise InvalidInputError("Training needs normal frontal chest images, to draw simulated lesions into")
    patients = set(plain[::24])
    held_out = [field for field in fields if field.complete and field.patient in patients]
    return [field for field in fields if field not in held_out], held_out
