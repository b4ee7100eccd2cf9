"""These edits change which rows a scenario uses, and their weights."""

from bayes_core import limits
from bayes_core.data.model_frame import Predictors
from bayes_core.data.row_filters import Filter
from bayes_core.errors import InputError
from bayes_core.findings import Finding
from bayes_core.formula.formula_parser import parse_response
from bayes_core.formula.terms import Formula
from bayes_core.io.types.column_values import format_level
from bayes_core.scenario.edits import column_renaming
from bayes_core.scenario.scenario import Scenario

ScenarioUpdate = tuple[Scenario, list[Finding]]


def with_weights_and_filters(
    scenario: Scenario, weights: str | None, filters: list[Filter]
) -> ScenarioUpdate:
    """Set the `weights` column and the `filters`, resetting any reference level that has no rows left.

    Raises InputError if they do not fit the data.
    """
    new, findings = scenario.replace(weights=weights, filters=filters), []
    if not new.unresolved_issue:
        table = new.source.load().table
        releveled_factors = {} if new.source.is_partial else new.parsed_formula.releveled_factors
        for name, factor in releveled_factors.items():
            row_indices = _select_rows(new, weights, filters).row_indices
            remaining_levels = map(format_level, table[name].iloc[row_indices].dropna().unique())
            if isinstance(factor.reference, str) and factor.reference not in remaining_levels:
                findings.append(Finding.from_values("reference dropped", [name], level=factor.reference))
                new = column_renaming.with_reference_levels(new, {name: None})
        _ = new.data
    return new, findings


def prune_weights_and_filters(scenario: Scenario) -> ScenarioUpdate:
    """Remove the weights, and archive the filters, that do not fit the scenario's table or response."""
    if not scenario.row_columns:
        return scenario, []
    response, valid_filters = parse_response(scenario.formula).column, list[Filter]()

    def is_applicable(column: str, weights: str | None, filters: list[Filter]) -> bool:
        try:
            return column != response and (
                scenario.source.is_partial or bool(_select_rows(scenario, weights, filters))
            )
        except InputError as error:
            return bool(error.question)

    for row_filter in scenario.filters:
        if is_applicable(row_filter.column, None, [*valid_filters, row_filter]):
            valid_filters.append(row_filter)
    weights = (
        scenario.weights
        if scenario.weights and is_applicable(scenario.weights, scenario.weights, valid_filters)
        else None
    )
    new, findings = archive_filters(
        scenario, [candidate for candidate in scenario.filters if candidate not in valid_filters]
    )
    if scenario.weights and not weights:
        findings.append(Finding.from_values("weights removed", [scenario.weights]))
    return new.replace(weights=weights), findings


def archive_filters(scenario: Scenario, filters: list[Filter]) -> ScenarioUpdate:
    """Return the scenario with `filters` moved to its archived filters, `set_aside_filters`."""
    # A newly added filter has no condition, so it is not archived.
    nonempty = [row_filter for row_filter in filters if str(row_filter)]
    archived = [row_filter for row_filter in scenario.set_aside_filters if row_filter not in nonempty]
    new = scenario.replace(
        filters=[row_filter for row_filter in scenario.filters if row_filter not in filters],
        set_aside_filters=[*archived, *nonempty][-limits.MAX_FILTERS :],
    )
    if not nonempty:
        return new, []
    return new, [Finding.from_values("filters set aside", filters=tuple(map(str, nonempty)))]


def discard_filter(scenario: Scenario, row_filter: Filter) -> Scenario:
    """Return the scenario with `row_filter` removed from `set_aside_filters`."""
    return scenario.replace(
        set_aside_filters=[archived for archived in scenario.set_aside_filters if archived != row_filter]
    )


def restore_filter(scenario: Scenario, row_filter: Filter) -> ScenarioUpdate:
    """Reapply the archived `row_filter`. Raises InputError if it does not fit the data."""
    return with_weights_and_filters(
        discard_filter(scenario, row_filter), scenario.weights, [*scenario.filters, row_filter]
    )


def _select_rows(scenario: Scenario, weights: str | None, filters: list[Filter]) -> Predictors:
    """Return the rows that `weights` and `filters` select, regardless of the formula's predictors."""
    formula = str(Formula.from_columns(parse_response(scenario.formula).column))
    return Predictors(formula, scenario.source.load().table, weights=weights, filters=filters)
