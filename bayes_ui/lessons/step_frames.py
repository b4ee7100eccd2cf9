"""All the frames of a lesson step are computed in advance, one for each value of its control."""

import secrets
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

import bayes_core as bc
from bayes_core.app_api import (
    ComputeBudgetError,
    PartialResidualPlot,
    ScenarioBatch,
    TunableParameter,
    format_quoted_list,
)
from bayes_ui.charts import frame_encoding
from bayes_ui.charts.figure import Figure
from bayes_ui.lessons import step_controls
from bayes_ui.lessons.step_context import StepContext, StepOutput, StepView
from bayes_ui.lessons.step_views import VIEWS
from bayes_ui.session import cost_estimates, frame_registry, worker_tasks
from bayes_ui.views import plot_views

TABLE_KEY = "lesson table"
# Frames that are drawn one by one are subsampled to fit this time budget.
_TIME_BUDGET_SECONDS = 4.0
_MIN_FRAMES = 7


@dataclass(frozen=True)
class StepFrames:
    """These are the frames of `step` on `base_scenario`, one for each of the control's `values`.

    `captions` has each frame's control label, explanation and formula. `figures` and `table` show the frame
    at `start_index`, and `payload` encodes all frames for the browser. `question` is the one that the frames
    answer, if they show any. `key` uniquely identifies this set of frames.
    """

    control_title: str
    base_scenario: bc.Scenario | None
    step: bc.Step
    values: Sequence[float]
    captions: list[tuple[str, str, str]]
    start_index: int
    figures: list[Figure]
    table: str
    payload: bytes
    question: bc.Question | None
    key: str = field(default_factory=lambda: secrets.token_hex(6))

    @cached_property
    def scenarios(self) -> list[bc.Scenario]:
        """These are the frames' scenarios, rebuilt from `base_scenario`."""
        assert self.base_scenario is not None
        scenario, _, _, parameter = _prepare_step(self.base_scenario, self.step)
        return [parameter.setter(scenario, value) for value in self.values]

    def get_scenario(self, frame_index: int) -> bc.Scenario:
        """Return the scenario of one frame, with the question that it shows and no lessons."""
        scenario = self.scenarios[min(max(frame_index, 0), len(self.scenarios) - 1)].replace(lessons=())
        return scenario.with_question(self.question) if self.question else scenario

    @property
    def player_data(self) -> dict[str, Any]:
        """These are the fields that web/modules/lesson-player.js reads."""
        return {
            "key": self.key,
            "control": self.control_title,
            "words": self.captions,
            "start": self.start_index,
        }


def get_frame_cache_key(step: bc.Step) -> str:
    """Return a key that is equal for steps that differ only in their texts, and so share their frames."""
    return step.model_dump_json(exclude={"text", "prediction"})


def _prepare_step(
    scenario: bc.Scenario, step: bc.Step
) -> tuple[bc.Scenario, str, step_controls.StepControl, TunableParameter[bc.Scenario]]:
    """Return the scenario with the step's fixed values, the control's name, the control and its parameter."""
    view = VIEWS[step.view]
    scenario = view.get_scenario() if view.get_scenario else step_controls.apply_fixed_values(scenario, step)
    control = view.control or step.control
    step_control = (
        step_controls.SIMULATION_CONTROLS[control]
        if view.control
        else step_controls.get_control(scenario, control)
    )
    return scenario, control, step_control, step_control.get_parameter(scenario)


def compute_step_frames(base_scenario: bc.Scenario, step: bc.Step) -> StepFrames:
    """Compute the frames of `step`, or raise `InputError` if it does not suit `base_scenario`."""
    if step.view not in VIEWS:
        raise bc.InputError(
            f"There is no view {format_quoted_list([step.view])}. "
            f"Choose {format_quoted_list(VIEWS, 12, 'or')}."
        )
    view = VIEWS[step.view]
    step = step.resolve_guesses(base_scenario.guesses)
    scenario, control, step_control, parameter = _prepare_step(base_scenario, step)
    grid, start = step_controls.compute_grid(parameter, step, step_control.is_integer)
    values, batch = ScenarioBatch.from_sweep(scenario, parameter.setter, grid)
    start_index = int(np.abs(np.array(values) - start).argmin())
    reference = batch.scenarios[-1 if control == "rows" else start_index]
    context = StepContext(control, values, batch.scenarios, ScenarioBatch([reference]))
    frame_indices, output = _draw_frames(view, context, batch)
    if len(frame_indices) < 2:
        raise bc.InputError(
            f"The control {format_quoted_list([step_control.title])} has only one usable value in this step. "
            "Widen its range, or choose another control."
        )
    scenarios = [batch.scenarios[i] for i in frame_indices]
    start_index = int(np.abs(np.array(frame_indices) - start_index).argmin())
    figures = [replace(figure, caption="") for figure in output.figures]
    if view.draws_rows:
        figures[0] = plot_views.add_fixed_predictor_note(figures[0], context.layout.plot_data)
    if view.draws_rows and control == "rows":
        figures[0] = plot_views.add_sequential_rows(figures[0], context.layout, scenarios)

    def broadcast_texts(text: Any) -> list[str]:
        return list(
            np.broadcast_to(np.array(frame_encoding.to_text_list(text), dtype=object), len(frame_indices))
        )

    labels = [step_control.describe_value(batch.scenarios[i], values[i]) for i in frame_indices]
    parts = {figure.name: frame_encoding.encode_frames(figure) for figure in figures}
    has_moving_marks = any(layer["places"] for part in parts.values() for layer in part["layers"].values())
    if (
        not has_moving_marks
        and len(set(broadcast_texts(output.table))) == len(set(broadcast_texts(output.explanation))) == 1
    ):
        raise bc.InputError(
            f"{step_control.title} moves nothing in this view. Choose another control, or another view."
        )
    parts[TABLE_KEY] = {"texts": frame_encoding.to_text_list(output.table)}
    return StepFrames(
        step_control.title,
        base_scenario,
        step,
        [values[i] for i in frame_indices],
        list(zip(labels, broadcast_texts(output.explanation), broadcast_texts(output.formula), strict=True)),
        start_index,
        [figure.get_frame(start_index) for figure in figures],
        broadcast_texts(output.table)[start_index],
        frame_registry.encode_frames(list(range(len(frame_indices))), parts, {}),
        context.question if view.shows_question else None,
    )


