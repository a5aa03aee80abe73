"""Keeps one camera connected, and hands over its newest frames however slowly they are taken."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import closing, suppress

import av

from passerby.errors import VideoError
from passerby.live.sources import TICK, Piece, connect
from passerby.live.tape import Tape
from passerby.pipeline import LOOKS_PER_SECOND

_FIRST_PAUSE, _LONGEST_PAUSE, _STEADY_SECONDS = 0.5, 15.0, 10.0
_MOST_WAITING_SECONDS, _MOST_WAITING_PACKETS = 1.0, 2000
_STALE_SECONDS = 0.25
"""An older frame is looked at only if there is no newer one."""
log = logging.getLogger(__name__)


class Feed:
    """Its own thread only reads packets, so the network never backs up. Whoever calls `frames` decodes them."""

    def __init__(self, name: str, source: str, tape: Tape, stop: threading.Event) -> None:
        self._name, self._source, self._tape, self._stop = name, source, tape, stop
        self._waiting: list[Piece] = []
        self._arrival = threading.Condition()
        self._looked = 0.0
        self.problem = ""
        """Why the camera is not connected."""
        self.connections = 0

    def run(self) -> None:
        pause = _FIRST_PAUSE
        while not self._stop.is_set():
            began = time.monotonic()
            try:
                self._read()
            except VideoError as error:
                if str(error) != self.problem and not self._stop.is_set():
                    log.warning("%s: %s", self._name, error)
                self.problem = str(error)
            finally:
                self._tape.flush()
            pause = _FIRST_PAUSE if time.monotonic() > began + _STEADY_SECONDS else min(2 * pause, _LONGEST_PAUSE)
            self._stop.wait(pause)

    def frames(self, patience: float) -> Iterator[tuple[av.VideoFrame, float]]:
        """The frames that are due a look, with their times, after waiting up to `patience` seconds for any."""
        with self._arrival:
            self._arrival.wait_for(lambda: self._waiting, patience)
            pieces, self._waiting = self._waiting, []
        passed_over = None
        for piece in pieces:
            frames = []
            with suppress(av.FFmpegError):  # Damage heals at the next key frame.
                frames = piece.format.decoder.decode(piece.packet())
            for frame in frames:
                when = piece.time + (0 if frame.pts is None else float(frame.pts * TICK) - piece.pts)
                if frame.is_corrupt or -_STEADY_SECONDS < when - self._looked < 0.75 / LOOKS_PER_SECOND:
                    continue
                passed_over = frame, when
                if time.time() - when < _STALE_SECONDS:
                    self._looked, passed_over = when, None
                    yield frame, when
        if passed_over:
            self._looked = passed_over[1]
            yield passed_over

    def _read(self) -> None:
        begun = False
        with closing(connect(self._source, self._stop)) as pieces:
            for piece in pieces:
                if self._stop.is_set():
                    return
                if not begun:
                    log.info("%s: connected.", self._name)
                    begun, self.problem, self.connections = True, "", self.connections + 1
                self._tape.add(piece)
                with self._arrival:
                    late = self._waiting and piece.time - self._waiting[0].time > _MOST_WAITING_SECONDS
                    if (late and piece.key) or len(self._waiting) > _MOST_WAITING_PACKETS:
                        self._waiting.clear()
                    self._waiting.append(piece)
                    self._arrival.notify()
