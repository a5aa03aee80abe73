"""Decide whom to follow by their parts, and for how long, and keep their tracks alive meanwhile."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from passerby.boxes import MOTION, Array, Detections, areas, centres, heights, intersections
from passerby.track.memory import Memory, PartsOf, Reference
from passerby.track.motion import ROLLING, WALKING, Inertia
from passerby.track.parts import BLIND_SECONDS, LEAST_DETECTIONS, LONGEST_SECONDS, PooledParts
from passerby.track.tracker import Tracker
from passerby.video.frame import Frame

_MOST_AT_ONCE, _RETRY_SECONDS = 8, 0.5
_CROWD, _LEAST_PACE = 3, 0.3
"""Walkers are left to hindsight if more than so many are at risk at once, or if they go at fewer heights a second."""
_DETECTION_DOUBT, _GROWTH_RATE = 0.1, 0.1
_OVERLAP_IN_VIEW, _OVERLAP_BLIND = 0.55, 0.3
_SAME_PLACE, _SAME_VELOCITY = 0.6, 0.25
"""Of the smaller box, and in body heights a second."""
_STEPS_A_SECOND = {False: 0.1, True: 1.0}
"""The ration, for walkers and for those who may be seated. A step is one person in one frame."""
_SAVED_SECONDS, _STEPS_TO_START = 120.0, 10.0


class Screen(Protocol):
    """Keeps the parts of the picture that nobody may be followed into."""

    def blanked(self, frame: Frame) -> Frame: ...

    def outside(self, found: Detections) -> Detections: ...


@dataclass(slots=True)
class _Ration:
    """Steps that are earned with each second of video, and can be saved up or overdrawn by as much."""

    rate: float
    paid_at: float = -np.inf

    def left(self, time: float) -> float:
        return self.rate * min(time - self.paid_at, _SAVED_SECONDS)

    def spend(self, time: float) -> None:
        self.paid_at = max(self.paid_at, time - _SAVED_SECONDS) + 1 / self.rate


class _Carried:
    def __init__(self, reference: Reference, seated: bool, blanked: Callable[[Frame], Frame]) -> None:
        self.seated, self.box = seated, reference.box
        self.motion = Inertia(reference.times, reference.boxes, ROLLING if seated else WALKING)
        self.parts = PooledParts(blanked(reference.frame), reference.box, reference.parts, self.motion)
        self._sides = reference.box[2:] - reference.box[:2]
        self.detected_at, self._in_view_at = reference.detected_at, reference.detected_at

    @property
    def least_overlap(self) -> float:
        """How well a detection must fit to be theirs. A walker's outline changes too much to say."""
        return self.seated * (_OVERLAP_IN_VIEW if self.parts.in_view.any() else _OVERLAP_BLIND)

    def detect(self, time: float, box: Array) -> None:
        self.detected_at = time
        self.motion.correct(centres(box), _DETECTION_DOUBT)
        self._sides = self._sides + _GROWTH_RATE * (box[2:] - box[:2] - self._sides)

    def goes_on(self, frame: Frame) -> bool:
        """Move on to a frame, and say whether they are still within the picture and the limits of time."""
        centre = centres(self.parts.follow(frame))
        self.box = np.concatenate([centre - self._sides / 2, centre + self._sides / 2])
        if self.parts.in_view.any():
            self._in_view_at = frame.time
        inside = bool(((centre > 0) & (centre < frame.size)).all())
        return inside and frame.time < min(self.detected_at + LONGEST_SECONDS, self._in_view_at + BLIND_SECONDS)

    def repeats(self, other: "_Carried") -> bool:
        """Whether the two lie on each other and move as one, as when a detector gave someone a second box."""
        if np.hypot(*(self.motion.velocity - other.motion.velocity)) > _SAME_VELOCITY * heights(other.box):
            return False
        shared = intersections(self.box[None], other.box[None]).item()
        return bool(shared > _SAME_PLACE * min(areas(self.box), areas(other.box)))


