"""The Check page shows sensitivity to the prior, prior-data conflict and model diagnostics."""

import math
from collections.abc import Callable
from functools import partial

import pandas as pd
import streamlit as st

import bayes_core as bc
from bayes_core.app_api import format_number
from bayes_ui.controls import prior_controls
from bayes_ui.layout import page_elements, page_shell, scenario_results, scores_tab
from bayes_ui.layout.background_tasks import Task, run_task
from bayes_ui.session import cost_estimates, worker_tasks
from bayes_ui.session.browser_tab import get_session
from bayes_ui.session.frame_registry import FrameValue
from bayes_ui.views import check_views, elicitation_views, question_views
from bayes_ui.widgets import toolkit
from bayes_ui.widgets.toolkit import Group, Row, Widget

HEIGHT = 380
MAX_LISTED_ROWS = 100
LEAVE_ONE_OUT_LABEL = "Leaving out each row…"
session = get_session()


_TUNABLE_SETTINGS: dict[str, tuple[str, Callable[[bc.Scenario], Widget]]] = {
    "weight": ("the prior's weight", prior_controls.build_effective_size_slider),
    "a": (
        "a, the worth of the noise guess",
        lambda scenario: prior_controls.build_variance_sliders(scenario)[0],
    ),
    "b": ("b, its size", lambda scenario: prior_controls.build_variance_sliders(scenario)[1]),
    "robust": ("the robust part's weight", prior_controls.build_robust_slider),
    "g": ("g, of the prior for models", prior_controls.build_g_slider),
    "scale": ("the scale of the prior for models", prior_controls.build_scale_slider),
}


def _build_marker_value(slider: Widget) -> FrameValue[float]:
    """Return the slider's value per frame; the curves span its range, so a drag moves only the marker."""
    get_props = session.frame_registry.widget_updaters[slider.props["id"]]
    return FrameValue(
        slider.props["value"] or 0,
        lambda batch: batch.collect_scalar(lambda scenario: get_props(scenario)["value"]),
    )


def render_sensitivity(scenario: bc.Scenario) -> None:
    """Render how the intervals and inclusion probabilities vary with one setting of the prior."""
    labels = {
        name: _TUNABLE_SETTINGS[name][0]
        for name in worker_tasks.get_tunable_settings(scenario)
        if name in _TUNABLE_SETTINGS
    }
    if not labels:
        page_elements.render_text("The priors in use have no setting to vary.")
        return
    setting, setting_select = toolkit.build_view_select("vary", "Vary", labels)
    widgets = [setting_select]
    question = None
    if question_views.encode_leading_question(scenario)[0]:
        subject, subject_select = toolkit.build_view_select(
            "follow", "Follow", {"question": "your question", "all": "every coefficient"}
        )
        widgets = [subject_select, setting_select]
        question = scenario.question if subject == "question" else None
    # No slider controls the weight, a or b of the weak prior or of a pooled prior.
    has_sliders = scenario.uses_selected_judgements and len(scenario.contributing_scenarios) == 1
    sliders = []
    if has_sliders or setting not in ("weight", "a", "b"):
        _, build_slider = _TUNABLE_SETTINGS[setting]
        sliders.append(build_slider(scenario))
    toolkit.render_panel("sensitivity", Group([Row([*widgets, *sliders])], "main-control"))
    if not (sensitivity := scenario_results.run_sensitivity(scenario, setting, False, question)):
        return
    marker = (
        _build_marker_value(sliders[0]) if sliders else FrameValue(sensitivity.current, lambda _: math.nan)
    )
    left, right = st.columns([7, 5], gap="medium")
    with left:
        build_intervals = partial(check_views.build_interval_sensitivity_figure, sensitivity)
        page_elements.render_paged_figure(
            "Coefficients",
            sensitivity.estimate.shape[1],
            check_views.MAX_PANELS,
            lambda page_indices: marker.map(partial(build_intervals, indices=page_indices)),
            HEIGHT,
        )
    with right, page_elements.catch_input_errors():
        if not worker_tasks.affects_models(scenario, setting):
            title = scenario.coefficient_prior.title
            page_elements.render_text(
                f"Models are compared under another prior ({title}), so this does not move them.", "small"
            )
        elif model_sensitivity := scenario_results.run_sensitivity(scenario, setting, True, question):
            sensitivity = model_sensitivity
            page_elements.render_figure(
                marker.map(partial(check_views.build_inclusion_sensitivity_figure, sensitivity)), HEIGHT
            )
    count_notes = (
        [f"There are {len(sensitivity.findings)} tipping points."] if len(sensitivity.findings) > 6 else []
    )
    page_elements.render_scrollable_list([*count_notes, *check_views.describe_tipping_points(sensitivity)])


def render_prior_checks(scenario: bc.Scenario, tab: str) -> None:
    """Render the "Conflict" or "Each guess" tab, as `tab` selects."""
    if scenario.prior is None or not scenario.prior.is_informative:
        page_elements.render_text(
            "The prior is noninformative, so there is nothing of it to check. "
            "State one on Elicit or on Explore."
        )
    elif tab == "Conflict":
        table, conflicts, variance_note = check_views.build_conflict_table(scenario)
        page_elements.render_notices(
            ("warning", conflicts), ("info", [] if conflicts else [check_views.NO_CONFLICT_MESSAGE])
        )
        page_elements.render_text(
            "A small p-value means that the data would surprise someone who made this guess with this "
            f"confidence. {variance_note}"
        )
        page_elements.render_table(table, "conflict", digits=3)
    else:
        posterior = scenario.fit()
        left, right = st.columns(2, gap="medium")
        with left:
            page_elements.render_paged_figure(
                "Coefficients",
                len(posterior.data.design.names),
                12,
                partial(check_views.build_precision_share_figure, posterior),
                HEIGHT + 80,
            )
        with right:
            page_elements.render_text(
                "What each guess does: its share of the precision, "
                "and how far it moves the coefficient that it moves most, also in posterior scales.",
                "caption",
            )
            page_elements.render_table(
                check_views.number_guesses(bc.guess_influence(posterior)), "guess-influence", digits=3
            )


