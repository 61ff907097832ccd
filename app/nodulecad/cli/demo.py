"""The demo."""

import sys
from contextlib import suppress

import typer

from nodulecad import RESEARCH_NOTICE

commands = typer.Typer()


@commands.command()
def demo() -> None:
    """Send a real radiograph through a throwaway service, and show what comes back."""
    from nodulecad.demo.round_trip import round_trip

    typer.echo("Starting the service and a stand-in PACS, and sending a chest radiograph by C-STORE...")
    with round_trip() as trip:
        uid, markers = trip.document["study_uid"], trip.document["markers"]
        typer.echo(f"The PACS received a report ({trip.report_class}) after {trip.seconds:.2f} s.")
        typer.echo(f"GET /studies/{uid}/markers: {trip.document['status']}\n")
        if markers is None:
            typer.echo(f"The image was not analysed: {trip.document['inputs'][0]['reason']}")
            raise typer.Exit(1)
        typer.echo(f"{'side':<6}{'x':>7}{'y':>7}{'diameter (px)':>15}{'score':>7}")
        for m in markers:
            typer.echo(
                f"{m['side']:<6}{m['x']:>7.0f}{m['y']:>7.0f}{m['diameter_px']:>15.0f}{m['score']:>7.2f}"
            )
        typer.echo(f"\n{len(markers)} markers. {RESEARCH_NOTICE}")
        if sys.stdin.isatty() and sys.stdout.isatty():
            with suppress(EOFError, KeyboardInterrupt):
                input(f"\nSee them on the image at {trip.url}/#/study/{uid}\nPress Enter to stop. ")
