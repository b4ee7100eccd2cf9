"""The Explore page shows how the guesses, D, a and b affect the fit, the posterior and the models."""

from dataclasses import replace
from functools import partial

import streamlit as st

import bayes_core as bc
from bayes_core.app_api import EncodedContrast, ModelProbabilities, PartialResidualPlot, format_model_name
from bayes_ui.charts.axes import Axis
from bayes_ui.charts.figure import Figure
from bayes_ui.charts.interval_charts import MAX_INTERVAL_ROWS
from bayes_ui.charts.label_fitting import MAX_LINE_LENGTH
from bayes_ui.controls import example_controls, plot_controls, question_controls
from bayes_ui.controls.explore_controls import render_presentation_slider, render_prior_panel
from bayes_ui.layout import page_elements, page_shell, scenario_results
from bayes_ui.session.browser_tab import get_session
from bayes_ui.session.frame_registry import FrameValue
from bayes_ui.views import elicitation_views, model_views, plot_views, posterior_views, question_views
from bayes_ui.widgets import help_texts, toolkit
from bayes_ui.widgets.toolkit import Group, Row

HEIGHT, SIDE_HEIGHT = 520, 530
SIDE_ROW_COUNT = 4
_TWO_LINE_CHARACTERS = 155
_ADD_GUESS_HINT = "Click in the picture to add a guess."
_DRAG_GUESS_HINT = "Drag a guess or its whisker. Click to add one."
session = get_session()


def render_welcome(scenario: bc.Scenario) -> None:
    """Render the tagline, the button for uploading data and the example selector."""
    page_elements.render_text("Bayesian regression, from your guesses and data", "purpose")
    with st.container(horizontal=True, vertical_alignment="center", key="welcome"):
        if st.button(
            "Use my own data",
            icon=":material/upload:",
            type="primary" if scenario.source.example else "secondary",
        ):
            session.view.selections["source tab"] = "Upload"
            st.switch_page("pages/data.py")
        toolkit.render_inline_panel("example", example_controls.build_example_select())


def render_plot(validated: scenario_results.ValidatedScenario, height: int) -> None:
    """Render the partial residual plot with its draggable guesses and its controls."""
    if not validated.batch.data.design.predictors:
        page_elements.render_text(
            "The model has no predictor to draw the data along. Choose some on the Data page."
        )
        return
    plot = PartialResidualPlot(validated.batch)
    # The memoized list holds the previous y axis for as long as the data and plot settings are unchanged.
    axes = session.memoize("picture axis", (plot.data, plot.scenario.picture), list[Axis])
    layout = plot_views.PlotLayout(plot, axes.pop() if axes else None)
    axes.append(layout.y)
    figure = validated.to_frame_value(partial(plot_views.build_partial_residual_figure, layout))
    note = plot_views.describe_adjustments(plot)
    fixed_inputs = [] if session.view.is_presenting else plot_controls.build_fixed_value_inputs(plot)
    if note:
        height -= 22
    if fixed_inputs:
        height -= 32
    if len(fixed_inputs) > 4:
        height -= 28
    with st.container(key="picture"):
        page_elements.render_figure(figure, height, "caption short")
        if not validated.error_message:
            css_class = "" if session.undo_stack or session.view.is_presenting else "inviting"
            toolkit.render_chart_overlay(
                "handles",
                plot_controls.build_drag_handles(layout),
                figure.current.compute_padding(page_elements.get_font_size()),
                height,
                css_class,
            )
    if not session.view.is_presenting:
        hint_text = _DRAG_GUESS_HINT if len(plot.guess_points.x) > 0 else _ADD_GUESS_HINT
        hint = toolkit.build_label("invitation", hint_text)
        select_group = Group([Row([hint, *plot_controls.build_plot_selects(plot)])], "strip")
        toolkit.render_panel(
            "picture choices", select_group, Group([Row(fixed_inputs)] if fixed_inputs else [], "held")
        )
    if note:
        page_elements.render_text(note, "small")


def render_primary_question(
    contrast: EncodedContrast, distributions: FrameValue[posterior_views.Beliefs]
) -> int:
    """Render the chart that answers the primary question, and return its total height in pixels."""
    question_view = question_views.LeadingQuestionView(contrast, distributions.current)
    figure = distributions.map(question_view.build_figure)
    font_size = page_elements.get_font_size()
    is_long = len(figure.current.caption) > _TWO_LINE_CHARACTERS
    page_elements.render_figure(
        figure, round(7.4 * font_size), "caption lead" if is_long else "caption lead short"
    )
    return round((13.1 if is_long else 11.5) * font_size)


def render_question_controls(scenario: bc.Scenario) -> None:
    """Render the question editor, with a hint if there is no primary question."""
    if not scenario.question:
        page_elements.render_text(
            "What do you want to know? Tick one as the question, and its answer stays in view here."
        )
    toolkit.render_panel("questions", *question_controls.build_groups(scenario))


