"""The model-averaged posterior: a mixture of t distributions and, for a coefficient, a mass at zero."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from bayes_core.array_utils import Array
from bayes_core.distributions.student_t import StudentT
from bayes_core.distributions.student_t_mixture import StudentTMixture
from bayes_core.model_selection import direct_fits
from bayes_core.model_selection.marginal_likelihood import MarginalLikelihood
from bayes_core.model_selection.model_space import ModelSpace
from bayes_core.model_selection.search.averaged_moments import (
    compute_sampling_threshold,
    compute_variance_factor,
)
from bayes_core.model_selection.search.search_result import AveragedMoments, ModelSample
from bayes_core.tolerances import NEGLIGIBLE_WEIGHT, TINY

_MAX_COMPONENTS = 8192
_MAX_BATCH_VALUES = 2**18


class MixtureComponents:
    """The components of the model-averaged posterior, one per sampled model and quadrature node of g.

    `coefficients` and `rss` are by model. `weights`, `model_indices`, the shrinkage factor `delta` and the
    variance scale `s` are by component. Beyond about `_MAX_COMPONENTS`, components of low weight are thinned
    by Poisson sampling, which adds to `weight_variances`.
    """

    def __init__(self, evidence: MarginalLikelihood, space: ModelSpace, sample: ModelSample) -> None:
        self.evidence = evidence
        self.sample = sample
        self.column_mask = space.build_column_mask(sample.models)
        self.coefficients = np.empty(self.column_mask.shape)
        self.rss = np.empty((len(evidence.r_factors), len(self.column_mask)))
        # Each entry holds one batch's model indices, column indices and triangular factors of (Z'Z)⁻¹.
        self.covariance_factors: list[tuple[Array, Array, Array]] = []
        for rows, fits in direct_fits.iter_fit_batches(evidence, self.column_mask):
            coordinates, residuals = fits.project_columns(evidence.r_factors[:, :, -1:])
            covariance_factor = fits.r_inverse[0]
            self.coefficients[rows] = fits.scatter_rows(
                covariance_factor @ coordinates[0], space.column_count
            )[..., 0]
            self.rss[:, rows] = np.square(residuals).sum(axis=(2, 3))
            self.covariance_factors.append((rows, fits.column_order, covariance_factor))

        node_weights, delta, s = evidence.compute_g_nodes(self.rss, self.column_mask.sum(axis=1))
        exact_weights = (sample.weights[:, None] * node_weights).ravel()
        threshold = NEGLIGIBLE_WEIGHT
        if np.count_nonzero(exact_weights > threshold) > _MAX_COMPONENTS:
            threshold = compute_sampling_threshold(-np.sort(-exact_weights), _MAX_COMPONENTS)
        selected_indices = np.flatnonzero(
            exact_weights > threshold * np.random.default_rng(0).random(len(exact_weights))
        )
        self.model_indices, node_indices = np.divmod(selected_indices, node_weights.shape[1])
        weights = np.maximum(exact_weights[selected_indices], threshold)
        self.weights = weights / weights.sum()
        self.delta = delta[self.model_indices, node_indices]
        self.s = s[self.model_indices, node_indices]
        self.df = evidence.get_df(self.column_mask.sum(axis=1)[self.model_indices])
        if threshold > NEGLIGIBLE_WEIGHT:
            thinning_variances = weights**2 * np.maximum(1 - exact_weights[selected_indices] / threshold, 0)
        else:
            thinning_variances = np.zeros(len(weights))
        self.weight_variances = (
            thinning_variances
            + sample.weight_variances[self.model_indices] * weights / sample.weights[self.model_indices]
        )

    def compute_moments(self) -> AveragedMoments:
        """Compute the model-averaged moments, which are exact if the sample has every model."""
        weights = self.sample.weights
        q = self.column_mask.sum(axis=1)
        factor = compute_variance_factor(self.evidence.get_df(q))
        delta, delta_variance, delta_s, s = self.evidence.compute_shrinkage_moments(self.rss, q)
        mean = (weights * delta) @ self.coefficients
        deviations = delta[:, None] * self.coefficients - mean
        covariance = (deviations.T * weights) @ deviations
        covariance += (self.coefficients.T * (weights * delta_variance)) @ self.coefficients
        for rows, order, covariance_factor in self.covariance_factors:
            within_covariance = (
                covariance_factor
                @ covariance_factor.swapaxes(1, 2)
                * (factor * weights * delta_s)[rows, None, None]
            )
            flat_indices = order[:, :, None] * len(mean) + order[:, None, :]
            covariance += np.bincount(
                flat_indices.ravel(), within_covariance.ravel(), covariance.size
            ).reshape(covariance.shape)
        return AveragedMoments(mean, covariance, float(weights @ (factor * s)))

    def build_mixture(self, contrasts: Array, relative_variance: Array) -> StudentTMixture:
        """Build each contrast's mixture, with `relative_variance`·σ² added to its variance."""
        rows, offset, intercept_variance = self.evidence.standardize_contrasts(contrasts)
        variance = np.empty((len(self.column_mask), len(rows)))
        for models, order, covariance_factor in self.covariance_factors:
            projected_rows = covariance_factor.swapaxes(1, 2) @ rows.T[order]
            variance[models] = np.einsum("mqc,mqc->mc", projected_rows, projected_rows)
        estimates = (rows @ self.coefficients.T).take(self.model_indices, axis=1)
        location = offset[:, None] + self.delta * estimates
        total_variance = (
            self.delta * variance[self.model_indices].T + (intercept_variance + relative_variance)[:, None]
        )
        scale = np.sqrt(self.s) * np.sqrt(np.ascontiguousarray(total_variance))
        return self._assemble_mixture(location, scale)

    def _assemble_mixture(self, location: Array, scale: Array) -> StudentTMixture:
        weight_variances = self.weight_variances if self.weight_variances.any() else None
        return StudentTMixture(self.weights, StudentT(location, scale, self.df), weight_variances)


