import csv
import tomllib

import av
import numpy as np
import pytest

from passerby.boxes import feet, heights
from passerby.drawn.clip import DEMO, DEMO_SECONDS, LINE, SIZE, Passer, boxes_at, draw_frames, write_clip
from passerby.kinds import Kind


def last_frame(passers, seconds):
    *_, frame = draw_frames(passers, seconds + 1, fps=1)
    return frame.astype(int)


@pytest.mark.parametrize("kind", [Kind.PEDESTRIAN, Kind.CYCLIST])
@pytest.mark.parametrize(("direction", "row"), [("left", 225), ("right", 330)])
def test_true_box_fits_the_drawn_figure(kind, direction, row):
    passers = [Passer(kind, 0, direction, row, 1.0, seed=3)]
    change = np.abs(last_frame(passers, 2) - last_frame([], 2)).max(axis=2)
    rows, columns = np.nonzero(change > 55)  # More than the shadow's darkening.
    truth = boxes_at(passers, 2)
    assert truth.kinds.tolist() == [kind]
    assert truth.boxes[0] == pytest.approx([columns.min(), rows.min(), columns.max(), rows.max()], abs=3)


def test_demo_passers_cross_when_and_where_they_say():
    for passer in DEMO:
        before, after = (boxes_at([passer], passer.crosses + step).boxes[0] for step in (-0.1, 0.1))
        sides = np.sign([feet(box)[0] - LINE[0] for box in (before, after)]).tolist()
        assert sides == ([-1, 1] if passer.direction == "right" else [1, -1])
        assert LINE[1] < feet(after)[1] < LINE[3]
        assert 65 < heights(after) < 115
        assert 1 < passer.crosses < DEMO_SECONDS - 1


def test_passers_come_and_go_at_the_edges():
    for passer in DEMO:
        assert len(boxes_at([passer], passer.enters + 0.001)) == 0
        assert len(boxes_at([passer], passer.leaves - 0.001)) == 0


def test_frames_are_repeatable():
    assert np.array_equal(last_frame(DEMO, 5), last_frame(DEMO, 5))


def test_empty_scene_moves_only_in_the_tree_and_the_clock():
    change = np.abs(last_frame([], 0) - last_frame([], 1)).max(axis=2)
    assert change[:130, :200].max() > 40
    assert change[:30, 470:].max() > 40
    assert 0 < change[130:].max() < 8


def test_written_clip_has_video_site_and_labels(tmp_path):
    passers = [
        Passer(Kind.PEDESTRIAN, -1, "left", 320, 1.0, seed=0),
        Passer(Kind.CYCLIST, 0, "right", 280, 2.0, seed=1),
        Passer(Kind.PEDESTRIAN, -3.4, "right", 320, 1.0, seed=2),
        Passer(Kind.PEDESTRIAN, 3, "right", 240, 1.0, seed=3),
    ]
    path = write_clip(tmp_path, passers, seconds=4.5, name="clip.mp4")

    assert path == tmp_path / "video" / "clip.mp4"
    with av.open(str(path)) as video:
        frames = list(video.decode(video=0))
    assert [frame.time for frame in frames] == pytest.approx(np.arange(45) / 10)
    assert [frame.time for frame in frames if frame.key_frame] == [0, 2, 4]
    assert (frames[0].width, frames[0].height) == SIZE

    (line,) = tomllib.loads((tmp_path / "site.toml").read_text())["line"]
    assert np.ravel(line["points"]).tolist() == list(LINE)
    assert list(csv.reader((tmp_path / "crossings.csv").read_text().splitlines())) == [
        ["file", "seconds", "kind", "direction", "sure"],
        ["clip.mp4", "0.18", "pedestrian", "right", "0"],
        ["clip.mp4", "2.04", "cyclist", "right", "1"],
        ["clip.mp4", "2.58", "pedestrian", "left", "1"],
    ]
