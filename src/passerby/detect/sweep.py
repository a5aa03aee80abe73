"""A search for people of one height, and the piece of the picture that a sliding window needs for it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import cv2
import numpy as np

from passerby.boxes import Array, Size
from passerby.detect.pyramid import levels
from passerby.video.frame import resize

SLIMNESS = 0.38
"""The width of a walker's box, in heights."""
STEP = 1.1
"""Between one height and the next."""
LEAST_HEIGHT = 20.0
"""Pixels. Enlarging anyone smaller shows only blur."""


class Sweep(NamedTuple):
    """People `height` pixels tall whose feet are in a rectangle of the picture."""

    height: float
    left: float
    top: float
    right: float
    bottom: float

    @classmethod
    def around(cls, box: Sequence[float], gain: float, reach: float) -> Self:
        """People `gain` times as tall as a box, whose middle is within `reach` of its heights from its own."""
        tall = box[3] - box[1]
        x, y = (box[0] + box[2]) / 2, (box[1] + box[3] + gain * tall) / 2
        return cls(gain * tall, x - reach * tall, y - reach * tall, x + reach * tall, y + reach * tall)


@dataclass(frozen=True, slots=True)
class Window:
    """Where a person stands in a detector's window, in its pixels. They may reach beyond it."""

    size: Size
    height: float
    feet: float
    """The row of their feet. They are midway between its sides."""
    stride: int
    slimness: float = SLIMNESS

    def everywhere(self, size: Size, least_height: float) -> list[Sweep]:
        """Sweeps of a whole picture, for everyone who fits in it and is about `least_height` tall or more."""
        first = round(math.log(max(least_height, LEAST_HEIGHT) / self.height, STEP))
        person = math.ceil(self.slimness * self.height), math.ceil(self.height)
        heights = [self.height * STEP**level.index for level in levels(size, person, STEP, first)]
        return [Sweep(tall, 0.1 * tall, min(tall, size[1]), size[0] - 0.1 * tall, size[1]) for tall in heights]

    def patch(self, picture: Array, sweep: Sweep) -> tuple[Array, Array]:
        """What the window slides over in a sweep, at its own scale; and the box of the picture that this shows."""
        scale = self.height / sweep.height
        steps = (math.ceil(span * scale / self.stride) for span in (sweep.right - sweep.left, sweep.bottom - sweep.top))
        across, down = (self.stride * count for count in steps)
        left = (sweep.left + sweep.right - (across + self.size[0]) / scale) / 2
        top = (sweep.top + sweep.bottom - down / scale) / 2 - self.feet / scale
        size = across + self.size[0], down + self.size[1]
        box = round(left), round(top), round(left + size[0] / scale), round(top + size[1] / scale)
        return cut(picture, box, size), np.array(box, np.float32)

    def people(self, corners: Array, size: Size, shown: Array) -> Array:
        """Boxes in the picture, for windows with these top left corners in a patch of this size."""
        middle, half = self.size[0] / 2, self.slimness * self.height / 2
        boxes = corners[:, [0, 1, 0, 1]] + (middle - half, self.feet - self.height, middle + half, self.feet)
        left, top, right, bottom = shown.tolist()
        gain = (right - left) / size[0], (bottom - top) / size[1]
        return (boxes * (gain * 2) + (left, top, left, top)).astype(np.float32)

    def over(self, person: Array) -> Array:
        """The box that the window covers when it lies on a person's."""
        scale, middle = (person[3] - person[1]) / self.height, (person[0] + person[2]) / 2
        half, top = scale * self.size[0] / 2, person[3] - scale * self.feet
        return np.array([middle - half, top, middle + half, top + scale * self.size[1]])


def cut(picture: Array, box: tuple[int, int, int, int], size: Size) -> Array:
    """A box of a grey picture at another size. Beyond the picture, its edge is repeated."""
    rows, columns = picture.shape
    left, top = min(max(box[0], 0), columns - 1), min(max(box[1], 0), rows - 1)
    part = picture[top : max(box[3], top + 1), left : max(box[2], left + 1)]
    wide, tall = box[2] - box[0] - part.shape[1], box[3] - box[1] - part.shape[0]
    if wide > 0 or tall > 0:
        before, above = min(max(-box[0], 0), wide), min(max(-box[1], 0), tall)
        part = cv2.copyMakeBorder(part, above, tall - above, before, wide - before, cv2.BORDER_REPLICATE)
    return resize(part, size)
