"""Drop trails that only repeat another: detectors now and then put a second box on someone."""

from collections.abc import Sequence

import numpy as np

from passerby.boxes import CONFIDENT, Array, areas
from passerby.track.trail import Trail

_OVERLAP = 0.5
"""Of the smaller box."""
_MOST_COVERED = 0.7
_LEAST_STEADY = 0.7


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
        if cover.any(axis=0).mean() > _MOST_COVERED:
            host = hosts[cover.sum(axis=1).argmax()]
            moments = np.union1d(trail.times, host.times)
            moments = moments[(moments >= max(first, host.times[0])) & (moments <= min(last, host.times[-1]))]
            together = np.intersect1d(trail.times[trail.scores >= CONFIDENT], host.times)
            if len(together) < _LEAST_STEADY * len(moments) + 1:
                continue
        kept.append(index)
    return [trails[index] for index in sorted(kept)]


def covered(trail: Trail, hosts: Sequence[Trail]) -> Array:
    """At which of its sightings a trail overlaps each host, shape (hosts, sightings)."""
    return np.array([_covers(host, trail) for host in hosts], bool).reshape(-1, len(trail.times))


def _covers(host: Trail, trail: Trail) -> Array:
    boxes = host.at(trail.times)
    sides = np.minimum(boxes[:, 2:], trail.boxes[:, 2:]) - np.maximum(boxes[:, :2], trail.boxes[:, :2])
    return np.maximum(sides, 0).prod(axis=1) > _OVERLAP * np.minimum(areas(boxes), areas(trail.boxes))
