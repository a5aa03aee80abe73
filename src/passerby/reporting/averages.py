"""Averages that allow for partial coverage, and the busiest hour.

The part of an hour that was not watched is given the rate of the most alike hours that were: the same hour of the
same weekday in the same month, or failing that of ever wider groups. So an outage over a weekend, a rush hour or a
fortnight of winter does not tilt the average, and with full coverage it is the total over the days.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from passerby.boxes import Array
from passerby.reporting.periods import DAY, HOUR, QUARTER, wall_seconds, within
from passerby.reporting.study import Study

_LEAST_HOURS = 0.24
"""A rate is taken from no less watched time than a quarter of an hour."""
_WEEKEND = 5


@dataclass(frozen=True)
class Days:
    """A study's dated counts by local day and hour. The last three axes of counts are line, direction and kind."""

    dates: Array
    """datetime64 days, without those that are left out."""
    counts: Array
    """Shape (days, 24, lines, 2, kinds)."""
    watched: Array
    """Hours, shape (days, 24, 1, 1, kinds)."""
    lengths: Array
    """Hours on the clock, shape (days, 24, 1, 1, 1): 1, but for 0 and 2 where the clocks change."""

    @classmethod
    def of(cls, study: Study) -> Self:
        grid = study.grid(QUARTER)
        rows = np.flatnonzero(grid.dated & ~within(study.window.left_out, grid.starts))
        wall = wall_seconds(grid.starts[rows], study.zone)
        days, day = np.unique(wall // DAY, return_inverse=True)
        cells, shape = (day, wall % DAY // HOUR), (len(days), 24)
        counts, watched = np.zeros((*shape, *grid.counts.shape[1:])), np.zeros((*shape, 1, 1, len(study.kinds)))
        np.add.at(counts, cells, grid.counts[rows])
        np.add.at(watched, cells, grid.coverage[rows, None, None] * QUARTER / HOUR)
        lengths = np.zeros(shape)
        np.add.at(lengths, cells, QUARTER / HOUR)
        # The intervals begin and end with the footage, but its first and last days are whole days too.
        outer = ~(np.isin(days - 1, days) & np.isin(days + 1, days))
        lengths[outer] = np.maximum(lengths[outer], 1)
        return cls(days.astype("datetime64[D]"), counts, watched, lengths[..., None, None, None])

    @property
    def weekdays(self) -> Array:
        """From 0 for Monday."""
        return (self.dates.astype(int) + 3) % 7

    @property
    def hours_seen(self) -> Array:
        """Which hours of the day were watched enough to have a rate, shape (24, kinds)."""
        return self.watched.sum(axis=0)[:, 0, 0] >= _LEAST_HOURS

    def profile(self, *, weekend: bool | None = None) -> Array:
        """Crossings an hour in each hour of the day, or NaN: over weekends, working days or, by default, both."""
        days = slice(None) if weekend is None else (self.weekdays >= _WEEKEND) == weekend
        return _rates(self.counts[days].sum(axis=0), self.watched[days].sum(axis=0))

    def filled(self) -> Array:
        """Each day's crossings had it been watched throughout, in `hours_seen`. Shape (days, lines, 2, kinds)."""
        months, weekend = self.dates.astype("datetime64[M]").astype(int), self.weekdays >= _WEEKEND
        rates = np.full(self.counts.shape, np.nan)
        for labels in (months * 7 + self.weekdays, months * 2 + weekend, self.weekdays, weekend, months * 0):
            groups, group = np.unique(labels, return_inverse=True)
            members = (group == np.arange(len(groups))[:, None]).astype(float)
            found = _rates(np.tensordot(members, self.counts, 1), np.tensordot(members, self.watched, 1))
            rates = np.where(np.isnan(rates), found[group], rates)
        return np.nansum(self.counts + np.maximum(self.lengths - self.watched, 0) * rates, axis=1)

    def by_weekday(self) -> Array:
        """The mean of `filled` on each day of the week, or NaN where it was watched for under half a day."""
        filled, means = self.filled(), np.full((7, *self.counts.shape[2:]), np.nan)
        for weekday in np.unique(self.weekdays):
            own = self.weekdays == weekday
            enough = self.watched[own].sum(axis=(0, 1)) >= np.maximum(self.hours_seen.sum(axis=0) / 2, _LEAST_HOURS)
            means[weekday] = np.where(enough, filled[own].mean(axis=0), np.nan)
        return means


def busiest_hour(study: Study) -> tuple[float, int] | None:
    """The Unix start and the crossings of the four quarter-hours in a row that have most, if there are any."""
    grid = study.grid(QUARTER)
    starts, counts = grid.starts[grid.dated], grid.counts[grid.dated].sum(axis=(1, 2, 3))
    if len(starts) < 4 or not counts.any() or grid.coverage[grid.dated].max(axis=1).sum() < 3.5:
        return None
    sums = np.convolve(counts, np.ones(4, int), "valid") * (starts[3:] - starts[:-3] == 3 * QUARTER)
    return (float(starts[sums.argmax()]), int(sums.max())) if sums.any() else None


def _rates(counts: Array, hours: Array) -> Array:
    return counts / np.where(hours >= _LEAST_HOURS, hours, np.nan)
