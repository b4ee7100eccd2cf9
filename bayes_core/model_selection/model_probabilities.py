"""The probabilities of models and terms as plain arrays, under one prior or under many at once."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from bayes_core.array_utils import Array, PerFrame
from bayes_core.model_selection.direct_fits import ModelStatistics
from bayes_core.model_selection.marginal_likelihood import MarginalLikelihood
from bayes_core.model_selection.model_space import ModelSpace
from bayes_core.model_selection.search.enumeration import build_unidentified_error
from bayes_core.model_selection.search.enumeration_tree import LeafBatch, NodeSelector, TreeTraversal
from bayes_core.tolerances import EPSILON

TOP_MODEL_COUNT = 8
_MAX_PROBABILITY = 1 - EPSILON


@dataclass(frozen=True)
class ModelProbabilities:
    """The probabilities of models, terms and model sizes, as arrays that may have a leading frame axis.

    Attributes
    ----------
    terms, prior_name, model_count
        The term names, the prior's display name, and the number of allowed models.
    forced_count
        The number of terms that every model has.
    top_models, probabilities
        The most probable models, each a row of booleans over `terms`, and their posterior probabilities.
    inclusion, prior_inclusion
        The posterior and prior inclusion probability of each term.
    sizes, prior_sizes
        The posterior and prior probability of each model size, starting at `forced_count` terms.
    error_bound
        The bound on the probabilities' error if they were reweighted from another prior, and otherwise 0.
    """

    terms: list[str]
    prior_name: str
    model_count: float
    forced_count: int
    top_models: Array
    probabilities: Array
    inclusion: Array
    prior_inclusion: Array
    sizes: Array
    prior_sizes: Array
    error_bound: float = 0.0

    def cap_below_one(self) -> ModelProbabilities:
        """Return a copy in which a probability is exactly 1 only if it was already 1 under the prior."""
        cap = 1 if self.model_count == 1 else _MAX_PROBABILITY
        return replace(
            self,
            probabilities=np.minimum(self.probabilities, cap),
            inclusion=np.where(self.prior_inclusion >= 1, 1, np.minimum(self.inclusion, _MAX_PROBABILITY)),
            sizes=np.minimum(self.sizes, cap),
        )


def compute_model_probabilities(
    evidences: Sequence[MarginalLikelihood],
    space: ModelSpace,
    log_prior: Array,
    mixture_weights: Sequence[PerFrame] = (),
) -> ModelProbabilities:
    """Compute exact model probabilities, sharing one tree traversal among priors with equal R factors.

    `evidences` holds either one marginal likelihood, which may have frames, or one per frame. If
    `mixture_weights` is given, they are instead the components of a pool. `log_prior` is indexed by model
    size, and may also have frames.
    """
    first = evidences[0]
    models, statistics = _collect_model_statistics(first, space)

    def compute_scores(evidence: MarginalLikelihood) -> Array:
        has_same_factors = evidence is first or np.array_equal(evidence.r_factors, first.r_factors)
        if has_same_factors:
            return statistics.compute_scores(evidence)
        return _collect_model_statistics(evidence, space)[1].compute_scores(evidence)

    sizes = space.count_free_terms(models)
    model_log_prior = log_prior[..., sizes]
    if mixture_weights:
        with np.errstate(divide="ignore"):
            log_terms = [
                np.log(w) + evidence.log_constant + compute_scores(evidence)
                for w, evidence in zip(mixture_weights, evidences, strict=True)
            ]
        log_weights = model_log_prior + reduce(np.logaddexp, log_terms)
    elif len(evidences) > 1:
        log_weights = model_log_prior + np.array(list(map(compute_scores, evidences)))
    else:
        log_weights = model_log_prior + compute_scores(first)
    identified_count = int(np.isfinite(log_weights).sum(axis=-1).min())
    if not identified_count:
        raise build_unidentified_error()
    prior, posterior = _normalize_log_weights(model_log_prior), _normalize_log_weights(log_weights)
    top_indices = _find_top_indices(log_weights, min(TOP_MODEL_COUNT, identified_count))
    term_indicators = models.astype(float)
    size_indicators = np.eye(len(space.free_terms) + 1)[sizes]
    return ModelProbabilities(
        space.names,
        "the pool" if mixture_weights else first.name,
        len(models),
        int(space.is_forced.sum()),
        models[top_indices],
        np.take_along_axis(posterior, top_indices, -1),
        posterior @ term_indicators,
        np.where(space.is_forced, 1, prior @ term_indicators),
        posterior @ size_indicators,
        prior @ size_indicators,
    ).cap_below_one()


def _normalize_log_weights(log_weights: Array) -> Array:
    weights = np.exp(log_weights - log_weights.max(axis=-1, keepdims=True))
    return np.asarray(weights / weights.sum(axis=-1, keepdims=True))


def _find_top_indices(log_weights: Array, count: int) -> Array:
    """Return the indices of the `count` largest weights, in descending order of weight.

    As in enumeration, weights are rounded so that ties go to the lower index despite rounding error.
    """
    top_indices = np.sort(np.argpartition(log_weights, -count)[..., -count:])
    order = np.argsort(-np.take_along_axis(log_weights, top_indices, -1).round(7), kind="stable")
    return np.take_along_axis(top_indices, order, -1)


def _collect_model_statistics(
    evidence: MarginalLikelihood, space: ModelSpace
) -> tuple[Array, ModelStatistics]:
    collector = _LeafCollector()
    TreeTraversal(evidence, space, collector, lambda _: None).run()
    parts = (
        (batch.codes, batch.q, batch.rss, 0.0 * batch.q if batch.offset is None else batch.offset)
        for batch in collector.batches
    )
    codes, *statistics = (np.concatenate(part, axis=-1) for part in zip(*parts, strict=True))
    order = np.argsort(codes)
    return space.decode_models(codes[order]), ModelStatistics(
        *(part.take(order, axis=-1) for part in statistics)
    )


class _LeafCollector:
    """A tree visitor that stores the leaves without aggregating them."""

    def __init__(self) -> None:
        self.batches: list[LeafBatch] = []

    def visit_leaves(self, leaves: LeafBatch) -> None:
        """Store a batch of leaves."""
        self.batches.append(leaves)

    def merge_children(
        self, level: int, children: None, allowed: NodeSelector, excluded_count: int, rows: list[Array]
    ) -> None:
        pass

    def join_batches(self, batches: list[None]) -> None:
        pass
