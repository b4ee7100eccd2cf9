"""Prompts the user to resolve ambiguities in a file, with a button per resolution."""

from collections.abc import Callable

import bayes_core as bc
from bayes_core.app_api import ReadIssue, ResolvableIssue, format_quoted_list, formula_builder, model_changes
from bayes_ui.layout import file_upload, page_elements, unmatched_prompts
from bayes_ui.session.browser_tab import get_session
from bayes_ui.session.session_state import EditResult
from bayes_ui.widgets import toolkit
from bayes_ui.widgets.toolkit import Group, Row, Widget

# The callback applies new reading options to a scenario. It returns None if the scenario is unchanged.
RereadCallback = Callable[[bc.Scenario, bc.ReadingOptions], EditResult | None]

_RESOLUTION_LABELS = {
    "drop": "No, leave it out",
    "keep": "Yes, it is data",
    "missing": "Count {words} as missing",
    "text": "Keep the column as text",
    "swap": "Read the mark in {words} as decimal too",
    "zero": "It means zero",
    "day": "The day",
    "month": "The month",
    "label": "Keep {words} as a category",
    "merge": "Merge them",
}


def _get_resolution_labels(issue: ReadIssue) -> dict[str, str]:
    if issue.kind == "choices?":
        return {"text": "A list of choices", "comma": "A number"}
    if issue.kind == "decimal?" and "," in issue.cells[0]:
        return {"point": "A point: 1,234 is over a thousand", "comma": "A comma: 1,234 is just over one"}
    if issue.kind == "decimal?":
        return {"point": "A point: 1.234 is just over one", "comma": "A comma: 1.234 is over a thousand"}
    return {
        key: label.format(words=format_quoted_list(issue.cells, 2))
        for key, label in _RESOLUTION_LABELS.items()
    }


def build_resolution_buttons(
    resolvable: ResolvableIssue, reread: RereadCallback, prefix: str = ""
) -> list[Widget]:
    """Return one button per resolution of `resolvable`, with widget keys that start with `prefix`."""

    def build_button(key: str) -> Widget:
        label = _get_resolution_labels(resolvable.issue)[key]
        return toolkit.build_button(
            prefix + key, label, lambda scenario: reread(scenario, resolvable.resolutions[key]())
        )

    return list(map(build_button, resolvable.resolutions))


def render_issue_prompt(
    key: str,
    file_name: str,
    resolvable: ResolvableIssue,
    reread: RereadCallback,
    *extra_widgets: Widget,
) -> None:
    """Render a read issue as a warning, followed by its resolution buttons and `extra_widgets`."""
    page_elements.render_notice(f"{file_name}: {resolvable.issue}", "warning")
    toolkit.render_panel(
        key, Group([Row([*build_resolution_buttons(resolvable, reread), *extra_widgets])], "strip answers")
    )


def render_data_prompt() -> bool:
    """Render the prompt for the issue that blocks fitting, and return whether there is one."""
    scenario = get_session().scenario
    if scenario.unmatched and not scenario.is_awaiting_file:
        unmatched_prompts.render_column_match_prompt()
        return True
    if not (resolvable := scenario.unresolved_issue):
        return False
    formula = scenario.parsed_formula
    extra_widgets = []
    if resolvable.issue.column in formula.predictors:
        other_predictors = [name for name in formula.predictors if name != resolvable.issue.column]
        reduced_formula = str(formula_builder.with_predictors(formula, other_predictors))
        extra_widgets.append(
            toolkit.build_button(
                "unused",
                "Leave it out of the model",
                lambda current: model_changes.with_formula(current, reduced_formula),
            )
        )
    render_issue_prompt(
        "question", scenario.source.name, resolvable, file_upload.with_reading_options, *extra_widgets
    )
    return True
