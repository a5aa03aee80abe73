"""The moving silhouettes of a frame, and the sweeps for people who could have made them. All in the frame's pixels."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

import cv2
import numpy as np
from numba import njit

from passerby.boxes import Array, Size
from passerby.detect.sweep import LEAST_HEIGHT, SLIMNESS, STEP, Sweep
from passerby.scene.activity import CELL, patches_of, share_of_cells
from passerby.scene.perspective import Perspective
from passerby.scene.space import paint
from passerby.scene.view import Look

TOLERANCE = 1.22
"""How much taller or shorter than the perspective says someone may be."""
MOVING = 0.4
"""The least share of a moving person's box that lies on active cells."""


@dataclass(frozen=True, slots=True)
class Silhouettes:
    cells: Array
    """uint8: the gate's active cells."""
    to_working: Array

    @classmethod
    def of(cls, look: Look) -> Self:
        """Those in the look's regions."""
        rows, columns = look.luma.shape
        inside = paint(look.regions[:, :4] - (0, 0, 1, 1), (columns, rows), (columns // CELL, rows // CELL))
        return cls(look.active * inside, np.tile(np.divide((columns, rows), look.frame.size), 2).astype(np.float32))

    def boxes(self) -> Array:
        return patches_of(self.cells) / self.to_working

    def shares(self, boxes: Array) -> Array:
        """How much of each box moves."""
        return share_of_cells(self.cells, boxes * self.to_working)

    def own_shares(self, boxes: Array) -> Array:
        """How much of each box moves and lies in no box before it."""
        cells, shares = self.cells.copy(), np.zeros(len(boxes))
        for index, (x1, y1, x2, y2) in enumerate(np.maximum(boxes * self.to_working / CELL + 0.5, 0).astype(int)):
            under = cells[y1:y2, x1:x2]
            shares[index] = np.count_nonzero(under) / max(under.size, 1)
            under[:] = 0
        return shares

    def without(self, boxes: Array) -> Self:
        """What these people leave unexplained."""
        size = self.cells.shape[1] * CELL, self.cells.shape[0] * CELL
        return replace(self, cells=self.cells * ~paint(boxes * self.to_working, size, self.cells.shape[::-1]))

    def narrowed(self, sweeps: Iterable[Sweep]) -> list[Sweep]:
        """The parts of the sweeps in which a person would be moving."""
        sums, found = cv2.integral(self.cells), []
        across, down = (self.to_working[:2] / CELL).tolist()
        for height, left, top, right, bottom in sweeps:
            x, y = round(left * across), round(top * down)
            places = np.empty((round(bottom * down) - y + 1, round(right * across) - x + 1), np.uint8)
            if _standing(sums, x, y, max(round(SLIMNESS / 2 * height * across), 1), round(height * down), places):
                same: list[Sweep] = []
                for box in (patches_of(places) / CELL + (x, y, x - 1, y - 1)).tolist():
                    _join(same, Sweep(height, box[0] / across, box[1] / down, box[2] / across, box[3] / down))
                found += same
        return found


def ladder(least: float, most: float) -> list[float]:
    """The heights to try between two."""
    first, last = math.ceil(math.log(max(least, LEAST_HEIGHT), STEP)), math.floor(math.log(max(most, 1), STEP))
    return [STEP**index for index in range(first, last + 1)]


def allowed(perspective: Perspective, size: Size) -> list[Sweep]:
    """For each height, the rows in which the perspective allows it. People may reach beyond the picture."""
    # A tenth of the people who were measured stood beyond the perspective's smallest.
    rows = np.arange(2.0 * size[1])
    expected = np.maximum(perspective.intercept + perspective.slope * rows, 0.85 * perspective.smallest)
    sweeps = []
    for height in ladder(expected[0] / TOLERANCE, min(expected[-1] * TOLERANCE, 1.5 * size[1])):
        first, last = np.searchsorted(expected, (height / TOLERANCE, height * TOLERANCE)).tolist()
        # Seen from eye level, everyone's feet are on nearly the same row, and a stride moves them more than distance.
        top, bottom = max(first - 0.06 * height, 0.85 * height), min(last + 0.06 * height, size[1] + 0.3 * height)
        if top <= bottom:
            sweeps.append(Sweep(height, 0.05 * height, top, size[0] - 0.05 * height, bottom))
    return [sweep for sweep in sweeps if sweep.left <= sweep.right]


def on_silhouette(box: list[float], least: float, most: float) -> list[Sweep]:
    """People from `least` to `most` times as tall as a silhouette, who would cover it or stand in it."""
    left, top, right, bottom = box
    sweeps = []
    for height in ladder(least * (bottom - top), most * (bottom - top)):
        feet, slack = sorted((top + height, bottom)), 0.05 * height
        sweeps.append(Sweep(height, left, feet[0] - slack, right, feet[1] + slack))
    return sweeps


def _join(sweeps: list[Sweep], new: Sweep) -> None:
    """Add a sweep, as part of another where one patch would be smaller than two."""
    for index, old in enumerate(sweeps):
        both = Sweep(new.height, *map(min, old[1:3], new[1:3]), *map(max, old[3:], new[3:]))
        if _cost(both) <= _cost(old) + _cost(new):
            del sweeps[index]
            return _join(sweeps, both)
    return sweeps.append(new)


def _cost(sweep: Sweep) -> float:
    return (sweep.right - sweep.left + 0.7 * sweep.height) * (sweep.bottom - sweep.top + 1.4 * sweep.height)


@njit(cache=True)
def _standing(sums: Array, left: int, top: int, half_width: int, height: int, places: Array) -> int:
    """Mark the corners of cells, from (left, top) on, at which the feet of a moving person could be."""
    rows, columns, count = sums.shape[0] - 1, sums.shape[1] - 1, 0
    for row in range(places.shape[0]):
        feet = top + row
        y1, y2 = min(max(feet - height, 0), rows), min(max(feet, 0), rows)
        chest = min(max(feet - height + (height + 2) // 3, 0), rows)
        for column in range(places.shape[1]):
            x1, x2 = min(max(left + column - half_width, 0), columns), min(max(left + column + half_width, 0), columns)
            above = sums[y1, x2] - sums[y1, x1]
            body, head = sums[y2, x2] - sums[y2, x1] - above, sums[chest, x2] - sums[chest, x1] - above
            # Legs may be behind something, but a box with nothing moving at the top is in the wrong place.
            moves = body > MOVING * (x2 - x1) * (y2 - y1) and head > 0.75 * MOVING * (x2 - x1) * (chest - y1)
            places[row, column] = moves
            count += moves
    return count
