"""Groups of pictures: what their packets show without decoding, and the decoding of one alone."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass

import av
import numpy as np

from passerby.video.frame import Frame
from passerby.video.planes import Converter
from passerby.video.recording import Span
from passerby.video.source import Source, Stamped

_BURST_SECONDS = 0.4
_GAP_FRAMES = 2.5


@dataclass(frozen=True, slots=True)
class Group:
    """The packets from one key frame up to a later one. It can be decoded only until the next group is taken."""

    start: float
    end: float
    packets: list[Stamped]
    source: Source
    convert: Converter

    @property
    def intact(self) -> bool:
        """Whether it begins with a key frame, and has no gap or packet that looks damaged."""
        offsets = np.sort([stamped.offset for stamped in self.packets])
        waits = np.diff(offsets, append=offsets[0] + self.end - self.start)
        steady = waits.max() <= _GAP_FRAMES * max(np.median(waits[:-1]) if len(waits) > 1 else 0, 0.2)
        framed = self.source.stream.codec_context.name in ("h264", "hevc")
        for _, packet in self.packets:
            # These codecs' packets begin with a length or a start code.
            if packet.is_corrupt or (framed and not 0 < int.from_bytes(memoryview(packet)[:4]) < max(packet.size, 512)):
                return False
        return bool(steady) and self.packets[0].packet.is_keyframe

    @property
    def burst(self) -> float:
        """The highest mean size of the packets between key frames, over any fraction of a second."""
        sizes = [packet.size for _, packet in self.packets if not packet.is_keyframe] or [0]
        window = min(max(round(_BURST_SECONDS * len(self.packets) / max(self.end - self.start, 1e-3)), 1), len(sizes))
        return float(np.convolve(sizes, np.ones(window) / window, "valid").max())

    def frames(self, seconds: float, every: float, *, rough: bool = False) -> list[Frame] | None:
        """The key frame, later ones at steps of `every`, and the last of the first `seconds`. None if any is damaged.

        `rough` leaves out the loop filter and the frames that no other refers to, which is enough to see motion.
        """
        origin = self.packets[0].offset
        count = next((n for n, (offset, _) in enumerate(self.packets) if offset >= origin + seconds), len(self.packets))
        kept: list[tuple[av.VideoFrame, float]] = []
        for offset, frame, damaged in self.source.decode_alone(self.packets[: count + 1], rough=rough):
            if damaged or frame is None:
                return None
            if len(kept) > 1 and kept[-1][1] < kept[-2][1] + every:
                kept.pop()
            kept.append((frame, self.start + offset - origin))
        return [self.convert(*pair) for pair in kept] or None


def groups(span: Span, least_seconds: float) -> Iterator[Group]:
    """The groups that cover a span, each at least `least_seconds` long. Raises `VideoError` if it cannot be opened."""
    recording, convert = span.recording, Converter(span.recording.size)
    with closing(Source(recording.path, recording.fps)) as source:
        source.skip_to(span.start - recording.start)
        packets: list[Stamped] = []
        for stamped in source.packets():
            time = recording.start + stamped.offset
            if packets and (time >= span.end + 1 or stamped.packet.is_keyframe):
                start = recording.start + packets[0].offset
                if time >= min(start + least_seconds, span.end):
                    yield Group(start, time, packets, source, convert)
                    if time >= span.end:
                        return
                    packets = []
            packets.append(stamped)
        if packets:
            yield Group(recording.start + packets[0].offset, span.end, packets, source, convert)
