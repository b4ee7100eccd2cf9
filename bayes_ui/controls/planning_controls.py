"""These controls set what the sample size depends on: the target, allocation, level and prior."""

from functools import partial
from typing import Any

import bayes_core as bc
from bayes_core.app_api import scenario_parameters, study_planning, suggested_comparisons
from bayes_ui.controls import interview_controls, prior_controls
from bayes_ui.widgets import toolkit
from bayes_ui.widgets.toolkit import Group, Row, Widget

_MAX_GROUPS = 8


def _with_planning(scenario: bc.Scenario, **changes: Any) -> bc.Scenario:
    return scenario.replace(planning=scenario.planning.replace(**changes))


def _build_allocation_widgets(scenario: bc.Scenario) -> list[Widget]:
    data = scenario.data
    allocation = study_planning.get_allocation(scenario) or {}
    names = [
        name
        for name in data.design.predictors
        if 1 < len(suggested_comparisons.get_group_levels(data, name)) <= _MAX_GROUPS
    ]
    options = {"": "as in the planned rows"} | {name: f"by {name}" for name in names}
    group_column = next(iter(allocation), "")

    def set_share(group: str, current: bc.Scenario, value: float | None) -> bc.Scenario:
        if value is None or value < 0:
            raise bc.InputError("A share must be a number, zero or more, as in 2 to 1.")
        return _with_planning(current, shares=current.planning.shares | {group: value})

    widgets = [
        toolkit.build_select(
            "allocate",
            "Allocate",
            group_column,
            lambda current, name: _with_planning(current, by=name, shares={}),
            options,
        )
    ]
    shares = allocation.get(group_column, {}).items()
    widgets += [
        toolkit.build_number_input(f"share {j}", group, value, partial(set_share, group))
        for j, (group, value) in enumerate(shares)
    ]
    return widgets if names else []


def build_groups(scenario: bc.Scenario) -> list[Group]:
    """Build the planning panel, with its settings and the sliders of up to 12 guesses."""
    target_slider = toolkit.build_slider(
        scenario_parameters.get_target_parameter, scenario, "Target assurance, %"
    )
    use_prior_checkbox = toolkit.build_checkbox(
        "use prior",
        "The analysis will use the prior too",
        scenario.planning.use_prior,
        lambda current, is_checked: _with_planning(current, use_prior=is_checked),
    )
    setting_rows = [
        Row([target_slider, prior_controls.build_level_slider(scenario)]),
        Row([*_build_allocation_widgets(scenario), use_prior_checkbox]),
    ]
    # Guesses about differences come first, because a question usually depends on them most.
    guess_indices = sorted(scenario.used_indices, key=lambda i: scenario.guesses[i].baseline is None)[:12]
    rows = [
        prior_controls.build_guess_row(
            scenario,
            i,
            prior_controls.build_guess_slider(scenario, i),
            prior_controls.build_d_slider(scenario, i),
        )
        for i in (guess_indices if scenario.uses_selected_judgements else ())
    ]
    if expert_selects := interview_controls.build_expert_select(scenario, "Move the guesses of"):
        setting_rows.append(Row(expert_selects))
    return [Group(setting_rows), Group(rows, "table planning")]
