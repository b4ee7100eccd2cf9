"""These inputs edit a case's predictor values, alone or against a baseline."""

from collections.abc import Callable, Sequence
from functools import partial

import bayes_core as bc
from bayes_core.app_api import Case, format_level, suggested_comparisons, truncate_text
from bayes_ui.widgets import toolkit
from bayes_ui.widgets.toolkit import Change, Widget

# A pair change maps a scenario, a new case and a new baseline to the new scenario.
PairChange = Callable[[bc.Scenario, Case, Case], bc.Scenario]


def _build_predictor_input(
    key: str,
    label: str,
    scenario: bc.Scenario,
    name: str,
    value: object,
    change: Change,
    blank_label: str = "",
) -> Widget:
    """Build a number input, a date input or a drop-down of categories for the predictor `name`.

    A drop-down also has an empty option if `blank_label` is given.
    """
    design = scenario.data.design
    if (
        value not in (None, "")
        and not isinstance(value, int)
        and design.find_missing_predictors({name: value}, [name])
    ):
        # The control cannot show a value from when the column had other categories, or another type.
        label = f"{label} (was {truncate_text(format_level(value), 20)})"
        value = None
    if name in design.levels:
        options = ({"": blank_label} if blank_label else {}) | {level: level for level in design.levels[name]}
        return toolkit.build_select(
            key, label, None if value is None else format_level(value), change, options
        )
    if name in design.date_columns:
        return toolkit.build_date_input(
            key, label, design.to_case_value(name, value) if isinstance(value, float) else value, change
        )
    return toolkit.build_number_input(key, label, value, change)


def build_case_inputs(
    prefix: str,
    scenario: bc.Scenario,
    case: Case,
    change: Callable[[bc.Scenario, str, object], bc.Scenario],
    names: Sequence[str] | None = None,
) -> list[Widget]:
    """Build an input for each predictor in `names`, which defaults to all predictors."""

    def set_value(name: str, current: bc.Scenario, value: object) -> bc.Scenario:
        return change(current, name, value)

    return [
        _build_predictor_input(
            f"{prefix} {j}", name, scenario, name, case.get(name), partial(set_value, name)
        )
        for j, name in enumerate(scenario.data.design.predictors if names is None else names)
    ]


def build_contrast_inputs(
    index: int,
    scenario: bc.Scenario,
    get_pair: Callable[[bc.Scenario], tuple[Case, Case]],
    change: PairChange,
) -> tuple[list[Widget], list[Widget]]:
    """Build the inputs of the (case, baseline) pair that `get_pair` returns.

    The first list has inputs for the predictors that differ, and then for those on which the contrast also
    depends. The second has a menu that makes another predictor differ, or is empty if all of them do.
    """
    design = scenario.data.design
    case, baseline = get_pair(scenario)
    differing = [name for name in design.predictors if baseline.get(name) is not None]

    def set_case_value(name: str, current: bc.Scenario, value: float | str | None) -> bc.Scenario:
        case, baseline = get_pair(current)
        return change(current, case | {name: value}, baseline)

    def set_baseline_value(name: str, current: bc.Scenario, value: float | str | None) -> bc.Scenario:
        case, baseline = get_pair(current)
        remaining = {key: entry for key, entry in baseline.items() if key != name}
        return change(current, case, remaining if value in (None, "") else remaining | {name: value})

    def add_differing_predictor(current: bc.Scenario, name: str) -> bc.Scenario:
        case, baseline = get_pair(current)
        default_case, default_baseline = suggested_comparisons.make_default_comparison(current.data, name)
        return change(current, default_case | case | {name: default_case[name]}, baseline | default_baseline)

    widgets = []
    for name in dict.fromkeys([*differing, *design.find_required_predictors(differing)]):
        key = f"{index} {design.predictors.index(name)}"
        label = name if name in differing else f"at {name}"
        widgets.append(
            _build_predictor_input(
                f"case {key}", label, scenario, name, case.get(name), partial(set_case_value, name)
            )
        )
        if name in differing:
            change_baseline = partial(set_baseline_value, name)
            widgets.append(
                _build_predictor_input(
                    f"baseline {key}",
                    "instead of",
                    scenario,
                    name,
                    baseline[name],
                    change_baseline,
                    "the same",
                )
            )
    unchanged = [name for name in design.predictors if name not in differing]
    if not unchanged:
        return widgets, []
    return widgets, [toolkit.build_menu(f"also {index}", "Also change…", unchanged, add_differing_predictor)]
