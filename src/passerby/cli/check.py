"""`passerby check`."""

from pathlib import Path
from typing import Annotated

import typer

import passerby
from passerby.cli import messages
from passerby.cli.options import Folder

app = typer.Typer()


@app.command()
def check(
    folder: Folder,
    labels: Annotated[Path, typer.Argument(metavar="LABELS", help="A table of the real crossings.")],
    all_files: Annotated[
        bool, typer.Option("--all-files", help="Also score videos with no labels, as ones where nobody crosses.")
    ] = False,
) -> None:
    """Score a run against labelled crossings."""
    messages.show_check(passerby.check(folder, labels, all_files=all_files))
