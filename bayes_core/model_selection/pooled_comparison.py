"""Model comparison under a mixture of priors, for which p(y | γ) = Σ wⱼ·pⱼ(y | γ).

The models are searched separately under each component j. Its results are then weighted in proportion to
wⱼ·Σ p(γ)·pⱼ(y | γ), where the sum is over the models γ.
"""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from bayes_core.array_utils import Array, pack_row_keys
from bayes_core.data.model_frame import Regression
from bayes_core.distributions.student_t_mixture import StudentTMixture
from bayes_core.findings import Finding
from bayes_core.model_selection import direct_fits
from bayes_core.model_selection.marginal_likelihood import MarginalLikelihood
from bayes_core.model_selection.model_averaging import MixtureComponents
from bayes_core.model_selection.model_comparison import ModelComparison
from bayes_core.model_selection.model_space import ModelSpace
from bayes_core.model_selection.search.search_result import AveragedMoments, ProgressCallback, SearchResult
from bayes_core.model_selection.search_plan import SearchFunction, SearchPlan
from bayes_core.tolerances import NEGLIGIBLE_WEIGHT

WeightedLikelihoods = Sequence[tuple[float, MarginalLikelihood]]


def _compute_pooled_log_evidence(evidences: WeightedLikelihoods, mask: Array) -> Array:
    """Compute log p(y | γ) under the mixture for each model in the column `mask`."""
    log_terms = [
        math.log(w) + (evidence.log_constant or 0) + direct_fits.compute_log_evidence(evidence, mask)
        for w, evidence in evidences
    ]
    return np.asarray(special.logsumexp(log_terms, axis=0))


def _compute_pooled_log_weights(evidences: WeightedLikelihoods, space: ModelSpace, models: Array) -> Array:
    return np.asarray(
        _compute_pooled_log_evidence(evidences, space.build_column_mask(models))
        + space.log_prior[space.count_free_terms(models)]
    )


class PooledSearchPlan(SearchPlan):
    """A search plan that runs one search per component of a pool and combines the results."""

    can_reweight = False

    def __init__(self, data: Regression, evidences: WeightedLikelihoods, **options: Any) -> None:
        super().__init__(data, evidences[0][1], **options)
        self.cost *= len(evidences)
        self._evidences = evidences

    def _search(self, search: SearchFunction, progress: ProgressCallback) -> ModelComparison:
        comparisons = [
            self._search_under(evidence, search, _PartialProgress(progress, index, len(self._evidences)))
            for index, (_, evidence) in enumerate(self._evidences)
        ]
        return PooledComparison(self._evidences, comparisons)

    def compute_log_weights(self, models: Array) -> Array:
        return _compute_pooled_log_weights(self._evidences, self.space, models)


class _PartialProgress:
    """A callback that maps one search's progress to the progress of all `search_count` searches.

    It is a class because a `ModelComparison` stores it and must be picklable.
    """

    def __init__(self, progress: ProgressCallback, index: int, search_count: int) -> None:
        self.progress = progress
        self.index = index
        self.search_count = search_count

    def __call__(self, fraction: float) -> None:
        self.progress((self.index + fraction) / self.search_count)


