"""The random order in which crossings and stretches of video are reviewed.

Each item's place comes from a seeded hash of the item alone. Any beginning of the order is therefore a simple random
sample, and a recount that changes a few items leaves the others where they were.
"""

import zlib
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from passerby.boxes import Array
from passerby.store import Store
from passerby.video.coverage import merge

SEED = 1
LONGEST = 2000
"""Items of each sort. Nobody reviews more."""
_SHORT, _LONG = 10.0, 30.0
"""Seconds in a stretch. The short one is for a line that is crossed at least once in the long one."""
_LEAST_SECONDS = 1.0
_LEAST_ANSWERED = 0.8


class Stretch(NamedTuple):
    clock: str
    start: float
    end: float
    line: int


class Sample:
    """From the automatic `CROSSING` records of each clock, and the video that was watched at each of `lines` lines."""

    def __init__(self, automatic: Mapping[str, Array], store: Store, lines: int) -> None:
        self.crossings: list[tuple[str, int]] = _first(
            {clock: _hashed(clock, rows["track"], rows["line"], _repeats(rows)) for clock, rows in automatic.items()}
        )
        """The clock and the row of each."""
        filmed = list(_filmed(store))
        self.seconds = lines * sum(end - start for _, start, end in filmed)
        """Of video, once for each line."""
        length = _SHORT if sum(map(len, automatic.values())) * _LONG >= self.seconds else _LONG
        parts: dict[str, list[Array]] = {}
        for clock, start, end in filmed:
            cuts = np.clip(np.arange(start // length, end // length + 2) * length, start, end)
            parts.setdefault(clock, []).append(np.column_stack([cuts[:-1], cuts[1:]])[np.diff(cuts) >= _LEAST_SECONDS])
        cells = {clock: np.concatenate(each) for clock, each in parts.items()}
        keys = {clock: _hashed(clock, rows[:, :1] // 1, np.arange(lines)).ravel() for clock, rows in cells.items()}
        self.stretches = [
            Stretch(clock, *cells[clock][number // lines].tolist(), number % lines)  # type: ignore[call-arg]
            for clock, number in _first(keys)
        ]


def reached(answered: Sequence[bool]) -> int:
    """How much of an order counts as the sample: its longest beginning that is nearly all answered.

    After more footage is added, the old answers lie thinly through the order, and no longer speak for the whole.
    """
    so_far = np.cumsum(answered)
    good = np.flatnonzero(np.array(answered, bool) & (so_far >= _LEAST_ANSWERED * np.arange(1, len(so_far) + 1)))
    return int(good[-1]) + 1 if len(good) else 0


def _filmed(store: Store) -> Iterator[tuple[str, float, float]]:
    """What was watched, less the quiet gaps in which a recorder saved nothing."""
    spans: dict[str, list[tuple[float, float]]] = {}
    for span in store.spans():
        spans.setdefault(span.recording.clock, []).append((span.start, span.end))
    held = {clock: np.array(merge(each)).reshape(-1, 2) for clock, each in spans.items()}
    for clock, start, end in store.watched():
        if (rows := held.get(clock)) is not None:
            for first, last in rows[np.searchsorted(rows[:, 1], start) : np.searchsorted(rows[:, 0], end)].tolist():
                yield clock, max(first, start), min(last, end)


def _repeats(rows: Array) -> Array:
    """How many times each crossing's track had crossed that line before."""
    order = np.lexsort((rows["line"], rows["track"]))
    tracks, lines, places = rows["track"][order], rows["line"][order], np.arange(len(rows))
    new = (np.diff(tracks, prepend=-1) != 0) | (np.diff(lines, prepend=-1) != 0)
    repeats = np.empty(len(rows), int)
    repeats[order] = places - np.maximum.accumulate(places * new)
    return repeats


def _hashed(clock: str, *columns: Array) -> Array:
    """SplitMix64's mixing function, over each column in turn."""
    keys = np.array([zlib.crc32(clock.encode(errors="replace"), SEED)], np.uint64)
    for column in columns:
        keys = keys + column.astype(np.int64).view(np.uint64) * 0x9E3779B97F4A7C15
        keys = (keys ^ keys >> 30) * 0xBF58476D1CE4E5B9
        keys = (keys ^ keys >> 27) * 0x94D049BB133111EB
        keys ^= keys >> 31
    return keys


def _first(keys: Mapping[str, Array]) -> list[tuple[str, int]]:
    """The clock and position of the lowest keys, in order."""
    clocks, starts = list(keys), np.cumsum([0, *map(len, keys.values())])
    order = np.argsort(np.concatenate([np.empty(0, np.uint64), *keys.values()]))[:LONGEST]
    owners = np.searchsorted(starts, order, side="right") - 1
    return [(clocks[owner], int(place - starts[owner])) for owner, place in zip(owners, order, strict=True)]
