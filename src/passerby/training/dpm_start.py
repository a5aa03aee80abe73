"""Where a DPM's training starts: the shapes of its roots, which way each example faces, and its first parts."""

from dataclasses import replace

import cv2
import numpy as np

from passerby.boxes import Array, Size, areas, heights, widths
from passerby.detect.dpm_model import CELL, LONGEST_ROOT, PART_SIDE, PARTS, Component, mirror

GROUPS = 3
_ROOT_AREAS = 3000, 5000
_ASPECT_BLUR = 0.28
_SHORTEST_ROOT = 4
_PART_NORM = 0.1
_RESTARTS = 30


def aspect_groups(boxes: Array) -> Array:
    """The group of each box. The groups are equally large, and the first has the widest boxes."""
    return np.argsort(np.argsort(heights(boxes) / widths(boxes), kind="stable")) * GROUPS // len(boxes)


def root_size(boxes: Array) -> Size:
    """In cells: the commonest aspect, and an area that four fifths of the boxes exceed."""
    aspects, candidates = np.log(heights(boxes) / widths(boxes)), np.linspace(-2, 2, 201)
    density = np.exp(-0.5 * ((candidates[:, None] - aspects) / _ASPECT_BLUR) ** 2).sum(axis=1)
    aspect, area = np.exp(candidates[density.argmax()]), np.clip(np.quantile(areas(boxes), 0.2), *_ROOT_AREAS)
    across, down = np.clip(np.round(np.sqrt([area / aspect, area * aspect]) / CELL), _SHORTEST_ROOT, LONGEST_ROOT)
    return int(across), int(down)


def facing_one_way(examples: Array, rng: np.random.Generator) -> Array:
    """Features (N, rows, columns, DEPTH), some of them mirrored so that all face the same way.

    This is two-means with each example forced apart from its mirror image. The two means then mirror each other, so
    only the difference between an example and its image counts.
    """
    flipped = mirror(examples)
    lopsided = (examples - flipped).reshape(len(examples), -1)
    signs = rng.choice(np.array([-1, 1], np.float32), (len(examples), _RESTARTS))
    for _ in range(_RESTARTS):
        signs = np.where(lopsided @ (lopsided.T @ signs) < 0, np.float32(-1), np.float32(1))
    best = signs[:, np.linalg.norm(lopsided.T @ signs, axis=0).argmax()]
    return np.where(best[:, None, None, None] > 0, examples, flipped)


def with_parts(component: Component, rng: np.random.Generator) -> Component:
    """Cut parts from the enlarged root, where they cover most of its positive weight."""
    enlarged = cv2.resize(component.root, None, fx=2, fy=2, interpolation=cv2.INTER_CUBIC)
    energy = (np.maximum(enlarged, 0) ** 2).sum(axis=2)
    anchors = min((_cover(energy, rng) for _ in range(_RESTARTS)), key=lambda tried: _uncovered(energy, tried).sum())
    parts = np.stack([enlarged[y : y + PART_SIDE, x : x + PART_SIDE] for x, y in anchors])
    parts *= _PART_NORM / np.maximum(np.sqrt((parts**2).sum(axis=(1, 2, 3), keepdims=True)), 1e-9)
    return replace(Component.of(component.root, parts, anchors), bias=component.bias)


def _cover(energy: Array, rng: np.random.Generator) -> Array:
    """Place parts greedily, then lift them in random order and put each where it does best, until none gains."""
    anchors = np.empty((0, 2), np.int64)
    for _ in range(PARTS):
        anchors = np.vstack([anchors, _richest(_uncovered(energy, anchors))])
    left = np.inf
    while left > (left := _uncovered(energy, anchors).sum()):
        for part in rng.permutation(PARTS):
            anchors[part] = _richest(_uncovered(energy, np.delete(anchors, part, axis=0)))
    return anchors


def _uncovered(energy: Array, anchors: Array) -> Array:
    energy = energy.copy()
    for x, y in anchors:
        energy[y : y + PART_SIDE, x : x + PART_SIDE] = 0
    return energy


def _richest(energy: Array) -> Array:
    sums = np.lib.stride_tricks.sliding_window_view(energy, (PART_SIDE, PART_SIDE)).sum(axis=(2, 3))
    return np.array(np.unravel_index(sums.argmax(), sums.shape)[::-1])
