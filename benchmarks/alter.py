"""Make harder footage from a scene or an archive. The labels stay valid.

    python benchmarks/alter.py enlarge SCENE OUT [--height 1080]
    python benchmarks/alter.py darken ARCHIVE OUT [--gain 0.3] [--noise 5]
    python benchmarks/alter.py shift ARCHIVE OUT [--pixels 12]

`enlarge` keeps the picture's shape and scales the site file. Splicing an archive from the result holds its clip in
memory, and the size of that is printed. `darken` and `shift` change the second half of the files and leave the site
file as it is. Files that are hard links to one another are encoded once, at constant quality.
"""

import argparse
import os
import re
from collections.abc import Callable
from pathlib import Path

import av
import cv2
import harness
import numpy as np

Change = Callable[[av.VideoFrame], av.VideoFrame]
BLACK, GREY = 16, 128


def encode(source: Path, target: Path, change: Change, crf: int) -> int:
    """Returns the number of frames."""
    with av.open(str(source)) as video, av.open(str(target), "w") as out:
        fps = video.streams.video[0].average_rate
        options = {"preset": "veryfast", "crf": str(crf), "g": str(round(2 * fps)), "bf": "0"}
        stream = out.add_stream("libx264", fps, options)
        for number, original in enumerate(video.decode(video=0)):
            frame = change(original)
            if not number:
                stream.width, stream.height = frame.width, frame.height
            frame.pts, frame.time_base, frame.pict_type = number, 1 / fps, av.video.frame.PictureType.NONE
            out.mux(stream.encode(frame))
        out.mux(stream.encode())
    return number + 1


def enlarge(scene: Path, out: Path, height: int) -> None:
    with av.open(str(harness.videos(scene)[0])) as video:
        before = video.streams.video[0].width, video.streams.video[0].height
    size = 2 * round(before[0] * height / before[1] / 2), height
    for path in harness.videos(scene):
        frames = encode(
            path, out / "video" / path.name, lambda f: f.reformat(*size, "yuv420p", interpolation="BICUBIC"), 16
        )
        print(f"{path.name}: {size[0]}×{size[1]}, {frames * size[0] * size[1] * 1.5 / 1e9:.1f} GB when decoded")

    def scaled(point: re.Match[str]) -> str:
        return str(
            [round(float(value) * new / old) for value, new, old in zip(point.groups(), size, before, strict=True)]
        )

    site = out / "site.toml"
    site.write_text(re.sub(r"\[\s*([\d.]+)\s*,\s*([\d.]+)\s*\]", scaled, site.read_text("utf-8")), "utf-8")


def darkened(gain: float, noise: float) -> Change:
    cv2.setRNGSeed(0)

    def change(frame: av.VideoFrame) -> av.VideoFrame:
        planes = frame.to_ndarray(format="yuv420p").astype(np.float32)
        luma, colour = planes[: frame.height], planes[frame.height :]
        luma[:] = BLACK + gain * (luma - BLACK) + cv2.randn(np.empty_like(luma), 0, noise)
        colour[:] = GREY + gain * (colour - GREY)
        return av.VideoFrame.from_ndarray(planes.round().clip(0, 255).astype(np.uint8), format="yuv420p")

    return change


def shifted(pixels: int) -> Change:
    def change(frame: av.VideoFrame) -> av.VideoFrame:
        matrix, size = np.float32([[1, 0, pixels], [0, 1, pixels]]), (frame.width, frame.height)
        moved = cv2.warpAffine(frame.to_ndarray(format="rgb24"), matrix, size, borderMode=cv2.BORDER_REPLICATE)
        return av.VideoFrame.from_ndarray(moved, format="rgb24")

    return change


def change_second_half(archive: Path, out: Path, change: Change) -> None:
    paths, encoded = harness.videos(archive), {}
    for number, path in enumerate(paths):
        target, identity = out / "video" / path.name, path.stat().st_ino
        if number < len(paths) // 2:
            os.link(path, target)
        elif identity in encoded:
            os.link(encoded[identity], target)
        else:
            encode(path, target, change, 25)
            encoded[identity] = target


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("how", choices=["enlarge", "darken", "shift"])
    parser.add_argument("source", type=Path)
    parser.add_argument("out", type=Path, help="a new folder, on the same disk")
    parser.add_argument("--height", type=int, default=1080)
    parser.add_argument("--gain", type=float, default=0.3, help="the share of the light that is left")
    parser.add_argument("--noise", type=float, default=5, help="its standard deviation, in grey levels")
    parser.add_argument("--pixels", type=int, default=12, help="how far the picture moves right, and as far down")
    args = parser.parse_args()
    harness.copy_labels(args.source, args.out)
    if args.how == "enlarge":
        enlarge(args.source, args.out, args.height)
    else:
        change = darkened(args.gain, args.noise) if args.how == "darken" else shifted(args.pixels)
        change_second_half(args.source, args.out, change)


if __name__ == "__main__":
    main()
