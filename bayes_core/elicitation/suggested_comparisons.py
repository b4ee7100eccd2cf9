"""Suggests comparisons to estimate or to elicit: pairs of levels, and slopes."""

import itertools
import math
from collections.abc import Sequence

import numpy as np

from bayes_core import limits
from bayes_core.data.model_frame import Predictors
from bayes_core.elicitation.candidate_cases import compute_central_case
from bayes_core.errors import InputError
from bayes_core.formula.cases import Case
from bayes_core.formula.formula_parser import build_unknown_column_error
from bayes_core.posterior.question_encoding import Question, find_changed_predictors, find_missing_inputs


def get_group_levels(data: Predictors, predictor: str) -> list[float | str]:
    """Return the levels of a categorical `predictor`, or the two values of a binary numeric one.

    Any other predictor gives an empty list.
    """
    if predictor not in data.design.predictors:
        raise build_unknown_column_error(predictor, data.design.predictors)
    if predictor in data.design.levels:
        return list(data.design.levels[predictor])
    low, _, high = data.ranges[predictor]
    values = data.variables[predictor, False]
    # Checking 50 rows first avoids a full pass over most columns.
    extreme_checks = (((sample == low) | (sample == high)).all() for sample in (values[:50], values))
    is_binary = low < high and predictor not in data.design.date_columns and all(extreme_checks)
    return [low, high] if is_binary else []


def level_pairs(data: Predictors, predictor: str) -> list[Question]:
    """Build the questions that compare each level of a predictor with each earlier level.

    The comparisons are repeated within each group with which the predictor interacts. Numeric predictors on
    which they depend are held at rounded, central values.

    Parameters
    ----------
    data : Predictors
        The model and its predictor values.
    predictor : str
        The name of a categorical predictor, or of a numeric one with exactly two values.

    Returns
    -------
    list of Question
        One question per group and pair of levels, with the earlier level as its baseline.

    Raises
    ------
    InputError
        If `predictor` is not in the model or has no levels to pair, or if there would be more than 1,000
        questions.
    """
    levels = get_group_levels(data, predictor)
    if len(levels) < 2:
        raise InputError(f"'{predictor}' has no levels to pair. Ask for its slope, or make it a category.")
    return _build_group_questions(data, predictor, list(itertools.combinations(levels, 2)))


def group_slopes(data: Predictors, predictor: str) -> list[Question]:
    """Build the questions that give a numeric predictor's slope in each group with which it interacts.

    Each question is about an increase of one unit from a central value. If the data span less than one
    unit, the step is the largest power of ten that fits in their range.

    Parameters
    ----------
    data : Predictors
        The model and its predictor values.
    predictor : str
        The name of a numeric predictor.

    Returns
    -------
    list of Question
        One question per group, or a single question if the predictor interacts with no groups.

    Raises
    ------
    InputError
        If `predictor` is not in the model or is categorical, or if there would be more than 1,000 questions.
    """
    if get_group_levels(data, predictor) and predictor in data.design.levels:
        raise InputError(f"'{predictor}' is a category, so it has no slope. Ask for the pairs of its levels.")
    return _build_group_questions(data, predictor, [_compute_step_endpoints(data, predictor, 1)])


def make_default_comparison(data: Predictors, predictor: str) -> tuple[Case, Case]:
    """Return a complete case and its baseline, one level or one large, round step of `predictor` apart."""
    levels = get_group_levels(data, predictor)
    start, end = (
        (levels[0], levels[min(1, len(levels) - 1)])
        if levels
        else _compute_step_endpoints(data, predictor, math.inf)
    )
    return {**compute_central_case(data), predictor: end}, {predictor: start}


def choose_comparison(data: Predictors, predictor: str, questions: Sequence[Question]) -> tuple[Case, Case]:
    """Return the case and baseline of one of `questions` that changes only `predictor`.

    The leading question is preferred, and then the latest. If none qualifies, return the result of
    `make_default_comparison`.
    """
    for question in (*(candidate for candidate in questions if candidate.leads), *reversed(questions)):
        case, baseline = question.case, question.baseline
        changes_only_predictor = find_changed_predictors(data.design, case, baseline) == [predictor]
        if changes_only_predictor and not find_missing_inputs(data.design, case, baseline):
            specified = {
                name: case[name]
                for name in data.design.predictors
                if not data.design.find_missing_predictors(case, [name])
            }
            return {**compute_central_case(data), **specified}, {predictor: baseline[predictor]}
    return make_default_comparison(data, predictor)


def _compute_step_endpoints(
    data: Predictors, predictor: str, max_step: float
) -> tuple[float | str, float | str]:
    low, _, high = data.ranges[predictor]
    step = min(10.0 ** math.floor(math.log10((high - low) or 1)), max_step)
    central_value = compute_central_case(data)[predictor]
    centre = float(data.design.convert_dates_to_days(predictor, np.array([central_value]))[0])
    start = centre if centre + step <= high else max(centre - step, low)
    endpoints = (float(f"{end:.12g}") for end in (start, start + step))
    first, second = (data.design.to_case_value(predictor, end) for end in endpoints)
    return first, second


def _build_group_questions(
    data: Predictors, predictor: str, pairs: list[tuple[float | str, float | str]]
) -> list[Question]:
    base_case = compute_central_case(data)
    interacting = (name for name in data.design.find_required_predictors([predictor]) if name != predictor)
    groups = {name: levels for name in interacting if (levels := get_group_levels(data, name))}
    if (question_count := len(pairs) * math.prod(map(len, groups.values()))) > limits.MAX_QUESTIONS:
        raise InputError(
            f"'{predictor}' gives {question_count:,} comparisons, which exceeds the limit of "
            f"{limits.MAX_QUESTIONS:,}. Add the comparisons that you need one at a time."
        )
    return [
        Question(
            case={**base_case, **dict(zip(groups, group, strict=True)), predictor: end},
            baseline={predictor: start},
        )
        for group in itertools.product(*groups.values())
        for start, end in pairs
    ]
