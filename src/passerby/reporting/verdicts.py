"""What a person said about a crossing, or about a stretch of video.

A verdict is tied to a time and a place, not a track's id, so it outlasts a moved line and footage watched again.
"""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from passerby.errors import StoreError
from passerby.kinds import Kind
from passerby.site.table import Point
from passerby.store import Store
from passerby.store.events import EVENTS, Events
from passerby.video.recording import Recording

GIVEN, WITHDRAWN = "review.verdict", "review.undo"
"""The types of event."""

Direction = Literal[0, 1]
"""A position in `Line.direction_names`, for the line as it lay then."""


class Place(BaseModel, frozen=True):
    """A moment at a line."""

    clock: str
    time: float
    file: str
    stamp: str
    origin: float
    """When that file began. If it is later put at another time, as by a corrected time zone, the verdict follows."""
    line: str
    points: tuple[Point, Point]


class CrossingVerdict(BaseModel, frozen=True):
    about: Literal["crossing"] = "crossing"
    at: Place
    direction: Direction
    """As it was counted."""
    box: tuple[float, float, float, float]
    seen: float
    """Seconds from the crossing to the sighting that `box` is of."""
    track: int
    """Only to choose between tracks that fit the box equally well."""
    crossed: bool | None
    """None where the reviewer could not tell."""
    kind: Kind | None = None
    """Of the whole track."""
    turned: bool = False
    """Whether they really went the other way."""


class StretchVerdict(BaseModel, frozen=True):
    """Times are seconds from the stretch's start."""

    about: Literal["stretch"] = "stretch"
    at: Place
    seconds: float
    counted: tuple[tuple[float, Direction], ...]
    """The automatic crossings that were shown."""
    missed: tuple[tuple[float, Direction, Kind], ...] | None
    """None where the reviewer could not tell."""


Verdict = CrossingVerdict | StretchVerdict
_VERDICT = TypeAdapter[Verdict](Annotated[Verdict, Field(discriminator="about")])


def give(folder: Path, verdict: Verdict) -> str:
    """Store a verdict, and return its id."""
    with Events(folder) as log:
        return log.add(GIVEN, verdict.model_dump(mode="json")).id


def withdraw(folder: Path, verdict: str) -> None:
    with Events(folder) as log:
        log.add(WITHDRAWN, {"of": verdict})


def standing(folder: Path) -> dict[str, Verdict]:
    """The verdicts that have not been withdrawn, by id, oldest first."""
    if not (folder / EVENTS).exists():
        return {}
    with Events(folder) as log:
        withdrawn = {event.data.get("of") for event in log.read(WITHDRAWN)}
        try:
            given = {e.id: _VERDICT.validate_python(e.data) for e in log.read(GIVEN) if e.id not in withdrawn}
        except ValidationError as error:
            raise StoreError(f"{log.path} holds a review that this Passerby cannot read; upgrade it.") from error
    videos = defaultdict(list)
    with Store.existing(folder) as store:
        for video in store.recordings():
            videos[video.name, video.stamp].append(video)
    return {name: _following(verdict, videos[verdict.at.file, verdict.at.stamp]) for name, verdict in given.items()}


def _following(verdict: Verdict, videos: Sequence[Recording]) -> Verdict:
    at = verdict.at
    if not videos:
        return verdict
    video = min(videos, key=lambda video: abs(video.start - at.origin))
    moved = {"clock": video.clock, "time": at.time + (video.start - at.origin), "origin": video.start}
    return verdict.model_copy(update={"at": at.model_copy(update=moved)})
