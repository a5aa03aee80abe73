"""Where in the picture road users go."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from passerby.boxes import Array, Size, centres, heights
from passerby.scene.band import Band

_MOST_CUT_OFF = 0.01
_MOST_BAND_AREA = 1.05
"""A band is chosen only while it is hardly larger than the ground that people were seen to use."""
_MARGIN = 0.5
"""Body heights added round each person seen."""


@dataclass(frozen=True, slots=True)
class SearchSpace:
    cells: Array
    """A boolean grid over the picture: true where part of a road user may be."""
    band: Band | None = None
    """The straight band that `cells` was drawn from, if the path is straight."""

    @classmethod
    def everywhere(cls, grid: Size) -> Self:
        return cls(np.ones(grid[::-1], bool))

    @classmethod
    def fit(cls, boxes: Array, size: Size, grid: Size, rng: np.random.Generator) -> Self:
        """A band where that cuts nobody off; at bends, junctions and squares, the surroundings of everyone seen."""
        seen = cls.around(boxes, size, grid)
        band = Band.fit(boxes, size, rng)
        if band and band.contains(boxes).mean() >= 1 - _MOST_CUT_OFF:
            rows, columns = np.indices(grid[::-1]) + 0.5
            cells = band.covers(columns * size[0] / grid[0], rows * size[1] / grid[1])
            if cells.sum() <= _MOST_BAND_AREA * seen.cells.sum():
                return cls(cells, band)
        return seen

    @classmethod
    def around(cls, boxes: Array, size: Size, grid: Size) -> Self:
        """The surroundings of everyone seen."""
        return cls(paint(boxes + _MARGIN * heights(boxes)[:, None] * [-1, -1, 1, 1], size, grid))

    def holds(self, boxes: Array, size: Size) -> Array:
        """Which boxes, or windows, of a picture of this size are worth scanning."""
        if self.band:
            return self.band.contains(boxes)
        grid = np.array(self.cells.shape[::-1])
        columns, rows = np.clip(centres(boxes) * grid / size, 0, grid - 1).astype(int).T
        return self.cells[rows, columns]


def paint(boxes: Array, size: Size, grid: Size) -> Array:
    """The cells of a grid over the picture that any of the boxes reaches."""
    cells = np.zeros(grid[::-1], bool)
    for x1, y1, x2, y2 in np.maximum(boxes * np.tile(np.divide(grid, size), 2), 0).tolist():
        cells[int(y1) : int(y2) + 1, int(x1) : int(x2) + 1] = True
    return cells
