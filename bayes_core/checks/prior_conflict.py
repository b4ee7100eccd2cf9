"""Tests for conflict between the prior and the data."""

import math
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import special

from bayes_core import limits
from bayes_core.array_utils import Array
from bayes_core.data.model_frame import Predictors, Regression
from bayes_core.elicitation.prior_review import SIGNIFICANCE_LEVEL
from bayes_core.engines.conjugate.normal_inverse_gamma import Belief
from bayes_core.engines.mixture_prior import UNPOOLED_NAME
from bayes_core.findings import Finding, HasFindings
from bayes_core.inference import data_alone, require_subjective_prior
from bayes_core.priors.linear_pool import encode_member, get_members
from bayes_core.priors.prior_base import SubjectivePrior
from bayes_core.priors.pseudo_observations import PseudoObservations
from bayes_core.rich_display import Block, ReprMixin
from bayes_core.tolerances import RELATIVE_TOLERANCE


@dataclass(frozen=True, repr=False)
class Check(HasFindings, ReprMixin):
    """The tests for conflict between the prior and the data, as `check` returns them.

    Every p-value is two-sided.

    Attributes
    ----------
    guesses : DataFrame
        One row per guess, indexed from 0, or by (expert, guess) for a pool. The columns are:

        - `guess`: the guessed value, in original units.
        - `data_alone`: the least-squares estimate of the same quantity.
        - `p_value`: the test of their difference, or 1 if the data cannot test it.
        - `out_of_range`: whether the case or the guess lies far outside the data.
        - `likely_factor`: the estimated ratio of its units to the data's if so, and otherwise 1.
    noise_p_value : float or None
        The p-value of the prior on the residual variance, or for a pool the smallest of its members'. It is
        None if the prior or the data give no estimate of that variance.
    findings : tuple of Finding
        The p-values below 0.01, and the cases that lie far outside the data.
    """

    guesses: pd.DataFrame
    noise_p_value: float | None
    findings: tuple[Finding, ...]

    def _build_repr_blocks(self) -> list[Block]:
        return [*self.notes, self.guesses]


def check(data: Regression, prior: SubjectivePrior | None) -> Check:
    """Test each guess, and the prior on the residual variance, against the data alone.

    With the least-squares estimates β̂ and s² on n − k degrees of freedom, the statistics for a guess ỹ at
    the case x̃ and for the residual variance are

        (ỹ − x̃'β̂) / (s·√(d + x̃'(X'X)⁻¹x̃)) ~ t(n − k)
        s² / (b/a) ~ F(n − k, 2a)

    Parameters
    ----------
    data : Regression
        The data and formula.
    prior : PseudoObservations, Pool or None
        The prior to test. Each member of a pool is tested separately.

    Returns
    -------
    Check
        The p-values, with findings for those below 0.01 and for cases far outside the data.

    Raises
    ------
    InputError
        If `prior` is of another kind, or if a case does not match the formula.
    """
    noninformative = data_alone(data)
    results = {
        name: _check_member(data, noninformative, name, member)
        for name, member in get_members(require_subjective_prior(prior)).items()
    }
    if UNPOOLED_NAME in results:
        return results[UNPOOLED_NAME]
    table = pd.concat({name: result.guesses for name, result in results.items()}, names=["expert", "guess"])
    findings = tuple(
        replace(finding, expert=name) for name, result in results.items() for finding in result.findings
    )
    p_values = [result.noise_p_value for result in results.values() if result.noise_p_value is not None]
    return Check(table, min(p_values, default=None), findings)


def _check_member(data: Regression, noninformative: Belief, name: str, prior: PseudoObservations) -> Check:
    encoded_prior = encode_member(name, prior, data)
    rows = prior.build_design_rows(data)
    guess_values = encoded_prior.values + data.qr.standardize_contrasts(rows)[1]
    expected, variance = noninformative.compute_contrast_moments(rows)
    p_values = _compute_guess_p_values(noninformative, guess_values, expected, prior.d + variance)
    columns = {
        "guess": prior.to_original_units(data, guess_values),
        "data_alone": prior.to_original_units(data, expected),
        "p_value": p_values,
        "out_of_range": np.zeros(prior.guess_count, dtype=bool),
        "likely_factor": np.ones(prior.guess_count),
    }

    findings = _find_member_out_of_range_cases(data, prior)
    for finding in findings:
        is_far = np.isin(encoded_prior.guess_indices, finding.guesses)
        columns["out_of_range"][is_far] = True
        columns["likely_factor"][is_far] = finding.figures["factor"] or 1
    for i in np.flatnonzero(p_values < SIGNIFICANCE_LEVEL):
        values = {"guess": columns["guess"][i], "data": columns["data_alone"][i], "p_value": p_values[i]}
        findings.append(
            Finding.from_values("guess in conflict", guesses=[encoded_prior.guess_indices[i]], **values)
        )
    variance_p_value = _compute_variance_p_value(noninformative, prior)
    if variance_p_value is not None and variance_p_value < SIGNIFICANCE_LEVEL:
        sigmas = {"guess": math.sqrt(prior.b / prior.a), "data": math.sqrt(noninformative.s)}
        findings.append(Finding.from_values("noise in conflict", p_value=variance_p_value, **sigmas))
    return Check(pd.DataFrame(columns, encoded_prior.guess_indices), variance_p_value, tuple(findings))


