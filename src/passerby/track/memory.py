"""The last few seconds of sightings and frames, from which someone's parts are learned once they are at risk."""

from collections import deque
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from passerby.boxes import CONFIDENT, MOTION, Array, Detections, areas, centres, heights, share_inside, touches_edge
from passerby.track.parts import LEAST_DETECTIONS, split
from passerby.video.frame import Frame

PartsOf = Callable[[Array], Array]
"""A detector's own parts (N, P, 4) for the boxes (N, 4) of its latest frame; NaN where it has none."""
_LOOKS_KEPT, _FRAMES_KEPT, _FRAME_SECONDS, _OLDEST_SECONDS = 16, 5, 0.3, 3.0
_MOST_COVERED, _MOST_WITHIN, _LEAST_HEIGHT = 0.25, 0.6, 24
_SIZE_QUANTILE, _STEADYING_SECONDS = 0.6, 0.4


class Reference(NamedTuple):
    frame: Frame
    box: Array
    parts: Array
    """Where they are in `frame`."""
    times: Array
    boxes: Array
    """The sightings in which they were in plain view."""
    detected_at: float
    """The time of the last sighting, plain or not."""

    @property
    def pace(self) -> float:
        """Body heights a second."""
        return float(np.hypot(*np.ptp(centres(self.boxes), axis=0)) / np.ptp(self.times) / heights(self.box))


class Memory:
    """It only keeps references, so that it costs next to nothing while nobody is hidden."""

    def __init__(self, parts_of: PartsOf | None) -> None:
        self._parts_of = parts_of
        self._looks: deque[tuple[float, Array, Detections]] = deque(maxlen=_LOOKS_KEPT)
        self._frames: deque[tuple[Frame, Array | None]] = deque(maxlen=_FRAMES_KEPT)

    def add(self, frame: Frame, ids: Array, found: Detections) -> None:
        self._looks.append((frame.time, ids, found))
        if not self._frames or frame.time >= self._frames[-1][0].time + _FRAME_SECONDS:
            self._frames.append((frame, self._parts_of(found.boxes) if self._parts_of else None))

    def reference(self, track: int) -> Reference | None:
        """The latest frame that shows a track well, if there is one."""
        looked, ids, found = zip(*self._looks, strict=True)
        seen, moments = Detections.joined(found), np.repeat(looked, list(map(len, ids)))
        own = np.flatnonzero((np.concatenate(ids) == track) & (seen.kinds != MOTION))
        boxes = seen.boxes[own]
        larger = (
            (moments[own, None] == moments) & (seen.scores >= CONFIDENT) & (areas(seen.boxes) > areas(boxes)[:, None])
        )
        covers = share_inside(boxes, seen.boxes) * larger
        hidden = (covers * (seen.boxes[:, 3] > boxes[:, None, 3])).sum(axis=1) > _MOST_COVERED
        partial = (covers > _MOST_WITHIN).any(axis=1) | touches_edge(boxes, self._frames[-1][0].size)
        rows = own[~hidden & ~partial & (seen.scores[own] >= CONFIDENT) & (moments[own] > looked[-1] - _OLDEST_SECONDS)]
        times, boxes = moments[rows], seen.boxes[rows]
        frames = [pair for pair in self._frames if pair[0].time in times]
        if len(rows) < LEAST_DETECTIONS or not frames or heights(boxes).mean() < _LEAST_HEIGHT:
            return None
        frame, given = frames[-1]
        box = _steadied(times - frame.time, boxes)
        parts = split(box) if given is None else given[rows[times == frame.time][0] - moments.searchsorted(frame.time)]
        return Reference(frame, box, split(box) if np.isnan(parts).any() else parts, times, boxes, moments[own[-1]])


def _steadied(times: Array, boxes: Array) -> Array:
    """The box at time 0, without the detector's jitter. Boxes are more often too small than too large."""
    sides = np.quantile(boxes[:, 2:] - boxes[:, :2], _SIZE_QUANTILE, axis=0)
    centre = np.polyfit(times, centres(boxes), 1, w=np.exp(-((times / _STEADYING_SECONDS) ** 2) / 4) + 1e-3)[1]
    return np.concatenate([centre - sides / 2, centre + sides / 2])
