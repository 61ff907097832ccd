"""Running the service."""

import typer

commands = typer.Typer()
