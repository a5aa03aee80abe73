"""A clip of a park path, drawn frame by frame, in which every box and crossing is known."""

import csv
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from typing import Literal

import av
import cv2
import numpy as np

from passerby.boxes import Array, Detections, clip, widths
from passerby.drawn.figures import Colour, Pen, draw_bicycle, draw_cyclist, draw_walker
from passerby.kinds import Kind

SIZE = (640, 360)
FPS = 10
LINE = (320, 200, 320, 350)
"""The counting line, x1, y1, x2, y2. It spans the path, on which rows 225 to 330 keep a passer clear of the verges."""

_START = datetime(2024, 5, 6, 8)
_HORIZON = 42
_LAWN, _PATH_FAR, _PATH_NEAR = 128, 208, 342
_OFFSTAGE = 0.55
"""How far outside the picture a passer starts and ends, in body heights: half a bicycle's length."""
_TREE = (96, 62)
_PARKED = (505, 168)
_NOISE_LEVELS = 3


def _height_at(row: float) -> float:
    """A standing person's height in pixels."""
    return 0.38 * (row - _HORIZON)


@dataclass(frozen=True, slots=True)
class Passer:
    """A pedestrian or cyclist who goes from one side of the picture to the other at a steady speed."""

    kind: Kind
    enters: float
    """Seconds from the clip's start; negative for someone who is already in view."""
    direction: Literal["left", "right"]
    row: float
    """The row of their feet in pixels. People are 70 px tall at row 225 and 110 px at row 330."""
    speed: float
    """Body heights a second: about 0.8 on foot and 2 on a bicycle."""
    seed: int
    """Chooses their looks."""

    @property
    def crosses(self) -> float:
        """When they reach `LINE`, in seconds from the clip's start."""
        return self.enters + (SIZE[0] / 2 / _height_at(self.row) + _OFFSTAGE) / self.speed

    @property
    def leaves(self) -> float:
        """When they have left the picture."""
        return 2 * self.crosses - self.enters


DEMO_SECONDS = 25
DEMO = (
    Passer(Kind.PEDESTRIAN, -1.5, "right", 322, 0.85, 0),
    Passer(Kind.PEDESTRIAN, -1.0, "left", 232, 0.9, 2),
    Passer(Kind.CYCLIST, 3.4, "right", 278, 1.9, 1),
    Passer(Kind.PEDESTRIAN, 4.2, "left", 328, 0.8, 3),
    Passer(Kind.PEDESTRIAN, 4.6, "right", 238, 0.9, 5),
    Passer(Kind.CYCLIST, 9.4, "left", 290, 1.8, 7),
    Passer(Kind.PEDESTRIAN, 9.6, "right", 326, 0.82, 4),
    Passer(Kind.PEDESTRIAN, 9.8, "left", 228, 0.95, 8),
    Passer(Kind.CYCLIST, 14.6, "right", 272, 2.1, 9),
    Passer(Kind.PEDESTRIAN, 14.4, "left", 318, 0.78, 12),
    Passer(Kind.PEDESTRIAN, 15.0, "right", 242, 0.88, 14),
    Passer(Kind.CYCLIST, 20.4, "left", 286, 2.0, 10),
)


def boxes_at(passers: Sequence[Passer], t: float) -> Detections:
    """The true boxes `t` seconds in, clipped to the picture, in the order of `passers`. Hidden parts are included."""
    present = _present(passers, t)
    boxes = [_draw_passer(None, passer, t).box for passer in present]
    whole = Detections.of(boxes, kinds=[passer.kind for passer in present])
    seen = Detections(clip(whole.boxes, SIZE), whole.scores, whole.kinds)
    return seen[widths(seen.boxes) > 0]


def draw_frames(passers: Sequence[Passer], seconds: float, fps: int = FPS) -> Iterator[Array]:
    """RGB frames, uint8 of shape (360, 640, 3). The same arguments give the same frames."""
    rng = np.random.default_rng(0)
    park, crown = _draw_park(rng), _draw_crown(rng)
    noise = rng.integers(2 * _NOISE_LEVELS, size=(2 * SIZE[1], SIZE[0], 3), dtype=np.uint8)
    for index in range(round(seconds * fps)):
        t, picture = index / fps, park.copy()
        _sway(picture, crown, t)
        for passer in sorted(_present(passers, t), key=lambda passer: passer.row):
            _draw_passer(picture, passer, t)
        picture = cv2.GaussianBlur(picture, (3, 3), 0.55)
        _caption(picture, f"{_START + timedelta(seconds=t):%Y-%m-%d %H:%M:%S}", (478, 18))
        _caption(picture, "drawn clip", (8, 354))
        offset = rng.integers(SIZE[1])
        yield cv2.add(picture, noise[offset : offset + SIZE[1]])


