"""Exact model-averaged means and covariances, computed by a backward pass over the model tree.

Given g and σ², a model's coefficients θ solve R·θ = δ·r + √(δσ²)·ε, where [R, r] is its triangular factor,
δ the shrinkage factor and ε standard normal. Back substitution is linear, so it can be applied to the
moments of a whole subtree at once. The vector (θ, −δ) is tracked, so that r is just one more column.
"""

import math
from dataclasses import dataclass

import numpy as np

from bayes_core.array_utils import Array
from bayes_core.model_selection.marginal_likelihood import MarginalLikelihood
from bayes_core.model_selection.model_space import ModelSpace
from bayes_core.model_selection.search.enumeration_tree import (
    LeafBatch,
    NodeSelector,
    TreeTraversal,
    get_column_order,
)
from bayes_core.model_selection.search.poisson_sampling import PoissonSampler
from bayes_core.model_selection.search.search_result import (
    AveragedMoments,
    ModelSample,
    ProgressCallback,
    SearchResult,
)
from bayes_core.tolerances import MIN_TAIL_PROBABILITY, TINY, TINY_SCALE

SAMPLE_SIZE = 2048


def compute_variance_factor(df: Array | float) -> Array:
    """Return E[σ²]/s = df/(df − 2), or 1 where `df` ≤ 2 and the caller reports an infinite sd."""
    return np.where(df > 2, df / np.maximum(df - 2, TINY_SCALE), 1.0)


def compute_exact_averages(
    evidence: MarginalLikelihood,
    space: ModelSpace,
    search: SearchResult,
    model_count: float,
    progress: ProgressCallback,
) -> tuple[AveragedMoments, ModelSample]:
    """Return the exact averaged moments and a sample of models, from a second traversal of the tree.

    `search` is the result of `enumerate_models`, and supplies the normalising constant. Models above the
    sampling threshold are always in the sample, with weights proportional to their probabilities.
    """
    accumulator = _MomentAccumulator(evidence, search)
    root = TreeTraversal(evidence, space, accumulator, lambda visited: progress(visited / model_count)).run()
    inverse_order = np.argsort(get_column_order(space))
    moments = AveragedMoments(
        root.mean[inverse_order, 0],
        root.covariance[..., 0][np.ix_(inverse_order, inverse_order)],
        accumulator.residual_variance,
    )
    return moments, accumulator.sampler.build_sample(space, accumulator.log_threshold)


def compute_sampling_threshold(top_weights: Array, sample_size: int) -> float:
    """Return the τ at which inclusion probabilities min(1, weight/τ) select about `sample_size` items.

    The weights of all items sum to 1. `top_weights` holds the largest in descending order, and only its first
    `sample_size` entries are used.
    """
    top_weights = top_weights[:sample_size]
    remaining = np.maximum(1 - np.cumsum(top_weights) + top_weights, MIN_TAIL_PROBABILITY)
    return float((remaining / (sample_size - np.arange(len(top_weights)))).min())


@dataclass(frozen=True)
class _SubtreeMoments:
    """The posterior moments over the models below each node of a batch, with nodes on the last axis.

    `weight` is those models' total probability. `mean` (entry, node) and `covariance` (entry, entry, node)
    are the moments of (θ, −δ), for the coefficients θ of the undecided terms. `shrunk_variance` is E[δσ²].
    """

    weight: Array
    mean: Array
    covariance: Array
    shrunk_variance: Array

    def __getitem__(self, selector: NodeSelector) -> _SubtreeMoments:
        return _SubtreeMoments(
            self.weight[selector],
            self.mean[:, selector],
            self.covariance[..., selector],
            self.shrunk_variance[selector],
        )


