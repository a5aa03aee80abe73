"""The numbers behind the report's charts. Each list of `values` goes by line or zone, direction, kind and step."""

from datetime import datetime
from typing import Any

import numpy as np
import polars as pl

from passerby.boxes import Array
from passerby.phrases import several
from passerby.reporting import summaries
from passerby.reporting.averages import Days
from passerby.reporting.page import wording
from passerby.reporting.periods import DAY, HOUR, MINUTE, MONTH, QUARTER, WEEK, seconds_within
from passerby.reporting.study import Grid, Study
from passerby.reporting.tables import offset_text

Figure = dict[str, Any]

_STEPS = {MINUTE: "minute", 5 * MINUTE: "5 minutes", QUARTER: "quarter-hour", HOUR: "hour"}
_STEPS |= {DAY: "day", WEEK: "week", MONTH: "month"}
_TICKS = {"%Y": "{0:%Y}", "%m": "{0:%b %Y}", "%W": "{0.day} {0:%b}", "%d": "{0:%a} {0.day} {0:%b}"}
_MOST_BARS, _MOST_TICKS = 400, 14
_RUNNING_STEPS, _RUNNING_SECONDS = 200, 1800
"""Footage shorter than this is shown as a running total, since most bars would be empty."""
_SHADES, _WHOLE_DAY = 5, 0.9


def over_time(study: Study) -> Figure:
    """The counts of the dated footage, or of a lone undated video, or of each of several undated videos."""
    first = study.timelines[0]
    if not first.dated and len(study.timelines) > 1:
        return _by_video(study)
    start, end = np.clip(first.spans[[0, -1], [1, 2]] - first.ahead, study.window.start, study.window.end)
    if end - start < _RUNNING_SECONDS:
        return _running(study, start, end)
    seconds = np.sum(study.grid(QUARTER).timelines == 0) * QUARTER
    step = next((step for step in _STEPS if seconds / step <= (_MOST_BARS if step > QUARTER else 120)), MONTH)
    grid = study.grid(step)
    rows = grid.timelines == 0
    starts, ends = grid.starts[rows], grid.ends[rows]
    left_out = seconds_within(study.window.left_out, starts, ends) > ends - starts - 1
    return {
        "step": _STEPS[step],
        "labels": [_label(study, time, step) for time in starts],
        "ticks": _ticks(study, starts),
        "values": listed(np.where(grid.coverage[rows, None, None] > 0, grid.counts[rows], np.nan)),
        "present": _present(study, grid, rows),
        "coverage": grid.coverage[rows].max(axis=1).tolist(),
        "leftOut": np.flatnonzero(left_out & first.dated).tolist(),
        "jumps": (np.flatnonzero(starts[1:] != ends[:-1]) + 1).tolist(),
    }


def listed(values: Array, places: int = 0) -> list[Any]:
    """An array for JSON, with its first axis moved last and NaN as None."""
    rounded = np.moveaxis(np.nan_to_num(values), 0, -1).round(places)
    plain = (rounded if places else rounded.astype(int)).astype(object)
    plain[np.moveaxis(np.isnan(values), 0, -1)] = None
    return plain.tolist()


def speed_shares(study: Study) -> Figure | None:
    """The percentage of each kind's speeds in each whole km/h, up to the fastest that is at all common."""
    speeds = study.events.select(pl.col("key") % len(study.kinds), "speed_kmh").drop_nulls()
    if len(speeds) < 30:
        return None
    by_kind = [speeds.filter(key=kind)["speed_kmh"].to_numpy() for kind in range(len(study.kinds))]
    top = int(min(max(np.quantile(each, 0.995) for each in by_kind if len(each)) + 2, 100))
    shares = [100 * np.histogram(each, top, (0, top))[0] / (len(each) or np.nan) for each in by_kind]
    return {"values": listed(np.transpose(shares), 1)}


