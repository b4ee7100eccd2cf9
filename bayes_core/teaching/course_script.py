"""Reproduces the approximations in David Hitchcock's course script.

Lessons compare them with the exact results. No other analysis uses them.
"""

import math

import numpy as np
import pandas as pd
from scipy import special

from bayes_core.array_utils import Array
from bayes_core.distributions.credible_level import compute_tail_probability
from bayes_core.distributions.inverse_gamma import InverseGamma
from bayes_core.distributions.student_t import t_quantile
from bayes_core.engines.conjugate.conjugate_posterior import Posterior
from bayes_core.engines.conjugate.mixture_posterior import Fit
from bayes_core.model_selection.model_comparison import ModelComparison
from bayes_core.posterior.parameter_distribution import create_rng

DRAW_COUNT = 30_000
SCAN_COUNT = 10_000


def _compute_t_critical_value(posterior: Posterior, level: float) -> float:
    """Return the half-width of the central `level` interval, in units of the posterior t's scale."""
    return float(-t_quantile(posterior.df, compute_tail_probability(level)))


def compute_sd_intervals(posterior: Posterior, level: float = 0.95) -> pd.DataFrame:
    """Return t intervals that use the posterior SD in place of the scale, and their true probability.

    The table has one row per coefficient, and the columns `lower`, `upper` and `mass`.
    """
    beta = posterior.beta
    critical_value = _compute_t_critical_value(posterior, level)
    mass = 2 * special.stdtr(posterior.df, critical_value * beta.sd / beta.scale) - 1
    bounds = {
        "lower": beta.location - critical_value * beta.sd,
        "upper": beta.location + critical_value * beta.sd,
    }
    return pd.DataFrame(bounds | {"mass": mass}, posterior.data.design.names)


def summarize_variance_with_reduced_df(posterior: Posterior, level: float = 0.95) -> pd.Series:
    """Summarise σ² with one degree of freedom too few, so that its shape is (n − k − 1)/2."""
    distribution = posterior.variance_distribution
    return pd.Series(InverseGamma(distribution.shape - 0.5, distribution.rate).summarize(level))


def invert_precision_summary(posterior: Posterior, level: float = 0.95) -> pd.Series:
    """Approximate the mean of σ² by 1/E[τ], and its HPD interval by inverting that of τ = 1/σ²."""
    tau = posterior.precision(level)
    return pd.Series(
        {"mean": 1 / tau["mean"], "hpd_lower": 1 / tau["hpd_upper"], "hpd_upper": 1 / tau["hpd_lower"]}
    )


def compute_fixed_precision_intervals(posterior: Posterior, level: float = 0.95) -> pd.DataFrame:
    """Return normal intervals for the coefficients, with the precision τ fixed at its posterior median."""
    beta = posterior.beta
    standard_error = beta.scale * math.sqrt(posterior.variance()["median"] / posterior.s)
    half_width = -special.ndtri(compute_tail_probability(level)) * standard_error
    columns = {
        "standard_error": standard_error,
        "lower": beta.location - half_width,
        "upper": beta.location + half_width,
    }
    return pd.DataFrame(columns, posterior.data.design.names)


def simulate_intervals(
    posterior: Fit, row: Array, draw_counts: Array, level: float = 0.95, seed: int = 1
) -> Array:
    """Return Monte Carlo limits for the mean at the design `row`, one pair for each of `draw_counts`."""
    beta = posterior.sample(int(draw_counts.max()), seed).to_numpy()[:, :-1]
    predictor_values, offset = np.split(row[0], [beta.shape[1]])
    draws = beta @ predictor_values + offset.sum()
    return np.array(
        [
            np.quantile(draws[:count], [compute_tail_probability(level), 1 - compute_tail_probability(level)])
            for count in draw_counts
        ]
    )


def run_gibbs_sampler(
    comparison: ModelComparison, scan_count: int = SCAN_COUNT, seed: int = 1
) -> list[tuple[str, ...]]:
    """Return the terms of the current model after each of `scan_count` scans of a plain Gibbs sampler.

    A scan updates every inclusion indicator once, in random order, conditional on the others.
    """
    term_names = list(comparison.inclusion.index)
    rng = create_rng(seed)
    models_by_mask = {
        sum(1 << term_names.index(term) for term in terms): (terms, probability)
        for terms, probability in comparison.rank_models(int(comparison.model_count))
    }
    probabilities = [models_by_mask.get(mask, ((), 0.0))[1] for mask in range(1 << len(term_names))]
    scan_orders = rng.permuted(np.tile(1 << np.arange(len(term_names)), (scan_count, 1)), axis=1).tolist()
    current_mask = max(models_by_mask)
    chain = []
    for order, uniforms in zip(scan_orders, rng.random((scan_count, len(term_names))).tolist(), strict=True):
        for bit, uniform in zip(order, uniforms, strict=True):
            flipped_probability = probabilities[current_mask ^ bit]
            if uniform * (probabilities[current_mask] + flipped_probability) < flipped_probability:
                current_mask ^= bit
        chain.append(models_by_mask[current_mask][0])
    return chain
