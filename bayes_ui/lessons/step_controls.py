"""Each step has one control, which varies a parameter over a grid of values."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

import bayes_core as bc
from bayes_core.app_api import (
    TunableParameter,
    course_script,
    format_count,
    format_number,
    format_percent,
    format_quoted_list,
    get_row_count_parameter,
    prior_edits,
    question_encoding,
    scenario_parameters,
)
from bayes_ui.session.cost_estimates import FRAME_COUNT
from bayes_ui.widgets.slider_scale import Scale

_MAX_GUESSES = 30


@dataclass(frozen=True)
class StepControl:
    """A step control is a parameter that a step varies from frame to frame.

    `describe_value` returns a value's caption, given the scenario that has the value. If `is_integer`, the
    grid has only whole numbers.
    """

    title: str
    get_parameter: Callable[[bc.Scenario], TunableParameter[bc.Scenario]]
    describe_value: Callable[[bc.Scenario, float], str]
    is_integer: bool = False


def _make_count_parameter_factory(
    name: str, minimum: int, maximum: int
) -> Callable[[bc.Scenario], TunableParameter[bc.Scenario]]:
    """Return a `get_parameter` for a count that only the view reads, so its setter changes nothing."""
    return lambda _: TunableParameter(
        name, minimum, minimum, maximum, lambda current, _: current, is_log_scale=True
    )


SIMULATION_CONTROLS = {
    "draws": StepControl(
        "Draws",
        _make_count_parameter_factory("draws", 20, course_script.DRAW_COUNT),
        lambda _, n: format_count(n, "draw"),
        is_integer=True,
    ),
    "scans": StepControl(
        "Scans",
        _make_count_parameter_factory("scans", 1, course_script.SCAN_COUNT),
        lambda _, n: f"{format_count(n, 'scan')} of the Gibbs sampler",
        is_integer=True,
    ),
}


def _build_guess_controls(scenario: bc.Scenario, i: int) -> dict[str, StepControl]:
    guess = scenario.guesses[i]
    case = question_encoding.format_case(scenario.data.design, guess.case, guess.baseline)
    return {
        f"guess #{guess.id}": StepControl(
            f"Guess {i + 1}",
            partial(scenario_parameters.get_guess_parameter, index=i),
            lambda _, value: f"The guess for {case} is {format_number(value, 5)}",
        ),
        f"d #{guess.id}": StepControl(
            f"Guess {i + 1}'s d",
            partial(scenario_parameters.get_d_parameter, index=i),
            lambda _, d: (
                f"The guess for {case} is worth {format_count(1 / d, 'row')} (d = {format_number(d)})"
            ),
        ),
    }


def _build_prior_controls(scenario: bc.Scenario) -> dict[str, StepControl]:
    def describe_sample_size(current: bc.Scenario, effective_sample_size: float) -> str:
        data_clause = "" if current.is_blind else f", beside {current.data.n:,} of data"
        return f"The guesses are worth {format_count(effective_sample_size, 'row')}{data_clause}"

    controls: dict[str, StepControl] = {}
    if scenario.used_indices:
        controls["worth"] = StepControl(
            "The guesses' worth",
            scenario_parameters.get_effective_sample_size_parameter,
            describe_sample_size,
        )
    for i in scenario.used_indices[:_MAX_GUESSES]:
        controls |= _build_guess_controls(scenario, i)
    if prior_edits.get_residual_sd(scenario):
        controls["sigma"] = StepControl(
            "The noise expected, σ₀",
            scenario_parameters.get_sigma_parameter,
            lambda current, _: _describe_variance_prior(current),
        )
        controls["noise worth"] = StepControl(
            "The noise opinion's worth",
            scenario_parameters.get_variance_df_parameter,
            lambda current, _: _describe_variance_prior(current),
        )
    controls["a"] = StepControl(
        "Noise a", scenario_parameters.get_a_parameter, lambda current, _: _describe_variance_prior(current)
    )
    controls["b"] = StepControl(
        "Noise b", scenario_parameters.get_b_parameter, lambda current, _: _describe_variance_prior(current)
    )
    return controls


def _describe_variance_prior(scenario: bc.Scenario) -> str:
    a = scenario.a or 0
    b = scenario.b or 0
    sigma = prior_edits.get_residual_sd(scenario) or 0
    return (
        f"σ₀ = {format_number(sigma)}, worth {format_count(2 * a, 'row')} "
        f"(a = {format_number(a)}, b = {format_number(b)})"
    )


def _build_pool_controls(scenario: bc.Scenario) -> dict[str, StepControl]:
    def describe_weight(name: str, _: bc.Scenario, weight: float) -> str:
        return f"{name} has a weight of {format_number(weight)}"

    controls = {
        "robust": StepControl(
            "The robust part",
            scenario_parameters.get_robust_parameter,
            lambda _, w: f"A robust part of {format_percent(w)}",
        )
    }
    for i, expert in enumerate(scenario.experts):
        if expert.name in scenario.pool_members and len(scenario.pool_members) > 1:
            controls[f"expert weight {i}"] = StepControl(
                f"{expert.name}'s weight",
                partial(scenario_parameters.get_expert_weight_parameter, index=i),
                partial(describe_weight, expert.name),
            )
    return controls


def _build_data_controls(scenario: bc.Scenario) -> dict[str, StepControl]:
    controls = {
        "rows": StepControl(
            "Rows seen",
            get_row_count_parameter,
            lambda _, n: f"{format_count(n, 'row')} seen",
            is_integer=True,
        )
    }
    settings = scenario.coefficient_prior.get_parameters(scenario.data)
    if "g" in settings:
        controls["g"] = StepControl(
            "g", scenario_parameters.get_g_parameter, lambda _, g: f"g = {format_number(g)}"
        )
    if "scale" in settings:
        controls["scale"] = StepControl(
            "The scale of g",
            scenario_parameters.get_scale_parameter,
            lambda _, s: f"g's scale is {format_number(s)}",
        )
    if scenario.models.model_prior == "bernoulli":
        controls["inclusion"] = StepControl(
            "Each term's chance",
            scenario_parameters.get_inclusion_parameter,
            lambda _, p: f"Each term has a chance of {format_percent(p)}",
        )
    return controls


def get_available_controls(scenario: bc.Scenario) -> dict[str, StepControl]:
    """Return the controls that have an effect in `scenario`, by name."""
    controls = _build_prior_controls(scenario) if scenario.uses_selected_judgements else {}
    if scenario.informative and scenario.pool_members:
        controls |= _build_pool_controls(scenario)
    controls["level"] = StepControl(
        "The credible level", scenario_parameters.get_level_parameter, lambda _, v: f"Credible level {v:.4g}%"
    )
    if not scenario.is_blind:
        controls |= _build_data_controls(scenario)
    controls["target"] = StepControl(
        "The target assurance", scenario_parameters.get_target_parameter, lambda _, v: f"A target of {v:.4g}%"
    )
    return controls


def get_control(scenario: bc.Scenario, name: str) -> StepControl:
    """Return the control `name`, or raise `InputError` if it is not available in `scenario`."""
    controls = get_available_controls(scenario)
    if name not in controls and name in ("rows", "g", "scale", "inclusion"):
        _ = scenario.regression  # This raises a more specific error if there are no responses.
    if name not in controls and "#" in name:
        raise bc.InputError(
            "This step needs a guess that has been removed, switched off or left unfinished. Choose another "
            "control, or put that guess back."
        )
    if name not in controls:
        raise bc.InputError(
            f"This step needs the control {format_quoted_list([name])}, which is not available with the "
            "current prior and data. Choose another control, or restore the setting that it varies."
        )
    return controls[name]


def apply_fixed_values(scenario: bc.Scenario, step: bc.Step) -> bc.Scenario:
    """Return `scenario` with the parameter values that `step.given` fixes."""
    for name, value in step.given.items():
        scenario = get_control(scenario, name).get_parameter(scenario).setter(scenario, value)
    return scenario


def compute_grid(
    parameter: TunableParameter[bc.Scenario], step: bc.Step, is_integer: bool
) -> tuple[list[float], float]:
    """Return the control's values in increasing order, and the start value."""
    minimum, maximum = parameter.bounds
    low = minimum if step.low is None else step.low
    high = maximum if step.high is None else step.high
    lower_limit = 0 if parameter.is_log_scale else -1e100
    if not lower_limit < low < high < 1e100:
        positivity_clause = ", and both must be above zero" if parameter.is_log_scale else ""
        raise bc.InputError(
            f"The control runs from {format_number(low)} to {format_number(high)}. "
            f"It must rise{positivity_clause}."
        )
    start = next(value for value in (step.start, parameter.value, low) if value is not None)
    start = min(max(start, low), high)
    if is_integer:
        low, high, start = (round(min(max(value, minimum), maximum)) for value in (low, high, start))
        values = _make_geometric_counts(low, high)
    elif parameter.is_log_scale:
        values = [
            float(f"{value:.3g}")
            for value in replace(parameter, value=None, low=low, high=high).make_grid(FRAME_COUNT)
        ]
    else:
        values = Scale.from_rounded_range(low, high).make_grid()
    return sorted({low, start, high, *(value for value in values if low < value < high)}), start


def _make_geometric_counts(minimum: float, maximum: float) -> list[float]:
    """Return strictly increasing integers from `minimum`, spaced as geometrically as integers allow."""
    counts = [minimum]
    for target in np.geomspace(minimum, maximum, FRAME_COUNT)[1:]:
        counts.append(max(int(float(f"{target:.3g}")), counts[-1] + 1))
    return counts
