"""Examples for a sliding window: grey pictures of whoever is labelled, and where else a window may lie."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from passerby.boxes import Array, heights, widths
from passerby.detect.pyramid import levels
from passerby.detect.sweep import LEAST_HEIGHT, Window, cut
from passerby.detect.trained import LABELS
from passerby.errors import LabelError
from passerby.training.stills import Still
from passerby.video.frame import resize

_LEAST_EXAMPLES, _FAR_LARGER = 10, 3
_SURROUND, _KEPT_HEIGHT = 0.85, 96
"""An example is kept with this many of its heights on each side of its middle, and is then this tall."""
_SHIFT, _STRETCH = 0.025, 0.05
"""The most that jitter moves an example and resizes it, in its heights."""


@dataclass(frozen=True, slots=True)
class Figure:
    """A labelled box, in the middle of a square of its surroundings."""

    picture: Array
    slimness: float

    def seen(self, window: Window, mirrored: bool = False, rng: np.random.Generator | None = None) -> Array:
        """What a window that lies on it sees. With `rng`, it is a little out of place, as in a scan."""
        x, y, gain = rng.uniform(-1, 1, 3) * (_SHIFT, _SHIFT, _STRETCH) if rng else (0, 0, 0)
        person = len(self.picture) / 2 + _KEPT_HEIGHT * np.array([x, y - (1 + gain) / 2, x, y + (1 + gain) / 2])
        picture = cut(self.picture, tuple(window.over(person).round().astype(int).tolist()), window.size)
        return picture[:, ::-1].copy() if mirrored else picture


def figures(stills: Sequence[Still], label: str) -> list[Figure]:
    """Those large enough to learn from. Of boxes far wider than most, such as a head and shoulders, none is taken."""
    found = []
    side = 2 * round(_SURROUND * _KEPT_HEIGHT)
    for still in stills:
        boxes = still.boxes_of(label)
        if len(boxes := boxes[heights(boxes) >= LEAST_HEIGHT]):
            picture = still.grey()
            for box in boxes:
                middle, half = np.tile((box[:2] + box[2:]) / 2, 2), heights(box) * side / 2 / _KEPT_HEIGHT
                square = (middle + half * np.array([-1, -1, 1, 1])).round().astype(int)
                found.append(
                    Figure(cut(picture, tuple(square.tolist()), (side, side)), float(widths(box) / heights(box)))
                )
    usual = np.median([figure.slimness for figure in found] or [0])
    return [figure for figure in found if figure.slimness <= 1.8 * usual]


def figures_to_learn(stills: Sequence[Still], label: str) -> list[Figure]:
    if len(found := figures(stills, label)) < _LEAST_EXAMPLES:
        raise LabelError(
            f"Only {len(found)} boxes labelled {label!r} are {LEAST_HEIGHT:g} px tall or more and not held back; "
            f"label at least {_LEAST_EXAMPLES}."
        )
    return found


def backgrounds(
    still: Still, label: str, window: Window, step: float, first: int, most_pixels: float, margin: int = 0
) -> Iterator[tuple[Array, Array]]:
    """The picture at a series of sizes. With each, by top left corner, the windows that keep clear of road users.

    Level `first` is the largest, unless it has more than `most_pixels`. A `margin` repeats the edge, as in a scan.
    """
    picture = still.grey()
    people = np.array([name == label or name in LABELS for name in still.labels], bool)
    labelled = still.boxes[people]
    first = max(first, math.ceil(math.log(picture.size / most_pixels, step) / 2))
    width, height = window.size
    for level in levels(picture.shape[::-1], window.size, step, first):
        free = np.ones((level.size[1] + 2 * margin - height + 1, level.size[0] + 2 * margin - width + 1), bool)
        # To this window, a limb of someone far larger is background.
        near = heights(labelled / level.to_picture) < _FAR_LARGER * window.height
        taken = np.concatenate([labelled[near], still.unsure])
        # Its outermost eighth may touch someone.
        reach = np.array([-7 * width, -7 * height, -width, -height]) / 8 + margin
        for x1, y1, x2, y2 in np.maximum(taken / level.to_picture + reach, 0).round().astype(int).tolist():
            free[y1:y2, x1:x2] = False
        if free.any():
            yield np.pad(resize(picture, level.size), margin, "edge"), free


def no_background() -> LabelError:
    return LabelError("The pictures show too little besides what is labelled; add some with nobody in them.")