def calendar(days: Days, study: Study) -> Figure:
    """Each month's days, with their counts in a few shades. Days that were only partly watched are marked."""
    counts, watched = days.counts.sum(axis=(1, 2, 3, 4)), days.watched.max(axis=-1).sum(axis=(1, 2, 3))
    shares = watched / days.lengths.sum(axis=(1, 2, 3, 4))
    # Where every night is too dark, a whole day is all the hours that usually are watched.
    whole = shares >= _WHOLE_DAY * np.median(shares[shares > 0])
    low, high = np.quantile(counts[whole], [0.02, 0.98])
    limits = np.unique([int(float(f"{x:.2g}")) for x in np.linspace(low, high, _SHADES + 1)[1:-1]])
    known = dict(zip(days.dates.tolist(), zip(counts, shares, whole, strict=True), strict=True))
    months = []
    for month in np.unique(days.dates.astype("datetime64[M]")):
        cells = []
        for date in np.arange(month, month + 1, dtype="datetime64[D]").tolist():
            style, text = "outside", "outside the study"
            if any(first <= date <= last for first, last in study.site.leave_out):
                style, text = "left-out", "left out"
            elif date in known:
                count, share, complete = known[date]
                style, text = "outage", "not watched"
                if share:
                    style = f"shade{np.searchsorted(limits, count, 'right')}" + " partial" * (not complete)
                    text = f"{several(int(count), 'crossing')}, {wording.percent(share)} watched"
            cells.append({"day": date.day, "style": style, "text": f"{wording.day(date)}: {text}"})
        months.append({"name": f"{month.item():%B %Y}", "offset": month.item().weekday(), "days": cells})
    return {"months": months, "limits": limits.tolist()}


def _running(study: Study, start: float, end: float) -> Figure:
    timeline, edges = study.timelines[0], np.linspace(start, end, _RUNNING_STEPS + 1)
    own = study.events.filter(timeline=0)
    totals = np.zeros((len(edges), len(study.keys)))
    steps = np.searchsorted(edges[:-1], own["true"].to_numpy())
    np.add.at(totals, (steps, own["key"].to_numpy()), 1)
    seen = np.max([seconds_within(each, edges[:-1], edges[1:]) for each in timeline.watched.values()], axis=0)
    labels = [
        f"{datetime.fromtimestamp(time, study.zone):%H:%M:%S}" if timeline.dated else offset_text(time // 1)
        for time in edges
    ]
    every = next(every for every in (1, 2, 5, 10, 30, 60, 120, 300) if (end - start) / every <= 12)
    marks = np.arange(np.ceil(start / every) * every, end + 1e-6, every)
    return {
        "running": True,
        "labels": labels,
        "ticks": {index: labels[index] for index in np.searchsorted(edges[:-1], marks - 1e-6).tolist()},
        "values": listed(totals.cumsum(axis=0).reshape(len(edges), len(study.site.lines), 2, len(study.kinds))),
        "coverage": [1, *(seen > 0).astype(int).tolist()],
    }


def _by_video(study: Study) -> Figure:
    grid, names = study.grid(DAY), [timeline.clock for timeline in study.timelines]
    counts = np.zeros((len(names), *grid.counts.shape[1:]))
    np.add.at(counts, grid.timelines, grid.counts)
    lengths = grid.ends - grid.starts
    shares = np.bincount(grid.timelines, grid.coverage.max(axis=1) * lengths) / np.bincount(grid.timelines, lengths)
    counts[shares == 0] = np.nan
    return {"step": "video", "labels": names, "values": listed(counts), "coverage": shares.round(4).tolist()}


def _present(study: Study, grid: Grid, rows: Array) -> list[Any]:
    present = np.where(grid.coverage[:, None] > 0, summaries.occupancy(study, grid)[1], np.nan)
    return listed(present[rows][:, :, None], 5)


def _label(study: Study, time: float, step: int) -> str:
    if not study.timelines[0].dated:
        return offset_text(time)
    moment = datetime.fromtimestamp(time, study.zone)
    if step < DAY:
        return f"{wording.day(moment)}, {moment:%H:%M}"
    return f"{moment:%B %Y}" if step == MONTH else "Week from " * (step == WEEK) + wording.day(moment)


def _ticks(study: Study, starts: Array) -> dict[int, str]:
    """The labels along the axis: where a year, a month, a week or a day begins, or else at round times."""
    if not study.timelines[0].dated:
        return {index: offset_text(starts[index]) for index in range(0, len(starts), -(-len(starts) // 8))}
    moments = [datetime.fromtimestamp(time, study.zone) for time in starts]
    for unit, text in _TICKS.items():
        firsts = [n for n in range(1, len(moments)) if f"{moments[n]:{unit}}" != f"{moments[n - 1]:{unit}}"]
        if len(firsts) >= 3:
            chosen = firsts[:: -(-len(firsts) // _MOST_TICKS)]
            return {n: text.format(moments[n]) for n in chosen}
    every = next(
        every for every in (5, 10, 30, 60, 120, 180, 360, 720) if np.ptp(starts) <= every * MINUTE * _MOST_TICKS
    )
    return {
        n: f"{moment:%H:%M}" if moment.hour or moment.minute else wording.day(moment)[:-5]
        for n, moment in enumerate(moments)
        if (moment.hour * 60 + moment.minute) % every == 0
    }
