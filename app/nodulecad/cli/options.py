"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

from nodulecad.radiograph.markers import LungSegmenter


def check_picture_path(path: Path | None) -> Path | None:
    """Refuse a path that cannot be drawn into before the long work, not after it."""
    if path and path.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise typer.BadParameter("the name must end in .png, .svg or .pdf")
    if path and not path.parent.is_dir():
        raise typer.BadParameter(f"the folder {path.parent} does not exist")
    return path


Dataset = Annotated[
    Path, typer.Argument(help="NIH, NODE21, JSRT, or a folder of images with a CSV file of boxes.")
]
Split = Annotated[
    str | None, typer.Option(help="By default valid if there is such a split, else every image.")
]
Models = Annotated[Path | None, typer.Option(help="A folder of weights that replace the shipped ones.")]
LungsOption = Annotated[LungSegmenter, typer.Option("--lungs", help="What segments the lung fields.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
Plot = Annotated[
    Path | None,
    typer.Option(callback=check_picture_path, help="Draw the FROC curves into this .png, .svg or .pdf file."),
]
Out = Annotated[Path, typer.Option(file_okay=False, help="The folder that the weights are written to.")]
CtNodules = Annotated[
    Path | None,
    typer.Option(
        exists=True,
        file_okay=False,
        help="CT nodules to simulate from. By default ct_nodules/ in or beside the data set, if it is there.",
    ),
]
Simulate = Annotated[bool, typer.Option(help="Add simulated nodules to the training folds.")]


def find_ct_nodules(dataset: Path, given: Path | None) -> Path | None:
    near = (folder / "ct_nodules" for folder in (dataset, dataset.resolve().parent))
    return given or next((folder for folder in near if folder.is_dir()), None)
