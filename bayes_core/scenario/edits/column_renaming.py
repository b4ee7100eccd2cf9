"""These edits update a scenario's formula, cases and settings when columns or levels are renamed."""

import re
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from bayes_core import limits
from bayes_core.errors import InputError
from bayes_core.findings import Finding
from bayes_core.formula import expressions, formula_builder
from bayes_core.formula.cases import Case
from bayes_core.formula.formula_parser import parse_formula
from bayes_core.formula.response import Response
from bayes_core.formula.terms import Factor, Formula, normalize_terms
from bayes_core.io.types.column_values import format_level
from bayes_core.scenario.edits import experts
from bayes_core.scenario.name_matching import find_similar_columns as find_similar_columns
from bayes_core.scenario.name_matching import find_spelling_corrections
from bayes_core.scenario.scenario import Scenario
from bayes_core.scenario.schema.model_specification import HasModel
from bayes_core.scenario.schema.prior_specification import HasPrior

Recodings = Mapping[str, Mapping[str, str]]


def try_parse_formula(scenario: Scenario) -> Formula | None:
    """Return the parsed formula, even if the table lacks its columns, or None if it is invalid."""
    with suppress(InputError):
        return parse_formula(scenario.formula, scenario.source.load().names, allow_unknown_columns=True)
    return None


def rename_columns(scenario: Scenario, names: Mapping[str, str]) -> Scenario:
    """Rename columns throughout the scenario. `names` maps each old name to its new name."""
    if not names:
        return scenario
    scenario = map_reference_fit(scenario, lambda pinned: rename_columns(pinned, names))

    def rename_factor(old: Factor) -> Factor:
        return replace(old, expression=expressions.rename_columns(old.expression, names))

    def rename_keys(old: dict[str, Any]) -> dict[str, Any]:
        unchanged = {name: value for name, value in old.items() if name not in names}
        return unchanged | {new: old[name] for name, new in names.items() if name in old}

    formula = try_parse_formula(scenario)
    picture = scenario.picture
    labels = {
        **names,
        **{
            old.format_label(): rename_factor(old).format_label()
            for old in (formula.factors if formula else ())
        },
    }
    along, by, weights = (
        name and names.get(name, name) for name in (picture.along, picture.by, scenario.weights)
    )
    filters = [
        row_filter.replace(column=names.get(row_filter.column, row_filter.column))
        for row_filter in scenario.filters
    ]
    scenario = _map_factors(scenario, rename_factor).replace(weights=weights, filters=filters)
    study = scenario.study
    planning = scenario.planning.replace(by=names.get(scenario.planning.by, scenario.planning.by))
    scenario = scenario.with_study(definitions=rename_keys(study.definitions), units=rename_keys(study.units))
    if scenario.experts:  # Invitations may have been sent with the old names.
        former_names = {old: names.get(new, new) for old, new in study.former_names.items()}
        scenario = scenario.with_study(former_names=former_names | dict(names))
    scenario = map_cases(scenario.replace(planning=planning).with_picture(along=along, by=by), rename_keys)
    return _map_labels(scenario, lambda label, level: (labels.get(label, label), level))


def recode_levels(scenario: Scenario, recodings: Recodings) -> Scenario:
    """Rename levels throughout the scenario. `recodings` maps old to new levels for each column."""
    if not any(recodings.values()):
        return scenario
    scenario = map_reference_fit(scenario, lambda pinned: recode_levels(pinned, recodings))

    def recode_level(name: str, value: Any) -> Any:
        return value if value is None else recodings.get(name, {}).get(format_level(value), value)

    def recode_all(name: str, values: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(recode_level(name, value) for value in values))

    def recode_factor(old: Factor) -> Factor:
        reference = (
            recode_level(old.column, old.reference) if isinstance(old.reference, str) else old.reference
        )
        return replace(old, reference=reference, level_order=recode_all(old.column, old.level_order))

    filters = [
        row_filter.replace(
            only=recode_all(row_filter.column, row_filter.only),
            without=recode_all(row_filter.column, row_filter.without),
        )
        for row_filter in scenario.filters
    ]
    planning = scenario.planning
    planning = planning.replace(
        shares={recode_level(planning.by, name): share for name, share in planning.shares.items()}
    )
    scenario = _map_factors(scenario, recode_factor).replace(filters=filters, planning=planning)
    scenario = _map_labels(scenario, lambda name, level: (name, recode_level(name, level)))
    return map_cases(scenario, lambda case: {name: recode_level(name, value) for name, value in case.items()})


def with_reference_levels(scenario: Scenario, references: Mapping[str, str | None]) -> Scenario:
    """Set the reference level of each column in `references`. None selects the column's first level."""

    def set_reference(old: Factor) -> Factor:
        is_target = old.column in references and (old.is_categorical or old == Factor.from_column(old.column))
        return replace(old, is_categorical=True, reference=references[old.column]) if is_target else old

    return _map_factors(scenario, set_reference)


def match_column_spellings(scenario: Scenario) -> tuple[Scenario, list[Finding]]:
    """Respell the scenario's column names as in the table, where the match is unambiguous."""
    formula = try_parse_formula(scenario)
    used = (
        list(dict.fromkeys([formula.response.column, *formula.predictors, *scenario.row_columns]))
        if formula
        else []
    )
    matches = find_spelling_corrections(used, scenario.source.load().names)
    # Two names must not map to one column. The response is exempt, since a `.` in the formula expands to
    # include its new spelling.
    target_counts = Counter(matches.get(name, name) for name in used)
    names = {old: new for old, new in matches.items() if target_counts[new] == 1 or old == used[0]}
    findings = [Finding.from_values("matched", pairs=tuple(names.items()))] if names else []
    return rename_columns(scenario, names), findings


