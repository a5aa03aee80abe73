import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from passerby import Detections, Kind
from passerby.boxes import intersections, iou
from passerby.detect import student as student_detector
from passerby.detect.riders import Thing, road_users
from passerby.detect.sheets import pack
from passerby.drawn.clip import DEMO, boxes_at, draw_frames
from passerby.nets.cpu import CpuNetwork
from passerby.nets.student import initial_weights, student
from passerby.nets.xla import JaxOps
from passerby.video.frame import Frame

RIDER, CYCLE = [40, 0, 70, 80], [10, 45, 100, 95]


@settings(max_examples=50, deadline=None, derandomize=True)
@given(st.lists(st.tuples(st.integers(1, 100), st.integers(1, 60)), min_size=1, max_size=30))
def test_packed_pictures_lie_on_their_sheet_and_apart(sizes):
    places = np.array(pack(sizes, (100, 60)))
    assert (places[:, 1:] + sizes <= (100, 60)).all()
    corners = places[:, 1:] + places[:, :1] * 1000
    boxes = np.hstack([corners, corners + sizes])
    assert np.count_nonzero(intersections(boxes, boxes)) == len(sizes)


@pytest.mark.parametrize(
    ("other", "thing", "kind", "box"),
    [
        (CYCLE, Thing.BICYCLE, Kind.CYCLIST, [10, 0, 100, 95]),
        (CYCLE, Thing.MOTORCYCLE, Kind.OTHER, [10, 0, 100, 95]),
        ([80, 45, 170, 95], Thing.BICYCLE, Kind.PEDESTRIAN, RIDER),
        ([0, -20, 400, 200], Thing.VEHICLE, Kind.OTHER, RIDER),
        ([0, -60, 400, 82], Thing.VEHICLE, Kind.PEDESTRIAN, RIDER),
        ([42, 1, 69, 45], Thing.PERSON, Kind.PEDESTRIAN, RIDER),
    ],
    ids=["cyclist", "motorcyclist", "beside a bicycle", "bus driver", "in front of a bus", "torso"],
)
def test_people_are_paired_with_what_they_ride(other, thing, kind, box):
    found = road_users(Detections.of([RIDER, other], 0.9, [Thing.PERSON, thing]))
    assert (found.kinds.tolist(), found.boxes.tolist()) == ([kind], [box])


def test_the_student_is_the_same_network_in_both_engines():
    rng = np.random.default_rng(0)
    weights, pixels = initial_weights(rng), rng.integers(0, 256, (1, 48, 64, 2), np.uint8)
    expected = np.array(student(JaxOps(), weights, pixels)[0])
    assert CpuNetwork(student, weights, (1, -1, -1, 2), exact=True)(pixels)[0] == pytest.approx(expected, abs=2e-2)


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.integers(0, 1000))
def test_the_compiled_merging_of_proposals_is_the_plain_one(seed):
    rng = np.random.default_rng(seed)
    corners = rng.uniform(0, 60, (30, 2))
    rows = np.column_stack([corners, corners + rng.uniform(15, 40, (30, 2)), rng.uniform(0.2, 1, 30), np.zeros(30)])
    merge = student_detector._merged
    for compiled, plain in zip(merge(np.float32(rows)), merge.py_func(np.float32(rows)), strict=True):
        assert compiled == pytest.approx(plain, abs=1e-3)


def test_colour_survives_the_planes():
    picture = np.random.default_rng(0).integers(0, 256, (20, 30, 3), np.uint8)
    assert np.abs(Frame.from_rgb(picture, 0).rgb().astype(int) - picture).max() <= 2


@pytest.mark.parametrize("across", [1, 3], ids=["one sheet", "tiles"])
def test_the_teacher_finds_and_places_the_drawn_road_users(teacher, across):
    *_, picture = draw_frames(DEMO, 12, fps=1)
    truth = boxes_at(DEMO, 11)
    truth = Detections.joined(
        [Detections.of(truth.boxes + np.array([640, 0, 640, 0]) * n, 1, truth.kinds) for n in range(across)]
    )
    truth = truth[(truth.boxes[:, 0] % 640 > 5) & ((truth.boxes[:, 2] - 1) % 640 < 634)]
    found = road_users(teacher.see([np.tile(picture, (1, across, 1))])[0])
    overlap = iou(truth.boxes, found.boxes)
    assert set(truth.kinds) == {Kind.PEDESTRIAN, Kind.CYCLIST}
    assert (overlap.max(axis=1) > 0.5).all()
    assert found.kinds[overlap.argmax(axis=1)].tolist() == truth.kinds.tolist()
