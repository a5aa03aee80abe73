"""Cut footage into units of work whose boundaries do not depend on the number of workers or on other files."""

import math
from collections.abc import Iterator, Sequence
from itertools import groupby

from passerby.archive.footage import Footage
from passerby.video.recording import Chunk, Span

CHUNK_SECONDS = 300.0
WARM_UP_SECONDS = 3.0


def plan_chunks(footage: Footage) -> list[Chunk]:
    """Cut each unbroken stretch at the multiples of `CHUNK_SECONDS` on its clock, in the footage's order."""
    chunks = []
    for stretch in _stretches(footage.spans):
        before: tuple[Span, ...] = ()
        pieces = (piece for span in stretch for piece in _cut(span))
        for _, group in groupby(pieces, key=lambda piece: piece.start // CHUNK_SECONDS):
            spans = tuple(group)
            chunks.append(Chunk(spans, _since(before, spans[0].start - WARM_UP_SECONDS)))
            before = spans
    return chunks


def _stretches(spans: Sequence[Span]) -> list[list[Span]]:
    stretches: list[list[Span]] = []
    for span in spans:
        last = stretches[-1][-1] if stretches else None
        if last and last.recording.clock == span.recording.clock and last.end == span.start:
            stretches[-1].append(span)
        else:
            stretches.append([span])
    return stretches


def _cut(span: Span) -> Iterator[Span]:
    start = span.start
    while start < span.end:
        end = min(span.end, (math.floor(start / CHUNK_SECONDS) + 1) * CHUNK_SECONDS)
        yield Span(span.recording, start, end)
        start = end


def _since(spans: Sequence[Span], time: float) -> tuple[Span, ...]:
    return tuple(Span(span.recording, max(span.start, time), span.end) for span in spans if span.end > time)
