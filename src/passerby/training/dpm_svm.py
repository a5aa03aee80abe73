"""The convex half of a latent SVM: the best weights for fixed positives and a cache of hard negatives.

It minimises ½·max‖w‖² + C·Σ max(0, 1 − y·score), where the maximum is over the components.
"""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import Bounds, minimize
from scipy.special import logsumexp, softmax

from passerby.boxes import Array
from passerby.detect.dpm_model import Component
from passerby.training.dpm_examples import Example

_C, _FEW = 0.001, 700
"""The paper's C suits hundreds of positives. With fewer than `_FEW` it grows in proportion, or nothing is learned."""
_POSITIVE_WEIGHT = 2.0
"""A positive stands for its mirror image too, which the twin would score the same."""
_SPRING_PENALTY, _WEAKEST_SPRING = 10.0, 0.001
_SHARPNESS, _ROUNDING = 100.0, 0.1
"""L-BFGS needs a smooth objective, so the maximum is a soft one, and the hinge's corner is rounded over this width."""
_MOST_KEPT = 6000
"""Negatives stay in the cache until harder ones need their room, because the next relabelling may make them hard."""
_MOST_STEPS = 150


class Svm:
    def __init__(self, components: Sequence[Component], positives: int) -> None:
        self.components, self.c = list(components), _C * max(_FEW / positives, 1)
        self.positives: list[Example] = []
        self.negatives: list[Example] = []
        self.objective = np.inf

    def scores(self, examples: Sequence[Example]) -> Array:
        weights = [component.weights for component in self.components]
        return np.array([example.features @ weights[example.component] for example in examples])

    def add(self, negatives: Sequence[Example]) -> float:
        """Cache more negatives, and say how much they raise the objective."""
        before = self._negative_loss()
        self.negatives += negatives
        return self._negative_loss() - before

    def optimise(self) -> None:
        """Fit the weights, then evict the easiest negatives."""
        problem = _Problem(self)
        best = minimize(
            problem,
            problem.start,
            jac=True,
            method="L-BFGS-B",
            bounds=problem.bounds,
            options={"maxiter": _MOST_STEPS, "ftol": 1e-5},
        )
        self.components = [old.with_weights(w) for old, w in zip(self.components, problem.weights(best.x), strict=True)]
        self.objective = float(best.fun)
        scores = self.scores(self.negatives)
        distinct = dict(zip(zip(_windows(self.negatives), scores, strict=True), range(len(scores)), strict=True))
        hardest = sorted(distinct.values(), key=lambda index: -scores[index])[:_MOST_KEPT]
        self.negatives = [self.negatives[index] for index in hardest]

    def _negative_loss(self) -> float:
        worst = np.zeros(len(self.negatives))
        np.maximum.at(worst, _windows(self.negatives), 1 + self.scores(self.negatives))
        return self.c * float(worst.sum())


def _windows(examples: Sequence[Example]) -> Array:
    """The same number for all the examples of a window."""
    numbers: dict[tuple[int, ...], int] = {}
    return np.array([numbers.setdefault(example.window, len(numbers)) for example in examples], np.int64)


class _Problem:
    """The objective and its gradient, in variables that make it well conditioned.

    Springs are rescaled so that all weights bear one penalty. The bias bears none, so features can be centred.
    """

    def __init__(self, svm: Svm) -> None:
        components, positives, negatives = svm.components, svm.positives, svm.negatives
        examples = positives + negatives
        self._signs = np.repeat([1.0, -1.0], [len(positives), len(negatives)])
        self._costs = svm.c * np.where(self._signs > 0, _POSITIVE_WEIGHT, 1)
        self._windows = np.concatenate([np.arange(len(positives)), len(positives) + _windows(negatives)])
        owners = np.array([example.component for example in examples])
        self._rows = [np.flatnonzero(owners == index) for index in range(len(components))]
        self._blocks, self._scales, self._means, starts, floors = [], [], [], [], []
        for component, rows in zip(components, self._rows, strict=True):
            start, springs = component.weights, np.s_[-1 - component.springs.size : -1]
            scale, floor = np.ones_like(start), np.full(len(start), -np.inf)
            scale[springs], scale[-1], floor[springs][::2] = _SPRING_PENALTY**-0.5, 0.1, _WEAKEST_SPRING
            block = np.array([examples[row].features for row in rows], np.float32).reshape(len(rows), len(start))
            mean = block.sum(axis=0) / block[:, -1].sum() if len(rows) else np.zeros_like(start)
            start[-1] += start[:-1] @ mean[:-1]
            self._blocks.append(block)
            self._scales.append(scale)
            self._means.append(mean[:-1])
            starts.append(start / scale)
            floors.append(floor / scale)
        self._ends = np.cumsum([len(start) for start in starts])[:-1]
        self.start, self.bounds = np.concatenate(starts, dtype=np.float64), Bounds(np.concatenate(floors), np.inf)

    def weights(self, variables: Array) -> list[Array]:
        found = [(own * scale) for own, scale in zip(np.split(variables, self._ends), self._scales, strict=True)]
        for weights, mean in zip(found, self._means, strict=True):
            weights[-1] -= weights[:-1] @ mean
        return [weights.astype(np.float32) for weights in found]

    def __call__(self, variables: Array) -> tuple[float, Array]:
        scores = np.empty(len(self._signs))
        for rows, block, weights in zip(self._rows, self._blocks, self.weights(variables), strict=True):
            scores[rows] = block @ weights
        slack, worst = 1 + _ROUNDING / 2 - self._signs * scores, np.zeros(len(scores))
        np.maximum.at(worst, self._windows, slack)
        counts = slack == worst[self._windows]
        costs = self._costs * counts / np.maximum(np.bincount(self._windows, counts), 1)[self._windows]
        slopes = np.clip(slack / _ROUNDING, 0, 1)
        loss, pulls = costs @ (slopes * (slack - slopes * _ROUNDING / 2)), -self._signs * costs * slopes
        owns = np.split(variables, self._ends)
        norms = np.array([_SHARPNESS * own[:-1] @ own[:-1] / 2 for own in owns])
        gradients = []
        for index, share in enumerate(softmax(norms)):
            gradient = pulls[self._rows[index]].astype(np.float32) @ self._blocks[index]
            gradient[:-1] -= gradient[-1] * self._means[index]
            gradients.append(gradient * self._scales[index] + share * np.append(owns[index][:-1], 0))
        return float(logsumexp(norms) / _SHARPNESS + loss), np.concatenate(gradients)
