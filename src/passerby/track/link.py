"""Hindsight: join the pieces of one road user's path across gaps and chunk boundaries."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Protocol

import numpy as np
from numba import njit

from passerby.boxes import Array, Size
from passerby.track.appearance import unlikeness
from passerby.track.path import Track

LONGEST_GAP = 4.0
"""Seconds for which someone may be hidden and still keep their track."""
_MOST_COST = 6.0
_END_SECONDS = 1.0


class Piece(Protocol):
    times: Array
    boxes: Array

    @property
    def appearance(self) -> Array: ...


def chains(pieces: Sequence[Piece], size: Size, earlier: int | None = None) -> list[list[int]]:
    """Group the indices of pieces into road users, each group in order of time.

    With `earlier`, links run only from that many first pieces to the rest.
    """
    if not pieces:
        return []
    heads = np.array([_end(piece.times, piece.boxes, False) for piece in pieces])
    tails = np.array([_end(piece.times, piece.boxes, True) for piece in pieces])
    looks = np.array([piece.appearance for piece in pieces], np.float32)
    following: dict[int, int] = {}
    taken: set[int] = set()
    for _, first, second in sorted(_candidates(tails, heads, looks, *size)):
        if first not in following and second not in taken and (earlier is None or first < earlier <= second):
            following[first] = second
            taken.add(second)
    groups = [[index] for index in range(len(pieces)) if index not in taken]
    for group in groups:
        while group[-1] in following:
            group.append(following[group[-1]])
    return groups


def join_chunks(
    chunks: Iterable[tuple[str, float, float, list[Track]]], size: Size
) -> Iterator[tuple[str, list[Track]]]:
    """Whole tracks, in batches, from the pieces of each (clock, start, end) in order. Each keeps its first id."""
    open_clock, waiting = "", list[Track]()
    for clock, start, end, pieces in chunks:
        if clock != open_clock and waiting:
            yield open_clock, waiting
            waiting = []
        tracks = waiting + pieces
        soon, late = start + LONGEST_GAP, end - LONGEST_GAP
        if waiting and (heads := [piece for piece in pieces if piece.times[0] < soon]):
            near, taken = waiting + heads, set(map(id, heads))
            tracks = [_joined([near[index] for index in group]) for group in chains(near, size, len(waiting))]
            tracks += [piece for piece in pieces if id(piece) not in taken]
        open_clock, waiting, finished = clock, [], list[Track]()
        for track in tracks:
            (finished if track.times[-1] < late else waiting).append(track)
        yield clock, finished
    if waiting:
        yield open_clock, waiting


def _joined(parts: list[Track]) -> Track:
    if len(parts) == 1:
        return parts[0]
    times, boxes = np.concatenate([part.times for part in parts]), np.concatenate([part.boxes for part in parts])
    return Track(parts[0].id, times, boxes, np.sum([part.votes for part in parts], axis=0), parts[-1].appearance)


@njit("f8[:](Array(f8, 1, 'A', readonly=True), Array(f4, 2, 'A', readonly=True), b1)", cache=True)
def _end(times: Array, boxes: Array, last: bool) -> Array:
    """Time, centre, velocity, doubt about the velocity, width and height at one end, and the seconds seen in all."""
    if last:
        times, boxes = times[::-1], boxes[::-1]
    count = t = tt = x = y = tx = ty = height = 0.0
    for index in range(len(times)):
        offset, box = times[index] - times[0], boxes[index]
        if abs(offset) > _END_SECONDS and index > 2:
            break
        count, t, tt, height = count + 1, t + offset, tt + offset**2, height + box[3] - box[1]
        x, y = x + (box[0] + box[2]) / 2, y + (box[1] + box[3]) / 2
        tx, ty = tx + offset * (box[0] + box[2]) / 2, ty + offset * (box[1] + box[3]) / 2
    spread = tt - t * t / count + 0.005
    vx, vy = (tx - t * x / count) / spread, (ty - t * y / count) / spread
    doubt, width = 0.07 / np.sqrt(spread), boxes[0, 2] - boxes[0, 0]
    seen = np.minimum(np.abs(times[1:] - times[:-1]), 0.5).sum()
    return np.array([times[0], (x - vx * t) / count, (y - vy * t) / count, vx, vy, doubt, width, height / count, seen])


@njit(cache=True)
def _leaving(end: Array, sign: int, width: int, height: int) -> bool:
    """Whether an end lies at the border and heads out of the picture, forwards in time or backwards."""
    _, x, y, vx, vy, _, across, tall, _ = end
    for place, speed, side, limit in ((x, sign * vx, across, width), (y, sign * vy, tall, height)):
        room = (limit - place if speed > 0 else place) - side / 2
        if abs(speed) > 0.1 * tall and room < 0.1 * tall:
            return True
    return False


@njit(cache=True)
def _candidates(tails: Array, heads: Array, looks: Array, width: int, height: int) -> list[tuple[float, int, int]]:
    """The cost of each plausible link from the end of one piece to the start of another."""
    links = []
    for first in range(len(tails)):
        for second in range(len(heads)):
            tail, head = tails[first], heads[second]
            gap = head[0] - tail[0]
            if not 0 < gap <= min(LONGEST_GAP, 0.55 + 2.5 * min(tail[8], head[8])):
                continue
            if gap > 0.55 and (_leaving(tail, 1, width, height) or _leaving(head, -1, width, height)):
                continue
            tall = (tail[7] + head[7]) / 2
            # The better-known velocity counts for more.
            share = (head[5] ** 2 + 0.02) / (tail[5] ** 2 + head[5] ** 2 + 0.04)
            vx, vy = share * tail[3] + (1 - share) * head[3], share * tail[4] + (1 - share) * head[4]
            miss = np.hypot(head[1] - tail[1] - vx * gap, head[2] - tail[2] - vy * gap) / tall
            speed = np.hypot(vx, vy) / tall
            scatter = 0.13 + gap * (0.08 + 0.12 * speed + 0.5 * min(tail[5], head[5]))
            turn = np.hypot(head[3] - tail[3], head[4] - tail[4]) / tall
            cost = (miss / scatter) ** 2 / 2 + np.log(scatter / 0.13)
            cost += (turn / (0.22 + 0.1 * gap + 0.3 * speed + tail[5] + head[5])) ** 2 / 2
            cost += 4 * abs(np.log(head[7] / tail[7])) + 1.55 * unlikeness(looks[first], looks[second])
            if cost < _MOST_COST:
                links.append((cost, first, second))
    return links
