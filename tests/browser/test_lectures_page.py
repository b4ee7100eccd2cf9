"""These tests cover playing, editing, presenting and exporting lessons."""

import sys

import pytest

import bayes_core as bc
from bayes_ui import notebook
from bayes_ui.lessons.builtin_lessons import BUILTIN_LESSONS
from bayes_ui.lessons.step_frames import compute_step_frames
from tests.browser.page_assertions import assert_shows_scenario, read_scenario
from tests.harness import Server, Visitor

INJECTION_TEXT = "</script><img src=x.invalid> **a** $b$"
PLOTS_CSV = b"Trial\n\nrain;soil;yield\n" + b"".join(
    b"%d;%b;%d,%d\n" % (300 + 37 * i % 500, b"sand" if i % 2 else b"clay", 2 + 37 * i % 500 // 90, i % 10)
    for i in range(30)
)


def get_chart_markup(visitor):
    return [chart.inner_html() for chart in visitor.page.locator(".role-frame").all()]


def get_player_slider(visitor):
    return visitor.page.locator(".player input")


def get_frame_index(visitor):
    return int(get_player_slider(visitor).input_value())


def skip_prediction(visitor):
    """Dismiss the step's prediction prompt, if there is one, and pause playback."""
    if get_player_slider(visitor).is_disabled():
        visitor.click("Show what happens").click("Pause")
    return visitor


def fill_and_blur(visitor, name, text):
    visitor.get_control(name).fill(text)
    visitor.get_control(name).blur()
    return visitor.wait_until_idle()


@pytest.mark.parametrize("name", BUILTIN_LESSONS)
def test_lesson_animates_without_server_messages_and_opens_in_explore(open_app, name):
    visitor = skip_prediction(open_app(f"lectures?lesson={name}"))
    scenario = BUILTIN_LESSONS[name].build_scenario()
    step = scenario.lessons[0].steps[0]
    step_frames, markup_before = compute_step_frames(scenario, step), get_chart_markup(visitor)
    visitor.page.get_by_text("The formula").click()
    assert (step.text in visitor.text, visitor.wait_until_idle().get_overflow()) == (True, [0, 0])

    visitor.page.evaluate(
        "() => { window.sentMessageCount = 0; window.onSend = () => window.sentMessageCount++; }"
    )
    frame_index = get_frame_index(visitor.drag_slider(get_player_slider(visitor), 0.3, 0.7).wait_until_idle())
    assert (get_chart_markup(visitor) != markup_before, visitor.page.evaluate("window.sentMessageCount")) == (
        True,
        0,
    )
    assert all(" ".join(sentence.split()) in visitor.text for sentence in step_frames.captions[frame_index])

    visitor.release_mouse().click("Open in Explore")
    assert read_scenario(visitor) == step_frames.get_scenario(frame_index)
    assert_shows_scenario(visitor, step_frames.scenarios[frame_index])


def test_prediction_precedes_playback_and_page_keys_navigate_steps(open_app):
    visitor = open_app("lectures?lesson=robust")
    assert ("Predict: If the data" in visitor.text, "of the way" in visitor.text) == (True, False)
    visitor.page.keyboard.press("PageDown")
    visitor.page.wait_for_function("document.querySelector('.player input').value > 2")
    paused_index = get_frame_index(visitor.click("Pause"))
    assert (get_frame_index(visitor.click("Move forward")), "of the way" in visitor.text) == (
        paused_index + 1,
        True,
    )
    for _ in ("plays", "skips to the end", "turns"):
        visitor.page.keyboard.press("PageDown")
    assert "Predict: The expert grows" in visitor.wait_until_idle().reload().text
    visitor.page.keyboard.press("PageUp")
    assert "1 of 3" in visitor.wait_until_idle().text


def test_arrow_keys_control_lesson_regardless_of_focused_control(open_app):
    visitor = open_app("lectures?lesson=noise")
    for control in (
        visitor.get_control("lesson"),
        get_player_slider(visitor),
        visitor.get_control("own data"),
    ):
        index_before = get_frame_index(visitor)
        control.press("ArrowRight")
        assert (get_frame_index(visitor.wait_until_idle()), visitor.get_control("lesson").input_value()) == (
            index_before + 1,
            "noise",
        )
    visitor = open_app("?present=1")
    for key in ("ArrowRight", "PageDown"):
        effective_sample_size = float(visitor.get_control("worth").input_value())
        visitor.get_control("presented control" if key == "ArrowRight" else "worth slider").press(key)
        assert (
            float(visitor.wait_until_idle().get_control("worth").input_value()) > 1.2 * effective_sample_size
        )


def test_custom_lesson_on_uploaded_data_exports_and_plays_offline(open_app, browser, tmp_path):
    visitor = open_app("data")
    visitor.select_tab("Upload").upload("plots.csv", PLOTS_CSV)
    visitor.go_to_page("Lectures").select_option("lesson", "worth")
    assert "A sceptic thinks" in visitor.press("own data").text
    visitor.click("Edit a copy").type("lesson title", INJECTION_TEXT).press("add step")
    visitor.select_option("step view", "noise")
    fill_and_blur(visitor, "step text", f"{INJECTION_TEXT}\nagain")
    fill_and_blur(visitor, "step prediction", "Wider?").reload()
    visitor.select_option("step control", "rows").type("step low", 8).select_option("hold", "level")
    visitor.type("step held 0", 80)
    assert (f"{INJECTION_TEXT}\nagain" in visitor.text, visitor.get_overflow()) == (True, [0, 0])
    assert "It must rise" in visitor.type("step high", 3).text
    assert "30 rows seen" in visitor.click("Undo").text

    study = bc.load_scenario(visitor.click("Save and share").download("Scenario file, with"))
    first_step, second_step = study.lessons[0].steps
    assert (second_step.view, second_step.control, second_step.low, second_step.given) == (
        "noise",
        "rows",
        8,
        {"level": 80},
    )
    visitor.page.keyboard.press("Escape")
    assert "30 rows can be read" in visitor.click("Save as one file").page.locator("body").inner_text()
    (path := tmp_path / "lesson.html").write_bytes(visitor.download("Save the lesson"))

    student = Visitor(browser, None, viewport_size=(390, 844), offline=True)
    page = student.page
    page.goto(path.as_uri())
    page.wait_for_selector("html.ready")
    markup_before, step_frames = get_chart_markup(student), compute_step_frames(study, first_step)
    student.drag_slider(get_player_slider(student), 0.9).page.mouse.up()
    assert page.locator(".point").inner_text() == step_frames.captions[get_frame_index(student)][1]
    assert (get_chart_markup(student) != markup_before, page.locator("h1").inner_text()) == (
        True,
        INJECTION_TEXT,
    )
    page.get_by_text("Next step").click()
    page.wait_for_selector("html.ready .chart[aria-label='The noise'] svg")
    assert page.locator(".point").inner_text() == "Predict: Wider?"
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    assert (student.page_errors, student.request_urls) == ([], [path.as_uri()])
    student.context.close()


def test_pending_step_text_is_committed_to_its_original_step(open_app):
    visitor = open_app("lectures").press("new lesson").press("add step")
    for text, button in (("b", "Previous step"), ("a", "New lesson"), ("c", "Add a step"), ("d", "earlier")):
        visitor.get_control("step text").fill(text)
        visitor.click(button)

    def get_step_texts():
        return [[step.text for step in lesson.steps] for lesson in read_scenario(visitor).lessons]

    assert get_step_texts() == [["a", "b"], ["d", "c"]]
    visitor.press("remove step").select_option("lesson", "my-1").press("step down")
    assert get_step_texts() == [["b", "a"], ["c"]]
    assert "Yours" not in visitor.press("delete lesson").press("delete lesson").text


def test_slide_export_discloses_whether_it_contains_data_points(open_app):
    visitor = open_app().select_tab("Inclusion").click("Slide")
    assert "none of the data's points" in visitor.page.locator("body").inner_text()
    assert b"Inclusion probabilities" in visitor.download("Save this view")
    assert (
        "32 rows can be read"
        in visitor.select_option("slide view Inclusion", "fit").page.locator("body").inner_text()
    )


def test_short_link_opens_course_lesson_or_dataset(open_app, tmp_path):
    (tmp_path / "plots.csv").write_bytes(PLOTS_CSV)
    steps = [bc.Step(text="First"), bc.Step(text="Second", view="densities")]
    bc.save_scenario(bc.example("plants").replace(lessons=[bc.Lesson(steps=steps)]), tmp_path / "week1.json")
    command = [sys.executable, "-m", "bayes_ui.server.launcher", "--course", str(tmp_path)]
    with Server(command=command) as server:
        visitor = open_app("lectures?lesson=week1&step=2", server=server)
        assert ("Second" in visitor.text, "group[first]" in visitor.get_chart_texts()) == (True, True)
        assert "no lesson called 'week9'" in visitor.open(f"{server.url}lectures?lesson=week9").text
        visitor.go_to_page("Explore").type("level", 80).open(f"{server.url}?open=plots").type("level", 90)
        assert "plots.csv · 30 rows" in visitor.reload().text
        assert "Plant growth · 30 rows" in visitor.select_option("example", "course week1").text


def test_notebook_open_app_serves_scenario(open_app):
    scenario = bc.scenario_of(bc.Regression("yield ~ rain", bc.read_table(PLOTS_CSV)))
    app = notebook.open_app(scenario, browser=False)
    try:
        assert_shows_scenario(open_app(server=app), scenario)
    finally:
        app.stop()


@pytest.mark.parametrize("size", [(1024, 768), (1920, 1080)])
def test_presentation_mode_fits_viewport_and_handles_arrow_keys(open_app, size):
    visitor = open_app("lectures", viewport_size=size).click("Present")
    assert not visitor.page.locator("nav").is_visible()
    skip_prediction(visitor)
    visitor.page.get_by_text("The formula").click()
    for _ in BUILTIN_LESSONS:
        assert visitor.press("next").get_overflow() == [0, 0]
    assert (
        visitor.page.locator("[data-testid=stVegaLiteChart] text").first.bounding_box()["height"]
        > size[1] / 50
    )

    visitor = open_app("?present=1", viewport_size=size)
    visitor.page.keyboard.press("ArrowRight")
    assert read_scenario(visitor.wait_until_idle()).prior.effective_sample_size > 1
    assert_shows_scenario(visitor, read_scenario(visitor))
    assert visitor.get_overflow() == [0, 0]
    visitor.page.keyboard.press("Escape")
    assert visitor.wait_until_idle().page.locator("nav").is_visible()


def test_mobile_layout_has_no_horizontal_overflow_and_slider_accepts_taps(open_app):
    visitor = open_app(viewport_size=(390, 844), context_options={"has_touch": True, "is_mobile": True})
    visitor.get_control("guess 0 slider").tap(position={"x": 20, "y": 10})
    assert read_scenario(visitor.wait_until_idle()).guesses[0].value < 10
    for page in ("Data", "Elicit", "Models", "Predict", "Check", "Lectures"):
        assert visitor.go_to_page(page).get_overflow()[1] == 0


def test_shortcuts_lesson_shows_reference_script_values(open_app):
    visitor = open_app("lectures?lesson=shortcuts")
    for table_name, expected_number in (
        ("sd", "−83.918454"),
        ("shape", "10.769279"),
        ("precision", "14.25907"),
        ("fixed", "40.921265"),
        ("pounds", "−4.1582455"),
    ):
        while expected_number not in visitor.text:
            assert visitor.page.get_by_text("Next step").is_enabled(), table_name
            visitor.click("Next step")


def test_next_lesson_shows_no_stale_frames(open_app):
    visitor = skip_prediction(open_app("lectures"))
    visitor.drag_slider(visitor.page.locator(".player input"), 0.8).release_mouse().press("next")
    fresh_visitor = open_app("lectures?lesson=worth")
    assert sorted(visitor.get_chart_texts(1)) == sorted(fresh_visitor.get_chart_texts(1))
    for each_visitor in (visitor, fresh_visitor):
        each_visitor.drag_slider(each_visitor.page.locator(".player input"), 0.9).release_mouse()
    assert sorted(visitor.get_chart_texts(1)) == sorted(fresh_visitor.get_chart_texts(1))
    assert (
        visitor.page.locator(".role-mark > *").count() == fresh_visitor.page.locator(".role-mark > *").count()
    )


def test_open_in_explore_uses_current_frame_during_playback_and_after_step_back(open_app):
    visitor = open_app("lectures?lesson=flat")
    initial_index = get_frame_index(visitor)
    visitor.page.get_by_role("button", name="Play").click()
    visitor.wait_until(lambda: abs(get_frame_index(visitor) - initial_index) > 2)
    label = visitor.page.evaluate(
        "document.querySelector('[data-open-frame]').click(),"
        "document.querySelector('.player .label').textContent"
    )
    visitor.page.get_by_text("This is the lesson's scenario").wait_for()
    opened_scenario = read_scenario(visitor.wait_until_idle())
    assert (label, bool(opened_scenario.question)) == (
        f"Credible level {100 * opened_scenario.level:.4g}%",
        True,
    )

    visitor = open_app("lectures?lesson=robust").click("Show what happens").click("Pause")
    visitor.click("Next step").click("Previous step").click("Open in Explore")
    assert read_scenario(visitor).prior.effective_sample_size == pytest.approx(1.6)


def test_opening_custom_lesson_frame_preserves_original_prior(open_app):
    study = bc.example("births").replace(lessons=[bc.Lesson(steps=[bc.Step(control="guess 1", start=3000)])])
    visitor = open_app(f"lectures?s={bc.to_link(study)}").click("Open in Explore")
    assert read_scenario(visitor).guesses[1].value == 3000
    visitor.reload().go_to_page("Lectures").press("resume lesson")
    assert read_scenario(visitor).replace(set_aside=()) == study
