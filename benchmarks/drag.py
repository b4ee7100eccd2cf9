"""`drag` measures chart redraws while a pointer drags a control in headless Chromium."""

import math
import statistics
import sys
import tempfile
import time
from contextlib import contextmanager

import psutil

import bayes_core as bc
from bayes_core.elicitation import suggested_comparisons
from bayes_core.interactive.partial_residual_plot import PartialResidualPlot
from bayes_core.interactive.scenario_batch import ScenarioBatch
from benchmarks.utils import add_expert_pool, add_prior, format_markdown_table, simulate_table
from tests.harness import ROOT, Server, Visitor, launch_chromium
from tests.latency_proxy import run_latency_proxy

SWEEP_SECONDS = 4
DRAG_COUNT = 12

# A redraw is a painted frame in which one of the first `chartCount` charts changed. `probe.ready` is the time
# at which the last JSON response was parsed.
REDRAW_PROBE_SCRIPT = """(chartCount) => {
  const probe = (window.probe = { frames: [], entered: 0, ready: 0 });
  let frame;
  window.observer?.disconnect();
  window.observer = new MutationObserver((changes) => {
    const selector = "[data-testid=stVegaLiteChart], .chart";
    const charts = [...document.querySelectorAll(selector)].slice(0, chartCount);
    if (!changes.some((change) => charts.some((chart) => chart.contains(change.target)))) return;
    // The timeline's time is constant within a painted frame.
    if (frame !== (frame = document.timeline.currentTime)) probe.frames.push(performance.now());
  });
  const options = { subtree: true, childList: true, attributes: true, characterData: true };
  window.observer.observe(document.body, options);
  onpointerover = () => (probe.entered = performance.now());
  const parse = (window.parse ??= Response.prototype.json);
  Response.prototype.json = function () {
    return parse.call(this).finally(() => setTimeout(() => (probe.ready = performance.now())));
  };
}"""


@contextmanager
def run_baseline_server():
    """Serve `plain_page.py` from a temporary directory, so that the app's settings do not apply."""
    with tempfile.TemporaryDirectory() as directory:
        command = [sys.executable, "-m", "streamlit", "run", str(ROOT / "benchmarks" / "plain_page.py")]
        flags = "--browser.gatherUsageStats", "false", "--server.address", "127.0.0.1"
        with Server(*flags, command=command, cwd=directory) as server:
            yield server


def _get_cpu_seconds(server):
    return sum(psutil.Process(server.process.pid).cpu_times()[:2])


def make_pointer_path(control):
    """Return a function from a drag's progress, 0 to 1, to the pointer's coordinates.

    The path is vertical if `control` is a handle in the plot, and horizontal if it is a slider.
    """
    box = control.bounding_box()
    x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    if control.evaluate("e => e.matches('.handle-cell')"):
        plot = control.page.locator(".surface-cell").bounding_box()
        return lambda fraction: (x, y + min(plot["y"] + plot["height"] - y, 150) * fraction)
    return lambda fraction: (box["x"] + box["width"] * (0.15 + 0.7 * fraction), y)


def sweep_pointer(visitor, pointer_path, period_seconds):
    """Move the pressed pointer back and forth along `pointer_path`, and return the redraws per second."""
    visitor.page.evaluate("probe.frames = []")
    start = time.perf_counter()
    while (elapsed := time.perf_counter() - start) < SWEEP_SECONDS:
        visitor.page.mouse.move(*pointer_path(1 - abs(2 * math.modf(elapsed / period_seconds)[0] - 1)))
    return len(visitor.page.evaluate("probe.frames")) / SWEEP_SECONDS


def _measure_hover_latency(visitor, pointer_path):
    """Return the milliseconds from hovering over a control until its frames are parsed."""
    page = visitor.page
    page.mouse.move(2, 2)
    page.evaluate("probe.ready = 0")
    page.mouse.move(*pointer_path(0))
    page.wait_for_function("probe.ready", polling=50)
    return page.evaluate("probe.ready - probe.entered")


