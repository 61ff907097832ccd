"""The seeded, resumable training loop that all networks share, and the way to and from ONNX."""

import math
import warnings
from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn
from torch.optim.swa_utils import get_ema_multi_avg_fn

from nodulecad.errors import ConfigurationError
from nodulecad.progress import progress

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")

Loss = Callable[[np.random.Generator], Tensor]
"""Draws a batch with the generator and gives its loss."""

_CHECKPOINT_EVERY = 1000 if DEVICE.type == "cuda" else 50


@dataclass(frozen=True, kw_only=True)
class Run:
    """One stage of training. It goes on from ``checkpoint`` where that file exists.

    Attributes:
        halfway: Where to keep the averaged weights as they are after half of the steps.
    """

    checkpoint: Path
    steps: int
    learning_rate: float
    seed: int
    weight_decay: float = 0.02
    halfway: Path | None = None


def bfloat16() -> torch.autocast:
    """For a forward pass. It is several times as quick on a GPU, and on a CPU that has such arithmetic."""
    native = DEVICE.type == "cuda" or torch.cpu._is_avx512_bf16_supported()
    return torch.autocast(DEVICE.type, torch.bfloat16, enabled=native)


def fit(network: nn.Module, loss: Loss, run: Run) -> None:
    """Train in place, and leave the network in evaluation mode with a running average of its weights."""
    torch.backends.cudnn.benchmark = True
    volumetric = any(weight.ndim == 5 for weight in network.parameters())
    layout = torch.channels_last_3d if volumetric else torch.channels_last
    network.to(DEVICE, memory_format=layout).train()  # type: ignore[call-overload]
    weights = [weight for weight in network.parameters() if weight.requires_grad]
    optimiser = torch.optim.AdamW(
        weights, run.learning_rate, betas=(0.9, 0.99), weight_decay=run.weight_decay, fused=True
    )
    decay = max(0.0, 1 - 12 / run.steps)
    average = deepcopy(network)
    blend = get_ema_multi_avg_fn(decay)  # type: ignore[no-untyped-call]
    averaged, current = _floats(average), _floats(network)
    parts: dict[str, nn.Module | torch.optim.Optimizer] = {
        "network": network,
        "optimiser": optimiser,
        "average": average,
    }
    done, plan = 0, [run.steps, run.seed]
    if run.checkpoint.exists():
        saved = torch.load(run.checkpoint, map_location=DEVICE, weights_only=True)
        done = saved["step"]
        if saved["plan"] != plan:
            raise ConfigurationError(
                f"{run.checkpoint} is of a run with other options: choose another --work"
            )
        for name, part in parts.items():
            part.load_state_dict(saved[name])

    losses = []
    for step in progress(range(done + 1, run.steps + 1), run.checkpoint.stem):
        for group in optimiser.param_groups:
            group["lr"] = run.learning_rate * _schedule(step, run.steps)
        # A generator per step makes a resumed run draw the same batches as an unbroken one.
        value = loss(np.random.default_rng([run.seed, step]))
        optimiser.zero_grad()
        value.backward()  # type: ignore[no-untyped-call]
        nn.utils.clip_grad_norm_(weights, 5.0)
        optimiser.step()
        blend(averaged, current, step)
        # Reading the loss would make each step wait for the GPU.
        losses.append(value.detach())
        if run.halfway and step == run.steps // 2:
            _save(run.halfway, average.state_dict())
        if step % _CHECKPOINT_EVERY == 0 or step == run.steps:
            _save(
                run.checkpoint,
                {"step": step, "plan": plan} | {name: part.state_dict() for name, part in parts.items()},
            )
            with run.checkpoint.with_suffix(".log").open("a") as log:
                log.write(f"step {step} loss {torch.stack(losses).mean():.4f}\n")
            losses = []
    network.load_state_dict(average.state_dict())
    network.eval()


def tensor(values: ArrayLike) -> Tensor:
    """Float values on the training device; a batch of pictures in the layout that is quickest."""
    result = torch.from_numpy(np.ascontiguousarray(values, np.float32)).to(DEVICE)
    return result.contiguous(memory_format=torch.channels_last) if result.ndim == 4 else result


def convolution(inputs: int, outputs: int, stride: int = 1, kernel: int = 3) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(inplace=True),
    )


def export(network: nn.Module, shape: tuple[int, int, int], file: Path) -> None:
    """Write ONNX that takes pictures of any size. The weights keep their names, for ``load_exported``."""
    file.parent.mkdir(parents=True, exist_ok=True)
    partial = file.with_suffix(".partial")
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            network.eval(),
            (tensor(np.zeros((1, *shape))),),
            str(partial),
            input_names=["input"],
            output_names=["output"],
            dynamic_axes={"input": {2: "rows", 3: "columns"}},
            do_constant_folding=False,
            # The newer exporter renames weights and records the paths of the machine that ran it.
            dynamo=False,
        )
    partial.replace(file)


def load_exported(network: nn.Module, file: Path) -> None:
    graph = onnx.load(file).graph
    stored = {
        weights.name: torch.tensor(onnx.numpy_helper.to_array(weights)) for weights in graph.initializer
    }
    # The exporter stores equal weights once, such as two biases that are only ever added together.
    for node in graph.node:
        if node.op_type == "Identity" and node.input[0] in stored:
            stored[node.output[0]] = stored[node.input[0]]
    counters = {name: count for name, count in network.state_dict().items() if "num_batches" in name}
    network.load_state_dict(stored | counters)


def _floats(network: nn.Module) -> list[Tensor]:
    return [values for values in network.state_dict().values() if values.is_floating_point()]


def _schedule(step: int, steps: int) -> float:
    """A short warm-up, then half a cosine."""
    return min(1.0, step / min(60, steps / 5)) * (0.02 + 0.49 * (1 + math.cos(math.pi * step / steps)))


def _save(file: Path, state: object) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    torch.save(state, file.with_suffix(".partial"))
    file.with_suffix(".partial").replace(file)
