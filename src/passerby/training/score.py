"""How well a detector does on the pictures that were held back, by the rules of PASCAL VOC."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from passerby.boxes import CONFIDENT, NOBODY, Array, Detections, iou, share_inside


class Score(NamedTuple):
    """`_asdict()` makes it the report of a `Trained`."""

    pictures: int
    labelled: int
    average_precision: float
    precision: float
    recall: float
    """This and `precision` are of the confident detections."""


def score(
    found: Sequence[Detections], truth: Sequence[Array], unsure: Sequence[Array] = (), overlap: float = 0.5
) -> Score:
    """Each sequence has an entry for every picture. The detections come after suppression."""
    scores, hits = judge(found, truth, unsure, overlap)
    labelled, confident = sum(map(len, truth)), hits[scores >= CONFIDENT]
    right = int(confident.sum())
    return Score(
        len(truth),
        labelled,
        average_precision(hits, labelled),
        right / max(len(confident), 1),
        right / max(labelled, 1),
    )


def judge(
    found: Sequence[Detections], truth: Sequence[Array], unsure: Sequence[Array] = (), overlap: float = 0.5
) -> tuple[Array, Array]:
    """All the detections' scores, best first, and which are hits. Misses that lie in an unsure box are left out."""
    scores, hits = [np.empty(0, np.float32)], [np.empty(0, bool)]
    for seen, boxes, doubtful in zip(found, truth, unsure or [NOBODY] * len(truth), strict=True):
        seen = seen[np.argsort(-seen.scores, kind="stable")]
        fits, hit = iou(seen.boxes, boxes), np.zeros(len(seen), bool)
        for index in range(len(seen) if len(boxes) else 0):
            if fits[index].max() >= overlap:
                hit[index], fits[:, fits[index].argmax()] = True, 0
        counts = hit | (share_inside(seen.boxes, doubtful) < 0.5).all(axis=1)
        scores.append(seen.scores[counts])
        hits.append(hit[counts])
    order = np.argsort(-np.concatenate(scores), kind="stable")
    return np.concatenate(scores)[order], np.concatenate(hits)[order]


def average_precision(hits: Array, labelled: int) -> float:
    """The area under the interpolated curve of precision against recall. `hits` are in order of score, best first."""
    precision = np.cumsum(hits) / np.arange(1, len(hits) + 1)
    return float(np.maximum.accumulate(precision[::-1])[::-1][hits].sum() / max(labelled, 1))
