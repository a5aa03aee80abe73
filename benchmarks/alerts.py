"""Alerts on the scenes that have a visits.csv: by `passerby run`, and as a live camera would raise them.

    python benchmarks/alerts.py ../shared/data/scenes --work /tmp/bench [--model pets09=DIR]

The live pass feeds the recording to a camera's watcher frame by frame, and lets each second opinion arrive one frame
later. An alert is right if it begins within a second of a visit that still has a person to spare.
"""

import csv
import shutil
from concurrent.futures import Executor, Future
from pathlib import Path

from harness import arguments, new_folder, print_table, videos

import passerby
from passerby.archive.folder import MODEL, load_model
from passerby.detect.teacher import Teacher
from passerby.live.eyes import Eyes
from passerby.live.watcher import Watcher
from passerby.pipeline import LOOKS_PER_SECOND
from passerby.site import Site
from passerby.store import Store
from passerby.video.decode import Reader


class AtOnce(Executor):
    def submit(self, work, /, *values):
        (answer := Future()).set_result(work(*values))
        return answer


class Noted:
    """When each alert's stay began, and when it was raised."""

    def __init__(self) -> None:
        self.alerts = []

    def raised(self, id, stay, sight):
        self.alerts.append((stay.start, sight.frame.time))

    def ended(self, id, time):
        pass

    def watched(self, stretch):
        pass


def live(out: Path, site: Site, learned: bool) -> list[tuple[float, float]]:
    with Store.existing(out) as store:
        spans, noted = store.spans(), Noted()
    eyes = Eyes(Teacher(threads=2), load_model(out) if learned else None)
    watcher = Watcher(spans[0].recording.size, site, eyes, out, AtOnce(), noted)
    for frame in Reader(spans, looks_per_second=LOOKS_PER_SECOND):
        watcher.look(frame)
    return [(start - spans[0].start, raised - start) for start, raised in noted.alerts]


def table(path: Path) -> list[dict[str, str]]:
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def scored(starts: list[float], visits: list[dict[str, str]]) -> str:
    people = right = 0
    for visit in visits:
        within = sum(float(visit["start_s"]) - 1 <= start <= float(visit["end_s"]) + 1 for start in starts)
        people, right = people + int(visit["people"]), right + min(within, int(visit["people"]))
    return f"{right} of {people}, {len(starts) - right} false"


def measure(scene: Path, out: Path, model: str | None) -> list[object]:
    assert len(videos(scene)) == 1
    out.mkdir()
    if model:
        shutil.copyfile(Path(model, MODEL), out / MODEL)
    detector = passerby.run(scene / "video", site=scene / "site.toml", out=out).detector
    visits, raised = table(scene / "visits.csv"), live(out, Site.load(scene / "site.toml"), bool(model))
    stored = [float(row["seconds"]) for row in table(out / "alerts.csv")]
    wait = f"{max(wait for _, wait in raised):.2f}" if raised else ""
    return [scene.name, detector, scored(stored, visits), scored([start for start, _ in raised], visits), wait]


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("scenes", type=Path)
    parser.add_argument("--model", action="append", default=[], metavar="SCENE=DIR", help="a learned output folder")
    args = parser.parse_args()
    work, models = new_folder(args.work), dict(each.split("=", 1) for each in args.model)
    scenes = [path.parent for path in sorted(args.scenes.glob("*/visits.csv"))]
    print_table(
        ["Scene", "Detector", "`run`", "Live", "Longest wait to confirm, s"],
        (measure(scene, work / scene.name, models.get(scene.name)) for scene in scenes),
    )


if __name__ == "__main__":
    main()
