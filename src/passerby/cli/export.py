"""`passerby export`."""

from pathlib import Path
from typing import Annotated

import typer

import passerby
from passerby.cli import messages
from passerby.cli.options import Folder
from passerby.phrases import several

app = typer.Typer()


@app.command()
def export(
    folder: Folder,
    format: Annotated[str, typer.Option(metavar="NAME", help="xlsx, parquet, comptage, video or mot.")],
    to: Annotated[Path, typer.Option(metavar="PATH", help="A file for xlsx and video; otherwise a folder.")],
    start: Annotated[
        str | None,
        typer.Option(metavar="TIME", help="Such as 2024-05-06T08:00. A video shows the busiest minute by default."),
    ] = None,
    end: Annotated[
        str | None, typer.Option(metavar="TIME", help="A day is included. A video lasts a minute by default.")
    ] = None,
    every: Annotated[
        str | None, typer.Option(metavar="15min", help="The length of the intervals in tables of counts.")
    ] = None,
    file: Annotated[
        str | None, typer.Option(metavar="NAME", help="The video to show. --start and --end are then offsets in it.")
    ] = None,
    blur: Annotated[bool, typer.Option(help="Make the people in a video unrecognisable.")] = True,
) -> None:
    """Write a run's counts, tracks or video for other programs."""
    with messages.progress_bars() as progress:
        paths = passerby.export(
            folder, format=format, to=to, start=start, end=end, every=every, file=file, blur=blur, progress=progress
        )
    if len(paths) == 1:
        messages.say(f"Wrote {paths[0]}.")
    else:
        messages.say(f"Wrote {several(len(paths), 'file')} into {paths[0].parent if paths else to}.")
