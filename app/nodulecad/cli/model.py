"""Showing, comparing and switching the service's model."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from nodulecad.cli.comparison_text import selection_line
from nodulecad.cli.runs import (
    CsvFile,
    DryRun,
    Everything,
    First,
    Last,
    Wait,
    Where,
    follow,
    local_user,
    search_of,
)
from nodulecad.cli.service import Config, open_runtime
from nodulecad.radiograph.markers import LungSegmenter, Method

if TYPE_CHECKING:
    from nodulecad.pipeline.models.choice import ModelChoice
    from nodulecad.pipeline.runtime import Runtime

commands = typer.Typer(
    help="Compare another model on the stored studies, and switch to it.", no_args_is_help=True
)

OtherMethod = Annotated[Method | None, typer.Option(help="For radiographs. By default as now.")]
OtherLungs = Annotated[LungSegmenter | None, typer.Option(help="For radiographs. By default as now.")]
OtherFolder = Annotated[
    Path | None,
    typer.Option(exists=True, file_okay=False, help="A folder whose files replace the shipped models."),
]
Shipped = Annotated[bool, typer.Option("--shipped", help="The shipped files, in place of any folder.")]


@commands.command()
def show(config: Config = None) -> None:
    """Show the model in use, and those before it."""
    from nodulecad.pipeline.models.choice import ModelChoice
    from nodulecad.storage.model_switches import switches

    runtime = open_runtime(config)
    _show_in_use(runtime)
    with runtime.database.reading() as session:
        for each in switches(session):
            model = ModelChoice.model_validate(each.model)
            typer.echo(f"  {each.created_at:%Y-%m-%d %H:%M} UTC, by {each.made_by}: {model}")


@commands.command()
def compare(
    method: OtherMethod = None,
    lungs: OtherLungs = None,
    models: OtherFolder = None,
    shipped: Shipped = False,
    first: First = None,
    last: Last = None,
    where: Where = None,
    everything: Everything = False,
    dry_run: DryRun = False,
    wait: Wait = True,
    csv: CsvFile = None,
    config: Config = None,
) -> None:
    """Have the service run a candidate on stored studies, and show what would change. Nothing does."""
    from nodulecad.pipeline.models.switching import ModelRequest, choose_model
    from nodulecad.pipeline.runs import control

    search = search_of(first, last, where, everything=everything)
    runtime = open_runtime(config)
    typer.echo(selection_line(control.preview(runtime, search, is_comparison=True)))
    if not dry_run:
        model = choose_model(
            runtime, ModelRequest(method=method, lungs=lungs, models_dir=models, shipped=shipped)
        )
        follow(runtime, control.start_comparison(runtime, search, model, local_user()), wait=wait, csv=csv)


@commands.command()
def switch(
    run: Annotated[
        int | None, typer.Option(min=1, max=2**31 - 1, help="This comparison's candidate.")
    ] = None,
    method: OtherMethod = None,
    lungs: OtherLungs = None,
    models: OtherFolder = None,
    shipped: Shipped = False,
    config: Config = None,
) -> None:
    """Have every process analyse with another model from now on. No stored result changes."""
    from nodulecad.pipeline.models.switching import ModelRequest
    from nodulecad.pipeline.runs.control import model_to_switch_to

    runtime = open_runtime(config)
    request = ModelRequest(method=method, lungs=lungs, models_dir=models, shipped=shipped)
    _switch(runtime, model_to_switch_to(runtime, request, run))


@commands.command()
def back(config: Config = None) -> None:
    """Switch to the model that was in use before this one."""
    from nodulecad.pipeline.models.switching import former_model

    runtime = open_runtime(config)
    _switch(runtime, former_model(runtime))


def _switch(runtime: "Runtime", model: "ModelChoice") -> None:
    from nodulecad.pipeline.models.switching import switch_model

    switch_model(runtime, model, local_user())
    _show_in_use(runtime)
    typer.echo("Stored results stay as they are, until 'nodulecad reanalyse'")


def _show_in_use(runtime: "Runtime") -> None:
    from nodulecad.pipeline.models.choice import model_in_use
    from nodulecad.pipeline.models.switching import names_in_use

    with runtime.database.reading() as session:
        model = model_in_use(runtime, session)
    names = names_in_use(runtime, model)
    typer.echo(f"In use: {model} ({names.radiograph}, {names.ct})")
