"""Detecting nodules in files, without a server."""

import typer

commands = typer.Typer()
