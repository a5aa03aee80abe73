"""Turn the objects that the teacher sees into road users: pair riders with their cycles, and set drivers aside."""

from enum import IntEnum

import numpy as np

from passerby.boxes import Array, Detections, centres, heights, iou, share_inside, widths
from passerby.kinds import Kind


class Thing(IntEnum):
    """What the teacher tells apart, held in `Detections.kinds` until `road_users` has run."""

    PERSON = 0
    BICYCLE = 1
    MOTORCYCLE = 2
    VEHICLE = 3


_SAME_PERSON = 0.6
_SURE = 0.5


def road_users(things: Detections) -> Detections:
    """One detection for each person. A rider's box takes in the cycle; a cycle with no rider is left out."""
    people = distinct(_without_torsos(things[things.kinds == Thing.PERSON]))
    cycles = distinct(things[(things.kinds == Thing.BICYCLE) | (things.kinds == Thing.MOTORCYCLE)])
    vehicles = things.boxes[(things.kinds == Thing.VEHICLE) & (things.scores > _SURE)]
    boxes, kinds = people.boxes.copy(), np.full(len(people), Kind.PEDESTRIAN, np.int64)

    behind_glass = (share_inside(boxes, vehicles) > 0.95) & (
        boxes[:, None, 3] < vehicles[:, 3] - 0.3 * heights(vehicles)
    )
    kinds[behind_glass.any(axis=1)] = Kind.OTHER

    fit = _seat(people.boxes, cycles.boxes) * people.scores[:, None] ** 0.25
    while fit.size and fit.max() > 0:
        rider, cycle = np.unravel_index(fit.argmax(), fit.shape)
        both = np.stack([people.boxes[rider], cycles.boxes[cycle]])
        boxes[rider] = *both[:, :2].min(axis=0), *both[:, 2:].max(axis=0)
        kinds[rider] = Kind.CYCLIST if cycles.kinds[cycle] == Thing.BICYCLE else Kind.OTHER
        fit[rider], fit[:, cycle] = 0, 0
    return Detections(boxes, people.scores, kinds)


def distinct(found: Detections) -> Detections:
    """Drop boxes that repeat a better one, and doubtful boxes that lie within a better one or round it."""
    found = found[np.argsort(-found.scores, kind="stable")]
    inside = share_inside(found.boxes, found.boxes)
    nested = (np.maximum(inside, inside.T) > 0.85) & (found.scores < _SURE)[:, None]
    repeats = (iou(found.boxes, found.boxes) > _SAME_PERSON) | nested
    kept = np.zeros(len(found), bool)
    for index in range(len(found)):
        kept[index] = not repeats[index, kept].any()
    return found[kept]


def _without_torsos(people: Detections) -> Detections:
    """Drop boxes round the upper part of someone who also has a whole box."""
    boxes, tall = people.boxes, heights(people.boxes)
    torsos = (
        (share_inside(boxes, boxes) > 0.8)
        & (np.abs(boxes[:, None, 1] - boxes[:, 1]) < 0.1 * tall)
        & (tall[:, None] < 0.8 * tall)
        & (people.scores > 0.7 * people.scores[:, None])
    )
    return people[~torsos.any(axis=1)]


def _seat(people: Array, cycles: Array) -> Array:
    """How well each person sits on each cycle, from 0 to 1: above its middle, with feet that reach into it."""
    tall = heights(people)[:, None]
    off_centre = np.abs(centres(people)[:, None, 0] - centres(cycles)[:, 0]) / (0.3 * widths(cycles) + 0.1 * tall)
    clearance = (cycles[:, 3] - people[:, None, 3]) / heights(cycles)
    seated = (
        (people[:, None, 1] < cycles[:, 1] - 0.1 * tall)
        & (clearance > -0.2)
        & (clearance < 0.8)
        & (heights(cycles) > 0.3 * tall)
        & (heights(cycles) < 1.3 * tall)
    )
    return seated * np.maximum(1 - off_centre, 0)
