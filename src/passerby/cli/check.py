"""`passerby check`."""

from pathlib import Path
from typing import Annotated

import typer

import passerby
from passerby.cli import messages
from passerby.cli.options import Folder

app = typer.Typer()

_MOST_INTERVALS = 10


@app.command()
def check(
    folder: Folder,
    labels: Annotated[
        Path, typer.Argument(metavar="LABELS", help="A table of the real crossings, or a hand count by interval.")
    ],
    all_files: Annotated[
        bool, typer.Option("--all-files", help="Also score videos with no labels, as ones where nobody crosses.")
    ] = False,
) -> None:
    """Score a run against labelled crossings or a hand count."""
    from passerby.reporting.check import Check

    result = passerby.check(folder, labels, all_files=all_files)
    shown = result.shown(labels.name)
    messages.table(shown.header[:1], shown.header[1:], shown.rows)
    if isinstance(result, Check):
        for row in result.disagreements:
            where = f"across {row.line} at {row.seconds:.2f} s of {row.file}"
            messages.say(f"{row.fault}: {row.kind} going {row.direction} {where}")
    elif differing := [each for each in result.intervals if each.counted != each.by_hand]:
        messages.say("The largest differences:")
        for each in sorted(differing, key=lambda each: -abs(each.counted - each.by_hand))[:_MOST_INTERVALS]:
            what = f"{each.when}, {each.line}, {each.direction}, {each.kind}"
            messages.say(f"  {what}: {each.by_hand:,} by hand, {each.counted:,} counted")
    for note in result.notes:
        messages.say(note)
