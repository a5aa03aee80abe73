"""The HOG and Haar fusion beside OpenCV's own detectors, on one core.

    python benchmarks/fusion.py DATA --work FOLDER [--parts crossings speed tables cascades] [--cache FOLDER]

DATA holds `scenes` and `stills`. `tables` remakes those of Al Akkoumi, Huck and Sluss (2011), and `cascades` trains
and compares their three cascades for legs; each takes a few minutes, so neither is run unless it is named. `--cache`
keeps the site models, the cascades and what OpenCV found, to be used again.
"""

import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

import av
import cv2
import harness
import numpy as np

from passerby.boxes import CONFIDENT, NOBODY, Array, Detections, Size, clip, heights, iou, share_inside, touches_edge
from passerby.detect.finders import Gated
from passerby.detect.fusion import Fusion
from passerby.detect.haar import WINDOWS, Cascade
from passerby.detect.hog import WINDOW
from passerby.detect.suppress import suppress
from passerby.detect.sweep import Window
from passerby.pipeline import LOOKS_PER_SECOND, Pipeline
from passerby.scene.activity import BACKGROUND_FRAMES, median_background
from passerby.scene.model import SiteModel
from passerby.track.hindsight import Hindsight
from passerby.training.haar import train_haar
from passerby.training.score import judge
from passerby.training.stills import read_stills
from passerby.video.frame import Frame

PAPER_SIZE, POSITIVES = (640, 480), (890, 1890, 2890)
UNLABELLED = ((range(80, 180), (0, 20, 260, 160)), (range(710, 795), (690, 30, 768, 130)))
"""Frames and parts of `pets09` in which someone has no label: on the far lawn, and between the parked cars."""
Finder = Callable[[Frame], Array]


