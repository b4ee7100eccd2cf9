"""These tests cover prior transfer to new data, hidden responses, and display consistency."""

import io
import zipfile

import pytest

import bayes_core as bc
from bayes_core.scenario.edits import model_changes, prior_edits
from bayes_core.scenario.storage.serialization import serialize_scenario
from tests.browser.page_assertions import assert_shows_scenario, read_scenario
from tests.scenario.test_new_tables import PLOTS

CARS = bc.example("mtcars")
CSV_CONTENT = PLOTS.to_csv(index=False).encode()


def test_elicited_prior_survives_range_edits_example_switch_and_renaming(open_app):
    visitor = open_app("data")
    visitor.select_tab("No data yet").type("planned response", "Yield").type("name 0", "Rain")
    visitor.type("low 0", 10).type("high 0", "50,5").press("add category").type("name 1", "Soil")
    visitor.type("levels 1", "Loam, Clay, Sandy").press("use ranges").select_option("form Rain", "log")
    visitor.go_to_page("Elicit").press("suggest")
    for i in range(4):
        visitor.enter_guess(i, 3 + i)
    visitor.go_to_page("Data").type("high 0", 60).press("use ranges")
    visitor.select_tab("Example").select_option("example", "oxygen").select_option("example", "")
    elicited = read_scenario(visitor)
    assert (elicited.formula, elicited.source.ranges[0].high, elicited.prior.guess_count) == (
        "Yield ~ log(Rain) + C(Soil)",
        60,
        4,
    )

    assert (
        "has no column 'Rain'" in visitor.select_tab("Upload").upload("plots.csv", CSV_CONTENT).reload().text
    )
    assert "soil 'Sandy', in guess" in visitor.select_option("match", "rain_fall").text
    guesses = [
        guess.replace(case={"rain_fall": guess.case["Rain"], "soil": guess.case["Soil"].lower()[:4]})
        for guess in elicited.guesses
    ]
    formula = 'yield ~ log(rain_fall) + C(soil, ref="loam")'
    expected = bc.Scenario(source=bc.Source.of(PLOTS), formula=formula, guesses=guesses)
    assert_shows_scenario(visitor.select_option("level 0", "sand").go_to_page("Explore"), expected)


def test_archived_prior_is_listed_and_can_be_restored(open_app):
    visitor = open_app("elicit").type("note 0", "From the road test").go_to_page("Data").select_tab("Upload")
    visitor.upload("cars.csv", CARS.table[:20].to_csv(index=False).encode()).go_to_page("Elicit")
    assert (read_scenario(visitor).guesses, "Set aside: 4 guesses about mpg" in visitor.text) == (
        (),
        True,
    )
    assert_shows_scenario(
        visitor.press("use aside 0").go_to_page("Explore"), CARS.replace(source=bc.Source.of(CARS.table[:20]))
    )


def test_hidden_responses_are_exported_only_on_explicit_request(open_app):
    table = PLOTS.assign(**{"yield": PLOTS["yield"] + 7770})
    content = table.to_csv(index=False).encode()
    visitor = open_app("data").press("hide").select_tab("Upload").upload("plots.csv", content)
    assert "Which column is the response?" in visitor.go_to_page("Elicit").text
    visitor.select_option("match", "yield").press("suggest").enter_guess(0, 5)
    assert "777" not in visitor.text + str(read_scenario(visitor).guesses)
    archive = zipfile.ZipFile(io.BytesIO(visitor.click("Save and share").download("All of it but")))
    expert_file, full_file = visitor.download("for the expert"), visitor.download("with the responses")
    assert [b"7774.1" in content for content in (full_file, expert_file, archive.read("scenario.json"))] == [
        1,
        0,
        0,
    ]

    unblinded = bc.load_scenario(full_file).replace(hide_responses=False)
    assert "responses hidden" in visitor.upload("whole.json", serialize_scenario(unblinded)).text
    assert "responses hidden" in visitor.go_to_page("Lectures").click("Open in Explore").text

    expert_visitor = open_app().click("Save and share").upload("expert.json", expert_file).reload()
    assert (
        "saved without its responses. Load 'plots.csv'" in expert_visitor.click("Reveal the responses").text
    )
    assert_shows_scenario(expert_visitor.upload("plots.csv", content), unblinded)


def test_decimal_comma_is_parsed_and_ambiguous_comma_prompts_user(open_app):
    visitor = open_app().type("guess 0", "22,5").type("case 0 0", "1.250,5").type("guess 1", "1,250")
    assert read_scenario(visitor) == CARS.with_guess(
        0, value=22.5, case=CARS.guesses[0].case | {"disp": 1250.5}
    )
    assert read_scenario(visitor.click("1.25")).guesses[1].value == 1.25
    assert "'2x' is not a number" in visitor.type("guess 1", "2x").text


def test_a_slider_is_draggable_from_noninformative_variance_prior(open_app):
    visitor, sigmas = open_app(), []
    for end_fraction in (0.3, 0.8):
        visitor.press("no noise").drag_slider(visitor.get_control("a slider"), 0.1, end_fraction)
        visitor.release_mouse()
        assert_shows_scenario(visitor, read_scenario(visitor))
        sigmas.append(prior_edits.get_residual_sd(read_scenario(visitor)))
    assert sigmas[0] == pytest.approx(sigmas[1], rel=0.01)


def test_effects_chart_after_edits_matches_new_session(open_app):
    def get_mark_geometry(visitor):
        paths = visitor.page.locator(".stVegaLiteChart svg .role-mark > *")
        return sorted(
            paths.evaluate_all(
                "(marks) => marks.map((mark) => mark.getAttribute('d') + mark.getAttribute('transform'))"
            )
        )

    log_scenario = (
        model_changes.with_formula(CARS, "log(mpg) ~ wt")[0].with_models(prior="g").replace(averaged=True)
    )
    visitor = open_app(f"predict?s={bc.to_link(log_scenario)}").select_tab("Effects")
    snapshots = [get_mark_geometry(visitor)]
    visitor.go_to_page("Explore").type("guess 0", 12).press("no noise").press("flat").go_to_page("Predict")
    for _ in range(3):
        assert (
            get_mark_geometry(visitor)
            == get_mark_geometry(open_app(visitor.page.url.rpartition("/")[2]).select_tab("Effects"))
            != snapshots[-1]
        )
        snapshots.append(get_mark_geometry(visitor))
        visitor.click("Undo")
    # With a noninformative prior on the residual variance, the prior is flat and has no band.
    bands = visitor.click("Redo").click("Redo").page.locator(".stVegaLiteChart .mark-area path")
    assert (bands.count(), visitor.click("Undo").page.locator(".mark-area path").count()) == (
        2,
        3,
    )


def test_hints_are_not_truncated_on_mobile_viewport(open_app):
    find_truncated_script = (
        "(labels) => labels.filter((label) => label.scrollWidth > label.clientWidth + 1)"
        ".map((label) => label.textContent)"
    )
    visitor = open_app(viewport_size=(360, 740)).type("d 0", 3)
    for page in ("Explore", "Models", "Check", "Elicit"):
        labels = visitor.go_to_page(page).page.locator(".panel :is(.hint, .label)")
        assert labels.evaluate_all(find_truncated_script) == []
