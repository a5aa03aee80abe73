"""Precision, recall and F for a wheelchair user who is often hidden, on the clips that composites.py makes.

    python benchmarks/occlusion.py paper CLIPS --dpm FILE [--cache FOLDER]
    python benchmarks/occlusion.py default CLIPS --work FOLDER
    python benchmarks/occlusion.py speed CLIPS

CLIPS is the folder `report` or `tune`. `paper` repeats the comparison of Tanikawa et al. (2017), and adds the pooled
score and the motion model. `default` scores a plain `passerby run`. `speed` times six parts against six OpenCV KCFs.
A hit needs an IoU above 0.5.
"""

import argparse
import hashlib
import pickle
import time
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import baselines
import cutouts
import cv2
import harness
import numpy as np
from composites import FPS, standing_height

import passerby
from passerby.boxes import NOBODY, Array, clip, iou
from passerby.detect.dpm import Dpm, Found
from passerby.detect.trained import Trained
from passerby.kinds import Kind
from passerby.pipeline import Pipeline
from passerby.reporting.check import Score
from passerby.scene.perspective import Perspective
from passerby.scene.view import Look, View
from passerby.store import Store
from passerby.track.hindsight import Hindsight
from passerby.track.link import join_chunks
from passerby.track.motion import Inertia
from passerby.track.parts import LooseParts, PooledParts, split
from passerby.track.path import Track
from passerby.video.frame import Frame

THRESHOLDS = 0.3, 0.5
"""Of the DPM's score: where its recall on the tuning clips is the paper's, and its own threshold."""
_FIRST_ROW = 150


def live(frames: list[Frame], findings: list[Found], parts: bool) -> Iterator[Array]:
    """The real pipeline's provisional tracks, with the DPM's findings played back to it."""
    finder = SimpleNamespace(find=lambda frame, expected: found.detections)
    pipeline = Pipeline(finder, Hindsight(frames[0].size), parts_of=lambda boxes: found.parts)
    if not parts:
        pipeline.carrier.carry = lambda frame: None
    for frame, found in zip(frames, findings, strict=True):  # noqa: B007 (the functions above read it)
        pipeline.step(frame)
        yield clip(pipeline.tracker.current()[1].boxes, frame.size)


_followed = partial(partial, baselines.framework)
METHODS = {
    "DPM alone": baselines.alone,
    "With whole-body KCF": _followed(follower=baselines.WholeBody, motion=baselines.LastStep),
    "With the tracker hierarchy": baselines.hierarchy,
    "With parts, as published": _followed(follower=LooseParts, motion=baselines.LastStep),
    "Parts and the motion model": _followed(follower=baselines.GuidedParts, motion=Inertia),
    "Parts and the pooled score": _followed(follower=PooledParts, motion=baselines.LastStep),
    "Parts and both": _followed(follower=PooledParts, motion=Inertia),
    "The motion model with no KCF": _followed(follower=baselines.Unseeing, motion=Inertia),
    "Passerby's tracker, live, without parts": partial(live, parts=False),
    "Passerby's tracker, live": partial(live, parts=True),
}


def frames_of(scene: Path) -> list[Frame]:
    return [Frame.from_rgb(picture[..., ::-1], n / FPS) for n, picture in enumerate(cutouts.pictures_of(scene))]


def scored(reported: Iterable[Array], scene: Path) -> Score:
    """A box on someone who is mostly outside the picture is neither a hit nor false."""
    numbers, _, truth, counted = cutouts.labels_of(scene / "gt.txt")
    hits = false = 0
    for number, given in enumerate(reported):
        boxes = given[~np.isnan(given[:, 0])]
        overlap, counts = iou(truth[numbers == number], boxes).max(initial=0), counted[numbers == number].any()
        hits += int(counts and overlap > 0.5)
        false += len(boxes) - int(overlap > 0.5 * counts)
    return Score(hits, false, int(counted.sum()) - hits)


def row(name: str, scores: Iterable[Score]) -> list[object]:
    total = sum(scores, Score())
    return [name, f"{total.precision:.3f}", f"{total.recall:.3f}", f"{total.f1:.3f}", total.tp, total.fp]


def findings(scene: Path, frames: list[Frame], model: Path, cache: Path | None) -> list[Found]:
    """The DPM's, at the heights that the clips' perspective allows."""
    key = hashlib.sha256(model.read_bytes() + harness.videos(scene)[0].read_bytes()).hexdigest()
    if cache and (cache / key).exists():
        return pickle.loads((cache / key).read_bytes())
    top, next_row = standing_height(np.arange(2))
    perspective = Perspective(top, next_row - top, standing_height(270), standing_height(300))
    dpm, found = Dpm(Trained.load(model), View.open(frames[0].size, perspective), least_score=min(THRESHOLDS)), []
    for frame in frames:
        dpm.detect(Look(frame, frame.y, frame.y, np.array([[0, _FIRST_ROW, *frame.size, 0]]), NOBODY, NOBODY))
        found.append(dpm.latest)
    if cache:
        cache.mkdir(parents=True, exist_ok=True)
        (cache / key).write_bytes(pickle.dumps(found))
    return found


