"""The model's controls: what the hour, the weekday and the season explain without any weather."""

import numpy as np
from scipy import sparse
from scipy.interpolate import BSpline

from passerby.boxes import Array
from passerby.reporting.periods import DAY, HOUR

_PARTS_OF_DAY = 6
_FEWEST_BLOCKS = 16


def controls(local: Array, group: Array, season: Array, bend_days: int) -> sparse.csr_array:
    """Columns for hours that begin at `local` seconds on the site's clock, with `season` their place in days.

    Each `group`, such as a direction, has its own daily profile on working days, Saturdays and Sundays, and its own
    level for each weekday and season. The season also differs by part of the day, as daylight does, and at weekends.
    It is a smooth curve that may bend about every `bend_days`.
    """
    hour, weekday = local // HOUR % 24, (local // DAY + 3) % 7
    sort_of_day = np.maximum(weekday - 4, 0)
    curve = _curve(season, bend_days)
    design = sparse.hstack(
        [
            _levels((group * 3 + sort_of_day) * 24 + hour),
            _levels(group * 7 + weekday),
            _each(curve, hour * _PARTS_OF_DAY // 24),
            _each(curve, group * 2 + (sort_of_day > 0)),
        ],
        format="csr",
    )
    return design[:, np.unique(design.indices)]


def blocks(days: Array) -> Array:
    """Runs of days, long enough to be nearly independent of each other: two weeks, or less in a short study."""
    length = int(np.clip(len(np.unique(days)) // _FEWEST_BLOCKS, 2, 14))
    return (days - days.min()) // length


def _curve(days: Array, bend_days: int) -> sparse.csr_array:
    """Quadratic B-splines, of which each row touches three."""
    pieces = max(round(np.ptp(days) / bend_days), 1)
    place = (days - days.min()) / (np.ptp(days) + 1) * pieces
    return BSpline.design_matrix(place, np.arange(-2.0, pieces + 3), 2)


def _levels(level: Array) -> sparse.csr_array:
    return _each(sparse.csr_array(np.ones((len(level), 1))), level)


def _each(columns: sparse.csr_array, level: Array) -> sparse.csr_array:
    """A copy of the columns for each level, which is zero in the rows of other levels."""
    width = columns.shape[1]
    places = columns.indices + np.repeat(level, np.diff(columns.indptr)) * width
    return sparse.csr_array((columns.data, places, columns.indptr), shape=(len(level), (level.max() + 1) * width))
