"""The teacher's second opinion on doubtful tracks, from a few portraits each, many to a sheet."""

from collections.abc import Sequence

import numpy as np

from passerby.boxes import Detections, iou, share_inside
from passerby.detect.riders import Thing, road_users
from passerby.detect.teacher import Teacher
from passerby.kinds import Kind
from passerby.track.kinds import RUNNING, Case
from passerby.track.trail import Portrait

_SHEET = 512, 384
_FIRST_ROUND, _SECOND_ROUND = 2, 6


def consult(teacher: Teacher, cases: Sequence[Case]) -> None:
    """Add opinions to every doubtful case that goes anywhere: two at first, and more where those do not settle it."""
    cases = [case for case in cases if case.in_doubt and case.moves]
    _ask(teacher, [(case, portrait) for case in cases for portrait in _spread(case)[:_FIRST_ROUND]])
    cases = [case for case in cases if not _settled(case)]
    _ask(teacher, [(case, portrait) for case in cases for portrait in _spread(case)[_FIRST_ROUND:_SECOND_ROUND]])


def _settled(case: Case) -> bool:
    """Whether the teacher agrees with itself and with the detector."""
    if case.kind() == Kind.PEDESTRIAN and case.speed > RUNNING:
        return set(case.opinions) == {None} and not case.shares.any()
    return set(case.opinions) == ({Kind(case.shares.argmax())} if case.shares.any() else {None})


def _spread(case: Case) -> list[Portrait]:
    """The portraits, ordered so that the first few lie well apart and away from the ends of the track."""
    portraits = case.trail.portraits
    places = (np.array([0.4, 0.7, 0.2, 0.55, 0.85, 0.05, 0.3, 0.95]) * len(portraits)).astype(int)
    return [portraits[place] for place in dict.fromkeys(places) if portraits]


def _ask(teacher: Teacher, questions: Sequence[tuple[Case, Portrait]]) -> None:
    answers = teacher.see([portrait.picture.rgb() for _, portrait in questions], _SHEET)
    for (case, portrait), things in zip(questions, answers, strict=True):
        case.opinions.append(_subject(portrait, things))


def _subject(portrait: Portrait, things: Detections) -> Kind | None:
    """The kind of whoever the teacher sees in the track's own box."""
    box, people = portrait.box[None], road_users(things)
    overlap = iou(people.boxes, box)[:, 0] * (people.scores > 0.25)
    if overlap.max(initial=0) > 0.25:
        return Kind(people.kinds[overlap.argmax()])
    # A blurred rider can go unseen above a bicycle that is plain to see.
    bicycles = things[(things.kinds == Thing.BICYCLE) & (things.scores > 0.25)]
    return Kind.CYCLIST if (share_inside(bicycles.boxes, box) > 0.5).any() else None
