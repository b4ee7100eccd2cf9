"""Computes and caches a session's results, using a worker process for slow ones."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, partial
from weakref import WeakKeyDictionary

import bayes_core as bc
from bayes_core.app_api import (
    ComputeBudgetError,
    Fit,
    ImportanceSample,
    ModelProbabilities,
    Prior,
    ScenarioBatch,
    build_batch_planner,
    format_percent,
)
from bayes_ui.layout import background_tasks
from bayes_ui.layout.background_tasks import Task
from bayes_ui.session import cost_estimates, worker_tasks
from bayes_ui.session.browser_tab import get_session
from bayes_ui.session.frame_registry import FrameValue
from bayes_ui.views.posterior_views import Beliefs

_MAX_EXACT_FRAME_WORK = 2**16
_REWEIGHTED_MODEL_COUNT = 256
_MAX_REWEIGHTED_COLUMNS = 120


@dataclass(frozen=True)
class ValidatedScenario:
    """A validated scenario wraps a `batch` that contains only that scenario.

    If `error_message` is not empty, the current scenario is invalid and `batch` holds the last valid one.
    """

    batch: ScenarioBatch
    error_message: str = ""

    @property
    def scenario(self) -> bc.Scenario:
        return self.batch.first

    def to_frame_value[Value](self, compute: Callable[[ScenarioBatch], Value]) -> FrameValue[Value]:
        """Return a frame value that applies `compute` to this scenario and to each batch of frames."""
        return FrameValue(compute(self.batch), compute)


@dataclass
class _ResultCache:
    """The cache holds a session's last valid batches by name, and its last model search with its key."""

    last_valid: dict[str, ScenarioBatch] = field(default_factory=dict)
    last_search: tuple[object, ComparisonResult] | None = None


def _get_last_valid(name: str, validate: Callable[[ScenarioBatch], object]) -> ValidatedScenario:
    """Return the current scenario if it passes `validate`, otherwise the last one that did.

    The InputError propagates only if no scenario with the same data and formula has passed.
    """
    session = get_session()
    scenario = session.scenario
    last_valid = session.get_state(_ResultCache).last_valid
    cached = last_valid[name] if name in last_valid and last_valid[name].data is scenario.data else None
    if cached is None or cached.first is not scenario:
        try:
            validate(batch := ScenarioBatch([scenario]))
        except bc.InputError as error:
            if cached is None:
                raise
            return ValidatedScenario(cached, f"Showing the last good result. {error}")
        last_valid[name] = batch
    return ValidatedScenario(last_valid[name])


def validate_for_fit() -> ValidatedScenario:
    """Return the latest scenario whose prior and posterior are valid."""
    return _get_last_valid("beliefs", Beliefs.from_batch)


def validate_for_prior() -> ValidatedScenario:
    """Return the latest scenario whose elicited prior is valid."""
    return _get_last_valid("stated", lambda batch: batch.elicited_distribution)


def validate_for_planning() -> ValidatedScenario:
    """Return the latest scenario whose prior and question support sample size planning."""
    return _get_last_valid("planned", build_batch_planner)


def get_posterior(scenario: bc.Scenario) -> Fit:
    """Return the posterior, memoized by data and prior so that it can serve as a cache key."""
    data, prior = scenario.regression, scenario.prior
    return get_session().memoize("posterior", (data, prior), partial(bc.fit, data, prior))


def _build_cache_key(scenario: bc.Scenario, prior: Prior, *extra_keys: object) -> tuple[object, ...]:
    """Return a key of only the inputs that affect the result, so that unrelated edits recompute nothing."""
    return scenario.data_key, repr(scenario.model_options), prior, *extra_keys


