import os
import shutil
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from archives import BERLIN, EIGHT, clip, find, names, offsets
from clips import write_clip
from hypothesis import given, settings
from hypothesis import strategies as st

from passerby.archive.chunks import plan_chunks
from passerby.archive.timeline import Footage
from passerby.errors import VideoError
from passerby.video.decode import Reader
from passerby.video.header import read_header
from passerby.video.probe import probe
from passerby.video.recording import UTC_CLOCK, Recording


def test_folders_are_searched_at_any_depth_and_clutter_is_ignored(tmp_path):
    clip(tmp_path / "a" / "deep" / "2024-05-06_09-00-00.MP4")
    clip(tmp_path / "b" / "2024-05-06_08-00-00.mkv")
    for clutter in "site.toml", "still.jpg", "b/._x.mp4", ".trash/x.mp4", "@eaDir/x.mp4", "out/x.mp4":
        (tmp_path / clutter).parent.mkdir(exist_ok=True)
        (tmp_path / clutter).write_text("clutter")
    (tmp_path / "a" / "loop").symlink_to(tmp_path)
    (tmp_path / "a" / "alias").symlink_to(tmp_path / "b")
    footage = find(tmp_path, skip=tmp_path / "out")
    assert names(footage) == ["b/2024-05-06_08-00-00.mkv", "a/deep/2024-05-06_09-00-00.MP4"]
    assert (footage.size, footage.seconds, footage.unreadable, footage.notes) == ((64, 48), 20, [], [])


def test_a_link_to_a_folder_elsewhere_is_followed_once(tmp_path):
    disk = clip(tmp_path / "disk" / "x.mp4").parent
    (tmp_path / "footage").mkdir()
    for link in tmp_path / "footage" / "one", tmp_path / "footage" / "two", disk / "loop":
        link.symlink_to(disk)
    assert names(find(tmp_path / "footage")) == ["one/x.mp4"]


def test_names_are_the_same_for_a_folder_and_for_its_files(tmp_path):
    files = [clip(tmp_path / f"2024-05-06_0{hour}-00-00.mp4") for hour in (8, 9)]
    assert find(tmp_path) == find(*files) == find(tmp_path, files[0], tmp_path) == find(tmp_path, skip=tmp_path)
    assert names(find(tmp_path)) == [file.name for file in files]


def test_undated_videos_have_unique_names_and_their_own_clocks(tmp_path):
    footage = find(clip(tmp_path / "a" / "x.mp4"), clip(tmp_path / "b" / "x.mp4", mark=255))
    assert [(chunk.clock, chunk.start, chunk.end) for chunk in plan_chunks(footage)] == [
        ("a/x.mp4", 0, 10),
        ("b/x.mp4", 0, 10),
    ]
    assert "no date and time" in footage.notes[0]


def test_a_file_that_is_named_is_tried_whatever_its_extension(tmp_path):
    assert names(find(clip(tmp_path / "x.mp4").rename(tmp_path / ".x.bin"))) == [".x.bin"]


def test_bad_files_are_named_and_the_rest_kept(tmp_path):
    good = clip(tmp_path / "good.mp4").read_bytes()
    (tmp_path / "unfinished.mp4").write_bytes(good[: good.index(b"moov") - 4])
    (tmp_path / "empty.mp4").touch()
    (tmp_path / "empty.h264").touch()
    (tmp_path / "text.mp4").write_text("not a video\n" * 100)
    (tmp_path / "dangling.mp4").symlink_to(tmp_path / "nowhere")
    os.mkfifo(tmp_path / "pipe.mp4")
    footage = find(tmp_path)
    assert names(footage) == ["good.mp4"]
    assert {name for name, _ in footage.unreadable} == {path.name for path in tmp_path.iterdir()} - {"good.mp4"}
    assert all(name in sentence for name, sentence in footage.unreadable)


