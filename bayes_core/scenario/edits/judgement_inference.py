"""The module infers the largest realistic value from an a and b stated as in the course script."""

from contextlib import suppress

from bayes_core.elicitation.plug_in_calibration import Z_95
from bayes_core.errors import InputError
from bayes_core.formula.formula_parser import parse_response
from bayes_core.priors.hyperparameter_limits import get_variance_ratio_error
from bayes_core.scenario.edits import prior_edits
from bayes_core.scenario.scenario import Scenario


def infer_judgements(scenario: Scenario) -> Scenario:
    """Return the scenario with `largest` inferred at 1.645·σ₀ above the mean. No d, a or b changes."""
    guesses = [
        guess.replace(own_d=guess.d)
        if {"low", "high"} <= guess.elicited_values.keys() and not get_variance_ratio_error(guess.d)
        else guess
        for guess in scenario.guesses
    ]
    mean = scenario.reference_mean
    sigma = prior_edits.get_residual_sd(scenario)
    scenario = scenario.replace(guesses=guesses)
    if mean is not None and sigma is not None:
        with suppress(InputError):
            response = parse_response(scenario.formula)
            largest = float(response.invert(response.apply_scalar(mean) + Z_95 * sigma))
            return scenario.replace(noise_at=mean, largest=float(f"{largest:.12g}"), is_inferred=True)
    return scenario
