"""These edits set a prior's hyperparameters directly, and keep the elicited judgements on record."""

import math

from bayes_core.errors import InputError
from bayes_core.formula.response import Response
from bayes_core.priors.hyperparameter_limits import get_variance_prior_error as get_variance_prior_error
from bayes_core.priors.hyperparameter_limits import get_variance_ratio_error as get_variance_ratio_error
from bayes_core.scenario.scenario import Scenario
from bayes_core.scenario.schema.expert_judgements import ELICITED_FIELDS, Guess, append_revision

_MAX_EFFECTIVE_SAMPLE_SIZE = 1e9


def get_residual_sd(scenario: Scenario) -> float | None:
    """Return σ₀ = sqrt(b/a), or None unless a and b are positive and valid."""
    a, b = scenario.a, scenario.b
    return math.sqrt(b / a) if a and b and not get_variance_prior_error(a, b) else None


def with_residual_sd(scenario: Scenario, residual_sd: float, df: float) -> Scenario:
    """Set a = df / 2 and b = a·σ₀², where σ₀ is `residual_sd` and `df` is its effective sample size."""
    a, b = df / 2, df / 2 * residual_sd**2
    if not df:
        raise InputError("The worth of σ₀ must be a positive number of rows, but is 0.")
    if error_message := get_variance_prior_error(a, b):
        raise InputError(error_message)
    return scenario.replace(a=a, b=b)


def with_d(scenario: Scenario, index: int, d: float | None) -> Scenario:
    """Set `d` of the guess at `index`, so that it is no longer calibrated to the guess's interval."""
    return scenario.with_guess(index, d=d, own_d=None)


def clear_stale_judgements(guess: Guess, response: Response) -> Guess:
    """Return `guess` with values stated in a measure other than that of `response` moved to `earlier`."""
    if not guess.is_stale(response):
        return guess
    revisions = guess.earlier
    for field, old_value in ({"best": guess.value} | guess.elicited_values).items():
        revisions = append_revision(revisions, field, old_value, None)
    return guess.replace(**dict.fromkeys((*ELICITED_FIELDS, "value", "own_d", "measure")), earlier=revisions)


def with_value(scenario: Scenario, index: int, value: float | None) -> Scenario:
    """Set `value` of the guess at `index`, keeping its elicited best guess."""
    guess = clear_stale_judgements(scenario.guesses[index], scenario.data.response)
    best = guess.value if guess.best is None and guess.elicited_values else guess.best
    guesses = list(scenario.guesses)
    guesses[index] = guess.replace(value=value, best=best)
    return scenario.replace(guesses=guesses)


def compute_effective_sample_size(scenario: Scenario) -> float:
    """Compute the total effective sample size of the usable guesses, Σ 1/d, in rows."""
    d_values = (scenario.guesses[i].d for i in scenario.used_indices)
    return sum(1 / d for d in d_values if d and not get_variance_ratio_error(d))


def with_effective_sample_size(scenario: Scenario, effective_sample_size: float | None) -> Scenario:
    """Scale every d by one factor, so that the guesses have a total of `effective_sample_size` rows."""
    if (
        effective_sample_size is None
        or not 1 / _MAX_EFFECTIVE_SAMPLE_SIZE <= effective_sample_size <= _MAX_EFFECTIVE_SAMPLE_SIZE
    ):
        raise InputError(
            f"The guesses' worth must be a positive number of rows, up to {_MAX_EFFECTIVE_SAMPLE_SIZE:g}."
        )
    factor = (compute_effective_sample_size(scenario) / effective_sample_size) or 1
    # These need no validation, which a sweep would repeat for every guess in every frame.
    guesses = [
        guess.model_copy(update={"d": float(f"{guess.d * factor:.9g}"), "own_d": None})
        if guess.d and not get_variance_ratio_error(guess.d)
        else guess
        for guess in scenario.guesses
    ]
    return scenario.replace(guesses=guesses)
