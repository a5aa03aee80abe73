"""The effects of weather, and of a change to the site, on one series of hourly counts."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date

import numpy as np

from passerby.boxes import Array
from passerby.reporting.periods import DAY
from passerby.reporting.weather.calendar import blocks, controls
from passerby.reporting.weather.reading import Weather
from passerby.reporting.weather.regression import Regression, regress
from passerby.reporting.weather.results import Effect, Fit

FEWEST_DAYS = 14
FEWEST_HOURS = 140
FEWEST_CROSSINGS = 200
FEWEST_RAINY_DAYS = 5
LEAST_COVERAGE = 0.25
WIND_STEP, TEMPERATURE_STEP = 5.0, 5.0
"""Effects are given for this many metres a second, and degrees."""
WET_MM = 0.1
SEASON_DAYS = 28
"""The season may bend about this often, so only weather that changes faster is measured."""
STEP_DAYS = 56
"""The jump at a change is measured over this many days on either side."""

_LEAST_KNOWN = 0.6
"""A quantity is left out unless it is known in this share of the hours that have weather."""
_CALM = 0.5
_WIDEST = math.log(2)
_TOO_WIDE = (
    "The counts cannot tell this apart from chance and the calendar; more days, in more kinds of weather, could."
)


@dataclass(frozen=True, slots=True)
class Series:
    """The hourly counts of one kind at one line."""

    line: str
    kind: str
    starts: Array
    """Unix seconds."""
    local: Array
    """The same on the site's clock, as whole seconds since 1970."""
    counts: Array
    """A column for each direction."""
    coverage: Array
    bearing: float | None = None
    """The heading of the second direction."""