@dataclass(frozen=True)
class ComparisonResult:
    """A comparison result holds a model comparison and evaluates it for the frames of a drag.

    `caveat` is empty if `cached` is final, and otherwise describes its accuracy.
    """

    cached: worker_tasks.CachedComparison
    caveat: str = ""
    _frame_cache: WeakKeyDictionary[ScenarioBatch, worker_tasks.CachedComparison] = field(
        default_factory=WeakKeyDictionary
    )

    @property
    def probabilities(self) -> FrameValue[ModelProbabilities]:
        """The posterior model probabilities, as a frame value."""

        def evaluate(batch: ScenarioBatch) -> ModelProbabilities:
            if len(batch) > 1:
                return batch.model_probabilities
            return self.compare_in_frame(batch).comparison.model_probabilities

        return FrameValue(
            self.cached.comparison.model_probabilities, evaluate, lambda batch: batch.has_varying_models
        )

    @property
    def per_frame(self) -> FrameValue[worker_tasks.CachedComparison]:
        """The whole comparison, as a frame value that is evaluated one frame at a time."""
        return FrameValue(
            self.cached, self.compare_in_frame, lambda batch: batch.has_varying_models
        ).as_unbatched()

    def compare_in_frame(self, frame: ScenarioBatch) -> worker_tasks.CachedComparison:
        """Return the model comparison for a single `frame`.

        If a search per frame is too costly, the models already found are reweighted. If that is not possible
        either, raise ComputeBudgetError.
        """
        if frame not in self._frame_cache:
            plan = worker_tasks.build_search_plan(frame.first)
            if plan.cost <= _MAX_EXACT_FRAME_WORK or plan.space.listed_models is not None:
                self._frame_cache[frame] = worker_tasks.CachedComparison(plan.run())
            elif plan.can_reweight and plan.space.names == self.cached.comparison.model_probabilities.terms:
                self._frame_cache[frame] = worker_tasks.CachedComparison(
                    plan.reweight(self._importance_sample)
                )
            else:
                raise ComputeBudgetError
        return self._frame_cache[frame]

    @cached_property
    def _importance_sample(self) -> ImportanceSample:
        if len(self.cached.comparison.data.design.names) > _MAX_REWEIGHTED_COLUMNS:
            raise ComputeBudgetError
        return ImportanceSample.from_references(
            [self.cached.comparison.reference_search], _REWEIGHTED_MODEL_COUNT
        )


def run_comparison(scenario: bc.Scenario) -> ComparisonResult | None:
    """Return the model comparison, or None until its job has a provisional or final result.

    A progress bar is rendered while the job runs.
    """
    cache = get_session().get_state(_ResultCache)
    key = _build_cache_key(scenario, scenario.coefficient_prior)
    if cache.last_search and cache.last_search[0] == key:
        return cache.last_search[1]
    plan = worker_tasks.build_search_plan(scenario)
    result: worker_tasks.CachedComparison | None
    if worker_tasks.is_short_search(plan):
        result, is_final = worker_tasks.CachedComparison(plan.run()), True
    else:
        result, is_final = _run_search_task(scenario, key)
    if result is None:
        return None
    if not is_final:
        return ComparisonResult(
            result,
            f"Provisional: sampled, within about {format_percent(result.comparison.reweighting_bound)}.",
        )
    cache.last_search = key, ComparisonResult(result)
    return cache.last_search[1]


def get_available_comparison(scenario: bc.Scenario) -> worker_tasks.CachedComparison | None:
    """Return the model comparison if it is cached or fast to compute, otherwise None."""
    last_search = get_session().get_state(_ResultCache).last_search
    if last_search and last_search[0] == _build_cache_key(scenario, scenario.coefficient_prior):
        return last_search[1].cached
    plan = worker_tasks.build_search_plan(scenario)
    return worker_tasks.CachedComparison(plan.run()) if worker_tasks.is_short_search(plan) else None


def run_sensitivity(
    scenario: bc.Scenario, setting: str, include_models: bool, question: bc.Question | None
) -> bc.Sensitivity | None:
    """Return the sensitivity analysis for `setting`, or None while its job runs.

    If `include_models` is true, the analysis also covers the model comparison.
    """
    prior = worker_tasks.get_tunable_settings(scenario)[setting]
    key = _build_cache_key(scenario, prior, setting, scenario.level, include_models, question)
    function, seconds = get_session().memoize(
        f"sensitivity task {include_models}",
        key,
        lambda: worker_tasks.build_sensitivity_task(scenario, setting, include_models, question),
    )
    task = Task(
        f"sensitivity {include_models}",
        key,
        function,
        seconds,
        "Varying the prior…",
        is_search=include_models,
    )
    return background_tasks.run_task(task, is_shared=bool(scenario.source.example))


def _run_search_task(scenario: bc.Scenario, key: object) -> tuple[worker_tasks.CachedComparison | None, bool]:
    plan = worker_tasks.build_search_plan(scenario, drop_rows=True)
    function = partial(worker_tasks.compare_and_average, plan, scenario.level)
    labels = "Searching the models…", "Trying every model…"
    task = Task(
        "models", key, function, cost_estimates.estimate_search_seconds(plan), *labels, is_search=True
    )
    return background_tasks.run_task_with_provisional(task, is_shared=bool(scenario.source.example))
