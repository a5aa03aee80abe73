"""Apply a reviewer's verdicts to today's tracks and lines, and measure the error of the automatic counts."""

from bisect import bisect_left
from collections.abc import Collection, Iterable, Sequence
from copy import copy
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self, TypeVar

import numpy as np

from passerby.boxes import Array, Size, iou
from passerby.files import Location
from passerby.kinds import COUNTED, Kind
from passerby.reporting import verdicts
from passerby.reporting.estimate import CountError, Group, count_error
from passerby.reporting.sample import Sample, Stretch, reached
from passerby.reporting.verdicts import CrossingVerdict, Place, StretchVerdict, Verdict
from passerby.rules.lines import CROSSING
from passerby.site import Line
from passerby.site.table import Point
from passerby.store import Store
from passerby.track.bundle import Bundle
from passerby.track.path import Track

NO_TRACK = 0
"""The track of a crossing that only the reviewer saw."""
SAME_SECONDS = 3.0
"""How far a recount may move a crossing in time."""
LEAST_CROSSINGS, LEAST_STRETCHES = 10, 5
"""A smaller sample gives no error, unless it is all that there is."""

_SAME_BOX, _END_SECONDS = 0.4, 0.25
_SAME_PLACE, _SAME_HEADING = 0.1, np.cos(np.radians(45))
"""A line is still the one that was reviewed if it has moved less than this share of the picture, and turned less."""
_SURE = np.eye(len(Kind), dtype=np.float32)
"""Votes that leave no doubt, for each kind."""

Miss = tuple[float, int, Kind]
"""Time, direction and kind."""
_One = TypeVar("_One", bound=tuple[Any, ...])
_Other = TypeVar("_Other", bound=tuple[Any, ...])


@dataclass(frozen=True, slots=True)
class Measured:
    """What the review says about the automatic counts."""

    crossings: int
    """Judged, in the random sample."""
    wrong: int
    """Of those: false, or of another kind or direction."""
    stretches: int
    seconds: float
    missed: int
    """Found in those stretches."""
    corrections: int
    """Crossings that the tables have dropped, changed or gained."""
    errors: dict[str, CountError]
    """For "all" and for each kind's label. Empty where `note` says why."""
    note: str