def test_nothing_to_read_is_an_error(tmp_path):
    with pytest.raises(VideoError, match="no file or folder"):
        find(tmp_path / "missing")
    with pytest.raises(VideoError, match="no video in"):
        find(tmp_path)
    (tmp_path / "a.mp4").touch()
    with pytest.raises(VideoError, match=r"^a\.mp4 is empty"):
        find(tmp_path)
    (tmp_path / "b.mp4").touch()
    with pytest.raises(VideoError, match="None of the 2 videos"):
        find(tmp_path)


@pytest.mark.parametrize("seconds", [9.7, 10.3])
def test_seams_close_without_drift(tmp_path, seconds):
    original = clip(tmp_path / "2024-05-06_08-00-00.mp4", seconds)
    for index in range(1, 18):
        (tmp_path / f"2024-05-06_08-{index // 6:02}-{index % 6}0.mp4").hardlink_to(original)
    recordings = find(tmp_path).recordings
    assert [each.start - EIGHT for each in recordings] == pytest.approx(range(0, 180, 10), abs=1)
    assert sum(one.end == other.start for one, other in pairwise(recordings)) >= 13


def test_names_without_seconds_join_within_their_minute(tmp_path):
    for minute in 0, 1, 3:
        clip(tmp_path / f"2024-05-06_08-0{minute}.mp4", 90, fps=1)
    assert offsets(find(tmp_path).spans) == [(0, 90), (90, 180), (180, 270)]


def test_a_copied_folder_is_counted_once(tmp_path):
    for second in "00", "10":
        clip(tmp_path / "card" / f"2024-05-06_08-00-{second}.mp4", 9.5)
    clip(tmp_path / "card" / "undated.mp4", 3)
    shutil.copytree(tmp_path / "card", tmp_path / "card backup")
    footage = find(tmp_path)
    assert [name.split("/")[0] for name in names(footage)] == ["card"] * 3
    assert footage.seconds == 22
    assert "card backup/undated.mp4 repeats card/undated.mp4" in footage.notes[-1]


def test_overlapping_exports_are_read_once(tmp_path):
    clip(tmp_path / "2024-05-06_08-00-00.mp4", 10)
    clip(tmp_path / "2024-05-06_08-00-02.mp4", 3)
    clip(tmp_path / "2024-05-06_08-00-06.mkv", 10)
    footage = find(tmp_path)
    (chunk,) = plan_chunks(footage)
    reader = Reader(chunk.spans, looks_per_second=10)
    assert [frame.time - EIGHT for frame in reader] == pytest.approx(np.arange(160) / 10, abs=0.001)
    assert (footage.seconds, reader.watched) == (16, [(EIGHT, EIGHT + 16)])
    assert "counted once" in footage.notes[0]


def test_exports_of_a_shaking_camera_are_one_camera_though_their_names_are_rounded(tmp_path):
    view = np.random.default_rng(0).integers(0, 256, (6, 8, 3), np.uint8).repeat(8, 0).repeat(8, 1)
    pictures = [np.roll(view, 4 * index, axis=1) for index in range(100)]
    write_clip(tmp_path / "2024-05-06_08-00-00.mp4", pictures[:70])
    write_clip(tmp_path / "2024-05-06_08-00-03.mp4", pictures[37:])
    assert "counted once" in find(tmp_path).notes[0]


def record(folder, first, count, *, late=0):
    """Quarter-hour files from the UTC time `first`, named in Berlin time. `late` adds seconds from the ninth on."""
    paths = []
    for index in range(count):
        start = first.replace(tzinfo=UTC) + timedelta(minutes=15 * index, seconds=late * (index >= 8))
        path = folder / f"{start.astimezone(BERLIN):%Y-%m-%d_%H-%M-%S}.mp4"
        paths.append(
            clip(path.with_stem(path.stem + "_1") if path.exists() else path, 900, fps=1 / 100, mark=index * 9 % 256)
        )
        os.utime(paths[-1], (start.timestamp(),) * 2)
    return paths


AUTUMN = datetime(2024, 10, 26, 23)
"""An hour before the first of the two hours that Berlin calls 02:00."""


