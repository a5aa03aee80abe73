"""One open video file: its packets and pictures, timed in seconds from its first frame, whatever the container."""

import heapq
import math
import stat
from collections import deque
from collections.abc import Callable, Iterator
from itertools import chain, pairwise
from pathlib import Path
from typing import Any, NamedTuple, cast

import av
from av.video.stream import VideoStream

from passerby.errors import VideoError

LARGEST_SIDE = 8192
"""The widest and tallest picture that is accepted, in pixels."""

_INDEXED = ("mov", "matroska", "avi")
_RAW = ("h264", "hevc", "m4v", "mpegvideo")
_STREAMED = ("mpeg", "mpegts", "dhav", "asf", "flv", "ogg", "mxf", "dv", "ivf", "nut", "yuv4mpegpipe")
# Naming the formats shuts out playlists and concat scripts, which would have FFmpeg open other files and URLs.
_OPTIONS = {
    "protocol_whitelist": "file",
    "format_whitelist": ",".join(_INDEXED + _RAW + _STREAMED),
    "fflags": "+sortdts",  # Read an AVI by its index, or every frame lost to damage makes the later ones early.
}

_SEEK_BEYOND_SECONDS = 10.0
_LONGEST_OUTAGE_SECONDS = 3600.0
_MOST_READ_ERRORS = 100
_LARGEST_PADDING_BYTES = 1024
_MOST_REORDERED_FRAMES = 16
_TICKS = 1_000_000


class Stamped(NamedTuple):
    """A packet and its offset in seconds."""

    offset: float
    packet: "av.Packet[Any]"


class Picture(NamedTuple):
    """A decoded frame and its offset in seconds. There is no frame where a packet was spoilt or spared."""

    offset: float
    frame: av.VideoFrame | None
    damaged: bool


