"""One teacher for all cameras. Questions that wait together share a sheet, and alerts go before counts."""

import threading
import time
from collections.abc import Sequence
from concurrent.futures import CancelledError, Future
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from passerby.boxes import Array, Detections
from passerby.detect.choice import teacher_at
from passerby.detect.teacher import SHEETS, Teacher

_SHEET = 12
"""Portraits that the teacher sees at once."""
_PATIENCE_SECONDS = 10.0


@dataclass
class _Question:
    due: float
    pictures: Sequence[Array]
    answer: Future[list[Detections]] = field(default_factory=Future)


class _Lane:
    """A thread with a teacher of its own: for portraits if `small`, and else for cameras that have no student yet."""

    def __init__(self, folder: Path | None, *, small: bool) -> None:
        self._folder, self._small = folder, small
        self.teacher: Teacher | None = None
        self._waiting: list[_Question] = []
        self._arrival, self._closed = threading.Condition(), False
        self._thread = threading.Thread(target=self._answer, name="teacher", daemon=True)
        self._thread.start()

    def ask(self, pictures: Sequence[Array], patience: float) -> Future[list[Detections]]:
        with self._arrival:
            if self._closed:
                raise CancelledError
            self._waiting.append(question := _Question(time.monotonic() + patience, pictures))
            self._arrival.notify()
        return question.answer

    def close(self) -> None:
        with self._arrival:
            self._closed = True
            self._arrival.notify()
        self._thread.join()

    def _answer(self) -> None:
        while batch := self._next():
            try:
                pictures = [picture for each in batch for picture in each.pictures]
                seen = iter(self._loaded().see(pictures, small=self._small))
                for question in batch:
                    question.answer.set_result([next(seen) for _ in question.pictures])
            except Exception as error:
                for question in batch:
                    question.answer.set_exception(error)

    def _loaded(self) -> Teacher:
        if not (teacher := self.teacher):
            teacher = teacher_at(self._folder, 1)
            teacher = self.teacher = teacher.on_cpu() if self._small else teacher
        return teacher

    def _next(self) -> list[_Question]:
        with self._arrival:
            self._arrival.wait_for(lambda: self._waiting or self._closed)
            self._waiting.sort(key=lambda question: question.due)
            totals = np.cumsum([len(question.pictures) for question in self._waiting])
            count = max(int((totals <= _SHEET).sum()) if self._small else 0, 1)
            batch, self._waiting = self._waiting[:count], self._waiting[count:]
            return batch


class SharedTeacher(Teacher):
    """May be asked from any thread. A camera that it detects for never holds up another's second opinion."""

    def __init__(self, folder: Path | None) -> None:
        super().__init__(folder)
        self.wheelchairs = teacher_at(folder, 1).wheelchairs
        self._portraits, self._scenes = _Lane(folder, small=True), _Lane(folder, small=False)
        self._thread, self._has_scenes = threading.local(), False

    def warm_up(self) -> None:
        """Load what second opinions need, so that the first alert does not wait and missing weights show at once."""
        self.see([blank := np.zeros((8, 8, 3), np.uint8)], small=True)
        self.wheelchairs.features(blank, np.array([0, 0, 8, 8]))

    def keep_scenes(self, *, needed: bool) -> None:
        """Load every size of sheet while a camera has no student, so that none is compiled as somebody walks in.

        Once every site is learned, their memory is given back.
        """
        if not needed:
            self._scenes.teacher = None
        elif not self._has_scenes:
            for width, height in SHEETS:
                self.see([np.zeros((height, width, 3), np.uint8)])
        self._has_scenes = needed

    def be_patient(self) -> None:
        """Let the questions of other threads go before those of this one."""
        self._thread.patience = _PATIENCE_SECONDS

    def on_cpu(self) -> Teacher:
        return self

    def see(self, pictures: Sequence[Array], *, small: bool = False) -> list[Detections]:
        lane, step = (self._portraits, _SHEET) if small else (self._scenes, len(pictures) or 1)
        patience = getattr(self._thread, "patience", 0.0)
        sheets = (pictures[first : first + step] for first in range(0, len(pictures), step))
        return [things for sheet in sheets for things in lane.ask(sheet, patience).result()]

    def close(self) -> None:
        self._portraits.close()
        self._scenes.close()
