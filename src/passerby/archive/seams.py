"""Make files that follow each other meet exactly, and drop those that add nothing."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

from passerby.archive.history import History
from passerby.boxes import Size
from passerby.video.recording import UTC_CLOCK, Recording

JOIN_SECONDS = 1.0
"""Names give whole seconds, so a file that starts this close to the end of another follows it directly."""

Repeats = list[tuple[str, str]]
"""Pairs of names, of which the second covers time that the first does."""


def join(
    dated: Sequence[Recording], resolutions: Mapping[str, float], history: History
) -> tuple[list[Recording], Repeats]:
    """Order recordings, close the seams that their names' rounding leaves, and drop repeats within each stream.

    A seam is measured from the start in the name, so no file ever moves further than that rounding. A file that an
    earlier run placed stays where it is, and a new one also joins on to those that are gone.
    """
    joined: list[Recording] = []
    repeats: Repeats = []
    latest: dict[Size, tuple[Recording, float]] = {}
    gone = sorted((each.end for each in history.absent if each.clock == UTC_CLOCK), reverse=True)
    for recording in sorted(dated, key=lambda each: (each.start, -each.duration, len(each.name), each.name)):
        named, rounding = recording.start, resolutions[recording.name]
        last, last_named = latest.get(recording.size, (None, -math.inf))
        while gone and gone[-1] < named - JOIN_SECONDS:
            gone.pop()
        before = history.known.get(recording.name)
        places = [before.start] if before and before.clock == UTC_CLOCK else []
        if last and named > last_named:
            places.append(last.end)
        if not last or last.end < named:
            places += [other.end for other, at in latest.values() if at < named] + gone[-1:]
        start = next((at for at in places if abs(at - named) <= JOIN_SECONDS or 0 < at - named < rounding), named)
        if start != named:
            recording = replace(recording, start=start)
        if last and (last.end - start > JOIN_SECONDS or named == last_named or recording.end <= last.end):
            repeats.append((last.name, recording.name))
            if recording.end <= last.end + JOIN_SECONDS:
                continue
        joined.append(recording)
        latest[recording.size] = recording, named
    return sorted(joined, key=lambda each: each.start), repeats
