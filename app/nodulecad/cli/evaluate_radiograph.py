"""Scoring a radiograph method on a data set."""

import typer

commands = typer.Typer()
