"""The picture to draw on."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from passerby.archive import folder as folders
from passerby.archive.playback import is_there
from passerby.boxes import Array, Size
from passerby.video.decode import snapshots
from passerby.video.frame import Frame
from passerby.video.recording import Span

_TRIES = 5


def clearest(spans: Sequence[Span]) -> Array | None:
    """Of a few frames from across the footage, the one with most contrast, so that it is not one of the night."""
    pictures: list[Frame] = []
    # Steps of the golden ratio do not land on the same hour of different days.
    for share in np.arange(1, _TRIES + 1) * 0.618 % 1 if spans else ():
        index, within = divmod(share * len(spans), 1)
        span = spans[int(index)]
        if is_there(span.recording):
            pictures += snapshots([span], [span.start + within * (span.end - span.start)])
    return max(pictures, key=lambda frame: frame.y[::4, ::4].std()).rgb() if pictures else None


def background(folder: Path, size: Size) -> Array:
    """The empty scene that the folder's model learned, or plain grey if it has none."""
    model = folders.load_model(folder)
    grey = model.backgrounds[0] if model and len(model.backgrounds) else np.full((1, 1), 96, np.uint8)
    return cv2.cvtColor(cv2.resize(grey, size, interpolation=cv2.INTER_CUBIC), cv2.COLOR_GRAY2RGB)
