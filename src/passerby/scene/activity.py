"""The background, and what moves in front of it. Everything here is in pixels of the working picture."""

from collections.abc import Sequence

import cv2
import numpy as np
from numba import njit

from passerby.boxes import Array
from passerby.scene import sway

CELL = 4
"""Activity is measured in squares of this side."""
LEAST_CHANGE = 7.0
"""Grey levels by which a cell must differ from the background, in the calmest part of a scene."""
BACKGROUND_FRAMES = 13
"""A background starts as the median of this many pictures."""
_NOISE_FACTOR = 2.5
_DRIFT_PER_SECOND = 3.0
_SETTLE_SECONDS = 2.0
_FINE = 64
"""The background is kept in steps of 1/64 grey level, so that it can drift slowly in integers."""
_SLACK_PIXELS = 1.0
_GHOST = 0.8
_LOOKS_AFTER_FAILURE = 10
"""A crowd or noise can look like sway, and finding out is slow."""
_JOIN = np.ones((3, 3), np.uint8)


def median_background(lumas: Sequence[Array]) -> Array:
    """The empty scene, from pictures in which each spot is free most of the time."""
    rough = _median(lumas)
    shifts = [sway.offset(luma, rough) if sway.seems_shifted(luma, rough) else None for luma in lumas]
    if all(shift is None for shift in shifts):
        return rough
    return _median([luma if by is None else sway.moved(luma, -by) for luma, by in zip(lumas, shifts, strict=True)])


