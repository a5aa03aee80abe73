"""Keep a few small pictures of each track as it goes, since its frames are gone by the time it is in doubt."""

from collections.abc import Sequence

import numpy as np

from passerby.boxes import Array, Size
from passerby.scene.perspective import Perspective
from passerby.track.trail import Portrait
from passerby.video.frame import Frame

SIDE = 122
"""Twelve portraits fill a sheet of the teacher's."""
_SURROUND = 1.5
_FIRST_INTERVAL, _MOST_KEPT = 0.25, 8


class Album:
    """Portraits spread evenly over each track, however long it lasts."""

    def __init__(self, perspective: Perspective) -> None:
        self._perspective = perspective
        self._kept: dict[int, list[Portrait]] = {}
        self._due: dict[int, tuple[float, float]] = {}

    def add(self, frame: Frame, ids: Array, boxes: Array) -> None:
        for index, track in enumerate(ids.tolist()):
            if track < 0:
                continue
            # Nothing is taken at first sight: most flickers end there, and real people are only half in view.
            due, interval = self._due.setdefault(track, (frame.time + _FIRST_INTERVAL, _FIRST_INTERVAL))
            if frame.time >= due:
                kept = self._kept.setdefault(track, [])
                kept.append(portrait_of(frame, boxes[index].tolist(), float(self._perspective.height(boxes[index, 3]))))
                if len(kept) == _MOST_KEPT:
                    del kept[::2]
                    interval *= 2
                self._due[track] = frame.time + interval, interval

    def of(self, track: int) -> list[Portrait]:
        return self._kept.get(track, [])


def spread(portraits: Sequence[Portrait]) -> list[Portrait]:
    """A track's portraits, ordered so that the first few lie well apart and away from its ends."""
    places = (np.array([0.4, 0.7, 0.2, 0.55, 0.85, 0.05, 0.3, 0.95]) * len(portraits)).astype(int)
    return [portraits[place] for place in dict.fromkeys(places) if portraits]


def portrait_of(frame: Frame, box: list[float], expected_height: float = 0.0) -> Portrait:
    """A square round a box, at the size at which the teacher sees a person of that height well."""
    x1, y1, x2, y2 = box
    side = _SURROUND * max(y2 - y1, 0.8 * (x2 - x1), min(expected_height, 2.5 * (y2 - y1)), 8)
    left, right = _window((x1 + x2) / 2, side, frame.size[0])
    top, bottom = _window((y1 + y2) / 2 + 0.05 * side, side, frame.size[1])
    gain = SIDE / max(right - left, bottom - top)
    size: Size = round((right - left) * gain), round((bottom - top) * gain)
    corners = np.array([x1 - left, y1 - top, x2 - left, y2 - top], np.float32) * np.float32(gain)
    return Portrait(frame.crop(left, top, right, bottom).resized(size), corners)


def _window(centre: float, side: float, limit: int) -> tuple[int, int]:
    start = int(max(min(centre - side / 2, limit - side), 0))
    return start, min(start + int(side), limit)
