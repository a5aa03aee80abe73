"""What a whole track is taken to be."""

import numpy as np
import pytest

from passerby import Kind
from passerby.boxes import MOTION
from passerby.track.appearance import LENGTH
from passerby.track.echoes import without_echoes
from passerby.track.kinds import Case
from passerby.track.trail import Trail

P, C, M = Kind.PEDESTRIAN, Kind.CYCLIST, Kind.OTHER


def trail(speed, kinds=(P,), waits=0, shift=0):
    times = np.arange(40 + waits * 10) / 10
    x = shift + 50 * speed * np.maximum(times - waits, 0)
    boxes = np.column_stack([x + 100, x * 0 + 100, x + 120, x * 0 + 150]).astype(np.float32)
    kinds = np.resize(kinds, len(times))
    return Trail(times, boxes, np.float32(0.9) * (kinds != MOTION), kinds, np.zeros((len(times), LENGTH), np.float32))


def case(path, opinions=()):
    return Case(path, path.speed((2000, 400), 0), list(opinions))


@pytest.mark.parametrize(
    ("speed", "sightings", "opinions", "kind"),
    [
        pytest.param(0.9, [C], [], P, id="pushing a bicycle"),
        pytest.param(2.0, [C, C, C, P, P], [], C, id="bicycle often unseen"),
        pytest.param(2.0, [P], [P, P], P, id="runner"),
        pytest.param(3.8, [P], [P, P], C, id="too fast to be on foot"),
        pytest.param(2.0, [P], [C, C], C, id="a detector that knows no cyclists"),
        pytest.param(2.5, [C], [M, M, M, M], M, id="a motorcycle that the detector takes for a bicycle"),
        pytest.param(2.5, [C, C, M], [C, M], C, id="a sturdy bicycle"),
    ],
)
def test_kind(speed, sightings, opinions, kind):
    assert case(trail(speed, sightings), opinions).kind() == kind


def test_a_cyclist_who_waits_at_a_red_light_is_still_a_cyclist():
    assert case(trail(2.0, [C], waits=60)).kind() == C


def test_only_doubtful_tracks_go_to_the_teacher():
    assert [case(path).in_doubt for path in (trail(0.9), trail(2.0), trail(0.9, [MOTION]))] == [False, True, True]


def test_unexplained_motion_is_a_person_only_on_the_teachers_word():
    motion = trail(1.0, [MOTION])
    assert [case(motion, seen).is_person for seen in ([], [None, None], [P, P])] == [False, False, True]


def test_an_echo_is_dropped_and_someone_walking_abreast_is_kept():
    walker, beside = trail(0.9), trail(0.9, shift=7)
    assert len(without_echoes([walker, beside])) == 2
    assert [len(kept.times) for kept in without_echoes([walker, beside[np.arange(0, 40, 3)]])] == [40]
