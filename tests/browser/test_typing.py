"""These tests check that forms lose no input during continuous typing at 300 ms of latency."""

from types import SimpleNamespace

import pytest

import bayes_core as bc
from tests.browser.page_assertions import read_scenario
from tests.latency_proxy import run_latency_proxy

ROUND_TRIP_SECONDS, KEY_DELAY_MS = 0.3, 70
ARM = bc.Range(name="arm", levels=["usual", "new"])
PLANNED = bc.Scenario(
    source=bc.Source(ranges=[ARM]),
    formula="pain ~ arm",
    guesses=[bc.Guess(case={"arm": "usual"}), bc.Guess(case={"arm": "new"})],
)
CARS = bc.example("mtcars")


@pytest.fixture
def open_app_with_latency(open_app, server):
    with run_latency_proxy(server, ROUND_TRIP_SECONDS) as url:
        yield lambda page, scenario: open_app(
            f"{page}?s={bc.to_link(scenario)}", server=SimpleNamespace(url=url)
        )


def type_keys(visitor, first_input, keys):
    """Select the text of `first_input`, and type `keys` without waiting for the server.

    A tab character in `keys` presses the Tab key.
    """
    visitor.get_control(first_input).click(click_count=3)
    for index, text in enumerate(keys.split("\t")):
        if index:
            visitor.page.keyboard.press("Tab")
        visitor.page.keyboard.type(text, delay=KEY_DELAY_MS)
    return visitor


def commit_and_read_scenario(visitor):
    visitor.page.keyboard.press("Tab")
    return read_scenario(visitor.wait_until_idle())


def open_tab(visitor, name, first_input):
    visitor.select_tab(name).get_control(first_input).wait_for()
    return visitor


def test_interview_form_preserves_typed_input(open_app_with_latency):
    visitor = open_app_with_latency("elicit", PLANNED)
    assert not visitor.get_control("best 0").is_visible()
    type_keys(visitor, "least 0", "30\t80")
    type_keys(visitor, "least 1", "25.5\t75.25\t50.5\t\t42.5\t58.5\tFrom the clinic's notes")
    type_keys(visitor, "best 0", "55\t\t47\t63")
    first_guess, second_guess = commit_and_read_scenario(visitor).guesses
    assert first_guess.elicited_values == {"least": 30, "low": 47, "best": 55, "high": 63, "most": 80}
    assert (*second_guess.elicited_values.values(), second_guess.note) == (
        25.5,
        42.5,
        50.5,
        58.5,
        75.25,
        "From the clinic's notes",
    )

    type_keys(visitor, "best 0", "70\t")
    visitor.page.get_by_text("Change one of them").wait_for()
    assert (
        commit_and_read_scenario(type_keys(visitor, "high 0", "78")).guesses[0].elicited_values["best"] == 70
    )
    assert "Change one of them" not in visitor.text

    stored = commit_and_read_scenario(
        type_keys(open_tab(visitor, "Scatter", "largest"), "noise at", "50\t85.5\t\tWide")
    )
    assert (stored.noise_at, stored.largest, stored.noise_note, stored.a) == (50, 85.5, "Wide", 5)
    visitor.get_control("largest").fill("")
    assert (commit_and_read_scenario(visitor).a, read_scenario(visitor).b) == (0, 0)

    type_keys(
        open_tab(visitor, "Practice", "practice least"), "practice least", "2000\t6000\t4100\t3900\t4500\t"
    )
    visitor.page.get_by_text("Your range, 3,900 to 4,500, holds that.").wait_for()


def test_study_and_expert_forms_preserve_input_on_immediate_tab_switch(open_app_with_latency):
    scenario = bc.experts.with_expert(PLANNED.with_study(participants=[bc.Participant()] * 2))
    visitor = open_tab(open_app_with_latency("elicit", scenario), "Study", "title")
    type_keys(visitor, "title", "Knee\tTo plan")
    type_keys(visitor, "definition 0", "pain at 12 weeks\tpoints\tcare\t-")
    type_keys(visitor, "person 1", "Chair\tnotes")
    visitor.get_control("no person 0").click()
    type_keys(open_tab(visitor, "Experts", "expert 0"), "expert 0", "Surgeon\tknees\t\t2.5")
    stored = commit_and_read_scenario(visitor)
    assert stored.study == bc.Study(
        title="Knee",
        purpose="To plan",
        participants=[bc.Participant(name="Chair", role="notes")],
        definitions={"pain": "pain at 12 weeks", "arm": "care"},
        units={"pain": "points", "arm": "-"},
    )
    assert (stored.experts[0].name, stored.experts[0].role, stored.experts[0].weight) == (
        "Surgeon",
        "knees",
        2.5,
    )


