"""The two long jobs on a folder of recordings: learn its site, and count it."""

import json
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from passerby.archive import folder as folders
from passerby.archive.chunks import plan_chunks
from passerby.archive.counting import Counting
from passerby.archive.pool import cores, worker_count
from passerby.archive.request import places, should_learn, site_for
from passerby.archive.timeline import Footage, find_footage
from passerby.archive.worker import Method
from passerby.detect.finders import OwnDetector
from passerby.detect.teacher import Teacher
from passerby.errors import ModelError, PasserbyError
from passerby.files import Location, write_whole
from passerby.learning.audit import Agreement
from passerby.learning.lesson import learn_site, measure
from passerby.progress import Progress, silent
from passerby.reporting.tables import Totals, write_tables
from passerby.scene.likeness import references
from passerby.scene.model import SiteModel
from passerby.site import Lines, Site
from passerby.store import DATABASE, Store
from passerby.track.link import join_chunks
from passerby.video.recording import Chunk

_LEAST_STREAM = 1.5
"""A smaller stream is good enough with this many times the rows of the working picture."""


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
    kept_earlier: bool
    """Whether the folder keeps the student that it had, because this model has none."""
    problems: list[str]
    """A sentence for each file that could not be read."""


def run(
    paths: Location | Iterable[Location],
    *,
    site: Site | Location | None = None,
    lines: Lines = (),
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
    folder, workers = Path(out), worker_count(workers)
    chosen, notes = site_for(site, lines, folder)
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
    footage = _footage(paths, site_for(site, [], folder)[0], folder, camera)
    chunks = plan_chunks(footage)
    with folders.opened(folder, footage.size) as store:
        earlier = None
        with suppress(ModelError):  # Learning is the remedy for a damaged model.
            earlier = folders.load_model(folder)
        if earlier and (store.size or earlier.student):
            folders.check_same_camera(folder, earlier, chunks)
        model = learn_site(chunks, Teacher(Path(teacher) if teacher else None, threads=cores()), progress)
        kept = earlier if earlier and earlier.student and not model.student else None
        if not kept:
            folders.save_model(folder, model)
    return LearnResult(folder, model, bool(kept), [message for _, message in footage.unreadable])


def _footage(paths: Location | Iterable[Location], site: Site, folder: Path, camera: str | None) -> Footage:
    earlier = []
    if (folder / DATABASE).is_file():
        with Store(folder / DATABASE) as store:
            earlier = store.recordings()
    footage = find_footage(places(paths), site, skip=folder, camera=camera, earlier=earlier)
    site.check_fits(footage.size)
    return footage


def _model(folder: Path, chunks: list[Chunk], wanted: str | None, teacher: Teacher, progress: Progress) -> SiteModel:
    """The folder's model, or a new one where there is none or there is now much more to learn from."""
    known = model = folders.load_model(folder)
    if known:
        folders.check_same_camera(folder, known, chunks)
    if should_learn(known, [span for chunk in chunks for span in chunk.spans], wanted):
        model = learn_site(chunks, teacher, progress)
    elif not known or not known.lesson.people:
        # A model from an empty or unlit stretch gives way as soon as there is something to measure.
        fresh = measure(chunks, teacher, progress)
        better = known and (
            fresh.lesson.people or (references(fresh.backgrounds) and not references(known.backgrounds))
        )
        model = fresh if better or not known else known
    assert model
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
