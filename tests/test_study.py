import sqlite3
from datetime import date, datetime
from itertools import pairwise

import numpy as np
import polars as pl
import pytest
from studies import DAY, GATE, HOUR, MONDAY, SIZE, crosser, save_site, store_tracks, track

from passerby.errors import PasserbyError, SiteError, StoreError
from passerby.kinds import Kind
from passerby.reporting import summaries
from passerby.reporting.averages import Days, busiest_hour
from passerby.reporting.study import Study
from passerby.site import Site
from passerby.store import DATABASE, Store, snapshot
from passerby.track.link import join_chunks

WALKERS = (pl.col("direction") == "right") & (pl.col("kind") == "pedestrian")


def study_of(folder, first=None, last=None, **keys):
    return Study.of(folder, save_site(folder, **keys), first=first, last=last)


def walkers(study, every):
    rows = study.counts(every).filter(WALKERS).select("start", "count", "coverage").rows()
    return [(start.isoformat("T", "minutes"), *rest) for start, *rest in rows]


def hourly(folder, start, days, each=lambda day, hour: 1, **more):
    for day in days:
        times = [start + day * DAY + hour * HOUR + 60 + n for hour in range(24) for n in range(each(day, hour))]
        store_tracks(folder, start + day * DAY, DAY, list(map(crosser, times)), **more)


@pytest.mark.parametrize("points", [50, 700, 60_000])
def test_bulk_reading_gives_the_tracks_that_joining_gives(tmp_path, monkeypatch, points):
    monkeypatch.setattr(snapshot, "BUNDLE_POINTS", points)
    rng = np.random.default_rng(0)
    edges = MONDAY + np.cumsum([0, *rng.choice([2, 9, 40], 40)])
    steps = np.arange(0, 7, 0.2)
    people = [(start + steps, rng.uniform(150, 550)) for start in rng.uniform(edges[0], edges[-1], 90)]
    for first, last in pairwise(edges):
        parts = [((first + 0.5 <= times) & (times < last), times, y) for times, y in people]
        pieces = [track(times[own], 100 + 80 * steps[own], y) for own, times, y in parts if own.any()]
        store_tracks(tmp_path, float(first), float(last - first), pieces)
    with Store.existing(tmp_path) as store:
        stored = sum(len(piece[3]) for piece in store.pieces())
        whole = [each for _, batch in join_chunks(store.pieces(), SIZE) for each in batch]
        found = [
            (number, kind, bundle.times[first:end].tolist(), bundle.boxes[first:end].tolist())
            for bundle in snapshot.Snapshot(store).bundles("")
            for number, kind, (first, end) in zip(bundle.ids, bundle.kinds, bundle.rows, strict=True)
        ]
    assert len(whole) < stored - 10
    assert sorted(found) == sorted((each.id, each.kind, each.times.tolist(), each.boxes.tolist()) for each in whole)


@pytest.mark.parametrize(("start", "total"), [(900, 1), (0, 2)])
def test_a_writer_is_not_locked_out_and_makes_no_false_zero(tmp_path, monkeypatch, start, total):
    store_tracks(tmp_path, MONDAY, 900, [crosser(MONDAY + 9)])
    bundles, pending = snapshot.Snapshot.bundles, [[crosser(MONDAY + start + 9), crosser(MONDAY + start + 19)]]

    def meanwhile(*arguments):
        if pending:
            store_tracks(tmp_path, MONDAY + start, 900, pending.pop())
        return bundles(*arguments)

    monkeypatch.setattr(snapshot.Snapshot, "bundles", meanwhile)
    assert [row[1:] for row in walkers(study_of(tmp_path), "15min")] == [(total, 1)]


def test_damaged_tracks_get_a_sentence(tmp_path):
    store_tracks(tmp_path, MONDAY, 900, [crosser(MONDAY + 9)])
    with sqlite3.connect(tmp_path / DATABASE) as database:
        database.execute("UPDATE tracks SET boxes = substr(boxes, 1, 16)")
    with pytest.raises(StoreError, match="damaged"):
        study_of(tmp_path)


