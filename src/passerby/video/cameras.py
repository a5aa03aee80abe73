"""Tell a second copy of some footage from a second camera that was recording at the same time."""

import filecmp
import re

import numpy as np

from passerby.video.decode import snapshots
from passerby.video.recording import Recording, Span

_CAMERA_NUMBER = re.compile(r"(?:camera|cam|(?<![a-z])(?:channel|ch))[-_ ]?(\d{1,3})(?!\d)", re.IGNORECASE)
_THUMBNAIL = 48, 32
_LEAST_CORRELATION = 0.8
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
    thumbnails = [
        frame.rgb(_THUMBNAIL).mean(axis=2)
        for each in (one, other)
        for frame in snapshots([Span(each, each.start, each.end)], [middle], exact=True)
    ]
    if len(thumbnails) < 2:
        return False
    first, second = thumbnails
    if np.abs(first - second).mean() < _NOISE_LEVELS:
        return False
    covariance = np.mean((first - first.mean()) * (second - second.mean()))
    return bool(covariance <= _LEAST_CORRELATION * first.std() * second.std())
