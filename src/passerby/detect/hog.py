"""Histograms of oriented gradients with a linear SVM (Dalal and Triggs, 2005).

The descriptor is that of OpenCV's `HOGDescriptor`, value for value, so that its weights serve here and ours there. It
is computed again because OpenCV weighs each pixel anew for each of its four blocks, which takes twice as long.
"""

import math
from collections.abc import Iterable
from dataclasses import replace

import cv2
import numpy as np
from numba import njit

from passerby.boxes import NOBODY, Array, Detections
from passerby.detect.sweep import SLIMNESS, Sweep, Window
from passerby.detect.trained import Trained
from passerby.errors import ModelError

METHOD = "hog"
CELL, _BINS = 8, 9
WINDOW = Window((64, 128), height=96, feet=112, stride=CELL)
SHAPE = 7, 15, 4 * _BINS
"""Of a window's descriptor: blocks across, blocks down, and the values of a block."""

_PLACES = np.arange(2 * CELL)
_VOTES = (
    np.maximum(1 - abs((_PLACES + 0.5) / CELL - 0.5 - np.arange(2)[:, None]), 0) * np.exp(-((_PLACES - CELL) ** 2) / 32)
).astype(np.float32)
"""Along one axis, what each pixel of a block gives to its two cells: interpolation times a Gaussian."""
_ROOTS = np.sqrt(np.arange(256, dtype=np.float32))


class Hog:
    """Scores windows with trained weights, or with those for people that come with OpenCV."""

    def __init__(self, trained: Trained | None = None) -> None:
        if trained is None:
            weights, slimness = np.ravel(cv2.HOGDescriptor.getDefaultPeopleDetector()), np.array([SLIMNESS])
        elif trained.method != METHOD:
            raise ModelError(f"This is a {trained.method} model, where one from `passerby train hog` is needed.")
        else:
            weights, slimness = (trained.arrays.get(name, np.empty(0)) for name in ("weights", "slimness"))
        fits = weights.shape == (math.prod(SHAPE) + 1,) and slimness.shape == (1,)
        if not (fits and np.isfinite(weights).all() and 0 < slimness[0] < 10):
            raise ModelError("The HOG model's weights are damaged; train it again with `passerby train hog`.")
        self._window = replace(WINDOW, slimness=float(slimness[0]))
        self._weights, self._bias = weights[:-1].astype(np.float32).reshape(SHAPE[0], -1), float(weights[-1])

    def margins(self, grid: Array) -> Array:
        """The SVM's score for each window over a picture's `blocks`, shape (across, down). Above 0 is a person."""
        return _margins(grid.reshape(len(grid), -1), self._weights, self._bias)

    def search(self, picture: Array, sweeps: Iterable[Sweep], least: float) -> Detections:
        """The person in every window whose margin is at least `least`. The scores are the margins."""
        boxes, scores = [NOBODY], [np.empty(0, np.float32)]
        for sweep in sweeps:
            patch, shown = self._window.patch(picture, sweep)
            margins = self.margins(blocks(patch))
            if (found := margins >= least).any():
                boxes.append(self._window.people(CELL * np.argwhere(found), patch.shape[::-1], shown))
                scores.append(margins[found])
        return Detections.of(np.concatenate(boxes), np.concatenate(scores))

    def scan(self, picture: Array, least_height: float, least: float = 0.0) -> Detections:
        """The same for the whole picture, with scores from 0 to 1. Small people are enlarged."""
        found = self.search(picture, self._window.everywhere(picture.shape[::-1], least_height), least)
        return replace(found, scores=confidence(found.scores))


def confidence(margins: Array) -> Array:
    """Margins as scores from 0 to 1, with the SVM's threshold at 0.5."""
    return 0.5 + 0.5 * np.tanh(margins)


def blocks(picture: Array) -> Array:
    """The normalised blocks of a grey picture, float32 of shape (across, down, 36). Any 7×15 describe a window."""
    roots = cv2.LUT(cv2.copyMakeBorder(picture, 1, 1, 1, 1, cv2.BORDER_REFLECT_101), _ROOTS)
    return _blocks(roots)


