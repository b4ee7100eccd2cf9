"""Checks a prior for unidentified coefficients and internal contradictions, without reading responses."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import special

from bayes_core.data.model_frame import Predictors
from bayes_core.elicitation.calibration import MAX_ASYMMETRY, compute_asymmetry, compute_implied_intervals
from bayes_core.engines.conjugate.normal_inverse_gamma import Belief
from bayes_core.engines.encoded_prior import EncodedPrior
from bayes_core.errors import InputError
from bayes_core.findings import Finding, HasFindings
from bayes_core.inference import prior_alone, require_subjective_prior
from bayes_core.priors.linear_pool import get_members
from bayes_core.priors.pseudo_observations import PseudoObservations
from bayes_core.rich_display import Block, ReprMixin
from bayes_core.tolerances import RELATIVE_TOLERANCE

SIGNIFICANCE_LEVEL = 0.01
_MAX_AMPLIFICATION = 3.0


def at_sigma0(belief: Belief) -> Belief:
    """Return a distribution of the coefficients that treats σ² = b/a as known, as the course script does.

    The coefficients are then normal instead of t. With a = b = 0 there is no such value of σ², and the
    distribution stays flat.

    Parameters
    ----------
    belief : Belief
        The distribution to condition, such as the result of `prior_alone`.

    Returns
    -------
    Belief
        A distribution with the same location and scale, and infinite degrees of freedom unless it is flat.
    """
    df = math.inf if belief.has_proper_variance else 0
    return Belief(belief.data, belief.mode, belief.covariance_factor, belief.null_space, df, belief.s)


@dataclass(frozen=True, repr=False)
class Review(HasFindings, ReprMixin):
    """The result of `review`, which describes a prior's internal problems.

    Attributes
    ----------
    flat : list of str
        The coefficients that the guesses do not identify.
    amplification : float
        The factor by which an error in the guesses grows at the data's cases. Near 1 is ideal. It is 0 if
        any coefficient is flat.
    reversed : dict of str to float
        The prior estimates of the main effects whose sign opposes the marginal trend of the guesses. It is
        empty unless `nearly_collinear` is true.
    disagreement : float
        Q₀, the weighted residual sum of squares of the guesses about their own fit.
    contradicted : list of int
        The zero-based indices of the guesses that the other guesses make improbable.
    findings : tuple of Finding
        One finding per problem. `notes` has their messages.
    """

    flat: list[str]
    amplification: float
    reversed: dict[str, float]
    disagreement: float
    contradicted: list[int]
    findings: tuple[Finding, ...]

    @property
    def nearly_collinear(self) -> bool:
        """Whether `amplification` exceeds 3, which means that the guesses' cases are nearly collinear."""
        return self.amplification > _MAX_AMPLIFICATION

    def _build_repr_blocks(self) -> list[Block]:
        return [*self.notes] or ["The guesses fix every coefficient, and agree with each other."]


