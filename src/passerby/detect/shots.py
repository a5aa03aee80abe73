"""What the teacher is shown of a look: close-ups of its regions, or the whole frame where that is cheaper."""

from dataclasses import dataclass

import numpy as np

from passerby.boxes import Array, Detections, Size, heights
from passerby.scene.regions import CUT_PENALTY, TALLEST, is_cut
from passerby.scene.view import Look

ZOOM = 2.0
"""The teacher needs people this much larger than the student does."""
LARGEST_SHEET = 800, 576
LEAST_HEIGHT = 45
"""Pixels, in the picture that the teacher is shown, below which it is unreliable."""
_MOST_CLOSE_UPS = 0.6
"""Share of a sheet beyond which the whole frame serves better: it costs no more, and cuts through nobody."""


@dataclass(frozen=True, slots=True)
class Shot:
    region: Array
    """In a working picture of size `within`."""
    within: Size
    zoom: float
    heights: tuple[float, float] = (0.0, np.inf)
    """The shot answers only for things of these heights, in working pixels."""

    @property
    def size(self) -> Size:
        across, down = np.maximum((self.region[2:4] - self.region[:2]) * self.zoom, 1)
        return int(across), int(down)

    def picture(self, look: Look) -> Array:
        """In colour, from the full frame."""
        corners = self.region[:4] * np.tile(np.divide(look.frame.size, self.within), 2)
        return look.frame.crop(*np.round(corners).astype(int)).rgb(self.size)

    def restore(self, things: Detections) -> Detections:
        """From the shot's picture back to working pixels."""
        gain = np.tile((self.region[2:4] - self.region[:2]) / self.size, 2)
        boxes = (things.boxes * gain + np.tile(self.region[:2], 2)).astype(np.float32)
        penalties = np.array(
            [CUT_PENALTY if is_cut(box, self.region, *self.within) else 1 for box in boxes], np.float32
        )
        fitting = (heights(boxes) >= self.heights[0]) & (heights(boxes) < self.heights[1])
        return Detections(boxes, things.scores * penalties, things.kinds)[fitting]


def whole_frame(look: Look, most_zoom: float = np.inf) -> Shot:
    size = look.luma.shape[1], look.luma.shape[0]
    return Shot(np.array([0, 0, *size, 0]), size, min(*np.divide(LARGEST_SHEET, size), most_zoom))


def plan_shots(look: Look) -> list[Shot]:
    if not len(look.regions):
        return []
    whole = whole_frame(look, ZOOM / 2 ** look.regions[:, 4].min())
    close_ups = [Shot(region, whole.within, ZOOM / 2 ** region[4]) for region in look.regions]
    least = LEAST_HEIGHT / whole.zoom
    needed = [shot for shot in close_ups if TALLEST / 2 * ZOOM / shot.zoom < least]
    if pixels(close_ups) - pixels(needed) < _MOST_CLOSE_UPS * pixels([whole]):
        return close_ups
    return [whole, *(Shot(shot.region, shot.within, shot.zoom, (0.0, 1.2 * least)) for shot in needed)]


def pixels(shots: list[Shot]) -> int:
    return sum(shot.size[0] * shot.size[1] for shot in shots)
