"""Work out which time was really watched from the times of the frames that were decoded."""

from collections.abc import Iterable, Sequence

import numpy as np

Interval = tuple[float, float]

_SHORTEST_GAP_SECONDS = 0.5
_GAP_FRAMES = 2.5
_NEIGHBOURS = 5


def lost_intervals(
    times: Sequence[float], damaged: Sequence[float], within: Interval, frame_seconds: float
) -> list[Interval]:
    """The parts of `within` that show nothing, in order.

    A frame stands for the time up to the next one, unless it is among `damaged` or the wait is far longer than those
    on both sides of it. So a change of frame rate loses nothing, and a jump in the timestamps does.
    """
    start, end = within
    if not times or start >= end:
        return [within]
    edges = np.unique([*times, *damaged])
    edges = np.concatenate([[start] * int(start < edges[0]), edges, [end] * int(end > edges[-1])])
    waits = np.diff(edges)
    bad = np.isin(edges[:-1], damaged)
    lost = [(edges[i], edges[i + 1]) for i in np.flatnonzero(bad)]
    beside_bad = np.convolve(bad, np.ones(2 * _NEIGHBOURS + 1))[_NEIGHBOURS:-_NEIGHBOURS] > 0
    # Healthy cameras stutter, so a short wait is a gap only beside damage.
    for i in np.flatnonzero((waits > _SHORTEST_GAP_SECONDS) | beside_bad):
        sides = waits[max(0, i - _NEIGHBOURS) : i], waits[i + 1 : i + 1 + _NEIGHBOURS]
        usual = max((np.median(side) for side in sides if len(side)), default=frame_seconds)
        if waits[i] > _GAP_FRAMES * usual:
            lost.append((edges[i] + (usual if edges[i] >= times[0] else 0), edges[i + 1]))
    return merge((max(float(a), start), min(float(b), end)) for a, b in lost)


def merge(intervals: Iterable[Interval]) -> list[Interval]:
    """Sort intervals, join those that touch and drop the empty ones."""
    merged: list[Interval] = []
    for start, end in sorted(intervals):
        if start >= end:
            continue
        if merged and start <= merged[-1][1]:
            merged[-1] = merged[-1][0], max(end, merged[-1][1])
        else:
            merged.append((start, end))
    return merged


def remainder(whole: Interval, lost: Sequence[Interval]) -> list[Interval]:
    """What is left of `whole` without the ordered intervals `lost`."""
    edges = [whole[0], *(edge for interval in lost for edge in interval), whole[1]]
    return merge(zip(edges[::2], edges[1::2], strict=True))
