"""Exact posterior probabilities of all allowed models, or of a list of models."""

import math

import numpy as np

from bayes_core.array_utils import Array
from bayes_core.errors import InputError
from bayes_core.model_selection import direct_fits
from bayes_core.model_selection.marginal_likelihood import MarginalLikelihood
from bayes_core.model_selection.model_space import ModelSpace
from bayes_core.model_selection.search.enumeration_tree import LeafBatch, NodeSelector, TreeTraversal
from bayes_core.model_selection.search.poisson_sampling import PoissonSampler
from bayes_core.model_selection.search.search_result import ModelSample, ProgressCallback, SearchResult

# A log scale, and the weights of a batch of nodes in units of exp(log scale).
_ScaledWeights = tuple[float, Array]
_MIN_LOG_WEIGHT = -1e300


def enumerate_models(
    evidence: MarginalLikelihood,
    space: ModelSpace,
    model_count: float,
    top_count: int,
    progress: ProgressCallback,
) -> SearchResult:
    """Score every allowed model, and return the totals with the `top_count` most probable models.

    `progress` receives the fraction of `model_count` visited. Raises InputError if no model is identified.
    """
    accumulator = _WeightAccumulator(len(space.free_terms), top_count, evidence.is_singular)
    return _run_enumeration(evidence, space, model_count, accumulator, progress)


def enumerate_and_sample(
    evidence: MarginalLikelihood, space: ModelSpace, model_count: float, top_count: int, sample_size: int
) -> tuple[SearchResult, ModelSample]:
    """Enumerate the models, and sample up to about `sample_size` of them in the same traversal."""
    accumulator = _SamplingAccumulator(len(space.free_terms), top_count, evidence.is_singular, sample_size)
    search = _run_enumeration(evidence, space, model_count, accumulator, lambda _: None)
    return search, accumulator.sampler.build_sample(space, search.log_total - math.log(sample_size))


def _run_enumeration(
    evidence: MarginalLikelihood,
    space: ModelSpace,
    model_count: float,
    accumulator: _WeightAccumulator,
    progress: ProgressCallback,
) -> SearchResult:
    TreeTraversal(evidence, space, accumulator, lambda visited: progress(visited / model_count)).run()
    total = float(accumulator.size_weights.sum())
    if total == 0:
        raise build_unidentified_error()
    accumulator.trim_top_models()
    # Duplicated columns give exact ties, which are broken by model code rather than by rounding error.
    order = np.lexsort((accumulator.codes[0], -accumulator.log_weights[0].round(7)))
    inclusion = space.is_forced.astype(float)
    exclusion = np.zeros(len(space.names))
    term_probabilities = accumulator.term_weights / accumulator.term_weights.sum(axis=0)
    exclusion[space.free_terms], inclusion[space.free_terms] = term_probabilities
    return SearchResult(
        accumulator.log_scale + math.log(total),
        inclusion,
        exclusion,
        accumulator.size_weights / total,
        space.decode_models(accumulator.codes[0][order]),
        accumulator.log_weights[0][order],
        accumulator.unidentified_count,
    )


def score_listed_models(evidence: MarginalLikelihood, space: ModelSpace, models: Array) -> SearchResult:
    """Return the exact posterior over `models`, which are fitted directly rather than through the tree."""
    size = space.count_free_terms(models)
    log_weights = direct_fits.compute_log_weights(evidence, space, models)
    order = np.argsort(-log_weights, kind="stable")[: np.isfinite(log_weights).sum()]
    if not len(order):
        raise build_unidentified_error()
    log_total = float(np.logaddexp.reduce(log_weights[order]))
    probabilities = np.exp(log_weights - log_total)
    size_probabilities = np.bincount(size, probabilities, len(space.free_terms) + 1)
    inclusion = np.where(models.all(axis=0), 1.0, np.minimum(probabilities @ models, 1))
    return SearchResult(
        log_total,
        inclusion,
        probabilities @ ~models,
        size_probabilities,
        models[order],
        log_weights[order],
        len(models) - len(order),
    )


