"""One job of learning, which the tutor runs as a process of its own."""

import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import av
import numpy as np
from pydantic import BaseModel

from passerby.archive import folder as folders
from passerby.boxes import Array, Detections, Size, iou
from passerby.detect.choice import teacher_at
from passerby.detect.teacher import Teacher
from passerby.errors import ModelError, PasserbyError
from passerby.learning.lesson import learn_site
from passerby.live.tape import clip_times
from passerby.progress import silent
from passerby.scene.view import Look
from passerby.video.recording import UTC_CLOCK, Chunk, Recording, Span

_SAME_THING = 0.3
Box = tuple[float, ...]


class Job(BaseModel):
    folder: Path
    size: Size
    samples: list[Path]
    false_alerts: list[tuple[Path, Box]] = []
    """The clip of each, and the box in which there was nobody."""
    teacher: Path | None = None


class CorrectedTeacher(Teacher):
    """Sees nothing where and when an operator said that there was nobody, so the student learns it as background."""

    def __init__(self, teacher: Teacher, size: Size, nobody: Sequence[tuple[float, float, Box]]) -> None:
        super().__init__()
        self._teacher, self.wheelchairs, self._size, self._nobody = teacher, teacher.wheelchairs, size, nobody

    def see(self, pictures: Sequence[Array], *, small: bool = False) -> list[Detections]:
        return self._teacher.see(pictures, small=small)

    def survey(self, looks: Sequence[Look], *, small: bool = False) -> list[Detections]:
        kept = []
        for look, things in zip(looks, super().survey(looks, small=small), strict=True):
            boxes = np.reshape([box for start, end, box in self._nobody if start <= look.frame.time <= end], (-1, 4))
            boxes = boxes * np.tile(np.divide(look.luma.shape[::-1], self._size), 2)
            kept.append(things[iou(things.boxes, boxes).max(axis=1, initial=0) < _SAME_THING])
        return kept


def learn(job: Job) -> None:
    """Leave the new model in the camera's folder, unless it has no student and the old one has."""
    chunks, nobody = [], []
    for path, box in [*((path, None) for path in job.samples), *job.false_alerts]:
        with suppress(av.FFmpegError):  # It has expired meanwhile.
            start, seconds, fps = clip_times(path)
            video = Recording(path, path.name, UTC_CLOCK, start, seconds, fps, job.size)
            chunks.append(Chunk((Span(video, video.start, video.end),)))
            nobody += [(video.start, video.end, box)] if box else []
    model, earlier = learn_site(chunks, CorrectedTeacher(teacher_at(job.teacher, 1), job.size, nobody), silent), None
    with suppress(ModelError):
        earlier = folders.load_model(job.folder)
    if model.student or not (earlier and earlier.student):
        if earlier and earlier.student:
            folders.save_substitute(job.folder, earlier)
        folders.save_model(job.folder, model)


if __name__ == "__main__":
    if hasattr(os, "nice"):
        os.nice(19)
    try:
        learn(Job.model_validate_json(sys.argv[1]))
    except PasserbyError as error:
        sys.exit(str(error))
