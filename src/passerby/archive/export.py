"""Export what an output folder holds."""

from pathlib import Path

from passerby.errors import PasserbyError
from passerby.files import Location
from passerby.reporting.exports.mot import export_mot
from passerby.store import Store
from passerby.track.link import join_chunks


def export(folder: Location, *, format: str, to: Location) -> list[Path]:
    """Write the stored tracks into the folder `to`, and return the files. The one format is "mot"."""
    if format != "mot":
        raise PasserbyError(f"There is no export format called {format!r}; use mot.")
    with Store.existing(Path(folder)) as store:
        return export_mot(store, join_chunks(store.pieces(), store.size or (0, 0)), Path(to))
