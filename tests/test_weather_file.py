from datetime import UTC, datetime, timedelta, timezone
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from passerby.errors import LabelError
from passerby.reporting.weather.reading import read_weather

PARIS = ZoneInfo("Europe/Paris")
SPRING, SUMMER, AUTUMN = (datetime(2024, *day, tzinfo=UTC) for day in ((3, 30), (7, 1), (10, 26)))
HOURS = np.arange(60)
WIND, FROM, RAIN, WARMTH = HOURS % 7 * 1.5, HOURS % 4 * 90.0, HOURS % 5 * 0.5, HOURS / 4 - 3
PLAIN = "time,wind speed (m/s),wind direction,rain (mm),temperature (°C)"
METEOSTAT = "time,wspd,wdir,prcp,temp"
OPEN_METEO = """latitude,longitude,elevation,utc_offset_seconds,timezone,timezone_abbreviation
48.8,2.3,43.0,3600,Europe/Paris,GMT+1

time,temperature_2m (°F)
2025-01-05T11:15,40.1

time,wind_speed_10m (mp/h),wind_direction_10m (°),precipitation (inch),temperature_2m (°F)"""


def table(header=PLAIN, form="%Y-%m-%d %H:%M", zone=PARIS, first=AUTUMN, units=(1, 1, 1, 0)):
    columns = zip(WIND * units[0], FROM, RAIN * units[1], WARMTH * units[2] + units[3], strict=True)
    times = ((first + timedelta(hours=int(hour))).astimezone(zone) for hour in HOURS)
    rows = (
        ",".join([form(time) if callable(form) else time.strftime(form), *(f"{value:.5f}" for value in values)])
        for time, values in zip(times, columns, strict=True)
    )
    return "\n".join([header, *rows]) + "\n"


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "weather.csv").write_bytes(text.encode())
        return read_weather(tmp_path / "weather.csv", PARIS)

    return read


KMH = 3.6, 1, 1, 0
SAVED = {
    "plain": (table(), AUTUMN),
    "open-meteo keeps one offset": (
        table(OPEN_METEO, "%Y-%m-%dT%H:%M", timezone(timedelta(hours=1)), units=(1 / 0.44704, 1 / 25.4, 1.8, 32))
        + "\ntime,precipitation_sum (inch)\n2024-10-26,1\n2024-10-27,0\n",
        AUTUMN,
    ),
    "unix time": (table(form=lambda time: f"{time.timestamp():.0f}"), AUTUMN),
    "offsets": (table(form=datetime.isoformat), AUTUMN),
    "meteostat's site in autumn": (table(METEOSTAT, units=KMH), AUTUMN),
    "meteostat's site in spring": (table(METEOSTAT, first=SPRING, units=KMH), SPRING),
    "meteostat's library": (table(METEOSTAT, zone=UTC, first=SPRING, units=KMH), SPRING),
    "meteostat's archive": (table("year,month,day,hour,wspd,wdir,prcp,temp", "%Y,%m,%d,%H", UTC, units=KMH), AUTUMN),
    "zone in the heading": (table(PLAIN.replace("time", "Time (Asia/Kolkata)"), zone=ZoneInfo("Asia/Kolkata")), AUTUMN),
    "units as words": (table("time_utc,wind_kmh,wind_dir,rain_mm,temp_f", zone=UTC, units=(3.6, 1, 1.8, 32)), AUTUMN),
    "semicolons": (
        "\ufeffWeather; 2024\r\n\r\n"
        + table(PLAIN.upper(), "%d/%m/%Y %H:%M").replace(",", ";").replace(".", ",").replace("\n", "\r\n;;\r\n"),
        AUTUMN,
    ),
    "month first": (table(form="%m/%d/%y %I:%M %p"), AUTUMN),
    "dots": (table(form="%d.%m.%Y %H.%M", first=SUMMER), SUMMER),
    "date and hour": (table(PLAIN.replace("time", "date,hour"), '"%B %d, %Y",%H'), AUTUMN),
    "newest first": ("\n".join([PLAIN, *table().splitlines()[:0:-1]]), AUTUMN),
    "a total": (table() + "Total,,,60,", AUTUMN),
    "pasted twice": (table(first=SUMMER) * 2, SUMMER),
    "compass points": (table().replace(",270.00000", ",W").replace(",90.00000", ",e"), AUTUMN),
}


@pytest.mark.parametrize("name", SAVED)
def test_weather_as_it_is_saved(read, name):
    text, first = SAVED[name]
    weather = read(text)
    assert weather.times.tolist() == (first.timestamp() + 3600 * HOURS).tolist()
    found = weather.wind, weather.wind_from, weather.rain, weather.temperature
    np.testing.assert_allclose(found, [WIND, FROM, RAIN, WARMTH], atol=1e-3)
    assert len(weather.notes) == 1


def test_rain_belongs_to_the_hour_before_and_a_gap_is_not_filled(read):
    lines = table(first=SUMMER).splitlines()
    weather = read("\n".join(lines[:6] + lines[10:]))
    starts = SUMMER.timestamp() + 3600 * np.array([-2, 1, 1.5, 6, 59])
    np.testing.assert_allclose(weather.rainfall(starts), [np.nan, 1, 1.25, np.nan, np.nan])
    np.testing.assert_allclose(weather.mean(weather.wind, starts), [np.nan, 2.25, 3, np.nan, np.nan])


def test_a_repeated_hour_with_one_row_is_left_out_and_named(read):
    lines = table().splitlines()
    weather = read("\n".join(lines[:25] + lines[26:]))
    assert len(weather.times) == 58
    assert weather.notes[1].startswith("Line 26 of weather.csv was left out")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (table(form="%d/%m/%Y %H:%M", first=SUMMER), "Line 2 .* the day or the month first"),
        (table(METEOSTAT, first=SUMMER), r"could be either; .* 'time \(UTC\)'"),
        (table(zone=UTC, first=SPRING), "'2024-03-31 02:00' as its time; clocks in Europe/Paris skipped"),
        (table(PLAIN.replace(" (m/s)", "")), r"'wind speed' .* no unit .* \(km/h\)"),
        (table(PLAIN.replace("m/s", "bft")), "no unit that is known"),
        (table(PLAIN.replace("time", "time (EDT)")), "no time zone that is known"),
        (table(PLAIN.replace(" (°C)", ""), units=(1, 1, 1.8, 62)), "cannot be in °C"),
        (table().replace("1.50000", "calm", 1), "Line 3 .* 'calm' as its wind speed"),
        (table(first=SUMMER) + "2024-07-01 02:00,9,9,9,9", "Line 62 .* line 2 has other weather"),
        (table().replace("2024-10-26 03", "2024-26-26 03"), "Line 3 .* write the date and time like"),
        ("date,prcp\n2024-05-01T00:00Z,1\n2024-05-02T00:00Z,0", "download the hourly data"),
        ("month,day,hour,rain\n1,1,1,0\n1,1,2,0", "as its year"),
        ("time,humidity\n2024-05-01,1", "no column named 'wind speed'"),
        (table(OPEN_METEO.replace("3600", "")), "'' as its utc_offset_seconds"),
        (table(PLAIN + "\n,knots,,in,°F"), "Line 2 .* put any units in the headings"),
        (PLAIN, "no rows"),
    ],
    ids=lambda value: value[-24:],
)
def test_a_file_that_is_wrong_or_ambiguous_names_the_cause(read, text, message):
    with pytest.raises(LabelError, match=message):
        read(text)
