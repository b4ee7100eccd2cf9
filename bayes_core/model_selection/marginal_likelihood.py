"""Base classes for marginal likelihoods, which score a model from its sums of squares.

A search supplies `rss`, each model's residual sum of squares in each of `r_factors` (the first axis), and
`q`, its number of columns. Given g, a model's coefficients have the posterior

    θ ~ t(df; δ·θ̂; δ·s·(Z'Z)⁻¹)

where Z holds its standardised columns, θ̂ is the least-squares estimate, δ = g/(1 + g) is the shrinkage
factor, and s is the scale of the posterior of σ².
"""

from abc import ABC, abstractmethod

import numpy as np

from bayes_core.array_utils import Array
from bayes_core.data.model_frame import Regression
from bayes_core.data.qr_factor import QRFactor
from bayes_core.errors import InputError
from bayes_core.tolerances import COLLINEARITY_TOLERANCE, EPSILON, NEGLIGIBLE_RESIDUAL, TINY


class MarginalLikelihood(ABC):
    """The marginal likelihood p(y | model) of every model of one data set, under one prior.

    `r_factors` stacks triangular factors of [Z, y], with shape (factor, row, column). If there are two, the
    first combines the data and the prior, and the second is the prior's alone. A search then adds the log
    determinant ratio ½log|P| − ½log|A| to each score, for the prior precision P and the posterior precision
    A. A batch of frames adds a second axis to `r_factors` and to `rss`.

    `skipped_columns` is 1 if a flat intercept has been integrated out, and otherwise 0. A model is
    unidentified if it has more than `max_columns` columns or a pivot of at most `min_pivot`, and
    `is_singular` is whether any model can be. An `rss` of at most `rss_tolerance` is a perfect fit.
    """

    name: str
    df: float
    # Adding this to a score gives log p(y). It is None if the prior is improper.
    log_constant: float | None = None
    is_finite_at_perfect_fit = True

    def __init__(self, data: Regression, qr: QRFactor, has_flat_intercept: bool) -> None:
        self.n = data.n
        self.qr = qr
        self.skipped_columns = int(has_flat_intercept)
        self.r_factors = qr.r_factor[None, self.skipped_columns :, self.skipped_columns :]
        self.max_columns = self.n - self.skipped_columns
        self.total_ss = float(np.square(self.r_factors[0, :, -1]).sum())
        response_norm = float(np.linalg.norm(data.qr.r_factor[:, -1]))
        tolerance = NEGLIGIBLE_RESIDUAL * response_norm + 8 * EPSILON * abs(data.qr.y_center) * self.n**0.5
        self.rss_tolerance = max(tolerance**2, TINY)
        null_space = data.qr.null_space
        self.is_singular = bool(null_space.size)
        is_involved = np.linalg.norm(null_space, axis=1) > COLLINEARITY_TOLERANCE
        self.min_pivot = 10 * data.qr.column_tolerance[is_involved].max(initial=0) * self.n**0.5
        self.min_rss = max(float(self.r_factors[0, -1, -1] ** 2), self.rss_tolerance)

    @abstractmethod
    def compute_score(self, rss: Array, q: Array) -> Array:
        """Return log p(y | model), without the log determinant ratio or a constant shared by all models."""

    @abstractmethod
    def compute_g_nodes(self, rss: Array, q: Array) -> tuple[Array, Array, Array]:
        """Return the posterior weight, δ and s at each quadrature node of g, with shape (model, node)."""

    def get_df(self, q: Array) -> Array | float:
        """Return the posterior degrees of freedom of models with `q` columns."""
        return self.df

    def compute_shrinkage_moments(self, rss: Array, q: Array) -> tuple[Array, Array, Array, Array]:
        """Return E[δ], Var[δ], E[δ·s] and E[s] for each model, over the posterior of g."""
        _, delta, s = self.compute_g_nodes(rss, q)
        return delta[:, 0], np.zeros(len(q)), (delta * s)[:, 0], s[:, 0]

    def validate_nonzero_rss(self, rss: Array, q: Array, score: Array) -> None:
        """Raise InputError if a model fits perfectly and this prior makes its Bayes factor infinite."""
        if self.is_finite_at_perfect_fit or self.min_rss > self.rss_tolerance:
            return
        is_perfect_fit = (self.get_rss(rss) <= self.rss_tolerance) & (q < self.n - self.skipped_columns)
        if (is_perfect_fit & np.isfinite(score)).any():
            raise InputError(
                f"A model gives a perfect fit, and its Bayes factor under {self.name} is infinite. "
                "Remove the predictor that reproduces the response, "
                "or use a g-prior with a fixed g, or guesses with b > 0."
            )

    def get_rss(self, rss: Array) -> Array:
        """Return the residual sum of squares that enters the score, from `rss` by factor."""
        return np.asarray(rss[0])

    def standardize_contrasts(self, contrasts: Array) -> tuple[Array, Array, Array]:
        """Express `contrasts` of the original coefficients in terms of the searched columns.

        Returns the transformed rows, their constant offsets, and the flat intercept's contribution to each
        variance, in units of σ².
        """
        rows, offset = self.qr.standardize_contrasts(contrasts)
        return rows[:, self.skipped_columns :], offset, self.skipped_columns * contrasts[:, 0] ** 2 / self.n


def build_single_node(delta: Array | float, s: Array) -> tuple[Array, Array, Array]:
    """Return the result of `compute_g_nodes` for a prior with one value of g for each model."""
    ones = np.broadcast_to(1.0, (len(s), 1))
    return ones, ones * np.reshape(delta, (-1, 1)), s[:, None]


class CenteredMarginalLikelihood(MarginalLikelihood):
    """The base class for priors on the centred columns, with a flat intercept and p(σ²) ∝ 1/σ²."""

    def __init__(self, data: Regression, free_intercept: bool) -> None:
        if free_intercept:
            raise InputError(
                "The g-prior, its mixtures, empirical Bayes and BIC keep the intercept in every model. "
                "To compare models without it, use your own prior or Hoff's, or write - 1 in the formula."
            )
        super().__init__(data, data.qr, data.design.formula.intercept)
        self.df = self.max_columns
        if self.df < 1 or self.total_ss <= self.rss_tolerance:
            raise InputError(
                f"'{data.response.column}' does not vary, so there is nothing for models to explain."
            )

    def compute_s(self, rss: Array, delta_complement: Array | float) -> Array:
        """Return s = (RSS + (1 − δ)·(TSS − RSS))/df, where `delta_complement` is 1 − δ."""
        return np.asarray((rss + delta_complement * (self.total_ss - rss)) / self.df)
