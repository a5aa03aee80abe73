"""Crossing accuracy on every scene that has a crossings.csv.

    python benchmarks/accuracy.py SCENES --work FOLDER [--routes run learn peer] [--weights FOLDER]

`run` is a plain run, `learn` is `learn` and then `run`, and `peer` is benchmarks/peer.py with its weights.
"""

from collections.abc import Iterator
from pathlib import Path

import harness

from passerby.reporting.check import Check, Score

TITLES = {"run": "Plain `run`", "learn": "`learn`, then `run`", "peer": "YOLO11n and ByteTrack"}
KINDS = ("pedestrian", "cyclist", "wheelchair")


def count(route: str, scene: Path, out: Path, weights: Path) -> tuple[str, float, Check]:
    """The detector, the wall time and the score."""
    if route == "peer":
        timing, check = harness.peer(scene, out, weights)
        return "YOLO11n", timing.seconds, check
    verbs = ("learn", "run") if route == "learn" else ("run",)
    seconds = sum(harness.timed(*harness.command(verb, scene, out)).seconds for verb in verbs)
    return harness.summary(out)["detector"], seconds, harness.checked(scene, out)


def cells(checks: list[Check], seconds: float) -> list[str]:
    overall = sum((check.overall for check in checks), Score())
    kinds = [sum((check.by_kind.get(kind, Score()) for check in checks), Score()) for kind in KINDS]
    return [f"{overall.f1:.3f}", *(f"{s.tp} of {s.labelled}, {s.fp} false" for s in kinds), f"{seconds:.0f} s"]


def rows(route: str, scenes: list[Path], work: Path, weights: Path) -> Iterator[list[str]]:
    checks, total = [], 0.0
    for scene in scenes:
        detector, seconds, check = count(route, scene, work / route / scene.name, weights)
        checks.append(check)
        total += seconds
        yield [f"`{scene.name}`", detector, *cells([check], seconds)]
    yield ["**Pooled**", "", *cells(checks, total)]


def main() -> None:
    parser = harness.arguments(__doc__)
    parser.add_argument("scenes", type=Path, help="a folder of scenes")
    parser.add_argument("--routes", nargs="+", choices=TITLES, help="default: all, the peer only with --weights")
    parser.add_argument("--weights", type=Path, help="the peer's")
    parser.add_argument("--only", nargs="+", metavar="SCENE", help="the names of the scenes to use")
    args = parser.parse_args()
    routes = args.routes or [route for route in TITLES if route != "peer" or args.weights]
    if "peer" in routes and not args.weights:
        parser.error("the peer needs --weights")
    scenes = [labels.parent for labels in sorted(args.scenes.glob("*/crossings.csv"))]
    if not (scenes := [scene for scene in scenes if not args.only or scene.name in args.only]):
        parser.error(f"there is no such scene with a crossings.csv in {args.scenes}")
    work = harness.new_folder(args.work)
    for route in routes:
        print(f"### {TITLES[route]}\n")
        header = ["Scene", "Detector", "F1", "Pedestrians", "Cyclists", "Wheelchair users", "Wall time"]
        harness.print_table(header, rows(route, scenes, work, args.weights))


if __name__ == "__main__":
    main()
