"""Take a detector's jitter out of a finished track."""

import numpy as np
from scipy.ndimage import percentile_filter

from passerby.boxes import Array, Size, centres, touches_edge

_SECONDS, _RIGID_SECONDS = 0.15, 0.4
_OUTWARDS = np.array([-1, -1, 1, 1])
_OUTLINE_PERCENTILE, _OUTLINE_SECONDS = 75, 4.0


def smoothed(times: Array, values: Array, seconds: float = _SECONDS) -> Array:
    """A local straight-line fit, which unlike an average does not pull the ends of a track inwards."""
    around = np.arange(len(times))[:, None] + np.arange(-4, 5)
    near = np.clip(around, 0, len(times) - 1)
    offsets = times[near] - times[:, None]
    weights = np.exp(-((offsets / seconds) ** 2) / 2) * (near == around)
    first, second = ((weights * offsets**power).sum(axis=1, keepdims=True) for power in (1, 2))
    weights *= second + 1e-6 - first * offsets
    return np.einsum("nk,nkc->nc", weights / weights.sum(axis=1, keepdims=True), values[near]).astype(np.float32)


def rigid(times: Array, boxes: Array, size: Size) -> Array:
    """Boxes for a wheelchair, which keeps its outline, though a detector often gives only the person in it."""
    middles = np.tile(smoothed(times, centres(boxes), _RIGID_SECONDS), 2)
    window = 1 + 2 * round(_OUTLINE_SECONDS / np.median(np.diff(times)) / 2), 1
    reaches = percentile_filter((boxes - middles) * _OUTWARDS, _OUTLINE_PERCENTILE, window)
    return smoothed(times, np.where(touches_edge(boxes, size)[:, None], boxes, middles + reaches * _OUTWARDS))
