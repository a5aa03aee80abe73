"""SMQT, the cascade and its scan, against slow and obvious versions and the paper's figures."""

from dataclasses import replace

import numpy as np
import pytest

from passerby import Detections
from passerby.boxes import NOBODY, iou, share_inside
from passerby.detect.snow import Classifier, Scanner, Snow, likely
from passerby.detect.snow_scan import CODES, SITES, smqt
from passerby.detect.suppress import leaders, suppress
from passerby.detect.trained import Trained
from passerby.errors import ModelError
from passerby.learning.classic import Scan, proven_space
from passerby.scene.band import Band
from passerby.scene.perspective import Perspective
from passerby.scene.view import View
from passerby.training import snow_winnow as winnow
from passerby.training.score import score

SIZE = 320, 240


def noise(shape, seed=0, top=256):
    return np.random.default_rng(seed).integers(0, top, shape, np.uint8)


def windows_of(picture):
    return np.lib.stride_tricks.sliding_window_view(smqt(picture), (30, 30)).reshape(-1, SITES)


@pytest.fixture(scope="module")
def cascade():
    """Of random weights. It passes a few of the windows of any noise."""
    return winnow.split_up(np.random.default_rng(0).normal(size=(SITES, CODES)), windows_of(noise((32, 33))))


@pytest.fixture(scope="module")
def classifier(cascade):
    return Classifier(cascade, 1.0, 0.0, 1e5)


def test_a_full_scan_has_the_papers_scales_and_windows(classifier):
    counts = []
    scanner = Scanner(classifier, SIZE, keep=lambda boxes: counts.append(len(boxes)) or np.ones(len(boxes), bool))
    scanner(noise(SIZE[::-1]))
    assert counts == [60401, 39884, 25976, 16632, 10455, 6370, 3724, 2088, 1075, 496, 168, 12]
    assert scanner.windows == 167_281


@pytest.mark.parametrize("top", [3, 256])
def test_smqt_marks_the_pixels_above_their_neighbourhoods_mean(top):
    picture = noise((40, 77), top=top)
    around = np.lib.stride_tricks.sliding_window_view(picture, (3, 3)).reshape(38, 75, 9).astype(int)
    assert np.array_equal(smqt(picture), (9 * around > around.sum(axis=2, keepdims=True)) @ 2 ** np.arange(9))


def test_smqt_ignores_gain_and_bias():
    picture = noise((20, 20), top=70)
    assert np.array_equal(smqt(picture), smqt(3 * picture + 40))


@pytest.mark.parametrize("seed", range(3))
def test_the_scan_passes_each_allowed_window_that_reaches_every_floor(cascade, seed):
    picture, allowed = noise((70, 90), seed), noise((39, 59), seed + 9) > 60
    rectangles = np.array([[0, 0, 30, 25], [20, 10, 59, 39]])
    inside = np.zeros_like(allowed)
    for left, top, right, bottom in rectangles:
        inside[top:bottom, left:right] = True
    sums = cascade.table[np.arange(SITES), windows_of(picture)[:, cascade.sites]].astype(int).cumsum(axis=1)
    sums = sums[:, cascade.ends - 1].reshape(39, 59, -1)
    expected = (sums >= cascade.floors).all(axis=2) & allowed & inside
    passed, tried = cascade.scan(picture, allowed, rectangles)
    assert tried == (allowed & inside).sum() > 2 * expected.sum() > 0
    assert sorted(passed.tolist()) == sorted([x, y, sums[y, x, -1]] for y, x in np.argwhere(expected))


