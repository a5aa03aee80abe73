"""Which parts of a picture a detector should look at, and how closely. Coordinates are working pixels."""

import numpy as np
from numba import njit

from passerby.boxes import Array

TALLEST = 72.0
"""People taller than this are looked at in a halved picture, as often halved as it takes. Each halving is a level."""
CUT_PENALTY = 0.4
"""Factor on the score of a box that its region cuts through, which may be only a part of someone."""
_MARGIN = 0.22
"""Body heights of context on each side."""
_ALIGNMENT = 8


@njit(cache=True)
def level_of(height: float) -> int:
    level = 0
    while height > TALLEST * 2**level:
        level += 1
    return level


@njit(cache=True)
def is_cut(box: Array, region: Array, width: int, height: int) -> bool:
    """Whether a box reaches a side of its region that is not also a side of the picture."""
    for axis, limit in enumerate((width, height)):
        start, end, slack = region[axis], region[axis + 2], 0.5 * 2 ** region[4]
        if (start > 0 and box[axis] < start + slack) or (end < limit and box[axis + 2] > end - slack):
            return True
    return False


@njit(cache=True)
def plan_regions(patches: Array, people: Array, heights_by_row: Array, width: int) -> Array:
    """Rectangles that hold every patch of activity and every known person, as int64 rows of x1, y1, x2, y2, level.

    Rectangles of one level do not overlap, and their sides are multiples of 8 at that level unless the picture ends.
    """
    last = len(heights_by_row) - 1
    regions = np.empty((4 * len(patches) + len(people), 5), np.int64)
    count = 0
    for box in patches:
        nearest = heights_by_row[min(int(box[3]), last)]
        farthest = heights_by_row[min(int(box[1] + 0.8 * heights_by_row[int(box[1])]), int(box[3]), last)]
        # A patch far taller than expected is a crowd, or someone nearer than anyone seen so far.
        first = level_of(farthest)
        for level in range(first, min(level_of(max(nearest, 0.7 * (box[3] - box[1]))), first + 3) + 1):
            part = box.copy()
            while part[3] > part[1] + 4 and heights_by_row[min(int(part[3]), last)] > 1.1 * TALLEST * 2**level:
                part[3] -= 4  # People whose feet are lower belong to the next level.
            _surround(regions[count], part, min(nearest, TALLEST * 2**level), level, width, last + 1)
            count += 1
    for box in people:
        height = max(box[3] - box[1], 0.7 * heights_by_row[max(min(int(box[3]), last), 0)])
        _surround(regions[count], box, height, level_of(height), width, last + 1)
        count += regions[count, 0] < regions[count, 2] and regions[count, 1] < regions[count, 3]
    return _merge(regions[:count])


@njit(cache=True)
def _surround(region: Array, box: Array, height: float, level: int, width: int, rows: int) -> None:
    """Grow a box to hold a whole person of this height, of whom it may show only a part."""
    across = _MARGIN * height + max(0.4 * height - (box[2] - box[0]), 0) / 2
    down = _MARGIN * height * 0.7 + max(height - (box[3] - box[1]), 0) * 0.6
    step = _ALIGNMENT * 2**level
    for axis, margin, limit in ((0, across, width), (1, down, rows)):
        start = max(int((box[axis] - margin) / step + 0.3), 0) * step
        region[axis], region[axis + 2] = start, min(int((box[axis + 2] + margin) / step + 0.7) * step, limit)
    region[4] = level


@njit(cache=True)
def _merge(regions: Array) -> Array:
    count, first = len(regions), 0
    while first < count:
        a, grew = regions[first], False
        for second in range(count):
            b = regions[second]
            if second != first and a[4] == b[4] and a[0] < b[2] and b[0] < a[2] and a[1] < b[3] and b[1] < a[3]:
                a[0], a[1], a[2], a[3] = min(a[0], b[0]), min(a[1], b[1]), max(a[2], b[2]), max(a[3], b[3])
                count -= 1
                for field in range(5):
                    b[field] = regions[count, field]
                first, grew = min(first, second), True
                break
        first += not grew
    return regions[:count]
