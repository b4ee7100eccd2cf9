"""These controls name and weight the experts, and select their pool or their consensus."""

from functools import partial

import bayes_core as bc
from bayes_core import experts
from bayes_core.app_api import format_percent, scenario_parameters
from bayes_ui.controls import prior_controls
from bayes_ui.session.browser_tab import get_session
from bayes_ui.widgets import toolkit
from bayes_ui.widgets.toolkit import Group, Row, Widget

_AGGREGATION_LABELS = {"pool": "the weighted pool", "group": "the group's consensus"}
_INTRO_TEXT = (
    "Each is asked about the same cases, without seeing the others. Their priors are then mixed, not stacked."
)


def build_weight_slider(scenario: bc.Scenario, i: int, label: str = "Weight") -> Widget:
    """Build the slider for the weight of expert `i`, with the normalized weight as its hint."""

    def format_share(current: bc.Scenario) -> str:
        total_weight = sum(
            expert.weight for expert in current.experts if expert.name in scenario.pool_members
        )
        return (
            format_percent(current.experts[i].weight / total_weight)
            if total_weight and scenario.experts[i].name in scenario.pool_members
            else "not pooled yet"
        )

    return toolkit.build_slider(
        partial(scenario_parameters.get_expert_weight_parameter, index=i), scenario, label, format_share
    )


def _start_interview(expert_index: int | None, scenario: bc.Scenario) -> bc.Scenario:
    get_session().view.selections["step"] = "Guesses"
    return experts.start_interview(scenario, expert_index)


def _build_expert_row(scenario: bc.Scenario, i: int) -> Row:
    expert = scenario.experts[i]

    def set_field(field: str, current: bc.Scenario, text: str) -> bc.Scenario:
        if field == "name" and text.strip() in ("", *(current.scenarios_by_expert.keys() - {expert.name})):
            raise bc.InputError("Each expert needs a name of their own.")
        return experts.with_expert_details(current, i, **{field: text.strip()})

    def invite_expert(_: bc.Scenario) -> None:
        get_session().view.selections["invited"] = expert.name

    widgets = [
        toolkit.build_text_input(
            f"expert {i}", "Name", expert.name, partial(set_field, "name"), max_length=100
        ),
        toolkit.build_text_input(f"role {i}", "Role", expert.role, partial(set_field, "role")),
        toolkit.build_remove_button(
            f"no expert {i}", f"Remove {expert.name}", lambda current: experts.remove_expert(current, i)
        ),
        toolkit.build_static_text(f"break {i}", ""),
        build_weight_slider(scenario, i),
        toolkit.build_button(f"interview {i}", "Interview", partial(_start_interview, i)),
        toolkit.build_button(f"invite {i}", "Ask by link", invite_expert),
    ]
    return Row(widgets, name=expert.name)


def build_groups(scenario: bc.Scenario) -> list[Group]:
    """Build the panel that lists the experts and sets how their priors are combined."""
    is_first = not scenario.experts and scenario.has_judgements
    header_widgets = [
        toolkit.build_button(
            "add expert", "Name the expert who answered" if is_first else "Add an expert", experts.with_expert
        )
    ]
    if scenario.experts:
        aggregation = "pool" if scenario.pooled else "group"
        header_widgets += [
            toolkit.build_button("consensus", "Enter the consensus", partial(_start_interview, None)),
            toolkit.build_select(
                "basis",
                "Use",
                aggregation,
                lambda current, value: current.replace(pooled=value == "pool", informative=True),
                _AGGREGATION_LABELS,
            ),
        ]
    else:
        header_widgets.insert(0, toolkit.build_static_text("intro", _INTRO_TEXT))
    rows = [_build_expert_row(scenario, i) for i in range(len(scenario.experts))]
    robust_slider = prior_controls.build_robust_slider(scenario, "Robust part: the chance that all are wrong")
    return [Group([Row(header_widgets)]), Group(rows, "table experts pairs"), Group([Row([robust_slider])])]
