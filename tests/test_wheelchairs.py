"""The wheelchair kind: what a track must show, and the head that judges its looks."""

from dataclasses import replace

import numpy as np
import pytest

from passerby import Kind
from passerby.detect.trained import Trained
from passerby.detect.wheelchairs import Wheelchairs, checked_head, shipped_head
from passerby.errors import LabelError, ModelError
from passerby.progress import silent
from passerby.scene.perspective import Perspective
from passerby.track.appearance import LENGTH
from passerby.track.kinds import Case
from passerby.track.seated import weigh_seats
from passerby.track.trail import Portrait, Trail
from passerby.training.kinds import examples_in, reduced, train_kinds
from passerby.training.stills import read_stills
from passerby.video.frame import Frame

SIZE = (2000, 400)


class Judge:
    """Reads the odds from a portrait's brightness."""

    asked = 0

    def odds(self, picture, box):
        self.asked += 1
        return (float(picture.mean()) - 128) / 10


def case(width, height, speed, odds, left=100):
    """Standing people are 100 px tall."""
    times = np.arange(60) / 10
    x = left + speed * times
    boxes = np.column_stack([x, 0 * x + 300 - height, x + width, 0 * x + 300]).astype(np.float32)
    picture = np.full((8, 8, 3), 128 + 10 * odds, np.uint8)
    portraits = [Portrait(Frame.from_rgb(picture, time), boxes[0]) for time in times[::10]]
    trail = Trail(times, boxes, np.ones(60, np.float32), np.zeros(60, int), np.zeros((60, LENGTH)), portraits)
    return Case(trail, trail.speed(SIZE, 0))


def judged(*cases):
    judge = Judge()
    weigh_seats(judge, cases, SIZE, Perspective.flat(100))
    return [each.kind() == Kind.WHEELCHAIR for each in cases], judge.asked


@pytest.mark.parametrize(
    ("width", "height", "speed"),
    [
        pytest.param(38, 100, 90, id="a walker"),
        pytest.param(55, 76, 0, id="someone on a bench"),
        pytest.param(28, 72, 80, id="a child"),
        pytest.param(45, 55, 80, id="a child in a pram"),
        pytest.param(90, 100, 300, id="a cyclist"),
    ],
)
def test_looks_alone_make_nobody_a_wheelchair_user_and_cost_nothing(width, height, speed):
    assert judged(case(width, height, speed, odds=5)) == ([False], 0)


def test_a_seated_height_settles_doubtful_looks():
    assert judged(case(55, 76, 70, odds=-1))[0] == [True]
    assert judged(case(70, 100, 70, odds=-1))[0] == [False]
    assert judged(case(55, 76, 70, odds=-8)) == ([False], 1)


def test_someone_upright_beside_a_bicycle_needs_clear_looks():
    for odds, expected in ((1, False), (3, True)):
        pusher = case(95, 100, 100, odds)
        pusher.trail.kinds[:] = Kind.CYCLIST
        assert judged(pusher)[0] == [expected]


def test_whoever_pushes_the_chair_is_a_pedestrian():
    assert judged(case(60, 100, 70, odds=1, left=85), case(55, 76, 70, odds=3))[0] == [False, True]
    assert judged(case(55, 76, 70, odds=1, left=300), case(55, 76, 70, odds=3))[0] == [True, True]


@pytest.fixture(scope="module")
def held_back(stills, teacher):
    return list(
        examples_in([still for still in read_stills([stills / "wheelchairs"]) if still.held_back], "wheelchair")
    )


def test_the_shipped_head_tells_riders_from_the_people_beside_them(held_back, teacher):
    flagged = np.array([teacher.wheelchairs.odds(*reduced(example, 120)) > 0 for example in held_back[::2]])
    seated = np.array([example.seated for example in held_back[::2]])
    assert flagged[seated].mean() > 0.8
    assert flagged[~seated].mean() < 0.25


def test_a_users_examples_move_the_head_their_way(held_back, teacher):
    mine = [example._replace(seated=False, held_back=False) for example in held_back if example.seated][:12]
    head = train_kinds(mine, len(mine), progress=silent)
    before, after = (
        np.mean([judge.odds(*reduced(example, 120)) for example in mine])
        for judge in (teacher.wheelchairs, Wheelchairs(head=head))
    )
    assert after < before - 0.5
    with pytest.raises(LabelError, match="only 2 boxes"):
        train_kinds(mine[:2], 2, progress=silent)


def test_another_model_is_refused_as_a_head():
    for wrong in (replace(shipped_head(), method="snow"), Trained("kinds", {"weights": np.zeros(3)})):
        with pytest.raises(ModelError, match="train kinds"):
            checked_head(wrong)
