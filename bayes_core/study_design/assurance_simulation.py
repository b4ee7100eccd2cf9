"""Simulates the sufficient statistics of studies drawn from a prior, and analyses them under that prior."""

import math
from collections.abc import Iterator
from itertools import batched

import numpy as np
from scipy import special

from bayes_core.array_utils import Array
from bayes_core.distributions.credible_level import compute_tail_probability
from bayes_core.distributions.student_t import compute_t_cdf_and_pdf
from bayes_core.engines.conjugate.conjugate_posterior import compute_prior_distribution
from bayes_core.engines.conjugate.normal_inverse_gamma import Belief
from bayes_core.engines.encoded_prior import EncodedPrior
from bayes_core.engines.mixture_prior import MixturePrior
from bayes_core.errors import InputError
from bayes_core.posterior.parameter_distribution import create_rng

DRAW_COUNT = 20_000
_SIZES_PER_BLOCK, _BLOCKS_PER_BATCH = 10, 5


def simulate_success_rates(
    information: Belief,
    mixture: MixturePrior,
    contrast: Array,
    threshold: float,
    level: float,
    sizes: Array,
    seed: int | None,
) -> Array:
    """Return, for each of `sizes`, the fraction of studies whose interval lies above `threshold`.

    The interval is the central one at `level` for `contrast`·β. All sizes share their random draws, so the
    curve is smooth. The simulation uses coordinates φ in which one row has identity information: the
    standardised coefficients are θ = `information.covariance_factor`·φ.
    """
    if information.null_space.size:
        raise InputError("To simulate studies, the planned rows must fix every coefficient. Use fewer terms.")
    rng = create_rng(seed)
    covariance_factor = information.covariance_factor
    true_phi, sigma = _sample_parameters(information, mixture, rng)
    errors = sigma * rng.standard_normal(true_phi.shape)
    unique_sizes, inverse = np.unique(sizes, return_inverse=True)
    success_rates = []
    for blocks in batched(
        _sample_rss(unique_sizes, len(covariance_factor), sigma, rng), _BLOCKS_PER_BATCH, strict=False
    ):
        # Components are accumulated one at a time, so that memory does not grow with their number.
        accumulators = [
            (np.full((DRAW_COUNT, len(n)), -np.inf), np.zeros((DRAW_COUNT, len(n)))) for n, _ in blocks
        ]
        for weight, encoded_prior in zip(mixture.weights, mixture.components, strict=True):
            analysis = _SimulatedPosteriors(information, encoded_prior, true_phi, errors, contrast, threshold)
            for (n, rss), (log_total, mixture_tail) in zip(blocks, accumulators, strict=True):
                log_evidence, component_tail = analysis.evaluate_sizes(n, rss)
                if not mixture.member_names:
                    mixture_tail += component_tail
                    continue
                log_weight = np.log(weight) + log_evidence
                np.logaddexp(log_total, log_weight, out=log_total)
                mixture_tail += np.exp(log_weight - log_total) * (component_tail - mixture_tail)
        success_rates += [
            (mixture_tail < compute_tail_probability(level)).mean(axis=0) for _, mixture_tail in accumulators
        ]
    return np.asarray(np.concatenate(success_rates)[inverse])


def _sample_rss(
    sizes: Array, rank: int, sigma: Array, rng: np.random.Generator
) -> Iterator[tuple[Array, Array]]:
    """Yield blocks of the ascending `sizes`, each with the studies' residual sums of squares at them."""
    chi_square = np.zeros((DRAW_COUNT, 1))
    df = 0
    for n in np.array_split(sizes, math.ceil(len(sizes) / _SIZES_PER_BLOCK)):
        df_increments = np.diff(n - rank, prepend=df)
        df = n[-1] - rank
        chi_square = chi_square[:, -1:] + rng.chisquare(df_increments, (DRAW_COUNT, len(n))).cumsum(axis=1)
        yield n, sigma**2 * chi_square


def _sample_parameters(
    information: Belief, mixture: MixturePrior, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Draw the true φ and σ of each study from `mixture`.

    Along a prior's flat directions the analysis does not depend on the true value, so zero is used.
    """
    thetas, sigmas = [], []
    weights = np.array(mixture.weights, dtype=float)
    for encoded_prior, draw_count in zip(
        mixture.components, rng.multinomial(DRAW_COUNT, weights / weights.sum()), strict=True
    ):
        distribution = compute_prior_distribution(information.data, encoded_prior)
        sigma = np.sqrt(distribution.variance_distribution.sample(rng, draw_count))[:, None]
        deviations = sigma * rng.standard_normal((draw_count, encoded_prior.rank))
        sigmas.append(sigma)
        thetas.append(distribution.mode + deviations @ distribution.covariance_factor.T)
    return np.linalg.solve(information.covariance_factor, np.vstack(thetas).T).T, np.vstack(sigmas)


class _SimulatedPosteriors:
    """The posteriors of all simulated studies under one prior.

    Arrays are expressed along the prior's principal axes. `prior_precision` is its effective sample size
    along each axis.
    """

    def __init__(
        self,
        information: Belief,
        encoded_prior: EncodedPrior,
        true_phi: Array,
        errors: Array,
        contrast: Array,
        threshold: float,
    ) -> None:
        covariance_factor = information.covariance_factor
        distribution = compute_prior_distribution(information.data, encoded_prior)
        _, singular_values, axes = np.linalg.svd(encoded_prior.reduced_rows[:, :-1] @ covariance_factor)
        self.encoded_prior = encoded_prior
        padding = len(covariance_factor) - len(singular_values)
        self.prior_precision = np.pad(singular_values**2, (0, padding))[:, None]
        standardised, offset = information.data.qr.standardize_contrasts(contrast)
        self.contrast = (axes @ covariance_factor.T @ standardised[0])[:, None]
        self.prior_margin = float(offset[0] + standardised[0] @ distribution.mode - threshold)
        # The estimate from n rows differs from the prior's mode by `deviation` + `errors`/√n.
        self.deviation = (true_phi - np.linalg.solve(covariance_factor, distribution.mode)) @ axes.T
        self.errors = errors @ axes.T

    def evaluate_sizes(self, n: Array, rss: Array) -> tuple[Array, Array]:
        """Return the log marginal likelihood and P(contrast < threshold | y), by study and size.

        The log marginal likelihood omits the terms that are common to all priors.
        """
        a, b = self.encoded_prior.a, self.encoded_prior.b
        precision, deviation, errors = self.prior_precision, self.deviation, self.errors
        data_weight = n / (n + precision)
        margin = (
            self.prior_margin
            + deviation @ (self.contrast * data_weight)
            + errors @ (self.contrast * data_weight / np.sqrt(n))
        )
        penalty = precision * data_weight
        total_rss = (
            2 * b
            + rss
            + deviation**2 @ penalty
            + (deviation * errors) @ (2 * penalty / np.sqrt(n))
            + errors**2 @ (penalty / n)
        )
        df = n + 2.0 * a - (len(precision) - self.encoded_prior.rank)
        scale = np.sqrt(total_rss / df * (self.contrast**2 / (n + precision)).sum(axis=0))
        log_determinant_ratio = (
            np.log((precision / (n + precision))[: self.encoded_prior.rank]).sum(axis=0) / 2
        )
        constant = log_determinant_ratio + a * np.log(2 * b) + special.gammaln(df / 2) - special.gammaln(a)
        return constant - df / 2 * np.log(total_rss), compute_t_cdf_and_pdf(df, -margin / scale)[0]
