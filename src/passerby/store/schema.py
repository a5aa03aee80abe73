"""The database's tables, and how tracks are packed into them."""

from collections.abc import Sequence
from itertools import count

import numpy as np

from passerby.track.path import Track

APPLICATION_ID = int.from_bytes(b"PsBy")

MIGRATIONS = (
    """
    CREATE TABLE settings (key TEXT PRIMARY KEY, value TEXT NOT NULL);
    CREATE TABLE recordings (
        id INTEGER PRIMARY KEY, name TEXT NOT NULL, path BLOB NOT NULL, clock TEXT NOT NULL, start REAL NOT NULL,
        duration REAL NOT NULL, fps REAL NOT NULL, width INTEGER NOT NULL, height INTEGER NOT NULL,
        stamp TEXT NOT NULL, UNIQUE (name, clock, start)
    );
    CREATE INDEX recordings_by_path ON recordings (path);
    CREATE TABLE chunks (
        id INTEGER PRIMARY KEY AUTOINCREMENT, clock TEXT NOT NULL, start REAL NOT NULL, end REAL NOT NULL,
        view INTEGER NOT NULL, model TEXT NOT NULL, detector TEXT NOT NULL, kinds INTEGER NOT NULL,
        footage TEXT NOT NULL
    );
    CREATE INDEX chunks_by_time ON chunks (clock, start);
    CREATE TABLE spans (
        chunk INTEGER NOT NULL REFERENCES chunks ON DELETE CASCADE, recording INTEGER NOT NULL REFERENCES recordings,
        start REAL NOT NULL, end REAL NOT NULL
    );
    CREATE INDEX spans_by_chunk ON spans (chunk);
    CREATE INDEX spans_by_recording ON spans (recording);
    CREATE TABLE watched (
        chunk INTEGER NOT NULL REFERENCES chunks ON DELETE CASCADE, start REAL NOT NULL, end REAL NOT NULL
    );
    CREATE INDEX watched_by_chunk ON watched (chunk);
    CREATE TABLE problems (
        chunk INTEGER NOT NULL REFERENCES chunks ON DELETE CASCADE, file TEXT NOT NULL, message TEXT NOT NULL
    );
    CREATE INDEX problems_by_chunk ON problems (chunk);
    CREATE TABLE faults (
        chunk INTEGER NOT NULL REFERENCES chunks ON DELETE CASCADE, start REAL NOT NULL, end REAL NOT NULL,
        cause TEXT NOT NULL
    );
    CREATE INDEX faults_by_chunk ON faults (chunk);
    CREATE TABLE audits (
        chunk INTEGER PRIMARY KEY REFERENCES chunks ON DELETE CASCADE,
        agreed INTEGER NOT NULL, extra INTEGER NOT NULL, missed INTEGER NOT NULL
    );
    CREATE TABLE substitutes (
        model TEXT NOT NULL, clock TEXT NOT NULL, start REAL NOT NULL, substitute TEXT NOT NULL,
        PRIMARY KEY (model, clock, start)
    );
    CREATE TABLE quiet (start REAL NOT NULL, end REAL NOT NULL, PRIMARY KEY (start, end));
    CREATE TABLE tracks (
        chunk INTEGER PRIMARY KEY REFERENCES chunks ON DELETE CASCADE,
        lengths BLOB NOT NULL, times BLOB NOT NULL, boxes BLOB NOT NULL, votes BLOB NOT NULL, appearances BLOB NOT NULL
    )
    """,
)
"""Step `i` takes a database from schema version `i` to `i + 1`."""

IDS_PER_SECOND = 10_000
_ID_LIMIT = 9 * 10**13


def first_id(start: float) -> int:
    """The id of the first track of the chunk that starts at `start`. The others follow on.

    Ids are ticks of the clock, so chunks that do not overlap cannot share one. They have at most the 14 digits that
    any spreadsheet keeps.
    """
    return round(start * IDS_PER_SECOND) % _ID_LIMIT + 1


def pack(tracks: Sequence[Track]) -> tuple[bytes, ...]:
    """One or more tracks as a row of `tracks`. A row for each chunk reads several times faster than one a track."""
    return (
        np.array([len(track.times) for track in tracks], "<i4").tobytes(),
        np.concatenate([track.times for track in tracks], dtype="<f8").tobytes(),
        np.concatenate([track.boxes for track in tracks], dtype="<f4").tobytes(),
        np.array([track.votes for track in tracks], "<f4").tobytes(),
        np.array([track.appearance for track in tracks], "<f4").tobytes(),
    )


def unpack(row: Sequence[bytes], start: float) -> list[Track]:
    """The tracks in a row, for the chunk that starts at `start`. Their arrays are read-only."""
    bounds = [0, *np.frombuffer(row[0], "<i4").cumsum().tolist()]
    times = np.frombuffer(row[1], "<f8").reshape(bounds[-1])
    boxes = np.frombuffer(row[2], "<f4").reshape(bounds[-1], 4)
    votes, appearances = (np.frombuffer(blob, "<f4").reshape(len(bounds) - 1, -1) for blob in row[3:])
    return [
        Track(number, times[first:end], boxes[first:end], vote, appearance)
        for number, first, end, vote, appearance in zip(count(first_id(start)), bounds, bounds[1:], votes, appearances)
    ]
