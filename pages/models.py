"""The Models page compares subsets of the terms under a selected prior."""

from functools import partial

import pandas as pd
import streamlit as st

import bayes_core as bc
from bayes_ui.charts.interval_charts import MAX_INTERVAL_ROWS
from bayes_ui.controls import model_controls
from bayes_ui.layout import page_elements, page_shell, scenario_results
from bayes_ui.session.browser_tab import get_session
from bayes_ui.session.worker_tasks import CachedComparison
from bayes_ui.views import elicitation_views, model_views
from bayes_ui.widgets import toolkit

HEIGHT = 470


def render_tab(tab: str, result: scenario_results.ComparisonResult, scenario: bc.Scenario) -> None:
    """Render the charts or tables of `result` that belong to `tab`."""
    level = scenario.level

    def build_averaged_table(cached: CachedComparison) -> pd.DataFrame:
        return model_views.build_averaged_table(cached.comparison, cached.get_coefficients(level), scenario)

    probabilities = result.probabilities
    per_frame = result.per_frame
    comparison = result.cached.comparison
    term_count = len(probabilities.current.terms)
    if tab == "Models and terms":
        left, right = st.columns(2, gap="medium")
        with left:
            page_elements.render_figure(
                probabilities.map(
                    partial(model_views.build_top_models_figure, reference=probabilities.current)
                ),
                HEIGHT,
            )
        with right:
            page_elements.render_paged_figure(
                "Terms",
                term_count,
                model_views.MAX_TERMS,
                lambda page_indices: probabilities.map(
                    partial(model_views.build_inclusion_figure, indices=page_indices)
                ),
                HEIGHT,
            )
    elif tab == "Map":
        page_elements.render_paged_figure(
            "Terms",
            term_count,
            model_views.MAX_MAP_TERMS,
            lambda page_indices: per_frame.map(
                lambda cached: model_views.build_term_map_figure(cached.comparison, page_indices)
            ),
            HEIGHT,
        )
    elif tab == "Averaged coefficients":
        table = per_frame.map(build_averaged_table)
        build_figure = partial(
            model_views.build_averaged_figure,
            axes=model_views.compute_averaged_axes(table.current),
            level=level,
        )
        page_elements.render_paged_figure(
            "Coefficients",
            len(table.current),
            MAX_INTERVAL_ROWS,
            lambda page_indices: table.map(partial(build_figure, indices=page_indices)),
            HEIGHT,
        )
    elif tab == "Size":
        page_elements.render_figure(
            probabilities.map(partial(model_views.build_model_size_figure, reference=probabilities.current)),
            HEIGHT,
        )
    elif tab == "Sampler" and comparison.step_count:
        for column, figure in zip(
            st.columns(2, gap="medium"), model_views.build_trace_figures(comparison), strict=True
        ):
            with column:
                page_elements.render_figure(figure, HEIGHT)
    elif tab == "Sampler":
        page_elements.render_text(
            "These models were enumerated exactly, so the sampler did not run. "
            "Choose it under Search to watch it."
        )
    else:
        page_elements.render_table(
            per_frame.map(lambda cached: model_views.build_term_table(cached.comparison)), "inclusion"
        )
        page_elements.render_table(
            per_frame.map(lambda cached: model_views.build_top_models_table(cached.comparison)), "models"
        )
        page_elements.render_table(per_frame.map(build_averaged_table), "averaged-coefficients")


def render_page() -> None:
    """Render the model controls and the open tab of results."""
    scenario = get_session().scenario
    left, right = st.columns([7, 19], gap="medium")
    with left:
        toolkit.render_panel("models", *model_controls.build_groups(scenario))
    with right, page_elements.catch_input_errors():
        page_elements.render_notices(
            ("warning", elicitation_views.collect_prior_warnings(scenario)),
            ("info", model_views.get_fallback_notes(scenario)),
        )
        tab, container = page_elements.render_tabs(
            "models tab", ("Models and terms", "Map", "Averaged coefficients", "Size", "Sampler", "Numbers")
        )
        with container, page_elements.catch_input_errors():
            if result := scenario_results.run_comparison(scenario):
                render_tab(tab, result, scenario)
                comparison = result.cached.comparison
                search_summary = result.caveat or " ".join([comparison.describe_search(), *comparison.notes])
                page_elements.render_frame_text(
                    "search",
                    result.probabilities.map(
                        lambda probabilities: (
                            model_views.describe_approximation(probabilities) or search_summary
                        )
                    ),
                    "small",
                )


page_shell.require_responses()
render_page()