def review(data: Predictors, prior: PseudoObservations | None) -> Review:
    """Check a prior for flat directions, nearly collinear cases, contradictions and asymmetric ranges.

    Guesses beyond those needed to identify the coefficients contradict each other if Q₀/σ₀² is in the top
    1% of its χ² distribution. That test needs a > 0.

    Parameters
    ----------
    data : Predictors
        The model and its predictor values. Responses are not read.
    prior : PseudoObservations or None
        One expert's prior. None is the noninformative prior.

    Returns
    -------
    Review
        The diagnostics. Its `findings` are empty if there is nothing to report, or there are no guesses.

    Raises
    ------
    InputError
        If `prior` is a `Pool`, is not made of guesses, or does not match the model.
    """
    (name, prior), *other_members = get_members(require_subjective_prior(prior)).items()
    if name or other_members:
        raise InputError("A review is of one expert's guesses. Review each of the pool's members.")
    distribution = prior_alone(data, prior)
    encoded_prior = prior.encode(data)
    names = data.design.names
    beta = distribution.compute_contrast_moments(np.eye(len(names)))[0]
    unidentified = [name for name, value in zip(names, beta, strict=True) if math.isnan(value)]
    findings = []
    if unidentified and prior.guess_count:
        findings.append(
            Finding.from_values("flat", unidentified, cases_needed=len(names) - encoded_prior.rank)
        )

    amplification = 0.0 if unidentified else _compute_amplification(data, prior)
    reversed_slopes = {}
    if amplification > _MAX_AMPLIFICATION:
        is_case = ~prior.is_difference
        centre = encoded_prior.rows[is_case].sum(axis=0) / max(is_case.sum(), 1)
        trend = (encoded_prior.rows - is_case[:, None] * centre).T @ encoded_prior.values
        is_main_effect = [len(parts) == 1 and parts[0][1] is None for parts in data.design.column_components]
        reversed_slopes = {
            names[j]: float(beta[j]) for j in np.flatnonzero(is_main_effect & (trend * beta < 0))
        }
        values = {"amplification": amplification, "slopes": tuple(reversed_slopes.values())}
        findings.append(
            Finding.from_values("nearly collinear", reversed_slopes, response=data.response.column, **values)
        )

    contradicted = _find_contradicted_guesses(encoded_prior, distribution)
    if prior.guess_count > encoded_prior.rank:
        kind = "contradiction" if contradicted else "overlap"
        findings.append(Finding.from_values(kind, guesses=contradicted, disagreement=encoded_prior.guess_rss))
    findings += _find_asymmetric_ranges(data, prior)
    return Review(
        unidentified, amplification, reversed_slopes, encoded_prior.guess_rss, contradicted, tuple(findings)
    )


def _find_asymmetric_ranges(data: Predictors, prior: PseudoObservations) -> list[Finding]:
    if not (prior.a and prior.stated_ranges):
        return []
    ranges = [prior.stated_ranges.get(number - 1, (0.0, 0.0, 0.9)) for number in prior.numbers]
    implied = compute_implied_intervals(data, prior, [level for *_, level in ranges])
    findings = []
    for i, (low, high, level) in enumerate(ranges):
        transform = data.response.get_guess_transform(prior.is_difference[i])
        best = prior.columns[data.response.column][i]
        is_defined = low < high and transform.is_defined(np.array([low, high])).all()
        if is_defined and abs(compute_asymmetry(transform, low, float(best), high)) > MAX_ASYMMETRY:
            values = {"said": (low, high), "held": tuple(implied[i, 1:].tolist()), "mass": level}
            findings.append(Finding.from_values("lopsided", guesses=[prior.numbers[i] - 1], **values))
    return findings


def _compute_amplification(data: Predictors, prior: PseudoObservations) -> float:
    """Return the root mean square, over the data's rows x, of √(x'(X̃'X̃)⁻¹x)."""
    unweighted = prior_alone(data, prior.replace(d=1.0))
    return math.sqrt(np.square(data.qr.r_factor[:, :-1] @ unweighted.covariance_factor).sum() / data.n)


def _find_contradicted_guesses(encoded_prior: EncodedPrior, distribution: Belief) -> list[int]:
    """Return the guesses within 5% of the largest standardised residual, if Q₀ is significantly large."""
    residual_df = len(encoded_prior.d) - encoded_prior.rank
    if (
        not residual_df
        or not encoded_prior.a
        or special.chdtrc(residual_df, encoded_prior.guess_rss / distribution.s) >= SIGNIFICANCE_LEVEL
    ):
        return []
    residuals = encoded_prior.values - encoded_prior.rows @ distribution.mode
    variances = encoded_prior.d - np.square(encoded_prior.rows @ distribution.covariance_factor).sum(axis=1)
    standardised = np.abs(residuals) / np.sqrt(np.maximum(variances, RELATIVE_TOLERANCE * encoded_prior.d))
    return [int(index) for index in encoded_prior.guess_indices[standardised >= 0.95 * standardised.max()]]