class Carrier:
    """Call `carry` between the tracker's `predict` and `update`, and `note` after them.

    A step costs a third as much as a small detector's whole frame, so beside one of those steps are `rationed`.
    """

    def __init__(
        self, tracker: Tracker, *, rationed: bool, parts_of: PartsOf | None = None, screen: Screen | None = None
    ) -> None:
        self._tracker, self._memory, self._screen = tracker, Memory(parts_of), screen
        self._rations = {seated: _Ration(rate if rationed else np.inf) for seated, rate in _STEPS_A_SECOND.items()}
        self._carried: dict[int, _Carried] = {}
        self._refused: dict[int, float] = {}
        self._time = -np.inf
        self.paths: defaultdict[int, list[tuple[float, ...]]] = defaultdict(list)
        """By track id, the time and box of each step of those who may be seated. Its owner may clear it."""

    @property
    def boxes(self) -> dict[int, Array]:
        """Where the parts put each track that is being carried, by its id."""
        return {track: carried.box for track, carried in self._carried.items()}

    def carry(self, frame: Frame) -> None:
        """Put the tracks of those who are lost, or about to be hidden, where their parts are."""
        before, self._time = self._time, frame.time
        at_risk = self._tracker.at_risk(LEAST_DETECTIONS, bool(self._carried) or self._affords(False))
        if not (at_risk or self._carried):
            return
        self._carried = {t: c for t, c in self._carried.items() if t in at_risk or c.detected_at < before}
        self._refused = {track: until for track, until in self._refused.items() if until > frame.time}
        for track, seated in at_risk.items():
            if track in self._carried:
                self._carried[track].seated |= seated  # A held box shows its shape better than the detector's did.
            elif (seated or len(at_risk) <= _CROWD) and track not in self._refused and self._affords(seated):
                self._rations[seated].spend(frame.time)
                reference = self._memory.reference(track)
                if reference and (seated or reference.pace >= _LEAST_PACE):
                    self._carried[track] = _Carried(reference, seated, self._blanked)
                else:
                    self._refused[track] = frame.time + _RETRY_SECONDS
        if self._carried:
            self._follow(self._blanked(frame))

    def note(self, frame: Frame, ids: Array, found: Detections) -> None:
        """Take in a frame's sightings, and the ids that the tracker gave them."""
        self._memory.add(frame, ids, found)
        for track, carried in self._carried.items():
            for box in found.boxes[(ids == track) & (found.kinds != MOTION)]:
                carried.detect(frame.time, box)

    def in_plain_view(self, ids: Array) -> Array:
        """`ids`, with -1 for those who are being carried: a portrait of them might show someone else."""
        return np.where(np.isin(ids, list(self._carried)), -1, ids) if self._carried else ids

    def _follow(self, frame: Frame) -> None:
        kept: dict[int, _Carried] = {}
        for track, carried in sorted(self._carried.items(), key=lambda pair: (not pair[1].seated, pair[0])):
            ration = self._rations[carried.seated]
            ration.spend(frame.time)
            if (
                len(kept) < _MOST_AT_ONCE
                and ration.paid_at < frame.time + _SAVED_SECONDS
                and carried.goes_on(frame)
                and not any(carried.repeats(other) for other in kept.values())
                and (not self._screen or len(self._screen.outside(Detections.of([carried.box]))))
            ):
                self._tracker.hold(track, carried.box, carried.motion.velocity, carried.least_overlap)
                kept[track] = carried
                if carried.seated:
                    self.paths[track].append((frame.time, *carried.box))
            else:
                self._refused[track] = frame.time + _RETRY_SECONDS
        self._carried = kept

    def _affords(self, seated: bool) -> bool:
        ration = self._rations[seated]
        return ration.rate == np.inf or ration.left(self._time) >= _STEPS_TO_START

    def _blanked(self, frame: Frame) -> Frame:
        return self._screen.blanked(frame) if self._screen else frame
