"""Builds a weakly informative, proper prior for users who have no opinion."""

import math
from weakref import WeakKeyDictionary

import numpy as np

from bayes_core import limits
from bayes_core.data.model_frame import Regression, require_regression
from bayes_core.elicitation.case_suggestion import suggest_cases
from bayes_core.errors import InputError
from bayes_core.findings import Finding
from bayes_core.formatting import format_quoted_list
from bayes_core.inference import data_alone, prior_alone
from bayes_core.priors.pseudo_observations import PseudoObservations

# Each guess's standard deviation is this multiple of the response's, as in rstanarm's default.
_PRIOR_SD_MULTIPLIER = 2.5


class _WeakPrior(PseudoObservations):
    """Pseudo-observations that are scaled to the responses, and so represent no expert's opinion."""

    comparison_findings = (Finding("weak Bayes factors"),)

    @property
    def states_residual_variance(self) -> bool:
        # Its b is inflated on purpose, to offset the degrees of freedom that the guesses add.
        return False

    def describe_briefly(self) -> str:
        return "weak"

    def describe_method(self) -> str:
        return (
            f"The prior is weak, and scaled to the responses: their mean is guessed at {self.guess_count} "
            f"cases with variance {self.d[0]:.4g}σ², and the precision 1/σ² is "
            f"Gamma({self.a:g}, rate {self.b:.4g})."
        )

    def generate_code(self, target: str, data_variable: str) -> list[str]:
        return [f"{target} = bc.weak_prior({data_variable})"]


_prior_cache: WeakKeyDictionary[Regression, PseudoObservations] = WeakKeyDictionary()


def weak_prior(data: Regression) -> PseudoObservations:
    """Build a weakly informative, proper prior that is scaled to the responses.

    The prior guesses the mean response at each case from `suggest_cases`, with:

        d = 6.25·(s_y/s)²      a = ½      b = ½(k + 1)s²

    Here k is the number of coefficients, s_y is the standard deviation of the responses, and s is the
    residual standard deviation, or s_y if the data leave no residual. Bayes factors under this prior depend
    on its arbitrary width, so compare models under a g-prior instead.

    Parameters
    ----------
    data : Regression
        The model and its data, including the responses.

    Returns
    -------
    PseudoObservations
        The prior, with one guess per coefficient.

    Raises
    ------
    InputError
        If `data` has no responses, the response is constant, or no realistic cases identify some
        coefficient.
    """
    require_regression(data)
    if data not in _prior_cache:
        _prior_cache[data] = _build_weak_prior(data)
    return _prior_cache[data]


def _build_weak_prior(data: Regression) -> PseudoObservations:
    k = len(data.design.names)
    response = data.response
    # An offset is known, so it is subtracted before the mean and variance are computed.
    y = np.concatenate([y - rows[:, k:].sum(axis=1) for rows, y in data.iter_blocks()])
    mean = np.average(y, weights=data.covariance.weights)
    variance = float(np.square(y - mean) @ (1 / data.covariance.relative_variances)) / max(data.n - 1, 1)
    if not np.ptp(y):
        raise InputError(f"'{response.column}' does not vary, so a weak prior has no scale to take from it.")
    residual_variance = data_alone(data).s or variance
    cases = suggest_cases(data)
    cases[response.column] = response.invert(mean + data.design.encode(cases)[:, k:].sum(axis=1))
    d = min(_PRIOR_SD_MULTIPLIER**2 * variance / residual_variance, limits.MAX_D)
    prior = _WeakPrior(cases, d, 0.5, (k + 1) * residual_variance / 2)
    locations = zip(data.design.names, prior_alone(data, prior).beta.location, strict=True)
    if unidentified := [name for name, location in locations if math.isnan(location)]:
        raise InputError(
            "Cannot build a weak prior: no cases like the data's determine "
            f"{format_quoted_list(unidentified)}. Remove a redundant term.",
            unidentified,
        )
    return prior
