"""A node: its cameras, its log, its receivers and its housekeeping, without the console."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Self

from filelock import FileLock, Timeout

from passerby.detect.finders import OwnDetector
from passerby.errors import PasserbyError, StoreError
from passerby.files import writing
from passerby.live.accounts import Accounts
from passerby.live.camera import Camera
from passerby.live.config import Config
from passerby.live.desk import Desk
from passerby.live.evidence import Evidence
from passerby.live.eyes import Eyes, rehearse, rehearse_rules
from passerby.live.journal import ENDED, Journal
from passerby.live.learner import Job
from passerby.live.outbox import Courier
from passerby.live.sessions import Sessions
from passerby.live.teacher import SharedTeacher
from passerby.live.tutor import Tutor
from passerby.store.events import Events

SNOOZED = "zone.snoozed"
_TICK_SECONDS, _TIDY_SECONDS, _STOPPING_SECONDS = 0.25, 30.0, 8.0
_MOST_FALSE_ALERTS = 8
log = logging.getLogger(__name__)


class Node:
    """It watches from entering a `with` block until leaving it. A `detector` stands in for teacher and student."""

    def __init__(self, config: Config, *, detector: OwnDetector | None = None, teacher: Path | None = None) -> None:
        self.config, self.name, self._weights = config, config.name, teacher
        self.stopping, self._threads = threading.Event(), list[threading.Thread]()
        with ExitStack() as stack:
            with writing(config.data):
                config.data.mkdir(0o700, parents=True, exist_ok=True)
                try:
                    stack.enter_context(FileLock(config.data / ".lock", blocking=False, thread_local=False))
                except Timeout:
                    raise StoreError(f"Another node is using {config.data}; stop it, or name another folder.") from None
            events = stack.enter_context(Events(config.data, config.name, private=True))
            self.journal = stack.enter_context(Journal(config.data, events, config.routes))
            self.accounts = Accounts(self.journal, stack.enter_context(Sessions(config.data)))
            self.evidence = Evidence(config.data, config.evidence)
            self.couriers: dict[str, Courier] = {}
            for name in config.routes:
                self.couriers[name] = Courier(name, config, self.journal, self.evidence)
                stack.callback(self.couriers[name].receiver.close)
            shared = self._teacher = SharedTeacher(teacher)
            stack.callback(shared.close)
            self.desk, self.tutor = Desk(self.journal, self.evidence, shared, self.stopping), Tutor()
            self.cameras = {
                each.name: Camera(each, config, Eyes.of(each, shared, detector), self.desk, self.stopping)
                for each in config.cameras
            }
            if any(camera.eyes.name in ("student", "teacher") for camera in self.cameras.values()):
                shared.warm_up()
            self._keep_scenes()
            rehearse_rules()
            if self.cameras and not detector:
                rehearse(camera.eyes.model for camera in self.cameras.values())
            self._cleanup, self._ticked = stack.pop_all(), time.monotonic()

    def __enter__(self) -> Self:
        self.read_snoozes()
        for alert in self.journal.search(open=True, node=self.name):
            if alert.camera not in self.cameras:
                self.journal.record(ENDED, {"id": alert.id, "end": alert.time})
        for name, courier in self.couriers.items():
            self._keep_running(name, partial(courier.run, self.stopping))
        for name, camera in self.cameras.items():
            camera.began = time.monotonic()
            self._keep_running(f"feed {name}", camera.feed.run)
            self._keep_running(f"watch {name}", camera.watch)
        self._keep_running("tick", self._tick)
        self._keep_running("tidy", self._tidy)
        for problem in self.problems:
            log.warning("%s", problem)
        return self

    def __exit__(self, *_: object) -> None:
        self.stopping.set()
        with self.journal.changed:
            self.journal.changed.notify_all()
        began = time.monotonic()
        for thread in self._threads:
            # A feed or a receiver that waits on a dead peer holds nothing that needs saving.
            patience = _STOPPING_SECONDS if thread.name.startswith(("watch ", "tick", "tidy")) else 1.0
            thread.join(max(began + patience - time.monotonic(), 0))
        self.tutor.stop()
        for camera in self.cameras.values():
            camera.tape.flush()
        self.desk.close()
        self._cleanup.close()

    @property
    def is_healthy(self) -> bool:
        """Whether it can raise and store alerts. A camera that is down is an alert, not a failure of the node."""
        return time.monotonic() - self._ticked < 30 and not {"alerts", "messages"} & set(self.desk.problems)

    @property
    def problems(self) -> list[str]:
        shapes = {name.casefold() for camera in self.cameras.values() for name in camera.alerting}
        return [*self.desk.problems.values(), *self.tutor.problems.values()] + [
            f"The receiver {name!r} lists {zone!r}, but no zone or line of that name alerts; check the name."
            for name, route in self.config.routes.items()
            for zone in route.zones
            if zone.casefold() not in shapes
        ]

    def read_snoozes(self) -> None:
        for event in self.journal.events.read(SNOOZED):
            if event.data["node"] == self.name and (camera := self.cameras.get(event.data["camera"])):
                camera.snoozes = camera.snoozes | {event.data["zone"]: event.data["until"]}

    def _keep_running(self, name: str, work: Callable[[], None]) -> None:
        def run() -> None:
            while not self.stopping.is_set():
                try:
                    work()
                except Exception as error:
                    log.error("%s: %s", name, error, exc_info=not isinstance(error, PasserbyError))
                    self.stopping.wait(5.0)

        self._threads.append(threading.Thread(target=run, name=name, daemon=True))
        self._threads[-1].start()

    def _tick(self) -> None:
        while not self.stopping.wait(_TICK_SECONDS):
            self._ticked = time.monotonic()
            for camera in self.cameras.values():
                camera.tick(time.time())
            states: dict[tuple[str, str | None], bool] = {}
            for name, camera in self.cameras.items():
                states |= {(name, zone.name): False for zone in camera.site.zones if zone.alert} | {(name, None): False}
            states |= {(a.camera, a.zone): True for a in self.journal.search(open=True) if (a.camera, a.zone) in states}
            for courier in self.couriers.values():
                courier.receiver.show(states)

    def _tidy(self) -> None:
        while True:
            self.journal.catch_up()
            self.evidence.expire(now := time.time(), {alert.id for alert in self.journal.search(held=True)})
            for camera in self.cameras.values():
                if (
                    self.tutor.is_free()
                    and camera.learns
                    and camera.watcher
                    and camera.course.is_due(camera.eyes.model)
                ):
                    self._learn(camera)
                if self.tutor.camera != camera.name:
                    camera.course.tidy(camera.eyes.model, now - self.config.evidence.days * 86_400)
            self._keep_scenes()
            if self.stopping.wait(_TIDY_SECONDS):
                return

    def _keep_scenes(self) -> None:
        self._teacher.keep_scenes(needed=any(camera.eyes.name == "teacher" for camera in self.cameras.values()))

    def _learn(self, camera: Camera) -> None:
        assert camera.watcher
        marked = self.journal.search(node=self.name, camera=camera.name, false=True, limit=_MOST_FALSE_ALERTS)
        course = camera.course
        job = Job(
            folder=camera.config.out,
            size=camera.watcher.size,
            samples=course.samples,
            false_alerts=[(self.evidence.clip(alert.id), alert.box) for alert in marked if alert.box],
            teacher=self._weights,
        )
        course.tried, course.asked = len(job.samples), False
        self.tutor.start(camera.name, job)
