"""Decide what a whole track is, and whether the teacher should be asked."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from passerby.boxes import CONFIDENT, Array, areas, centres, heights
from passerby.kinds import Kind
from passerby.track.trail import Trail

_WALKING, _JOGGING, RUNNING, _SPRINTING = 1.25, 1.5, 2.5, 3.0
"""The top of each pace, in body heights a second. The last is 18 km/h."""
_IN_PLACE, _LEAST_TRAVEL = 0.4, 0.7
"""Body heights that scenery seems to move, and that a track must cover before it is worth a question."""


def relative(boxes: Array, to: Array | None = None) -> Array:
    """Boxes as offsets from the centre of others, or their own, in heights of those."""
    to = boxes if to is None else to
    return (boxes - np.tile(centres(to), 2)) / heights(to)[..., None]


@dataclass
class Case:
    """What is known about one trail."""

    trail: Trail
    speed: float
    opinions: list[Kind | None] = field(default_factory=list)
    """What the teacher saw in each portrait that it was shown; None is nobody."""
    outlines: list[Array] = field(default_factory=list)
    """The teacher's box for each rider that it saw, relative to the track's own: see `relative`."""
    seated: float = -np.inf
    """The log odds of a wheelchair."""

    @cached_property
    def shares(self) -> Array:
        """Of the detector's sightings, by kind."""
        kinds = self.trail.kinds[self.trail.detected]
        return np.bincount(kinds, minlength=len(Kind)) / max(len(kinds), 1)

    @cached_property
    def unproven(self) -> bool:
        """Whether it may not be a person at all. A mannequin stays put, and stirs only while someone passes it."""
        return bool(np.mean(self.trail.scores >= CONFIDENT) < (0.4 if self.trail.travel > _IN_PLACE else 0.9))

    @property
    def moves(self) -> bool:
        return self.trail.travel >= _LEAST_TRAVEL

    @property
    def in_doubt(self) -> bool:
        """Whether the detector's word is not enough. It may never have learned what a cyclist looks like."""
        return self.unproven or self.speed > _WALKING or self.shares[Kind.OTHER] > 0.2

    @property
    def is_person(self) -> bool:
        if not self.unproven:
            return True
        seen = sum(opinion is not None for opinion in self.opinions)
        return seen >= min(2, len(self.opinions)) and seen > 0.4 * len(self.opinions)

    @property
    def is_part(self) -> bool:
        """Whether the detector's box holds only part of a rider, as a student that knows no cyclists leaves it."""
        if not self.outlines or self.kind() == Kind.PEDESTRIAN:
            return False
        return bool(np.median(areas(np.array(self.outlines))) > 1.7 * np.median(areas(relative(self.trail.boxes))))

    def whole_trail(self) -> Trail:
        """The trail of a part, with boxes round the whole rider."""
        boxes = self.trail.boxes
        whole = np.tile(centres(boxes), 2) + np.median(self.outlines, axis=0) * heights(boxes)[:, None]
        return replace(self.trail, boxes=whole.astype(np.float32))

    def kind(self) -> Kind:
        """A bicycle often goes unseen, so the faster a track is, the fewer sightings of one make it a cyclist.

        At walking pace a bicycle is being pushed, or is parked behind someone.
        """
        if self.seated > 0:
            return Kind.WHEELCHAIR
        shares = either = self.shares
        if seen := [opinion for opinion in self.opinions if opinion is not None]:
            second = np.bincount(seen, minlength=len(Kind)) / len(seen)
            weight = len(seen) / (len(seen) + self.trail.detected.mean())
            shares, either = weight * second + (1 - weight) * shares, 0.75 * len(seen) * second + shares
        motor = either[Kind.OTHER] > 2 * either[Kind.CYCLIST]
        if motor and shares[Kind.OTHER] >= np.interp(self.speed, (_WALKING, RUNNING), (0.6, 0.3)):
            return Kind.OTHER
        if self.speed > _SPRINTING and self.trail.travel > 2:
            return Kind.CYCLIST
        needed = np.interp(self.speed, (_WALKING, _JOGGING, RUNNING, _SPRINTING), (1.01, 0.45, 0.3, 0.2))
        return Kind.CYCLIST if shares[Kind.CYCLIST] + shares[Kind.OTHER] * (not motor) >= needed else Kind.PEDESTRIAN
