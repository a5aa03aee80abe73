import numpy as np
import pytest
from scipy.stats import norm
from test_kcf import texture

from passerby import Detections
from passerby.boxes import centres, iou
from passerby.detect.finders import WholeFrames
from passerby.kinds import Kind
from passerby.pipeline import Pipeline
from passerby.rules.lines import find_crossings
from passerby.rules.masks import Masks
from passerby.site import Site
from passerby.track.appearance import LENGTH
from passerby.track.echoes import handed_over
from passerby.track.hindsight import Hindsight
from passerby.track.motion import Inertia
from passerby.track.parts import LooseParts, PooledParts, best_on_score_map, split
from passerby.track.smooth import rigid
from passerby.track.tracker import Tracker
from passerby.track.trail import Trail
from passerby.video.frame import Frame

SIZE = (480, 200)
GROUND, RIDER, SCREEN = texture(1, 480, 24)[:200] // 4 + 90, texture(2)[:80, :64], texture(3, 480, 8)[:200]


def box_at(x, width=64):
    return np.array([round(x), 80, round(x) + width, 160], np.float32)


def frame_of(time, box, screen=np.s_[:0]):
    """A textured rider, behind the part of the picture that `screen` picks."""
    luma, (x1, y1, x2, y2) = GROUND.copy(), box.astype(int)
    luma[y1:y2, x1:x2] = RIDER[:, : x2 - x1]
    luma[screen] = SCREEN[screen]
    return Frame(time, luma, GROUND, GROUND)


class Scene:
    """Steps a pipeline whose detector finds the rider only when told to. At other times a screen stands in front."""

    def __init__(self, fps=6, width=64, **options):
        self.fps, self.width, self.found = fps, width, []
        finder = WholeFrames(lambda _: Detections.of(self.found, 0.9, Kind.WHEELCHAIR * (width == 64)))
        self.pipeline = Pipeline(finder, Hindsight(SIZE), **options)

    def play(self, seconds, place, detected, screen=np.s_[:0]):
        """The time, true box, and provisional ids and boxes of each frame."""
        shown = []
        for time in np.arange(round(seconds * self.fps)) / self.fps:
            box = box_at(place(time), self.width)
            self.found = [box] if detected(time) else []
            self.pipeline.step(frame_of(time, box, np.s_[:0] if self.found else screen))
            ids, current = self.pipeline.tracker.current()
            shown.append((time, box, ids.tolist(), current.boxes))
        return shown


def halting(time):
    return 30 + 50 * np.interp(time, (0, 2.3, 2.8, 4, 4.5, 9), (0, 2.3, 2.55, 2.55, 2.8, 7.3))


@pytest.mark.parametrize("seed", range(5))
def test_the_score_map_is_the_sum_of_its_gaussians(seed):
    random = np.random.default_rng(seed)
    means, ratios, sides = random.uniform(0, 30, (seed + 2, 2)), random.uniform(10, 60, seed + 1), np.array([32, 24])
    deviations = [np.maximum(sides / 4 * (1 - ratio / ratios.sum()), 1) for ratio in ratios] + [sides / 4]
    across, down = (np.arange(low, high + 1) for low, high in zip(means.min(0), means.max(0), strict=True))
    places = np.array([(x, y) for y in down for x in across])
    score = sum(norm.pdf(places, *pair).prod(axis=1) for pair in zip(means, deviations, strict=True))
    assert best_on_score_map(means[:-1], ratios, means[-1], sides) == pytest.approx(places[score.argmax()])


@pytest.mark.parametrize("form", [LooseParts, PooledParts])
def test_the_parts_in_view_carry_the_hidden_ones_through_a_halt(form):
    boxes = np.array([box_at(halting(time)) for time in (1.5, 1.75, 2)])
    parts = form(frame_of(2, boxes[-1]), boxes[-1], split(boxes[-1]), Inertia(np.array([1.5, 1.75, 2]), boxes))
    for time in np.arange(13, 30) / 6:
        box = box_at(halting(time))
        assert iou(parts.follow(frame_of(time, box, np.s_[128:]))[None], box[None]) > 0.7
    assert parts.in_view[:2].all() and not parts.in_view[4:].any()


def test_a_wheelchair_is_expected_to_vary_its_speed_more_than_its_course():
    times = np.arange(10) / 6
    motion = Inertia(times, np.array([box_at(60 * time) for time in times]))
    centre, covariance = motion.predict(3.5)
    assert centre == pytest.approx(centres(box_at(210)), abs=3)
    assert covariance[0, 0] > 3 * covariance[1, 1]


@pytest.mark.parametrize("fps", [4, 6, 10])
def test_a_half_hidden_rider_keeps_one_track_and_its_true_path(fps):
    scene = Scene(fps)
    shown = scene.play(7, halting, lambda time: not 2 < time < 5, np.s_[125:, 200:250])
    assert all(ids == [0] and iou(box[None], boxes) > 0.6 for _, box, ids, boxes in shown[1:])
    (track,), (trail,) = scene.pipeline.tracks(0), scene.pipeline.trails()
    assert np.diag(iou(track.boxes, np.array([box_at(halting(time)) for time in track.times]))).min() > 0.7
    assert np.diff(track.times).max() < 0.51 and track.kind == Kind.WHEELCHAIR
    assert len(trail.times) == sum(not 2 < time < 5 for time, *_ in shown) == track.votes.sum()


