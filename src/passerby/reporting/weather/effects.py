"""A study's counts against a weather file."""

from pathlib import Path

from passerby.files import Location
from passerby.reporting.moments import study_days
from passerby.reporting.periods import HOUR, wall_seconds
from passerby.reporting.study import Study
from passerby.reporting.weather.model import Series, fit
from passerby.reporting.weather.reading import read_weather
from passerby.reporting.weather.results import WeatherEffects

_READING = (
    "Each effect allows for the others, and for the hour, the weekday, the season and coverage. It shows what goes "
    "with the weather, which need not be its cause. One interval in twenty will miss the true figure."
)
_CHANGE = (
    "Anything else that changed at that time is in the figures for the change. A windbreak that works makes its "
    "change to the effect of wind positive."
)


def weather_effects(study: Study, path: Location) -> WeatherEffects:
    """Fit a count model for each line and kind, or say why the data cannot bear one."""
    site = study.site
    weather = read_weather(Path(path), study.zone, study_days(study))
    grid = study.grid(HOUR)
    if not (dated := grid.dated).any():
        why_not = "No footage has a known date, so it cannot be matched with weather; give `start` in the site file."
        return WeatherEffects((), (why_not,))

    starts, counts, coverage = grid.starts[dated], grid.counts[dated], grid.coverage[dated]
    local = wall_seconds(starts, study.zone)
    fits = tuple(
        fit(
            Series(line.name, kind.label, starts, local, counts[:, row, :, column], coverage[:, column], line.bearing),
            weather,
            site.changed_on,
        )
        for row, line in enumerate(site.lines)
        for column, kind in enumerate(study.kinds)
    )
    factors = {effect.factor for each in fits for effect in each.effects}
    notes = [*weather.notes, *[_READING] * bool(factors), *[_CHANGE] * ("change" in factors)]
    if "wind" in factors:
        notes.append("Head wind and tail wind need the line's `bearing` in the site file, and the wind's direction.")
    return WeatherEffects(fits, tuple(notes))
