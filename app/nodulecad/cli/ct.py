"""Calibrating and fusing CT marker lists."""

import typer

commands = typer.Typer()