def test_training_follows_the_update_rule_and_the_cascade_keeps_every_positive(monkeypatch):
    rng = np.random.default_rng(0)
    positives, negatives = (rng.integers(low, low + 4, (15, SITES)).astype(np.uint16) for low in (0, 2))
    weights = winnow.winnow(positives, negatives, np.random.default_rng(1))

    tables, windows, order = np.zeros((2, SITES, CODES)), [*positives, *negatives], np.random.default_rng(1)
    for index, window in enumerate(windows):
        tables[index // 15, range(SITES), window] = 1
    for _ in range(200):
        for index in order.permutation(30):
            for own, table in zip((index < 15, index >= 15), tables, strict=True):
                addressed = np.arange(SITES), windows[index]
                if own and table[addressed].sum() <= 200:
                    table[addressed] *= 1.005
                elif not own and table[addressed].sum() > 200:
                    table[addressed] *= 0.995
    assert weights == pytest.approx(tables[0] - tables[1], abs=0.02)

    cascade = winnow.split_up(weights, positives)
    assert (np.diff(np.abs(weights[cascade.sites]).sum(axis=1)) <= 0).all()
    assert (winnow.running_sums(cascade, positives) >= cascade.floors).all()
    assert (winnow.running_sums(cascade, negatives)[:, -1] < cascade.floors[-1]).all()


def test_a_reduced_scan_finds_what_the_full_one_finds_there(classifier):
    picture, region = noise(SIZE[::-1]), np.array([[100.0, 60, 220, 200]])
    view = View.open(SIZE, Perspective(10, 0.2, 25, 35))
    view = replace(view, space=replace(view.space, band=Band((90, 0.1), (170, 0.1), {0: (0, 320), 1: (0, 170)})))
    full, scanner = (
        Scanner(classifier, SIZE)(picture),
        Scanner(classifier, SIZE, keep=lambda boxes: likely(view, boxes)),
    )
    reduced = scanner(picture, region)
    within = share_inside(full.boxes, region)[:, 0]
    must, may = (set(map(tuple, full.boxes[likely(view, full.boxes) & (within > least)])) for least in (0.999, 0.7))
    assert must
    assert must <= set(map(tuple, reduced.boxes)) <= may
    assert scanner.windows < 0.1 * 167_281


def test_the_gate_leaves_only_windows_whose_middle_stirs(classifier):
    picture, active, mover = noise(SIZE[::-1]), np.zeros((60, 80), np.uint8), np.array([[100.0, 80, 140, 120]])
    active[20:30, 25:35] = 1
    full, gated = Scanner(classifier, SIZE)(picture), Scanner(classifier, SIZE)(picture, active=active)
    on_it = set(map(tuple, full.boxes[iou(full.boxes, mover)[:, 0] > 0.3]))
    assert on_it
    assert on_it <= set(map(tuple, gated.boxes))
    assert iou(gated.boxes, mover).min() > 0


def test_a_picture_smaller_than_the_window_has_nobody(classifier):
    assert len(Scanner(classifier, (31, 50))(noise((50, 31)))) == 0


@pytest.mark.parametrize(
    "name, change",
    [
        ("sites", lambda sites: sites + 1),
        ("table", lambda table: table[:, :256]),
        ("table", lambda table: table.astype(np.float32)),
        ("ends", lambda ends: ends * 2),
        ("ends", lambda ends: ends[::-1]),
        ("floors", lambda floors: floors[1:]),
        ("output", lambda output: output * np.nan),
        ("output", lambda output: output[:2]),
    ],
)
def test_arrays_that_do_not_fit_are_refused_before_any_scan(classifier, name, change):
    arrays = classifier.arrays()
    with pytest.raises(ModelError, match="train snow"):
        Snow(Trained("snow", arrays | {name: change(arrays[name])}), None)


def passes(rows):
    """A scan for each moment of several crossings of the picture, with a cluster of windows on the passer."""
    rng, scans, walker = np.random.default_rng(0), [], np.array([[100, 20, 115, 60]], np.float32)
    for number, row in enumerate(rows):
        for x in range(0, 290, 20):
            windows = np.add([x, row - 40, x + 30, row], np.tile(rng.normal(0, 2, (12, 2)), 2))
            scans.append(Scan(60 * number + x / 100, Detections.of(windows, rng.uniform(0.5, 1, 12)), walker))
    return scans


def test_a_search_space_is_kept_only_if_it_would_have_held_each_passer():
    view, rows = View.open(SIZE), [150, 153, 148, 151, 149, 152] * 5
    many, few = proven_space(passes(rows), view), proven_space(passes(rows[:4]), view)
    assert many.band
    assert not few.band
    assert many.cells.mean() < 0.35 < few.cells.mean() < 0.6
    assert few.holds(np.array([[100, 20, 115, 60]]), SIZE).all()
    assert proven_space(passes([*rows, 230]), view).cells.all()


@pytest.mark.parametrize("overlap, covered", [(0.3, 1.0), (1.0, 0.5)])
def test_suppression_is_greedy(overlap, covered):
    rng = np.random.default_rng(0)
    corners = rng.uniform(0, 80, (200, 2))
    found = Detections.of(np.hstack([corners, corners + rng.uniform(5, 40, (200, 2))]), rng.random(200))
    clash = (iou(found.boxes, found.boxes) > overlap) | (share_inside(found.boxes, found.boxes) > covered + 1e-6)
    kept = []
    for index in np.argsort(-found.scores):
        kept += [] if clash[index, kept].any() else [index]
    assert np.array_equal(suppress(found, overlap, covered).boxes, found.boxes[kept])
    assert set(leaders(found, overlap, covered)) == set(kept)
    assert len(suppress(Detections.of())) == 0


def test_scoring_counts_a_second_box_as_false_and_forgives_crowds():
    a, b, crowd = [0, 0, 10, 10], [20, 0, 30, 10], [50, 0, 90, 40]
    found = [Detections.of([a, a, [60, 5, 70, 15], b], [0.9, 0.8, 0.7, 0.3]), Detections.of()]
    result = score(found, [np.array([a, b]), np.array([a])], [np.array([crowd]), NOBODY])
    assert result == pytest.approx((2, 3, (1 + 2 / 3) / 3, 1 / 2, 1 / 3))