@njit(cache=True, fastmath=True, error_model="numpy")
def _gradients(above: Array, row: Array, below: Array, strengths: Array, angles: Array) -> None:
    """Angles are unsigned, and run from 0 to `_BINS`."""
    for x in range(len(strengths)):
        dx, dy = row[x + 2] - row[x], below[x + 1] - above[x + 1]
        strengths[x] = np.sqrt(dx * dx + dy * dy)
        # A polynomial for the arc tangent from -1 to 1, in bins, which unlike the real one runs on whole vectors.
        ratio = (abs(dy) - abs(dx)) / (abs(dy) + abs(dx) + np.float32(1e-12))
        square = ratio * ratio
        terms = np.float32(-0.92009) + square * (np.float32(0.41901) - square * np.float32(0.11169))
        angle = np.float32(_BINS / 4) + ratio * (np.float32(2.86253) + square * terms)
        angles[x] = np.float32(_BINS) - angle if dx * dy < 0 else angle


@njit(cache=True, fastmath=True, error_model="numpy")
def _blocks(roots: Array) -> Array:
    """The votes are separable, so they are summed down each column of pixels and then across each block."""
    across, down = (roots.shape[1] - 2) // CELL, (roots.shape[0] - 2) // CELL
    width, half = across * CELL, 2 * _BINS
    grid = np.empty((across - 1, down - 1, 2 * half), np.float32)
    strengths, angles = np.empty((CELL, width), np.float32), np.empty((CELL, width), np.float32)
    # Each row of cells is the top of one row of blocks, and the bottom of the row before.
    columns, begun = np.empty((half, width), np.float32), np.zeros((half, width), np.float32)
    for row in range(down):
        for line in range(CELL):
            y = row * CELL + line
            _gradients(roots[y], roots[y + 1], roots[y + 2], strengths[line], angles[line])
        for direction in range(_BINS):
            _vote(strengths, angles, direction, begun, columns)
        for cell in range(2 if row else 0):
            for value in range(half):
                for column in range(across - 1):
                    total = np.float32(0)
                    for x in range(2 * CELL):
                        total += columns[value, column * CELL + x] * _VOTES[cell, x]
                    grid[column, row - 1, cell * half + value] = total
    _normalise(grid.reshape(-1, 2 * half), np.float32(3.6), np.float32(0.2))
    _normalise(grid.reshape(-1, 2 * half), np.float32(1e-3), np.float32(1))
    return grid


@njit(cache=True, fastmath=True, error_model="numpy")
def _vote(strengths: Array, angles: Array, direction: int, begun: Array, columns: Array) -> None:
    """Finish `columns` for the row of blocks that ends with these pixels, and set `begun` for the next."""
    middle, lower = np.float32(direction + 0.5), _BINS + direction
    for cell, value in enumerate((direction, lower)):
        weights, carried, whole = _VOTES[cell], begun[value], columns[value]
        for x in range(len(whole)):
            start, end = np.float32(0), carried[x]
            for line in range(CELL):
                gap = abs(angles[line, x] - middle)
                share = max(np.float32(1) - min(gap, np.float32(_BINS) - gap), np.float32(0)) * strengths[line, x]
                start += share * weights[line]
                end += share * weights[CELL + line]
            carried[x], whole[x] = start, end


@njit(cache=True, fastmath=True, error_model="numpy")
def _normalise(rows: Array, floor: float, most: float) -> None:
    for row in range(len(rows)):
        total = np.float32(0)
        for index in range(SHAPE[2]):
            total += rows[row, index] * rows[row, index]
        gain = np.float32(1) / (np.sqrt(total) + floor)
        for index in range(SHAPE[2]):
            rows[row, index] = min(rows[row, index] * gain, most)


@njit(cache=True, fastmath=True)
def _margins(grid: Array, weights: Array, bias: float) -> Array:
    """Both arrays hold a column of blocks in each row."""
    length = weights.shape[1]
    margins = np.empty((len(grid) - len(weights) + 1, (grid.shape[1] - length) // SHAPE[2] + 1), np.float32)
    for x in range(margins.shape[0]):
        for y in range(margins.shape[1]):
            total = np.float32(bias)
            for column in range(len(weights)):
                seen, wanted = grid[x + column, y * SHAPE[2] :], weights[column]
                for index in range(length):
                    total += seen[index] * wanted[index]
            margins[x, y] = total
    return margins
