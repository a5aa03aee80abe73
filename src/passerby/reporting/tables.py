"""The tables of crossings and of quarter-hour counts."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime, timedelta
from itertools import chain, groupby
from math import ceil
from pathlib import Path
from typing import BinaryIO
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

from passerby.boxes import Array
from passerby.files import replacing
from passerby.kinds import COUNTED
from passerby.rules.lines import CROSSING, find_crossings
from passerby.site import Site
from passerby.store import Store
from passerby.track.path import Track
from passerby.video.recording import UTC_CLOCK, Span

CROSSINGS = "crossings.csv"
COUNTS = "counts.csv"

INTERVAL_SECONDS = 900
"""Every time zone is a whole number of these from UTC, so intervals cut in UTC are the site's own quarter-hours."""
LONGEST_OUTAGE_DAYS = 92
"""A longer gap gets no rows: it lies between two studies, or next to a file whose recorder had lost the date."""

_ROWS_AT_ONCE = 100_000
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)

Batches = Iterable[tuple[str, list[Track]]]
"""Whole tracks with their clock. All the batches of one clock come together."""
Totals = dict[tuple[str, str, str], int]
"""Crossings by the names of line, direction and kind, zeros included."""


def write_tables(folder: Path, store: Store, site: Site, batches: Batches) -> Totals:
    """Count the tracks across the site's lines, and replace both tables in `folder` once both are written."""
    zone, size = site.zone_info, store.size or (0, 0)
    found = {
        clock: find_crossings(chain.from_iterable(tracks for _, tracks in group), site.lines, size)
        for clock, group in groupby(batches, key=lambda batch: batch[0])
    }
    watched = {clock: [row[1:] for row in rows] for clock, rows in groupby(store.watched(), key=lambda row: row[0])}
    keys = [(line.name, way, kind.label) for line in site.lines for way in line.direction_names for kind in COUNTED]
    names = pl.DataFrame(
        [tuple(map(as_text, key)) for key in keys],
        dict.fromkeys(("line", "direction", "kind"), pl.String),
        orient="row",
    )
    totals = np.zeros(len(keys), int)

    with (
        replacing(folder / CROSSINGS) as crossings_draft,
        replacing(folder / COUNTS) as counts_draft,
        crossings_draft.open("wb") as crossings_file,
        counts_draft.open("wb") as counts_file,
    ):
        crossings_file.write(b"time,file,seconds,line,direction,kind,track\n")
        counts_file.write(b"start,end,line,direction,kind,count,coverage,file\n")
        for clock, group in groupby(store.spans() if keys else [], key=lambda span: span.recording.clock):
            spans = list(group)
            crossings = _counted(found.get(clock, np.empty(0, CROSSING)))
            totals += np.bincount(crossings["key"], minlength=len(keys))
            _append(crossings_file, _crossing_rows(crossings, spans, names, zone))
            _append(counts_file, _count_rows(crossings, spans, watched.get(clock, []), names, zone))
    return dict(zip(keys, totals.tolist(), strict=True))


def as_text(name: str) -> str:
    """A user's name for something, marked with an apostrophe if a spreadsheet would run it as a formula."""
    return f"'{name}" if name.lstrip().startswith(("=", "+", "-", "@")) else name


def _append(file: BinaryIO, parts: Iterable[pl.DataFrame]) -> None:
    for part in parts:
        # Python does the writing, so that a full disk is an ordinary OSError.
        file.write(part.write_csv(include_header=False).encode())


def _counted(crossings: Array) -> pl.DataFrame:
    """The crossings of counted kinds, each with its interval and its row in the table of names."""
    crossings = crossings[np.isin(crossings["kind"], COUNTED)]
    key = (crossings["line"].astype(int) * 2 + crossings["direction"]) * len(COUNTED)
    milliseconds = np.round(crossings["time"] * 1000).astype(np.int64)
    return pl.DataFrame(
        {
            "milliseconds": milliseconds,
            "interval": milliseconds // (INTERVAL_SECONDS * 1000),
            "key": key + np.searchsorted(COUNTED, crossings["kind"]),
            "track": crossings["track"].copy(),
        }
    )


