"""These views give an expert feedback on what a prior implies, without reading any response."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

import bayes_core as bc
from bayes_core.app_api import (
    Case,
    ScenarioBatch,
    find_out_of_range_cases,
    format_count,
    format_number,
    prior_edits,
    prior_feedback,
    question_encoding,
    truncate_text,
)
from bayes_ui.charts.axes import Axis
from bayes_ui.charts.figure import Figure
from bayes_ui.views import effect_views, posterior_views


def format_response_label(scenario: bc.Scenario) -> str:
    """Format the response with the study's definition and unit."""
    column = scenario.data.response.column
    unit = scenario.units.get(column, "")
    label = truncate_text(scenario.study.definitions.get(column, column), 120)
    return f"{label} ({truncate_text(unit, 40)})" if unit else label


def build_briefing(scenario: bc.Scenario) -> list[str]:
    """Return the paragraphs that an expert reads before the interview."""
    study = scenario.study
    columns = [scenario.data.response.column, *scenario.data.design.predictors]
    definitions = {
        name: ", ".join(filter(None, [study.definitions.get(name), scenario.units.get(name)]))
        for name in columns
    }
    return [
        *filter(None, [study.title, study.purpose]),
        f"You will be asked about the average {format_response_label(scenario)} of a few kinds of case, "
        "and then how far single cases scatter.",
        *(f"{name}: {meaning}" for name, meaning in definitions.items() if meaning),
    ]


def build_prior_coefficient_figure(
    batch: ScenarioBatch, reference: ScenarioBatch, indices: Sequence[int] | None = None
) -> Figure:
    """Build a chart of the coefficients' 90% intervals under the elicited prior."""
    beliefs, reference_beliefs = (
        posterior_views.Beliefs(scenario_batch.data, 0.9, {"prior": scenario_batch.elicited_distribution})
        for scenario_batch in (batch, reference)
    )
    return posterior_views.build_coefficient_figure(beliefs, reference_beliefs, indices)


def build_implied_cases_figure(batch: ScenarioBatch, cases: Sequence[Case]) -> Figure:
    """Build a chart of the 90% intervals that the elicited prior implies at `cases`."""
    design = batch.data.design
    intervals = batch.elicited_distribution.compute_intervals(design.encode(cases), 0.9)
    names = [question_encoding.format_case(design, case) for case in cases]
    axis = Axis.from_values(
        intervals[:, ~np.isnan(intervals[0])], effect_views.get_case_guess_values(batch.first)
    )
    figure = effect_views.build_case_interval_figure(names, intervals, axis, "prior")
    figure.caption = (
        f"You were not asked about these cases, but your answers imply this {batch.data.response.column} for "
        "them, nine times in ten. If one surprises you, add it as a case."
    )
    return figure


def describe_review(
    scenario: bc.Scenario, review: bc.Review, omit_symbols: bool = False
) -> tuple[list[str], list[str]]:
    """Return the warnings and the minor notes of a prior's `review`.

    With `omit_symbols`, the sentences omit the disagreement statistic.
    """
    data = scenario.data
    prior = scenario.elicited_prior
    sentences = [
        str(
            replace(finding, figures={"disagreement": None})
            if omit_symbols and "disagreement" in finding.figures
            else finding
        )
        for finding in review.findings
        if finding.kind != "lopsided"  # The feedback on that guess already reports this.
    ]
    warnings, notes = (sentences, []) if review.nearly_collinear or review.contradicted else ([], sentences)
    if prior.effective_sample_size > data.n and not scenario.source.ranges:
        size_text = format_count(prior.effective_sample_size, "row")
        warnings = [
            *warnings,
            f"Together the guesses are worth {size_text}, which outweighs the {data.n:,} rows of data.",
        ]
    return warnings, notes


def _build_guess_table(rows: dict[int, list[object]], column_names: list[str]) -> pd.DataFrame:
    return pd.DataFrame(list(rows.values()), pd.Index([i + 1 for i in rows], name="guess"), column_names)


def build_judgement_table(scenario: bc.Scenario) -> pd.DataFrame:
    """Tabulate the judgements on each guess. A guess that was only set manually shows its value as `best`."""
    rows: dict[int, list[object]] = {}
    for i, guess in enumerate(scenario.guesses):
        kind = "average" if guess.baseline is None else guess.measure or scenario.data.response.measure
        case = question_encoding.format_case(scenario.data.design, guess.case, guess.baseline)
        best = guess.value if guess.best is None else guess.best
        mass = f"{guess.mass:.0%}" if guess.low is not None else ""
        rows[i] = [f"{kind}: {case}", guess.least, guess.most, best, guess.low, guess.high, mass, guess.note]
    return _build_guess_table(
        rows, ["about", "lowest", "highest", "best guess", "from", "to", "holding", "reason"]
    )


