"""These controls add and edit questions about the model, and select the study's primary question."""

from collections.abc import Callable
from functools import partial
from typing import Any

import bayes_core as bc
from bayes_core.app_api import Case, format_list, suggested_comparisons, truncate_text
from bayes_ui.controls import case_controls
from bayes_ui.session.browser_tab import get_session
from bayes_ui.widgets import toolkit
from bayes_ui.widgets.toolkit import Group, Row, Widget

PAGE_SIZE = 5
_MAX_BUTTONS = 4
_DIRECTION_LABELS = {"above": "above", "below": "below"}


def paginate_questions(scenario: bc.Scenario) -> tuple[range, list[Widget]]:
    """Return the indices of the questions to list and draw, and a list with a page selector if needed."""
    return toolkit.paginate("question page", "Questions", len(scenario.questions), PAGE_SIZE)


def build_groups(scenario: bc.Scenario) -> list[Group]:
    """Build the panel that adds, lists and removes questions."""
    page_indices, pager = paginate_questions(scenario)
    clear_button = toolkit.build_button(
        "no questions", "Remove all", lambda current: current.replace(questions=())
    )
    return [
        Group([Row(_build_add_widgets(scenario))]),
        Group([_build_question_row(scenario, i) for i in page_indices], "table questions"),
        Group([Row([*pager, clear_button])] if len(scenario.questions) > 1 else []),
    ]


def build_primary_question_group(scenario: bc.Scenario) -> Group:
    """Build a group with only the primary question's row, or no rows if there is no such question."""
    rows = [
        _build_question_row(scenario, i) for i, question in enumerate(scenario.questions) if question.leads
    ]
    return Group(rows[:1], "table")


def _build_question_templates(data: bc.Predictors) -> dict[str, tuple[str, Callable[[], list[bc.Question]]]]:
    """Return each template's label and the function that builds its questions, by key."""
    design = data.design
    templates = {}
    is_grouping = {
        name: bool(suggested_comparisons.get_group_levels(data, name)) for name in design.predictors
    }
    for name in design.predictors:
        within = [
            other for other in design.find_required_predictors([name]) if other != name and is_grouping[other]
        ]
        label = f"{'Pairs' if is_grouping[name] else 'Slope'} of {truncate_text(name, 24)}"
        if within:
            label += f" by {truncate_text(format_list(within), 24)}"
        build_questions = bc.level_pairs if is_grouping[name] else bc.group_slopes
        templates[f"about {name}"] = (label, partial(build_questions, data, name))

    def build_case_contrast() -> list[bc.Question]:
        case, baseline = suggested_comparisons.make_default_comparison(data, design.predictors[0])
        return [bc.Question(case=case, baseline=baseline)]

    def build_coefficient_question(name: str) -> list[bc.Question]:
        return [bc.Question(coefficient=name)]

    custom_template = {"cases": ("Two cases of your own", build_case_contrast)} if design.predictors else {}
    return (
        templates
        | custom_template
        | {
            f"term {name}": (f"The coefficient {name}", partial(build_coefficient_question, name))
            for name in design.names
        }
    )


def _build_add_widgets(scenario: bc.Scenario) -> list[Widget]:
    templates = get_session().memoize(
        "offers", scenario.data, lambda: _build_question_templates(scenario.data)
    )

    def add_questions(key: str, current: bc.Scenario) -> bc.Scenario:
        existing = [question.replace(leads=False) for question in current.questions]
        new_questions = [
            question for question in templates[key][1]() if question not in existing or key == "cases"
        ]
        if not new_questions:
            raise bc.InputError("That question is already in the list.")
        get_session().view.selections["question page"] = str(len(existing) // PAGE_SIZE * PAGE_SIZE)
        # A study's only question becomes its primary question automatically.
        return (
            current.with_question(new_questions[0])
            if not existing and len(new_questions) == 1
            else current.replace(questions=[*current.questions, *new_questions])
        )

    button_keys = [key for key in templates if key.startswith("about")][:_MAX_BUTTONS]
    menu_options = {key: label for key, (label, _) in templates.items() if key not in button_keys}
    buttons = [
        toolkit.build_button(f"ask {i}", templates[key][0], partial(add_questions, key))
        for i, key in enumerate(button_keys)
    ]
    return [
        *buttons,
        toolkit.build_menu(
            "ask", "Something else…", menu_options, lambda current, key: add_questions(key, current)
        ),
    ]


def _build_question_row(scenario: bc.Scenario, i: int) -> Row:
    question = scenario.questions[i]
    response = scenario.data.response

    def update_question(current: bc.Scenario, **changes: Any) -> bc.Scenario:
        return current.replace(
            questions=[
                entry.replace(**changes) if j == i else entry for j, entry in enumerate(current.questions)
            ]
        )

    def set_primary(current: bc.Scenario, is_checked: bool) -> bc.Scenario:
        return current.replace(
            questions=[
                entry.replace(leads=is_checked and j == i) for j, entry in enumerate(current.questions)
            ]
        )

    def get_pair(current: bc.Scenario) -> tuple[Case, Case]:
        return current.questions[i].case, current.questions[i].baseline

    if question.coefficient is not None:
        subject_widgets = [toolkit.build_tag(f"coefficient {i}", question.coefficient)]
        predictor_menu = list[Widget]()
        noun = "it"
    else:
        subject_widgets, predictor_menu = case_controls.build_contrast_inputs(
            i,
            scenario,
            get_pair,
            lambda current, case, baseline: update_question(current, case=case, baseline=baseline),
        )
        noun = "the ratio" if response.function == "log" else "the difference"
    error_message = None
    threshold = question.threshold
    try:
        threshold = question.encode(scenario.data.design).threshold
    except bc.InputError as error:
        error_message = str(error)
    if question.is_stale(response):
        error_message = (
            error_message or f"Your threshold, {question.threshold:g}, was for another scale. Type it again."
        )
    remove_button = toolkit.build_remove_button(
        f"unask {i}",
        f"Remove question {i + 1}",
        lambda current: current.replace(questions=current.questions[:i] + current.questions[i + 1 :]),
    )
    direction = "below" if question.below else "above"
    widgets = [
        toolkit.build_tag(f"number {i}", f"{i + 1}"),
        *subject_widgets,
        *predictor_menu,
        remove_button,
        toolkit.build_static_text(f"break {i}", ""),
        toolkit.build_select(
            f"side {i}",
            f"Is {noun}",
            direction,
            lambda current, value: update_question(current, below=value == "below"),
            _DIRECTION_LABELS,
        ),
        toolkit.hide_label(
            toolkit.build_number_input(
                f"mark {i}",
                "Threshold",
                threshold,
                lambda current, value: update_question(current, threshold=value, measure=None),
            )
        ),
        toolkit.build_checkbox(f"leads {i}", "The question", question.leads, set_primary),
    ]
    return Row(widgets, error_message, f"Question {i + 1}")
