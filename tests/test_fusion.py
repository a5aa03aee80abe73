import subprocess
import sys
from dataclasses import replace

import cv2
import numpy as np
import pytest
from stick_figures import clutter, stick_stills

import passerby
from passerby.boxes import CONFIDENT, NOBODY, Detections, heights, iou
from passerby.detect import silhouettes
from passerby.detect.fusion import Fusion
from passerby.detect.haar import Cascade
from passerby.detect.hog import WINDOW, Hog, blocks
from passerby.detect.suppress import suppress
from passerby.detect.sweep import Sweep, cut
from passerby.detect.trained import Trained
from passerby.errors import ModelError
from passerby.kinds import Kind
from passerby.scene.perspective import Perspective
from passerby.scene.view import Gate, View
from passerby.training.haar import train_haar
from passerby.training.hog import train_hog
from passerby.video.frame import Frame

SIZE = 480, 320
GROUND = cv2.resize(np.random.default_rng(0).integers(165, 185, (20, 30), np.uint8), SIZE)
SLOPE = Perspective(0, 0.4, 45, 80)


def person(x, feet, height=None):
    height = height or 0.4 * feet
    return [x - 0.19 * height, feet - height, x + 0.19 * height, feet]


def picture_of(*people):
    picture = GROUND.copy()
    for left, top, right, bottom in people:
        x, height = (left + right) / 2, bottom - top
        limbs = [(0, 0.06, 0, 0.08, 0.12), (0, 0.26, 0, 0.46, 0.22)]
        for side in (-1, 1):
            limbs += [(0.05 * side, 0.5, 0.1 * side, 0.96, 0.09), (0.11 * side, 0.21, 0.15 * side, 0.5, 0.06)]
        for x1, y1, x2, y2, thickness in limbs:
            ends = [(round(x + dx * height), round(top + dy * height)) for dx, dy in ((x1, y1), (x2, y2))]
            cv2.line(picture, *ends, 40, round(thickness * height), cv2.LINE_AA)
    return picture


def look_at(picture, view, background=GROUND, known=NOBODY):
    frame, empty = (Frame.from_rgb(np.dstack([each] * 3), 0.0) for each in (picture, background))
    return Gate(view, empty.luma(view.working_size)).look(frame, np.array(known, np.float32) * view.to_working)


def confident(fusion, view, *looking):
    found = fusion.detect(look_at(looking[0], view, *looking[1:]))
    assert ((found.scores >= 0) & (found.scores <= 1)).all()
    return found.boxes[found.scores >= CONFIDENT] / view.to_working


def assert_one_each(found, people):
    assert len(found) == len(people)
    assert (iou(np.array(people), found).max(axis=1) > 0.6).all()


@pytest.fixture(scope="module")
def view():
    return View.open(SIZE, SLOPE)


@pytest.fixture(scope="module")
def fusion(view):
    return Fusion(view)


