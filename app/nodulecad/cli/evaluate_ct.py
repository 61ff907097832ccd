"""Scoring CT marker lists."""

import typer

commands = typer.Typer()
