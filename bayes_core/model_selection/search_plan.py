"""Validation of a request to compare models, and the choice of search method."""

from collections.abc import Callable, Iterable
from functools import cached_property

import numpy as np

from bayes_core import limits
from bayes_core.array_utils import Array, is_number
from bayes_core.data.model_frame import Regression
from bayes_core.errors import InputError
from bayes_core.formatting import format_number
from bayes_core.model_selection import direct_fits
from bayes_core.model_selection.marginal_likelihood import MarginalLikelihood
from bayes_core.model_selection.model_comparison import ModelComparison
from bayes_core.model_selection.model_counts import ModelCounts, count_models
from bayes_core.model_selection.model_space import ModelPrior, ModelSpace
from bayes_core.model_selection.search.enumeration import (
    enumerate_and_sample,
    enumerate_models,
    score_listed_models,
)
from bayes_core.model_selection.search.enumeration_tree import MAX_FREE_TERMS
from bayes_core.model_selection.search.gibbs_sampler import sample_models
from bayes_core.model_selection.search.importance_reweighting import ImportanceSample
from bayes_core.model_selection.search.search_result import ProgressCallback, SearchEstimate, SearchResult
from bayes_core.posterior.parameter_distribution import create_rng

# The unit of cost is one model of one-column terms in the enumeration tree, which takes about 15 ns.
_MAX_AUTO_ENUMERATION_COST = 2**30
_SAMPLER_COST = 2**26
_TOP_MODEL_COUNT = 2048
DEFAULT_TOLERANCE = 0.01
DEFAULT_MAX_STEPS = 4_000_000

type SearchFunction = Callable[[MarginalLikelihood, ProgressCallback], SearchResult | SearchEstimate]


def _ignore_progress(fraction: float) -> None:
    pass