def test_hours_days_weeks_and_months_are_local_over_a_clock_change(tmp_path):
    hourly(tmp_path, datetime.fromisoformat("2024-10-26T00:00+02:00").timestamp(), range(7))
    study = study_of(tmp_path)
    assert [start for start, *_ in walkers(study, "1h")[25:29]] == [
        f"2024-10-27T{time}" for time in ("01:00+02:00", "02:00+02:00", "02:00+01:00", "03:00+01:00")
    ]
    assert walkers(study, "day")[1:3] == [("2024-10-27T00:00+02:00", 25, 1), ("2024-10-28T00:00+01:00", 24, 1)]
    assert [row[:2] for row in walkers(study, "1W")] == [
        ("2024-10-21T00:00+02:00", 49),
        ("2024-10-28T00:00+01:00", 119),
    ]
    assert [row[:2] for row in walkers(study, "1mo")] == [
        ("2024-10-01T00:00+02:00", 145),
        ("2024-11-01T00:00+01:00", 23),
    ]
    assert {study.counts(every)["count"].sum() for every in ("1min", "10 min", "90m", "6 hours")} == {168}


def test_intervals_follow_the_clock_in_a_zone_of_odd_minutes(tmp_path):
    store_tracks(tmp_path, MONDAY, 2 * HOUR)
    assert [row[::2] for row in walkers(study_of(tmp_path, timezone="Asia/Kathmandu"), "1h")] == [
        ("2024-05-06T03:00+05:45", 0.25),
        ("2024-05-06T04:00+05:45", 1),
        ("2024-05-06T05:00+05:45", 0.75),
    ]


@pytest.mark.parametrize("every", ["7min", "0h", "2d", "15", "31d", "soon"])
def test_other_intervals_are_refused(tmp_path, every):
    store_tracks(tmp_path, MONDAY, 60)
    with pytest.raises(PasserbyError, match="divide a day"):
        study_of(tmp_path).counts(every)


def test_a_fast_clock_moves_times_and_coverage_but_not_offsets_or_undated_clips(tmp_path):
    store_tracks(tmp_path, MONDAY, 900, [crosser(MONDAY + 30)])
    store_tracks(tmp_path, 0, 60, [crosser(30)], dated=False)
    study = study_of(tmp_path, clock_ahead_seconds=90)
    [(time, seconds), undated] = study.crossings.select("time", "seconds").rows()
    assert (time.isoformat(), seconds, undated) == ("2024-05-05T23:59:00+02:00", 30, (None, 30))
    assert study.counts().filter(WALKERS).select("count", "coverage").rows() == [(1, 0.1), (0, 0.9), (1, 1)]


def test_days_left_out_are_empty_and_not_zero(tmp_path):
    hourly(tmp_path, MONDAY, range(5), lambda day, _: 1 + day % 2)
    study = study_of(tmp_path, leave_out=[date(2024, 5, 7), ["2024-05-09", "2024-05-09"]])
    assert [row[1:] for row in walkers(study, "1d")] == [(24, 1), (None, 0), (24, 1), (None, 0), (24, 1)]
    assert len(study.crossings) == sum(study.totals.values()) == len(study.paths) == 72
    assert Days.of(study).filled().mean(axis=0).sum() == 24


def test_a_period_includes_its_last_day_and_no_undated_clip(tmp_path):
    hourly(tmp_path, MONDAY, range(4))
    store_tracks(tmp_path, 0, 60, [crosser(30)], dated=False)
    assert [row[1:] for row in walkers(study_of(tmp_path, "2024-05-07", date(2024, 5, 8)), "1d")] == [(24, 1)] * 2
    assert walkers(study_of(tmp_path, "2024-05-09 22:30"), "1h") == [
        ("2024-05-09T22:00+02:00", 0, 0.5),
        ("2024-05-09T23:00+02:00", 1, 1),
    ]
    for period, words in ((("07/05/2024", None), "year first"), (("2024-05-08", "2024-05-07"), "empty")):
        with pytest.raises(PasserbyError, match=words):
            study_of(tmp_path, *period)


def test_a_kind_that_was_not_looked_for_has_no_counts(tmp_path):
    both = [crosser(MONDAY + 5), crosser(MONDAY + 9, Kind.CYCLIST)]
    store_tracks(tmp_path, MONDAY, 900, both, kinds=[Kind.PEDESTRIAN])
    assert study_of(tmp_path).totals == {("gate", "left", "pedestrian"): 0, ("gate", "right", "pedestrian"): 1}
    store_tracks(tmp_path, MONDAY + 900, 900, [crosser(MONDAY + 909, Kind.WHEELCHAIR)])
    counts = study_of(tmp_path).counts().filter(direction="right", kind="wheelchair")
    assert counts.select("count", "coverage").rows() == [(None, 0), (1, 1)]


