"""The normal-inverse-gamma distribution of β and σ², as a prior or a posterior."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bayes_core.array_utils import Array, PerFrame, freeze_arrays
from bayes_core.data.model_frame import Predictors
from bayes_core.distributions.inverse_gamma import FixedVariance, InverseGamma
from bayes_core.distributions.student_t import StudentT
from bayes_core.errors import InputError
from bayes_core.families.family import AuxiliaryParameter, AuxiliaryValues
from bayes_core.families.gaussian import RESIDUAL_VARIANCE
from bayes_core.posterior.parameter_distribution import ParameterDistribution
from bayes_core.tolerances import NULL_SPACE_TOLERANCE, TINY


@dataclass(frozen=True, repr=False, eq=False)
class Belief(ParameterDistribution):
    """A normal-inverse-gamma distribution of the coefficients and σ², which may be improper.

    `prior_alone` and `data_alone` return one. A quantity in which the distribution is flat has infinite
    limits, and an estimate of NaN unless its center is determined. With 0 degrees of freedom the distribution
    of σ² is improper, so every quantity is flat.

    Notes
    -----
    For the standardized coefficients θ, with L = `covariance_factor`:

        θ ~ t(df; mode; s·LL')
        σ² ~ InverseGamma(df/2, df·s/2)

    With an infinite df, σ² equals s, and θ is normal.

    In the app, the fields may have a leading axis of frames. The `compute_*` methods and the density of σ²
    support that, but the methods that return tables do not.

    Attributes
    ----------
    data : Predictors
        The formula and the rows.
    mode : ndarray
        The location of the standardized coefficients θ. `coefficients` gives β in the design's own units.
    covariance_factor : ndarray
        A matrix L such that Cov(θ | σ²) = σ²·LL'.
    null_space : ndarray
        An orthonormal basis of the directions of θ in which the distribution is flat.
    df : float
        The degrees of freedom.
    s : float
        The scale of the residual variance.
    """

    data: Predictors
    mode: Array
    covariance_factor: Array
    null_space: Array
    df: PerFrame
    s: PerFrame

    def __post_init__(self) -> None:
        freeze_arrays(self)

    @property
    def components(self) -> list[tuple[PerFrame, Self]]:
        """The distribution itself as the only component, with a weight of one."""
        return [(1.0, self)]

    @property
    def has_proper_variance(self) -> bool:
        """Whether the distribution of σ² is proper, which requires df > 0."""
        return bool(np.all(self.df))

    @property
    def variance_distribution(self) -> InverseGamma:
        """The distribution of σ². Access raises InputError if it is improper."""
        if not self.has_proper_variance:
            raise InputError(
                "With a = b = 0 the distribution is flat in σ², which therefore has no summaries or draws. "
                "Set a and b above zero."
            )
        return InverseGamma(self.df / 2, self.df * self.s / 2)

    @property
    def auxiliary_distributions(self) -> dict[AuxiliaryParameter, InverseGamma | FixedVariance]:
        return {RESIDUAL_VARIANCE: self._variance_model} if self.has_proper_variance else {}

    @property
    def _variance_model(self) -> InverseGamma | FixedVariance:
        return FixedVariance(self.s) if np.isinf(self.df).all() else self.variance_distribution

    def compute_contrast_moments(self, contrasts: Array) -> tuple[Array, Array]:
        standardized, offset = self.data.qr.standardize_contrasts(contrasts)
        row_scale = np.maximum(np.abs(standardized).max(axis=1, keepdims=True), TINY)
        is_flat = (np.abs(standardized / row_scale @ self.null_space) > NULL_SPACE_TOLERANCE).any(axis=1)
        with np.errstate(over="ignore"):
            variance = np.square(standardized @ self.covariance_factor).sum(axis=-1)
        center = offset + self.mode @ standardized.T
        return np.where(is_flat, np.nan, center), np.where(is_flat, np.inf, variance)

    def compute_marginals(self, contrasts: Array) -> StudentT:
        """Return c'β ~ t(df; c'β̂; s·c'A⁻¹c) for each row c of `contrasts`."""
        return self._build_student_t(contrasts, 0.0)

    def compute_predictive(self, rows: Array, relative_variances: Array | float = 1.0) -> StudentT:
        """Return y ~ t(df; x'β̂; s·(x'A⁻¹x + v)) for each design row x, with relative variance v."""
        return self._build_student_t(rows, relative_variances)

    def _build_student_t(self, contrasts: Array, relative_variance: Array | float) -> StudentT:
        location, variance = self.compute_contrast_moments(contrasts)
        is_proper = np.isfinite(variance) & self.has_proper_variance
        scale = np.sqrt(self.s) * np.sqrt(np.where(is_proper, variance, 0) + relative_variance)
        return StudentT(location, np.where(is_proper, scale, np.inf), self.df)

    @property
    def beta(self) -> StudentT:
        """The coefficients' marginal distributions."""
        return self.compute_marginals(np.eye(self.mode.shape[-1]))

    def sample_parameters(self, rng: np.random.Generator, draw_count: int) -> tuple[Array, AuxiliaryValues]:
        """Draw σ², and then θ given σ². Raise InputError if anything is flat."""
        if self.null_space.size:
            raise InputError(
                "Cannot sample: the distribution of the coefficients is flat in some directions. "
                "Add guesses that determine every coefficient."
            )
        variance = self._variance_model.sample(rng, draw_count)
        errors = rng.standard_normal((draw_count, len(self.mode))) @ self.covariance_factor.T
        return self.mode + np.sqrt(variance)[:, None] * errors, {RESIDUAL_VARIANCE: variance}

    def sample_r_squared(self, rng: np.random.Generator, draw_count: int) -> Array:
        variance_factor = self.data.fitted_variance_factor
        if np.abs(variance_factor @ self.null_space).max(initial=0) > NULL_SPACE_TOLERANCE:
            raise InputError(
                "Cannot compute R²: the distribution of the coefficients is flat in some directions. "
                "Add guesses that determine every coefficient."
            )
        # Given σ, the fitted values' coordinates along the singular vectors are independent.
        directions, singular_values, _ = np.linalg.svd(
            variance_factor @ self.covariance_factor, full_matrices=False
        )
        fitted = variance_factor @ self.mode
        center = directions.T @ fitted
        variance = self._variance_model.sample(rng, draw_count)
        normal_draws = rng.standard_normal((draw_count, len(singular_values)))
        coordinates = center + np.sqrt(variance)[:, None] * singular_values * normal_draws
        constant_variance = max(fitted @ fitted - center @ center, 0)
        explained_variance = np.einsum("ij,ij->i", coordinates, coordinates) + constant_variance
        return np.asarray(explained_variance / np.maximum(explained_variance + variance, TINY))
