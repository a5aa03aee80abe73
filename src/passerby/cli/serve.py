"""`passerby serve`."""

import logging
from pathlib import Path
from typing import Annotated

import typer

from passerby.cli import messages
from passerby.cli.options import Weights

app = typer.Typer()


@app.command()
def serve(
    node: Annotated[Path, typer.Argument(metavar="NODE.TOML", help="The node's file, which lists its cameras.")],
    setup: Annotated[
        bool, typer.Option("--setup", help="Print a new set-up link, as when the administrator's password is lost.")
    ] = False,
    teacher: Weights = None,
) -> None:
    """Watch live cameras, raise alerts and serve the console."""
    from passerby.live import serving

    log = logging.getLogger("passerby")
    log.setLevel(logging.INFO)
    log.addHandler(handler := logging.StreamHandler())
    handler.setFormatter(logging.Formatter("%(asctime)s %(message)s", "%Y-%m-%d %H:%M:%S"))
    serving.serve(node, teacher=teacher, setup=setup, announce=messages.say)


def demo_live(out: Path, teacher: Path | None) -> None:
    """`passerby demo --live`."""
    from passerby.drawn.live import write_node

    messages.say("This camera is drawn, not filmed. It goes through the same pipeline as a real one.")
    serve(write_node(out), teacher=teacher)
