import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from passerby.boxes import clip
from passerby.kinds import Kind
from passerby.reporting.check import score
from passerby.reporting.labels import Crossing, read_crossings
from passerby.rules.lines import find_crossings
from passerby.site import Site
from passerby.track.path import Track

SIZE = (800, 600)
GATE = (400, 100, 400, 500)
RATES = pytest.mark.parametrize("rate", [2, 7, 30])


def track(times, x, y=300, *, width=40, height=100, number=1, kind=Kind.PEDESTRIAN):
    times, x, y = np.broadcast_arrays(np.array(times, float), x, y)
    boxes = np.stack([x - width / 2, y - height, x + width / 2, y], axis=1).astype(np.float32)
    return Track(number, times, clip(boxes, SIZE), np.eye(len(Kind), dtype=np.float32)[kind], np.zeros(1, np.float32))


def walk(rate, *stops, **options):
    """A track through stops of (time, x) or (time, x, y)."""
    when, *where = np.array(stops, float).T
    times = np.arange(when[0], when[-1] + 1e-6, 1 / rate)
    return track(times, *(np.interp(times, when, axis) for axis in where), **options)


def part(whole, which, number=1):
    return Track(number, whole.times[which], whole.boxes[which], whole.votes, whole.appearance)


def crossed(*tracks, line=GATE):
    [line] = Site().with_lines([line]).lines
    return [(line.direction_names[row["direction"]], row["time"]) for row in find_crossings(tracks, [line], SIZE)]


def at(seconds, within=0.01):
    return pytest.approx(seconds, abs=within)


@RATES
@pytest.mark.parametrize("order", [(0, 1, 2, 3), (2, 3, 0, 1)])
@pytest.mark.parametrize(
    ("line", "start", "end", "direction"),
    [
        (GATE, (300, 300), (500, 300), "right"),
        ((450, 100, 350, 500), (500, 300), (300, 300), "left"),
        ((100, 300, 700, 300), (400, 200), (400, 400), "down"),
        ((300, 400, 500, 200), (400, 400), (400, 200), "up"),
    ],
)
def test_directions_are_as_seen_and_times_are_interpolated(rate, order, line, start, end, direction):
    assert crossed(walk(rate, (0, *start), (2.6, *end)), line=[line[i] for i in order]) == [(direction, at(1.3))]


