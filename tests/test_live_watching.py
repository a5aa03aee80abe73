"""One camera's watcher, frame by frame, with the faults that live cameras are known for."""

from concurrent.futures import Executor, Future
from dataclasses import replace
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
import squares

from passerby.boxes import Detections, heights, widths
from passerby.detect.riders import Thing
from passerby.detect.teacher import Teacher
from passerby.kinds import Kind
from passerby.live import eyes
from passerby.live.eyes import Eyes
from passerby.live.sources import Clock
from passerby.live.watcher import Watcher
from passerby.site import Site
from passerby.video.frame import Frame

START = 1_700_000_000.0
ZONE = {"name": "quay", "points": [[120, 20], [220, 20], [220, 120], [120, 120]], "alert": ["pedestrian"]}
LINE = {"name": "gate", "points": [[160, 0], [160, 120]], "alert": ["pedestrian"], "alert_direction": "right"}


class Squint(Teacher):
    """Takes any white upright shape for a person, behind the real gate. A `sceptic` sees nobody in portraits."""

    def __init__(self, sceptic=False):
        super().__init__()
        self.wheelchairs, self._sceptic = SimpleNamespace(odds=lambda picture, box: -10.0), sceptic

    def on_cpu(self):
        return self

    def see(self, pictures, *, small=False):
        found = [squares.detect(picture) for picture in pictures]
        found = [each[(heights(each.boxes) > widths(each.boxes)) & (not (small and self._sceptic))] for each in found]
        return [Detections.of(each.boxes, 0.95, Thing.PERSON) for each in found]


class AtOnce(Executor):
    def submit(self, work, /, *values):
        (answer := Future()).set_result(work(*values))
        return answer


class Scene:
    def __init__(self, folder, seeing=None, size=squares.SIZE, **site):
        self.starts, self.ends, self.stretches, self.faults = {}, {}, [], []
        rules = Site.model_validate({"timezone": "UTC"} | (site or {"zone": [ZONE]}))
        self.watcher = Watcher(size, rules, seeing or Eyes(Squint()), folder, AtOnce(), self)

    def show(self, pictures, start=0.0, fps=10, snoozed=()):
        for number, picture in enumerate(pictures):
            self.watcher.look(Frame.from_rgb(picture, START + start + number / fps), snoozed)
            if self.faults[-1:] != [fault := self.watcher.health.fault]:
                self.faults.append(fault)
        return self

    def play(self, walkers, start, end, fps=10, **options):
        return self.show(squares.pictures(walkers, start, end, fps), start, fps, **options)

    def raised(self, id, stay, sight):
        self.starts[id] = stay.start - START

    def ended(self, id, time):
        self.ends[id] = time - START

    def watched(self, stretch):
        self.stretches.append(stretch)

    @property
    def alerts(self):
        return [(round(start), id in self.ends and round(self.ends[id])) for id, start in self.starts.items()]

    @property
    def seconds_watched(self):
        self.watcher.finish()
        return sum(end - start for stretch in self.stretches for start, end in stretch.watched)


def route(*stops, row=100):
    """Someone whose feet are at each (time, x) in turn."""
    return lambda t: ((x := np.interp(t, *np.transpose(stops))) - 7, row - 40, x + 7, row)


WALK = route((1, -20), (10, 340))


def test_one_person_one_alert_and_a_second_their_own(tmp_path):
    scene = Scene(tmp_path).play([route((0.5, -20), (9.5, 340)), route((2, 340), (11, -20), row=50)], 0, 12)
    assert scene.alerts == [(4, 6), (5, 7)]
    assert scene.seconds_watched == pytest.approx(12, abs=0.2)


def test_the_second_opinion_must_agree(tmp_path):
    scene = Scene(tmp_path, Eyes(Squint(sceptic=True))).play([WALK], 0, 6)
    assert scene.alerts == []
    assert [mark.kind for mark in scene.watcher.sight.marks] == [None]


