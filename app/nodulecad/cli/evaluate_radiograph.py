"""Scoring a radiograph method on a data set."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from nodulecad.errors import InvalidInputError
from nodulecad.evaluation.boxes import HitRule
from nodulecad.radiograph.markers import LungSegmenter, Method

commands = typer.Typer()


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


@commands.command()
def radiograph(
    dataset: Dataset,
    method: Annotated[Method, typer.Option(help="The detector.")] = Method.DEFAULT,
    models: Models = None,
    lungs: LungsOption = LungSegmenter.LEARNED,
    split: Split = None,
    rule: Annotated[
        HitRule, typer.Option(help="A hit is a marker with its centre in the box, or with any overlap.")
    ] = HitRule.CENTRE,
    as_json: AsJson = False,
    plot: Plot = None,
) -> None:
    """Run a detector on a data set, and print its FROC figures with bootstrap intervals.

    A skipped or unreadable image counts as a miss. The exit status is 1 if any was unreadable.
    """
    from nodulecad.evaluation.plots import plot_curves
    from nodulecad.evaluation.radiograph_report import report
    from nodulecad.evaluation.radiographs import match
    from nodulecad.training.datasets import read_validation_cases
    from nodulecad.training.marking import mark_cases

    cases = read_validation_cases(dataset, split)
    if not any(box.is_nodule for case in cases for box in case.boxes):
        raise InvalidInputError("These images have no box of 60 mm or less, so there is no sensitivity")
    marking = mark_cases(cases, method, models, lungs)
    figures = report(marking.images, rule)

    for status, reasons in (("Skipped", marking.skipped), ("Failed", marking.failed)):
        for name, reason in reasons.items():
            typer.echo(f"{status} {name}: {reason}", err=True)
    if as_json:
        run = {
            "model": marking.model,
            "cross_validated": marking.cross_validated,
            "skipped": len(marking.skipped),
            "failed": len(marking.failed),
        }
        details = asdict(figures)
        typer.echo(json.dumps(details.pop("main") | run | details, indent=2))
    else:
        typer.echo(
            f"Model {marking.model}: {len(marking.skipped)} images skipped, {len(marking.failed)} failed"
        )
        if marking.cross_validated:
            typer.echo(
                f"Cross-validated: {marking.cross_validated} of the images trained the scale-space weights, "
                "so each was scored by the fold that left its patient out"
            )
        typer.echo(figures)
    if plot:
        curves = {"False marks on all images": match(marking.images, rule, all_images=True)}
        if figures.normal_images:
            curves = {"False marks on normal images": match(marking.images, rule)} | curves
        plot_curves(plot, curves, summaries={next(iter(curves)): figures.main})
    if marking.failed:
        raise typer.Exit(1)
