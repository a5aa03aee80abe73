"""Train a Haar cascade for half of the body, each stage on the background that has fooled the stages before it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from passerby.boxes import Array
from passerby.detect.haar import SIDE, WINDOWS, Part, Stage, TrainedCascade
from passerby.errors import LabelError
from passerby.progress import Progress, silent
from passerby.training.boosting import FEATURES_A_DRAW, KEPT_NEGATIVES, KEPT_POSITIVES, boost, passing, sift
from passerby.training.stills import Still
from passerby.training.windows import Figure, backgrounds, figures, figures_to_learn, no_background

MOST_EXAMPLES, MOST_STAGES = 20_000, 40
_USUAL_POSITIVES = 1000, 5000
_STEP, _MOST_PIXELS_EACH, _MOST_PIXELS = 1.15, 100e3, 200e6
"""Of the pyramids of background: the largest level of a picture, and all that are held, at two bytes a pixel."""
_LEAST_NEGATIVES, _SOURCES = 50, 600
"""Training ends when fewer windows than the first fool it. They are drawn from at least the second many pictures."""


def train_haar(
    stills: Sequence[Still],
    *,
    label: str = "person",
    part: Part = "lower",
    positives: int | None = None,
    negatives: int = 2977,
    stages: int = 20,
    progress: Progress = silent,
) -> TrainedCascade:
    """A cascade of at most `stages`, with a report on the stills held back.

    The `positives` are the labelled boxes, then their mirror images, then jittered copies: by default four of each box.
    Each stage gets `negatives` windows. There are fewer stages if the background runs out of windows that fool them.
    """
    if part not in WINDOWS:
        raise LabelError(f"A cascade is for the upper or the lower part of the body, not {part!r}.")
    if not 1 <= stages <= MOST_STAGES:
        raise LabelError(f"A cascade can have from 1 to {MOST_STAGES} stages, not {stages}.")
    for name, count in (("positives", positives), ("negatives", negatives)):
        if count is not None and not _LEAST_NEGATIVES <= count <= MOST_EXAMPLES:
            raise LabelError(f"A cascade needs from {_LEAST_NEGATIVES} to {MOST_EXAMPLES:,} {name}, not {count}.")

    rng, training = np.random.default_rng(0), [still for still in stills if not still.held_back]
    found = figures_to_learn(training, label)
    positives = positives or int(np.clip(4 * len(found), *_USUAL_POSITIVES))
    wanted = _windows(found, part, positives, rng)
    if not len(wanted := wanted[passing(wanted, [])]):
        raise LabelError(f"The boxes labelled {label!r} have too little contrast to learn from; use clearer pictures.")
    pool = list(_pool(training, label, part, rng, progress))
    trained: list[Stage] = []
    while len(trained) < stages:
        progress("Training stages", len(trained), stages)
        if len(unwanted := _mistakes(pool, trained, negatives, rng)) < _LEAST_NEGATIVES:
            break
        trained.append(boost(wanted, unwanted, rng))
        wanted = wanted[passing(wanted, trained[-1:])]
    if not trained:
        raise no_background()
    progress("Training stages", stages, stages)

    options = {"label": label, "positives": positives, "negatives": negatives, "stages": stages}
    options |= {"features": FEATURES_A_DRAW, "kept_positives": KEPT_POSITIVES, "kept_negatives": KEPT_NEGATIVES}
    held_back = [still for still in stills if still.held_back]
    return TrainedCascade(part, trained, options, _report(trained, held_back, label, part, progress))


@dataclass(slots=True)
class _Background:
    picture: Array
    alive: Array
    """The windows, by top left corner, that passed the first `tried` stages."""
    tried: int = 0


def _windows(found: Sequence[Figure], part: Part, count: int, rng: np.random.Generator) -> Array:
    order = rng.permutation(len(found))
    turns = (divmod(index, len(found)) for index in range(count))
    views = [found[order[at]].seen(WINDOWS[part], turn % 2 == 1, rng if turn > 1 else None) for turn, at in turns]
    return np.array(views, np.uint8).reshape(-1, SIDE, SIDE)


def _pool(
    stills: Sequence[Still], label: str, part: Part, rng: np.random.Generator, progress: Progress
) -> Iterator[_Background]:
    """Every picture at every size; then mirrored, and so on while memory allows. Background has no right way up."""
    plain, pixels = [], 0
    for done, index in enumerate(rng.permutation(len(stills)), 1):
        if pixels < _MOST_PIXELS:
            levels = list(backgrounds(stills[index], label, WINDOWS[part], _STEP, 0, _MOST_PIXELS_EACH))
            plain += levels
            pixels += sum(picture.size for picture, _ in levels)
        progress("Reading the background", done, len(stills))
    for turn in range(int(np.clip(_MOST_PIXELS / max(pixels, 1), 1, 8))):
        for level in plain:
            picture, free = (np.rot90(side[:, ::-1] if turn % 2 else side, turn // 2).copy() for side in level)
            yield _Background(picture, free)


def _mistakes(pool: list[_Background], stages: Sequence[Stage], count: int, rng: np.random.Generator) -> Array:
    """Up to `count` windows of background that pass all the stages. The pool is sifted only as far as that takes."""
    each, enough = -(-count // _SOURCES), 0
    found: list[tuple[Array, Array]] = []
    for index in rng.permutation(len(pool)):
        entry = pool[index]
        sift(entry.picture, entry.alive, stages[entry.tried :])
        entry.tried = len(stages)
        if len(corners := np.argwhere(entry.alive)):
            found.append((entry.picture, rng.permutation(corners)[:count]))
            if (enough := enough + min(len(corners), each)) >= count:
                break
    pool[:] = [entry for entry in pool if entry.tried < len(stages) or entry.alive.any()]
    # One window from each picture, then a second from each, so that no single texture fills the sample.
    turns = np.concatenate([np.empty(0, int)] + [np.arange(len(corners)) for _, corners in found])
    sources = np.repeat(np.arange(len(found)), [len(corners) for _, corners in found])
    windows = []
    for index in np.argsort(turns, kind="stable")[:count]:
        picture, corners = found[sources[index]]
        y, x = corners[turns[index]]
        windows.append(picture[y : y + SIDE, x : x + SIDE])
    return np.array(windows, np.uint8)


def _report(
    stages: list[Stage], stills: Sequence[Still], label: str, part: Part, progress: Progress
) -> dict[str, float]:
    """Of single windows: those that lie exactly on someone, and all those of the background."""
    found = figures(stills, label)
    passed = passing(_windows(found, part, 2 * len(found), np.random.default_rng(0)), stages)
    windows = mistakes = 0
    for done, still in enumerate(stills, 1):
        for picture, free in backgrounds(still, label, WINDOWS[part], _STEP, 0, _MOST_PIXELS_EACH):
            windows += int(free.sum())
            sift(picture, free, stages)
            mistakes += int(free.sum())
        progress("Checking the pictures held back", done, len(stills))
    report: dict[str, float] = {"stages": len(stages), "stumps": sum(len(stage.votes) for stage in stages)}
    report |= {"pictures": len(stills), "labelled": len(found), "background_windows": windows}
    report |= {"recall": float(passed.mean())} if found else {}
    return report | ({"false_in_a_million": 1e6 * mistakes / windows} if windows else {})
