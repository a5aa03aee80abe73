"""Count a caller's own frames."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from passerby.archive.chunks import CHUNK_SECONDS
from passerby.archive.folder import load_head
from passerby.archive.pool import cores
from passerby.boxes import Array, Size
from passerby.crew import Crew
from passerby.detect.choice import Named, choose, teacher_at
from passerby.detect.finders import OwnDetector
from passerby.errors import PasserbyError, VideoError
from passerby.files import Location
from passerby.kinds import COUNTED, Kind
from passerby.pipeline import LOOKS_PER_SECOND, Pipeline
from passerby.rules.lines import find_crossings
from passerby.rules.masks import Masks
from passerby.scene.model import SiteModel
from passerby.site import Lines, Site
from passerby.store.names import MODEL
from passerby.track.link import join_chunks
from passerby.track.path import Track
from passerby.video.frame import Frame


@dataclass(frozen=True, slots=True)
class Sighting:
    """A road user in view. The id and kind are provisional: hindsight may join tracks or change a kind."""

    id: int
    kind: str
    box: tuple[float, ...]


@dataclass(frozen=True, slots=True)
class Crossing:
    seconds: float
    line: str
    direction: str
    kind: str
    track: int


class Stream:
    """Feed it one camera's frames in order, and ask for the crossings.

    It detects with `detector` if there is one, else with the site model in the output folder `model`, else with the
    teacher. `detector` is a function from an RGB picture to `Detections`, "hog-haar" or a model file; the last two are
    faster with a site model. `teacher` is a folder that holds the teacher's weights, or an ONNX file.
    """

    def __init__(
        self,
        *,
        site: Site | Location | None = None,
        lines: Lines = (),
        detector: OwnDetector | Named | None = None,
        model: Location | None = None,
        teacher: Location | None = None,
    ) -> None:
        wanted = None if callable(detector) else choose(detector)
        if isinstance(wanted, str):
            raise PasserbyError(f"A stream's detector cannot be {wanted!r}; give `model` for the student, or neither.")
        self._site, self._detector = Site.of(site).with_lines(lines), detector if callable(detector) else None
        known, mentor = SiteModel.load(Path(model, MODEL)) if model else None, teacher_at(teacher, cores())
        self._crew = Crew(known, mentor.with_head(load_head(Path(model)) if model else None), wanted)
        self._pipeline: Pipeline | None = None
        self._size: Size = 0, 0
        self._chunks: list[tuple[str, float, float, list[Track]]] = []
        self._chunk_start = self._fed = self._looked = -math.inf
        self._next_id = 1

    def feed(self, picture: Array, seconds: float) -> list[Sighting]:
        """Take an RGB picture, uint8 of shape (height, width, 3), and its time. Returns who is now in view."""
        if not isinstance(picture, np.ndarray) or picture.dtype != np.uint8 or picture.shape[2:] != (3,):
            given = f"{picture.dtype} {picture.shape}" if isinstance(picture, np.ndarray) else type(picture).__name__
            raise VideoError(f"A frame must be RGB, a uint8 array of shape (height, width, 3), not {given}.")
        seconds = float(seconds)
        if not self._fed < seconds < math.inf:
            raise VideoError(f"The frame at {seconds} s does not follow the one before it; give rising times.")
        if self._pipeline is None:
            self._pipeline = self._start(Frame.from_rgb(picture, seconds))
        if picture.shape[1::-1] != self._size:
            raise VideoError(f"The frame at {seconds} s has another size than the first; feed one camera's frames.")
        self._fed = seconds
        if seconds - self._looked >= 0.75 / LOOKS_PER_SECOND:
            if seconds >= self._chunk_start + CHUNK_SECONDS:
                self._chunks.append(self._latest_chunk(self._pipeline))
                self._pipeline.forget()
                self._chunk_start, self._next_id = seconds, self._next_id + len(self._chunks[-1][3])
            self._pipeline.step(Frame.from_rgb(picture, seconds))
            self._looked = seconds
        ids, seen = self._pipeline.tracker.current()
        return [
            Sighting(track, Kind(kind).label, tuple(box))
            for track, kind, box in zip(ids.tolist(), seen.kinds.tolist(), seen.boxes.tolist(), strict=True)
            if kind in (COUNTED if self._detector else self._crew.kinds)
        ]

    def tracks(self) -> list[Track]:
        """Every road user so far, with hindsight. Feeding may go on afterwards."""
        chunks = [*self._chunks, self._latest_chunk(self._pipeline)] if self._pipeline else []
        whole = (track for _, batch in join_chunks(chunks, self._size) for track in batch)
        return sorted((track for track in whole if track.kind in COUNTED), key=lambda track: track.id)

    def crossings(self) -> list[Crossing]:
        """The crossings of `tracks`, in order of time."""
        lines = self._site.lines
        return [
            Crossing(seconds, lines[line].name, lines[line].direction_names[direction], Kind(kind).label, track)
            for seconds, line, direction, kind, track in find_crossings(self.tracks(), lines, self._size).tolist()
        ]

    def _start(self, first: Frame) -> Pipeline:
        self._site.check_fits(first.size)
        self._size, self._chunk_start = first.size, first.time
        masks = Masks.of(self._site, first.size)
        if self._detector:
            return Pipeline.custom(self._detector, first.size, masks=masks)
        return self._crew.start(first, masks)

    def _latest_chunk(self, pipeline: Pipeline) -> tuple[str, float, float, list[Track]]:
        tracks = pipeline.tracks(self._chunk_start)
        for track in tracks:
            track.id += self._next_id
        return "", self._chunk_start, self._looked, tracks
