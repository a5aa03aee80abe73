"""The three files of the French open-data schema Comptage des mobilités, version 0.2.4."""

import hashlib
import re
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import polars as pl

from passerby.boxes import Array
from passerby.errors import SiteError
from passerby.files import replacing
from passerby.kinds import Kind
from passerby.reporting.periods import DAY, interval_seconds, local_times, seconds_within, within
from passerby.reporting.study import Study
from passerby.reporting.tables import csv_bytes

WHOLE = 0.99
"""An interval with this coverage is one measure. One with less is cut where the watching starts and stops."""

_COLUMNS = {
    "site": "site_id parent_site_id site_name fr_insee_code xlong ylat external_ids infrastructure_type",
    "channel": "channel_id channel_provider_id site_provider_id site_id mobility_type comment "
    "counter_transmission_type publication_transmission_type counter_type direction provider_direction_code "
    "provider_direction_name data_provider_name temporality started_at ended_at last_updated_at time_step "
    "provider_portal_url",
    "measure": "channel_id counter_id start_datetime end_datetime count",
}
_MOBILITY = {Kind.PEDESTRIAN: "PEDESTRIAN", Kind.CYCLIST: "BIKE", Kind.WHEELCHAIR: "UNDEFINED"}
_COMMENTS = {Kind.WHEELCHAIR: "Fauteuils roulants et scooters de mobilité"}
_COMPASS = ("N", "NE", "E", "SE", "S", "SW", "W", "NW")


def export_comptage(study: Study, every: str, to: Path) -> list[Path]:
    """Write site.csv, channel.csv and measure.csv, with a channel for each line, direction and kind."""
    site, length = study.site, interval_seconds(every)
    again = f"and run `passerby report {study.folder} --site FILE`"
    if site.latitude is None or site.longitude is None:
        raise SiteError(f"Comptage files need the site's place; put latitude and longitude in the site file, {again}.")
    if not site.lines:
        raise SiteError(f"Comptage files hold counts across lines; put a line in the site file, {again}.")
    if not all(timeline.dated for timeline in study.timelines):
        raise SiteError(
            "Comptage files need dates, and some footage has none; give its start in the site file, and run it again."
        )
    [timeline], grid = study.timelines, study.grid(length)
    # Sites with no name are likely to have folders of the same name.
    site_id = _id(site.name or f"{study.name} {site.latitude} {site.longitude}")
    began, ended = _texts(np.array([grid.starts[0], grid.ends[-1]]), study)
    permanent = grid.ends[-1] - grid.starts[0] >= 365 * DAY
    crossings = study.crossings.partition_by("line", "direction", "kind", as_dict=True)

    channels, measures = [], []
    for column, kind in enumerate(study.kinds):
        starts, ends, watched = _periods(grid.starts, grid.ends, grid.coverage[:, column], timeline.watched[kind])
        periods = pl.DataFrame({"start_datetime": _texts(starts, study), "end_datetime": _texts(ends, study)})
        for line in site.lines:
            for side, (way, seen) in enumerate(zip(line.direction_names, line.picture_directions, strict=True)):
                channel_id = f"{site_id}-{_id(line.name)}-{seen}-{kind.label}"
                heading = None if line.bearing is None else _COMPASS[round(line.bearing / 45 + 4 * (1 - side)) % 8]
                channels.append(
                    {
                        "channel_id": channel_id,
                        "site_id": site_id,
                        "mobility_type": _MOBILITY[kind],
                        "comment": _COMMENTS.get(kind),
                        "counter_type": "VIDEO SENSOR",
                        "direction": heading,
                        "provider_direction_code": seen,
                        "provider_direction_name": f"{line.name} : {way}",
                        "temporality": "PERMANENT" if permanent else "TEMPORARY",
                        "started_at": began,
                        "ended_at": None if permanent else ended,
                        "time_step": length if length <= DAY else None,
                    }
                )
                times = crossings.get((line.name, way, kind.label), study.crossings.clear())["time"].dt.epoch("ms")
                counts = np.bincount(np.searchsorted(starts[1:], times / 1000, "right"), minlength=len(starts))
                count = pl.when(pl.Series(watched | (counts > 0))).then(pl.Series(counts))
                measures.append(periods.with_columns(channel_id=pl.lit(channel_id), count=count))

    place = {"site_id": site_id, "site_name": study.name, "xlong": site.longitude, "ylat": site.latitude}
    tables = {
        "site": pl.DataFrame([place]).with_columns(pl.col("xlong", "ylat").cast(pl.Decimal(9, 6))),
        "channel": pl.DataFrame(channels, infer_schema_length=None),
        "measure": pl.concat(measures),
    }
    with ExitStack() as drafts:
        for part, table in tables.items():
            full = table.select(each if each in table else pl.lit(None).alias(each) for each in _COLUMNS[part].split())
            drafts.enter_context(replacing(to / f"{part}.csv")).write_bytes(csv_bytes(full))
    return [to / f"{part}.csv" for part in tables]


def _periods(starts: Array, ends: Array, coverage: Array, watched: Array) -> tuple[Array, Array, Array]:
    """The start and end of each measure, and whether it was watched. The schema has no column for coverage."""
    turns = np.column_stack([np.floor(watched[:, 0]), np.ceil(watched[:, 1])])
    # Rounded outwards to whole seconds, neighbours may meet, and are then one.
    apart = turns[1:, 0] > turns[:-1, 1]
    turns = np.concatenate([turns[:1, 0], turns[1:, 0][apart], turns[:-1, 1][apart], turns[-1:, 1]])
    intervals = np.column_stack([starts, ends])
    edges = np.union1d(intervals, turns[within(intervals[coverage < WHOLE], turns)])
    kept = within(intervals, edges[:-1])
    starts, ends = edges[:-1][kept], edges[1:][kept]
    return starts, ends, seconds_within(watched, starts, ends) > 0


def _texts(times: Array, study: Study) -> pl.Series:
    return local_times(times, study.zone).dt.strftime("%Y-%m-%dT%H:%M:%S%:z")


def _id(name: str) -> str:
    """Plain letters and digits that are the same in every export, and differ for different names."""
    plain = re.sub("[^a-z0-9]+", "_", name.lower()).strip("_")
    return plain if plain == name.lower() else f"{plain}_{hashlib.sha256(name.encode()).hexdigest()[:4]}".lstrip("_")