@pytest.mark.parametrize("alert", [["wheelchair"], ["pedestrian", "cyclist", "wheelchair"]])
def test_a_slow_wheelchair_user_is_known_by_the_time_that_they_enter(tmp_path, alert):
    def rolling(t):
        return (x := 8 * (t - 2)) - 11, 60, x + 11, 100  # 0.2 body heights a second.

    (teacher := Squint()).wheelchairs = SimpleNamespace(odds=lambda picture, box: 5.0)
    scene, kinds = Scene(tmp_path, Eyes(teacher), zone=[ZONE | {"alert": alert}]), []
    scene.raised = lambda id, stay, sight: kinds.append(stay.kind)
    scene.play([rolling], 0, 18.5)
    assert kinds == [Kind.WHEELCHAIR]


def test_insects_raise_nothing(tmp_path):
    rng, pictures = np.random.default_rng(0), list(squares.pictures([], 0, 12))
    for first in range(10, 110, 10):
        for picture in pictures[first : first + 3]:
            centre, axes = rng.integers((130, 40), (210, 80)).tolist(), rng.integers((8, 22), (20, 40)).tolist()
            cv2.ellipse(picture, centre, axes, 0, 0, 360, (250, 250, 250), -1)
    assert Scene(tmp_path).show(pictures).alerts == []


@pytest.mark.parametrize("seed", range(3))
def test_a_wavering_score_is_one_alert(tmp_path, seed):
    rng = np.random.default_rng(seed)

    def wavering(picture):
        found = squares.detect(picture)
        return replace(found, scores=found.scores * rng.uniform(0.4, 0.65))[np.full(len(found), rng.random() > 0.25)]

    scene = Scene(tmp_path, Eyes(Squint(), own=wavering)).play([route((0, 0), (3, 130), (25, 210), (28, 340))], 0, 32)
    assert scene.alerts == [(3, 25)]


@pytest.mark.parametrize("axis", [0, 1])
def test_headlights_on_a_mannequin_raise_nothing(tmp_path, axis):
    def lit():
        for number, picture in enumerate(squares.pictures([], 0, 12)):
            cv2.rectangle(picture, (163, 60), (177, 100), (140, 140, 140), -1)
            places = np.indices(picture.shape[:2])[axis] - (number % 40 - 8) * picture.shape[axis] / 25
            yield np.clip(picture * (1 + 0.5 * (np.abs(places) < 30))[..., None], 0, 255).astype(np.uint8)

    assert sum(len(squares.detect(picture)) for picture in lit()) > 10
    assert Scene(tmp_path).show(lit()).alerts == []


def test_someone_who_freezes_for_five_minutes_is_one_unbroken_alert(tmp_path):
    statue = [route((1, -20), (5, 170), (305, 170), (309, 340))]
    scene = Scene(tmp_path).play(statue, 0, 6).play(statue, 6, 304, fps=2).play(statue, 304, 312)
    assert scene.alerts == [(4, 306)]


def test_someone_who_is_lost_while_still_keeps_their_alert(tmp_path):
    statue = [route((1, -20), (5, 170), (60, 170), (64, 340))]
    scene = Scene(tmp_path, Eyes(Squint(), own=squares.detect)).play(statue, 0, 8).play([], 8, 59, fps=2)
    assert scene.play(statue, 59, 66).alerts == [(4, 61)]


def test_someone_who_is_hidden_for_two_seconds_keeps_their_alert(tmp_path):
    slow = [route((0, 60), (10, 260))]
    scene = Scene(tmp_path).play([], -1, 0).play(slow, 0, 4.5).play([], 4.5, 5.5)
    [hidden] = scene.watcher.sight.marks
    assert hidden.alerting and 130 < hidden.box[0] < 170
    assert scene.play([], 5.5, 6.5).play(slow, 6.5, 12).alerts == [(3, 8)]


def test_a_short_outage_neither_ends_nor_doubles_an_alert_and_a_long_one_ends_it(tmp_path):
    pacing = [route((0, 0), (3, 130), (40, 210), (43, 340))]
    scene = Scene(tmp_path, Eyes(Squint(), own=squares.detect)).play(pacing, 0, 6).play(pacing, 30, 36)
    assert scene.alerts == [(3, False)]
    scene.watcher.idle(START + 100)
    assert scene.alerts == [(3, 36)]
    assert scene.seconds_watched == pytest.approx(12, abs=0.4)


