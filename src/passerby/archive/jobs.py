"""The two long jobs on a folder of recordings: learn its site, and count it."""

import json
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path

from passerby.archive import folder as folders
from passerby.archive.chunks import plan_chunks
from passerby.archive.pool import cores, process
from passerby.archive.timeline import Footage, find_footage
from passerby.archive.worker import Method
from passerby.detect.finders import OwnDetector
from passerby.detect.teacher import Teacher
from passerby.errors import ModelError, PasserbyError, VideoError
from passerby.files import write_whole
from passerby.learning.lesson import learn_site, measure
from passerby.pipeline import LOOKS_PER_SECOND
from passerby.progress import COUNTING, Progress, silent
from passerby.reporting.tables import Totals, write_tables
from passerby.scene.model import SiteModel
from passerby.site import Site
from passerby.store import DATABASE, Store
from passerby.track.link import join_chunks
from passerby.video.recording import Chunk

Location = str | PathLike[str]

_LOOKS_WORTH_LEARNING = 1200
"""About as many frames as the teacher gets through in the time that learning takes, with a margin."""
_MORE_TO_LEARN_FROM = 4
"""A model without a student is learned again from this many times the footage."""


@dataclass(frozen=True, slots=True)
class RunResult:
    folder: Path
    totals: Totals
    """Crossings of all the footage in the folder, by the names of line, direction and kind."""
    detector: str
    """`student`, `teacher` or `custom`."""
    seconds_processed: float
    """Of video, by this run. Footage that the folder already held is not watched again."""
    seconds_counting: float
    """Of wall time, learning aside."""
    problems: list[str]
    """A sentence for each piece of footage that could not be read."""
    notes: list[str]


@dataclass(frozen=True, slots=True)
class LearnResult:
    folder: Path
    model: SiteModel
    problems: list[str]
    """A sentence for each file that could not be read."""


def run(
    paths: Location | Iterable[Location],
    *,
    site: Site | Location | None = None,
    lines: Iterable[str | Sequence[float]] = (),
    out: Location = folders.DEFAULT,
    detector: str | OwnDetector | None = None,
    teacher: Location | None = None,
    workers: int | None = None,
    progress: Progress = silent,
) -> RunResult:
    """Count the videos at or under `paths` into the folder `out`, learning the site first where that pays.

    `lines` are added to those of `site`; with neither, the folder's last site is used. `detector` is "student",
    "teacher" or a function from an RGB picture to `Detections`. `teacher` is a folder that holds its weights.
    """
    if not (callable(detector) or detector in (None, "student", "teacher")):
        raise PasserbyError(f"There is no detector called {detector!r}; choose student or teacher, or leave it out.")
    folder, workers = Path(out), _workers(workers)
    chosen, notes = _site(site, list(lines), folder)
    footage = _footage(paths, chosen, folder)
    chunks, mentor = plan_chunks(footage), Teacher(Path(teacher) if teacher else None, threads=workers)
    with folders.opened(folder, footage.size) as store:
        method: Method = detector if callable(detector) else _model(folder, chunks, detector, mentor, progress)
        name, version = "custom", ""
        if isinstance(method, SiteModel):
            name, version = method.detector, method.id
            if not method.student and detector is None:
                notes.append(f"The teacher did the detecting, since {method.lesson.why_no_student}.")
        # Nothing says whether a caller's function is the one that made the stored results, so it starts afresh.
        todo = [chunk for chunk in chunks if not (version and store.has(chunk, version))]
        seconds, watched, began = sum(chunk.end - chunk.start for chunk in todo), 0.0, time.monotonic()

        def advance(more: float) -> None:
            nonlocal watched
            watched += more
            progress(COUNTING, watched, seconds)

        for done in process(todo, method, mentor, workers, advance):
            store.add(done.chunk, done.tracks, done.watched, done.problems, model=version, detector=name)
        progress(COUNTING, seconds, seconds)
        names = {recording.name for recording in footage.recordings}
        problems = [message for _, message in footage.unreadable] + [m for n, m in store.problems() if n in names]
        if others := len({recording.name for recording in store.recordings()} - names):
            notes.append(f"The counts include {others} more video{'s' * (others > 1)} from earlier runs into {folder}.")
        totals = write_tables(folder, store, chosen, join_chunks(store.pieces(), footage.size))
        store.save_site(chosen)
        result = RunResult(folder, totals, name, seconds, time.monotonic() - began, problems, notes + footage.notes)
        _write_summary(result, chosen, version)
    return result


