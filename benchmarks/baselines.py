"""What occlusion.py compares: the framework of Tanikawa et al. (2017) with any follower, and the tracker hierarchy.

Each method takes a clip's frames and the DPM's findings in them, and gives the boxes that it reports in each frame.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import combinations

import cv2
import numpy as np
from scipy.optimize import linear_sum_assignment

from passerby.boxes import Array, centres, clip, heights, iou, widths
from passerby.detect.dpm import Found
from passerby.track import parts as paper
from passerby.track.kcf import Filters, peak_to_sidelobe, peaks
from passerby.track.motion import Motion
from passerby.video.frame import Frame

_LEAST_OVERLAP = 0.3


class LastStep:
    """The paper's motion model, for a whole body: the last step is repeated, give or take a quarter of a part."""

    def __init__(self, times: Array, boxes: Array) -> None:
        self._time, self._centre, self._deviation = times[-1], centres(boxes[-1]), heights(boxes[-1]) / 12
        self.velocity = (self._centre - centres(boxes[-2])) / (times[-1] - times[-2])

    def predict(self, time: float) -> tuple[Array, Array]:
        self._seconds, self._time = time - self._time, time
        self._centre = self._centre + self.velocity * self._seconds
        return self._centre, self._deviation**2 * np.eye(2)

    def correct(self, centre: Array, doubt: float) -> Array:
        self.velocity, self._centre = self.velocity + (centre - self._centre) / self._seconds, centre
        return centre


class WholeBody:
    """One KCF on the whole box, under the rules for one part."""

    def __init__(self, frame: Frame, box: Array, parts: Array, motion: Motion) -> None:
        self._box, self._filter = box, Filters(frame.y, centres(box[None]), box[2:] - box[:2], cells=40)

    def follow(self, frame: Frame) -> Array:
        response = self._filter.respond(frame.y, centres(self._box[None]))
        self.in_view = peak_to_sidelobe(response) > paper.LEAST_RATIO
        self._box = self._box + np.tile(peaks(response)[0] * self._filter.step, 2)
        self._filter.learn(frame.y, centres(self._box[None]), self.in_view)
        return self._box


class GuidedParts(paper.LooseParts):
    """The published score map, with a motion model for the body in place of equation 9."""

    def __init__(self, frame: Frame, box: Array, parts: Array, motion: Motion) -> None:
        super().__init__(frame, box, parts, motion)
        self._motion, self._layout = motion, centres(parts) - centres(box)

    def expected(self, time: float) -> Array:
        return self._motion.predict(time)[0] + self._layout

    def follow(self, frame: Frame) -> Array:
        box = super().follow(frame)
        if self.in_view.any():
            self._motion.correct(np.median((self._centres - self._layout)[self.in_view], axis=0), 0.06)
        return box


class Unseeing:
    """The motion model alone, which shows what the pictures add."""

    in_view = np.zeros(1, bool)

    def __init__(self, frame: Frame, box: Array, parts: Array, motion: Motion) -> None:
        self._motion, self._box = motion, box - np.tile(centres(box), 2)

    def follow(self, frame: Frame) -> Array:
        return self._box + np.tile(self._motion.predict(frame.time)[0], 2)


@dataclass
class _Target:
    seen: list[tuple[Frame, Array, Array]] = field(default_factory=list)
    box: Array | None = None
    follower: paper.LooseParts | None = None
    in_view_at: float = 0.0


def alone(frames: Sequence[Frame], findings: Sequence[Found]) -> Iterator[Array]:
    return (found.detections.boxes for found in findings)


def framework(
    frames: Sequence[Frame], findings: Sequence[Found], follower: Callable, motion: Callable
) -> Iterator[Array]:
    """Match detections to the last frame's boxes, and follow the targets that are left without one.

    A follower also stops once its centre has left the picture, a case on which the paper is silent.
    """
    targets: list[_Target] = []
    for frame, found in zip(frames, findings, strict=True):
        boxes = found.detections.boxes
        overlaps = iou(np.reshape([target.box for target in targets], (-1, 4)), boxes)
        owners: dict[int, _Target] = {}
        while overlaps.max(initial=0) > _LEAST_OVERLAP:
            row, column = np.unravel_index(overlaps.argmax(), overlaps.shape)
            owners[column], overlaps[row], overlaps[:, column] = targets[row], 0, 0
        lost = [target for target in targets if all(target is not owner for owner in owners.values())]
        targets = [target for target in lost if _followed(target, frame, follower, motion)]
        for index, box in enumerate(boxes):
            seen = owners[index].seen if index in owners else []
            targets.append(_Target([*seen, (frame, box, found.parts[index])], box, in_view_at=frame.time))
        yield clip(np.reshape([target.box for target in targets], (-1, 4)), frame.size)


