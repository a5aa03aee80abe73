"""Whether two pictures of an empty scene show the same view, whatever the light."""

import cv2
import numpy as np

from passerby.boxes import Array
from passerby.video.frame import resize

_THUMBNAIL, _MOST_SHIFT = (128, 96), 8
_LEAST_EDGES = 1.0
_LEAST_CORRELATION = 0.25


def same_view(one: Array, other: Array) -> bool | None:
    """Compares where the edges lie and which way they run. None if either picture is too dark or blank to say."""
    fields = []
    for picture in (one, other):
        small = cv2.GaussianBlur(resize(picture, _THUMBNAIL).astype(np.float32), (0, 0), 1)
        gradient = np.gradient(small, axis=1) + 1j * np.gradient(small, axis=0)
        if np.quantile(np.abs(gradient), 0.9) < _LEAST_EDGES:
            return None
        # Doubling the angle makes an edge the same whichever of its sides is the brighter.
        doubled = gradient**2 / (np.abs(gradient) ** 2 + np.mean(np.abs(gradient)) ** 2)
        fields.append(np.dstack([doubled.real, doubled.imag]).astype(np.float32))
    inner = fields[1][_MOST_SHIFT:-_MOST_SHIFT, _MOST_SHIFT:-_MOST_SHIFT]
    return bool(cv2.matchTemplate(fields[0], inner, cv2.TM_CCOEFF_NORMED).max() >= _LEAST_CORRELATION)
