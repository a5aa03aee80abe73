"""Runs that are killed, folders of very many files, and a year of stored tracks. For Linux.

    python benchmarks/resilience.py ARCHIVE --work FOLDER [--parts kills listing recount]

ARCHIVE holds `video`, `site.toml` and `crossings.csv`. The listed files are hard links to copies of its first video,
so their headers come from the page cache. The recount's tracks are made up.
"""

import math
import os
import random
import re
import shutil
import subprocess
import time
from concurrent.futures import ProcessPoolExecutor
from datetime import UTC, datetime, timedelta
from multiprocessing import get_context
from pathlib import Path

import harness
import numpy as np

import passerby
from passerby.archive.chunks import CHUNK_SECONDS
from passerby.reporting.tables import write_tables
from passerby.store import DATABASE, Store
from passerby.track.appearance import LENGTH
from passerby.track.link import join_chunks
from passerby.track.path import Track
from passerby.video.recording import UTC_CLOCK, Chunk, Recording, Span

BEGINNING = datetime(2024, 1, 1, tzinfo=UTC)
LINKS_A_FILE = 50_000
"""File systems allow only so many."""
SIZE, POINTS, TRACKS_A_CHUNK = (640, 360), 50, 19
"""Two million tracks then take a year."""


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


def recount(args, work: Path) -> list[str]:
    folder = work / "year"
    x = np.linspace(20, SIZE[0] - 40, POINTS, dtype=np.float32)
    boxes = np.stack([x, np.full_like(x, 200), x + 20, np.full_like(x, 260)], axis=1)
    votes, appearance = np.eye(len(passerby.Kind), dtype=np.float32), np.ones(LENGTH, np.float32)
    times = np.arange(TRACKS_A_CHUNK)[:, None] * CHUNK_SECONDS / TRACKS_A_CHUNK + np.arange(POINTS) / 10
    with Store(folder / DATABASE) as store:
        store._rows("PRAGMA synchronous = OFF")  # Filling the database is not what is measured.
        for number, first in enumerate(range(0, args.tracks, TRACKS_A_CHUNK)):
            start = BEGINNING.timestamp() + number * CHUNK_SECONDS
            video = Recording(folder / f"{number}.mp4", f"{number}.mp4", UTC_CLOCK, start, CHUNK_SECONDS, 10, SIZE)
            tracks = [
                Track(n, start + times[n], boxes[:: (-1) ** n], votes[n % 5 // 4], appearance)
                for n in range(min(TRACKS_A_CHUNK, args.tracks - first))
            ]
            chunk = Chunk((Span(video, start, video.end),))
            store.add(chunk, tracks, [(start, video.end)], [], model="", detector="custom")
    with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
        crossings, seconds, peak = fresh.submit(count_again, folder).result()
    stored = (folder / DATABASE).stat().st_size
    shutil.rmtree(folder)
    return [
        f"Recounting {args.tracks:,} tracks of {POINTS} boxes ({(number + 1) * CHUNK_SECONDS / 86400:.0f} days, "
        f"{stored / 1e9:.2f} GB stored)",
        f"{crossings:,} crossings in {seconds:.1f} s, imports aside, and {peak / 1e9:.2f} GB of memory",
    ]


def count_again(folder: Path) -> tuple[int, float, int]:
    site = passerby.Site(timezone="Europe/Paris").with_lines([(SIZE[0] / 2, 0, SIZE[0] / 2, SIZE[1])])
    began = time.perf_counter()
    with Store.existing(folder) as store:
        totals = write_tables(folder, store, site, join_chunks(store.pieces(), SIZE))
    seconds = time.perf_counter() - began
    peak = re.search(r"VmHWM:\s*(\d+) kB", Path("/proc/self/status").read_text())[1]
    return sum(totals.values()), seconds, int(peak) * 1024


def main() -> None:
    parts = {part.__name__: part for part in (kills, listing, recount)}
    parser = harness.arguments(__doc__)
    parser.add_argument("archive", type=Path)
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--kills", type=int, default=20)
    parser.add_argument("--within", type=float, default=0.4, help="a kill comes within this share of an unbroken run")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--files", type=int, default=100_000)
    parser.add_argument("--tracks", type=int, default=2_000_000)
    args = parser.parse_args()
    work = harness.new_folder(args.work)
    harness.print_table(["Trial", "Result"], (parts[name](args, work) for name in args.parts))


if __name__ == "__main__":
    main()