def test_explore_form_preserves_input_while_rows_are_removed_and_added(open_app_with_latency):
    visitor = open_app_with_latency("", CARS)
    visitor.get_control("remove 0").click()
    type_keys(visitor, "case 2 0", "251.5\t141.5\t3.25\t\t21.5\t\t0.75")
    visitor.get_control("add").click()
    type_keys(visitor, "a", "2.25\t\t33.5")
    stored = commit_and_read_scenario(visitor)
    edited_guess = bc.Guess(case={"disp": 251.5, "hp": 141.5, "wt": 3.25}, value=21.5, d=0.75)
    assert stored.guesses[:3] == (CARS.guesses[1], edited_guess, CARS.guesses[3])
    assert (len(stored.guesses), stored.a, stored.b) == (4, 2.25, 33.5)
    type_keys(visitor, "guess 0", "11\t\t0.5\t")
    visitor.click("Undo").page.wait_for_function("document.querySelector('[name=\"d 0\"]').value === '4'")
    assert read_scenario(visitor.wait_until_idle()).guesses[0] == CARS.guesses[1].replace(value=11)


def test_data_forms_preserve_typed_input(open_app_with_latency):
    visitor = open_app_with_latency("data", CARS.replace(filters=[bc.Filter(column="hp")]))
    type_keys(visitor, "formula", "mpg ~ wt + hp\t")
    stored = commit_and_read_scenario(type_keys(open_tab(visitor, "Rows", "from 0"), "from 0", "60.5\t300.5"))
    assert (stored.formula, stored.filters) == (
        "mpg ~ wt + hp",
        (bc.Filter(column="hp", low=60.5, high=300.5),),
    )

    file = b"a title\nx,z,y\n1,2,3\n-99,4,5\n3,-88,4\n4,3,9\n5,7,8\n6,1,2\n7,5,6\n8,9,1\n"
    visitor.select_tab("Upload").upload("own.csv", file).get_control("header").wait_for()
    type_keys(visitor, "header", "2\t1, 9\t").wait_until_idle()
    type_keys(open_tab(visitor, "Columns", "column 0 missing"), "column 0 missing", "-99")
    options = commit_and_read_scenario(type_keys(visitor, "column 1 missing", "-88")).source.options
    assert (
        options.drop,
        options.get_column_options("x").missing,
        options.get_column_options("z").missing,
    ) == (
        (9,),
        ("-99",),
        ("-88",),
    )

    open_tab(visitor, "No data yet", "name 0").get_control("add category").click()
    type_keys(visitor, "planned response", "yield\train\t0.5\t99.5")
    type_keys(visitor, "name 1", "soil\tclay, loam")
    ranges = bc.Range(name="rain", low=0.5, high=99.5), bc.Range(name="soil", levels=["clay", "loam"])
    assert read_scenario(visitor.press("use ranges")).source.ranges == ranges


def test_case_question_model_and_lesson_forms_preserve_typed_input(open_app_with_latency):
    question = bc.Question(case={"wt": 4}, baseline={"wt": 3})
    scenario = CARS.with_question(question).with_models(prior="hoff").replace(lessons=[bc.Lesson()])
    visitor = open_app_with_latency("predict", scenario)
    visitor.get_control("add").click()
    type_keys(visitor, "case 0 0", "160.5\t110.5\t2.65")
    type_keys(open_tab(visitor, "Differences", "mark 0"), "case 0 2", "4.5\t2.5")
    type_keys(visitor, "mark 0", "-1.5")
    visitor.go_to_page("Models").get_control("nu0").wait_for()
    type_keys(visitor, "nu0", "2.5\t7.5")
    visitor.go_to_page("Lectures").get_control("editing").click()
    type_keys(visitor, "lesson title", "Week one")
    type_keys(visitor, "step text", "Watch\t\t\t60.5\t95.5\t80.5\t\tWhy?")
    stored = commit_and_read_scenario(visitor)
    assert stored.new_cases[0] == {"disp": 160.5, "hp": 110.5, "wt": 2.65}
    stored_question = stored.question
    assert (stored_question.case, stored_question.baseline, stored_question.threshold) == (
        {"wt": 4.5},
        {"wt": 2.5},
        -1.5,
    )
    assert (stored.models.nu0, stored.models.s0_squared) == (2.5, 7.5)
    step = bc.Step(text="Watch", low=60.5, high=95.5, start=80.5, prediction="Why?")
    assert stored.lessons == (bc.Lesson(title="Week one", steps=[step]),)
