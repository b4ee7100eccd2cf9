"""Hoff's g-prior, which is proper for the intercept and for σ²."""

import math
from dataclasses import dataclass

import numpy as np

from bayes_core.array_utils import Array, validate_positive
from bayes_core.data.model_frame import Regression
from bayes_core.model_selection.marginal_likelihood import MarginalLikelihood, build_single_node
from bayes_core.priors.g_prior import FixedGPrior


@dataclass(frozen=True)
class HoffPrior(FixedGPrior, key="hoff", title="Hoff's"):
    """Hoff's (2009) g-prior on all coefficients, including the intercept.

    The columns X are not centred, so results depend on the origin of the response's scale. The prior is

        β | σ² ~ N(0, gσ²(X'X)⁻¹)      1/σ² ~ Gamma(ν₀/2, rate ν₀s₀²/2)

    Parameters
    ----------
    g : float, optional
        The ratio of the prior covariance to that of the least-squares estimate, from 1e-20 to 1e20. The
        default is the number of rows.
    nu0 : float, default 1.0
        The prior degrees of freedom ν₀ of σ², from 1e-9 to 1e9.
    s0_squared : float, optional
        The prior estimate s₀² of σ², from 1e-200 to 1e200. The default is each model's own residual variance,
        in which case comparing a model that fits perfectly raises `InputError`.

    Raises
    ------
    InputError
        If a parameter is not a number in its range.
    """

    nu0: float = 1.0
    s0_squared: float | None = None
    can_drop_intercept = True

    def __post_init__(self) -> None:
        super().__post_init__()
        validate_positive(1e9, nu0=0 if self.nu0 is None else self.nu0)
        validate_positive(1e200, s0_squared=self.s0_squared)

    def build_marginal_likelihood(self, data: Regression, free_intercept: bool = False) -> MarginalLikelihood:
        return _HoffLikelihood(data, self)


class _HoffLikelihood(MarginalLikelihood):
    """The marginal likelihood under `HoffPrior`."""

    name = "Hoff's prior"

    def __init__(self, data: Regression, prior: HoffPrior) -> None:
        super().__init__(data, data.qr.to_uncentered(), False)
        self.prior = prior
        self.g = prior.resolve_g(data)
        self.df = prior.nu0 + self.n
        self.log_constant = (
            math.lgamma(self.df / 2) - math.lgamma(prior.nu0 / 2) - self.n / 2 * math.log(math.pi)
        )
        if prior.s0_squared is None:
            # Estimating a model's residual variance needs one residual degree of freedom.
            self.is_finite_at_perfect_fit = False
            self.max_columns = self.n - 1
            self.is_singular |= self.r_factors.shape[1] > self.n

    def _compute_sums_of_squares(self, rss: Array, q: Array) -> tuple[Array | float, Array]:
        """Return ν₀s₀² and ν₀s₀² + SSR, where SSR = RSS + (y'y − RSS)/(1 + g)."""
        residual_variance = np.maximum(rss[0], self.rss_tolerance) / np.maximum(self.n - q, 1)
        prior_ss = self.prior.nu0 * (self.prior.s0_squared or residual_variance)
        return prior_ss, prior_ss + rss[0] + (self.total_ss - rss[0]) / (1 + self.g)

    def compute_score(self, rss: Array, q: Array) -> Array:
        """Return [ν₀·log(ν₀s₀²) − (ν₀ + n)·log(ν₀s₀² + SSR) − q·log(1 + g)]/2."""
        prior_ss, posterior_ss = self._compute_sums_of_squares(rss, q)
        return np.asarray(
            (self.prior.nu0 * np.log(prior_ss) - self.df * np.log(posterior_ss) - q * math.log1p(self.g)) / 2
        )

    def compute_g_nodes(self, rss: Array, q: Array) -> tuple[Array, Array, Array]:
        return build_single_node(self.g / (1 + self.g), self._compute_sums_of_squares(rss, q)[1] / self.df)