class SearchPlan:
    """A validated request to compare models, with the options of `compare`.

    Before the search runs, `uses_sampler` is whether it will use the Gibbs sampler, and `cost` is its
    estimated running time, in units of one enumerated model.
    """

    # This is whether `enumerate_and_sample` and `reweight` are supported.
    can_reweight = True

    def __init__(
        self,
        data: Regression,
        evidence: MarginalLikelihood,
        *,
        model_prior: ModelPrior = "beta-binomial",
        heredity: bool = True,
        always: Iterable[str] = (),
        free_intercept: bool = False,
        among: Iterable[Iterable[str]] | None = None,
        method: str = "auto",
        seed: int | None = 0,
    ) -> None:
        if method not in ("auto", "enumerate", "gibbs"):
            raise InputError(f"The method must be 'auto', 'enumerate' or 'gibbs', and not {method!r}.")
        create_rng(seed)
        self.data = data
        self.evidence = evidence
        self.seed = seed
        self.cost: float
        self.space = space = ModelSpace(
            data.design,
            self.evidence.skipped_columns,
            model_prior,
            heredity,
            always or (),
            bool(free_intercept),
            among,
        )
        free_count = len(space.free_terms)
        # Counting the models of many terms takes seconds, so the limits on terms are checked first.
        if space.listed_models is None and free_count > limits.MAX_SAMPLED_TERMS:
            raise InputError(
                f"{free_count} free terms are past the limit of {limits.MAX_SAMPLED_TERMS}. "
                "Remove some, or force them in."
            )
        if space.listed_models is None and free_count > MAX_FREE_TERMS:
            if method == "enumerate":
                raise InputError(
                    f"{free_count} free terms are too many to enumerate: the limit is {MAX_FREE_TERMS}. "
                    "Sample the models instead."
                )
            self.uses_sampler = True
            self.cost = _SAMPLER_COST
            return
        model_count = self.model_counts.model_count
        if space.listed_models is not None:
            self.uses_sampler = False
            self.cost = model_count * space.column_count**2
            return
        # Each term's rotations are shared by all the models that differ only in later terms.
        widths = space.widths[space.free_terms][::-1].astype(float)
        rotations = widths * np.cumsum(widths) ** 2 / 6
        self.cost = model_count * float((rotations / 2.0 ** np.arange(1, free_count + 1)).sum())
        exceeds_limit = model_count > limits.MAX_ENUMERATED_MODELS
        if method == "enumerate" and exceeds_limit:
            raise InputError(
                f"{format_number(model_count)} models of {free_count} terms are too many to enumerate: "
                f"the limit is {format_number(limits.MAX_ENUMERATED_MODELS)}. Sample them instead."
            )
        is_costly = exceeds_limit or self.is_sampling_faster(_MAX_AUTO_ENUMERATION_COST)
        self.uses_sampler = free_count > 0 and (method == "gibbs" or (method == "auto" and is_costly))
        if self.uses_sampler:
            self.cost = _SAMPLER_COST

    @cached_property
    def model_counts(self) -> ModelCounts:
        """The number of allowed models, and their prior probabilities by size and by term."""
        return count_models(self.space)

    def is_sampling_faster(self, max_cost: float) -> bool:
        """Return whether `cost` exceeds `max_cost` and the sampler would reduce it."""
        # Terms with many columns also slow the sampler.
        widths = self.space.widths[self.space.free_terms].astype(float)
        is_costly = self.cost > max_cost + 1000 * (widths**3).sum() and self.model_counts.model_count > 2**16
        return bool(is_costly and self.space.listed_models is None)

    def run(
        self,
        progress: ProgressCallback | None = None,
        tolerance: float = DEFAULT_TOLERANCE,
        most_steps: int = DEFAULT_MAX_STEPS,
    ) -> ModelComparison:
        """Search the models. The arguments are those of `compare`."""
        if not (is_number(tolerance) and 0 < tolerance <= 0.05 and is_number(most_steps)):
            raise InputError(
                "The tolerance must lie between 0 and 0.05, and most_steps must be a number, "
                f"but tolerance is {tolerance!r} and most_steps is {most_steps!r}."
            )
        if self.uses_sampler:
            return self.sample(progress, tolerance, most_steps)
        return self._search(self._enumerate, progress or _ignore_progress)

    def sample(
        self,
        progress: ProgressCallback | None = None,
        tolerance: float = DEFAULT_TOLERANCE,
        most_steps: int = DEFAULT_MAX_STEPS,
    ) -> ModelComparison:
        """Run the search with the Gibbs sampler, regardless of `uses_sampler`.

        The result is still exact if the models were listed with `among`, or if there are no free terms.
        """
        if self.space.listed_models is not None or not len(self.space.free_terms):
            return self.run(progress)

        def run_sampler(evidence: MarginalLikelihood, on_progress: ProgressCallback) -> SearchEstimate:
            return sample_models(
                evidence, self.space, create_rng(self.seed), tolerance, most_steps, on_progress
            )

        return self._search(run_sampler, progress or _ignore_progress)

    def _enumerate(self, evidence: MarginalLikelihood, progress: ProgressCallback) -> SearchResult:
        if self.space.listed_models is not None:
            return score_listed_models(evidence, self.space, self.space.listed_models)
        return enumerate_models(
            evidence, self.space, self.model_counts.model_count, _TOP_MODEL_COUNT, progress
        )

    def _search(self, search: SearchFunction, progress: ProgressCallback) -> ModelComparison:
        """Apply `search` under the plan's prior. A pool overrides this to search under each component."""
        return self._search_under(self.evidence, search, progress)

    def _search_under(
        self, evidence: MarginalLikelihood, search: SearchFunction, progress: ProgressCallback
    ) -> ModelComparison:
        result = search(evidence, progress)
        return ModelComparison(self.data, evidence, self.space, self.model_counts, result, progress)

    def enumerate_and_sample(self, sample_size: int) -> ModelComparison:
        """Enumerate the models, and in the same traversal draw about `sample_size` for `reference_search`."""
        result, sample = enumerate_and_sample(
            self.evidence, self.space, self.model_counts.model_count, _TOP_MODEL_COUNT, sample_size
        )
        return ModelComparison(
            self.data, self.evidence, self.space, self.model_counts, result, _ignore_progress, sample
        )

    def reweight(self, importance_sample: ImportanceSample) -> ModelComparison:
        """Estimate the comparison without a search, from models of the same terms found under similar priors.

        The result's `reweighting_bound` bounds its error.
        """
        estimate = importance_sample.reweight(self.evidence, self.space)
        return ModelComparison(
            self.data, self.evidence, self.space, self.model_counts, estimate, _ignore_progress
        )

    def find_best_model(self, models: Iterable[Iterable[str]]) -> tuple[str, ...]:
        """Return the terms of the most probable of `models`, which must all be allowed."""
        candidates = np.array([self.space.encode_model(terms) for terms in models])
        # Weights are rounded as in enumeration, so that rounding error does not break exact ties.
        return self.space.get_term_names(candidates[self.compute_log_weights(candidates).round(7).argmax()])

    def compute_log_weights(self, models: Array) -> Array:
        """Compute the log of each model's prior weight times its marginal likelihood."""
        return direct_fits.compute_log_weights(self.evidence, self.space, models)
