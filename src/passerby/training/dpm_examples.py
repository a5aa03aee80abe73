"""A DPM's examples: the best placement on each labelled box, and the placements elsewhere that score too well."""

from copy import copy
from dataclasses import dataclass
from typing import NamedTuple, Self

import cv2
import numpy as np

from passerby.boxes import Array, Size, areas, clip, iou, share_inside
from passerby.detect.dpm_model import BIAS_FEATURE, CELL, DEPTH, PART_SIDE, mirror
from passerby.detect.dpm_search import PAD, SMALLEST, Fits, Mixture, Tile
from passerby.detect.fhog import CHANNELS, fhog
from passerby.video.frame import resize

_ON_TARGET, _OFF_TARGET = 0.7, 0.3
"""The IoU with a labelled box above which a root may be its positive, and below which it is a negative."""
_POSITIVE_SCALES = 2 ** (np.arange(-1, 2) / 5)
_CONTEXT = 3 * CELL
_NEGATIVE_LEVELS = 4
_HARD = -1.002
_MOST_PER_PICTURE = 24


class Example(NamedTuple):
    component: int
    features: Array
    """Their product with the component's weights is the score."""
    window: tuple[int, ...] = ()
    """Negatives with the same window are rival placements of one example, of which only the best counts."""


@dataclass(frozen=True, slots=True)
class Positive:
    box: Array
    tiles: list[Tile]
    """The box and its surroundings, at the few scales at which a root can fit it."""

    @classmethod
    def cut(cls, picture: Array, box: Array, root_area: float) -> Self:
        """`root_area` is in pixels."""
        tiles = []
        for scale in _POSITIVE_SCALES * np.sqrt(root_area / areas(box)):
            grown = box + _CONTEXT / scale * np.array([-1, -1, 1, 1])
            x1, y1, x2, y2 = bounds = clip(grown, (picture.shape[1], picture.shape[0])).round().astype(int)
            size = max(round((x2 - x1) * scale), SMALLEST), max(round((y2 - y1) * scale), SMALLEST)
            tiles.append(Tile(picture[y1:y2, x1:x2], size, bounds))
        return cls(box, tiles)

    def relabel(self, mixture: Mixture) -> tuple[Example, Fits] | None:
        """The best placement that overlaps the box enough, if any does."""
        tiles = [copy(tile) for tile in self.tiles]  # Features take ten times the memory of pixels, so none are kept.
        found = [(mixture.search(tile, -np.inf, self._is_on_target, 1), tile) for tile in tiles]
        fit, tile = max(found, key=lambda pair: pair[0].scores.max(initial=-np.inf))
        return (examples(mixture, tile, fit)[0], fit) if len(fit) else None

    def _is_on_target(self, roots: Array) -> Array:
        """What overhangs the tiles is not counted, since at the picture's edge the label stops too."""
        bounds = self.tiles[0].bounds
        return iou(roots.clip(np.tile(bounds[:2], 2), np.tile(bounds[2:], 2)), self.box[None])[:, 0] >= _ON_TARGET

    def warped(self, size: Size) -> Array:
        """The features of the box, stretched to a root of this size."""
        tile = self.tiles[-1]
        gain = np.divide(tile.pixels.shape[1::-1], tile.bounds[2:] - tile.bounds[:2])
        corners = (self.box.reshape(2, 2) - tile.bounds[:2]) * gain
        across, down = np.maximum((corners[1] - corners[0]) * np.add(size, 2) / size, 1).round().astype(int).tolist()
        patch = cv2.getRectSubPix(tile.pixels, (across, down), (corners.mean(axis=0) - 0.5).tolist())
        return _padded(fhog(resize(patch, (CELL * (size[0] + 2), CELL * (size[1] + 2)))[None], CELL)[0], 0)


def negatives(
    mixture: Mixture, picture: Array, boxes: Array, unsure: Array, number: int, rng: np.random.Generator | None = None
) -> list[Example]:
    """The hardest windows of picture `number` that miss all its `boxes`. With `rng`, some at random instead."""

    def is_background(roots: Array) -> Array:
        roots = clip(roots, (picture.shape[1], picture.shape[0]))
        near = np.hstack([iou(roots, boxes) >= _OFF_TARGET, share_inside(roots, unsure) >= 0.5])
        clear: Array = near.sum(axis=1) == 0
        return clear & (rng.random(len(roots)) < 2 / max(len(roots), 1)) if rng else clear

    found, scores, least = [], np.empty(0), _HARD
    for tile in reversed(list(mixture.pyramid(picture, _NEGATIVE_LEVELS))):
        found.append((tile, mixture.search(tile, least, is_background, _MOST_PER_PICTURE)))
        scores = np.sort(np.append(scores, found[-1][1].scores))[-_MOST_PER_PICTURE:]
        least = scores[0] if len(scores) == _MOST_PER_PICTURE else _HARD
    hard = [(tile, fits[fits.scores >= least]) for tile, fits in found]
    return [each for level, (tile, fits) in enumerate(hard) for each in examples(mixture, tile, fits, (number, level))]


def examples(mixture: Mixture, tile: Tile, fits: Fits, where: tuple[int, ...] = ()) -> list[Example]:
    """The features under each fit. Those of a mirror twin are flipped back, so that both twins train one component."""
    if not len(fits):
        return []
    found, has_parts = [], fits.shifts.size > 0
    coarse, fine = _padded(tile.coarse, PAD), _padded(tile.fine, 3 * PAD) if has_parts else np.empty(0)
    for index, (x, y), shifts in zip(fits.twins.tolist(), fits.places.tolist(), fits.shifts, strict=True):
        twin = mixture.twins[index]
        root = coarse[y : y + twin.size[1], x : x + twin.size[0]]
        corners = twin.anchors + shifts + (2 * x + PAD + 1, 2 * y + PAD + 1)
        parts = np.array([fine[top : top + PART_SIDE, left : left + PART_SIDE] for left, top in corners], np.float32)
        parts, (dx, dy) = parts.reshape(twin.parts.shape), shifts.T
        if index % 2:
            root, parts, dx = mirror(root), mirror(parts), -dx
        stretch = -np.stack([dx**2, dx, dy**2, dy], axis=1)
        features = np.concatenate([root, parts, stretch, [BIAS_FEATURE]], axis=None, dtype=np.float32)
        found.append(Example(index // 2, features, (*where, x, y)))
    return found


def _padded(features: Array, pad: int) -> Array:
    rows, columns, _ = features.shape
    padded = np.zeros((rows + 2 * pad, columns + 2 * pad, DEPTH), np.float32)
    padded[..., CHANNELS] = 1
    inside = padded[pad : pad + rows, pad : pad + columns]
    inside[..., :CHANNELS], inside[..., CHANNELS] = features, 0
    return padded
