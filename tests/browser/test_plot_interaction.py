"""These tests cover the start page, and drags that are rendered from precomputed frames."""

import math

import pytest

import bayes_core as bc
from bayes_core.formatting import format_interval
from tests.browser.page_assertions import assert_shows_scenario, read_scenario
from tests.harness import Server

BIRTHS = bc.example("births")
BIRTHS_QUERY = f"?s={bc.to_link(BIRTHS)}"
COUNT_MESSAGES_SCRIPT = (
    "() => { window.sentMessageCount = 0; window.onSend = () => window.sentMessageCount++; }"
)


def get_centre(control):
    box = control.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def drag_handle(visitor, name, pixels):
    """Drag the handle `name` up by `pixels`, without releasing the mouse."""
    x, y = get_centre(visitor.get_control(name))
    visitor.page.mouse.move(x, y)
    visitor.page.mouse.down()
    visitor.page.mouse.move(x, y - pixels, steps=5)
    return visitor


def get_input_number(visitor, name):
    return float(visitor.get_control(name).input_value())


def get_mark_boxes(visitor):
    """Return the bounding box of every chart mark of nonzero size."""
    return visitor.page.evaluate(
        """() => [...document.querySelectorAll(".role-mark > *")].map((mark) => mark.getBoundingClientRect())
          .filter((box) => box.width + box.height).map((box) => [box.x, box.y, box.width, box.height])"""
    )


def test_start_page_shows_introduction_and_fits_viewport(open_app):
    with Server(BAYES_LAB_OPEN="") as server:
        visitor = open_app(server=server)
        assert_shows_scenario(visitor, BIRTHS)
        assert visitor.get_overflow() == [0, 0]
        assert all(
            fragment in visitor.text for fragment in ("Bayes Lab", "An illustrative prior", "Drag a guess")
        )
        assert {"boy", "girl", "weight (grams)"} <= set(visitor.get_chart_texts())
        assert read_scenario(visitor.select_option("example", "mtcars")) == bc.example("mtcars")
        assert visitor.get_overflow() == [0, 0]
        controls = visitor.page.locator(".panel .cell:is([name], :has([name]))")
        assert (
            controls.evaluate_all(
                "(cells) => cells.filter((cell) => !cell.title).map((cell) => cell.innerText)"
            )
            == []
        )
        assert visitor.click("Use my own data").page.locator("input[type=file]").count() == 1


def test_guess_drag_sends_no_messages_and_commits_one_undo_step(open_app):
    visitor = open_app(BIRTHS_QUERY)
    visitor.page.evaluate(COUNT_MESSAGES_SCRIPT)
    dragged_scenario = BIRTHS.with_guess(
        0, value=get_input_number(drag_handle(visitor, "handle 0", 40).wait_until_idle(), "guess 0")
    )
    assert (
        3000 < dragged_scenario.guesses[0].value < 3200,
        visitor.page.evaluate("window.sentMessageCount"),
    ) == (
        True,
        0,
    )
    assert_shows_scenario(visitor, dragged_scenario)
    lower, upper = dragged_scenario.fit().predict([{"weeks": 38, "sex": "boy"}]).iloc[0][["lower", "upper"]]
    assert format_interval(lower, upper) in visitor.text
    coordinates = get_centre(visitor.get_control("handle 0"))
    assert read_scenario(visitor.release_mouse()) == dragged_scenario
    assert get_centre(visitor.get_control("handle 0")) == pytest.approx(coordinates, abs=3)
    assert_shows_scenario(visitor.click("Undo"), BIRTHS)
    assert visitor.page.get_by_role("button", name="Undo").is_disabled()


def test_whisker_drag_sets_d_and_updates_effective_sample_size(open_app):
    visitor = drag_handle(open_app(BIRTHS_QUERY), "low end 1", -40).wait_until_idle()
    d = get_input_number(visitor, "d 1")
    assert (d > 0.5, get_input_number(visitor, "worth")) == (True, pytest.approx(8 + 1 / d, abs=0.01))
    assert read_scenario(visitor.release_mouse()) == BIRTHS.with_guess(1, d=d)


def test_plot_click_adds_guess_at_pointer_and_survives_reload(open_app):
    visitor = open_app(BIRTHS_QUERY)
    box = visitor.get_control("new guess").bounding_box()
    coordinates = box["x"] + 0.605 * box["width"], box["y"] + 0.3 * box["height"]
    visitor.page.mouse.click(*coordinates)
    assert get_centre(visitor.wait_until_idle().get_control("handle 3")) == pytest.approx(coordinates, abs=8)
    scenario = read_scenario(visitor.reload())
    assert scenario.guesses[3].case == {"weeks": 36, "sex": "girl"}
    assert_shows_scenario(visitor, scenario)


def test_held_predictor_values_apply_to_plot_and_report(open_app):
    visitor = open_app().select_option("along", "wt").type("held 1", 200)
    assert "partial residuals" in visitor.text
    assert "hp = 200" in visitor.text
    assert read_scenario(visitor).picture == bc.PictureSettings(along="wt", held={"hp": 200})
    assert "hp = 200" in visitor.click("Save and share").download("Report").decode()


