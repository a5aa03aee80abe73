"""Output folders in which people cross a line at chosen times."""

from pathlib import Path

import numpy as np

from passerby.kinds import Kind
from passerby.store import DATABASE, Store
from passerby.track.path import Track
from passerby.video.recording import Chunk, Recording, Span

GATE = ((400, 100), (400, 500))
SIZE = 800, 600


def crosser(time, direction="right", kind="pedestrian", x=400):
    """Someone whose feet pass `x` at this time."""
    seconds = np.linspace(-0.9, 0.9, 10)
    feet = x + seconds * (100 if direction == "right" else -100)
    boxes = np.column_stack([feet - 15, np.full(10, 220), feet + 15, np.full(10, 300)]).astype(np.float32)
    return Track(0, time + seconds, boxes, np.eye(len(Kind))[Kind[kind.upper()]], np.zeros(1))


def recording(name, start=None, seconds=100.0):
    """A video that is not on the disk, and is undated unless it has a start."""
    return Recording(Path(name), name, name if start is None else "", start or 0.0, seconds, 25.0, SIZE)


def store_run(folder, site, footage, **options):
    """Store each video of `footage`, watched throughout, with its tracks."""
    with Store(folder / DATABASE) as store:
        store.save_site(site)
        for video, tracks in footage.items():
            chunk = Chunk((Span(video, video.start, video.end),))
            store.add(chunk, tracks, [(video.start, video.end)], [], model="m", detector="d", **options)
    return folder
