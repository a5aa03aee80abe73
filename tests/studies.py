"""Output folders with made-up tracks, seen by a camera whose perspective is known."""

from datetime import datetime
from pathlib import Path

import numpy as np

from passerby.boxes import clip
from passerby.kinds import COUNTED, Kind
from passerby.site import Site
from passerby.store import DATABASE, Store
from passerby.track.path import Track
from passerby.video.recording import Chunk, Recording, Span

SIZE = (800, 600)
GATE = {"name": "gate", "points": [[400, 100], [400, 600]]}
MONDAY = datetime.fromisoformat("2024-05-06T00:00+02:00").timestamp()
HOUR, DAY = 3600, 86400


def seen_at(x, y, z=0.0):
    """The pixel of a point in metres, for a pinhole camera 6 m above the origin that looks along y and 25° down."""
    cos, sin = np.cos(np.radians(25)), np.sin(np.radians(25))
    depth = y * cos + (6 - z) * sin
    return 400 + 700 * x / depth, 300 + 700 * ((6 - z) * cos - y * sin) / depth


CORNERS = np.array([(-3, 9), (3, 8.5), (4, 16), (-2.5, 15)], float)
GROUND = {
    "points": [list(map(float, seen_at(*corner))) for corner in CORNERS],
    "metres": [float(np.linalg.norm(CORNERS[a] - CORNERS[b])) for a, b in ((0, 1), (1, 2), (2, 3), (3, 0), (0, 2))],
}


def track(times, x, y=300, kind=Kind.PEDESTRIAN, height=100):
    """Someone whose feet are at these pixels."""
    times, x, y, height = np.broadcast_arrays(np.asarray(times, float), x, y, height)
    boxes = np.column_stack([x - height / 5, y - height, x + height / 5, y]).astype(np.float32)
    return Track(0, times, clip(boxes, SIZE), np.eye(len(Kind), dtype=np.float32)[kind], np.ones(12, np.float32))


def crosser(time, kind=Kind.PEDESTRIAN):
    """Someone who crosses `GATE` to the right."""
    return track([time - 0.5, time + 0.5], [300, 500], kind=kind)


def store_tracks(folder, start, seconds, tracks=(), *, name=None, dated=True, kinds=COUNTED, watched=None, problems=()):
    """Add one video, as one chunk."""
    name = name or f"{start:.0f}.mp4"
    video = Recording(Path(name), name, "" if dated else name, start, seconds, 10.0, SIZE)
    seen = [(start, video.end)] if watched is None else watched
    with Store(folder / DATABASE) as store:
        store._rows("PRAGMA synchronous = OFF")
        chunk = Chunk((Span(video, start, video.end),))
        store.add(chunk, tracks, seen, problems, model="m", detector="student", kinds=kinds)


def save_site(folder, **keys):
    site = Site.model_validate({"timezone": "Europe/Paris", "line": [GATE], **keys})
    with Store(folder / DATABASE) as store:
        store.save_site(site)
    return site
