"""The site file's keys that shape a study: the ground, the place, and corrections to the calendar."""

from datetime import date
from typing import Annotated

from pydantic import Field

from passerby.site.table import Point, Table

FORMS = {
    "bearing": "degrees clockwise from north, from 0 to 360",
    "latitude": "degrees north, such as 55.7",
    "longitude": "degrees east, such as 13.2",
    "changed_on": "a date, such as 2024-05-06",
    "ground": "a table headed [ground], with points and metres",
    "metres": "the four sides and the diagonal from the first point to the third, such as [4, 3, 4, 3, 5]",
}
"""How each key is written, for error messages."""


class Ground(Table):
    """Four points on flat ground, in order round the shape that they make."""

    points: tuple[Point, Point, Point, Point]
    metres: tuple[float, float, float, float, float]
    """From the first point to the second, second to third, third to fourth, fourth to first, and first to third."""


class LineStudy(Table):
    bearing: Annotated[float, Field(strict=True, ge=0, le=360)] | None = None
    """The compass heading of someone who crosses to the right, or down."""


class SiteStudy(Table):
    ground: Ground | None = None
    latitude: Annotated[float, Field(strict=True, ge=-90, le=90)] | None = None
    longitude: Annotated[float, Field(strict=True, ge=-180, le=180)] | None = None
    changed_on: date | None = None
    """The first day after a change to the site, such as a new windbreak."""