def render_fit_checks(scenario: bc.Scenario, tab: str) -> None:
    """Render the "Fit" or "Influential rows" tab, as `tab` selects."""
    posterior = scenario_results.get_posterior(scenario)
    seconds = cost_estimates.estimate_scoring_seconds(scenario, scenario.data.n)
    if tab == "Influential rows":
        task = Task(
            "influence",
            posterior,
            partial(check_views.compute_residual_rows, posterior),
            seconds,
            LEAVE_ONE_OUT_LABEL,
        )
        if (rows := run_task(task)) is not None:
            render_influential_rows(scenario, rows)
        return
    fit_checks = run_task(
        Task(
            "fit checks",
            posterior,
            partial(check_views.FitChecks.from_fit, posterior),
            2 * seconds,
            LEAVE_ONE_OUT_LABEL,
        )
    )
    if fit_checks is None:
        return
    figures = (
        check_views.build_residual_figure(scenario, fit_checks.rows),
        fit_checks.qq_figure,
        fit_checks.predictive_check_figure,
    )
    for column, figure in zip(st.columns(3, gap="medium"), figures, strict=True):
        with column:
            page_elements.render_figure(figure, HEIGHT - 20)
    left, right = st.columns([2, 1], gap="medium")
    with left:
        page_elements.render_text(fit_checks.score_description)
    with right:
        page_elements.render_table(fit_checks.predictive_check_table, "predictive-check", digits=3)


def render_influential_rows(scenario: bc.Scenario, residual_rows: pd.DataFrame) -> None:
    """Render the rows with the largest Cook's distances, with a button to exclude each."""

    def build_row(line: int, name: str, cooks_distance: float, studentised: float) -> Row:
        def exclude_row(current: bc.Scenario) -> bc.Scenario:
            updated = current.replace(left_out=sorted({*current.left_out, line}))
            updated.fit()  # This raises if the model cannot be fitted without the row.
            return updated

        summary = (
            f"Cook's distance {format_number(cooks_distance, 2)}, "
            f"studentised residual {format_number(studentised, 2)}"
        )
        widgets = [toolkit.build_label(f"row {line}", name), toolkit.build_tag(f"figures {line}", summary)]
        return Row([*widgets, toolkit.build_button(f"leave out {line}", "Leave out", exclude_row)], name=name)

    page_elements.render_text(
        "The rows that move the coefficients most. Above a distance of about 1, one row drives the fit."
    )
    lines, top_rows = check_views.get_most_influential_rows(scenario, residual_rows, 10)
    rows = map(build_row, lines, top_rows.index, top_rows["influence"], top_rows["studentised"], strict=True)
    toolkit.render_panel("influential", Group(list(rows), "table compact tall"))
    page_elements.render_download_button(
        "CSV", "influential-rows.csv", page_elements.build_csv_download(top_rows), "quiet"
    )


def render_excluded_rows(scenario: bc.Scenario) -> None:
    """Render the buttons that restore excluded rows.

    They are above the tabs so that a row can be restored even if the fit fails without it.
    """

    def build_restore_button(line: int, name: str) -> Widget:
        other_lines = [other for other in scenario.left_out if other != line]
        return toolkit.build_button(
            f"put back {line}", f"Put back {name}", lambda current: current.replace(left_out=other_lines)
        )

    excluded_count = len(scenario.data.left_out)
    names = scenario.get_row_labels(scenario.data.left_out[:MAX_LISTED_ROWS])
    if names:
        widgets = [
            toolkit.build_tag("left out", "Left out:"),
            *map(build_restore_button, names, names.values(), strict=True),
        ]
        if excluded_count > 2:
            restore_all_button = toolkit.build_button(
                "put all back",
                f"Put back all {excluded_count:,}",
                lambda current: current.replace(left_out=()),
            )
            widgets.insert(1, restore_all_button)
        toolkit.render_panel("left out", Group([Row(widgets)], "strip chips"))


def render_page() -> None:
    """Render the tab bar and the open tab."""
    with page_elements.catch_input_errors():
        tab, container = page_elements.render_tabs(
            "check tab", ("Sensitivity", "Each guess", "Conflict", "Fit", "Scores", "Influential rows")
        )
        with container:
            if tab == "Sensitivity":
                render_sensitivity(session.scenario)
            elif tab == "Scores":
                scores_tab.render_scores(session.scenario)
            elif tab in ("Each guess", "Conflict"):
                render_prior_checks(session.scenario, tab)
            else:
                render_fit_checks(session.scenario, tab)


page_shell.require_responses()
with page_elements.catch_input_errors():
    page_elements.render_notices(
        (
            "warning",
            elicitation_views.collect_prior_warnings(session.scenario)
            + question_views.encode_leading_question(session.scenario)[1],
        )
    )
with st.container():
    render_excluded_rows(session.scenario)
render_page()
