"""Scores of a fit's predictive accuracy, and the comparison of two fits by those scores."""

import math
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bayes_core.array_utils import compute_root_mean_square
from bayes_core.checks.diagnostics import compute_loo_table
from bayes_core.data.holdout_set import HoldoutSet
from bayes_core.distributions.student_t import t_quantile
from bayes_core.engines.conjugate.mixture_posterior import Fit
from bayes_core.errors import InputError
from bayes_core.findings import Finding, HasFindings
from bayes_core.io.dataframe_interchange import Table, require_dataframe
from bayes_core.rich_display import Block, ReprMixin

# A difference of fewer standard errors than this is not significant.
_MIN_CRITICAL_VALUE = 2
_RELATIVE_TOLERANCE = 1e-8


def goodness(post: Fit) -> pd.Series:
    """Summarise the goodness of fit and the leave-one-out predictive accuracy.

    Parameters
    ----------
    post : Posterior or PooledPosterior
        The result of `fit`.

    Returns
    -------
    Series
        `rows` (the number used), the posterior medians `r_squared` and `sigma`, and the `rmse` and summed
        `log_score` of `leave_one_out`. `sigma` is on the model's scale. `rmse` and `log_score` are in the
        response's original units, omit any row that alone determines a coefficient, and are NaN if the fit
        is perfect.
    """
    scores = pd.Series({"rmse": math.nan, "log_score": math.nan})
    with suppress(InputError):
        scores = _aggregate_scores(_compute_loo_scores(post).dropna())
    return _summarize_fit(post, scores)


def _compute_loo_scores(posterior: Fit) -> pd.DataFrame:
    """Compute each row's leave-one-out log score and error, in the response's original units."""
    loo = compute_loo_table(posterior)
    inverse_transform = posterior.data.response.invert
    y = (loo["fitted"] + loo["residual"]).to_numpy()
    errors = inverse_transform(y) - inverse_transform(y - loo["miss"].to_numpy())
    return loo[["log_score"]].assign(error=errors)


def _summarize_fit(posterior: Fit, scores: pd.Series) -> pd.Series:
    values = {
        "rows": posterior.data.n,
        "r_squared": posterior.r_squared()["estimate"],
        "sigma": posterior.sigma()["estimate"],
    }
    return pd.Series(values | scores.to_dict(), dtype=float)


def _aggregate_scores(row_scores: pd.DataFrame) -> pd.Series:
    rmse = compute_root_mean_square(row_scores["error"].to_numpy())
    return pd.Series({"rmse": rmse, "log_score": row_scores["log_score"].sum(min_count=1)}, dtype=float)


@dataclass(frozen=True, repr=False)
class FitComparison(HasFindings, ReprMixin):
    """The predictive scores of two fits, as `compare_fits` returns them.

    A value that cannot be compared is NaN, and `findings` gives the reason.

    Attributes
    ----------
    table : DataFrame
        The statistics of `goodness`, in the columns `first` and `second`.
    difference : float
        The first fit's summed log score minus the second's.
    error : float
        The standard error of `difference`.
    findings : tuple of Finding
        The reasons why any scores or rows were not compared.
    row_count : int
        The number of rows whose log scores were compared.
    """

    table: pd.DataFrame
    difference: float
    error: float
    findings: tuple[Finding, ...]
    row_count: int

    @property
    def is_tie(self) -> bool:
        """Whether the log scores differ by rounding error at most."""
        scale = np.abs(self.table.loc["log_score"].to_numpy()).max() + self.row_count
        return bool(abs(self.difference) <= _RELATIVE_TOLERANCE * scale)

    @property
    def winner(self) -> str | None:
        """The fit that predicts better, "first" or "second", or None if `difference` is not significant."""
        # A few rows estimate the standard error poorly, which Student's t allows for.
        critical_value = max(_MIN_CRITICAL_VALUE, -t_quantile(max(self.row_count - 1, 1), 0.025))
        if self.is_tie or not abs(self.difference) > critical_value * self.error:
            return None
        return "first" if self.difference > 0 else "second"

    def _format_heading(self) -> list[str]:
        heading = (
            f"Difference in log score: {self.difference:.4g}, with a standard error of {self.error:.2g}."
        )
        return [heading, *self.notes] if math.isfinite(self.difference) else list(self.notes)

    def _build_repr_blocks(self) -> list[Block]:
        return [*self._format_heading(), self.table]


