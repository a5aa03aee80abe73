"""What a job was asked to do: its site and its footage, and whether to learn first."""

from collections.abc import Iterable, Sequence
from os import PathLike
from pathlib import Path

from passerby.archive.timeline import Footage, find_footage
from passerby.detect.choice import Wanted
from passerby.errors import VideoError
from passerby.files import Location
from passerby.pipeline import LOOKS_PER_SECOND
from passerby.scene.model import SiteModel
from passerby.site import Lines, Site
from passerby.store import DATABASE, Store
from passerby.video.recording import Span

_LOOKS_WORTH_LEARNING = 1200
"""About as many frames as the teacher gets through in the time that learning takes."""
_MORE_TO_LEARN_FROM = 4


def places(paths: Location | Iterable[Location]) -> list[Path]:
    found = [Path(paths)] if isinstance(paths, str | PathLike) else [Path(path) for path in paths]
    if not found:
        raise VideoError("No footage was given; name a video file, or a folder that holds some.")
    return found


def site_for(given: Site | Location | None, lines: Lines, folder: Path) -> tuple[Site, list[str]]:
    """The site to count with, its time zone settled, and what the user should be told about it."""
    site = Site.of(given)
    if given is None and (folder / DATABASE).is_file():
        with Store(folder / DATABASE) as store:
            site = store.site or site
        site = site.model_copy(update={"lines": ()}) if lines else site
    notes = []
    if not site.timezone:
        site = site.model_copy(update={"timezone": str(site.zone_info)})
        notes.append(f"Times are in this machine's time zone, {site.timezone}; a site file can name another.")
    return site.with_lines(lines), notes


def footage_for(paths: Location | Iterable[Location], site: Site, folder: Path, camera: str | None) -> Footage:
    earlier = []
    if (folder / DATABASE).is_file():
        with Store(folder / DATABASE) as store:
            earlier = store.recordings()
    footage = find_footage(places(paths), site, skip=folder, camera=camera, earlier=earlier)
    site.check_fits(footage.size)
    return footage


def length(spans: Iterable[Span]) -> float:
    return sum(span.end - span.start for span in spans)


def looks(spans: Iterable[Span]) -> float:
    return sum((span.end - span.start) * min(span.recording.fps, LOOKS_PER_SECOND) for span in spans)


def is_worth_learning(spans: Sequence[Span]) -> bool:
    return looks(spans) >= _LOOKS_WORTH_LEARNING


def is_outgrown(known: SiteModel, spans: Sequence[Span]) -> bool:
    """Whether there is now much more to learn from than the model had."""
    return length(spans) >= _MORE_TO_LEARN_FROM * known.lesson.seconds


def should_learn(known: SiteModel | None, spans: Sequence[Span], wanted: Wanted) -> bool:
    """Whether a run begins by training a student, given the model that its folder has."""
    if known and (known.student or known.choice or (known.lesson.complete and not is_outgrown(known, spans))):
        return False
    return wanted == "student" or (wanted is None and is_worth_learning(spans))
