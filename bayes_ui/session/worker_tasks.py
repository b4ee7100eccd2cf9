"""These potentially long computations are plain functions, so that a worker process can run them."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import pandas as pd

import bayes_core as bc
from bayes_core.app_api import Prior, SearchPlan, plan_model_search
from bayes_ui.session import cost_estimates

ProgressCallback = Callable[..., None]

# Above this cost, a provisional result is sampled first, with few steps and a loose tolerance.
_PROVISIONAL_MIN_WORK = 2**24
_PROVISIONAL_TOLERANCE = 0.02
_PROVISIONAL_MAX_STEPS = 200_000


@dataclass
class CachedComparison:
    """A cached comparison holds a model comparison and its averaged coefficients for the last level."""

    comparison: bc.ModelComparison
    _cached_coefficients: tuple[float, pd.DataFrame] | None = None

    def get_coefficients(self, level: float) -> pd.DataFrame:
        """Return the model-averaged coefficients, with credible intervals at `level`."""
        cached = self._cached_coefficients
        if cached is None or cached[0] != level:
            cached = self._cached_coefficients = level, self.comparison.coefficients(level)
        return cached[1]


def build_search_plan(scenario: bc.Scenario, drop_rows: bool = False) -> SearchPlan:
    """Plan the scenario's model search. With `drop_rows`, the plan's data omit the individual rows."""
    data = scenario.regression
    return plan_model_search(
        data.copy_without_rows() if drop_rows else data, scenario.coefficient_prior, **scenario.model_options
    )


def is_short_search(plan: SearchPlan) -> bool:
    """Return whether the search may run inside the server."""
    return cost_estimates.estimate_search_seconds(plan) <= cost_estimates.SHORT_SECONDS


def compare_and_average(plan: SearchPlan, level: float, progress: ProgressCallback) -> CachedComparison:
    """Run the model search `plan`, and average the coefficients at `level`.

    `progress` receives the completed fraction and, before a long enumeration, a provisional result.
    """
    if not plan.uses_sampler and plan.is_sampling_faster(_PROVISIONAL_MIN_WORK):
        with suppress(bc.NotConvergedError):
            provisional = plan.sample(tolerance=_PROVISIONAL_TOLERANCE, most_steps=_PROVISIONAL_MAX_STEPS)
            progress(0, CachedComparison(provisional))
    # After enumeration, averaging is a second pass that takes about twice as long as the first.
    phase = _ProgressPhase(progress, 0, 0.95 if plan.uses_sampler else 0.3)
    result = CachedComparison(plan.run(phase))
    phase.start, phase.span = phase.span, 1 - phase.span
    result.get_coefficients(level)
    phase.callback = None
    return result


@dataclass
class _ProgressPhase:
    """A phase maps its own progress, from 0 to 1, onto the interval from `start` to `start + span`."""

    callback: ProgressCallback | None
    start: float
    span: float

    def __call__(self, fraction: float) -> None:
        if self.callback:
            self.callback(self.start + self.span * fraction)


def get_tunable_settings(scenario: bc.Scenario) -> dict[str, Prior]:
    """Map the name of each tunable setting to its prior: the user's, or the one for model comparison."""
    priors = filter(None, (scenario.prior, scenario.coefficient_prior))
    priors_by_setting = {name: prior for prior in priors for name in prior.get_parameters(scenario.data)}
    # Any proper subjective prior can be given a robust component.
    if scenario.informative and scenario.prior and scenario.pool_members:
        priors_by_setting["robust"] = scenario.prior
    return priors_by_setting


def affects_models(scenario: bc.Scenario, setting: str) -> bool:
    """Return whether `setting` belongs to the prior that is used for model comparison."""
    return get_tunable_settings(scenario)[setting] == scenario.coefficient_prior


def build_sensitivity_task(
    scenario: bc.Scenario, setting: str, include_models: bool, question: bc.Question | None = None
) -> tuple[Callable[..., bc.Sensitivity], float]:
    """Return a callable that runs the sensitivity analysis of `setting`, and its estimated seconds."""
    prior = get_tunable_settings(scenario)[setting]
    data = scenario.regression.copy_without_rows()
    options: dict[str, Any] = (scenario.model_options | {"method": "auto"}) if include_models else {}
    search_work = plan_model_search(data, prior, **options).cost if include_models else 0
    component_count = cost_estimates.count_components(scenario)
    if setting == "robust" and not scenario.robust:
        search_work *= 1 + cost_estimates.ROBUST_COMPONENT_COUNT
        component_count += cost_estimates.ROBUST_COMPONENT_COUNT
    task = partial(
        bc.sensitivity,
        data,
        prior,
        setting,
        scenario.level,
        question=question,
        models=include_models,
        **options,
    )
    return task, cost_estimates.estimate_sensitivity_seconds(scenario, component_count, search_work)