def test_the_daily_average_is_not_tilted_by_what_was_missed(tmp_path):
    def pattern(day, hour):
        return (6 if hour in (8, 17) else 1) if day % 7 < 5 else hour % 2

    hourly(tmp_path, MONDAY, [0, 1, 2, 3, 4, 5, 6, 7, 8, 13], pattern)
    start = MONDAY + 9 * DAY  # A day of which only the quiet night was watched.
    night = [crosser(start + hour * HOUR + 60) for hour in range(6)]
    store_tracks(tmp_path, start, DAY, night, watched=[(start, start + 6 * HOUR)])
    study = study_of(tmp_path)
    days = Days.of(study)
    assert days.filled().mean(axis=0).sum() == pytest.approx((5 * 34 + 2 * 12) / 7)
    assert days.by_weekday().sum(axis=(1, 2, 3)).tolist() == pytest.approx([34] * 5 + [12] * 2)
    assert days.profile(weekend=False)[8].sum() == 6
    assert busiest_hour(study) == (MONDAY + 7.25 * HOUR, 6)


def test_with_full_coverage_the_daily_average_is_the_total_over_the_days(tmp_path):
    start = datetime.fromisoformat("2024-03-30T00:00+01:00").timestamp()
    store_tracks(tmp_path, start, 71 * HOUR, [crosser(start + 60 + n * 1700) for n in range(150)])
    assert Days.of(study_of(tmp_path)).filled().mean(axis=0).sum() == pytest.approx(50)


def test_a_road_user_makes_one_movement_from_first_line_to_last(tmp_path):
    lines = [{"name": name, "points": [[x, 100], [x, 500]]} for name, x in (("a", 200), ("b", 400), ("c", 600))]
    routes = [(100, 700), (100, 700), (700, 300), (100, 300), (100, 500, 100), (100, 300, 100)]
    steps = np.arange(0, 8.1, 0.1)
    tracks = [
        track(MONDAY + 10 + 20 * n + steps, np.interp(steps, np.linspace(0, 8, len(stops)), stops))
        for n, stops in enumerate(routes)
    ]
    store_tracks(tmp_path, MONDAY, 900, tracks)
    assert summaries.flows(study_of(tmp_path, line=lines)).drop("kind").rows() == [
        ("a", "c", 2),
        ("a", "b", 1),
        ("c", "b", 1),
    ]


def test_dwell_and_occupancy(tmp_path):
    standing = [track(MONDAY + np.linspace(start, end, 9), 200) for start, end in ((100, 190), (145, 325), (810, 1080))]
    store_tracks(tmp_path, MONDAY, 1800, standing, watched=[(MONDAY, MONDAY + 1350)])
    study = study_of(tmp_path, zone=[{"name": "stop", "points": [[100, 200], [300, 200], [300, 400], [100, 400]]}])
    assert summaries.zones(study).rows()[:2] == [
        ("stop", "pedestrian", 3, 180, 243, 0.4, 2),
        ("stop", "cyclist", 0, None, None, 0, 0),
    ]
    rows = pl.concat(summaries.occupancy_parts(study)).filter(kind="pedestrian")
    assert rows.select("entries", "mean_present", "coverage").rows() == [(3, 0.4, 1), (0, 0.4, 0.5)]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('leave_out = ["07/05/2024"]', "year first"),
        ("leave_out = [20240507]", "year first"),
        ("leave_out = [[2024-05-09, 2024-05-07]]", "backwards"),
        ("leave_out = [[2024-05-07, 2024-05-08, 2024-05-09]]", r"\[first, last\] pairs"),
        ('clock_ahead_seconds = "2 min"', "such as 95"),
        ("clock_ahead_seconds = nan", "such as 95"),
    ],
)
def test_wrong_corrections_to_the_calendar_are_explained(tmp_path, text, words):
    (tmp_path / "site.toml").write_text(text)
    with pytest.raises(SiteError, match=words):
        Site.load(tmp_path / "site.toml")


def test_one_day_to_leave_out_needs_no_brackets():
    assert Site(leave_out=date(2024, 5, 7), line=[GATE]).leave_out == ((date(2024, 5, 7),) * 2,)
