"""Tell a second copy of some footage from a second camera that was recording at the same time."""

import filecmp
import re
from collections.abc import Sequence

import numpy as np

from passerby.boxes import Array
from passerby.video.decode import snapshots
from passerby.video.recording import Recording, Span

_CAMERA_NUMBER = re.compile(r"(?:camera|cam|(?<![a-z])(?:channel|ch))[-_ ]?(\d{1,3})(?!\d)", re.IGNORECASE)
_THUMBNAIL = 48, 32
_LEAST_CORRELATION = 0.7
_SHIFTS_SECONDS = [tenths / 10 for tenths in range(-15, 16)]
_NOISE_LEVELS = 4.0


def numbered_apart(one: Recording, other: Recording) -> bool:
    """Whether the names give different camera or channel numbers."""
    first, second = ({int(number) for number in _CAMERA_NUMBER.findall(each.name)} for each in (one, other))
    return bool(first and second) and first != second


def look_different(one: Recording, other: Recording) -> bool:
    """Whether two recordings show different views in the middle of the time that they share."""
    if one.duration == other.duration and filecmp.cmp(one.path, other.path):
        return False
    middle = (max(one.start, other.start) + min(one.end, other.end)) / 2
    # Names round their times, and a camera may shake, so the same instant is sought on both sides.
    firsts, seconds = _thumbnails(one, [middle]), _thumbnails(other, [middle + shift for shift in _SHIFTS_SECONDS])
    return bool(firsts and seconds) and not any(_alike(firsts[0], second) for second in seconds)


def _thumbnails(recording: Recording, times: Sequence[float]) -> list[Array]:
    frames = snapshots([Span(recording, recording.start, recording.end)], times, exact=True)
    return [frame.rgb(_THUMBNAIL).mean(axis=2) for frame in frames]


def _alike(first: Array, second: Array) -> bool:
    """Pictures that are blank, as at night, do not correlate but hardly differ."""
    covariance = np.mean((first - first.mean()) * (second - second.mean()))
    return bool(
        covariance > _LEAST_CORRELATION * first.std() * second.std() or np.abs(first - second).mean() < _NOISE_LEVELS
    )