def render_detail_tab(
    distributions: FrameValue[posterior_views.Beliefs],
    result: scenario_results.ComparisonResult | None,
    tab: str,
    height: int,
) -> None:
    """Render the "Densities", "Numbers" or "Inclusion" tab, as `tab` selects."""
    if tab == "Densities":
        build_densities = partial(posterior_views.build_density_figure, reference=distributions.current)
        coefficient_count = len(distributions.current.data.design.names)
        page_elements.render_paged_figure(
            "Coefficients",
            coefficient_count,
            MAX_INTERVAL_ROWS,
            lambda page_indices: distributions.map(partial(build_densities, indices=page_indices)),
            height,
        )
    elif tab == "Numbers":
        page_elements.render_table(
            distributions.as_unbatched().map(posterior_views.build_coefficient_table), "coefficients"
        )
        page_elements.render_table(
            distributions.as_unbatched().map(posterior_views.build_auxiliary_table), "noise", digits=3
        )
    elif result:
        probabilities = result.probabilities
        page_elements.render_paged_figure(
            "Terms",
            len(probabilities.current.terms),
            model_views.MAX_TERMS,
            lambda page_indices: probabilities.map(
                partial(model_views.build_inclusion_figure, indices=page_indices)
            ),
            height,
        )
    else:
        page_elements.render_text("These come with the models' probabilities.")


def render_side_charts(
    scenario: bc.Scenario, distributions: FrameValue[posterior_views.Beliefs], height: int
) -> scenario_results.ComparisonResult | None:
    """Render the coefficient intervals above the top models, and return the model comparison, if any."""
    caption_class = "" if session.view.is_presenting else "caption small"
    coefficient_count = len(distributions.current.data.design.names)
    upper_height = round(height * (0.62 if coefficient_count <= SIDE_ROW_COUNT else 0.67))

    def build_intervals_figure(frame_distributions: posterior_views.Beliefs, indices: range) -> Figure:
        figure = posterior_views.build_coefficient_figure(frame_distributions, distributions.current, indices)
        # The presentation font leaves no space for a legend, and the main plot shows the same one.
        return replace(figure, legend=()) if not caption_class else figure

    page_elements.render_paged_figure(
        "Coefficients",
        coefficient_count,
        SIDE_ROW_COUNT,
        lambda page_indices: distributions.map(partial(build_intervals_figure, indices=page_indices)),
        upper_height,
        caption_class,
    )
    if scenario.is_blind:
        page_elements.render_text("Only the prior is shown until there are responses to see.")
        if scenario.hide_responses and not scenario.source.ranges:
            page_shell.render_reveal_button()
        return None
    with page_elements.catch_input_errors():
        if result := scenario_results.run_comparison(scenario):
            probabilities, caveat = result.probabilities, result.caveat
            needs_two_lines = len(format_model_name(probabilities.current.terms)) >= MAX_LINE_LENGTH
            bar_count = SIDE_ROW_COUNT
            if needs_two_lines:
                bar_count -= 2 if session.view.is_presenting else 1

            def build_top_models_figure(frame_probabilities: ModelProbabilities) -> Figure:
                figure = model_views.build_top_models_figure(
                    frame_probabilities, probabilities.current, bar_count
                )
                prefix = model_views.describe_approximation(frame_probabilities) or caveat
                figure.caption = f"{prefix} ".lstrip() + figure.caption
                return figure

            page_elements.render_figure(
                probabilities.map(build_top_models_figure),
                height - upper_height - (50 if caveat else 0),
                caption_class,
            )
        return result
    return None


def render_page() -> None:
    """Render the prior controls, the main tabs and the side charts."""
    if session.view.is_presenting:
        render_presentation_slider(session.scenario)
        middle, right = st.columns([3, 2], gap="medium")
    else:
        left, middle, right = st.columns([27, 44, 29], gap="medium")
        with left:
            render_welcome(session.scenario)
            render_prior_panel(session.scenario)
            st.html(help_texts.GLOSSARY_HTML)
    with middle, page_elements.catch_input_errors():
        validated = scenario_results.validate_for_fit()
        scenario = validated.scenario
        distributions = validated.to_frame_value(posterior_views.Beliefs.from_batch)
        notes = (
            []
            if scenario.is_blind
            else [*validated.batch.posterior.notes, *model_views.get_fallback_notes(scenario)]
        )
        contrast, question_warnings = question_views.encode_leading_question(scenario)
        errors = [validated.error_message] if validated.error_message else []
        warnings = elicitation_views.collect_prior_warnings(scenario) + question_warnings
        page_elements.render_notices(("error", errors), ("warning", warnings), ("info", notes))
        height = page_elements.get_chart_height(HEIGHT, 10.5) - 48 * len(errors + warnings + notes)
        with st.container(key="lead"):
            if contrast:
                height -= render_primary_question(contrast, distributions)
        height = max(height, 280)
        with right:
            result = render_side_charts(
                scenario, distributions, page_elements.get_chart_height(SIDE_HEIGHT, 6)
            )
        if session.view.is_presenting:
            render_plot(validated, height)
            return
        tab, container = page_elements.render_tabs(
            "explore tab", ("Picture", "Question", "Densities", "Inclusion", "Numbers")
        )
        with container, page_elements.catch_input_errors():
            if tab == "Picture":
                render_plot(validated, height)
            elif tab == "Question":
                render_question_controls(session.scenario)
            else:
                render_detail_tab(distributions, result, tab, height)


render_page()