def paper(scenes: list[Path], args: argparse.Namespace) -> Iterator[list[object]]:
    clips = [(scene, frames := frames_of(scene), findings(scene, frames, args.dpm, args.cache)) for scene in scenes]
    for least in THRESHOLDS:
        for name, method in METHODS.items():
            scores = (
                scored(method(frames, [above(each, least) for each in found]), scene) for scene, frames, found in clips
            )
            yield row(f"{name}, at {least}", scores)


def above(found: Found, least: float) -> Found:
    return Found(*(column[found.detections.scores >= least] for column in found))


def default(scenes: list[Path], args: argparse.Namespace) -> Iterator[list[object]]:
    work, by_kind, by_place = harness.new_folder(args.work), [], []
    for scene in scenes:
        passerby.run(scene / "video", site=scene / "site.toml", out=work / scene.name, workers=1)
        with Store.existing(work / scene.name) as store:
            video, tracks = (
                store.recordings()[0],
                [t for _, batch in join_chunks(store.pieces(), store.size) for t in batch],
            )
        times = video.start + np.arange(round(video.duration * FPS)) / FPS
        paths = np.array([path_of(track, times) for track in tracks])
        by_kind.append(scored(paths[[track.kind == Kind.WHEELCHAIR for track in tracks]].swapaxes(0, 1), scene))
        on_rider = [(score := scored(path[:, None], scene)).tp > score.fp for path in paths]
        by_place.append(scored(paths[on_rider].swapaxes(0, 1), scene))
    yield row("Tracks of kind `wheelchair`", by_kind)
    yield row("Tracks of any kind that mostly hit", by_place)


def path_of(track: Track, times: Array) -> Array:
    """A box for each time, as `export --format mot` gives them; NaN before and after the track."""
    absent = (times < track.times[0] - 1e-3) | (times > track.times[-1] + 1e-3)
    return np.column_stack([np.where(absent, np.nan, np.interp(times, track.times, side)) for side in track.boxes.T])


def speed(scenes: list[Path], args: argparse.Namespace) -> Iterator[list[object]]:
    """Each follower starts on the rider and takes twelve steps. OpenCV's are given their colour pictures free."""
    cv2.setNumThreads(1)
    seconds: dict[str, list[float]] = {
        "Six OpenCV KCF trackers": [],
        "Six parts, as published": [],
        "Six parts, pooled": [],
    }
    for scene in scenes:
        frames, pictures = frames_of(scene), cutouts.pictures_of(scene)
        numbers, _, truth, counted = cutouts.labels_of(scene / "gt.txt")
        numbers, truth = numbers[counted][3:], truth[counted][3:]
        (_, first), parts, steps = numbers[:2], split(truth[1]), numbers[2:14]
        for _ in range(3):
            trackers = [cv2.TrackerKCF.create() for _ in parts]
            for tracker, part in zip(trackers, parts.astype(int), strict=True):
                tracker.init(pictures[first], (*part[:2].tolist(), *(part[2:] - part[:2]).tolist()))
                tracker.update(pictures[first])  # It learns only at its first update.
            followers = [
                form(frames[first], truth[1], parts, Inertia(numbers[:2] / FPS, truth[:2]))
                for form in (LooseParts, PooledParts)
            ]
            works = [
                [(t.update, pictures[n]) for n in steps for t in trackers],
                *([(f.follow, frames[n]) for n in steps] for f in followers),
            ]
            for taken, calls in zip(seconds.values(), works, strict=True):
                began = time.process_time()
                for call, picture in calls:
                    call(picture)
                taken.append((time.process_time() - began) / len(steps))
    for name, taken in seconds.items():
        yield [
            name,
            f"{1000 * np.median(taken):.2f}",
            f"{np.median(next(iter(seconds.values()))) / np.median(taken):.1f}×",
        ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    tasks = {task.__name__: task for task in (paper, default, speed)}
    parser.add_argument("task", choices=tasks)
    parser.add_argument("clips", type=Path)
    parser.add_argument("--dpm", type=Path, help="from `passerby train dpm`")
    parser.add_argument("--cache", type=Path, help="a folder that keeps the DPM's findings for the next time")
    parser.add_argument("--work", type=Path, help="results are left in a new folder under this one")
    args = parser.parse_args()
    if (needed := {"paper": "dpm", "default": "work"}.get(args.task)) and not getattr(args, needed):
        parser.error(f"{args.task} needs --{needed}")
    if not (scenes := sorted(labels.parent for labels in args.clips.glob("*/gt.txt"))):
        parser.error(f"there are no composites in {args.clips}")
    columns = ["ms a frame", "Speed"] if args.task == "speed" else ["Precision", "Recall", "F", "Hits", "False"]
    harness.print_table(["Method", *columns], tasks[args.task](scenes, args))


if __name__ == "__main__":
    main()