@RATES
@pytest.mark.parametrize("breaks_every", [2, 100])
@pytest.mark.parametrize(("ends_at", "directions"), [(480, ["right"]), (320, [])])
def test_waiting_on_the_line_counts_once_or_not_at_all(rate, breaks_every, ends_at, directions):
    for seed in range(10):
        whole = walk(rate, (0, 320), (1, 400), (31, 400), (32, ends_at))
        whole.boxes += np.random.default_rng(seed).uniform(-3, 3, (len(whole.times), 1)).astype(np.float32)
        numbers = ((whole.times + 0.1) // breaks_every).clip(max=15)
        pieces = [part(whole, numbers == number, number) for number in np.unique(numbers)]
        assert [way for way, _ in crossed(*pieces[::-1])] == directions


def test_two_people_waiting_apart_are_not_mixed_up():
    first = [walk(10, (0, 300, 200), (1, 398, 200)), walk(10, (2, 402, 200), (3, 500, 200))]
    second = [walk(10, (0, 500, 400), (1, 402, 400)), walk(10, (1.5, 398, 400), (3, 300, 400))]
    assert [way for way, _ in crossed(*first, *second)] == ["left", "right"]


def test_someone_who_only_stands_on_the_line_never_crosses():
    assert crossed(track(np.arange(50) / 10, np.linspace(397, 403, 50))) == []


@RATES
@pytest.mark.parametrize("a", [300, 385, 397])
@pytest.mark.parametrize("b", [403, 430, 700])
@pytest.mark.parametrize("position", [0, 1, 3, 5, 6])
def test_a_flicker_is_not_a_crossing(rate, a, b, position):
    assert crossed(track(np.arange(7) / rate, np.where(np.arange(7) == position, b, a))) == []


def test_a_flicker_of_several_frames_is_not_a_crossing():
    assert crossed(track(np.arange(25) / 30, [370] * 10 + [450] * 5 + [370] * 10)) == []


@RATES
def test_turning_back_is_two_crossings(rate):
    assert crossed(walk(rate, (0, 285), (2, 445), (4, 285))) == [("right", at(1.44)), ("left", at(2.56))]


@RATES
@pytest.mark.parametrize("speed", [20, 80, 300])
def test_a_track_may_begin_or_end_just_by_the_line(rate, speed):
    assert crossed(walk(rate, (0, 400 - 0.3 * speed), (1, 400 + 0.7 * speed))) == [("right", at(0.3))]
    assert crossed(walk(rate, (0, 400 - 0.7 * speed), (1, 400 + 0.3 * speed))) == [("right", at(0.7))]
    assert crossed(walk(rate, (0, 399 - speed), (1, 399))) == []


@RATES
def test_a_crossing_made_while_hidden_counts(rate):
    whole = walk(rate, (0, 200), (5, 600))
    assert crossed(part(whole, np.abs(whole.times - 2.5) > 1.4)) == [("right", at(2.5))]


@RATES
@pytest.mark.parametrize("visible", [0.3, 0.7])
@pytest.mark.parametrize(
    ("line", "start", "end", "directions"),
    [
        ((10, 100, 10, 500), (300, 400), (-100, 400), ("left", "right")),
        ((790, 100, 790, 500), (500, 400), (900, 400), ("right", "left")),
        ((0, 100, 0, 500), (300, 400), (-100, 400), ("left", "right")),
        ((100, 590, 700, 590), (400, 400), (400, 800), ("down", "up")),
        ((100, 10, 700, 10), (400, 300), (400, -100), ("up", "down")),
    ],
)
def test_a_line_near_the_edge_counts_though_the_detector_loses_people_there(
    rate, visible, line, start, end, directions
):
    for way, (a, b) in zip(directions, [(start, end), (end, start)], strict=True):
        whole = walk(rate, (0, *a), (3, *b), width=100, height=200)
        seen = (whole.boxes[:, 2:] - whole.boxes[:, :2]).prod(axis=1) >= visible * 100 * 200
        assert [way for way, _ in crossed(part(whole, seen), line=line)] == [way]


def test_stopping_short_of_a_line_near_the_edge_does_not_count():
    line = (10, 100, 10, 500)
    assert crossed(walk(10, (0, 300), (2, 45), (4, 45), width=100), line=line) == []
    assert crossed(walk(10, (0, 300), (2, 120), width=100), line=line) == []


@pytest.mark.parametrize(("y", "count"), [(99, 0), (101, 1), (499, 1), (501, 0)])
def test_the_segment_ends(y, count):
    assert len(crossed(walk(10, (0, 300, y), (2, 500, y)))) == count


def test_going_round_the_end_and_back_through_counts_the_way_back():
    path = walk(10, (0, 300, 550), (2, 500, 550), (4, 500, 300), (6, 300, 300))
    assert crossed(path) == [("left", at(5))]


def test_feet_below_the_picture_cross_a_line_drawn_to_its_last_row():
    assert len(crossed(walk(10, (0, 300, 640), (2, 500, 640)), line=(400, 300, 400, 599))) == 1


def test_records_name_the_line_kind_and_track():
    site = Site().with_lines([(450, 100, 450, 500), GATE])
    tracks = [walk(10, (0, 300), (2, 500), number=17_149_824_000_001, kind=Kind.CYCLIST), track([1], 400)]
    assert find_crossings(tracks, site.lines, SIZE).tolist() == [
        (at(1), 1, 1, Kind.CYCLIST, 17_149_824_000_001),
        (at(1.5), 0, 1, Kind.CYCLIST, 17_149_824_000_001),
    ]
    assert len(find_crossings([], site.lines, SIZE)) == len(find_crossings(tracks, [], SIZE)) == 0


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(st.floats(100, 700), max_size=8), st.sampled_from([250, 550]), st.integers(2, 30))
def test_any_wandering_alternates_and_nets_out(stops, last, rate):
    places = [250, 250, *stops, last, last]
    ways = [way for way, _ in crossed(walk(rate, *enumerate(places)))]
    assert ways == (["right", "left"] * len(ways))[: len(ways)]
    assert len(ways) % 2 == (last > 400)


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(st.booleans(), min_size=1, max_size=9), st.integers(2, 30))
def test_deliberate_crossings_match_a_plain_count_of_side_changes(sides, rate):
    stops = [(2 * step + pause, 480 if side else 330) for step, side in enumerate(sides) for pause in (0, 1)]
    assert len(crossed(walk(rate, *stops))) == np.count_nonzero(np.diff(sides))


def test_tracks_are_not_kept(monkeypatch):
    monkeypatch.setattr("passerby.track.bundle.BUNDLE_POINTS", 10_000)
    one, site = walk(25, (0, 300), (4, 500)), Site().with_lines([GATE])
    crossed(one)
    tracemalloc.start()
    many = (Track(n, one.times + 5 * n, one.boxes.copy(), one.votes, one.appearance) for n in range(20_000))
    found = find_crossings(many, site.lines, SIZE)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(found) == 20_000
    assert peak < 20_000 * (one.times.nbytes + one.boxes.nbytes) / 10


@pytest.mark.parametrize(("noise", "sparse"), [(0, False), (0.04, False), (0.02, True)])
@pytest.mark.parametrize(
    ("scene", "fps", "size"),
    [("pets09", 7, (768, 576)), ("tud-campus", 25, (640, 480)), ("mot16-09", 30, (1920, 1080))],
)
def test_true_tracks_give_the_labelled_crossings(scenes, scene, fps, size, noise, sparse):
    truth = np.loadtxt(scenes / scene / "gt.txt", delimiter=",")
    truth = truth[(truth[:, 6] == 1) & ((truth[:, 0] - 1) % (fps // 2 if sparse else 1) == 0)]
    boxes = np.hstack([truth[:, 2:4], truth[:, 2:4] + truth[:, 4:6]]) - 1
    boxes += np.random.default_rng(0).normal(0, noise, boxes.shape) * truth[:, 5:6]
    everyone = Track(0, (truth[:, 0] - 1) / fps, clip(boxes.astype(np.float32), size), np.ones(1), np.zeros(1))
    tracks = [part(everyone, truth[:, 1] == number, number) for number in np.unique(truth[:, 1])]
    [line] = Site.load(scenes / scene / "site.toml").lines
    labels = read_crossings(scenes / scene / "crossings.csv")
    found = [
        Crossing(labels[0].file, row["time"], "pedestrian", line.direction_names[row["direction"]])
        for row in find_crossings(tracks, [line], size)
    ]
    assert len(found) == len(labels)
    assert score(found, labels).disagreements == []
