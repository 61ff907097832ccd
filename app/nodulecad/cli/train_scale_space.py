"""Training the scale-space method."""

import typer

commands = typer.Typer()
