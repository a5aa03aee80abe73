"""Drop trails that only repeat another: detectors now and then put a second box on someone."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from passerby.boxes import CONFIDENT, Array, Size, areas, heights, touches_edge
from passerby.track.trail import Trail

_OVERLAP = 0.5
"""Of the smaller box."""
_FADING_SECONDS, _MOST_DRIFT = 0.5, 0.7
_MOST_COVERED = 0.7
_LEAST_STEADY = 0.7
_OUTLIVES_SECONDS, _MOST_GROWTH = 1.0, 0.2


def without_afterimage(trail: Trail, size: Size) -> Trail:
    """Without the weak sightings that go on at the picture's edge after someone has left, and would outvote theirs."""
    sure = trail.times[trail.scores >= CONFIDENT]
    if not len(sure) or trail.times[-1] <= (end := sure[-1] + _FADING_SECONDS):
        return trail
    after = trail[trail.times > end]
    if after.travel > _MOST_DRIFT or not touches_edge(after.boxes, size).all():
        return trail
    return replace(trail[trail.times <= end], portraits=[each for each in trail.portraits if each.picture.time <= end])


def without_echoes(trails: Sequence[Trail]) -> list[Trail]:
    """An echo keeps to the box of a stronger trail, and is seldom seen with confidence at the same moment as it.

    Someone who really walks abreast is seen in most frames, and so is kept.
    """
    kept: list[int] = []
    spans = np.array([trail.times[[0, -1]] for trail in trails]).reshape(-1, 2)
    for index in sorted(range(len(trails)), key=lambda index: -trails[index].scores.sum()):
        trail, (first, last) = trails[index], spans[index]
        others = np.array(kept, int)[(spans[kept, 0] <= last) & (spans[kept, 1] >= first)]
        hosts = [trails[other] for other in others]
        cover = covered(trail, hosts)
        # Whoever was carried through a crowd was covered by one person after another.
        share = cover.mean(axis=1).max(initial=0) if len(trail.carried) else cover.any(axis=0).mean()
        if share > _MOST_COVERED:
            host = hosts[cover.sum(axis=1).argmax()]
            moments = np.union1d(trail.times, host.times)
            moments = moments[(moments >= max(first, host.times[0])) & (moments <= min(last, host.times[-1]))]
            together = np.intersect1d(trail.times[trail.scores >= CONFIDENT], host.times)
            if len(together) < _LEAST_STEADY * len(moments) + 1:
                continue
        kept.append(index)
    return [trails[index] for index in sorted(kept)]


def handed_over(trails: Sequence[Trail]) -> list[Trail]:
    """Join each carried trail to one that began on top of it and went on: the detector had found the same person."""
    kept = dict(enumerate(trails))
    for index in sorted((n for n, trail in kept.items() if len(trail.carried)), key=lambda n: trails[n].times[0]):
        old = kept[index]
        if (heir := next((n for n, young in kept.items() if _takes_over(young, old)), None)) is not None:
            first = kept[heir].times[0]
            head = replace(old[old.times < first], carried=old.carried[old.carried[:, 0] < first])
            kept[heir] = Trail.joined([head, kept[heir]])
            del kept[index]
    return list(kept.values())


def _takes_over(young: Trail, old: Trail) -> bool:
    if not old.times[0] < young.times[0] <= old.times[-1] < young.times[-1] - _OUTLIVES_SECONDS:
        return False
    growth = np.log(np.median(heights(young.boxes)) / np.median(heights(old.boxes)))
    shared = young[young.times <= old.times[-1]]
    abreast = np.isin(shared.times, old.times).sum() >= _LEAST_STEADY * len(shared.times) + 1
    return bool(abs(growth) < _MOST_GROWTH and _covers(old, shared).mean() > 0.5 and not abreast)


def covered(trail: Trail, hosts: Sequence[Trail]) -> Array:
    """At which of its sightings a trail overlaps each host, shape (hosts, sightings)."""
    return np.array([_covers(host, trail) for host in hosts], bool).reshape(-1, len(trail.times))


def _covers(host: Trail, trail: Trail) -> Array:
    boxes = host.at(trail.times)
    sides = np.minimum(boxes[:, 2:], trail.boxes[:, 2:]) - np.maximum(boxes[:, :2], trail.boxes[:, :2])
    return np.maximum(sides, 0).prod(axis=1) > _OVERLAP * np.minimum(areas(boxes), areas(trail.boxes))