class Source:
    """Reads one file forwards. Only opening it raises: bad data further on is stepped over.

    `fps` times the frames that have no timestamp. Without `deblock`, decoding is cheaper and fine detail is rougher.
    `is_due` says, from a frame's offset and that of the one before, whether it is wanted. Those that are not are spared
    if nothing refers to them.
    """

    def __init__(
        self,
        path: Path,
        fps: float | None = None,
        *,
        deblock: bool = True,
        is_due: Callable[[float, float], bool] | None = None,
    ) -> None:
        self._path, self._deblock, self._is_due = path, deblock, is_due
        self._recent: deque[float] = deque(maxlen=_MOST_REORDERED_FRAMES)
        self._unwanted: list[float] = []
        self._rough: av.VideoCodecContext | None = None
        self._ahead: deque[Stamped] = deque()
        self._ready: deque[Picture] = deque()
        self._unshown: deque[Stamped] = deque(maxlen=_MOST_REORDERED_FRAMES + 1)
        self._open()
        self._frame_seconds = 1 / (fps or float(self.stream.guessed_rate or 25))

    def _open(self) -> None:
        try:
            if not stat.S_ISREG(self._path.stat().st_mode):
                raise VideoError(f"{self._path.name} is not an ordinary file; save the video to a file first.")
            self._container = av.open(
                f"file:{self._path.absolute()}", container_options=_OPTIONS, metadata_errors="replace"
            )
        except OSError as error:
            raise VideoError(
                f"{self._path.name} cannot be opened ({error.strerror}); check that it is there and may be read."
            ) from error
        except av.FFmpegError as error:
            raise VideoError(
                f"{self._path.name} is empty, unfinished or not a video; export it again from the recorder."
            ) from error
        stream = self._container.streams.best("video")
        if not isinstance(stream, VideoStream) or stream.codec_context is None:
            self.close()
            raise VideoError(f"{self._path.name} holds no video in a known codec; export it again as H.264 in MP4.")
        self.stream = stream
        self.format = self._container.format.name.split(",")[0]
        self.raw = self.format in _RAW
        self._tick = float(stream.time_base or 0)
        # These formats do not reliably say when a packet is shown, only when it is decoded.
        self._decode_order = self.raw or self.format in ("avi", "mpeg")
        # There, frames that are lost on entering at a key frame shift the times until the next one.
        self._enter_early = self._decode_order and stream.codec_context.has_b_frames
        self._origin = 0.0 if self._decode_order else (stream.start_time or 0) * self._tick
        stream.codec_context.thread_count = 1
        stream.codec_context.options = {"max_pixels": str(LARGEST_SIDE**2)}
        if not self._deblock:
            stream.codec_context.options["skip_loop_filter"] = "all"
        self._restart()

    def close(self) -> None:
        self._container.close()

    @property
    def claimed_seconds(self) -> float | None:
        """The length of the video according to the header, in the formats that record one."""
        if self.format not in _INDEXED:
            return None
        if self.stream.duration:
            return self.stream.duration * self._tick
        return self._container.duration / av.time_base - self._origin if self._container.duration else None

    @property
    def only_video(self) -> bool:
        return len(self._container.streams) == 1

    def seek(self, offset: float) -> None:
        """Jump to some key frame before `offset`, if the file has an index and that is far enough ahead to pay."""
        if self.format not in _INDEXED or offset - self._read_to < _SEEK_BEYOND_SECONDS:
            return
        try:
            # An index is in decoding time, which runs a little behind the time of showing.
            self._container.seek(int((self._origin + offset - 0.5) / self._tick), stream=self.stream)
            self._restart()
            first = next(self._stamped, None)
        except av.FFmpegError:
            first = None
        if first and first.offset <= offset and first.packet.is_keyframe:
            self._ahead.append(first)
        else:
            self.close()
            self._open()

    def skip_to(self, offset: float) -> None:
        """Pass, without decoding, everything before the last key frame at or before `offset`."""
        self.seek(offset - _SEEK_BEYOND_SECONDS * self._enter_early)
        kept: list[Stamped] = []
        entries: deque[Stamped] = deque(maxlen=1 + self._enter_early)
        for stamped in self.packets():
            kept.append(stamped)
            if stamped.offset > offset:
                break
            if stamped.packet.is_keyframe:
                entries.append(stamped)
                if len(entries) == entries.maxlen:
                    del kept[: kept.index(entries[0])]
                    self._forget_pictures()
        self._ahead.extendleft(reversed(kept))

    def packets(self) -> Iterator[Stamped]:
        """The packets from here on, in decoding order."""
        while stamped := self._ahead.popleft() if self._ahead else next(self._stamped, None):
            yield stamped

    def pictures(self) -> Iterator[Picture]:
        """The pictures from here on. The caller may stop, skip ahead and ask again."""
        packets = self.packets()
        while self._ready or not self._drained:
            if self._ready:
                yield self._ready.popleft()
            else:
                self._decode(next(packets, None))

    def decode_alone(self, packets: list[Stamped], *, rough: bool) -> Iterator[Picture]:
        """The pictures of packets that begin with a key frame. `rough` skips the loop filter and disposable frames."""
        if rough and self._rough is None:
            exact = self.stream.codec_context
            self._rough = cast(av.VideoCodecContext, av.CodecContext.create(exact.codec, "r"))
            self._rough.extradata, self._rough.thread_count = exact.extradata, 1
            self._rough.width, self._rough.height = exact.width, exact.height
            self._rough.options = {"skip_loop_filter": "all", "skip_frame": "noref"}
        self._forget_pictures()
        decoder = self._rough if rough else None
        if decoder:
            decoder.flush_buffers()
        for stamped in (*packets, None):
            self._decode(stamped, decoder)
            while self._ready:
                yield self._ready.popleft()

    def _decode(self, stamped: Stamped | None, decoder: av.VideoCodecContext | None = None) -> None:
        packet = None
        if stamped:
            packet = stamped.packet
            packet.pts = round(stamped.offset * _TICKS)
            if self._decode_order:
                self._unshown.append(stamped)
            elif self._is_due:
                self._spare(stamped.offset, self._is_due)
        self._drained = stamped is None
        try:
            frames = (decoder or self.stream.codec_context).decode(packet)
        except av.FFmpegError:
            if stamped:
                self._ready.append(Picture(stamped.offset, None, True))
                if self._decode_order:
                    self._unshown.pop()
            return
        if stamped and stamped.packet.is_corrupt:
            self._ready.append(Picture(stamped.offset, None, True))
        for frame in frames:
            if frame.pts is not None:
                offset = self._shown_at(frame.pts / _TICKS)
                while self._unwanted and self._unwanted[0] <= offset:
                    if (spared := heapq.heappop(self._unwanted)) < offset:
                        self._ready.append(Picture(spared, None, False))
                self._ready.append(Picture(offset, frame, frame.is_corrupt))
        if self._drained:
            self._ready.extend(Picture(spared, None, False) for spared in sorted(self._unwanted))

    def _spare(self, offset: float, is_due: Callable[[float, float], bool]) -> None:
        """Let the decoder drop the next packet if it is unwanted. Only the decoder knows whether others refer to it."""
        wanted = is_due(offset, max((earlier for earlier in self._recent if earlier < offset), default=offset - 1))
        self._recent.append(offset)
        self.stream.codec_context.skip_frame = "DEFAULT" if wanted else "NONREF"
        if not wanted:
            heapq.heappush(self._unwanted, offset)

    def _shown_at(self, offset: float) -> float:
        """Where packets are timed in decoding order, frames take the packets' times in turn."""
        # Turns before the key frame that this frame follows belong to packets that gave no frame.
        key = max((at for at, packet in self._unshown if packet.is_keyframe and at <= offset), default=-math.inf)
        while self._unshown:
            if (turn := self._unshown.popleft().offset) >= key:
                return turn
        return offset

    def _restart(self) -> None:
        self._stamped = self._stamp()
        self._ahead.clear()
        self._read_to = 0.0
        self._forget_pictures()

    def _forget_pictures(self) -> None:
        self.stream.codec_context.flush_buffers()
        self._ready.clear()
        self._unshown.clear()
        self._unwanted.clear()
        self._drained = False

    def _stamp(self) -> Iterator[Stamped]:
        """Give each packet its offset, mending the clock of a stream that restarts it or garbles one reading."""
        origin, previous, step = self._origin, -math.inf, self._frame_seconds
        latest = -step
        for packet, following in pairwise(chain(self._demux(), [None])):
            assert packet is not None
            decoded = self._decoded_at(packet)
            shown = decoded if self._decode_order or packet.pts is None else packet.pts * self._tick
            if self.format in _STREAMED and decoded is not None and shown is not None:
                after = self._decoded_at(following) if following else None
                if after is not None and -math.inf < previous < after and not previous <= decoded <= after:
                    shown = None
                else:
                    jump = decoded - previous
                    if not -1 < jump < _LONGEST_OUTAGE_SECONDS and (self._decode_order or jump < math.inf):
                        origin = shown - latest - step
                    previous = decoded
            offset = latest + step if shown is None else shown - origin
            if self._decode_order and offset <= latest:
                offset = latest + step / 4
            latest = max(latest, offset)
            self._read_to = offset
            yield Stamped(round(offset * _TICKS) / _TICKS, packet)

    def _decoded_at(self, packet: "av.Packet[Any]") -> float | None:
        ticks = packet.pts if packet.dts is None else packet.dts
        return None if self.raw or ticks is None else ticks * self._tick

    def _demux(self) -> "Iterator[av.Packet[Any]]":
        errors, index = 0, self.stream.index
        while errors < _MOST_READ_ERRORS:
            packets = self._container.demux()
            try:
                for packet in self._mark_holes(packets) if self.format in ("matroska", "flv") else packets:
                    if packet.size and packet.stream_index == index:
                        errors = 0
                        yield packet
                return
            except IndexError:  # PyAV's way of ending a file in which damage has conjured up a new stream
                return
            except av.FFmpegError:
                errors += 1

    def _mark_holes(self, packets: "Iterator[av.Packet[Any]]") -> "Iterator[av.Packet[Any]]":
        """Some demuxers step over damage without a word, so look for jumps in both position and time."""
        position, latest, jumped = 0, math.inf, False
        for packet in packets:
            if packet.pos is not None:
                jumped |= packet.pos > position + _LARGEST_PADDING_BYTES
                position = max(position, packet.pos) + packet.size
            if packet.pts is not None and packet.stream_index == self.stream.index:
                if jumped and (packet.pts - latest) * self._tick > 1.5 * self._frame_seconds:
                    packet.is_corrupt = True
                latest, jumped = packet.pts, False
            yield packet
