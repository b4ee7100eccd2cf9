"""These tests cover the controls and charts of the Explore page."""

import sys

import pytest
from playwright.sync_api import expect

import bayes_core as bc
from tests.browser.page_assertions import assert_shows_results, assert_shows_scenario, read_scenario
from tests.harness import Server

CARS = bc.example("mtcars")


def test_drag_updates_both_charts_and_commits_final_value(open_app):
    visitor = open_app()
    history_length = visitor.page.evaluate("history.length")
    ticks = visitor.get_chart_texts("Coefficients")[:8]
    visitor.drag_slider(visitor.get_control("guess 1 slider"), 0.9, 0.1, 0.8, 0.3, 0.95).wait_until_idle()
    dragged_scenario = CARS.with_guess(1, value=float(visitor.get_control("guess 1 slider").input_value()))
    assert dragged_scenario.guesses[1].value > 40
    assert_shows_scenario(visitor, dragged_scenario)
    assert visitor.get_chart_texts("Coefficients")[:8] == ticks
    assert read_scenario(visitor.release_mouse()) == dragged_scenario
    assert visitor.page.evaluate("history.length") == history_length
    assert_shows_scenario(visitor.click("Undo"), CARS)
    assert_shows_scenario(visitor.click("Redo"), dragged_scenario)
    assert read_scenario(visitor.click("Reset")) == CARS


@pytest.mark.parametrize(
    ("name", "build_prior"),
    [
        ("worth", lambda value: CARS.prior.replace(d=4 / value)),
        ("d 2", lambda value: CARS.prior.replace(d=[4, 4, value, 4])),
        ("a", lambda value: CARS.prior.replace(a=value)),
        ("b", lambda value: CARS.prior.replace(b=value)),
    ],
)
def test_slider_responds_to_mouse_and_keyboard(open_app, name, build_prior):
    visitor = open_app()
    slider = visitor.get_control(f"{name} slider")
    visitor.drag_slider(slider, 0.2, 0.8).release_mouse()
    dragged_value = float(visitor.get_control(name).input_value())
    for _ in range(3):
        slider.press("ArrowLeft")
    stepped_value = float(visitor.wait_until_idle().get_control(name).input_value())
    assert stepped_value == pytest.approx(
        dragged_value * 10 ** (-3 * float(slider.get_attribute("step"))), rel=0.02
    )
    assert_shows_results(
        visitor,
        bc.fit(CARS.data, build_prior(stepped_value)),
        bc.compare(CARS.data, build_prior(stepped_value)),
    )


def test_guess_table_edits_update_scenario_and_results(open_app):
    visitor = open_app().type("case 0 2", 2.4).press("remove 3").press("add")
    expect(visitor.page.get_by_text("Left out until it has a value for mpg")).to_be_in_viewport()
    assert "models use the g-prior" in visitor.text
    visitor.type("guess 3", 123.456).type("level", 80)
    scenario = read_scenario(visitor)
    assert (scenario.guesses[0].case["wt"], scenario.guesses[3].value, scenario.level) == (2.4, 123.456, 0.8)
    assert float(visitor.get_control("guess 3 slider").get_attribute("max")) >= 123.456
    assert_shows_scenario(visitor, scenario)
    assert_shows_scenario(visitor.press("use 1"), scenario.with_guess(1, active=False))
    assert_shows_results(visitor.press("flat"), bc.fit(CARS.data), bc.compare(CARS.data), 0.8)


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("d 1", "-2", "must be positive"),
        ("d 1", "", "d is empty"),
        ("a", "-1", "cannot be negative"),
        ("b", "0", "Only one of a and b"),
    ],
)
def test_invalid_input_persists_with_error_and_last_valid_result(open_app, name, value, message):
    visitor = open_app().type(name, value).go_to_page("Models").go_to_page("Explore")
    assert visitor.get_control(name).input_value() == value
    assert message in visitor.page.locator(".problem:not(:empty)").inner_text()
    assert "Showing the last good result" in visitor.text
    assert_shows_scenario(visitor, CARS)


def test_case_in_wrong_units_triggers_warning(open_app):
    assert "1,000 times too large" in open_app().type("case 0 2", 2000).text


def test_densities_inclusion_and_numbers_tabs_show_results(open_app):
    visitor = open_app()
    assert "Noise σ²" in visitor.select_tab("Densities").get_chart_texts()
    assert "99.1%" in visitor.select_tab("Inclusion").get_chart_texts()
    assert "−4.158" in visitor.select_tab("Numbers").text
    assert b"wt,-4.158245" in visitor.download("CSV")


def test_large_model_space_is_reweighted_during_drag_and_exact_on_release(open_app):
    scenario = bc.example("diabetes").replace(formula="progression ~ . + bmi:(. - sex)", informative=True)
    cases = bc.suggest_cases(scenario.data).to_dict("records")
    scenario = scenario.replace(guesses=[bc.Guess(case=case, value=150) for case in cases])
    # A 60-second limit ensures that the frames are computed even on a slow machine.
    server_script = (
        "from bayes_ui.server import launcher; from bayes_ui.session import frame_registry; "
        "frame_registry._MAX_UNBATCHED_SECONDS = 60; launcher.main()"
    )
    with Server(command=[sys.executable, "-c", server_script]) as long_timeout_server:
        visitor = open_app(
            f"?s={bc.to_link(scenario.with_models(heredity=False))}", server=long_timeout_server
        )
        interval_texts, model_texts = visitor.get_chart_texts(1), visitor.get_chart_texts(2)
        visitor.drag_slider(visitor.get_control("worth slider"), 0.7).wait_until_idle()
        assert (visitor.get_chart_texts(1) != interval_texts, visitor.get_chart_texts(2) != model_texts) == (
            True,
            True,
        )
        assert "Until you let go, reweighted" in visitor.text
        assert_shows_scenario(visitor.release_mouse(), read_scenario(visitor))


def test_pending_input_is_committed_on_page_navigation(open_app):
    visitor = open_app()
    visitor.get_control("guess 0").fill("31")
    assert read_scenario(visitor.go_to_page("Models")) == CARS.with_guess(0, value=31)


def test_keyboard_reaches_every_control_and_focus_survives_rerun(open_app):
    visitor, focused_names = open_app(), set()
    for _ in range(90):
        visitor.page.keyboard.press("Tab")
        focused_names.add(
            visitor.page.evaluate("document.activeElement.name || document.activeElement.innerText")
        )
    names = visitor.page.locator(".panel :is(input, select, button)").evaluate_all(
        "(controls) => controls.map((control) => control.name)"
    )
    assert focused_names >= {*names, "Lectures", "Picture"}
    visitor.get_control("add").press("Enter")
    assert visitor.wait_until_idle().page.evaluate("document.activeElement.name") == "add"
