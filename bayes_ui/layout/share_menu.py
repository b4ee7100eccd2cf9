"""Renders the "Save and share" menu."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from html import escape
from urllib.parse import urlencode, urljoin, urlsplit

import streamlit as st

import bayes_core as bc
from bayes_core.app_api import ScenarioBatch, serialize_scenario
from bayes_ui.export import export_bundle, sampler_code
from bayes_ui.export.elicitation_record import has_elicitation
from bayes_ui.export.python_script import SCENARIO_FILE, generate_script
from bayes_ui.layout import file_upload, page_elements, reply_merging, scenario_results
from bayes_ui.session import cost_estimates
from bayes_ui.session.browser_tab import get_session
from bayes_ui.session.downloads import ALWAYS_IN_WORKER, Download
from bayes_ui.session.jobs import get_read_lock
from bayes_ui.session.session_state import EditResult, Session
from bayes_ui.session.worker_tasks import CachedComparison
from bayes_ui.views.posterior_views import Beliefs
from bayes_ui.web import addresses


def render_share_menu() -> None:
    """Render the scenario link, the downloads and the uploader for scenario files."""
    session = get_session()
    with st.container(key="sharing"):
        with page_elements.catch_input_errors():
            _render_scenario_link(session)
        _render_scenario_downloads(session)
        with page_elements.catch_input_errors():
            _render_result_downloads(session)
        file_upload.render_uploader("scenario", "Open a scenario file", _open_scenario_file)


def _render_scenario_link(session: Session) -> None:
    description = "This link restores the model, the prior and its notes."
    if session.scenario.lessons:
        description += " It has your lessons."
    if session.scenario.experts or session.scenario.study.participants:
        description += " It names the study's people."
    if session.scenario.source.digest or session.scenario.other_tables:
        description += " It holds nothing that you uploaded."
    render_link_box(session.scenario, description)


def render_link_box(scenario: bc.Scenario, description: str, target_page: str = "") -> None:
    """Render a copyable link to `scenario` that opens `target_page`, or the current page by default."""
    url = urlsplit(st.context.url or "")
    url = urlsplit(urljoin(url.geturl(), target_page))
    query = get_session().view.lesson_query | {"s": bc.to_link(scenario)}
    if addresses.is_loopback(url.hostname or ""):
        # A client with a non-loopback IP came through a container port, whose external address is unknown.
        host = (
            None
            if st.context.ip_address
            else addresses.find_network_address(st.get_option("server.address") or "")
        )
        if host:
            url = url._replace(netloc=f"{host}:{url.port or 80}")
        else:
            description += " Its address works on this computer only."
    page_elements.render_text(description, "small")
    link = escape(url._replace(path=url.path or "/", query=urlencode(query)).geturl())
    input_html = f'<input readonly aria-label="Link" value="{link}">'
    st.html(f'<div class="link">{input_html}<button data-copy>Copy</button></div>')


def build_scenario_download(scenario: bc.Scenario, include_responses: bool = True) -> Download:
    """Return a download of the scenario file, with the responses if `include_responses` is true."""
    return Download(
        partial(serialize_scenario, scenario, include_responses),
        cost_estimates.estimate_save_seconds(scenario),
    )


def _render_scenario_downloads(session: Session) -> None:
    scenario, source = session.scenario, session.scenario.source
    has_responses = bool(source.example) or not source.is_partial
    label = "Scenario file, with the responses" if has_responses else "Scenario file"
    if source.is_pending:
        label += ", without the rows"
    page_elements.render_download_button(
        label, SCENARIO_FILE, build_scenario_download(scenario), marks_saved=True
    )
    if has_responses:
        page_elements.render_download_button(
            # With experts, the file holds all of their judgements and should be sent to none of them.
            f"Scenario file{'' if scenario.experts else ' for the expert,'} without them",
            "scenario-for-expert.json",
            build_scenario_download(scenario, include_responses=False),
        )


def _render_result_downloads(session: Session) -> None:
    scenario = session.scenario
    Beliefs.from_batch(ScenarioBatch([scenario]))  # This raises if there is no valid result to export.
    comparison: CachedComparison | None = None
    with suppress(bc.InputError):
        comparison = scenario_results.get_available_comparison(scenario)
    report = Download(partial(export_bundle.build_report_html, scenario, comparison), ALWAYS_IN_WORKER)
    page_elements.render_download_button("Report (HTML)", "report.html", report)
    if has_elicitation(scenario):
        _render_record_download(scenario)
    if not scenario.is_blind:
        model_suffix = " of the full model" if scenario.averaged else ""
        label = f"{export_bundle.DRAW_COUNT:,} posterior draws{model_suffix} (CSV)"
        seconds = cost_estimates.estimate_write_seconds(
            export_bundle.DRAW_COUNT * len(scenario.data.design.names)
        )
        page_elements.render_download_button(
            label, "draws.csv", Download(partial(export_bundle.build_draws_csv, scenario), seconds)
        )
        page_elements.render_download_button(
            "Python script", "analysis.py", _build_code_download(generate_script, scenario)
        )
    zip_download = Download(partial(export_bundle.build_zip, scenario, comparison), ALWAYS_IN_WORKER)
    if scenario.hide_responses:
        page_elements.render_download_button(
            "All of it but the responses (zip)", "bayes-lab.zip", zip_download
        )
    else:
        page_elements.render_download_button(
            "All of it, with every table and chart (zip)", "bayes-lab.zip", zip_download, marks_saved=True
        )


def _render_record_download(scenario: bc.Scenario) -> None:
    record = Download(partial(export_bundle.build_record_html, scenario), ALWAYS_IN_WORKER)
    page_elements.render_download_button("Record of the elicitation (HTML)", "record.html", record)


def _build_code_download(generate_code: Callable[[bc.Scenario], str], scenario: bc.Scenario) -> Download:
    """Return a download of generated code, whose cost includes one matrix per prior component."""
    cell_count = cost_estimates.count_components(scenario) * len(scenario.data.design.names) ** 2
    seconds = cost_estimates.estimate_fit_seconds(scenario)
    seconds += 3 * cost_estimates.estimate_write_seconds(cell_count)
    return Download(partial(export_bundle.encode_text, generate_code, scenario), seconds)


def render_elicitation_downloads(scenario: bc.Scenario) -> None:
    """Render the downloads of the elicitation record and of the prior as Stan and PyMC code."""
    _render_record_download(scenario)
    page_elements.render_download_button(
        "The prior as Stan code",
        "prior.stan",
        _build_code_download(sampler_code.generate_stan_code, scenario),
    )
    page_elements.render_download_button(
        "The prior as PyMC code",
        "prior_pymc.py",
        _build_code_download(sampler_code.generate_pymc_code, scenario),
    )


def _open_scenario_file(name: str, content: bytes) -> None:
    session = get_session()

    def load_or_merge(current: bc.Scenario) -> EditResult:
        with get_read_lock(content):
            loaded = bc.load_scenario(content)
        if bc.remote.find_invited_expert(current, loaded) is not None:
            return reply_merging.merge_reply(current, loaded) or current
        session.commit(loaded)
        session.saved_scenario = session.scenario
        return session.scenario, [f"Opened {name}. Undo goes back to your earlier work."]

    session.try_commit(load_or_merge)
    st.session_state["share"] = False