def write_clip(
    folder: Path, passers: Sequence[Passer] = DEMO, seconds: float = DEMO_SECONDS, name: str = "2024-05-06_08-00-00.mp4"
) -> Path:
    """Write `video/NAME`, `site.toml` and the labels `crossings.csv` into a folder, and return the video's path."""
    path = folder / "video" / name
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w") as video:
        options = {"preset": "veryfast", "crf": "21", "g": str(2 * FPS), "sc_threshold": "0", "threads": "1"}
        stream = video.add_stream("h264", FPS, options)
        stream.width, stream.height = SIZE
        for picture in draw_frames(passers, seconds):
            video.mux(stream.encode(av.VideoFrame.from_ndarray(picture, format="rgb24")))
        video.mux(stream.encode())

    points = [list(LINE[:2]), list(LINE[2:])]
    site = f'name = "Drawn park path"\ntimezone = "UTC"\n\n[[line]]\nname = "gate"\npoints = {points}\n'
    (folder / "site.toml").write_text(site, encoding="utf-8")

    with (folder / "crossings.csv").open("w", newline="", encoding="utf-8") as file:
        labels = csv.writer(file)
        labels.writerow(["file", "seconds", "kind", "direction", "sure"])
        for passer in sorted(passers, key=lambda passer: passer.crosses):
            if 0 <= passer.crosses < seconds and LINE[1] <= passer.row <= LINE[3]:
                sure = 0.4 < passer.crosses < seconds - 1 / FPS - 0.4
                labels.writerow([name, f"{passer.crosses:.2f}", passer.kind.label, passer.direction, int(sure)])
    return path


def _present(passers: Sequence[Passer], t: float) -> list[Passer]:
    return [passer for passer in passers if passer.enters < t < passer.leaves]


def _draw_passer(picture: Array | None, passer: Passer, t: float) -> Pen:
    height, facing = _height_at(passer.row), 1 if passer.direction == "right" else -1
    x = LINE[0] + facing * height * passer.speed * (t - passer.crosses)
    draw, shadow = (draw_cyclist, 0.46) if passer.kind is Kind.CYCLIST else (draw_walker, 0.22)
    if picture is not None:
        _shade(picture, x, passer.row, shadow * height, 0.035 * height)
    pen = Pen(picture, x, passer.row, height, facing)
    draw(pen, passer.speed * (t - passer.enters), passer.seed)
    return pen


