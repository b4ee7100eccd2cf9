"""Renders the downloads of a lesson, or of an Explore view, as one HTML file."""

from functools import partial

import bayes_core as bc
from bayes_core.app_api import format_count
from bayes_ui.export.lesson_html import build_slides_html
from bayes_ui.layout import page_elements
from bayes_ui.lessons import lesson_editor, step_controls
from bayes_ui.lessons.step_frames import count_disclosed_rows
from bayes_ui.lessons.step_views import VIEWS
from bayes_ui.session.browser_tab import get_session
from bayes_ui.session.downloads import ALWAYS_IN_WORKER, Download
from bayes_ui.widgets import toolkit

_VIEWS_BY_TAB = {
    "Question": "question",
    "Densities": "densities",
    "Inclusion": "inclusion",
    "Numbers": "numbers",
}


def render_lesson_download(scenario: bc.Scenario, lesson: bc.Lesson, label: str, file_name: str) -> None:
    """Render the download button for `lesson`, with a note on how many data rows the file discloses."""
    row_count = max(count_disclosed_rows(scenario, step) for step in lesson.steps)
    if row_count:
        message = f"The file holds the data's points: {format_count(row_count, 'row')} can be read from it."
        page_elements.render_notice(message, "info" if scenario.source.example else "warning")
    else:
        page_elements.render_text("The file holds results, and none of the data's points.", "small")
    page_elements.render_download_button(
        label, file_name, Download(partial(build_slides_html, scenario, lesson), ALWAYS_IN_WORKER)
    )


def render_view_download() -> None:
    """Render the controls that export one Explore view as a slide, defaulting to the open tab's view."""
    scenario = get_session().scenario
    tab = get_session().view.selections.get("explore tab", "")
    default_view = lesson_editor.build_default_step(scenario, _VIEWS_BY_TAB.get(tab, "fit")).view
    views = {name: VIEWS[name].title for name in (default_view, *VIEWS) if not VIEWS[name].control}
    view, view_select = toolkit.build_view_select(f"slide view {tab}", "Show", views)
    available_controls = step_controls.get_available_controls(scenario)
    default_control = lesson_editor.build_default_step(scenario, view).control
    titles = {name: available_controls[name].title for name in (default_control, *available_controls)}
    control, control_select = toolkit.build_view_select("slide control", "and move", titles)
    page_elements.render_text(
        "This view as one file with a slider. It needs no server and no network.", "small"
    )
    toolkit.render_inline_panel("slide choices", view_select, control_select)
    lesson = bc.Lesson(steps=(bc.Step(view=view, control=control),))
    render_lesson_download(scenario, lesson, "Save this view (HTML)", "view.html")