class PooledComparison(ModelComparison):
    """A model comparison under a pool, combined from the comparisons under its components.

    Coefficient signs and sampler traces are those of the component with the largest posterior weight.
    """

    def __init__(self, evidences: WeightedLikelihoods, comparisons: Sequence[ModelComparison]) -> None:
        self._evidences = evidences
        log_terms = [
            math.log(w) + (evidence.log_constant or 0) + component._search.log_total
            for (w, evidence), component in zip(evidences, comparisons, strict=True)
        ]
        posterior_weights = special.softmax(log_terms)
        self._comparisons = [
            (float(w), component)
            for w, component in zip(posterior_weights, comparisons, strict=True)
            if w > NEGLIGIBLE_WEIGHT
        ]
        leading = comparisons[int(posterior_weights.argmax())]
        super().__init__(
            leading.data,
            leading._evidence,
            leading._space,
            leading._model_counts,
            leading._estimate or leading._search,
            leading._progress,
        )
        self.prior_name = "the pool"
        self._log_constant = 0.0
        inclusion, exclusion, sizes = (
            np.sum([w * getattr(component._search, name) for w, component in self._comparisons], axis=0).clip(
                max=1
            )
            for name in ("inclusion", "exclusion", "size_probabilities")
        )
        top_models, log_weights = self._merge_top_models(
            [component._search.top_models for _, component in self._comparisons]
        )
        self._search = SearchResult(
            float(special.logsumexp(log_terms)), inclusion, exclusion, sizes, top_models, log_weights
        )

    def _merge_top_models(self, model_batches: list[Array]) -> tuple[Array, Array]:
        """Return the distinct models in `model_batches` and their exact pooled log weights, largest first."""
        models = np.concatenate(model_batches)
        if models.size:
            _, first_indices = np.unique(pack_row_keys(models), return_index=True)
            models = models[np.sort(first_indices)]
        else:
            models = models[:1]
        log_weights = _compute_pooled_log_weights(self._evidences, self._space, models)
        order = np.argsort(-log_weights.round(7), kind="stable")
        return models[order], log_weights[order]

    def _get_top_models(self, count: int) -> tuple[Array, Array]:
        model_batches = [component._get_top_models(count)[0] for _, component in self._comparisons]
        top_models, log_weights = self._search.top_models, self._search.log_weights
        if count > len(top_models):
            top_models, log_weights = self._merge_top_models(model_batches)
        return top_models[:count], log_weights[:count]

    def _compute_log_evidence(self, mask: Array) -> float:
        return float(_compute_pooled_log_evidence(self._evidences, mask)[0])

    @property
    def inclusion_error(self) -> pd.Series:
        errors = np.linalg.norm(
            [w * component.inclusion_error.to_numpy() for w, component in self._comparisons], axis=0
        )
        return self._build_term_series(errors, "error")

    @property
    def findings(self) -> tuple[Finding, ...]:  # type: ignore[override]
        if self._estimate and len(self._comparisons) > 1:
            return (*super().findings, Finding("pool estimated"))
        return super().findings

    @cached_property
    def _components(self) -> MixtureComponents:
        return _PooledComponents([(w, component._components) for w, component in self._comparisons])

    @cached_property
    def _moments(self) -> AveragedMoments:
        weighted_moments = [(w, component._moments) for w, component in self._comparisons]
        mean = np.asarray(sum(w * moments.mean for w, moments in weighted_moments))
        covariance = sum(
            w * (moments.covariance + np.outer(moments.mean - mean, moments.mean - mean))
            for w, moments in weighted_moments
        )
        return AveragedMoments(
            mean,
            np.asarray(covariance),
            sum(w * moments.residual_variance for w, moments in weighted_moments),
        )


class _PooledComponents(MixtureComponents):
    """The weighted concatenation of the `MixtureComponents` under each component of a pool."""

    def __init__(self, components: Sequence[tuple[float, MixtureComponents]]) -> None:
        self.components = components
        self.evidence = min(
            (component.evidence for _, component in components), key=lambda evidence: evidence.df
        )
        self.weights = np.concatenate([w * component.weights for w, component in components])
        self.weight_variances = np.concatenate(
            [w**2 * component.weight_variances for w, component in components]
        )
        self.df = np.concatenate(
            [np.broadcast_to(component.df, len(component.weights)) for _, component in components]
        )

    def build_mixture(self, contrasts: Array, relative_variance: Array) -> StudentTMixture:
        mixtures = [component.build_mixture(contrasts, relative_variance) for _, component in self.components]
        location = np.hstack([mixture.components.location for mixture in mixtures])
        scale = np.hstack([mixture.components.scale for mixture in mixtures])
        return self._assemble_mixture(location, scale)
