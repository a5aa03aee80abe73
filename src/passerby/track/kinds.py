"""Decide what a whole track is, and whether the teacher should be asked."""

from dataclasses import dataclass, field

import numpy as np

from passerby.boxes import CONFIDENT, Array, Size
from passerby.kinds import Kind
from passerby.track.trail import Trail

_BRISK, _RUNNING = 1.15, 2.2
"""Body heights a second: the top of walking pace, and of running pace."""
_LEAST_TRAVEL = 0.7
"""Body heights that unexplained motion must cover before it is worth a question."""


@dataclass
class Case:
    """What is known about one trail."""

    trail: Trail
    size: Size
    opinions: list[Kind | None] = field(default_factory=list)
    """What the teacher saw in each portrait that it was shown; None is nobody."""

    def __post_init__(self) -> None:
        detected = self.trail.detected
        self.speed = self.trail.speed(self.size)
        self.shares: Array = np.bincount(self.trail.kinds[detected], minlength=len(Kind)) / max(detected.sum(), 1)
        self.confident = float(np.mean(self.trail.scores >= CONFIDENT))

    @property
    def moves(self) -> bool:
        return self.trail.travel >= _LEAST_TRAVEL

    @property
    def unproven(self) -> bool:
        """Whether it may not be a person at all."""
        return self.confident < 0.4

    @property
    def doubt(self) -> float:
        """From 1 up, the detector's word is not enough."""
        return max(self.speed / _BRISK, (1 - self.shares[Kind.PEDESTRIAN]) / 0.15, 2.0 * self.unproven)

    @property
    def is_person(self) -> bool:
        if not self.unproven:
            return True
        seen = sum(opinion is not None for opinion in self.opinions)
        return seen >= min(2, len(self.opinions)) and seen > 0.4 * len(self.opinions)

    def kind(self) -> Kind:
        """A bicycle is often unseen, so a modest share of sightings makes a cyclist, and speed makes it surer.

        At walking pace the bicycle is being pushed, or is parked behind someone, unless it is seen nearly always.
        """
        seen = [opinion for opinion in self.opinions if opinion is not None]
        shares = self.shares
        if seen:
            weight = len(seen) / (len(seen) + self.trail.detected.mean())
            shares = weight * np.bincount(seen, minlength=len(Kind)) / len(seen) + (1 - weight) * shares
        riding = 1 - shares[Kind.PEDESTRIAN]
        if riding < np.interp(self.speed, (0.8 * _BRISK, _BRISK, _RUNNING), (0.85, 0.4, 0.1)):
            return Kind.PEDESTRIAN
        return Kind.CYCLIST if shares[Kind.CYCLIST] >= shares[Kind.OTHER] else Kind.OTHER