@pytest.mark.parametrize("fps", [4, 10])
@pytest.mark.parametrize(("screen", "seconds"), [(np.s_[:0], 20 / 6), (np.s_[:], 15 / 6)])
def test_following_ends_by_the_counters_in_seconds_and_makes_no_crossing(fps, screen, seconds):
    scene = Scene(fps)
    shown = scene.play(8, lambda time: 20 + 30 * time, lambda t: t <= 2, screen)
    assert seconds < max(time for time, _, ids, _ in shown if ids) - 2 < seconds + 0.7
    lines = Site().with_lines([(150, 0, 150, 200)]).lines
    assert not len(find_crossings(scene.pipeline.tracks(0), lines, SIZE))
    assert scene.pipeline.tracks(0)[0].times[-1] == 2


def test_someone_seen_only_twice_is_not_followed():
    assert not any(ids for _, _, ids, _ in Scene().play(2, halting, lambda time: time < 0.3)[6:])


def test_nobody_is_followed_into_an_ignored_part():
    scene = Scene(masks=Masks(SIZE, ignored=(((180, 0), (480, 0), (480, 200), (180, 200)),)))
    scene.play(5, lambda time: 30 + 50 * time, lambda time: time < 1.5)
    assert 165 < centres(np.array(scene.pipeline.carrier.paths[0])[:, 1:])[:, 0].max() < 181


def test_a_detectors_own_parts_are_the_ones_followed(monkeypatch):
    given, start = [], PooledParts.__init__
    monkeypatch.setattr(PooledParts, "__init__", lambda *args: given.append(args[3]) or start(*args))
    scene = Scene(parts_of=lambda boxes: np.tile(boxes[:, None, :2], 2) + np.array([(4, 4, 30, 30), (30, 40, 56, 66)]))
    scene.play(3, halting, lambda time: time < 2)
    assert [parts[:, 1].tolist() for parts in given] == [[84, 120]]


def test_the_ration_bounds_the_steps_spent_on_walkers(monkeypatch):
    steps, follow = [], PooledParts.follow
    monkeypatch.setattr(PooledParts, "follow", lambda *args: steps.append(1) or follow(*args))
    spent = []
    for rationed in (False, True):
        scene = Scene(width=30, rationed=rationed)
        scene.play(40, lambda time: 220 + 180 * np.sin(time / 3), lambda time: time % 2 < 1.1)
        spent.append(len(steps) - sum(spent))
    assert 3 < spent[1] < 0.1 * (120 + 40) < spent[0] / 2


def tracker_with(*boxes):
    tracker = Tracker()
    for time in range(4):
        tracker.predict(time / 10)
        tracker.update(Detections.of(boxes), np.zeros((len(boxes), LENGTH), np.float32))
    tracker.predict(0.4)
    return tracker


@pytest.mark.parametrize("seed", range(10))
def test_those_at_risk_are_those_with_someone_nearer_and_taller_over_them(seed):
    random = np.random.default_rng(seed)
    feet, tall = random.uniform((0, 100), (200, 140), (6, 2)), random.uniform(60, 100, 6)
    wide = tall * random.uniform(0.3, 0.7, 6)
    boxes = np.column_stack([feet[:, 0], feet[:, 1] - tall, feet[:, 0] + wide, feet[:, 1]])
    expected = {}
    for index, box in enumerate(boxes):
        before = boxes[(feet[:, 1] > box[3]) & (tall > tall[index])]
        shared = (np.minimum(before[:, 2:], box[2:]) - np.maximum(before[:, :2], box[:2])).clip(0).prod(axis=1)
        beside = before[(shared > 0) & (before[:, 3] < box[3] + 0.4 * tall[index])]
        least = 0.52 if (beside[:, 1] < box[1] - 0.2 * tall[index]).any() else 0.65 if len(beside) else 0.55
        if shared.sum() > 0.05 * wide[index] * tall[index]:
            expected[index] = wide[index] > least * tall[index]
    tracker = tracker_with(*boxes)
    assert tracker.at_risk(3, True) == expected
    assert tracker.at_risk(3, False) == {index: True for index in expected if expected[index]}


@pytest.mark.parametrize(
    ("box", "owner"), [((102, 82, 166, 160), 0), ((105, 50, 155, 170), 1), ((110, 80, 150, 125), -1)]
)
def test_a_held_track_takes_its_own_box_but_no_passer_by_and_its_pieces_start_nothing(box, owner):
    tracker = tracker_with(box_at(100))
    tracker.hold(0, box_at(100), np.zeros(2), 0.55)
    assert tracker.update(Detections.of([box]), np.zeros((1, LENGTH), np.float32)).tolist() == [owner]


def trail_of(times, carried=(), row=0):
    boxes = [
        np.reshape([box_at(40 * time) + np.array([0, row] * 2) for time in each], (-1, 4)) for each in (times, carried)
    ]
    ones = np.ones(len(times), np.float32)
    return Trail(
        np.array(times),
        boxes[0],
        ones,
        ones.astype(int),
        np.zeros((len(times), LENGTH)),
        [],
        np.column_stack([carried, boxes[1]]),
    )


def test_a_carried_trail_is_joined_to_a_new_one_on_the_same_person_and_to_no_other():
    old, later = trail_of([0, 0.5, 1, 4], [1.5, 2, 2.5, 3, 3.5]), np.arange(3, 6, 0.5)
    (joined,) = handed_over([old, trail_of(later)])
    assert joined.path()[0].tolist() == np.arange(0, 6, 0.5).tolist()
    assert len(handed_over([old, trail_of(later, row=60)])) == 2


def test_a_wheelchairs_box_keeps_the_chair_when_the_detector_drops_it():
    times = np.arange(40) / 6
    whole = np.array([box_at(30 + 50 * time) for time in times])
    boxes = whole - np.outer(np.random.default_rng(0).random(40) < 0.4, (0, 0, 24, 30)).astype(np.float32)
    assert np.diag(iou(boxes, whole)).min() < 0.4 and np.diag(iou(rigid(times, boxes, SIZE), whole)).min() > 0.7
