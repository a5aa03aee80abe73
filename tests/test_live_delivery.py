"""From a stored alert to its receivers."""

import json
import os
import random
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
from nodes import SERVE_SQUARES, alarm, client, serving, walking, write_node
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion
from servers import Hook, Mailbox, free_port, mosquitto, until

from passerby.errors import PasserbyError
from passerby.live.config import Config, Keeping
from passerby.live.evidence import Evidence
from passerby.live.journal import ACKNOWLEDGED, ENDED, HELD, RAISED, Alert, Journal
from passerby.store.events import Events


def notify(hook, more=""):
    return f'[[notify]]\nwebhook = "{hook.url}"\n{more}\n'


def ids(messages):
    return [message["id"] for message in messages]


@contextmanager
def subscribed(port):
    heard, listener = [], Client(CallbackAPIVersion.VERSION2, "test", clean_session=False)
    listener.on_message = lambda _, __, message: heard.append((message.topic, message.payload.decode()))
    listener.on_subscribe = lambda *_: heard.append(("ready", ""))
    listener.connect("127.0.0.1", port)
    listener.subscribe("#", 1)
    listener.loop_start()
    until(lambda: heard)
    yield listener, heard
    listener.disconnect()


def test_routes_by_zone_and_kind_and_gives_ends_to_those_who_ask(tmp_path):
    with Hook() as stairs, Hook() as everything:
        chosen = notify(stairs, 'zones = ["Stairs"]\nkinds = ["wheelchair"]\nheaders = { X-Key = "k" }')
        with serving(write_node(tmp_path, more=chosen + notify(everything, "ends = true"))) as node:
            raised = [alarm(node, "stairs"), alarm(node, "quay", "wheelchair"), alarm(node, "stairs", "wheelchair")]
            node.desk.ended(raised[0], time.time())
            until(lambda: len(everything.taken) == 4 and stairs.taken)
    assert ids(stairs.taken) == raised[2:]
    assert stairs.taken[0]["headers"]["X-Key"] == "k"
    assert stairs.taken[0]["text"] == "A wheelchair user entered stairs, at camera door"
    assert (ids(everything.taken), everything.taken[3]["event"]) == ([*raised, raised[0]], "end")


def test_a_dead_receiver_delays_no_other_and_gets_everything_later(tmp_path):
    port = free_port()
    with Hook(status=None) as hanging, Hook() as sound:
        more = f'[[notify]]\nwebhook = "http://127.0.0.1:{port}/hook"\n{notify(hanging)}{notify(sound)}'
        with serving(path := write_node(tmp_path, more=more)) as node:
            raised = [alarm(node) for _ in range(5)]
            until(lambda: len(sound.taken) == 5 and node.couriers["webhook 1"].problem)
        with Hook(port) as back, serving(path):
            until(lambda: len(back.taken) == 5)
    assert sorted(ids(back.taken)) == sorted(raised) == sorted(ids(sound.taken))


def test_a_message_that_is_always_refused_holds_up_no_other(tmp_path):
    with (
        Hook(status=lambda message: 400 if message["zone"] == "odd" else 200) as hook,
        serving(write_node(tmp_path, more=notify(hook))) as node,
    ):
        odd, plain = alarm(node, "odd"), alarm(node)
        until(lambda: hook.taken and ids(hook.tried).count(odd) > 1)
    assert ids(hook.taken) == [plain]


def test_only_what_nobody_acknowledges_is_escalated(tmp_path):
    with Hook() as boss, serving(write_node(tmp_path, more=notify(boss, "after = 3600"))) as node:
        handled, ignored = alarm(node), alarm(node)
        until(lambda: node.journal.get(ignored))
        client(node, "operator").post(f"/api/alerts/{handled}/acknowledge").raise_for_status()
        assert node.journal.next_message("webhook 1", time.time() + 3500) is None
        assert node.journal.waiting("webhook 1", time.time() + 3600) == 1
        message = node.journal.next_message("webhook 1", time.time() + 3600)
    assert (message.event, message.alert.id, boss.tried) == ("escalation", ignored, [])


def test_apprise_and_the_test_button(tmp_path, monkeypatch):
    monkeypatch.setattr("passerby.live.desk._SNAPSHOT_SECONDS", 60)
    with Hook() as hook:
        more = f'[[notify]]\nname = "phone"\napprise = "{hook.url.replace("http", "json")}"\nsnapshot = true'
        with serving(write_node(tmp_path, walking(tmp_path), more)) as node:
            [first, *_] = until(lambda: [m for m in hook.taken if "A pedestrian entered quay" in m["title"]])
            assert first["attachments"][0]["mimetype"] == "image/jpeg"
            api, button = client(node, "operator"), "/api/nodes/north/receivers/phone/test"
            assert api.post(button).status_code == 204
            assert any("This is a test" in message["message"] for message in hook.taken)
            hook.status = 500
            assert "did not take" in api.post(button).json()["detail"]


def test_an_email_carries_the_snapshot(tmp_path):
    with Mailbox() as box:
        address = f"mailto://127.0.0.1:{box.port}?from=node@example.org&to=staff@example.org"
        with serving(write_node(tmp_path, more=f'[[notify]]\napprise = "{address}"\nsnapshot = true')) as node:
            node.evidence.snapshot("a1").write_bytes(b"picture")
            node.desk.raised(Alert("a1", time.time(), "north", "door", "stairs", "wheelchair"), None)
            [mail] = until(lambda: box.mails)
    assert mail["Subject"] == "Passerby: A wheelchair user entered stairs, at camera door"
    assert [part.get_content() for part in mail.walk() if part.get_filename()] == [b"picture"]


