"""Who crossed which line, which way and when."""

from collections.abc import Iterable, Iterator, Sequence
from math import isnan
from typing import NamedTuple

import numpy as np

from passerby.boxes import Array, Size
from passerby.rules import _walk
from passerby.site import Line
from passerby.track.path import Track

CROSSING = np.dtype([("time", "f8"), ("line", "i2"), ("direction", "i1"), ("kind", "i1"), ("track", "i8")])
"""`line` is a position in the lines given, `direction` one in `Line.direction_names`, and `kind` a `Kind`."""

HANDOVER_SECONDS = 3.0
HANDOVER_HEIGHTS = 0.5
"""A track that begins on the line this soon after another ended on it, and this near, is the same road user."""

BATCH_POINTS = 30_000


class _Stay(NamedTuple):
    """A passage of a track that begins or ends on the line. The first fields are the kernel's columns."""

    track: float
    before: float
    after: float
    time: float
    along: float
    opens: float
    opens_along: float
    closes: float
    closes_along: float
    height: float
    kind: float


def find_crossings(tracks: Iterable[Track], lines: Sequence[Line], size: Size) -> Array:
    """The crossings of `lines` by tracks on one clock, as `CROSSING` records in order of time.

    Tracks may come in any order, and are taken a batch at a time and not kept.
    """
    gates = [_Gate(number, line, size) for number, line in enumerate(lines)]
    for batch in _batches(tracks) if gates else ():
        times = np.concatenate([track.times for track in batch], dtype=np.float64)
        boxes = np.concatenate([track.boxes for track in batch], dtype=np.float32)
        bounds = np.cumsum([0] + [len(track.times) for track in batch])
        ids = np.array([track.id for track in batch])
        kinds = np.concatenate([track.votes for track in batch]).reshape(len(batch), -1).argmax(axis=1)
        for gate in gates:
            gate.add(times, boxes, bounds, ids, kinds)
    found = np.concatenate([np.empty(0, CROSSING), *(gate.crossings() for gate in gates)])
    return found[np.lexsort((found["track"], found["line"], found["time"]))]


def _batches(tracks: Iterable[Track]) -> Iterator[list[Track]]:
    batch: list[Track] = []
    points = 0
    for track in tracks:
        batch.append(track)
        points += len(track.times)
        if points >= BATCH_POINTS:
            yield batch
            batch, points = [], 0
    if batch:
        yield batch


class _Gate:
    """Collects the crossings of one line."""

    def __init__(self, number: int, line: Line, size: Size) -> None:
        self._number = number
        self._size = np.array(size, np.float64)
        self._slack = max(2.0, max(size) / 200)
        ends = np.array(sorted(line.points, key=lambda point: point[line.upright]))
        length = float(np.hypot(*(ends[1] - ends[0])))
        ux, uy = (ends[1] - ends[0]) / length
        self._frame = np.array([ends[0], (ux, uy), (uy, -ux) if line.upright else (-uy, ux)])
        # Feet below the picture are placed on its edge, so a line drawn to within a few pixels of it must reach it.
        reaches = np.minimum(ends, self._size - ends).min(axis=1) <= self._slack
        self._extent = (-self._slack * reaches[0], length + self._slack * reaches[1])
        self._found: list[Array] = []
        self._loose: list[Array] = [np.empty((0, len(_Stay._fields)))]

    def add(self, times: Array, boxes: Array, bounds: Array, ids: Array, kinds: Array) -> None:
        passages = _walk.passages(times, boxes, bounds, self._frame, self._size, self._slack)
        owners = passages[:, _walk.TRACK].astype(int)
        passages[:, _walk.TRACK] = ids[owners]
        passages = np.column_stack([passages, kinds[owners]])
        whole = np.isnan(passages[:, [_walk.OPENS, _walk.CLOSES]]).all(axis=1)
        self._found.append(self._records(passages[whole]))
        self._loose.append(passages[~whole])

    def crossings(self) -> Array:
        loose = np.concatenate(self._loose)
        loose = loose[np.lexsort((loose[:, _walk.TRACK], np.fmin(loose[:, _walk.OPENS], loose[:, _walk.CLOSES])))]
        stays = _handed_over(_Stay(*row.tolist()) for row in loose)
        # Someone who was never seen clear of the line, such as a person beside it throughout, has not crossed it.
        moved = (stay for stay in stays if isnan(stay.opens) or isnan(stay.closes))
        joined = np.fromiter(moved, np.dtype((np.float64, len(_Stay._fields))))
        return np.concatenate([*self._found, self._records(joined)])

    def _records(self, passages: Array) -> Array:
        along = passages[:, _walk.ALONG]
        changed_side = passages[:, _walk.BEFORE] != passages[:, _walk.AFTER]
        passages = passages[changed_side & (along >= self._extent[0]) & (along <= self._extent[1])]
        records = np.empty(len(passages), CROSSING)
        records["time"], records["track"] = passages[:, _walk.TIME], passages[:, _walk.TRACK]
        records["line"], records["direction"] = self._number, passages[:, _walk.AFTER] > 0
        records["kind"] = passages[:, -1]
        return records


def _handed_over(stays: Iterable[_Stay]) -> Iterator[_Stay]:
    """Join the stays, given in order of time, of a road user whose track broke while they were on the line."""
    waiting: list[_Stay] = []
    for stay in stays:
        now = stay.closes if isnan(stay.opens) else stay.opens
        yield from (old for old in waiting if now - old.closes > HANDOVER_SECONDS)
        waiting = [old for old in waiting if now - old.closes <= HANDOVER_SECONDS]
        near = [
            (distance, position)
            for position, old in enumerate(waiting)
            if old.closes <= stay.opens
            and (distance := abs(old.closes_along - stay.opens_along)) <= HANDOVER_HEIGHTS * old.height
        ]
        if near:
            old = waiting.pop(min(near)[1])
            if old.after != stay.before and isnan(stay.time):
                stay = stay._replace(time=stay.opens, along=stay.opens_along)
            elif isnan(stay.time):
                stay = stay._replace(time=old.time, along=old.along)
            stay = stay._replace(before=old.before, opens=old.opens)
        if isnan(stay.closes):
            yield stay
        else:
            waiting.append(stay)
    yield from waiting
