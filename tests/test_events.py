import os
import random
import sqlite3
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from passerby.errors import StoreError
from passerby.store import Store
from passerby.store.events import EVENTS, Event, Events


def test_events_come_back_as_they_were_added(tmp_path):
    with Events(tmp_path, "gate") as log:
        added = [log.add("ack", {"at": (1, 2), "note": "'; DROP TABLE events"}, user="ana"), log.add("login")]
    with Events(tmp_path) as log:
        assert log.read() == added
        assert log.read("login", "other") == log.read(last=1) == added[1:]
    assert [(event.node, event.clock, event.user) for event in added] == [("gate", 1, "ana"), ("gate", 2, "")]
    assert Event.model_validate_json(added[0].model_dump_json()) == added[0]


def test_nodes_agree_whatever_the_order_and_number_of_exchanges(tmp_path):
    rng = random.Random(0)
    logs = [Events(tmp_path / name, name) for name in "abc"]
    for number in range(40):
        one, other = rng.sample(logs, 2)
        event = one.add("note", {"number": number})
        assert one.read()[-1] == event
        known = other.read()
        one.merge(rng.sample(known, len(known) // 2))
    for one in logs:
        for other in logs:
            mark = 0
            while (batch := other.since(mark, limit=7))[0]:
                one.merge(batch[0])
                mark = batch[1]
    assert logs[0].read() == logs[1].read() == logs[2].read()
    assert len(logs[0].read()) == 40
    assert logs[0].merge(logs[1].read()) == []
    for log in logs:
        log.close()


def test_threads_and_processes_never_share_a_tick(tmp_path):
    script = "import sys; from passerby.store.events import Events; log = Events(sys.argv[1]); print(flush=True)\n"
    script += "for _ in range(20): log.add('process')"
    with Events(tmp_path) as log, subprocess.Popen([sys.executable, "-c", script, tmp_path], stdout=-1) as process:
        process.stdout.readline()
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(log.add, ["thread"] * 20))
        assert process.wait() == 0
        assert [event.clock for event in log.read()] == list(range(1, 41))


def test_other_and_newer_files_are_refused(tmp_path):
    Store(tmp_path / "tracks" / EVENTS).close()
    with pytest.raises(StoreError, match="not a Passerby database"):
        Events(tmp_path / "tracks")
    Events(tmp_path).close()
    with closing(sqlite3.connect(tmp_path / EVENTS)) as db:
        db.execute("PRAGMA user_version = 99")
    with pytest.raises(StoreError, match="newer Passerby"):
        Events(tmp_path)


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions")
def test_a_private_log_is_for_its_owner_alone(tmp_path):
    with Events(tmp_path, private=True) as log:
        assert stat.S_IMODE(log.path.stat().st_mode) == 0o600
