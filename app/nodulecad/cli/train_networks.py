"""Training the networks."""

import typer

commands = typer.Typer()
