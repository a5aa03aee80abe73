"""The table of the alerts that a site's rules raise on stored tracks."""

from collections.abc import Iterator

import polars as pl

from passerby.reporting.study import Study
from passerby.rules.alerts import find_alerts
from passerby.store import Store
from passerby.track.link import join_chunks
from passerby.track.path import Track

ALERTS = "alerts.csv"
_SCHEMA = {
    "timeline": pl.Int64,
    "at": pl.Float64,
    "zone": pl.String,
    "kind": pl.String,
    "track": pl.Int64,
    "duration": pl.Float64,
    "direction": pl.String,
}


def alerts(study: Study, store: Store) -> pl.DataFrame:
    """The rows of alerts.csv. `zone` may name a line, which has a `direction` and no duration."""
    site, rows = study.site, []

    def tracks(clock: str, ahead: float) -> Iterator[Track]:
        for _, batch in join_chunks(store.pieces((clock, -float("inf"), float("inf"))), study.size):
            for track in batch:
                yield Track(track.id, track.times - ahead, track.boxes, track.votes, track.appearance)

    for number, timeline in enumerate(study.timelines if any(r.alert for r in (*site.zones, *site.lines)) else ()):
        for stay in find_alerts(tracks(timeline.clock, timeline.ahead), site, study.size, dated=timeline.dated):
            assert stay.kind is not None
            at, seconds = stay.start + timeline.ahead, round(stay.end - stay.start, 3)
            rows.append((number, at, stay.place, stay.kind.label, stay.track, seconds, stay.direction))
    table = study.located(pl.DataFrame(rows, _SCHEMA, orient="row"))
    return table.select("time", "file", "seconds", "zone", "kind", "track", "duration", "direction")
