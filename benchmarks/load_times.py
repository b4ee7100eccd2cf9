"""`load_times` times the first chart after start-up, page navigation and opening a lesson."""

import statistics
import tempfile
import time
from pathlib import Path

import bayes_core as bc
from bayes_ui.lessons.builtin_lessons import BUILTIN_LESSONS
from benchmarks.drag import run_baseline_server
from benchmarks.utils import format_duration, format_markdown_table, simulate_table
from tests.harness import Server, Visitor, launch_chromium

PAGES = ("Data", "Elicit", "Models", "Predict", "Check", "Explore")
_RESULT_SELECTOR = (
    "[data-testid=stElementContainer]:not([data-stale=true]) :is(.role-mark > *, "
    ".numbers, [data-testid=stProgress])"
)


def _measure_startup(browser, start_server):
    visitor = Visitor(browser, None)
    start = time.perf_counter()
    with start_server() as server:
        visitor.page.goto(server.url)
        visitor.page.wait_for_function("document.querySelector('[data-testid=stVegaLiteChart] svg')")
        seconds = time.perf_counter() - start
        visitor.context.close()
    return seconds


def _measure_time_to_render(visitor, action):
    """Return the formatted time from `action` to a new chart or table, or with * to a progress bar."""
    visitor.page.evaluate(
        "(selector) => (window.oldElements = new Set(document.querySelectorAll(selector)))", _RESULT_SELECTOR
    )
    start = time.perf_counter()
    action()
    new_element_script = """(selector) => {
      const added = [...document.querySelectorAll(selector)].find((node) => !window.oldElements.has(node));
      return added && (added.dataset.testid === "stProgress" ? "progress" : "chart");
    }"""
    kind = visitor.page.wait_for_function(new_element_script, arg=_RESULT_SELECTOR).json_value()
    seconds = time.perf_counter() - start
    visitor.wait_until_idle()
    duration = format_duration(seconds)
    return f"{duration}*" if kind == "progress" else duration


def _measure_all_pages(visitor):
    return [
        _measure_time_to_render(visitor, visitor.page.locator(".st-key-navigation a", has_text=name).click)
        for name in PAGES
    ]


def run():
    """Yield the tables of load times for start-up, pages and lessons."""
    with launch_chromium() as browser:
        launches = [
            (_measure_startup(browser, Server), _measure_startup(browser, run_baseline_server))
            for _ in range(5)
        ]
        our_seconds, baseline_seconds = map(statistics.median, zip(*launches, strict=True))
        yield format_markdown_table(
            "From starting the process to the first chart",
            ("Bayes Lab", "Plain page", "Ratio"),
            [
                (
                    format_duration(our_seconds),
                    format_duration(baseline_seconds),
                    f"{our_seconds / baseline_seconds:.2f}",
                )
            ],
        )

        with Server() as server, tempfile.TemporaryDirectory() as directory:
            visitor = Visitor(browser, server.url)
            rows = [
                (name, *_measure_all_pages(visitor.open(f"{server.url}?s={bc.to_link(bc.example(name))}")))
                for name in bc.EXAMPLES
            ]
            for row_count, numeric_count, categorical_count in ((2_000, 170, 10), (1_000_000, 8, 2)):
                table = simulate_table(row_count, numeric_count, categorical_count).round(4)
                bc.save_scenario(
                    bc.Scenario(source=bc.Source.of(table), formula="y ~ ."),
                    path := Path(directory) / "large.json",
                )
                visitor.click("Save and share").page.locator("input[type=file]").set_input_files(path)
                visitor.page.get_by_text(f"{row_count:,} rows").first.wait_for(timeout=120_000)
                rows.append(
                    (
                        f"{row_count:,} × {1 + numeric_count + 3 * categorical_count}",
                        *_measure_all_pages(visitor.wait_until_idle()),
                    )
                )
            yield format_markdown_table(
                "From a click on a page to its first chart (* to a progress bar)", ("Data", *PAGES), rows
            )

            visitor.open(f"{server.url}?s={bc.to_link(bc.example('mtcars'))}")
            times = [
                _measure_time_to_render(
                    visitor, visitor.page.locator(".st-key-navigation a", has_text="Lectures").click
                )
            ]
            times += [
                _measure_time_to_render(visitor, visitor.get_control("next").click)
                for _ in range(len(BUILTIN_LESSONS) - 1)
            ]
            yield format_markdown_table(
                "Opening a lesson for the first time on a server",
                ("Lesson", *range(1, len(times) + 1)),
                [("Time", *times)],
            )
