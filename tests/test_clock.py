from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from passerby.video.clock import named_start

BERLIN = ZoneInfo("Europe/Berlin")
NEW_YORK = ZoneInfo("America/New_York")


def instants(stem, zone=BERLIN):
    return [datetime.fromtimestamp(each, UTC).replace(tzinfo=None) for each in named_start(stem, zone).instants]


@pytest.mark.parametrize(
    ("stem", "utc"),
    [
        ("2024-05-06_08-00-01", "2024-05-06 06:00:01"),
        ("20240506080001", "2024-05-06 06:00:01"),
        ("20240506_080001", "2024-05-06 06:00:01"),
        ("2024-05-06T08.00.01", "2024-05-06 06:00:01"),
        ("2024.05.06 - 08:00:01", "2024-05-06 06:00:01"),
        ("2024_05_06_08_00_01_002", "2024-05-06 06:00:01"),
        ("2024-05-06_08h15m30s", "2024-05-06 06:15:30"),
        ("2024-01-06_08-15", "2024-01-06 07:15"),
        ("20240506_0815-0900", "2024-05-06 06:15"),
        ("2024-05-06_08-15_01", "2024-05-06 06:15"),
        ("2024-05-06_08-00-01.25", "2024-05-06 06:00:01.25"),
        ("20240506080001250", "2024-05-06 06:00:01.25"),
        ("Recording 2024-05-06 at 8.15.30\u202fPM", "2024-05-06 18:15:30"),
        ("2024-05-06 12.15.30am", "2024-05-05 22:15:30"),
        ("20240506T080001Z", "2024-05-06 08:00:01"),
        ("2024-05-06_08-00-01_UTC", "2024-05-06 08:00:01"),
        ("2024-05-06_08-00-01 UTC+3", "2024-05-06 05:00:01"),
        ("2024-05-06_08-00-01 GMT-0300", "2024-05-06 11:00:01"),
        ("2024-05-06T08:00:01+05:30", "2024-05-06 02:30:01"),
        ("2024-05-06T08-00-01-0500", "2024-05-06 13:00:01"),
        ("2024-05-06_08-00-01-0500", "2024-05-06 06:00:01"),
        ("2024-05-06T08-00-01-09-00-01", "2024-05-06 06:00:01"),
        ("20240506T080001-090001", "2024-05-06 06:00:01"),
        ("2024-05-06_08-00-01Zone2", "2024-05-06 06:00:01"),
        ("2024-05-06_08-00-01_ambleside", "2024-05-06 06:00:01"),
        ("20240506080001x264", "2024-05-06 06:00:01"),
        ("OTCamera19_FR20_2023-05-24_11-45-00", "2023-05-24 09:45"),
        ("07-20240506081530", "2024-05-06 06:15:30"),
        ("2011-20240506081530", "2024-05-06 06:15:30"),
        ("Gate_ch3_main_20241001100001_20241001110001", "2024-10-01 08:00:01"),
        ("RecM01_20201222_075939_080140_6D28808_1A468F9", "2020-12-22 06:59:39"),
        ("RecS02_DST20230426_145918_150032", "2023-04-26 12:59:18"),
        ("20210712_141048_5E30", "2021-07-12 12:10:48"),
    ],
)
def test_start_is_read(stem, utc):
    assert instants(stem) == [datetime.fromisoformat(utc)]


@pytest.mark.parametrize(
    "stem",
    [
        "clip",
        "GX010001",
        "2024-05-06",
        "2024-05-06_08",
        "2024-05-06_2024-05-07",
        "20240506_20240507",
        "2024-05-06_1920x1080",
        "2024-05-06_0720p",
        "2024-02-30_08-00-00",
        "2024-05-06_25-00-00",
        "2024-05-06_08-00-75",
        "920240506080000",
        "1714982400",
        "Front Door - 2-9-2020, 11.21.12pm",
    ],
)
def test_no_time_is_invented(stem):
    assert named_start(stem, BERLIN) is None


def test_the_repeated_hour_has_two_readings_unless_an_offset_settles_it():
    assert instants("2024-10-27_02-30-00") == [datetime(2024, 10, 27, 0, 30), datetime(2024, 10, 27, 1, 30)]
    assert instants("2024-10-27_02-30-00+0100") == [datetime(2024, 10, 27, 1, 30)]
    assert instants("2024-11-03_01-30-00-0500", NEW_YORK) == [datetime(2024, 11, 3, 6, 30)]


def test_the_skipped_hour_has_no_reading():
    assert instants("2024-03-31_02-30-00") == []


@settings(derandomize=True, deadline=None)
@given(
    time=st.integers(0, 4_000_000_000).map(lambda seconds: seconds + 365 * 86400),
    zone=st.sampled_from([BERLIN, NEW_YORK, ZoneInfo("Australia/Lord_Howe"), ZoneInfo("Asia/Kathmandu")]),
    layout=st.sampled_from(["%Y-%m-%d_%H-%M-%S", "%Y%m%d%H%M%S", "%Y%m%d_%H%M%S", "%Y-%m-%dT%H.%M.%S%z"]),
    prefix=st.sampled_from(["", "Cam19_FR20_", "07-", "Straße "]),
    suffix=st.sampled_from(["", "_1", " (copy)", "_20300101000000"]),
)
def test_any_written_time_is_among_the_readings(time, zone, layout, prefix, suffix):
    stem = prefix + datetime.fromtimestamp(time, zone).strftime(layout) + suffix
    assert time in named_start(stem, zone).instants