def _is_manually_adjusted(guess: bc.Guess) -> bool:
    return guess.best not in (None, guess.value) or (None not in (guess.low, guess.high) and not guess.own_d)


def has_manual_adjustments(scenario: bc.Scenario) -> bool:
    """Return whether the prior has been changed manually since the judgements were given."""
    is_elicited = scenario.largest is not None and not scenario.is_inferred
    implied_largest = [
        finding.figures["largest"]
        for finding in prior_feedback.build_feedback(scenario)
        if finding.kind == "scatter"
    ]
    is_variance_adjusted = False
    if is_elicited:
        implied_values = [*implied_largest[:1], 2 * (scenario.a or 0)]
        stated_values = [*(scenario.largest or 0 for _ in implied_largest), scenario.noise_worth]
        is_variance_adjusted = not np.allclose(implied_values, stated_values, rtol=1e-9, atol=0)
    return is_variance_adjusted or any(
        _is_manually_adjusted(scenario.guesses[i]) for i in scenario.used_indices
    )


def build_fitted_guess_table(scenario: bc.Scenario) -> pd.DataFrame:
    """Tabulate each guess in use: its value, its d, and the interval that the whole prior implies for it."""
    rows: dict[int, list[object]] = {}
    for i, (estimate, lower, upper) in prior_feedback.compute_guess_intervals(scenario).items():
        guess = scenario.guesses[i]
        if _is_manually_adjusted(guess):
            origin = "changed by hand"
        elif guess.own_d:
            origin = "from the range"
        else:
            origin = "set by hand"
        rows[i] = [
            guess.value,
            guess.d,
            1 / (guess.d or 1),
            origin,
            estimate,
            lower,
            upper,
            f"{guess.mass:.0%}",
        ]
    return _build_guess_table(
        rows, ["value", "d", "worth in rows", "how", "prior's centre", "from", "to", "holding"]
    )


def build_revision_table(scenario: bc.Scenario) -> pd.DataFrame:
    """Tabulate the revisions of the judgements, in chronological order within each guess."""
    histories = {f"guess {i}": guess.earlier for i, guess in enumerate(scenario.guesses, 1)}
    histories["scatter"] = scenario.noise_earlier
    rows = [
        (subject, bc.interview.FIELD_LABELS.get(revision.field, revision.field), revision.was, revision.now)
        for subject, history in histories.items()
        for revision in history
    ]
    return pd.DataFrame(rows, columns=["about", "answer", "was", "became"])


def describe_variance_prior(scenario: bc.Scenario) -> str:
    """Describe the judgement on the residual variance, and the σ₀, a and b fitted to it."""
    sigma = prior_edits.get_residual_sd(scenario)
    parts = []
    if scenario.largest is not None and scenario.noise_at is not None:
        origin = (
            "Inferred from a and b, at 1.645·σ₀"
            if scenario.is_inferred
            else f"Said, and worth {format_count(scenario.noise_worth, 'row')}"
        )
        mean = format_number(scenario.noise_at, 6)
        largest = format_number(scenario.largest, 4 if scenario.is_inferred else 8)
        parts.append(
            f"{origin}: where the average is {mean}, the largest realistic single value is {largest}."
        )
    if sigma is None or scenario.a is None or scenario.b is None:
        parts.append("The prior has no opinion on the noise (a = b = 0).")
    else:
        parts.append(
            f"Fitted: σ₀ = {format_number(sigma, 4)}, a = {format_number(scenario.a, 4)} "
            f"and b = {format_number(scenario.b, 4)}."
        )
    if scenario.noise_note:
        parts.append(f"Reason: {scenario.noise_note}")
    return " ".join(parts)


def collect_prior_warnings(scenario: bc.Scenario) -> list[str]:
    """Return the warnings that must precede any result that uses the scenario's prior."""
    if not scenario.informative:
        return []
    kinds = "unfinished", "scatter needed", "not pooled", "not robust"
    findings = [finding for finding in scenario.findings if finding.kind in kinds]
    return [str(finding) for finding in (*find_out_of_range_cases(scenario.data, scenario.prior), *findings)]
