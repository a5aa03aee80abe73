"""Streams of one camera, folders of several, and recorders that save only motion."""

from itertools import pairwise
from pathlib import Path

import pytest
from archives import BERLIN, EIGHT, clip, find, names, offsets
from hypothesis import given, settings
from hypothesis import strategies as st

from passerby.archive.timeline import Footage, find_cameras
from passerby.errors import VideoError
from passerby.site import Site
from passerby.video.coverage import merge
from passerby.video.decode import Reader
from passerby.video.recording import UTC_CLOCK, Recording

MAIN, SUB = (128, 72), (64, 48)


@pytest.mark.parametrize(
    ("main", "sub"),
    [
        ("RecM01_20240506_{}_080140_6D28808_1A468F9.mp4", "RecS01_20240506_{}_080140_6D28808_32F1DF.mp4"),
        ("Gate_ch3_main_20240506{}_20240506090000.mp4", "Gate_ch3_sub_20240506{}_20240506090000.mp4"),
        ("high/20240506_{}.mp4", "low/20240506_{}.mp4"),
    ],
)
def test_main_and_sub_stream_count_once(tmp_path, main, sub):
    for time in "080000", "080010":
        clip(tmp_path / main.format(time), size=MAIN)
    for time in "080010", "080020":
        clip(tmp_path / sub.format(time), size=SUB)
    footage = find(tmp_path)
    for rows, sizes in (48, [MAIN, SUB, SUB]), (49, [MAIN, MAIN, SUB]), (999, [MAIN, MAIN, SUB]):
        spans = footage.with_streams(rows).spans
        assert [span.recording.stream_size for span in spans] == sizes
        assert offsets(spans) == [(0, 10), (10, 20), (20, 30)]
    assert footage.spans == spans
    assert [frame.size for frame in Reader(spans, looks_per_second=0.1)] == [footage.size] * 3 == [MAIN] * 3


@settings(derandomize=True, deadline=None)
@given(
    streams=st.lists(st.lists(st.tuples(st.integers(0, 3), st.integers(1, 4)), max_size=6), min_size=1, max_size=3),
    rows=st.integers(0, 400),
)
def test_any_choice_of_streams_covers_each_moment_once(streams, rows):
    recordings = []
    for number, layout in enumerate(streams, 1):
        end = 0
        for gap, length in layout:
            size = 100 * number, 100 * number
            recordings.append(Recording(Path("x"), "x", UTC_CLOCK, end + 2 * gap, 2 * length, 10, MAIN, size))
            end = recordings[-1].end
    spans = Footage(tuple(sorted(recordings, key=lambda each: each.start)), MAIN, [], []).with_streams(rows).spans
    assert merge((span.start, span.end) for span in spans) == merge((each.start, each.end) for each in recordings)
    assert all(one.end <= other.start for one, other in pairwise(spans))
    for span in spans:
        heights = [each.stream_size[1] for each in recordings if each.start <= span.start < each.end]
        assert span.recording.stream_size[1] == min((h for h in heights if h >= rows), default=max(heights))


def test_a_change_of_resolution_is_still_one_camera(tmp_path):
    first = find(clip(tmp_path / "2024-05-06_08-00-00.mp4", 9.5))
    clip(tmp_path / "2024-05-06_08-00-10.mp4", size=(128, 96))
    footage = find(tmp_path)
    assert (footage.size, offsets(footage.spans)) == ((128, 96), [(0, 9.5), (9.5, 19.5)])
    assert "pixels of the 128×96 picture" in footage.notes[0]
    assert find(tmp_path, earlier=first.recordings).size == first.size


@pytest.mark.parametrize(
    ("layout", "cameras", "other"),
    [
        ("{}_main_20240506080000_20240506090000.mp4", ["Gate_ch3", "Gate_ch4"], {}),
        ("2024-05-06/{}/dav/08/08.00.00-08.45.00[R][0@0][0].mp4", ["001", "002"], {}),
        ("2024-05-06/06/{}/00.00.mp4", ["gate", "yard"], {}),
        ("20240506_080000_857A_{}/20240506_08/20240506_080000_5E30.mkv", ["ACCC8E000000", "ACCC8E000001"], {}),
        ("{}_FR20_2024-05-06_08-00-00.mp4", ["OTCamera19", "OTCamera20"], {}),
        ("{} - 5-6-2024, 8.00.00am.mp4", ["Back Door", "Front Door"], {}),
        ("{}/2024-05-06_08-00-00.mp4", ["cam1", "cam2"], {}),
        ("site/{}/2024-05/2024-05-06_08-00-00.mp4", ["north", "south"], {"view": 1}),
        ("2024/05/06/{}/2024-05-06_08-00-00.mp4", ["north", "south"], {"view": 1, "size": MAIN}),
        ("{}_2024-05-06_08-00-00.mp4", ["north", "south"], {"view": 1}),
    ],
)
def test_mixed_cameras_are_listed_and_one_can_be_chosen(tmp_path, layout, cameras, other):
    paths = [layout.format(camera) for camera in cameras]
    clip(tmp_path / paths[0], 2)
    clip(tmp_path / paths[1], 2, **other)
    with pytest.raises(VideoError, match=f'"{cameras[0]}", "{cameras[1]}".*--camera'):
        find(tmp_path)
    for camera, path in zip(cameras, paths, strict=True):
        footage = find(tmp_path, camera=camera.upper())
        assert (footage.camera, names(footage), offsets(footage.spans)) == (camera, [path], [(0, 2)])
    with pytest.raises(VideoError, match=f'no camera called "roof".*{cameras[1]}'):
        find(tmp_path, camera="roof")