def test_a_program_that_logs_everything_is_not_given_the_password_of_a_webhook(tmp_path, caplog):
    caplog.set_level("DEBUG")
    with Hook() as hook:
        address = hook.url.replace("//", "//eye:hunter2@") + "/hunter2"
        with serving(write_node(tmp_path, more=f'[[notify]]\nwebhook = "{address}"')) as node:
            node.couriers["webhook 1"].test()
    assert hook.taken and "hunter2" not in caplog.text


def test_a_bad_apprise_address_is_refused_at_the_start(tmp_path):
    path = write_node(tmp_path, more='[[notify]]\napprise = "nosuch://hunter2"')
    with pytest.raises(PasserbyError, match="Apprise does not know the address of 'apprise 1'"), serving(path):
        pass


def test_mqtt_with_home_assistant_through_a_restart_of_the_broker(tmp_path, program):
    port = free_port()
    more = f'[[notify]]\nmqtt = "mqtt://127.0.0.1:{port}"'

    def sensors(heard):
        return [json.loads(text) for topic, text in heard if topic.endswith("/config")]

    with serving(write_node(tmp_path, f"rtsp://127.0.0.1:{port}/a", more, top="offline_after = 3600")) as node:
        courier = node.couriers["mqtt 1"]
        with mosquitto(program("mosquitto"), port, tmp_path), subscribed(port) as (listener, heard):
            until(lambda: len(sensors(heard)) >= 2)
            zone = next(sensor for sensor in sensors(heard) if sensor["name"] == "quay")
            first = alarm(node)
            until(lambda: (zone["state_topic"], "ON") in heard and courier.delivered and first in str(heard))
            assert (zone["availability_topic"], "online") in heard
            heard.clear()
            listener.publish("homeassistant/status", "online")
            until(lambda: len(sensors(heard)) >= 2)
        second = alarm(node)
        until(lambda: courier.problem)
        with mosquitto(program("mosquitto"), port, tmp_path), subscribed(port) as (_, heard):
            until(lambda: second in str(heard) and zone in sensors(heard))


def test_a_killed_node_loses_no_alert_and_doubles_none_and_sigterm_stops_it_cleanly(tmp_path):
    @contextmanager
    def started():
        command, tests = [sys.executable, "-u", "-c", SERVE_SQUARES, path], Path(__file__).parent
        with subprocess.Popen(command, cwd=tests, stdout=subprocess.PIPE, text=True) as process:
            try:
                assert "Watching 1 camera" in process.stdout.readline()
                assert "/login?setup=" in process.stdout.readline()
                yield process
            finally:
                process.kill()

    with Hook(status=503) as hook:
        path = write_node(tmp_path, walking(tmp_path), notify(hook, 'kinds = "pedestrian"'))
        with started():
            until(lambda: hook.tried)
        before, hook.status = set(ids(hook.tried)), 200
        with started() as process:
            until(lambda: set(ids(hook.taken)) > before)
            process.send_signal(signal.SIGTERM)
            assert process.wait(60) == 0
    with Events(tmp_path / "north-data") as log:
        stored = [event.data for event in log.read(RAISED) if event.data["zone"]]
    assert set(ids(hook.taken)) <= set(ids(stored))
    assert len({alert["track"] for alert in stored}) == len(stored)
    assert (tmp_path / "door" / "passerby.db").exists()


def test_an_alert_that_reached_only_the_log_is_still_sent_and_a_rebuilt_journal_sends_nothing(tmp_path):
    routes = Config.load(write_node(tmp_path, more='[[notify]]\nwebhook = "http://127.0.0.1:1"')).routes
    with Events(tmp_path, "north") as log:
        Journal(tmp_path, log, routes).close()
        log.add(RAISED, {"id": "a", "time": 1.0, "node": "north", "camera": "door", "kind": "moved"})
        for waiting in (1, 0):
            with Journal(tmp_path, log, routes) as journal:
                assert (journal.waiting("webhook 1", 2.0), journal.get("a").kind) == (waiting, "moved")
            journal.path.unlink()


@pytest.mark.parametrize("seed", range(3))
def test_events_give_the_same_alert_in_any_order(tmp_path, seed):
    with Events(tmp_path / "a", "a") as log:
        log.add(RAISED, {"id": "x", "time": 1.0, "node": "a", "camera": "door", "kind": "cyclist"})
        for held in (False, True, False, True):
            log.add(HELD, {"id": "x", "held": held})
        log.add(ACKNOWLEDGED, {"id": "x"}, user="ana")
        log.add(ENDED, {"id": "x", "end": 3.0})
        events = log.read()
    with Events(tmp_path / "b", "b") as other, Journal(tmp_path / "b", other, {}) as journal:
        other.merge(random.Random(seed).sample(events, len(events)))
        journal.catch_up()
        [alert] = journal.search()
    assert (alert.node, alert.held, alert.acknowledged_by, alert.end) == ("a", True, "ana", 3.0)


def test_evidence_expires_by_age_and_by_size_unless_held(tmp_path):
    evidence, now = Evidence(tmp_path, Keeping(days=10, gigabytes=3500e-9)), time.time()
    for id, days in {"held": 30, "old": 11, "first": 3, "second": 2, "third": 1}.items():
        evidence.clip(id).write_bytes(bytes(1000))
        os.utime(evidence.clip(id), (now, now - 86_400 * days))
    evidence.expire(now, {"held"})
    assert sorted(path.stem for path in (tmp_path / "evidence").iterdir()) == ["held", "second", "third"]
    evidence.expire(now + 8.5 * 86_400, {"held"})
    assert sorted(path.stem for path in (tmp_path / "evidence").iterdir()) == ["held", "third"]
