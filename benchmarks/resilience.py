"""Runs that are killed, and folders of very many files. For Linux.

    python benchmarks/resilience.py ARCHIVE --work FOLDER [--parts kills listing]

ARCHIVE holds `video`, `site.toml` and `crossings.csv`. The listed files are hard links to copies of its first video,
so their headers come from the page cache.
"""

import math
import os
import random
import shutil
import subprocess
from datetime import UTC, datetime, timedelta
from pathlib import Path

import harness

import passerby
from passerby.store import DATABASE, Store

BEGINNING = datetime(2024, 1, 1, tzinfo=UTC)
LINKS_A_FILE = 50_000
"""File systems allow only so many."""


def kills(args, work: Path) -> list[str]:
    """Each run carries on from the last and is killed. One that finishes first is compared, and all begins again."""
    archive, learned = args.archive, work / "learned"
    harness.timed(*harness.command("learn", archive, learned))
    whole = shutil.copytree(learned, work / "unbroken")
    seconds = harness.timed(*harness.command("run", archive, whole)).seconds
    rng, killed, outs, advanced = random.Random(args.seed), 0, [], 0
    while killed < args.kills:
        outs.append(out := shutil.copytree(learned, work / f"killed-{len(outs)}"))
        stored = 0
        while killed < args.kills:
            run = subprocess.Popen(
                harness.command("run", archive, out), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
            )
            try:
                if run.wait(rng.uniform(0, seconds * args.within)):
                    raise SystemExit(f"A run into {out} failed after a kill.")
                break
            except subprocess.TimeoutExpired:
                run.kill()
                run.wait()
            killed += 1
            # Opening a copy leaves any unfinished transaction for the next run to deal with.
            with Store(shutil.copytree(out, work / "seen") / DATABASE) as store:
                before, stored = stored, len(store.spans())
            shutil.rmtree(work / "seen")
            advanced += stored > before
        else:
            harness.timed(*harness.command("run", archive, out))
    expected = (whole / "crossings.csv").read_bytes()
    same = sum((out / "crossings.csv").read_bytes() == expected for out in outs)
    return [
        f"{killed} kills at random moments, {advanced} of them after new chunks were stored",
        f"{same} of {len(outs)} finished folders have the unbroken run's {len(expected.splitlines()) - 1:,} crossings, "
        "byte for byte",
    ]


def listing(args, work: Path) -> list[str]:
    source = harness.videos(args.archive)[0]
    step = timedelta(seconds=math.ceil(passerby.preview(source, out=work / "none")[0].seconds))
    for number in range(args.files):
        if number % LINKS_A_FILE == 0:
            original = shutil.copyfile(source, work / f"original-{number}")
        path = work / "many" / f"{BEGINNING + number * step:%Y-%m-%d/%Y-%m-%d_%H-%M-%S}{source.suffix}"
        path.parent.mkdir(parents=True, exist_ok=True)
        os.link(original, path)
    options = "--site", args.archive / "site.toml", "--out", work / "none", "--dry-run"
    timing = harness.timed(*harness.PASSERBY, "run", work / "many", *options)
    shutil.rmtree(work / "many")
    return [f"Listing and ordering {args.files:,} files, with `--dry-run`", f"{timing.seconds:.1f} s"]


def main() -> None:
    parts = {part.__name__: part for part in (kills, listing)}
    parser = harness.arguments(__doc__)
    parser.add_argument("archive", type=Path)
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--kills", type=int, default=20)
    parser.add_argument("--within", type=float, default=0.4, help="a kill comes within this share of an unbroken run")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--files", type=int, default=100_000)
    args = parser.parse_args()
    work = harness.new_folder(args.work)
    harness.print_table(["Trial", "Result"], (parts[name](args, work) for name in args.parts))


if __name__ == "__main__":
    main()
