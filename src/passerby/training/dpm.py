"""Train a deformable part model by latent SVM, as Felzenszwalb, Girshick, McAllester and Ramanan (2010) do.

The schedule is shorter than theirs. Each relabelling is followed by two rounds of mining, each on the next pictures in
turn, and a picture gives only its hardest windows. Background is whatever misses the labelled boxes, so no pictures
need to be free of the object.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import cycle, islice

import numpy as np

from passerby.boxes import Array, areas, clip, heights, widths
from passerby.detect.dpm import Dpm
from passerby.detect.dpm_model import BIAS_FEATURE, CELL, DEPTH, Component, to_arrays
from passerby.detect.dpm_search import Fits, Mixture
from passerby.detect.trained import Trained
from passerby.errors import LabelError
from passerby.progress import Progress, silent
from passerby.training.dpm_examples import Example, Positive, negatives
from passerby.training.dpm_start import GROUPS, aspect_groups, facing_one_way, root_size, with_parts
from passerby.training.dpm_svm import Svm
from passerby.training.score import Score, score
from passerby.training.stills import Still
from passerby.video.frame import resize

_FEWEST_BOXES, _SHORTEST_SIDE = 12, 12
_MOST_PIXELS = 512 * 512
"""A larger picture is shrunk before it is searched, as far as the small boxes of the training set allow."""
_ROOT_ROUNDS, _PART_ROUNDS = (4, 1), (3, 3)
"""Relabellings in which each positive keeps to its aspect group, and then in which it takes the best component."""
_MININGS, _MOST_PASSES = 2, 2
_ROUND_PIXELS, _ROUND_NEGATIVES = 12_000_000, 3000
"""A round of mining ends at whichever comes first."""
_CONVERGED = 0.05
_RIDGE = 10.0
_THRESHOLD = -0.6
"""The SVM score that becomes 0.5. The paper's, which 95% of positives pass, sinks into the clutter as background is
added, and is too strict where a few examples are learned by heart."""
_LEAST_SCORE = 0.1


def train_dpm(stills: Sequence[Still], *, label: str = "wheelchair", progress: Progress = silent) -> Trained:
    """A detector of the boxes with this label, with its score on the pictures that are held back."""
    lesson = _Lesson([still for still in stills if not still.held_back], label, progress)
    components = lesson.finish(lesson.learn_parts(lesson.learn_roots()))
    trained = Trained("dpm", to_arrays(components), {"label": label})
    held_back = [still for still in stills if still.held_back]
    return replace(trained, report=lesson.examine(trained, held_back)._asdict()) if held_back else trained


class _Lesson:
    def __init__(self, stills: Sequence[Still], label: str, progress: Progress) -> None:
        self._stills, self._label, self._progress, self._rng = stills, label, progress, np.random.default_rng(0)
        self._queue = cycle(self._rng.permutation(len(stills)).tolist())
        boxes = np.concatenate([np.empty((0, 4)), *(_usable(still.boxes_of(label)) for still in stills)])
        _check_count(len(boxes), label)
        self._sizes = [root_size(boxes[aspect_groups(boxes) == group]) for group in range(GROUPS)]
        root_area = CELL**2 * float(np.prod(self._sizes, axis=1).mean())
        self._least_scale = float(np.sqrt(root_area / np.quantile(areas(boxes), 0.05)))
        self._positives: list[Positive] = []
        for number, still in enumerate(stills):
            progress("Reading pictures", number + 1, len(stills))
            if len(own := still.boxes_of(label)):
                picture = still.rgb()
                own = _usable(clip(own, (picture.shape[1], picture.shape[0])))
                self._positives += [Positive.cut(picture, box, root_area) for box in own]
        _check_count(len(self._positives), label)
        self._groups = aspect_groups(np.array([positive.box for positive in self._positives]))
        self._placed: list[tuple[Array, Fits]] = []

    def learn_roots(self) -> list[Component]:
        """From stretched boxes against random windows; then each mirrored pair on its own group; then all together."""
        blank = [Component.of(np.zeros((down, across, DEPTH), np.float32)) for across, down in self._sizes]
        svm = Svm(blank, len(self._positives))
        for group, size in enumerate(self._sizes):
            warped = np.stack([self._positives[index].warped(size) for index in np.flatnonzero(self._groups == group)])
            for features in facing_one_way(warped, self._rng):
                svm.positives.append(Example(group, np.append(features, np.float32(BIAS_FEATURE))))
        self._mine(svm, self._one_pass(), at_random=True)
        if not svm.negatives:
            raise LabelError(f"The pictures show nothing but the {self._label} boxes; add some with background.")
        svm.optimise()
        self._alternate(svm, "Training the roots", *_ROOT_ROUNDS)
        return svm.components

    def learn_parts(self, roots: Sequence[Component]) -> Svm:
        svm = Svm([with_parts(root, self._rng) for root in roots], len(self._positives))
        self._alternate(svm, "Training the parts", *_PART_ROUNDS)
        return svm

    def finish(self, svm: Svm) -> list[Component]:
        """Mine every picture until a pass adds little to the objective, then fit the box prediction."""
        for number in range(_MOST_PASSES):
            self._relabel(svm)
            waiting, added = self._one_pass(f"Mining all the pictures, pass {number + 1}"), 0.0
            while (rise := self._mine(svm, waiting)) is not None:
                added += rise
                svm.optimise()
            if added < _CONVERGED * svm.objective:
                break
        boxes, fits = np.array([box for box, _ in self._placed]), [fit for _, fit in self._placed]
        if not fits:
            raise LabelError(f"The {self._label} boxes are too long and thin for a DPM; check the labels.")
        components = [replace(each, bias=each.bias - _THRESHOLD / BIAS_FEATURE) for each in svm.components]
        return [_with_edges(each, index, Fits.joined(fits), boxes) for index, each in enumerate(components)]

    def examine(self, trained: Trained, stills: Sequence[Still]) -> Score:
        detector, found = Dpm(trained), []
        for still in stills:
            picture, scale = self._picture(still)
            seen = detector.find(picture, _LEAST_SCORE).detections
            found.append(replace(seen, boxes=seen.boxes / scale))
            self._progress("Testing", len(found), len(stills))
        return score(found, [still.boxes_of(self._label) for still in stills], [still.unsure for still in stills])

    def _picture(self, still: Still) -> tuple[Array, float]:
        picture = still.rgb()
        height, width, _ = picture.shape
        scale = min(max((_MOST_PIXELS / (width * height)) ** 0.5, self._least_scale), 1.0)
        return resize(picture, (max(round(width * scale), 1), max(round(height * scale), 1))), scale

    def _one_pass(self, stage: str = "") -> Iterator[int]:
        """The number of each picture once, going on from wherever mining last stopped."""
        for done, number in enumerate(islice(self._queue, len(self._stills))):
            if stage:
                self._progress(stage, done + 1, len(self._stills))
            yield number

    def _alternate(self, svm: Svm, stage: str, apart: int, together: int) -> None:
        for done in range(apart + together):
            self._progress(stage, done, apart + together)
            self._relabel(svm, own_group=done < apart)
            for _ in range(_MININGS):
                self._mine(svm, self._one_pass())
                svm.optimise()
        self._progress(stage, apart + together, apart + together)

    def _relabel(self, svm: Svm, own_group: bool = False) -> None:
        mixtures = [Mixture([each]) for each in svm.components] if own_group else [Mixture(svm.components)] * GROUPS
        svm.positives, self._placed = [], []
        for positive, group in zip(self._positives, self._groups.tolist(), strict=True):
            if found := positive.relabel(mixtures[group]):
                svm.positives.append(found[0]._replace(component=group) if own_group else found[0])
                self._placed.append((positive.box, found[1]))

    def _mine(self, svm: Svm, waiting: Iterator[int], at_random: bool = False) -> float | None:
        """Cache a round of negatives, and return what they add to the objective, or None if no picture was waiting."""
        mixture, found, pixels = Mixture(svm.components), [], 0
        for number in waiting:
            still = self._stills[number]
            picture, scale = self._picture(still)
            boxes, unsure = still.boxes_of(self._label) * scale, still.unsure * scale
            found += negatives(mixture, picture, boxes, unsure, number, self._rng if at_random else None)
            pixels += picture.shape[0] * picture.shape[1]
            if pixels >= _ROUND_PIXELS or len(found) >= _ROUND_NEGATIVES:
                break
        return svm.add(found) if pixels else None


def _with_edges(component: Component, index: int, fits: Fits, boxes: Array) -> Component:
    """Fit the box prediction of component `index` by least squares, from the `fits` of it on these labelled boxes."""
    own = fits.twins // 2 == index
    fits, boxes = fits[own], boxes[own]
    moves = (boxes - fits.roots) / np.tile(fits.roots[:, 2:] - fits.roots[:, :2], 2)
    shifts, flipped = fits.shifts.copy(), fits.twins % 2 == 1
    shifts[flipped, :, 0] *= -1
    moves[flipped] = moves[flipped][:, [2, 1, 0, 3]] * (-1, 1, -1, 1)
    inputs = np.column_stack([shifts.reshape(len(fits), component.anchors.size), np.ones(len(fits))])
    edges = np.linalg.solve(inputs.T @ inputs + _RIDGE * np.eye(inputs.shape[1]), inputs.T @ moves)
    return replace(component, edges=edges.astype(np.float32))


def _usable(boxes: Array) -> Array:
    return boxes[np.minimum(widths(boxes), heights(boxes)) >= _SHORTEST_SIDE]


def _check_count(count: int, label: str) -> None:
    if count < _FEWEST_BOXES:
        raise LabelError(
            f"Only {count} {label} boxes for training are at least {_SHORTEST_SIDE} px on each side; "
            f"a DPM needs {_FEWEST_BOXES} or more, and does well with hundreds."
        )
