"""The teacher's second opinion on doubtful tracks, from a few portraits each, many to a sheet."""

from collections.abc import Sequence

import numpy as np

from passerby.boxes import Detections, iou, share_inside
from passerby.detect.riders import Thing, road_users
from passerby.detect.teacher import Teacher
from passerby.kinds import Kind
from passerby.track.kinds import Case
from passerby.track.trail import Portrait

_SHEET, _PER_SHEET = (512, 384), 12
_FIRST_ROUND, _SECOND_ROUND = 2, 4
_SPARE_SHEETS_A_MINUTE = 0.4
"""Ration for tracks that are not in doubt, in case a slow cyclist passes for a walker."""


def consult(teacher: Teacher, cases: Sequence[Case], seconds: float) -> None:
    """Add opinions to the cases from `seconds` of video. Every doubtful track that goes anywhere is asked about."""
    cases = sorted((case for case in cases if case.moves and case.trail.portraits), key=lambda case: -case.doubt)
    questions = [(case, portrait) for case in cases if case.doubt >= 1 for portrait in _spread(case)[:_FIRST_ROUND]]
    spare = -len(questions) % _PER_SHEET + _PER_SHEET * int(np.ceil(_SPARE_SHEETS_A_MINUTE * seconds / 60))
    questions += [(case, _spread(case)[0]) for case in cases if case.doubt < 1][:spare]
    _ask(teacher, questions)
    unsettled = [case for case in cases if not _settled(case)]
    _ask(teacher, [(c, p) for c in unsettled for p in _spread(c)[len(c.opinions) :][:_SECOND_ROUND]])


def _settled(case: Case) -> bool:
    """Whether the teacher, if it was asked at all, agrees with itself and with the detector."""
    answers = set(case.opinions)
    if case.doubt < 1:
        return answers <= {Kind.PEDESTRIAN, None}
    return answers == ({Kind(case.shares.argmax())} if case.shares.any() else {None})


def _spread(case: Case) -> list[Portrait]:
    """The portraits, ordered so that the first few lie well apart and away from the ends of the track."""
    portraits = case.trail.portraits
    places = (np.array([0.4, 0.7, 0.2, 0.55, 0.85, 0.05, 0.3, 0.95]) * len(portraits)).astype(int)
    return [portraits[place] for place in dict.fromkeys(places)]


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
