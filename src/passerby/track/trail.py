"""A track's raw sightings, before hindsight has linked, judged and smoothed it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np
from scipy.ndimage import percentile_filter

from passerby.boxes import MOTION, Array, Size, centres, heights, touches_edge
from passerby.video.frame import Frame

_NOWHERE = np.empty((0, 5))


@dataclass(frozen=True, slots=True)
class Portrait:
    """A small picture of a track for the teacher, held in memory only."""

    picture: Frame
    box: Array
    """Where the track is in `picture`."""


@dataclass
class Trail:
    times: Array
    boxes: Array
    scores: Array
    kinds: Array
    """Values of `Kind`, or `MOTION`."""
    signatures: Array
    portraits: list[Portrait] = field(default_factory=list)
    carried: Array = field(default_factory=lambda: _NOWHERE)
    """The time and box, shape (M, 5), of each frame in which only its parts were found. These are no evidence."""

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        arrays = ("times", "boxes", "scores", "kinds", "signatures", "carried")
        columns = {name: np.concatenate([getattr(part, name) for part in parts]) for name in arrays}
        return cls(**columns, portraits=[portrait for part in parts for portrait in part.portraits])

    def __getitem__(self, which: Array) -> Self:
        parts = self.times[which], self.boxes[which], self.scores[which], self.kinds[which], self.signatures[which]
        carried, times = self.carried, parts[0]
        if len(carried):
            carried = carried[
                (carried[:, 0] > times.min(initial=np.inf)) & (carried[:, 0] < times.max(initial=-np.inf))
            ]
        return type(self)(*parts, self.portraits, carried)

    def path(self) -> tuple[Array, Array]:
        """The times and boxes of its sightings, and of its parts in between."""
        if not len(self.carried):
            return self.times, self.boxes
        times, first = np.unique(np.concatenate([self.times, self.carried[:, 0]]), return_index=True)
        return times, np.concatenate([self.boxes, self.carried[:, 1:]], dtype=np.float32)[first]

    def at(self, times: Array) -> Array:
        """Its boxes at these times, and NaN before and after it."""
        known, boxes = self.path()
        return np.stack([np.interp(times, known, side, np.nan, np.nan) for side in boxes.T], axis=1)

    @property
    def detected(self) -> Array:
        return self.kinds != MOTION

    @cached_property
    def appearance(self) -> Array:
        return np.median(self.signatures, axis=0)

    @cached_property
    def travel(self) -> float:
        """How far it ranged, in body heights."""
        return float(np.hypot(*np.ptp(centres(self.boxes), axis=0)) / np.median(heights(self.boxes)))

    def speed(self, size: Size, slope: float) -> float:
        """Body heights a second over the ground, at which half the distance was covered. Walking is about 0.9.

        `slope` is that of the perspective: the lower the camera, the shorter a step away from it looks.
        """
        whole = ~touches_edge(self.boxes, size)
        times, boxes = (self.times[whole], self.boxes[whole]) if whole.sum() > 3 else (self.times, self.boxes)
        later = np.minimum(np.searchsorted(times, times + 0.75), len(times) - 1)
        pairs = times[later] - times >= min(0.7, np.ptp(times))
        tall = percentile_filter(heights(boxes), 75, 9)  # Boxes are often too short, and seldom too tall.
        tall = (tall[later] + tall) / 2
        across, down = (centres(boxes[later]) - centres(boxes)).T / tall
        # The focal length is taken to be the width of the picture, as for a lens that sees 53°.
        foreshortening = np.clip(max(size) * slope / tall, 1, 3)
        speeds = np.hypot(across, down * foreshortening)[pairs] / (times[later] - times)[pairs] + 1e-9
        return float(np.quantile(speeds, 0.5, weights=speeds, method="inverted_cdf"))