@pytest.mark.parametrize("size", [(64, 128), (75, 141), (200, 136)])
def test_the_descriptor_and_its_margins_are_those_of_opencv(size):
    picture, theirs = clutter(np.random.default_rng(0), size), cv2.HOGDescriptor()
    theirs.setSVMDetector(theirs.getDefaultPeopleDetector())
    grid = blocks(picture)
    np.testing.assert_allclose(grid[:7, :15].ravel(), theirs.compute(picture, (8, 8)).ravel()[:3780], atol=2e-3)
    corners, margins = theirs.detect(picture, -99, (8, 8))
    ours = Hog().margins(grid)
    assert ours.size == len(corners)
    np.testing.assert_allclose(ours[tuple(corners.T // 8)], margins.ravel(), atol=0.02)


@pytest.mark.parametrize("seed", range(5))
def test_a_cut_repeats_the_edge_of_the_picture(seed):
    rng = np.random.default_rng(seed)
    picture = rng.integers(0, 256, (20, 30), np.uint8)
    for x, y, width, height in rng.integers((-50, -50, 1, 1), 50, (50, 4)).tolist():
        expected = np.pad(picture, 100, "edge")[100 + y : 100 + y + height, 100 + x : 100 + x + width]
        np.testing.assert_array_equal(cut(picture, (x, y, x + width, y + height), (width, height)), expected)


@pytest.mark.parametrize("seed", range(3))
def test_standing_places_match_a_plain_count(seed):
    cells = (np.random.default_rng(seed).random((14, 12)) < 0.45).astype(np.uint8)
    places = np.empty((20, 16), np.uint8)
    count = silhouettes._standing(cv2.integral(cells), -2, -1, 2, 9, places)
    for (row, column), marked in np.ndenumerate(places):
        strip, feet = cells[:, max(column - 4, 0) : column], row - 1
        body, head = (strip[max(feet - 9, 0) : max(end, 0)] for end in (feet, feet - 6))
        assert marked == (body.sum() > 0.4 * body.size and head.sum() > 0.75 * 0.4 * head.size)
    assert count == places.sum() > 0


@pytest.mark.parametrize("perspective", [SLOPE, Perspective.flat(30), Perspective(-400, 2.0, 100, 150)])
def test_everyone_of_the_usual_height_is_in_some_sweep(perspective):
    sweeps = silhouettes.allowed(perspective, SIZE)
    for row in range(130, 320, 7):
        height = perspective.height(row)
        here = [sweep.height / height for sweep in sweeps if sweep.top <= row <= sweep.bottom]
        assert min(abs(np.log(here))) < 0.05
        assert max(abs(np.log(here))) < 0.45


def test_each_person_gets_one_box_however_small_or_near_the_edge(view, fusion):
    people = [person(60, 115), person(200, 200), person(236, 204), person(455, 300)]
    assert_one_each(confident(fusion, view, picture_of(*people)), people)


def test_a_statue_beside_a_walker_and_a_moving_crate_are_nobody(view, fusion):
    statue, walker = person(200, 200), person(245, 200)
    picture = picture_of(statue, walker)
    picture[190:280, 320:450] = 60
    assert_one_each(confident(fusion, view, picture, picture_of(statue)), [walker])


def test_nothing_is_found_outside_the_regions(view, fusion):
    look = look_at(picture_of(person(100, 200), person(380, 200)), view)
    found = fusion.detect(replace(look, regions=look.regions[look.regions[:, 0].argsort()[:1]]))
    assert_one_each(found.boxes[found.scores >= CONFIDENT] / view.to_working, [person(100, 200)])


def test_someone_far_from_the_perspective_is_found_by_their_silhouette(view, fusion):
    child = person(200, 300, 66)
    assert_one_each(confident(fusion, view, picture_of(child)), [child])


class Says:
    """Stands for a cascade or for HOG: it sees one person in any sweep that comes near them."""

    def __init__(self, box, part=None, margin=None, hits=1):
        self.box, self.part, self.margin, self.hits, self.asked = box, part, margin, hits, 0

    def search(self, picture, sweeps, least=None):
        self.asked += len(sweeps) > 0
        near = any(s.left - 9 <= (self.box[0] + self.box[2]) / 2 <= s.right + 9 for s in sweeps)
        if self.part:
            return np.array([self.box] * (self.hits * near), np.float32).reshape(-1, 4)
        return Detections.of([self.box] * (near and self.margin >= least), self.margin)


@pytest.mark.parametrize(
    ("moves", "margin", "hits", "accepted"),
    [
        (True, 0.1, 0, True),  # Motion is enough: Haar's agreement is not needed.
        (False, 2.0, 0, False),
        (False, 0.1, 1, True),  # HOG asks Haar, and one hit answers.
        (True, -0.2, 2, False),
        (True, -0.2, 3, True),  # Haar asks HOG, which lowers its threshold.
        (True, -0.5, 9, False),  # Haar alone makes no detection.
        (False, -0.2, 9, False),
    ],
)
def test_the_rules_of_feedback(view, moves, margin, hits, accepted):
    box = person(200, 200)
    halves = [Says(box, "lower", hits=hits), Says(box, "upper", hits=0)]
    fusion, picture = Fusion(view, None, halves), picture_of(box)
    fusion._hog = Says(box, margin=margin)
    assert len(confident(fusion, view, picture, GROUND if moves else picture, [box])) == accepted
    assert halves[0].asked <= 2


def test_the_perspective_is_measured_with_none_given():
    first, fusion = View.open(SIZE, Perspective.flat(SIZE[1] / 12)), Fusion(None)
    looks = [look_at(picture_of(person(100, row), person(300, 420 - row)), first) for row in range(120, 200, 20)]
    learned = Perspective.fit(np.concatenate([fusion.measure(look) for look in looks]) / first.to_working, SIZE)
    rows = np.array([150.0, 300.0])
    np.testing.assert_allclose(learned.height(rows), SLOPE.height(rows), rtol=0.12)
    assert (fusion.detect(looks[0]).scores >= CONFIDENT).sum() == 2


def test_a_full_scan_gives_every_window(fusion):
    box = person(200, 250)
    found = fusion.scan(Frame.from_rgb(np.dstack([picture_of(box)] * 3), 0.0))
    assert len(found) > 1
    assert (found.scores >= CONFIDENT).all()
    assert iou(suppress(found).boxes[:1], np.array([box])) > 0.6
    assert not len(fusion.scan(Frame.from_rgb(np.zeros((9, 5, 3), np.uint8), 0.0)))


def test_the_fusion_takes_what_the_trainers_make(view, tmp_path):
    stills, stages = stick_stills(tmp_path), set()
    train_hog(stills, progress=lambda stage, done, total: stages.add(stage)).save(tmp_path / "hog")
    hog = Trained.load(tmp_path / "hog")
    assert "Finding hard negatives" in stages
    assert hog.options["hard_negatives"] > 0
    assert hog.report["labelled"] == 4
    assert hog.report["average_precision"] > 0.9
    legs = Cascade.from_bytes(train_haar(stills, positives=60, negatives=60, stages=2).to_bytes())
    fusion, people = Fusion(view, hog, [legs]), [person(100, 200), person(300, 260)]
    assert fusion.kinds == (Kind.PEDESTRIAN,)
    assert_one_each(confident(fusion, view, picture_of(*people)), people)


@pytest.mark.parametrize(
    "model",
    [
        Trained("snow", {}),
        Trained("hog", {}),
        Trained("hog", {"weights": np.zeros(100), "slimness": np.ones(1)}),
        Trained("hog", {"weights": np.full(3781, np.nan), "slimness": np.ones(1)}),
    ],
)
def test_wrong_weights_are_refused(model):
    with pytest.raises(ModelError, match="passerby train hog"):
        Fusion(None, model)


def test_a_window_and_its_person_map_to_each_other():
    box = np.array(person(200, 200))
    patch, shown = WINDOW.patch(GROUND, Sweep.around(box, 1, 0))
    np.testing.assert_allclose(shown, WINDOW.over(box), atol=0.5)
    np.testing.assert_allclose(WINDOW.people(np.zeros((1, 2)), patch.shape[::-1], shown)[0], box, atol=0.5)
    assert heights(shown) == pytest.approx(heights(box) * 128 / 96, abs=1)


def test_no_neural_network_is_loaded():
    code = "import sys, passerby.detect.fusion; sys.exit(bool({'openvino', 'jax', 'onnxruntime'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_real_pedestrians_are_counted(scenes, tmp_path):
    scene = scenes / "tud-campus"
    passerby.run(scene / "video", site=scene / "site.toml", out=tmp_path, detector="hog-haar", workers=1)
    assert passerby.check(tmp_path, scene / "crossings.csv").overall.f1 >= 0.85
