"""Make composites: seeded clips in which real walkers pass in front of a real wheelchair user, at 6 frames a second.

    python benchmarks/composites.py DATA OUT

DATA holds `scenes` and `stills`. Each clip becomes a scene in OUT/tune or OUT/report, which share no seed and no rider.
Its gt.txt has the wheelchair user alone, hidden or not, with the visible share in the ninth column. The flag is 0 while
less than half of them is within the picture.
"""

import argparse
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import av
import cutouts
import cv2
import numpy as np
from scipy.ndimage import gaussian_filter1d

from passerby.boxes import Array, Size, areas, clip, feet, heights

FPS = 6
RIDERS = {
    "tune": {"0164": -0.42, "0187": -0.62, "0252": 0.45, "0312": -0.4, "0492": -0.68, "0653": 0.35},
    "report": {"0148": 0.38, "0189": -0.68, "0219": -0.68, "0247": 0.28, "0341": -0.45, "0517": 0.65},
}
"""Test stills, each with how far across its box the head lies; negative if the rider faces left."""
_SIZE, _FRAMES, _SEATED = (640, 360), 72, 0.76
_GROUNDS = {"tud-campus": (3, 80), "mot16-09": (25, 0), "wheelchair-crossing": (8, 20)}
"""Scenes whose empty picture is used: the frames to skip, and the first row."""
_GROUPS_A_SECOND = 0.4
_VIDEO = "2024-05-06_08-00-00.mp4"


@dataclass(frozen=True)
class Take:
    """A wheelchair user with nobody in front."""

    pictures: list[Array]
    boxes: Array


def standing_height(row: Array) -> Array:
    return 140 + 0.7 * (row - 300)


def paste(picture: Array, cutout: Array, foot: Array, height: float, lean: float = 0.0, stretch: float = 1.0) -> Array:
    """Draw a cutout with its bottom centre at `foot`. Returns how much it covers each pixel."""
    width = max(round(cutout.shape[1] * height / len(cutout) * stretch), 1)
    small = cv2.resize(np.ascontiguousarray(cutout), (width, round(height)), interpolation=cv2.INTER_AREA)
    move = np.array([[1, -lean, foot[0] - width / 2 + lean * height], [0, 1, foot[1] - len(small)]])
    layer = cv2.warpAffine(small, move, picture.shape[1::-1])
    cover = layer[..., 3] / np.float32(255)
    picture[:] = cv2.blendLinear(layer[..., :3].copy(), picture, cover, 1 - cover)
    return cover


def wander(random: np.random.Generator, seconds: float) -> Array:
    """A smooth random series with a deviation of 1."""
    series = gaussian_filter1d(random.normal(size=_FRAMES), seconds * FPS)
    return (series - series.mean()) / series.std()


def staged(rider: Array, ground: Array, random: np.random.Generator) -> Take:
    """A rider who faces right crosses the picture: unevenly, on a curve, rocking, and in half the clips with a halt."""
    times = np.arange(_FRAMES) / FPS
    pace = 1 + 0.18 * wander(random, 0.8) + 0.1 * np.sin(2 * np.pi * times * random.uniform(0.7, 1.1))
    if random.random() < 0.5:
        pace *= 1 - np.exp(-(((times - random.uniform(4, 8)) / 0.9) ** 2))
    across = np.cumsum(pace) / pace.sum() * (_SIZE[0] + random.uniform(250, 330)) - 140
    rows = 303 + 7 * wander(random, 2) + random.uniform(-18, 18) * (across / _SIZE[0] - 0.5) * 2
    tall, leans, stretches = _SEATED * standing_height(rows), 0.02 * wander(random, 0.3), 1 + 0.05 * wander(random, 1)
    pictures = [ground.copy() for _ in times]
    for picture, x, row, *pose in zip(pictures, across, rows, tall, leans, stretches, strict=True):
        paste(picture, rider, np.array([x, row]), *pose)
    reach = tall * stretches * rider.shape[1] / len(rider) / 2
    return Take(pictures, np.stack([across - reach, rows - tall, across + reach, rows], axis=1))


