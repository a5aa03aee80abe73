"""Weather files, as Open-Meteo, Meteostat or a spreadsheet saves them."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, tzinfo
from itertools import groupby, pairwise
from pathlib import Path

import numpy as np

from passerby.boxes import Array
from passerby.errors import LabelError
from passerby.reporting.moments import instants, place, read_moments, time_of_day
from passerby.reporting.periods import HOUR
from passerby.reporting.weather.columns import QUANTITIES, TIMES, column_of, stated_zone, unit_of
from passerby.tabular import Header, Row, folded, read_table

_EXAMPLE = "time,wind speed (m/s),wind direction,rain (mm),temperature (°C)"
_MISSING = {"", "-", "--", "–", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "-999", "-9999", "var", "vrb"}
_SUMMARIES = {"total", "sum", "mean", "average"}
_POINTS = "n nne ne ene e ese se sse s ssw sw wsw w wnw nw nnw".split()  # noqa: SIM905
_LIMITS = {"wind speed": (0, 80), "wind direction": (0, 360), "temperature": (-70, 58)}
_RAIN_LIMITS = (0, 400)


@dataclass(frozen=True, slots=True)
class Weather:
    """Readings in order of time. Each array has one value for each, which is NaN where it is missing."""

    times: Array
    """Unix seconds."""
    wind: Array
    """Metres a second."""
    wind_from: Array
    """Degrees clockwise from north."""
    rain: Array
    """Millimetres in the step that ends at the reading."""
    temperature: Array
    """Degrees Celsius."""
    notes: tuple[str, ...] = ()

    def mean(self, values: Array, starts: Array) -> Array:
        """The mean, in the hours that begin at `starts`, of a quantity that is read at instants."""
        known = np.isfinite(values)
        if not known.any():
            return np.full(len(starts), np.nan)
        times, moments = self.times[known], starts[:, None] + (np.arange(6) + 0.5) * HOUR / 6
        bounds, after = np.concatenate([[-np.inf], times, [np.inf]]), np.searchsorted(times, moments)
        bridged = np.diff(bounds)[after] <= 2 * HOUR
        return np.where(bridged, np.interp(moments, times, values[known]), np.nan).mean(axis=1)

    def rainfall(self, starts: Array) -> Array:
        """Millimetres in the hours that begin at `starts`."""
        known = np.isfinite(self.rain)
        if known.sum() < 2:
            return np.full(len(starts), np.nan)
        ends = self.times[known]
        lengths = np.minimum(np.diff(ends, prepend=-np.inf), np.median(np.diff(ends)))
        edges = np.column_stack([ends - lengths, ends]).ravel()

        def total(amounts: Array) -> Array:
            so_far = np.column_stack([amounts.cumsum() - amounts, amounts.cumsum()]).ravel()
            return np.interp(starts + HOUR, edges, so_far) - np.interp(starts, edges, so_far)

        return np.where(total(lengths) > 0.9 * HOUR, total(self.rain[known]).round(4), np.nan)


def read_weather(path: Path, local: tzinfo, within: tuple[date, date] | None = None) -> Weather:
    """Read a file whose times are those of the zone `local` unless it says otherwise, for a study of these days."""
    table = read_table(path, [("time", "date", "hour"), QUANTITIES], TIMES, name=column_of, example=_EXAMPLE)
    if not (blocks := list(_hourly(table))):
        raise LabelError(f"{path} has no rows of hourly weather; download the hourly data for the days counted.")
    rows = [row for block in blocks for row in block]
    header = rows[0].header
    column = next(column for column in TIMES if column in header.headings)
    moments = read_moments(rows, [_when(row) for row in rows], "date" if "date" in header.headings else column, within)
    zone = stated_zone(header, local) or _implied_zone(header, moments, local)
    times = np.array(place(rows, moments, column, zone), float)
    values = np.concatenate([_values(block) for block in blocks])

    clock = "the offsets that it gives" if all(moment.tzinfo for moment in moments) else str(zone)
    units = ", ".join(f"{name} in {unit_of(header, name)[0]}" for name in _columns(header) if name in header.headings)
    rainy = "; rain is that of the hour before each time" * (_columns(header)[2] in header.headings)
    notes = [f"{path.name} was read with times in {clock}, {units}{rainy}."]
    if (unplaced := np.flatnonzero(np.isnan(times))).size:
        notes.append(
            f"Line {rows[unplaced[0]].line} of {path.name} was left out, with any others like it: "
            "clocks showed its time twice that night, and the file does not say which is meant."
        )
    order = np.argsort(times, kind="stable")[: len(times) - len(unplaced)]
    again = np.diff(times[order], prepend=-np.inf) == 0
    for index in np.flatnonzero(again):
        if not np.array_equal(values[order[index]], values[order[index - 1]], equal_nan=True):
            fix = f"line {rows[order[index - 1]].line} has other weather for it, so keep one place's hourly rows"
            rows[order[index]].refuse(column, fix)
    order = order[~again]
    if len(order) < 2 or np.median(np.diff(times[order])) > 1.1 * HOUR:
        raise LabelError(f"The rows of {path} are more than an hour apart; download the hourly data.")
    wind, wind_from, rain, temperature = values[order].T
    return Weather(times[order], wind, wind_from, rain, temperature, tuple(notes))


def _hourly(rows: Iterable[Row]) -> Iterator[list[Row]]:
    """The rows under each header, without the tables of current and daily weather that Open-Meteo may add."""
    for header, group in groupby(rows, key=lambda row: row.header):
        block = [row for row in group if _SUMMARIES.isdisjoint(folded(row[column]) for column in ("time", "date"))]
        if len(block) > 1 and not header.headings.keys().isdisjoint(QUANTITIES):
            if not re.search(r"\d", "".join(block[0].cells.values())):
                raise LabelError(
                    f"Line {block[0].line} of {header.path} has no numbers; "
                    f"remove it, and put any units in the headings, as in {_EXAMPLE}."
                )
            yield block


def _when(row: Row) -> str:
    """A row's date and time as one text, however they are spread over columns."""
    if "date" in row.header.headings:
        day, clock = row["date"], row["hour"] or row["time"]
    elif "time" in row.header.headings and "year" not in row.header.headings:
        return row["time"]
    else:
        day, clock = "-".join(str(row.whole(part)) for part in ("year", "month", "day")), row["hour"] or row["time"]
    if hour := re.fullmatch(r"(\d\d?)(?:[.,]0+)?", clock):
        return f"{day} {hour[1]}:00"
    return clock if len(clock) > 11 and time_of_day(clock) is None else f"{day} {clock}"


