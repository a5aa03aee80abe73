"""One picture of a video, kept as the decoder's own planes until someone needs it in another form."""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from passerby.boxes import Array, Size


@dataclass(frozen=True, slots=True)
class Frame:
    """An upright picture and its time. The planes are uint8 and may be views of the decoder's memory."""

    time: float
    """Seconds on the footage's clock."""
    y: Array
    u: Array
    v: Array
    """The chroma planes cover the same picture as `y`, at any resolution."""
    full_range: bool = False
    """Whether `y` runs from 0 to 255, as in JPEG, and not from 16 to 235."""

    @classmethod
    def from_rgb(cls, picture: Array, time: float) -> Self:
        """Wrap a uint8 picture of shape (height, width, 3)."""
        y, v, u = cv2.split(cv2.cvtColor(picture, cv2.COLOR_RGB2YCrCb))
        return cls(time, y, u, v, full_range=True)

    @property
    def size(self) -> Size:
        return self.y.shape[1], self.y.shape[0]

    def luma(self, size: Size) -> Array:
        """The grey picture at another size."""
        return resize(self.y, size)

    def rgb(self, size: Size | None = None) -> Array:
        """The colour picture, uint8 of shape (height, width, 3), at its own size or another."""
        picture = cv2.merge([resize(plane, size or self.size) for plane in (self.y, self.v, self.u)])
        if not self.full_range:
            picture = cv2.transform(picture, _TO_FULL_RANGE)
        return cv2.cvtColor(picture, cv2.COLOR_YCrCb2RGB)

    def resized(self, size: Size) -> Self:
        """A copy at another size, with chroma at half of that."""
        half = (size[0] + 1) // 2, (size[1] + 1) // 2
        return type(self)(self.time, self.luma(size), resize(self.u, half), resize(self.v, half), self.full_range)

    def crop(self, x1: int, y1: int, x2: int, y2: int) -> Self:
        """A view of a rectangle that lies within the picture."""
        across, down = self.u.shape[1] / self.y.shape[1], self.u.shape[0] / self.y.shape[0]
        top, left = int(y1 * down), int(x1 * across)
        chroma = np.s_[top : max(top + 1, int(y2 * down)), left : max(left + 1, int(x2 * across))]
        return type(self)(self.time, self.y[y1:y2, x1:x2], self.u[chroma], self.v[chroma], self.full_range)


_LUMA_GAIN, _CHROMA_GAIN = 255 / 219, 255 / 224
_TO_FULL_RANGE = np.array(
    [
        [_LUMA_GAIN, 0, 0, -16 * _LUMA_GAIN],
        [0, _CHROMA_GAIN, 0, 128 * (1 - _CHROMA_GAIN)],
        [0, 0, _CHROMA_GAIN, 128 * (1 - _CHROMA_GAIN)],
    ]
)


def resize(picture: Array, size: Size) -> Array:
    """Resize without aliasing. Exact halving is OpenCV's fast case, so large reductions go by halves."""
    while picture.shape[1] > 2 * size[0] and picture.shape[0] > 2 * size[1]:
        height, width = picture.shape[0] // 2, picture.shape[1] // 2
        picture = cv2.resize(picture[: 2 * height, : 2 * width], (width, height), interpolation=cv2.INTER_AREA)
    return cv2.resize(picture, size, interpolation=cv2.INTER_LINEAR)
