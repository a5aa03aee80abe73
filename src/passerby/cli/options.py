"""Arguments that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

Paths = Annotated[list[Path], typer.Argument(metavar="PATH...", help="Videos of one camera, or folders of them.")]
Folder = Annotated[Path, typer.Argument(metavar="DIR", help="The output folder of a run.")]
SiteFile = Annotated[Path | None, typer.Option(metavar="FILE", help="A site file, with lines and a time zone.")]
Out = Annotated[Path, typer.Option(metavar="DIR", help="The folder for all that is known about this camera.")]
Camera = Annotated[
    str | None, typer.Option(metavar="NAME", help="Which camera, where there are several. --dry-run lists them.")
]
Weights = Annotated[
    Path | None,
    typer.Option(
        metavar="DIR|FILE",
        help="A folder with the teacher's model.safetensors, to download nothing; or a YOLO export, FILE.onnx.",
    ),
]
