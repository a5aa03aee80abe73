"""What has been learned about one view of a fixed camera, and the gate that applies it to each frame."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from passerby.boxes import NOBODY, Array, Size, areas, heights, widths
from passerby.scene.activity import CELL, LEAST_CHANGE, Activity, share_of_cells
from passerby.scene.perspective import Perspective
from passerby.scene.regions import plan_regions
from passerby.scene.space import SearchSpace
from passerby.video.frame import Frame

_SMALLEST_PERSON, _TYPICAL_PERSON = 26.0, 40.0
"""The working picture is sized so that distant and typical people are at least about this tall."""
_MOST_ENLARGEMENT, _MOST_PIXELS = 1.5, 1280 * 720
_LEAST_PATCH = 0.035
"""Area of the smallest patch worth a look, in squares of a body height. A whole person is about 0.35."""


@dataclass(frozen=True, slots=True)
class View:
    size: Size
    """Of the camera's picture. The perspective is in its pixels."""
    perspective: Perspective
    thresholds: Array
    """The activity gate: see `Activity`. Its shape fixes the size of the working picture."""
    space: SearchSpace

    @classmethod
    def open(cls, size: Size, perspective: Perspective | None = None) -> Self:
        """A view that rules nothing out. With no perspective, people are taken to be an eighth of the picture tall."""
        perspective = perspective or Perspective.flat(min(size) / 8)
        scale = max(_SMALLEST_PERSON / perspective.smallest, _TYPICAL_PERSON / perspective.typical)
        scale = min(scale, _MOST_ENLARGEMENT, (_MOST_PIXELS / np.prod(size)) ** 0.5)
        halvings = np.log2(scale)
        if abs(halvings - round(halvings)) < 0.2:
            scale = 2.0 ** round(halvings)  # Exact halves are much cheaper to make.
        grid = max(2 * round(size[0] * scale / CELL / 2), 8), max(2 * round(size[1] * scale / CELL / 2), 8)
        return cls(size, perspective, np.full(grid[::-1], LEAST_CHANGE, np.float32), SearchSpace.everywhere(grid))

    def resized(self, size: Size) -> Self:
        """The view for the camera's picture at another size. The working picture stays as it is."""
        return replace(self, size=size, perspective=self.perspective.scaled(size[1] / self.size[1]))

    def dimmed(self, contrast: float) -> Self:
        """The view in a light that gives this share of its best contrast, in which people stand out that much less."""
        return replace(self, thresholds=self.thresholds * np.float32(np.clip(1.25 * contrast, 0.45, 1)))

    @property
    def grid(self) -> Size:
        return self.thresholds.shape[1], self.thresholds.shape[0]

    @property
    def working_size(self) -> Size:
        return self.grid[0] * CELL, self.grid[1] * CELL

    @property
    def to_working(self) -> Array:
        """Multiply a box of the camera's picture by this to get it in the working picture."""
        return np.tile(np.divide(self.working_size, self.size), 2).astype(np.float32)


@dataclass(frozen=True, slots=True)
class Look:
    """A frame as the gate hands it to a detector. The arrays are in the working picture."""

    frame: Frame
    luma: Array
    difference: Array
    """128 plus half of `luma` minus the background. The next look overwrites it."""
    regions: Array
    """Where to look: see `plan_regions`."""
    movers: Array
    """Patches of activity that have the size of a road user, inside the search space or not."""
    active: Array
    """The cells of `Activity.active`, which the next look overwrites."""
    people: Array = field(default_factory=NOBODY.copy)
    """Where known tracks should be."""

    @property
    def stirs(self) -> bool:
        return len(self.regions) + len(self.movers) > 0


class Gate:
    """Finds the parts of each frame that are worth a detector's time."""

    def __init__(self, view: View, background: Array) -> None:
        self.activity = Activity(background, view.thresholds)
        self._view = view
        self._size = view.working_size
        self._heights = view.perspective.scaled(float(view.to_working[1])).height(np.arange(self._size[1] + 1.0))

    def look(self, frame: Frame, people: Array) -> Look:
        """`people` are working boxes that must be looked at even if they are still, or outside the search space."""
        luma = self.activity.follow(frame.luma(self._size))
        patches = movers = self.activity.compare(luma)
        if len(patches):
            expected = self._heights[patches[:, 3].astype(int)]
            large = areas(patches) > _LEAST_PATCH * expected**2
            tall, wide = heights(patches) / expected, widths(patches) / expected
            movers = patches[(tall > 0.55) & (tall < 1.7) & (wide > 0.15) & (wide < 1.8)]
            patches = patches[large & (share_of_cells(self._view.space.cells, patches) > 0)]
        regions = plan_regions(patches, people, self._heights[:-1], self._size[0])
        return Look(frame, luma, self.activity.difference, regions, movers, self.activity.active, people)
