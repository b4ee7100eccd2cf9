"""Empirical Bayes and BIC, the model comparison methods that need no settings."""

import math
from dataclasses import dataclass

import numpy as np

from bayes_core.array_utils import Array
from bayes_core.data.model_frame import Regression
from bayes_core.model_selection.marginal_likelihood import (
    CenteredMarginalLikelihood,
    MarginalLikelihood,
    build_single_node,
)
from bayes_core.priors.prior_base import Prior


@dataclass(frozen=True)
class EmpiricalBayes(Prior, key="empirical-bayes", title="Empirical Bayes"):
    """The g-prior, with g chosen to maximise each model's marginal likelihood.

    For a model with the overall F statistic F:

        g = max(F − 1, 0)

    A model that fits perfectly has an infinite Bayes factor, so comparing it raises `InputError`.
    """

    def build_marginal_likelihood(self, data: Regression, free_intercept: bool = False) -> MarginalLikelihood:
        return _EmpiricalBayesLikelihood(data, free_intercept)


@dataclass(frozen=True)
class BIC(Prior, key="bic", title="BIC"):
    """Schwarz's approximation to the Bayes factor, from the Bayesian information criterion.

    For a model with q columns besides the intercept, fitted to n rows:

        log BF = −(n/2)·log(1 − R²) − (q/2)·log n

    Each model has the coefficients and intervals of least squares.

    A model that fits perfectly has an infinite Bayes factor, so comparing it raises `InputError`.
    """

    def build_marginal_likelihood(self, data: Regression, free_intercept: bool = False) -> MarginalLikelihood:
        return _BICLikelihood(data, free_intercept)


class _ResidualVarianceLikelihood(CenteredMarginalLikelihood):
    """The base class for scores that estimate each model's σ², and so need a residual degree of freedom."""

    is_finite_at_perfect_fit = False

    def __init__(self, data: Regression, free_intercept: bool) -> None:
        super().__init__(data, free_intercept)
        self.max_columns -= 1
        self.is_singular |= self.r_factors.shape[1] - 1 > self.max_columns

    def compute_residual_df(self, q: Array) -> Array:
        """Return the residual degrees of freedom of models with `q` columns, at least 1."""
        return np.asarray(np.maximum(self.df - q, 1))

    def compute_unexplained_fraction(self, rss: Array) -> Array:
        """Return 1 − R² as a new array, bounded away from zero."""
        fraction: Array = np.maximum(rss[0], self.rss_tolerance)
        fraction *= 1 / self.total_ss
        return fraction


class _EmpiricalBayesLikelihood(_ResidualVarianceLikelihood):
    """The marginal likelihood under `EmpiricalBayes`."""

    name = "the empirical-Bayes g-prior"

    def _compute_mean_squares(self, rss: Array, q: Array) -> tuple[Array, Array]:
        """Return the model and residual mean squares over the total mean square, both 1 where F < 1."""
        residual = self.compute_unexplained_fraction(rss)
        model = 1 - residual
        model *= (self.df / np.maximum(q, 1)) * (q > 0)
        residual *= self.df / self.compute_residual_df(q)
        return np.maximum(model, 1, out=model), np.minimum(residual, 1, out=residual)

    def compute_score(self, rss: Array, q: Array) -> Array:
        """Return the g-prior's log BF at the optimal g, −[q·log(model) + (df − q)·log(residual)]/2."""
        model, residual = (
            np.log(mean_square, out=mean_square) for mean_square in self._compute_mean_squares(rss, q)
        )
        model -= residual
        model *= q * -0.5
        residual *= self.df / 2
        model -= residual
        return np.asarray(model)

    def compute_g_nodes(self, rss: Array, q: Array) -> tuple[Array, Array, Array]:
        model, residual = self._compute_mean_squares(rss, q)
        return build_single_node(1 - residual / model, self.compute_s(rss[0], residual / model))


class _BICLikelihood(_ResidualVarianceLikelihood):
    """The approximate marginal likelihood under `BIC`."""

    name = "BIC"

    def compute_score(self, rss: Array, q: Array) -> Array:
        score = self.compute_unexplained_fraction(rss)
        np.log(score, out=score)
        score *= -self.n / 2
        score -= q * (math.log(self.n) / 2)
        return score

    def get_df(self, q: Array) -> Array:
        return self.compute_residual_df(q)

    def compute_g_nodes(self, rss: Array, q: Array) -> tuple[Array, Array, Array]:
        return build_single_node(1.0, rss[0] / self.compute_residual_df(q))
