from pathlib import Path

import av
import numpy as np
import pytest

from passerby.errors import StoreError
from passerby.kinds import Kind
from passerby.reporting.exports.mot import export_mot
from passerby.store import DATABASE, Store
from passerby.track.path import Track
from passerby.video.recording import Chunk, Recording, Span

T0 = 1_714_982_400.0


def video(name, start=0, folder=Path("gone")):
    return Recording(folder / name, name, "", T0 + start, 1.0, 10.0, (64, 48))


def track(number, times, kind=Kind.PEDESTRIAN):
    boxes = np.array([[10 * time, 20, 10 * time + 5, 40] for time in times], np.float32)
    return Track(number, T0 + np.array(times), boxes, np.eye(len(Kind))[kind], np.zeros(1))


@pytest.fixture
def exported(tmp_path):
    def exported(videos, tracks):
        with Store(tmp_path / DATABASE) as store:
            for one in videos:
                store.add(Chunk((Span(one, one.start, one.end),)), [], [], [], model="m", detector="d")
            paths = export_mot(store, [("", [one]) for one in tracks], tmp_path / "mot")
        assert sorted(paths) == sorted((tmp_path / "mot").iterdir())
        return {path.name: path.read_text().splitlines() for path in paths}

    return exported


def test_every_frame_of_a_track_has_a_row_counted_from_one(exported):
    tracks = [track(17_000_000_000_009, [0.1], Kind.CYCLIST), track(17_000_000_000_002, [0, 0.2])]
    assert exported([video("a.mp4")], [*tracks, track(5, [0, 0.5], Kind.OTHER)]) == {
        "a.txt": [
            "1,1,1.00,21.00,5.00,20.00,1,-1,-1,-1",
            "2,1,2.00,21.00,5.00,20.00,1,-1,-1,-1",
            "2,2,2.00,21.00,5.00,20.00,1,-1,-1,-1",
            "3,1,3.00,21.00,5.00,20.00,1,-1,-1,-1",
        ]
    }


def test_a_track_is_split_between_videos_and_an_empty_video_gets_a_file(exported):
    files = exported([video("a.mp4"), video("b.mp4", 1), video("c.mp4", 2)], [track(1, [0.8, 1.1])])
    frames = {name: [row.split(",")[0] for row in rows] for name, rows in files.items()}
    assert frames == {"a.txt": ["9", "10"], "b.txt": ["1", "2"], "c.txt": []}


def test_videos_of_the_same_name_do_not_share_a_file(exported):
    names = ["08/15.30.mp4", "09/15.30.mp4", "09/16.00.mp4", "x.mp4", "x.mp4"]
    files = exported([video(name, start) for start, name in enumerate(names)], [])
    assert list(files) == ["08_15.30.mp4.txt", "09_15.30.mp4.txt", "16.00.txt", "x.mp4-4.txt", "x.mp4-5.txt"]


def test_frame_numbers_follow_the_timestamps_while_the_video_exists(exported, tmp_path):
    with av.open(str(tmp_path / "uneven.mp4"), "w") as file:
        stream = file.add_stream("mpeg4", 10, width=64, height=48)
        for tenths in (0, 1, 2, 6, 9):
            frame = av.VideoFrame.from_ndarray(np.zeros((48, 64, 3), np.uint8))
            frame.pts = tenths
            file.mux(stream.encode(frame))
        file.mux(stream.encode())
    rows = exported([video("uneven.mp4", folder=tmp_path)], [track(1, [0.2, 0.9])])["uneven.txt"]
    assert [row[:9] for row in rows] == ["3,1,3.00,", "4,1,7.00,", "5,1,10.00"]


def test_a_file_in_place_of_the_folder_is_named(exported, tmp_path):
    (tmp_path / "mot").touch()
    with pytest.raises(StoreError, match="a file is where a folder should be"):
        exported([video("a.mp4")], [])
