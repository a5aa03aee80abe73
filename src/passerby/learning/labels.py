"""Clean what the teacher saw into labels, and learn the activity gate from what it did not see."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from passerby.boxes import Array, Detections, heights, share_inside, touches_edge
from passerby.detect.riders import Thing, road_users
from passerby.kinds import Kind
from passerby.learning.sample import Sample
from passerby.scene.activity import LEAST_CHANGE, share_of_cells
from passerby.scene.perspective import Perspective
from passerby.scene.space import paint

_SURE = 0.65
_LEAST_ACTIVE = 0.2
_RESTLESS_QUANTILE, _RESTLESS_FACTOR = 0.8, 1.5
_HIGHEST_AMONG_PEOPLE = 12.0


@dataclass(frozen=True, slots=True)
class Example:
    """A labelled frame, in working pixels."""

    time: float
    luma: Array
    difference: Array
    regions: Array
    people: Detections
    unsure: Array
    """Boxes that may or may not hold someone, and so teach and score nothing."""


def trusted(people: Detections, active: Array) -> Array:
    """Which detections are confident and have moved. The others include posters, hydrants and mannequins."""
    return (people.scores > _SURE) & (share_of_cells(active, people.boxes) > _LEAST_ACTIVE)


def clean(sample: Sample, things: Detections, perspective: Perspective) -> Example:
    """Trust only labels that also have a person's height for their row. The perspective is in working pixels."""
    people, look = road_users(things), sample.look
    tall = heights(people.boxes) / perspective.height(people.boxes[:, 3])
    cut = touches_edge(people.boxes, look.luma.shape[::-1])
    # A walker who overlaps a moving cycle is probably a rider, or pushing it, and the box may or may not take it in.
    cycles = things[np.isin(things.kinds, (Thing.BICYCLE, Thing.MOTORCYCLE)) & trusted(things, look.active)]
    unpaired = (people.kinds == Kind.PEDESTRIAN) & (share_inside(people.boxes, cycles.boxes) > 0.2).any(axis=1)
    sure = trusted(people, look.active) & ((tall > 0.5) | cut) & (tall < 2) & ~unpaired
    return Example(look.frame.time, look.luma, look.difference, look.regions, people[sure], people.boxes[~sure])


def unexplained_change(sample: Sample, things: Detections) -> Array:
    """Each cell's change, with NaN round every person and vehicle, shadows included."""
    boxes = things.boxes + 0.3 * heights(things.boxes)[:, None] * [-1, -0.5, 1, 0.5]
    taken = paint(boxes, sample.look.luma.shape[::-1], sample.change.shape[::-1])
    return np.where(taken, np.float32(np.nan), sample.change)


def thresholds(changes: Sequence[Array], people_cells: Array) -> Array:
    """Raise the gate wherever the picture changes with nobody there, but never far where people were seen."""
    ordered = np.sort(changes, axis=0)
    known = (~np.isnan(ordered)).sum(axis=0)
    usual = np.take_along_axis(ordered, (_RESTLESS_QUANTILE * np.maximum(known - 1, 0)).astype(int)[None], axis=0)[0]
    raised = _RESTLESS_FACTOR * cv2.dilate(np.where(known >= 4, usual, 0).astype(np.float32), np.ones((3, 3)))
    return np.clip(raised, LEAST_CHANGE, np.where(people_cells, _HIGHEST_AMONG_PEOPLE, 255)).astype(np.float32)
