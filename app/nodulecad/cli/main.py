"""The ``nodulecad`` command."""

import sys
from typing import Annotated

import typer

from nodulecad import RESEARCH_NOTICE, __version__
from nodulecad.cli import (
    backfill,
    backup,
    ct,
    demo,
    detect,
    detect_ct,
    evaluate_ct,
    evaluate_radiograph,
    model,
    operating_points,
    runs,
    scale_space,
    service,
    train_ct,
    train_networks,
    train_scale_space,
)
from nodulecad.errors import NodulecadError

evaluate = typer.Typer(help="Score a detector or a marker list against a reference.", no_args_is_help=True)
evaluate.add_typer(evaluate_radiograph.commands)
evaluate.add_typer(evaluate_ct.commands)

train = typer.Typer(help="Rebuild a shipped model, or fine-tune one.", no_args_is_help=True)
train.add_typer(train_networks.commands)
train.add_typer(train_ct.commands)
train.add_typer(train_scale_space.commands)

# Rich's tracebacks can print local variables, which may hold patient data.
app = typer.Typer(
    help=f"Marks lung nodules in chest radiographs and CT, and ranks those in CT by risk. {RESEARCH_NOTICE}",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.add_typer(service.commands)
app.add_typer(backfill.commands)
app.add_typer(runs.commands)
app.add_typer(runs.runs, name="runs")
app.add_typer(model.commands, name="model")
app.add_typer(backup.commands)
app.add_typer(demo.commands)
app.add_typer(detect.commands)
app.add_typer(detect_ct.commands)
app.add_typer(operating_points.commands)
app.add_typer(ct.commands)
app.add_typer(evaluate, name="evaluate")
app.add_typer(train, name="train")
app.add_typer(scale_space.commands, name="scale-space")


def _print_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"nodulecad {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    """Run the command, and turn an error that the user can mend into one line."""
    try:
        app()
    except (NodulecadError, OSError) as error:
        typer.echo(f"Error: {error}", err=True)
        sys.exit(1)
