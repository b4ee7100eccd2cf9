"""The Predict page shows predictions for cases, effects of predictors and differences between cases."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import pandas as pd
import streamlit as st

import bayes_core as bc
from bayes_core.app_api import Case, Predictive, ScenarioBatch, compute_central_case, scenario_parameters
from bayes_ui.charts.figure import Figure
from bayes_ui.controls import prior_controls, question_controls
from bayes_ui.controls.case_controls import build_case_inputs
from bayes_ui.layout import file_upload, page_elements, scenario_results
from bayes_ui.layout.secondary_uploads import CASES_UPLOAD
from bayes_ui.session.browser_tab import get_session
from bayes_ui.session.downloads import ALWAYS_IN_WORKER, Download
from bayes_ui.session.frame_registry import FrameValue
from bayes_ui.views import effect_views, elicitation_views, question_views
from bayes_ui.views.posterior_views import Beliefs
from bayes_ui.views.prediction_views import MAX_SHOWN_CASES, Predictions
from bayes_ui.widgets import toolkit
from bayes_ui.widgets.toolkit import Group, Row, Widget

HEIGHT = 490
session = get_session()


def get_entered_cases(scenario: bc.Scenario) -> list[Case]:
    """Return the cases that the user entered, or the central case if there are none."""
    return list(scenario.new_cases) or [
        session.memoize("first case", scenario.data, lambda: {**compute_central_case(scenario.data)})
    ]


def build_case_row(scenario: bc.Scenario, i: int) -> Row:
    """Return the row of inputs for the entered case at index `i`."""

    def set_case_value(current: bc.Scenario, name: str, value: object) -> bc.Scenario:
        return current.replace(
            new_cases=[
                case | {name: value} if j == i else case for j, case in enumerate(get_entered_cases(current))
            ]
        )

    cases = get_entered_cases(scenario)
    remove_button = toolkit.build_remove_button(
        f"remove {i}",
        f"Remove case {i + 1}",
        lambda current: current.replace(new_cases=cases[:i] + cases[i + 1 :]),
    )
    widgets = [
        toolkit.build_tag(f"number {i}", f"{i + 1}"),
        *build_case_inputs(f"case {i}", scenario, cases[i], set_case_value),
        remove_button,
    ]
    missing_predictors = scenario.find_missing_predictors(cases[i])
    message = None
    if missing_predictors:
        message = f"Left out until it has a value for {', '.join(missing_predictors[:5])}."
    return Row(widgets, message, f"Case {i + 1}")


def build_common_widgets(scenario: bc.Scenario) -> list[Widget]:
    """Return the level slider and, if the responses are visible, the model averaging checkbox."""
    averaging_checkbox = toolkit.build_checkbox(
        "averaged", "Average over models", scenario.averaged, toolkit.make_field_setter("averaged")
    )
    level_slider = prior_controls.build_level_slider(scenario)
    return [level_slider] if scenario.is_blind else [level_slider, averaging_checkbox]


def render_case_panel(scenario: bc.Scenario) -> None:
    """Render the prediction settings, and the entered cases or the name of the uploaded file."""
    label = f"Chance that {scenario.data.response.column} exceeds"
    settings = [
        toolkit.build_slider(scenario_parameters.get_threshold_parameter, scenario, label),
        *build_common_widgets(scenario),
    ]
    if uploaded := scenario.uploaded_cases:
        file_label = toolkit.build_label("uploaded", f"Cases from {uploaded.name}")
        remove_button = toolkit.build_button(
            "forget", "Type cases instead", lambda current: current.replace(uploaded_cases=None)
        )
        rows = [Row([file_label, remove_button])]
        actions = []
    else:
        cases = get_entered_cases(scenario)
        page_indices, pager = toolkit.paginate("case page", "Cases", len(cases), 10)
        rows = [build_case_row(scenario, i) for i in page_indices]
        actions = [
            toolkit.build_button(
                "add",
                "Add a case",
                lambda current: current.replace(
                    new_cases=[*get_entered_cases(current), get_entered_cases(current)[-1]]
                ),
            ),
            *pager,
        ]
    toolkit.render_panel(
        "predict",
        Group([Row([widget]) for widget in settings]),
        Group(rows, "table shortest"),
        Group([Row(actions)]),
    )


def get_predictive(validated: scenario_results.ValidatedScenario) -> Predictive | None:
    """Return the prior, posterior or model average to predict from, or None while a search has no result."""
    scenario = validated.scenario
    if scenario.is_blind:
        return validated.batch.prior_distribution
    if not scenario.averaged:
        return scenario_results.get_posterior(scenario)
    result = scenario_results.run_comparison(scenario)
    if result and result.caveat:
        page_elements.render_text(result.caveat, "small")
    return result.cached.comparison if result else None


def build_frame_figure(
    validated: scenario_results.ValidatedScenario, build_figure: Callable[[ScenarioBatch], Figure]
) -> FrameValue[Figure]:
    """Return a frame value that applies `build_figure` to each batch of frames.

    This page's sliders do not change the distribution. A model average is evaluated one frame at a time,
    because its interval limits are computed for one level at a time.
    """
    figure = validated.to_frame_value(build_figure)
    return figure.as_unbatched() if validated.scenario.averaged else figure


def render_case_predictions(
    validated: scenario_results.ValidatedScenario, predictive: Predictive, tab: str
) -> None:
    """Render the predictions as a table if `tab` is "Table", otherwise as a chart."""
    scenario = validated.scenario
    uploaded = scenario.uploaded_cases
    if uploaded and CASES_UPLOAD.render_issue_prompt(scenario):
        return
    entered_cases = get_entered_cases(scenario)
    if not uploaded and all(map(scenario.find_missing_predictors, entered_cases)):
        page_elements.render_text("Fill in a case to see its prediction.")
        return
    all_predictions = session.memoize(
        "predictions",
        (predictive, scenario.level, uploaded or entered_cases, scenario.source, scenario.hide_responses),
        lambda: Predictions.from_cases(
            scenario.data, predictive, scenario.replace(new_cases=entered_cases).cases, scenario.level
        ),
    )
    predictions = all_predictions.head
    is_truncated = len(all_predictions.cases) > MAX_SHOWN_CASES
    truncation_notes = []
    if is_truncated:
        truncation_notes.append(
            f"These are the first {MAX_SHOWN_CASES} of {len(all_predictions.cases):,} cases. "
            "The table's CSV has them all."
        )
    page_elements.render_notices(("warning", predictions.notes), ("info", truncation_notes))
    if tab == "Table":
        full_download = (
            Download(partial(all_predictions.to_csv, scenario.threshold), ALWAYS_IN_WORKER)
            if is_truncated
            else None
        )

        def build_table(frame: ScenarioBatch) -> pd.DataFrame:
            at_level = (
                predictions if frame.level == predictions.level else replace(predictions, level=frame.level)
            )
            return at_level.build_table(frame.first.threshold)

        page_elements.render_table(
            validated.to_frame_value(build_table).as_unbatched(), "predictions", full_download=full_download
        )
    else:
        height = HEIGHT - 40 * len(predictions.notes + truncation_notes)
        page_elements.render_paged_figure(
            "Cases",
            len(predictions.cases),
            5,
            lambda page_indices: build_frame_figure(
                validated, partial(predictions.build_figure, page_indices)
            ),
            height,
        )


def render_effects(validated: scenario_results.ValidatedScenario, predictive: Predictive) -> None:
    """Render the predicted response along the selected predictor."""
    data, batch = validated.batch.data, validated.batch
    name, select = toolkit.build_view_select("along", "Along", data.design.predictors)
    toolkit.render_inline_panel("along", select)
    grid = session.memoize("path", (data, name), lambda: bc.path_along(data, name, 0.15, 21))
    if validated.scenario.is_blind:
        page_elements.render_figure(
            validated.to_frame_value(partial(effect_views.build_prior_effect_figure, grid, reference=batch)),
            HEIGHT - 36,
        )
    else:
        page_elements.render_figure(
            build_frame_figure(
                validated,
                partial(effect_views.build_effect_figure, grid, reference=batch, distribution=predictive),
            ),
            HEIGHT - 36,
        )


def render_differences(validated: scenario_results.ValidatedScenario, predictive: Predictive) -> None:
    """Render the answers to the user's questions as a chart or a table."""
    scenario, batch = validated.scenario, validated.batch
    contrasts = question_views.encode_answerable_questions(scenario, scenario.questions)
    page_contrasts = {
        i: contrasts[i] for i in question_controls.paginate_questions(scenario)[0] if i in contrasts
    }
    if not page_contrasts:
        page_elements.render_text(
            "Ask something on the left: how two groups or two cases differ, or how steep a slope is."
        )
        return
    view, select = toolkit.build_view_select("answers as", "Show", ("Chart", "Table"))
    toolkit.render_inline_panel("answers as", select)
    if view == "Table":
        page_elements.render_table(
            validated.to_frame_value(
                lambda frame: question_views.build_answers_table(frame.first, predictive)
            ).as_unbatched(),
            "answers",
        )
        return
    distributions = {
        **Beliefs.from_batch(batch).by_style,
        "prior" if scenario.is_blind else "posterior": predictive,
    }
    page_elements.render_figure(
        build_frame_figure(
            validated,
            partial(question_views.build_answers_figure, page_contrasts, distributions, scenario.level),
        ),
        HEIGHT - 52,
    )


