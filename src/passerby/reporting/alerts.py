"""The table of the alerts that a site's rules raise on stored tracks."""

from bisect import bisect_right
from collections.abc import Sequence
from functools import partial

import numpy as np
import polars as pl

from passerby.boxes import Array
from passerby.kinds import Kind
from passerby.reporting.periods import DAY
from passerby.reporting.study import Study
from passerby.rules.alerts import Alerts
from passerby.rules.recorded import ALERT, find_alerts
from passerby.rules.stays import Stay
from passerby.store import Store
from passerby.store.schema import first_id
from passerby.store.snapshot import Snapshot

ALERTS = "alerts.csv"


class _Tracks(Snapshot):
    def appearance(self, clock: str, stay: Stay) -> Array | None:
        """Bundles have none, and few stays need one."""
        chunks = self._by_clock[clock]
        chunk, _, start, _ = chunks[bisect_right(chunks, stay.track, key=lambda chunk: first_id(chunk[2])) - 1]
        return next((each.appearance for each in self._store._tracks(chunk, start) if each.id == stay.track), None)


def alerts(study: Study, store: Store) -> pl.DataFrame:
    """The rows of alerts.csv. `zone` may name a line, which has a `direction` and no duration."""
    zones, lines = [zone for zone in study.site.zones if zone.alert], [line for line in study.site.lines if line.alert]
    parts = [_frame(np.empty(0, ALERT), 0, 0.0)]
    if zones or lines:
        tracks = _Tracks(store)
        for number, timeline in enumerate(study.timelines):
            clock, ahead = timeline.clock, timeline.ahead
            rules = Alerts(study.site, study.size, dated=timeline.dated, appearance=partial(tracks.appearance, clock))
            bundles = tracks.bundles(clock, study.window.start + ahead - DAY, study.window.end + ahead + DAY)
            true = (bundle._replace(times=bundle.times - ahead) if ahead else bundle for bundle in bundles)
            parts.append(_frame(find_alerts(true, rules, study.size), number, ahead))
    ways = [None] * 2 * len(zones) + [way for line in lines for way in line.direction_names]
    return study.located(pl.concat(parts)).select(
        "time",
        "file",
        "seconds",
        _named("zone", [zone.name for zone in zones] + [line.name for line in lines], pl.col("place")),
        _named("kind", [kind.label for kind in Kind], pl.col("kind")),
        "track",
        "duration",
        _named("direction", ways, 2 * pl.col("place") + pl.col("way").clip(0)),
    )


def _frame(found: Array, timeline: int, ahead: float) -> pl.DataFrame:
    table = pl.DataFrame({name: found[name].copy() for name in ALERT.names or ()})
    duration = (pl.col("end") - pl.col("start")).round(3)
    return table.with_columns(timeline=pl.lit(timeline), at=pl.col("start") + ahead, duration=duration)


def _named(column: str, names: Sequence[str | None], positions: pl.Expr) -> pl.Expr:
    return pl.lit(pl.Series(names, dtype=pl.String)).gather(positions).alias(column)
