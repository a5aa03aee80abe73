"""Process one chunk. The result depends only on the footage and the site model."""

from bisect import bisect_right
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from passerby.boxes import NOBODY
from passerby.detect.finders import Detector, OwnDetector
from passerby.detect.student import Student
from passerby.detect.teacher import Teacher
from passerby.learning.audit import Agreement, Audited
from passerby.learning.sample import opening
from passerby.pipeline import LOOKS_PER_SECOND, Pipeline
from passerby.scene.condition import Condition, contrast
from passerby.scene.model import SiteModel
from passerby.scene.scout import scout
from passerby.scene.view import Gate
from passerby.track.path import Track
from passerby.video.coverage import Interval, merge, remainder
from passerby.video.decode import Reader
from passerby.video.recording import Chunk

Method = SiteModel | OwnDetector
_LEAST_SCOUTED_SECONDS, _MOST_STIRRING = 20.0, 0.75
"""A chunk that is shorter than this, or that opens busier, is simply decoded."""
_AUDIT_EVERY_SECONDS = 150.0
_LEAST_FPS, _TOO_SLOW = 1.5, "taken too seldom to follow anyone; record at least 2 frames a second, and better 5"


@dataclass(frozen=True, slots=True)
class Outcome:
    chunk: Chunk
    tracks: list[Track]
    watched: list[Interval]
    problems: list[tuple[str, str]]
    faults: list[tuple[float, float, str]]
    """Stretches that were decoded but do not count as watched, and why."""
    audit: Agreement


class Worker:
    """Holds the networks, which are loaded once and only when they are needed."""

    def __init__(self, method: Method, teacher: Teacher) -> None:
        self._method = method
        self._detector, self._teacher = networks_of(method if isinstance(method, SiteModel) else None, teacher)

    def process(self, chunk: Chunk, advance: Callable[[float], None]) -> Outcome:
        """`advance` is told how many more seconds of the chunk have been watched."""
        if not isinstance(model := self._method, SiteModel):
            return _watch(chunk, Pipeline.custom(model, chunk.size), Condition(), None, advance)

        seconds, view = chunk.end - chunk.start, model.view
        frames, background = opening(chunk, view)
        background = model.backgrounds[0] if background is None else background
        view = view.dimmed(contrast(background) / max(*map(contrast, model.backgrounds), 1))
        condition, needed = Condition(list(model.backgrounds), model.habits.frozen_after), None
        if seconds >= _LEAST_SCOUTED_SECONDS:
            gate = Gate(view, background)
            if sum(gate.look(frame, NOBODY).stirs for frame in frames) < _MOST_STIRRING * len(frames):
                needed = scout(chunk, view, background, model.habits.active_burst, condition.witness)

        # Short chunks, such as a motion recorder's, take turns to be audited.
        due = np.random.default_rng(int(chunk.start) % 2**32).random() < seconds / _AUDIT_EVERY_SECONDS
        audited = Audited(self._detector) if model.student and due else None
        pipeline = Pipeline.learned(view, background, audited or self._detector, self._teacher)
        # What the loop filter smooths is lost anyway in a picture that is halved.
        halved = all(span.recording.stream_size[0] >= 2 * view.working_size[0] for span in chunk.spans)
        outcome = _watch(chunk, pipeline, condition, needed, advance, deblock=not (model.student and halved))
        return replace(outcome, audit=audited.agreement(self._teacher)) if audited else outcome


def networks_of(model: SiteModel | None, teacher: Teacher) -> tuple[Detector, Teacher]:
    """Who detects, and who gives second opinions."""
    return (Student(model.student), teacher.on_cpu()) if model and model.student else (teacher, teacher)


def _watch(
    chunk: Chunk,
    pipeline: Pipeline,
    condition: Condition,
    needed: list[Interval] | None,
    advance: Callable[[float], None],
    deblock: bool = True,
) -> Outcome:
    """Put the `needed` stretches, or the whole chunk, through the pipeline, and go on while anyone is followed."""

    def resume(time: float) -> float:
        if needed is None or pipeline.tracker.following:
            return time
        index = bisect_right(needed, time, key=lambda stretch: stretch[1])
        return needed[index][0] if index < len(needed) else chunk.end

    if resume(chunk.start) <= chunk.start:
        for frame in Reader(chunk.warm_up, looks_per_second=LOOKS_PER_SECOND):
            pipeline.step(frame)
    reader, told = Reader(chunk.spans, looks_per_second=LOOKS_PER_SECOND, resume=resume, deblock=deblock), chunk.start
    for frame in reader:
        pipeline.step(frame)
        condition.witness(frame)
        if frame.time > told + 5:
            advance(frame.time - told)
            told = frame.time
    found = pipeline.tracks(chunk.start)
    verdict = condition.verdict(chunk.start, chunk.end, [(track.times[0], track.times[-1]) for track in found])
    tracks: list[Track] = []
    for track in found:
        times, boxes = verdict.corrected(track.times, track.boxes, chunk.size)
        if len(times):
            tracks.append(replace(track, id=len(tracks), times=times, boxes=boxes))
    whole = chunk.start, chunk.end
    faults = verdict.faults + [(s.start, s.end, _TOO_SLOW) for s in chunk.spans if s.recording.fps < _LEAST_FPS]
    lost = merge([*remainder(whole, reader.watched), *(fault[:2] for fault in faults)])
    advance(chunk.end - told)
    return Outcome(chunk, tracks, remainder(whole, lost), reader.problems, faults, Agreement())
