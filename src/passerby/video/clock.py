"""Read a date and time from a file's name, and find the instants that it can mean."""

import re
from dataclasses import dataclass
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

_EPOCH = datetime(1970, 1, 1)
_STAMP = re.compile(
    r"""
    (?<!\d) (?P<year>19[7-9]\d|20\d\d) (?P<dash>[-_. ]?) (?P<month>0[1-9]|1[0-2]) (?P=dash) (?P<day>[0-3]\d)
    (?P<between>T|[ ]at[ ]|[-_., ]{0,3})
    (?! (?:19|20)\d\d [-_.] \d\d [-_.] \d\d (?!\d) )  # a second date is not a time
    (?P<hour>[0-2]\d|(?<!\d)\d(?=[-_.:h])) (?P<colon>[-_.:h ]?) (?P<minute>[0-5]\d)
    (?: (?:(?P=colon)|m) (?P<second>\d\d) (?: [.,](?P<fraction>\d{1,9}) | (?P<millis>\d{3}) )? s? )?
    (?! \d ) (?(second) | (?! x\d | p(?!m) ) )  # nor is a longer number or a picture size
    (?: [ _\u202f]? (?P<half>[ap])m (?![a-z]) )?
    (?:
        (?P<label>[ _]?(?:UTC|GMT))? [ ]? (?P<sign>[-+]) (?P<hours>0\d|1[0-4]|(?<=[CT][-+])\d)
        (?: (?P<offset_colon>[-_:]?) (?P<minutes>00|30|45) )? (?! \d | :\d )
      | (?P<utc>Z|[-_ ]?(?:UTC|GMT)) (?![a-z])
    )?
    """,
    re.VERBOSE | re.IGNORECASE | re.ASCII,
)


@dataclass(frozen=True, slots=True)
class NamedStart:
    """What a name says about when its video starts."""

    written: datetime
    """The date and time as they stand in the name, with no zone."""
    instants: tuple[float, ...]
    """The Unix times that it can mean: two in the hour that the clocks repeat, none in the hour that they skip."""
    resolution: float
    """How many seconds later the true start may be: 60 for a name without seconds, otherwise 1."""


def start_at(time: datetime, zone: ZoneInfo, resolution: float = 1.0) -> NamedStart:
    """Read a time in `zone`, unless it has an offset of its own."""
    offset, written = time.utcoffset(), time.replace(tzinfo=None)
    return _start(written, _zone_offsets(written, zone) if offset is None else [offset], resolution)


def before_time(stem: str) -> str:
    """What stands before the date and time in a name, or nothing if it has none."""
    match = _STAMP.search(stem)
    return stem[: match.start()] if match else ""


def named_start(stem: str, zone: ZoneInfo) -> NamedStart | None:
    """Read the first year-first date and time in a name without its extension, in `zone` unless it gives an offset."""
    for match in _STAMP.finditer(stem):
        try:
            written = _written(match)
        except ValueError:
            continue
        offset = _stated_offset(match, written, zone)
        offsets = _zone_offsets(written, zone) if offset is None else [offset]
        return _start(written, offsets, 1.0 if match["second"] else 60.0)
    return None


def _start(written: datetime, offsets: list[timedelta], resolution: float) -> NamedStart:
    return NamedStart(written, tuple((written - each - _EPOCH).total_seconds() for each in offsets), resolution)


def _written(match: re.Match[str]) -> datetime:
    year, month, day, hour, minute, second = (
        int(match[field] or 0) for field in ("year", "month", "day", "hour", "minute", "second")
    )
    if match["half"] and hour <= 12:
        hour = hour % 12 + 12 * (match["half"].lower() == "p")
    fraction = float(f"0.{match['fraction'] or match['millis'] or 0}")
    return datetime(year, month, day, hour, minute, second) + timedelta(seconds=fraction)


def _zone_offsets(written: datetime, zone: ZoneInfo) -> list[timedelta]:
    """The offsets from UTC under which the zone's clocks show this time, for the earlier instant first."""
    before, after = (zone.utcoffset(written.replace(fold=fold)) or timedelta() for fold in (0, 1))
    if before == after:
        return [before]
    return [before, after] if before > after else []


def _stated_offset(match: re.Match[str], written: datetime, zone: ZoneInfo) -> timedelta | None:
    if match["utc"]:
        return timedelta()
    if not match["sign"]:
        return None
    offset = timedelta(hours=int(match["hours"]), minutes=int(match["minutes"] or 0))
    if match["sign"] == "+":
        return offset
    # A hyphen may as well lead to an end time or a serial number, so it takes more to make it a minus.
    iso = match["between"].upper() == "T" and match["second"] and match["minutes"] and offset
    certain = match["label"] or (iso and match["offset_colon"] in ("", ":"))
    return -offset if certain or (match["minutes"] and -offset in _zone_offsets(written, zone)) else None
