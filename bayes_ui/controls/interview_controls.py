"""These controls ask an expert for judgements in the study's own terms, and prefill no answer."""

from functools import partial

import bayes_core as bc
from bayes_core import experts, interview
from bayes_core.app_api import format_count, prior_feedback
from bayes_ui.controls import prior_controls
from bayes_ui.views import elicitation_views
from bayes_ui.widgets import toolkit
from bayes_ui.widgets.toolkit import Group, Row, Widget

_COVERAGE_LABELS = {"0.9": "9 times in 10", "0.5": "half the time (quartiles)"}
_CONFIDENCE_LABELS = {"4": "It is a rough idea", "10": "Fairly sure", "40": "I have seen many such cases"}


def build_expert_select(scenario: bc.Scenario, label: str) -> list[Widget]:
    """Return a list with the drop-down that selects the active expert, or an empty list if there are none."""
    options = {str(i): expert.name for i, expert in enumerate(scenario.experts)} | {"": experts.GROUP_NAME}
    selected = "" if scenario.speaker is None else str(scenario.speaker)

    def select_expert(current: bc.Scenario, key: str) -> bc.Scenario:
        return experts.start_interview(current, int(key) if key else None)

    return (
        [toolkit.build_select("speaker", label, selected, select_expert, options)] if scenario.experts else []
    )


def _build_intro_group(text: str, *widgets: Widget) -> Group:
    return Group([Row([toolkit.build_static_text("intro", text), *widgets])])


def build_guess_groups(scenario: bc.Scenario) -> list[Group]:
    """Build the interview step that asks about the mean response of each case."""
    coefficient_count = len(scenario.data.design.names)
    page_indices, pager = prior_controls.paginate_guesses(scenario)
    missing_count = coefficient_count - sum(
        guess.active and not scenario.find_missing_predictors(guess.case, guess.baseline)
        for guess in scenario.guesses
    )
    suggestion_count = min(max(missing_count, 1), 20)
    actions = [
        toolkit.build_button(
            "suggest",
            f"Suggest {format_count(suggestion_count, 'case')}"
            if missing_count > 0
            else "Suggest another case",
            lambda current: prior_controls.with_suggested_guesses(current, suggestion_count),
        ),
        *prior_controls.build_difference_menu(scenario, "Ask about a difference…"),
    ]
    if scenario.guesses:
        actions.append(
            toolkit.build_button(
                "restart",
                "Start afresh",
                lambda current: prior_controls.with_suggested_guesses(
                    interview.clear_judgements(current), min(coefficient_count, 20)
                ),
            )
        )
    try:
        findings = prior_feedback.build_feedback(scenario)
    except bc.InputError:
        findings = []
    prompt = (
        "Picture very many cases like each of these, and think of their average "
        f"{elicitation_views.format_response_label(scenario)}, "
        "not of any single one. Change a case that seems odd, or untick it to skip it."
    )
    rows = [
        _build_guess_row(scenario, i, [str(finding) for finding in findings if finding.guesses == (i,)])
        for i in page_indices
    ]
    return [_build_intro_group(prompt, *actions, *pager), Group(rows, "table interview")]


def _build_guess_row(scenario: bc.Scenario, i: int, feedback_notes: list[str]) -> Row:
    """Build the inputs of guess `i`, each of which is revealed when the previous ones are filled."""
    response = scenario.data.response
    guess = scenario.guesses[i]
    elicited_values = {} if guess.is_stale(response) else {"best": guess.value} | guess.elicited_values

    def set_judgement(field: str, current: bc.Scenario, value: float | None) -> bc.Scenario:
        return interview.with_answer(current, i, **{field: value})

    def build_input(field: str, label: str) -> Widget:
        return toolkit.build_number_input(
            f"{field} {i}", label, elicited_values.get(field), partial(set_judgement, field)
        )

    subject = "The average" if guess.baseline is None else f"The {response.measure}"
    widgets = [build_input("least", f"{subject} could hardly be below"), build_input("most", "or above")]
    has_best = elicited_values.get("best") is not None
    widgets.append(
        toolkit.hide_until_filled(build_input("best", "Best guess"), [f"least {i}", f"most {i}"], has_best)
    )
    coverage_labels = _COVERAGE_LABELS | {
        f"{guess.mass:g}": _COVERAGE_LABELS.get(f"{guess.mass:g}", f"{guess.mass:.0%} of the time")
    }
    coverage_select = toolkit.build_select(
        f"mass {i}",
        "It lies,",
        f"{guess.mass:g}",
        lambda current, value: set_judgement("mass", current, float(value)),
        coverage_labels,
    )
    note_input = toolkit.build_text_input(
        f"note {i}", "Why?", guess.note, lambda current, text: current.with_guess(i, note=text)
    )
    is_started = has_best or bool(guess.note or elicited_values.keys() & {"low", "high"})
    follow_ups = [
        toolkit.build_static_text(f"line {i}", ""),
        coverage_select,
        build_input("low", "from"),
        build_input("high", "to"),
        note_input,
    ]
    widgets += [toolkit.hide_until_filled(widget, [f"best {i}"], is_started) for widget in follow_ups]
    if feedback_notes:
        widgets.append(toolkit.build_static_text(f"told {i}", " ".join(feedback_notes)))
    row = prior_controls.build_guess_row(scenario, i, *widgets, is_wide=True)
    # A guess that is merely unanswered shows no error.
    is_unanswered = (
        guess.value is None
        and not scenario.find_missing_predictors(guess.case, guess.baseline)
        and not guess.is_stale(response)
    )
    return Row(row.widgets, None if is_unanswered else row.error_message, row.name, row.is_inactive)


def build_residual_sd_groups(scenario: bc.Scenario) -> list[Group]:
    """Build the interview step that asks about the residual standard deviation."""
    largest = None if scenario.is_inferred else scenario.largest
    response_label = elicitation_views.format_response_label(scenario)

    def set_judgement(field: str, current: bc.Scenario, value: float | None) -> bc.Scenario:
        return interview.with_noise(current, **{field: value})

    widgets = [
        toolkit.build_number_input(
            "noise at",
            f"Take cases whose average {response_label} is",
            scenario.reference_mean,
            partial(set_judgement, "noise_at"),
        ),
        toolkit.build_number_input(
            "largest", "Only one of them in twenty would be above", largest, partial(set_judgement, "largest")
        ),
    ]
    effective_size = f"{scenario.noise_worth:g}"
    options = _CONFIDENCE_LABELS | {
        effective_size: _CONFIDENCE_LABELS.get(effective_size, f"As after {effective_size} cases")
    }
    follow_ups = [
        toolkit.build_select(
            "sureness",
            "How sure are you of that?",
            effective_size,
            lambda current, value: set_judgement("noise_worth", current, float(value)),
            options,
        ),
        toolkit.build_text_input(
            "noise note", "Why?", scenario.noise_note, toolkit.make_field_setter("noise_note")
        ),
    ]
    widgets += [
        toolkit.hide_until_filled(widget, ["largest"], bool(scenario.noise_note)) for widget in follow_ups
    ]
    try:
        widgets += [
            toolkit.build_static_text("told", str(finding))
            for finding in prior_feedback.build_feedback(scenario)
            if finding.kind == "scatter" and largest is not None
        ]
    except bc.InputError as error:
        widgets.append(toolkit.build_static_text("told", str(error)))
    prompt = "Single cases scatter about their average. How high could one realistically go?"
    return [_build_intro_group(prompt), Group([Row([widget]) for widget in widgets], "table")]
