"""Renders the Check page's Scores tab for the current fit, a pinned fit and test rows."""

from contextlib import suppress
from functools import partial

import streamlit as st

import bayes_core as bc
from bayes_core.app_api import format_count, model_changes
from bayes_ui.layout import file_upload, page_elements
from bayes_ui.layout.background_tasks import Task, run_task
from bayes_ui.layout.secondary_uploads import TEST_ROWS_UPLOAD
from bayes_ui.session import cost_estimates
from bayes_ui.views.score_views import FitScores
from bayes_ui.widgets import toolkit
from bayes_ui.widgets.toolkit import Group, Row, Widget

_HEIGHT = 300
_COEFFICIENTS_PER_PAGE = 3
_HELP_TEXT = (
    "Errors are root mean squares in the response's own units, and a higher log score is better. "
    "Pin this fit, change the formula, the prior or the rows, and come back to see both."
)


def _build_pin_buttons(scenario: bc.Scenario) -> list[Widget]:
    pin_label = "Pin this fit instead" if scenario.pinned else "Pin this fit"
    pin_button = toolkit.build_button("pin", pin_label, bc.Scenario.with_pin)
    if not scenario.pinned:
        return [pin_button]
    unpin_button = toolkit.build_button("unpin", "Unpin", lambda current: current.replace(pinned=None))
    return [
        pin_button,
        toolkit.build_button("swap", "Swap the two", model_changes.swap_reference_fit),
        unpin_button,
    ]


def _render_test_file(scenario: bc.Scenario) -> None:
    if (test_source := scenario.test_rows) and test_source.rows:
        remove_button = toolkit.build_button(
            "no test", "Remove", lambda current: current.replace(test_rows=None)
        )
        rows = [Row([toolkit.build_label("test file", f"Test rows from {test_source.name}"), remove_button])]
        if (selected := scenario.scoring_rows) and selected.outside_count:
            label = (
                f"Leave out the {format_count(selected.outside_count, 'test row')} outside the row filters"
            )
            change = toolkit.make_field_setter("filter_test_rows")
            rows.append(
                Row([toolkit.build_checkbox("filter test", label, scenario.filter_test_rows, change)])
            )
        toolkit.render_panel("test file", Group(rows, "strip"))
        TEST_ROWS_UPLOAD.render_issue_prompt(scenario, scenario.data.response.column)
        with st.expander("How it was read"):
            TEST_ROWS_UPLOAD.render_read_notes(scenario)
    else:
        file_upload.render_uploader("test", "Score on a test file, with the predictors and the response")
    TEST_ROWS_UPLOAD.read_pending_upload()


def _estimate_score_seconds(scenario: bc.Scenario) -> float:
    test_source = scenario.test_rows
    test_row_count = test_source.rows.lines.size if test_source and test_source.rows else 0
    # A test row's interval costs several times as much as one leave-one-out score.
    row_count = scenario.data.n + 4 * test_row_count
    seconds = cost_estimates.estimate_scoring_seconds(scenario, row_count)
    if scenario.pinned:
        with suppress(bc.InputError):  # FitScores.from_scenario reports an invalid pinned fit.
            seconds += cost_estimates.estimate_scoring_seconds(scenario.as_pinned(), row_count)
    return 2 * seconds


def render_scores(scenario: bc.Scenario) -> None:
    """Render the formula and pin controls, the scores, the coefficient chart and the test file controls."""
    formula_input = toolkit.build_text_input(
        "formula", "Formula", scenario.formula, model_changes.with_formula, max_length=20_000
    )
    toolkit.render_panel("pinning", Group([Row([formula_input, *_build_pin_buttons(scenario)])], "one-line"))
    task = Task(
        "scores",
        scenario,
        partial(FitScores.from_scenario, scenario),
        _estimate_score_seconds(scenario),
        "Scoring the fit…",
    )
    if (scores := run_task(task)) is None:
        return
    left, right = st.columns([7, 5], gap="medium")
    with left:
        page_elements.render_notices(("warning", scores.error_messages), ("info", scores.verdicts))
        page_elements.render_table(scores.table, "scores")
        if not scenario.pinned:
            page_elements.render_text(_HELP_TEXT, "small")
    with right:
        page_elements.render_paged_figure(
            "Coefficients", len(scores.names), _COEFFICIENTS_PER_PAGE, scores.build_figure, _HEIGHT
        )
        _render_test_file(scenario)
