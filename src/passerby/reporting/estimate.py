"""The true count, with its interval, from a random sample of crossings and one of video.

The true count is the automatic crossings that are real, plus those that were missed. What was reviewed is known. The
rest is drawn from its predictive distribution under Jeffreys priors: beta-binomial for the crossings, and
gamma-Poisson for the misses. Such intervals keep close to their stated coverage even when a sample shows no mistake.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

_DRAWS = 20_000


class Group(NamedTuple):
    """Automatic crossings that were all counted as the kind in question, or all as something else."""

    size: int
    judged: int
    belong: int
    """Of those judged, how many were real crossings by that kind."""
    unsure: int = 0
    """In the sample but not judged. They may not be like the others, so the interval allows for either answer."""


@dataclass(frozen=True, slots=True)
class CountError:
    """An automatic count beside the true one. An error of -0.04 is 4% too few; it is None if the truth may be 0."""

    counted: int
    estimate: float
    low: float
    high: float
    """The 95% interval of the true count."""

    @property
    def error(self) -> float | None:
        return self._against(self.estimate)

    @property
    def error_low(self) -> float | None:
        return self._against(self.high)

    @property
    def error_high(self) -> float | None:
        return self._against(self.low)

    def _against(self, truth: float) -> float | None:
        return self.counted / truth - 1 if truth else None


def count_error(counted: Group, others: Group, misses: Sequence[int], share: float) -> CountError:
    """`misses` are those found in each reviewed stretch, and `share` is how much of the video those stretches are."""
    rng = np.random.default_rng(0)
    found = sum(misses)
    # People come, and are missed, in groups, so that a miss can be less than one independent event. A sample with few
    # misses cannot show that, so the size of a group is reckoned as if it had also found one person and one pair.
    groups = np.array([*misses, 1, 2])
    together = (groups**2).sum() / groups.sum()
    unseen = max(1 / share - 1, 0.0)
    draws = found + together * rng.poisson(rng.gamma(found / together + 0.5, size=_DRAWS) * unseen)
    estimate = found * (1 + unseen)
    for (size, judged, belong, unsure), presumed in ((counted, 1.0), (others, 0.0)):
        draws += belong + rng.binomial(size - judged - unsure, rng.beta(belong + 0.5, judged - belong + 0.5, _DRAWS))
        estimate += size * (belong / judged if judged else presumed)
    low, high = np.quantile(draws, [0.025, 0.975], method="nearest").tolist()
    return CountError(counted.size, estimate, min(low, estimate), max(high + counted.unsure + others.unsure, estimate))
