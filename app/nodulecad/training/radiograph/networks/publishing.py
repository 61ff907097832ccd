"""From trained networks to the files that detection runs: with calibrated scores, and in integers."""

from collections.abc import Iterator, Sequence
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
from torch import nn

from nodulecad.progress import progress
from nodulecad.radiograph.network.close_ups import CLOSE_UP_SHAPE, close_up_planes
from nodulecad.radiograph.network.method import (
    NETWORK_FILE,
    SECOND_LOOK_FILE,
    NetworkMethod,
    say_of_second_look,
)
from nodulecad.radiograph.network.planes import input_planes
from nodulecad.training.fitting import DEVICE, export, tensor
from nodulecad.training.quantising import halve, quantise
from nodulecad.training.radiograph.fields import Field
from nodulecad.training.radiograph.lesion_placing import LesionPlacer
from nodulecad.training.radiograph.networks.lesion_network import LesionNetwork
from nodulecad.training.radiograph.networks.scenes import COLUMNS, ROWS
from nodulecad.training.radiograph.networks.second_look_network import SecondLookNetwork
from nodulecad.training.radiograph.simulation import NoduleSimulator
from nodulecad.training.radiograph.trials import Trial, draw_trials, platt_scaling

FLOAT_FILE = "network.float.onnx"
"""What fine-tuning starts from. Detection runs its quantised copy."""

_SHAPE = (4, ROWS, COLUMNS)
_QUANTISING_SCENES = 32
_QUANTISING_CLOSE_UPS = 200
_TRIALS_PER_FIELD, _MOST_TRIALS = 8, 400
_SECOND_LOOK_WEIGHT = 0.5
"""Of its logit beside the search's. Alone it is the weaker judge, as it does not see the other lung."""


class Publisher:
    """``held_out`` are fields without lesions that neither network was trained on."""

    def __init__(self, held_out: Sequence[Field], simulator: NoduleSimulator, seed: int) -> None:
        self._held_out, self._simulator, self._seed = held_out, simulator, seed

    def lesion_network(self, network: LesionNetwork, out: Path) -> None:
        """Write it as floats and as integers. A second look that lay there belongs to another network."""
        logits, hits = [], []
        with TemporaryDirectory() as folder:
            export(network.to(DEVICE), _SHAPE, Path(folder, NETWORK_FILE))
            for trial in self._trials():
                found, on_lesion = trial.run(NetworkMethod(Path(folder)))
                logits += found.scores.tolist()
                hits += on_lesion.tolist()
        _rescale(network.out, *platt_scaling(logits, hits))
        export(network, _SHAPE, out / FLOAT_FILE)

        rng, examples = np.random.default_rng(self._seed), []
        for field in self._held_out[:_QUANTISING_SCENES]:
            picture, _ = LesionPlacer(*field.at_network_size(), self._simulator).draw(rng, 6, field.lesions)
            examples.append(input_planes(picture, 0))
        (out / SECOND_LOOK_FILE).unlink(missing_ok=True)
        quantise(out / FLOAT_FILE, examples, out / NETWORK_FILE)
        halve(out / FLOAT_FILE)

    def second_look(self, network: SecondLookNetwork, out: Path) -> None:
        """Write it beside the lesion network in ``out``, so that it gives the two networks' joint logit."""
        network.to(DEVICE).eval()
        examples, logits, hits = [], [], []
        for trial in self._trials():
            found, on_lesion = trial.run(NetworkMethod(out))
            # The best candidate always counts, so that a barely trained search gives examples too.
            for row in np.flatnonzero((say_of_second_look(found) > 0) | (np.arange(len(found)) == 0)):
                circle, first = found.circles[row], found.scores[row]
                examples.append(close_up_planes(trial.close_ups(circle), circle, first))
                with torch.no_grad():
                    second = network(tensor(examples[-1][np.newaxis])).item()
                logits.append(first + _SECOND_LOOK_WEIGHT * second)
                hits.append(on_lesion[row])
        slope, intercept = platt_scaling(logits, hits)
        _rescale(network.out, _SECOND_LOOK_WEIGHT * slope, intercept)
        network.first_weight.fill_(slope)
        with TemporaryDirectory() as folder:
            export(network, CLOSE_UP_SHAPE, Path(folder, SECOND_LOOK_FILE))
            quantise(Path(folder, SECOND_LOOK_FILE), examples[:_QUANTISING_CLOSE_UPS], out / SECOND_LOOK_FILE)

    def _trials(self) -> Iterator[Trial]:
        count = min(_MOST_TRIALS, _TRIALS_PER_FIELD * len(self._held_out))
        fields = progress(islice(cycle(self._held_out), count), "Calibrating", count)
        return draw_trials(fields, self._simulator, self._seed)


def _rescale(out: nn.Conv2d, slope: float, intercept: float) -> None:
    """The first output is the logit."""
    with torch.no_grad():
        bias = out.get_parameter("bias")
        out.weight[0] *= slope
        bias[0] = bias[0] * slope + intercept
