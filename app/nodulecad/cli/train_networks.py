"""Training the networks."""

from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from nodulecad.errors import ConfigurationError

commands = typer.Typer()

Data = Annotated[
    Path,
    typer.Argument(
        exists=True, file_okay=False, help="The folder that holds nih/, montgomery/, ct_nodules/."
    ),
]
Out = Annotated[Path, typer.Option(file_okay=False, help="The folder that the weights are written to.")]
Work = Annotated[
    Path, typer.Option(file_okay=False, help="Where checkpoints go. Run the same command again to resume.")
]
Steps = Annotated[int, typer.Option(min=2, help="Training steps.")]
Seed = Annotated[int, typer.Option(min=0)]

_WORK = Path("training-runs")


@commands.command()
def chest(data: Data, out: Out, work: Work = _WORK, steps: Steps = 2400, seed: Seed = 0) -> None:
    """Train the lung segmenter, and the network that recognises a frontal chest."""
    _need_torch()
    from nodulecad.progress import progress
    from nodulecad.training.datasets import read_dataset
    from nodulecad.training.montgomery import read_montgomery
    from nodulecad.training.networks.lungs import label_chests, mean_dice, train_lungs
    from nodulecad.training.networks.view import train_view
    from nodulecad.training.not_chests import side_views
    from nodulecad.training.thumbnails import shrink

    montgomery = read_montgomery(data / "montgomery")
    held_out = montgomery[::5]
    masked = [chest for index, chest in enumerate(montgomery) if index % 5]
    unmasked = [shrink(case.read()) for case in progress(read_dataset(data / "nih", "train"), "Reading")]
    train_lungs(masked, unmasked, out, work, steps, seed)
    typer.echo(f"Dice on {len(held_out)} held-out masks: {mean_dice(held_out, out):.3f}")
    laterals = side_views(data / "dicom" / "ct_lidc_0003")
    train_view(masked + label_chests(unmasked, out), laterals, out, work, steps, seed)


def _need_torch() -> None:
    if not all(map(find_spec, ("torch", "onnx", "safetensors", "huggingface_hub"))):
        raise ConfigurationError(
            "Training a network needs the train extra: pip install '.[train]' in the checkout"
        )
