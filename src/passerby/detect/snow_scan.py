"""Local SMQT features and the split-up SNoW cascade: Nilsson, Nordberg and Claesson (2007), Face Detection Using Local
SMQT Features and Split up SNoW Classifier.
"""

from dataclasses import dataclass

import numpy as np
from numba import njit

from passerby.boxes import Array
from passerby.scene.band import WINDOW

SIDE = WINDOW - 2
"""Of the square of sites in a window: the pixels whose whole 3×3 neighbourhood lies within it."""
SITES, CODES = SIDE**2, 512


@dataclass(frozen=True, slots=True)
class Cascade:
    sites: Array
    """int64, shape (900,): the sites, numbered row by row, in the order in which they are summed."""
    table: Array
    """int16, shape (900, 512): the weight of each code, in that order of sites."""
    ends: Array
    """int64: after how many sites each stage ends."""
    floors: Array
    """int64: the least running sum that passes each stage."""

    def scan(self, picture: Array, allowed: Array, rectangles: Array) -> tuple[Array, int]:
        """Rows of left, top and sum for the windows that pass, and how many windows were tried.

        A window is tried once if its top left corner lies in any of the `rectangles` and is true in `allowed`.
        """
        return _scan(picture, allowed, rectangles, self.sites, self.table, self.ends, self.floors)


def smqt(picture: Array) -> Array:
    """A 9-bit code for each inner pixel of a uint8 picture: which of its neighbourhood lie above their mean."""
    codes = np.empty(picture.shape, np.uint16)
    _transform(np.ascontiguousarray(picture), codes, 0, 0, picture.shape[1] - 2, picture.shape[0] - 2)
    return codes[:-2, :-2]


@njit(cache=True)
def _transform(picture: Array, codes: Array, left: int, top: int, right: int, bottom: int) -> None:
    """Fill a rectangle of `codes`, each from the neighbourhood whose top left pixel is in the same place."""
    for y in range(top, bottom):
        a, b, c = picture[y, left : right + 2], picture[y + 1, left : right + 2], picture[y + 2, left : right + 2]
        out = codes[y, left:right]
        for x in range(len(out)):
            around = a[x], a[x + 1], a[x + 2], b[x], b[x + 1], b[x + 2], c[x], c[x + 1], c[x + 2]
            total = code = np.uint16(0)
            for bit in range(9):
                total = np.uint16(total + around[bit])
            for bit in range(9):
                code = np.uint16(code | (np.uint16(9 * around[bit]) > total) << bit)
            out[x] = code


@njit(cache=True)
def _scan(
    picture: Array, allowed: Array, rectangles: Array, sites: Array, table: Array, ends: Array, floors: Array
) -> tuple[Array, int]:
    codes, done = np.empty(picture.shape, np.uint16), np.zeros(allowed.shape, np.bool_)
    flat, width = codes.ravel(), picture.shape[1]
    found, count, tried = np.empty((allowed.size, 3), np.int32), 0, 0
    columns, sums = np.empty(width, np.uint32), np.empty(width, np.int32)
    for left, top, right, bottom in rectangles:
        _transform(picture, codes, left, top, right + SIDE - 1, bottom + SIDE - 1)
        for y in range(top, bottom):
            alive = 0
            for x in range(left, right):
                columns[alive], sums[alive] = x, 0
                alive += allowed[y, x] and not done[y, x]
                done[y, x] = True
            tried += alive
            # A row's windows go through each stage together, so that one site's weights stay in the nearest cache.
            first = 0
            for stage in range(len(ends)):
                for rank in range(first, ends[stage] if alive else 0):
                    row, weights = flat[(y + sites[rank] // SIDE) * width + sites[rank] % SIDE :], table[rank]
                    for index in range(alive):
                        sums[index] += weights[row[columns[index]]]
                first, before, alive = ends[stage], alive, 0
                for index in range(before):
                    columns[alive], sums[alive] = columns[index], sums[index]
                    alive += sums[index] >= floors[stage]
            for index in range(alive):
                found[count, 0], found[count, 1], found[count, 2] = columns[index], y, sums[index]
                count += 1
    return found[:count].copy(), tried
