"""The exact posterior under a conjugate prior of pseudo-observations."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special

from bayes_core.array_utils import Array, PerFrame, compute_null_space, stack_rows_by_magnitude, to_per_frame
from bayes_core.data.model_frame import Predictors, Regression
from bayes_core.engines.conjugate.normal_inverse_gamma import Belief
from bayes_core.engines.encoded_prior import EncodedPrior
from bayes_core.engines.least_squares import solve_least_squares
from bayes_core.errors import InputError
from bayes_core.findings import Finding
from bayes_core.formatting import format_count, format_interval, format_number, format_quoted_list
from bayes_core.posterior.posterior_base import PosteriorBase
from bayes_core.tolerances import COLLINEARITY_TOLERANCE, EPSILON, POSTERIOR_RANK_TOLERANCE


@dataclass(frozen=True, repr=False, eq=False)
class Posterior(Belief, PosteriorBase):
    """The conjugate posterior of β and σ², as `fit` returns it.

    In the notation of `fit`:

        β | y ~ t(ν; β̂; s*·A⁻¹)
        σ² | y ~ InverseGamma(ν/2, ν·s*/2)

    After a perfect fit with b = 0, s* is zero, and so is the width of every interval.

    Attributes
    ----------
    data : Regression
        The formula and the rows.
    mode : ndarray
        The location of the standardized coefficients θ. `coefficients` gives β in the design's own units.
    covariance_factor : ndarray
        A matrix L such that Cov(θ | σ²) = σ²·LL'.
    null_space : ndarray
        An orthonormal basis of the directions of θ in which the distribution is flat.
    df : float
        The degrees of freedom ν.
    s : float
        The scale s* of the residual variance.
    encoded_prior : EncodedPrior
        The prior, in the coordinates of θ.
    """

    data: Regression
    encoded_prior: EncodedPrior

    @property
    def is_perfect_fit(self) -> bool:
        """Whether s* is zero, because the residual sum of squares and b are both zero."""
        return bool(self.s == 0)

    @property
    def findings(self) -> tuple[Finding, ...]:  # type: ignore[override]
        """The findings on the prior, on a perfect fit, and on scores that stay on the model's scale."""
        findings = list(self.input_findings)
        if self.is_perfect_fit:
            findings.append(Finding("perfect fit"))
        if self.data.has_undefined_jacobian:
            findings.append(Finding.from_values("scores unscaled", [self.data.response.name]))
        return tuple(findings)

    @property
    def prior_mean(self) -> pd.Series:
        """The β that the guesses imply, with NaN for a coefficient in which the prior is flat."""
        prior = compute_prior_distribution(self.data, self.encoded_prior)
        return prior.coefficients()["estimate"].rename("prior mean")

    @property
    def log_marginal(self) -> float:
        """The log marginal likelihood log p(y), in the response's original units.

        With the prior precision P = X̃'D⁻¹X̃:

            p(y) = π^(−n/2) · |P|^½ / |A|^½ · (2b)^a / (ν·s*)^(ν/2) · Γ(ν/2) / Γ(a)

        A log transform adds −Σ log y, and a square root adds −Σ log 2√y, so that transforms can be compared.
        If a response is zero under a square root or log(y + c), the value stays on the model's scale, and
        `notes` says so. Weights add ½Σ log w.

        Raises
        ------
        InputError
            If the prior is improper.
        """
        if self.encoded_prior.null_space.size or self.encoded_prior.a == 0:
            raise InputError(
                "The marginal likelihood p(y) needs a proper prior. "
                "Give guesses that determine every coefficient, and set a and b above zero."
            )
        return float(self.log_evidence + self.data.log_jacobian)

    @property
    def log_evidence(self) -> PerFrame:
        """The value of `log_marginal` by frame, without `data.log_jacobian`. The prior must be proper."""
        prior = compute_prior_distribution(self.data, self.encoded_prior)
        a, b = self.encoded_prior.a, self.encoded_prior.b
        posterior_diagonal, prior_diagonal = (
            np.diagonal(belief.covariance_factor, axis1=-2, axis2=-1) for belief in (self, prior)
        )
        log_determinant_ratio = to_per_frame(np.log(np.abs(posterior_diagonal / prior_diagonal)).sum(axis=-1))
        rss_term = a * np.log(2 * b) - self.df / 2 * np.log(self.df * self.s)
        log_gamma_ratio = special.gammaln(self.df / 2) - special.gammaln(a)
        return log_determinant_ratio + rss_term + log_gamma_ratio - self.data.n / 2 * math.log(math.pi)

    def describe_prior(self) -> str:
        prior = self.encoded_prior
        parts = []
        if prior.rank:
            guesses = format_count(len(prior.d), "guess", "guesses")
            parts.append(f"{guesses} worth {format_count((1 / prior.d).sum(), 'row')}")
        if prior.a:
            parts.append(f"a = {format_number(prior.a)} and b = {format_number(prior.b)}")
        description = "; ".join(parts) if parts else "noninformative"
        return f"{description}; the posterior has {format_number(self.df)} degrees of freedom"

    def _format_heading(self) -> list[str]:
        variance = self.variance_distribution.summarize(0.95)
        interval = format_interval(variance["lower"], variance["upper"])
        return [
            f"Posterior of {self.data.formula}, with 95% intervals; {self.data.describe_rows()}.",
            f"σ²: median {format_number(variance['median'])}, {interval}.",
            *self.notes,
        ]


