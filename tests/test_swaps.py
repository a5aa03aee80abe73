"""Hindsight undoes the mistakes that a tracker makes where people meet."""

import numpy as np

from passerby.track.appearance import LENGTH
from passerby.track.echoes import without_afterimage
from passerby.track.hindsight import Hindsight
from passerby.track.swaps import cut_at_swaps
from passerby.track.trail import Trail

SIZE, TIMES = (800, 400), np.arange(80) / 10


def trail(x, colour):
    boxes = np.column_stack([x - 10, 0 * x + 100, x + 10, 0 * x + 150]).astype(np.float32)
    signatures = np.repeat(np.float32(colour)[:, None], LENGTH, axis=1)
    return Trail(TIMES, boxes, np.full(80, 0.9, np.float32), np.zeros(80, int), signatures)


def test_two_who_pass_each_other_keep_their_own_tracks_though_the_tracker_swapped_them():
    apart, later = 40 * np.abs(TIMES - 3.95), TIMES > 3.95
    bounced = [trail(400 - apart, np.where(later, 5, 2)), trail(400 + apart, np.where(later, 2, 5))]
    tracks = Hindsight(SIZE).tracks(bounced, 0)
    assert sorted(round(float(track.boxes[-1, 0] - track.boxes[0, 0])) for track in tracks) == [-316, 316]


def test_two_who_really_turn_back_are_left_alone():
    apart = 40 * np.abs(TIMES - 3.95)
    turned = [trail(400 - apart, np.full(80, 2)), trail(400 + apart, np.full(80, 5))]
    assert all(a is b for a, b in zip(cut_at_swaps(turned, SIZE), turned, strict=True))


def test_a_lone_walker_who_steps_into_the_sun_is_left_whole():
    walker = trail(200 + 40 * TIMES, np.where(TIMES > 4, 9, 2))
    assert cut_at_swaps([walker], SIZE)[0] is walker


def test_a_weak_afterimage_at_the_edge_is_dropped_and_someone_who_waits_in_view_is_not():
    for last, kept in ((790, 26), (600, 80)):
        walker = trail(last - 40 * np.maximum(2 - TIMES, 0), np.full(80, 2))
        walker.scores[TIMES > 2] = 0.25
        assert len(without_afterimage(walker, SIZE).times) == kept
