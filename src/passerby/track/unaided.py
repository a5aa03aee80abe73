"""Hindsight for a detector that works behind the gate with no teacher to ask."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from passerby.kinds import COUNTED, Kind
from passerby.track.hindsight import Hindsight
from passerby.track.kinds import Case
from passerby.track.path import Track
from passerby.track.swaps import cut_at_swaps
from passerby.track.trail import Trail


@dataclass(frozen=True)
class Unaided(Hindsight):
    """Movement carries a track between detections, but never makes one. Its speed may overrule its kind."""

    kinds: tuple[Kind, ...] = COUNTED
    """Those that the detector can see. A walker whom a detector of cyclists has followed is left out."""

    def tracks(self, trails: Sequence[Trail], start: float) -> list[Track]:
        trails = cut_at_swaps(trails, self.size)
        judged = [
            replace(trail, kinds=np.where(trail.detected, kind, trail.kinds))
            for trail, kind in zip(trails, self.verdicts(trails), strict=True)
            if kind is not None
        ]
        return [track for track in super().tracks(judged, start) if track.kind in self.kinds]

    def verdicts(self, trails: Sequence[Trail]) -> list[Kind | None]:
        return [self._verdict(trail) if trail.detected.sum() >= 2 else None for trail in trails]

    def _verdict(self, trail: Trail) -> Kind | None:
        case = Case(trail, trail.speed(self.size, self.perspective.slope))
        kind = Kind.WHEELCHAIR if case.shares[Kind.WHEELCHAIR] > 0.5 else case.kind()
        return kind if kind in self.kinds and not case.unproven else None
