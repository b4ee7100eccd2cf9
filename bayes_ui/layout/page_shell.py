"""Renders what every page shares: the styles, toolbar, notices and URL state."""

from html import escape

import streamlit as st
from pydantic_core import to_json

import bayes_core as bc
from bayes_core.app_api import format_count, truncate_text
from bayes_ui.layout import (
    file_upload,
    lesson_downloads,
    page_elements,
    reading_prompts,
    reply_merging,
    share_menu,
)
from bayes_ui.session import cost_estimates
from bayes_ui.session.browser_tab import get_session, get_tab
from bayes_ui.session.frame_registry import FrameRegistry
from bayes_ui.session.session_state import Session
from bayes_ui.web import assets
from bayes_ui.widgets.edit_queue import EditDispatcher, EditHandler

_PRESENTABLE_PAGES = ("Explore", "Lectures")
_PAGES_WITHOUT_DATA = ("Data", "Lectures")


def run_page(page: st.Page, pages: list[st.Page]) -> None:
    """Apply any state received from the browser, then run `page` inside the shell."""
    with get_tab().mark_in_use():
        get_tab().apply_received_state()
        with cost_estimates.lock_if_costly(get_session().scenario):
            _render_page(get_session(), page, pages)


def _render_page(session: Session, page: st.Page, pages: list[st.Page]) -> None:
    session.frame_registry = FrameRegistry(
        session.scenario, is_costly=cost_estimates.is_costly(session.scenario)
    )
    if session.view.page != page.title:
        if session.notices is session.view.rendered_notices:
            session.notices = []
        session.view.page = page.title
    if page.title not in _PRESENTABLE_PAGES:
        session.view.is_presenting = False
    style = assets.read_asset("app.css") + assets.read_asset("lesson.css")
    if session.view.is_presenting:
        style += f":root {{ --em: {1.05 * page_elements.get_font_size():.1f}px; }}"
        style += assets.read_asset("presenting.css")
    st.html(f"<style>{style}</style>")

    link = _build_address_link(session)
    links = [(other.title, other.url_path) for other in pages]
    assets.get_component("navigation")(
        key="navigation", data={"pages": links, "current": page.url_path, "link": link}
    )
    _sync_browser_state(session, page.title, link)
    if get_tab().is_evicted:
        return
    try:
        row_summary, error_message = _describe_rows(session.scenario), ""
    except bc.InputError as error:
        row_summary, error_message = "", str(error)
    _render_toolbar(session, page.title, "" if session.scenario.source.ranges else row_summary)
    rejections = session.get_state(EditDispatcher).get_rejections("shell", session.scenario)
    errors = [str(rejection.error) for rejection in rejections.values()]
    page_elements.render_notices(("error", errors), *((kind, [note]) for kind, note in session.notices))
    session.view.rendered_notices = session.notices
    with st.container(key="reply-question"):
        reply_merging.render_pending_reply_prompt()

    if error_message and page.title not in _PAGES_WITHOUT_DATA:
        if session.scenario.is_awaiting_file:
            page_elements.render_notice(error_message)
            file_upload.render_data_uploader()
        elif not reading_prompts.render_data_prompt():
            page_elements.render_notice(error_message, "error")
        st.page_link("pages/data.py", label="Go to the Data page", icon=":material/arrow_forward:")
    else:
        page.run()
        # This marker comes last so that the browser requests frames only for a fully rendered page.
        st.html(f'<span data-stage="{escape(session.frame_registry.run_id)}"></span>')


def _describe_rows(scenario: bc.Scenario) -> str:
    data = scenario.data
    summary = f" · {format_count(data.n, 'row')}"
    if data.left_out:
        summary += f", {len(data.left_out):,} left out"
    if any(map(str, data.filters)):
        summary += ", filtered"
    if data.weight_column:
        summary += ", weighted"
    return summary


def _build_address_link(session: Session) -> str:
    """Return the encoded scenario for the address bar, or "" if it must not or cannot be encoded.

    URLs reach server logs and browser history, so scenarios with uploaded data, notes, lessons or people's
    names are excluded.
    """
    scenario = session.scenario
    guesses = *scenario.guesses, *(scenario.pinned.guesses if scenario.pinned else ())
    has_notes = scenario.noise_note or scenario.lessons or any(guess.note for guess in guesses)
    has_names = (
        scenario.experts or scenario.study.is_described or (scenario.pinned and scenario.pinned.experts)
    )
    if not scenario.source.example or has_notes or has_names or get_tab().is_evicted:
        return ""
    try:
        return session.memoize("link", (scenario, scenario.log), lambda: bc.to_link(scenario))
    except bc.InputError:
        return ""


