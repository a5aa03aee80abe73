"""Place files that are named in the hour which the clocks repeat in autumn."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from passerby.video.recording import Recording

_TOUCH_SECONDS = 2.0


@dataclass(frozen=True, slots=True)
class Twofold:
    """A recording whose name fits two starts."""

    recording: Recording
    starts: tuple[float, ...]
    modified: float
    """When the file was last written, which orders files that are named alike."""


def unfold(files: Sequence[Twofold], known: Sequence[Recording]) -> tuple[list[Recording], list[Recording]]:
    """Give a start to each file of one night's repeated hour, and return those that are sure and those that are not.

    A file is sure when an unbroken run of files ties it to one of the `known` recordings before or after the hour,
    no other file could take its place in the run, and no run ties it to its other start. The rest take the first
    of their starts at which nothing else is playing.
    """
    files = sorted(files, key=lambda file: (file.modified, len(file.recording.name), file.recording.name))
    first = min(file.starts[0] for file in files)
    before = max((other.end for other in known if other.start < first), default=-math.inf)
    after = min((other.start for other in known if other.start > first), default=math.inf)
    forwards, backwards = _run(files, before, forwards=True), _run(files[::-1], after, forwards=False)
    last = max(file.starts[-1] + file.recording.duration for file in files)
    taken = [other for other in known if other.end > first and other.start < last]
    sure: list[Recording] = []
    unsure: list[Recording] = []
    for file in sorted(files, key=lambda file: (file not in forwards and file not in backwards, file.starts[0])):
        ties = [run[file] for run in (forwards, backwards) if file in run]
        options = [replace(file.recording, start=start) for start in [start for start, _ in ties] + list(file.starts)]
        free = (
            option
            for option in options
            if option.start > before - _TOUCH_SECONDS and not any(_clash(option, other) for other in taken)
        )
        placed = next(free, options[0])
        (sure if set(ties) == {(placed.start, True)} else unsure).append(placed)
        taken.append(placed)
    return sure, unsure


def _run(files: Sequence[Twofold], edge: float, *, forwards: bool) -> dict[Twofold, tuple[float, bool]]:
    """Follow files that touch, from `edge`. Each gets its start, and whether it was the only file that fitted."""
    run: dict[Twofold, tuple[float, bool]] = {}
    rivals: set[Twofold] = set()
    while True:
        fits = [
            (file, start)
            for file in files
            for start in file.starts
            if abs(start + (0 if forwards else file.recording.duration) - edge) <= _TOUCH_SECONDS and file not in run
        ]
        if not fits:
            return run
        if len(fits) > 1:
            rivals.update(file for file, _ in fits)
        file, start = fits[0]
        run[file] = start, file not in rivals
        edge = start + file.recording.duration if forwards else start


def _clash(one: Recording, other: Recording) -> bool:
    shared = min(one.end, other.end) - max(one.start, other.start)
    return shared > min(_TOUCH_SECONDS, one.duration / 2, other.duration / 2)
