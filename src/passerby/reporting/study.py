"""One camera's results with one site file. Every table, export and report is made from this, so they all agree."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
import polars as pl

from passerby.boxes import Array
from passerby.errors import PasserbyError
from passerby.files import Location
from passerby.kinds import Kind
from passerby.reporting.gather import Timeline, gather
from passerby.reporting.periods import (
    DAY,
    MINUTE,
    Moment,
    Window,
    interval_edges,
    interval_seconds,
    local_times,
    seconds_within,
    within,
)
from passerby.reporting.review import NO_TRACK
from passerby.rules.lines import TIMED_CROSSING
from passerby.rules.zones import STAY
from passerby.site import Site
from passerby.store import Store

EVERY = "15min"
LONGEST_OUTAGE_DAYS = 92
"""A longer gap gets no intervals: it lies between two studies, or next to a file whose recorder had lost the date."""
MOST_COUNTS = 100_000_000
_ROWS_AT_ONCE = 100_000

Totals = dict[tuple[str, str, str], int]
"""Crossings by the names of line, direction and kind, zeros included."""


@dataclass(frozen=True)
class Grid:
    """Counts by interval, as arrays."""

    timelines: Array
    """For each interval, its position in `Study.timelines`."""
    starts: Array
    ends: Array
    """True Unix seconds, or offsets in an undated video."""
    counts: Array
    """Shape (intervals, lines, 2 directions, kinds)."""
    coverage: Array
    """Shape (intervals, kinds)."""


class Study:
    """The stored tracks counted with a site, from `first` to `last`, less the days that the site leaves out.

    In its frames, times are in the site's zone with the recorder's error taken out, and are null for undated footage.
    Names are as the user typed them. Kinds that no detector looked for appear nowhere.
    """

    def __init__(self, store: Store, site: Site, *, first: Moment | None = None, last: Moment | None = None) -> None:
        self.folder, self.site, self.zone = store.path.parent, site, site.zone_info
        self.window = Window.of(site, first, last)
        found = gather(store, site, self.window)
        self.size, self.kinds, self.timelines, self.paths = found.size, found.kinds, found.timelines, found.paths
        self.measured = found.measured
        self.keys = [
            (line.name, way, kind.label) for line in site.lines for way in line.direction_names for kind in self.kinds
        ]
        self.names = pl.DataFrame(self.keys, dict.fromkeys(("line", "direction", "kind"), pl.String), orient="row")
        self._events = self._counted(self._found())
        self._grids: dict[int, Grid] = {}

    @classmethod
    def of(
        cls,
        folder: Location,
        site: Site | Location | None = None,
        *,
        first: Moment | None = None,
        last: Moment | None = None,
    ) -> Self:
        """The study of an output folder, by default with the site that was last used there."""
        with Store.existing(Path(folder)) as store:
            return cls(store, (store.site or Site()) if site is None else Site.of(site), first=first, last=last)

    @cached_property
    def totals(self) -> Totals:
        totals = np.bincount(self._events["key"].to_numpy(), minlength=len(self.keys))
        return dict(zip(self.keys, totals.tolist(), strict=True))

    @cached_property
    def crossings(self) -> pl.DataFrame:
        """`time`, `file`, `seconds`, `line`, `direction`, `kind`, `track` and `speed_kmh`, as in crossings.csv.

        Then `clock` and `at`, the time on it as it is stored.
        """
        return self._placed(self._events).select(
            "time", "file", "seconds", "line", "direction", "kind", "track", "speed_kmh", "clock", "at"
        )

    @cached_property
    def stays(self) -> pl.DataFrame:
        """`time`, `file`, `seconds`, `zone`, `kind`, `track`, `duration`, `clock` and `at` of each entry to a zone."""
        stays, clocks = self._records([timeline.stays for timeline in self.timelines], STAY)
        frame = pl.DataFrame(
            {
                "clock": clocks,
                "at": stays["start"].copy(),
                "zone": _named([zone.name for zone in self.site.zones], stays["zone"]),
                "kind": _named([kind.label for kind in Kind], stays["kind"]),
                "track": stays["track"].copy(),
                "duration": np.round(stays["end"] - stays["start"], 3),
            }
        ).filter(pl.col("kind").is_in([kind.label for kind in self.kinds]))
        return self._placed(self._kept(frame)).select(
            "time", "file", "seconds", "zone", "kind", "track", "duration", "clock", "at"
        )

    def counts(self, every: str = EVERY) -> pl.DataFrame:
        """`start`, `end`, `line`, `direction`, `kind`, `count`, `coverage` and `file`, as in counts.csv.

        Then `start_seconds` and `end_seconds`, which are offsets where `start` is null, and otherwise Unix times.
        """
        return pl.concat(self.count_parts(every))

    def count_parts(self, every: str = EVERY) -> Iterator[pl.DataFrame]:
        """The rows of `counts` a part at a time, in one part or more."""
        grid = self.grid(interval_seconds(every))
        intervals, counts = self.intervals(grid), grid.counts.ravel()
        for first in range(0, max(len(counts), 1), _ROWS_AT_ONCE):
            cells = np.arange(first, min(first + _ROWS_AT_ONCE, len(counts)))
            interval, key = np.divmod(cells, max(len(self.keys), 1))
            coverage = grid.coverage[interval, key % max(len(self.kinds), 1)]
            yield intervals[interval].select(
                "start",
                "end",
                *self.names[key],
                pl.when(pl.Series(coverage > 0)).then(pl.Series(counts[cells], dtype=pl.Int64)).alias("count"),
                pl.Series("coverage", coverage),
                "file",
                "start_seconds",
                "end_seconds",
            )

    def intervals(self, grid: Grid) -> pl.DataFrame:
        """The columns of `counts` that say when, with a row for each interval."""
        clocks = _named([timeline.clock for timeline in self.timelines], grid.timelines)
        return pl.DataFrame({"start_seconds": grid.starts, "end_seconds": grid.ends}).with_columns(
            start=pl.when(clocks == "").then(local_times(grid.starts, self.zone)),
            end=pl.when(clocks == "").then(local_times(grid.ends, self.zone)),
            file=pl.when(clocks != "").then(clocks),
        )

    def grid(self, length: int) -> Grid:
        """Counts in local intervals of this many seconds, from the first footage to the last."""
        if length not in self._grids:
            shape = (len(self.site.lines), 2, len(self.kinds))
            parts = [(np.empty(0, int), np.empty(0), np.empty(0), np.empty((0, *shape), int), np.empty((0, shape[2])))]
            times, keys = self._events["true"].to_numpy(), self._events["key"].to_numpy()
            for number, timeline, rows in self._by_timeline(self._events):
                starts, ends = self._intervals(timeline, times[rows], length).T
                if len(starts) * len(self.keys) > MOST_COUNTS:
                    raise PasserbyError(f"That makes over {MOST_COUNTS:,} counts; choose a longer --every.")
                cells = np.maximum(np.searchsorted(starts, times[rows], "right") - 1, 0) * len(self.keys) + keys[rows]
                counts = np.bincount(cells, minlength=len(starts) * len(self.keys)).reshape(len(starts), *shape)
                seconds = [seconds_within(timeline.watched[kind], starts, ends) for kind in self.kinds]
                coverage = np.round(np.reshape(seconds, (shape[2], len(starts))) / (ends - starts), 4).T
                # A crossing can be interpolated into time that nobody watched, and must still show in its interval.
                coverage = np.maximum(coverage, 1e-4 * counts.any(axis=(1, 2)))
                parts.append((np.full(len(starts), number), starts, ends, counts, coverage))
            self._grids[length] = Grid(*map(np.concatenate, zip(*parts, strict=True)))
        return self._grids[length]

    def _intervals(self, timeline: Timeline, crossed: Array, length: int) -> Array:
        """Those with footage, and the outages between them."""
        _, starts, ends = (timeline.spans - timeline.ahead).T
        # A file that runs a frame or two past the quarter-hour does not open another.
        reached = np.concatenate([starts, np.maximum(starts, ends - 0.1), crossed]) / MINUTE
        marks = pl.Series(np.floor(reached).astype(np.int64) * MINUTE).unique().sort().to_numpy()
        if not timeline.dated:
            starts = np.arange(marks[0] // length, marks[-1] // length + 1) * float(length)
            return np.column_stack([starts, np.clip(ends[-1], starts + 1e-3, starts + length)])
        found = [np.empty((0, 2))]
        for run in np.split(marks, np.flatnonzero(np.diff(marks) > LONGEST_OUTAGE_DAYS * DAY) + 1):
            first, last = max(run[0], np.floor(self.window.start)), min(run[-1], self.window.end - 1e-3)
            if first <= last:
                edges = interval_edges(int(first), int(last), length, self.zone)
                found.append(np.column_stack([edges[:-1], edges[1:]]))
        return np.concatenate(found)

    def _found(self) -> pl.DataFrame:
        crossings, clocks = self._records([timeline.crossings for timeline in self.timelines], TIMED_CROSSING)
        ways = [way for line in self.site.lines for way in line.direction_names]
        return pl.DataFrame(
            {
                "clock": clocks,
                "at": crossings["time"].copy(),
                "line": _named([line.name for line in self.site.lines], crossings["line"]),
                "direction": _named(ways, 2 * crossings["line"] + crossings["direction"]),
                "kind": _named([kind.label for kind in Kind], crossings["kind"]),
                "track": pl.Series(crossings["track"].copy()).replace(NO_TRACK, None),
                "speed_kmh": pl.Series(np.round(crossings["speed"] * 3.6, 1), nan_to_null=True),
            }
        )

    def _counted(self, crossings: pl.DataFrame) -> pl.DataFrame:
        """The crossings that count, each with its position in `keys`."""
        return self._kept(crossings.join(self.names.with_row_index("key"), self.names.columns, maintain_order="left"))

    def _kept(self, events: pl.DataFrame) -> pl.DataFrame:
        """The events in time that is counted, each with its `true` time to the millisecond."""
        times, kept = events["at"].to_numpy().copy(), np.zeros(len(events), bool)
        for _, timeline, rows in self._by_timeline(events):
            times[rows] = np.round(times[rows] - timeline.ahead, 3)
            kept[rows] = ~within(timeline.excluded, times[rows])
        return events.with_columns(true=times).filter(kept)

    def _placed(self, events: pl.DataFrame) -> pl.DataFrame:
        """Events with their time of day, their video and their offset in it."""
        at = np.round(events["at"].to_numpy() * 1000)
        sources, seconds, files = np.zeros(len(at), int), np.zeros(len(at)), list[str]()
        for _, timeline, rows in self._by_timeline(events):
            origins, starts, _ = np.round(timeline.spans.T * 1000)
            source = np.maximum(np.searchsorted(starts, at[rows], "right") - 1, 0)
            sources[rows], seconds[rows] = source + len(files), np.maximum(at[rows] - origins[source], 0) / 1000
            files += timeline.files
        times = local_times(events["true"].to_numpy(), self.zone)
        return events.with_columns(
            time=pl.when(pl.col("clock") == "").then(times), file=_named(files, sources), seconds=seconds
        )

    def _by_timeline(self, events: pl.DataFrame) -> Iterator[tuple[int, Timeline, slice]]:
        """Each timeline with its rows of the events, which are in order of clock."""
        clocks = pl.Series([timeline.clock for timeline in self.timelines], dtype=pl.String)
        firsts, ends = (events["clock"].search_sorted(clocks, side) for side in ("left", "right"))
        for number, (timeline, first, end) in enumerate(zip(self.timelines, firsts, ends, strict=True)):
            yield number, timeline, slice(first, end)

    def _records(self, parts: Sequence[Array], dtype: np.dtype[np.void]) -> tuple[Array, pl.Series]:
        """The records of all the timelines, and the clock of each."""
        owners = np.repeat(np.arange(len(parts)), [len(part) for part in parts])
        records = parts[0] if len(parts) == 1 else np.concatenate([np.empty(0, dtype), *parts])
        return records, _named([timeline.clock for timeline in self.timelines], owners)


def _named(names: Sequence[str], positions: Array) -> pl.Series:
    return pl.Series(names, dtype=pl.String).gather(positions.astype(np.uint32))
