"""Follow one road user by their parts, of which some may be hidden.

From Tanikawa, Kawanishi, Deguchi, Ide, Murase and Kawai (2017), "Wheelchair-user Detection Combined with Parts-based
Tracking". docs/occlusion.md says how the paper is read, and what the pooled score changes.
"""

import numpy as np

from passerby.boxes import Array, centres
from passerby.track.kcf import Filters, peak_to_sidelobe, peaks, standardised
from passerby.track.motion import Motion
from passerby.video.frame import Frame

LEAST_DETECTIONS, LONGEST_SECONDS, BLIND_SECONDS = 3, 20 / 6, 15 / 6
"""The paper's counters: detections before anyone is followed, the longest run, and the longest with no part in view."""
LEAST_RATIO = 14.0
"""The peak-to-sidelobe ratio above which a part is taken to be in view."""
_SPREAD = 4.0
_CHANCE, _LEAST_SCORE = 3.0, 6.0
"""In deviations of the sidelobe: what a part must pass to vote, and the votes that move a body."""
_PRIOR_WEIGHT, _DOUBT = 0.5, 0.03
_GRID = np.array([(x, y, x + 1, y + 1) for y in range(3) for x in range(2)]) / (2, 3, 2, 3)


def split(box: Array) -> Array:
    """Six parts for a box whose detector gives none: two across and three down."""
    return np.tile(box[:2], 2) + _GRID * np.tile(box[2:] - box[:2], 2)


class LooseParts:
    """The published form: parts in view go to their own peaks, and the score map places the others.

    `parts` are boxes of one size in `frame`, where `motion` stands. Of that, only the first velocity is used.
    """

    def __init__(self, frame: Frame, box: Array, parts: Array, motion: Motion) -> None:
        self._time, self._sides, self._centres = frame.time, parts[0, 2:] - parts[0, :2], centres(parts)
        self._velocities = np.tile(motion.velocity, (len(parts), 1))
        self._filters = Filters(frame.y, self._centres, self._sides)
        self.in_view = np.ones(len(parts), bool)

    def follow(self, frame: Frame) -> Array:
        """The box in a later frame."""
        responses, before, seconds = (
            self._filters.respond(frame.y, self._centres),
            self._centres,
            frame.time - self._time,
        )
        ratios, expected = peak_to_sidelobe(responses), self.expected(frame.time)
        seen = self.in_view = ratios > LEAST_RATIO
        now = np.where(seen[:, None], before + peaks(responses) * self._filters.step, expected)
        for part in np.flatnonzero(~seen) if seen.any() else ():
            now[part] = best_on_score_map(
                before[part] + (now - before)[seen], ratios[seen], expected[part], self._sides
            )
        self._filters.learn(frame.y, now, seen)
        self._time, self._centres, self._velocities = frame.time, now, (now - before) / seconds
        return np.concatenate([now.min(axis=0) - self._sides / 2, now.max(axis=0) + self._sides / 2])

    def expected(self, time: float) -> Array:
        """Where each part will be if it repeats its last step: equation 9."""
        return self._centres + self._velocities * (time - self._time)


def best_on_score_map(means: Array, ratios: Array, expected: Array, sides: Array) -> Array:
    """Where a hidden part is: the paper's equations 3 to 8.

    Each part in view votes for one of `means`, the more sharply the greater its share of the `ratios`, and the hidden
    part's own motion votes for `expected`.
    """
    means = np.vstack([means, expected])
    deviations = np.maximum(sides / _SPREAD * np.append(1 - ratios / ratios.sum(), 1)[:, None], 1)
    axes = [np.arange(low, high + 1) for low, high in zip(means.min(axis=0), means.max(axis=0), strict=True)]
    across, down = (
        np.exp(-(((axis - means[:, [n]]) / deviations[:, [n]]) ** 2) / 2) / deviations[:, [n]]
        for n, axis in enumerate(axes)
    )
    row, column = divmod(int((down.T @ across).argmax()), len(axes[0]))
    return np.array([axes[0][column], axes[1][row]])


class PooledParts:
    """The parts keep their places on the body, and their responses are pooled into one score for where it is.

    A part that is dragged off by a passer-by, or held by the ground, is outvoted. Nothing is learned after the first
    picture, so neither is the passer-by.
    """

    def __init__(self, frame: Frame, box: Array, parts: Array, motion: Motion) -> None:
        self._motion, self._layout, self._box = motion, centres(parts) - centres(box), box - np.tile(centres(box), 2)
        self._filters = Filters(frame.y, centres(parts), parts[0, 2:] - parts[0, :2])
        self.in_view = np.ones(len(parts), bool)

    def follow(self, frame: Frame) -> Array:
        """The box in a later frame."""
        centre, covariance = self._motion.predict(frame.time)
        ratios = standardised(self._filters.respond(frame.y, centre + self._layout))
        step, cells = self._filters.step, ratios.shape[1]
        shifts = (np.indices((cells, cells))[::-1].T.swapaxes(0, 1) - cells // 2) * step
        surprise = np.vecdot(shifts @ np.linalg.inv(covariance + np.diag(step**2) / 2), shifts) / 2
        support = np.maximum(ratios - _CHANCE, 0).sum(axis=0)
        score = support - _PRIOR_WEIGHT * surprise
        best = np.unravel_index(score.argmax(), score.shape)
        self.in_view = ratios[:, *best] > LEAST_RATIO
        if score[best] > _LEAST_SCORE:
            centre = self._motion.correct(centre + peaks(score[None])[0] * step, _DOUBT)
        return self._box + np.tile(centre, 2)