def _implied_zone(header: Header, moments: Sequence[datetime], local: tzinfo) -> tzinfo:
    """Meteostat's web site saves local times, and its library and archive UTC, under the same headings."""
    headings = set(map(folded, header.headings.values()))
    if headings.isdisjoint({"wspd", "wdir", "prcp"}) or all(moment.tzinfo for moment in moments):
        return local
    plain = [moment for moment in moments if not moment.tzinfo]
    if "year" in headings or any(not instants(moment, local) for moment in plain):
        return UTC
    plain.sort()
    shifts = [moment.replace(tzinfo=local).timestamp() - moment.replace(tzinfo=UTC).timestamp() for moment in plain]
    twice = [moment for moment in plain if len(instants(moment, local)) == 2]
    skips_an_hour = any(later < earlier for earlier, later in pairwise(shifts))
    if skips_an_hour or len(twice) > len(set(twice)) or not any(shifts):
        return local
    raise LabelError(
        f"Meteostat saves local times from its web site and UTC from its library, and {header.path} could be either; "
        "change the heading 'time' to 'time (local)' or 'time (UTC)'."
    )


def _columns(header: Header) -> tuple[str, ...]:
    wet = "precipitation" if "precipitation" in header.headings else "rain"
    return "wind speed", "wind direction", wet, "temperature"


def _values(rows: Sequence[Row]) -> Array:
    """Wind, its direction, rain and temperature, for rows under one header."""
    header = rows[0].header
    values = np.full((len(rows), 4), np.nan)
    for position, column in enumerate(_columns(header)):
        if column in header.headings:
            unit, zero, scale = unit_of(header, column)
            values[:, position] = (np.array([_value(row, column) for row in rows]) - zero) * scale
            least, most = _LIMITS.get(column, _RAIN_LIMITS)
            for index in np.flatnonzero((values[:, position] < least) | (values[:, position] > most))[:1]:
                rows[index].refuse(
                    column, f"that cannot be in {unit}, so empty the cell or put the unit in the heading"
                )
    return values


def _value(row: Row, column: str) -> float:
    text = row[column].casefold()
    if text in _MISSING:
        return math.nan
    return 22.5 * _POINTS.index(text) if column == "wind direction" and text in _POINTS else row.number(column)
