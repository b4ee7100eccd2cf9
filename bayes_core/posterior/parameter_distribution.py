"""Summary tables and draws for any joint distribution of the coefficients and auxiliary parameters."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import Protocol

import numpy as np
import pandas as pd

from bayes_core import limits
from bayes_core.array_utils import Array, PerFrame
from bayes_core.distributions.credible_level import get_summary_probabilities
from bayes_core.errors import InputError
from bayes_core.families.family import AuxiliaryParameter, AuxiliaryValues
from bayes_core.families.gaussian import RESIDUAL_VARIANCE
from bayes_core.posterior.predictive import Marginals, Predictive
from bayes_core.rich_display import Block, ReprMixin

_INTERVAL_COLUMNS = ["estimate", "lower", "upper"]
_MAX_R_SQUARED_DRAWS = 100_000
_MAX_R_SQUARED_VALUES = 2_000_000


class ScalarDistribution(Protocol):
    """The distribution of one auxiliary parameter."""

    def summarize(self, level: float) -> dict[str, float]: ...
    def summarize_reciprocal(self, level: float) -> dict[str, float]: ...
    def quantile(self, probability: PerFrame) -> PerFrame: ...
    def pdf(self, values: Array) -> Array: ...


class MarginalDensities(Marginals, Protocol):
    """Marginal distributions that also provide their densities on a grid."""

    def pdf(self, values: Array) -> Array: ...


class ParameterDistribution(Predictive, ReprMixin):
    """The base class of priors and posteriors that have summaries and draws, including mixtures."""

    @property
    @abstractmethod
    def components(self) -> Sequence[tuple[PerFrame, ParameterDistribution]]:
        """The mixture's components, as pairs of a weight and a distribution."""

    @property
    def member_weights(self) -> dict[str, PerFrame]:
        """The weight of each member of a pool by name, which is empty outside a pool."""
        return {}

    @property
    @abstractmethod
    def auxiliary_distributions(self) -> Mapping[AuxiliaryParameter, ScalarDistribution]:
        """The marginal distribution of each of the family's auxiliary parameters that is not flat."""

    def get_auxiliary_distribution(self, parameter: AuxiliaryParameter) -> ScalarDistribution:
        """Return the marginal distribution of `parameter`. Raise InputError if it is flat."""
        if (distribution := self.auxiliary_distributions.get(parameter)) is None:
            raise InputError(
                f"The distribution is flat in the {parameter.description}, which therefore has no summaries "
                "or draws. Give the prior a positive a and b."
            )
        return distribution

    @abstractmethod
    def compute_contrast_moments(self, contrasts: Array) -> tuple[Array, Array]:
        """Return the center of c'β and its variance in units of σ², for each row c of `contrasts`.

        They are NaN and ∞ where the distribution is flat.
        """

    @abstractmethod
    def compute_marginals(self, contrasts: Array) -> MarginalDensities:
        """Return the distribution of c'β for each row c of `contrasts`."""

    @abstractmethod
    def sample_parameters(self, rng: np.random.Generator, draw_count: int) -> tuple[Array, AuxiliaryValues]:
        """Return joint draws of the standardized coefficients θ and of the auxiliary parameters."""

    @abstractmethod
    def sample_r_squared(self, rng: np.random.Generator, draw_count: int) -> Array:
        """Return `draw_count` draws of the Bayesian R²."""

    @property
    def beta(self) -> MarginalDensities:
        """The coefficients' marginal distributions."""
        return self.compute_marginals(np.eye(len(self.data.design.names)))

    def evaluate_rows(self) -> tuple[Array, Array, Array]:
        """Return each data row's fitted value, x'A⁻¹x, and response on the model's scale."""
        blocks = [(*self.compute_contrast_moments(rows), y) for rows, y in self.data.iter_blocks()]
        fitted, leverage, y = (np.concatenate(part) for part in zip(*blocks, strict=True))
        return fitted, leverage, y

    def coefficients(self, level: float = 0.95) -> pd.DataFrame:
        """Summarize the marginal distribution of each coefficient.

        Parameters
        ----------
        level : float
            The probability of each credible interval, strictly between 0 and 1.

        Returns
        -------
        DataFrame
            One row per design column, with `estimate`, `sd`, and the central interval's `lower` and `upper`.
            For a t distribution, `sd` is the scale times √(df / (df − 2)), and is infinite if df ≤ 2.

        Raises
        ------
        InputError
            If `level` is invalid.
        """
        beta = self.beta
        values = np.column_stack([beta.location, beta.sd, *beta.compute_interval(level)])
        return pd.DataFrame(values, self.data.design.names, ["estimate", "sd", "lower", "upper"])

    def variance(self, level: float = 0.95) -> pd.Series:
        """Summarize the residual variance σ², on the model's scale.

        Parameters
        ----------
        level : float
            The probability of each credible interval, strictly between 0 and 1.

        Returns
        -------
        Series
            The `mean`, the `median`, the central interval's `lower` and `upper`, and the highest density
            interval's `hpd_lower` and `hpd_upper`.

        Raises
        ------
        InputError
            If `level` is invalid, or the distribution is flat in σ².
        """
        return pd.Series(self.get_auxiliary_distribution(RESIDUAL_VARIANCE).summarize(level), name="σ²")

    def precision(self, level: float = 0.95) -> pd.Series:
        """Summarize the residual precision τ = 1/σ², on the model's scale.

        Parameters
        ----------
        level : float
            The probability of each credible interval, strictly between 0 and 1.

        Returns
        -------
        Series
            The `mean`, the `median`, the central interval's `lower` and `upper`, and the highest density
            interval's `hpd_lower` and `hpd_upper`.

        Raises
        ------
        InputError
            If `level` is invalid, or the distribution is flat in σ².
        """
        return pd.Series(
            self.get_auxiliary_distribution(RESIDUAL_VARIANCE).summarize_reciprocal(level), name="τ"
        )

    def sigma(self, level: float = 0.95) -> pd.Series:
        """Summarize the residual standard deviation σ, on the model's scale.

        Parameters
        ----------
        level : float
            The probability of each credible interval, strictly between 0 and 1.

        Returns
        -------
        Series
            The median as `estimate`, and the central interval's `lower` and `upper`.

        Raises
        ------
        InputError
            If `level` is invalid, or the distribution is flat in σ².
        """
        variance = self.get_auxiliary_distribution(RESIDUAL_VARIANCE).summarize(level)
        return pd.Series(
            np.sqrt([variance[name] for name in ("median", "lower", "upper")]), _INTERVAL_COLUMNS, name="σ"
        )

    def r_squared(self, level: float = 0.95) -> pd.Series:
        """Summarize the Bayesian R² of Gelman, Goodrich, Gabry and Vehtari (2019).

        With variances taken over the rows:

            R² = var(Xβ) / (var(Xβ) + σ²)

        The summaries come from draws with a fixed seed, and are accurate to about 0.002.

        Parameters
        ----------
        level : float
            The probability of each credible interval, strictly between 0 and 1.

        Returns
        -------
        Series
            The median as `estimate`, and the central interval's `lower` and `upper`.

        Raises
        ------
        InputError
            If `level` is invalid, or the distribution is flat in σ² or in the fitted values.
        """
        draw_count = min(_MAX_R_SQUARED_VALUES // len(self.data.design.names), _MAX_R_SQUARED_DRAWS)
        samples = self.sample_r_squared(create_rng(0), draw_count)
        return pd.Series(
            np.quantile(samples, get_summary_probabilities(level)),
            _INTERVAL_COLUMNS,
            name="R²",
        )

    def sample(self, draws: int, seed: int | None = None) -> pd.DataFrame:
        """Draw independent samples from the joint distribution of β and σ².

        Each draw takes σ² from its inverse gamma distribution, and then β | σ² ~ N(β̂, σ²A⁻¹). A mixture first
        draws a component.

        Parameters
        ----------
        draws : int
            The number of draws.
        seed : int or None
            The seed of the random number generator. None gives different draws on each call.

        Returns
        -------
        DataFrame
            One row per draw, with one column per coefficient and then `sigma2`.

        Raises
        ------
        InputError
            If the distribution is improper, or `draws` or `seed` is out of range.
        """
        names = self.data.design.names
        max_draws = limits.MAX_SAMPLED_VALUES // (len(names) + 1)
        if not isinstance(draws, int | np.integer) or not 0 < draws <= max_draws:
            raise InputError(f"`draws` must be a whole number from 1 to {max_draws:,}, but is {draws!r}.")
        beta, auxiliary = self.sample_coefficients(create_rng(seed), draws)
        columns = [*names, *(parameter.name for parameter in auxiliary)]
        return pd.DataFrame(np.column_stack([beta, *auxiliary.values()]), columns=columns, copy=False)

    def sample_coefficients(self, rng: np.random.Generator, draw_count: int) -> tuple[Array, AuxiliaryValues]:
        """Return `sample_parameters` with the coefficients β in the design's own units."""
        theta, auxiliary = self.sample_parameters(rng, draw_count)
        rows, offset = self.data.qr.standardize_contrasts(np.eye(len(self.data.design.names)))
        return theta @ rows.T + offset, auxiliary

    def _format_heading(self) -> list[str]:
        return [f"{self.data.formula}, with 95% intervals"]

    def _build_repr_blocks(self) -> list[Block]:
        return [*self._format_heading(), self.coefficients()]


def create_rng(seed: int | None) -> np.random.Generator:
    """Return a random number generator. Raise InputError unless `seed` is None or an integer ≥ 0."""
    if seed is not None and (not isinstance(seed, int | np.integer) or seed < 0):
        raise InputError(f"The seed must be a whole number, zero or more, and not {seed!r}.")
    return np.random.default_rng(seed)
