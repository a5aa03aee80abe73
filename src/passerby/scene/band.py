"""The search space of a straight path: Nilsson, Ardö, Laureshyn and Persson (2013), Reduced Search Space for Rapid
Bicycle Detection.

A sliding window is kept only if it lies between two lines, at a scale at which people were seen, and within the
columns where they were seen at that scale. The paper gives no unit for RANSAC's threshold of 50; it is read here as a
squared distance at 240 rows, and grows with the picture.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from passerby.boxes import Array, Size, centres, heights

WINDOW = 32
SCALE_STEP = 1.2
_MARGIN_QUANTILE, _MARGIN_FACTOR = 0.85, 2.2
_RAREST_SCALE = 0.001
_INLIER_DISTANCE = math.sqrt(50) / 240

Line = tuple[float, float]
"""Intercept and slope of a row as a function of the column."""


def ransac_iterations(confidence: float = 0.99999, inliers: float = 0.5, good_pairs: float = 0.1) -> int:
    """Draws needed when only the share `good_pairs` of pairs of inliers gives a good line."""
    return math.ceil(math.log(1 - confidence) / math.log(1 - inliers**2 * good_pairs))


def scale_index(boxes: Array) -> Array:
    """The pyramid level at which each box is as tall as the window; negative for smaller boxes."""
    return np.round(np.log(heights(boxes) / WINDOW) / math.log(SCALE_STEP)).astype(int)


@dataclass(frozen=True, slots=True)
class Band:
    top: Line
    bottom: Line
    columns: dict[int, tuple[float, float]]
    """For each scale that is kept, the first and last column of a box's centre."""

    @classmethod
    def fit(cls, boxes: Array, size: Size, rng: np.random.Generator) -> Self | None:
        """Fit to detections; None where they define no band, as when they all stand in one column."""
        columns, tolerance = centres(boxes)[:, 0], _INLIER_DISTANCE * size[1]
        top = _outer_line(columns, boxes[:, 1], -1, tolerance, rng)
        bottom = _outer_line(columns, boxes[:, 3], 1, tolerance, rng)
        if top is None or bottom is None:
            return None
        inside = cls(top, bottom, {})._between(boxes)
        scales, columns = scale_index(boxes[inside]), columns[inside]
        kept = [scale for scale in np.unique(scales) if np.mean(scales == scale) >= _RAREST_SCALE]
        spans = {int(k): (float(columns[scales == k].min()), float(columns[scales == k].max())) for k in kept}
        return cls(top, bottom, spans) if spans else None

    def contains(self, boxes: Array) -> Array:
        """Which boxes, or windows, are worth scanning."""
        scales, columns = scale_index(boxes), centres(boxes)[:, 0]
        across = [(scales == k) & (first <= columns) & (columns <= last) for k, (first, last) in self.columns.items()]
        return self._between(boxes) & np.any(across, axis=0)

    def covers(self, columns: Array, rows: Array) -> Array:
        """Which points lie under some window that is scanned."""
        reach = [(first - r, last + r) for k, (first, last) in self.columns.items() for r in [_half_window(k)]]
        across = np.any([(first <= columns) & (columns <= last) for first, last in reach], axis=0)
        return across & (rows >= _row(self.top, columns)) & (rows <= _row(self.bottom, columns))

    def _between(self, boxes: Array) -> Array:
        columns = centres(boxes)[:, 0]
        return (boxes[:, 1] >= _row(self.top, columns)) & (boxes[:, 3] <= _row(self.bottom, columns))


def _half_window(scale: int) -> float:
    return WINDOW * SCALE_STEP**scale / 2


def _row(line: Line, columns: Array) -> Array:
    return line[0] + line[1] * columns


def _outer_line(x: Array, y: Array, outward: int, tolerance: float, rng: np.random.Generator) -> Line | None:
    """The RANSAC line through the points, moved outward by a margin learned from those beyond it."""
    points = np.stack([x, y], axis=1).astype(np.float64)
    first, second = points[rng.integers(len(points), size=(2, ransac_iterations()))]
    normals = (second - first) @ np.array([[0, 1], [-1, 0]])
    lengths = np.linalg.norm(normals, axis=1)
    support = np.abs(points @ normals.T - (first * normals).sum(axis=1)) < tolerance * lengths
    inliers = points[support[:, support.sum(axis=0).argmax()]]
    if len(inliers) < 2:
        return None
    centre = inliers.mean(axis=0)
    run, rise = np.linalg.svd(inliers - centre, full_matrices=False)[2][0]
    if abs(run) < 0.1:
        return None
    slope = rise / run
    intercept = centre[1] - slope * centre[0]
    distances = outward * (y - _row((intercept, slope), x)) * abs(run)
    margin = np.quantile(distances[distances > 0], _MARGIN_QUANTILE) if (distances > 0).any() else 0.0
    return float(intercept + outward * _MARGIN_FACTOR * margin), float(slope)
