"""Who was in which zone, from when to when."""

from collections.abc import Iterable, Sequence

import numba
import numpy as np

from passerby.boxes import Array, Size
from passerby.rules._walk import MARGIN_HEIGHTS
from passerby.rules.common import edge_slack, in_order
from passerby.site import Zone
from passerby.track.bundle import Bundle, bundled
from passerby.track.path import Track

STAY = np.dtype([("start", "f8"), ("end", "f8"), ("zone", "i2"), ("kind", "i1"), ("track", "i8")])
"""`zone` is a position in the zones given, and `kind` a `Kind`."""

SETTLED_SECONDS = 2.0
"""Someone who is inside for this long without a break has entered, however near the border they keep."""


def find_stays(tracks: Iterable[Track], zones: Sequence[Zone], size: Size) -> Array:
    """The stays in `zones` of tracks on one clock, as `STAY` records in order of start.

    Someone enters when two sightings in a row are inside and one is clear of the border, by a tenth of their height,
    and leaves in the same way; so jitter on the border and single wild sightings make no stays. The times are those at
    which the feet last passed the border, or at which the track begins or ends.
    """
    areas = Areas(zones, size)
    for bundle in bundled(tracks) if zones else ():
        areas.add(bundle)
    return areas.stays()


class Areas:
    """Collects the stays in several zones of tracks on one clock."""

    def __init__(self, zones: Sequence[Zone], size: Size) -> None:
        self._outlines = [_outline(zone, size) for zone in zones]
        self._found = [np.empty(0, STAY)]

    def add(self, bundle: Bundle) -> None:
        for number, (sides, limits) in enumerate(self._outlines):
            owners, starts, ends = _stays(bundle.times, bundle.boxes, bundle.rows, sides, limits).T
            stays = np.empty(len(owners), STAY)
            stays["start"], stays["end"], stays["zone"] = starts, ends, number
            stays["kind"], stays["track"] = bundle.kinds[owners.astype(int)], bundle.ids[owners.astype(int)]
            self._found.append(stays)

    def stays(self) -> Array:
        return in_order(np.concatenate(self._found), "start", "zone", "track")


def _outline(zone: Zone, size: Size) -> tuple[Array, Array]:
    """Each side as x1, y1, x2, y2 and whether it is a border; the box that feet are held to, and the widest margin.

    A side along the picture's edge is no border, since the zone goes on beyond it.
    """
    corners, slack = np.array(zone.points, np.float64), edge_slack(size)
    following = np.roll(corners, -1, axis=0)
    along_edge = (np.maximum(corners, following) <= slack) | (
        np.minimum(corners, following) >= np.subtract(size, slack)
    )
    area = abs(np.sum(corners[:, 0] * following[:, 1] - corners[:, 1] * following[:, 0])) / 2
    # A quarter of the width of a narrow zone, which leaves its middle half clear of the border.
    widest = area / np.hypot(*(following - corners).T).sum() / 2
    inset = slack + 0.01
    limits = np.array([inset, inset, size[0] - inset, size[1] - inset, widest])
    return np.column_stack([corners, following, ~along_edge.any(axis=1)]), limits


@numba.njit(cache=True, inline="always")
def _holds(sides: Array, x: float, y: float) -> bool:
    odd = False
    for side in range(len(sides)):
        x1, y1, x2, y2 = sides[side, 0], sides[side, 1], sides[side, 2], sides[side, 3]
        if (y1 > y) != (y2 > y) and ((x - x1) * (y2 - y1) < (y - y1) * (x2 - x1)) == (y2 > y1):
            odd = not odd
    return odd


@numba.njit(cache=True)
def _distance(sides: Array, x: float, y: float) -> float:
    """To the nearest border."""
    least = 1e12
    for side in range(len(sides)):
        px, py = x - sides[side, 0], y - sides[side, 1]
        dx, dy = sides[side, 2] - sides[side, 0], sides[side, 3] - sides[side, 1]
        if sides[side, 4]:
            share = min(max((px * dx + py * dy) / (dx * dx + dy * dy + 1e-12), 0.0), 1.0)
            least = min(least, (px - share * dx) ** 2 + (py - share * dy) ** 2)
    return least**0.5


@numba.njit(cache=True)
def _stays(times: Array, boxes: Array, rows: Array, sides: Array, limits: Array) -> Array:
    """The track, start and end of each stay."""
    found, total = np.empty((len(times) // 2 + 1, 3)), 0
    for track in range(len(rows)):
        first, end = rows[track, 0], rows[track, 1]
        staying = clear = False
        run = 0  # Sightings in a row on the other side.
        passed = entered = x = y = 0.0
        for row in range(first, end):
            old_x, old_y = x, y
            x = min(max((boxes[row, 0] + boxes[row, 2]) / 2, limits[0]), limits[2])
            y = min(max(boxes[row, 3], limits[1]), limits[3])
            if _holds(sides, x, y) == staying:
                run = 0
                continue
            distance = _distance(sides, x, y)
            if run == 0:
                passed, clear = times[row], False
                if row > first:
                    passed -= (passed - times[row - 1]) * distance / (distance + _distance(sides, old_x, old_y) + 1e-9)
            run += 1
            clear |= distance > min(MARGIN_HEIGHTS * (boxes[row, 3] - boxes[row, 1]), limits[4])
            if run > 1 and (clear or (not staying and times[row] - passed >= SETTLED_SECONDS)):
                if staying:
                    found[total, 0], found[total, 1], found[total, 2] = track, entered, passed
                    total += 1
                staying, entered, run = not staying, passed, 0
        if staying:
            found[total, 0], found[total, 1], found[total, 2] = track, entered, passed if run else times[end - 1]
            total += 1
    return found[:total]
