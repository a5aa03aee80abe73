"""How tall a person looks at each row of the picture."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from passerby.boxes import Array, Size, heights, touches_edge


@dataclass(frozen=True, slots=True)
class Perspective:
    """On flat ground, height in the picture is linear in the row of the feet. All values are pixels."""

    intercept: float
    slope: float
    smallest: float
    """The height of the most distant people worth looking for; `height` never goes below it."""
    typical: float
    """The median height."""

    def height(self, rows: Array) -> Array:
        return np.maximum(self.intercept + self.slope * rows, self.smallest)

    def scaled(self, factor: float) -> Self:
        return type(self)(self.intercept * factor, self.slope, self.smallest * factor, self.typical * factor)

    @classmethod
    def flat(cls, height: float) -> Self:
        return cls(height, 0.0, height, height)

    @classmethod
    def fit(cls, boxes: Array, size: Size) -> Self:
        """Theil–Sen regression on the boxes of people, of which there must be at least one."""
        whole = boxes[~touches_edge(boxes, size)]
        boxes = whole if len(whole) >= 3 else boxes
        boxes = boxes[:: len(boxes) // 500 + 1].astype(np.float64)
        rows, tall = boxes[:, 3], heights(boxes)
        # Box noise moves the feet and the height together, so people on nearly the same row say nothing of the slope.
        rise, run = tall[:, None] - tall, rows[:, None] - rows
        apart = run > 0.3 * np.minimum(tall[:, None], tall)
        slope = float(np.clip(np.median(rise[apart] / run[apart]), 0, 3)) if apart.sum() >= 5 else 0.0
        intercept = float(np.median(tall - slope * rows))
        smallest = max(np.quantile(intercept + slope * rows, 0.1), tall.min())
        return cls(intercept, slope, float(smallest), float(np.median(tall)))
