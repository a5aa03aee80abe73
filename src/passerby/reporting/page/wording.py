"""Numbers, lengths of time and dates, as the report writes them."""

import math
from datetime import date, datetime, time, timedelta

from passerby.kinds import Kind

PEOPLE = {
    Kind.PEDESTRIAN.label: "Pedestrians",
    Kind.CYCLIST.label: "Cyclists",
    Kind.WHEELCHAIR.label: "Wheelchair users",
}
NOTHING = "–"
WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")


def number(value: float | None, places: int = 0) -> str:
    return NOTHING if value is None or math.isnan(value) else f"{value:,.{places}f}"


def mean(value: float | None) -> str:
    """An average, which keeps two figures when it is small."""
    if value and value < 0.001:
        return "<0.001"
    return number(value, 1 - math.floor(math.log10(value)) if value and value < 10 else 0)


def percent(share: float) -> str:
    """A share, rounded down so that only the whole is 100%."""
    return f"{math.floor(share * 1000 + 0.05) / 10:g}%"


def duration(seconds: float | None) -> str:
    if seconds is None:
        return NOTHING
    for unit, length in (("days", 86400), ("hours", 3600), ("min", 60)):
        if seconds >= 2 * length:
            return f"{mean(seconds / length).removesuffix('.0')} {unit}"
    return f"{seconds:.{int(seconds < 10)}f}".removesuffix(".0") + " s"


def day(moment: date) -> str:
    return f"{WEEKDAYS[moment.weekday()]} {moment.day} {moment:%b %Y}"


def between(start: datetime, end: datetime) -> str:
    """Two moments, as exactly as their distance calls for."""
    if start.time() == end.time() == time():
        last = end.date() - timedelta(days=1)
        return day(start) + f" to {day(last)}" * (last > start.date())
    clock = "%H:%M:%S" if end.timestamp() - start.timestamp() < 600 else "%H:%M"
    later = "" if start.date() == end.date() else f"{day(end)}, "
    return f"{day(start)}, {start:{clock}} to {later}{end:{clock}}"
