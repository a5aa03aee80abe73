"""Start times: from each recorder's paths, from the site file and from metadata."""

import shutil
from datetime import UTC, datetime

import av
import pytest
from archives import BERLIN, EIGHT, clip, find, names, offsets
from hypothesis import given, settings
from hypothesis import strategies as st

from passerby.archive.chunks import plan_chunks
from passerby.errors import VideoError
from passerby.time_pattern import TimePattern
from passerby.video.metadata import tagged_start
from passerby.video.recorders import read_path
from passerby.video.recording import UTC_CLOCK


def unix(utc):
    return datetime.fromisoformat(utc).replace(tzinfo=UTC).timestamp()


@pytest.mark.parametrize(
    ("path", "utc", "camera"),
    [
        ("Gate_ch3_main_20241001100001_20241001110001.mp4", "2024-10-01 08:00:01", "Gate_ch3"),
        ("Gate_ch3_extra1_20241001100001_20241001110001.mp4", "2024-10-01 08:00:01", "Gate_ch3"),
        ("2018-05-19/001/dav/10/10.36.45-10.45.00[R][0@0][0].dav", "2018-05-19 08:36:45", "001"),
        ("2018-05-19/002/dav/23/23.59.45-00.01.00[M][0@0][0].dav", "2018-05-19 21:59:45", "002"),
        ("RecM01_20201222_075939_080140_6D28808_1A468F9.mp4", "2020-12-22 06:59:39", ""),
        ("RecS02_DST20230426_145918_150032_2B14808_32F1DF.mp4", "2023-04-26 12:59:18", ""),
        ("RecM02_DST20231029_023000_023100_2B14808_32F1DF.mp4", "2023-10-29 00:30:00", ""),
        (
            "20210712_141048_857A_ACCC8E000000/20210712_15/20210712_151548_5E30.mkv",
            "2021-07-12 13:15:48",
            "ACCC8E000000",
        ),
        ("2024-05-06/08/gate/15.30.mp4", "2024-05-06 08:15:30", "gate"),
        ("2024-10-27/02/gate/15.30.mp4", "2024-10-27 02:15:30", "gate"),
        ("OTCamera19_FR20_2023-05-24_11-45-00.mp4", "2023-05-24 09:45:00", "OTCamera19"),
        ("07-20240506081530.mkv", "2024-05-06 06:15:30", ""),
        ("Front Door - 2-9-2020, 11.21.12pm.mp4", "2020-02-09 22:21:12", "Front Door"),
        ("Front Door - 12-10-2020, 12.01.02am.mp4", "2020-12-09 23:01:02", "Front Door"),
        ("2024/05/06/08-15-30.mp4", "2024-05-06 06:15:30", ""),
        ("2020-01-01/Camera 02/2024-05-06_08-15-30.mp4", "2024-05-06 06:15:30", "cam2"),
    ],
)
def test_each_recorders_path_is_read(path, utc, camera):
    clues = read_path(f"/disk/{path}", path, BERLIN)
    assert (clues.start.instants, clues.camera, clues.motion) == ((unix(utc),), camera, "[M]" in path)


@pytest.mark.parametrize(
    "path",
    [
        "15.30.mp4",
        "2024-05-06/clip.mp4",
        "2024-05-06/000123.mp4",
        "2024-05-06/06-05-24_08-15.mp4",
        "2024-05-06/06-05-2024.mp4",
        "2024-05-06/25/gate/15.30.mp4",
        "Door - 2-9-2020, 23.21.12.mp4",
        "Door - 13-9-2020, 11.21.12pm.mp4",
        "GX010001.MP4",
    ],
)
def test_no_time_is_invented(path):
    assert read_path(f"/disk/{path}", path, BERLIN).start is None


def test_folders_above_the_one_searched_give_the_date(tmp_path):
    path = clip(tmp_path / "2024-05-06/06/gate/00.10.mp4")
    assert offsets(find(path).spans) == offsets(find(path.parent).spans) == [(10, 20)]


@pytest.mark.parametrize(
    ("name", "site"),
    [
        ("gate 6.5.24 8h00.mp4", {"time_pattern": "%d.%m.%y %Hh%M"}),
        ("06MAY2024/x/0800AM.mp4", {"time_pattern": "%d%b%Y/*/%I%M%p"}),
        (f"gate-{EIGHT:.0f}000.mp4", {"time_pattern": "gate-%s"}),
        ("2024-06-05_08-00-00.mp4", {"time_pattern": "%Y-%d-%m_%H-%M-%S"}),
        ("2024-05-06_08-00-00.mp4", {"time_pattern": "gate-%s"}),
        ("2024-05-06_06-00-00.mp4", {"recorder_timezone": "UTC"}),
        ("clip.mp4", {"start": "2024-05-06 08:00"}),
        ("2024-05-06_08-00-00.mp4", {"start": "2020-01-01 00:00"}),
        ("a/2000-01-01_00-00-00.MP4", {"starts": {"2000-01-01_00-00-00.mp4": "2024-05-06T06:00:00Z"}}),
    ],
)
def test_the_site_file_dates_the_rest(tmp_path, name, site):
    clip(tmp_path / name, 1)
    footage = find(tmp_path, site=site)
    assert (offsets(footage.spans), footage.notes) == ([(0, 1)], [])


