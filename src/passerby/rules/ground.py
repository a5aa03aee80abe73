"""From the picture to flat ground: positions in metres, and speeds."""

import numba
import numpy as np

from passerby.boxes import Array
from passerby.site.study import Ground

SPEED_SECONDS = 1.0
"""A speed is fitted to the sightings this long before and after its moment: a few strides, but not a whole bend."""
_LEAST_SECONDS, _MOST_SECONDS = 0.35, 3.0
_EDGE_PIXELS = 1.5


def homography(ground: Ground) -> Array:
    """The 3×3 matrix from pixels to metres. The third coordinate that it gives is positive below the horizon."""

    def from_basis(points: Array) -> Array:
        corners = np.column_stack([points, np.ones(4)]).T
        return corners[:, :3] * np.linalg.solve(corners[:, :3], corners[:, 3])

    return from_basis(np.array(ground.plan)) @ np.linalg.inv(from_basis(np.array(ground.points)))


@numba.njit(cache=True)
def speeds_at(times: Array, boxes: Array, rows: Array, moments: Array, matrix: Array, size: Array) -> Array:
    """Metres a second of the track in each of `rows` at each of `moments`, by least squares on its feet.

    A box cut off by the side or the bottom of the picture says nothing of the feet. With too few others, it is NaN.
    """
    speeds = np.full(len(moments), np.nan)
    for index in range(len(moments)):
        count = t = tt = x = y = tx = ty = first = last = 0.0
        for row in range(rows[index, 0], rows[index, 1]):
            offset = times[row] - moments[index]
            # Where sightings are far apart, the nearest on either side stand in.
            later = times[min(row + 1, rows[index, 1] - 1)] - moments[index]
            if offset > SPEED_SECONDS and (offset > _MOST_SECONDS or last > 0):
                break
            if offset < -SPEED_SECONDS and (offset < -_MOST_SECONDS or later < 0):
                continue
            left, right, v = boxes[row, 0], boxes[row, 2], boxes[row, 3]
            if min(left, size[0] - right, size[1] - v) < _EDGE_PIXELS:
                continue
            u = (left + right) / 2
            depth = matrix[2, 0] * u + matrix[2, 1] * v + matrix[2, 2]
            if depth <= 0:
                continue
            east = (matrix[0, 0] * u + matrix[0, 1] * v + matrix[0, 2]) / depth
            north = (matrix[1, 0] * u + matrix[1, 1] * v + matrix[1, 2]) / depth
            first, last = first if count else offset, offset
            count, t, tt = count + 1, t + offset, tt + offset * offset
            x, y, tx, ty = x + east, y + north, tx + offset * east, ty + offset * north
        if last - first >= _LEAST_SECONDS:
            speeds[index] = np.hypot(tx - t * x / count, ty - t * y / count) / (tt - t * t / count)
    return speeds
