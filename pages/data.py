"""The Data page selects the data source, the rows, the response and the model terms."""

import streamlit as st

import bayes_core as bc
from bayes_core.app_api import DATASETS, format_count
from bayes_ui.controls import example_controls, formula_controls, range_controls, row_controls
from bayes_ui.layout import (
    column_settings,
    file_settings,
    file_upload,
    page_elements,
    reading_prompts,
    scenario_results,
    unmatched_prompts,
)
from bayes_ui.session.browser_tab import get_session
from bayes_ui.views import effect_views, score_views
from bayes_ui.widgets import toolkit

PASTED_TABLE_NAME = "Pasted table"
session = get_session()


def render_example_select() -> None:
    """Render the example selector, with the selected example's description and source."""
    toolkit.render_inline_panel("example", example_controls.build_example_select())
    if dataset := DATASETS.get(session.scenario.source.example or ""):
        page_elements.render_text(dataset.description)
        page_elements.render_text(f"Source: {dataset.source}", "small")


def render_paste_box() -> None:
    """Render the text area for pasting a table."""

    def handle_paste() -> None:
        if (text := st.session_state[widget_key]).strip():
            file_upload.queue_upload("data", PASTED_TABLE_NAME, text.encode(errors="replace"))

    # The box shows the text that failed to parse, or else the text in use unless responses are hidden.
    source = session.scenario.source
    pending = file_upload.get_pending_upload("data")
    content = (
        source.rows.file
        if source.rows and source.name == PASTED_TABLE_NAME and not session.scenario.hide_responses
        else None
    )
    widget_key = f"paste {source.fingerprint} {session.scenario.hide_responses}"
    if pending and pending.name == PASTED_TABLE_NAME:
        content = pending.content
    st.session_state.setdefault(widget_key, (content or b"").decode(errors="replace"))
    label = "Copy the cells in your spreadsheet, with their header, and paste them here"
    st.text_area(label, key=widget_key, on_change=handle_paste, height=130 if source.rows else 220)
    st.button("Read the table")


def render_data_source() -> None:
    """Render the tabs for choosing a data source, and read any pending upload."""
    toolkit.render_inline_panel(
        "hide", toolkit.build_blinding_checkbox("Hide the responses, to elicit a prior first")
    )
    source = session.scenario.source
    if source.digest:
        default_tab = "Upload"
    elif source.ranges:
        default_tab = "No data yet"
    else:
        default_tab = "Example"
    session.view.selections.setdefault("source tab", default_tab)
    tab, container = page_elements.render_tabs("source tab", ("Example", "Upload", "Paste", "No data yet"))
    with container:
        if tab == "Example":
            render_example_select()
        elif tab == "No data yet":
            toolkit.render_panel("ranges", *range_controls.build_groups(session.scenario))
        elif tab == "Upload":
            file_upload.render_uploader("data", file_upload.FORMATS_LABEL)
        else:
            render_paste_box()
    file_upload.read_pending_upload("data", file_upload.load_as_data)
    if tab in ("Upload", "Paste") and source.rows and not file_upload.get_rejected_upload("data"):
        resolvable = session.scenario.unresolved_issue
        prompted_column = resolvable.issue.column if resolvable else ""
        file_settings.render_read_notes(
            "data", session.overview, file_upload.with_reading_options, prompted_column
        )


def render_model_summary(scenario: bc.Scenario) -> None:
    """Render the row and coefficient counts and, if the responses are visible, the goodness of fit."""
    data = scenario.data
    if not scenario.source.ranges:
        page_elements.render_text(
            f"{data.describe_rows()}. The model has {format_count(len(data.design.names), 'coefficient')}."
        )
    if not scenario.is_blind:
        posterior = scenario_results.get_posterior(scenario)
        page_elements.render_notices(("info", posterior.notes))
        with st.container(horizontal=True, vertical_alignment="center", key="goodness"):
            page_elements.render_text(
                session.memoize("goodness", posterior, lambda: score_views.summarize_fit(posterior))
            )
            if not scenario.pinned:
                st.button("Pin this fit", on_click=session.try_commit, args=(bc.Scenario.with_pin,))
            elif st.button("Compare with the pinned fit"):
                session.view.selections["check tab"] = "Scores"
                st.switch_page("pages/check.py")


def render_data_tabs(scenario: bc.Scenario) -> None:
    """Render the model summary and the tabs for inspecting the data."""
    with st.container(), page_elements.catch_input_errors():
        if not (scenario.unresolved_issue or scenario.unmatched):
            render_model_summary(scenario)
    labels = ["Columns"] if scenario.is_blind else ["Preview", "Columns", "Plots"]
    if not (scenario.source.ranges or scenario.unmatched):
        labels.append("Rows")
    if scenario.source.rows:
        labels.insert(0, "File")
    tab, container = page_elements.render_tabs("look tab", labels)
    with container:
        if tab == "File":
            resolvable = scenario.unresolved_issue
            file_settings.render_file_preview(
                scenario.source.name, session.overview, resolvable.issue if resolvable else None
            )
        elif tab == "Columns":
            column_settings.render_columns(scenario, session.overview)
        elif tab == "Rows":
            toolkit.render_panel("rows", *row_controls.build_groups(scenario))
            if not scenario.unresolved_issue:
                total_rows = format_count(session.overview.row_count, "row")
                page_elements.render_text(f"That leaves {scenario.data.n:,} of the {total_rows}.", "heading")
        elif tab == "Preview" and session.overview.read_result:
            page_elements.render_table(session.overview.read_result.table, "data", digits=8, max_rows=50)
        elif scenario.unresolved_issue or scenario.unmatched:
            page_elements.render_text("Answer the question above to see the plots.")
        elif predictors := scenario.data.design.predictors:
            page_elements.render_paged_figure(
                "Predictors",
                len(predictors),
                4,
                lambda page_indices: effect_views.build_scatter_figure(
                    scenario.regression, predictors[page_indices.start : page_indices.stop]
                ),
                440,
            )


with st.container():
    if not reading_prompts.render_data_prompt():
        unmatched_prompts.render_level_match_prompt()
left, middle, right = st.columns([6, 7, 12], gap="medium")
with left:
    page_elements.render_text("1. The data", "heading")
    render_data_source()
with middle, page_elements.catch_input_errors():
    page_elements.render_text("2. The model", "heading")
    if session.scenario.is_awaiting_file:
        missing_part = "rows" if session.scenario.source.is_pending else "responses"
        page_elements.render_notice(
            f"The {missing_part} are not here. "
            f"Upload {session.scenario.source.name} again, and all else goes on."
        )
    elif session.scenario.unmatched:
        page_elements.render_text("Answer the question above to see the model.")
    else:
        toolkit.render_panel("model", *formula_controls.build_groups(session.scenario))
with right, page_elements.catch_input_errors():
    if rejected := file_upload.get_rejected_upload("data"):
        file_settings.render_rejected_upload("data", rejected)
    elif not session.scenario.is_awaiting_file:
        page_elements.render_text("3. A look at it", "heading")
        render_data_tabs(session.scenario)