def test_a_snooze_silences_a_zone_until_it_ends(tmp_path):
    stays = [route((0, 0), (3, 130), (20, 210), (23, 340))]
    scene = Scene(tmp_path).play([], -1, 0).play(stays, 0, 10, snoozed=["quay"])
    assert scene.alerts == []
    assert scene.play(stays, 10, 12).alerts == [(10, False)]


def test_a_line_alerts_once_for_its_direction_even_if_they_wait_on_it(tmp_path):
    def dawdler(t):
        return np.add(route((1, -20), (5, 160), (25, 160), (29, 340))(t), [3 * np.sin(7 * t), 0] * 2)

    scene = Scene(tmp_path, line=[LINE]).play([dawdler, route((2, 340), (10, -20), row=45)], 0, 34)
    assert len(scene.alerts) == 1
    assert scene.starts == scene.ends


def test_a_wheelchair_zone_ignores_walkers(tmp_path):
    def seated_below(picture):
        found = squares.detect(picture)
        return replace(found, kinds=np.where(found.boxes[:, 3] > 80, Kind.WHEELCHAIR, Kind.PEDESTRIAN))

    scene = Scene(tmp_path, Eyes(Squint(), own=seated_below), zone=[ZONE | {"alert": ["wheelchair"]}])
    assert scene.play([route((0.5, -20), (9.5, 340)), route((2, 340), (11, -20), row=50)], 0, 12).alerts == [(4, 6)]


def yard(start, end, walkers=(), shift=0):
    """A 640×480 view with plenty of edges, and sensor noise."""
    ground = cv2.resize(np.random.default_rng(0).integers(20, 170, (24, 36, 3), np.uint8), (720, 480), interpolation=0)
    grain = np.random.default_rng(1).integers(0, 24, (3, 480, 640, 1), np.uint8)
    for number in range(5 * start, 5 * end):
        picture = ground[:, shift : shift + 640] + grain[number % 3]
        for box in walkers:
            x1, y1, x2, y2 = map(round, box(number / 5))
            cv2.rectangle(picture, (x1, y1), (x2, y2), (240, 240, 240), -1)
        yield picture


@pytest.fixture
def outdoors(tmp_path):
    return lambda: Scene(tmp_path, Eyes(Squint(), own=squares.detect), (640, 480))


def test_a_shift_of_40_px_suspends_the_zones_until_the_view_is_back(outdoors):
    scene = outdoors().show(yard(0, 2), fps=5).show(yard(2, 11, [WALK], shift=40), 2, 5)
    assert (scene.faults, scene.alerts) == ([None, "moved"], [])
    assert outdoors().show(yard(0, 7, shift=40), fps=5).faults == [None, "moved"], "a restart forgets nothing"
    scene.show(yard(11, 20, [route((13, 20), (20, 300))]), 11, 5)
    assert (scene.faults, len(scene.alerts)) == ([None, "moved", None], 1)


def test_a_covered_lens_is_a_fault_and_lowers_coverage(outdoors):
    scene = outdoors().show(yard(0, 2), fps=5).show((picture // 16 + 90 for picture in yard(2, 14)), 2, 5)
    assert scene.show(yard(14, 17), 14, 5).faults == [None, "covered", None]
    assert scene.seconds_watched < 10


def test_only_a_camera_with_noise_can_be_frozen(outdoors):
    still = [next(yard(0, 1))] * 40
    assert outdoors().show(still, fps=1).faults == [None]
    assert outdoors().show(yard(0, 8), fps=1).show(still, 40, 1).faults == [None, "frozen"]


def test_the_rehearsal_follows_somebody(monkeypatch):
    followed = []
    monkeypatch.setattr(eyes, "find_crossings", lambda tracks, *_: followed.extend(tracks))
    eyes.rehearse([None])
    assert len(followed) == 1


def test_the_clock_follows_stamps_through_bursts_drift_and_restarts():
    clock = Clock()
    stamps = [*(50 + np.arange(100) / 10), *(np.arange(100) / 10), *[None] * 10]
    filmed = START + np.arange(len(stamps)) * 0.1001
    arrivals = np.maximum.accumulate(filmed + 0.02 + 0.8 * (np.arange(len(stamps)) % 50 == 20))
    times, steady = np.transpose([clock.place(*pair) for pair in zip(stamps, arrivals, strict=True)])
    assert np.abs(times - filmed).max() < 0.05
    assert (np.diff(steady) > 0).all()