def test_drag_tracks_pointer_before_frames_arrive_and_ignores_stale_frames(open_app):
    visitor, delayed_requests = open_app(BIRTHS_QUERY), []
    visitor.page.route("**/frames/**", lambda route: delayed_requests.append((route, route.fetch())))

    def get_request_count():
        return visitor.page.evaluate("activityMonitor.getRequestCount()")

    def wait_until_requests_are_held():
        visitor.wait_until_idle(held_request_count=math.inf)
        visitor.wait_until(lambda: len(delayed_requests) == get_request_count())

    def fulfill_request(route, response):
        request_count = get_request_count()
        route.fulfill(response=response)
        visitor.wait_until_idle(held_request_count=request_count - 1)

    texts_before = visitor.get_chart_texts("Coefficients")
    _, start_y = get_centre(visitor.get_control("handle 0"))
    drag_handle(visitor, "handle 0", 40)
    wait_until_requests_are_held()
    assert get_centre(visitor.get_control("handle 0"))[1] == pytest.approx(start_y - 40, abs=1)
    assert visitor.get_chart_texts("Coefficients") == texts_before
    visitor.page.mouse.up()
    visitor.page.wait_for_function("!document.querySelector('.unsent, .inviting')")
    wait_until_requests_are_held()
    dragged_scenario = read_scenario(visitor)
    assert dragged_scenario.guesses[0].value > 3000

    drag_handle(visitor, "handle 0", -80)
    wait_until_requests_are_held()
    (old_route, old_frames), *_, (new_route, new_frames) = delayed_requests
    fulfill_request(old_route, old_frames)
    assert_shows_scenario(visitor, dragged_scenario)
    fulfill_request(new_route, new_frames)
    assert_shows_scenario(visitor, dragged_scenario.with_guess(0, value=get_input_number(visitor, "guess 0")))
    assert get_input_number(visitor, "guess 0") < 2900
    visitor.page.unroute_all(behavior="ignoreErrors")


def test_drag_back_to_initial_value_restores_marks_and_text(open_app):
    visitor = open_app(BIRTHS_QUERY)
    boxes_before = get_mark_boxes(visitor)
    text = visitor.text
    slider = visitor.get_control("level slider")
    slider.focus()
    visitor.wait_until_idle().page.keyboard.down("ArrowLeft")
    assert get_mark_boxes(visitor.wait_until_idle()) != boxes_before
    visitor.page.keyboard.down("ArrowRight")
    visitor.page.keyboard.up("ArrowRight")
    assert (get_mark_boxes(visitor.wait_until_idle()), visitor.text) == (boxes_before, text)


@pytest.mark.parametrize(
    ("page", "tab", "name"),
    [
        ("", "Numbers", "worth"),
        ("", "Inclusion", "d 0"),
        ("models", "Map", "worth"),
        ("models", "Size", "worth"),
        ("models", "Numbers", "worth"),
        ("predict", "Cases", "threshold"),
        ("predict", "Table", "level"),
        ("predict", "Effects", "level"),
        ("check", "Sensitivity", "worth"),
    ],
)
def test_text_during_drag_matches_text_after_release(open_app, page, tab, name):
    def get_sentences():
        return visitor.page.locator("[data-part]:not(.waits)").all_inner_texts()

    visitor = open_app(page + BIRTHS_QUERY).select_tab(tab)
    before = get_sentences(), get_mark_boxes(visitor)
    visitor.drag_slider(visitor.get_control(f"{name} slider"), 0.35).wait_until_idle()
    sentences_during_drag = get_sentences()
    assert (sentences_during_drag, get_mark_boxes(visitor)) != before
    visitor.release_mouse()
    assert set(sentences_during_drag) <= set(get_sentences())


def test_outputs_without_frames_are_marked_pending_during_drag(open_app):
    visitor = open_app(f"models?s={bc.to_link(BIRTHS.with_models(method='gibbs'))}").select_tab("Sampler")
    visitor.drag_slider(visitor.get_control("worth slider"), 0.3).wait_until_idle()
    assert visitor.page.locator(".waits").count() >= 2
    assert visitor.release_mouse().page.locator(".waits").count() == 0


FIND_COVERED_TEXT_SCRIPT = """() => {
  const toolbars = [...document.querySelectorAll("[data-testid=stElementToolbar] button")]
    .filter((button) => button.checkVisibility({ opacityProperty: true }));
  if (!toolbars.length) return ["no toolbar"];
  const overlaps = (a, b) => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
  return [...document.querySelectorAll(".caption, svg text")].filter((text) => {
    const range = document.createRange();
    range.selectNodeContents(text);
    const boxes = toolbars.map((button) => button.getBoundingClientRect());
    return [...range.getClientRects()].some((textBox) => boxes.some((box) => overlaps(textBox, box)));
  }).map((text) => text.textContent);
}"""


def test_short_whisker_is_draggable(open_app):
    visitor = open_app(f"?s={bc.to_link(bc.example('births').with_guess(0, d=1e-4))}")
    for name, offset_pixels in (("high end 0", -40), ("low end 0", 40)):
        box = visitor.get_control(name).bounding_box()
        x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
        visitor.page.mouse.move(x, y)
        visitor.page.mouse.down()
        visitor.page.mouse.move(x, y + offset_pixels, steps=4)
        guess = read_scenario(visitor.release_mouse()).guesses[0]
        assert (guess.value, guess.d > 0.01) == (2900, True)
        visitor.click("Undo")


def test_chart_toolbar_covers_no_text_and_offers_only_png_and_fullscreen(open_app):
    visitor = open_app(
        f"?s={bc.to_link(bc.example('births').with_question(bc.Question(coefficient='weeks')))}"
    )
    for chart in visitor.page.get_by_test_id("stVegaLiteChart").all():
        box = chart.bounding_box()
        visitor.page.mouse.move(box["x"] + 3, box["y"] + box["height"] / 2, steps=3)
        visitor.wait_until_idle()
        covered_texts = visitor.page.evaluate(FIND_COVERED_TEXT_SCRIPT)
        assert covered_texts == []
    labels = visitor.page.locator("[data-testid=stElementToolbar] button:visible").evaluate_all(
        "(buttons) => buttons.map((button) => button.ariaLabel)"
    )
    assert [label for label in labels if not label.startswith(("Download as PNG", "Fullscreen"))] == []
