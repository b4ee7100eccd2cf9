"""The Lectures page presents built-in, course and user-defined lessons."""

import streamlit as st

import bayes_core as bc
from bayes_core.app_api import fork_scenario_from_frame, format_quoted_list, prior_archive
from bayes_ui.layout import lesson_downloads, lesson_page, page_elements, page_shell
from bayes_ui.lessons import lesson_catalogue, lesson_editor
from bayes_ui.lessons.builtin_lessons import BUILTIN_LESSONS
from bayes_ui.lessons.lesson_catalogue import LessonEntry
from bayes_ui.lessons.step_frames import StepFrames
from bayes_ui.lessons.step_views import VIEWS
from bayes_ui.session import course_directory
from bayes_ui.session.browser_tab import get_session
from bayes_ui.widgets import toolkit
from bayes_ui.widgets.toolkit import Widget

session = get_session()
view = session.view


def build_view_toggle(name: str, label: str) -> tuple[bool, Widget]:
    """Return the value of the view setting `name` and a checkbox that toggles it."""
    is_enabled = bool(view.selections.get(name))

    def set_enabled(_: bc.Scenario, is_checked: bool) -> None:
        view.selections[name] = "yes" if is_checked else ""

    return is_enabled, toolkit.build_checkbox(name, label, is_enabled, set_enabled)


def resolve_lesson_name(titles: dict[str, str]) -> str:
    """Return the selected lesson's name, or the first in `titles` if it is not among them.

    An error is rendered for an unknown name, unless it is that of a user-defined lesson.
    """
    name = view.selections.get("lesson", "")
    if name and name not in titles and not name.startswith("my-"):
        with page_elements.catch_input_errors():
            if name in course_directory.list_files():
                course_directory.load_by_name(name)
            raise bc.InputError(
                f"There is no lesson called {format_quoted_list([name])} here. Check the link."
            )
    return name if name in titles else next(iter(titles))


def get_builtin_entry(name: str, uses_user_data: bool) -> LessonEntry:
    """Return the built-in lesson `name`, adapted to the user's data if `uses_user_data` is true."""
    if not uses_user_data:
        return lesson_catalogue.get_builtin_entry(name)
    scenario = session.scenario
    return session.memoize(
        "adapted",
        (name, scenario),
        lambda: LessonEntry(BUILTIN_LESSONS[name].build_scenario(scenario), is_shared=False),
    )


def would_reveal_responses(name: str, entry: LessonEntry, step: bc.Step, is_builtin: bool) -> bool:
    """Return whether `step` would show responses that the user has hidden."""
    user_source, lesson_source = session.scenario.source, entry.scenario.source
    if not session.scenario.hide_responses or user_source.is_partial:
        return False
    if step.view in VIEWS and VIEWS[step.view].get_scenario:
        return user_source.example in BUILTIN_LESSONS["shortcuts"].examples
    is_same_data = user_source.data_digest == lesson_source.data_digest or (
        is_builtin and user_source.example in BUILTIN_LESSONS[name].examples
    )
    return is_same_data and not entry.scenario.is_blind


def switch_scenario(scenario: bc.Scenario, note: str) -> None:
    """Make `scenario` the current scenario, archiving the previous prior, and show `note`."""
    session.try_commit(lambda current: (prior_archive.switch_scenario(current, scenario), [note]))


def open_frame(entry: LessonEntry, step_frames: StepFrames, frame_index: int, is_user_lesson: bool) -> None:
    """Open the scenario of the frame at `frame_index` on the Explore page.

    The frame becomes a separate prior, so that a user-defined lesson keeps its own prior and rows.
    """
    frame_scenario = step_frames.get_scenario(frame_index)
    note = "This is the lesson's scenario, as it was shown. Undo goes back to your earlier work."
    if not entry.is_shared:
        frame_scenario = fork_scenario_from_frame(entry.scenario, frame_scenario)
    if is_user_lesson:
        note = "This is the frame that was shown. Your lesson keeps its own prior and rows, on Lectures."
    switch_scenario(frame_scenario, note)
    st.switch_page("pages/explore.py")


