"""Train a SNoW detector from labelled pictures, bootstrapping its negatives from its own false detections."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np
from scipy.special import logit

from passerby.boxes import NOBODY, Array, Detections, centres, heights, iou, share_inside, widths
from passerby.detect.snow import BOX_HEIGHT, METHOD, Classifier, Scanner, first_level, merged
from passerby.detect.snow_scan import CODES, SIDE, SITES, smqt
from passerby.detect.trained import Trained
from passerby.errors import LabelError
from passerby.progress import Progress, silent
from passerby.scene.band import SCALE_STEP, WINDOW
from passerby.training import snow_winnow as winnow
from passerby.training.score import judge, score
from passerby.training.stills import Still
from passerby.video.frame import resize

ROUNDS = 5
LEAST_BOXES = 12
_LEAST_HEIGHT = 16
_POSITIVES, _FIRST_NEGATIVES, _MINED_A_ROUND = 3000, 4000, 2000
_PIXELS_A_SCAN = 20e6
"""Of the pictures that each round searches, and of those that the threshold is chosen on."""
_MOST_OVERLAP, _HIT = 0.25, 0.4
"""With a labelled box: of a negative window, and of a true detection when the threshold is chosen."""
_PART = SCALE_STEP**-1.5
_CONTEXT = 3.5
"""Pixels of a window on each side of the box that are learned from."""
_VALIDATING_EVERY = 6
_SPREAD, _LEAST_SCORE = 0.05, 0.15
"""The first is a share of the distance between the sums of a typical negative and a typical positive."""


@dataclass(frozen=True, slots=True)
class Picture:
    grey: Callable[[], Array]
    boxes: Array
    """What is to be detected."""
    others: Array
    """Boxes round things that are not, and so make good negatives."""
    unsure: Array


def train_snow(stills: Sequence[Still], *, label: str, progress: Progress = silent, rounds: int = ROUNDS) -> Trained:
    """`rounds` is how many times false detections are added to the negatives."""
    # The window is square, and must have room round a narrow figure even in a tight crop.
    boxes = np.concatenate([NOBODY, *(still.boxes_of(label) for still in stills)])
    pad = round(float(np.median(heights(boxes) * WINDOW / BOX_HEIGHT - widths(boxes))) / 2) if len(boxes) else 0
    pad = max(pad, 0)
    shift = np.array([pad, 0, pad, 0], np.float32)

    def picture(still: Still) -> Picture:
        wanted = np.array([name == label for name in still.labels], bool)
        small, boxes = heights(still.boxes) < _LEAST_HEIGHT, still.boxes + shift
        return Picture(
            lambda: cv2.copyMakeBorder(still.grey(), 0, 0, pad, pad, cv2.BORDER_REPLICATE),
            boxes[wanted & ~small],
            boxes[~wanted & ~small],
            np.concatenate([still.unsure + shift, boxes[wanted & small]]),
        )

    training, held_back = ([picture(still) for still in stills if still.held_back == held] for held in (False, True))
    return fit_snow(training, held_back, label=label, progress=progress, rounds=rounds)


def fit_snow(
    pictures: Sequence[Picture],
    held_back: Sequence[Picture],
    *,
    label: str,
    progress: Progress,
    rounds: int = ROUNDS,
    first: int | None = None,
) -> Trained:
    """Some of the `pictures` serve only to choose the threshold. The pyramid begins at level `first`."""
    rng, stage = np.random.default_rng(0), "Training SNoW"
    if (count := sum(len(picture.boxes) for picture in pictures)) < LEAST_BOXES:
        raise LabelError(
            f"SNoW needs at least {LEAST_BOXES} {label} boxes of {_LEAST_HEIGHT} px or more to train on, and there are "
            f"{count}; label some more."
        )
    training = sorted(pictures, key=lambda picture: not len(picture.boxes))
    validating = training[1::_VALIDATING_EVERY]
    del training[1::_VALIDATING_EVERY]
    boxes = np.concatenate([picture.boxes for picture in training])
    if first is None:
        first = min(first_level(np.quantile(heights(boxes), 0.1)), 0)
    aspect = float(np.median(widths(boxes) / heights(boxes)))

    progress(stage, 0, rounds + 3)
    positives, negatives = _first_examples(training, aspect, first, rng)
    for done in range(rounds + 1):
        progress(stage, done + 1, rounds + 3)
        classifier = _classifier(positives, negatives, aspect, rng)
        if done == rounds or not len(mined := _false_windows(classifier, _some(training, rng), first)):
            break
        negatives = np.concatenate([negatives, mined])
    progress(stage, rounds + 2, rounds + 3)
    classifier = _calibrated(classifier, _some(validating, rng), first)
    found = [_detect(classifier, picture.grey(), first) for picture in held_back]
    report = score(found, [picture.boxes for picture in held_back], [picture.unsure for picture in held_back])
    progress(stage, rounds + 3, rounds + 3)
    options = {"label": label, "rounds": rounds, "boxes": len(boxes), "negatives": len(negatives)}
    options |= {"gamma": winnow.GAMMA, "alpha": winnow.ALPHA, "beta": winnow.BETA}
    return Trained(METHOD, classifier.arrays(), options, report._asdict())


def _first_examples(
    pictures: Sequence[Picture], aspect: float, first: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Jittered and mirrored copies of the boxes; and other things, and windows at random."""
    copies = math.ceil(_POSITIVES / sum(len(picture.boxes) for picture in pictures))
    each = math.ceil(_FIRST_NEGATIVES / len(pictures))
    positives, negatives = [], []
    for picture in pictures:
        grey = picture.grey()
        positives += [_window(grey, box, rng) for box in picture.boxes for _ in range(copies)]
        least = min(WINDOW * SCALE_STEP**first, *grey.shape)
        sides = np.exp(rng.uniform(np.log(least), np.log(min(4 * least, *grey.shape)), (each, 1)))
        middles = sides / 2 + rng.random((each, 2)) * (grey.shape[::-1] - sides)
        halves = sides * [aspect, 1] * BOX_HEIGHT / WINDOW / 2
        boxes = np.concatenate([np.hstack([middles - halves, middles + halves]), picture.others[:each]])
        negatives += [_window(grey, box, rng) for box in boxes[_is_background(boxes, picture)]]
    if len(negatives) < LEAST_BOXES:
        raise LabelError("The boxes leave no background to learn from; add some pictures with nobody in them.")
    return np.array(positives), np.array(negatives)


