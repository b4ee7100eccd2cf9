"""These tests cover the settings, tabs and background searches of the Models page."""

import sys

import psutil

import bayes_core as bc
from bayes_core.formatting import format_percent
from tests.browser.page_assertions import assert_shows_scenario
from tests.harness import Server

CARS = bc.example("mtcars")


def assert_shows_probabilities(visitor, comparison):
    assert {format_percent(probability) for _, probability in comparison.rank_models(8)} <= set(
        visitor.get_chart_texts(0)
    )
    assert set(map(format_percent, comparison.inclusion)) <= set(visitor.get_chart_texts(1))


def test_model_settings_are_passed_to_compare(open_app):
    visitor = open_app("models")
    assert_shows_probabilities(visitor, CARS.compare())
    assert_shows_probabilities(
        visitor.select_option("prior", "hyper-g").select_option("always", "disp"),
        bc.compare(CARS.data, bc.HyperG(), always=["disp"]),
    )
    visitor.press("always disp").select_option("prior", "g")
    visitor.select_option("model prior", "bernoulli").type("inclusion", 0.2)
    visitor.drag_slider(visitor.get_control("g slider"), 0.6).wait_until_idle()
    g = float(visitor.get_control("g").input_value())
    assert_shows_probabilities(visitor, bc.compare(CARS.data, bc.GPrior(g), model_prior=0.2))
    visitor.release_mouse().select_option("draft", "hp").press("list")
    visitor.select_option("draft", "disp").press("list")
    assert_shows_probabilities(visitor, bc.compare(CARS.data, bc.GPrior(g), among=[["hp"], ["disp"]]))


def test_every_tab_renders_after_gibbs_sampling(open_app):
    visitor = open_app("models").select_option("method", "gibbs")
    visitor.page.get_by_text("Monte Carlo error").wait_for()
    for tab, text in (
        ("Map", "−"),
        ("Averaged coefficients", "Intercept"),
        ("Size", "Probability"),
        ("Sampler", "wt"),
    ):
        assert text in visitor.select_tab(tab).get_chart_texts()
    assert "Bayes factor" in visitor.select_tab("Numbers").text


def test_long_search_shows_progress_is_nonblocking_and_is_cancellable(open_app, server):
    terms = bc.example("diabetes64").data.design.term_names[:34]
    scenario = (
        bc.example("diabetes64")
        .replace(formula="progression ~ " + " + ".join(terms))
        .with_models(method="enumerate")
    )
    search_visitor = open_app()
    search_visitor.page.goto(f"{server.url}models?s={bc.to_link(scenario)}")
    search_visitor.page.get_by_test_id("stProgress").wait_for()
    assert_shows_scenario(open_app().type("guess 0", 30), CARS.with_guess(0, value=30))
    search_visitor.click("Cancel").page.get_by_test_id("stProgress").wait_for(state="detached")
    assert "was cancelled" in search_visitor.wait_until_idle().text

    with Server(command=[sys.executable, "-m", "bayes_ui.server.launcher"]) as launcher_server:
        # A page that is still importing its modules would report the server's shutdown as a script error.
        search_visitor.page.goto(
            f"{launcher_server.url}models?s={bc.to_link(scenario)}", wait_until="networkidle"
        )
        search_visitor.page.locator(".panel").first.wait_for()
        search_visitor.page.get_by_test_id("stProgress").wait_for()
        children = psutil.Process(launcher_server.process.pid).children(recursive=True)
        # A worker sets its niceness to 19 when it starts.
        while not any(child.nice() == 19 for child in children):
            search_visitor.page.get_by_test_id("stProgress").wait_for()
            children = psutil.Process(launcher_server.process.pid).children(recursive=True)
    _, alive = psutil.wait_procs(children, timeout=5)
    assert launcher_server.process.returncode == 0
    assert [child for child in alive if child.status() != psutil.STATUS_ZOMBIE] == []
