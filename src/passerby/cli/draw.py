"""`passerby draw`."""

import signal
import time
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from passerby.cli import messages
from passerby.cli.options import Camera

app = typer.Typer()


@app.command()
def draw(
    path: Annotated[Path, typer.Argument(metavar="PATH|DIR", help="Footage, or the output folder of a run.")],
    site: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The site file to edit. [default: site.toml, in DIR or here]")
    ] = None,
    camera: Camera = None,
    port: Annotated[
        int, typer.Option(metavar="N", min=0, max=65535, show_default=False, help="[default: any that is free]")
    ] = 0,
    browser: Annotated[bool, typer.Option(help="Open the page, as well as print its address.")] = True,
) -> None:
    """Draw lines and zones on the picture, and review the counts."""
    from passerby.editor.local import draw

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with draw(path, site=site, camera=camera, port=port) as page, suppress(KeyboardInterrupt):
        for note in page.notes:
            messages.warn(note)
        messages.say(f"Editing {page.site_file} at {page.url}")
        messages.say("Press Ctrl-C when you have finished.")
        if browser:
            page.open()
        while True:
            time.sleep(60)