def fit(series: Series, weather: Weather, changed_on: date | None = None) -> Fit:
    """Estimate each effect with the others, the calendar and coverage allowed for."""
    known, usable = _hourly(series, weather)
    local, hours, crossings = series.local[usable], int(usable.sum()), int(series.counts[usable].sum())
    for what, found, fewest in (
        ("days", len(np.unique(local // DAY)), FEWEST_DAYS),
        ("hours", hours, FEWEST_HOURS),
        ("crossings", crossings, FEWEST_CROSSINGS),
    ):
        if found < fewest:
            why_not = f"Too little data: the model needs {fewest} {what} with both counts and weather, and has {found}."
            return Fit(series.line, series.kind, hours, crossings, why_not=why_not)

    rows = _Rows(series, known, usable)
    terms = dict(rows.terms)
    change = _Change(rows, changed_on) if changed_on else None
    if change and change.has_both_sides:
        terms |= change.terms()
    model = rows.regress(terms, rows.days, SEASON_DAYS, np.ones(len(rows.days), bool))
    effects = [*_weather_effects(rows, model), *(change.effects(model) if change else ())]
    given = {"wind": weather.wind, "rain": weather.rain, "temperature": weather.temperature}
    absent = {name for name, values in given.items() if np.isnan(values).all()}
    return Fit(series.line, series.kind, hours, crossings, tuple(each for each in effects if each.factor not in absent))


def _hourly(series: Series, weather: Weather) -> tuple[dict[str, Array], Array]:
    """Each quantity that is known well enough, for every hour, and the hours that have them all."""
    starts, watched = series.starts, series.coverage >= LEAST_COVERAGE
    values = {
        "wind": weather.mean(weather.wind, starts),
        "rain": weather.rainfall(starts),
        "temperature": weather.mean(weather.temperature, starts),
    }
    if series.bearing is not None:
        angle = np.radians(weather.wind_from - series.bearing)
        for name, share in (("against", np.cos(angle)), ("side wind", np.abs(np.sin(angle)))):
            blowing = np.where(np.isnan(angle) & (weather.wind < _CALM), 0, weather.wind * share)
            values[name] = weather.mean(blowing, starts)
    present = {name: np.isfinite(column) & watched for name, column in values.items()}
    some = np.any(list(present.values()), axis=0)
    known = {name: values[name] for name, there in present.items() if there.sum() >= _LEAST_KNOWN * some.sum()}
    return known, np.all([some, *(present[name] for name in known)], axis=0)


@dataclass(frozen=True, slots=True)
class _Model:
    names: list[str]
    regression: Regression

    def effect(self, factor: str, label: str, weights: dict[str, float] | None = None) -> Effect:
        weights = weights or {factor: 1.0}
        value, margin = self.regression.estimate(np.array([weights.get(name, 0.0) for name in self.names]))
        if not margin < _WIDEST:
            return Effect(factor, label, why_not=_TOO_WIDE)
        percent, low, high = (100 * math.expm1(value + side * margin) for side in (0, -1, 1))
        return Effect(factor, label, percent, (low, high))


class _Rows:
    """A row for each hour or, where the wind is known to be ahead or behind, for each hour and direction."""

    def __init__(self, series: Series, known: dict[str, Array], usable: Array) -> None:
        counts = series.counts[usable]
        if "against" not in known:
            counts = counts.sum(axis=1, keepdims=True)
        hour = np.tile(np.flatnonzero(usable), counts.shape[1])
        self.counts, self.group = counts.T.ravel(), np.repeat(np.arange(counts.shape[1]), len(counts))
        self.local, self.coverage = series.local[hour], series.coverage[hour]
        self.days = self.local // DAY

        winds = {"wind": known["wind"][hour]} if "wind" in known else {}
        if "against" in known:
            against = known["against"][hour] * (2 * self.group - 1)
            winds = {"head wind": against.clip(0), "tail wind": (-against).clip(0)}
            winds["side wind"] = known["side wind"][hour]
        self.winds = list(winds) or ["wind"]
        self.terms = {name: (speed - speed.mean()) / WIND_STEP for name, speed in winds.items()}
        if "rain" in known:
            self.terms["rain"] = (known["rain"][hour] >= WET_MM).astype(float)
        self.typical = 0
        if "temperature" in known:
            self.typical = round(float(np.average(known["temperature"][hour], weights=self.counts)))
            warmth = (known["temperature"][hour] - self.typical) / TEMPERATURE_STEP
            self.terms |= {"temperature": warmth, "temperature squared": warmth**2}

    def regress(self, terms: dict[str, Array], season: Array, bend_days: int, keep: Array) -> _Model:
        calendar = controls(self.local[keep], self.group[keep], season[keep], bend_days)
        columns = np.column_stack(list(terms.values()))[keep]
        regression = regress(columns, calendar, self.counts[keep], self.coverage[keep], blocks(season[keep]))
        return _Model(list(terms), regression)


def _weather_effects(rows: _Rows, model: _Model) -> Iterator[Effect]:
    labels = {wind: _more(wind) for wind in rows.winds} | {
        "rain": "An hour with rain, against a dry one",
        "temperature": f"{TEMPERATURE_STEP:g} °C warmer"
        + (f", at about {rows.typical} °C" if "temperature" in rows.terms else ""),
    }
    for factor, label in labels.items():
        if factor not in rows.terms:
            yield Effect(
                factor, label, why_not=f"The weather file gives the {factor} for too few of the hours counted."
            )
        elif factor == "rain" and (days := len(np.unique(rows.days[rows.terms["rain"] > 0]))) < FEWEST_RAINY_DAYS:
            why_not = f"It rained on {days} of the days counted, and the model needs {FEWEST_RAINY_DAYS}."
            yield Effect(factor, label, why_not=why_not)
        else:
            yield model.effect(factor, label)


def _more(wind: str) -> str:
    return f"{WIND_STEP:g} m/s more {wind}"


class _Change:
    """Before against after a date: the step in the counts, and in what the wind does to them."""

    def __init__(self, rows: _Rows, day: date) -> None:
        self._rows, self._day = rows, day
        self._after = rows.days >= (day - date(1970, 1, 1)).days
        self._sides = [np.unique(rows.days[side]) for side in (~self._after, self._after)]
        self._winds = [wind for wind in rows.winds if wind in rows.terms]
        self.has_both_sides = min(map(len, self._sides)) >= FEWEST_DAYS

    def terms(self) -> dict[str, Array]:
        # Centred, so that each wind's own term stays its effect over the whole study.
        centred = self._after - self._after.mean()
        return {"change": centred} | {f"{wind} change": self._rows.terms[wind] * centred for wind in self._winds}

    def effects(self, model: _Model) -> Iterator[Effect]:
        before, after = self._sides
        label = f"After the change on {self._day}, against before"
        if not self.has_both_sides:
            why_not = f"{len(before)} days were counted before it and {len(after)} after; each needs {FEWEST_DAYS}."
            yield Effect("change", label, why_not=why_not)
            return
        yield self._step(label)
        share = float(self._after.mean())
        for wind in self._winds:
            changed = f"{wind} change"
            yield model.effect(f"{wind} before", f"{_more(wind)}, before the change", {wind: 1, changed: -share})
            yield model.effect(f"{wind} after", f"{_more(wind)}, after the change", {wind: 1, changed: 1 - share})
            yield model.effect(changed, f"What the change did to the effect of {_more(wind)}")

    def _step(self, label: str) -> Effect:
        """The jump at the date, over a season too stiff to follow it."""
        rows, (before, after) = self._rows, self._sides
        if after[0] - before[-1] <= SEASON_DAYS:
            season, keep = rows.days, (rows.days > before[-1] - STEP_DAYS) & (rows.days < after[0] + STEP_DAYS)
        else:
            # Across a long gap a jump looks like the season, so only the same weeks of other years can be compared.
            season = np.round((rows.days - after[0] + SEASON_DAYS) % 365.25).astype(int)
            keep = np.isin(season // 7, np.intersect1d(season[self._after] // 7, season[~self._after] // 7))
            label += ", in the same weeks of the year"
        sides = keep & self._after, keep & ~self._after
        if min(len(np.unique(rows.days[side])) for side in sides) < FEWEST_DAYS:
            why_not = (
                "Too few of the days before and after are at one time of year to tell the change from the season; "
                "count across the date, or in the same weeks of another year."
            )
            return Effect("change", label, why_not=why_not)
        if not rows.counts[keep].any():
            return Effect("change", label, why_not=_TOO_WIDE)
        return rows.regress(rows.terms | self.terms(), season, 2 * STEP_DAYS, keep).effect("change", label)
