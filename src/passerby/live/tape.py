"""The last seconds of a camera's packets, and clips that are cut from them."""

import io
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import av
import numpy as np

from passerby.boxes import Size
from passerby.files import replacing
from passerby.live.sources import TICK, Piece, encoder
from passerby.rules.masks import Masks
from passerby.video.planes import Converter

_LEAST_GAP_SECONDS = 0.06
"""A clip that is encoded again keeps up to 15 frames a second."""
_MOST_PACKETS = 2000
"""Of one group of pictures. Some encoders never send a second key frame."""


@dataclass
class _Cut:
    pieces: list[Piece]
    end: float
    done: Callable[[list[Piece]], object]


class Tape:
    """Keeps at least `seconds`, beginning at a key frame."""

    def __init__(self, seconds: float) -> None:
        self._seconds, self._lock = seconds, threading.Lock()
        self._groups: deque[list[Piece]] = deque()
        self._cuts: list[_Cut] = []

    def add(self, piece: Piece) -> None:
        with self._lock:
            if self._groups and self._groups[0][0].format is not piece.format:
                self._groups.clear()
            if piece.key or not self._groups or len(self._groups[-1]) >= _MOST_PACKETS:
                self._groups.append([])
            self._groups[-1].append(piece)
            while len(self._groups) > 1 and self._groups[1][0].pts < piece.pts - self._seconds:
                self._groups.popleft()
            for cut in self._cuts:
                cut.pieces.append(piece)
        self.flush(piece.time)

    def cut(self, start: float, end: float, done: Callable[[list[Piece]], object]) -> None:
        """Call `done` with the packets from the last key frame before `start`, once `end` or an outage comes."""
        with self._lock:
            first = max((number for number, group in enumerate(self._groups) if group[0].time <= start), default=0)
            self._cuts.append(_Cut([piece for group in list(self._groups)[first:] for piece in group], end, done))

    def flush(self, now: float = np.inf) -> None:
        """Finish the cuts that end by `now`."""
        with self._lock:
            over, self._cuts = [c for c in self._cuts if c.end <= now], [c for c in self._cuts if c.end > now]
        for cut in over:
            if pieces := [piece for piece in cut.pieces if piece.format is cut.pieces[0].format]:
                cut.done(pieces)


def write_clip(path: Path, pieces: Sequence[Piece], masks: Masks) -> None:
    """An MP4 of the camera's own packets, unless a part must be blanked or browsers cannot play them."""
    pieces = pieces[next((number for number, piece in enumerate(pieces) if piece.key), 0) :]
    playable = pieces[0].format.template.codec_context.codec.canonical_name in ("h264", "hevc")
    with replacing(path) as draft, av.open(f"file:{draft}", "w", options={"movflags": "faststart"}) as clip:
        clip.metadata["comment"] = repr(pieces[-1].time - pieces[-1].pts + min(piece.pts for piece in pieces))
        if playable and not masks.blanks:
            _copy(pieces, clip)
            return
        # What is to be blanked never reaches the disk.
        with av.open(plain := io.BytesIO(), "w", format="mp4" if playable else "matroska") as whole:
            _copy(pieces, whole)
        stream = encoder(clip, masks.size)
        for frame in _blanked(io.BytesIO(plain.getvalue()), masks, (stream.width, stream.height)):
            clip.mux(stream.encode(frame))
        clip.mux(stream.encode())


def clip_times(path: Path) -> tuple[float, float, float]:
    """The Unix time at which a clip of `write_clip` begins, its seconds, and its frames a second."""
    with av.open(f"file:{path}") as clip:
        seconds = max((clip.duration or 0) / av.time_base, 0.1)
        return float(clip.metadata["comment"]), seconds, clip.streams.video[0].frames / seconds


def _copy(pieces: Sequence[Piece], container: av.container.OutputContainer) -> None:
    stream = container.add_stream_from_template(pieces[0].format.template, opaque=True, time_base=TICK)
    shown = np.array([round(piece.pts / TICK) for piece in pieces])
    shown -= shown.min()
    # Packets are decoded in the order that they came, and early enough for each to be shown in time.
    decoded = np.sort(shown) + np.arange(len(shown))
    for piece, pts, dts in zip(pieces, shown.tolist(), (decoded - (decoded - shown).max()).tolist(), strict=True):
        packet = piece.packet()
        packet.pts, packet.dts, packet.stream = pts, dts, stream
        container.mux(packet)


def _blanked(video: io.BytesIO, masks: Masks, size: Size) -> Iterator[av.VideoFrame]:
    convert, latest = Converter(masks.size), -np.inf
    with av.open(video, "r") as container:
        container.streams.video[0].codec_context.thread_count = 1
        for packet in container.demux():
            with suppress(av.FFmpegError):
                for decoded in packet.decode():
                    if isinstance(decoded, av.VideoFrame) and decoded.time > latest + _LEAST_GAP_SECONDS:
                        frame = masks.blanked(convert(decoded, latest := decoded.time)).resized(size)
                        planes = [plane.ravel() for plane in (frame.y, frame.u, frame.v)]
                        layout = "yuvj420p" if frame.full_range else "yuv420p"
                        picture = av.VideoFrame.from_ndarray(np.concatenate(planes).reshape(-1, size[0]), format=layout)
                        picture.pts, picture.time_base = round(latest / TICK), TICK
                        yield picture
