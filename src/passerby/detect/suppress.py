"""Greedy non-maximum suppression, for detectors that find each person in many overlapping windows."""

import numpy as np
from numba import njit

from passerby.boxes import Array, Detections
from passerby.detect.overlap import area, shared_area


def leaders(found: Detections, overlap: float = 0.3, covered: float = 1.0) -> Array:
    """For each detection, the index of the one that suppresses it, or its own if it is kept.

    A box gives way to a better one when their IoU exceeds `overlap`, or the better covers more than `covered` of it.
    """
    boxes = np.ascontiguousarray(found.boxes, np.float32)
    return _leaders(boxes, np.argsort(-found.scores, kind="stable"), float(overlap), float(covered))


def survivors(found: Detections, overlap: float = 0.3, covered: float = 1.0) -> Array:
    """The indices of the detections that are kept, best first."""
    kept = np.flatnonzero(leaders(found, overlap, covered) == np.arange(len(found)))
    return kept[np.argsort(-found.scores[kept], kind="stable")]


def suppress(found: Detections, overlap: float = 0.3, covered: float = 1.0) -> Detections:
    """The detections that are kept, best first."""
    return found[survivors(found, overlap, covered)]


@njit(cache=True)
def _leaders(boxes: Array, order: Array, overlap: float, covered: float) -> Array:
    leader, kept, count = np.arange(len(boxes)), np.empty(len(boxes), np.int64), 0
    for index in order:
        box = boxes[index]
        for better in kept[:count]:
            shared = shared_area(box, boxes[better])
            # Rounding can make the shared area exceed the whole.
            hidden = covered < 1 and shared > covered * area(box)
            if hidden or shared > overlap * (area(box) + area(boxes[better]) - shared):
                leader[index] = better
                break
        else:
            kept[count] = index
            count += 1
    return leader
