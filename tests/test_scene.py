import cv2
import numpy as np
import pytest
import squares
from hypothesis import given, settings
from hypothesis import strategies as st

from passerby.boxes import intersections, share_inside
from passerby.detect.lingering import Lingering
from passerby.learning.labels import thresholds
from passerby.scene import sway
from passerby.scene.activity import CELL, LEAST_CHANGE, Activity, median_background, share_of_cells
from passerby.scene.band import Band, ransac_iterations
from passerby.scene.likeness import LOST, edges, references, shift
from passerby.scene.perspective import Perspective
from passerby.scene.regions import plan_regions
from passerby.scene.space import SearchSpace

GROUND = squares.GROUND[..., 0].copy()
NOBODY = np.empty((0, 4), np.float32)
quick = settings(max_examples=30, deadline=None, derandomize=True)


def people(x, feet, height):
    return np.column_stack([x - height / 5, feet - height, x + height / 5, feet]).astype(np.float32)


def calm():
    return Activity(GROUND, np.full((30, 80), LEAST_CHANGE))


def with_figure(picture=GROUND):
    return cv2.rectangle(picture.copy(), (100, 40), (115, 79), 240, -1)


@quick
@given(st.integers(1, 14))
def test_the_median_background_is_the_median(count):
    stack = np.random.default_rng(count).integers(0, 256, (count, 9, 11), np.uint8)
    assert np.array_equal(median_background(list(stack)), np.sort(stack, axis=0)[count // 2])


def test_activity_is_the_mean_difference_of_each_cell():
    activity, picture = calm(), with_figure()
    assert activity.compare(picture).tolist() == [[100, 40, 116, 80]]
    difference = picture.astype(int) - GROUND
    assert np.allclose(activity.change, np.abs(difference).reshape(30, CELL, 80, CELL).mean(axis=(1, 3)))
    assert np.array_equal(activity.difference, 128 + difference // 2)


@pytest.mark.parametrize("gain", [0.6, 1.4])
def test_a_step_in_brightness_wakes_nothing_and_hides_nobody(gain):
    assert calm().compare(with_figure((GROUND * gain).astype(np.uint8))).tolist() == [[100, 40, 116, 80]]


@pytest.mark.parametrize(("occupied", "patches"), [(NOBODY, 0), (np.float32([[100, 40, 116, 80]]), 1)])
def test_what_keeps_still_joins_the_background_unless_it_is_a_person(occupied, patches):
    activity = calm()
    for _ in range(100):
        found = activity.compare(with_figure())
        activity.adapt(with_figure(), 0.1, occupied)
    assert len(found) == patches


def test_the_gate_is_raised_where_things_never_rest_but_not_far_among_people():
    changes = np.ones((20, 30, 80), np.float32)
    changes[:, :5, :5] = changes[:, 20:, :5] = 30
    changes[:2, 10:15, 40:45] = 90  # Someone whom the teacher missed.
    among_people = np.zeros((30, 80), bool)
    among_people[20:] = True
    gate = thresholds(list(changes), among_people)
    assert (gate[2, 2], gate[25, 2], gate[12, 42]) == (45, 12, LEAST_CHANGE)


def test_perspective_is_recovered_despite_children_and_junk():
    rng = np.random.default_rng(0)
    feet = rng.uniform(150, 450, 300)
    height = (0.3 * feet + 10) * rng.normal(1, 0.05, 300)
    height[:50] *= rng.uniform(0.3, 0.7, 50)
    fitted = Perspective.fit(people(rng.uniform(50, 590, 300), feet, height), (640, 480))
    assert fitted.height(np.array([200, 400])) == pytest.approx([70, 130], rel=0.06)


def test_ransac_runs_the_published_number_of_iterations():
    assert (ransac_iterations(), ransac_iterations(good_pairs=1)) == (455, 41)


def straight_path(rng):
    x = rng.uniform(20, 300, 2000)
    return people(x, 120 + 0.2 * x + rng.normal(0, 2, 2000), rng.normal(40, 2, 2000))


def test_a_band_keeps_a_straight_path_and_drops_other_rows_scales_and_columns():
    rng = np.random.default_rng(0)
    band = Band.fit(straight_path(rng), (400, 240), rng)
    assert (band.top[1], band.bottom[1]) == pytest.approx((0.2, 0.2), abs=0.02)
    assert band.contains(straight_path(rng)).mean() > 0.98
    others = people(np.array([100, 100, 380]), np.array([200, 135, 196]), np.array([40, 20, 40]))
    assert not band.contains(others).any()


def test_a_straight_path_gets_a_band_and_a_bend_does_not():
    rng = np.random.default_rng(0)
    straight = SearchSpace.fit(straight_path(rng), (320, 240), (80, 60), rng)
    assert straight.band
    assert straight.cells.mean() < 0.39

    angle = rng.uniform(0, np.pi, 2000)
    boxes = people(160 + 130 * np.cos(angle), 220 - 150 * np.sin(angle), np.full(2000, 40))
    bend = SearchSpace.fit(boxes, (320, 240), (80, 60), rng)
    assert not bend.band
    assert share_of_cells(bend.cells, boxes).min() == 1
    assert not bend.cells[45, 40]


@quick
@given(st.integers(0, 10_000))
def test_regions_hold_every_patch_and_do_not_overlap(seed):
    rng = np.random.default_rng(seed)
    patches = people(rng.uniform(20, 300, 8), rng.uniform(50, 240, 8), rng.uniform(20, 45, 8))
    regions = plan_regions(patches, NOBODY, np.full(240, 40.0), 320)[:, :4].astype(np.float32)
    assert (share_inside(patches, regions).max(axis=1) > 0.999).all()
    assert np.count_nonzero(intersections(regions, regions)) == len(regions)


def test_large_people_are_looked_at_in_a_halved_picture():
    regions = plan_regions(NOBODY, np.float32([[10, 10, 30, 60], [200, 50, 250, 180]]), np.full(240, 40.0), 320)
    assert regions[:, 4].tolist() == [0, 1]


def test_a_view_is_known_in_another_light_and_darkness_says_nothing():
    known, other = references([GROUND]), np.random.default_rng(5).permutation(GROUND.T).T.copy()
    assert shift(known, edges(255 - GROUND)).tolist() == [0, 0]
    assert shift(known, edges(np.roll(GROUND, (-6, 16), (0, 1)))).tolist() == [0.05, -0.05]
    assert shift(known, edges(other)) is LOST
    assert shift(known, edges(GROUND // 100)) is None


MARKED = GROUND.copy()
for column in range(20, 300, 35):
    cv2.line(MARKED, (column, 10), (column + 30, 110), 220, 2, cv2.LINE_AA)
    cv2.line(MARKED, (column, 60), (column + 25, 55), 10, 2, cv2.LINE_AA)
MARKED = cv2.GaussianBlur(MARKED, (0, 0), 1)


@quick
@given(st.floats(1, 12), st.floats(-6, 6))
def test_sway_is_measured_to_a_fraction_of_a_pixel(across, down):
    by = np.array([across, down])
    assert np.abs(sway.offset(with_figure(sway.moved(MARKED, by)), MARKED) - by).max() < 0.25


def test_a_swaying_camera_wakes_nothing_and_hides_nobody():
    pictures = [sway.moved(MARKED, np.array([3 * np.sin(step), 2 * np.cos(0.7 * step)])) for step in range(13)]
    activity = Activity(median_background(pictures), np.full((30, 80), LEAST_CHANGE))

    def large(picture):
        return [patch for patch in activity.compare(picture) if patch[3] - patch[1] > 3 * CELL]

    assert any(large(picture) for picture in pictures)
    assert not any(large(activity.follow(picture)) for picture in pictures)
    [patch] = large(activity.follow(with_figure(pictures[2])))
    assert np.abs(patch - [100, 40, 116, 80]).max() <= CELL


def test_someone_large_on_plain_ground_is_not_taken_for_sway():
    pictures = [cv2.rectangle(np.full_like(GROUND, 90), (x, 10), (x + 60, 110), 240, -1) for x in range(0, 260, 20)]
    assert (median_background(pictures) == 90).all()


def test_a_stale_background_is_not_held_under_a_detection_as_a_person_is():
    box = np.array([[100, 40, 116, 80]], np.float32)
    for background, picture, stays in ((GROUND, with_figure(), 1), (with_figure(), GROUND, 0)):
        activity = Activity(background, np.full((30, 80), LEAST_CHANGE))
        for _ in range(20):
            activity.compare(picture)
            activity.adapt(picture, 0.2, box)
        assert len(activity.compare(picture)) == stays


@pytest.mark.parametrize(("answer", "phantoms", "questions"), [(True, 0, 1), (False, 1, 2)])
def test_whoever_lingers_is_checked_and_whoever_walks_is_not(answer, phantoms, questions):
    lingering, asked, found = Lingering((80, 30)), [], []
    for step in range(250):
        boxes = np.array([[20, 10, 36, 50], [step, 60, step + 16, 100]], np.float32)
        found += lingering.phantoms(boxes, 0.2, lambda box: asked.append(box[1]) or answer)
    assert (len(found), asked) == (phantoms, [10] * questions)
