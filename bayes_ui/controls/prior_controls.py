"""These controls edit the prior, and are shared by several pages."""

from dataclasses import replace
from functools import partial

import bayes_core as bc
from bayes_core import interview
from bayes_core.app_api import (
    Case,
    PartialResidualPlot,
    ScenarioBatch,
    format_count,
    format_level,
    format_number,
    prior_edits,
    question_encoding,
    scenario_parameters,
    suggested_comparisons,
)
from bayes_ui.controls import case_controls
from bayes_ui.session.browser_tab import get_session
from bayes_ui.session.session_state import EditResult
from bayes_ui.widgets import toolkit
from bayes_ui.widgets.toolkit import Group, Row, Widget

_FRACTIONS = {0.5: "½", 0.25: "¼", 0.2: "⅕", 0.125: "⅛"}
_WIDGETS_PER_PAGE = 200


def format_effective_size(row_count: float) -> str:
    """Format an effective sample size as a phrase, such as "worth ½ of a row"."""
    return (
        f"worth {_FRACTIONS[row_count]} of a row"
        if row_count in _FRACTIONS
        else f"worth {format_count(float(f'{row_count:.3g}'), 'row')}"
    )


def paginate_guesses(scenario: bc.Scenario) -> tuple[range, list[Widget]]:
    """Return the guess indices of the current page, and a list with a page selector if one is needed."""
    return toolkit.paginate("guess page", "Guesses", len(scenario.guesses), _get_page_size(scenario))


