"""These controls edit the model formula, as text or term by term."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import bayes_core as bc
from bayes_core.app_api import formula_builder, model_changes
from bayes_ui.session.browser_tab import get_session
from bayes_ui.widgets import toolkit
from bayes_ui.widgets.toolkit import Change, Group, Row, Widget

_MAX_LISTED_PREDICTORS = 40


def _make_formula_change(edit: Callable[[formula_builder.Formula, Any], formula_builder.Formula]) -> Change:
    def apply_edit(scenario: bc.Scenario, value: Any) -> model_changes.ScenarioUpdate:
        return model_changes.with_formula(scenario, str(edit(scenario.parsed_formula, value)))

    return apply_edit


def _with_custom_form(forms: dict[str, str], current_form: str) -> dict[str, str]:
    return forms if current_form in forms else forms | {current_form: "as typed"}


def build_groups(scenario: bc.Scenario) -> list[Group]:
    """Build the formula panel, which has only the text input if the formula is invalid."""
    formula_row = Row(
        [
            toolkit.build_text_input(
                "formula", "Formula", scenario.formula, model_changes.with_formula, max_length=20_000
            )
        ]
    )
    try:
        formula = scenario.parsed_formula
        # The model stays editable while a data issue is unresolved, because an edit may resolve it.
        levels = {} if scenario.unresolved_issue else scenario.data.design.levels
    except bc.InputError as error:
        return [Group([replace(formula_row, error_message=str(error))])]
    overview = get_session().overview
    response = formula.response
    numeric_columns = [name for name, kind in overview.column_types.items() if kind != "text"]
    unresolved_columns = [issue.column for issue in overview.issues if issue.is_unresolved]
    response_options = [
        name for name, kind in overview.column_types.items() if kind == "number" or name in unresolved_columns
    ]
    change_response = _make_formula_change(lambda formula, name: formula_builder.with_response(formula, name))
    response_widgets = [
        toolkit.build_select("response", "Response", response.column, change_response, response_options)
        if response.column in response_options
        else toolkit.build_text_input("response", "Response", response.column, change_response),
        toolkit.build_select(
            "response form",
            "taken",
            formula_builder.get_response_form(formula),
            _make_formula_change(
                lambda formula, form: formula_builder.with_response(formula, formula.response.column, form)
            ),
            _with_custom_form(formula_builder.RESPONSE_FORMS, formula_builder.get_response_form(formula)),
        ),
        toolkit.build_checkbox(
            "intercept",
            "Intercept",
            formula.intercept,
            _make_formula_change(lambda formula, is_checked: replace(formula, intercept=is_checked)),
        ),
    ]
    predictor_options = [name for name in overview.column_types if name != response.column]
    add_select, *chips = toolkit.build_multiselect(
        "predictors",
        "Predictors",
        formula.predictors,
        predictor_options,
        _make_formula_change(formula_builder.with_predictors),
    )
    predictor_rows = [
        Row(_build_predictor_widgets(formula, name, name in numeric_columns, levels.get(name)))
        for name in formula.predictors[:_MAX_LISTED_PREDICTORS]
    ]
    selected = formula_builder.get_interactions(formula)
    available = formula_builder.list_candidate_interactions(formula)
    interaction_widgets = toolkit.build_multiselect(
        "interactions",
        "Interactions",
        list(selected),
        list(available),
        _make_formula_change(formula_builder.with_interactions),
    )
    return [
        Group([formula_row, Row(response_widgets), Row([add_select, *chips[_MAX_LISTED_PREDICTORS:]])]),
        Group(predictor_rows, "table compact"),
        Group([Row(interaction_widgets)], "chips"),
    ]


def _build_predictor_widgets(
    formula: formula_builder.Formula, name: str, is_numeric: bool, levels: tuple[str, ...] | None
) -> list[Widget]:
    widgets = [toolkit.build_label(f"name {name}", name)]
    if levels:
        change_reference = _make_formula_change(
            lambda formula, level: formula_builder.with_predictor_form(formula, name, "C", level)
        )
        widgets.append(
            toolkit.build_select(f"reference {name}", "against", levels[0], change_reference, levels)
        )
    if is_numeric:
        current_form = formula_builder.get_predictor_form(formula, name)
        change_form = _make_formula_change(
            lambda formula, form: formula_builder.with_predictor_form(formula, name, form)
        )
        widgets.append(
            toolkit.build_select(
                f"form {name}",
                "taken",
                current_form,
                change_form,
                _with_custom_form(formula_builder.PREDICTOR_FORMS, current_form),
            )
        )
    remove_predictor = _make_formula_change(
        lambda formula, _: formula_builder.with_predictors(
            formula, [other for other in formula.predictors if other != name]
        )
    )
    return [
        *widgets,
        toolkit.build_remove_button(
            f"drop {name}", f"Remove {name}", lambda scenario: remove_predictor(scenario, None)
        ),
    ]
