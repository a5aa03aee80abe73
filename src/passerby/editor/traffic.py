"""A folder's tracks, held in memory so that a line can be counted as it moves."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from passerby.boxes import Array, feet
from passerby.kinds import COUNTED
from passerby.reporting.review import Review
from passerby.rules.lines import find_crossings
from passerby.site import MAX_SHAPES, Line
from passerby.site.table import Point
from passerby.store import Store
from passerby.track.link import join_chunks
from passerby.track.path import Track

MOST_SIGHTINGS = 5_000_000
"""More than a day of a crowded street. A folder with more has its beginning counted."""
_SIGHTINGS_A_TRACK = 30
"""What a track costs, however short it is."""
_MOST_PATHS, _MOST_STEPS = 500, 40


class Traffic:
    def __init__(self, folder: Path) -> None:
        self._tracks: dict[str, list[Track]] = {}
        self._until: dict[str, float] = {}
        with Store.existing(folder) as store:
            self._size, self.kinds = store.size or (0, 0), store.kinds()
            self._review = Review(folder, (), self._size)
            for clock, tracks in join_chunks(self._pieces(store), self._size):
                self._tracks.setdefault(clock, []).extend(self._review.tracks(clock, tracks))
            watched = store.watched()
        self.seconds = sum(max(min(end, self._until.get(clock, start)) - start, 0) for clock, start, end in watched)
        """Of watched video that the counts are for."""
        self.seconds_stored = sum(end - start for _, start, end in watched)
        self._crossings = lru_cache(2 * MAX_SHAPES)(self._find)

    def paths(self) -> list[dict[str, Any]]:
        """Where the feet of an even sample of road users went."""
        tracks = [track for each in self._tracks.values() for track in each if track.kind in COUNTED]
        return [
            {"kind": track.kind.label, "points": feet(track.boxes[_spread(track.boxes, _MOST_STEPS)]).round().tolist()}
            for track in (tracks[index] for index in _spread(tracks, _MOST_PATHS))
        ]

    def counts(self, lines: Sequence[Line]) -> list[list[dict[str, int]]]:
        """By line, direction and kind, with the reviewer's corrections. Only a line that has moved costs time."""
        totals = np.zeros((len(lines), 2, max(COUNTED) + 1), int)
        review, found = self._review.with_lines(lines), [self._crossings(line.points) for line in lines]
        for clock, until in self._until.items() if lines else ():
            rows = np.concatenate([each[clock] for each in found])
            rows["line"] = np.repeat(np.arange(len(lines)), [len(each[clock]) for each in found])
            rows = review.crossings(clock, rows[np.argsort(rows["time"], kind="stable")])
            rows = rows[rows["time"] <= until]
            np.add.at(totals, (rows["line"], rows["direction"], rows["kind"]), 1)
        return [[{kind.label: way[kind] for kind in self.kinds} for way in line] for line in totals.tolist()]

    def _find(self, points: tuple[Point, Point]) -> dict[str, Array]:
        lines = [Line(name="moving", points=points)]
        return {clock: find_crossings(tracks, lines, self._size) for clock, tracks in self._tracks.items()}

    def _pieces(self, store: Store) -> Iterator[tuple[str, float, float, list[Track]]]:
        cost = 0
        for clock, start, end, tracks in store.pieces():
            if cost >= MOST_SIGHTINGS:
                return
            cost += sum(len(track.times) + _SIGHTINGS_A_TRACK for track in tracks)
            self._until[clock] = end
            yield clock, start, end, tracks


def _spread(items: Sequence[Any] | Array, most: int) -> Array:
    return np.linspace(0, len(items) - 1, min(len(items), most)).round().astype(int)
