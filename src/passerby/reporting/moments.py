"""Dates and times as people write them in tables."""

import re
from collections import defaultdict
from collections.abc import Hashable, Sequence
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta, timezone, tzinfo
from functools import lru_cache

from passerby.reporting.study import Study
from passerby.tabular import Row

EXAMPLE = "2024-05-16 08:00"

_OFFSET = re.compile(r"z|(?=.)(?:utc|gmt)? ?(?:([+-])([01]?\d)(?::?([0-5]\d))?)?", re.IGNORECASE)
_CLOCK = r"(\d\d?)(?=[:.h]| ?[ap])(?:[:.h]([0-5]\d)(?:[:.]([0-5]\d(?:[.,]\d+)?))?|h)? ?(?:([ap])\.?m\.?)?"
_MOMENT = re.compile(rf"(.{{6,40}}?)(?:[t ,_]+{_CLOCK} ?(z|(?:utc|gmt|[+-])[\d:+-]*)?)?")
_WEEKDAY = re.compile(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(?:st|nd|rd|th)\b")
_PLAIN = ("%Y %m %d", "%Y%m%d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%d %b %y", "%Y %b %d")
_DAY_FIRST, _MONTH_FIRST = ("%d %m %Y", "%d %m %y"), ("%m %d %Y", "%m %d %y")
_SPREADSHEET_EPOCH = datetime(1899, 12, 30)

Readings = tuple[datetime | None, datetime | None]
"""What a text means with the day first, and with the month first."""


def fixed_zone(text: str) -> tzinfo | None:
    """The zone of an offset such as Z, UTC, GMT+1 or -05:00."""
    if not (parts := _OFFSET.fullmatch(text)):
        return None
    return timezone(timedelta(hours=int(parts[2] or 0), minutes=int(parts[3] or 0)) * (-1 if parts[1] == "-" else 1))


def time_of_day(text: str) -> timedelta | None:
    """The time since midnight in a text such as 8:15, 08.15, 8h15 or 8:15 PM."""
    parts = re.fullmatch(_CLOCK, " ".join(text.lower().split()))
    return _since_midnight(*parts.groups()) if parts else None


@lru_cache(maxsize=4096)
def readings(text: str) -> Readings:
    """A date with perhaps a time and an offset, Unix seconds, or a spreadsheet's serial number."""
    text = " ".join(text.lstrip("'").lower().split())
    if re.fullmatch(r"\d{10}", text):
        return (moment := datetime.fromtimestamp(int(text), UTC)), moment
    if re.fullmatch(r"[3-6]\d{4}([.,]\d+)?", text):
        moment = _SPREADSHEET_EPOCH + timedelta(minutes=round(float(text.replace(",", ".")) * 1440))
        return moment, moment
    if not (parts := _MOMENT.fullmatch(text)):
        return None, None
    day, *clock, offset = parts.groups()
    since, zone = _since_midnight(*clock), fixed_zone(offset or "")
    if since is None or (offset and not zone):
        return None, None
    first, second = (midnight and midnight.replace(tzinfo=zone) + since for midnight in _midnights(day))
    return first, second


def read_moments(
    rows: Sequence[Row], texts: Sequence[str], column: str, within: tuple[date, date] | None = None
) -> list[datetime]:
    """The moment in each row's text, with a zone only where it gives an offset.

    Day and month are in the one order that fits every row or, failing that, that puts them all `within` these days.
    """
    both = [readings(text) for text in texts]
    orders = {0, 1}
    for row, pair in zip(rows, both, strict=True):
        if not (orders := {order for order in orders if pair[order]}):
            cause = "earlier rows have day and month the other way round, so " if any(pair) else ""
            row.refuse(column, f"{cause}write the date and time like {EXAMPLE}")
    choices = [[moment for pair in both if (moment := pair[order])] for order in orders]
    if choices[0] == choices[-1]:
        return choices[0]
    fitting = [each for each in choices if within and all(within[0] <= moment.date() <= within[1] for moment in each)]
    if len(fitting) != 1:
        row = next(row for row, (first, second) in zip(rows, both, strict=True) if first != second)
        row.refuse(column, f"that could have the day or the month first, so write dates like {EXAMPLE}")
    return fitting[0]


def study_days(study: Study) -> tuple[date, date] | None:
    """The first and last day with footage, if any is dated."""
    for timeline in study.timelines:
        if timeline.dated:
            times = timeline.spans[0, 1], timeline.spans[-1, 2] - 1e-3
            first, last = (datetime.fromtimestamp(time - timeline.ahead, study.zone).date() for time in times)
            return first, last
    return None


def instants(moment: datetime, zone: tzinfo) -> list[float]:
    """The Unix times at which clocks show this: none in an hour that they skip, and two in one that they repeat."""
    if moment.tzinfo:
        return [moment.timestamp()]
    first, second = (moment.replace(tzinfo=zone, fold=fold).timestamp() for fold in (0, 1))
    return [first] if first == second else [first, second] if first < second else []


def place(
    rows: Sequence[Row], moments: Sequence[datetime], column: str, zone: tzinfo, series: Sequence[Hashable] = ()
) -> list[float | None]:
    """Each moment in Unix seconds. One in a repeated hour is None, unless its `series` of rows has it twice."""
    choices = [instants(moment, zone) for moment in moments]
    times: list[float | None] = [choice[0] if len(choice) == 1 else None for choice in choices]
    repeated: dict[Hashable, list[int]] = defaultdict(list)
    for index, choice in enumerate(choices):
        if not choice:
            fix = f"clocks in {zone} skipped that time, so name the zone in the heading, such as '{column} (UTC)'"
            rows[index].refuse(column, fix)
        if len(choice) == 2:
            repeated[moments[index], series[index] if series else None].append(index)
    plain = [time for time in times if time is not None]
    newest_first = bool(plain) and plain[0] > plain[-1]
    for pair in repeated.values():
        if len(pair) == 2:
            times[pair[0]], times[pair[1]] = sorted(choices[pair[0]], reverse=newest_first)
    return times


def _since_midnight(hour: str | None, minute: str | None, second: str | None, half: str | None) -> timedelta | None:
    hours = int(hour or 0)
    if half:
        if not 1 <= hours <= 12:
            return None
        hours = hours % 12 + 12 * (half == "p")
    since = timedelta(hours=hours, minutes=int(minute or 0), seconds=float((second or "0").replace(",", ".")))
    return since if since <= timedelta(days=1) else None


@lru_cache(maxsize=4096)
def _midnights(day: str) -> Readings:
    words = " ".join(re.split(r"[ ,./-]+", _WEEKDAY.sub("", day).replace("sept ", "sep "))).strip()
    if plain := _first_fit(words, _PLAIN):
        return plain, plain
    day_first, month_first = _first_fit(words, _DAY_FIRST), _first_fit(words, _MONTH_FIRST)
    # Those who write dates with dots put the day first.
    return day_first, None if "." in day and day_first else month_first


def _first_fit(words: str, forms: Sequence[str]) -> datetime | None:
    for form in forms:
        with suppress(ValueError):
            if 1970 <= (midnight := datetime.strptime(words, form)).year < 2200:
                return midnight
    return None
