"""`passerby export`."""

from pathlib import Path
from typing import Annotated

import typer

import passerby
from passerby.cli import messages
from passerby.cli.options import Folder

app = typer.Typer()


@app.command()
def export(
    folder: Folder,
    format: Annotated[str, typer.Option(metavar="mot", help="MOTChallenge text, a file for each video.")],
    to: Annotated[Path, typer.Option(metavar="PATH", help="The folder to write into.")],
) -> None:
    """Write a run's tracks for other tools."""
    messages.say(f"Wrote {messages.several(len(passerby.export(folder, format=format, to=to)), 'file')} into {to}.")