def _followed(target: _Target, frame: Frame, follower: Callable, motion: Callable) -> bool:
    if len(target.seen) < paper.LEAST_DETECTIONS or frame.time - target.seen[-1][0].time > paper.LONGEST_SECONDS + 1e-3:
        return False
    if target.follower is None:
        times, boxes = np.array([seen[0].time for seen in target.seen]), np.array([seen[1] for seen in target.seen])
        target.follower = follower(*target.seen[-1], motion(times, boxes))
    target.box = target.follower.follow(frame)
    if target.follower.in_view.any():
        target.in_view_at = frame.time
    inside = ((centres(target.box) > 0) & (centres(target.box) < frame.size)).all()
    return inside and frame.time - target.in_view_at <= paper.BLIND_SECONDS + 1e-3


_BINS, _MOST_TEMPLATES, _EXPERT, _PERIOD, _HIT_RATE = 32, 10, 5, 11, 0.8


def _window(box: Array, scale: float = 1.0, shift: tuple[int, int] = (0, 0)) -> tuple[slice, slice]:
    sides = box[2:] - box[:2]
    x1, y1, x2, y2 = np.maximum(np.tile(centres(box) + shift * sides, 2) + np.r_[-sides, sides] * scale / 2, 0).astype(
        int
    )
    return np.s_[y1:y2, x1:x2]


def _histogram(colours: Array, channels: Sequence[int]) -> Array:
    codes = np.ravel_multi_index(tuple(colours[..., channel].ravel() for channel in channels), [_BINS] * len(channels))
    return np.bincount(codes, minlength=_BINS ** len(channels)) / max(len(codes), 1)


class _Member:
    """A tracker of the hierarchy: colour templates, mean shift and a Kalman filter."""

    def __init__(self, colours: Array, box: Array) -> None:
        self.box, self.templates, self.hits, self.matched = box, [], [], True
        self.looks = _histogram(colours[_window(box, 0.5)], (0, 1, 2))
        self.kalman = cv2.KalmanFilter(4, 2, 0, cv2.CV_64F)
        self.kalman.transitionMatrix, self.kalman.measurementMatrix = np.eye(4) + np.eye(4, k=2), np.eye(2, 4)
        unit = float(widths(box)) ** 2
        self.kalman.processNoiseCov = np.diag([0.025, 0.025, 0.25, 0.25]) * unit / 36
        self.kalman.measurementNoiseCov, self.kalman.errorCovPre = 0.01 * unit * np.eye(2), unit * np.eye(4)
        self.kalman.statePre = np.r_[centres(box), 0, 0].astype(float)[:, None]

    @property
    def expert(self) -> bool:
        return len(self.templates) >= _EXPERT

    def search(self, colours: Array, free: Array) -> None:
        """Mean shift from the prediction, over the pixels that no stronger tracker has claimed."""
        self._move(self.kalman.predict()[:2, 0])
        maps = [table[colours[..., a], colours[..., b]] * free for (a, b), table in self.templates]
        rows, columns = _window(self.box, 0.5)
        if maps and free[rows, columns].size:
            start = columns.start, rows.start, columns.stop - columns.start, rows.stop - rows.start
            x, y, width, height = cv2.meanShift(np.mean(maps, axis=0), start, (3, 10, 1))[1]
            self._move(np.array([x + width / 2, y + height / 2]))
            merits = np.array([self._merit(weights) for weights in maps])
            self.templates = [self.templates[n] for n in np.argsort(-merits)[: _MOST_TEMPLATES - 1] if merits[n] > 0]
        if self.expert:
            free[_window(self.box, 0.5)] = 0

    def finish(self, colours: Array, detection: Array | None) -> None:
        self.matched = detection is not None
        self.hits.append(self.matched)
        if self.matched:
            self.box = detection
            self.templates.append(_template(colours, detection))
            self.looks += 0.1 * (_histogram(colours[_window(detection, 0.5)], (0, 1, 2)) - self.looks)
        if self.expert or self.matched:
            self.kalman.correct(centres(self.box).astype(float)[:, None])

    def reported(self, colours: Array) -> bool:
        now = _histogram(colours[_window(self.box, 0.5)], (0, 1, 2))
        return self.expert or self.matched or np.minimum(now, self.looks).sum() > 0.4

    def _move(self, centre: Array) -> None:
        self.box = self.box + np.tile(centre - centres(self.box), 2)

    def _merit(self, weights: Array) -> float:
        shifts = (0, 0), (-1, 0), (1, 0), (0, -1), (0, 1)
        own, *around = (weights[_window(self.box, 0.5, shift)].sum() for shift in shifts)
        return own - max(around)


