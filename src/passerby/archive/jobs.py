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
from passerby.archive.counting import Counting
from passerby.archive.pool import cores
from passerby.archive.timeline import Footage, find_footage
from passerby.archive.worker import Method
from passerby.detect.finders import OwnDetector
from passerby.detect.teacher import Teacher
from passerby.errors import ModelError, PasserbyError, VideoError
from passerby.files import write_whole
from passerby.learning.audit import Agreement
from passerby.learning.lesson import learn_site, measure
from passerby.pipeline import LOOKS_PER_SECOND
from passerby.progress import Progress, silent
from passerby.reporting.tables import Totals, write_tables
from passerby.scene.model import SiteModel
from passerby.site import Site
from passerby.store import DATABASE, Store
from passerby.track.link import join_chunks
from passerby.video.recording import Chunk

Location = str | PathLike[str]

_LOOKS_WORTH_LEARNING = 1200
"""About as many frames as the teacher gets through in the time that learning takes, with a margin."""
_LEAST_STREAM = 1.5
"""A smaller stream is good enough with this many times the rows of the working picture."""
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
    """Of wall time, the first learning aside."""
    agreement: float | None
    """The student's F1 against the teacher, over the audits of all the footage in the folder."""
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
    camera: str | None = None,
    detector: str | OwnDetector | None = None,
    teacher: Location | None = None,
    workers: int | None = None,
    cluster: str | None = None,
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
    footage = _footage(paths, chosen, folder, camera)
    chunks, mentor = plan_chunks(footage), Teacher(Path(teacher) if teacher else None, threads=workers)
    with folders.opened(folder, footage.size) as store:
        method: Method = detector if callable(detector) else _model(folder, chunks, detector, mentor, progress)
        name, version = "custom", None
        if isinstance(method, SiteModel):
            name, version = method.detector, method.id
            if len({recording.stream_size for recording in footage.recordings}) > 1:
                chunks = plan_chunks(footage.with_streams(_LEAST_STREAM * method.view.working_size[1]))
            if not method.student and detector is None:
                notes.append(f"The teacher did the detecting, since {method.lesson.why_no_student}.")
        counting, began = Counting(folder, store, mentor, workers, cluster, progress), time.monotonic()
        counting.update(chunks, method)
        store.add_quiet(footage.quiet)
        totals = write_tables(folder, store, chosen, join_chunks(store.pieces(), footage.size))
        store.save_site(chosen)

        names = {recording.name for recording in footage.recordings}
        problems = [message for _, message in footage.unreadable] + [m for n, m in store.problems() if n in names]
        if others := len({recording.name for recording in store.recordings()} - names):
            notes.append(f"The counts include {others} more video{'s' * (others > 1)} from earlier runs into {folder}.")
        for cause, lost, first in store.faults():
            notes.append(f"{lost:,.0f} s, from {first} on, are not covered because the picture was {cause}.")
        if counting.seconds_relearned:
            notes.append(
                f"The scene changed, so {counting.seconds_relearned:,.0f} s were counted by a model of their own."
            )
        audit = Agreement.pooled(list(store.audits().values()))
        result = RunResult(
            folder,
            totals,
            name,
            sum(chunk.end - chunk.start for chunk in counting.watched),
            time.monotonic() - began,
            audit.f1 if any(audit) else None,
            problems,
            notes + footage.notes,
        )
        _write_summary(result, chosen, version)
    return result


def learn(
    paths: Location | Iterable[Location],
    *,
    site: Site | Location | None = None,
    out: Location = folders.DEFAULT,
    camera: str | None = None,
    teacher: Location | None = None,
    progress: Progress = silent,
) -> LearnResult:
    """Learn a site from the videos at or under `paths`, and leave its model in the folder `out` for later runs."""
    folder = Path(out)
    footage = _footage(paths, _site(site, [], folder)[0], folder, camera)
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


def _footage(paths: Location | Iterable[Location], site: Site, folder: Path, camera: str | None) -> Footage:
    places = [Path(paths)] if isinstance(paths, str | PathLike) else [Path(path) for path in paths]
    if not places:
        raise VideoError("No footage was given; name a video file, or a folder that holds some.")
    earlier = []
    if (folder / DATABASE).is_file():
        with Store(folder / DATABASE) as store:
            earlier = store.recordings()
    footage = find_footage(places, site, skip=folder, camera=camera, earlier=earlier)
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


def _write_summary(result: RunResult, site: Site, model: str | None) -> None:
    summary = {
        "detector": result.detector,
        "seconds_processed": round(result.seconds_processed, 3),
        "seconds_counting": round(result.seconds_counting, 3),
        "model": model,
        "agreement": result.agreement and round(result.agreement, 3),
        "timezone": site.timezone,
        "problems": result.problems,
        "notes": result.notes,
    }
    write_whole(result.folder / folders.SUMMARY, (json.dumps(summary, indent=2) + "\n").encode())
