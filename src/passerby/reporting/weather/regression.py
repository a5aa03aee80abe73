"""A Poisson regression whose intervals hold when counts are overdispersed and neighbouring hours are alike."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg, sparse, special
from sklearn.linear_model import PoissonRegressor

from passerby.boxes import Array

_RIDGE = 1e-3
"""Just enough to settle controls that overlap, or that have only zero counts."""


@dataclass(frozen=True, slots=True)
class Regression:
    """The coefficients of the terms, and what their uncertainty is made from."""

    coefficients: Array
    moves: Array
    """How the coefficients move when each block is left out, shape (blocks, terms)."""
    shares: Array
    """Each block's part of the covariance that pure Poisson counts would give, shape (blocks, terms, terms)."""
    floor: Array
    """All of that covariance, which is vast for a term that the controls already explain."""

    def estimate(self, weights: Array) -> tuple[float, float]:
        """A weighted sum of coefficients, and half the width of its 95% interval."""
        variance = max(((self.moves @ weights) ** 2).sum(), weights @ self.floor @ weights)
        # Satterthwaite's degrees of freedom: few, where a few blocks carry the estimate.
        shares = self.shares @ weights @ weights
        freedom = max(shares.sum() ** 2 / max((shares**2).sum(), 1e-300) - 1, 1)
        return float(self.coefficients @ weights), float(special.stdtrit(freedom, 0.975) * np.sqrt(variance))


def regress(terms: Array, controls: sparse.csr_array, counts: Array, exposure: Array, blocks: Array) -> Regression:
    """Fit log(counts / exposure). Rows may depend on each other in any way within one of the `blocks`.

    The uncertainty is a one-step jackknife over blocks, also known as the CR3 cluster-robust estimator.
    """
    size, rate = terms.shape[1], counts.sum() / exposure.sum()
    design = sparse.hstack([sparse.csr_array(terms), controls], format="csr")
    model = PoissonRegressor(alpha=_RIDGE / counts.sum(), fit_intercept=False, solver="newton-cholesky", tol=1e-8)
    model.fit(design, counts / exposure / rate, sample_weight=exposure)
    expected = model.predict(design) * exposure * rate

    information = (design.T @ (design * expected[:, None])).toarray() + _RIDGE * np.eye(design.shape[1])
    inverse = linalg.cho_solve(linalg.cho_factor(information), np.eye(len(information)))
    moves, shares = [], []
    for block in np.unique(blocks):
        rows = np.flatnonzero(blocks == block)
        part = design[rows]
        used = np.unique(part.indices)
        dense = part[:, used].toarray()
        own, score = dense.T @ (dense * expected[rows, None]), dense.T @ (counts - expected)[rows]
        # A block touches few columns, so taking it out is a small update of the inverse.
        reach = inverse[:size, used]
        moves.append(reach @ np.linalg.solve(np.eye(len(used)) - own @ inverse[np.ix_(used, used)], score))
        shares.append(reach @ own @ reach.T)
    return Regression(model.coef_[:size], np.array(moves), np.array(shares), inverse[:size, :size])
