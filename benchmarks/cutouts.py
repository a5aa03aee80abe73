"""Real people cut out of the shared footage and stills, as BGRA pictures, for composites.py."""

import csv
from pathlib import Path

import av
import cv2
import harness
import numpy as np

from passerby.boxes import Array, centres, heights, intersections, touches_edge

_RIDER_HEIGHT = 180
_FRAMES, _LEAST_FRAMES, _LEAST_HEIGHT, _LEAST_PACE = 10, 7, 65, 0.06


def pictures_of(scene: Path, every: int = 1) -> list[Array]:
    with av.open(str(harness.videos(scene)[0])) as video:
        return [frame.to_ndarray(format="bgr24") for n, frame in enumerate(video.decode(video=0)) if n % every == 0]


def empty_scene(pictures: list[Array]) -> Array:
    return np.sort(pictures, axis=0)[len(pictures) // 2]


def labels_of(path: Path) -> tuple[Array, Array, Array, Array]:
    """The frames (from 0), ids, boxes and flags of a file in MOT form."""
    rows = np.loadtxt(path, delimiter=",", ndmin=2)
    corners = rows[:, 2:4] - 1
    return rows[:, 0].astype(int) - 1, rows[:, 1], np.hstack([corners, corners + rows[:, 4:6]]), rows[:, 6] > 0


def rider(stills: Path, name: str, head: float) -> Array:
    """The first wheelchair user in a test still, by GrabCut. `head` is how far across the box the head lies."""
    with (stills / "boxes.csv").open() as file:
        wanted = f"{name}.jpg", "test", "wheelchair"
        row = next(row for row in csv.DictReader(file) if (row["image"], row["split"], row["label"]) == wanted)
    box = np.array([row[side] for side in ("x1", "y1", "x2", "y2")], float)
    gain = _RIDER_HEIGHT / heights(box)
    picture = cv2.imread(str(stills / "images" / row["image"]))
    picture = cv2.resize(picture, None, fx=gain, fy=gain, interpolation=cv2.INTER_AREA)
    x1, y1, x2, y2 = (box * gain).round().astype(int)
    picture = cv2.copyMakeBorder(picture, *[30] * 4, cv2.BORDER_REPLICATE)[y1 : y2 + 60, x1 : x2 + 60].copy()
    mask = np.full(picture.shape[:2], cv2.GC_BGD, np.uint8)
    mask[30:-30, 30:-30] = cv2.GC_PR_FGD
    x = round(30 + head * (x2 - x1))
    cv2.line(mask, (x, 44), (x, 30 + _RIDER_HEIGHT // 2), cv2.GC_FGD, 15)
    cv2.setRNGSeed(0)
    cv2.grabCut(picture, mask, None, None, None, 3, cv2.GC_INIT_WITH_MASK)
    return _cut(picture, mask & 1)[30:-30, 30:-30]


def walkers(scene: Path) -> list[list[Array]]:
    """Strides to the right that can be repeated, of everyone who walks clear of all others for a while."""
    pictures = pictures_of(scene)
    ground = empty_scene(pictures[:: len(pictures) // 20])
    frames, ids, boxes, _ = labels_of(scene / "gt.txt")
    alone = np.array(
        [(intersections(boxes[[row]], boxes[frames == frame]) > 0).sum() == 1 for row, frame in enumerate(frames)]
    )
    good = alone & (heights(boxes) > _LEAST_HEIGHT) & ~touches_edge(boxes, ground.shape[1::-1])
    found = []
    for person in np.unique(ids):
        rows = np.flatnonzero(good & (ids == person))
        for run in np.split(rows, np.flatnonzero(np.diff(frames[rows]) > 1) + 1):
            for part in run[: len(run) // _FRAMES * _FRAMES].reshape(-1, _FRAMES):
                pace = np.diff(centres(boxes[part])[:, 0]).mean() / heights(boxes[part]).mean()
                if abs(pace) > _LEAST_PACE:
                    cuts = [_walker(pictures[frames[row]], ground, boxes[row]) for row in part]
                    found += _stride([cut[:, :: int(np.sign(pace))] for cut in cuts])
    return found


def _stride(cuts: list[Array]) -> list[list[Array]]:
    """The cuts up to where the pose comes round again; or nothing, if one has lost a limb or gained a neighbour."""
    alphas = np.array([cv2.resize(cut[..., 3].copy(), (24, 32)) for cut in cuts]) / 255
    filled = alphas.mean(axis=(1, 2))
    if filled.min() < max(0.17, 0.72 * filled.max()) or alphas[..., [0, -1]].mean() > 0.02:
        return []
    return [cuts[: _LEAST_FRAMES + np.abs(alphas[_LEAST_FRAMES:] - alphas[0]).sum(axis=(1, 2)).argmin()]]


def _walker(picture: Array, ground: Array, box: Array) -> Array:
    x, reach = centres(box)[0], 0.33 * heights(box)
    window = np.s_[round(box[1]) - 2 : round(box[3]) + 2, max(round(x - reach), 0) : round(x + reach)]
    mask = (cv2.absdiff(picture[window], ground[window]).max(axis=2) > 30).astype(np.uint8)
    for operation in (cv2.MORPH_CLOSE, cv2.MORPH_OPEN):
        mask = cv2.morphologyEx(mask, operation, np.ones((3, 3)))
    return _cut(picture[window], mask)


def _cut(picture: Array, mask: Array) -> Array:
    """The largest patch of the mask, with a soft edge."""
    _, patches, stats, _ = cv2.connectedComponentsWithStats(mask)
    alpha = 255 * (patches == 1 + stats[1:, cv2.CC_STAT_AREA].argmax()).astype(np.uint8)
    return np.dstack([picture, cv2.GaussianBlur(alpha, (0, 0), 0.6)])
