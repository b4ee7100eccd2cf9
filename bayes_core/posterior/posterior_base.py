"""The methods that need observed responses: a summary like R's, and draws for ArviZ."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
lazy import xarray

from bayes_core import limits
from bayes_core.array_utils import Array
from bayes_core.data.model_frame import Regression
from bayes_core.errors import InputError
from bayes_core.families.family import AuxiliaryValues
from bayes_core.findings import HasInputFindings
from bayes_core.formatting import format_interval, format_number, format_probability
from bayes_core.posterior.parameter_distribution import ParameterDistribution, create_rng
from bayes_core.rich_display import Block, ReprMixin

_QUARTILES = {"Min": 0, "1Q": 0.25, "Median": 0.5, "3Q": 0.75, "Max": 1}


@dataclass(frozen=True, repr=False, eq=False)
class Summary(ReprMixin):
    """The result of a posterior's `summary` method, which prints like R's summary of `lm`.

    Attributes
    ----------
    header_lines : list of str
        The lines that describe the formula, the data and the prior.
    level : float
        The probability of each credible interval.
    residuals : Series
        The minimum, quartiles and maximum of the residuals, weighted as in R.
    coefficients : DataFrame
        One row per coefficient, with `estimate`, `sd`, `lower`, `upper`, and `p_above`, the probability
        that it is positive.
    sigma : Series
        The `estimate`, `lower` and `upper` of the residual standard deviation.
    r_squared : Series
        The `estimate`, `lower` and `upper` of the Bayesian R².
    notes : list of str
        The posterior's notes.
    """

    header_lines: list[str]
    level: float
    residuals: pd.Series
    coefficients: pd.DataFrame
    sigma: pd.Series
    r_squared: pd.Series
    notes: list[str]

    def _build_repr_blocks(self) -> list[Block]:
        def format_estimate(summary: pd.Series) -> str:
            interval = f"{100 * self.level:g}% interval {format_interval(summary['lower'], summary['upper'])}"
            return f"{format_number(summary['estimate'], 4)} ({interval})"

        bound_labels = (f"{50 + side * 50 * self.level:g}%" for side in (-1, 1))
        table = self.coefficients.assign(p_above=self.coefficients["p_above"].map(format_probability))
        return [
            *self.header_lines,
            "\nResiduals:",
            self.residuals.to_frame("").T,
            "\nCoefficients:",
            table.set_axis(["Estimate", "Posterior SD", *bound_labels, "P(> 0)"], axis=1),
            f"\nResidual standard deviation: {format_estimate(self.sigma)}",
            f"Bayesian R-squared: {format_estimate(self.r_squared)}",
            *self.notes,
        ]


class PosteriorBase(ParameterDistribution, HasInputFindings):
    """The base class of posteriors, including mixtures."""

    data: Regression

    @abstractmethod
    def describe_prior(self) -> str:
        """Return a short description of the prior, for the header of `summary`."""

    def summary(self, level: float = 0.95) -> Summary:
        """Summarize the residuals, the coefficients, σ and R², in the layout of R's `summary` of `lm`.

        Parameters
        ----------
        level : float
            The probability of each credible interval, strictly between 0 and 1.

        Returns
        -------
        Summary
            The tables, which print as one report.

        Raises
        ------
        InputError
            If `level` is invalid, or the distribution is flat in σ² or in the fitted values.
        """
        fitted, _, y = self.evaluate_rows()
        residuals = np.quantile(
            (y - fitted) / np.sqrt(self.data.covariance.relative_variances), list(_QUARTILES.values())
        )
        header_lines = [
            f"Formula: {self.data.formula}",
            f"Data: {self.data.describe_rows()}",
            f"Prior: {self.describe_prior()}",
        ]
        return Summary(
            header_lines,
            level,
            pd.Series(residuals, list(_QUARTILES)),
            self.coefficients(level).assign(p_above=self.p_above()),
            self.sigma(level),
            self.r_squared(level),
            self.notes,
        )

    def to_arviz(self, draws: int = 1000, chains: int = 4, seed: int | None = None) -> xarray.DataTree:
        """Export independent posterior draws and the pointwise log likelihood to ArviZ.

        Parameters
        ----------
        draws : int
            The number of draws per chain.
        chains : int
            The number of chains.
        seed : int or None
            The seed of the random number generator. None gives different draws on each call.

        Returns
        -------
        xarray.DataTree
            The groups `posterior` with `beta` and `sigma`, `log_likelihood` and `observed_data`. The log
            likelihood is that of `y` in the response's original units, as in `leave_one_out`.

        Raises
        ------
        ImportError
            If the `arviz` extra is not installed.
        InputError
            If `draws` or `chains` is out of range, the posterior is improper, or the fit is perfect.
        """
        try:
            from arviz_base import from_dict
        except ImportError:
            raise ImportError('`to_arviz` needs ArviZ. Install it with: pip install "arviz>=1.4"') from None
        data = self.data
        max_draws = limits.MAX_SAMPLED_VALUES // max(data.n, len(data.design.names) + 1)
        if not all(isinstance(count, int | np.integer) and count > 0 for count in (draws, chains)):
            raise InputError(
                f"`draws` and `chains` must be whole numbers above zero, but are {draws!r} and {chains!r}."
            )
        if draws * chains > max_draws:
            raise InputError(f"With {data.n:,} rows, ask for at most {max_draws:,} draws over all chains.")
        if not self.sigma()["estimate"]:
            raise InputError("A perfect fit has no likelihood. Give the prior an a and a b above zero.")
        beta, auxiliary = self.sample_coefficients(create_rng(seed), draws * chains)
        variables = {"beta": beta} | data.family.export_auxiliary_draws(auxiliary)
        groups: dict[str, Any] = {
            "posterior": {
                name: values.reshape(chains, draws, *values.shape[1:]) for name, values in variables.items()
            },
            "log_likelihood": {"y": self._compute_log_likelihood(beta, auxiliary).reshape(chains, draws, -1)},
            "observed_data": {"y": data.variables[data.response.column, False].copy()},
        }
        coords: dict[str, Any] = {"coefficient": list(data.design.names), "row": data.row_indices.copy()}
        tree: xarray.DataTree = from_dict(groups, coords=coords, dims={"beta": ["coefficient"], "y": ["row"]})
        return tree

    def _compute_log_likelihood(self, beta: Array, auxiliary: AuxiliaryValues) -> Array:
        """Return the log likelihood by draw and row, in the response's own units."""
        data = self.data
        rows, y = data.build_matrix(np.arange(data.n))
        columns = {parameter: values[:, None] for parameter, values in auxiliary.items()}
        log_likelihood = data.family.compute_log_likelihood(
            y, data.compute_means(beta, rows), columns, data.covariance.relative_variances
        )
        if (log_jacobians := data.compute_log_jacobians()) is not None:
            log_likelihood += log_jacobians
        return log_likelihood
