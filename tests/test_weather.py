from dataclasses import replace
from datetime import UTC, date, datetime

import numpy as np
import pytest
from crossers import GATE, crosser, recording, store_run
from scipy import sparse
from scipy.signal import lfilter

from passerby.reporting.study import Study
from passerby.reporting.weather.effects import weather_effects
from passerby.reporting.weather.model import Series, fit
from passerby.reporting.weather.reading import Weather
from passerby.reporting.weather.regression import regress
from passerby.site import Line, Site

FIRST = datetime(2024, 1, 1, tzinfo=UTC).timestamp()
CHANGE = date(2024, 3, 1)


def drift(random, hours, memory=0.96):
    """Noise of unit size that changes over about a day."""
    return lfilter([np.sqrt(1 - memory**2)], [1, -memory], random.normal(size=hours))


def world(days=120, seed=0):
    """Weather, and counts of 40 an hour each way that follow the calendar and a mood, but not the weather."""
    random, hours = np.random.default_rng(seed), np.arange(days * 24 + 1)
    east, north, wet, warmth, mood = (drift(random, len(hours)) for _ in range(5))
    wind_from = np.degrees(np.arctan2(east, north)) % 360
    weather = Weather(FIRST + 3600 * hours, 3 * np.hypot(east, north), wind_from, 1.0 * (wet > 1), 10 + 5 * warmth)
    level = 40 * np.exp(np.sin(hours * np.pi / 12) - 0.4 * (hours // 24 % 7 > 4) + np.sin(hours / 1400) / 2 + mood / 10)
    starts = weather.times[:-1]
    counts = np.column_stack([level[:-1]] * 2)
    return Series("gate", "cyclist", starts, starts.astype(int), counts, np.ones(len(starts))), weather


def drawn(series, factor=1.0, seed=0):
    means = (
        series.counts
        * series.coverage[:, None]
        * np.reshape(factor, (len(series.counts), -1) if np.ndim(factor) else ())
    )
    return replace(series, counts=np.random.default_rng(seed).poisson(means))


def covers(effect, percent, within=8):
    return effect.interval[0] < percent < effect.interval[1] and abs(effect.percent - percent) < within


def test_known_effects_are_found_though_coverage_follows_the_wind():
    series, weather = world()
    wind, warmth = (weather.mean(values, series.starts) for values in (weather.wind, weather.temperature))
    factor = 0.8 ** (wind / 5) * 0.6 ** weather.rain[1:] * 1.1 ** (warmth / 5)
    result = fit(drawn(replace(series, coverage=np.where(wind > 5, 0.5, 1)), factor), weather)
    assert [effect.factor for effect in result.effects] == ["wind", "rain", "temperature"]
    assert all(covers(*pair) and pair[0].found for pair in zip(result.effects, (-20, -40, 10), strict=True))


def test_a_wind_from_where_people_are_heading_is_a_head_wind():
    series, weather = world()
    from_east = weather.mean(weather.wind * np.sin(np.radians(weather.wind_from)), series.starts) / 5
    against = np.column_stack([-from_east, from_east])
    result = fit(drawn(replace(series, bearing=90), 0.7 ** against.clip(0) * 1.1 ** (-against).clip(0)), weather)
    assert covers(result["head wind"], -30) and covers(result["tail wind"], 10) and covers(result["side wind"], 0)
    blind = fit(drawn(replace(series, bearing=90)), replace(weather, wind_from=weather.wind_from * np.nan))
    assert covers(blind["wind"], 0)


def test_a_windbreak_shows_as_a_change_in_what_the_wind_does():
    series, weather = world()
    after, wind = series.starts >= FIRST + 60 * 86400, weather.mean(weather.wind, series.starts)
    result = fit(drawn(series, np.where(after, 1.3, 0.7 ** ((wind - wind.mean()) / 5))), weather, CHANGE)
    assert covers(result["wind before"], -30) and covers(result["wind after"], 0)
    assert covers(result["wind change"], 100 / 0.7 - 100, 15) and result["wind change"].found
    assert covers(result["change"], 30, 20)


def test_across_a_long_gap_only_the_same_weeks_of_another_year_are_compared():
    series, weather = world(400)
    day = (series.starts - FIRST) // 86400
    series = replace(series, counts=np.tile(series.counts[: 364 * 24], (2, 1))[: len(day)])
    for again, answer in ((200, "from the season"), (364, "% (95%")):
        part = replace(series, coverage=1.0 * ((day < 35) | ((day >= again) & (day < again + 35))))
        change = fit(drawn(part, np.where(day > 60, 1.3, 1)), weather, CHANGE)["change"]
        assert answer in change.text
    assert covers(change, 30)


def test_intervals_hold_when_neighbouring_hours_are_alike():
    false = 0
    for seed in range(40):
        series, weather = world(60, seed)
        false += fit(drawn(series, seed=seed), weather)["wind"].found
    assert false <= 4


def test_too_little_data_gets_a_sentence_and_no_number():
    series, weather = world(10)
    short = fit(drawn(series), weather)
    assert not short.effects and "14 days with both counts and weather, and has 10" in short.why_not
    series, weather = world(30)
    assert "has 0" in fit(drawn(series), replace(weather, times=weather.times + 1e8)).why_not
    assert "crossings" in fit(drawn(series, np.full(720, 1e-3)), weather).why_not
    never = replace(weather, rain=weather.rain * np.nan, temperature=weather.rain * np.nan)
    assert [effect.factor for effect in fit(drawn(series), never).effects] == ["wind"]
    seldom = np.where(np.arange(len(weather.times)) < 48, 10, np.nan)
    dull = replace(weather, wind=weather.wind * 0 + 3, rain=weather.rain * 0, temperature=seldom)
    result = fit(drawn(series), dull, date(2024, 1, 25))
    assert [(effect.percent, effect.found) for effect in result.effects] == [(None, False)] * 4
    for effect, words in zip(result.effects, ("cannot tell", "0 of the days", "too few", "6 after"), strict=True):
        assert words in effect.text


def test_the_one_step_jackknife_agrees_with_refitting_without_each_block():
    random = np.random.default_rng(1)
    terms, blocks, exposure = random.normal(size=(600, 2)), np.arange(600) // 50, random.uniform(0.5, 1, 600)
    controls = sparse.csr_array(np.eye(5)[np.arange(600) % 5])
    counts = random.poisson(exposure * np.exp(3 + terms @ [0.2, -0.1] + random.normal(0, 0.2, 600)))
    whole = regress(terms, controls, counts, exposure, blocks)
    for block in range(12):
        rest = blocks != block
        without = regress(terms[rest], controls[rest], counts[rest], exposure[rest], blocks[rest])
        np.testing.assert_allclose(whole.moves[block], whole.coefficients - without.coefficients, atol=1e-4)


@pytest.mark.parametrize("dated", [True, False])
def test_a_study_is_matched_with_its_weather_file(tmp_path, dated):
    wet = np.random.default_rng(0).random(15 * 24) < 0.3
    tracks = [crosser(FIRST + 3600 * hour + 60 * n + 30) for hour in range(len(wet)) for n in range(4 - 3 * wet[hour])]
    site = Site(timezone="Asia/Tokyo", line=[Line(name="gate", points=GATE)])
    store_run(tmp_path, site, {recording("a.mp4", FIRST if dated else None, 15 * 86400): tracks if dated else []})
    rows = (f"{FIRST + 3600 * (hour + 1):.0f},{int(rain)}" for hour, rain in enumerate(wet))
    (tmp_path / "weather.csv").write_text("\n".join(["time,rain", *rows]))
    result = weather_effects(Study.of(tmp_path), tmp_path / "weather.csv")
    if dated:
        walking, *others = result.fits
        assert (walking.kind, walking.crossings) == ("pedestrian", len(tracks))
        assert walking["rain"].percent == pytest.approx(-75, abs=0.1)
        assert all(each.why_not for each in others)
    else:
        assert not result.fits and "known date" in result.notes[0]