@dataclass(frozen=True)
class AveragedMarginals:
    """The model-averaged distributions of several contrasts, evaluated in batches to bound memory use."""

    components: MixtureComponents
    contrasts: Array
    relative_variance: Array | float
    moments: AveragedMoments

    @property
    def location(self) -> Array:
        """The model-averaged mean of each contrast."""
        rows, offset, _ = self.components.evidence.standardize_contrasts(self.contrasts)
        return np.asarray(offset + rows @ self.moments.mean)

    @property
    def sd(self) -> Array:
        """The model-averaged standard deviation of each contrast."""
        return compute_averaged_sd(
            self.components.evidence, self.moments, self.contrasts, self.relative_variance
        )

    def _map_batches(self, summarize: Callable[..., ArrayLike], *values: Array | float) -> Array:
        """Call `summarize` with each batch's mixture and slices of `values`, and concatenate the results."""
        batch_size = max(_MAX_BATCH_VALUES // len(self.components.weights), 1)
        relative_variance, *arguments = (
            np.broadcast_to(value, len(self.contrasts)) for value in (self.relative_variance, *values)
        )
        results = []
        for start in range(0, len(self.contrasts), batch_size):
            batch = slice(start, start + batch_size)
            batch_arguments = [argument[batch] for argument in arguments]
            results.append(
                summarize(
                    self.components.build_mixture(self.contrasts[batch], relative_variance[batch]),
                    *batch_arguments,
                )
            )
        return np.concatenate(results, axis=-1)

    @property
    def median(self) -> Array:
        """The median of each contrast."""
        return self._map_batches(lambda mixture: mixture.median)

    def compute_interval(self, level: float) -> tuple[Array, Array]:
        """Compute the lower and upper limits of each central credible interval at `level`."""
        lower, upper = self._map_batches(lambda mixture: mixture.compute_interval(level))
        return lower, upper

    def compute_interval_with_error(self, level: float) -> Array:
        """Compute three rows: lower limits, upper limits, and the larger standard error of the two tails."""

        def summarize(mixture: StudentTMixture) -> list[Array]:
            lower, upper = mixture.compute_interval(level)
            errors = np.maximum(
                mixture.compute_tail_errors(lower), mixture.negate().compute_tail_errors(-upper)
            )
            return [lower, upper, errors]

        return self._map_batches(summarize)

    def sf(self, value: Array | float) -> Array:
        """Return the probability that each contrast exceeds `value`."""
        probabilities = self._map_batches(
            lambda mixture, threshold: mixture.negate().compute_mass_below(-threshold), value
        )
        return np.asarray(np.clip(probabilities, 0, 1))

    def log_pdf(self, values: Array) -> Array:
        """Return the log density of each contrast at its entry of `values`."""
        return self._map_batches(StudentTMixture.log_pdf, values)


def compute_averaged_sd(
    evidence: MarginalLikelihood,
    moments: AveragedMoments,
    contrasts: Array,
    relative_variance: Array | float = 0.0,
) -> Array:
    """Compute each contrast's standard deviation, with `relative_variance`·σ² added to its variance.

    A nonzero result is infinite if the largest model has at most 2 degrees of freedom.
    """
    rows, _, intercept_variance = evidence.standardize_contrasts(contrasts)
    row_scale = np.maximum(np.abs(rows).max(axis=1, initial=0), TINY)
    scaled_rows = rows / row_scale[:, None]
    contrast_sd = row_scale * np.sqrt(
        np.maximum((scaled_rows @ moments.covariance * scaled_rows).sum(axis=1), 0)
    )
    sd = np.hypot(contrast_sd, np.sqrt((intercept_variance + relative_variance) * moments.residual_variance))
    min_df = evidence.get_df(np.array(min(rows.shape[1], evidence.max_columns)))
    return np.asarray(sd if min_df > 2 else np.where(sd > 0, np.inf, 0))
