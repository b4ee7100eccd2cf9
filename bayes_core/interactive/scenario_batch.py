"""Evaluates a scenario at many values of one parameter, by broadcasting the code of `fit` and `compare`."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np

from bayes_core.array_utils import Array, PerFrame
from bayes_core.engines import dispatch
from bayes_core.engines.conjugate.conjugate_posterior import Posterior, compute_prior_distribution
from bayes_core.engines.conjugate.mixture_posterior import Fit
from bayes_core.engines.conjugate.normal_inverse_gamma import Belief
from bayes_core.engines.encoded_prior import EncodedPrior
from bayes_core.engines.mixture_prior import MixturePrior
from bayes_core.errors import InputError
from bayes_core.inference import data_alone, plan_model_search, require_subjective_prior
from bayes_core.model_selection.conjugate_likelihood import ConjugateMarginalLikelihood
from bayes_core.model_selection.marginal_likelihood import MarginalLikelihood
from bayes_core.model_selection.model_probabilities import ModelProbabilities, compute_model_probabilities
from bayes_core.model_selection.model_space import compute_log_prior_by_size
from bayes_core.posterior.parameter_distribution import ParameterDistribution
from bayes_core.priors.hyperparameter_limits import get_variance_prior_error, get_variance_ratio_error
from bayes_core.priors.linear_pool import get_members
from bayes_core.scenario.scenario import Scenario

# Each limit takes about 0.25 s: multiplications in the guesses' QR decomposition, and models enumerated.
_MAX_MULTIPLICATIONS, _MAX_MODELS = 3e8, 2**23


class ComputeBudgetError(Exception):
    """The batch cannot be computed in the time between hovering over a control and dragging it."""


class ScenarioBatch:
    """Scenarios that differ only in their guesses' values and weights, a and b, or a numeric setting.

    Each scenario is a frame. A quantity that differs between frames has a leading axis of frames, and any
    other has the same shape as for a single scenario.
    """

    def __init__(self, scenarios: Sequence[Scenario]) -> None:
        self.scenarios, self.first = scenarios, scenarios[0]
        self.data = self.first.data

    @classmethod
    def from_sweep(
        cls, scenario: Scenario, change: Callable[[Scenario, float], Scenario], values: Iterable[float]
    ) -> tuple[list[float], ScenarioBatch]:
        """Return the `values` that `change` accepts, and the batch of the scenarios that it returns.

        Raise InputError if it accepts none.
        """
        scenarios = {}
        for value in values:
            with suppress(InputError):
                scenarios[value] = change(scenario, value)
        if not scenarios:
            raise InputError("None of these values is allowed.")
        return list(scenarios), cls(list(scenarios.values()))

    def __len__(self) -> int:
        return len(self.scenarios)

    @cached_property
    def single_frames(self) -> list[ScenarioBatch]:
        """One batch per scenario, for computations that cannot be broadcast."""
        return [ScenarioBatch([scenario]) for scenario in self.scenarios]

    def collect_scalar(self, get_value: Callable[[Scenario], Any]) -> PerFrame:
        """Return `get_value` of each scenario as a column, or as a scalar if all are equal."""
        values = list(map(get_value, self.scenarios))
        return values[0] if len(set(values)) == 1 else np.array(values, dtype=float)[:, None]

    def _collect_guess_field(self, field: str) -> Array:
        indices = self.first.used_indices
        values = np.array(
            [[getattr(scenario.guesses[i], field) for i in indices] for scenario in self.scenarios],
            dtype=float,
        )
        return np.asarray(values[0] if (values == values[0]).all() else values)

    @cached_property
    def level(self) -> PerFrame:
        """The credible level, by frame if it varies."""
        return self.collect_scalar(lambda scenario: scenario.level)

    @cached_property
    def guess_values(self) -> Array:
        """The values of the guesses in use, in the response's original units."""
        return self._collect_guess_field("value")

    @cached_property
    def transformed_values(self) -> Array:
        """The values of the guesses in use, on the model's scale."""
        return self.first.elicited_prior.to_model_scale(self.data, self.guess_values)

    @cached_property
    def guess_cases(self) -> dict[str, Array]:
        """The cases of the guesses in use that have no baseline, as columns."""
        guesses = (self.first.guesses[i] for i in self.first.used_indices)
        return self.data.design.to_plot_columns([guess.case for guess in guesses if guess.baseline is None])

    @cached_property
    def encoded_prior(self) -> EncodedPrior:
        """The encoded elicited prior, even while the noninformative prior is selected."""
        first_prior = self.first.elicited_prior.encode(self.data)
        d = self._collect_guess_field("d")
        a = self.collect_scalar(lambda scenario: scenario.a)
        b = self.collect_scalar(lambda scenario: scenario.b)
        if self.guess_values.ndim == d.ndim == 1 and np.ndim(a) == np.ndim(b) == 0:
            return first_prior
        for extremum in (np.min, np.max):
            if d.size and (error_message := get_variance_ratio_error(extremum(d))):
                raise InputError(error_message)
            if error_message := get_variance_prior_error(extremum(a), extremum(b)):
                raise InputError(error_message)
        row_count, column_count = first_prior.rows.shape
        if (
            max(self.guess_values.ndim, d.ndim) == 2
            and len(self) * (row_count + column_count) * column_count**2 > _MAX_MULTIPLICATIONS
        ):
            raise ComputeBudgetError
        shifts = self.transformed_values - np.atleast_2d(self.transformed_values)[0]
        return EncodedPrior.from_rows(
            first_prior.rows, first_prior.values + shifts, d, a, b, first_prior.guess_indices
        )

    @cached_property
    def mixture(self) -> MixturePrior:
        """The prior in use as a mixture, with per-frame values for the parameters that vary."""
        # A single prior is wrapped in a pool only if `robust` > 0, so the template has the largest `robust`.
        template = max(self.scenarios, key=lambda scenario: scenario.robust)
        prior = require_subjective_prior(template.prior)
        members = dict(prior.encode_members(self.data))
        for name, member in get_members(prior).items():
            if template.uses_selected_judgements and member is template.elicited_prior:
                members[name] = self.encoded_prior
        weights = list(map(self._collect_expert_weight, members)) if len(members) > 1 else prior.weights
        robust_weight = self.collect_scalar(lambda scenario: scenario.robust)
        return MixturePrior.from_members(self.data, members, weights, robust_weight)

    def _collect_expert_weight(self, name: str) -> PerFrame:
        index = [expert.name for expert in self.first.experts].index(name)
        return self.collect_scalar(lambda scenario: scenario.experts[index].weight)

    @cached_property
    def elicited_distribution(self) -> Belief:
        """The distribution of the parameters under the active judgements alone."""
        return compute_prior_distribution(self.data, self.encoded_prior)

    @cached_property
    def prior_distribution(self) -> ParameterDistribution:
        """The result of `prior_alone` for the prior in use."""
        return dispatch.compute_prior_distribution(self.data, self.mixture)

    @cached_property
    def noninformative_posterior(self) -> Posterior:
        """The result of `data_alone`, which is the same for every frame."""
        return data_alone(self.first.regression)

    @cached_property
    def posterior(self) -> Fit:
        """The result of `fit` for the prior in use."""
        return dispatch.compute_posterior(self.first.regression, self.mixture)

    @cached_property
    def has_varying_models(self) -> bool:
        """Whether the models' probabilities differ between frames."""
        first, last = self.first, self.scenarios[-1]
        return first.coefficient_prior != last.coefficient_prior or first.models != last.models

    @cached_property
    def model_probabilities(self) -> ModelProbabilities:
        """The posterior model probabilities, as `compare` computes them.

        Raises ComputeBudgetError if the models are sampled, listed explicitly, or too many to enumerate for
        every frame.
        """
        first, data = self.first, self.first.regression
        options = first.model_options
        search_plan = plan_model_search(data, first.coefficient_prior, **options)
        space = search_plan.space
        free_intercept = options["free_intercept"]
        if (
            search_plan.uses_sampler
            or space.listed_models is not None
            or search_plan.cost * len(self) > _MAX_MODELS
        ):
            raise ComputeBudgetError
        likelihoods: list[MarginalLikelihood] = [search_plan.evidence]
        mixture_weights: Sequence[PerFrame] = ()
        if first.coefficient_prior is first.prior:
            likelihoods = [
                ConjugateMarginalLikelihood(data, component, free_intercept)
                for component in self.mixture.components
            ]
            mixture_weights = self.mixture.weights if self.mixture.member_names else ()
        elif first.coefficient_prior != self.scenarios[-1].coefficient_prior:
            likelihoods = [
                scenario.models.default_prior.build_marginal_likelihood(data, free_intercept)
                for scenario in self.scenarios
            ]
        log_prior = space.log_prior
        probabilities = self.collect_scalar(lambda scenario: scenario.models.inclusion)
        if first.models.model_prior == "bernoulli" and np.ndim(probabilities):
            log_prior = np.array(
                [
                    compute_log_prior_by_size(probability, len(space.free_terms))
                    for probability in probabilities[:, 0]
                ]
            )
        return compute_model_probabilities(likelihoods, space, log_prior, mixture_weights)