def render_lesson_actions(entry: LessonEntry, step_frames: StepFrames | None, is_user_lesson: bool) -> None:
    """Render the buttons that open the frame in Explore, copy the lesson and export it."""
    if (frame_index := lesson_page.render_open_button(step_frames)) is not None and step_frames:
        open_frame(entry, step_frames, frame_index, is_user_lesson)
    if view.is_presenting:
        return
    if not is_user_lesson and st.button("Edit a copy", key="copy", disabled=step_frames is None):
        # Existing lessons belong to their own prior, and are archived with it.
        lesson_scenario, user_scenario = (
            scenario.replace(lessons=(), set_aside=()) for scenario in (entry.scenario, session.scenario)
        )
        user_lessons = session.scenario.lessons if lesson_scenario == user_scenario else ()
        switch_scenario(
            entry.scenario.replace(lessons=[*user_lessons, entry.lesson]),
            "The lesson and its scenario are now yours. Undo goes back to your earlier work.",
        )
        lesson_editor.open_user_lesson(len(user_lessons))
        st.rerun()
    menu = st.popover("Save as one file", key="slides", on_change="rerun", disabled=step_frames is None)
    if menu.open:
        with menu, st.container(key="saving"), page_elements.catch_input_errors():
            page_elements.render_text(
                "It opens from a disk or a course site, with no server and no network.", "small"
            )
            lesson_downloads.render_lesson_download(
                entry.scenario, entry.lesson, "Save the lesson (HTML)", "lesson.html"
            )


def render_page() -> None:
    """Render the lesson toolbar, the editor if it is enabled, and the current step."""
    custom_entries = lesson_catalogue.collect_custom_lessons(session.scenario)
    titles = lesson_catalogue.build_lesson_titles(custom_entries)
    name = resolve_lesson_name(titles)
    names = list(titles)
    is_builtin = name not in custom_entries
    is_user_lesson = not is_builtin and not custom_entries[name].is_shared
    is_archived = is_user_lesson and custom_entries[name].is_archived
    uses_user_data, user_data_toggle = build_view_toggle("own data", "With my data")
    is_editing, edit_toggle = build_view_toggle("editing", "Edit")
    can_adapt = is_builtin and BUILTIN_LESSONS[name].accepts_user_data
    is_editing = is_editing and is_user_lesson and not (view.is_presenting or is_archived)
    next_name = names[(names.index(name) + 1) % len(names)]
    widgets = [
        toolkit.hide_label(
            toolkit.build_select("lesson", "Lesson", name, lambda _, value: view.select_lesson(value), titles)
        ),
        toolkit.build_button("next", "Next lesson", lambda _: view.select_lesson(next_name)),
    ]
    if can_adapt:
        widgets.append(user_data_toggle)
    if not view.is_presenting:
        resume_button = toolkit.build_button(
            "resume lesson",
            "Return to its prior",
            lambda current: prior_archive.switch_scenario(current, custom_entries[name].scenario),
        )
        if is_archived:
            widgets.append(resume_button)
        elif is_user_lesson:
            widgets.append(edit_toggle)
        widgets.append(toolkit.build_button("new lesson", "New lesson", lesson_editor.add_lesson))
    toolbar = st.container(horizontal=True, vertical_alignment="center", key="lesson-choice")
    with toolbar:
        toolkit.render_inline_panel("lesson", *widgets)
    editor_column, main_column = st.columns([27, 73], gap="medium") if is_editing else (None, st.container())
    with main_column, page_elements.catch_input_errors():
        entry = get_builtin_entry(name, uses_user_data and can_adapt) if is_builtin else custom_entries[name]
        step_index = min(view.step_index, len(entry.lesson.steps) - 1)
        if editor_column:
            with editor_column:
                toolkit.render_panel(
                    "editor",
                    *lesson_editor.LessonEditor(session.scenario, entry.index, step_index).build_groups(),
                )
        step_frames = None
        try:
            if would_reveal_responses(name, entry, entry.lesson.steps[step_index], is_builtin):
                page_elements.render_notice("This lesson would show the responses that you have hidden.")
                page_shell.render_reveal_button()
                return
            with st.container():
                step_frames = lesson_page.load_step_frames(entry, entry.lesson.steps[step_index])
            if step_frames:
                lesson_page.render_step(entry.lesson, step_index, step_frames, is_editing)
            else:
                lesson_page.render_step_select(entry.lesson, step_index)
        except bc.InputError as error:
            page_elements.render_notice(str(error), "error")
            lesson_page.render_step_select(entry.lesson, step_index)
        with toolbar:
            render_lesson_actions(entry, step_frames, is_user_lesson)


render_page()