def _shade(picture: Array, x: float, y: float, half_width: float, half_height: float) -> None:
    """A soft oval shadow on the ground."""
    rows, columns = (
        np.arange(max(round(centre - 2 * half), 0), min(round(centre + 2 * half), side))
        for centre, half, side in ((y, half_height, SIZE[1]), (x, half_width, SIZE[0]))
    )
    if rows.size and columns.size:
        distance = ((rows[:, None] - y) / half_height) ** 2 + ((columns - x) / half_width) ** 2
        ground = picture[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
        ground[:] = ground * (1 - 0.25 * np.exp(-(distance**2)))[..., None]


def _caption(picture: Array, text: str, origin: tuple[int, int]) -> None:
    for shift, colour in ((1, (20, 20, 20)), (0, (250, 250, 250))):
        corner = (origin[0] + shift, origin[1] + shift)
        cv2.putText(picture, text, corner, cv2.FONT_HERSHEY_SIMPLEX, 0.42, colour, 1, cv2.LINE_AA)


def _scatter_leaves(
    picture: Array, rng: np.random.Generator, centre: Sequence[float], radii: Sequence[float], colour: Colour
) -> None:
    """An oval mass of foliage, lighter towards the top. It is opaque where the picture has an alpha channel."""
    count = round(radii[0] * radii[1] / 1.2)
    places = np.sqrt(rng.random(count)) * np.exp(1j * rng.uniform(0, math.tau, count))
    for place, light in zip(places, rng.normal(1, 0.09, count) - 0.24 * places.imag, strict=True):
        point = (round(centre[0] + radii[0] * place.real), round(centre[1] + radii[1] * place.imag))
        cv2.circle(picture, point, 2, (*(light * channel for channel in colour), 255), -1, cv2.LINE_AA)


def _draw_park(rng: np.random.Generator) -> Array:
    """All that never moves."""
    width, height = SIZE

    def mottle(grain: Sequence[int]) -> Array:
        cells = rng.normal(size=(height // grain[1], width // grain[0]))
        return cv2.resize(cells, SIZE, interpolation=cv2.INTER_CUBIC)[..., None]

    picture = np.zeros((height, width, 3))
    for top, bottom, far, near, roughness in (
        (0, _HORIZON + 20, (168, 200, 232), (222, 232, 238), 0),
        (_HORIZON + 20, _PATH_FAR, (140, 168, 104), (100, 140, 68), 0.035),
        (_PATH_FAR, _PATH_NEAR, (200, 194, 182), (184, 177, 165), 0.012),
        (_PATH_NEAR, height, (88, 128, 60), (80, 120, 54), 0.05),
    ):
        texture = 1 + roughness * (mottle((2, 1)) + 0.6 * mottle((40, 6)))[top:bottom]
        picture[top:bottom] = np.linspace(far, near, bottom - top)[:, None] * texture
    picture = picture.clip(0, 255).astype(np.uint8)

    joints = (170, 164, 152)
    for column in range(-400, width + 400, 90):
        far_column = round(width / 2 + (column - width / 2) * _height_at(_PATH_FAR) / _height_at(_PATH_NEAR))
        cv2.line(picture, (far_column, _PATH_FAR), (column, _PATH_NEAR), joints, 1, cv2.LINE_AA)
    for row in np.round(_HORIZON + 1 / np.linspace(1 / (_PATH_FAR - _HORIZON), 1 / (_PATH_NEAR - _HORIZON), 6)):
        cv2.line(picture, (0, int(row)), (width, int(row)), joints)
    for row in (_PATH_FAR, _PATH_NEAR):
        cv2.rectangle(picture, (0, row - 2), (width, row + 1), (218, 214, 204), -1)

    for column in range(0, width + 30, 30):
        radius = rng.uniform(12, 22)
        _scatter_leaves(picture, rng, (column, _HORIZON + 28 - radius), (26, radius), (104, 138, 104))
    for column, radius in ((230, 30), (272, 22), (420, 26), (590, 36), (632, 26)):
        _shade(picture, column, _LAWN, 1.2 * radius, 4)
        _scatter_leaves(picture, rng, (column, _LAWN - radius / 2), (radius, radius / 2), (68, 112, 60))

    _shade(picture, _TREE[0], 180, 62, 8)
    trunk = Pen(picture, _TREE[0], 180, 100, 1)
    for start, end, radii in ((0.6j, -0.25 + 1.1j, (0.04, 0.02)), (0.04j, 0.04 + 1.2j, (0.07, 0.04))):
        trunk.limb(start, end, radii, (112, 86, 62))
    _shade(picture, *_PARKED, 24, 2)
    draw_bicycle(Pen(picture, *_PARKED, _height_at(_PARKED[1]), 1), 0, seed=3)
    return picture


def _draw_crown(rng: np.random.Generator) -> Array:
    """The tree's leaves for the picture's top left corner, as RGBA with the colours multiplied by alpha."""
    crown = np.zeros((2 * _TREE[1], 2 * _TREE[0], 4), np.uint8)
    for dx, dy, radius in ((0, -24, 40), (-40, -2, 34), (42, 0, 34), (-20, 24, 32), (24, 24, 32), (0, 0, 30)):
        _scatter_leaves(crown, rng, (_TREE[0] + dx, _TREE[1] + dy), (radius, 0.75 * radius), (72, 122, 54))
    return crown


def _sway(picture: Array, crown: Array, t: float) -> None:
    height, width = crown.shape[:2]
    lean = 0.03 * math.sin(1.7 * t) + 0.015 * math.sin(4.1 * t)
    bent = cv2.warpAffine(crown, np.array([[1, -lean, 1.3 * lean * height], [0, 1, 0]]), (width, height))
    behind = picture[:height, :width]
    clear = cv2.cvtColor(255 - bent[..., 3], cv2.COLOR_GRAY2RGB)
    behind[:] = cv2.add(cv2.multiply(behind, clear, scale=1 / 255), cv2.cvtColor(bent, cv2.COLOR_RGBA2RGB))
