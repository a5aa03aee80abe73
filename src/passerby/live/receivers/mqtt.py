"""Alerts over MQTT, with a sensor for each zone and camera that Home Assistant finds by itself."""

import hashlib
import json
import re
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from passerby.live.receivers import TIMEOUT_SECONDS, DeliveryError, Receiver, States

_HOME_ASSISTANT = "homeassistant"


class Mqtt(Receiver):
    def __init__(self, url: str, node: str) -> None:
        parts, self._node = urlsplit(url), node
        self._root = f"{unquote(parts.path).strip('/') or 'passerby'}/{node}"
        self._states: States = {}
        self._lock, self._connected, self._refusal = threading.Lock(), threading.Event(), ""
        client = self._client = Client(CallbackAPIVersion.VERSION2)
        if parts.username:
            client.username_pw_set(unquote(parts.username), unquote(parts.password or ""))
        if parts.scheme == "mqtts":
            client.tls_set()
        client.will_set(f"{self._root}/status", "offline", 1, retain=True)
        client.reconnect_delay_set(1, 10)
        client.on_connect, client.on_message = self._on_connect, self._on_home_assistant
        client.on_disconnect = lambda *_: self._connected.clear()
        client.connect_async(parts.hostname or "", parts.port or (8883 if parts.scheme == "mqtts" else 1883), 20)
        client.loop_start()

    def send(self, message: dict[str, Any], snapshot: Path | None) -> None:
        if not self._connected.wait(2.0):
            raise DeliveryError(self._refusal or "The MQTT broker cannot be reached; check its address and its server.")
        with suppress(RuntimeError, ValueError):
            sent = self._client.publish(f"{self._root}/alerts", json.dumps(message), 1)
            sent.wait_for_publish(TIMEOUT_SECONDS)
            if sent.is_published():
                return
        raise DeliveryError("The MQTT broker did not confirm the message; check its server.")

    def show(self, states: States) -> None:
        with self._lock:
            earlier, self._states = self._states, states
            if self._connected.is_set():
                self._publish(earlier)

    def close(self) -> None:
        with suppress(RuntimeError, ValueError):
            self._client.publish(f"{self._root}/status", "offline", 1, retain=True).wait_for_publish(1.0)
        self._client.disconnect()

    def _on_connect(self, client: Client, _: Any, flags: Any, reason: Any, properties: Any) -> None:
        self._refusal = "The MQTT broker refused the login; check the user and password." if reason.is_failure else ""
        if not reason.is_failure:
            client.subscribe(f"{_HOME_ASSISTANT}/status")
            self._announce()

    def _on_home_assistant(self, client: Client, _: Any, message: Any) -> None:
        if message.payload == b"online":
            self._announce()

    def _announce(self) -> None:
        with self._lock:
            self._connected.set()
            self._client.publish(f"{self._root}/status", "online", retain=True)
            self._publish({})

    def _publish(self, earlier: States) -> None:
        """Whatever differs from `earlier`. Everything is said again on each connection, so none of it is queued."""
        for key in {**earlier, **self._states}:
            camera, zone = key
            unique = _slug(self._node, camera, zone or "")
            config = f"{_HOME_ASSISTANT}/binary_sensor/passerby_{unique}/config"
            topic = f"{self._root}/{camera}/" + (f"zones/{_slug(zone)}" if zone else "problem")
            if key not in self._states:
                self._client.publish(config, retain=True)
                self._client.publish(topic, retain=True)
                continue
            if key not in earlier:
                sensor = {
                    "name": zone or "Problem",
                    "unique_id": f"passerby_{unique}",
                    "device_class": "occupancy" if zone else "problem",
                    "state_topic": topic,
                    "availability_topic": f"{self._root}/status",
                    "device": {"identifiers": [f"passerby_{_slug(self._node, camera)}"], "name": camera},
                }
                self._client.publish(config, json.dumps(sensor), retain=True)
            if earlier.get(key) != self._states[key]:
                self._client.publish(topic, "ON" if self._states[key] else "OFF", retain=True)


def _slug(*names: str) -> str:
    """Safe in a topic, and different for different names."""
    plain = re.sub(r"[^a-z0-9]+", "_", " ".join(names).lower()).strip("_")
    return plain if (plain,) == names else f"{plain}_{hashlib.sha256(repr(names).encode()).hexdigest()[:6]}"
