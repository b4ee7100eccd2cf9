"""These tests cover user-defined contrasts, the weak prior, row filters and fit comparison."""

import bayes_core as bc
from bayes_core.formatting import format_interval, format_number, format_probability
from tests.browser.page_assertions import assert_shows_scenario, read_scenario
from tests.browser.test_plot_interaction import (
    BIRTHS,
    BIRTHS_QUERY,
    COUNT_MESSAGES_SCRIPT,
    drag_handle,
    get_input_number,
)

PENGUINS = bc.example("penguins")


def assert_shows_question_results(visitor, scenario):
    chart_texts = visitor.get_chart_texts("Your question")
    distributions = {
        "Prior": bc.prior_alone(scenario.data, scenario.prior),
        "Data alone": bc.fit(scenario.data),
    }
    for name, distribution in (distributions | {"Posterior": scenario.fit()}).items():
        result = distribution.answers([scenario.question]).iloc[0]
        assert f"{name}: {format_probability(result['probability'])}" in chart_texts
    assert f"interval {format_interval(result['lower'], result['upper'])}" in visitor.text


def test_question_stays_visible_and_updates_during_slope_drag(open_app):
    visitor = open_app(BIRTHS_QUERY)
    visitor.select_tab("Question").click("Slope of weeks").type("mark 0", 130).select_tab("Picture")
    scenario = read_scenario(
        visitor.select_option("add slope", "weeks").type("guess 3", 100).type("d 3", 0.05)
    )
    assert (scenario.question.threshold, scenario.guesses[3].baseline) == (130, {"weeks": 38})
    assert_shows_question_results(visitor, scenario)
    assert visitor.get_overflow() == [0, 0]

    visitor.page.evaluate(COUNT_MESSAGES_SCRIPT)
    dragged_scenario = scenario.with_guess(
        3, value=get_input_number(drag_handle(visitor, "handle 3", 15).wait_until_idle(), "guess 3")
    )
    assert (
        150 < dragged_scenario.guesses[3].value < 300,
        visitor.page.evaluate("window.sentMessageCount"),
    ) == (True, 0)
    assert_shows_question_results(visitor, dragged_scenario)
    assert set(map(format_probability, dragged_scenario.fit().p_above())) <= set(
        visitor.get_chart_texts("Coefficients")
    )
    assert read_scenario(visitor.release_mouse().reload()) == dragged_scenario
    assert_shows_question_results(visitor.click("Undo"), scenario)

    notes = bc.sensitivity(scenario.data, scenario.prior, question=scenario.question).notes
    assert "weeks 39 instead of 38" in " ".join(notes)
    assert all(note in visitor.go_to_page("Check").text for note in notes)


def test_pairwise_contrasts_use_single_model_or_model_average(open_app):
    visitor = open_app(f"predict?s={bc.to_link(PENGUINS)}")
    visitor.select_tab("Differences").click("Pairs of species")
    questions = bc.level_pairs(PENGUINS.data, "species")
    for fit in (PENGUINS.fit(), PENGUINS.compare()):
        chart_text = " ".join(visitor.get_chart_texts("Answers"))
        assert all(
            format_interval(*limits) in chart_text
            for limits in fit.answers(questions)[["lower", "upper"]].to_numpy()
        )
        visitor.press("averaged")
    assert visitor.get_overflow() == [0, 0]
    assert "With species Gentoo instead of Chinstrap" in visitor.press("leads 2").go_to_page("Explore").text


def test_weak_prior_toggle_preserves_guesses(open_app):
    visitor = open_app(BIRTHS_QUERY).press("weak")
    assert_shows_scenario(visitor, BIRTHS.replace(informative=False, weak=True))
    assert "takes its scale from the responses" in visitor.text
    assert "contradict none" in visitor.go_to_page("Check").select_tab("Conflict").text
    assert read_scenario(visitor.go_to_page("Explore").press("weak")) == BIRTHS
    assert visitor.go_to_page("Data").press("hide").go_to_page("Explore").get_control("weak").count() == 0


def test_row_filters_apply_and_fit_comparison_requires_same_rows(open_app):
    table = PENGUINS.table
    visitor = open_app("data")
    visitor.select_tab("Upload").upload("birds.csv", table[::2].to_csv(index=False).encode())
    visitor.type("formula", "body_mass_g ~ flipper_length_mm").click("Pin this fit")
    visitor.select_option("form flipper_length_mm", "centre").select_option("response form", "log10")
    visitor.click("Compare with the pinned fit")
    fits = [
        bc.fit(bc.Regression(f"{y} ~ flipper_length_mm", table[::2]))
        for y in ("log(body_mass_g)", "body_mass_g")
    ]
    fit_comparison = bc.compare_fits(*fits)
    assert all(
        text in visitor.text
        for text in (format_number(abs(fit_comparison.difference)), format_number(fit_comparison.error, 2))
    )

    visitor.go_to_page("Data").select_tab("Rows").select_option("filter", "year").type("from 0", 2008)
    visitor.select_option("filter", "island").select_option("without 1", "Dream")
    filtered_table = table[::2].query("year >= 2008 and island != 'Dream'").dropna(subset="body_mass_g")
    assert f"That leaves {len(filtered_table)} of the 172 rows." in visitor.text
    assert "scored on different rows" in visitor.go_to_page("Check").text

    visitor.upload("later.csv", table[1::2].to_csv(index=False).encode()).reload()
    score = bc.fit(bc.Regression("log(body_mass_g) ~ flipper_length_mm", filtered_table)).score(table[1::2])
    assert all(
        text in visitor.text for text in (format_number(score["log_score"], 4), "Test: this fit's log score")
    )
    assert visitor.get_overflow() == [0, 0]


def test_added_slope_matches_question_and_arrow_keys_add_no_slope(open_app):
    table = bc.example("anorexia").table.replace(
        {"control": "Treatment as usual", "therapy": "Treatment at home"}
    )
    visitor = open_app("data").select_tab("Upload").upload("trial.csv", table.to_csv(index=False).encode())
    visitor.type("formula", "weight ~ arm").go_to_page("Explore").select_tab("Question").press("ask 0")
    visitor.select_option("case 0 0", "Treatment at home")
    visitor.select_option("baseline 0 0", "Treatment as usual").select_tab("Picture")
    visitor.get_control("add slope").focus()
    for key in ("ArrowDown", "Escape", "ArrowDown", "Escape"):
        visitor.page.keyboard.press(key)
    assert read_scenario(visitor.wait_until_idle()).guesses == ()
    guess = read_scenario(visitor.select_option("add slope", "arm").type("guess 0", 3)).guesses[0]
    assert (guess.case, guess.baseline) == ({"arm": "Treatment at home"}, {"arm": "Treatment as usual"})
    assert visitor.get_control("baseline 0 0").bounding_box()["width"] > 120
    guess = read_scenario(visitor.press("swap cases 0")).guesses[0]
    assert (guess.case, guess.value, "its 3 became −3" in visitor.text) == (
        {"arm": "Treatment as usual"},
        -3,
        True,
    )
