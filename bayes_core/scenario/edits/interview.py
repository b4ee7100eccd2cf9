"""These edits record the selected expert's judgements, and calibrate the prior to them."""

from contextlib import suppress
from itertools import pairwise

import numpy as np

from bayes_core.elicitation.calibration import (
    adjust_d_for_overlap,
    calibrate_residual_sd,
    calibrate_unadjusted_d,
)
from bayes_core.errors import InputError
from bayes_core.formatting import format_number
from bayes_core.formula.response import RATIO
from bayes_core.scenario.edits import prior_edits
from bayes_core.scenario.prior_log.log_updates import log_changes, sync_log
from bayes_core.scenario.scenario import Scenario
from bayes_core.scenario.schema.expert_judgements import (
    ELICITED_FIELDS,
    ExpertJudgements,
    Guess,
    append_revision,
)

FIELD_LABELS = {
    "least": "lowest plausible value",
    "low": "range's low end",
    "best": "best guess",
    "high": "range's high end",
    "most": "highest plausible value",
    "mass": "range's probability",
    "noise_at": "average",
    "largest": "largest realistic value",
    "noise_worth": "worth in rows",
    "active": "switched on",
    "note": "reason",
    "noise_note": "reason",
    "prior_in_use": "prior",
    "robust": "robust part",
}


def with_answer(scenario: Scenario, position: int, **judgements: float | None) -> Scenario:
    """Record the selected expert's judgements about one guess, and calibrate its d to them.

    Values are in the units of the response. For a guess with a `baseline`, they describe the difference
    from that baseline, or the ratio to it, according to the response's measure. Replaced values are kept
    in the guess's `earlier` revisions, and the change is logged.

    Parameters
    ----------
    scenario : Scenario
        The scenario to edit. It is not modified.
    position : int
        The index of the guess in `scenario.guesses`.
    **judgements : float or None
        The judgements to set, where None clears a value. `least` and `most` are the lowest and highest
        plausible values, `best` is the best guess, and `low` and `high` are the ends of a central
        interval whose probability is `mass`.

    Returns
    -------
    Scenario
        A copy with the updated guess. Its d is calibrated to the interval once `low`, `high` and the
        prior on the residual variance (see `with_noise`) have all been given.

    Raises
    ------
    InputError
        If there is no such guess, if a keyword is unknown, if a value is invalid on the response's scale,
        if no d reproduces the interval, or unless least ≤ low ≤ best ≤ high ≤ most.
    """
    response = scenario.data.response
    scenario = sync_log(scenario)
    guess = prior_edits.clear_stale_judgements(scenario.get_guess(position), response)
    if unknown := judgements.keys() - {*ELICITED_FIELDS, "mass"}:
        raise InputError(
            f"Unknown keyword {min(unknown)!r} for a guess. Use least, low, best, high, most or mass."
        )
    revisions = guess.earlier
    guess = guess.replace(best=guess.value if guess.best is None else guess.best)
    for field, value in judgements.items():
        is_elicited = field != "mass" or guess.low is not None or guess.high is not None
        revisions = append_revision(revisions, field, getattr(guess, field) if is_elicited else None, value)
    guess = guess.replace(**judgements, earlier=revisions, value=judgements.get("best", guess.value))
    _validate_order(guess, scenario, position)
    if guess.low is None or guess.high is None:
        guess = guess.replace(own_d=None, d=1.0 if guess.own_d else guess.d)
    elif judgements.keys() & {"low", "high", "mass"}:
        guess = guess.replace(own_d=_calibrate_guess_d(scenario, guess))
    guesses = [*scenario.guesses[:position], guess, *scenario.guesses[position + 1 :]]
    return log_changes(update_overlap_adjustment(scenario.replace(guesses=guesses)))


def _validate_order(guess: Guess, scenario: Scenario, index: int) -> None:
    transform = scenario.data.response.get_guess_transform(guess.baseline is not None)
    for field in guess.elicited_values.keys() - {"least", "most"}:
        transform.apply_scalar(guess.elicited_values[field])
    for (lower_field, lower), (upper_field, upper) in pairwise(guess.elicited_values.items()):
        if lower > upper:
            raise InputError(
                f"The {FIELD_LABELS[lower_field]}, {format_number(lower, 6)}, is above the "
                f"{FIELD_LABELS[upper_field]}, {format_number(upper, 6)}. Change one of them.",
                guess=index,
            )


def _calibrate_guess_d(scenario: Scenario, guess: Guess) -> float:
    """Return the d for the guess's interval, before the adjustment for overlap.

    Without a prior on the residual variance, the interval is only validated, and the result is 1.
    """
    transform = scenario.data.response.get_guess_transform(guess.baseline is not None)
    sigma = prior_edits.get_residual_sd(scenario)
    low, high = guess.elicited_values["low"], guess.elicited_values["high"]
    if sigma is None or not scenario.a:
        calibrate_unadjusted_d(
            transform, low, high, guess.mass, 1, transform.apply_scalar(high) - transform.apply_scalar(low)
        )
        return 1.0
    return calibrate_unadjusted_d(transform, low, high, guess.mass, scenario.a, sigma)