def compute_prior_distribution(data: Predictors, prior: EncodedPrior) -> Belief:
    """Return β ~ t(2a; β₀; (b/a)·P⁻¹), where β₀ is the weighted least-squares fit to the guesses."""
    mode, covariance_factor, _ = solve_least_squares(prior.reduced_rows, prior.null_space)
    s = prior.b / prior.a if np.all(prior.a) else 0.0
    return Belief(data, mode, covariance_factor, prior.null_space, 2 * prior.a, s)


def compute_conjugate_posterior(data: Regression, prior: EncodedPrior) -> Posterior:
    """Compute the posterior by least squares on the prior's reduced rows stacked over the data.

    The reduced rows fit exactly by themselves, so the stack's residual sum of squares Q omits the guesses'
    disagreement with each other. With r the number of directions that only the data identify,
    ν = n + 2a − r and s* = (Q + 2b)/ν. The result may be improper.
    """
    qr = data.qr
    null_basis = _intersect_null_spaces(qr.null_space, prior)
    mode, covariance_factor, rss = solve_least_squares(
        stack_rows_by_magnitude(prior.reduced_rows, qr.r_factor), null_basis
    )
    magnitude = abs(qr.y_center) + np.abs(mode) @ (1 + np.abs(qr.x_center) / qr.x_scale)
    exceeds_rounding_error = (rss / data.n) ** 0.5 > 16 * EPSILON * to_per_frame(magnitude)
    rss = rss * exceeds_rounding_error
    data_only_rank = len(null_basis) - null_basis.shape[1] - prior.rank
    df = data.n - data_only_rank + 2 * prior.a
    s = (rss + 2 * prior.b) / df if np.all(df) else 0.0
    return Posterior(data, mode, covariance_factor, null_basis, df, s, prior)


def require_proper_posterior(posterior: Posterior) -> Posterior:
    """Return `posterior`. Raise InputError if a coefficient is not identified, or if ν = 0."""
    data = posterior.data
    if posterior.null_space.size:
        is_involved = np.linalg.norm(posterior.null_space, axis=1) > COLLINEARITY_TOLERANCE
        raise InputError(
            _describe_rank_deficiency(data, is_involved),
            np.array(data.design.names, dtype=object)[is_involved],
        )
    if not posterior.has_proper_variance:
        raise InputError(
            f"Cannot estimate the residual variance: {format_count(data.n, 'row')} and "
            f"{format_count(len(posterior.mode), 'coefficient')} leave 0 degrees of freedom. "
            "Add rows, remove a term, add guesses, or set a and b above zero."
        )
    return posterior


def _intersect_null_spaces(data_null_space: Array, prior: EncodedPrior) -> Array:
    if not data_null_space.size or not prior.rank:
        return data_null_space
    return np.asarray(
        data_null_space @ compute_null_space(prior.row_space.T @ data_null_space, POSTERIOR_RANK_TOLERANCE)
    )


def _describe_rank_deficiency(data: Predictors, is_involved: Array) -> str:
    names = np.array(data.design.names, dtype=object)
    is_constant = is_involved & ~data.qr.r_factor[:, :-1].any(axis=0)
    is_empty_cell = (
        is_constant & (data.qr.x_center == 0) & [len(parts) > 1 for parts in data.design.column_components]
    )
    remedy = "or add guesses that determine its coefficient"
    if data.n < len(names):
        return (
            f"There are more columns ({len(names)}) than rows ({data.n}), "
            f"so {format_quoted_list(names[is_involved])} cannot be determined. "
            "Use fewer terms, or add guesses that determine those coefficients."
        )
    if is_empty_cell.any():
        return (
            f"No row falls in the cell {format_quoted_list(names[is_empty_cell])} of the interaction. "
            "Remove the interaction, merge categories, or add a guess in that cell."
        )
    if is_constant.any():
        return f"{format_quoted_list(names[is_constant])} is constant in the rows used. Remove it, {remedy}."
    has_interaction = any(len(data.design.column_components[j]) > 1 for j in np.flatnonzero(is_involved))
    cause = "an interaction has an empty cell" if has_interaction else "one quantity is given in two units"
    return (
        f"{format_quoted_list(names[is_involved])} cannot be told apart: "
        f"one is an exact combination of the rest, as when {cause}. Remove one of them, {remedy}."
    )