def measure_redraw_rate(visitor, control, chart_count=1, period_seconds=1.5):
    """Return the redraws per second while `control` is dragged, after a hover of 200 ms."""
    visitor.page.evaluate(REDRAW_PROBE_SCRIPT, chart_count)
    pointer_path = make_pointer_path(control)
    visitor.page.mouse.move(*pointer_path(0))
    visitor.page.wait_for_timeout(200)
    visitor.page.mouse.down()
    redraw_rate = sweep_pointer(visitor, pointer_path, period_seconds)
    visitor.release_mouse()
    return redraw_rate


def measure_drag_cost(visitor, server, control):
    """Return the median latency from hover to frames and the mean server CPU time per drag, in ms."""
    visitor.page.evaluate(REDRAW_PROBE_SCRIPT, 1)
    latencies = []
    cpu_before = _get_cpu_seconds(server)
    for drag_index in range(DRAG_COUNT):
        pointer_path = make_pointer_path(control)
        latencies.append(_measure_hover_latency(visitor, pointer_path))
        visitor.page.mouse.down()
        x, y = pointer_path(0.2 + drag_index / 20)
        start_x, start_y = pointer_path(0)
        if x == start_x:  # A handle moves up and down alternately, so that it stays within the plot.
            y = start_y + (15 if drag_index % 2 else -15)
        visitor.page.mouse.move(x, y, steps=8)
        visitor.page.mouse.up()
        # A pointer left over the control would prefetch the next drag's frames.
        visitor.page.mouse.move(2, 2)
        visitor.wait_until_idle()
    return statistics.median(latencies), 1000 * (_get_cpu_seconds(server) - cpu_before) / DRAG_COUNT


def _measure_baseline(browser):
    with run_baseline_server() as server:
        visitor = Visitor(browser, None)
        page = visitor.page
        page.goto(server.url)
        page.wait_for_selector("[data-testid=stVegaLiteChart] svg")
        visitor.wait_until_idle().page.evaluate(REDRAW_PROBE_SCRIPT, 2)
        box = page.get_by_test_id("stSlider").first.bounding_box()

        def get_pointer_position(fraction):
            return box["x"] + box["width"] * (0.54 - 0.4 * fraction), box["y"] + box["height"] * 0.68

        page.mouse.move(*get_pointer_position(0))
        page.mouse.down()
        redraw_rate = sweep_pointer(visitor, get_pointer_position, 1.5)
        visitor.release_mouse()
        cpu_before = _get_cpu_seconds(server)
        for drag_index in range(DRAG_COUNT):
            page.mouse.down()
            page.mouse.move(*get_pointer_position(0.2 + drag_index / 20), steps=3)
            visitor.release_mouse()
        cpu_ms = 1000 * (_get_cpu_seconds(server) - cpu_before) / DRAG_COUNT
        visitor.context.close()
    return "A plain Streamlit slider", f"{redraw_rate:.0f}", "", "", f"{cpu_ms:.0f}"


_EXPLORE_CONTROLS = {
    "guess 1 slider": "a guess's slider",
    "handle 1": "a guess in the picture",
    "low end 1": "its whisker",
    "d 1 slider": "its d",
    "worth slider": "all weights",
    "b slider": "b",
}
_QUESTION_CONTROLS = {"worth slider": "all weights", "handle 1": "a slope in the picture"}
_OTHER_SLIDERS = (
    ("births", "", "Densities", "guess 1"),
    ("births, with a question", "elicit", "How many rows?", "guess 1"),
    ("births, with a pool", "elicit", "How many rows?", "guess 1"),
    ("births, with a pool", "elicit", "Experts", "expert weight 1"),
    ("births, with a pool", "", "Picture", "guess 1"),
    ("births, with a pool", "", "Picture", "robust"),
    ("births", "models", "Models and terms", "worth"),
    ("births", "models", "Averaged coefficients", "worth"),
    ("births", "predict", "Cases", "level"),
    ("births", "predict", "Effects", "level"),
    ("births", "check", "Sensitivity", "worth"),
    ("crime", "models", "Models and terms", "g"),
    ("crime, with 16 guesses", "", "Picture", "worth"),
)


