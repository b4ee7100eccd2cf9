"""Compares what a fitted prior implies with what the experts stated, without reading responses."""

import itertools
import math

import numpy as np
from scipy import special

from bayes_core.array_utils import Array
from bayes_core.distributions.inverse_gamma import InverseGamma
from bayes_core.elicitation.calibration import (
    DEFAULT_VARIANCE_DF,
    MAX_ASYMMETRY,
    compute_asymmetry,
    compute_implied_intervals,
    compute_largest_value,
    get_t_critical_value,
)
from bayes_core.findings import Finding
from bayes_core.formula.response import Transform
from bayes_core.posterior.question_encoding import EncodedContrast, Question, format_case, format_case_pair
from bayes_core.scenario.edits import prior_edits
from bayes_core.scenario.scenario import Scenario
from bayes_core.scenario.schema.expert_judgements import GROUP_NAME, Guess

# An implied range matches the elicited one if they differ by at most this fraction of its width.
_RANGE_TOLERANCE = 0.02


def encode_guess(scenario: Scenario, guess: Guess) -> EncodedContrast:
    """Return the contrast that a complete `guess` is about: a mean, or a comparison with its baseline."""
    design, response = scenario.data.design, scenario.data.response
    if guess.baseline is not None:
        return Question(case=guess.case, baseline=guess.baseline).encode(design)
    row, title = design.encode([guess.case]), format_case(design, guess.case)
    return EncodedContrast(title, row, response, "average", float(response.invert(response.scale)), False)


def compute_guess_intervals(scenario: Scenario) -> dict[int, Array]:
    """Map the index of each guess in use to the prior's estimate and central interval at its `mass`."""
    prior, data = scenario.elicited_prior, scenario.data
    if not prior.guess_count:
        return {}
    intervals = compute_implied_intervals(
        data, prior, [scenario.guesses[i].mass for i in scenario.used_indices]
    )
    return dict(zip(scenario.used_indices, intervals, strict=True))


def build_feedback(scenario: Scenario) -> list[Finding]:
    """Return findings on what the prior implies for each guess with a range, then for the residual SD."""
    findings = []
    intervals = compute_guess_intervals(scenario)
    response = scenario.data.response
    guesses_with_range = {
        i: scenario.guesses[i]
        for i in scenario.used_indices
        if {"low", "high"} <= scenario.guesses[i].elicited_values.keys()
    }
    for i, guess in guesses_with_range.items():
        transform = response.get_guess_transform(guess.baseline is not None)
        elicited = (guess.elicited_values["low"], guess.elicited_values["high"])
        if not transform.is_defined(np.array(elicited)).all():
            continue
        if scenario.a:
            width = elicited[1] - elicited[0]
            is_close = np.abs(intervals[i][1:] - elicited).sum() <= _RANGE_TOLERANCE * width
            values = {
                "mass": guess.mass,
                "held": tuple(intervals[i][1:].tolist()),
                "said": None if is_close else elicited,
            }
            is_asymmetric = (
                abs(_compute_guess_asymmetry(transform, guess)) > _RANGE_TOLERANCE
                and guess.elicited_range is not None
            )
            findings.append(Finding.from_values("holds", guesses=[i], is_lopsided=is_asymmetric, **values))
        if guess.baseline is not None:
            findings.append(_build_sign_finding(scenario, i, transform))
    if _is_log_scale_better(
        scenario, [guess for guess in guesses_with_range.values() if guess.baseline is None]
    ):
        findings.append(Finding.from_values("log fits better", [response.column]))
    return findings + _build_residual_sd_findings(scenario)


def _compute_guess_asymmetry(transform: Transform, guess: Guess) -> float:
    """Return the result of `compute_asymmetry` for the elicited range of `guess`."""
    best = guess.elicited_values.get("best", guess.value or 0.0)
    return compute_asymmetry(transform, guess.elicited_values["low"], best, guess.elicited_values["high"])


