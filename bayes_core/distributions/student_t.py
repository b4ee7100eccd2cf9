"""Student t distributions, computed with scipy.special because scipy.stats is slow to import."""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy import special

from bayes_core import limits
from bayes_core.array_utils import Array, PerFrame
from bayes_core.distributions.credible_level import compute_tail_probability
from bayes_core.tolerances import ROUNDING_ERROR

# With this grid, the interpolation table of a t distribution is accurate to 1e-11.
_CELL_COUNT = 2048
_GRID_SCALE = 3.0
# Building a table pays off only for at least this many values.
_MIN_INTERPOLATED_VALUES = 1024


def t_quantile(df: PerFrame, probability: PerFrame) -> PerFrame:
    """Return the standard t quantile at `probability`, clipped to ±`limits.MAX_MAGNITUDE`."""
    return np.clip(special.stdtrit(df, probability), -limits.MAX_MAGNITUDE, limits.MAX_MAGNITUDE)


def t_log_pdf(df: PerFrame, standardized: Array) -> Array:
    """Return the standard t log density at `standardized`, or the normal one if `df` is infinite."""
    if np.isinf(df).all():
        return np.asarray(-(standardized**2 + math.log(2 * math.pi)) / 2)
    constant = -special.betaln(df / 2, 0.5) - np.log(df) / 2
    return np.asarray(constant - (df + 1) / 2 * np.log1p(standardized**2 / df))


def compute_t_cdf_and_pdf(df: Array | float, standardized: Array) -> tuple[Array, Array]:
    """Return the standard t distribution function and density at `standardized`.

    Large arrays are interpolated from a table, which is ten times faster. `df` is a scalar, or has one value
    per column or per element.
    """
    if (
        standardized.size < _MIN_INTERPOLATED_VALUES
        or np.ndim(df) > 1
        or not np.all((np.asarray(df) >= 3) | (np.asarray(df) == 1))
    ):
        clipped = np.clip(standardized, -limits.MAX_MAGNITUDE, limits.MAX_MAGNITUDE)
        return special.stdtr(df, clipped), np.exp(t_log_pdf(df, clipped))
    compression = 1 / (_GRID_SCALE + np.abs(standardized))
    offset = standardized * compression
    offset += 1
    offset *= _CELL_COUNT / 2
    cell_index = offset.astype(np.intp)
    offset -= cell_index
    dfs, df_index = np.unique(df, return_inverse=True) if np.ndim(df) else (np.array([df]), 0)
    if len(dfs) > 1:
        cell_index += df_index * (_CELL_COUNT + 1)
    # Horner's rule evaluates the cell's cubic and its derivative together.
    slope, quadratic, linear, constant = (
        row.take(cell_index, mode="clip") for row in _build_t_tables(tuple(dfs.tolist()))
    )
    value = slope * offset + quadratic
    for coefficient in (linear, constant):
        slope = slope * offset + value
        value *= offset
        value += coefficient
    return value, slope * (compression * compression) * (_GRID_SCALE * _CELL_COUNT / 2)


@lru_cache(maxsize=8)
def _build_t_tables(dfs: tuple[float, ...]) -> Array:
    return np.hstack(list(map(_build_t_table, dfs)))


def _build_t_table(df: float) -> Array:
    """Return the CDF's cubic Hermite coefficients for each cell of u = t/(`_GRID_SCALE` + |t|)."""
    u = np.linspace(-1, 1, _CELL_COUNT + 1).clip(ROUNDING_ERROR - 1, 1 - ROUNDING_ERROR)
    t = _GRID_SCALE * u / (1 - np.abs(u))
    value = np.append(special.stdtr(df, t), 1)
    slope = np.append(
        np.exp(t_log_pdf(df, t)) * (_GRID_SCALE + np.abs(t)) ** 2 / (_GRID_SCALE * _CELL_COUNT / 2), 0
    )
    increment, start_slope, end_slope = np.diff(value), slope[:-1], slope[1:]
    return np.array(
        [
            start_slope + end_slope - 2 * increment,
            3 * increment - 2 * start_slope - end_slope,
            start_slope,
            value[:-1],
        ]
    )


@dataclass(frozen=True)
class StudentT:
    """An array of t distributions, which are normal if `df` is infinite.

    A flat (improper) distribution has an infinite `scale`, and a point mass has a `scale` of zero.
    """

    location: Array
    scale: Array
    df: PerFrame

    @property
    def is_flat(self) -> Array:
        return np.asarray(np.isinf(self.scale))

    @property
    def median(self) -> Array:
        return self.location

    @property
    def sd(self) -> Array:
        """The standard deviation of each distribution, which is infinite where it does not exist."""
        has_variance = self.df > 2
        factor = np.sqrt(1 + 2 / np.where(has_variance, self.df - 2, 1))
        return np.where(has_variance, self.scale * factor, np.where(self.scale > 0, np.inf, 0.0))

    def compute_interval(self, level: PerFrame) -> tuple[Array, Array]:
        """Return the lower and upper limits of each distribution's central interval."""
        half_width = self.scale * -t_quantile(self._nonzero_df, compute_tail_probability(level))
        location = np.where(self.is_flat, 0, self.location)
        return location - half_width, location + half_width

    def sf(self, value: Array | float) -> Array:
        """Return the probability that each distribution exceeds `value`, or NaN where it is flat."""
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            standardized = (self.location - value) / self.scale
        probability = special.stdtr(self.df, standardized)
        return np.asarray(
            np.where(self.scale == 0, self.location > value, np.where(self.is_flat, np.nan, probability))
        )

    def log_pdf(self, values: Array) -> Array:
        """Return each distribution's log density at its own entry of `values`.

        A point mass gives ∞ at its location and −∞ elsewhere. A flat distribution gives −∞.
        """
        has_density = np.isfinite(self.scale) & (self.scale > 0)
        scale = np.where(has_density, self.scale, 1)
        deviation = np.where(has_density, values - self.location, 0)
        log_densities = t_log_pdf(
            self._nonzero_df, np.clip(deviation / scale, -limits.MAX_MAGNITUDE, limits.MAX_MAGNITUDE)
        )
        is_at_atom = (self.scale == 0) & (values == self.location)
        return np.asarray(
            np.where(has_density, log_densities - np.log(scale), np.where(is_at_atom, np.inf, -np.inf))
        )

    def pdf(self, values: Array) -> Array:
        """Return each distribution's density at its row of `values`, or zeros if flat or a point mass."""
        has_density = (np.isfinite(self.scale) & (self.scale > 0))[..., None]
        scale = np.where(has_density, self.scale[..., None], 1)
        deviation = values - self.location[..., None]
        standardized = np.clip(
            np.where(has_density, deviation, 0) / scale, -limits.MAX_MAGNITUDE, limits.MAX_MAGNITUDE
        )
        return np.asarray(np.exp(t_log_pdf(self._nonzero_df[..., None], standardized)) / scale * has_density)

    @property
    def _nonzero_df(self) -> Array:
        """`df` with 0 replaced by 1. With df = 0 every distribution is flat, so any valid value works."""
        return np.asarray(self.df + (self.df == 0))
