"""Importance sampling that reuses the models from earlier searches under another prior."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from bayes_core.array_utils import Array, pack_row_keys
from bayes_core.model_selection import direct_fits
from bayes_core.model_selection.marginal_likelihood import MarginalLikelihood
from bayes_core.model_selection.model_space import ModelSpace
from bayes_core.model_selection.search.mode_search import compute_stepwise_paths
from bayes_core.model_selection.search.search_result import ModelSample, SearchEstimate, SearchResult
from bayes_core.model_selection.search.sweep_operator import SweepOperator

_PROBED_MODEL_COUNT = 8
_TOP_PROBE_COUNT = 32
_BRIDGE_ITERATIONS = 30


@dataclass(frozen=True)
class ReferenceSearch:
    """The result of a search under one prior, whose sample serves as an importance sampling proposal."""

    evidence: MarginalLikelihood
    space: ModelSpace
    search: SearchResult
    sample: ModelSample

    def thin_sample(self, max_models: int) -> ModelSample:
        """Return a reweighted Poisson subsample of `sample`, with up to about `max_models` models."""
        weights = self.sample.weights
        probability = (
            np.minimum(weights * max_models, 1) if len(weights) > max_models else np.ones(len(weights))
        )
        is_selected = np.random.default_rng(0).random(len(probability)) < probability
        probability = probability[is_selected]
        weights = weights[is_selected] / probability
        variances = self.sample.weight_variances[is_selected] / probability + weights**2 * (1 - probability)
        return ModelSample(self.sample.models[is_selected], weights, variances)

    def build_probe_models(self) -> Array:
        """Return the top models and the stepwise paths, which reveal mass that the sample misses."""
        return np.vstack(
            [self.search.top_models[:_TOP_PROBE_COUNT], compute_stepwise_paths(self.evidence, self.space)]
        )


@dataclass(frozen=True)
class ImportanceSample:
    """A set of distinct models that can be reweighted to any prior.

    Each model represents exp(`log_counts`) models of the full space, and `squared_relative_errors` is the
    relative variance of that count. `statistics` caches the models' fits to `r_factors`.
    """

    models: Array
    log_counts: Array
    squared_relative_errors: Array
    r_factors: Array
    statistics: direct_fits.ModelStatistics

    @classmethod
    def from_references(cls, references: Sequence[ReferenceSearch], max_models: int) -> ImportanceSample:
        """Pool up to about `max_models` sampled models from each reference, and its probe models.

        A sample from two references covers the priors between them.
        """
        samples = [reference.thin_sample(max_models) for reference in references]
        sampled_models = np.vstack([sample.models for sample in samples])
        all_models = np.vstack(
            [sampled_models, *(reference.build_probe_models() for reference in references)]
        )
        _, first_indices, model_indices = np.unique(
            pack_row_keys(all_models), return_index=True, return_inverse=True
        )
        models = all_models[first_indices]
        model_indices = model_indices[: len(sampled_models)]
        weights = np.bincount(
            model_indices, np.concatenate([sample.weights for sample in samples]), len(models)
        )
        variances = np.bincount(
            model_indices, np.concatenate([sample.weight_variances for sample in samples]), len(models)
        )

        evidence, space = references[0].evidence, references[0].space
        # A probe model is not a random draw, so it represents only itself, with a relative error of 1.
        log_counts = np.zeros(len(models))
        squared_errors = np.ones(len(models))
        is_sampled = weights > 0
        importance_sample = cls(
            models,
            log_counts,
            squared_errors,
            evidence.r_factors,
            direct_fits.ModelStatistics.from_mask(evidence, space.build_column_mask(models)),
        )
        log_weights = np.array(
            [
                importance_sample.compute_log_weights(reference.evidence, reference.space)[is_sampled]
                for reference in references
            ]
        )
        log_totals = np.array([reference.search.log_total for reference in references])
        log_counts[is_sampled] = _estimate_log_counts(np.log(weights[is_sampled]), log_weights, log_totals)
        squared_errors[is_sampled] = variances[is_sampled] / weights[is_sampled] ** 2
        return importance_sample

    def compute_log_weights(self, evidence: MarginalLikelihood, space: ModelSpace) -> Array:
        """Return the log of each model's prior weight times its marginal likelihood."""
        has_same_factors = np.array_equal(evidence.r_factors, self.r_factors)
        statistics = (
            self.statistics
            if has_same_factors
            else direct_fits.ModelStatistics.from_mask(evidence, space.build_column_mask(self.models))
        )
        return np.asarray(
            statistics.compute_scores(evidence) + space.log_prior[space.count_free_terms(self.models)]
        )

    def reweight(self, evidence: MarginalLikelihood, space: ModelSpace) -> SearchEstimate:
        """Estimate the posterior under `evidence` and `space` by self-normalised importance sampling.

        The standard errors grow as the weight concentrates on models with uncertain counts.
        """
        log_weights = self.compute_log_weights(evidence, space)
        sizes = space.count_free_terms(self.models)
        log_total = float(np.logaddexp.reduce(log_weights + self.log_counts))
        probabilities = np.exp(log_weights + self.log_counts - log_total)
        inclusion = np.minimum(probabilities @ self.models, 1)
        variances = probabilities**2 * self.squared_relative_errors
        order = np.argsort(-log_weights, kind="stable")[: np.isfinite(log_weights).sum()]
        size_probabilities = np.bincount(sizes, probabilities, len(space.free_terms) + 1)
        search = SearchResult(
            log_total, inclusion, 1 - inclusion, size_probabilities, self.models[order], log_weights[order]
        )
        # The squared deviation is at least ¼, its value at probability ½, as few models may agree by chance.
        errors = np.sqrt(variances @ np.maximum((self.models - inclusion) ** 2, 0.25))
        # Sampled models represent all absent ones. Any excess mass of absent neighbours adds to the error.
        represented_mass = probabilities @ -np.expm1(-np.maximum(self.log_counts, 0))
        missing_mass = self._compute_missing_neighbor_mass(evidence, space, search)
        errors = (errors + max(missing_mass - represented_mass, 0)) * ~space.is_forced
        has_mass = probabilities > 0
        return SearchEstimate(
            search, ModelSample(self.models[has_mass], probabilities[has_mass], variances[has_mass]), errors
        )

    @cached_property
    def _model_keys(self) -> set[bytes]:
        return set(map(bytes, self.models))

    def _compute_missing_neighbor_mass(
        self, evidence: MarginalLikelihood, space: ModelSpace, search: SearchResult
    ) -> float:
        """Return the probability, capped at 1, of the top models' one-flip neighbours not in `models`."""
        top_models = search.top_models[:_PROBED_MODEL_COUNT]
        log_weights = (
            SweepOperator(evidence, space, top_models.copy()).compute_log_odds()
            + search.log_weights[:_PROBED_MODEL_COUNT, None]
        )
        neighbors = top_models[:, None] ^ np.eye(len(space.names), dtype=bool)[space.free_terms]
        log_weight_by_model = dict(
            zip(map(bytes, neighbors.reshape(-1, len(space.names))), log_weights.ravel(), strict=True)
        )
        missing_weights = [
            weight for model, weight in log_weight_by_model.items() if model not in self._model_keys
        ]
        return float(np.exp(min(np.logaddexp.reduce(missing_weights, initial=-np.inf) - search.log_total, 0)))


def _estimate_log_counts(log_sample_weights: Array, log_weights: Array, log_totals: Array) -> Array:
    """Return the log of each model's pooled sample weight over its summed reference probabilities.

    This is the balance heuristic of multiple importance sampling. `log_weights` has shape (reference, model).
    A sampler only estimates its entry of `log_totals`, so the totals are iterated to agree with the samples,
    as in bridge sampling.
    """
    for _ in range(_BRIDGE_ITERATIONS if len(log_weights) > 1 else 1):
        log_counts = log_sample_weights - np.logaddexp.reduce(log_weights - log_totals[:, None])
        log_totals = special.logsumexp(log_weights + log_counts, axis=1)
    return np.asarray(log_counts)
