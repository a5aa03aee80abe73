from datetime import datetime

import pytest
from crossers import GATE, crosser, recording, store_run

import passerby
from passerby.errors import LabelError
from passerby.kinds import Kind
from passerby.reporting.hand_count import Agreement
from passerby.site import Line, Site

SHEET = """start,end,direction,kind,count
2024-05-06 08:00,2024-05-06 08:15,right,cyclist,3
2024-05-06 08:00,2024-05-06 08:15,right,pedestrian,1
2024-05-06 08:15,2024-05-06 08:30,right,cyclist,0
2024-05-06 08:15,2024-05-06 08:30,right,pedestrian,0
"""
PEOPLE = [(60, "right", "cyclist"), (899, "right", "cyclist"), (901, "right", "cyclist"), (99, "right"), (9, "left")]
EXPECTED = {"cyclist": Agreement(2, 3, 3, 2), "pedestrian": Agreement(2, 1, 1, 0)}


@pytest.fixture
def checked(tmp_path):
    def checked(sheet, start="2024-05-06T08:00+02:00", seconds=2000, kinds=tuple(Kind), **site):
        origin = start and datetime.fromisoformat(start).timestamp()
        tracks = [crosser((origin or 0) + time, *rest) for time, *rest in PEOPLE]
        site = Site(timezone="Europe/Paris", line=[Line(name="gate", points=GATE)], **site)
        store_run(tmp_path, site, {recording("a.mp4", origin, seconds): tracks}, kinds=kinds)
        (tmp_path / "hand.csv").write_text(sheet, encoding="utf-8")
        return passerby.check(tmp_path, tmp_path / "hand.csv")

    return checked


def test_errors_that_cancel_in_the_total_show_by_interval(checked, tmp_path):
    result = checked(SHEET)
    assert (result.by_kind, result.notes) == (EXPECTED, ())
    for period in ({}, {"first": "2024-05-06T08:15"}):  # Which changes the tables, but not what was checked.
        kept = passerby.report(tmp_path, **period).sites[0].contents.trust.check
        assert (kept.rows[-1], kept.notes) == (("all", "2", "4", "4", "+0.0%", "50.0%"), ())


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeffCount by the bridge\n\n" + SHEET.upper().replace(",", ";").replace("\n", "\r\n;;;;\r\n"),
        SHEET.replace("2024-05-06", "06/05/2024"),
        SHEET.replace("2024-05-06", "5/6/24").replace(",right", " AM,right"),
        SHEET.replace("2024-05-06", "Mon 6 May 2024"),
        SHEET.replace("2024-05-06 08", "2024-05-06T06").replace(",2024", "Z,2024").replace(",right", "Z,right"),
        SHEET.replace("2024-05-06 ", "") + "Total,,,,4",
        SHEET + "2024-05-06 08:00,2024-05-06 08:15,right,total,4",
        "Date;Time;Direction;Cyclists;Pedestrians;Total\n06.05.2024;08:00-08:15;right;3;1;4\n;08:15-08:30;right;0;0;0",
        "from,direction,bikes,pedestrians\n8h00,right,3.0,1\n8h15,right,0,0",
    ],
)
def test_hand_counts_as_people_save_them(checked, saved):
    assert checked(saved).by_kind == EXPECTED


def test_a_sheet_need_not_tell_kinds_or_directions_apart(checked):
    assert checked("start,end,count\n08:00,08:30,4").by_kind == {"all": Agreement(1, 4, 5, 1)}


def test_the_recorders_clock_error_applies(checked):
    assert checked(SHEET, start="2024-05-06T08:05+02:00", clock_ahead_seconds=300).by_kind == EXPECTED


def test_an_undated_video_takes_offsets(checked):
    sheet = SHEET.replace("2024-05-06 08:00", "0:00:00").replace("2024-05-06 08:", "0:").replace("5,", "5:00,")
    assert checked(sheet.replace("30,", "30:00,"), start=None, seconds=1000).by_kind == EXPECTED
    with pytest.raises(LabelError, match="hours, minutes and seconds"):
        checked("start,end,count\n00:00,00:15,4", start=None)


def test_what_was_not_watched_is_named_and_not_scored(checked):
    result = checked(SHEET, seconds=1500, kinds=[Kind.CYCLIST])
    assert result.by_kind == {"cyclist": Agreement(1, 3, 2, 1)}
    assert [note.split(": ")[1] for note in result.notes] == ["'2024-05-06 08:15 to 08:30'.", "'pedestrian'."]


def test_the_hour_that_comes_twice_needs_both_rows_or_an_offset(checked):
    run = {"start": "2024-10-27T02:00+02:00", "seconds": 7200}
    sheet = "start,end,count\n02:00,03:00,5\n"
    with pytest.raises(LabelError, match="twice that night"):
        checked(sheet, **run)
    twice = checked("start,end,count\n02:00,02:30,5\n02:30,02:00,0\n02:00,02:30,0\n02:30,03:00,0", **run)
    assert [each.counted for each in twice.intervals] == [5, 0, 0, 0]


@pytest.mark.parametrize(
    ("sheet", "message"),
    [
        (SHEET.replace("cyclist", "horse"), "Line 2 .* 'horse' as its kind"),
        (SHEET.replace("right", "north"), "'north' as its direction; use one of 'left', 'right'"),
        (SHEET.replace(",3", ",-3"), "0 or more"),
        (SHEET.replace(",3", ",2.5"), "whole number"),
        (SHEET.replace("08:30", "08:10"), "Line 4 .* after its start"),
        (SHEET + SHEET.splitlines()[1], "Lines 2 and 6 .* the same time"),
        (SHEET.replace("2024-05-06", "03/04/2024"), "the day or the month first"),
        (SHEET.replace("05-06", "05-07"), "Nothing .* 2024-05-07 08:00 to 08:15 was not watched"),
        ("start,count\n08:00,1", "the time at which the interval ends"),
        ("start,count\n2024-05-06 08:00-09:00,1", "column named 'end'"),
        ("start,count", "no counts"),
    ],
)
def test_a_bad_sheet_names_the_cause(checked, sheet, message):
    with pytest.raises(LabelError, match=message):
        checked(sheet)
