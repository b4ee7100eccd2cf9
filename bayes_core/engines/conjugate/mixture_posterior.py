"""Mixtures of normal-inverse-gamma distributions: a pool's prior, and its posterior."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bayes_core.array_utils import Array, PerFrame
from bayes_core.data.model_frame import Predictors, Regression
from bayes_core.distributions.inverse_gamma import InverseGammaMixture
from bayes_core.distributions.student_t import StudentT
from bayes_core.distributions.student_t_mixture import StudentTMixture
from bayes_core.engines.conjugate.conjugate_posterior import (
    Posterior,
    compute_conjugate_posterior,
    compute_prior_distribution,
)
from bayes_core.engines.conjugate.normal_inverse_gamma import Belief
from bayes_core.engines.mixture_prior import MixturePrior
from bayes_core.families.family import AuxiliaryParameter, AuxiliaryValues
from bayes_core.families.gaussian import RESIDUAL_VARIANCE
from bayes_core.findings import Finding
from bayes_core.formatting import format_list, format_percent
from bayes_core.posterior.parameter_distribution import ParameterDistribution
from bayes_core.posterior.posterior_base import PosteriorBase
from bayes_core.tolerances import NEGLIGIBLE_WEIGHT

_MAX_BATCH_COMPONENTS = 2**16


@dataclass(frozen=True, repr=False, eq=False)
class MixtureDistribution[Component: Belief](ParameterDistribution):
    """A mixture of `all_components` with `component_weights`.

    Estimates are the mixture's means, and intervals come from its quantiles.
    """

    data: Predictors
    mixture_prior: MixturePrior
    component_weights: Sequence[PerFrame]
    all_components: Sequence[Component]

    @cached_property
    def components(self) -> list[tuple[PerFrame, Component]]:
        """The pairs of a weight and a component, omitting those of negligible weight."""
        pairs = zip(self.component_weights, self.all_components, strict=True)
        return [(weight, component) for weight, component in pairs if np.max(weight) > NEGLIGIBLE_WEIGHT]

    @property
    def weights(self) -> pd.Series:
        """The weight of each member of the pool by name, with the robust part last if there is one."""
        return pd.Series(self.member_weights, name="weight", dtype=float)

    @property
    def member_weights(self) -> dict[str, PerFrame]:
        return self.mixture_prior.sum_weights_by_member(self.component_weights)

    @property
    def auxiliary_distributions(self) -> dict[AuxiliaryParameter, InverseGammaMixture]:
        variances = [(weight, component.variance_distribution) for weight, component in self.components]
        return {RESIDUAL_VARIANCE: InverseGammaMixture(variances)}

    def compute_contrast_moments(self, contrasts: Array) -> tuple[Array, Array]:
        """Return the weighted means of the components' centers and of their variances in units of σ²."""
        center: Any = 0.0
        variance: Any = 0.0
        for weight, component in self.components:
            component_center, component_variance = component.compute_contrast_moments(contrasts)
            center = center + weight * component_center
            variance = variance + weight * component_variance
        return center, variance

    def split_rows(self, row_count: int) -> list[slice]:
        batch_size = max(_MAX_BATCH_COMPONENTS // len(self.components), 1)
        return [slice(start, start + batch_size) for start in range(0, row_count, batch_size)]

    def compute_marginals(self, contrasts: Array) -> StudentTMixture:
        return self._mix(lambda component: component.compute_marginals(contrasts))

    def compute_predictive(self, rows: Array, relative_variances: Array | float = 1.0) -> StudentTMixture:
        return self._mix(lambda component: component.compute_predictive(rows, relative_variances))

    def _mix(self, compute: Callable[[Component], StudentT]) -> StudentTMixture:
        return StudentTMixture.from_components(
            [(weight, compute(component)) for weight, component in self.components]
        )

    def sample_parameters(self, rng: np.random.Generator, draw_count: int) -> tuple[Array, AuxiliaryValues]:
        def sample_component(component: Component, size: int) -> Array:
            theta, auxiliary = component.sample_parameters(rng, size)
            return np.column_stack([theta, auxiliary[RESIDUAL_VARIANCE]])

        samples = self._sample_components(rng, draw_count, sample_component)
        return samples[:, :-1], {RESIDUAL_VARIANCE: samples[:, -1]}

    def sample_r_squared(self, rng: np.random.Generator, draw_count: int) -> Array:
        return self._sample_components(
            rng, draw_count, lambda component, size: component.sample_r_squared(rng, size)
        )

    def _sample_components(
        self, rng: np.random.Generator, draw_count: int, draw: Callable[[Component, int], Array]
    ) -> Array:
        weights = np.array([weight for weight, _ in self.components])
        sizes = rng.multinomial(draw_count, weights / weights.sum()).tolist()
        samples = [draw(component, size) for (_, component), size in zip(self.components, sizes, strict=True)]
        return rng.permutation(np.concatenate(samples))

    def _format_heading(self) -> list[str]:
        weights = format_list(f"{name} {format_percent(weight)}" for name, weight in self.weights.items())
        return [*super()._format_heading(), f"Weights: {weights}."]


@dataclass(frozen=True, repr=False, eq=False)
class PooledPosterior(MixtureDistribution[Posterior], PosteriorBase):
    """The posterior under a `Pool`, as `fit` returns it: a mixture of conjugate posteriors.

    It has the same summaries as a `Posterior`. Each prior weight wⱼ is updated in proportion to wⱼ·pⱼ(y), and
    `weights` gives the result by member.

    Attributes
    ----------
    data : Regression
        The formula and the rows.
    mixture_prior : MixturePrior
        The pool's encoded components and their prior weights.
    component_weights : sequence of float
        The posterior weight of each component. The robust part has several components.
    all_components : sequence of Posterior
        The posterior under each component.
    log_evidence : float
        The value of `log_marginal` without the terms for the response transform and the row weights.
    """

    data: Regression
    log_evidence: PerFrame

    @property
    def findings(self) -> tuple[Finding, ...]:  # type: ignore[override]
        """The findings on the prior, then those on the data, which all components share."""
        return (*self.input_findings, *self.all_components[0].findings)

    def describe_prior(self) -> str:
        prior_weights = self.mixture_prior.sum_weights_by_member(self.mixture_prior.weights)
        weight_changes = (
            f"{name} {format_percent(prior_weights[name])} → {format_percent(weight)}"
            for name, weight in self.member_weights.items()
        )
        return f"a pool, whose weights the data moved: {format_list(weight_changes)}"

    @property
    def prior_mean(self) -> pd.Series:
        """The weighted mean of the β that each prior implies."""
        location = compute_mixture_distribution(self.data, self.mixture_prior).beta.location
        return pd.Series(location, self.data.design.names, name="prior mean")

    @property
    def log_marginal(self) -> float:
        """The log marginal likelihood log Σ wⱼ·pⱼ(y), in the response's original units."""
        return float(self.log_evidence + self.data.log_jacobian)


def compute_mixture_distribution(data: Predictors, prior: MixturePrior) -> MixtureDistribution[Belief]:
    """Return the mixture of the components' prior distributions."""
    components = [compute_prior_distribution(data, component) for component in prior.components]
    return MixtureDistribution(data, prior, prior.weights, components)


def compute_mixture_posterior(data: Regression, prior: MixturePrior) -> PooledPosterior:
    """Return the mixture of the components' posteriors, with each weight multiplied by its p(y)."""
    posteriors = [compute_conjugate_posterior(data, component) for component in prior.components]
    with np.errstate(divide="ignore"):
        log_weights = [
            np.log(weight) + posterior.log_evidence
            for weight, posterior in zip(prior.weights, posteriors, strict=True)
        ]
    log_total = np.logaddexp.reduce(np.broadcast_arrays(*log_weights))
    weights = [np.exp(log_weight - log_total) for log_weight in log_weights]
    return PooledPosterior(data, prior, weights, posteriors, log_total)


# The type that `fit` returns.
Fit = Posterior | PooledPosterior
