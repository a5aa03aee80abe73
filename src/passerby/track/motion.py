"""Where a hidden road user should be. Distances are in body heights, so the numbers serve any resolution."""

from typing import Protocol

import numpy as np

from passerby.boxes import Array, centres, heights

_JITTER, _FIRST_SPEED = 0.06, 1.0
"""Standard deviations of the centre of a detector's box, and of a speed of which nothing is known."""
ROLLING, WALKING = (0.3, 0.1), (0.4, 0.3)
"""Standard deviations of the change of velocity in a second: along the way, and across it."""
_HEADING_SPEED = 0.15
"""Below about this speed the heading is unknown."""


class Motion(Protocol):
    @property
    def velocity(self) -> Array:
        """Pixels a second."""

    def predict(self, time: float) -> tuple[Array, Array]:
        """Move on to `time`. Returns the centre, and its covariance."""

    def correct(self, centre: Array, doubt: float) -> Array:
        """Take in a centre that was measured to within `doubt` body heights. Returns the best estimate."""


class Inertia:
    """A Kalman filter for someone who changes speed more readily than course, as a wheelchair cannot step aside.

    It starts from the `boxes` that were seen at `times`.
    """

    def __init__(self, times: Array, boxes: Array, agility: tuple[float, float] = ROLLING) -> None:
        self._height, self._time = float(np.median(heights(boxes))), float(times[0])
        self._along, self._across = np.square(np.multiply(agility, self._height))
        self._state = np.concatenate([centres(boxes[0]), (0, 0)])
        self._covariance = np.diag(np.repeat([_JITTER, _FIRST_SPEED], 2) * self._height) ** 2
        for time, centre in zip(times[1:], centres(boxes[1:]), strict=True):
            self.predict(time)
            self.correct(centre)

    @property
    def velocity(self) -> Array:
        return self._state[2:]

    def predict(self, time: float) -> tuple[Array, Array]:
        seconds, self._time = time - self._time, time
        heading = self.velocity / np.sqrt(self.velocity @ self.velocity + (_HEADING_SPEED * self._height) ** 2)
        push = self._across * np.eye(2) + (self._along - self._across) * np.outer(heading, heading)
        spread = np.array([[seconds**3 / 3, seconds**2 / 2], [seconds**2 / 2, seconds]])
        step = np.eye(4) + seconds * np.eye(4, k=2)
        self._state = step @ self._state
        self._covariance = step @ self._covariance @ step.T + (spread[:, None, :, None] * push[:, None]).reshape(4, 4)
        return self._state[:2], self._covariance[:2, :2]

    def correct(self, centre: Array, doubt: float = _JITTER) -> Array:
        gain = self._covariance[:, :2] @ np.linalg.inv(
            self._covariance[:2, :2] + (doubt * self._height) ** 2 * np.eye(2)
        )
        self._state = self._state + gain @ (centre - self._state[:2])
        self._covariance = self._covariance - gain @ self._covariance[:2]
        return self._state[:2]
