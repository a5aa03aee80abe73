"""The weights of a deformable part model, their mirror image, and their form in a model file."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np

from passerby.boxes import Array, Size
from passerby.detect.fhog import CHANNELS, MIRRORED
from passerby.errors import ModelError

CELL = 8
"""Pixels in a cell of a root. A part's cells are half as wide."""
DEPTH = CHANNELS + 1
"""The last channel is 1 outside the picture and 0 within it."""
PARTS, PART_SIDE = 6, 6
BIAS_FEATURE = 10.0
LONGEST_ROOT = 20
_MOST_COMPONENTS = 8


@dataclass(frozen=True, slots=True)
class Component:
    """One shape of the object, facing one way. Early in training it has no parts, and P is 0."""

    root: Array
    """Shape (rows, columns, DEPTH)."""
    parts: Array
    """Shape (P, PART_SIDE, PART_SIDE, DEPTH)."""
    springs: Array
    """What it costs to shift each part, as weights of δx², δx, δy² and δy. Shape (P, 4)."""
    bias: Array
    """The weight of `BIAS_FEATURE`, shape (1,)."""
    anchors: Array
    """x and y of each part's top left corner at rest, in its own cells from the root's corner. int64, shape (P, 2)."""
    edges: Array
    """Box prediction: from δx and δy of each part, then 1, to each edge's move in root sides. Shape (2P + 1, 4)."""

    @classmethod
    def of(cls, root: Array, parts: Array | None = None, anchors: Array | None = None) -> Self:
        """With the paper's first springs, no bias and no box prediction."""
        parts = np.empty((0, PART_SIDE, PART_SIDE, DEPTH), np.float32) if parts is None else parts
        anchors = np.empty((0, 2), np.int64) if anchors is None else anchors
        springs = np.tile(np.array([0.01, 0, 0.01, 0], np.float32), (len(parts), 1))
        return cls(root, parts, springs, np.zeros(1, np.float32), anchors, np.zeros((springs.size // 2 + 1, 4), "f"))

    @property
    def size(self) -> Size:
        """Of the root, in cells."""
        return self.root.shape[1], self.root.shape[0]

    @property
    def weights(self) -> Array:
        """All that the SVM learns, as one vector."""
        return np.concatenate([self.root, self.parts, self.springs, self.bias], axis=None)

    def with_weights(self, weights: Array) -> Self:
        ends = np.cumsum([self.root.size, self.parts.size, self.springs.size])
        root, parts, springs, bias = np.split(weights.astype(np.float32), ends)
        root, parts = root.reshape(self.root.shape), parts.reshape(self.parts.shape)
        return replace(self, root=root, parts=parts, springs=springs.reshape(-1, 4), bias=bias)

    def mirrored(self) -> Self:
        anchors, edges = self.anchors.copy(), self.edges[:, [2, 1, 0, 3]] * np.array([-1, 1, -1, 1], np.float32)
        anchors[:, 0] = 2 * self.size[0] - PART_SIDE - anchors[:, 0]
        edges[:-1:2] *= -1
        springs = self.springs * np.array([1, -1, 1, 1], np.float32)
        return type(self)(mirror(self.root), mirror(self.parts), springs, self.bias, anchors, edges)


def mirror(cells: Array) -> Array:
    """Filters or features of shape (..., columns, DEPTH), flipped left to right."""
    return cells[..., ::-1, :].take([*MIRRORED, CHANNELS], axis=-1)


def to_arrays(components: Sequence[Component]) -> dict[str, Array]:
    return {f"{f.name}.{index}": getattr(each, f.name) for index, each in enumerate(components) for f in fields(each)}


def from_arrays(arrays: Mapping[str, Array]) -> list[Component]:
    """The components of a finished model. They are checked here, because the kernels trust their shapes."""
    names = [field.name for field in fields(Component)]
    keys = [[f"{name}.{index}" for name in names] for index in range(len(arrays) // len(names))]
    if 0 < len(keys) <= _MOST_COMPONENTS and all(key in arrays for row in keys for key in row):
        components = [Component(*(arrays[key] for key in row)) for row in keys]
        if all(map(_is_sound, components)):
            return components
    raise ModelError("The model's filters are damaged or are not those of a DPM; run `passerby train dpm` again.")


def _is_sound(component: Component) -> bool:
    sides = component.root.shape[:2]
    wanted = [
        (component.root, (*sides, DEPTH)),
        (component.parts, (PARTS, PART_SIDE, PART_SIDE, DEPTH)),
        (component.springs, (PARTS, 4)),
        (component.bias, (1,)),
        (component.edges, (2 * PARTS + 1, 4)),
    ]
    return (
        all(each.shape == shape and each.dtype == np.float32 and np.isfinite(each).all() for each, shape in wanted)
        and component.anchors.shape == (PARTS, 2)
        and component.anchors.dtype == np.int64
        and len(sides) == 2
        and max(sides) <= LONGEST_ROOT
        and bool(((component.anchors >= 0) & (component.anchors <= 2 * np.array(component.size) - PART_SIDE)).all())
    )
