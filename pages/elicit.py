"""The Elicit page interviews experts, gives feedback on the fitted prior and plans the sample size."""

from collections.abc import Callable
from functools import partial

import streamlit as st

import bayes_core as bc
from bayes_core.app_api import (
    build_batch_planner,
    find_out_of_range_cases,
    prior_feedback,
    question_encoding,
    study_planning,
)
from bayes_ui.charts.interval_charts import MAX_INTERVAL_ROWS
from bayes_ui.controls import (
    interview_controls,
    planning_controls,
    practice_question,
    prior_controls,
    question_controls,
    study_controls,
)
from bayes_ui.export import elicitation_record
from bayes_ui.export.export_bundle import build_assurance_csv
from bayes_ui.layout import experts_tab, page_elements, scenario_results, share_menu, unmatched_prompts
from bayes_ui.layout.background_tasks import Task, run_task
from bayes_ui.session import cost_estimates
from bayes_ui.session.browser_tab import get_session
from bayes_ui.session.downloads import Download
from bayes_ui.views import effect_views, elicitation_views, planning_views, question_views
from bayes_ui.widgets import toolkit
from bayes_ui.widgets.toolkit import Group, Row, Widget

HEIGHT = 370
INTERVIEW_STEPS = ("Practice", "Guesses", "Scatter")
PLAN_LABELS = {"planned": "as planned", "now": "for rows like these, under today's prior"}
session = get_session()


def render_interview_step(step: str, next_step: str) -> None:
    """Render the controls of the interview `step`, with a button that opens `next_step`."""
    scenario = session.scenario
    groups = {
        "Practice": practice_question.build_groups,
        "Guesses": interview_controls.build_guess_groups,
        "Scatter": interview_controls.build_residual_sd_groups,
    }[step](scenario)
    if step != "Practice" and not scenario.informative:
        groups = list(map(prior_controls.enable_prior_on_edit, groups))
    footer = [
        toolkit.build_button(
            "next", f"Next: {next_step}", lambda _: session.view.selections.update(step=next_step)
        )
    ]
    footer += interview_controls.build_expert_select(scenario, "Answering")
    if not scenario.source.ranges:
        footer.append(toolkit.build_blinding_checkbox("Hide the responses"))
    toolkit.render_panel(f"interview {step}", *groups, Group([Row(footer)]))


def render_prior_review(scenario: bc.Scenario) -> None:
    """Render the warnings and notes about the elicited prior, with buttons for the suggested fixes."""
    data, prior = scenario.data, scenario.elicited_prior
    review = bc.review(data, prior)
    warnings, notes = elicitation_views.describe_review(scenario, review, omit_symbols=True)
    notes += [
        str(finding)
        for finding in prior_feedback.build_feedback(scenario)
        if finding.kind == "log fits better"
    ]
    page_elements.render_notices(
        ("warning", [str(finding) for finding in find_out_of_range_cases(data, prior)] + warnings),
        ("info", notes),
    )
    buttons = []
    if review.nearly_collinear and not scenario.unfinished:
        key = data, [guess.case for guess in scenario.guesses]
        better_case = session.memoize(
            "better case", key, lambda: prior_controls.suggest_new_cases(scenario, 1)[0]
        )
        label = f"Ask about a better case: {question_encoding.format_case(data.design, better_case)}"
        buttons.append(
            toolkit.build_button(
                "better", label, lambda current: prior_controls.with_suggested_guesses(current, 1)
            )
        )
    if elicitation_views.has_manual_adjustments(scenario):
        buttons.append(
            toolkit.build_button(
                "as said", "Fit the prior to what was said again", bc.interview.restore_elicited_values
            )
        )
    toolkit.render_inline_panel("better", *buttons)


def render_feedback() -> None:
    """Render the tabs that show the implications of the elicited prior."""
    validated = scenario_results.validate_for_prior()
    page_elements.render_notices(("error", filter(None, [validated.error_message])))
    scenario, batch, data = validated.scenario, validated.batch, validated.batch.data
    labels = ("Along a predictor", "Other cases", "Coefficients", "Said and fitted")
    tab, container = page_elements.render_tabs(
        "feedback tab", labels if data.design.predictors else labels[2:]
    )
    with container:
        if tab == "Along a predictor":
            name, select = toolkit.build_view_select("along", "Along", data.design.predictors)
            toolkit.render_inline_panel("along", select)
            grid = session.memoize("prior path", (data, name), lambda: bc.path_along(data, name, points=21))
            page_elements.render_figure(
                effect_views.build_prior_effect_figure(grid, batch, batch), HEIGHT - 36
            )
        elif tab == "Other cases":
            key = data, [guess.case for guess in scenario.guesses]
            cases = session.memoize("other cases", key, lambda: prior_controls.suggest_new_cases(scenario, 4))
            page_elements.render_figure(elicitation_views.build_implied_cases_figure(batch, cases), HEIGHT)
        elif tab == "Coefficients":
            build_figure = partial(elicitation_views.build_prior_coefficient_figure, batch, batch)
            page_elements.render_paged_figure(
                "Coefficients", len(data.design.names), MAX_INTERVAL_ROWS, build_figure, HEIGHT
            )
        else:
            page_elements.render_table(
                elicitation_views.build_judgement_table(scenario), "elicitation", max_height=150
            )
            page_elements.render_table(
                elicitation_views.build_fitted_guess_table(scenario), "as-fitted", max_height=150
            )
            page_elements.render_text(elicitation_views.describe_variance_prior(scenario), "small")
        render_prior_review(scenario)