def build_unidentified_error() -> InputError:
    """Return the error for a model space in which every model is rank-deficient."""
    return InputError(
        "No allowed model can be identified: the required terms are collinear, or outnumber the rows. "
        "Force fewer terms in, or use guesses that fix every coefficient."
    )


class _WeightAccumulator:
    """A `TreeVisitor` that sums the weights by size and by term, and keeps the most probable models.

    Sums are in units of exp(`log_scale`), the largest weight so far, to avoid overflow. `term_weights` has
    shape (2, free term): row 0 sums the models without each term, and row 1 those with it.
    """

    def __init__(self, free_count: int, top_count: int, is_singular: bool) -> None:
        self.top_count, self.is_singular = top_count, is_singular
        self.log_scale = self.threshold = _MIN_LOG_WEIGHT
        self.size_weights = np.zeros(free_count + 1)
        self.term_weights = np.zeros((2, free_count))
        self.codes = [np.empty(0, dtype=np.int64)]
        self.log_weights = [np.empty(0)]
        self.buffered_count = self.unidentified_count = 0

    def visit_leaves(self, leaves: LeafBatch) -> _ScaledWeights:
        weight = leaves.log_weight
        if self.is_singular:
            self.unidentified_count += int(np.isinf(weight).sum())
        max_log_weight = float(weight.max())
        if max_log_weight > self.log_scale:
            rescale_factor = math.exp(self.log_scale - max_log_weight)
            self.size_weights = self.size_weights * rescale_factor
            self.term_weights = self.term_weights * rescale_factor
            self.log_scale = max_log_weight
        if max_log_weight > self.threshold:
            candidate_indices = np.flatnonzero(weight > self.threshold)
            self.codes.append(leaves.codes[candidate_indices])
            self.log_weights.append(weight[candidate_indices])
            self.buffered_count += len(candidate_indices)
            if self.buffered_count > 2 * self.top_count:
                self.trim_top_models()
        weight -= self.log_scale
        np.exp(weight, out=weight)
        self.size_weights += np.bincount(leaves.size, weight, len(self.size_weights))
        return self.log_scale, weight

    def trim_top_models(self) -> None:
        """Keep the `top_count` best buffered models, and raise `threshold` if any are discarded."""
        codes = np.concatenate(self.codes)
        log_weights = np.concatenate(self.log_weights)
        if len(codes) > self.top_count:
            top_indices = np.argpartition(log_weights, -self.top_count)[-self.top_count :]
            codes, log_weights = codes[top_indices], log_weights[top_indices]
            self.threshold = float(log_weights.min())
        self.codes = [codes]
        self.log_weights = [log_weights]
        self.buffered_count = len(codes)

    def merge_children(
        self,
        level: int,
        children: _ScaledWeights,
        allowed: NodeSelector,
        excluded_count: int,
        rows: list[Array],
    ) -> _ScaledWeights:
        if level < 0:
            return children
        log_scale, weight = children
        without_term = weight[:excluded_count]
        with_term = weight[excluded_count:]
        self.term_weights[0, level] += without_term.sum()
        self.term_weights[1, level] += with_term.sum()
        without_term[allowed] += with_term
        return log_scale, without_term

    def join_batches(self, batches: list[_ScaledWeights]) -> _ScaledWeights:
        aligned = [
            weights if log_scale == self.log_scale else weights * math.exp(log_scale - self.log_scale)
            for log_scale, weights in batches
        ]
        return self.log_scale, np.concatenate(aligned)


class _SamplingAccumulator(_WeightAccumulator):
    """A `_WeightAccumulator` that also draws a Poisson sample of the models."""

    def __init__(self, free_count: int, top_count: int, is_singular: bool, sample_size: int) -> None:
        super().__init__(free_count, top_count, is_singular)
        self.sampler, self.sample_size = PoissonSampler(), sample_size

    def visit_leaves(self, leaves: LeafBatch) -> _ScaledWeights:
        # The total weight is not known yet. A lower bound keeps every model that the final sample needs.
        min_log_total = max(
            self.log_scale + math.log(max(self.size_weights.sum(), 1)), float(leaves.log_weight.max())
        )
        self.sampler.add_leaves(leaves, min_log_total - math.log(self.sample_size))
        return super().visit_leaves(leaves)