def compare_fits(first: Fit, second: Fit, test: Table | None = None) -> FitComparison:
    """Compare the predictive accuracy of two fits, by leave-one-out or on test rows.

    The standard error of the difference in summed log scores is √n times the standard deviation of the n
    rows' differences. Scores are compared only if both fits have the same responses in the same rows.

    Parameters
    ----------
    first, second : Posterior or PooledPosterior
        The results of `fit`.
    test : DataFrame, optional
        Held-out rows with the predictors and the response. The default is leave-one-out scoring.

    Returns
    -------
    FitComparison
        The scores of both fits, and their difference.

    Raises
    ------
    InputError
        If `test` does not match a formula or, without `test`, if `leave_one_out` raises for either fit.
    """
    fits = (first, second)
    test = None if test is None else require_dataframe(test, "The test rows")
    row_scores = [
        _compute_loo_scores(posterior)
        if test is None
        else posterior.compute_row_scores(HoldoutSet.from_table(posterior.data, test), 0.95)
        for posterior in fits
    ]
    raw_responses = [
        _get_scored_responses(posterior, rows, test) for posterior, rows in zip(fits, row_scores, strict=True)
    ]
    findings = _find_incompatibilities(first, second, raw_responses)
    totals = [_aggregate_scores(rows[:0]) for rows in row_scores]
    differences = pd.Series()
    if not findings:
        is_finite = np.isfinite(row_scores[0]["log_score"]) & np.isfinite(row_scores[1]["log_score"])
        row_scores = [rows[is_finite] for rows in row_scores]
        totals = list(map(_aggregate_scores, row_scores))
        differences = row_scores[0]["log_score"] - row_scores[1]["log_score"]
        if not is_finite.all():
            findings.append(Finding.from_values("rows unscored", count=int((~is_finite).sum())))
        responses = [posterior.data.response for posterior in fits]
        has_undefined_jacobian = any(
            response.compute_log_jacobian(raw_responses[0].to_numpy()) is None for response in responses
        )
        if has_undefined_jacobian and responses[0] != responses[1]:
            findings.append(Finding.from_values("other scales", [response.name for response in responses]))
            totals = [total.mask(total.index == "log_score") for total in totals]
            differences = pd.Series()
    columns = [_summarize_fit(posterior, total) for posterior, total in zip(fits, totals, strict=True)]
    table = pd.concat(columns, axis=1, keys=["first", "second"])
    error = differences.std() * math.sqrt(len(differences))
    difference = float(differences.astype(float).sum(min_count=1))
    return FitComparison(table, difference, float(error), tuple(findings), len(differences))


def _get_scored_responses(posterior: Fit, row_scores: pd.DataFrame, test: pd.DataFrame | None) -> pd.Series:
    """Return the untransformed responses of the rows in `row_scores`, with the same index."""
    name = posterior.data.response.column
    values = (
        posterior.data.variables[name, False] if test is None else test[name].to_numpy()[row_scores.index]
    )
    return pd.Series(values, row_scores.index, float)


def _find_incompatibilities(first: Fit, second: Fit, raw_responses: list[pd.Series]) -> list[Finding]:
    names = first.data.response.column, second.data.response.column
    if names[0] != names[1]:
        return [Finding.from_values("other responses", names)]
    if raw_responses[0].equals(raw_responses[1]):
        return []
    shared_count = int((raw_responses[0] - raw_responses[1] == 0).sum())
    return [
        Finding.from_values(
            "scored on other rows", counts=(len(raw_responses[0]), len(raw_responses[1])), shared=shared_count
        )
    ]