def build_plan_select() -> tuple[study_planning.PlannedSize | None, Widget | None]:
    """Return the stored plan to display and the widget that selects it.

    The plan is the one made before the responses were available, or None if the user selects the current
    prior instead. Both values are None if no plan is stored.
    """
    if (plan := session.scenario.planning.planned) is None:
        return None, None
    selected, select = toolkit.build_view_select("plan", "Show the size", PLAN_LABELS)
    return (plan if selected == "planned" else None), select


def render_planning_controls() -> None:
    """Render the controls for sample size planning, or a note if the stored plan is displayed."""
    scenario = session.scenario
    plan, select = build_plan_select()
    if select:
        toolkit.render_inline_panel("plan", select)
    if plan:
        page_elements.render_text(
            "The plan was kept when the responses came. No later change moves it, and the record gives it."
        )
        return
    if scenario.question is None:
        page_elements.render_text(
            "Which question is the study to answer? Ask it, and tick it as the question."
        )
        toolkit.render_panel("questions", *question_controls.build_groups(scenario))
    else:
        toolkit.render_panel(
            "planning",
            question_controls.build_primary_question_group(scenario),
            *planning_controls.build_groups(scenario),
        )


def render_assurance() -> None:
    """Render assurance against sample size, for the stored plan or the current prior."""
    if plan := build_plan_select()[0]:
        page_elements.render_text(planning_views.describe_plan(plan), "small")
        page_elements.render_figure(planning_views.build_plan_figure(plan), HEIGHT + 40)
        table = study_planning.get_planned_size(plan).table
        page_elements.render_download_button(
            "CSV", "assurance.csv", page_elements.build_csv_download(table), "quiet"
        )
        return
    validated = scenario_results.validate_for_planning()
    scenario = validated.scenario
    contrast, question_warnings = question_views.encode_leading_question(scenario)
    warnings = elicitation_views.collect_prior_warnings(scenario) + question_warnings
    page_elements.render_notices(("error", filter(None, [validated.error_message])), ("warning", warnings))
    if contrast is None:
        return
    page_elements.render_text(study_planning.describe_success(scenario), "small")
    height = HEIGHT + 40 - 44 * len(warnings)
    seconds = cost_estimates.estimate_assurance_seconds(scenario)
    simulate = partial(study_planning.compute_sample_size, scenario)
    if not scenario.planning.use_prior:
        sizes = build_batch_planner(validated.batch).make_size_grid(scenario.planning.target)
        page_elements.render_figure(
            validated.to_frame_value(partial(planning_views.build_exact_assurance_figure, sizes)), height
        )
        page_elements.render_download_button(
            "CSV", "assurance.csv", Download(partial(build_assurance_csv, scenario), seconds), "quiet"
        )
    elif sample_size := run_task(Task("assurance", scenario, simulate, seconds, "Simulating studies…")):
        page_elements.render_figure(
            planning_views.build_scenario_assurance_figure(scenario, sample_size), height
        )
        page_elements.render_download_button(
            "CSV", "assurance.csv", page_elements.build_csv_download(sample_size.table), "quiet"
        )


def render_downloads() -> None:
    """Render a description of the elicitation record, and the downloads."""
    page_elements.render_text(
        "The record is one document to print: the study and its people, every answer with its reasons and "
        "revisions, the fitted priors and their feedback, the pool, the planned size, and a log of every "
        "change with whether the responses had been shown by then."
    )
    share_menu.render_elicitation_downloads(session.scenario)


def render_methods_text() -> None:
    """Render a methods paragraph that describes the elicitation."""
    page_elements.render_text("Methods, for a paper", "heading")
    page_elements.render_text(elicitation_record.build_methods_paragraph(session.scenario))


def render_page() -> None:
    """Render the step tabs and the two columns of the open step."""
    is_remote = bool(session.scenario.invitation)
    steps = (
        (*INTERVIEW_STEPS, "Send back")
        if is_remote
        else ("Study", *INTERVIEW_STEPS, "Experts", "How many rows?", "Record")
    )
    session.view.selections.setdefault("step", "Practice" if is_remote else "Guesses")
    step, container = page_elements.render_tabs("step", steps)
    next_step = steps[min(steps.index(step) + 1, len(steps) - 1)]
    render_interview = partial(render_interview_step, step, next_step)
    renderers: dict[str, tuple[Callable[[], None], Callable[[], None]]] = {
        "Study": (
            lambda: toolkit.render_panel("study", *study_controls.build_details_groups(session.scenario)),
            lambda: toolkit.render_panel("words", *study_controls.build_definition_groups(session.scenario)),
        ),
        "Practice": (
            render_interview,
            lambda: page_elements.render_scrollable_list(elicitation_views.build_briefing(session.scenario)),
        ),
        "Experts": (
            lambda: experts_tab.render_expert_controls(session.scenario),
            experts_tab.render_expert_comparison,
        ),
        "How many rows?": (render_planning_controls, render_assurance),
        "Record": (render_downloads, render_methods_text),
        "Send back": (lambda: experts_tab.render_reply_form(session.scenario), render_feedback),
    }
    with container:
        columns = st.columns([12, 13], gap="medium")
        for column, render in zip(
            columns, renderers.get(step, (render_interview, render_feedback)), strict=True
        ):
            with column, page_elements.catch_input_errors():
                render()


with st.container():
    unmatched_prompts.render_level_match_prompt()
    unmatched_prompts.render_archived_priors()
render_page()
