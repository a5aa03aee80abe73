"""Encode small videos for tests."""

from fractions import Fraction
from itertools import chain

import av


def write_clip(
    path, pictures, fps=10, *, times=None, rotation=0, codec="libx264", pix_fmt="yuv420p", options=None, muxer=None
):
    """Encode uint8 RGB arrays of shape (height, width, 3), in the container that the extension implies.

    `times` gives each picture's timestamp in seconds, whatever `fps` says. `rotation` tags the video to be turned
    anticlockwise by that many degrees. `options` go to the encoder and `muxer` to the container. Returns `path`.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    pictures = iter(pictures)
    first = next(pictures)
    rate = Fraction(fps).limit_denominator(1001)
    tick = 1 / rate if times is None else Fraction(1, 1000)
    defaults = {"g": str(max(1, round(fps)))}
    if codec == "libx264":
        defaults |= {"preset": "veryfast", "crf": "18", "sc_threshold": "0"}
    if codec == "libx265":
        defaults |= {"preset": "ultrafast", "x265-params": "log-level=none:pools=none:frame-threads=1"}
    with av.open(f"file:{path}", "w", container_options=muxer or {}) as container:
        stream = container.add_stream(codec, rate, defaults | (options or {}))
        stream.height, stream.width = first.shape[:2]
        stream.pix_fmt = pix_fmt
        stream.codec_context.time_base = tick
        stream.codec_context.thread_count = 1
        if rotation:
            stream.set_display_rotation(rotation)
        for index, picture in enumerate(chain([first], pictures)):
            frame = av.VideoFrame.from_ndarray(picture, format="rgb24")
            frame.pts, frame.time_base = index if times is None else round(times[index] / tick), tick
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path
