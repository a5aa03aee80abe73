"""`passerby train`."""

from pathlib import Path
from typing import Annotated, Any

import typer

import passerby
from passerby.cli import messages

app = typer.Typer(help="Train a detector from labelled pictures.", no_args_is_help=True, rich_markup_mode=None)

Folders = Annotated[
    list[Path], typer.Argument(metavar="DIR...", help="Pictures labelled by a boxes.csv, COCO JSON or YOLO text files.")
]
To = Annotated[Path | None, typer.Option(metavar="FILE", help="Where to save it. [default: named after the method]")]
Label = Annotated[str | None, typer.Option(metavar="NAME", help="Which boxes to learn, such as person or cyclist.")]


@app.command()
def snow(
    folders: Folders,
    to: To = None,
    label: Label = None,
    rounds: Annotated[int, typer.Option(metavar="N", min=0, max=50, help="Of learning from false detections.")] = 5,
) -> None:
    """A SNoW cascade: the fastest detector, for small road users in one view."""
    _train("snow", folders, to=to, label=label, rounds=rounds)


@app.command()
def hog(folders: Folders, to: To = None, label: Label = None) -> None:
    """A HOG detector of pedestrians, for the fusion."""
    _train("hog", folders, to=to, label=label)


@app.command()
def haar(
    folders: Folders,
    to: To = None,
    label: Label = None,
    part: Annotated[str, typer.Option(metavar="lower|upper", help="Which half of the body.")] = "lower",
    positives: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Examples to make by mirroring and jittering the boxes.")
    ] = None,
    stages: Annotated[int, typer.Option(metavar="N", min=1, help="The most that the cascade may have.")] = 20,
) -> None:
    """A Haar cascade for one half of the body, for the fusion."""
    _train("haar", folders, to=to, label=label, part=part, positives=positives, stages=stages)


@app.command()
def dpm(folders: Folders, to: To = None, label: Label = None) -> None:
    """A deformable part model, as for wheelchair users."""
    _train("dpm", folders, to=to, label=label)


@app.command()
def kinds(
    folders: Annotated[
        list[Path], typer.Argument(metavar="DIR...", help="Labelled pictures, or output folders that were reviewed.")
    ],
    to: Annotated[
        Path | None, typer.Option(metavar="FILE", help="[default: kinds.safetensors in the output folder]")
    ] = None,
    label: Annotated[
        str | None, typer.Option(metavar="NAME", help="The boxes that hold wheelchair users. [default: wheelchair]")
    ] = None,
    teacher: Annotated[
        Path | None, typer.Option(metavar="DIR", help="A folder of weights, to download nothing.")
    ] = None,
) -> None:
    """Teach the teacher to tell your site's wheelchair users from everyone else."""
    _train("kinds", folders, to=to, label=label, weights=teacher)


def _train(method: str, folders: list[Path], **options: Any) -> None:
    with messages.progress_bars() as progress:
        result = passerby.train(method, folders, progress=progress, **options)
    if result.report:
        figures = {name: value for name, value in result.report.items() if isinstance(value, int | float)}
        rows = (
            [name.replace("_", " ").capitalize(), f"{value:.3f}" if isinstance(value, float) else f"{value:,}"]
            for name, value in figures.items()
        )
        messages.table([f"Held back ({result.label})"], [""], rows)
    else:
        messages.say("Too few pictures were held back to report on.")
    use = "A run uses the kinds.safetensors that is in its output folder"
    messages.say(f"Saved {result.path}. {use if method == 'kinds' else f'Use it with --detector {result.path}'}.")
