"""Distributions of a variance: the inverse gamma, mixtures of it, and a fixed value."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy import special

from bayes_core import limits
from bayes_core.array_utils import Array, PerFrame
from bayes_core.distributions.credible_level import get_summary_probabilities

_BISECTION_STEPS = 52
_SUMMARY_KEYS = ("mean", "median", "lower", "upper", "hpd_lower", "hpd_upper")


def build_summary(*values: float) -> dict[str, float]:
    """Return a dict of the mean, the median, and the limits of the central and the HPD intervals."""
    return dict(zip(_SUMMARY_KEYS, values, strict=True))


@dataclass(frozen=True)
class InverseGamma:
    """The distribution of σ² when 1/σ² ~ Gamma(`shape`, `rate`). A `rate` of 0 is a point mass at 0."""

    shape: PerFrame
    rate: PerFrame

    def summarize(self, level: float) -> dict[str, float]:
        """Return the mean, the median, and the central and HPD intervals of σ²."""
        gamma_values = (
            *self._compute_gamma_quantiles(level),
            *find_gamma_hpd_interval(self.shape, self.shape + 1, level),
        )
        median, upper, lower, hpd_upper, hpd_lower = map(self._to_variance, gamma_values)
        return build_summary(self._to_variance(self.shape - 1), median, lower, upper, hpd_lower, hpd_upper)

    def summarize_reciprocal(self, level: float) -> dict[str, float]:
        """Return the same summaries of the precision 1/σ²."""
        gamma_values = (
            self.shape,
            *self._compute_gamma_quantiles(level),
            *find_gamma_hpd_interval(self.shape, self.shape - 1, level),
        )
        return build_summary(*(value / self.rate if self.rate else math.inf for value in gamma_values))

    def quantile(self, probability: PerFrame) -> PerFrame:
        """Return the quantile of σ² at `probability`."""
        with np.errstate(divide="ignore", over="ignore"):
            return self.rate / special.gammainccinv(self.shape, probability)

    def pdf(self, values: Array) -> Array:
        """Return the density of σ² at `values`, or zeros for a point mass."""
        if not np.all(self.rate):
            return np.zeros_like(values)
        gamma_values = self.rate / values
        log_terms = self.shape * np.log(gamma_values) - gamma_values - special.gammaln(self.shape)
        return np.asarray(np.exp(log_terms) / values)

    def sample(self, rng: np.random.Generator, draw_count: int) -> Array:
        """Return `draw_count` independent draws of σ²."""
        gamma_values = np.maximum(rng.gamma(self.shape, size=draw_count), 1 / limits.MAX_MAGNITUDE)
        with np.errstate(over="ignore"):
            return np.asarray(self.rate / gamma_values)

    def _to_variance(self, gamma_value: float) -> float:
        """Return σ² where a Gamma(shape, 1) variable equals `gamma_value`."""
        if gamma_value > 0:
            return float(self.rate / gamma_value)
        return math.inf if self.rate else 0.0

    def _compute_gamma_quantiles(self, level: float) -> list[float]:
        return list(special.gammaincinv(self.shape, get_summary_probabilities(level)).tolist())


@dataclass(frozen=True)
class InverseGammaMixture:
    """A mixture of inverse gamma distributions, given as pairs of a weight and a component."""

    components: Sequence[tuple[PerFrame, InverseGamma]]

    def summarize(self, level: float) -> dict[str, float]:
        """Return the mean, the median, and the central and HPD intervals of σ²."""
        mean = sum(weight * component.summarize(level)["mean"] for weight, component in self.components)
        return _summarize_quantile_function(mean, self.quantile, level)

    def summarize_reciprocal(self, level: float) -> dict[str, float]:
        """Return the same summaries of the precision 1/σ²."""
        mean = sum(weight * component.shape / component.rate for weight, component in self.components)
        return _summarize_quantile_function(mean, lambda lower_tail: 1 / self.quantile(1 - lower_tail), level)

    def quantile(self, probability: PerFrame) -> PerFrame:
        """Return the quantile of σ², by bisection of log σ² between the components' own quantiles."""
        quantiles = np.broadcast_arrays(
            *(component.quantile(probability) for _, component in self.components)
        )
        log_quantiles = np.log(quantiles).clip(-700, 700)
        low, high = log_quantiles.min(axis=0), log_quantiles.max(axis=0)
        for _ in range(_BISECTION_STEPS):
            middle = (low + high) / 2
            mass = sum(
                weight * special.gammaincc(component.shape, component.rate * np.exp(-middle))
                for weight, component in self.components
            )
            low, high = np.where(mass < probability, middle, low), np.where(mass < probability, high, middle)
        return np.exp(high)[()]

    def pdf(self, values: Array) -> Array:
        """Return the density of σ² at `values`."""
        return np.asarray(sum(weight * component.pdf(values) for weight, component in self.components))


@dataclass(frozen=True)
class FixedVariance:
    """A point mass of σ² at `value`, with the methods of `InverseGamma`."""

    value: float

    def summarize(self, level: float) -> dict[str, float]:
        """Return the summaries of σ², which all equal `value`."""
        return dict.fromkeys(_SUMMARY_KEYS, self.value)

    def summarize_reciprocal(self, level: float) -> dict[str, float]:
        """Return the summaries of the precision, which all equal 1/`value`."""
        return dict.fromkeys(_SUMMARY_KEYS, 1 / self.value)

    def quantile(self, probability: PerFrame) -> PerFrame:
        """Return `value` for every `probability`."""
        return np.full_like(probability, self.value)[()]

    def pdf(self, values: Array) -> Array:
        """Return zeros, because a point mass has no density."""
        return np.zeros_like(values)

    def sample(self, rng: np.random.Generator, draw_count: int) -> Array:
        """Return `draw_count` copies of `value`."""
        return np.full(draw_count, self.value)


def _summarize_quantile_function(
    mean: float, quantile: Callable[[Array], Array], level: float
) -> dict[str, float]:
    """Summarize a distribution, searching ever finer grids of lower tails for the shortest interval."""
    start, end = 1e-12, 1 - level - 1e-12
    for _ in range(4):
        lower_tails = np.linspace(start, end, 41)
        lower, upper = quantile(np.array([lower_tails, lower_tails + level]))
        shortest_index = int((upper - lower).argmin())
        start, end = lower_tails[max(shortest_index - 1, 0)], lower_tails[min(shortest_index + 1, 40)]
    central = quantile(np.array(get_summary_probabilities(level)))
    return build_summary(mean, *central.tolist(), float(lower[shortest_index]), float(upper[shortest_index]))


@lru_cache(maxsize=256)
def find_gamma_hpd_interval(shape: float, power: float, level: float) -> tuple[float, float]:
    """Return the interval of Gamma(`shape`, 1) with mass `level` at whose limits x^power·e^(−x) is equal.

    `power` = `shape` − 1 gives the highest density interval of x, and `shape` + 1 gives that of 1/x.
    """
    if power <= 0:
        return 0.0, float(special.gammaincinv(shape, level))
    # Equal heights determine both limits from their log ratio, and the mass increases with that ratio.
    low, high = -30.0, 30.0
    for _ in range(56):
        middle = (low + high) / 2
        log_ratio = math.exp(middle)
        upper = power * log_ratio / -math.expm1(-log_ratio)
        lower = upper * math.exp(-log_ratio)
        if special.gammainc(shape, upper) - special.gammainc(shape, lower) < level:
            low = middle
        else:
            high = middle
    return lower, upper
