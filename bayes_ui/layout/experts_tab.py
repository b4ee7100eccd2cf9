"""Renders the Elicit page's comparison of experts and its exchange with remote experts."""

from functools import partial

import streamlit as st

import bayes_core as bc
from bayes_core import remote
from bayes_core.app_api import format_list
from bayes_ui.controls import expert_controls
from bayes_ui.layout import file_upload, page_elements, reply_merging, scenario_results, share_menu
from bayes_ui.session.browser_tab import get_session
from bayes_ui.views import expert_views
from bayes_ui.widgets import toolkit
from bayes_ui.widgets.toolkit import Group, Row

_HEIGHT = 390


def _merge_reply_file(_: str, content: bytes) -> None:
    get_session().try_commit(
        lambda scenario: reply_merging.merge_reply(scenario, bc.load_scenario(content)) or scenario
    )


def render_expert_controls(scenario: bc.Scenario) -> None:
    """Render the expert list, the selected invitation link and the inputs for merging a reply."""
    toolkit.render_panel("experts", *expert_controls.build_groups(scenario))
    names = [expert.name for expert in scenario.experts]
    invited_name = get_session().view.selections.get("invited")
    if invited_name in names:
        with page_elements.catch_input_errors():
            description = f"Send this to {invited_name}. It holds the cases, and no row, name or answer."
            share_menu.render_link_box(
                remote.invitation(scenario, names.index(invited_name)), description, "elicit"
            )
    with st.expander("Merge a reply"):
        link_input = toolkit.build_text_input(
            "reply", "Paste the expert's link", "", reply_merging.merge_reply_link, max_length=8000
        )
        toolkit.render_panel("reply", Group([Row([link_input])]))
        file_upload.render_uploader("reply", "Or upload their file", _merge_reply_file)


def render_expert_comparison() -> None:
    """Render the experts' priors side by side, or their weights in the pool."""
    validated = scenario_results.validate_for_fit()
    scenario = validated.scenario
    tab_names = ("Side by side", "Weights") if validated.batch.mixture.member_names else ("Side by side",)
    notes = [str(finding) for finding in scenario.findings if finding.kind in ("not pooled", "not robust")]
    page_elements.render_notices(("error", filter(None, [validated.error_message])), ("warning", notes))
    tab, container = page_elements.render_tabs("experts tab", tab_names)
    with container:
        comparison = expert_views.ExpertComparison.from_scenario(scenario)
        if tab == "Weights":
            page_elements.render_figure(validated.to_frame_value(expert_views.build_weight_figure), _HEIGHT)
        elif comparison.intervals_by_name:
            page_elements.render_paged_figure(
                "Cases",
                len(comparison.cases),
                comparison.page_size,
                lambda page_indices: validated.to_frame_value(partial(comparison.build_figure, page_indices)),
                _HEIGHT - 40 * len(notes),
                "small",
            )
            if comparison.disagreements:
                page_elements.render_scrollable_list(comparison.disagreements)
        else:
            page_elements.render_text(
                "The experts' priors will stand side by side here, once they have answered."
            )


def render_reply_form(scenario: bc.Scenario) -> None:
    """Render the link and the download with which a remote expert returns their judgements."""
    unanswered = [
        f"guess {i + 1}" for i, guess in enumerate(scenario.guesses) if guess.active and not guess.own_d
    ]
    if not scenario.a:
        unanswered.append("the scatter")
    warnings = [f"Still to answer: {format_list(unanswered)}."] if unanswered else []
    page_elements.render_notices(("warning", warnings))
    with page_elements.catch_input_errors():
        share_menu.render_link_box(
            scenario, "Send this link back. It holds your answers and reasons, and no name.", "elicit"
        )
    name_input = toolkit.build_text_input(
        "respondent",
        "Or send a file, with your name if you wish",
        scenario.respondent,
        toolkit.make_field_setter("respondent"),
        100,
    )
    toolkit.render_panel("send back", Group([Row([name_input])]))
    page_elements.render_download_button(
        "Save my answers", "answers.json", share_menu.build_scenario_download(scenario), marks_saved=True
    )
