"""`worst_cases` times the slowest workloads, in the Python API and in the browser."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import bayes_core as bc
from benchmarks.utils import format_duration, format_markdown_table, measure_seconds
from benchmarks.worst_case_workloads import SCENARIOS
from tests.harness import ROOT, Server, launch_chromium

_CHART_SELECTOR = "[data-testid=stVegaLiteChart] svg >> visible=true"
_API_BENCHMARKS = {
    "wide-noise": "`compare`, 100 columns on 60 rows, no effect",
    "wide-three": "The same, 3 effects",
    "wide-ten": "The same, 10 effects, mean of 4 seeds",
    "check-20": "`sensitivity` to g, 20 terms",
    "check-23": "The same, 23 terms",
    "own-20": "`sensitivity` to the guesses' weight, 20 terms",
    "own-23": "The same, 23 terms",
    "many-cases": "Averaged `predict`, 100,000 cases, 4 terms",
    "200-cases": "The same, 200 cases, 15 terms, Zellner–Siow",
    "memory": "`predict`, 999,000 cases by 100 columns (memory beyond the result)",
    "diabetes": "The sampler, 64 diabetes terms",
}


def _measure_api(name):
    """Run the workload `name` in a new process with one BLAS thread, and return its seconds and remark."""
    command = [sys.executable, "-m", "benchmarks.worst_case_workloads", name]
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    output = subprocess.check_output(command, cwd=ROOT, text=True, env=environment)
    seconds, _, remark = output.strip().partition(" ")
    return float(seconds), remark


def _go_to_page(page, name):
    page.locator(".st-key-navigation a").filter(has_text=name).click()


def _load_models_page(page):
    _go_to_page(page, "Models")
    completion_marker = page.get_by_text("Sampled from").or_(page.get_by_role("button", name="Try again"))
    completion_marker.wait_for()
    return "not converged" if "again" in completion_marker.inner_text() else ""


def _load_check_page(page):
    interval_seconds = measure_seconds(
        lambda: (_go_to_page(page, "Check"), page.get_by_text("Each coefficient's interval").wait_for()), 1
    )
    page.get_by_text("Inclusion probabilities, for").wait_for()
    page.locator(_CHART_SELECTOR).nth(1).wait_for()
    return f"intervals in {format_duration(interval_seconds)}"


def _load_predict_page(page):
    _go_to_page(page, "Predict")
    page.get_by_text("averaged over models.").wait_for()
    page.locator(_CHART_SELECTOR).first.wait_for()


def _download_zip(page):
    page.get_by_role("button", name="Save and share").click()
    with page.expect_download() as download_info:
        page.get_by_role("button", name="All of it").click()
    download_info.value.path()


_BROWSER_BENCHMARKS = {
    "wide-noise": ("Models page, 100 columns on 60 rows, no effect", _load_models_page),
    "wide-ten": ("The same, 10 effects, one seed", _load_models_page),
    "check-20": ("Check page, g, 20 terms", _load_check_page),
    "check-23": ("The same, 23 terms", _load_check_page),
    "own-20": ("Check page, the guesses' weight, 20 terms", _load_check_page),
    "own-23": ("The same, 23 terms", _load_check_page),
    "200-cases": ("Predict page, 200 averaged cases", _load_predict_page),
    "zip": ("Zip export, with a factor of 400 levels", _download_zip),
}


def _measure_in_browser(browser, scenario_path, action):
    with Server(BAYES_LAB_OPEN=str(scenario_path)) as server, browser.new_page() as page:
        page.set_default_timeout(400_000)
        page.goto(server.url + "data")
        page.get_by_role("tab", name="Plots").click()
        page.locator(_CHART_SELECTOR).first.wait_for()
        page.wait_for_timeout(4000)  # The server finishes its start-up work before the timing begins.
        remarks = []
        return measure_seconds(lambda: remarks.append(action(page)), 1), remarks[0]


def _format_row(title, seconds, remark):
    duration = format_duration(seconds)
    return title, f"{duration} ({remark})" if remark else duration


def run():
    """Yield the tables of worst-case times in the Python API and in the browser."""
    header = "Workload", "Time"
    rows = [_format_row(title, *_measure_api(name)) for name, title in _API_BENCHMARKS.items()]
    yield format_markdown_table("Worst cases in the Python API", header, rows)

    rows = []
    with tempfile.TemporaryDirectory() as directory, launch_chromium() as browser:
        scenario_path = Path(directory) / "scenario.json"
        for name, (title, action) in _BROWSER_BENCHMARKS.items():
            bc.save_scenario(SCENARIOS[name](), scenario_path)
            rows.append(_format_row(title, *_measure_in_browser(browser, scenario_path, action)))
    yield format_markdown_table("Worst cases in the browser", header, rows)
