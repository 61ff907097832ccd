"""Training the networks."""

from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from nodulecad.cli.options import Out
from nodulecad.errors import ConfigurationError
from nodulecad.radiograph.markers import Method

commands = typer.Typer()

Data = Annotated[
    Path,
    typer.Argument(
        exists=True, file_okay=False, help="The folder that holds nih/, montgomery/, ct_nodules/."
    ),
]
Large = Annotated[
    Path | None,
    typer.Option(exists=True, file_okay=False, help="The folder that holds nih_more/, hannover/, ct_scans/."),
]
Work = Annotated[
    Path,
    typer.Option(
        file_okay=False, help="For prepared images and checkpoints. Run the command again to resume."
    ),
]
Steps = Annotated[int, typer.Option(min=2, help="Training steps.")]
Seed = Annotated[int, typer.Option(min=0)]
Start = Annotated[
    Path | None, typer.Option(exists=True, file_okay=False, help="Go on from the network in this folder.")
]

_WORK = Path("training-runs")


@commands.command()
def chest(
    data: Data, out: Out, large: Large = None, work: Work = _WORK, steps: Steps = 2400, seed: Seed = 0
) -> None:
    """Train the lung segmenter, and then the network that recognises a frontal chest."""
    need_torch()
    from nodulecad.datasets import read_dataset
    from nodulecad.progress import progress
    from nodulecad.training.radiograph.montgomery import read_montgomery
    from nodulecad.training.radiograph.networks.lungs import mean_dice, train_lungs
    from nodulecad.training.radiograph.thumbnails import shrink

    montgomery = read_montgomery(data / "montgomery")
    held_out = montgomery[::5]
    masked = [chest for index, chest in enumerate(montgomery) if index % 5]
    unmasked = [shrink(case.read()) for case in progress(read_dataset(data / "nih", "train"), "Reading")]
    train_lungs(masked, unmasked, out, work, steps, seed)
    typer.echo(f"Dice on {len(held_out)} held-out masks: {mean_dice(held_out, out):.3f}")
    view(data, out, large, work, steps, seed)


@commands.command()
def view(
    data: Data, out: Out, large: Large = None, work: Work = _WORK, steps: Steps = 2000, seed: Seed = 0
) -> None:
    """Train only the network that recognises a frontal chest."""
    need_torch()
    from nodulecad.training.radiograph.networks.view import train_view
    from nodulecad.training.radiograph.shipped import view_pictures

    out.mkdir(parents=True, exist_ok=True)
    train_view(*view_pictures(data, large, out, work), out, work, steps, seed)
    typer.echo(f"Wrote the view network to {out}")


@commands.command()
def network(
    data: Data,
    out: Out,
    large: Large = None,
    start: Start = None,
    work: Work = _WORK,
    steps: Steps = 6400,
    batch: Annotated[int, typer.Option(min=2, help="Images in each step.")] = 8,
    seed: Seed = 0,
) -> None:
    """Train the lesion networks, or from --start the search alone, and measure the operating points."""
    need_torch()
    from nodulecad.datasets import read_dataset
    from nodulecad.model_files import model_file
    from nodulecad.training.radiograph.networks import lesions
    from nodulecad.training.radiograph.networks.publishing import FLOAT_FILE
    from nodulecad.training.radiograph.shipped import lesion_fields
    from nodulecad.training.radiograph.simulation import NoduleSimulator
    from nodulecad.training.radiograph.thresholds import measure_operating_points

    out.mkdir(parents=True, exist_ok=True)
    fields, simulator = lesion_fields(data, large, out, work), NoduleSimulator(data / "ct_nodules")
    plan = lesions.Plan(steps=steps, batch=batch, seed=seed)
    weights = start and model_file(FLOAT_FILE, start)
    lesions.train_lesions(fields, simulator, weights, out, work, plan)
    measure_operating_points(Method.NETWORK, read_dataset(data / "nih", "calibration"), out)
    typer.echo(f"Wrote the network and its operating points to {out}")


@commands.command()
def fine_tune(
    dataset: Annotated[Path, typer.Argument(exists=True, help="Your images with a CSV file of boxes.")],
    out: Out,
    ct_nodules: Annotated[
        Path | None,
        typer.Option(exists=True, file_okay=False, help="CT nodules to simulate from, beside drawn shapes."),
    ] = None,
    start: Start = None,
    work: Annotated[
        Path | None, typer.Option(file_okay=False, help="Where checkpoints go; by default in --out.")
    ] = None,
    steps: Steps = 600,
    seed: Seed = 0,
) -> None:
    """Adapt the network to a site's own images. Point MODELS_DIR, or --models, at the result."""
    need_torch()
    from nodulecad.datasets import read_dataset
    from nodulecad.model_files import model_file
    from nodulecad.training.radiograph.fields import read_fields
    from nodulecad.training.radiograph.networks import lesions
    from nodulecad.training.radiograph.networks.publishing import FLOAT_FILE
    from nodulecad.training.radiograph.simulation import NoduleSimulator
    from nodulecad.training.radiograph.thresholds import measure_operating_points, set_aside_normals

    training, normals = set_aside_normals(read_dataset(dataset))
    fields = read_fields(training, start)
    boxed = sum(bool(len(field.lesions)) for field in fields)
    typer.echo(
        f"Training on {len(fields)} images, {boxed} with boxes; {len(normals)} normal ones set the thresholds"
    )
    weights = model_file(FLOAT_FILE, start)
    plan = lesions.Plan(steps=steps, batch=4, seed=seed)
    lesions.train_lesions(fields, NoduleSimulator(ct_nodules), weights, out, work or out / "work", plan)
    measure_operating_points(Method.NETWORK, normals, out)
    typer.echo(f"Wrote the network and its operating points to {out}")


def need_torch() -> None:
    if not all(map(find_spec, ("torch", "onnx", "safetensors", "huggingface_hub"))):
        raise ConfigurationError(
            "Training a network needs the train extra: pip install '.[train]' in the checkout"
        )
