"""HOTA after `learn`, on every scene whose gt.txt holds everyone, beside the peer looking at every frame.

python benchmarks/tracking.py SCENES --work FOLDER [--weights FOLDER]
"""

import subprocess
from pathlib import Path

import harness
import numpy as np

import passerby

SCENES = ("pets09", "tud-campus", "mot16-09")


def hota(scene: Path, tracks: Path) -> float:
    [path] = tracks.glob("*.txt")
    return float(subprocess.check_output([*harness.script("hota.py"), scene / "gt.txt", path]))


def scores(scene: Path, out: Path, weights: Path | None) -> list[float]:
    for verb in ("learn", "run"):
        harness.timed(*harness.command(verb, scene, out))
    passerby.export(out, format="mot", to=out / "mot")
    if weights:
        options = "--site", scene / "site.toml", "--weights", weights, "--out", out / "peer", "--mot"
        harness.timed(*harness.script("peer.py"), scene / "video", *options)
    return [hota(scene, out / "mot"), hota(scene, out / "peer") if weights else np.nan]


def main() -> None:
    parser = harness.arguments(__doc__)
    parser.add_argument("scenes", type=Path, help="a folder of scenes")
    parser.add_argument("--weights", type=Path, help="the peer's")
    args = parser.parse_args()
    work = harness.new_folder(args.work)
    found = np.array([scores(args.scenes / name, work / name, args.weights) for name in SCENES])
    names = [f"`{name}` ({harness.summary(work / name)['detector']})" for name in SCENES]
    rows = zip([*names, "**Mean**"], [*found, found.mean(axis=0)], strict=True)
    harness.print_table(["Scene", "Passerby", "Peer"], ([name, *(f"{each:.1f}" for each in row)] for name, row in rows))


if __name__ == "__main__":
    main()
