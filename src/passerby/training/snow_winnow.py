"""Train the SNoW classifier on windows of SMQT codes, and split it up into a cascade."""

import numpy as np
from numba import njit

from passerby.boxes import Array
from passerby.detect.snow_scan import CODES, SITES, Cascade

GAMMA, ALPHA, BETA = 200.0, 1.005, 0.995
MOST_EPOCHS = 200
STAGES = (20, 50, 100, 200, SITES)


def winnow(positives: Array, negatives: Array, rng: np.random.Generator) -> Array:
    """A weight for each code at each site, high for objects, from windows that are rows of codes.

    An entry of a class's table starts at 1 if an example of that class has it, and otherwise stays 0.
    """
    tables = np.zeros((positives.shape[1], CODES, 2), np.float32)
    for table, examples in enumerate((positives, negatives)):
        tables[np.arange(len(tables)), examples, table] = 1
    windows, classes = np.concatenate([positives, negatives]), np.repeat([0, 1], [len(positives), len(negatives)])
    for _ in range(MOST_EPOCHS):
        if not _epoch(tables, windows, classes, rng.permutation(len(windows))):
            break
    return tables[..., 0] - tables[..., 1]


def split_up(weights: Array, positives: Array) -> Cascade:
    """The weightiest sites come first, and each stage passes the least sum that any of the positives reaches."""
    sites = np.argsort(-np.abs(weights).sum(axis=1), kind="stable")
    table = np.round(weights[sites] * (np.iinfo(np.int16).max / np.abs(weights).max())).astype(np.int16)
    cascade = Cascade(sites, table, np.array(STAGES), np.zeros(len(STAGES), np.int64))
    cascade.floors[:] = running_sums(cascade, positives).min(axis=0)
    return cascade


def running_sums(cascade: Cascade, windows: Array) -> Array:
    """Each window's sum at the end of each stage."""
    weights = cascade.table[np.arange(SITES), windows[:, cascade.sites]]
    return np.add.reduceat(weights, [0, *cascade.ends[:-1]], axis=1, dtype=np.int64).cumsum(axis=1)


@njit(cache=True)
def _epoch(tables: Array, windows: Array, classes: Array, order: Array) -> int:
    """Promote and demote after each mistake, and say how many there were."""
    mistakes = 0
    for index in order:
        codes, first, second = windows[index], np.float32(0), np.float32(0)
        for site in range(len(codes)):
            first += tables[site, codes[site], 0]
            second += tables[site, codes[site], 1]
        for table, activation in enumerate((first, second)):
            own = table == classes[index]
            if own != (activation > GAMMA):
                for site in range(len(codes)):
                    tables[site, codes[site], table] *= np.float32(ALPHA if own else BETA)
                mistakes += 1
    return mistakes
