"""Pictures from the footage that an output folder was made from."""

import math
from collections.abc import Iterator, Sequence

from passerby.errors import VideoError
from passerby.video.decode import Reader
from passerby.video.frame import Frame
from passerby.video.recording import Recording, Span, stamp_of


def stretch(spans: Sequence[Span], clock: str, start: float, end: float) -> list[Span]:
    """The parts of a store's spans that lie from `start` to `end` on one clock."""
    return [
        Span(span.recording, max(span.start, start), min(span.end, end))
        for span in spans
        if span.recording.clock == clock and span.start < end and span.end > start
    ]


def is_there(video: Recording) -> bool:
    """Whether a stored video is still where it was when it was counted, and has not been recorded over."""
    stamp = stamp_of(video.path)
    return bool(stamp) and video.stamp in ("", stamp)


def play(spans: Sequence[Span], *, frames_per_second: float = math.inf) -> Iterator[Frame]:
    """The frames of a `stretch`, thinned to about that rate. Damaged video is stepped over.

    Raises `VideoError` at once, not on iteration, if any of the footage has been moved, deleted or replaced.
    """
    for video in dict.fromkeys(span.recording for span in spans):
        if not is_there(video):
            fate = "has been replaced or changed" if stamp_of(video.path) else "has been moved or deleted"
            raise VideoError(
                f"{video.path} {fate} since it was counted; put it back, or give its new place to `passerby run`."
            )
    return iter(Reader(spans, looks_per_second=frames_per_second))
