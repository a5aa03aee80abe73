"""Geometry of single boxes, for use inside numba kernels."""

from numba import njit

from passerby.boxes import Array


@njit(cache=True)
def area(box: Array) -> float:
    return (box[2] - box[0]) * (box[3] - box[1])


@njit(cache=True)
def shared_area(a: Array, b: Array) -> float:
    return max(min(a[2], b[2]) - max(a[0], b[0]), 0) * max(min(a[3], b[3]) - max(a[1], b[1]), 0)
