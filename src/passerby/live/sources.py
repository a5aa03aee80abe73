"""One connection to a camera, as timed packets: an RTSP or HTTP stream, a USB camera, or a file looped in real time."""

import threading
import time
from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any, NamedTuple

import av
import cv2
from av.video.stream import VideoStream

from passerby.errors import VideoError
from passerby.video.source import LARGEST_SIDE, Source

TICK = Fraction(1, 90_000)
SILENCE_SECONDS = 5.0
"""A stream that says nothing for this long is dropped."""
_OPENING_SECONDS = 10.0
_MOST_LAG_SECONDS, _DRIFT = 3.0, 0.002
_OPTIONS = {
    "rtsp_transport": "tcp",
    "allowed_media_types": "video",
    # Naming these shuts out playlists, which would have FFmpeg open other addresses and files.
    "protocol_whitelist": "tcp,tls,http,https,rtp,udp",
    "format_whitelist": "rtsp,mpjpeg,mjpeg,jpeg_pipe,mpegts,flv,h264,hevc,mov,matroska",
    "fpsprobesize": "0",
    "analyzeduration": "1000000",
}


@dataclass(frozen=True, eq=False)
class Format:
    """What the packets of one connection share."""

    decoder: av.VideoCodecContext
    """For the one thread that watches the camera."""
    template: VideoStream
    """Keeps the stream's parameters for clips, after the connection is gone."""

    @classmethod
    def of(cls, stream: VideoStream) -> "Format":
        decoder = stream.codec_context
        decoder.thread_count, decoder.options = 1, {"max_pixels": str(LARGEST_SIDE**2)}
        return cls(decoder, _nowhere().add_stream_from_template(stream, opaque=True))


def _nowhere() -> av.container.OutputContainer:
    return av.open("", "w", format="null")


class Piece(NamedTuple):
    """One packet."""

    format: Format
    time: float
    """When it was filmed, in Unix seconds."""
    pts: float
    """The same on the connection's own clock, which is steady."""
    key: bool
    data: bytes

    def packet(self) -> "av.Packet[Any]":
        packet = av.Packet(self.data)
        packet.pts, packet.time_base, packet.is_keyframe = round(self.pts / TICK), TICK, self.key
        return packet


def connect(source: str, stop: threading.Event) -> Generator[Piece, None, None]:
    """Packets as they come. It ends only by raising `VideoError`, whose message never holds the address."""
    try:
        if "://" in source:
            yield from _streamed(source)
        elif source.isdigit() or source.startswith("/dev/"):
            yield from _captured(source)
        else:
            yield from _looped(Path(source), stop)
    except (av.HTTPUnauthorizedError, av.HTTPForbiddenError):
        raise VideoError("The camera refused the login; check the user and password in its source.") from None
    except av.ExitError:
        raise VideoError("The camera fell silent; check its power and its network.") from None
    except av.InvalidDataError:
        raise VideoError("The camera gives no answer that is video; check its source, port and path.") from None
    except (av.FFmpegError, OSError) as error:
        raise VideoError(f"The camera cannot be read ({error.strerror}); check its source and its network.") from None
    raise VideoError("The camera ended its stream; check its power and its network.")


class Clock:
    """Places a stream's timestamps on this machine's clock, by the packets that came with the least delay."""

    def __init__(self) -> None:
        self._shift = 0.0
        self._last: tuple[float, float, float] | None = None

    def place(self, stamp: float | None, arrival: float) -> tuple[float, float]:
        """`Piece.time` and `Piece.pts`. A missing or wild stamp gives way to the time of arrival."""
        before, arrived, anchor = self._last or (0.0, arrival, arrival)
        waited = min(max(arrival - arrived, 0.001), SILENCE_SECONDS)
        pts = before + waited
        if stamp is not None:
            if self._last is None or not -1 < stamp + self._shift - before < waited + SILENCE_SECONDS:
                self._shift = pts - stamp
            pts = stamp + self._shift
        lag = arrival - pts - anchor
        anchor += lag if lag > _MOST_LAG_SECONDS else min(lag, _DRIFT * waited)
        self._last = pts, arrival, anchor
        return anchor + pts, pts


def _streamed(url: str) -> Iterator[Piece]:
    timeout = _OPENING_SECONDS, SILENCE_SECONDS
    with av.open(url, container_options=_OPTIONS, timeout=timeout, metadata_errors="replace") as container:
        stream = container.streams.best("video")
        if not isinstance(stream, VideoStream) or stream.codec_context is None:
            raise VideoError("The camera sends no video in a known codec; set it to H.264.")
        form, clock = Format.of(stream), Clock()
        # These formats have no timestamps, and FFmpeg makes some up.
        stamped = container.format.name not in ("mpjpeg", "mjpeg", "jpeg_pipe", "h264", "hevc")
        for packet in container.demux(stream):
            if packet.size:
                stamp = packet.pts * float(stream.time_base or 0) if stamped and packet.pts is not None else None
                yield Piece(form, *clock.place(stamp, time.time()), packet.is_keyframe, bytes(packet))


def _captured(device: str) -> Iterator[Piece]:
    """A USB camera's pictures are compressed at once, so that some seconds of them can be kept."""
    capture = cv2.VideoCapture(int(device) if device.isdigit() else device)
    try:
        works, picture = capture.read()
        if not works:
            raise VideoError("The USB camera cannot be opened; plug it in, and let this user into the group video.")
        stream = encoder(nowhere := _nowhere(), picture.shape[1::-1])
        nowhere.start_encoding()
        form, clock = Format(av.CodecContext.create("h264", "r"), stream), Clock()
        while works:
            when, pts = clock.place(None, time.time())
            frame = av.VideoFrame.from_ndarray(picture.astype("u1", copy=False), format="bgr24")
            frame.pts, frame.time_base = round(pts / TICK), TICK
            for packet in stream.codec_context.encode(frame):
                yield Piece(form, when, pts, packet.is_keyframe, bytes(packet))
            works, picture = capture.read()
    finally:
        capture.release()


def encoder(container: av.container.OutputContainer, size: tuple[int, ...]) -> VideoStream:
    """A stream of H.264 that is cheap to make, and gives each frame's packet at once."""
    options = {"preset": "ultrafast", "tune": "zerolatency", "crf": "26", "g": "30"}
    stream = container.add_stream("h264", 25, options)
    stream.width, stream.height = size[0] // 2 * 2, size[1] // 2 * 2
    stream.codec_context.time_base, stream.codec_context.thread_count = TICK, 1
    return stream


def _looped(path: Path, stop: threading.Event) -> Iterator[Piece]:
    form, began, origin = None, time.monotonic(), 0.0
    while True:
        latest, count = 0.0, 0
        with closing(Source(path)) as video:
            form = form or Format.of(video.stream)
            for offset, packet in video.packets():
                pts, latest, count = origin + offset, max(latest, offset), count + 1
                if stop.wait(began + pts - time.monotonic()):
                    return
                yield Piece(form, time.time() + began + pts - time.monotonic(), pts, packet.is_keyframe, bytes(packet))
        if latest <= 0:
            raise VideoError(f"{path.name} is too short to play; give a video of a second or more.")
        origin += latest * count / (count - 1)
