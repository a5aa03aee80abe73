"""Train the head that tells wheelchair users from everyone else."""

from collections.abc import Iterable, Iterator, Sequence
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from passerby.boxes import Array, heights
from passerby.detect.trained import Trained
from passerby.detect.wheelchairs import FEATURES, METHOD, Wheelchairs, shipped_head
from passerby.errors import LabelError
from passerby.progress import Progress
from passerby.training.stills import Still
from passerby.video.frame import resize

_LEAST_HEIGHT, _SEEN_HEIGHTS = 24, (36, 120)
"""Pixels: of a box worth learning from, and of people in ordinary footage."""
_ROUGH = 4
_COPIES = {True: _ROUGH, False: 1}
"""Roughened copies of a wheelchair user, and of the many others. Either way they weigh `_ROUGH` clean ones in all."""
_PENALTY = 0.1
_LEAST_EXAMPLES = 5


class Example(NamedTuple):
    picture: Array
    box: Array
    seated: bool
    """Whether the box holds a wheelchair user."""
    held_back: bool


def examples_in(stills: Iterable[Still], label: str) -> Iterator[Example]:
    """Boxes with this label are wheelchair users. Those with any other are what must not be taken for one."""
    for still in stills:
        if len(still.boxes):
            picture = still.rgb()
            for box, name in zip(still.boxes, still.labels, strict=True):
                yield Example(picture, box, name == label, still.held_back)


def train_kinds(
    examples: Iterable[Example], count: int, *, progress: Progress, weights: Path | None = None, afresh: bool = False
) -> Trained:
    """The shipped head, moved only as far as about `count` examples call for; or with `afresh`, a new one."""
    describe, rng = Wheelchairs(weights).features, np.random.default_rng(0)
    rows: list[tuple[Array, bool, bool, float]] = []
    used = 0
    for done, example in enumerate(examples, 1):
        if heights(example.box) >= _LEAST_HEIGHT:
            used += not example.held_back
            copies = [roughened(example, rng) for _ in range(0 if example.held_back else _COPIES[example.seated])]
            rows.append((describe(*reduced(example, _SEEN_HEIGHTS[1])), *example[2:], 1))
            rows += [(describe(*view), *example[2:], _ROUGH / len(copies)) for view in copies]
        progress("Describing the examples", done, max(count, done))
    if used < _LEAST_EXAMPLES:
        raise LabelError(
            f"There are only {used} boxes of {_LEAST_HEIGHT} px or more to learn from; label or review some more."
        )
    features, seated, held_back, shares = map(np.array, zip(*rows, strict=True))
    start = np.zeros(FEATURES + 1) if afresh else shipped_head().arrays["weights"]
    # The shipped head stands for thousands of examples, and a few new ones must not outweigh them.
    penalty = _PENALTY * max(1, 0 if afresh else 500 / used)
    anchors = np.empty((0, FEATURES)) if afresh else _anchors()
    head = fit(features[~held_back], seated[~held_back], shares[~held_back], start, penalty, anchors)
    report = _report(features[held_back], seated[held_back], head)
    if not afresh:
        report |= {
            f"{name} before": value for name, value in _report(features[held_back], seated[held_back], start).items()
        }
    return Trained(METHOD, {"weights": head}, {"examples": used, "afresh": afresh, "penalty": penalty}, report)


def _anchors() -> Array:
    """The features of typical wheelchair users and others, from scripts/wheelchair_anchors.py.

    Without them, examples of one sort alone, as a review usually gives, would drag everyone's odds the same way.
    """
    return Trained.from_bytes((files(__package__) / "anchors.safetensors").read_bytes()).arrays["features"]


def fit(features: Array, seated: Array, shares: Array, start: Array, penalty: float, anchors: Array) -> Array:
    """Weighted logistic regression, drawn towards `start` and towards its odds for the `anchors`.

    The last weight is the bias.
    """
    inputs, held = (np.column_stack([rows, np.ones(len(rows))]).astype(np.float32) for rows in (features, anchors))
    shares = shares / shares.sum()

    def loss(weights: Array) -> tuple[float, Array]:
        odds, step = inputs @ weights.astype(np.float32), weights - start
        pull = penalty * step + held.T @ (held @ step) / max(len(held), 1)
        value = shares @ (np.logaddexp(0, odds) - seated * odds) + pull @ step / 2
        return value, inputs.T @ (shares * (expit(odds) - seated)).astype(np.float32) + pull

    return minimize(loss, start.astype(np.float64), jac=True, method="L-BFGS-B").x.astype(np.float32)


def reduced(example: Example, height: float) -> tuple[Array, Array]:
    """The picture and the box, shrunk until the box is at most this tall."""
    rows, columns = example.picture.shape[:2]
    gain = min(height / heights(example.box), 1)
    size = max(round(columns * gain), 1), max(round(rows * gain), 1)
    return resize(example.picture, size), example.box * np.tile(np.divide(size, (columns, rows)), 2)


def roughened(example: Example, rng: np.random.Generator) -> tuple[Array, Array]:
    """As a surveillance camera and a detector might give it: small, soft, compressed, and loosely boxed."""
    picture, box = reduced(example, np.exp(rng.uniform(*np.log(_SEEN_HEIGHTS))))
    # Adverts show chairs on pure white, which must not become the sign of one.
    clutter = resize(
        rng.integers(50, 200, (9, 9, 1), np.uint8) + rng.integers(0, 30, (9, 9, 3), np.uint8), picture.shape[1::-1]
    )
    picture = np.where(picture.min(axis=2, keepdims=True) > 240, clutter, picture)
    if rng.random() < 0.5:
        picture, box = (
            picture[:, ::-1],
            np.array([picture.shape[1] - box[2], box[1], picture.shape[1] - box[0], box[3]]),
        )
    grey = picture.mean(axis=2, keepdims=True)
    picture = (grey + (picture - grey) * rng.choice([0, 0.5, 0.8, 1, 1])) * rng.uniform(0.6, 1.1) + rng.uniform(0, 25)
    picture = cv2.GaussianBlur(np.clip(picture, 0, 255).astype(np.uint8), (0, 0), rng.uniform(0.3, 0.9))
    stored = cv2.imencode(".jpg", picture, (cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(40, 90))))[1]
    box = box + rng.normal(0, 0.04, 4) * heights(box)
    if example.seated:  # A detector's box often holds the rider alone.
        box += rng.random() * np.array([0.07, 0, -0.07, -0.27]) * np.tile(box[2:] - box[:2], 2)
    return np.asarray(cv2.imdecode(stored, cv2.IMREAD_COLOR)), box


def _report(features: Array, seated: Array, head: Array) -> dict[str, float]:
    flagged = features.reshape(-1, FEATURES) @ head[:-1] + head[-1] > 0
    shares: Sequence[tuple[str, Array]] = ("recall", flagged[seated]), ("others flagged", flagged[~seated])
    return {name: float(which.mean()) for name, which in shares if len(which)}
