"""Applies a site's rules to the people in a live view, frame by frame."""

from collections.abc import Container

import numpy as np

from passerby.boxes import Array, Size, feet, heights, touches_edge
from passerby.kinds import COUNTED
from passerby.live.people import People, Person
from passerby.rules._walk import FLICKER_SECONDS, MARGIN_HEIGHTS
from passerby.rules.alerts import Alerts
from passerby.rules.lines import HANDOVER_SECONDS
from passerby.rules.stays import Stay
from passerby.site import Line, Site
from passerby.video.frame import Frame

_REACH = 2.0
"""Body heights from a zone or line within which the teacher is asked, so that its answer is ready in time."""
_LONGEST_WAIT_ON_A_LINE = 120.0


class Sentry:
    def __init__(self, site: Site, size: Size) -> None:
        self.alerts, self._size = Alerts(site, size), size
        rules = [*(ground.zone for ground in self.alerts.grounds.values()), *self.alerts.lines]
        self._kinds_matter = any(len(set(rule.alert)) < len(COUNTED) for rule in rules)

    def step(self, frame: Frame, people: People, muted: Container[str]) -> list[Stay]:
        """The alerts that begin with this frame."""
        people.question(frame, self._is_near, kinds_matter=self._kinds_matter)
        for person in people:
            count = len(person.trail.times)
            # A mere patch of activity neither begins a stay nor keeps one going.
            if person.fresh and (person.kind is not None or person.trail.detected.any()):
                for stay in self.alerts.stays(person.track, person.kind, max(count - person.fresh, 0)):
                    self.alerts.add(stay)
                person.fresh = 0
            self.alerts.follow(person.number, person.kind, person.seen)
        crossings = [stay for stay in self._crossings(frame.time, people) if stay.place not in muted]
        return self.alerts.raised(muted, people.is_echo) + crossings

    def _is_near(self, person: Person) -> bool:
        if any(ground.depth(person.box) > -_REACH for ground in self.alerts.grounds.values()):
            return True
        return any(_distance(line, person.box) < _REACH for line in self.alerts.lines)

    def _crossings(self, now: float, people: People) -> list[Stay]:
        """A crossing is given once whoever made it is clear of the line, or gone, and it was no flicker."""
        stretches: dict[tuple[int, str], tuple[Person, float, float]] = {}
        for line in self.alerts.lines:
            for person in people:
                if _distance(line, person.box) <= MARGIN_HEIGHTS:
                    person.kept_for = _LONGEST_WAIT_ON_A_LINE
                    if now - person.seen < (1.0 if touches_edge(person.box, self._size) else HANDOVER_SECONDS + 1):
                        continue
                first, last = person.crossed.get(line.name, -np.inf), min(now - FLICKER_SECONDS, person.seen)
                if person.kind is not None and first < last:
                    person.crossed[line.name], stretches[person.number, line.name] = last, (person, first, last)
        found = []
        for stay in self.alerts.crossings(p.track for p in people if len(p.trail.times) > 2) if stretches else ():
            if (key := (stay.track, stay.place)) in stretches:
                person, first, last = stretches[key]
                if first < stay.start <= last and not people.is_echo(stay.track):
                    stay.box = person.box
                    found.append(stay)
        return found


def _distance(line: Line, box: Array) -> float:
    """From someone's feet to a line, in body heights."""
    start, end = np.array(line.points)
    way, offset = end - start, feet(box) - start
    return float(np.hypot(*(offset - np.clip(offset @ way / (way @ way), 0, 1) * way)) / max(heights(box), 1))