class _MomentAccumulator:
    """A `TreeVisitor` that accumulates the averaged moments and samples the models."""

    def __init__(self, evidence: MarginalLikelihood, search: SearchResult) -> None:
        self.evidence, self.log_total = evidence, search.log_total
        threshold = compute_sampling_threshold(np.exp(search.log_weights - search.log_total), SAMPLE_SIZE)
        self.sampler = PoissonSampler()
        self.log_threshold = search.log_total + math.log(threshold)
        self.residual_variance = 0.0

    def visit_leaves(self, leaves: LeafBatch) -> _SubtreeMoments:
        self.sampler.add_leaves(leaves, self.log_threshold)
        weight = np.exp(leaves.log_weight - self.log_total)
        delta, delta_variance, delta_s, s = self.evidence.compute_shrinkage_moments(leaves.rss, leaves.q)
        factor = compute_variance_factor(self.evidence.get_df(leaves.q))
        self.residual_variance += float(np.einsum("i,i", weight, factor * s))
        return _SubtreeMoments(weight, -delta[None], delta_variance[None, None], delta_s * factor)

    def merge_children(
        self,
        level: int,
        children: _SubtreeMoments,
        allowed: NodeSelector,
        excluded_count: int,
        rows: list[Array],
    ) -> _SubtreeMoments:
        included = self._back_substitute(children[excluded_count:], rows)
        if level < 0:
            return included
        if isinstance(allowed, slice):
            return _combine_moments(children[:excluded_count], included)
        combined = _combine_moments(children[:excluded_count][allowed], included)
        width = len(rows)
        parents = _expand_moments(children[:excluded_count], width)
        parents.mean[:width] = parents.covariance[:width] = parents.covariance[:, :width] = 0
        parents.weight[allowed] = combined.weight
        parents.shrunk_variance[allowed] = combined.shrunk_variance
        parents.mean[:, allowed] = combined.mean
        parents.covariance[..., allowed] = combined.covariance
        return parents

    def _back_substitute(self, subtrees: _SubtreeMoments, rows: list[Array]) -> _SubtreeMoments:
        """Prepend the moments of an included term's coefficients, given its `rows` of the triangular factor.

        Each coefficient is a linear function of the later entries, plus an error of variance δσ²/pivot².
        """
        expanded = _expand_moments(subtrees, len(rows))
        mean, covariance = expanded.mean, expanded.covariance
        for i in reversed(range(len(rows))):
            pivot, trailing = rows[i][0, 0], slice(i + 1, None)
            if self.evidence.is_singular:
                pivot = np.where(np.abs(pivot) > self.evidence.min_pivot, pivot, np.inf)
            inverse = -1 / pivot
            slope = rows[i][1:, 0] * inverse
            np.einsum("jn,jn->n", slope, mean[trailing], out=mean[i])
            np.einsum("jn,jkn->kn", slope, covariance[trailing, trailing], out=covariance[i, trailing])
            covariance[trailing, i] = covariance[i, trailing]
            np.einsum("jn,jn->n", slope, covariance[i, trailing], out=covariance[i, i])
            covariance[i, i] += subtrees.shrunk_variance * inverse * inverse
        return expanded

    def join_batches(self, batches: list[_SubtreeMoments]) -> _SubtreeMoments:
        fields = zip(
            *((batch.weight, batch.mean, batch.covariance, batch.shrunk_variance) for batch in batches),
            strict=True,
        )
        return _SubtreeMoments(*(np.concatenate(field, axis=-1) for field in fields))


def _expand_moments(subtrees: _SubtreeMoments, width: int) -> _SubtreeMoments:
    """Return a copy of `subtrees` with `width` uninitialised leading entries."""
    dimension = len(subtrees.mean) + width
    node_count = len(subtrees.weight)
    mean = np.empty((dimension, node_count))
    covariance = np.empty((dimension, dimension, node_count))
    mean[width:] = subtrees.mean
    covariance[width:, width:] = subtrees.covariance
    return _SubtreeMoments(subtrees.weight, mean, covariance, subtrees.shrunk_variance)


def _combine_moments(excluded: _SubtreeMoments, included: _SubtreeMoments) -> _SubtreeMoments:
    """Return the moments of the mixture of two subtrees, overwriting the arrays of `included`.

    The law of total covariance is applied to central moments, so small variances suffer no cancellation.
    """
    width = len(included.mean) - len(excluded.mean)
    weight = excluded.weight + included.weight
    total = weight + TINY
    included_fraction = included.weight / total
    excluded_fraction = excluded.weight / total
    mean, covariance = included.mean, included.covariance
    mean_difference = mean.copy()
    mean_difference[width:] -= excluded.mean
    mean *= included_fraction
    mean[width:] += excluded_fraction * excluded.mean
    covariance += mean_difference[:, None] * (excluded_fraction * mean_difference)
    covariance *= included_fraction
    covariance[width:, width:] += excluded_fraction * excluded.covariance
    return _SubtreeMoments(
        weight,
        mean,
        covariance,
        included_fraction * included.shrunk_variance + excluded_fraction * excluded.shrunk_variance,
    )