def filmed(scene: Path, phase: int) -> Take:
    """The real wheelchair user, at three quarters of the size."""
    pictures = [
        cv2.resize(p, None, fx=0.75, fy=0.75, interpolation=cv2.INTER_AREA)
        for p in cutouts.pictures_of(scene)[phase :: 30 // FPS]
    ]
    return Take(pictures, 0.75 * cutouts.labels_of(scene / "gt.txt")[2][phase :: 30 // FPS])


def crowd(take: Take, walkers: list[list[Array]], random: np.random.Generator) -> Array:
    """Draw groups of two to four, each timed to meet the rider. Returns how much of the rider's box is visible."""
    count, width = len(take.pictures), take.pictures[0].shape[1]
    places = feet(take.boxes)
    inside = np.flatnonzero((places[:, 0] > 0.25 * width) & (places[:, 0] < 0.75 * width))
    groups = max(round(len(inside) / FPS * _GROUPS_A_SECOND), 1)
    own = np.diff(places[inside, 0]).mean() * FPS / standing_height(places[:, 1].mean())
    people = []
    for stretch in np.array_split(inside, groups):
        meets, way, speed = random.choice(stretch), random.choice([-1, 1]), random.uniform(0.65, 1.0)
        if way * own > 0:  # Whoever kept pace would hide the rider from first to last.
            speed = abs(own) + random.uniform(0.35, 0.55) * (1 if abs(own) < 0.8 else -1)
        for place in range(size := random.integers(2, 5)):
            row = places[:, 1].max() + random.uniform(3, 22)
            height = standing_height(row) * random.uniform(0.94, 1.06)
            start = places[meets, 0] + height * (0.27 * (place - (size - 1) / 2) + random.uniform(-0.07, 0.07))
            across = start + way * (speed + random.uniform(-0.03, 0.03)) * height * (np.arange(count) - meets) / FPS
            people.append((row, height, across, way, walkers[random.integers(len(walkers))], random.integers(10)))
    visible = np.ones(count)
    for number, (picture, box) in enumerate(zip(take.pictures, take.boxes, strict=True)):
        clear = np.ones(picture.shape[:2], np.float32)
        for row, height, across, way, stride, phase in sorted(people, key=lambda person: person[0]):
            if -height < across[number] < width + height:
                cutout = stride[(number + phase) % len(stride)][:, ::way]
                clear *= 1 - paste(picture, cutout, np.array([across[number], row]), height)
        x1, y1, x2, y2 = clip(box, picture.shape[1::-1]).astype(int)
        visible[number] = clear[y1:y2, x1:x2].mean() if x2 > x1 else 0
    return visible


def write(scene: Path, take: Take, visible: Array, mirrored: bool, random: np.random.Generator) -> None:
    size: Size = take.pictures[0].shape[1::-1]
    (scene / "video").mkdir(parents=True, exist_ok=True)
    with av.open(str(scene / "video" / _VIDEO), "w") as video:
        stream = video.add_stream("libx264", FPS, {"preset": "veryfast", "crf": "21", "bf": "0", "threads": "1"})
        stream.width, stream.height = size
        for picture in take.pictures:
            grain = random.integers(-3, 4, (*picture.shape[:2], 1), np.int16)
            noisy = np.clip(picture[:, :: -1 if mirrored else 1] + grain, 0, 255).astype(np.uint8)
            video.mux(stream.encode(av.VideoFrame.from_ndarray(noisy, format="bgr24")))
        video.mux(stream.encode())
    whole = take.boxes[:, [2, 1, 0, 3]] * [-1, 1, -1, 1] + [size[0], 0, size[0], 0] if mirrored else take.boxes
    boxes, frames = clip(whole, size), np.arange(len(whole))
    share = areas(boxes) / areas(whole)
    columns = [
        frames + 1,
        frames * 0 + 1,
        boxes[:, :2] + 1,
        boxes[:, 2] - boxes[:, 0],
        heights(boxes),
        share >= 0.5,
        visible,
    ]
    np.savetxt(scene / "gt.txt", np.column_stack(columns)[share > 0], "%d,%d,%.1f,%.1f,%.1f,%.1f,%d,1,%.2f")
    line = f'[[line]]\nname = "middle"\npoints = [[{size[0] // 2}, 200], [{size[0] // 2}, {size[1]}]]\n'
    (scene / "site.toml").write_text(f'name = "Composite"\ntimezone = "UTC"\n{line}')


def takes(data: Path) -> Iterator[tuple[str, Take, np.random.Generator]]:
    grounds = []
    for name, (every, top) in _GROUNDS.items():
        ground = cutouts.empty_scene(cutouts.pictures_of(data / "scenes" / name, every))
        ground = cv2.resize(ground, (_SIZE[0], _SIZE[0] * len(ground) // ground.shape[1]), interpolation=cv2.INTER_AREA)
        grounds.append(ground[top : top + _SIZE[1]])
    for split, riders in RIDERS.items():
        for number, (name, head) in enumerate(riders.items()):
            random = np.random.default_rng(int(name))
            rider = cutouts.rider(data / "stills" / "wheelchairs", f"web_{name}", abs(head))[:, :: int(np.sign(head))]
            yield f"{split}/still-{name}", staged(rider, grounds[number % len(grounds)], random), random
    for phase in (0, 2):
        yield (
            f"report/filmed-{phase}",
            filmed(data / "scenes" / "wheelchair-crossing", phase),
            np.random.default_rng(phase),
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    args = parser.parse_args()
    walkers = cutouts.walkers(args.data / "scenes" / "pets09")
    for number, (name, take, random) in enumerate(takes(args.data)):
        write(args.out / name, take, crowd(take, walkers, random), number % 2 == 1, random)


if __name__ == "__main__":
    main()
