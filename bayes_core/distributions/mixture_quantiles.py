"""Quantiles of many mixtures of t distributions at once."""

import numpy as np
from scipy import special

from bayes_core.array_utils import Array
from bayes_core.distributions.student_t import compute_t_cdf_and_pdf, t_quantile

# The tolerance on a quantile's cumulative probability when the weights are exact.
EXACT_TOLERANCE = 1e-10
_MAX_ITERATIONS = 200


def compute_mixture_quantiles(
    df: Array | float, weights: Array, location: Array, scale: Array, targets: Array, tolerance: float
) -> Array:
    """Return each mixture's quantile at its probability in `targets`.

    This applies Newton's method to Φ⁻¹(F(x)), which is nearly linear in x, and bisects when a step leaves the
    bracket. `weights`, `location` and `scale` have the shape (mixture, component). `df` has that shape, has
    one value per component, or is a scalar.
    """
    standard_quantiles = _compute_t_quantiles(df, targets)
    component_quantiles = location + scale * standard_quantiles
    low, high = component_quantiles.min(axis=1), component_quantiles.max(axis=1)
    # The initial value is the quantile of one t with the mixture's mean and approximate scale.
    center = np.einsum("ij,ij->i", weights, location)
    overall_scale = np.einsum("ij,ij->i", weights, scale**2 + (location - center[:, None]) ** 2) ** 0.5
    value = np.clip(center + overall_scale * standard_quantiles.mean(axis=1), low, high)
    quantiles = np.empty(len(targets))
    rows = np.arange(len(targets))
    max_error = tolerance * np.minimum(targets, 1 - targets) ** 0.5
    inverse_scale = 1 / scale
    max_inverse_scale = inverse_scale.max(axis=1)
    for _ in range(_MAX_ITERATIONS):
        cdf, density = compute_t_cdf_and_pdf(df, (value[:, None] - location) * inverse_scale)
        mass = np.einsum("ij,ij->i", weights, cdf)
        slope = np.einsum("ij,ij,ij->i", weights, density, inverse_scale)
        error = mass - targets
        low, high = np.where(error > 0, low, value), np.where(error > 0, value, high)
        with np.errstate(all="ignore"):
            z = special.ndtri(mass)
            step = (special.ndtri(targets) - z) * np.exp(-(z**2) / 2) / (2 * np.pi) ** 0.5 / slope
            # A step needs no verification if the narrowest component's curvature keeps it within tolerance.
            is_final_step = np.abs(error + slope * step) + (step * max_inverse_scale) ** 2 / 8 <= max_error
        middle = (low + high) / 2
        is_converged = (np.abs(error) <= max_error) | (middle <= low) | (middle >= high)
        next_value = np.where((low < value + step) & (value + step < high), value + step, middle)
        quantiles[rows] = np.where(is_final_step, value + step, value)
        if not (is_active := ~(is_converged | is_final_step)).any():
            break
        value = next_value
        if not is_active.all():
            df = np.asarray(df)[is_active] if np.ndim(df) == 2 else df
            rows, targets, max_error = rows[is_active], targets[is_active], max_error[is_active]
            value, low, high = value[is_active], low[is_active], high[is_active]
            weights, location = weights[is_active], location[is_active]
            inverse_scale, max_inverse_scale = inverse_scale[is_active], max_inverse_scale[is_active]
    return quantiles


def _compute_t_quantiles(df: Array | float, probabilities: Array) -> Array:
    """Return standard t quantiles by mixture and component, computing each distinct one only once."""
    unique_probabilities, probability_index = np.unique(np.ravel(probabilities), return_inverse=True)
    unique_dfs, df_index = np.unique(np.ravel(df), return_inverse=True)
    quantiles = t_quantile(unique_dfs, unique_probabilities[:, None])
    return np.asarray(quantiles[probability_index[:, None], df_index.reshape(np.shape(df))])