def _get_page_size(scenario: bc.Scenario) -> int:
    return max(_WIDGETS_PER_PAGE // (len(scenario.data.design.predictors) + 6), 1)


def build_guess_row(scenario: bc.Scenario, i: int, *extra_widgets: Widget, is_wide: bool = False) -> Row:
    """Build the checkbox, case inputs and remove button of guess `i`, then `extra_widgets` on a new line.

    If `is_wide`, a guess with a baseline always has the menu that makes another predictor differ.
    """
    guess = scenario.guesses[i]

    def set_case_value(current: bc.Scenario, name: str, value: object) -> bc.Scenario:
        return interview.update_overlap_adjustment(
            current.with_guess(i, case=current.guesses[i].case | {name: value})
        )

    def get_pair(current: bc.Scenario) -> tuple[Case, Case]:
        return current.guesses[i].case, current.guesses[i].baseline or {}

    def remove_guess(current: bc.Scenario) -> bc.Scenario:
        return interview.update_overlap_adjustment(
            current.replace(guesses=current.guesses[:i] + current.guesses[i + 1 :])
        )

    def swap_cases(current: bc.Scenario) -> EditResult:
        updated = interview.swap_cases(current, i)
        before, after = current.guesses[i], updated.guesses[i]
        if before.value is None or after.value is None:
            return updated
        case_text = question_encoding.format_case(current.data.design, after.case, after.baseline)
        change_text = f"{format_number(before.value, 6)} became {format_number(after.value, 6)}"
        return updated, [
            f"Guess {i + 1} is now about {case_text}. It states the same belief, so its {change_text}."
        ]

    if guess.baseline is None:
        case_widgets = case_controls.build_case_inputs(f"case {i}", scenario, guess.case, set_case_value)
    else:
        case_widgets, predictor_menu = case_controls.build_contrast_inputs(
            i,
            scenario,
            get_pair,
            lambda current, case, baseline: interview.update_overlap_adjustment(
                current.with_guess(i, case=case, baseline=baseline)
            ),
        )
        if case_widgets:
            label = f"Swap the two cases of guess {i + 1}"
            case_widgets.append(toolkit.build_button(f"swap cases {i}", label, swap_cases, "⇄"))
        if is_wide or not case_widgets:
            case_widgets += predictor_menu
    widgets = [
        toolkit.build_checkbox(
            f"use {i}",
            f"{i + 1}",
            guess.active,
            lambda current, is_checked: interview.update_overlap_adjustment(
                current.with_guess(i, active=is_checked)
            ),
        ),
        *case_widgets,
        toolkit.build_remove_button(f"remove {i}", f"Remove guess {i + 1}", remove_guess),
        toolkit.build_static_text(f"break {i}", ""),
        *extra_widgets,
    ]
    return Row(widgets, get_guess_error(scenario, i), f"Guess {i + 1}", not guess.active)


def get_guess_error(scenario: bc.Scenario, i: int) -> str | None:
    """Return the reason why guess `i` cannot be used, or None."""
    guess, response = scenario.guesses[i], scenario.data.response
    if guess.is_stale(response) and response.function == "sqrt":
        return f"Left out, since a difference has no one size under {response.name}."
    if guess.is_stale(response):
        return f"Left out: you gave it as a {guess.measure}. Give the {response.measure} now."
    if i in scenario.unfinished:
        return f"Left out until it has a value for {scenario.unfinished[i]}."
    return prior_edits.get_variance_ratio_error(guess.d) if guess.active else None


def build_guess_slider(scenario: bc.Scenario, i: int, label: str = "") -> Widget:
    """Build the slider for the value of guess `i`. `label` applies only if the guess has no baseline."""
    response = scenario.data.response
    if scenario.guesses[i].baseline is not None:
        label = "Ratio" if response.function == "log" else "Difference"
        if response.shift:
            label += f" of y + {response.shift:g}"
    return toolkit.build_slider(
        partial(scenario_parameters.get_guess_parameter, index=i),
        scenario,
        label or f"Guess at {response.column}",
    )


def build_difference_menu(scenario: bc.Scenario, title: str) -> list[Widget]:
    """Return a list with the menu that adds an empty guess about a step in one predictor.

    The plot switches to that predictor unless it already shows it. The list is empty if the formula has no
    terms, or if the response has a square-root transform, under which a difference has no single size.
    """

    def add_difference(current: bc.Scenario, name: str) -> bc.Scenario:
        case, baseline = suggested_comparisons.choose_comparison(current.data, name, current.questions)
        select_new_guess_page(current)
        updated = current.with_new_guesses([bc.Guess(case=case, baseline=baseline)]).replace(informative=True)
        plot = PartialResidualPlot(ScenarioBatch([current]))
        return (
            updated if name in (plot.x_predictor, plot.group_predictor) else updated.with_picture(along=name)
        )

    # Only terms are listed, because an offset's effect is known and needs no guess.
    terms = scenario.data.design.formula.terms
    has_differences = scenario.data.response.function != "sqrt"
    names = list(dict.fromkeys(name for term in terms for factor in term for name in factor.columns))
    return (
        [toolkit.build_menu("add slope", title, names, add_difference)] if names and has_differences else []
    )


def build_d_slider(scenario: bc.Scenario, i: int) -> Widget:
    """Build the slider for the variance ratio d of guess `i`."""
    return toolkit.build_slider(
        partial(scenario_parameters.get_d_parameter, index=i),
        scenario,
        "d",
        partial(format_guess_effective_size, i=i),
    )


def format_guess_effective_size(scenario: bc.Scenario, i: int) -> str:
    """Format the effective sample size 1/d of guess `i`, or return an empty string if d is invalid."""
    d = scenario.guesses[i].d
    return format_effective_size(1 / d) if d and not prior_edits.get_variance_ratio_error(d) else ""


def build_effective_size_slider(scenario: bc.Scenario) -> Widget:
    """Build the slider for the total effective sample size of the guesses."""
    row_count = scenario.data.n

    def format_hint(current: bc.Scenario) -> str:
        if current.source.ranges:
            return ""
        outweighs_data = prior_edits.compute_effective_sample_size(current) > row_count
        return f"{'more than' if outweighs_data else 'beside'} {row_count:,} of data"

    return toolkit.build_slider(
        scenario_parameters.get_effective_sample_size_parameter, scenario, "All guesses, in rows", format_hint
    )


def build_variance_sliders(scenario: bc.Scenario) -> list[Widget]:
    """Build the sliders for a and b, the parameters of the prior on σ²."""

    def format_a_hint(current: bc.Scenario) -> str:
        if current.a and prior_edits.get_residual_sd(current):
            return format_count(float(f"{2 * current.a:.3g}"), "row")
        return "no opinion" if current.a == 0 else ""

    def format_b_hint(current: bc.Scenario) -> str:
        return f"σ ≈ {format_number(sigma)}" if (sigma := prior_edits.get_residual_sd(current)) else ""

    return [
        toolkit.build_slider(scenario_parameters.get_a_parameter, scenario, "Noise a", format_a_hint),
        toolkit.build_slider(scenario_parameters.get_b_parameter, scenario, "Noise b", format_b_hint),
    ]


def build_variance_row(scenario: bc.Scenario) -> Row:
    """Build a row with the sliders for a and b, and their validation error if there is one."""
    return Row(build_variance_sliders(scenario), prior_edits.get_variance_prior_error(scenario.a, scenario.b))


def build_robust_slider(scenario: bc.Scenario, label: str = "Robust part") -> Widget:
    """Build the slider for the weight of the robust component."""
    return toolkit.build_slider(scenario_parameters.get_robust_parameter, scenario, label)


def build_level_slider(scenario: bc.Scenario) -> Widget:
    """Build the slider for the credible level."""
    return toolkit.build_slider(scenario_parameters.get_level_parameter, scenario, "Credible level, %")


def build_g_slider(scenario: bc.Scenario) -> Widget:
    """Build the slider for the g of the g-prior."""
    return toolkit.build_slider(
        scenario_parameters.get_g_parameter,
        scenario,
        "Vagueness g",
        lambda current: "" if current.models.g else "the number of rows",
    )


def build_scale_slider(scenario: bc.Scenario) -> Widget:
    """Build the slider for the scale of the prior on g."""
    return toolkit.build_slider(
        scenario_parameters.get_scale_parameter, scenario, "Scale of g", lambda _: "larger is vaguer"
    )


def enable_prior_on_edit(group: Group, select_aggregation: bool = False) -> Group:
    """Return `group` with widgets that enable the prior before they apply their edit.

    Otherwise an edit to a disabled prior would have no visible effect. If `select_aggregation`, the pool or
    the consensus is also selected, whichever includes the active judgements.
    """

    def enable_prior(scenario: bc.Scenario) -> bc.Scenario:
        return (
            scenario.with_judgements_enabled() if select_aggregation else scenario.replace(informative=True)
        )

    def wrap_widget(widget: Widget) -> Widget:
        change = widget.change
        if change is None:
            return widget
        return replace(widget, change=lambda scenario, value: change(enable_prior(scenario), value))

    return replace(
        group,
        rows=[replace(row, widgets=[wrap_widget(widget) for widget in row.widgets]) for row in group.rows],
    )


def suggest_new_cases(scenario: bc.Scenario, count: int) -> list[Case]:
    """Return the `count` most informative cases, given those that the guesses already cover."""
    existing_cases = [
        guess.case
        for guess in scenario.guesses
        if not (guess.baseline or scenario.find_missing_predictors(guess.case))
    ]
    try:
        suggestions = bc.suggest_cases(scenario.data, count, existing_cases or None)
    except bc.InputError:
        suggestions = bc.suggest_cases(scenario.data, count)
    for name in scenario.data.design.date_columns & set(suggestions):
        suggestions[name] = suggestions[name].map(format_level)
    return suggestions.to_dict("records") or [{}] * count  # type: ignore[return-value]


def select_new_guess_page(scenario: bc.Scenario) -> None:
    """Select the page on which the next guess added to `scenario` will appear."""
    page_size = _get_page_size(scenario)
    get_session().view.selections["guess page"] = str(len(scenario.guesses) // page_size * page_size)


def with_suggested_guesses(scenario: bc.Scenario, count: int) -> bc.Scenario:
    """Return `scenario` with `count` guesses at suggested cases, whose values the user must enter."""
    new_guesses = [bc.Guess(case=case) for case in suggest_new_cases(scenario, count)]
    select_new_guess_page(scenario)
    return scenario.with_new_guesses(new_guesses).replace(informative=True)
