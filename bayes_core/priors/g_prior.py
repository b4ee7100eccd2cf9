"""Zellner's g-prior with a fixed g."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from bayes_core.array_utils import Array, validate_positive
from bayes_core.data.model_frame import Predictors, Regression
from bayes_core.model_selection.marginal_likelihood import (
    CenteredMarginalLikelihood,
    MarginalLikelihood,
    build_single_node,
)
from bayes_core.priors.prior_base import Prior
from bayes_core.tunable_parameter import Setter, TunableParameter


def build_g_parameter[Holder](g: float, setter: Setter[Holder]) -> TunableParameter[Holder]:
    """Return g as a tunable parameter on a log scale."""
    return TunableParameter("g", g, 0.1, 1e10, setter, is_log_scale=True)


@dataclass(frozen=True)
class FixedGPrior(Prior):
    """The base class for priors whose covariance is `g` times that of the least-squares estimate."""

    g: float | None = None

    def __post_init__(self) -> None:
        validate_positive(1e20, g=self.g)

    def resolve_g(self, data: Predictors) -> float:
        """Return `g`, or the number of rows (the unit information prior) if `g` is None."""
        return float(self.g or data.n)

    def get_parameters(self, data: Predictors) -> dict[str, TunableParameter[Self]]:
        return {"g": build_g_parameter(self.resolve_g(data), lambda prior, g: replace(prior, g=g))}


@dataclass(frozen=True)
class GPrior(FixedGPrior, key="g", title="g-prior"):
    """Zellner's g-prior on the coefficients of the centred columns X.

    The intercept has a flat prior, and

        β | σ² ~ N(0, gσ²(X'X)⁻¹)      p(σ²) ∝ 1/σ²

    Parameters
    ----------
    g : float, optional
        The ratio of the prior covariance to that of the least-squares estimate, from 1e-20 to 1e20. The
        default is the number of rows. A larger g gives a vaguer prior, and favours smaller models.

    Raises
    ------
    InputError
        If `g` is not a number in that range.
    """

    def build_marginal_likelihood(self, data: Regression, free_intercept: bool = False) -> MarginalLikelihood:
        return _GPriorLikelihood(data, self.resolve_g(data), free_intercept)


class _GPriorLikelihood(CenteredMarginalLikelihood):
    """The marginal likelihood under `GPrior`."""

    name = "the g-prior"

    def __init__(self, data: Regression, g: float, free_intercept: bool) -> None:
        super().__init__(data, free_intercept)
        self.g = g

    def compute_score(self, rss: Array, q: Array) -> Array:
        """Return −(df/2)·log(1 + g·(1 − R²)) − (q/2)·log(1 + g)."""
        # The operations are in place because a search may score a billion models.
        score: Array = rss[0] * (self.g / self.total_ss)
        score += 1
        np.log(score, out=score)
        score *= -self.df / 2
        score -= q * (math.log1p(self.g) / 2)
        return score

    def compute_g_nodes(self, rss: Array, q: Array) -> tuple[Array, Array, Array]:
        return build_single_node(self.g / (1 + self.g), self.compute_s(rss[0], 1 / (1 + self.g)))
