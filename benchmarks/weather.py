"""Whether the weather model's intervals are honest, on two years of real hourly counts.

The wind is moved by whole weeks, so that it has no effect to find; then a known effect of that wind is added. The same
is done for a change on a random day. `--days` takes a random stretch of that length for each trial.
"""

import argparse
import time
from dataclasses import replace
from datetime import date, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl
from harness import print_table

from passerby.reporting.weather.model import WIND_STEP, Series, fit
from passerby.reporting.weather.reading import Weather

WEEK = 168
KNOWN = -15.0
"""The added effect, in percent."""


def load(path: Path) -> tuple[Series, Weather]:
    """The Bike Sharing Dataset of Fanaee-T and Gama (2013), in the units that its description gives."""
    wall = pl.col("dteday").str.to_datetime("%m/%d/%y") + pl.duration(hours="hr")
    zone = ZoneInfo("America/New_York")
    table = pl.read_csv(path, infer_schema_length=None).with_columns(wall=wall)
    starts = np.array([moment.replace(tzinfo=zone).timestamp() for moment in table["wall"]])
    counts = table["cnt"].to_numpy()[:, None]
    series = Series("all", "cyclist", starts, table["wall"].dt.epoch("s").to_numpy(), counts, np.ones(len(table)))
    times = np.arange(starts[0], starts[-1] + 3601, 3600)
    wind, temperature = (np.interp(times, starts, table[name]) for name in ("windspeed", "temp"))
    rain = np.isin(times, starts[table["weathersit"].to_numpy() >= 3] + 3600) * 1.0
    return series, Weather(times, wind * 67 / 3.6, np.full(len(times), np.nan), rain, temperature * 41)


def stretch(series: Series, days: int | None, random: np.random.Generator) -> Series:
    if not days:
        return series
    first = random.uniform(series.starts[0], series.starts[-1] - days * 86400)
    return replace(series, coverage=1.0 * ((series.starts >= first) & (series.starts < first + days * 86400)))


def with_effect(series: Series, amount: np.ndarray, random: np.random.Generator) -> Series:
    """Each rider stays at home with the chance that gives the known effect for each unit of `amount`."""
    return replace(series, counts=random.binomial(series.counts, (1 + KNOWN / 100) ** amount[:, None]))


def trials(series: Series, weather: Weather, count: int, days: int | None, change: bool) -> list[tuple]:
    random = np.random.default_rng(0)
    weeks = len(weather.times) // WEEK
    tallies: dict[str, list] = {}
    for shift in random.permutation(np.arange(2, weeks - 1))[:count]:
        moved, part = replace(weather, wind=np.roll(weather.wind, shift * WEEK)), stretch(series, days, random)
        amounts, day = {"wind": moved.mean(moved.wind, part.starts) / WIND_STEP}, None
        if change:
            counted = part.local[part.coverage > 0] // 86400
            number = int(random.integers(counted[0] + 15, counted[-1] - 15))
            day, after = date(1970, 1, 1) + timedelta(number), part.local // 86400 >= number
            amounts = {"change": 1.0 * after, "wind change": amounts["wind"] * after}
        plain = fit(part, moved, day)
        for factor, amount in amounts.items():
            added = fit(with_effect(part, amount, random), moved, day)[factor]
            low, high = added.interval or (np.nan, np.nan)
            tallies.setdefault(factor, []).append((plain[factor].found, low <= KNOWN <= high, (high - low) / 2))
    rows = []
    for factor, tally in tallies.items():
        false, covered, margins = np.array(tally).T
        answered = int(np.isfinite(margins).sum())
        rows.append(
            (
                factor,
                len(tally),
                int(false.sum()),
                f"{covered.sum():.0f} of {answered}",
                f"±{np.nanmedian(margins):.1f}",
            )
        )
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("table", type=Path, help="bikeshare-hourly.csv")
    parser.add_argument("--trials", type=int, default=100)
    parser.add_argument("--days", type=int)
    parser.add_argument("--change", action="store_true", help="try a change on a random day, not the wind")
    options = parser.parse_args()
    series, weather = load(options.table)
    began = time.process_time()
    real = fit(series, weather)
    print(f"{real.hours:,} hours, fitted in {time.process_time() - began:.2f} core-seconds\n")
    print_table(["Real weather", "Effect"], ((effect.label, effect.text) for effect in real.effects))
    header = ["Factor", "Trials", "False effects", f"Intervals that cover {KNOWN:g}%", "Median margin, points"]
    print_table(header, trials(series, weather, options.trials, options.days, options.change))


if __name__ == "__main__":
    main()