def _crossing_rows(
    crossings: pl.DataFrame, spans: Sequence[Span], names: pl.DataFrame, zone: ZoneInfo
) -> Iterator[pl.DataFrame]:
    files = pl.Series([as_text(span.recording.name) for span in spans])
    starts, origins = np.round(np.array([(span.start, span.recording.start) for span in spans]).T * 1000)
    for part in crossings.iter_slices(_ROWS_AT_ONCE):
        milliseconds = part["milliseconds"].to_numpy()
        source = np.maximum(np.searchsorted(starts, milliseconds, side="right") - 1, 0)
        dated = spans[0].recording.clock == UTC_CLOCK
        yield pl.DataFrame(
            {
                "time": _local_times(milliseconds, zone, "%.3f") if dated else None,
                "file": files[source],
                "seconds": np.maximum(milliseconds - origins[source], 0) / 1000,
                **names[part["key"]].to_dict(),
                "track": part["track"],
            }
        )


def _count_rows(
    crossings: pl.DataFrame,
    spans: Sequence[Span],
    watched: Sequence[tuple[float, float]],
    names: pl.DataFrame,
    zone: ZoneInfo,
) -> Iterator[pl.DataFrame]:
    clock = spans[0].recording.clock
    crossed, keys = crossings["interval"].to_numpy(), crossings["key"].to_numpy()
    intervals = _intervals(spans, crossed)
    starts = intervals * INTERVAL_SECONDS
    ends = starts + INTERVAL_SECONDS
    if clock == UTC_CLOCK:
        start_texts, end_texts = (_local_times(times * 1000, zone) for times in (starts, ends))
    else:
        ends = np.clip(spans[-1].end, starts + 1e-3, ends)
        start_texts, end_texts = (pl.Series([_offset(time) for time in times]) for times in (starts, ends))

    edges = np.array(watched or [(0, 0)], float)
    lengths = edges[:, 1] - edges[:, 0]
    watched_so_far = np.column_stack([lengths.cumsum() - lengths, lengths.cumsum()]).ravel()
    seconds = np.interp(ends, edges.ravel(), watched_so_far) - np.interp(starts, edges.ravel(), watched_so_far)
    coverage = np.round(seconds / (ends - starts), 4)
    # A crossing can be interpolated into time that nobody watched, and must still show in its interval's count.
    coverage = np.where(np.isin(intervals, crossed), np.maximum(coverage, 1e-4), np.abs(coverage))

    cells = np.searchsorted(intervals, crossed) * len(names) + keys
    cells.sort()
    for first in range(0, len(intervals) * len(names), _ROWS_AT_ONCE):
        cell = np.arange(first, min(first + _ROWS_AT_ONCE, len(intervals) * len(names)))
        interval, key = np.divmod(cell, len(names))
        yield pl.DataFrame(
            {
                "start": start_texts[interval],
                "end": end_texts[interval],
                **names[key].to_dict(),
                "count": np.searchsorted(cells, cell, side="right") - np.searchsorted(cells, cell),
                "coverage": coverage[interval],
                "file": as_text(clock) or None,
            }
        ).with_columns(count=pl.when(pl.col("coverage") > 0).then("count"))


def _intervals(spans: Sequence[Span], crossed: Array) -> Array:
    """Numbers of the intervals that get rows: those with footage, and the outages between them."""
    # A file that runs a frame or two past the quarter-hour does not open another.
    reached = [time // INTERVAL_SECONDS for span in spans for time in (span.start, max(span.start, span.end - 0.1))]
    marks = np.union1d(np.array(reached, np.int64), crossed)
    breaks = np.flatnonzero(np.diff(marks) * INTERVAL_SECONDS > LONGEST_OUTAGE_DAYS * 86400) + 1
    return np.concatenate([np.arange(study[0], study[-1] + 1) for study in np.split(marks, breaks)])


def _local_times(milliseconds: Array, zone: ZoneInfo, fraction: str = "") -> pl.Series:
    """Unix times in ISO 8601 with the zone's offset, which is looked up once for each quarter-hour."""
    intervals, which = np.unique(milliseconds // (INTERVAL_SECONDS * 1000), return_inverse=True)
    moments = [
        (_EPOCH + timedelta(seconds=number * INTERVAL_SECONDS)).astimezone(zone) for number in intervals.tolist()
    ]
    shifts = np.array([(moment.utcoffset() or timedelta()) // timedelta(milliseconds=1) for moment in moments])
    local = pl.Series(milliseconds + shifts[which]).cast(pl.Datetime("ms"))
    offsets = pl.Series([moment.isoformat()[19:] for moment in moments])
    return local.dt.strftime(f"%Y-%m-%dT%H:%M:%S{fraction}") + offsets[which]


def _offset(seconds: float) -> str:
    minutes, rest = divmod(ceil(round(seconds, 3)), 60)
    return f"{minutes // 60:02}:{minutes % 60:02}:{rest:02}"
