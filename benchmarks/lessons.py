"""`lessons` times the built-in lessons, lessons on simulated data, and notebook functions."""

import tempfile
from functools import partial
from pathlib import Path

import polars

import bayes_core as bc
from bayes_ui import notebook
from bayes_ui.lessons.builtin_lessons import BUILTIN_LESSONS
from bayes_ui.lessons.step_frames import compute_step_frames
from benchmarks.drag import REDRAW_PROBE_SCRIPT, make_pointer_path, sweep_pointer
from benchmarks.utils import (
    add_prior,
    format_duration,
    format_markdown_table,
    measure_seconds,
    simulate_table,
)
from tests.harness import Server, Visitor, launch_chromium

_SHAPES = (40, 2), (5000, 8), (1_000_000, 12)


def _measure_slowest_step(visitor, step_count, wait_until_ready):
    """Return the lowest redraw rate, formatted, while dragging the first `step_count` steps' sliders."""
    page = visitor.page
    rates = []
    for step_index in range(step_count):
        if step_index:
            page.get_by_text("Next step").click()
        wait_until_ready()
        slider = page.locator(".player input")
        if slider.is_disabled():
            page.get_by_text("Show what happens").click()
        page.evaluate(REDRAW_PROBE_SCRIPT, 2)
        page.mouse.move(*(pointer_path := make_pointer_path(slider))(0))
        page.mouse.down()
        rates.append(sweep_pointer(visitor, pointer_path, 2.1))
        page.mouse.up()
    return f"{min(rates):.0f}"


def _save_lesson(visitor, path):
    path.write_bytes(visitor.download("Save the lesson"))


def _open_lesson(visitor, path):
    visitor.page.goto(path.as_uri())
    visitor.page.wait_for_selector("html.ready")


def _measure_builtin_lessons(browser, server, directory):
    for lesson_number, (name, lesson) in enumerate(BUILTIN_LESSONS.items(), 1):
        # The later steps of the course script's lesson differ only in their tables.
        step_count = min(len(lesson.build_scenario().lessons[0].steps), 3)
        visitor = Visitor(browser, f"{server.url}lectures?lesson={name}")
        app_rate = _measure_slowest_step(visitor, step_count, visitor.wait_until_idle)
        path = directory / f"{name}.html"
        visitor.wait_until_idle().click("Save as one file")
        save_seconds = measure_seconds(partial(_save_lesson, visitor, path), 1)
        wait_until_drawn = partial(visitor.page.wait_for_selector, "html.ready")
        open_seconds = measure_seconds(partial(_open_lesson, visitor, path), 3)
        file_size = f"{path.stat().st_size / 1e6:.1f} MB"
        yield (
            lesson_number,
            app_rate,
            _measure_slowest_step(visitor, step_count, wait_until_drawn),
            file_size,
            format_duration(save_seconds),
            format_duration(open_seconds),
        )
        visitor.context.close()


def _build_custom_scenario(row_count, predictor_count):
    return add_prior(
        bc.Scenario(source=bc.Source.of(simulate_table(row_count, predictor_count)), formula="y ~ .")
    )


def _measure_custom_lessons():
    def compute_first_step(name, custom_scenario):
        scenario = BUILTIN_LESSONS[name].build_scenario(custom_scenario)
        return compute_step_frames(scenario, scenario.lessons[0].steps[0])

    for shape in _SHAPES:
        custom_scenario = _build_custom_scenario(*shape)
        times = (
            measure_seconds(partial(compute_first_step, name, custom_scenario), 3)
            for name in ("arrive", "worth", "flat", "vague", "plan")
        )
        yield "{:,} × {}".format(*shape), *map(format_duration, times)


def _build_and_factorize(table):
    """Build a `Regression` from `table`, and compute its QR factor, which is lazy."""
    return bc.Regression("y ~ .", table).qr


def _measure_notebook_calls():
    for shape in _SHAPES:
        custom_scenario = _build_custom_scenario(*shape)
        posterior = custom_scenario.fit()
        table = custom_scenario.table
        functions = (
            partial(_build_and_factorize, table),
            partial(_build_and_factorize, polars.from_pandas(table)),
            posterior.summary,
            partial(posterior.to_arviz, min(1000, 5_000_000 // shape[0])),
            partial(notebook.picture, custom_scenario),
        )
        yield (
            "{:,} × {}".format(*shape),
            *(format_duration(measure_seconds(function, 3)) for function in functions),
        )


def run():
    """Yield the tables for the built-in lessons, lessons on other data, and notebook functions."""
    with launch_chromium() as browser, Server() as server, tempfile.TemporaryDirectory() as directory:
        header = (
            "Lesson",
            "Redraws per second, in the app",
            "In the exported file",
            "Size",
            "Saving",
            "Opening",
        )
        yield format_markdown_table(
            "The built-in lessons", header, list(_measure_builtin_lessons(browser, server, Path(directory)))
        )
    header = "Rows × predictors", "Lesson 1", "2", "4", "7", "9"
    yield format_markdown_table(
        "Computing a lesson's frames on other data", header, list(_measure_custom_lessons())
    )
    header = (
        "Rows × predictors",
        "`Regression` from pandas",
        "From Polars",
        "`summary`",
        "`to_arviz`",
        "`picture`",
    )
    yield format_markdown_table("In a notebook", header, list(_measure_notebook_calls()))
