"""The people in one live view: their recent sightings, and whether the teacher agrees that they are somebody."""

from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Executor, Future
from dataclasses import dataclass, field, replace

import numpy as np

from passerby.boxes import MOTION, Array, Detections
from passerby.kinds import COUNTED, Kind
from passerby.rules.alerts import apart
from passerby.rules.stays import has_moved
from passerby.scene.perspective import Perspective
from passerby.track.echoes import without_echoes
from passerby.track.hindsight import Hindsight
from passerby.track.kinds import Case
from passerby.track.link import LONGEST_GAP, chains
from passerby.track.path import Track
from passerby.track.portraits import portrait_of
from passerby.track.seated import seated_shape
from passerby.track.trail import Portrait, Trail
from passerby.video.frame import Frame

_RECENT, _MOST_SIGHTINGS, _SHOWN_SECONDS = 30, 120, 0.5
_FIRST_WAIT, _LONGEST_WAIT, _PACE_SECONDS = 0.3, 8.0, 0.6
_MOST_ASKED, _MOVER_EVERY_SECONDS = 6, 1.0
_PORTRAITS_APART = 0.5
"""Body heights between the portraits of a mover. No statue is in both."""
_STEP, _FAR_ENOUGH = 0.3, 2.5
"""A wheelchair is known only once it has gone some way. So whoever has a seated shape is asked about again
at each step, in body heights, until they have gone far enough."""