@settings(derandomize=True, deadline=None)
@given(
    time=st.datetimes(datetime(1990, 1, 1), datetime(2060, 1, 1)).map(lambda time: time.replace(microsecond=0)),
    pattern=st.sampled_from(["%d%m%y%H%M%S", "%m-%d-%Y %I.%M.%S%p", "%Y/%j/%H/%M%S", "[%d %b %Y] 100%% %H+%M+%S"]),
    prefix=st.sampled_from(["", "cam12_", "7/"]),
)
def test_a_pattern_reads_what_it_writes(time, pattern, prefix):
    assert TimePattern(pattern).read(f"/disk/{prefix}{time.strftime(pattern)}_01.mp4") == time


def test_one_start_is_not_given_to_two_videos(tmp_path):
    site = {"start": "2024-05-06 08:00"}
    first, second = clip(tmp_path / "a.mp4", 1), clip(tmp_path / "b.mp4", 2)
    with pytest.raises(VideoError, match=r"a\.mp4, b\.mp4; list each under \[starts\]"):
        find(tmp_path, site=site)
    with pytest.raises(VideoError, match="one start"):
        find(second, site=site, earlier=find(first, site=site).recordings)


def tagged(path, utc, seconds=10, mark=0):
    plain = clip(path.with_name("plain.mp4"), seconds, mark=mark)
    with av.open(plain) as source, av.open(path, "w") as target:
        target.metadata["creation_time"] = utc + "Z"
        stream = target.add_stream_from_template(source.streams.video[0])
        for packet in source.demux():
            if packet.size:
                packet.stream = stream
                target.mux(packet)
    plain.unlink()
    return path


@pytest.mark.parametrize("name", ["clip.mp4", "clip.mkv"])
def test_metadata_dates_a_video_with_a_warning(tmp_path, name):
    shutil.copy(tagged(tmp_path / name, "2024-05-06T06:00:00"), tmp_path / f"copy of {name}")
    footage = find(tmp_path)
    assert offsets(footage.spans) == [(0, 10)]
    assert f"{name} comes from metadata" in footage.notes[0]
    assert offsets(find(tmp_path, site={"metadata_time": "local"}).spans) == [(-7200, -7190)]
    assert find(tmp_path, site={"metadata_time": "ignore"}).period is None


def test_the_path_comes_before_metadata(tmp_path):
    assert offsets(find(tagged(tmp_path / "2024-05-06_08-00-00.mp4", "2025-01-05T06:00:00")).spans) == [(0, 10)]


@pytest.mark.parametrize(
    "tags",
    [
        {},
        {"creation_time": "soon"},
        {"creation_time": "1904-01-01T00:00:00Z"},
        {"creation_time": "1970-01-01T00:12:00Z"},
        {"creation_time": "2000-01-03T10:00:00Z"},
        {"creation_time": "2999-01-03T10:00:00Z"},
        {"creation_time": "2024-05-06T06:00:00Z", "encoder": "HandBrake 1.7.3"},
    ],
)
def test_defaults_and_editors_times_are_not_believed(tags):
    assert tagged_start(tags, BERLIN, local=False) is None


def test_an_iphones_own_tag_comes_first():
    tags = {"creation_time": "2025-01-01T00:00:00Z", "com.apple.quicktime.creationdate": "2024-05-06T07:00:00+0100"}
    assert tagged_start(tags, BERLIN, local=True).instants == (EIGHT,)


def test_files_converted_in_a_batch_are_all_counted_without_a_date(tmp_path):
    for index in range(3):
        tagged(tmp_path / f"{index}.mp4", f"2024-05-06T06:00:0{index}", mark=index * 99)
    footage = find(tmp_path)
    assert (footage.seconds, footage.period) == (30, None)
    assert "converted" in footage.notes[0]


@pytest.mark.parametrize(
    "chapters", [["GX010001.MP4", "GX020001.MP4", "GX030001.MP4"], ["GOPR0001.MP4", "GP010001.MP4", "GP020001.MP4"]]
)
def test_gopro_chapters_run_on_in_one_chunk(tmp_path, chapters):
    for name in chapters:
        clip(tmp_path / name, 4)
    clip(tmp_path / "GX010002.MP4", 3)
    chunks = plan_chunks(find(tmp_path))
    assert [[span.recording.name for span in chunk.spans] for chunk in chunks] == [chapters, ["GX010002.MP4"]]
    assert [(chunk.clock, chunk.start, chunk.end) for chunk in chunks] == [(chapters[0], 0, 12), ("GX010002.MP4", 0, 3)]


def test_a_gopro_is_dated_by_its_first_chapter_in_local_time_up_to_a_missing_one(tmp_path):
    paths = [tagged(tmp_path / f"GX0{number}0001.MP4", "2024-05-06T08:00:00") for number in (1, 2, 4)]
    footage = find(tmp_path)
    assert offsets(footage.spans[:2]) == [(0, 10), (10, 20)]
    assert [each.clock for each in footage.recordings] == [UTC_CLOCK, UTC_CLOCK, "GX040001.MP4"]
    assert names(footage)[2] in footage.notes[-1]
    assert find(paths[1], earlier=footage.recordings).recordings == footage.recordings[1:2]
