"""Bring all that an output folder shows up to date with its stored tracks."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from os import PathLike
from pathlib import Path

from passerby.errors import PasserbyError, SiteError
from passerby.files import Location
from passerby.reporting.page import write_page
from passerby.reporting.page.contents import Contents, contents_of
from passerby.reporting.periods import Moment, Window, interval_seconds
from passerby.reporting.study import EVERY, Study, Totals
from passerby.reporting.tables import write_tables
from passerby.site import Site
from passerby.store import Store
from passerby.video.recording import UTC_CLOCK

REPORT, COMPARISON = "report.html", "comparison.html"
_KEYS_OF_A_RUN = "start", "starts", "time_pattern", "metadata_time", "recording", "ignore", "blank"


@dataclass(frozen=True, slots=True)
class Outputs:
    """What was written into one folder."""

    folder: Path
    totals: Totals
    contents: Contents
    """What its report shows."""


@dataclass(frozen=True, slots=True)
class ReportResult:
    path: Path
    """The report, which for several folders compares them."""
    sites: list[Outputs]
    notes: list[str]


def write_outputs(
    folder: Path,
    store: Store,
    site: Site,
    *,
    problems: Sequence[str] | None = None,
    every: str = EVERY,
    first: Moment | None = None,
    last: Moment | None = None,
    weather: Location | None = None,
) -> Outputs:
    """Count the stored tracks with `site`, and write the tables and the report.

    `problems` name the footage that could not be read. They are by default those of the folder's latest run.
    """
    study, effects = Study(store, site, first=first, last=last), None
    if (first or last) and not len(study.grid(interval_seconds(every)).starts):
        raise PasserbyError(f"{folder} holds no dated footage in that period; change or leave out --from and --to.")
    if weather is not None:
        from passerby.reporting.weather.effects import weather_effects  # Its statistics take a second to import.

        effects = weather_effects(study, weather)
    write_tables(folder, study, store, every)
    contents = contents_of(study, store, problems, effects)
    write_page(folder / REPORT, [contents])
    return Outputs(folder, study.totals, contents)


def report(
    folders: Location | Iterable[Location],
    *,
    site: Site | Location | None = None,
    every: str = EVERY,
    first: Moment | None = None,
    last: Moment | None = None,
    weather: Location | None = None,
    out: Location | None = None,
) -> ReportResult:
    """Count the stored tracks of output folders again, and rewrite their tables and reports. No video is read.

    `site` becomes the folder's site. `every` is the interval of the counts, and `first` and `last` bound the period,
    both days included. With several folders, a report that compares them is written to `out`, by default
    comparison.html; with one, `out` gets a copy of its report.
    """
    places = [Path(folders)] if isinstance(folders, str | PathLike) else list(dict.fromkeys(map(Path, folders)))
    if not places:
        raise PasserbyError("No folder was given; name the output folder of an earlier `passerby run`.")
    if site is not None and len(places) > 1:
        raise PasserbyError("A site file describes one camera; give --site with each folder alone, then compare them.")
    if out is not None and Path(out).suffix.lower() not in (".html", ".htm"):
        raise PasserbyError(f"The report is a web page, and {out} is not named like one; end the name in .html.")
    interval_seconds(every)
    for folder in places:  # So that a mistake is found before any folder is rewritten.
        with Store.existing(folder) as store:
            Window.of(store.site or Site(), first, last)

    sites, notes = [], list[str]()
    for folder in places:
        with Store.existing(folder) as store:
            chosen = (store.site or Site()) if site is None else _replacing(store, Site.of(site), notes)
            sites.append(write_outputs(folder, store, chosen, every=every, first=first, last=last, weather=weather))
            if site is not None:
                store.save_site(chosen)
    if out is None and len(places) == 1:
        return ReportResult(places[0] / REPORT, sites, notes)
    write_page(path := Path(out or COMPARISON), [each.contents for each in sites])
    return ReportResult(path, sites, notes)


def _replacing(store: Store, site: Site, notes: list[str]) -> Site:
    """`site` as it will stand in for the folder's own, if it suits the stored footage."""
    old = store.site or site
    site = site.model_copy(update={"timezone": site.timezone or str(old.zone_info)})
    if size := store.size:
        site.check_fits(size)
    if site.recorder_zone != old.recorder_zone:
        for time in (time for clock, *times in store.watched() if clock == UTC_CLOCK for time in times):
            if len({datetime.fromtimestamp(time, each.recorder_zone).utcoffset() for each in (site, old)}) > 1:
                raise SiteError(
                    f"The footage in {store.path.parent} was dated with the recorder's clock in {old.recorder_zone}, "
                    f"not {site.recorder_zone}; give this site file to `passerby run` to date it again, or add "
                    f'recorder_timezone = "{old.recorder_zone}" to it if that was right.'
                )
    if changed := [key for key in _KEYS_OF_A_RUN if getattr(site, key) != getattr(old, key)]:
        notes.append(f"The change to {', '.join(changed)} in the site file takes effect with the next `passerby run`.")
    return site