class Review:
    """The verdicts in an output folder. Pass all through `tracks` or `bundle`, then each clock through `crossings`."""

    def __init__(self, folder: Location, lines: Sequence[Line], size: Size) -> None:
        self.folder, self.lines, self.size = Path(folder), lines, size
        self.verdicts = verdicts.standing(self.folder)
        self.automatic: dict[str, Array] = {}
        """The crossings of counted kinds on each clock, as they were before any correction."""
        self._reviewed_names = {verdict.at.line for verdict in self.verdicts.values()}
        self._owners: dict[str, tuple[float, int]] = {}
        """For the id of a verdict, how well its box fits its track, and that track."""
        self._found_as: dict[tuple[str, int], Kind] = {}
        self._places: dict[tuple[str, tuple[Point, Point]], tuple[int, bool] | None] = {}

    def tracks(self, clock: str, tracks: list[Track]) -> list[Track]:
        """Whole tracks, with the kinds that the reviewer gave them."""
        given = self._about_crossings(clock)
        if not (given and tracks):
            return tracks
        tracks = list(tracks)
        first, last = min(track.times[0] for track in tracks), max(track.times[-1] for track in tracks)
        for name, verdict in given.items():
            if not first - _END_SECONDS <= verdict.at.time + verdict.seen <= last + _END_SECONDS:
                continue
            if (found := owner(verdict, tracks)) and found[0] > self._owners.get(name, (0,))[0]:
                fit, index = found
                track = tracks[index]
                self._owners[name] = fit, track.id
                self._found_as.setdefault((clock, track.id), track.kind)
                if verdict.kind is not None:
                    tracks[index] = replace(track, votes=_SURE[verdict.kind])
        return tracks

    def bundle(self, clock: str, bundle: Bundle) -> Bundle:
        """As `tracks`, but in place."""
        if times := sorted(verdict.at.time + verdict.seen for verdict in self._about_crossings(clock).values()):
            firsts, lasts = bundle.times[bundle.rows - [0, 1]].T
            near = np.searchsorted(times, lasts + _END_SECONDS) > np.searchsorted(times, firsts - _END_SECONDS)
            tracks = [
                Track(int(number), bundle.times[slice(*rows)], bundle.boxes[slice(*rows)], _SURE[kind], np.empty(0))
                for number, rows, kind in zip(bundle.ids[near], bundle.rows[near], bundle.kinds[near], strict=True)
            ]
            bundle.kinds[near] = [track.kind for track in self.tracks(clock, tracks)]
        return bundle

    def crossings(self, clock: str, found: Array) -> Array:
        """All the `CROSSING` records that a clock's `tracks` gave, less the false ones and with the missed ones."""
        rows = _with_kinds(found, {track: kind for (on, track), kind in self._found_as.items() if on == clock})
        self.automatic[clock] = rows[np.isin(rows["kind"], COUNTED)]
        if not self.verdicts:
            return found
        judged = self._judged(clock, rows)
        rows = _with_kinds(rows, self.kinds(clock)).copy()
        rows["direction"][[row for row, verdict in judged.items() if verdict.turned]] ^= 1
        rows = np.delete(rows, [row for row, verdict in judged.items() if verdict.crossed is False])
        rows = np.concatenate([rows, self._missed(clock)])
        return rows[np.argsort(rows["time"], kind="stable")]

    def with_lines(self, lines: Sequence[Line]) -> Self:
        """The review of the same tracks, ready for the `crossings` of other lines."""
        other = copy(self)
        other.lines, other.automatic, other._places = lines, {}, {}
        return other

    def kinds(self, clock: str) -> dict[int, Kind]:
        """The kind that was last given to each reviewed track, by its id."""
        given = self._about_crossings(clock).items()
        return {self._owners[name][1]: v.kind for name, v in given if name in self._owners and v.kind is not None}

    def give(self, verdict: Verdict) -> None:
        """Store a verdict on one of today's crossings or stretches."""
        name = verdicts.give(self.folder, verdict)
        if isinstance(verdict, CrossingVerdict):
            self._owners[name] = 1.0, verdict.track
        self.verdicts = self.verdicts | {name: verdict}  # Never in place, since another thread may be reading.

    def undo(self) -> None:
        """Withdraw the latest verdict."""
        for name in list(self.verdicts)[-1:]:
            verdicts.withdraw(self.folder, name)
            self.verdicts = {other: verdict for other, verdict in self.verdicts.items() if other != name}

    def near(self, stretch: Stretch) -> Array:
        """The automatic crossings of a stretch's line, in it or just outside."""
        rows = self.automatic.get(stretch.clock, np.empty(0, CROSSING))
        rows = rows[slice(*_between(rows, stretch.start - SAME_SECONDS, stretch.end + SAME_SECONDS))]
        return rows[rows["line"] == stretch.line]

    def answers(self, sample: Sample) -> tuple[list[CrossingVerdict | None], list[StretchVerdict | None]]:
        """The verdict, if there is one that still holds, on each crossing and each stretch of the sample."""
        judged: dict[tuple[str, int], CrossingVerdict] = {}
        seen: dict[tuple[str, int, int, int], StretchVerdict] = {}
        for clock in self._clocks():
            judged |= {(clock, row): verdict for row, verdict in self._judged(clock, self.automatic[clock]).items()}
            seen |= {_key(stretch): verdict for stretch, verdict, holds, _ in self._stretches(clock) if holds}
        return [judged.get(each) for each in sample.crossings], [seen.get(_key(each)) for each in sample.stretches]

    def measured(self, store: Store, sample: Sample | None = None) -> Measured | None:
        """The error of the automatic counts, once every clock has been through `crossings`. None with no review."""
        if not self.verdicts:
            return None
        sample = sample or Sample(self.automatic, store, len(self.lines))
        on_crossings, on_stretches = self.answers(sample)
        kinds = {clock: self.kinds(clock) for clock in self._clocks()}
        outcomes: list[tuple[int, int | None]] = []
        wrong = 0
        size = reached([verdict is not None for verdict in on_crossings])
        for (clock, row), verdict in zip(sample.crossings[:size], on_crossings, strict=False):
            _, _, _, counted, track = self.automatic[clock][row].item()
            truth = None
            if verdict and verdict.crossed is not None:
                truth = kinds[clock].get(track, counted) if verdict.crossed else Kind.OTHER
                wrong += truth != counted or verdict.turned
            outcomes.append((counted, truth))
        judged = sum(truth is not None for _, truth in outcomes)

        misses = {id(verdict): found for clock in kinds for _, verdict, _, found in self._stretches(clock)}
        size = reached([verdict is not None for verdict in on_stretches])
        watched = [verdict for verdict in on_stretches[:size] if verdict and verdict.missed is not None]
        missed, seconds = [misses[id(verdict)] for verdict in watched], sum(verdict.seconds for verdict in watched)

        errors, note = {}, ""
        needed = min(LEAST_CROSSINGS, len(sample.crossings)), max(min(LEAST_STRETCHES, len(sample.stretches)), 1)
        if judged < needed[0] or len(watched) < needed[1]:
            note = (
                f"The review covers {judged} of the {needed[0]} crossings and {len(watched)} of the {needed[1]} "
                "stretches of the random sample that it takes to measure the error; go on in `passerby draw`."
            )
        else:
            totals = np.bincount(np.concatenate([each["kind"] for each in self.automatic.values()]), None, len(Kind))
            for label, which in {"all": COUNTED, **{kind.label: (kind,) for kind in store.kinds()}}.items():
                own, others = (_group(outcomes, totals, among, which) for among in (which, {*COUNTED} - {*which}))
                found = [sum(kind in which for *_, kind in each) for each in missed]
                errors[label] = count_error(own, others, found, seconds / sample.seconds)
        return Measured(judged, wrong, len(watched), seconds, sum(map(len, missed)), self._changes(), errors, note)

    def _clocks(self) -> set[str]:
        return {verdict.at.clock for verdict in self.verdicts.values()} & self.automatic.keys()

    def _about_crossings(self, clock: str) -> dict[str, CrossingVerdict]:
        return {name: v for name, v in self.verdicts.items() if isinstance(v, CrossingVerdict) and v.at.clock == clock}

    def _changes(self) -> int:
        changes = 0
        for clock in self._clocks():
            rows = self.automatic[clock]
            changed = _with_kinds(rows, self.kinds(clock))["kind"] != rows["kind"]
            changed[[row for row, v in self._judged(clock, rows).items() if v.turned or v.crossed is False]] = True
            changes += int(changed.sum()) + len(self._missed(clock))
        return changes

    def _judged(self, clock: str, rows: Array) -> dict[int, CrossingVerdict]:
        """The latest verdict on each row that has one."""
        judged = {}
        for name, verdict in self._about_crossings(clock).items():
            if name in self._owners and (place := self._line_at(verdict.at)):
                first, last = _between(rows, verdict.at.time - SAME_SECONDS, verdict.at.time + SAME_SECONDS)
                wanted = place[0], verdict.direction ^ place[1], self._owners[name][1]
                same = [
                    (abs(time - verdict.at.time), row)
                    for row, (time, line, direction, _, track) in enumerate(rows[first:last].tolist(), first)
                    if (line, direction, track) == wanted
                ]
                if same:
                    judged[min(same)[1]] = verdict
        return judged

    def _stretches(self, clock: str) -> list[tuple[Stretch, StretchVerdict, bool, list[Miss]]]:
        """Each verdict on a stretch, whether all that it saw counted still is, and its misses that still are misses."""
        found = []
        for verdict in self.verdicts.values():
            if (
                isinstance(verdict, StretchVerdict)
                and verdict.at.clock == clock
                and (place := self._line_at(verdict.at))
            ):
                (line, flipped), start = place, verdict.at.time
                stretch = Stretch(clock, start, start + verdict.seconds, line)
                shown = [(start + time, direction ^ flipped) for time, direction in verdict.counted]
                gone, new = _unpaired(shown, self.near(stretch)[["time", "direction"]].tolist())
                missed = [(start + time, direction ^ flipped, kind) for time, direction, kind in verdict.missed or ()]
                holds = not any(stretch.start <= time < stretch.end for time, _ in gone)
                found.append((stretch, verdict, holds, _unpaired(missed, new)[0]))
        return found

    def _missed(self, clock: str) -> Array:
        """As `CROSSING` records. Where a moment was reviewed twice, the later verdict stands."""
        rows: list[tuple[float, int, int, int, int]] = []
        for stretch, verdict, _, misses in self._stretches(clock):
            if verdict.missed is not None:
                rows = [row for row in rows if row[1] != stretch.line or not stretch.start <= row[0] < stretch.end]
                rows += [(time, stretch.line, direction, kind, NO_TRACK) for time, direction, kind in misses]
        return np.array(rows, CROSSING)

    def _line_at(self, at: Place) -> tuple[int, bool] | None:
        """Which line is the reviewed one, moved or renamed, and whether its directions have changed places."""
        if (key := (at.line, at.points)) not in self._places:
            old, options = Line(name=at.line, points=at.points), []
            for number, line in enumerate(self.lines):
                heading, distance = _normal(old) @ _normal(line), _distance(np.mean(old.points, axis=0), line)
                ours = line.name == old.name or line.points == old.points or line.name not in self._reviewed_names
                if ours and abs(heading) >= _SAME_HEADING and distance <= _SAME_PLACE * max(self.size):
                    options.append((line.points != old.points, line.name != old.name, distance, number, heading < 0))
            self._places[key] = (min(options)[3], bool(min(options)[4])) if options else None
        return self._places[key]


