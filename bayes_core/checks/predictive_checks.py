"""Posterior predictive checks, which compare the responses with data simulated at the same rows."""

import numpy as np
import pandas as pd
from scipy import sparse, special

from bayes_core.array_utils import Array
from bayes_core.families.family import AuxiliaryValues
from bayes_core.families.gaussian import RESIDUAL_VARIANCE
from bayes_core.posterior.parameter_distribution import ParameterDistribution, create_rng
from bayes_core.tolerances import TINY

# At most this many rows are simulated individually. The less extreme rows are simulated in groups.
_MAX_EXACT_ROWS = 2000
_GROUP_COUNT = 300


def predictive_check(post: ParameterDistribution, draws: int = 400, seed: int | None = 0) -> pd.DataFrame:
    """Compare statistics of the responses with those of data sets simulated from the posterior.

    Every row of the data is used, and the statistics are on the model's scale.

    Parameters
    ----------
    post : Posterior or PooledPosterior
        The result of `fit`.
    draws : int, default 400
        The number of simulated data sets.
    seed : int or None, default 0
        The random seed. None gives different draws on each call.

    Returns
    -------
    DataFrame
        The rows `smallest`, `largest`, `sd` and `skewness`. The columns are `observed`, the limits `lower`
        and `upper` of the central 95% of the simulated values, and `share_above`, the fraction of simulated
        values that are at least the observed one.

    Raises
    ------
    InputError
        If `draws` or `seed` is invalid.
    """
    beta, auxiliary = _sample_parameters(post, draws, seed)
    sigma = np.sqrt(auxiliary[RESIDUAL_VARIANCE])
    relative_variance = post.data.covariance.relative_variances
    rng = create_rng(None if seed is None else seed + 1)
    fitted, leverage, y = post.evaluate_rows()
    center, scale = y.mean(), max(y.std(), float(np.median(sigma)), TINY)

    exact_indices = _select_extreme_rows(
        fitted,
        leverage + (relative_variance - relative_variance.min()),
        post.get_auxiliary_distribution(RESIDUAL_VARIANCE).quantile(0.5) ** 0.5,
    )
    replicates = _replicate_rows(post, exact_indices, beta, auxiliary, rng)
    statistics = _compute_statistics((replicates - center) / scale)
    if len(exact_indices) < len(y):
        counts, rows, fitted_variance, extra_variance = _group_rows(
            post, fitted, leverage + relative_variance, exact_indices
        )
        group_sd = np.sqrt(sigma**2 * extra_variance + fitted_variance)
        statistics = _merge_statistics(
            statistics,
            _simulate_group_statistics(
                (post.data.compute_means(beta, rows) - center) / scale, group_sd / scale, counts, rng
            ),
        )

    minima, maxima, *power_sums = np.column_stack(
        [_compute_statistics((y[None] - center) / scale), statistics]
    )
    mean, second_moment, third_moment = np.divide(power_sums, len(y))
    sd = np.sqrt(np.maximum(second_moment - mean**2, 0))
    skewness = (third_moment - 3 * mean * second_moment + 2 * mean**3) / np.maximum(sd**3, TINY)
    values = np.column_stack([center + scale * minima, center + scale * maxima, scale * sd, skewness])
    lower, upper = np.quantile(values[1:], [0.025, 0.975], axis=0)
    columns = {"observed": values[0], "lower": lower, "upper": upper}
    share_above = (values[1:] >= values[0]).mean(axis=0)
    return pd.DataFrame(columns | {"share_above": share_above}, ["smallest", "largest", "sd", "skewness"])


def _sample_parameters(
    posterior: ParameterDistribution, draw_count: int, seed: int | None
) -> tuple[Array, AuxiliaryValues]:
    """Return draws of β, one a row, and a column of draws of each auxiliary parameter."""
    draws = posterior.sample(draw_count, seed)
    data = posterior.data
    auxiliary = {
        parameter: draws[[parameter.name]].to_numpy() for parameter in data.family.auxiliary_parameters
    }
    return draws[list(data.design.names)].to_numpy(), auxiliary


def _replicate_rows(
    posterior: ParameterDistribution,
    row_indices: Array,
    beta: Array,
    auxiliary: AuxiliaryValues,
    rng: np.random.Generator,
) -> Array:
    """Return a simulated response on the model's scale, by draw and by row."""
    data = posterior.data
    means = data.compute_means(beta, data.build_matrix(row_indices)[0])
    return data.family.sample_responses(
        rng, means, auxiliary, data.covariance.relative_variances[row_indices]
    )


def _compute_statistics(values: Array) -> Array:
    """Compute the minimum, the maximum and the first three power sums of each row of `values`."""
    squares = values * values
    power_sums = values.sum(axis=1), squares.sum(axis=1), (squares * values).sum(axis=1)
    return np.array([values.min(axis=1), values.max(axis=1), *power_sums])


