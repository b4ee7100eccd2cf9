"""Mixtures of g-priors, which put a prior on g."""

import math
from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from bayes_core.array_utils import Array, validate_positive
from bayes_core.data.model_frame import Predictors, Regression
from bayes_core.model_selection.marginal_likelihood import CenteredMarginalLikelihood, MarginalLikelihood
from bayes_core.priors.g_integrals import GIntegralTable
from bayes_core.priors.prior_base import Prior
from bayes_core.tunable_parameter import Setter, TunableParameter


def build_scale_parameter[Holder](scale: float, setter: Setter[Holder]) -> TunableParameter[Holder]:
    """Return the scale of the prior on g as a tunable parameter on a log scale."""
    return TunableParameter("scale", scale, 0.001, 1e4, setter, is_log_scale=True)


@dataclass(frozen=True)
class GMixturePrior(Prior):
    """The base class for g-priors with a prior on g/`scale`.

    A model that fits perfectly has an infinite Bayes factor, so comparing it raises `InputError`.
    """

    name: ClassVar[str]
    scale: float = 1.0

    def __post_init__(self) -> None:
        validate_positive(1e6, scale=0 if self.scale is None else self.scale)

    def get_parameters(self, data: Predictors) -> dict[str, TunableParameter[Self]]:
        return {
            "scale": build_scale_parameter(self.scale, lambda prior, scale: replace(prior, scale=scale or 0))
        }

    @abstractmethod
    def log_pdf(self, log_g: Array, n: int) -> Array:
        """Return the log prior density of log g, for `n` rows and a scale of 1."""

    @abstractmethod
    def get_min_log_g(self, n: int, max_columns: int) -> float:
        """Return the lower integration limit of log g, below which every integrand is negligible."""

    def build_marginal_likelihood(self, data: Regression, free_intercept: bool = False) -> MarginalLikelihood:
        return _GMixtureLikelihood(data, self, free_intercept)


@dataclass(frozen=True)
class ZellnerSiow(GMixturePrior, key="zellner-siow", title="Zellner–Siow"):
    """The Zellner–Siow prior, a mixture of g-priors that gives the coefficients Cauchy tails.

    It is `GPrior` with this prior on g, for n rows:

        g ~ InverseGamma(1/2, scale·n/2)

    A model that fits perfectly has an infinite Bayes factor, so comparing it raises `InputError`.

    Parameters
    ----------
    scale : float, default 1.0
        The scale of the prior on g, from 1e-6 to 1e6. A larger value gives a vaguer prior.

    Raises
    ------
    InputError
        If `scale` is not a number in that range.
    """

    name = "the Zellner–Siow prior"

    def log_pdf(self, log_g: Array, n: int) -> Array:
        return np.asarray(math.log(n / 2 / math.pi) / 2 - log_g / 2 - n / 2 / np.exp(log_g))

    def get_min_log_g(self, n: int, max_columns: int) -> float:
        return math.log(n) - 5 - math.log1p(max_columns)


@dataclass(frozen=True)
class HyperG(GMixturePrior, key="hyper-g", title="Hyper-g"):
    """The hyper-g prior, a mixture of g-priors with a heavy-tailed prior on g.

    It is `GPrior` with this density for h = g/scale:

        p(h) = (1 + h)^(−3/2) / 2

    A model that fits perfectly has an infinite Bayes factor, so comparing it raises `InputError`.

    Parameters
    ----------
    scale : float, default 1.0
        The scale of the prior on g, from 1e-6 to 1e6. A larger value gives a vaguer prior.

    Raises
    ------
    InputError
        If `scale` is not a number in that range.
    """

    name = "the hyper-g prior"

    def log_pdf(self, log_g: Array, n: int) -> Array:
        return np.asarray(log_g - 1.5 * np.log1p(np.exp(log_g)) - math.log(2))

    def get_min_log_g(self, n: int, max_columns: int) -> float:
        return -28


class _GMixtureLikelihood(CenteredMarginalLikelihood):
    """The marginal likelihood under a `GMixturePrior`, interpolated from a `GIntegralTable`."""

    is_finite_at_perfect_fit = False

    def __init__(self, data: Regression, prior: GMixturePrior, free_intercept: bool) -> None:
        super().__init__(data, free_intercept)
        self.name = prior.name
        max_z = max(math.log(self.total_ss / self.min_rss), 0)
        max_columns = min(self.r_factors.shape[1] - 1, self.max_columns)
        log_scale = math.log(prior.scale)
        min_log_g = prior.get_min_log_g(self.n, max_columns)
        max_log_g = math.log(self.n) + max_z + 26
        log_g_range = min_log_g + min(log_scale, 0), max_log_g + max(log_scale, 0)

        def scaled_log_pdf(log_g: Array) -> Array:
            return prior.log_pdf(log_g - log_scale, self.n)

        self.integrals = GIntegralTable(scaled_log_pdf, log_g_range, self.max_columns, max_columns, max_z)

    def compute_z(self, rss: Array) -> Array:
        """Return z = −log(1 − R²), clipped to the range of the table."""
        return np.asarray(
            np.log(self.total_ss / np.clip(rss[0], min(self.min_rss, self.total_ss), self.total_ss))
        )

    def compute_score(self, rss: Array, q: Array) -> Array:
        """Return log ∫ BF(g)·p(g) dg."""
        z = self.compute_z(rss)
        (score,) = self.integrals.interpolate(z, q, 0)
        z *= self.df - q
        z *= 0.5
        score += z
        return score

    def compute_g_nodes(self, rss: Array, q: Array) -> tuple[Array, Array, Array]:
        integrand = self.integrals.compute_log_integrand(self.compute_z(rss), q)
        weight = np.exp(integrand - integrand.max(axis=1, keepdims=True))
        g = self.integrals.g
        delta = np.broadcast_to(g / (1 + g), weight.shape)
        return weight / weight.sum(axis=1, keepdims=True), delta, self.compute_s(rss[0][:, None], 1 / (1 + g))

    def compute_shrinkage_moments(self, rss: Array, q: Array) -> tuple[Array, Array, Array, Array]:
        first_moment, second_moment = map(np.exp, self.integrals.interpolate(self.compute_z(rss), q, 1, 2))
        s = self.compute_s(rss[0], first_moment)
        correction = (first_moment * rss[0] + second_moment * (self.total_ss - rss[0])) / self.df
        return 1 - first_moment, np.maximum(second_moment - first_moment**2, 0), s - correction, s
