"""The job that trains a detector, or the head that tells wheelchair users, and saves it."""

import inspect
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from importlib import import_module
from itertools import chain
from os import PathLike
from pathlib import Path
from tempfile import TemporaryFile
from typing import TYPE_CHECKING, Any

from passerby.archive.folder import HEAD
from passerby.detect.trained import LABELS, Trained, kind_of
from passerby.errors import LabelError, PasserbyError, StoreError
from passerby.files import Location, writing
from passerby.kinds import Kind
from passerby.progress import Progress, silent
from passerby.store import DATABASE
from passerby.tabular import folded
from passerby.training.stills import Still, read_stills

if TYPE_CHECKING:
    from passerby.training.kinds import Example

_USUAL = {"snow": Kind.CYCLIST, "hog": Kind.PEDESTRIAN, "haar": Kind.PEDESTRIAN, "dpm": Kind.WHEELCHAIR}
"""What each method was published for."""
_HELD_BACK_EVERY = 7


@dataclass(frozen=True, slots=True)
class TrainResult:
    path: Path
    label: str
    options: dict[str, Any]
    report: dict[str, Any]
    """How it did on the examples that were held back. Empty if there were none."""


def train(
    method: str,
    folders: Location | Iterable[Location],
    *,
    to: Location | None = None,
    label: str | None = None,
    progress: Progress = silent,
    **options: Any,
) -> TrainResult:
    """Train "snow", "hog", "haar", "dpm" or "kinds" on folders of labelled pictures, and save it in the file `to`.

    `label` says which boxes to learn, and `options` go to the method's trainer. "kinds" also learns from the review
    of an output folder, and is saved in that folder unless `to` is given. Otherwise a new name is chosen.
    """
    if method not in (*_USUAL, "kinds"):
        raise PasserbyError(f"There is no method called {method!r}; choose {', '.join(_USUAL)} or kinds.")
    trainer: Callable[..., Any] = getattr(import_module(f"passerby.training.{method}"), f"train_{method}")
    if unknown := options.keys() - inspect.signature(trainer).parameters.keys():
        raise PasserbyError(f"Training {method} has no option called {min(unknown)!r}; leave it out.")
    places = [Path(folders)] if isinstance(folders, str | PathLike) else [Path(folder) for folder in folders]
    runs = [place for place in places if method == "kinds" and (place / DATABASE).is_file()]
    path = Path(to) if to else runs[0] / HEAD if runs else _unused(method)
    _check_writable(path)
    stills = read_stills(place for place in places if place not in runs)
    if method == "kinds":
        label = _seated_label(stills, label)
        trained = _train_kinds(stills, runs, label, progress, options)
    else:
        label = _label(stills, label, method)
        # Sets that are used together may have different names for one kind.
        namesakes = {name for name, kind in LABELS.items() if kind == LABELS[label] and name != label}
        trained = trainer([still.doubting(namesakes) for still in stills], label=label, progress=progress, **options)
    trained.save(path)
    return TrainResult(path, label, trained.options, {} if trained.report.get("labelled") == 0 else trained.report)


def _unused(method: str) -> Path:
    path, number = Path(f"{method}.{'xml' if method == 'haar' else 'safetensors'}"), 1
    while path.exists():
        path = path.with_stem(f"{method}-{(number := number + 1)}")
    return path


def _check_writable(path: Path) -> None:
    """Before the training, which would otherwise be lost."""
    if path.is_dir():
        raise StoreError(f"{path} is a folder; give --to the name of a file.")
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        TemporaryFile(dir=path.parent).close()


def _label(stills: Sequence[Still], given: str | None, method: str) -> str:
    """The label that was given; or else one of the method's usual kind, or the only one that can be counted."""
    counts = Counter(label for still in stills for label in still.labels)
    countable = [label for label, _ in counts.most_common() if label in LABELS]
    usual = [label for label in countable if LABELS[label] == _USUAL[method]]
    label = folded(given) if given else usual[0] if usual else countable[0] if len(countable) == 1 else None
    if label not in counts or label is None:
        raise _no_such(label, counts)
    if kind_of(label) != Kind.PEDESTRIAN and method in ("hog", "haar"):
        raise LabelError(f"The fusion finds only pedestrians; train snow or dpm for {label!r}.")
    return label


def _seated_label(stills: Sequence[Still], given: str | None) -> str:
    """Every other box teaches what a wheelchair user is not, so a mistaken name would turn the lesson round."""
    counts = Counter(label for still in stills for label in still.labels)
    label = folded(given or Kind.WHEELCHAIR.label)
    if counts and label not in counts and not (given and label == Kind.WHEELCHAIR.label):
        raise _no_such(label, counts, ", or give --label wheelchair if they show no wheelchair user")
    return label


def _no_such(label: str | None, counts: Counter[str], otherwise: str = "") -> LabelError:
    known = ", ".join(f"{name[:40]!r} ({count:,})" for name, count in counts.most_common(12)) or "no boxes"
    cause = f"No box is labelled {label!r}" if label else "It is not clear which boxes to learn"
    return LabelError(f"{cause}; choose with --label among those that the pictures have: {known}{otherwise}.")


def _train_kinds(
    stills: Sequence[Still], runs: Sequence[Path], label: str, progress: Progress, options: dict[str, Any]
) -> Trained:
    from passerby.training.kinds import examples_in, train_kinds

    examples = chain(examples_in(stills, label), *map(_reviewed, runs))
    return train_kinds(examples, sum(len(still.boxes) for still in stills), progress=progress, **options)


def _reviewed(folder: Path) -> Iterator["Example"]:
    from passerby.editor.examples import reviewed_examples
    from passerby.training.kinds import Example

    for picture, box, kind, person in reviewed_examples(folder):
        yield Example(picture, box, kind == Kind.WHEELCHAIR.label, person % _HELD_BACK_EVERY == 0)
