"""Learns each camera's site in the background, from short samples in which somebody moves.

The first model is made from two minutes. More samples are then taken at other hours of the day, and the site is
learned again each time that they double.
"""

import logging
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from passerby.live.learner import Job
from passerby.scene.model import SiteModel

SAMPLES, SAMPLE_SECONDS = "samples", 30.0
_FIRST, _MOST = 4, 16
log = logging.getLogger(__name__)


@dataclass
class Course:
    """Where one camera's learning stands."""

    folder: Path
    asked: bool = False
    """Whether an administrator wants it learned again."""
    tried: int = 0
    """How many samples the last attempt had."""
    recording_until: float = 0.0

    @property
    def samples(self) -> list[Path]:
        return sorted((self.folder / SAMPLES).glob("[0-9]*.mp4"))

    def next_sample(self, model: SiteModel | None, now: float) -> Path | None:
        """Where to save the half minute that begins now, if one is wanted."""
        if now < self.recording_until or self._is_over(model) or len(samples := self.samples) >= _MOST:
            return None
        hours = {int(path.stem) // 3600 % 24 for path in samples}
        # Only a lesson that gave no student wants more at once. A job that waits its turn must not use up the course.
        urgent = max(_FIRST, 2 * _used(model) if model and not model.student else 0)
        if len(samples) >= urgent and now // 3600 % 24 in hours:
            return None
        self.recording_until = now + SAMPLE_SECONDS + 1
        with suppress(OSError):
            (self.folder / SAMPLES).mkdir(0o700)
        return self.folder / SAMPLES / f"{int(now)}.mp4"

    def is_due(self, model: SiteModel | None) -> bool:
        if self._is_over(model):
            return False
        used = 0 if self.asked else max(self.tried, _used(model))
        return used < _MOST and len(self.samples) >= min(max(2 * used, _FIRST), _MOST)

    def tidy(self, model: SiteModel | None, oldest: float) -> None:
        """Samples show people, so they go once they are no longer needed, and no later than evidence does."""
        for path in self.samples:
            if self._is_over(model) or int(path.stem) < oldest:
                path.unlink(missing_ok=True)

    def _is_over(self, model: SiteModel | None) -> bool:
        return not self.asked and bool(model and model.student) and _used(model) >= _MOST


def _used(model: SiteModel | None) -> int:
    """Samples begin at a key frame, and so run a little over."""
    return int(model.lesson.seconds // SAMPLE_SECONDS) if model and model.lesson.complete else 0


class Tutor:
    """Runs one job at a time, in a process of the lowest priority, which gives its memory back when it ends."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._began, self._stopped = 0.0, False
        self.camera: str | None = None
        """Whose site is being learned."""
        self.problems: dict[str, str] = {}
        """By camera, until its next job starts."""

    def is_free(self) -> bool:
        if self._process and (status := self._process.poll()) is not None:
            outcome = "failed" if status else "ended"
            log.info("%s: learning %s after %.0f s.", self.camera, outcome, time.monotonic() - self._began)
            if status and self.camera and not self._stopped:
                self.problems[self.camera] = f"Learning failed for {self.camera}; read the log, and choose Learn again."
            self._process = self.camera = None
        return self._process is None

    def start(self, camera: str, job: Job) -> None:
        log.info("%s: learning the site from %d samples.", camera, len(job.samples))
        command = [sys.executable, "-P", "-m", "passerby.live.learner", job.model_dump_json()]
        # Its own group keeps Ctrl-C from it. In its own session, Linux would give it a full share however nice it is.
        self._process = subprocess.Popen(command, stdin=subprocess.DEVNULL, process_group=0)
        self._began, self._stopped, self.camera = time.monotonic(), False, camera
        self.problems.pop(camera, None)

    def stop(self) -> None:
        if self._process:
            self._stopped = True
            self._process.kill()
            self._process.wait()