def match_level_spellings(scenario: Scenario) -> tuple[Scenario, list[Finding]]:
    """Respell the levels in cases, filters and the formula as in the table, where that is unambiguous.

    A reference level that matches no level of its column is reset to the default.
    """
    formula = try_parse_formula(scenario)
    table = scenario.source.load().table
    if formula is None:
        return scenario, []
    references = {
        name: factor.reference
        for name, factor in formula.releveled_factors.items()
        if isinstance(factor.reference, str)
    }
    cases = [
        case or {}
        for judgements in scenario.all_judgements
        for guess in judgements.guesses
        for case in (guess.case, guess.baseline)
    ]
    cases += [case for question in scenario.questions for case in (question.case, question.baseline)]
    cases += scenario.new_cases
    cases += [
        {row_filter.column: level}
        for row_filter in scenario.filters
        for level in (*row_filter.only, *row_filter.without)
    ]
    cases += [
        {name: level} for name, factor in formula.releveled_factors.items() for level in factor.level_order
    ]
    recodings, dropped_references = {}, {}
    for name in dict.fromkeys([*formula.predictors, *scenario.row_columns]):
        stated_levels = {case[name] for case in cases if isinstance(case.get(name), str)} | {
            references.get(name)
        }
        if name not in table or stated_levels == {None}:
            continue
        levels = set(map(format_level, table[name].dropna().unique()[: limits.MAX_DESIGN_COLUMNS + 1]))
        recodings[name] = find_spelling_corrections(sorted(map(str, stated_levels - {None})), levels)
        if name in references and references[name] not in {*levels, *recodings[name]}:
            dropped_references[name] = references[name]
    pairs = tuple(pair for recoding in recodings.values() for pair in recoding.items())
    findings = [Finding.from_values("matched", pairs=pairs)] if pairs else []
    findings += [
        Finding.from_values("reference dropped", [name], level=level)
        for name, level in dropped_references.items()
    ]
    recoded = recode_levels(scenario, recodings)
    return with_reference_levels(recoded, dict.fromkeys(dropped_references)), findings


def find_unknown_levels(scenario: Scenario) -> dict[tuple[str, str], list[int]]:
    """Return the indices of the active guesses that use a level absent from the data.

    The keys are (column, level) pairs.
    """
    indices_by_level: dict[tuple[str, str], list[int]] = {}
    for index in scenario.unfinished:
        guess, levels = scenario.guesses[index], scenario.data.design.levels
        for name in set(scenario.find_missing_predictors(guess.case, guess.baseline)) & set(levels):
            for value in {guess.case.get(name), (guess.baseline or {}).get(name)} - {None}:
                if format_level(value) not in levels[name]:
                    indices_by_level.setdefault((name, format_level(value)), []).append(index)
    return dict(sorted(indices_by_level.items()))


def _map_factors(scenario: Scenario, change: Callable[[Factor], Factor]) -> Scenario:
    """Apply `change` to every factor. The formula keeps its original text if no factor changes."""
    if (old := try_parse_formula(scenario)) is None:
        return scenario
    terms = normalize_terms(tuple(map(change, term)) for term in old.terms)
    response = Response.from_expression(change(Factor(old.response.expression)).expression)
    new = Formula(response, terms, old.intercept, tuple(map(change, old.offsets)))
    new = formula_builder.with_response(new, response.column, formula_builder.CUSTOM_FORM)
    return scenario if str(new) == str(old) else scenario.replace(formula=str(new))


def map_reference_fit(scenario: Scenario, change: Callable[[Scenario], Scenario]) -> Scenario:
    """Return the scenario with `change` applied to its reference fit, `pinned`, if it has one."""
    if scenario.pinned is None:
        return scenario
    changed = change(scenario.as_pinned().replace(pinned=None))
    return scenario.replace(pinned=scenario.pinned.replace(**changed.get_parts(HasModel, HasPrior)))


def map_cases(scenario: Scenario, change: Callable[[Case], Case]) -> Scenario:
    """Return the scenario with `change` applied to the cases of its guesses, questions and picture."""

    def map_entries(entries: tuple[Any, ...]) -> list[Any]:
        return [
            entry.replace(case=change(entry.case), baseline=entry.baseline and change(entry.baseline))
            for entry in entries
        ]

    scenario = experts.map_judgements(
        scenario, lambda current: current.replace(guesses=map_entries(current.guesses))
    )
    scenario = scenario.with_picture(held=change(scenario.picture.held))
    return scenario.replace(
        questions=map_entries(scenario.questions), new_cases=list(map(change, scenario.new_cases))
    )


def _map_labels(scenario: Scenario, change: Callable[[str, str | None], tuple[str, str | None]]) -> Scenario:
    """Apply `change` to the term names in the model settings and the coefficient names in questions.

    `change` receives the label and the level, or None, of each colon-separated part of a name.
    """

    def map_part(old: str) -> str:
        match = re.fullmatch(r"(.+?)\[(.*)\]", old) if change(old, None)[0] == old else None
        label, level = change(match[1], match[2]) if match else change(old, None)
        return label if level is None else f"{label}[{level}]"

    def map_name(old: str) -> str:
        return ":".join(map(map_part, old.split(":")))

    settings = scenario.models
    questions = [
        question.replace(coefficient=question.coefficient and map_name(question.coefficient))
        for question in scenario.questions
    ]
    return scenario.replace(questions=questions).with_models(
        always=list(map(map_name, settings.always)),
        among=[list(map(map_name, terms)) for terms in settings.among],
    )
