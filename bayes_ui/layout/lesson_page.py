"""Renders one lesson step: its text, its charts and its player."""

from dataclasses import replace
from functools import partial
from html import escape

import streamlit as st
from pydantic_core import to_json

import bayes_core as bc
from bayes_ui.layout import page_elements
from bayes_ui.layout.background_tasks import Task, run_task
from bayes_ui.lessons.lesson_catalogue import LessonEntry
from bayes_ui.lessons.step_frames import (
    TABLE_KEY,
    StepFrames,
    compute_detached_frames,
    estimate_frames_seconds,
    get_frame_cache_key,
)
from bayes_ui.session.browser_tab import get_session
from bayes_ui.web import assets
from bayes_ui.widgets import toolkit

_HEIGHT, _EDITOR_HEIGHT = 430, 400


def load_step_frames(entry: LessonEntry, step: bc.Step) -> StepFrames | None:
    """Return the step's frames, or None while a worker computes them."""
    if entry.is_shared:
        with st.spinner("Computing the frames…"):
            return entry.get_shared_frames(step)
    scenario = entry.scenario.replace(lessons=())
    key = scenario, get_frame_cache_key(step)
    compute = partial(compute_detached_frames, scenario, step)
    seconds = get_session().memoize("reel estimate", key, partial(estimate_frames_seconds, scenario, step))
    step_frames = run_task(Task("lesson", key, compute, seconds, "Computing the frames…"))
    return None if step_frames is None else replace(step_frames, base_scenario=entry.scenario)


def get_current_frame_index(step_frames: StepFrames) -> int:
    """Return the index of the frame last shown for `step_frames`, or else its start index."""
    key, frame_index = get_session().view.lesson_frame
    if key != step_frames.key:
        return step_frames.start_index
    return min(frame_index, len(step_frames.captions) - 1)


def render_open_button(step_frames: StepFrames | None) -> int | None:
    """Render "Open in Explore", and return the displayed frame's index if it was just clicked, else None.

    Only the browser has that index, so the player sends it with the click.
    """
    disabled = "" if step_frames else " disabled"
    st.html(f'<button class="open-frame" data-open-frame{disabled}>Open in Explore</button>')
    view = get_session().view
    request, view.frame_to_open = view.frame_to_open, None
    if not (step_frames and request):
        return None
    key, frame_index = request
    return frame_index if key == step_frames.key else None


def render_step(lesson: bc.Lesson, step_index: int, step_frames: StepFrames, is_editing: bool) -> None:
    """Render the text, table, figures and player of the step at `step_index`."""
    session = get_session()
    # The frames are identical in every run of this step, so their key serves as the run ID.
    session.frame_registry.run_id = step_frames.key
    session.frame_registry.precomputed_frames = {"lesson": step_frames.payload}
    page_elements.render_text(lesson.steps[step_index].text, "step")
    height = page_elements.get_chart_height(_EDITOR_HEIGHT if is_editing else _HEIGHT, 19.5)
    column_count = len(step_frames.figures) + (1 if step_frames.table else 0)
    columns = st.columns(column_count, gap="medium")
    if step_frames.table:
        attributes = (
            f'data-part="{TABLE_KEY}" data-edition="{escape(step_frames.key)}" style="height: {height}px"'
        )
        columns.pop(0).html(f'<div class="numbers" tabindex="0" {attributes}>{step_frames.table}</div>')
    for column, figure in zip(columns, step_frames.figures, strict=True):
        with column:
            page_elements.render_figure(figure, height, caption_class="")

    def handle_frame_change() -> None:
        key, frame = st.session_state["player"]["frame"]
        session.view.lesson_frame = str(key), max(int(frame), 0)

    def handle_open_request() -> None:
        key, frame = st.session_state["player"]["open"]
        session.view.frame_to_open = session.view.lesson_frame = str(key), max(int(frame), 0)

    def handle_step_change() -> None:
        session.view.step_index = max(int(st.session_state["player"]["step"]), 0)

    payload = {
        "step": step_index,
        "steps": len(lesson.steps),
        "prediction": lesson.steps[step_index].prediction,
        "frame": get_current_frame_index(step_frames),
        "editing": is_editing,
    }
    assets.get_component("player")(
        key="player",
        data=to_json(step_frames.player_data | payload),
        on_frame_change=handle_frame_change,
        on_step_change=handle_step_change,
        on_open_change=handle_open_request,
    )


def render_step_select(lesson: bc.Lesson, step_index: int) -> None:
    """Render a step selector, so that the user can leave a step that cannot be displayed."""

    def select_step(_: bc.Scenario, value: str) -> None:
        get_session().view.step_index = int(value)

    if len(lesson.steps) > 1:
        options = {str(i): f"Step {i + 1}" for i in range(len(lesson.steps))}
        toolkit.render_inline_panel(
            "other steps", toolkit.build_select("other step", "Go to", str(step_index), select_step, options)
        )