def render_case_inputs() -> None:
    """Render the case panel, the uploader for cases and the notes on an uploaded file."""
    render_case_panel(session.scenario)
    file_upload.render_uploader("cases", "Or upload cases, with the predictors as columns")
    if CASES_UPLOAD.read_pending_upload() and (uploaded := session.scenario.uploaded_cases) and uploaded.rows:
        CASES_UPLOAD.render_read_notes(session.scenario)


def render_page() -> None:
    """Render the inputs on the left and the open tab of results on the right."""
    left, right = st.columns([9, 17], gap="medium")
    with right:
        notice_container = st.container()
        labels = ["Cases", "Table", "Effects", "Differences"]
        if not session.scenario.data.design.predictors:
            labels.remove("Effects")
        tab, container = page_elements.render_tabs("predict tab", labels)
    with left:
        if tab == "Differences":
            settings = Group([Row(build_common_widgets(session.scenario))])
            toolkit.render_panel("questions", settings, *question_controls.build_groups(session.scenario))
        else:
            render_case_inputs()
    with notice_container, page_elements.catch_input_errors():
        validated = scenario_results.validate_for_fit()
        blind_notes = []
        if validated.scenario.is_blind:
            blind_notes.append("These come from the prior alone, until there are responses to see.")
        warnings = elicitation_views.collect_prior_warnings(validated.scenario)
        page_elements.render_notices(
            ("error", filter(None, [validated.error_message])), ("warning", warnings), ("info", blind_notes)
        )
        with container, page_elements.catch_input_errors():
            if predictive := get_predictive(validated):
                if tab == "Effects":
                    render_effects(validated, predictive)
                elif tab == "Differences":
                    render_differences(validated, predictive)
                else:
                    render_case_predictions(validated, predictive, tab)


render_page()
