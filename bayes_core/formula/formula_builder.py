"""Formula edits for the app's controls. Each edit preserves the terms that it does not concern."""

import itertools
from collections.abc import Sequence
from dataclasses import replace

from bayes_core.formula.expressions import Column, Expression, build_call
from bayes_core.formula.response import Response
from bayes_core.formula.terms import INTERCEPT as INTERCEPT
from bayes_core.formula.terms import Factor, Term, normalize_terms
from bayes_core.formula.terms import Formula as Formula

RESPONSE_FORMS = {
    "": "as it is",
    "log": "log",
    "log10": "log₁₀",
    "log2": "log₂",
    "log1p": "log of 1 more",
    "sqrt": "square root",
}
PREDICTOR_FORMS = RESPONSE_FORMS | {
    "centre": "centred",
    "scale": "standardised",
    "square": "with its square",
    "C": "category",
}
# This is the form of any expression that the controls cannot produce.
CUSTOM_FORM = "typed"


def _build_form_expression(column: str, form: str) -> Expression:
    return build_call(form, Column(column)) if form else Column(column)


def _with_terms(formula: Formula, terms: Sequence[Term]) -> Formula:
    return replace(formula, terms=normalize_terms(terms))


def find_main_factor(formula: Formula, column: str) -> Factor | None:
    """Return the factor that represents `column` in interactions, or None.

    This is its factor with a reference or a level order if there is one. Otherwise it is the first factor
    that uses no other column, with its power set to 1.
    """
    candidates = (replace(f, power=1) for term in formula.terms for f in term if f.columns == (column,))
    return formula.releveled_factors.get(column) or next(candidates, None)


def get_response_form(formula: Formula) -> str:
    """Return the response's key in `RESPONSE_FORMS`, or `CUSTOM_FORM`."""
    response = formula.response
    return next(
        (f for f in RESPONSE_FORMS if _build_form_expression(response.column, f) == response.expression),
        CUSTOM_FORM,
    )


def with_response(formula: Formula, column: str, form: str = "") -> Formula:
    """Return `formula` with `column` as its response, transformed by `form`.

    Terms and offsets that use `column` are removed. `CUSTOM_FORM` keeps the current response.
    """
    restricted = _restrict_to_columns(formula, [name for name in formula.predictors if name != column])
    if form == CUSTOM_FORM:
        return replace(restricted, response=formula.response)
    return replace(restricted, response=Response.from_expression(_build_form_expression(column, form)))


def _restrict_to_columns(formula: Formula, columns: Sequence[str]) -> Formula:
    allowed = set(columns)
    terms = [term for term in formula.terms if all(allowed.issuperset(f.columns) for f in term)]
    offsets = tuple(offset for offset in formula.offsets if allowed.issuperset(offset.columns))
    return replace(_with_terms(formula, terms), offsets=offsets)


def with_predictors(formula: Formula, columns: Sequence[str]) -> Formula:
    """Return `formula` with exactly `columns` as its predictors, adding new ones as main effects."""
    restricted = _restrict_to_columns(formula, columns)
    existing = set(restricted.predictors)
    return _with_terms(
        restricted,
        [*restricted.terms, *((Factor.from_column(name),) for name in columns if name not in existing)],
    )


def get_predictor_form(formula: Formula, column: str) -> str:
    """Return the key in `PREDICTOR_FORMS` that describes `column`, or `CUSTOM_FORM`."""
    factor = find_main_factor(formula, column)
    if factor is None or factor.degree:
        return CUSTOM_FORM
    if factor.is_categorical:
        return "C"
    if factor == Factor.from_column(column) and (replace(factor, power=2),) in formula.terms:
        return "square"
    return next(
        (form for form in PREDICTOR_FORMS if _build_form_expression(column, form) == factor.expression),
        CUSTOM_FORM,
    )


def with_predictor_form(formula: Formula, column: str, form: str, reference: str | None = None) -> Formula:
    """Return `formula` with `column` transformed by `form` in each factor that uses only that column.

    `reference` is the reference level for the form "C". `CUSTOM_FORM` changes nothing.
    """
    if form == CUSTOM_FORM:
        return formula
    new_factor = (
        Factor.from_categorical_column(column, reference)
        if form == "C"
        else Factor(_build_form_expression(column, "" if form == "square" else form))
    )
    # Centring or scaling does not change the shape of a polynomial, so its powers are kept.
    should_keep_powers = form in ("centre", "scale")

    def convert_factor(old_factor: Factor) -> Factor:
        if should_keep_powers and old_factor.power > 1:
            return replace(new_factor, power=old_factor.power)
        return new_factor

    terms = [
        tuple(convert_factor(f) if f.columns == (column,) else f for f in term) for term in formula.terms
    ]
    if find_main_factor(formula, column) is None:
        terms.append((new_factor,))
    if form == "square":
        terms.append((replace(new_factor, power=2),))
    return _with_terms(formula, terms)


def _format_interaction_name(term: Term) -> str:
    return " × ".join(factor.column if factor.is_categorical else factor.format_label() for factor in term)


def get_interactions(formula: Formula) -> dict[str, Term]:
    """Return the formula's interaction terms, keyed by display name."""
    return {_format_interaction_name(term): term for term in formula.terms if len(term) > 1}


def list_candidate_interactions(formula: Formula, max_predictors: int = 25) -> dict[str, Term]:
    """Return the formula's interactions and all other pairs of its first `max_predictors` predictors."""
    existing = get_interactions(formula)
    factors = filter(
        None, (find_main_factor(formula, column) for column in formula.predictors[:max_predictors])
    )
    existing_keys = {frozenset(term) for term in existing.values()}
    return existing | {
        _format_interaction_name(pair): pair
        for pair in itertools.combinations(factors, 2)
        if frozenset(pair) not in existing_keys
    }


def with_interactions(formula: Formula, names: Sequence[str]) -> Formula:
    """Return `formula` with exactly the interactions in `names`, keys of `list_candidate_interactions`."""
    candidates = list_candidate_interactions(formula)
    return _with_terms(
        formula,
        [*(t for t in formula.terms if len(t) == 1), *(candidates[n] for n in names if n in candidates)],
    )