def _window(grey: Array, box: Array, rng: np.random.Generator) -> Array:
    """The codes round a box, as far out of place and size as the scan's nearest window may be."""
    side = max(round(float(heights(box)) * WINDOW / BOX_HEIGHT * SCALE_STEP ** rng.uniform(-0.5, 0.5)), 1)
    x, y = np.clip(centres(box) - 0.5 + rng.uniform(-1, 1, 2) * side / WINDOW, 0, np.subtract(grey.shape[::-1], 1))
    window = resize(cv2.getRectSubPix(grey, (side, side), (x, y)), (WINDOW, WINDOW))
    return smqt(window[:, :: rng.choice([-1, 1])]).ravel()


def _is_background(boxes: Array, picture: Picture) -> Array:
    """A window on a mere part of someone is background too, or they would be found twice and measured too short."""
    near = (iou(boxes, picture.boxes) >= _MOST_OVERLAP) & (heights(boxes)[:, None] > _PART * heights(picture.boxes))
    unsure = (iou(boxes, picture.unsure) >= _MOST_OVERLAP) | (share_inside(boxes, picture.unsure) >= 0.5)
    return near.sum(axis=1) + unsure.sum(axis=1) == 0


def _classifier(positives: Array, negatives: Array, aspect: float, rng: np.random.Generator) -> Classifier:
    """For now, it passes whatever outscores all but the hardest of the negatives."""
    # Beside a narrow figure there is only background, so those sites get no weight.
    used = np.abs(np.arange(SITES) % SIDE + 0.5 - SIDE / 2) < aspect * BOX_HEIGHT / 2 + _CONTEXT
    weights = np.zeros((SITES, CODES), np.float32)
    weights[used] = winnow.winnow(positives.compress(used, axis=1), negatives.compress(used, axis=1), rng)
    cascade = winnow.split_up(weights, positives)
    own, other = (winnow.running_sums(cascade, windows)[:, -1] for windows in (positives, negatives))
    cascade.floors[-1] = np.quantile(other, 0.98)
    spread = _SPREAD * max(float(np.median(own) - np.median(other)), 1)
    # Scores far from the threshold round to 0 or 1, so it starts between the classes.
    return Classifier(cascade, aspect, float(np.median(own) + np.median(other)) / 2, spread)


def _some(pictures: Sequence[Picture], rng: np.random.Generator) -> list[Picture]:
    """As many as a scan's budget allows, at random, each read only once."""
    chosen, pixels = [], 0
    for index in rng.permutation(len(pictures)):
        grey = pictures[index].grey()
        chosen.append(replace(pictures[index], grey=grey.view))
        if (pixels := pixels + grey.size) > _PIXELS_A_SCAN:
            break
    return chosen


def _false_windows(classifier: Classifier, pictures: Sequence[Picture], first: int) -> Array:
    """The codes of the windows that score highest on the background, but only a few from each level of a picture."""
    found, each = [], math.ceil(_MINED_A_ROUND / len(pictures) / 2)
    for picture in pictures:
        grey = picture.grey()
        for level, resized, passed in Scanner(classifier, grey.shape[::-1], first).passes(grey):
            passed = passed[_is_background(classifier.boxes(passed, level), picture)]
            for x, y, total in passed[np.argsort(-passed[:, 2], kind="stable")[: 2 * each : 2]]:
                found.append((total, smqt(resized[y : y + WINDOW, x : x + WINDOW]).ravel()))
    found.sort(key=lambda window: -window[0])
    return np.array([codes for _, codes in found[:_MINED_A_ROUND]], np.uint16).reshape(-1, SITES)


def _calibrated(classifier: Classifier, pictures: Sequence[Picture], first: int) -> Classifier:
    """With the lowest threshold that gives the best F1 on these pictures, since unseen road users score lower."""
    found = [_detect(classifier, picture.grey(), first) for picture in pictures]
    truth = [picture.boxes for picture in pictures]
    scores, hits = judge(found, truth, [picture.unsure for picture in pictures], _HIT)
    threshold, floors = classifier.threshold, classifier.cascade.floors.copy()
    if hits.any():
        best = np.argmax(np.cumsum(hits) / (sum(map(len, truth)) + np.arange(1, len(hits) + 1)))
        sums = threshold + classifier.spread * logit(np.clip(scores.astype(np.float64), 1e-30, 1 - 1e-7))
        threshold = float(np.append(sums, floors[-1])[best + 1]) + 1
    floors[-1] = threshold + classifier.spread * logit(_LEAST_SCORE)
    return replace(classifier, cascade=replace(classifier.cascade, floors=floors), threshold=threshold)


def _detect(classifier: Classifier, grey: Array, first: int) -> Detections:
    return merged(Scanner(classifier, grey.shape[::-1], first)(grey))