def _merge_statistics(first: Array, second: Array) -> Array:
    return np.array(
        [np.minimum(first[0], second[0]), np.maximum(first[1], second[1]), *(first[2:] + second[2:])]
    )


def _select_extreme_rows(fitted: Array, leverage: Array, sigma: float) -> Array:
    """Return the indices of the rows that could be the most extreme, or whose means are least certain."""
    if len(fitted) <= _MAX_EXACT_ROWS:
        return np.arange(len(fitted))
    margin = 3 * sigma * np.sqrt(leverage)
    count = _MAX_EXACT_ROWS // 3
    return np.unique(
        [np.argpartition(key, count)[:count] for key in (fitted - margin, -fitted - margin, -leverage)]
    )


def _group_rows(
    posterior: ParameterDistribution, fitted: Array, variance: Array, exact_indices: Array
) -> tuple[Array, Array, Array, Array]:
    """Group the rows that are not in `exact_indices` by fitted value.

    Returns, for each non-empty group, its row count, its mean design row, the variance of its fitted values,
    and the within-group variance that the rows' own `variance` adds, in units of σ².
    """
    is_grouped = np.ones(len(fitted), dtype=bool)
    is_grouped[exact_indices] = False
    edges = np.linspace(fitted[is_grouped].min(), fitted[is_grouped].max(), _GROUP_COUNT + 1)
    group_indices = np.searchsorted(edges[1:-1], fitted)
    counts = np.bincount(group_indices, is_grouped, _GROUP_COUNT)
    weights = is_grouped / np.maximum(counts, 1)[group_indices]
    averaging_matrix = sparse.csc_array(
        (weights, group_indices, np.arange(len(group_indices) + 1)), (_GROUP_COUNT, len(group_indices))
    )
    rows = np.zeros((_GROUP_COUNT, posterior.data.design.width))
    start = 0
    for block, _ in posterior.data.iter_blocks():
        rows += averaging_matrix[:, start : start + len(block)] @ block
        start += len(block)
    fitted_variance = averaging_matrix @ (fitted - (averaging_matrix @ fitted)[group_indices]) ** 2
    extra_variance = np.maximum(averaging_matrix @ variance - posterior.compute_contrast_moments(rows)[1], 0)
    return counts[counts > 0], rows[counts > 0], fitted_variance[counts > 0], extra_variance[counts > 0]


def _simulate_group_statistics(
    mean: Array, group_sd: Array, counts: Array, rng: np.random.Generator
) -> Array:
    """Simulate `_compute_statistics` for groups of `counts` normal values.

    The extremes are drawn exactly, and the power sums from their normal limit.
    """
    min_z, max_z = special.ndtri_exp(-rng.exponential(size=(2, *mean.shape)) / counts)
    # The sums of the Hermite polynomials z, z² − 1 and z³ − 3z are uncorrelated.
    h1, h2, h3 = rng.standard_normal((3, *mean.shape)) * np.sqrt(np.outer([1, 2, 6], counts))[:, None]
    z1, z2, z3 = group_sd * h1, group_sd**2 * (h2 + counts), group_sd**3 * (h3 + 3 * h1)
    power_sums = (
        counts * mean + z1,
        counts * mean**2 + 2 * mean * z1 + z2,
        counts * mean**3 + 3 * mean**2 * z1 + 3 * mean * z2 + z3,
    )
    extremes = (mean - group_sd * min_z).min(axis=1), (mean + group_sd * max_z).max(axis=1)
    return np.array([*extremes, *(power.sum(axis=1) for power in power_sums)])


def compute_replicate_histograms(
    posterior: ParameterDistribution, draw_count: int = 20
) -> tuple[Array, Array]:
    """Return bin centres, and the fraction of rows per bin for the responses and then for each replicate.

    Only a sample of the rows is used, which is enough for a chart.
    """
    row_indices = posterior.data.sample_row_indices(_MAX_EXACT_ROWS)
    _, y = posterior.data.build_matrix(row_indices)
    beta, auxiliary = _sample_parameters(posterior, draw_count, 0)
    datasets = np.vstack([y, _replicate_rows(posterior, row_indices, beta, auxiliary, create_rng(1))])
    edges = np.linspace(
        min(y.min(), np.quantile(datasets, 0.002)),
        max(y.max(), np.quantile(datasets, 0.998)),
        int(np.clip(len(y) ** 0.5, 9, 30)) + 1,
    )
    return (edges[1:] + edges[:-1]) / 2, np.array([np.histogram(row, edges)[0] for row in datasets]) / len(y)
