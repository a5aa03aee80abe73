"""Where a mixture of deformable part models fits a picture, at one scale or all. Detection and training share this."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Self

import numpy as np

from passerby.boxes import Array, Size
from passerby.detect.dpm_kernels import REACH, Bank, add_parts, best_shifts
from passerby.detect.dpm_model import BIAS_FEATURE, CELL, DEPTH, PART_SIDE, Component
from passerby.detect.fhog import fhog
from passerby.detect.pyramid import levels
from passerby.video.frame import resize

PAD = 5
"""Cells by which a root may overhang the features, which themselves stop a cell short of the picture's edge."""
SMALLEST = 3 * CELL
"""The shortest side, in pixels, that has any features."""
LEVELS_PER_OCTAVE = 5
"""The paper's ten take twice as long, and found no more in pictures kept out of training."""


class Tile:
    """A rectangle of a picture at one scale: a level of the feature pyramid, or a piece of one."""

    def __init__(self, pixels: Array, size: Size, bounds: Array | None = None) -> None:
        """`pixels` are looked at in this size. `bounds` is the box that they fill in the picture, by default all."""
        self.bounds = np.array([0, 0, *pixels.shape[1::-1]] if bounds is None else bounds, np.float32)
        self._gain = np.tile((self.bounds[2:] - self.bounds[:2]) / size, 2)
        self.pixels = resize(pixels, size)

    @cached_property
    def coarse(self) -> Array:
        return fhog(self.pixels[None], CELL)[0]

    @cached_property
    def fine(self) -> Array:
        """Features for the parts. Coarse cell j covers the same pixels as fine cells 2j + 1 and 2j + 2."""
        return fhog(self.pixels[None], CELL // 2)[0]

    def boxes(self, places: Array, sizes: Array) -> Array:
        """In the picture, from the corners and sizes of windows in coarse cells, counted from the padding's corner."""
        corners = (np.concatenate([places, places + sizes], axis=-1) - PAD + 1) * CELL
        return (corners * self._gain + np.tile(self.bounds[:2], 2)).astype(np.float32)


@dataclass(frozen=True, slots=True)
class Fits:
    """Placements of a root and its parts."""

    scores: Array
    twins: Array
    """Indices into `Mixture.twins`."""
    places: Array
    """x and y of each root in its tile: see `Tile.boxes`."""
    shifts: Array
    """δx and δy of each part, shape (N, P, 2)."""
    roots: Array
    """Boxes in the picture."""

    @classmethod
    def joined(cls, several: Sequence[Self]) -> Self:
        return cls(*(np.concatenate([getattr(each, field.name) for each in several]) for field in fields(cls)))

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, which: Array) -> Self:
        return type(self)(*(getattr(self, field.name)[which] for field in fields(self)))


class Mixture:
    def __init__(self, components: Sequence[Component]) -> None:
        self.components = components
        self.twins = [twin for component in components for twin in (component, component.mirrored())]
        """Component c at index 2c, and its mirror image at 2c + 1."""
        self.sizes = np.array([twin.size for twin in self.twins])
        roots = np.zeros((len(self.twins), *self.sizes.max(axis=0)[::-1], DEPTH), np.float32)
        for root, twin in zip(roots, self.twins, strict=True):
            root[: twin.size[1], : twin.size[0]] = twin.root
        self._roots, self._part_count = Bank(roots), len(components[0].parts)
        self._parts = Bank(np.concatenate([twin.parts for twin in self.twins])) if self._part_count else None

    def pyramid(self, picture: Array, per_octave: int = LEVELS_PER_OCTAVE, first: int = 0) -> Iterator[Tile]:
        """Down to the size at which the picture fills three quarters of the smallest root."""
        across, down = np.maximum(0.75 * CELL * self.sizes.min(axis=0), SMALLEST).astype(int).tolist()
        for level in levels((picture.shape[1], picture.shape[0]), (across, down), 2 ** (1 / per_octave), first):
            yield Tile(picture, level.size)

    def search(
        self, tile: Tile, least: float, allowed: Callable[[Array], Array] | None = None, most: int | None = None
    ) -> Fits:
        """The `most` best fits that score above `least`, best first, among those whose root boxes are `allowed`."""
        rows, columns = tile.coarse.shape[0] + 2 * PAD, tile.coarse.shape[1] + 2 * PAD
        totals = self._roots.respond(tile.coarse, PAD, (rows, columns))
        responses: Array = np.empty((0, 1, 1), np.float32)
        if self._parts:
            responses = self._parts.respond(tile.fine, 2 * PAD - 1 + REACH, (2 * rows + REACH, 2 * columns + REACH))
        responses = responses.reshape(len(self.twins), self._part_count, *responses.shape[1:])
        for total, own, twin in zip(totals, responses, self.twins, strict=True):
            inside = np.s_[: max(rows - twin.size[1] + 1, 0), : max(columns - twin.size[0] + 1, 0)]
            scores = total[inside] + BIAS_FEATURE * twin.bias
            if scores.size:
                add_parts(scores, own, twin.anchors, twin.springs)
            total[:] = -np.inf
            total[inside] = scores
        twins, y, x = np.unravel_index(np.flatnonzero(totals > least), totals.shape)
        scores, places = totals[twins, y, x], np.stack([x, y], axis=1)
        roots = tile.boxes(places, self.sizes[twins])
        kept = np.flatnonzero(allowed(roots)) if allowed else np.arange(len(roots))
        kept = kept[np.argsort(-scores[kept], kind="stable")[:most]]
        twins, places, shifts = twins[kept], places[kept], np.empty((len(kept), self._part_count, 2), np.int64)
        for index in set(twins.tolist()):
            twin, chosen = self.twins[index], twins == index
            shifts[chosen] = best_shifts(places[chosen], responses[index], twin.anchors, twin.springs)
        return Fits(scores[kept], twins, places, shifts, roots[kept])

    def part_boxes(self, fits: Fits) -> Array:
        """Shape (N, P, 4), in the picture."""
        corners = np.stack([twin.anchors for twin in self.twins])[fits.twins] + fits.shifts
        cell = (fits.roots[:, 2:] - fits.roots[:, :2]) / (2 * self.sizes[fits.twins])
        boxes = np.concatenate([corners, corners + PART_SIDE], axis=2) * np.tile(cell, 2)[:, None]
        return (boxes + np.tile(fits.roots[:, :2], 2)[:, None]).astype(np.float32)

    def predicted_boxes(self, fits: Fits) -> Array:
        """The roots, with their edges moved to where the parts say that the object ends."""
        edges = np.stack([twin.edges for twin in self.twins])[fits.twins]
        moves = np.einsum("npa,npae->ne", fits.shifts, edges[:, :-1].reshape(*fits.shifts.shape, 4)) + edges[:, -1]
        return (fits.roots + moves * np.tile(fits.roots[:, 2:] - fits.roots[:, :2], 2)).astype(np.float32)