def _add_question(scenario):
    """Return `scenario` with a leading question about a slope, and a second guess about that slope."""
    case, baseline = suggested_comparisons.make_default_comparison(
        scenario.data, PartialResidualPlot(ScenarioBatch([scenario])).x_predictor
    )
    slope = scenario.fit().difference([case], [baseline])["estimate"].item()
    guesses = [
        scenario.guesses[0],
        bc.Guess(case=case, baseline=baseline, value=slope),
        *scenario.guesses[1:],
    ]
    return scenario.replace(guesses=guesses).with_question(bc.Question(case=case, baseline=baseline))


def _measure_explore_controls(browser, server, title, controls=_EXPLORE_CONTROLS):
    with run_latency_proxy(server, 0.1) as proxy_url:
        for name, label in controls.items():
            visitor = Visitor(browser, proxy_url)
            delayed_rate = measure_redraw_rate(visitor, visitor.get_control(name))
            visitor.context.close()

            visitor = Visitor(browser, server.url)
            direct_rate = measure_redraw_rate(visitor, visitor.get_control(name))
            costs = measure_drag_cost(visitor.click("Undo"), server, visitor.get_control(name))
            visitor.context.close()
            yield f"{title}: {label}", *(f"{value:.0f}" for value in (direct_rate, delayed_rate, *costs))


def _measure_other_sliders(browser, server):
    for example, page, tab, name in _OTHER_SLIDERS:
        title, _, variant = example.partition(", with ")
        transforms = {
            "16 guesses": add_prior,
            "a question": _add_question,
            "a pool": lambda scenario: add_expert_pool(_add_question(scenario)),
        }
        link = bc.to_link(transforms[variant](bc.example(title)) if variant else bc.example(title))
        visitor = Visitor(browser, f"{server.url}{page}?s={link}").select_tab(tab)
        slider = visitor.get_control(f"{name} slider")
        latency_ms, cpu_ms = measure_drag_cost(visitor, server, slider)
        cells = (f"{value:.0f}" for value in (measure_redraw_rate(visitor, slider), latency_ms, cpu_ms))
        yield f"{page.title() or 'Explore'}, {tab}: {name.rstrip(' 1')} ({example})", *cells
        visitor.context.close()


def run():
    """Yield the tables of redraw rates and costs, for Explore's controls and for other sliders."""
    cost_headers = "Hover to frames, ms", "Server CPU per drag, ms"
    with launch_chromium() as browser, tempfile.TemporaryDirectory() as directory:
        rows = [_measure_baseline(browser)]
        large_scenario = bc.Scenario(
            source=bc.Source.of(simulate_table(100_000, 8).round(4)), formula="y ~ ."
        )
        bc.save_scenario(add_prior(large_scenario), path := f"{directory}/own.json")
        for title, environment in (("Births", {}), ("100,000 rows, 8 terms", {"BAYES_LAB_OPEN": path})):
            with Server(**environment) as server:
                rows += _measure_explore_controls(browser, server, title)
        for title, scenario in (
            ("Births", bc.example("births")),
            ("100,000 rows", add_prior(large_scenario)),
        ):
            bc.save_scenario(_add_question(scenario), path)
            with Server(BAYES_LAB_OPEN=path) as server:
                rows += _measure_explore_controls(
                    browser, server, f"{title}, with a question", _QUESTION_CONTROLS
                )
        yield format_markdown_table(
            "Dragging on Explore",
            ("Control", "Redraws per second", "With a 100 ms round trip", *cost_headers),
            rows,
        )
        with Server() as server:
            yield format_markdown_table(
                "Other sliders",
                ("Slider", "Redraws per second", *cost_headers),
                list(_measure_other_sliders(browser, server)),
            )
