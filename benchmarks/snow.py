"""SNoW on a straight path: what each reduction of the search saves and loses, and how well cyclists are counted.

    python benchmarks/snow.py ../shared/data/scenes/ucsd-ped2 --work /tmp/bench

It learns from the first half of the scene's clips and is tested on the second, and then the other way round. Windows
are counted in the middle 320×240 of each picture. A detection is true if the teacher sees a cyclist there.
`--reuse` names the folder of an earlier run, whose models and labels are then used again.
"""

import shutil
import time
from collections import Counter, defaultdict
from dataclasses import replace
from functools import partial
from pathlib import Path

import cv2
import harness
import numpy as np

import passerby
from passerby.archive.folder import load_model
from passerby.archive.timeline import find_footage
from passerby.boxes import CONFIDENT, NOBODY, Detections, iou
from passerby.detect.riders import road_users
from passerby.detect.snow import Classifier, Scanner, likely, merged
from passerby.detect.teacher import Teacher
from passerby.detect.trained import Trained
from passerby.reporting.check import score
from passerby.reporting.labels import read_crossings
from passerby.scene.activity import median_background
from passerby.scene.band import Band
from passerby.scene.view import Gate, View
from passerby.store.names import MODEL
from passerby.video.decode import Reader

SIZE = 320, 240


def frames_of(video):
    spans = find_footage([video], passerby.Site(timezone="UTC")).spans
    frames = list(Reader(spans, looks_per_second=10))
    left, top = np.subtract(frames[0].size, SIZE) // 2
    return [frame.crop(left, top, left + SIZE[0], top + SIZE[1]).resized(SIZE) for frame in frames]


def cyclists_in(frames, cache):
    """Rows of a frame's number and a box."""
    if not cache.exists():
        seen = map(road_users, Teacher(threads=2).see([frame.rgb((640, 480)) for frame in frames]))
        riders = [people.boxes[people.kinds == passerby.Kind.CYCLIST] / 2 for people in seen]
        np.save(cache, np.concatenate([np.insert(boxes, 0, n, axis=1) for n, boxes in enumerate(riders)]))
    return np.load(cache)


def confident(found):
    return found[found.scores >= CONFIDENT]


def reductions(model, training, testing, truths, totals):
    classifier = Classifier.of(Trained.from_bytes(model.choice.files[0]))
    scanner, view = partial(Scanner, classifier, SIZE, 0), View.open(SIZE, model.view.perspective)

    def band(clips):
        found = Detections.joined([confident(scanner()(frame.y)) for frames in clips for frame in frames])
        return Band.fit(found.boxes, SIZE, np.random.default_rng(0))

    other, both = band(training), band(training + testing)
    whole = replace(view, space=replace(view.space, band=both))
    offset = np.tile(np.subtract(model.view.size, SIZE) // 2, 2)
    ways = {
        "Full scan": (scanner(), False),
        "Band, from the other clips": (scanner(other.contains), False),
        "Band, from all clips": (scanner(both.contains), False),
        "Perspective alone": (scanner(partial(likely, view)), False),
        "Gate alone": (scanner(), True),
        "Band and perspective": (scanner(partial(likely, whole)), False),
        "Band, perspective and gate": (scanner(partial(likely, whole)), True),
        "The site model, from the other clips": (scanner(lambda boxes: likely(model.view, boxes + offset)), True),
    }
    for frames, truth in zip(testing, truths, strict=True):
        gate = Gate(view, median_background([frame.luma(view.working_size) for frame in frames[::4]]))
        gate.look(frames[0], NOBODY)
        began = time.process_time()
        looks = (gate.look(frame, NOBODY) for frame in frames)
        gates = [(look.regions[:, :4] / view.to_working, look.active.copy()) for look in looks]
        gating = time.process_time() - began
        for name, (scan, gated) in ways.items():
            merged(scan(frames[0].y, *gates[0]))
            scan.windows, began = 0, time.process_time()
            found = [merged(scan(f.y, *(where if gated else ()))) for f, where in zip(frames, gates, strict=True)]
            seconds = time.process_time() - began + gated * gating
            totals[name].update(seconds=seconds, frames=len(frames), windows=scan.windows)
            for number, seen in enumerate(map(confident, found)):
                fits = iou(seen.boxes, truth[truth[:, 0] == number, 1:]) > 0.3
                totals[name].update(true=int(fits.any(axis=0).sum()), false=int((~fits.any(axis=1)).sum()))


def main():
    parser = harness.arguments(__doc__)
    parser.add_argument("scene", type=Path)
    parser.add_argument("--reuse", type=Path)
    options = parser.parse_args()
    cv2.setNumThreads(1)
    work, videos, site = harness.new_folder(options.work), harness.videos(options.scene), options.scene / "site.toml"
    kept, halves = options.reuse or work, (videos[: len(videos) // 2], videos[len(videos) // 2 :])
    clips, totals, counted = {video: frames_of(video) for video in videos}, defaultdict(Counter), []
    for number, (training, testing) in enumerate((halves, halves[::-1])):
        learned, out = kept / f"learned-{number}", work / f"counted-{number}"
        if not (learned / MODEL).exists():
            passerby.learn(training, site=site, out=learned, detector="snow")
        out.mkdir()
        shutil.copy(learned / MODEL, out)
        passerby.run(testing, site=site, out=out, workers=1)
        counted += [replace(row, line="") for row in read_crossings(out / "crossings.csv")]
        truths = [cyclists_in(clips[video], kept / f"{video.stem}.npy") for video in testing]
        reductions(load_model(learned), [clips[v] for v in training], [clips[v] for v in testing], truths, totals)

    full = totals["Full scan"]
    harness.print_table(
        ["Search", "Windows a frame", "Share", "ms a frame", "Frames a second", "True detections", "False"],
        (
            [
                name,
                f"{each['windows'] / each['frames']:,.0f}",
                f"{each['windows'] / full['windows']:.1%}",
                f"{1000 * each['seconds'] / each['frames']:.2f}",
                f"{each['frames'] / each['seconds']:,.0f}",
                each["true"],
                each["false"],
            ]
            for name, each in totals.items()
        ),
    )
    result = score(counted, read_crossings(options.scene / "crossings.csv")).by_kind["cyclist"]
    harness.print_table(
        ["Cyclists", "Found", "False", "F1"], [[result.labelled, result.tp, result.fp, f"{result.f1:.2f}"]]
    )


if __name__ == "__main__":
    main()