def _median(lumas: Sequence[Array]) -> Array:
    stack = [luma.copy() for luma in lumas]
    # A selection sort with whole pictures as its elements is several times faster than numpy.median along the stack.
    for first in range(len(stack) // 2 + 1):
        for other in range(first + 1, len(stack)):
            stack[first], stack[other] = cv2.min(stack[first], stack[other]), cv2.max(stack[first], stack[other])
    return stack[len(stack) // 2]


def patches_of(active: Array) -> Array:
    """Boxes round each connected patch of active cells, float32 of shape (N, 4)."""
    joined = cv2.morphologyEx(active, cv2.MORPH_CLOSE, _JOIN, borderType=cv2.BORDER_REPLICATE)
    outlines = cv2.findContours(joined, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    patches = np.array([cv2.boundingRect(outline) for outline in outlines], np.float32).reshape(-1, 4)
    patches[:, 2:] += patches[:, :2]
    return patches * CELL


class Activity:
    """Compares pictures with a background that follows the light.

    `thresholds` holds, for each cell, the mean difference that counts as activity. It is high where leaves, water or
    a burnt-in clock never rest.
    """

    def __init__(self, background: Array, thresholds: Array) -> None:
        self._background = background.astype(np.int16) * np.int16(_FINE)
        self._thresholds = thresholds.astype(np.float32)
        self._still_seconds = np.zeros(thresholds.shape, np.float32)
        self._settled_change = np.zeros(thresholds.shape, np.float32)
        self.difference = np.empty_like(background)
        """128 plus half of the latest picture minus the background."""
        self.change = np.empty(thresholds.shape, np.float32)
        """Mean absolute difference of each cell."""
        self.active = np.empty(thresholds.shape, np.uint8)
        self._steady_thresholds, self._looks_to_wait = self._thresholds, 0

    def follow(self, luma: Array) -> Array:
        """Move the background by whole pixels to where the camera points. Returns the picture, moved by the rest."""
        self._looks_to_wait -= 1
        if self._looks_to_wait > 0 or not sway.seems_shifted(luma, self._background, _FINE):
            return luma
        if (shift := sway.offset(luma, (self._background // _FINE).astype(np.uint8))) is None:
            self._looks_to_wait = _LOOKS_AFTER_FAILURE
            return luma
        luma = sway.moved(luma, shift.round() - shift)
        if (whole := shift.round()).any():
            self._background = sway.moved(self._background, whole)
        if whole.any() or self._thresholds is self._steady_thresholds:
            # No shift fits the whole picture exactly, so sharp edges get some slack.
            steps = cv2.morphologyEx(self._background, cv2.MORPH_GRADIENT, _JOIN)
            slopes = cv2.resize(steps, self.active.shape[::-1], interpolation=cv2.INTER_AREA) / np.float32(2 * _FINE)
            self._thresholds = np.maximum(self._steady_thresholds, LEAST_CHANGE / 2 + _SLACK_PIXELS * slopes)
        return luma

    def compare(self, luma: Array) -> Array:
        """The patches of activity in a picture."""
        if not _compare(luma, self._background, self._thresholds, self.difference, self.change, self.active):
            return np.empty((0, 4), np.float32)
        return patches_of(self.active)

    def adapt(self, luma: Array, seconds: float, occupied: Array) -> None:
        """Move the background towards the picture just compared, except under the `occupied` boxes.

        It drifts everywhere, and takes in at once whatever has changed and then kept still: a parked car, or the
        ground where one stood.
        """
        _adapt(
            luma,
            self._background,
            self.change,
            self.active,
            self._still_seconds,
            self._settled_change,
            occupied,
            seconds,
        )

    def take_in(self, luma: Array, box: Array) -> None:
        """Make what is in and round a box part of the background."""
        x1, y1, x2, y2 = np.maximum(box + 2 * CELL * np.array([-1, -1, 1, 1]), 0).astype(int)
        self._background[y1:y2, x1:x2] = luma[y1:y2, x1:x2].astype(np.int16) * np.int16(_FINE)

    def share_active(self, boxes: Array) -> Array:
        """How much of each box is active."""
        return share_of_cells(self.active, boxes)


@njit(cache=True)
def share_of_cells(cells: Array, boxes: Array) -> Array:
    """The share of each box that lies on non-zero cells."""
    shares = np.zeros(len(boxes), np.float32)
    for index in range(len(boxes)):
        under = cells_under(cells, boxes[index])
        total = 0
        for row in range(under.shape[0]):
            for column in range(under.shape[1]):
                total += under[row, column] != 0
        shares[index] = total / max(under.size, 1)
    return shares


@njit(cache=True)
def cells_under(cells: Array, box: Array) -> Array:
    top, left = max(int(box[1] / CELL), 0), max(int(box[0] / CELL), 0)
    return cells[top : max(int((box[3] + CELL - 1) / CELL), 0), left : max(int((box[2] + CELL - 1) / CELL), 0)]


@njit(cache=True)
def _median_bin(histogram: Array) -> int:
    remaining = histogram.sum() // 2
    for index in range(len(histogram)):
        remaining -= histogram[index]
        if remaining < 0:
            return index
    return 0


@njit(cache=True)
def _follow_exposure(luma: Array, background: Array) -> None:
    """Scale the background by the median ratio of the picture to it, as when a cloud passes or the iris moves."""
    ratios = np.zeros(512, np.int32)
    for y in range(2, luma.shape[0], 11):
        for x in range(2, luma.shape[1], 11):
            ratios[min(int(128 * _FINE * (luma[y, x] + 1.0) / (background[y, x] + _FINE) + 0.5), 511)] += 1
    gain = np.float32(_median_bin(ratios) / 128)
    if abs(gain - 1) > 0.02:
        for y in range(luma.shape[0]):
            for x in range(luma.shape[1]):
                background[y, x] = max(min((background[y, x] + _FINE) * gain - _FINE, 255 * _FINE), 0)


@njit(cache=True)
def _compare(luma: Array, background: Array, thresholds: Array, difference: Array, change: Array, active: Array) -> int:
    _follow_exposure(luma, background)
    sums = np.zeros(luma.shape[1], np.int16)
    levels = np.zeros(256, np.int32)
    for row in range(change.shape[0]):
        sums[:] = 0
        for y in range(row * CELL, (row + 1) * CELL):
            seen, known, out = luma[y], background[y], difference[y]
            for x in range(len(seen)):
                step = np.int16(np.int16(seen[x]) - np.int16(known[x] // _FINE))
                out[x] = 128 + (step >> 1)
                sums[x] += max(step, np.int16(-step))
        for column in range(change.shape[1]):
            x = column * CELL
            change[row, column] = np.float32(sums[x] + sums[x + 1] + sums[x + 2] + sums[x + 3]) / np.float32(CELL**2)
        for column in range(row % 4, change.shape[1], 4):
            levels[min(int(4 * change[row, column]), 255)] += 1
    # Noise rises at dusk. Its measure is capped, since a crowd raises it too.
    floor = np.float32(min(_NOISE_FACTOR * _median_bin(levels) / 4, 2 * LEAST_CHANGE))
    count = 0
    for row in range(change.shape[0]):
        for column in range(change.shape[1]):
            moved = change[row, column] > max(thresholds[row, column], floor)
            active[row, column] = moved
            count += moved
    return count


@njit(cache=True)
def _own_outline(luma: Array, background: Array, active: Array, box: Array) -> float:
    """Along the rim of the activity in a box, how much sharper the picture's edges are than the background's.

    Someone who is there has an outline. A background that has gone stale differs just as much, but has the edge itself.
    """
    rows, columns = active.shape
    seen = known = 1.0
    for row in range(max(int(box[1] / CELL) - 1, 1), min(int(box[3] / CELL) + 2, rows - 1)):
        for column in range(max(int(box[0] / CELL) - 1, 1), min(int(box[2] / CELL) + 2, columns - 1)):
            for down, across in ((0, 1), (1, 0)):
                if active[row, column] != active[row + down, column + across]:
                    y, x = row * CELL + 2 - 2 * down, column * CELL + 2 - 2 * across
                    for _ in range(CELL - 1):
                        ours = (np.int32(luma[y + 2 * down, x + 2 * across]) - np.int32(luma[y, x])) * _FINE
                        theirs = np.int32(background[y + 2 * down, x + 2 * across]) - np.int32(background[y, x])
                        seen += abs(ours) * abs(ours - theirs)
                        known += abs(theirs) * abs(ours - theirs)
                        y, x = y + 2 * down, x + 2 * across
    return seen / known


@njit(cache=True)
def _adapt(
    luma: Array,
    background: Array,
    change: Array,
    active: Array,
    still_seconds: Array,
    settled_change: Array,
    occupied: Array,
    seconds: float,
) -> None:
    drift = min(int(_DRIFT_PER_SECOND * _FINE * seconds) + 1, 255 * _FINE)
    steps = np.full(active.shape, drift, np.int16)
    for box in occupied:
        if _own_outline(luma, background, active, box) > _GHOST:
            cells_under(steps, box)[:] = 0
    row_steps = np.empty(luma.shape[1], np.int16)
    for row in range(active.shape[0]):
        for column in range(active.shape[1]):
            step = steps[row, column]
            if not active[row, column] or not step:
                still_seconds[row, column] = 0
            elif abs(change[row, column] - settled_change[row, column]) > LEAST_CHANGE:
                still_seconds[row, column], settled_change[row, column] = 0, change[row, column]
            else:
                still_seconds[row, column] += seconds
                if still_seconds[row, column] > _SETTLE_SECONDS:
                    step = 255 * _FINE
            for offset in range(CELL):
                row_steps[column * CELL + offset] = step
        for y in range(row * CELL, (row + 1) * CELL):
            seen, known = luma[y], background[y]
            for x in range(len(seen)):
                gap = np.int16(np.int16(seen[x]) * np.int16(_FINE) + np.int16(_FINE // 2) - known[x])
                known[x] += max(min(gap, row_steps[x]), np.int16(-row_steps[x]))
