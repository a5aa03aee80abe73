"""Bring everything that an output folder shows up to date with its stored tracks."""

from collections.abc import Sequence
from pathlib import Path

from passerby.files import Location
from passerby.reporting.periods import Moment
from passerby.reporting.study import EVERY, Study
from passerby.reporting.tables import write_csv_files
from passerby.site import Site
from passerby.store import Store


def write_outputs(
    folder: Path,
    store: Store,
    site: Site,
    *,
    problems: Sequence[str] | None = None,
    every: str = EVERY,
    first: Moment | None = None,
    last: Moment | None = None,
    weather: Location | None = None,
) -> Study:
    """Count the stored tracks with `site`, and write the tables and the report."""
    study = Study(store, site, first=first, last=last)
    write_csv_files(study, every)
    return study
