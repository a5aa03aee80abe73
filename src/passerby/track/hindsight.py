"""What can be done once a stretch of video is over: link trails, judge them, and smooth them into tracks."""

from collections.abc import Sequence

import numpy as np

from passerby.boxes import Array, Size, clip
from passerby.detect.teacher import Teacher
from passerby.kinds import Kind
from passerby.track.kinds import Case
from passerby.track.link import chains
from passerby.track.opinion import consult
from passerby.track.path import Track
from passerby.track.trail import Trail

_LEAST_SIGHTINGS = 3
_SMOOTHING_SECONDS = 0.15


def finish(trails: Sequence[Trail], size: Size, start: float, teacher: Teacher | None) -> list[Track]:
    """Tracks from `start` on, numbered from 0. Earlier sightings only help to judge them."""
    cases = [Case(trail, size) for trail in trails if len(trail.times) >= _LEAST_SIGHTINGS]
    # Unexplained motion is linked to nobody until the teacher has vouched for it.
    proven = _linked([case for case in cases if not case.unproven], size)
    unproven = [case for case in cases if case.unproven]
    if teacher and cases:
        consult(teacher, proven + unproven, max(case.trail.times[-1] for case in cases) - start)
    tracks: list[Track] = []
    for case in _linked(proven + [case for case in unproven if case.is_person], size):
        trail = case.trail
        if (own := trail.times >= start).any():
            votes = np.zeros(len(Kind), np.float32)
            votes[case.kind()] = len(trail.times) * (1 + len(case.opinions))
            boxes = clip(_smoothed(trail.times, trail.boxes), size)
            tracks.append(Track(len(tracks), trail.times[own], boxes[own], votes, trail.appearance))
    return tracks


def _linked(cases: Sequence[Case], size: Size) -> list[Case]:
    groups = [[cases[index] for index in group] for group in chains([case.trail for case in cases], size)]
    return [
        Case(Trail.joined([c.trail for c in group]), size, [o for c in group for o in c.opinions])
        if len(group) > 1
        else group[0]
        for group in groups
    ]


def _smoothed(times: Array, boxes: Array) -> Array:
    """A local straight-line fit, which unlike an average does not pull the ends of a track inwards."""
    around = np.arange(len(times))[:, None] + np.arange(-4, 5)
    near = np.clip(around, 0, len(times) - 1)
    offsets = times[near] - times[:, None]
    weights = np.exp(-((offsets / _SMOOTHING_SECONDS) ** 2) / 2) * (near == around)
    first, second = ((weights * offsets**power).sum(axis=1, keepdims=True) for power in (1, 2))
    weights *= second + 1e-6 - first * offsets
    return np.einsum("nk,nkc->nc", weights / weights.sum(axis=1, keepdims=True), boxes[near]).astype(np.float32)