@pytest.mark.parametrize(("first", "quarters"), [(datetime(2024, 10, 26, 22), 100), (datetime(2024, 3, 30, 23), 92)])
def test_the_days_when_clocks_change_are_whole(tmp_path, first, quarters):
    paths = record(tmp_path, first, quarters)
    footage = find(tmp_path)
    assert names(footage) == [path.name for path in paths]
    assert footage.seconds == footage.recordings[-1].end - footage.recordings[0].start == quarters * 900


def test_the_second_of_the_repeated_hours_follows_the_first_though_that_was_deleted(tmp_path):
    paths = record(tmp_path, AUTUMN, 12)
    earlier = find(*paths[:8]).recordings
    footage = find(*paths[8:], earlier=earlier)
    assert [each.start for each in footage.recordings] == [path.stat().st_mtime for path in paths[8:]]


def test_files_named_alike_in_the_repeated_hour_are_flagged(tmp_path):
    record(tmp_path, AUTUMN, 16)
    (note,) = find(tmp_path).notes
    assert "ambiguous" in note
    assert "2024-10-27_02-00-00.mp4" in note


@pytest.mark.parametrize("kept", [slice(0, 16), slice(0, 6), slice(10, 16)])
def test_neighbours_settle_the_repeated_hour(tmp_path, kept):
    paths = record(tmp_path, AUTUMN, 16, late=5)[kept]
    footage = find(*paths)
    assert [each.start for each in footage.recordings] == [path.stat().st_mtime for path in paths]
    assert footage.notes == []


def test_an_overwritten_hour_is_neither_doubled_nor_passed_over_in_silence(tmp_path):
    paths = record(tmp_path / "card", AUTUMN, 16)
    for lost, kept in zip(paths[4:8], paths[8:12], strict=True):
        kept.replace(lost)
    shutil.copytree(tmp_path / "card", tmp_path / "card backup")
    footage = find(tmp_path)
    assert footage.seconds == 12 * 900
    assert "ambiguous" in footage.notes[0]


def test_a_time_that_the_clocks_skipped_is_not_dated_or_dropped(tmp_path):
    for hour in 2, 3:
        clip(tmp_path / f"2024-03-31_0{hour}-30-00.mp4")
    footage = find(tmp_path)
    assert [each.clock for each in footage.recordings] == [UTC_CLOCK, "2024-03-31_02-30-00.mp4"]
    assert "skipped" in footage.notes[0]


def test_consecutive_real_files_make_one_chunk(scenes):
    (chunk,) = plan_chunks(find(scenes / "otc-junction" / "video"))
    assert len(chunk.spans) == 2
    assert chunk.end - chunk.start == pytest.approx(19.95)


def laid_out(gaps_and_durations):
    recordings, end = [], EIGHT
    for index, (gap, duration) in enumerate(gaps_and_durations):
        recordings.append(Recording(Path(f"{index}.mp4"), f"{index}.mp4", UTC_CLOCK, end + gap, duration, 10, (64, 48)))
        end = recordings[-1].end
    return Footage(tuple(recordings), (64, 48), [], [])


def test_chunks_span_files_and_warm_up_in_the_file_before():
    chunks = plan_chunks(laid_out([(100, 198), (0, 402), (50, 10)]))
    assert [(offsets(chunk.warm_up), offsets(chunk.spans)) for chunk in chunks] == [
        ([], [(100, 298), (298, 300)]),
        ([(297, 298), (298, 300)], [(300, 600)]),
        ([(597, 600)], [(600, 700)]),
        ([], [(750, 760)]),
    ]


