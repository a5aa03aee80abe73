"""One live camera: its threads, its files, and its own faults."""

import logging
import threading
import time
import uuid
from collections import OrderedDict, deque
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import av
import numpy as np

from passerby.archive import folder as folders
from passerby.errors import PasserbyError
from passerby.kinds import Kind
from passerby.live.config import FAULTS, CameraConfig, Config
from passerby.live.desk import Desk
from passerby.live.drawing import Mark, Sight
from passerby.live.eyes import Eyes
from passerby.live.feed import Feed
from passerby.live.health import VIEW, Health
from passerby.live.journal import Alert
from passerby.live.ledger import Ledger, Stretch
from passerby.live.tape import Tape
from passerby.live.tutor import SAMPLE_SECONDS, Course
from passerby.live.watcher import Watcher
from passerby.rules.masks import Masks
from passerby.rules.stays import Stay
from passerby.site import Line, Site, Zone
from passerby.store.names import MODEL
from passerby.video.planes import Converter, upright_size

VIEW_ACCEPTED = "view.accepted"
_MOST_FOLLOWED, _RATE_SECONDS, _LEAST_RATE = 100, 5.0, 1.5
log = logging.getLogger(__name__)


class Camera:
    """`watch` and `feed.run` each need a thread. `tick` is for another, so that it works when those are stuck."""

    def __init__(self, config: CameraConfig, node: Config, eyes: Eyes, desk: Desk, stop: threading.Event) -> None:
        self.name, self.config, self._node, self._desk, self._stop = config.name, config, node, desk, stop
        self._stamps = self._seen = _stamp(config.site), _stamp(config.out / MODEL)
        moves = [event.data for event in desk.journal.events.read(VIEW_ACCEPTED)]
        self.site = self._read_site()
        self.eyes = replace(eyes, view=moves.count({"node": node.name, "camera": self.name}))
        self.ledger, self.course = Ledger(config.out), Course(config.out)
        self.tape = Tape(node.evidence.seconds_before + 2)
        self.feed = Feed(self.name, config.source.get_secret_value(), self.tape, stop)
        self._judge = ThreadPoolExecutor(1, f"judge {self.name}")
        self.watcher: Watcher | None = None
        self.snoozes: dict[str, float] = {}
        """Until when each zone or line is silent."""
        self.problems: dict[str, str] = {}
        self.delay, self.looks, self.began = 0.0, 0, time.monotonic()
        self._looked: deque[float] = deque(maxlen=100)
        self._followed: OrderedDict[str, tuple[Mark, float]] = OrderedDict()
        self._health: Health | None = None

        were_open = desk.journal.search(open=True, node=node.name, camera=self.name)
        self.faults = {alert.kind: alert.id for alert in were_open if alert.kind in FAULTS}
        last = self.ledger.written
        self._interrupted = {a.id: _interrupted_stay(a, last) for a in were_open if a.kind not in FAULTS}

    @property
    def sight(self) -> Sight | None:
        return self.watcher.sight if self.watcher else None

    @property
    def learns(self) -> bool:
        return self.config.learn and self.eyes.name in ("student", "teacher")

    @property
    def state(self) -> str:
        connected = self.sight and not self.feed.problem
        return next(iter(list(self.faults)), "watching" if connected else "connecting")

    @property
    def alerting(self) -> list[str]:
        """The names of the zones and lines that raise alerts."""
        shapes: tuple[Zone | Line, ...] = (*self.site.zones, *self.site.lines)
        return [shape.name for shape in shapes if shape.alert]

    @property
    def complaints(self) -> list[str]:
        slow = self.state == "watching" and self.looks > 10 and self.looks_per_second < _LEAST_RATE
        doubts = {
            self.feed.problem: bool(self.feed.problem),
            "It is looked at too seldom to follow anyone; raise its frame rate, or watch fewer cameras.": slow,
            "It has no zones or lines yet; draw some.": not (self.site.zones or self.site.lines),
        }
        return [*self.problems.values(), *filter(doubts.get, doubts)]

    @property
    def looks_per_second(self) -> float:
        return sum(time.monotonic() - looked < _RATE_SECONDS for looked in list(self._looked)) / _RATE_SECONDS

    def whereabouts(self, id: str) -> tuple[Mark, float] | None:
        """Where the person of a recent alert was last seen, in the zone or out of it, and when."""
        return self._followed.get(id)

    def watch(self) -> None:
        convert = None
        while not self._stop.is_set():
            try:
                for decoded, when in self.feed.frames(0.25):
                    watcher = self.watcher = self.watcher or self._new_watcher(decoded)
                    convert = convert or Converter(watcher.size)
                    self._keep_up_to_date(watcher)
                    snoozed = [zone for zone, until in self.snoozes.items() if until > when]
                    watcher.look(convert(decoded, when), snoozed)
                    self._after_look(watcher)
                if self.watcher:
                    self.watcher.idle(time.time())
            except Exception as error:
                # No look is counted, so a camera that keeps failing is reported as offline.
                known = isinstance(error, PasserbyError)
                self._complain("watching", str(error) if known else f"Watching failed: {error!r}.", trace=not known)
                self._stop.wait(1.0)
        if self.watcher:
            self.watcher.finish()
        self._judge.shutdown(wait=False)

    def tick(self, now: float) -> None:
        """Raise and end the camera's own faults, and notice changed files."""
        health = self.watcher.health if self.watcher and self.looks else None
        offline = time.monotonic() - (self._looked[-1] if self._looked else self.began) > self._node.offline_after
        fault = "offline" if offline else health.fault if health else None
        for kind in list(self.faults):
            if kind != fault and health and not offline and (kind == "offline" or health.fault or not health.doubt):
                self._desk.ended(self.faults.pop(kind), now)
        if fault and fault not in self.faults:
            self.faults[fault] = uuid.uuid4().hex
            self._raise(self._alert(self.faults[fault], now, None, fault), self.sight, clip=not offline)
        if offline and not self.watcher:
            while self._interrupted:
                id, stay = self._interrupted.popitem()
                self._desk.ended(id, stay.end)
        self._reload()

    def accept_view(self) -> None:
        """Take the present view for the one that the zones belong to, and learn it from nothing."""
        if self.eyes.model:
            folders.save_substitute(self.config.out, self.eyes.model)
        for path in (self.config.out / MODEL, self.config.out / VIEW, *self.course.samples):
            path.unlink(missing_ok=True)
        self.course, self._health = Course(self.config.out), Health(self.config.out, None)
        self.eyes = replace(self.eyes, model=None, view=self.eyes.view + 1)

    def raised(self, id: str, stay: Stay, sight: Sight) -> None:
        assert stay.kind is not None
        alert = self._alert(id, stay.start, stay.place, stay.kind.label)
        box = tuple(round(side, 1) for side in stay.box.tolist())
        self._followed[id] = Mark(stay.track, stay.box, stay.kind.label, True), sight.frame.time
        if len(self._followed) > _MOST_FOLLOWED:
            self._followed.popitem(last=False)
        own = Sight(sight.frame, [mark._replace(alerting=mark.track == stay.track) for mark in sight.marks])
        self._raise(replace(alert, track=stay.track, direction=stay.direction, box=box), own, clip=True)

    def ended(self, id: str, time: float) -> None:
        self._desk.ended(id, time)

    def watched(self, stretch: Stretch) -> None:
        self._desk.count(self.ledger, stretch)

    def _alert(self, id: str, when: float, zone: str | None, kind: str) -> Alert:
        return Alert(id, when, self._node.name, self.name, zone, kind, timezone=str(self.site.zone_info))

    def _raise(self, alert: Alert, sight: Sight | None, *, clip: bool) -> None:
        site, keeping = self.site, self._node.evidence
        self._desk.raised(alert, (lambda: sight.picture(site)) if sight else None)
        if sight and clip:
            now = sight.frame.time
            self._film(
                self._desk.evidence.clip(alert.id), sight, now - keeping.seconds_before, now + keeping.seconds_after
            )

    def _film(self, path: Path, sight: Sight, start: float, end: float) -> None:
        size = sight.frame.size
        self.tape.cut(start, end, lambda pieces: self._desk.clip(path, pieces, Masks.of(self.site, size)))

    def _new_watcher(self, first: av.VideoFrame) -> Watcher:
        """Pictures are scaled to the size that the folder already has, so that zones stay in place on a sub stream."""
        size = self.eyes.model.view.size if self.eyes.model else self.ledger.size or upright_size(first)
        watcher = Watcher(size, self.site, self.eyes, self.config.out, self._judge, self)
        while self._interrupted:
            watcher.restore(*self._interrupted.popitem())
        self._check_fit(watcher)
        return watcher

    def _keep_up_to_date(self, watcher: Watcher) -> None:
        if self.site is not watcher.site or self.eyes is not watcher.eyes:
            health, self._health = self._health, None
            watcher.change(self.site, self.eyes, health)
            self._check_fit(watcher)

    def _check_fit(self, watcher: Watcher) -> None:
        """Watching goes on, since the rest of the zones may be right and the editor needs a picture."""
        try:
            watcher.site.check_fits(watcher.size)
            self.problems.pop("fit", None)
        except PasserbyError as error:
            self._complain("fit", str(error))

    def _after_look(self, watcher: Watcher) -> None:
        sight = watcher.sight
        assert sight
        now = sight.frame.time
        self._looked.append(time.monotonic())
        self.delay, self.looks = max(time.time() - now, 0.0), self.looks + 1
        self.problems.pop("watching", None)
        if marks := {mark.track: mark for mark in sight.marks}:
            for id, (last, seen) in list(self._followed.items()):
                if now - seen < 600 and (mark := marks.get(watcher.track_of(id) or last.track)):
                    self._followed[id] = last._replace(track=mark.track, box=mark.box), now
        instructive = self.learns and watcher.someone_seen == now and not watcher.health.doubt
        if instructive and (path := self.course.next_sample(self.eyes.model, now)):
            self._film(path, sight, now, now + SAMPLE_SECONDS)

    def _read_site(self) -> Site:
        """A site file that does not exist yet is empty, and the editor makes it."""
        site = Site.load(self.config.site) if self.config.site.exists() else Site(name=self.name)
        return site.model_copy(update={"timezone": str(site.zone_info)})

    def _reload(self) -> None:
        """A file is read once it has stopped changing, since a text editor may empty it first."""
        previous, self._seen = self._seen, (_stamp(self.config.site), _stamp(self.config.out / MODEL))
        if previous != self._seen:
            return
        earlier, self._stamps = self._stamps, self._seen
        try:
            if self._stamps[0] not in (None, earlier[0]):
                self.site = self._read_site()
                self.problems.pop("files", None)
            if self._stamps[1] != earlier[1] and (model := folders.load_model(self.config.out)):
                self._health, self.eyes = Health(self.config.out, model), replace(self.eyes, model=model)
                log.info("%s: the %s now does the detecting.", self.name, self.eyes.name)
        except PasserbyError as error:
            self._complain("files", f"{error} The earlier one is still in use.")

    def _complain(self, about: str, problem: str, *, trace: bool = False) -> None:
        if self.problems.get(about) != problem:
            log.error("%s: %s", self.name, problem, exc_info=trace)
        self.problems[about] = problem


def _stamp(path: Path) -> tuple[int, int] | None:
    with suppress(OSError):
        return path.stat().st_mtime_ns, path.stat().st_size
    return None


def _interrupted_stay(alert: Alert, last_watched: float) -> Stay:
    seen = alert.time if alert.direction else max(alert.time, last_watched)
    stay = Stay(alert.zone or "", alert.track or 0, Kind[alert.kind.upper()], np.array(alert.box), alert.time, seen)
    return replace(stay, near=(alert.time, seen), pace=1.0, raised=True)
