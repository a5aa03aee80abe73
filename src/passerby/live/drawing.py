"""What a camera sees, drawn for an operator."""

from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from passerby.boxes import Array
from passerby.editor.routes import jpeg
from passerby.rules.masks import Masks
from passerby.site import Site
from passerby.video.frame import Frame

_ZONE, _LINE, _MOTION, _PERSON, _ALERT = (255, 196, 0), (0, 200, 255), (235, 235, 235), (60, 220, 120), (255, 60, 60)


class Mark(NamedTuple):
    track: int
    box: Array
    kind: str | None
    """None for motion that is not yet confirmed."""
    alerting: bool = False


@dataclass(frozen=True, slots=True)
class Sight:
    """A frame, not yet blanked, and who is in it."""

    frame: Frame
    marks: list[Mark]

    def picture(self, site: Site, *, width: int = 1920, only: Mark | None = None) -> bytes:
        """A JPEG at most `width` wide, with the zones, the lines and everyone's box, or `only` one person's."""
        gain = min(width / self.frame.size[0], max(1.0, 640 / self.frame.size[0]))
        size = max(round(self.frame.size[0] * gain), 1), max(round(self.frame.size[1] * gain), 1)
        picture = Masks.of(site, self.frame.size).blanked(self.frame).rgb(size)
        pen = max(round(size[0] / 400), 1)
        for shapes, colour in ((site.zones, _ZONE), (site.lines, _LINE)):
            for shape in shapes:
                corners = np.multiply(shape.points, gain).round().astype(np.int32)
                cv2.polylines(picture, [corners], True, colour, max(pen - 1, 1), cv2.LINE_AA)
        for mark in [only] if only else self.marks:
            x1, y1, x2, y2 = (mark.box * gain).round().astype(int).tolist()
            colour = _ALERT if mark.alerting else _PERSON if mark.kind else _MOTION
            cv2.rectangle(picture, (x1, y1), (x2, y2), colour, pen + 1 if mark.alerting else pen if mark.kind else 1)
            if mark.kind not in (None, "pedestrian"):
                _label(picture, str(mark.kind), x1, y1, colour, max(pen / 4, 0.4))
        return jpeg(picture, 82)


def _label(picture: Array, text: str, left: int, bottom: int, colour: tuple[int, int, int], scale: float) -> None:
    (wide, tall), below = cv2.getTextSize(text, cv2.FONT_HERSHEY_SIMPLEX, scale, 1)
    left, bottom = min(left, picture.shape[1] - wide - 4), max(bottom, tall + below)
    cv2.rectangle(picture, (left, bottom - tall - below), (left + wide + 4, bottom), colour, -1)
    cv2.putText(picture, text, (left + 2, bottom - below), cv2.FONT_HERSHEY_SIMPLEX, scale, (0, 0, 0), 1, cv2.LINE_AA)