@settings(derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.just(0) | st.floats(1, 700), st.floats(0.1, 1000)), min_size=1, max_size=12))
def test_chunks_cover_the_footage_once(layout):
    footage = laid_out(layout)
    chunks = plan_chunks(footage)
    assert sum(chunk.end - chunk.start for chunk in chunks) == pytest.approx(footage.seconds)
    for chunk in chunks:
        assert chunk.start < chunk.end <= (chunk.start // 300 + 1) * 300
        assert all(one.end == other.start for one, other in pairwise(chunk.warm_up + chunk.spans))
    for before, chunk in pairwise(chunks):
        if before.end == chunk.start:
            assert chunk.start % 300 == 0
            assert chunk.warm_up[0].start == max(before.start, chunk.start - 3)
        else:
            assert before.end < chunk.start
            assert not chunk.warm_up


def drifting(folder, count=70):
    """Files whose seams must all be closed, so that each one's start depends on those before it."""
    paths = [folder / f"{datetime.fromtimestamp(EIGHT + 10 * i, BERLIN):%Y-%m-%d_%H-%M-%S}.mp4" for i in range(count)]
    clip(paths[0], 10.4)
    clip(paths[1], 10)
    for path in paths[2:]:
        path.hardlink_to(paths[1])
    return paths


def test_new_files_move_no_old_ones(tmp_path):
    paths = drifting(tmp_path)
    old = find(*paths[:65])
    assert plan_chunks(find(*paths))[:2] == plan_chunks(old)[:2]
    later = find(*paths[3:])
    assert find(*paths, earlier=later.recordings).recordings[3:] == later.recordings


def test_deleting_old_files_or_giving_only_new_ones_moves_nothing(tmp_path):
    paths = drifting(tmp_path)
    whole = find(tmp_path)
    assert find(*paths[5:]).recordings != whole.recordings[5:]
    assert plan_chunks(find(*paths[5:], earlier=whole.recordings))[1:] == plan_chunks(whole)[1:]
    assert find(*paths[40:], earlier=whole.recordings[:40]).recordings == whole.recordings[40:]


def test_files_keep_their_names_when_another_folder_is_searched(tmp_path):
    drifting(tmp_path / "may", 3)
    first = find(tmp_path / "may")
    assert find(tmp_path, earlier=first.recordings).recordings == first.recordings


def test_a_bad_file_among_many_is_named_when_it_is_read(tmp_path):
    paths = drifting(tmp_path, 120)
    data = bytearray(paths[-2].read_bytes())
    begin, end = data.index(b"mdat") + 4, data.index(b"moov") - 4
    data[begin:end] = bytes(end - begin)
    paths[-2].unlink()
    paths[-2].write_bytes(data)
    reader = Reader(find(tmp_path).spans[-3:], looks_per_second=1)
    list(reader)
    assert [name for name, _ in reader.problems] == [paths[-2].name]
    assert sum(end - start for start, end in reader.watched) == pytest.approx(20)


@pytest.mark.parametrize("suffix", [".mp4", ".mkv"])
@pytest.mark.parametrize("fps", [7, 12.5, 30000 / 1001])
def test_the_index_measures_a_file_as_its_packets_do(tmp_path, suffix, fps):
    path = clip(tmp_path / f"x{suffix}", 4, fps=fps)
    measured = probe(path)
    assert read_header(path).timing == pytest.approx((measured.duration, measured.fps), rel=0.002)


@pytest.mark.parametrize(("suffix", "muxer"), [(".mp4", {"movflags": "faststart"}), (".mkv", {})])
def test_the_index_of_a_file_that_was_cut_short_is_not_believed(tmp_path, suffix, muxer):
    noise = np.random.default_rng(0).integers(0, 256, (100, 48, 64, 3), np.uint8)
    path = write_clip(tmp_path / f"x{suffix}", noise, muxer=muxer)
    os.truncate(path, path.stat().st_size // 2)
    assert 4 < find(path).seconds < 6


def test_limits_are_refused(tmp_path, monkeypatch):
    with pytest.raises(VideoError, match="8192 pixels"):
        find(clip(tmp_path / "wide.mp4", 1, size=(8200, 16)))
    monkeypatch.setattr("passerby.video.files.MOST_FILES", 2)
    drifting(tmp_path, 2)
    with pytest.raises(VideoError, match="over 2 videos"):
        find(tmp_path)
