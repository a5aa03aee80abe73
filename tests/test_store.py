import errno
import sqlite3
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from passerby.errors import StoreError
from passerby.files import replacing
from passerby.site import Site
from passerby.store import DATABASE, Store
from passerby.track.path import Track
from passerby.video.recording import Chunk, Recording, Span

T0 = 1_714_982_400.0
VIDEO = Recording(Path("/gone/a.mp4"), "a.mp4", "", T0, 600.0, 25.0, (800, 600))


def chunk(start, end, video=VIDEO):
    return Chunk((Span(video, video.start + start, video.start + end),))


def track(times, number=0):
    rng = np.random.default_rng(number)
    arrays = (rng.random(shape, np.float32) for shape in ((len(times), 4), 3, 8))
    return Track(number, T0 + np.array(times, float), *arrays)


def add(store, piece, tracks=(), problems=(), model="m"):
    store.add(piece, tracks, [(piece.start, piece.end)], problems, model=model, detector="student")


def ids(store):
    return [track.id for *_, tracks in store.pieces() for track in tracks]


@pytest.fixture
def store(tmp_path):
    with Store(tmp_path / DATABASE) as store:
        yield store


def test_everything_comes_back_after_reopening(store, tmp_path):
    assert (store.site, store.size, list(store.pieces())) == (None, None, [])
    site, tracks = Site(timezone="Europe/Oslo").with_lines(["1,2,3,4"]), [track([1, 1.04, 2]), track([5], 1)]
    store.save_site(site)
    store.add(chunk(0, 60), tracks, [(T0, T0 + 9), (T0 + 20, T0 + 60)], [("a.mp4", "torn")], model="m", detector="d")
    add(store, chunk(60, 120), problems=[("a.mp4", "torn")])

    with Store.existing(tmp_path) as again:
        assert (again.site, again.size, again.recordings()) == (site, (800, 600), [VIDEO])
        assert again.watched() == [("", T0, T0 + 9), ("", T0 + 20, T0 + 120)]
        assert again.problems() == [("a.mp4", "torn")]
        (*first, stored), second = again.pieces()
    assert (first, second) == (["", T0, T0 + 60], ("", T0 + 60, T0 + 120, []))
    for before, after in zip(tracks, stored, strict=True):
        for field in ("times", "boxes", "votes", "appearance"):
            np.testing.assert_array_equal(getattr(before, field), getattr(after, field), strict=True)


def test_ids_depend_only_on_the_footage(store, tmp_path):
    work = [(chunk(start, start + 0.5), [track([start], n) for n in range(3)]) for start in (0, 0.5, 1)]
    with Store(tmp_path / "other.db") as other:
        for target, order in ((store, work), (other, work[::-1] + work[:1])):
            for piece, tracks in order:
                add(target, piece, tracks)
        assert ids(store) == ids(other)
    assert len(set(ids(store))) == 9


@pytest.mark.parametrize("start", [-3600.0, 0.0, T0, 2e11])
def test_ids_survive_a_spreadsheet(store, start):
    add(store, chunk(0, 1, replace(VIDEO, start=start)), [track([0])])
    assert 0 < ids(store)[0] < 10**14


def test_only_the_very_same_work_is_skipped(store):
    add(store, chunk(0, 60))
    assert store.has(chunk(0, 60), "m")
    assert store.has(chunk(0, 60, replace(VIDEO, path=Path("/moved/a.mp4"))), "m")
    assert not store.has(chunk(0, 60), "relearned")
    assert not store.has(chunk(0, 61), "m")
    assert not store.has(chunk(0, 60, replace(VIDEO, name="b.mp4")), "m")
    assert not store.has(chunk(0, 60, replace(VIDEO, duration=700.0)), "m")


def test_an_old_chunk_is_trimmed_round_a_new_one(store):
    add(store, chunk(0, 90), [track([10, 40, 70]), track([45], 1)], [("a.mp4", "torn")])
    add(store, chunk(30, 60, replace(VIDEO, name="b.mp4")), [track([50])])
    assert [(start - T0, [list(t.times - T0) for t in tracks]) for _, start, _, tracks in store.pieces()] == [
        (0, [[10]]),
        (30, [[50]]),
        (60, [[70]]),
    ]
    assert [span.recording.name for span in store.spans()] == ["a.mp4", "b.mp4", "a.mp4"]
    assert (store.watched(), store.problems()) == ([("", T0, T0 + 90)], [("a.mp4", "torn")])
    assert not store.has(chunk(0, 90), "m")


def test_neighbours_that_overlap_by_a_rounding_error_are_left_alone(store):
    pieces = [chunk(0, 60.0001), chunk(120, 180), chunk(60, 120.0001)]
    for piece in pieces:
        add(store, piece)
    assert all(store.has(piece, "m") for piece in pieces)


