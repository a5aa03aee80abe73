"""The arithmetic of a deformable part model: filter responses, and the distance transform that places parts."""

import numpy as np
from numba import njit
from numpy.lib.stride_tricks import sliding_window_view

from passerby.boxes import Array

REACH = 4
"""A part shifts by at most this many of its cells along each axis."""
_BAND = 768
"""Cells in one matrix product: few enough for its operands to stay in the processor's cache."""


class Bank:
    """Filters of one size, applied together."""

    def __init__(self, filters: Array) -> None:
        """`filters` has shape (F, rows, columns, channels + 1). The last channel weighs cells outside the picture."""
        self._count, self._rows, self._columns, self._depth = filters.shape
        self._matrix = filters.transpose(1, 0, 2, 3).reshape(self._rows * self._count, -1).copy()
        self._outside = filters[..., -1].sum(axis=(1, 2))

    def respond(self, features: Array, before: int, shape: tuple[int, int]) -> Array:
        """Shape (F, *shape), where [f, y, x] is filter f with its corner on `features[y - before, x - before]`.

        Padding costs no products: every response starts as that to padding alone, and each real cell makes up the
        difference. A run of cells is one vector, so a single product applies every row of every filter.
        """
        height, width, _ = features.shape
        responses = np.empty((self._count, *shape), np.float32)
        responses[:] = self._outside[:, None, None]
        spill = self._columns - 1
        wide = np.zeros((height, width + 2 * spill, self._depth), np.float32)
        wide[:, spill : spill + width, :-1], wide[:, spill : spill + width, -1] = features, -1
        runs = sliding_window_view(wide.reshape(height, -1), self._matrix.shape[1], axis=1)[:, :: self._depth]
        runs = runs[:, max(spill - before, 0) : shape[1] + spill - before]
        step = max(_BAND // runs.shape[1], 1)
        for top in range(0, height, step):
            products = self._matrix @ np.ascontiguousarray(runs[top : top + step]).reshape(-1, runs.shape[2]).T
            products = products.reshape(self._rows, self._count, -1, runs.shape[1])
            _add_rows(products, before + top, max(before - spill, 0), responses)
        return responses


@njit(cache=True, fastmath=True)
def _add_rows(products: Array, top: int, left: int, responses: Array) -> None:
    rows, count, height, width = products.shape
    for index in range(count):
        for row in range(rows):
            for y in range(max(row - top, 0), min(height, responses.shape[1] + row - top)):
                source, target = products[row, index, y], responses[index, top + y - row, left:]
                for x in range(width):
                    target[x] += source[x]


@njit(cache=True, fastmath=True)
def add_parts(scores: Array, responses: Array, anchors: Array, springs: Array) -> None:
    """Add each part's best response, less the cost of its shift, to the score of every place of the root.

    For `scores[y, x]`, a part at rest answers at 2 * (x, y) + anchor + REACH. This is the distance transform, down and
    then across, taken only on the rows that some root asks for. `best_shifts` finds the argmax for the few that pass.
    """
    rows, columns = scores.shape
    width = 2 * columns + 2 * REACH
    down, across = np.empty(rows * width, np.float32), np.empty(rows * width - 2 * REACH, np.float32)
    costs = np.empty((2, 2 * REACH + 1), np.float32)
    for part in range(len(anchors)):
        for step in range(2 * REACH + 1):
            for axis in range(2):
                shift = step - REACH
                costs[axis, step] = (springs[part, 2 * axis] * shift + springs[part, 2 * axis + 1]) * shift
        stride, plane = responses.shape[2], responses[part].ravel()
        for y in range(rows):
            start = (2 * y + anchors[part, 1]) * stride + anchors[part, 0]
            _best_of(plane[start:], stride, costs[1], down[y * width : (y + 1) * width])
        _best_of(down, 1, costs[0], across)
        for y in range(rows):
            for x in range(columns):
                scores[y, x] += across[np.uint64(y * width + 2 * x)]


@njit(cache=True, fastmath=True)
def _best_of(values: Array, stride: int, costs: Array, best: Array) -> None:
    for at in range(len(best)):
        most = values[at] - costs[0]
        for step in range(1, 2 * REACH + 1):
            most = max(most, values[np.uint64(at + step * stride)] - costs[step])
        best[at] = most


@njit(cache=True)
def best_shifts(places: Array, responses: Array, anchors: Array, springs: Array) -> Array:
    """δx and δy of every part, shape (N, P, 2), for roots at the x and y of `places`."""
    shifts = np.zeros((len(places), len(anchors), 2), np.int64)
    for index in range(len(places)):
        for part in range(len(anchors)):
            x, y = 2 * places[index, 0] + anchors[part, 0] + REACH, 2 * places[index, 1] + anchors[part, 1] + REACH
            spring, best = springs[part], -np.inf
            for dy in range(-REACH, REACH + 1):
                for dx in range(-REACH, REACH + 1):
                    cost = (spring[0] * dx + spring[1]) * dx + (spring[2] * dy + spring[3]) * dy
                    if responses[part, y + dy, x + dx] - cost > best:
                        best = responses[part, y + dy, x + dx] - cost
                        shifts[index, part, 0], shifts[index, part, 1] = dx, dy
    return shifts