def owner(verdict: CrossingVerdict, tracks: Sequence[Track]) -> tuple[float, int] | None:
    """The overlap and the position of the track that was where the verdict's box was, if one was."""
    time, box = verdict.at.time + verdict.seen, np.array([verdict.box])
    fits = [
        (iou(box, box_at(track, time)[None]).item() + 1e-3 * (track.id == verdict.track), index)
        for index, track in enumerate(tracks)
        if track.times[0] - _END_SECONDS <= time <= track.times[-1] + _END_SECONDS
    ]
    return max(fits) if fits and max(fits)[0] >= _SAME_BOX else None


def box_at(track: Track, time: float) -> Array:
    """Where a road user was at any moment. Before and after the track, it is the nearer end's box."""
    return np.array([np.interp(time, track.times, side) for side in track.boxes.T])


def _key(stretch: Stretch) -> tuple[str, int, int, int]:
    return stretch.clock, round(stretch.start * 100), round(stretch.end * 100), stretch.line


def _between(rows: Array, start: float, end: float) -> tuple[int, int]:
    times = rows["time"]  # `np.searchsorted` would copy the whole column.
    return bisect_left(times, start), bisect_left(times, end)


def _with_kinds(rows: Array, kinds: dict[int, Kind]) -> Array:
    if kinds:
        rows = rows.copy()
        which = np.flatnonzero(np.isin(rows["track"], list(kinds)))
        rows["kind"][which] = [kinds[track] for track in rows["track"][which].tolist()]
    return rows


