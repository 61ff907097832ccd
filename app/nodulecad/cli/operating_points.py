"""``nodulecad operating-points``."""

from pathlib import Path
from typing import Annotated

import typer

from nodulecad.cli.service import Config
from nodulecad.radiograph.markers import Method

commands = typer.Typer()


@commands.command()
def operating_points(
    out: Annotated[Path, typer.Option(file_okay=False, help="A new folder, for MODELS_DIR or --models.")],
    images: Annotated[
        list[Path] | None, typer.Argument(exists=True, help="Normal radiographs, or folders of them.")
    ] = None,
    read_normal: Annotated[
        bool, typer.Option("--read-normal", help="Take the stored radiographs that readers called normal.")
    ] = False,
    listed: Annotated[
        Path | None,
        typer.Option(
            "--list",
            exists=True,
            dir_okay=False,
            help="Take the stored radiographs whose accession numbers or UIDs are in this file.",
        ),
    ] = None,
    method: Annotated[Method | None, typer.Option(help="By default the service's.")] = None,
    models: Annotated[
        Path | None, typer.Option(help="The weights to measure. By default the service's.")
    ] = None,
    config: Config = None,
) -> None:
    """Set the radiograph operating points from your own normal images."""
    from nodulecad.cli.operating_points_run import run
    from nodulecad.pipeline.models.switching import with_switched_model
    from nodulecad.settings import load_settings

    if not (images or read_normal or listed):
        raise typer.BadParameter("give a folder of normal images, --read-normal or --list")
    if out.exists() and any(out.iterdir()):
        raise typer.BadParameter(
            "the folder must be new or empty, so that you can go back", param_hint="--out"
        )
    given = {name: value for name, value in {"method": method, "models_dir": models}.items() if value}
    settings = with_switched_model(load_settings(config))
    run(settings.model_copy(update=given), images or [], listed, out, read_normal=read_normal)