def _render_toolbar(session: Session, page: str, row_summary: str) -> None:
    def set_presenting(is_presenting: bool) -> None:
        session.view.is_presenting = is_presenting

    with st.container(horizontal=True, vertical_alignment="center", key="toolbar"):
        if session.view.is_presenting:
            st.button("Exit", on_click=set_presenting, args=(False,))
            return
        scenario = session.scenario
        blind_suffix = " · responses hidden" if scenario.hide_responses else ""
        formula = escape(truncate_text(scenario.formula, 200))
        title = escape(truncate_text(scenario.study.title or scenario.source.title, 200))
        summary_html = f"<b>{title}</b>{row_summary}{blind_suffix}<code>{formula}</code>"
        if page == "Lectures":
            summary_html = f"<b>Lectures</b> · ← and → move the control. Your data: {title}"
        st.html(f'<p class="context">{summary_html}</p>', width="stretch")
        st.button("Undo", on_click=session.undo, disabled=not session.undo_stack, icon=":material/undo:")
        st.button("Redo", on_click=session.redo, disabled=not session.redo_stack, icon=":material/redo:")
        if page != "Lectures":
            st.button("Reset", on_click=session.reset, icon=":material/restart_alt:")
        if page in _PRESENTABLE_PAGES:
            st.button(
                "Present",
                key="present",
                on_click=set_presenting,
                args=(True,),
                icon=":material/present_to_all:",
            )
        if page == "Explore" and (slide_menu := st.popover("Slide", key="slide", on_change="rerun")).open:
            with slide_menu, st.container(key="saving"), page_elements.catch_input_errors():
                lesson_downloads.render_view_download()
        menu = st.popover("Save and share", key="share", on_change="rerun")
        if menu.open:
            with menu:
                share_menu.render_share_menu()


def _sync_browser_state(session: Session, page: str, link: str) -> None:
    """Send the URL query and the state to persist to the browser, and handle the shell's events."""
    view = session.view
    query = view.lesson_query | ({"present": "1"} if view.is_presenting else {})
    if link:
        query["s"] = link

    def handle_resize() -> None:
        view.window_size = tuple(min(max(int(side), 200), 8000) for side in st.session_state["shell"]["size"])

    dispatcher = session.get_state(EditDispatcher)
    dispatcher.handlers["shell"] = {"reply": EditHandler(reply_merging.merge_reply_link, "button")}
    payload = {"query": query, "page": page, "presenting": view.is_presenting, "size": view.window_size}
    payload |= {"acknowledged": dispatcher.last_acknowledged, "reply": reply_merging.get_reply_payload()}
    payload["scriptsDigest"] = assets.get_scripts_digest()
    assets.get_component("shell")(
        key="shell",
        data=to_json(payload | {"keeping": get_tab().build_persistence_payload()}),
        on_size_change=handle_resize,
        on_edit_change=lambda: session.get_state(EditDispatcher).handle_message(
            session, st.session_state["shell"]["edit"]
        ),
        on_wake_change=lambda: None,
        on_leave_change=lambda: setattr(view, "is_presenting", False),
    )


def require_responses() -> None:
    """Stop the page with a notice if the responses are hidden or do not exist yet."""
    session = get_session()
    if session.scenario.source.ranges:
        page_elements.render_notice(
            "This page needs responses, and there are none yet. Load data, and your prior will carry over."
        )
        st.page_link("pages/data.py", label="Go to the Data page", icon=":material/arrow_forward:")
        st.stop()
    if session.scenario.hide_responses:
        page_elements.render_notice(
            "This page would give the hidden responses away. Finish the prior first, then reveal them."
        )
        render_reveal_button()
        st.stop()


def render_reveal_button() -> None:
    """Render the button that reveals the hidden responses."""
    session = get_session()
    if st.button("Reveal the responses", icon=":material/visibility:"):
        session.reveal_responses()
        st.rerun()