def _compute_guess_p_values(
    noninformative: Belief, guess_values: Array, expected: Array, variance: Array
) -> Array:
    p_values = np.ones(len(guess_values))
    is_testable = np.isfinite(variance) & (noninformative.df > 0)
    # After a perfect fit, a guess that differs only by rounding is no conflict.
    sigma = max(
        math.sqrt(noninformative.s),
        RELATIVE_TOLERANCE * np.abs(guess_values).max(initial=1 / limits.MAX_MAGNITUDE),
    )
    t_statistics = (guess_values - expected)[is_testable] / (sigma * np.sqrt(variance[is_testable]))
    p_values[is_testable] = 2 * special.stdtr(noninformative.df, -np.abs(t_statistics))
    return p_values


def _compute_variance_p_value(noninformative: Belief, prior: PseudoObservations) -> float | None:
    if noninformative.df <= 0 or not prior.states_residual_variance:
        return None
    f_arguments = noninformative.df, 2 * prior.a, noninformative.s / (prior.b / prior.a)
    return float(2 * min(special.fdtr(*f_arguments), special.fdtrc(*f_arguments)))


def find_out_of_range_cases(data: Predictors, prior: SubjectivePrior | None) -> list[Finding]:
    """Return a finding for each column in which cases or guesses lie far outside the data.

    A typical cause is a difference in units.
    """
    members = get_members(require_subjective_prior(prior)).items()
    return [
        replace(finding, expert=name)
        for name, member in members
        for finding in _find_member_out_of_range_cases(data, member)
    ]


def _find_member_out_of_range_cases(data: Predictors, prior: PseudoObservations) -> list[Finding]:
    guess_indices = prior.encode(data).guess_indices
    if not prior.guess_count:
        return []
    findings = []
    for name, (low, median, high) in data.ranges.items():
        values = _get_guess_column(data, prior, name)
        width = high - low or abs(high) or 1
        relative_distance = np.maximum(low - values, values - high) / width
        is_tiny = (values > 0) & (values < low / 5) & (values < median / 30)
        if (is_far := (relative_distance > 1.5) | ((relative_distance > 0) & is_tiny)).any():
            factor = (
                None
                if name in data.design.date_columns
                else _estimate_unit_factor(values[is_far], low, median, high, width)
            )
            bounds = {
                "low": data.design.to_case_value(name, low),
                "high": data.design.to_case_value(name, high),
            }
            findings.append(
                Finding.from_values(
                    "far from the data", [name], guess_indices[is_far], factor=factor, **bounds
                )
            )
    return findings


def _get_guess_column(data: Predictors, prior: PseudoObservations, name: str) -> Array:
    """Return each guess's value in the column `name`, or NaN if it is unused or is a difference."""
    is_relevant = [
        baseline is None or name in data.design.find_required_predictors(baseline)
        for baseline in prior.baselines
    ]
    values = np.full(prior.guess_count, np.nan)
    if any(is_relevant):
        values[is_relevant] = data.design.convert_dates_to_days(
            name, prior.columns[name][is_relevant]
        ).astype(float)
    return values


def _estimate_unit_factor(
    values: Array, low: float, median: float, high: float, width: float
) -> float | None:
    """Estimate the ratio of the units of `values` to the data's, or return None if none is evident.

    It is the power of ten that brings `values` near the data's range, or else the rounded ratio of medians.
    """
    if not median or (ratio := float(np.median(values)) / median) <= 0:
        return None
    power = 10.0 ** round(math.log10(ratio))
    if power != 1 and (np.abs(values / power - (low + high) / 2) <= width).all():
        return power
    return None if 0.5 < ratio < 2 else float(f"{ratio:.2g}")