def _is_log_scale_better(scenario: Scenario, guesses: list[Guess]) -> bool:
    if (
        scenario.data.response.function
        or not guesses
        or min(guess.elicited_values["low"] for guess in guesses) <= 0
    ):
        return False
    raw_asymmetry, log_asymmetry = (
        np.abs([_compute_guess_asymmetry(Transform("", name), guess) for guess in guesses]).mean()
        for name in ("", "log")
    )
    return bool(raw_asymmetry > MAX_ASYMMETRY and log_asymmetry < raw_asymmetry / 2)


def _build_sign_finding(scenario: Scenario, index: int, transform: Transform) -> Finding:
    """Report the probability that the difference at `index` has the opposite sign to its estimate.

    Until a is set, this uses that guess's range alone, and so does not depend on the residual variance.
    """
    guess, data = scenario.guesses[index], scenario.data
    if scenario.a:
        distribution = scenario.elicited_prior.compute_distribution(data)
        p_above = distribution.evaluate_contrasts([encode_guess(scenario, guess)], 0.9)[3, 0]
    else:
        low, centre, high = map(
            transform.apply_scalar,
            (guess.elicited_values["low"], guess.value or 0.0, guess.elicited_values["high"]),
        )
        critical_value = get_t_critical_value(DEFAULT_VARIANCE_DF / 2, guess.mass)
        p_above = special.stdtr(DEFAULT_VARIANCE_DF, centre / (high - low or math.nan) * 2 * critical_value)
    pair_label = format_case_pair(data.design, guess.case, guess.baseline or {})
    values = {
        "probability": float(min(p_above, 1 - p_above)),
        "direction": "lower" if p_above > 0.5 else "higher",
    }
    return Finding.from_values("other side", [data.response.column], [index], pair=pair_label, **values)


def _build_residual_sd_findings(scenario: Scenario) -> list[Finding]:
    mean = scenario.reference_mean
    sigma = prior_edits.get_residual_sd(scenario)
    response = scenario.data.response
    if mean is None or sigma is None or not scenario.a or not response.is_defined(np.array(mean)):
        return []
    largest = compute_largest_value(scenario.data, mean, sigma, scenario.a)
    lower, upper = np.sqrt(InverseGamma(scenario.a, scenario.a).quantile(np.array([0.05, 0.95]))).tolist()
    return [Finding.from_values("scatter", at=mean, largest=largest, least=lower, most=upper)]


def collect_contrasts(scenario: Scenario) -> list[EncodedContrast]:
    """Return the distinct contrasts that any expert's guesses in use are about."""
    contrasts: dict[str, EncodedContrast] = {}
    guesses = (
        expert_scenario.guesses[i]
        for expert_scenario in scenario.scenarios_by_expert.values()
        for i in expert_scenario.used_indices
    )
    for guess in {repr((guess.case, guess.baseline)): guess for guess in guesses}.values():
        contrast = encode_guess(scenario, guess)
        contrasts.setdefault(contrast.title, contrast)
    return list(contrasts.values())


def compute_expert_intervals(scenario: Scenario, contrasts: list[EncodedContrast]) -> dict[str, Array]:
    """Map each expert with guesses in use to their prior's estimates and 90% limits for `contrasts`."""
    intervals = {}
    for name, expert_scenario in scenario.scenarios_by_expert.items():
        if expert_scenario.used_indices and contrasts:
            distribution = expert_scenario.elicited_prior.compute_distribution(expert_scenario.data)
            intervals[name] = distribution.evaluate_contrasts(contrasts, 0.9)[:3]
    return intervals


def find_disagreements(contrasts: list[EncodedContrast], intervals: dict[str, Array]) -> list[Finding]:
    """Return a finding for each contrast with disjoint `intervals`, naming the two most distant experts."""
    findings = []
    for j, contrast in enumerate(contrasts):
        bounds = {
            name: tuple(values[1:, j].tolist()) for name, values in intervals.items() if name != GROUP_NAME
        }
        distances = {
            (a, b): bounds[b][0] - bounds[a][1]
            for a, b in itertools.permutations(bounds, 2)
            if bounds[b][0] > bounds[a][1]
        }
        if distances:
            pair = [name for name in bounds if name in max(distances, key=distances.__getitem__)]
            findings.append(
                Finding.from_values(
                    "experts differ", pair, about=contrast.title, ranges=tuple(bounds[name] for name in pair)
                )
            )
    return findings
