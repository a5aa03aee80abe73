"""Frames in, tracks out. The same pipeline serves a chunk of an archive and a stream of a caller's frames."""

from typing import Self

import numpy as np

from passerby.boxes import Array, Detections, Size
from passerby.detect.finders import Detector, Finder, Gated, OwnDetector, WholeFrames
from passerby.detect.teacher import Teacher
from passerby.rules.masks import Masks
from passerby.scene.view import View
from passerby.track.appearance import signatures
from passerby.track.hindsight import Hindsight
from passerby.track.path import Track
from passerby.track.portraits import Album
from passerby.track.tracker import Tracker
from passerby.track.trail import Trail
from passerby.video.frame import Frame

LOOKS_PER_SECOND = 10.0
_REST_SECONDS = 0.15
"""While everyone in view is well known and walking, frames this soon after a look are spared."""
_NO_MASKS = Masks()


class Pipeline:
    def __init__(self, finder: Finder, hindsight: Hindsight) -> None:
        self._finder, self.hindsight = finder, hindsight
        self.tracker = Tracker()
        """Its `current` method gives the provisional tracks after each step."""
        self._rest_until = -np.inf
        self._album = Album(self.hindsight.perspective)
        self._steps: list[tuple[float, Array, Detections, Array]] = []

    @classmethod
    def learned(
        cls, view: View, background: Array, detector: Detector, teacher: Teacher, *, masks: Masks = _NO_MASKS
    ) -> Self:
        """The student or the teacher behind the gate, with the teacher's second opinions."""
        return cls(masks.over(Gated(view, background, detector)), Hindsight(view.size, teacher, view.perspective))

    @classmethod
    def custom(cls, detector: OwnDetector, size: Size, *, masks: Masks = _NO_MASKS) -> Self:
        """A caller's detector on every frame."""
        return cls(masks.over(WholeFrames(detector)), Hindsight(size))

    def step(self, frame: Frame) -> tuple[Array, Detections, Array] | None:
        """The track ids (-1 for none), sightings and signatures of a frame; None if it was spared or showed nothing."""
        if frame.time < self._rest_until:
            return None
        found = self._finder.find(frame, self.tracker.predict(frame.time))
        if len(found):
            looks = signatures(frame, found.boxes)
            ids = self.tracker.update(found, looks)
            self._steps.append((frame.time, ids, found, looks))
            if self.hindsight.teacher:
                self._album.add(frame, ids, found.boxes)
        if self.hindsight.teacher and self.tracker.is_calm():
            self._rest_until = frame.time + _REST_SECONDS
        return (ids, found, looks) if len(found) else None

    def tracks(self, start: float) -> list[Track]:
        """The tracks from `start` to the latest frame, with hindsight. Stepping may go on afterwards."""
        return self.hindsight.tracks(self.trails(), start)

    def forget(self) -> None:
        """Let go of past sightings, so that a long stream needs no more memory than a short one."""
        self._steps, self._album = [], Album(self.hindsight.perspective)

    def trails(self) -> list[Trail]:
        """The raw sightings of each track since `forget`."""
        if not self._steps:
            return []
        times, ids, found, looks = zip(*self._steps, strict=True)
        seen, owners = Detections.joined(found), np.concatenate(ids)
        whole = Trail(np.repeat(times, list(map(len, ids))), seen.boxes, seen.scores, seen.kinds, np.concatenate(looks))
        order = np.argsort(owners, kind="stable")
        trails = []
        for rows in np.split(order, np.flatnonzero(np.diff(owners[order])) + 1):
            if (owner := int(owners[rows[0]])) >= 0:
                trails.append(whole[rows])
                trails[-1].portraits = self._album.of(owner)
        return trails
