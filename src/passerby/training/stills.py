"""Labelled pictures, as every trainer takes them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from passerby.boxes import NOBODY, Array
from passerby.errors import LabelError
from passerby.files import Location
from passerby.training.stills_formats import Entry, entries_in, read_picture

HELD_BACK = 0.15


@dataclass(frozen=True, slots=True, eq=False)
class Still:
    path: Path
    boxes: Array
    """float32, shape (N, 4)."""
    labels: tuple[str, ...]
    """One for each box, in lower case."""
    held_back: bool
    """Whether it is kept out of training, to be reported on."""
    unsure: Array = field(default_factory=NOBODY.copy)
    """Boxes, such as those round a crowd, that are neither examples nor background."""

    def rgb(self) -> Array:
        return read_picture(self.path, colour=True)

    def grey(self) -> Array:
        return read_picture(self.path)

    def boxes_of(self, label: str) -> Array:
        return self.boxes[np.array([each == label for each in self.labels], bool)]


def read_stills(folders: Iterable[Location]) -> list[Still]:
    """The pictures of folders that are labelled by a boxes.csv, COCO JSON or YOLO text; or of one CSV or JSON file.

    Those in a folder's test or validation split are held back. Where it has none, 15% are, always the same ones.
    """
    stills: dict[Path, Still] = {}
    for place in map(Path, folders):
        entries = sorted(entries_in(place), key=lambda entry: entry.path)
        if not entries:
            raise LabelError(f"{place} holds no labelled pictures; give it a boxes.csv, COCO JSON or YOLO text files.")
        for entry, held_back in zip(entries, _held_back(entries), strict=True):
            boxes, unsure = (np.array(some, np.float32).reshape(-1, 4) for some in (entry.boxes, entry.unsure))
            stills.setdefault(entry.path.resolve(), Still(entry.path, boxes, tuple(entry.labels), held_back, unsure))
    return list(stills.values())


def _held_back(entries: Sequence[Entry]) -> list[bool]:
    given = [entry.held_back for entry in entries]
    if any(given):
        return given
    # Pictures with boxes and without are drawn apart, so that both sides get their share of each.
    rng, drawn = np.random.default_rng(0), np.zeros(len(entries), bool)
    labelled = np.array([bool(entry.boxes) for entry in entries])
    for group in map(np.flatnonzero, (labelled, ~labelled)):
        drawn[rng.permutation(group)[: round(HELD_BACK * len(group))]] = True
    return drawn.tolist()
