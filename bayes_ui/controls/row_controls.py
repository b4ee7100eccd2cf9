"""These controls weight and filter the data's rows."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import bayes_core as bc
from bayes_core.app_api import format_level, row_edits
from bayes_ui.session.browser_tab import get_session
from bayes_ui.widgets import toolkit
from bayes_ui.widgets.toolkit import Group, Row, Widget

_MAX_TEXT_LEVELS, _MAX_NUMERIC_LEVELS = 500, 60


def build_groups(scenario: bc.Scenario) -> list[Group]:
    """Build the panel for the weights column and the filters.

    While the responses are hidden, only predictors are offered, because other columns could disclose them.
    """
    overview = get_session().overview
    formula = scenario.parsed_formula
    available_columns = overview.column_types if overview.read_result else formula.predictors
    names = [name for name in available_columns if name != formula.response.column]
    numeric_columns = [name for name in names if overview.column_types[name] == "number"]

    def set_weights(current: bc.Scenario, name: str) -> row_edits.ScenarioUpdate:
        return row_edits.with_weights_and_filters(current, name or None, list(current.filters))

    def add_filter(current: bc.Scenario, name: str) -> row_edits.ScenarioUpdate:
        return row_edits.with_weights_and_filters(
            current, current.weights, [*current.filters, bc.Filter(column=name)]
        )

    options = {"": "all alike"} | {name: name for name in filter(None, [*numeric_columns, scenario.weights])}
    unfiltered = [
        name for name in names if name not in (row_filter.column for row_filter in scenario.filters)
    ]
    header_widgets = [
        toolkit.build_menu("filter", "Filter by…", unfiltered, add_filter),
        toolkit.build_select("weights", "Weights", scenario.weights or "", set_weights, options),
    ]
    rows = [_build_filter_row(scenario, i) for i in range(len(scenario.filters))]
    rows += [
        _build_archived_filter_row(index, row_filter)
        for index, row_filter in enumerate(scenario.set_aside_filters)
    ]
    return [Group([Row(header_widgets)]), Group(rows, "table short")]


def _build_archived_filter_row(index: int, row_filter: bc.Filter) -> Row:
    restore = partial(row_edits.restore_filter, row_filter=row_filter)
    discard = partial(row_edits.discard_filter, row_filter=row_filter)
    widgets = [
        toolkit.build_static_text(f"aside filter {index}", f"Set aside: {row_filter}"),
        toolkit.build_button(f"restore filter {index}", "Use again", restore),
        toolkit.build_remove_button(
            f"discard filter {index}", f"Discard the filter on {row_filter.column}", discard
        ),
    ]
    return Row(widgets, name=f"Filter on {row_filter.column}, set aside")


def _list_filter_levels(scenario: bc.Scenario, name: str) -> list[str]:
    """Return the distinct values of the column `name`, or an empty list if there are too many to offer."""
    session = get_session()
    if session.overview.read_result is None:
        return [] if scenario.unresolved_issue else list(scenario.data.design.levels.get(name, ()))
    values = session.overview.read_result.table[name].dropna().drop_duplicates()
    max_levels = _MAX_TEXT_LEVELS if session.overview.column_types[name] == "text" else _MAX_NUMERIC_LEVELS
    return list(map(format_level, values.sort_values())) if len(values) <= max_levels else []


def _build_filter_row(scenario: bc.Scenario, i: int) -> Row:
    row_filter = scenario.filters[i]
    column_type = get_session().overview.column_types.get(row_filter.column)

    def set_field(field: str, current: bc.Scenario, value: Any) -> row_edits.ScenarioUpdate:
        filters = [
            entry.replace(**{field: value}) if j == i else entry for j, entry in enumerate(current.filters)
        ]
        return row_edits.with_weights_and_filters(current, current.weights, filters)

    def remove_filter(current: bc.Scenario) -> row_edits.ScenarioUpdate:
        return row_edits.with_weights_and_filters(
            current, current.weights, [*current.filters[:i], *current.filters[i + 1 :]]
        )

    def build_level_select(field: str, selected: Sequence[str], levels: list[str]) -> list[Widget]:
        if not (levels or selected):
            return []
        return toolkit.build_multiselect(
            f"{field} {i}", field.capitalize(), selected, levels, partial(set_field, field), is_wide=False
        )

    widgets = [toolkit.build_tag(f"filtered {i}", row_filter.column)]
    if column_type in ("number", "date"):
        build_input = toolkit.build_date_input if column_type == "date" else toolkit.build_number_input
        widgets += [
            build_input(f"from {i}", "from", row_filter.low, partial(set_field, "low")),
            build_input(f"to {i}", "to", row_filter.high, partial(set_field, "high")),
        ]
    levels = _list_filter_levels(scenario, row_filter.column) if column_type else []
    widgets += [
        *build_level_select("only", row_filter.only, levels),
        *build_level_select("without", row_filter.without, levels),
    ]
    error_message = (
        f"It has over {_MAX_TEXT_LEVELS} values, too many to pick from."
        if len(widgets) == 1 and column_type
        else None
    )
    widgets.append(
        toolkit.build_remove_button(
            f"unfilter {i}", f"Remove the filter on {row_filter.column}", remove_filter
        )
    )
    return Row(widgets, error_message, f"Filter on {row_filter.column}")
