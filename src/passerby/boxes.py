"""Box geometry and the one type for detections.

A box is x1, y1, x2, y2 in pixels of the upright picture, with y pointing down. A size is (width, height).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from passerby.kinds import Kind

Array = NDArray[Any]
Size = tuple[int, int]

MOTION = -1
"""The kind of a sighting that is only a patch of activity, which no detector has explained."""
NOBODY = np.empty((0, 4), np.float32)
CONFIDENT = 0.5
"""The score that starts a track. Weaker detections only continue one."""


@dataclass(frozen=True, slots=True)
class Detections:
    """The road users seen in one frame. A cyclist's box holds both rider and bicycle."""

    boxes: Array
    """float32, shape (N, 4)."""
    scores: Array
    """float32 from 0 to 1, shape (N,)."""
    kinds: Array
    """int64 values of `Kind`, shape (N,)."""

    @classmethod
    def of(cls, boxes: ArrayLike = (), scores: ArrayLike = 1.0, kinds: ArrayLike = Kind.PEDESTRIAN) -> Self:
        """Build detections from lists or arrays. A single score or kind applies to every box."""
        corners = np.array(boxes, np.float32)
        if corners.size and corners.shape[1:] != (4,):
            raise ValueError(f"Boxes must have shape (N, 4), as x1, y1, x2, y2, not {corners.shape}.")
        count = corners.size // 4
        return cls(corners.reshape(count, 4), np.full(count, scores, np.float32), np.full(count, kinds, np.int64))

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """All the detections of several parts."""
        if not parts:
            return cls.of()
        return cls(
            np.concatenate([part.boxes for part in parts]),
            np.concatenate([part.scores for part in parts]),
            np.concatenate([part.kinds for part in parts]),
        )

    def __len__(self) -> int:
        return len(self.boxes)

    def __getitem__(self, which: Array) -> Self:
        return type(self)(self.boxes[which], self.scores[which], self.kinds[which])


def heights(boxes: Array) -> Array:
    return boxes[..., 3] - boxes[..., 1]


def widths(boxes: Array) -> Array:
    return boxes[..., 2] - boxes[..., 0]


def areas(boxes: Array) -> Array:
    return widths(boxes) * heights(boxes)


def centres(boxes: Array) -> Array:
    return (boxes[..., :2] + boxes[..., 2:]) / 2


def clip(boxes: Array, size: Size) -> Array:
    """The part of each box that lies in the picture."""
    return np.minimum(np.maximum(boxes, 0), np.array(size * 2, boxes.dtype))


def touches_edge(boxes: Array, size: Size) -> Array:
    """Which boxes reach the border of the picture, and so may show only part of someone."""
    margin = 1 + 0.03 * heights(boxes)[..., None]
    return ((boxes[..., :2] < margin) | (boxes[..., 2:] > np.array(size) - margin)).any(axis=-1)


def feet(boxes: Array) -> Array:
    """Bottom centres, shape (N, 2): where each road user is."""
    return np.stack([(boxes[..., 0] + boxes[..., 2]) / 2, boxes[..., 3]], axis=-1)


def intersections(a: Array, b: Array) -> Array:
    """Shared area of every pair, shape (len(a), len(b))."""
    sides = np.minimum(a[:, None, 2:], b[None, :, 2:]) - np.maximum(a[:, None, :2], b[None, :, :2])
    return np.maximum(sides, 0).prod(axis=-1)


def iou(a: Array, b: Array) -> Array:
    """Intersection over union of every pair, shape (len(a), len(b))."""
    shared = intersections(a, b)
    return shared / np.maximum(areas(a)[:, None] + areas(b)[None] - shared, 1e-6)


def share_inside(a: Array, b: Array) -> Array:
    """How much of each box of `a` lies within each box of `b`, shape (len(a), len(b))."""
    return intersections(a, b) / np.maximum(areas(a)[:, None], 1e-6)
