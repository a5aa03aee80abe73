"""Many whole tracks as a few arrays, which is how rules take them."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, Self

import numpy as np

from passerby.boxes import Array
from passerby.track.path import Track

BUNDLE_POINTS = 60_000
"""About this many sightings fit in a core's cache."""


class Bundle(NamedTuple):
    """Track `i` is rows `rows[i, 0]` up to `rows[i, 1]` of `times` and `boxes`, which may hold others too."""

    times: Array
    boxes: Array
    rows: Array
    ids: Array
    kinds: Array

    @classmethod
    def of(cls, tracks: Sequence[Track]) -> Self:
        """One or more tracks."""
        bounds = np.cumsum([0] + [len(track.times) for track in tracks])
        return cls(
            np.concatenate([track.times for track in tracks], dtype=np.float64),
            np.concatenate([track.boxes for track in tracks], dtype=np.float32),
            np.column_stack([bounds[:-1], bounds[1:]]),
            np.array([track.id for track in tracks]),
            np.concatenate([track.votes for track in tracks]).reshape(len(tracks), -1).argmax(axis=1),
        )


def bundled(tracks: Iterable[Track]) -> Iterator[Bundle]:
    """Any number of tracks, of which only a bundle's worth is held at a time."""
    batch: list[Track] = []
    points = 0
    for track in tracks:
        batch.append(track)
        points += len(track.times)
        if points >= BUNDLE_POINTS:
            yield Bundle.of(batch)
            batch, points = [], 0
    if batch:
        yield Bundle.of(batch)
