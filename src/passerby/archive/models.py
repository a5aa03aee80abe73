"""Which site model a run uses: the folder's own, one that it has set aside, or a new one."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from passerby.archive import folder as folders
from passerby.archive.request import is_outgrown, is_worth_learning, should_learn
from passerby.detect.choice import Wanted
from passerby.detect.teacher import Teacher
from passerby.errors import ModelError
from passerby.learning.classic import learn_alone
from passerby.learning.lesson import learn_site, measure
from passerby.progress import Progress
from passerby.rules.masks import Masks
from passerby.scene.likeness import references
from passerby.scene.model import Choice, SiteModel
from passerby.video.recording import Chunk

_AMPLE_PEOPLE = 30


def model_for(
    folder: Path, chunks: Sequence[Chunk], wanted: Wanted, teacher: Teacher, masks: Masks, progress: Progress
) -> SiteModel:
    """A detector that is named for one run stays in use, unless it would oust one that was trained for the site."""
    if followed := folders.load_model(folder):
        folders.check_same_camera(folder, followed, chunks)
    known = known_model(folder, followed, wanted)
    if choice := known.choice if known else wanted if isinstance(wanted, Choice) else None:
        model = _alone(known, chunks, choice, teacher.threads, progress)
    else:
        model = _with_teacher(known, chunks, wanted, teacher, progress)
    model = blanked(model, masks)
    follow = not followed or known is followed or model.is_taught or not followed.is_taught
    if model is not known or (follow and known is not followed):
        folders.save_model(folder, model, follow=follow)
    if wanted == "student" and not model.student:
        raise ModelError(f"There is no student, since {model.lesson.why_no_student}; leave out --detector.")
    return replace(model, student=None) if wanted == "teacher" else model


def known_model(folder: Path, followed: SiteModel | None, wanted: Wanted) -> SiteModel | None:
    """What the folder has already for the detector that is wanted, given the model that it follows."""
    choice = wanted if isinstance(wanted, Choice) else None
    if wanted is None or (followed and (followed.choice == choice or (choice and choice.names(followed.choice)))):
        return followed
    return folders.load_aside(folder, choice)


def blanked(model: SiteModel, masks: Masks) -> SiteModel:
    """The model with nothing in it of the parts that are blanked; the very same if there was nothing."""
    backgrounds = np.array([masks.painted(background) for background in model.backgrounds])
    return model if np.array_equal(backgrounds, model.backgrounds) else replace(model, backgrounds=backgrounds)


def _with_teacher(
    known: SiteModel | None, chunks: Sequence[Chunk], wanted: Wanted, teacher: Teacher, progress: Progress
) -> SiteModel:
    if should_learn(known, [span for chunk in chunks for span in chunk.spans], wanted):
        return learn_site(chunks, teacher, progress)
    return known if known and known.lesson.people else _better(known, measure(chunks, teacher, progress))


def _alone(
    known: SiteModel | None, chunks: Sequence[Chunk], choice: Choice, threads: int, progress: Progress
) -> SiteModel:
    spans = [span for chunk in chunks for span in chunk.spans]
    fully = is_worth_learning(spans)
    if known and known.lesson.people:
        ample = known.lesson.complete and known.lesson.people >= _AMPLE_PEOPLE
        if known.is_taught or ample or not (is_outgrown(known, spans) or fully > known.lesson.complete):
            return known
    return _better(known, learn_alone(chunks, choice, threads, progress, fully=fully))


def _better(known: SiteModel | None, fresh: SiteModel) -> SiteModel:
    """A model from an empty or unlit stretch gives way as soon as there is something to measure."""
    if not known or fresh.lesson.people or (references(fresh.backgrounds) and not references(known.backgrounds)):
        return fresh
    return known
