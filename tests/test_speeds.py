import cv2
import numpy as np
import pytest
from studies import CORNERS, GROUND, MONDAY, SIZE, save_site, seen_at, store_tracks, track

from passerby.errors import SiteError
from passerby.kinds import Kind
from passerby.reporting import summaries
from passerby.reporting.study import Study
from passerby.rules.ground import homography, speeds_at
from passerby.site import Site
from passerby.site.study import Ground


def traveller(start, speed, heading=0.0, distance=11.0, kind=Kind.PEDESTRIAN, rate=10, rng=None):
    """Someone who passes in front of the camera, with a pixel of noise if there is `rng`."""
    steps = np.arange(-3.03, 3, 1 / rate)
    x, y = speed * steps * np.cos(heading), np.maximum(distance + speed * steps * np.sin(heading), 1)
    (u, v), top = seen_at(x, y), seen_at(x, y, 1.7)[1]
    u, v = (u, v) + (rng.normal(0, 1, (2, len(u))) if rng else np.zeros((2, 1)))
    seen = (u > 0) & (u < SIZE[0]) & (top < SIZE[1])
    return track(start + steps[seen], u[seen], v[seen], kind, (v - top)[seen])


def measured(folder, tracks, **keys):
    store_tracks(folder, MONDAY, 3600, tracks)
    return Study.of(folder, save_site(folder, **{"ground": GROUND, **keys}))


@pytest.mark.parametrize("order", [[0, 1, 2, 3], [1, 0, 3, 2]])
def test_the_homography_keeps_distances_whichever_way_round_the_points_go(order):
    corners = CORNERS[order]
    metres = [float(np.linalg.norm(corners[a] - corners[b])) for a, b in ((0, 1), (1, 2), (2, 3), (3, 0), (0, 2))]
    matrix = homography(Ground(points=[GROUND["points"][n] for n in order], metres=metres))
    near, far = cv2.perspectiveTransform(np.array([[seen_at(-2, 7), seen_at(10, 42)]]), matrix)[0]
    assert np.linalg.norm(far - near) == pytest.approx(37)


def test_speeds_are_within_five_percent_at_any_heading_and_distance(tmp_path):
    rng = np.random.default_rng(0)
    truth = np.where(np.arange(200) % 2, rng.uniform(3, 8, 200), rng.uniform(1, 1.8, 200))
    tracks = [
        traveller(MONDAY + 10 + 10 * n, speed, rng.uniform(-1, 1), rng.uniform(8, 16), Kind(n % 2), rng=rng)
        for n, speed in enumerate(truth)
    ]
    study = measured(tmp_path, tracks)
    assert study.crossings["speed_kmh"].to_numpy() == pytest.approx(3.6 * truth, rel=0.05)
    for number, (_, count, *found) in enumerate(summaries.speeds(study, ("kind",)).rows()):
        assert (count, found) == (100, pytest.approx(3.6 * np.quantile(truth[number::2], [0.5, 0.85]), rel=0.02))


def test_a_box_cut_off_by_the_picture_s_side_does_not_slow_anyone(tmp_path):
    study = measured(
        tmp_path, [traveller(MONDAY + 10, 1.5, distance=5.5)], line=[{"name": "edge", "points": [[60, 0], [60, 600]]}]
    )
    assert study.crossings["speed_kmh"].to_list() == [5.4]


def test_sightings_far_apart_still_give_a_speed(tmp_path):
    assert measured(tmp_path, [traveller(MONDAY + 10, 1.5, rate=0.5)]).crossings["speed_kmh"].to_list() == [5.4]


def test_there_is_no_speed_without_ground_points_or_without_feet(tmp_path):
    footless = track(MONDAY + 9 + np.arange(20) / 10, 300 + 10 * np.arange(20), 600)
    assert measured(tmp_path, [footless]).crossings["speed_kmh"].to_list() == [None]
    assert measured(tmp_path, [traveller(MONDAY + 10, 1.5)], ground=None).crossings["speed_kmh"].to_list() == [None]


def test_the_kernel_is_a_straight_line_fit():
    one, matrix = traveller(0, 1.4, 0.4, rng=np.random.default_rng(1)), homography(Ground(**GROUND))
    near = abs(one.times - 0.3) <= 1
    feet = np.column_stack([one.boxes[near, ::2].mean(axis=1), one.boxes[near, 3]]).astype(float)
    slow = np.hypot(*np.polyfit(one.times[near], cv2.perspectiveTransform(feet[None], matrix)[0], 1)[0])
    rows = np.array([[0, len(one.times)]])
    assert speeds_at(one.times, one.boxes, rows, np.array([0.3]), matrix, np.array(SIZE, float)) == pytest.approx(slow)


@pytest.mark.parametrize(
    ("points", "metres", "words"),
    [
        ([[0, 0], [9, 0], [0, 9], [9, 9]], [4, 3, 4, 3, 5], "in order round it"),
        ([[0, 0], [4, 0], [9, 0], [0, 9]], [4, 3, 4, 3, 5], "in order round it"),
        ([[0, 0], [9, 0], [9, 9], [0, 9]], [4, 3, 4, 3, 8], "no shape"),
        ([[0, 0], [9, 0], [9, 9], [0, 9]], [4, 3, 4, 0, 5], "four sides and the diagonal"),
        ([[0, 0], [9, 0], [9, 9], [0, 9]], [4, 3, 4, 3], "four sides and the diagonal"),
        ([[0, 0], [9, 0], [9, 9]], [4, 3, 4, 3, 5], "four points"),
    ],
)
def test_impossible_ground_is_explained(tmp_path, points, metres, words):
    (tmp_path / "site.toml").write_text(f"[ground]\npoints = {points}\nmetres = {metres}\n")
    with pytest.raises(SiteError, match=words):
        Site.load(tmp_path / "site.toml")
