"""Make and search small folders of recordings."""

from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np
from clips import write_clip

from passerby.archive.timeline import find_footage
from passerby.site import Site

BERLIN = ZoneInfo("Europe/Berlin")
EIGHT = datetime(2024, 5, 6, 8, tzinfo=BERLIN).timestamp()


def clip(path, seconds=10, *, fps=10, view=0, size=(64, 48), mark=0):
    """A still view of random blocks, the same at any size. `mark` changes a corner, and so the file's bytes."""
    blocks = np.random.default_rng(view).integers(0, 256, (6, 8, 3), np.uint8)
    blocks[0, 0] = mark
    picture = blocks[np.arange(size[1]) * 6 // size[1]][:, np.arange(size[0]) * 8 // size[0]]
    return write_clip(path, [np.ascontiguousarray(picture)] * round(seconds * fps), fps)


def find(*paths, site=None, **options):
    return find_footage(paths, Site(timezone=BERLIN.key, **site or {}), **options)


def names(footage):
    return [recording.name for recording in footage.recordings]


def offsets(spans):
    return [(round(span.start - EIGHT, 3), round(span.end - EIGHT, 3)) for span in spans]