class Scene:
    """A scene's frames as the pipeline looks at them, and the site model that `passerby run` makes of it."""

    def __init__(self, folder: Path, cache: Path, size: Size | None = None) -> None:
        self.folder, self.out, self._cache = folder, cache / folder.name, cache
        if not (self.out / "run.json").exists():
            harness.timed(*harness.command("run", folder, self.out, "--detector", "hog-haar", "--workers", 1))
        self.view = SiteModel.load(self.out / "site-model.safetensors").view
        self.frames: dict[int, Frame] = {}
        with av.open(str(harness.videos(folder)[0])) as video:
            every = max(int(video.streams.video[0].average_rate / LOOKS_PER_SECOND), 1)
            for index, picture in enumerate(video.decode(video=0)):
                if index % every == 0:
                    planes = (np.frombuffer(p, np.uint8).reshape(p.height, -1)[:, : p.width] for p in picture.planes)
                    self.frames[index] = Frame(picture.time, *planes).resized(size or self.view.size)

    def fused(self, cascades: Sequence[Cascade] = ()) -> tuple[dict[int, Array], float]:
        """The confident boxes of each frame, and the seconds for one: gate, fusion and tracker together."""
        frames = list(self.frames.values())
        opening = [frame for frame in frames if frame.time < 60]
        spread = opening[:: max(len(opening) // BACKGROUND_FRAMES, 1)]
        background = median_background([frame.luma(self.view.working_size) for frame in spread])
        found = {}
        for indices in (list(self.frames)[:5], self.frames):  # The first few load the kernels.
            finder = Gated(self.view, background, Fusion(self.view, None, cascades))
            pipeline, began = Pipeline(finder, Hindsight(self.view.size)), time.process_time()
            for index in indices:
                seen = step[1] if (step := pipeline.step(self.frames[index])) else Detections.of()
                found[index] = seen.boxes[seen.scores >= CONFIDENT]
        return found, (time.process_time() - began) / len(frames)

    def baseline(self, name: str, finder: Finder, indices: Sequence[int]) -> tuple[dict[int, Array], float]:
        """The same for a detector that scans whole frames."""
        path = self._cache / f"{self.folder.name} {name}.npz"
        if not path.exists():
            began = time.process_time()
            found = {str(index): clip(finder(self.frames[index]), self.view.size) for index in indices}
            np.savez(path, seconds=(time.process_time() - began) / len(indices), **found)
        with np.load(path) as kept:
            return {index: kept[str(index)] for index in indices}, float(kept["seconds"])

    def truth(self) -> dict[int, tuple[Array, Array]]:
        """For each frame, the labelled boxes and those marked to be ignored."""
        rows = np.loadtxt(self.folder / "gt.txt", delimiter=",")
        boxes = clip(np.hstack([rows[:, 2:4], rows[:, 2:4] + rows[:, 4:6]]).astype(np.float32) - 1, self.view.size)
        return {i: tuple(boxes[(rows[:, 0] == i + 1) & (rows[:, 6] == flag)] for flag in (1, 0)) for i in self.frames}


def people(window: Window, rectangles: Array, zoom: float) -> Array:
    """The boxes of the people in OpenCV's rectangles."""
    corner = np.zeros((1, 2))
    shown = (np.array([x, y, x + width, y + height]) / zoom for x, y, width, height in rectangles)
    return np.concatenate([NOBODY, *(window.people(corner, window.size, box) for box in shown)])


def opencv_hog(frame: Frame, zoom: float = 1.0, padding: int = 16, neighbours: int = 0) -> Array:
    hog = cv2.HOGDescriptor()
    hog.setSVMDetector(hog.getDefaultPeopleDetector())
    picture = cv2.resize(frame.y, None, fx=zoom, fy=zoom)
    rectangles, margins = hog.detectMultiScale(picture, 0, (8, 8), (padding, padding), 1.05, neighbours)
    boxes = people(WINDOW, rectangles, zoom)
    return suppress(Detections.of(boxes, np.ravel(margins)), covered=0.6).boxes


def opencv_haar(cascades: Sequence[Cascade], frame: Frame) -> Array:
    boxes = [people(each.window, each.classifier.detectMultiScale(frame.y, 1.1, 3), 1) for each in cascades]
    return suppress(Detections.of(np.concatenate(boxes))).boxes


def baselines(zoom: float) -> dict[str, Finder]:
    """Enlarging lets HOG see people under 96 px. OpenCV's default grouping drops what fewer than three windows see."""
    larger = partial(opencv_hog, zoom=zoom)
    enlarged = {f"HOG, enlarged {zoom:g}×": larger, "HOG, enlarged and grouped": partial(larger, neighbours=2)}
    shipped = [Cascade.shipped(part) for part in WINDOWS]
    return {"HOG": opencv_hog, **(enlarged if zoom > 1 else {}), "Haar": partial(opencv_haar, shipped)}


def tally(scene: Scene, found: dict[int, Array], indices: Sequence[int]) -> list[str]:
    """Detected and false, over true targets as in the paper: strictly, and then more nearly as by eye."""
    truth, cells = scene.truth(), []
    labelled, ignored = ([truth[index][which] for index in indices] for which in (0, 1))
    targets = sum(map(len, labelled))
    for boxes, overlap in (
        ([found[index] for index in indices], 0.5),
        ([excused(found[index], index, truth[index][0], scene.view.size) for index in indices], 0.3),
    ):
        hits = judge(list(map(Detections.of, boxes)), labelled, ignored, overlap)[1]
        cells += [f"{100 * count / targets:.1f}% ({count})" for count in (hits.sum(), (~hits).sum())]
    return cells


def excused(boxes: Array, index: int, labelled: Array, size: Size) -> Array:
    """Without the boxes that match no label where labels are missing, as they also are at the picture's edge."""
    areas = np.array([area for frames, area in UNLABELLED if index in frames], np.float32).reshape(-1, 4)
    unlabelled = touches_edge(boxes, size) | (share_inside(boxes, areas) > 0.9).any(axis=1)
    return boxes[~unlabelled | (iou(boxes, labelled) >= 0.3).any(axis=1)]


def sample(scene: Scene) -> tuple[list[int], list[int]]:
    """All the frames with up to two people, and every tenth of the rest."""
    counts = {index: len(labelled) for index, (labelled, _) in scene.truth().items()}
    return [i for i, count in counts.items() if count <= 2], [i for i, count in counts.items() if count > 2][::10]


SCORES = ["Detected", "False", "Detected, as by eye", "False, as by eye"]


def crossings(data: Path, cache: Path) -> None:
    def row(name: str) -> list[str]:
        scene = Scene(data / "scenes" / name, cache)
        score = harness.checked(scene.folder, scene.out).overall
        return [f"`{name}`", f"{score.f1:.3f}", f"{score.tp} of {score.labelled}, {score.fp} false"]

    harness.print_table(["Scene", "Crossing F1", "Pedestrians"], map(row, ("pets09", "tud-campus")))


def speed(data: Path, cache: Path) -> None:
    def row(name: str) -> list[str]:
        scene = Scene(data / "scenes" / name, cache, PAPER_SIZE)
        ours, frames, theirs = scene.fused()[1], list(scene.frames.values()), []
        frames = frames[:: len(frames) // 10]
        for finder in (partial(opencv_hog, padding=0), *(partial(opencv_haar, [Cascade.shipped(p)]) for p in WINDOWS)):
            began = time.process_time()
            for frame in frames:
                finder(frame)
            theirs.append((time.process_time() - began) / len(frames))
        ratios = sum(theirs) / ours, (theirs[0] + theirs[2]) / ours
        return [f"`{name}`", *(f"{1000 * each:.1f} ms" for each in (*theirs, ours)), *(f"{r:.0f}×" for r in ratios)]

    header = ["At 640×480", "HOG", "Haar, upper", "Haar, lower", "Fusion", "Against all", "Against HOG and lower"]
    harness.print_table(header, map(row, ("pets09", "tud-campus")))


def tables(data: Path, cache: Path) -> None:
    scene = Scene(data / "scenes" / "pets09", cache)
    few, rest = sample(scene)
    results = {name: scene.baseline(name, finder, few + rest) for name, finder in baselines(1.5).items()}
    results["Fused"] = scene.fused()
    for title, indices in (("Up to two people", few), ("More people", rest)):
        targets = sum(len(labelled) for index, (labelled, _) in scene.truth().items() if index in indices)
        rows = ([name, *tally(scene, found, indices), f"{1000 * took:.0f}"] for name, (found, took) in results.items())
        harness.print_table([f"{title}: {len(indices)} frames, {targets} targets", *SCORES, "ms"], rows)
    indoors(Scene(data / "scenes" / "cdnet-office", cache))


def indoors(scene: Scene) -> None:
    """One man is in the room during the labelled visit, and nobody from three seconds either side of it."""
    start, end = np.loadtxt(scene.folder / "visits.csv", delimiter=",", skiprows=1, usecols=(1, 2))
    times = {index: frame.time for index, frame in list(scene.frames.items())[::3]}
    present = [index for index, seconds in times.items() if start <= seconds <= end]
    empty = [index for index, seconds in times.items() if not start - 3 <= seconds <= end + 3]
    results = {name: scene.baseline(name, finder, present + empty) for name, finder in baselines(1).items()}
    results["Fused"] = scene.fused()

    def row(name: str, found: dict[int, Array], seconds: float) -> list[str]:
        # He is more than half the picture tall, and all that is shorter is something else.
        seen = sum((heights(found[index]) > scene.view.size[1] / 2).any() for index in present)
        false = sum(len(found[index]) for index in present + empty) - seen
        return [name, *(f"{100 * n / len(present):.1f}% ({n})" for n in (seen, false)), f"{1000 * seconds:.0f}"]

    header = [f"Indoors: {len(present)} frames with the man, {len(empty)} without", "Detected", "False", "ms"]
    harness.print_table(header, (row(name, *result) for name, result in results.items()))


def cascades(data: Path, cache: Path) -> None:
    scene = Scene(data / "scenes" / "pets09", cache)
    indices = sample(scene)[1][::4]

    def rows() -> Iterator[list[str]]:
        for count in (*POSITIVES, None):
            cells = legs(data, cache / f"legs-{count}.xml", count) if count else [""] * 4
            cascade = Cascade.from_bytes((cache / f"legs-{count}.xml").read_bytes()) if count else None
            finder = partial(opencv_haar, [cascade or Cascade.shipped("lower")])
            found = scene.baseline(f"legs-{count}", finder, indices)[0]
            yield [f"{count:,}" if count else "OpenCV's own", *cells, *tally(scene, found, indices)[2:]]

    header = ["Positives", "Training", "Stages, stumps", "Held-back recall", "False in a million windows"]
    harness.print_table([*header, f"Detected in {len(indices)} frames of `pets09`", "False"], rows())


def legs(data: Path, path: Path, count: int) -> list[str]:
    if not (notes := path.with_suffix(".txt")).exists():
        began = time.process_time()
        cascade = train_haar(read_stills([data / "stills" / "person-crops"]), positives=count)
        cascade.save(path)
        form = "{0:.0f} s|{stages}, {stumps:,}|{recall:.1%}|{false_in_a_million:.0f}"
        notes.write_text(form.format(time.process_time() - began, **cascade.report))
    return notes.read_text().split("|")


def main() -> None:
    parts = {part.__name__: part for part in (crossings, speed, tables, cascades)}
    parser = harness.arguments(__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--parts", nargs="+", choices=parts, default=["crossings", "speed"])
    parser.add_argument("--cache", type=Path)
    args = parser.parse_args()
    cache = args.cache or harness.new_folder(args.work)
    cv2.setNumThreads(1)
    for part in args.parts:
        parts[part](args.data, cache)


if __name__ == "__main__":
    main()
