"""A lesson is exported as one HTML file, which needs no server and no network."""

import re
from functools import cache
from typing import Any

import jinja2
from pydantic_core import from_json, to_json
lazy import vl_convert

import bayes_core as bc
from bayes_core.app_api import DATASETS
from bayes_ui.charts.figure import Figure
from bayes_ui.lessons.step_frames import TABLE_KEY, StepFrames, compute_step_frames, get_frame_cache_key
from bayes_ui.web import assets

# The scripts are listed in dependency order.
_SCRIPTS = "modules/dom.js", "modules/frame-renderer.js", "modules/lesson-player.js", "slides.js"
_LARGE_EM = 1000


def build_slides_html(scenario: bc.Scenario, lesson: bc.Lesson) -> bytes:
    """Render `lesson` as self-contained HTML slides.

    Raise InputError, with the step's number, if a step cannot be computed for `scenario`.
    """
    frames_by_key: dict[str, StepFrames] = {}
    for step_number, step in enumerate(lesson.steps, 1):
        try:
            key = get_frame_cache_key(step)
            if key not in frames_by_key:
                frames_by_key[key] = compute_step_frames(scenario, step)
        except bc.InputError as error:
            raise bc.InputError(f"Step {step_number}: {error}") from None
    steps = [
        {
            "text": step.text,
            "prediction": step.prediction,
            "reel": list(frames_by_key).index(get_frame_cache_key(step)),
        }
        for step in lesson.steps
    ]
    content = {
        "steps": steps,
        "reels": list(map(_serialize_frames, frames_by_key.values())),
        "table": TABLE_KEY,
    }
    example = scenario.source.example
    template: jinja2.Template = jinja2.Template(assets.read_asset("slides.html"), autoescape=True)
    return template.render(
        title=lesson.title or scenario.study.title or scenario.source.title,
        credit=f"Data: {DATASETS[example].source}" if example else "",
        version=bc.__version__,
        style=assets.read_asset("lesson.css"),
        # Escaping "<" prevents any text from closing the enclosing script element.
        lesson=to_json(content, inf_nan_mode="null").decode().replace("<", "\\u003c"),
        vega=_get_vega_bundle(),
        licences=assets.read_asset("javascript-licences.txt"),
        script=re.sub(r"(?m)^(import .*\n|export )", "", "\n".join(map(assets.read_asset, _SCRIPTS))),
    ).encode()


@cache
def _get_vega_bundle() -> str:
    return vl_convert.javascript_bundle("window.vegaEmbed = vegaEmbed;")


def _serialize_frames(step_frames: StepFrames) -> dict[str, Any]:
    charts = list(map(_serialize_chart, step_frames.figures))
    return {
        "player": step_frames.player_data,
        "charts": charts,
        "hasTable": bool(step_frames.table),
        "frames": from_json(step_frames.payload),
    }


def _serialize_chart(figure: Figure) -> dict[str, Any]:
    margins = {side: pixels / _LARGE_EM for side, pixels in figure.compute_padding(_LARGE_EM).items()}
    return {"name": figure.name, "spec": figure.build_json_spec(), "margins": margins}
