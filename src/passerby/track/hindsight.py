"""What can be done once a stretch of video is over: link trails, judge them, and smooth them into tracks."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from passerby.boxes import Size, clip
from passerby.detect.teacher import Teacher
from passerby.kinds import Kind
from passerby.scene.perspective import Perspective
from passerby.track.echoes import covered, handed_over, without_afterimage, without_echoes
from passerby.track.kinds import Case
from passerby.track.link import chains
from passerby.track.opinion import ask, consult
from passerby.track.path import Track
from passerby.track.seated import weigh_seats
from passerby.track.smooth import rigid, smoothed
from passerby.track.swaps import cut_at_swaps
from passerby.track.trail import Trail

_LEAST_SIGHTINGS = 3
_UNKNOWN = Perspective.flat(0.0)


@dataclass(frozen=True, slots=True)
class Hindsight:
    """Without a `teacher` the detector is taken at its word."""

    size: Size
    teacher: Teacher | None = None
    perspective: Perspective = _UNKNOWN

    def tracks(self, trails: Sequence[Trail], start: float) -> list[Track]:
        """Tracks from `start` on, numbered from 0. Earlier sightings only help to judge them."""
        trails = [without_afterimage(trail, self.size) for trail in trails]
        trails = [trail for trail in cut_at_swaps(trails, self.size) if len(trail.times) >= _LEAST_SIGHTINGS]
        trails = without_echoes(handed_over(trails))
        cases = [Case(trail, trail.speed(self.size, self.perspective.slope)) for trail in trails]
        if self.teacher:
            # What may be nobody is linked to nobody until the teacher has vouched for it.
            cases = self._linked([case for case in cases if not case.unproven]) + [c for c in cases if c.unproven]
            consult(self.teacher, cases)
            cases = _whole_riders([case for case in cases if case.is_person])
        cases = self._linked(cases)
        if self.teacher:
            weigh_seats(self.teacher.wheelchairs, cases, self.size, self.perspective)
        tracks: list[Track] = []
        for case in cases:
            trail = case.trail
            times, boxes = trail.path()
            if (own := times >= start).any():
                votes = np.zeros(len(Kind), np.float32)
                votes[case.kind() if self.teacher else case.shares.argmax()] = len(trail.times) * (
                    1 + len(case.opinions)
                )
                boxes = rigid(times, boxes, self.size) if votes[Kind.WHEELCHAIR] else smoothed(times, boxes)
                tracks.append(Track(len(tracks), times[own], clip(boxes[own], self.size), votes, trail.appearance))
        return tracks

    def verdicts(self, trails: Sequence[Trail]) -> list[Kind | None]:
        """What each trail is while it is still going on, or None for nobody. The teacher sees all their portraits."""
        cases = [Case(trail, trail.speed(self.size, self.perspective.slope)) for trail in trails]
        if not self.teacher:
            return [Kind(int(case.shares.argmax())) if case.shares.any() else None for case in cases]
        ask(self.teacher, [(case, portrait) for case in cases for portrait in case.trail.portraits])
        weigh_seats(self.teacher.wheelchairs, cases, self.size, self.perspective)
        seen = [case.is_person and any(opinion is not None for opinion in case.opinions) for case in cases]
        return [case.kind() if vouched else None for case, vouched in zip(cases, seen, strict=True)]

    def _linked(self, cases: Sequence[Case]) -> list[Case]:
        groups = chains([case.trail for case in cases], self.size)
        return [self._joined([cases[index] for index in group]) for group in groups]

    def _joined(self, cases: list[Case]) -> Case:
        if len(cases) == 1:
            return cases[0]
        trail = Trail.joined([case.trail for case in cases])
        return Case(
            trail,
            trail.speed(self.size, self.perspective.slope),
            [opinion for case in cases for opinion in case.opinions],
        )


def _whole_riders(cases: list[Case]) -> list[Case]:
    """One case for each rider, where the detector followed the person and each wheel apart."""
    # In a crowd, the teacher makes one large rider of a wheelchair and whoever stands before it.
    parts = [case for case in cases if case.is_part and not len(case.trail.carried)]
    kept = [case for case in cases if not any(case is part for part in parts)]
    for part in sorted(parts, key=lambda case: -case.trail.scores.sum()):
        riders = [case.trail for case in kept if case.kind() != Kind.PEDESTRIAN]
        whole = part.whole_trail()
        if (covered(part.trail, riders) | covered(whole, riders)).any(axis=0).mean() < 0.5:
            kept.append(replace(part, trail=whole))
    return kept