def _group(
    outcomes: Iterable[tuple[int, int | None]], totals: Array, among: Collection[Kind], which: Collection[Kind]
) -> Group:
    """The crossings that were counted as one of `among`, and how many of them are really one of `which`."""
    truths = [truth for counted, truth in outcomes if counted in among]
    unsure = truths.count(None)
    return Group(
        sum(int(totals[kind]) for kind in among), len(truths) - unsure, sum(t in which for t in truths), unsure
    )


def _unpaired(ones: Sequence[_One], others: Sequence[_Other]) -> tuple[list[_One], list[_Other]]:
    """What is left of two lists of (time, direction, ...) when the nearest that agree are paired off."""
    left, right = dict(enumerate(ones)), dict(enumerate(others))
    pairs = [(abs(a[0] - b[0]), i, j) for i, a in left.items() for j, b in right.items() if a[1] == b[1]]
    for apart, i, j in sorted(pairs):
        if apart <= SAME_SECONDS and i in left and j in right:
            del left[i], right[j]
    return list(left.values()), list(right.values())


def _normal(line: Line) -> Array:
    """The unit vector across a line, in its second direction."""
    x, y = np.subtract(*line.points)
    return np.array([y, -x]) * np.sign(y if line.upright else -x) / np.hypot(x, y)


def _distance(point: Array, line: Line) -> float:
    first, second = np.array(line.points)
    along = np.clip((point - first) @ (second - first) / np.sum((second - first) ** 2), 0, 1)
    return float(np.linalg.norm(point - first - along * (second - first)))