def _template(colours: Array, box: Array) -> tuple[tuple[int, int], Array]:
    """The two channels that best part a target from its surround, by variance ratio, and its histogram in them."""
    inside, ring = colours[_window(box, 0.5)], np.zeros(colours.shape[:2], bool)
    ring[_window(box, 1.6)], ring[_window(box)] = True, False
    around, ratios = colours[ring], []
    for channel in range(colours.shape[2]):
        own, other = _histogram(inside, [channel]), _histogram(around, [channel])
        odds = np.log(np.maximum(own, 1e-3) / np.maximum(other, 1e-3))
        both, *each = (p @ odds**2 - (p @ odds) ** 2 for p in ((own + other) / 2, own, other))
        ratios.append(both / (sum(each) + 1e-9))
    pair = max(combinations(range(len(ratios)), 2), key=lambda pair: ratios[pair[0]] + ratios[pair[1]])
    table = _histogram(inside, pair).reshape(_BINS, _BINS)
    return pair, (table / max(table.max(), 1e-9)).astype(np.float32)


def hierarchy(frames: Sequence[Frame], findings: Sequence[Found]) -> Iterator[Array]:
    """Zhang, Lo Presti and Sclaroff (2012), "Online Multi-person Tracking by Tracker Hierarchy", less scene filters."""
    members: list[_Member] = []
    waiting: list[tuple[Array, list[int]]] = []
    for number, (frame, found) in enumerate(zip(frames, findings, strict=True)):
        rgb, boxes = frame.rgb(), list(found.detections.boxes)
        spaces = [rgb, cv2.cvtColor(rgb, cv2.COLOR_RGB2HSV_FULL), cv2.cvtColor(rgb, cv2.COLOR_RGB2Lab)]
        colours, free = cv2.merge(spaces) // (256 // _BINS), np.ones(rgb.shape[:2], np.float32)
        for member in sorted(members, key=lambda member: -len(member.templates)):
            member.search(colours, free)
        for rank in [member for member in members if member.expert], [m for m in members if not m.expert]:
            boxes = _assign(rank, boxes, colours)
        expected = _PERIOD * np.mean([_HIT_RATE, *(np.mean(member.hits) for member in members)])
        members = [
            member
            for member in members
            if _PERIOD * np.mean(member.hits[-_PERIOD:]) > expected - 2 * expected**0.5
            and ((centres(member.box) > 0) & (centres(member.box) < frame.size)).all()
        ]
        waiting = [(box, numbers) for box, numbers in waiting if numbers[-1] > number - _PERIOD]
        for box in boxes:
            near = [n for n, (last, _) in enumerate(waiting) if np.hypot(*centres(last - box)) < 1.5 * widths(box)]
            numbers = [
                n
                for n in (waiting.pop(max(near, key=lambda n: len(waiting[n][1])))[1] if near else [])
                if n > number - _PERIOD
            ] + [number]
            if len(numbers) > expected - expected**0.5 - 1:
                members.append(_Member(colours, box))
                members[-1].finish(colours, box)
            else:
                waiting.append((box, numbers))
        yield clip(np.reshape([member.box for member in members if member.reported(colours)], (-1, 4)), frame.size)


def _assign(members: list[_Member], boxes: list[Array], colours: Array) -> list[Array]:
    """Hungarian matching on the distance between centres. Returns the detections that are left."""
    distances = np.reshape(
        [np.hypot(*centres(m.box - box)) for m in members for box in boxes], (len(members), len(boxes))
    )
    taken = {}
    for row, column in zip(*linear_sum_assignment(distances), strict=True):
        width, deviation = widths(members[row].box), members[row].kalman.errorCovPre[0, 0] ** 0.5
        if distances[row, column] < min(1.5 * width + 0.5 * deviation, 4 * width):
            taken[row] = column
    for row, member in enumerate(members):
        member.finish(colours, boxes[taken[row]] if row in taken else None)
    return [box for column, box in enumerate(boxes) if column not in taken.values()]
