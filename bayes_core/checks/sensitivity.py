"""Sensitivity analysis, which tracks the results as one hyperparameter of the prior varies."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from bayes_core.array_utils import Array
from bayes_core.data.model_frame import Regression, require_regression
from bayes_core.errors import InputError
from bayes_core.findings import Finding, HasFindings
from bayes_core.formatting import format_number
from bayes_core.inference import plan_model_search
from bayes_core.model_selection.model_comparison import BOUND_STANDARD_ERRORS, ModelComparison
from bayes_core.model_selection.search.importance_reweighting import ImportanceSample
from bayes_core.model_selection.search.search_result import ProgressCallback
from bayes_core.model_selection.search_plan import DEFAULT_TOLERANCE, SearchPlan
from bayes_core.posterior.question_encoding import EncodedContrast, Question
from bayes_core.priors.g_prior import GPrior
from bayes_core.priors.linear_pool import as_pool
from bayes_core.priors.prior_base import Prior, validate_prior
from bayes_core.rich_display import Block, ReprMixin
from bayes_core.tunable_parameter import TunableParameter

# Up to the first cost, models are enumerated at every grid value, and up to the second at a few values.
_MAX_EXACT_COST = 2**21
_MAX_ENUMERATED_COST = 2**25
_IMPORTANCE_SAMPLE_SIZE = 4096
_CANDIDATE_COUNT = 32
# These are fractions of one grid step. Interval limits are computed at the nodes, and the polynomial
# through them is evaluated on the fine grid.
_INTERPOLATION_NODES = np.linspace(0, 1, 5)
_FINE_GRID = np.linspace(0, 1, 1001)


@dataclass(frozen=True, repr=False)
class Sensitivity(HasFindings, ReprMixin):
    """The results over a grid of values of one hyperparameter, as `sensitivity` returns them.

    Every table is indexed by the hyperparameter's value, which for "weight" is the guesses' effective sample
    size in rows. Except in `inclusion`, the columns are the coefficients, or the question if one was given.

    Attributes
    ----------
    setting : str
        The name of the hyperparameter that was varied.
    current : float
        Its value in the given prior.
    estimate, lower, upper : DataFrame
        The posterior estimates and the limits of their credible intervals.
    inclusion : DataFrame
        The inclusion probabilities, with one column per term. It is empty if models were not compared.
    findings : tuple of Finding
        The tipping points in ascending order, each with its value in `figures["at"]`.
    bound : float
        The bound on the error of any inclusion probability. It is zero if the models were enumerated at
        every value.
    probability : DataFrame
        The probability that each coefficient exceeds zero, or the probability that the question asks for.
    contrast : EncodedContrast or None
        The encoded question, if one was given.
    """

    POINT_COUNT: ClassVar[int] = 25

    setting: str
    current: float
    estimate: pd.DataFrame
    lower: pd.DataFrame
    upper: pd.DataFrame
    inclusion: pd.DataFrame
    findings: tuple[Finding, ...]
    bound: float
    probability: pd.DataFrame
    contrast: EncodedContrast | None

    @property
    def tipping_points(self) -> list[tuple[float, str]]:
        """The tipping points, as pairs of the hyperparameter's value and a description."""
        return [(finding.figures["at"], str(finding)) for finding in self.findings]

    def _build_repr_blocks(self) -> list[Block]:
        subset = self.estimate.iloc[:: self.POINT_COUNT // 4]
        notes = self.notes or [f"No conclusion hangs on {self.setting}."]
        return [*notes, f"Estimates as {self.setting} varies:", subset.rename(index=format_number)]


def sensitivity(
    data: Regression,
    prior: Prior | None = None,
    vary: str = "weight",
    level: float = 0.95,
    *,
    question: Question | None = None,
    models: bool = True,
    progress: ProgressCallback | None = None,
    **options: Any,
) -> Sensitivity:
    """Compute intervals and inclusion probabilities as one hyperparameter varies over its whole range.

    A tipping point is a value at which an interval's limit crosses zero, or the most probable model changes.
    It is located to within 0.5%. Beyond about 2²¹ models, those found at a few values are reweighted for the
    other values, with an error of at most the result's `bound`, unless `method` is "enumerate".

    Parameters
    ----------
    data : Regression
        The data and formula.
    prior : Prior, optional
        The prior to vary. If `vary` is "g" and the prior is None or has no g, `GPrior()` replaces it.
    vary : {"weight", "a", "b", "robust", "scale", "g"}, default "weight"
        The hyperparameter: the guesses' effective sample size, `a` or `b` of `PseudoObservations`, the weight
        of a robust component mixed with the prior, the scale of a mixture of g-priors, or g.
    level : float, default 0.95
        The probability of the credible intervals, which are those of the model with every term.
    question : Question, optional
        A quantity to report instead of the coefficients. Its threshold replaces zero for tipping points.
    models : bool, default True
        Whether to compare models too. They are compared only if the prior determines every coefficient.
    progress : callable, optional
        A function that is called with the completed fraction of the model comparisons.
    **options
        Keyword arguments of `compare`.

    Returns
    -------
    Sensitivity
        The results at 25 values of the hyperparameter, and the tipping points.

    Raises
    ------
    InputError
        If `vary` is unknown, or the prior has no such hyperparameter.
    """
    require_regression(data)
    prior, parameter = _resolve_varied_parameter(data, validate_prior(prior), vary)
    current = parameter.value or 0.0
    values = parameter.make_grid(Sensitivity.POINT_COUNT)
    models = models and prior.can_compare_models(data)

    contrast = question.encode(data.design) if question else None
    names = [contrast.title] if contrast else data.design.names

    @cache
    def compute_intervals(value: float) -> Array:
        posterior = parameter.setter(prior, value).compute_posterior(data)
        if contrast:
            return posterior.evaluate_contrasts([contrast], level)
        beta = posterior.compute_marginals(np.eye(len(names)))
        return np.array([beta.location, *beta.compute_interval(level), beta.sf(0)])

    def compute_margins(value: float) -> Array:
        """Compute the two rows lower limit − threshold and threshold − upper limit."""
        threshold = contrast.threshold if contrast else 0
        lower, upper = compute_intervals(value)[1:3]
        return np.array([lower - threshold, threshold - upper])

    sampler_options: dict[str, Any] = {
        name: options.pop(name) for name in ("tolerance", "most_steps") if name in options
    }

    @cache
    def build_plan(value: float) -> SearchPlan:
        return plan_model_search(data, parameter.setter(prior, value), **options)

    # A mixture's interval limit can jump when the dominant component changes.
    is_smooth = vary != "robust" and "robust" not in prior.get_parameters(data)
    index = pd.Index(values, name=vary)
    tipping_points: list[Finding] = []
    intervals = np.array([compute_intervals(value) for value in values])
    for low, high in pairwise(values):
        for bound_index, j, crossing, is_excluded in _find_crossings(compute_margins, low, high, is_smooth):
            if contrast:
                details = {
                    "threshold": contrast.threshold,
                    "side": "above" if bound_index == 0 else "below",
                    "is_clear": is_excluded,
                }
                tipping_points.append(
                    Finding.from_values("answer tips", names, parameter=vary, at=crossing, **details)
                )
            else:
                tipping_points.append(
                    Finding.from_values(
                        "interval tips", [names[j]], parameter=vary, at=crossing, excludes_zero=is_excluded
                    )
                )

    inclusion = pd.DataFrame()
    bound = 0.0
    if models:
        plans = list(map(build_plan, values))
        progress = progress or (lambda _: None)
        is_costly = plans[0].uses_sampler or plans[0].is_sampling_faster(_MAX_EXACT_COST)
        if is_costly and plans[0].can_reweight and options.get("method") != "enumerate":
            comparisons = _compare_by_reweighting(plans, sampler_options, progress)
        else:
            comparisons = list(_run_plans(plans, progress))
        inclusion = pd.DataFrame([comparison.inclusion for comparison in comparisons], index)
        bound = max(comparison.reweighting_bound for comparison in comparisons)
        for (low, first), (high, second) in pairwise(zip(values, comparisons, strict=True)):
            if first.best != second.best:
                candidates = dict.fromkeys(
                    terms
                    for comparison in (first, second)
                    for terms, _ in comparison.rank_models(_CANDIDATE_COUNT)
                )
                for crossing, before, after in _find_best_model_changes(
                    build_plan, list(candidates), low, high
                ):
                    tipping_points.append(
                        Finding.from_values(
                            "best model tips", parameter=vary, at=crossing, before=before, after=after
                        )
                    )
    tipping_points.sort(key=lambda finding: finding.figures["at"])
    estimate, lower, upper, probability = (pd.DataFrame(intervals[:, i], index, names) for i in range(4))
    return Sensitivity(
        vary, current, estimate, lower, upper, inclusion, tuple(tipping_points), bound, probability, contrast
    )


def _compare_by_reweighting(
    plans: list[SearchPlan], sampler_options: dict[str, Any], progress: ProgressCallback
) -> list[ModelComparison]:
    """Search under the first and last plans, and reweight their models for the plans in between.

    If a reweighted result's error bound is too large, that plan is searched too and splits the range.
    """
    comparisons = dict[int, ModelComparison]()
    is_sampled = plans[0].uses_sampler or plans[0].is_sampling_faster(_MAX_ENUMERATED_COST)
    # A sampled reference search already has an error as large as the tolerance, so the bound is doubled.
    max_bound = (
        BOUND_STANDARD_ERRORS * sampler_options.get("tolerance", DEFAULT_TOLERANCE) * (2 if is_sampled else 1)
    )

    def run_search(i: int) -> None:
        progress(len(comparisons) / len(plans))
        comparisons[i] = (
            plans[i].sample(**sampler_options)
            if is_sampled
            else plans[i].enumerate_and_sample(_IMPORTANCE_SAMPLE_SIZE)
        )

    def fill_range(low: int, high: int) -> None:
        middle = (low + high) // 2
        # Start at the middle, where reweighting is most likely to exceed `max_bound`.
        pending_indices = sorted(set(range(low, high)) - set(comparisons), key=lambda i: abs(i - middle))
        if not pending_indices:
            return
        importance_sample = ImportanceSample.from_references(
            [comparisons[low].reference_search, comparisons[high].reference_search], _IMPORTANCE_SAMPLE_SIZE
        )
        for i in pending_indices:
            reweighted = plans[i].reweight(importance_sample)
            if reweighted.reweighting_bound > max_bound:
                run_search(i)
                fill_range(low, i)
                fill_range(i, high)
                return
            comparisons[i] = reweighted

    run_search(0)
    run_search(len(plans) - 1)
    fill_range(0, len(plans) - 1)
    return [comparisons[i] for i in range(len(plans))]


def _run_plans(plans: list[SearchPlan], progress: ProgressCallback) -> Iterator[ModelComparison]:
    for index, search_plan in enumerate(plans):
        progress(index / len(plans))
        yield search_plan.run()


def _find_crossings(
    compute_margins: Callable[[float], Array], low: float, high: float, is_smooth: bool
) -> list[tuple[int, int, float, bool]]:
    """Find where interval limits cross the threshold between the values `low` and `high`.

    Each result holds the limit's index (0 for lower, 1 for upper), the column index, the value, and whether
    the interval excludes the threshold after it. If `is_smooth`, all limits are interpolated in the log of
    the value from the same five fits. Otherwise the range is first bisected to a width of 1%.
    """
    bound_indices, columns = np.nonzero((compute_margins(low) > 0) != (compute_margins(high) > 0))
    if not len(columns):
        return []
    if not is_smooth and high > 1.01 * low:
        middle = math.sqrt(low) * math.sqrt(high)
        return [
            *_find_crossings(compute_margins, low, middle, is_smooth=False),
            *_find_crossings(compute_margins, middle, high, is_smooth=False),
        ]
    nodes = [low, *(low * (high / low) ** _INTERPOLATION_NODES[1:-1]), high]
    node_margins = np.array([compute_margins(value)[bound_indices, columns] for value in nodes])
    curves = np.vander(_FINE_GRID, len(nodes)) @ np.linalg.solve(
        np.vander(_INTERPOLATION_NODES), node_margins
    )
    fractions = _FINE_GRID[((curves > 0) == (node_margins[-1] > 0)).argmax(axis=0)]
    return list(
        zip(
            bound_indices.tolist(),
            columns.tolist(),
            (low * (high / low) ** fractions).tolist(),
            (node_margins[-1] > 0).tolist(),
            strict=True,
        )
    )


def _resolve_varied_parameter(
    data: Regression, prior: Prior | None, vary: str
) -> tuple[Prior, TunableParameter[Prior]]:
    """Return the prior to vary and its parameter named `vary`, or raise InputError."""
    if vary == "robust" and prior and vary not in prior.get_parameters(data):
        prior = as_pool(prior.as_subjective())
    for candidate in filter(None, (prior, GPrior())):
        if parameter := candidate.get_parameters(data).get(vary):
            return candidate, parameter
    if vary not in ("weight", "a", "b", "robust", "scale"):
        raise InputError(f"Vary 'weight', 'a', 'b', 'robust', 'scale' or 'g', and not {vary!r}.")
    requirement = {"weight": "guesses", "robust": "guesses", "scale": "prior on g"}.get(
        vary, "opinion on the noise of its own"
    )
    raise InputError(f"The prior has no {requirement}, so there is no {vary} to vary. State one, or vary g.")


def _find_best_model_changes(
    build_plan: Callable[[float], SearchPlan], candidates: list[tuple[str, ...]], low: float, high: float
) -> list[tuple[float, tuple[str, ...], tuple[str, ...]]]:
    """Find, to within 0.5%, each value between `low` and `high` at which the best of `candidates` changes.

    Each result holds the value, and the best model below and above it.
    """

    @cache
    def find_best_model(value: float) -> tuple[str, ...]:
        return build_plan(value).find_best_model(candidates)

    def find_changes(low: float, high: float) -> list[tuple[float, tuple[str, ...], tuple[str, ...]]]:
        if find_best_model(low) == find_best_model(high):
            return []
        middle = math.sqrt(low) * math.sqrt(high)
        if high < 1.005 * low:
            return [(middle, find_best_model(low), find_best_model(high))]
        return find_changes(low, middle) + find_changes(middle, high)

    return find_changes(low, high)