def test_clocks_do_not_disturb_each_other(store):
    for name in ("b.mp4", "a.mp4"):
        add(store, chunk(0, 60, replace(VIDEO, path=Path(name), name=name, clock=name, start=0.0)))
    assert store.watched() == [("a.mp4", 0, 60), ("b.mp4", 0, 60)]


def test_a_corrected_time_moves_results_but_a_new_file_at_the_same_path_adds_to_them(store, tmp_path):
    wrong, right, later = (replace(VIDEO, path=tmp_path / "a.mp4", start=T0 + shift) for shift in (0, -7200, 86400))
    wrong.path.write_text("first")
    add(store, chunk(0, 600, wrong), [track([1])])
    add(store, chunk(0, 600, right), [track([-7199])])
    assert (store.recordings(), store.watched(), len(ids(store))) == ([right], [("", T0 - 7200, T0 - 6600)], 1)
    later.path.write_text("second")
    add(store, chunk(0, 600, later))
    assert store.recordings() == [right, later]


@settings(derandomize=True, deadline=None, database=None, max_examples=40)
@given(st.lists(st.tuples(st.integers(0, 20), st.integers(1, 12)), min_size=1, max_size=6))
def test_each_second_holds_what_was_stored_for_it_last(stretches):
    latest = {}
    with TemporaryDirectory() as folder, Store(Path(folder, DATABASE)) as store:
        for turn, (start, length) in enumerate(stretches):
            seconds = range(start, start + length)
            tracks = [replace(track([s], n), appearance=np.array([turn])) for n, s in enumerate(seconds)]
            add(store, chunk(start, start + length), tracks)
            latest |= dict.fromkeys(seconds, turn)
        stored = [(t.times[0] - T0, t.appearance[0]) for *_, tracks in store.pieces() for t in tracks]
        assert stored == sorted(latest.items())
        assert len(set(ids(store))) == sum(end - start for _, start, end in store.watched()) == len(latest)


def test_a_full_disk_spoils_nothing(store):
    add(store, chunk(0, 60), [track([1])])
    store._db.execute("PRAGMA max_page_count = 1")
    with pytest.raises(StoreError, match="disk is full"):
        add(store, chunk(0, 90), [track(np.arange(5000) / 100)])
    assert store.has(chunk(0, 60), "m")
    assert len(ids(store)) == 1
    store._db.execute("PRAGMA max_page_count = 10000")
    add(store, chunk(60, 90))
    assert store.watched() == [("", T0, T0 + 90)]


def test_an_interrupted_chunk_leaves_the_old_one(store):
    def interrupted():
        yield (T0, T0 + 1)
        raise KeyboardInterrupt

    add(store, chunk(0, 60), [track([1])])
    with pytest.raises(KeyboardInterrupt):
        store.add(chunk(0, 60), [], interrupted(), [], model="new", detector="d")
    assert (store.watched(), len(ids(store))) == ([("", T0, T0 + 60)], 1)


@pytest.mark.parametrize(
    ("change", "message"), [("user_version = 99", "newer Passerby"), ("application_id = 0", "not a Passerby database")]
)
def test_a_newer_or_foreign_database_is_refused_untouched(store, change, message):
    with closing(sqlite3.connect(store.path)) as db:
        db.execute(f"PRAGMA {change}")
    before = store.path.read_bytes()
    with pytest.raises(StoreError, match=message):
        Store(store.path)
    assert store.path.read_bytes() == before


@pytest.mark.parametrize("damage", [lambda data: b"some notes" * 99, lambda data: data[: len(data) // 2]])
def test_a_damaged_database_is_named(store, tmp_path, damage):
    add(store, chunk(0, 60), [track([1])])
    (tmp_path / "bad.db").write_bytes(damage(store.path.read_bytes()))
    with pytest.raises(StoreError, match=r"bad\.db is damaged"), Store(tmp_path / "bad.db") as bad:
        list(bad.pieces())


def test_a_folder_with_no_run_or_no_folder_at_all_is_named(tmp_path):
    with pytest.raises(StoreError, match="holds no run"):
        Store.existing(tmp_path)
    assert not list(tmp_path.iterdir())
    (tmp_path / "file").touch()
    with pytest.raises(StoreError, match="a file is where a folder should be"):
        Store(tmp_path / "file" / DATABASE)


def test_a_file_is_replaced_whole_or_not_at_all(tmp_path):
    path = tmp_path / "new" / "run.json"
    with replacing(path) as draft:
        draft.write_text("first")
    with pytest.raises(StoreError, match=r"run\.json \(no space left"), replacing(path) as draft:
        draft.write_text("sec")
        raise OSError(errno.ENOSPC, "No space left on device")
    assert [file.read_text() for file in path.parent.iterdir()] == ["first"]
