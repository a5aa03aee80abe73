"""One stage of a Haar cascade: AdaBoost over threshold stumps, and the test of a window against stages.

The arithmetic is OpenCV's, in the same precision, so that it judges every window just as the trainer did.
"""

from collections.abc import Sequence
from functools import cache

import cv2
import numpy as np
from numba import njit
from scipy.sparse import csr_array

from passerby.boxes import Array
from passerby.detect.haar import SIDE, Stage

KEPT_POSITIVES, KEPT_NEGATIVES = 0.995, 0.5
"""A stage passes at least and at most these shares of its examples."""
FEATURES_A_DRAW, _STUMPS_A_DRAW, _MOST_STUMPS = 3000, 40, 500
_BINS = 64
_AREA, _LEAST_DEVIATION = (SIDE - 2) ** 2, 10
"""OpenCV measures contrast inside a window's outermost pixels, and rejects at once a window with too little."""
_SLACK = 1e-3
"""Keeps a stage's limit clear of any sum of votes that rounding could move."""


@cache
def all_features() -> Array:
    """Every feature of two, three and four adjacent rectangles, as in `Stage.rectangles`."""
    shapes = (2, 1, [(1, 0)]), (1, 2, [(0, 1)]), (3, 1, [(1, 0)]), (1, 3, [(0, 1)]), (2, 2, [(0, 0), (1, 1)])
    x, y, width, height = np.indices((SIDE,) * 4).reshape(4, -1) + np.array([[0], [0], [1], [1]])
    found = []
    for across, down, bright in shapes:
        rectangles = np.zeros((len(x), 3, 5), np.int64)
        rectangles[:, 0] = np.column_stack([x, y, across * width, down * height, np.full(len(x), -1)])
        for index, (column, row) in enumerate(bright, 1):
            weight = np.full(len(x), across * down // len(bright))
            rectangles[:, index] = np.column_stack([x + column * width, y + row * height, width, height, weight])
        found.append(rectangles[(x + across * width <= SIDE) & (y + down * height <= SIDE)])
    return np.concatenate(found)


def feature_values(windows: Array, rectangles: Array) -> Array:
    """float32 of shape (features, windows), for uint8 windows of shape (N, 24, 24) that have some contrast."""
    sums = np.zeros((SIDE + 1, SIDE + 1, len(windows)), np.float32)
    sums[1:, 1:] = windows.transpose(1, 2, 0).cumsum(axis=0).cumsum(axis=1)
    offsets, weights = _corners(rectangles, SIDE + 1)
    starts = np.arange(0, offsets.size + 1, offsets.shape[1])
    matrix = csr_array((weights.ravel().astype(np.float32), offsets.ravel(), starts), (len(offsets), (SIDE + 1) ** 2))
    inner = windows[:, 1:-1, 1:-1].astype(np.int64)
    spread = _AREA * (inner**2).sum(axis=(1, 2)) - inner.sum(axis=(1, 2)) ** 2
    values = matrix @ sums.reshape(-1, len(windows))
    values *= (1 / np.sqrt(spread)).astype(np.float32)
    return values


def boost(positives: Array, negatives: Array, rng: np.random.Generator) -> Stage:
    """Add stumps, chosen from random draws of the features, until the stage rejects enough of the negatives."""
    windows = np.concatenate([positives, negatives])
    truth = np.repeat([1.0, -1.0], [len(positives), len(negatives)])
    weights = np.where(truth > 0, 1 / len(positives), 1 / len(negatives))
    totals = np.zeros(len(truth))
    stumps: list[tuple[Array, np.float32, np.float32]] = []
    while True:
        if len(stumps) % _STUMPS_A_DRAW == 0:
            rectangles = _draw(rng)
            values = feature_values(windows, rectangles)
            bins, lows, steps = _binned(values)
        weights /= weights.sum()
        feature, edge = _best_stump(bins, (weights * truth).astype(np.float32))
        threshold = np.float32(lows[feature] + edge * steps[feature])
        says = np.where(values[feature] < threshold, -1.0, 1.0)
        error = np.clip(weights[says != truth].sum(), 1e-4, 1 - 1e-4)
        vote = np.float32(np.log((1 - error) / error) / 2)  # Negative where the stump is right the other way round.
        weights *= np.exp(-vote * says * truth)
        totals += vote * says
        stumps.append((rectangles[feature], threshold, vote))
        # With votes for and against, Viola and Jones's first limit, half of all the votes, is at 0.
        limit = min(np.quantile(totals[truth > 0], 1 - KEPT_POSITIVES, method="lower") - _SLACK, -_SLACK)
        if np.mean(totals[truth < 0] >= limit) <= KEPT_NEGATIVES or len(stumps) == _MOST_STUMPS:
            chosen, thresholds, votes = map(np.array, zip(*stumps, strict=True))
            return Stage(chosen, thresholds, votes, float(np.float32(limit)))


def sift(picture: Array, alive: Array, stages: Sequence[Stage]) -> None:
    """Clear in `alive`, a mask of windows by top left corner, those that have too little contrast or fail a stage."""
    sums, squares = cv2.integral2(picture, sdepth=cv2.CV_32S, sqdepth=cv2.CV_64F)
    places = np.flatnonzero(alive)
    corners = places + places // alive.shape[1] * (sums.shape[1] - alive.shape[1])
    gains = _gains(sums.ravel(), squares.ravel(), corners, sums.shape[1])
    for stage in stages:
        if gains.any():
            offsets, weights = _corners(stage.rectangles, sums.shape[1])
            _try_stage(sums.ravel(), corners, gains, offsets, weights, stage.thresholds, stage.votes, stage.limit)
    alive.flat[places[gains == 0]] = False


def passing(windows: Array, stages: Sequence[Stage]) -> Array:
    """Which windows, of shape (N, 24, 24), pass every stage."""
    return np.concatenate(
        [np.empty(0, bool)]
        + [_passing(windows[first : first + 4096], stages) for first in range(0, len(windows), 4096)]
    )


def _passing(windows: Array, stages: Sequence[Stage]) -> Array:
    alive = np.arange((len(windows) - 1) * SIDE + 1)[:, None] % SIDE == 0
    sift(windows.reshape(-1, SIDE), alive, stages)
    return alive[::SIDE, 0]


@njit(cache=True)
def _corners(rectangles: Array, row: int) -> tuple[Array, Array]:
    """Each feature as twelve offsets into an integral image with rows of this length, and their weights."""
    offsets, weights = np.empty((len(rectangles), 12), np.int64), np.empty((len(rectangles), 12), np.int64)
    for feature in range(len(rectangles)):
        for corner in range(12):
            x, y, width, height, weight = rectangles[feature, corner // 4]
            right, below = corner % 2, corner // 2 % 2
            offsets[feature, corner] = (y + below * height) * row + x + right * width
            weights[feature, corner] = weight if right == below else -weight
    return offsets, weights


@njit(cache=True)
def _gains(sums: Array, squares: Array, corners: Array, row: int) -> Array:
    """What each window's features are multiplied by, or 0 if it has too little contrast."""
    gains = np.zeros(len(corners), np.float32)
    for index in range(len(corners)):
        a = corners[index] + row + 1
        b, c, d = a + SIDE - 2, a + (SIDE - 2) * row, a + (SIDE - 2) * (row + 1)
        total = sums[a] - sums[b] - sums[c] + sums[d]
        spread = _AREA * (squares[a] - squares[b] - squares[c] + squares[d]) - total * total
        if spread > (_LEAST_DEVIATION * _AREA) ** 2:
            gains[index] = 1 / np.sqrt(spread)
    return gains


@njit(cache=True)
def _try_stage(
    sums: Array, corners: Array, gains: Array, offsets: Array, weights: Array, cuts: Array, votes: Array, limit: float
) -> None:
    """Set to 0 the gains of the windows that fail."""
    for index in range(len(corners)):
        if gains[index]:
            total = 0.0
            for stump in range(len(votes)):
                value = 0
                for corner in range(12):
                    value += weights[stump, corner] * sums[np.uint64(corners[index] + offsets[stump, corner])]
                total += votes[stump] * (1 - 2 * (np.float32(value) * gains[index] < cuts[stump]))
            if total < limit:
                gains[index] = 0


def _draw(rng: np.random.Generator) -> Array:
    """Features at random, but small ones more often: the same number of them tells legs from background better."""
    odds = all_features()[:, 0, 2:4].prod(axis=1) ** -0.5
    return all_features()[rng.choice(len(odds), FEATURES_A_DRAW, replace=False, p=odds / odds.sum())]


def _binned(values: Array) -> tuple[Array, Array, Array]:
    """Each feature's values as uint8 bins of equal width; where its first begins; and how wide they are."""
    some = values[:, :: values.shape[1] // 256 + 1]
    lows = some.min(axis=1)
    steps = np.maximum(some.max(axis=1) - lows, 1e-6) / _BINS
    bins = np.empty(values.shape, np.uint8)
    for row in range(len(values)):
        bins[row] = ((values[row] - lows[row]) / steps[row]).clip(0, _BINS - 1)
    return bins, lows, steps


@njit(cache=True)
def _best_stump(bins: Array, signed: Array) -> tuple[int, int]:
    """The feature and the first bin above the threshold with the least weighted error, whichever way it votes."""
    whole, best, found = signed.sum(), -1.0, (0, 1)
    # Four histograms in turn, so that no addition has to wait for the one before it.
    counts = np.empty((4, _BINS), np.float32)
    for feature in range(len(bins)):
        counts[:] = 0
        for sample in range(len(signed)):
            counts[sample & 3, bins[feature, sample]] += signed[sample]
        below = 0.0
        for edge in range(_BINS - 1):
            below += counts[0, edge] + counts[1, edge] + counts[2, edge] + counts[3, edge]
            if abs(whole - 2 * below) > best:
                best, found = abs(whole - 2 * below), (feature, edge + 1)
    return found
