"""The stretches of one track that are spent in or beside a zone, in a form that can be added up as sightings come."""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from passerby.boxes import Array, Size, centres, feet, heights, touches_edge
from passerby.kinds import Kind
from passerby.rules.common import edge_slack
from passerby.site import Zone
from passerby.track.path import Track

GRACE_SECONDS = 3.0
_BESIDE = 0.3
"""A stay is over once someone has kept more than this many body heights from the zone for `GRACE_SECONDS`."""
_PACE_SECONDS = 1.5
_LONGEST_SIDE = 960


@dataclass(eq=False, slots=True)
class Stay:
    """One person's time at a zone, or their crossing of a line."""

    place: str
    """The name of the zone or line."""
    track: int
    kind: Kind | None
    """None until they are known to be somebody."""
    box: Array
    """Where they were last."""
    start: float = np.inf
    end: float = -np.inf
    """When their feet were first and last inside."""
    direction: str | None = None
    sightings: int = 0
    """With their feet inside."""
    deepest: float = 0.0
    """In body heights."""
    near: tuple[float, float] = (0.0, 0.0)
    """When they were first and last inside or beside it."""
    origin: Array | None = None
    """The track's first box, if the track began here."""
    lost: bool = True
    """Whether the track was seen nowhere else afterwards."""
    pace: float = 0.0
    """Body heights a second, at the last."""
    at_edge: bool = False
    appearance: Array | None = None
    not_before: float = -np.inf
    raised: bool = False
    former: frozenset[int] = frozenset()
    """The tracks that it had before this one."""

    def extend(self, later: "Stay") -> None:
        if later.sightings:
            self.start, self.end = min(self.start, later.start), max(self.end, later.end)
        self.sightings, self.deepest = self.sightings + later.sightings, max(self.deepest, later.deepest)
        self.former |= {self.track} - {later.track}
        self.near, self.track = (self.near[0], later.near[1]), later.track
        self.box, self.lost, self.pace, self.at_edge = later.box, later.lost, later.pace, later.at_edge
        self.appearance = later.appearance
        if not self.raised and later.kind is not None:
            self.kind = later.kind


class Ground:
    """A map of how far each point lies within a zone. The picture's own edge is no boundary."""

    def __init__(self, zone: Zone, size: Size) -> None:
        self.zone, self._size = zone, size
        self._scale = min(_LONGEST_SIDE / max(size), 1.0)
        # Feet below the picture are placed on its edge, so a zone drawn to within a few pixels of it must reach it.
        corners, slack = np.array(zone.points), edge_slack(size)
        corners = np.where(corners <= slack, 0, np.where(corners >= np.subtract(size, slack), size, corners))
        inside = np.zeros([round(side * self._scale) for side in size[::-1]], np.uint8)
        cv2.fillPoly(inside, [(corners * self._scale).round().astype(np.int32)], 1)
        within, without = (cv2.distanceTransform(part, cv2.DIST_L2, 3) for part in (inside, 1 - inside))
        self._depths = (np.minimum(within, 1e4) - np.minimum(without, 1e4)) / self._scale

    def depths(self, boxes: Array) -> Array:
        """How far inside each box's feet are, in heights of the box. Outside is negative."""
        x, y = np.clip(feet(boxes) * self._scale, 0, np.subtract(self._depths.shape[::-1], 1)).astype(int).T
        return self._depths[y, x] / np.maximum(heights(boxes), 1)

    def stays(self, track: Track, kind: Kind | None, known: int = 0) -> Iterator[Stay]:
        """The stays in a track's sightings, but for the `known` first ones, which only help to measure its pace."""
        times, boxes, depths = track.times, track.boxes, self.depths(track.boxes)
        near = np.flatnonzero(depths[known:] > -_BESIDE) + known
        if not len(near):
            return
        for run in np.split(near, np.flatnonzero((np.diff(near) > 1) & (np.diff(times[near]) > GRACE_SECONDS)) + 1):
            first, last, inside = run[0], run[-1], run[depths[run] > 0]
            earlier = min(int(np.searchsorted(times, times[last] - _PACE_SECONDS)), max(last - 1, 0))
            way = np.hypot(*(centres(boxes[last]) - centres(boxes[earlier]))) / max(heights(boxes[last]), 1)
            yield Stay(
                self.zone.name,
                track.id,
                kind,
                boxes[last],
                start=float(times[inside].min(initial=np.inf)),
                end=float(times[inside].max(initial=-np.inf)),
                sightings=len(inside),
                deepest=float(depths[run].max()),
                near=(float(times[first]), float(times[last])),
                origin=None if first else boxes[0],
                lost=bool(last == len(times) - 1),
                pace=float(way / max(times[last] - times[earlier], 0.1)),
                at_edge=bool(touches_edge(boxes[last], self._size)),
                appearance=track.appearance,
            )
