"""Hindsight for a detector that works behind the gate with no teacher to ask."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from passerby.kinds import COUNTED, Kind
from passerby.track.hindsight import Hindsight
from passerby.track.kinds import Case
from passerby.track.path import Track
from passerby.track.trail import Trail


@dataclass(frozen=True)
class Unaided(Hindsight):
    """Movement carries a track between detections, but never makes one. Its speed may overrule its kind."""

    kinds: tuple[Kind, ...] = COUNTED
    """Those that the detector can see. A walker whom a detector of cyclists has followed is left out."""

    def tracks(self, trails: Sequence[Trail], start: float) -> list[Track]:
        judged = []
        for trail in trails:
            if trail.detected.sum() >= 2:
                case = Case(trail, trail.speed(self.size, self.perspective.slope))
                kind = Kind.WHEELCHAIR if case.shares[Kind.WHEELCHAIR] > 0.5 else case.kind()
                if kind in self.kinds and not case.unproven:
                    judged.append(replace(trail, kinds=np.where(trail.detected, kind, trail.kinds)))
        return super().tracks(judged, start)
