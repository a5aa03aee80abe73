"""The picture at a series of sizes, for detectors that slide a window of fixed size over it."""

import math
from dataclasses import dataclass

import numpy as np

from passerby.boxes import Array, Size


@dataclass(frozen=True, slots=True)
class Level:
    index: int
    """The picture is resized by `step ** -index`, so a negative level enlarges it."""
    size: Size
    to_picture: Array
    """Multiply a box of this level by this to get it in the picture. Rounding makes it differ between the axes."""


def levels(size: Size, window: Size, step: float, first: int = 0) -> list[Level]:
    """Every level from `first` on that the window fits in. Each size is rounded from the picture's own."""
    found: list[Level] = []
    while True:
        index = first + len(found)
        width, height = (math.floor(side * step**-index + 0.5) for side in size)
        if width < window[0] or height < window[1]:
            return found
        found.append(Level(index, (width, height), np.array([size[0] / width, size[1] / height] * 2, np.float32)))
