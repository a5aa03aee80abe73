"""The kernel that follows tracks past one line. Sides are -1 (left or above) and 1; 0 is "on the line"."""

import numba
import numpy as np

from passerby.boxes import Array

MARGIN_HEIGHTS = 0.1
"""How far from the line, in heights of their box, someone must be to be clear of it."""
FLICKER_SECONDS = 0.4
"""A visit to the other side that is shorter than this, or is a single sighting, did not happen."""
LEAVING_SECONDS = 2.0
"""How long someone lost at the picture's edge is taken to keep going."""

TRACK, BEFORE, AFTER, TIME, ALONG, OPENS, OPENS_ALONG, CLOSES, CLOSES_ALONG, HEIGHT = range(10)
"""Columns of a passage, which is one stay on the line.

`BEFORE` and `AFTER` are the sides, and `TIME` and `ALONG` when and where the feet went over (else NaN). Where the
track begins on the line, `OPENS` is when, and where it ends on the line, `CLOSES` is; otherwise they are NaN.
"""


@numba.njit(cache=True)
def _median(a: float, b: float, c: float) -> float:
    return max(min(a, b), min(max(a, b), c))


@numba.njit(cache=True)
def _exit(times: Array, boxes: Array, last: int, other: int, size: Array, slack: float) -> tuple[float, float]:
    """The feet of the box `last`, carried just out of the picture if the track was on its way out there.

    `other` is the track's other end. With the ends swapped, this finds where a track came in.
    """
    step = 1 if other > last else -1
    earlier = last + step
    while earlier != other and abs(times[earlier] - times[last]) < 0.5:
        earlier += step
    x, y = (boxes[last, 0] + boxes[last, 2]) / 2.0, boxes[last, 3] * 1.0
    elapsed = max(abs(times[earlier] - times[last]), 1e-3)
    dx, dy = (x - (boxes[earlier, 0] + boxes[earlier, 2]) / 2) / elapsed, (y - boxes[earlier, 3]) / elapsed
    interval = min(abs(times[last + step] - times[last]), 0.5)
    soonest = np.inf
    for axis, position, speed in ((0, x, dx), (1, y, dy)):
        gap = size[axis] - boxes[last, axis + 2] if speed > 0 else boxes[last, axis]
        if speed != 0 and gap <= slack + abs(speed) * interval:
            soonest = min(soonest, ((size[axis] + 1 if speed > 0 else -1) - position) / speed)
    return (x + dx * soonest, y + dy * soonest) if soonest <= LEAVING_SECONDS else (x, y)


@numba.njit(cache=True)
def _margin(height: float, x: float, y: float, nx: float, ny: float, size: Array) -> float:
    """The margin at the line's point x, y towards nx, ny. It leaves room to get clear before the picture ends."""
    margin = MARGIN_HEIGHTS * height
    axis, position, heading = (0, x, nx) if abs(nx) > abs(ny) else (1, y, ny)
    return max(min(margin, (size[axis] - position if heading > 0 else position) / 2), 0.0)


@numba.njit(cache=True)
def passages(times: Array, boxes: Array, rows: Array, frame: Array, size: Array, slack: float) -> Array:
    """Each time that a track changes side, begins on the line or ends on it.

    The tracks are those of a `Bundle`. `frame` holds the line's origin, unit direction and unit normal.
    """
    (ox, oy), (ux, uy), (nx, ny) = frame[0], frame[1], frame[2]
    found = np.empty((len(times) + 3 * len(rows), 10))
    raw, across, along = np.empty((3, len(times) + 2))
    total = 0
    for track in range(len(rows)):
        first, last = rows[track, 0], rows[track, 1] - 1
        n = last - first + 1
        if n < 1:
            continue
        # Points 1 to n are the sightings; 0 and n + 1 are where the track came in and went out.
        for i in range(n + 2):
            row = min(max(first + i - 1, first), last)
            x, y = (boxes[row, 0] + boxes[row, 2]) / 2.0, boxes[row, 3] * 1.0
            if n > 1 and (i == 0 or i == n + 1):
                x, y = _exit(times, boxes, row, first + last - row, size, slack)
            raw[i] = across[i] = (x - ox) * nx + (y - oy) * ny
            along[i] = (x - ox) * ux + (y - oy) * uy

        # A running median of three removes single wild sightings and leaves steady motion as it is. An end has no
        # neighbour beyond it, so it is held to twice the pace of the step next to it (Tukey's end-point rule).
        for i in range(2, n):
            across[i] = _median(raw[i - 1], raw[i], raw[i + 1])
            # Where sightings are far apart, the farthest point of a turn looks just as wild, but could be walked to.
            row = first + i - 1
            stride = (boxes[row, 3] - boxes[row, 1]) * min(times[row] - times[row - 1], times[row + 1] - times[row])
            if raw[i - 1] * raw[i] > 0 and raw[i + 1] * raw[i] > 0 and abs(raw[i] - across[i]) < stride:
                across[i] = raw[i]
        if n > 2:
            for end, step in ((1, 1), (n, -1)):
                row = first + end - 1
                ratio = abs(times[row + step] - times[row]) / max(abs(times[row + 2 * step] - times[row + step]), 1e-3)
                pace = across[end + step] - across[end + 2 * step]
                across[end] = _median(raw[end], across[end + step], across[end + step] + 2 * max(ratio, 1.0) * pace)
                if across[end] * raw[end] < 0:
                    across[end - step] = across[end]

        side, clear_sightings, own = 0, 0, total
        before = 1 if across[0] > 0 else -1
        opens = over_time = over_along = np.nan
        for i in range(n + 2):
            row = min(max(first + i - 1, first), last)
            here = 1 if across[i] > 0 else -1
            if i and (across[i - 1] > 0) != (across[i] > 0):
                share = across[i - 1] / (across[i - 1] - across[i])
                previous = times[min(max(first + i - 2, first), last)]
                over_time = previous + share * (times[row] - previous)
                over_along = along[i - 1] + share * (along[i] - along[i - 1])
            height = boxes[row, 3] - boxes[row, 1]
            clear = abs(across[i]) > MARGIN_HEIGHTS * height or abs(across[i]) > _margin(
                height, ox + along[i] * ux, oy + along[i] * uy, here * nx, here * ny, size
            )
            if i == 0 and not clear:
                opens = times[first]
            closes = times[last] if i == n + 1 and not clear else np.nan

            if (clear and here != side and i > 0) or not np.isnan(closes):
                returned = total > own and here != side and np.isnan(found[total - 1, OPENS])
                if returned and (clear_sightings < 2 or over_time - found[total - 1, TIME] < FLICKER_SECONDS) and clear:
                    total -= 1
                    clear_sightings = 2
                else:
                    passage = found[total]
                    passage[TRACK], passage[BEFORE], passage[AFTER] = track, before, here
                    passage[TIME], passage[ALONG], passage[HEIGHT] = over_time, over_along, height
                    passage[OPENS], passage[OPENS_ALONG] = opens, along[0]
                    passage[CLOSES], passage[CLOSES_ALONG] = closes, along[i]
                    total += 1
                    clear_sightings = 0
            if here == side or clear:
                clear_sightings += 1
            if clear:
                side = before = here
                opens = over_time = over_along = np.nan
    return found[:total].copy()
