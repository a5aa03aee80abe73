"""Labelled pictures, as every trainer takes them: from a boxes.csv, from YOLO text files or from COCO JSON."""

import csv
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

import cv2
import numpy as np

from passerby.boxes import NOBODY, Array
from passerby.errors import LabelError
from passerby.files import Location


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
        return cv2.cvtColor(_picture(self.path, cv2.IMREAD_COLOR), cv2.COLOR_BGR2RGB)

    def grey(self) -> Array:
        return _picture(self.path, cv2.IMREAD_GRAYSCALE)

    def boxes_of(self, label: str) -> Array:
        return self.boxes[np.array([each == label for each in self.labels], bool)]


def _picture(path: Path, mode: int) -> Array:
    if (picture := cv2.imdecode(np.fromfile(path, np.uint8), mode)) is None:
        raise LabelError(f"{path} is damaged or is not a picture; replace it or remove it.")
    return picture


def read_stills(folders: Iterable[Location]) -> list[Still]:
    stills = []
    for folder in map(Path, folders):
        rows: dict[str, list[dict[str, str]]] = {}
        for row in csv.DictReader((folder / "boxes.csv").read_text().splitlines()):
            rows.setdefault(row["image"], []).append(row)
        for name, group in rows.items():
            found = [row for row in group if row["label"]]
            boxes = np.array([[row[k] for k in ("x1", "y1", "x2", "y2")] for row in found], np.float32).reshape(-1, 4)
            labels = tuple(row["label"] for row in found)
            stills.append(Still(folder / "images" / name, boxes, labels, group[0]["split"] != "train"))
    return stills
