"""One camera's recordings, and the choice among its streams that covers each moment once."""

import math
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from typing import Self

from passerby.archive.seams import JOIN_SECONDS
from passerby.boxes import Size
from passerby.video.coverage import Interval, merge, remainder
from passerby.video.recording import UTC_CLOCK, Recording, Span


@dataclass(frozen=True)
class Footage:
    """All that one camera recorded."""

    recordings: tuple[Recording, ...]
    """Of every stream: the dated ones by time, then the undated by name. None lies within another of its stream."""
    size: Size
    """The picture that lines and zones refer to, and that every recording is scaled to."""
    unreadable: list[tuple[str, str]]
    """A name and a sentence for each file that was left out because it cannot be read."""
    notes: list[str]
    """Sentences about footage that is repeated, or whose time is unknown or unsure."""
    quiet: list[Interval] = field(default_factory=list)
    """Gaps, in Unix seconds, in which a motion-triggered recorder was watching and saw nothing."""
    camera: str = ""
    """The name that selects it from a folder of several. It may be empty where there is only one."""
    files: int = 0
    """How many were found, the repeated and the unreadable included."""
    least_height: float = math.inf

    def with_streams(self, least_height: float) -> Self:
        """The same footage, read from the smallest stream with at least this many rows, or else the largest."""
        return replace(self, least_height=least_height)

    @cached_property
    def spans(self) -> list[Span]:
        """Each moment once, in order, from the best stream that has it."""
        clocks: dict[str, dict[Size, list[Recording]]] = defaultdict(lambda: defaultdict(list))
        for recording in self.recordings:
            clocks[recording.clock][recording.stream_size].append(recording)
        spans: list[Span] = []
        for streams in clocks.values():
            chosen: list[Span] = []
            for size in sorted(streams, key=self._rank):
                chosen = sorted(chosen + _filling(chosen, streams[size]), key=lambda span: span.start)
            spans += chosen
        return spans

    @property
    def seconds(self) -> float:
        """The length of the footage, counting each moment once."""
        return sum(span.end - span.start for span in self.spans)

    @property
    def period(self) -> Interval | None:
        """From the first dated moment to the last, in Unix seconds."""
        dated = [span for span in self.spans if span.recording.clock == UTC_CLOCK]
        return (dated[0].start, dated[-1].end) if dated else None

    @property
    def gaps(self) -> list[Interval]:
        """The outages within the period: stretches of over a second that are neither recorded nor quiet."""
        seen = merge([*self.quiet, *((s.start, s.end) for s in self.spans if s.recording.clock == UTC_CLOCK)])
        return [(end, start) for (_, end), (start, _) in pairwise(seen) if start - end > JOIN_SECONDS]

    def _rank(self, size: Size) -> tuple[bool, int]:
        too_small = size[1] < self.least_height
        return too_small, -math.prod(size) if too_small else math.prod(size)


def _filling(chosen: Sequence[Span], stream: Sequence[Recording]) -> list[Span]:
    """The parts of a stream's ordered recordings that the ordered spans `chosen` leave out."""
    covered = merge((span.start, span.end) for span in chosen)
    starts, ends = [start for start, _ in covered], [end for _, end in covered]
    spans, reached = [], -math.inf
    for recording in stream:
        whole = max(recording.start, reached), recording.end
        taken = covered[bisect_right(ends, whole[0]) : bisect_right(starts, whole[1])]
        for start, end in remainder(whole, taken) if taken else merge([whole]):
            # Two streams never start and stop quite together. Such a sliver is worth reading only to close a gap.
            after, before = any(start == last for _, last in taken), any(end == first for first, _ in taken)
            if after == before or end - start > JOIN_SECONDS or end - start > recording.duration / 2:
                spans.append(Span(recording, start, end))
        reached = max(reached, recording.end)
    return spans
