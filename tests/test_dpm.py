"""A DPM trained on drawn wheelchairs, and its use as a detector."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from scipy.optimize import minimize

from passerby.boxes import NOBODY, centres, iou, share_inside
from passerby.crew import Crew
from passerby.detect.dpm import Dpm
from passerby.detect.dpm_model import BIAS_FEATURE, DEPTH, Component, mirror
from passerby.detect.teacher import Teacher
from passerby.detect.trained import Trained
from passerby.errors import LabelError, ModelError
from passerby.kinds import Kind
from passerby.rules.masks import Masks
from passerby.scene.model import Choice
from passerby.scene.perspective import Perspective
from passerby.scene.view import Look, View
from passerby.training.dpm import train_dpm
from passerby.training.dpm_examples import Example
from passerby.training.dpm_start import facing_one_way, root_size, with_parts
from passerby.training.dpm_svm import Svm
from passerby.training.stills import Still
from passerby.video.frame import Frame

SIZE = 480, 360
LEFT, RIGHT = np.array([[60, 150, 150, 270], [300, 170, 390, 290]], np.float32)


def scene(rng, size, boxes, flips=(False, False)):
    """Clutter, and in each box a wheel, a back, a lap and a head."""
    picture = cv2.resize(rng.integers(110, 220, (size[1] // 16, size[0] // 16, 3), np.uint8), size)
    for ends in rng.integers(0, size, (10, 2, 2)).tolist():
        cv2.line(picture, *ends, (70, 70, 70), 2)
    for box, flip in zip(boxes, flips, strict=False):
        points = np.array([[0.35, 0.73], [0.2, 0.1], [0.15, 0.2], [0.2, 0.55], [0.8, 0.55], [0.95, 0.97]])
        points[:, 0] = abs(flip - points[:, 0])
        points, tall = (box[:2] + points * (box[2:] - box[:2])).astype(np.int32), box[3] - box[1]
        cv2.circle(picture, points[0].tolist(), int(0.25 * tall), (10, 10, 10), 3)
        cv2.circle(picture, points[1].tolist(), int(0.1 * tall), (10, 10, 10), -1)
        cv2.polylines(picture, [points[2:]], False, (10, 10, 10), int(0.07 * tall))
    return picture


@pytest.fixture(scope="module")
def drawn(tmp_path_factory):
    rng, folder, stills = np.random.default_rng(0), tmp_path_factory.mktemp("drawn"), []
    for number in range(30):
        corner, tall = rng.uniform(5, (80, 40)), rng.uniform(85, 110)
        boxes = np.array([[*corner, *(corner + np.array([rng.uniform(0.6, 0.9), 1]) * tall)]], np.float32)
        cv2.imwrite(str(folder / f"{number}.png"), scene(rng, (192, 160), boxes, [number % 2]))
        stills.append(Still(folder / f"{number}.png", boxes, ("wheelchair",), number >= 24))
    return stills


@pytest.fixture(scope="module")
def trained(drawn, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "dpm.safetensors"
    with pytest.MonkeyPatch.context() as patch:
        for name, value in {"_ROOT_ROUNDS": (1, 1), "_PART_ROUNDS": (1, 0), "_MOST_PASSES": 1}.items():
            patch.setattr(f"passerby.training.dpm.{name}", value)
        train_dpm(drawn).save(path)
    return Trained.load(path)


def look_at(view, regions):
    frame = Frame.from_rgb(scene(np.random.default_rng(5), SIZE, [LEFT, RIGHT]), 0.0)
    luma, regions = frame.luma(view.working_size), np.reshape(regions, (-1, 4)) * view.to_working
    return Look(frame, luma, luma, np.pad(regions, ((0, 0), (0, 1))).astype(np.int64), NOBODY, view.thresholds > 0)


def confident(found):
    return found.boxes[found.scores >= 0.5]


def test_it_finds_what_was_held_back(trained):
    assert (trained.report["pictures"], trained.report["recall"]) == (6, 1)
    assert trained.report["average_precision"] > 0.95


def test_riders_are_found_facing_either_way_with_their_parts(trained):
    found, parts, components = Dpm(trained).find(scene(np.random.default_rng(4), SIZE, [LEFT, RIGHT], [False, True]))
    assert found.kinds.tolist() == [Kind.WHEELCHAIR] * 2
    assert (iou(found.boxes, np.array([LEFT, RIGHT])).max(axis=0) > 0.7).all()
    assert parts.shape == (2, 6, 4)
    assert all((share_inside(own, box[None]) > 0.5).all() for own, box in zip(parts, found.boxes, strict=True))
    assert len(components) == 2


def test_clutter_and_tiny_pictures_show_nobody(trained):
    for picture in (scene(np.random.default_rng(6), SIZE, []), np.zeros((9, 300, 3), np.uint8)):
        assert [len(each) for each in Dpm(trained).find(picture)] == [0, 0, 0]


def test_a_scan_keeps_every_window(trained):
    found = Dpm(trained).scan(look_at(View.open(SIZE), []).frame)
    assert ((iou(confident(found), np.array([LEFT, RIGHT])) > 0.5).sum(axis=0) > 1).all()


@pytest.mark.parametrize("guided", [True, False])
def test_only_the_regions_are_searched(trained, guided):
    view = View.open(SIZE, Perspective.flat(150))
    detector = Dpm(trained, view if guided else None)
    boxes = confident(detector.detect(look_at(view, [[280, 150, 410, 310], [290, 160, 400, 300]])))
    assert len(boxes) == 1
    assert iou(boxes, RIGHT[None] * view.to_working) > 0.7
    parts = detector.parts_of(np.concatenate([boxes, boxes + 3, [[0, 0, 5, 5]]]))
    assert np.allclose(parts[:2], [detector.latest.parts[0], detector.latest.parts[0] + 3], atol=1e-3)
    assert ((centres(parts[0]) > boxes[0, :2]) & (centres(parts[0]) < boxes[0, 2:])).all()
    assert np.isnan(parts[2]).all()
    assert not len(detector.detect(look_at(view, [])))


def test_the_tracker_gets_its_parts_with_no_perspective(trained, monkeypatch):
    given = {}
    monkeypatch.setattr("passerby.pipeline.Carrier", lambda tracker, **options: given.update(options))
    crew, look = Crew(None, Teacher(), Choice("dpm", (trained.to_bytes(),))), look_at(View.open(SIZE), [0, 0, *SIZE])
    crew.start(look.frame, Masks())
    crew.detector.detect(look)
    assert (share_inside(given["parts_of"](RIGHT[None])[0], RIGHT[None]) > 0.5).all()


@pytest.mark.parametrize(("perspective", "count"), [(Perspective(0, 0.5, 40, 100), 2), (Perspective.flat(35), 0)])
def test_only_heights_that_the_perspective_allows_are_searched(trained, perspective, count):
    view = View.open(SIZE, perspective)
    boxes = Dpm(trained, view).detect(look_at(view, [0, 0, *SIZE])).boxes / view.to_working
    assert (iou(boxes, np.array([LEFT, RIGHT])) > 0.5).sum() == count


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("anchors.0", lambda values: values + 40),
        ("anchors.1", lambda values: values.astype(np.float32)),
        ("root.2", lambda values: values * np.nan),
        ("root.0", lambda values: values.ravel()),
        ("parts.0", lambda values: values[:5]),
        ("springs.1", None),
    ],
)
def test_damaged_models_are_refused(trained, name, damage):
    arrays = {key: values for key, values in trained.arrays.items() if key != name}
    with pytest.raises(ModelError, match="passerby train dpm"):
        Dpm(replace(trained, arrays=arrays | ({name: damage(trained.arrays[name])} if damage else {})))


def test_held_back_boxes_do_not_count_as_examples(drawn):
    with pytest.raises(LabelError, match="Only 8 wheelchair boxes"):
        train_dpm(drawn[16:])


def test_roots_take_the_boxes_shape_within_a_limited_area():
    assert root_size(np.array([[0, 0, 200, 320]] * 5, float)) == (7, 11)
    assert root_size(np.array([[0, 0, 20, 20]] * 5, float)) == (7, 7)


def test_examples_are_turned_to_face_one_way():
    rng = np.random.default_rng(0)
    examples = (rng.random((4, 5, DEPTH)) + rng.normal(0, 0.2, (20, 4, 5, DEPTH))).astype(np.float32)
    turned = facing_one_way(np.concatenate([examples[:7], mirror(examples[7:])]), rng)
    assert np.array_equal(turned, examples) or np.array_equal(turned, mirror(examples))


def test_parts_cover_the_roots_positive_weight():
    root = np.full((12, 9, DEPTH), -1e-3, np.float32)
    root[:6] = 1
    component = with_parts(Component.of(root), np.random.default_rng(0))
    assert sorted(component.anchors.tolist()) == [[x, y] for x in (0, 6, 12) for y in (0, 6)]
    assert np.allclose(np.linalg.norm(component.parts.reshape(6, -1), axis=1), 0.1)


def test_the_svm_reaches_the_minimum_of_the_papers_objective():
    """Two components of two live weights each, and negatives that come in rival pairs."""
    rng, svm = np.random.default_rng(0), Svm([Component.of(np.zeros((1, 1, DEPTH), np.float32))] * 2, 20)
    points, owners = rng.normal(size=(100, 2)) + 1.5 * (np.arange(100) < 20)[:, None], np.arange(100) % 2
    features = np.column_stack([points, np.zeros((100, DEPTH - 2)), np.full(100, BIAS_FEATURE)]).astype(np.float32)
    examples = [Example(owners[n], features[n], (n // 2,)) for n in range(100)]
    svm.positives = examples[:20]
    assert svm.add(examples[20:]) == pytest.approx(40 * svm.c)
    assert svm.add(examples[20:]) == 0
    svm.optimise()

    def objective(live):
        live = live.reshape(2, 3)
        scores = (features[:, [0, 1, -1]] * live[owners]).sum(axis=1)
        loss = 2 * np.maximum(1 - scores[:20], 0).sum() + np.maximum(1 + scores[20:].reshape(-1, 2).max(1), 0).sum()
        return (live[:, :2] ** 2).sum(axis=1).max() / 2 + svm.c * loss

    found = np.array([component.weights[[0, 1, -1]] for component in svm.components], float).ravel()
    assert objective(found) < 1.03 * minimize(objective, found, method="Nelder-Mead").fun
    assert len(svm.negatives) == 80
