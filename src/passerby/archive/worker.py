"""Process one chunk. The result depends only on the footage and the site model."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from passerby.boxes import Array
from passerby.detect.finders import Detector, OwnDetector
from passerby.detect.student import Student
from passerby.detect.teacher import Teacher
from passerby.pipeline import LOOKS_PER_SECOND, Pipeline
from passerby.scene.activity import BACKGROUND_FRAMES, median_background
from passerby.scene.model import SiteModel
from passerby.track.path import Track
from passerby.video.decode import Reader, snapshots
from passerby.video.recording import Chunk

Method = SiteModel | OwnDetector
_BACKGROUND_SECONDS = 60.0


@dataclass(frozen=True, slots=True)
class Outcome:
    chunk: Chunk
    tracks: list[Track]
    watched: list[tuple[float, float]]
    problems: list[tuple[str, str]]


class Worker:
    """Holds the networks, which are loaded once and only when they are needed."""

    def __init__(self, method: Method, teacher: Teacher) -> None:
        self._method = method
        self._detector, self._teacher = networks_of(method if isinstance(method, SiteModel) else None, teacher)

    def process(self, chunk: Chunk, advance: Callable[[float], None]) -> Outcome:
        """`advance` is told how many more seconds of the chunk have been watched."""
        pipeline = self._pipeline(chunk)
        for frame in Reader(chunk.warm_up, looks_per_second=LOOKS_PER_SECOND):
            pipeline.step(frame)
        reader, told = Reader(chunk.spans, looks_per_second=LOOKS_PER_SECOND), chunk.start
        for frame in reader:
            pipeline.step(frame)
            if frame.time > told + 1:
                advance(frame.time - told)
                told = frame.time
        tracks = pipeline.tracks(chunk.start)
        advance(chunk.end - told)
        return Outcome(chunk, tracks, reader.watched, reader.problems)

    def _pipeline(self, chunk: Chunk) -> Pipeline:
        if not isinstance(model := self._method, SiteModel):
            return Pipeline.custom(model, chunk.size)
        return Pipeline.learned(model.view, background_of(chunk, model), self._detector, self._teacher)


def networks_of(model: SiteModel | None, teacher: Teacher) -> tuple[Detector, Teacher]:
    """Who detects, and who gives second opinions."""
    return (Student(model.student), teacher.on_cpu()) if model and model.student else (teacher, teacher)


def background_of(chunk: Chunk, model: SiteModel) -> Array:
    """The empty scene as a chunk begins, from the chunk itself, so that it is right for that day's light."""
    spans = chunk.warm_up + chunk.spans
    end = min(chunk.end, spans[0].start + _BACKGROUND_SECONDS)
    times = np.linspace(spans[0].start, end, BACKGROUND_FRAMES, endpoint=False).tolist()
    lumas = [frame.luma(model.view.working_size) for frame in snapshots(spans, times)]
    return median_background(lumas or list(model.backgrounds))
