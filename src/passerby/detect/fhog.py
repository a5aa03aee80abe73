"""The 31-channel histograms of oriented gradients that the DPM and KCF share.

From Felzenszwalb, Girshick, McAllester and Ramanan (2010), "Object Detection with Discriminatively Trained Part-Based
Models". Channels 0-17 are signed directions, 20° apart, turning from right to down; 18-26 are unsigned; 27-30 are the
texture under the blocks above left, above right, below left and below right of a cell.
"""

import numpy as np
from numba import njit

from passerby.boxes import Array

CHANNELS = 31
MIRRORED = np.array([*((9 - np.arange(18)) % 18), *(18 + (9 - np.arange(9)) % 9), 28, 27, 30, 29])
"""The channel that each becomes when the picture is flipped left to right."""
_T10, _T30, _T50, _T70 = np.tan(np.radians([10, 30, 50, 70])).astype(np.float32)
_CLIP, _HALF, _TEXTURE, _EPSILON = np.array([0.2, 0.5, 0.2357, 1e-4], np.float32)


def fhog(pictures: Array, cell: int) -> Array:
    """Features of uint8 pictures (N, H, W, C), as float32 (N, H // cell - 2, W // cell - 2, 31).

    The outer ring of cells is dropped, so the first feature describes the cell that begins at pixel (cell, cell).
    """
    if pictures.dtype != np.uint8 or pictures.ndim != 4 or pictures.shape[3] not in (1, 3):
        raise ValueError(f"Pictures must be uint8 of shape (N, H, W, 1 or 3), not {pictures.dtype} {pictures.shape}.")
    count, height, width, _ = pictures.shape
    features = np.empty((count, max(height // cell - 2, 0), max(width // cell - 2, 0), CHANNELS), np.float32)
    if features.size:
        _describe(np.ascontiguousarray(pictures.transpose(0, 3, 1, 2)), cell, features)
    return features


@njit(cache=True, nogil=True)
def _describe(pictures: Array, cell: int, features: Array) -> None:
    """Each step treats a whole plane as one long row, so that even small pictures fill the vector registers."""
    count, colours, height, width = pictures.shape
    rows, columns = height // cell + 2, width // cell + 2  # One more ring takes the votes that fall outside.
    gradients, bins = np.empty((3, height * width), np.float32), np.empty(height * width, np.uint8)
    votes, planes = np.empty((27, rows * columns), np.float32), np.empty((CHANNELS, rows * columns), np.float32)
    for index in range(count):
        _strongest(pictures[index].reshape(colours, height * width), width, gradients)
        _snap(gradients[0], gradients[1], gradients[2], bins)
        _vote(gradients[2], bins, width, cell, rows, columns, votes)
        _normalise(votes, columns, planes)
        for row in range(rows - 4):
            for column in range(columns - 4):
                place = np.uint64(row * columns + column)
                for channel in range(CHANNELS):
                    features[index, row, column, channel] = planes[channel, place]


@njit(cache=True, fastmath=True)
def _strongest(planes: Array, width: int, gradients: Array) -> None:
    """Each pixel's dx, dy and squared magnitude, in the colour where that is greatest."""
    gradients[:] = 0
    across, down, power = gradients[0, width:], gradients[1, width:], gradients[2, width:]
    for colour in range(len(planes)):
        above, below = planes[colour], planes[colour, 2 * width :]
        left, right = planes[colour, width - 1 :], planes[colour, width + 1 :]
        for at in range(len(below)):
            dx, dy = np.float32(right[at]) - np.float32(left[at]), np.float32(below[at]) - np.float32(above[at])
            squared, best, best_dx, best_dy = dx * dx + dy * dy, power[at], across[at], down[at]
            across[at] = dx if squared > best else best_dx
            down[at] = dy if squared > best else best_dy
            power[at] = max(squared, best)


@njit(cache=True, fastmath=True)
def _snap(across: Array, down: Array, power: Array, bins: Array) -> None:
    """Find the nearest of 18 directions by comparing slopes, and turn `power` into magnitude."""
    for at in range(len(bins)):
        dx, dy = across[at], down[at]
        run, rise = abs(dx), abs(dy)
        turn = np.int32((rise > _T10 * run) + (rise > _T30 * run) + (rise > _T50 * run) + (rise > _T70 * run))
        turn = np.int32(9 - turn) if (dx < 0) | ((dx == 0) & (dy < 0)) else turn
        bins[at] = np.int32(18 - turn) if (dy < 0) & (turn > 0) else turn
        power[at] = np.sqrt(power[at])


@njit(cache=True, fastmath=True)
def _vote(magnitudes: Array, bins: Array, width: int, cell: int, rows: int, columns: int, votes: Array) -> None:
    """Share each magnitude among the four nearest cells. The outermost pixels have no gradient, and no vote."""
    votes[:] = 0
    one, below = np.uint64(1), np.uint64(columns)  # Unsigned indices spare the test for negative ones.
    for y in range(1, (rows - 2) * cell - 1):
        row = (y + 0.5) / cell + 0.5
        lower = row - int(row)
        for first in range(1, cell + 1):  # Pixels a cell apart have the same shares, and never wait for each other.
            column = (first + 0.5) / cell + 0.5
            right = column - int(column)
            a, b = np.float32((1 - lower) * (1 - right)), np.float32((1 - lower) * right)
            c, d = np.float32(lower * (1 - right)), np.float32(lower * right)
            at, place = np.uint64(y * width + first), np.uint64(int(row) * columns + int(column))
            for _ in range(columns - 2 - (first >= cell - 1)):
                magnitude, direction = magnitudes[at], bins[at]
                votes[direction, place] += a * magnitude
                votes[direction, place + one] += b * magnitude
                votes[direction, place + below] += c * magnitude
                votes[direction, place + below + one] += d * magnitude
                at, place = at + np.uint64(cell), place + one


@njit(cache=True, fastmath=True, error_model="numpy")
def _normalise(votes: Array, columns: int, planes: Array) -> None:
    """`planes` begin at the first cell that is kept, two rings in."""
    energy = np.zeros(votes.shape[1], np.float32)
    for direction in range(9):
        forward, backward, either = votes[direction], votes[direction + 9], votes[direction + 18]
        for at in range(len(energy)):
            either[at] = forward[at] + backward[at]
            energy[at] += either[at] * either[at]
    a, b, c, d = energy[columns + 1 :], energy[columns + 2 :], energy[2 * columns + 1 :], energy[2 * columns + 2 :]
    blocks = np.empty(len(d), np.float32)
    for at in range(len(d)):
        blocks[at] = np.float32(1) / np.sqrt(a[at] + b[at] + c[at] + d[at] + _EPSILON)
    a, b, c, d = blocks, blocks[1:], blocks[columns:], blocks[columns + 1 :]
    planes[27:] = 0
    for channel in range(27):
        raw, plane = votes[channel, 2 * columns + 2 :], planes[channel]
        for at in range(len(d)):
            vote = raw[at]
            upper = min(vote * a[at], _CLIP) + min(vote * b[at], _CLIP)
            plane[at] = _HALF * (upper + min(vote * c[at], _CLIP) + min(vote * d[at], _CLIP))
        for block in range(4 if channel < 18 else 0):
            scale, texture = blocks[block // 2 * columns + block % 2 :], planes[27 + block]
            for at in range(len(d)):
                texture[at] += _TEXTURE * min(raw[at] * scale[at], _CLIP)
