"""How soon the editor answers a moved line, on a made-up day of a crowded street, beside a recount from the database.

python benchmarks/editor.py --work FOLDER
"""

import time
from pathlib import Path

import httpx
import numpy as np
from harness import arguments, new_folder, print_table

from passerby.editor.local import draw
from passerby.kinds import Kind
from passerby.reporting.study import Study
from passerby.site import Site
from passerby.store import DATABASE, Store
from passerby.track.path import Track
from passerby.video.recording import UTC_CLOCK, Chunk, Recording, Span

SIZE, MIDNIGHT, CHUNK_SECONDS = (768, 576), 1_714_953_600.0, 900
TRACKS_A_CHUNK, SIGHTINGS = 300, 130
MOVES = 20


def passer(start: float, rng: np.random.Generator) -> Track:
    x = np.linspace(20, SIZE[0] - 20, SIGHTINGS)[:: rng.choice([-1, 1])] + rng.normal(0, 1, SIGHTINGS)
    y = np.linspace(*rng.uniform(150, 550, 2), SIGHTINGS) + rng.normal(0, 1, SIGHTINGS)
    boxes = np.column_stack([x - 15, y - 80, x + 15, y]).astype(np.float32)
    votes = np.eye(len(Kind), dtype=np.float32)[int(rng.random() < 0.2)]
    return Track(0, start + np.arange(SIGHTINGS) / 10, boxes, votes, rng.random(8, np.float32))


def fill(folder: Path) -> int:
    rng, starts = np.random.default_rng(0), MIDNIGHT + np.arange(0, 86_400, CHUNK_SECONDS)
    with Store(folder / DATABASE) as store:
        for start in starts.tolist():
            video = Recording(folder / f"{start}.mp4", f"{start}.mp4", UTC_CLOCK, start, CHUNK_SECONDS, 10, SIZE)
            tracks = [passer(start + at, rng) for at in rng.uniform(0, CHUNK_SECONDS - SIGHTINGS / 10, TRACKS_A_CHUNK)]
            chunk = Chunk((Span(video, start, video.end),))
            store.add(chunk, tracks, [(start, video.end)], [], model="", detector="custom")
    return len(starts) * TRACKS_A_CHUNK


def main() -> None:
    folder = new_folder(arguments(__doc__).parse_args().work)
    tracks, rows = fill(folder), []

    def timed(name, action, times=1):
        spent = []
        for number in range(times):
            wall, cpu = time.perf_counter(), time.process_time()
            result = action(number)
            spent.append((time.perf_counter() - wall, time.process_time() - cpu))
        rows.append((name, *(f"{value:.3f}" for value in (*np.median(spent, axis=0), max(spent)[0]))))
        return result

    def line(number):
        return {"name": "gate", "points": [[300 + 5 * number, 100], [380, 576]]}

    with draw(folder) as page, httpx.Client(base_url=page.url, trust_env=False, timeout=300) as client:
        client.headers["X-Requested-With"] = "passerby"
        loaded = timed("Load the page's tracks", lambda _: client.get("paths").json())
        client.post("counts", json=[line(-1)])  # Loads the kernel.
        [counts] = timed("Move a line", lambda number: client.post("counts", json=[line(number)]).json(), MOVES)
    totals = timed("Recount from the database", lambda _: Study.of(folder, Site(line=[line(MOVES - 1)])).totals)
    assert loaded["seconds"] == 86_400 and [n for way in counts for n in way.values()] == list(totals.values())
    print(f"{tracks:,} tracks, {tracks * SIGHTINGS:,} sightings and {sum(totals.values()):,} crossings\n")
    print_table(("Step", "Median s", "Median CPU s", "Slowest s"), rows)


if __name__ == "__main__":
    main()
