"""A colour signature that tells one road user from another, read straight from the decoder's planes."""

import numpy as np
from numba import njit

from passerby.boxes import Array
from passerby.video.frame import Frame

_STRIPES = 4
LENGTH = 3 * _STRIPES
_LUMA_UNIT, _CHROMA_UNIT = 16.0, 4.0
"""About how much one person's mean colours vary from frame to frame."""


def signatures(frame: Frame, boxes: Array) -> Array:
    """Mean Y, U and V of four stripes down the middle of each box, from shoulders to shins; shape (N, LENGTH)."""
    out = np.empty((len(boxes), LENGTH), np.float32)
    for index, (plane, unit) in enumerate(((frame.y, _LUMA_UNIT), (frame.u, _CHROMA_UNIT), (frame.v, _CHROMA_UNIT))):
        _stripes(plane, boxes, plane.shape[1] / frame.y.shape[1], plane.shape[0] / frame.y.shape[0], unit, out, index)
    return out


@njit(cache=True)
def unlikeness(a: Array, b: Array) -> float:
    """About 0.5 for two sights of one person, and 2 or more for different clothes."""
    total = 0.0
    for index in range(LENGTH):
        total += (a[index] - b[index]) ** 2
    return np.sqrt(total / LENGTH)


@njit("void(Array(u1, 2, 'A', readonly=True), f4[:, :], f8, f8, f8, f4[:, :], i8)", cache=True)
def _stripes(plane: Array, boxes: Array, across: float, down: float, unit: float, out: Array, channel: int) -> None:
    for index in range(len(boxes)):
        x1, y1, x2, y2 = boxes[index]
        reach = min(0.25 * (x2 - x1), 0.09 * (y2 - y1))
        for stripe in range(_STRIPES):
            total = 0
            for line in range(5):
                y = (y1 + (y2 - y1) * (0.12 + 0.7 * (stripe + (line + 0.5) / 5) / _STRIPES)) * down
                row = plane[max(min(int(y), plane.shape[0] - 1), 0)]
                for step in range(-2, 3):
                    total += row[max(min(int(((x1 + x2) / 2 + reach * step / 2) * across), len(row) - 1), 0)]
            out[index, channel * _STRIPES + stripe] = total / 25 / unit
