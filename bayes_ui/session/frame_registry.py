"""The registry records the controls and outputs of a page's last run, to compute frames from them.

A frame is the state of the outputs at one value of a control. The browser shows frames during a drag,
and sends one edit when the control is released.
"""

import secrets
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from pydantic_core import to_json

import bayes_core as bc
from bayes_core.app_api import ComputeBudgetError, ScenarioBatch
from bayes_ui.charts import frame_encoding
from bayes_ui.charts.figure import Figure
from bayes_ui.session import cost_estimates

# An unbatched output is evaluated frame by frame if the trial frames project a total within this limit.
_MAX_UNBATCHED_SECONDS = 1.0
_TRIAL_FRAME_COUNT = 3
# Another output may have cached the trial frames, so later frames are held to this multiple of the limit.
_OVERRUN_FACTOR = 4


def _is_always_affected(batch: ScenarioBatch) -> bool:
    return True


@dataclass(frozen=True)
class FrameValue[Value]:
    """A frame value pairs an output's `current` value with a function to `evaluate` it for a batch of frames.

    `is_affected` returns whether the value can vary over a batch. `evaluate` may raise ComputeBudgetError for
    a batch, and is then called for each frame separately.
    """

    current: Value
    evaluate: Callable[[ScenarioBatch], Value]
    is_affected: Callable[[ScenarioBatch], bool] = _is_always_affected

    def map[Other](self, transform: Callable[[Value], Other]) -> FrameValue[Other]:
        """Return a frame value that applies `transform` to both `current` and the result of `evaluate`."""
        return FrameValue(
            transform(self.current), lambda batch: transform(self.evaluate(batch)), self.is_affected
        )

    def as_unbatched(self) -> FrameValue[Value]:
        """Return a copy that is evaluated one frame at a time, for transforms that do not support batches."""

        def evaluate(batch: ScenarioBatch) -> Value:
            if len(batch) > 1:
                raise ComputeBudgetError
            return self.evaluate(batch)

        return FrameValue(self.current, evaluate, self.is_affected)


@dataclass(frozen=True)
class Sweep:
    """A sweep holds a control's values and the `change` that applies one. Neither may access the session."""

    make_grid: Callable[[], list[float]]
    change: Callable[[bc.Scenario, float], Any]


@dataclass
class FrameRegistry:
    """The registry holds what one run of a page needs in order to compute its controls' frames.

    `run_id` identifies the run, so that frames of another run are never shown. `sweeps` is keyed by control
    id. `outputs` holds charts, texts and tables by name; an output that is None is updated only when the
    control is released. `widget_updaters` return each dependent widget's props for a scenario.
    `precomputed_frames` holds encoded frames by control id. If `is_costly` is true, frames are computed for
    one session at a time.
    """

    scenario: bc.Scenario | None = None
    run_id: str = field(default_factory=lambda: secrets.token_hex(6))
    sweeps: dict[str, Sweep] = field(default_factory=dict)
    outputs: dict[str, FrameValue[Figure] | FrameValue[str] | None] = field(default_factory=dict)
    widget_updaters: dict[str, Callable[[bc.Scenario], dict[str, Any]]] = field(default_factory=dict)
    precomputed_frames: dict[str, bytes] = field(default_factory=dict)
    is_costly: bool = False

    def compute_frames(self, control_id: str) -> bytes | None:
        """Return the frames of the control `control_id` as JSON, or None if it is not on the page.

        Raises InputError if none of the control's values is valid.
        """
        if self.scenario is None or control_id not in self.sweeps:
            return self.precomputed_frames.get(control_id)
        sweep = self.sweeps[control_id]
        with cost_estimates.lock_if_costly(self.scenario):
            values, batch = ScenarioBatch.from_sweep(self.scenario, sweep.change, sweep.make_grid())
            affected = {
                name: output
                for name, output in self.outputs.items()
                if output is None or output.is_affected(batch)
            }
            if cost_estimates.estimate_sweep_seconds(self.scenario) > cost_estimates.MAX_SWEEP_SECONDS:
                return encode_frames(values, dict.fromkeys(affected), {})
            return encode_frames(
                values, _evaluate_outputs(affected, batch), self._compute_widget_updates(self.scenario, batch)
            )

    def _compute_widget_updates(
        self, scenario: bc.Scenario, batch: ScenarioBatch
    ) -> dict[str, list[dict[str, Any]]]:
        """Return the per-frame props of each widget whose props change at either end of `batch`."""
        endpoints = batch.first, batch.scenarios[-1]
        return {
            name: list(map(get_props, batch.scenarios))
            for name, get_props in self.widget_updaters.items()
            if not get_props(scenario) == get_props(endpoints[0]) == get_props(endpoints[1])
        }


def encode_frames(values: list[float], outputs: dict[str, Any], widget_updates: dict[str, Any]) -> bytes:
    """Serialise a control's `values`, with the per-frame `outputs` and `widget_updates`, as JSON."""
    return to_json({"values": values, "parts": outputs, "cells": widget_updates}, inf_nan_mode="null")


def _evaluate_outputs(
    outputs: dict[str, FrameValue[Any] | None], batch: ScenarioBatch
) -> dict[str, dict[str, Any] | None]:
    """Return each output's encoded frames, or None if it is deferred, too slow or invalid.

    For None, the rerun after the control is released shows the result or the error.
    """
    results, unbatched = {}, {}
    for name, output in outputs.items():
        try:
            if output:
                results[name] = output.evaluate(batch)
        except ComputeBudgetError:
            unbatched[name] = output
        except bc.InputError:
            pass
    # Outputs share cached results, so one that was too slow is retried after another has succeeded.
    for _ in range(2):
        for name, output in unbatched.items():
            with suppress(ComputeBudgetError, bc.InputError):
                if output and name not in results:
                    results[name] = _evaluate_per_frame(output, batch)
        if not unbatched.keys() & results.keys():
            break
    return {name: _encode_output(results[name]) if name in results else None for name in outputs}


def _encode_output(result: Any) -> dict[str, Any]:
    if isinstance(result, Figure):
        return frame_encoding.encode_frames(result)
    return {"texts": frame_encoding.to_text_list(result)}


def _evaluate_per_frame(output: FrameValue[Any], batch: ScenarioBatch) -> Any:
    """Evaluate `output` one frame at a time. Raises ComputeBudgetError if that would take too long."""
    first_frame, *other_frames = batch.single_frames
    # The first frame is not timed, because it may fill caches that the others use.
    results = [output.evaluate(first_frame)]
    start_time = time.thread_time()
    for done_count, frame in enumerate(other_frames, 1):
        results.append(output.evaluate(frame))
        seconds_per_frame = (time.thread_time() - start_time) / max(done_count, _TRIAL_FRAME_COUNT)
        limit_factor = 1 if done_count <= _TRIAL_FRAME_COUNT else _OVERRUN_FACTOR
        if seconds_per_frame * len(batch) > _MAX_UNBATCHED_SECONDS * limit_factor:
            raise ComputeBudgetError
    return frame_encoding.stack_frames(results) if isinstance(results[0], Figure) else results
