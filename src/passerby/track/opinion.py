"""The teacher's second opinion on doubtful tracks, from a few portraits each, many to a sheet."""

from collections.abc import Sequence

import numpy as np

from passerby.boxes import Array, Detections, iou, share_inside
from passerby.detect.riders import Thing, road_users
from passerby.detect.teacher import Teacher
from passerby.kinds import Kind
from passerby.track.kinds import RUNNING, Case, relative
from passerby.track.portraits import portrait_of, spread
from passerby.track.trail import Portrait
from passerby.video.frame import Frame

_ROUNDS = slice(0, 2), slice(2, 6)
_LEAST_SCORE = 0.25


def consult(teacher: Teacher, cases: Sequence[Case]) -> None:
    """Add opinions to every doubtful case that goes anywhere: two at first, and more where those do not settle it."""
    cases = [case for case in cases if case.in_doubt and case.moves]
    for turn in _ROUNDS:
        ask(teacher, [(case, portrait) for case in cases for portrait in spread(case.trail.portraits)[turn]])
        cases = [case for case in cases if not _settled(case)]


def is_someone(teacher: Teacher, frame: Frame, box: Array) -> bool:
    """Whether the teacher sees anyone in a box, or anyone who fills much of it."""
    portrait = portrait_of(frame, box.tolist())
    people = road_users(teacher.see([portrait.picture.rgb()], small=True)[0])
    own, others = portrait.box[None], people.boxes[people.scores > _LEAST_SCORE]
    return bool((np.maximum(share_inside(own, others), share_inside(others, own).T) > 0.4).any())


def _settled(case: Case) -> bool:
    """Whether the teacher agrees with itself and with the detector."""
    if case.kind() == Kind.PEDESTRIAN and case.speed > RUNNING:
        return set(case.opinions) == {None} and not case.shares.any()
    return set(case.opinions) == ({Kind(int(case.shares.argmax()))} if case.shares.any() else {None})


def ask(teacher: Teacher, questions: Sequence[tuple[Case, Portrait]]) -> None:
    answers = teacher.see([portrait.picture.rgb() for _, portrait in questions], small=True)
    for (case, portrait), things in zip(questions, answers, strict=True):
        subject = _subject(portrait.box[None], things)
        case.opinions.append(Kind(subject.kinds[0]) if len(subject) else None)
        case.outlines.extend(relative(subject.boxes[subject.kinds != Kind.PEDESTRIAN], portrait.box))


def _subject(box: Array, things: Detections) -> Detections:
    """Whoever the teacher sees in the track's own box, if anyone. The box may hold only a wheel of theirs."""
    people = road_users(things)
    people = people[people.scores > _LEAST_SCORE]
    riding_it = (people.kinds != Kind.PEDESTRIAN) & (share_inside(box, people.boxes)[0] > 0.7)
    overlap = np.maximum(iou(box, people.boxes)[0], 0.3 * riding_it)
    if overlap.max(initial=0) > 0.25:
        return people[overlap.argmax(keepdims=True)]
    # A blurred rider can go unseen above a bicycle that is plain to see.
    bicycles = things.boxes[(things.kinds == Thing.BICYCLE) & (things.scores > _LEAST_SCORE)]
    return Detections.of(box if (share_inside(bicycles, box) > 0.5).any() else (), 1.0, Kind.CYCLIST)