def compute_detached_frames(scenario: bc.Scenario, step: bc.Step) -> StepFrames:
    """Compute the frames without `base_scenario`, so that a worker does not send the tables back."""
    return replace(compute_step_frames(scenario, step), base_scenario=None)


def estimate_frames_seconds(scenario: bc.Scenario, step: bc.Step) -> float:
    """Estimate the seconds that `compute_step_frames` will take."""
    if step.view not in VIEWS or VIEWS[step.view].get_scenario:
        return 0.0  # The course script's views are of small examples, whatever the scenario.
    sweep_seconds = cost_estimates.estimate_sweep_seconds(scenario)
    fit_seconds = cost_estimates.estimate_fit_seconds(scenario)
    seconds = sweep_seconds + 5 * fit_seconds
    if step.control == "rows":
        frame_count = min(cost_estimates.FRAME_COUNT, scenario.data.n)
        seconds += frame_count * (0.015 + 5 * fit_seconds)
    if step.view in ("models", "inclusion", "sampler"):
        seconds += cost_estimates.FRAME_COUNT * cost_estimates.estimate_search_seconds(
            worker_tasks.build_search_plan(scenario)
        )
    if step.view in ("assurance", "draws", "numbers", "densities", "shortest"):
        seconds += 5 * sweep_seconds + cost_estimates.estimate_assurance_seconds(scenario)
    return seconds


def count_disclosed_rows(scenario: bc.Scenario, step: bc.Step) -> int:
    """Return how many data rows can be recovered from the frames of `step`.

    The "rows" control discloses rows in any view, because each added row can be inferred from the fit.
    """
    view = VIEWS.get(step.view)
    if scenario.is_blind or view is None or not (view.draws_rows or (view.control or step.control) == "rows"):
        return 0
    return min(scenario.data.n, PartialResidualPlot.MAX_ROWS)


def _draw_frames(view: StepView, context: StepContext, batch: ScenarioBatch) -> tuple[list[int], StepOutput]:
    """Return the indices of the frames that are kept, and their output.

    The frames are drawn as one batch if possible. Otherwise as many as fit `_TIME_BUDGET_SECONDS` are drawn
    one at a time.
    """
    if context.control != "rows":
        try:
            return list(range(len(batch))), view.draw(context, batch)
        except ComputeBudgetError:
            pass
    # Drawing the reference raises any error that all frames share, and fills the caches.
    view.draw(context, context.reference)
    start_time = time.thread_time()
    # The second-to-last frame is timed, because the last may be the reference, whose prior is cached.
    with suppress(bc.InputError):
        view.draw(context, ScenarioBatch(batch.scenarios[-2:][:1]))
    max_frames = int(_TIME_BUDGET_SECONDS / max(time.thread_time() - start_time, 1e-6))
    if max_frames < _MIN_FRAMES:
        raise bc.InputError(
            f"The model is too large to animate the view {format_quoted_list([view.title])}: fewer than "
            f"{_MIN_FRAMES} frames can be drawn in {_TIME_BUDGET_SECONDS:g} seconds. Use fewer terms."
        )
    outputs = {}
    for i in np.linspace(0, len(batch) - 1, min(max_frames, len(batch))).round().astype(int).tolist():
        try:
            outputs[i] = view.draw(context, ScenarioBatch(batch.scenarios[i : i + 1]))
        except bc.InputError:
            continue  # The first frames may have too few rows to fit.
    return list(outputs), _stack_outputs(list(outputs.values()))


def _stack_outputs(frames: list[StepOutput]) -> StepOutput:
    def collect_texts(field_name: str) -> list[str]:
        return [frame_encoding.to_text_list(getattr(frame, field_name))[0] for frame in frames]

    by_figure = zip(*(frame.figures for frame in frames), strict=True)
    figures = [
        replace(frame_encoding.stack_frames(figure_frames), legend=figure_frames[-1].legend)
        for figure_frames in by_figure
    ]
    return StepOutput(figures, collect_texts("explanation"), collect_texts("formula"), collect_texts("table"))
