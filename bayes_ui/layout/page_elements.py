"""Renders text, tables and figures.

User-supplied text is HTML-escaped here and is never interpreted as Markdown.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from html import escape

import pandas as pd
import streamlit as st
from streamlit.delta_generator import DeltaGenerator

import bayes_core as bc
from bayes_ui.charts.figure import EM_PIXELS, Figure
from bayes_ui.session import cost_estimates
from bayes_ui.session.browser_tab import get_session, get_tab
from bayes_ui.session.downloads import Download
from bayes_ui.session.frame_registry import FrameValue
from bayes_ui.views import table_rendering
from bayes_ui.widgets import toolkit

_DEFAULT_WINDOW_SIZE = 1024, 768


def render_text(text: str, css_class: str = "plain") -> None:
    """Render `text` as an escaped paragraph."""
    st.html(f'<p class="{css_class}">{escape(text)}</p>')


def _register_output(name: str, output: FrameValue[Figure] | FrameValue[str] | None) -> str:
    """Register `output` for frame updates, and return the HTML attributes that identify its element.

    The attributes include the run ID, so the next run replaces whatever a frame wrote to the element.
    """
    registry = get_session().frame_registry
    registry.outputs[name] = output
    return f'data-part="{escape(name)}" data-edition="{escape(registry.run_id)}"'


def render_frame_text(name: str, text: FrameValue[str], css_class: str = "plain") -> None:
    """Render a paragraph that is updated for each frame during a drag."""
    st.html(f'<p class="{css_class}" {_register_output(name, text)}>{escape(text.current)}</p>')


def render_notices(*groups: tuple[str, Iterable[str]]) -> None:
    """Render `groups` of (kind, messages), where kind is "info", "warning" or "error".

    Exactly one element is emitted even without messages, so that later elements keep their indices.
    """
    lines = [
        f'<p class="notice {kind}" role="{"alert" if kind == "error" else "status"}">{escape(note)}</p>'
        for kind, notes in groups
        for note in notes
    ]
    if lines:
        st.html("".join(lines))
    else:
        st.empty()


def render_scrollable_list(lines: Sequence[str]) -> None:
    """Render `lines` as a scrollable list that is a few lines high."""
    items = "".join(f"<li>{escape(line)}</li>" for line in lines)
    st.html(f'<ul class="notice info scrolling" tabindex="0">{items}</ul>')


def render_notice(note: str, kind: str = "info") -> None:
    """Render one notice, whose `kind` is "info", "warning" or "error"."""
    render_notices((kind, [note]))


@contextmanager
def catch_input_errors() -> Iterator[None]:
    """Catch an InputError and render its message instead of the rest of the block."""
    try:
        yield
    except bc.InputError as error:
        render_notice(str(error), "error")


def get_font_size() -> float:
    """Return the chart font size in pixels, which scales with the window in presentation mode."""
    view = get_session().view
    if not view.is_presenting:
        return EM_PIXELS
    width, height = view.window_size or _DEFAULT_WINDOW_SIZE
    return float(max(min(width / 54, height / 40), EM_PIXELS))


def get_chart_height(default_height: int, reserved_lines: float) -> int:
    """Return a chart's height in pixels.

    This is `default_height`, except in presentation mode, where it is the window height minus
    `reserved_lines` lines of text.
    """
    view = get_session().view
    if not view.is_presenting:
        return default_height
    _, window_height = view.window_size or _DEFAULT_WINDOW_SIZE
    return max(int(window_height - reserved_lines * get_font_size()), 240)


def render_figure(
    figure: Figure | FrameValue[Figure], height: int | None = None, caption_class: str = "caption"
) -> None:
    """Render `figure` below its caption.

    A FrameValue is updated during a drag, and a plain Figure only after it. `caption_class` is the caption's
    CSS class; an empty string omits the caption.
    """
    current = figure.current if isinstance(figure, FrameValue) else figure
    attributes = _register_output(current.name, figure if isinstance(figure, FrameValue) else None)
    if caption_class:
        st.html(f'<p class="{caption_class}" {attributes}>{escape(current.caption)}</p>')
    height = height or current.height
    spec = current.build_spec(get_font_size(), height, get_session().frame_registry.run_id)
    st.vega_lite_chart(spec=spec, width="stretch", height=height, alt=current.name)


def render_paged_figure(
    label: str,
    item_count: int,
    page_size: int,
    build_figure: Callable[[range], Figure | FrameValue[Figure]],
    height: int,
    caption_class: str = "caption",
) -> None:
    """Render a figure of `item_count` items, `page_size` at a time, with pagination controls.

    `build_figure` receives the indices of the items on the current page.
    """
    name = f"{label} by {page_size}"
    page_indices, pager = toolkit.paginate(name, label, item_count, page_size)
    render_figure(build_figure(page_indices), height - 36 * len(pager), caption_class)
    toolkit.render_inline_panel(name, *pager)


def render_table(
    table: pd.DataFrame | FrameValue[pd.DataFrame],
    name: str,
    digits: int = 4,
    max_rows: int = 300,
    max_height: float = 0,
    full_download: Download | None = None,
) -> None:
    """Render `table` with a CSV download button.

    `full_download` supplies the CSV if `table` holds only the first rows. `name` is not escaped, so it must
    not be user input.
    """
    format_html = partial(table_rendering.to_html, digits=digits, max_rows=max_rows, verbatim=name == "data")
    frame_html = table.map(format_html) if isinstance(table, FrameValue) else None
    current = table.current if isinstance(table, FrameValue) else table
    style = f' style="max-height: {max_height:.0f}px"' if max_height else ""
    attributes = f'data-name="{name}" {_register_output(name, frame_html)}{style}'
    table_html = frame_html.current if frame_html else format_html(current)
    st.html(f'<div class="numbers" tabindex="0" {attributes}>{table_html}</div>')
    render_download_button("CSV", f"{name}.csv", full_download or build_csv_download(current), "quiet")


def render_download_button(
    label: str, name: str, download: Download, css_class: str = "", marks_saved: bool = False
) -> None:
    """Render a button that generates the file `name` on request.

    Streamlit's download button can lose its file on any rerun, so it is not used. `name` is not escaped, so
    it must not be user input. Set `marks_saved` if the file holds all of the user's work: closing the tab
    after the download then needs no warning.
    """
    session = get_session()
    attributes = f'data-download="{name}"'
    if marks_saved:
        mark_saved = partial(setattr, session, "saved_scenario", session.scenario)
        download = replace(download, on_generated=mark_saved)
        attributes += " data-saves"
    get_tab().downloads[name] = download
    st.html(f'<button class="download {css_class}" {attributes}>{escape(label)}</button>')


def build_csv_download(table: pd.DataFrame) -> Download:
    """Return a download that writes `table` as CSV."""
    return Download(partial(table_rendering.to_csv, table), cost_estimates.estimate_write_seconds(table.size))


def render_tabs(key: str, labels: Sequence[str]) -> tuple[str, DeltaGenerator]:
    """Render a tab bar, and return the open tab's label and container.

    Callers render the contents of the open tab only.
    """
    selections, rendered_tabs = get_session().view.selections, get_session().view.rendered_tabs
    if selections.get(key) in labels and (
        key not in st.session_state or selections[key] != rendered_tabs.get(key)
    ):
        st.session_state[key] = selections[key]
    containers = dict(zip(labels, st.tabs(labels, key=key, on_change="rerun"), strict=True))
    open_label = next((label for label, container in containers.items() if container.open), labels[0])
    selections[key] = rendered_tabs[key] = open_label
    return open_label, containers[open_label]
