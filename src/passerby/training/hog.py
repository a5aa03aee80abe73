"""Train HOG's linear SVM as Dalal and Triggs did: on random negatives first, and again with its own mistakes."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from sklearn.svm import LinearSVC

from passerby.boxes import NOBODY, Array, heights
from passerby.detect.hog import CELL, METHOD, SHAPE, WINDOW, Hog, blocks
from passerby.detect.suppress import suppress
from passerby.detect.sweep import STEP
from passerby.detect.trained import Trained
from passerby.progress import Progress, silent
from passerby.training.score import score
from passerby.training.stills import Still
from passerby.training.windows import Figure, backgrounds, figures_to_learn, no_background
from passerby.video.frame import resize

_PENALTY, _RANDOM_EACH = 0.01, 10
"""The SVM's C, and the random negatives from each picture."""
_MOST_FIGURES, _MOST_RANDOM, _MOST_HARD = 2000, 5000, 4000
"""These bound the memory, at about 100 kB an example."""
_STEP, _FIRST_LEVEL, _MOST_PIXELS = 1.2, -4, 1e6
"""The pyramid of a background begins enlarged, as footage of small people is."""
_MARGIN = 3 * CELL
"""Without streaks of repeated edge among the negatives, those beside positives would come to mean a person."""
_SMALL = 28, 56
"""The window's size in footage of distant people."""


def train_hog(stills: Sequence[Still], *, label: str = "person", progress: Progress = silent) -> Trained:
    """Weights in the order of OpenCV's `HOGDescriptor.setSVMDetector`, with a report on the stills held back."""
    rng, training = np.random.default_rng(0), [still for still in stills if not still.held_back]
    progress("Describing the examples", 0, 1)
    found = figures_to_learn(training, label)
    found = [found[index] for index in rng.permutation(len(found))[:_MOST_FIGURES]]
    positives = [blocks(picture).ravel() for figure in found for picture in _views(figure, rng)]
    progress("Describing the examples", 1, 1)
    if not (negatives := _random_negatives(training, label, rng, progress)):
        raise no_background()

    slimness = np.array([np.median([figure.slimness for figure in found])], np.float32)
    first = Trained(METHOD, {"weights": _fit(positives, negatives, "Fitting", progress), "slimness": slimness})
    hard = _hard_negatives(Hog(first), training, label, progress)
    arrays = first.arrays | {"weights": _fit(positives, negatives + hard, "Fitting again", progress)}
    options = {"label": label, "positives": len(positives), "negatives": len(negatives), "hard_negatives": len(hard)}
    model = Trained(METHOD, arrays, options | {"penalty": _PENALTY})
    return replace(model, report=report(Hog(model), [still for still in stills if still.held_back], label, progress))


def report(hog: Hog, stills: Sequence[Still], label: str, progress: Progress = silent) -> dict[str, float]:
    """The score of a full scan, down to the smallest box or to half the window's size."""
    truth = [still.boxes_of(label) for still in stills]
    found = []
    least = max(heights(np.concatenate([NOBODY, *truth])).min(initial=WINDOW.height) / STEP, WINDOW.height / 2)
    for done, still in enumerate(stills, 1):
        found.append(suppress(hog.scan(still.grey(), least, -1), covered=0.6))
        progress("Checking the pictures held back", done, len(stills))
    return score(found, truth, [still.unsure for still in stills])._asdict()


def _views(figure: Figure, rng: np.random.Generator) -> list[Array]:
    """Both ways round, and once blurred by enlarging: otherwise only negatives would be, and blur would mean nobody."""
    small = resize(figure.seen(WINDOW, rng.random() < 0.5, rng), _SMALL)
    return [figure.seen(WINDOW), figure.seen(WINDOW, True), resize(small, WINDOW.size)]


def _levels(still: Still, label: str) -> Iterator[tuple[Array, Array]]:
    """Pictures, and which of their windows are background, shape (across, down)."""
    for picture, free in backgrounds(still, label, WINDOW, _STEP, _FIRST_LEVEL, _MOST_PIXELS, _MARGIN):
        yield picture, free[::CELL, ::CELL].T


def _random_negatives(stills: Sequence[Still], label: str, rng: np.random.Generator, progress: Progress) -> list[Array]:
    found: list[Array] = []
    for done, index in enumerate(rng.permutation(len(stills)), 1):
        if len(found) < _MOST_RANDOM:
            usable = [(picture, np.argwhere(free)) for picture, free in _levels(stills[index], label) if free.any()]
            for level in rng.integers(len(usable), size=_RANDOM_EACH) if usable else ():
                picture, corners = usable[level]
                x, y = CELL * rng.choice(corners)
                found.append(blocks(picture[y : y + WINDOW.size[1], x : x + WINDOW.size[0]]).ravel())
        progress("Describing the background", done, len(stills))
    return found


def _hard_negatives(hog: Hog, stills: Sequence[Still], label: str, progress: Progress) -> list[Array]:
    """The windows of background that score highest, of those inside the SVM's margin."""
    found: list[tuple[float, Array]] = []
    least = -1.0
    for done, still in enumerate(stills, 1):
        for picture, free in _levels(still, label):
            grid = blocks(picture)
            margins = hog.margins(grid)
            for x, y in np.argwhere(free & (margins > least)):
                found.append((margins[x, y], grid[x : x + SHAPE[0], y : y + SHAPE[1]].flatten()))
            if len(found) > 2 * _MOST_HARD:
                found = _hardest(found)
                least = found[-1][0]
        progress("Finding hard negatives", done, len(stills))
    return [values for _, values in _hardest(found)]


def _hardest(found: list[tuple[float, Array]]) -> list[tuple[float, Array]]:
    return sorted(found, key=lambda entry: -entry[0])[:_MOST_HARD]


def _fit(positives: list[Array], negatives: list[Array], stage: str, progress: Progress) -> Array:
    """The weights, and then the bias."""
    progress(stage, 0, 1)
    examples = np.array(positives + negatives, np.float64)
    # The solver penalises the bias like any weight, so the examples are centred to need little of it.
    mean = examples.mean(axis=0)
    examples -= mean
    svm = LinearSVC(C=_PENALTY, loss="hinge", tol=0.05, intercept_scaling=10, random_state=0)
    weights = svm.fit(examples, np.arange(len(examples)) < len(positives)).coef_[0]
    progress(stage, 1, 1)
    return np.append(weights, svm.intercept_[0] - weights @ mean).astype(np.float32)