@pytest.mark.parametrize(("size", "view"), [((128, 96), 1), ((96, 48), 0)])
def test_another_size_with_another_view_or_shape_is_another_camera(tmp_path, size, view):
    clip(tmp_path / "2024-05-06_08-00-00.mp4", 1)
    clip(tmp_path / "2024-05-07_08-00-00.mp4", 1, size=size, view=view)
    with pytest.raises(VideoError, match="64x48"):
        find(tmp_path)
    assert find(tmp_path, camera="{}x{}".format(*size)).size == size


def test_cameras_that_nothing_tells_apart_are_refused(tmp_path):
    clip(tmp_path / "2024-05-06_08-00-00.mp4")
    clip(tmp_path / "2024-05-06_08-00-04.mp4", view=1)
    with pytest.raises(VideoError, match=r"08-00-04\.mp4 cover the same time .* its own folder"):
        find(tmp_path)


def test_every_camera_of_a_mixed_folder_is_described(tmp_path):
    for folder, view, minutes in ("east", 0, [0, 1]), ("north", 1, [0]), ("west", 2, [1]):
        for minute in minutes:
            clip(tmp_path / folder / f"2024-05-06_08-0{minute}-00.mp4", view=view)
    (tmp_path / "west" / "broken.mp4").touch()
    cameras = find_cameras([tmp_path], Site(timezone=BERLIN.key))
    assert [(each.camera, each.files, each.seconds, each.period, each.gaps) for each in cameras] == [
        ("east", 2, 20, (EIGHT, EIGHT + 70), [(EIGHT + 10, EIGHT + 60)]),
        ("north", 1, 10, (EIGHT, EIGHT + 10), []),
        ("west", 2, 10, (EIGHT + 60, EIGHT + 70), []),
    ]
    assert [len(each.unreadable) for each in cameras] == [0, 0, 1]


MOTION = {"recording": "motion"}


def quiet(footage):
    return [(start - EIGHT, end - EIGHT) for start, end in footage.quiet]


def test_gaps_are_quiet_only_for_a_recorder_that_saves_motion(tmp_path):
    for minute in 0, 1, 5:
        clip(tmp_path / f"2024-05-06_08-0{minute}-00.mp4")
    assert quiet(find(tmp_path)) == []
    footage = find(tmp_path, site=MOTION)
    assert (quiet(footage), footage.gaps, footage.seconds) == ([(10, 60), (70, 300)], [], 30)


def test_dahuas_marker_makes_gaps_quiet_between_triggered_clips(tmp_path):
    for minute, marker in enumerate("MMRM"):
        clip(tmp_path / f"2024-05-06/001/dav/08/08.0{minute}.00-08.0{minute}.10[{marker}][0@0][0].mp4")
    assert quiet(find(tmp_path)) == [(10, 60)]
    assert quiet(find(tmp_path, site={"recording": "continuous"})) == []


def test_a_long_gap_or_one_with_an_unreadable_clip_is_an_outage(tmp_path):
    for time in "06_08-00", "06_08-02", "06_08-03", "09_08-00":
        clip(tmp_path / f"2024-05-{time}-00.mp4")
    (tmp_path / "2024-05-06_08-01-00.mp4").touch()
    footage = find(tmp_path, site=MOTION)
    assert quiet(footage) == [(130, 180)]
    assert "over 24 hours after 2024-05-06_08-03-00.mp4" in footage.notes[0]
    assert quiet(find(tmp_path, site=MOTION | {"longest_quiet_hours": 72}))[1:] == [(190, 3 * 86400)]


def test_quiet_runs_on_from_an_earlier_run_but_never_over_its_footage(tmp_path):
    paths = [clip(tmp_path / f"2024-05-06_08-0{minute}-00.mp4") for minute in range(4)]
    earlier = find(*paths[:3], site=MOTION).recordings
    assert quiet(find(paths[0], paths[3], site=MOTION, earlier=earlier)) == [(130, 180)]
