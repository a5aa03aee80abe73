"""`passerby report`."""

from pathlib import Path
from typing import Annotated

import typer

import passerby
from passerby.cli import messages

app = typer.Typer()


@app.command()
def report(
    folders: Annotated[list[Path], typer.Argument(metavar="DIR...", help="Output folders. Several are compared.")],
    site: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A site file to count with, from now on. [default: the last]")
    ] = None,
    every: Annotated[
        str, typer.Option(metavar="LENGTH", help="The interval of counts.csv, such as 5min, 1h, 1d, 1w or 1mo.")
    ] = "15min",
    first: Annotated[
        str | None, typer.Option("--from", metavar="DATE", help="The first day, such as 2024-05-06, or a time in it.")
    ] = None,
    last: Annotated[str | None, typer.Option("--to", metavar="DATE", help="The last day, which is included.")] = None,
    weather: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Hourly weather, for the effects of wind, rain and warmth.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Where to write a comparison. [default: comparison.html]")
    ] = None,
) -> None:
    """Count the stored tracks again, and rewrite the report and the tables."""
    result = passerby.report(folders, site=site, every=every, first=first, last=last, weather=weather, out=out)
    for each in result.sites:
        if len(result.sites) > 1:
            messages.say(f"{each.contents.name} ({each.folder})")
        messages.show_totals(each.totals)
        for card in each.contents.cards:
            messages.say(f"{card.title}: {card.value}" + f". {card.remark}." * bool(card.remark))
        if effects := each.contents.weather:
            for fit in effects.fits:
                messages.say(f"\nWeather and {fit.kind} counts at {fit.line}: {fit.why_not}".rstrip())
                for effect in fit.effects:
                    messages.say(f"  {effect.label}: {effect.text}")
            for note in effects.notes:
                messages.say(note)
        if not each.contents.lines:
            messages.say(f"There is no line to count across; draw one with `passerby draw {each.folder}`.")
        messages.say("")
    for note in result.notes:
        messages.say(note)
    messages.say(f"The report is {result.path}.")
