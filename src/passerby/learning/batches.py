"""Training batches for the student: cuttings of labelled frames, varied far beyond what the few frames show.

People are cut out along their silhouettes, given other clothes and pasted beside and behind each other, so that the
student learns the crowds and colours that the sample happened not to hold.
"""

from collections.abc import Sequence

import cv2
import numpy as np
from numba import njit

from passerby.boxes import Array, areas, intersections, iou, touches_edge
from passerby.detect.student import BLANK
from passerby.learning.labels import Example
from passerby.nets.student import ALIGNMENT, EDGE_UNIT, STRIDE
from passerby.scene.regions import level_of

SHEETS, HEIGHT, WIDTH = 6, 88, 208
HEAT, COUNTS, EDGES, EDGE_WEIGHT, KIND = 0, 1, slice(2, 6), 6, 7
"""Channels of a target. `COUNTS` is 0 where the teacher was unsure."""
_UNSURE = -1
_TALLEST_TRAINED, _TALLEST_UNSURE = 84, 100
"""Anyone taller belongs to the next level. Here they are background, or each of their limbs would be a person."""


class Batches:
    def __init__(self, examples: Sequence[Example], rng: np.random.Generator) -> None:
        self._rng = rng
        self._pictures = [_luma_and_background(example) for example in examples]
        self._labels = [_label_rows(example) for example in examples]
        self._people = [(index, box) for index, example in enumerate(examples) for box in example.people.boxes]
        self._regions = [(index, region) for index, example in enumerate(examples) for region in example.regions]
        # Cars and the like teach far more than empty ground, so regions are drawn by how much in them is nobody.
        stir = np.concatenate([_unlabelled_change(example) for example in examples]) + 1
        self._region_order = rng.choice(len(stir), 50_000, p=stir / stir.sum())
        kinds = np.concatenate([example.people.kinds for example in examples])
        # Rare kinds are drawn more often than they occur, but not so often that a few wrong labels take over.
        odds = np.bincount(kinds)[kinds] ** -0.4
        self._order = rng.choice(len(kinds), 50_000, p=odds / odds.sum())
        self._cutouts = [
            cutout
            for example, picture in zip(examples, self._pictures, strict=True)
            for cutout in _cutouts(example, picture)
        ]

    def draw(self) -> tuple[Array, Array]:
        """Pixels as the student takes them, and the targets for its outputs."""
        pixels = np.full((SHEETS, HEIGHT, WIDTH, 2), BLANK, np.uint8)
        targets = np.zeros((SHEETS, HEIGHT // STRIDE, WIDTH // STRIDE, 8), np.float32)
        targets[..., COUNTS] = 1
        for sheet in range(SHEETS):
            left = 0
            while left < WIDTH:
                width = ALIGNMENT * int(self._rng.integers(5, 13))
                width = WIDTH - left if WIDTH - left - width < 32 else width
                picture, labels = self._cutting(width)
                gain, offset, noise = (
                    np.exp(self._rng.normal(0, 0.22)),
                    self._rng.normal(0, 15),
                    self._rng.random() ** 3,
                )
                _expose(picture, gain, offset, 8 * noise, self._rng.integers(1, 2**31), pixels[sheet, :, left:])
                _mark(labels, targets[sheet, :, left // STRIDE : (left + width) // STRIDE])
                left += width
        return pixels, targets

    def _cutting(self, width: int) -> tuple[Array, Array]:
        """A picture of luma and background round a person or other activity, and its label rows."""
        rng = self._rng
        if rng.random() < 0.75:
            index, box = self._people[self._order[rng.integers(len(self._order))]]
            tall = float(box[3] - box[1])
            zoom = min(
                np.exp(rng.normal(0, 0.16)) / 2 ** level_of(tall * rng.uniform(0.85, 1.2)), _TALLEST_TRAINED / tall
            )
            tall *= zoom
            rows = min(ALIGNMENT * int(tall * rng.uniform(1.2, 2.6) / ALIGNMENT + 1), HEIGHT)
            x = (box[0] + box[2]) / 2 + rng.uniform(-0.35, 0.35) * width / zoom
            y = (box[1] + box[3]) / 2 + rng.uniform(-0.5, 0.5) * (rows - tall) / zoom
        else:
            index, region = self._regions[self._region_order[rng.integers(len(self._region_order))]]
            zoom, tall, rows = np.exp(rng.normal(0, 0.16)) / 2 ** region[4], rng.uniform(28, 66), HEIGHT
            x, y = rng.uniform(region[:2], region[2:4])
        across = zoom * rng.uniform(0.9, 1.1) * (1 if rng.random() < 0.5 else -1)
        shift = width / 2 - across * x, rows / 2 - zoom * y
        warp = np.array([[across, 0, shift[0] + across / 2 - 0.5], [0, zoom, shift[1] + zoom / 2 - 0.5]])
        picture = cv2.warpAffine(self._pictures[index], warp, (width, rows), borderValue=(BLANK, BLANK))
        labels = _moved(self._labels[index], across, zoom, *shift, width, rows)
        if self._cutouts:
            for _ in range(rng.integers(3)):
                labels = self._paste(picture, labels, tall)
        if rng.random() < 0.15:  # A post in front.
            post = rng.integers(width)
            picture[:, post : post + rng.integers(2, 7)] = rng.integers(256)
        return picture, labels

    def _paste(self, picture: Array, labels: Array, tall: float) -> Array:
        rng = self._rng
        cutout, kind = self._cutouts[rng.integers(len(self._cutouts))]
        height = int(min(tall * rng.uniform(0.85, 1.15), len(picture)))
        width = round(height * cutout.shape[1] / len(cutout))
        if min(height, width) < 4:
            return labels
        x, y = rng.uniform(0, picture.shape[1]), rng.uniform(height, len(picture))
        if len(labels) and rng.random() < 0.6:
            x1, _, x2, y2, _ = labels[rng.integers(len(labels))]
            x, y = (x1 + x2) / 2 + rng.normal(0, 0.3) * height, y2 + rng.normal(0, 0.15) * height
        left, top = int(x - width / 2), int(y - height)
        cutout = cv2.resize(cutout, (width, height), interpolation=cv2.INTER_LINEAR)[
            :, :: 1 if rng.random() < 0.5 else -1
        ]
        contrast, brightness = (
            (1.0, -1.0)
            if rng.random() < 0.5
            else (rng.uniform(0.5, 1.3) * np.sign(rng.normal(0.5)), rng.uniform(20, 220))
        )
        if rng.random() < 0.12:  # Someone who stood there when the background was taken, and has gone.
            _blend(picture, cutout.copy(), left, top, contrast, brightness, 1, labels[:0])
            return labels
        row = _moved(np.array([[0, 0, width, height, kind]], np.float32), 1.0, 1.0, left, top, *picture.shape[1::-1])
        if not len(row) or (iou(row[:, :4], labels[:, :4]) > 0.5).any():
            return labels
        _blend(picture, cutout.copy(), left, top, contrast, brightness, 0, labels[labels[:, 3] > y])
        return np.concatenate([labels, row])


def _luma_and_background(example: Example) -> Array:
    background = example.luma - 2 * (example.difference.astype(np.int16) - BLANK)
    return cv2.merge([example.luma, background.clip(0, 255).astype(np.uint8)])


def _unlabelled_change(example: Example) -> Array:
    """For each region, the side of a square that would hold its changed pixels outside the boxes."""
    changed = np.abs(example.difference.astype(np.int16) - BLANK) > 8
    for x1, y1, x2, y2 in np.maximum(np.concatenate([example.people.boxes, example.unsure]), 0).astype(int):
        changed[y1:y2, x1:x2] = False
    return np.sqrt([changed[y1:y2, x1:x2].sum() for x1, y1, x2, y2, _ in example.regions])


def _label_rows(example: Example) -> Array:
    """x1, y1, x2, y2 and kind."""
    kinds = np.concatenate([example.people.kinds, np.full(len(example.unsure), _UNSURE)])
    return np.column_stack([np.concatenate([example.people.boxes, example.unsure]), kinds]).astype(np.float32)


def _cutouts(example: Example, picture: Array) -> list[tuple[Array, int]]:
    """Luma and opacity, and the kind, of each person who stands alone and clear of the background."""
    boxes = example.people.boxes
    shared = intersections(boxes, np.concatenate([boxes, example.unsure])).sum(axis=1)
    alone = (shared < 1.03 * areas(boxes)) & ~touches_edge(boxes, picture.shape[1::-1])
    cutouts = []
    for (x1, y1, x2, y2), kind in zip(boxes[alone].round().astype(int), example.people.kinds[alone], strict=True):
        luma, background = cv2.split(picture[y1:y2, x1:x2])
        opacity = cv2.morphologyEx(cv2.absdiff(luma, background), cv2.MORPH_CLOSE, np.ones((3, 3)))
        opacity = np.interp(opacity, np.maximum((8, 20), np.multiply(opacity.max(), (0.15, 0.3))), (0, 255)).astype(
            np.uint8
        )
        if opacity.mean() > 60:
            cutouts.append((cv2.merge([luma, opacity]), int(kind)))
    return cutouts


@njit(cache=True)
def _moved(labels: Array, across: float, down: float, left: float, top: float, width: int, height: int) -> Array:
    """Label rows after a warp, clipped to the cutting. Someone mostly outside it becomes unsure."""
    moved = np.empty_like(labels)
    count = 0
    for x1, y1, x2, y2, kind in labels:
        a, b, y1, y2 = x1 * across + left, x2 * across + left, y1 * down + top, y2 * down + top
        row = moved[count]
        row[0], row[1], row[2], row[3] = max(min(a, b), 0), max(y1, 0), min(max(a, b), width), min(y2, height)
        if row[2] > row[0] and row[3] > row[1] and y2 - y1 < _TALLEST_UNSURE:
            whole = (row[2] - row[0]) * (row[3] - row[1]) > 0.6 * abs(b - a) * (y2 - y1)
            row[4] = kind if whole and y2 - y1 <= _TALLEST_TRAINED + 1 else _UNSURE
            count += 1
    return moved[:count]


@njit(cache=True)
def _blend(
    picture: Array, cutout: Array, left: int, top: int, contrast: float, brightness: float, channel: int, nearer: Array
) -> None:
    """Paste a cutout into one channel, behind the `nearer` people. A negative brightness keeps its own."""
    total = weight = 0.0
    for y in range(cutout.shape[0]):
        for x in range(cutout.shape[1]):
            total, weight = total + float(cutout[y, x, 0]) * cutout[y, x, 1], weight + cutout[y, x, 1]
    mean = total / max(weight, 1)
    brightness = mean if brightness < 0 else brightness
    for y in range(max(top, 0), min(top + cutout.shape[0], picture.shape[0])):
        for x in range(max(left, 0), min(left + cutout.shape[1], picture.shape[1])):
            opacity = cutout[y - top, x - left, 1] / 255
            for box in nearer:
                if (
                    box[0] <= x < box[2]
                    and box[1] <= y < box[3]
                    and abs(float(picture[y, x, 0]) - picture[y, x, 1]) > 14
                ):
                    opacity = 0
            value = max(min((cutout[y - top, x - left, 0] - mean) * contrast + brightness, 255), 0)
            picture[y, x, channel] = opacity * value + (1 - opacity) * picture[y, x, channel]


@njit(cache=True)
def _expose(picture: Array, gain: float, offset: float, noise: float, seed: int, out: Array) -> None:
    """Write luma and difference as they would be in another light, with sensor noise."""
    for y in range(picture.shape[0]):
        for x in range(picture.shape[1]):
            seed = seed * 48271 % 2147483647
            grain = noise * (seed / 2**30 - 1)
            luma = max(min((picture[y, x, 0] - 110.0) * gain + 110 + offset + grain, 255), 0)
            background = max(min((picture[y, x, 1] - 110.0) * gain + 110 + offset, 255), 0)
            out[y, x, 0], out[y, x, 1] = luma, BLANK + (luma - background) / 2


@njit(cache=True)
def _mark(labels: Array, targets: Array) -> None:
    """Each box is a flat-topped bump of heat, whose cells learn its edges and kind."""
    for x1, y1, x2, y2, kind in labels:
        height = y2 - y1
        spread_x, spread_y = max(0.065 * height, 2.2), max(0.1 * height, 2.5)
        for row in range(int(y1 / STRIDE), min(int(y2 / STRIDE) + 1, targets.shape[0])):
            for column in range(int(x1 / STRIDE), min(int(x2 / STRIDE) + 1, targets.shape[1])):
                x, y, cell = (column + 0.5) * STRIDE, (row + 0.5) * STRIDE, targets[row, column]
                distance = ((x - (x1 + x2) / 2) / spread_x) ** 2 + ((y - (y1 + y2) / 2) / spread_y) ** 2
                heat = min(1.6 * np.exp(-distance / 2), 1)
                if kind == _UNSURE:
                    cell[COUNTS] *= distance > 9 or cell[HEAT] > 0.3
                elif heat > cell[HEAT]:
                    cell[HEAT], cell[KIND] = heat, kind
                    cell[COUNTS] = max(cell[COUNTS], heat > 0.3)
                    cell[2], cell[3] = (x - x1) / EDGE_UNIT, (y - y1) / EDGE_UNIT
                    cell[4], cell[5] = (x2 - x) / EDGE_UNIT, (y2 - y) / EDGE_UNIT
                    cell[EDGE_WEIGHT] = heat * 40 / max(height, 20) if heat > 0.1 else 0
