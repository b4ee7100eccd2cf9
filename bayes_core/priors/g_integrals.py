"""Tabulated integrals over g, for the Zellner–Siow and hyper-g priors.

The integrals depend on a model only through its number of columns q and z = −log(1 − R²). They are computed
once for each q on a grid of z, by the trapezoid rule in log g, and interpolated for each model.
"""

import math
from collections.abc import Callable

import numpy as np

from bayes_core.array_utils import Array

_GRID_STEP = 0.025
# This maps four consecutive grid values to the coefficients of their cubic, in the offset from the second.
_INVERSE_VANDERMONDE = np.linalg.inv(np.vander(np.arange(-1.0, 3.0)))
_SIZES_PER_BATCH = 16


class GIntegralTable:
    """A piecewise cubic table of the integrals, for q up to `max_columns` and z up to `max_z`.

    `log_density` is the log prior density of log g, which is integrated over `log_g_range` at the nodes `g`.
    `cubic_coefficients` has shape (table, power, cell), with the highest power first and `cell_count` cells
    for each q.
    """

    def __init__(
        self,
        log_density: Callable[[Array], Array],
        log_g_range: tuple[float, float],
        df: int,
        max_columns: int,
        max_z: float,
    ) -> None:
        self.df = df
        step = min(0.4, 0.85 * math.sqrt(2 / (max_columns + 1)))
        log_g = np.arange(*log_g_range, step)
        self.g = np.exp(log_g)
        self.log_prior = log_density(log_g) + math.log(step)
        # The curvature is greatest where df·z is near q, so the grid is uniform in log(1 + df·z).
        self.cell_count = int(math.log1p(df * max_z) / _GRID_STEP) + 2
        z = np.expm1(np.arange(-1, self.cell_count + 2) * _GRID_STEP) / df
        log_integrals = np.concatenate(
            [
                self._integrate(z, np.arange(start, min(start + _SIZES_PER_BATCH, max_columns + 1)))
                for start in range(0, max_columns + 1, _SIZES_PER_BATCH)
            ],
            axis=1,
        )
        log_integrals[1:] -= log_integrals[0]
        log_integrals[0] -= (df - np.arange(max_columns + 1))[:, None] / 2 * z
        log_integrals[0, 0] = 0
        windows = np.lib.stride_tricks.sliding_window_view(log_integrals, 4, axis=2)
        self.cubic_coefficients = np.ascontiguousarray(
            (windows @ _INVERSE_VANDERMONDE.T).reshape(3, -1, 4).transpose(0, 2, 1)
        )

    def compute_log_integrand(self, z: Array, q: Array) -> Array:
        """Return log(p(g)·BF(g)·dg) at each node of g, along a new last axis."""
        z, q = z[..., None], q[..., None]
        log_bayes_factor = (self.df - q) / 2 * np.log1p(self.g) - self.df / 2 * np.log1p(self.g * np.exp(-z))
        return np.asarray(self.log_prior + log_bayes_factor)

    def _integrate(self, z: Array, q: Array) -> Array:
        """Return log ∫ (1 + g)^−j·p(g)·BF(g) dg for j = 0, 1, 2, with shape (j, q, z).

        The values of `q` must be close together, since they share one scaled integrand and one matrix
        product.
        """
        reference_size = q[len(q) // 2]
        integrand = self.compute_log_integrand(z, np.array(reference_size))
        log_max = integrand.max(axis=1)
        powers = (reference_size - q) / 2 - np.arange(3)[:, None]
        weights = np.exp(powers[..., None] * np.log1p(self.g))
        return np.asarray(np.log(weights @ np.exp(integrand - log_max[:, None]).T) + log_max)

    def interpolate(self, z: Array, q: Array, *table_indices: int) -> list[Array]:
        """Return the value of each table in `table_indices` at `z` and `q`, by Horner's rule.

        Table 0 is log BF − (df − q)·z/2. Tables j = 1 and 2 are the posterior log E[(1 + g)^−j].
        """
        offset = np.log(1 + self.df * z)
        offset *= 1 / _GRID_STEP
        cell_index = np.minimum(offset.astype(np.intp), self.cell_count - 1)
        offset -= cell_index
        cell_index += np.minimum(q, self.df) * self.cell_count
        results = []
        for table_index in table_indices:
            leading_coefficient, *lower_coefficients = self.cubic_coefficients[table_index]
            value = leading_coefficient.take(cell_index, mode="clip")
            for coefficient in lower_coefficients:
                value *= offset
                value += coefficient.take(cell_index, mode="clip")
            results.append(value)
        return results