@dataclass(eq=False)
class Person:
    """A live track, which may turn out to be nobody."""

    number: int
    trail: Trail
    """Older sightings are thinned out."""
    fresh: int = 1
    """How many of the last sightings the rules have not had."""
    verdict: Kind | None = None
    moved: bool = False
    kept_for: float = 2 * LONGEST_GAP
    crossed: dict[str, float] = field(default_factory=dict)
    """For each line, the time up to which their crossings are settled."""
    portraits: list[tuple[Array, Portrait]] = field(default_factory=list)
    ask_after: float = 0.0
    wait: float = _FIRST_WAIT
    travel_asked: float = 0.0
    """How far they had gone at the last question."""

    @property
    def kind(self) -> Kind | None:
        """Known once motion, the detector and the second opinion agree."""
        return self.verdict if self.moved else None

    @property
    def seen(self) -> float:
        return float(self.trail.times[-1])

    @property
    def box(self) -> Array:
        return self.trail.boxes[-1]

    @property
    def recent(self) -> Trail:
        return self.trail[np.arange(len(self.trail.times))[-_RECENT:]]

    @property
    def track(self) -> Track:
        votes = np.eye(len(Kind), dtype=np.float32)[Kind.OTHER if self.kind is None else self.kind]
        looks = self.trail.signatures[-_RECENT:].mean(axis=0)
        return Track(self.number, self.trail.times, self.trail.boxes, votes, looks)

    def may_prove_seated(self, perspective: Perspective) -> bool:
        if self.kind in (None, Kind.WHEELCHAIR) or self.travel_asked >= _FAR_ENOUGH:
            return False
        trail = self.trail
        return bool(trail.travel > self.travel_asked + _STEP and seated_shape(trail.boxes, perspective).mean() > 0.5)

    def add(self, later: Trail) -> None:
        self.trail, self.fresh = Trail.joined([self.trail, later]), self.fresh + len(later.times)
        if (count := len(self.trail.times)) > _MOST_SIGHTINGS:
            self.trail = self.trail[np.r_[0 : count // 2 : 2, count // 2 : count]]
        if not self.moved and len(boxes := self.trail.boxes[self.trail.detected]) > 2:
            self.moved = has_moved(boxes)


class People:
    """Verdicts are worked out on `judge`, so a camera never waits for one."""

    def __init__(self, hindsight: Hindsight, judge: Executor, numbers: Iterator[int]) -> None:
        self._hindsight, self._judge, self._numbers = hindsight, judge, numbers
        self._by_id: dict[int, Person] = {}
        self._asked: tuple[list[tuple[Person, bool]], Future[list[Kind | None]]] | None = None
        self._mover_asked = -np.inf

    def __iter__(self) -> Iterator[Person]:
        return iter(self._by_id.values())

    def update(self, time: float, sightings: tuple[Array, Detections, Array] | None) -> None:
        """Take what `Pipeline.step` gave, and any verdicts that have come."""
        self._by_id = {key: person for key, person in self._by_id.items() if time - person.seen < person.kept_for}
        if sightings:
            ids, found, looks = sightings
            step = Trail(np.full(len(ids), time), found.boxes, found.scores, found.kinds, looks)
            for row in np.argwhere(ids >= 0):
                if (key := int(ids[row[0]])) in self._by_id:
                    self._by_id[key].add(step[row])
                    self._recognise(key)
                else:
                    self._by_id[key] = Person(next(self._numbers), step[row])
        if self._asked and self._asked[1].done():
            (asked, answer), self._asked = self._asked, None
            for (person, is_mover), verdict in zip(asked, answer.result(), strict=True):
                if verdict is not None:
                    person.verdict, person.moved = verdict, person.moved or is_mover

    def question(self, frame: Frame, matters: Callable[[Person], bool], *, kinds_matter: bool) -> None:
        """Ask about those in this frame who matter. Where `kinds_matter`, they are asked about again and again."""
        ready: list[tuple[Person, bool]] = []
        for person in self:
            if person.seen < frame.time or len(person.trail.times) < 3:
                continue
            settled = person.kind in COUNTED and not kinds_matter
            if (settled or frame.time < person.ask_after) and not person.may_prove_seated(self._hindsight.perspective):
                continue
            if (kinds_matter and frame.time - person.trail.times[0] < _PACE_SECONDS) or not matters(person):
                continue
            is_mover = Case(person.recent, 0.0).unproven
            if self._portrayed(person, frame, is_mover):
                ready.append((person, is_mover))
        # Leaves and headlights make movers without end, so those alone are not worth a sheet each.
        rested = abs(frame.time - self._mover_asked) >= _MOVER_EVERY_SECONDS
        if self._asked or not ready or not (rested or any(not is_mover for _, is_mover in ready)):
            return
        ready = sorted(ready, key=lambda pair: (pair[0].verdict is not None, pair[1]))[:_MOST_ASKED]
        # A slow wheelchair goes too little way in its recent sightings. A mover's earlier ones may be of other things.
        trails = [person.recent if is_mover else replace(person.trail) for person, is_mover in ready]
        for (person, is_mover), trail in zip(ready, trails, strict=True):
            trail.portraits = [portrait for _, portrait in person.portraits]
            person.ask_after, person.wait = frame.time + person.wait, min(2 * person.wait, _LONGEST_WAIT)
            person.travel_asked = trail.travel
            if is_mover:
                person.portraits, self._mover_asked = person.portraits[-1:], frame.time
        self._asked = ready, self._judge.submit(self._hindsight.verdicts, trails)

    def in_view(self, time: float, carried: Mapping[int, Array]) -> Iterator[tuple[Person, Array]]:
        """Who to show, and where. Those who are hidden are `carried` by their parts."""
        for key, person in self._by_id.items():
            if key in carried and person.seen < time:
                yield person, carried[key]
            elif time - person.seen < _SHOWN_SECONDS and len(person.trail.times) > 1:
                yield person, person.box

    def is_echo(self, number: int) -> bool:
        """Whether this is only a second box on somebody else."""
        trails = {person.number: person.recent for person in self if len(person.trail.times) > 2}
        return number in trails and not any(kept is trails[number] for kept in without_echoes(list(trails.values())))

    def _portrayed(self, person: Person, frame: Frame, is_mover: bool) -> bool:
        """Take a portrait if one is due, and say whether there are enough."""
        if not self._hindsight.teacher:
            return not is_mover
        box = person.box
        if not is_mover or not person.portraits or _are_apart(person.portraits[-1][0], box):
            portrait = portrait_of(frame, box.tolist(), float(self._hindsight.perspective.height(box[3])))
            person.portraits = [*person.portraits[-1:], (box, portrait)]
        return not is_mover or _are_apart(person.portraits[0][0], person.portraits[-1][0])

    def _recognise(self, key: int) -> None:
        """Give a young track the identity of someone who was hidden, if it carries on where they left off."""
        young = self._by_id[key]
        if young.kind is not None or not 3 <= len(young.trail.times) <= 10 or (young.trail.kinds != MOTION).sum() < 2:
            return
        born = young.trail.times[0]
        lost = [k for k, old in self._by_id.items() if old.kind is not None and 0 < born - old.seen <= LONGEST_GAP]
        tracks = [self._by_id[other].track for other in (*lost, key)]
        for group in chains(tracks, self._hindsight.size, len(lost)) if lost else ():
            if len(group) > 1:
                self._by_id[key] = self._by_id.pop(lost[group[0]])
                self._by_id[key].add(young.trail)


def _are_apart(one: Array, other: Array) -> bool:
    return apart(one, other) >= _PORTRAITS_APART
