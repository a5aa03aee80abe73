"""How far a picture lies from the background, for a camera on a pole in the wind."""

import cv2
import numpy as np
from numba import njit

from passerby.boxes import Array
from passerby.video.frame import resize

_ASTRAY, _RELIEF = 0.3, 0.7
"""The share of edges out of place at which a shift is sought, and the share of those that it may leave."""
_FURTHEST = 0.08
_SMALL = 192, 128
_WINDOW = np.abs(cv2.createHanningWindow(_SMALL, cv2.CV_32F)) ** np.float32(0.3)
_LEAST_EDGES, _LEAST_SLOPE = 30, 10


def seems_shifted(luma: Array, background: Array, unit: int = 1) -> bool:
    """A test that costs microseconds. The background is in steps of 1/`unit` grey level."""
    return _at_edges(luma, background, unit)[0] > _ASTRAY


def offset(luma: Array, background: Array) -> Array | None:
    """Pixels across and down from the background to the picture, if such a shift puts the edges back in place."""
    size = np.array(luma.shape[::-1])
    found = _peak(_spectrum(luma), _spectrum(background)) * size / _SMALL
    if (np.abs(found) > _FURTHEST * size).any():
        return None
    for _ in range(3):
        left, *step = _at_edges(moved(luma, -found), background, 1)
        found += step
    return found if left < _RELIEF * _at_edges(luma, background, 1)[0] else None


def moved(picture: Array, by: Array) -> Array:
    warp = np.column_stack([np.eye(2), by])
    return cv2.warpAffine(picture, warp, picture.shape[::-1], borderMode=cv2.BORDER_REPLICATE)


def _spectrum(picture: Array) -> Array:
    small = resize(picture, _SMALL).astype(np.float32)
    return cv2.dft((small - small.mean()) * _WINDOW, flags=cv2.DFT_COMPLEX_OUTPUT)


def _peak(seen: Array, known: Array) -> Array:
    """Of the half-whitened cross-correlation, which unlike the fully whitened one is smooth enough to interpolate."""
    cross: Array = cv2.mulSpectrums(seen, known, 0, conjB=True)
    cross /= cv2.magnitude(cross[..., 0], cross[..., 1])[..., None] ** 0.6 + 1
    surface = cv2.idft(cross, flags=cv2.DFT_REAL_OUTPUT)
    size, peak = np.array(surface.shape[::-1]), np.array(cv2.minMaxLoc(surface)[3])
    columns, rows = (peak[:, None] + [-1, 0, 1]) % size[:, None]
    before, middle, after = np.stack([surface[rows[1], columns], surface[rows, columns[1]]], axis=1)
    return (
        (peak + size // 2) % size - size // 2 + (before - after) / np.minimum(2 * (before + after) - 4 * middle, -1e-9)
    )


@njit(cache=True)
def _at_edges(luma: Array, background: Array, unit: int) -> tuple[float, float, float]:
    """From a sample of the background's edges: the share out of place, and a Lucas–Kanade step across and down."""
    edges = astray = 0
    xx = xy = yy = xt = yt = 0.0
    for y in range(1, luma.shape[0] - 1, 5):
        for x in range(1 + y % 3, luma.shape[1] - 1, 3):
            across = np.int32(background[y, x + 1]) - np.int32(background[y, x - 1])
            down = np.int32(background[y + 1, x]) - np.int32(background[y - 1, x])
            slope = max(abs(across), abs(down))
            if slope > 2 * _LEAST_SLOPE * unit:
                change = np.int32(luma[y, x]) * unit - np.int32(background[y, x])
                edges += 1
                astray += int(abs(change) > 3 * unit + slope // 6)
                if abs(change) < slope:  # More than that is someone in front.
                    xx, xy, yy = xx + across * across, xy + across * down, yy + down * down
                    xt, yt = xt + across * change, yt + down * change
    if edges < _LEAST_EDGES:
        return 0.0, 0.0, 0.0
    damping = 0.02 * (xx + yy) + 1
    xx, yy = xx + damping, yy + damping
    half = (xx * yy - xy * xy) / 2
    return astray / edges, (xy * yt - yy * xt) / half, (xy * xt - xx * yt) / half