def learn(
    paths: Location | Iterable[Location],
    *,
    site: Site | Location | None = None,
    out: Location = folders.DEFAULT,
    teacher: Location | None = None,
    progress: Progress = silent,
) -> LearnResult:
    """Learn a site from the videos at or under `paths`, and leave its model in the folder `out` for later runs."""
    folder = Path(out)
    footage = _footage(paths, _site(site, [], folder)[0], folder)
    chunks = plan_chunks(footage)
    with folders.opened(folder, footage.size) as store:
        earlier = None
        with suppress(ModelError):  # Learning is the remedy for a damaged model.
            earlier = folders.load_model(folder)
        if earlier and store.size:
            folders.check_same_camera(folder, earlier, chunks)
        model = learn_site(chunks, Teacher(Path(teacher) if teacher else None, threads=cores()), progress)
        folders.save_model(folder, model)
    return LearnResult(folder, model, [message for _, message in footage.unreadable])


def _workers(workers: int | None) -> int:
    if workers is not None and workers < 1:
        raise PasserbyError(f"There cannot be {workers} workers; give 1 or more.")
    return min(workers or cores(), 4 * cores())


def _site(given: Site | Location | None, lines: list[str | Sequence[float]], folder: Path) -> tuple[Site, list[str]]:
    """The site to count with, its time zone settled, and what the user should be told about it."""
    site = given if isinstance(given, Site) else Site() if given is None else Site.load(Path(given))
    if given is None and (folder / DATABASE).is_file():
        with Store(folder / DATABASE) as store:
            site = store.site or site
        site = site.model_copy(update={"lines": ()}) if lines else site
    notes = []
    if not site.timezone:
        site = site.model_copy(update={"timezone": str(site.zone_info)})
        notes.append(f"Times are in this machine's time zone, {site.timezone}; a site file can name another.")
    return site.with_lines(lines), notes


def _footage(paths: Location | Iterable[Location], site: Site, folder: Path) -> Footage:
    places = [Path(paths)] if isinstance(paths, str | PathLike) else [Path(path) for path in paths]
    if not places:
        raise VideoError("No footage was given; name a video file, or a folder that holds some.")
    footage = find_footage(places, site, skip=folder)
    site.check_fits(footage.size)
    return footage


def _model(folder: Path, chunks: list[Chunk], wanted: str | None, teacher: Teacher, progress: Progress) -> SiteModel:
    """The folder's model, or a new one where there is none or there is now much more to learn from."""
    known = model = folders.load_model(folder)
    if known:
        folders.check_same_camera(folder, known, chunks)
    spans = [span for chunk in chunks for span in chunk.spans]
    seconds = sum(span.end - span.start for span in spans)
    looks = sum((span.end - span.start) * min(span.recording.fps, LOOKS_PER_SECOND) for span in spans)
    worth_it = wanted == "student" or (wanted is None and looks >= _LOOKS_WORTH_LEARNING)
    tried = known and known.lesson.complete and (known.student or seconds < _MORE_TO_LEARN_FROM * known.lesson.seconds)
    if worth_it and not tried:
        model = learn_site(chunks, teacher, progress)
    model = model or measure(chunks, teacher, progress)
    if model is not known:
        folders.save_model(folder, model)
    if wanted == "student" and not model.student:
        raise ModelError(f"There is no student, since {model.lesson.why_no_student}; leave out --detector.")
    return replace(model, student=None) if wanted == "teacher" else model


def _write_summary(result: RunResult, site: Site, model: str) -> None:
    summary = {
        "detector": result.detector,
        "seconds_processed": round(result.seconds_processed, 3),
        "seconds_counting": round(result.seconds_counting, 3),
        "model": model or None,
        "timezone": site.timezone,
        "problems": result.problems,
        "notes": result.notes,
    }
    write_whole(result.folder / folders.SUMMARY, (json.dumps(summary, indent=2) + "\n").encode())