def with_noise(scenario: Scenario, **judgements: float | None) -> Scenario:
    """Record the selected expert's judgements about the residual variance, and calibrate a and b.

    The intervals of the guesses are unchanged, so each d that was calibrated to an interval is recomputed.
    Clearing a judgement to which a and b were calibrated sets both to 0. Replaced values are kept in
    `noise_earlier`, and the change is logged.

    Parameters
    ----------
    scenario : Scenario
        The scenario to edit. It is not modified.
    **judgements : float or None
        The judgements to set. `noise_at` is a mean response, by default the value of the first active
        guess that has no baseline. `largest` is the largest realistic value: the 95th percentile of
        single responses around that mean. None clears either. `noise_worth` is the effective sample
        size of the judgement in rows, which equals 2a.

    Returns
    -------
    Scenario
        A copy with the updated judgements, a, b and d values.

    Raises
    ------
    InputError
        If a keyword is unknown, if a value is not valid on the response's scale, if `largest` is not
        above `noise_at`, or if the resulting a or b is out of range.
    """
    if unknown := judgements.keys() - {"noise_at", "largest", "noise_worth"}:
        raise InputError(
            f"Unknown keyword {min(unknown)!r} for the residual variance. "
            "Use noise_at, largest or noise_worth."
        )
    revisions = scenario.noise_earlier
    scenario = sync_log(scenario)
    was_elicited = scenario.largest is not None and not scenario.is_inferred
    if was_elicited:
        for field, value in judgements.items():
            revisions = append_revision(revisions, field, getattr(scenario, field), value)
    fields = {"largest": scenario.largest if was_elicited else None} | judgements
    new = scenario.replace(**fields, is_inferred=False, noise_earlier=revisions)
    new = new.replace(noise_at=new.reference_mean)
    if new.noise_at is not None:
        # This raises InputError if `noise_at` is outside the domain of the response's transform.
        new.data.response.apply_scalar(new.noise_at)
    if was_elicited and scenario.noise_at is not None and None in (new.noise_at, new.largest):
        new = new.replace(a=0.0, b=0.0)
    return log_changes(_fit_variance_prior(new))


def _fit_variance_prior(scenario: Scenario) -> Scenario:
    mean, largest, df = scenario.noise_at, scenario.largest, scenario.noise_worth
    if mean is None or largest is None or scenario.is_inferred:
        return calibrate_intervals(scenario)
    residual_sd = calibrate_residual_sd(scenario.data, mean, largest, df / 2)
    return calibrate_intervals(prior_edits.with_residual_sd(scenario, residual_sd, df))


def calibrate_intervals(scenario: Scenario) -> Scenario:
    """Recalibrate each d that derives from an interval. A guess whose calibration fails keeps its d."""
    guesses = list(scenario.guesses)
    for i, guess in enumerate(guesses):
        if (
            guess.own_d
            and {"low", "high"} <= guess.elicited_values.keys()
            and not guess.is_stale(scenario.data.response)
        ):
            try:
                guesses[i] = guess.replace(own_d=_calibrate_guess_d(scenario, guess))
            except InputError:
                guesses[i] = guess.replace(own_d=None)
    return update_overlap_adjustment(scenario.replace(guesses=guesses))


def update_overlap_adjustment(scenario: Scenario) -> Scenario:
    """Adjust each d that derives from an interval for the guess's overlap with the other guesses."""
    guesses = list(scenario.guesses)
    if not any(guess.own_d for guess in guesses):
        return scenario
    with suppress(InputError):  # An invalid prior is reported where it is used.
        unadjusted_d = np.array(
            [guesses[i].own_d or guesses[i].d for i in scenario.used_indices], dtype=float
        )
        adjusted_d = (
            adjust_d_for_overlap(scenario.elicited_prior.encode(scenario.data), unadjusted_d)
            if len(unadjusted_d)
            else unadjusted_d
        )
        for i, d in zip(scenario.used_indices, adjusted_d.tolist(), strict=True):
            if guesses[i].own_d:
                guesses[i] = guesses[i].replace(d=d)
    return scenario.replace(guesses=guesses)


def swap_cases(scenario: Scenario, index: int) -> Scenario:
    """Swap the case and the baseline of the guess at `index`, inverting its values to keep its meaning."""
    guess = scenario.guesses[index]
    changed = {name: value for name, value in (guess.baseline or {}).items() if value is not None}
    is_ratio = (guess.measure or scenario.data.response.measure).startswith(RATIO)

    def invert_value(value: float | None) -> float | None:
        if value is None or (is_ratio and value <= 0):
            return None
        return 1 / value if is_ratio else 0.0 - value

    inverted = {
        field: invert_value(getattr(guess, mirror))
        for field, mirror in zip(ELICITED_FIELDS, ELICITED_FIELDS[::-1], strict=True)
    }
    baseline = {name: guess.case.get(name) for name in changed}
    return scenario.with_guess(
        index, **inverted, value=invert_value(guess.value), case=guess.case | changed, baseline=baseline
    )


def clear_judgements(scenario: Scenario) -> Scenario:
    """Return the scenario without the selected expert's judgements."""
    return scenario.replace(**ExpertJudgements().judgement_fields)


def restore_elicited_values(scenario: Scenario) -> Scenario:
    """Recompute the guesses' values, d, a and b from the elicited judgements, discarding slider changes."""
    guesses = [
        guess.replace(
            value=guess.value if guess.best is None else guess.best,
            own_d=(guess.own_d or 1.0) if {"low", "high"} <= guess.elicited_values.keys() else None,
        )
        for guess in scenario.guesses
    ]
    return _fit_variance_prior(scenario.replace(guesses=guesses))
