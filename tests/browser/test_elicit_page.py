"""These tests cover prior elicitation, hidden responses, and the Predict and Check pages."""

import re

import numpy as np
import pandas as pd

import bayes_core as bc
from bayes_core.formatting import format_percent
from bayes_core.scenario import study_planning
from tests.browser.page_assertions import assert_shows_scenario, read_scenario


def enter_judgements(visitor, index, **judgements):
    for field, value in judgements.items():
        visitor.type(f"{field} {index}", value)
    return visitor


def test_interview_validates_judgements_gives_feedback_and_records_changes(open_app):
    visitor = open_app("data")
    visitor.press("hide").select_option("example", "penguins").type("formula", "body_mass_g ~ sex")
    visitor.go_to_page("Elicit").press("suggest")
    # The limits are requested before the best guess, and no input is prefilled.
    assert (visitor.get_control("best 0").is_visible(), visitor.get_control("least 0").input_value()) == (
        False,
        "",
    )
    assert (
        enter_judgements(visitor, 0, least=2000, most=6000, best=3500).get_control("low 0").input_value()
        == ""
    )
    enter_judgements(visitor, 0, low=3200, high=3800, note="From the 2006 census")
    assert (
        "is above the highest plausible value"
        in enter_judgements(visitor, 1, least=2000, most=6000, best=7000).text
    )
    enter_judgements(visitor, 1, best=4200, low=4000, high=4400).select_option("mass 1", "0.5")
    visitor.press("next").type("largest", 4100)
    assert "0.739 to 1.593 times" in visitor.text
    assert not re.search("σ|Q₀", visitor.text + visitor.select_tab("Guesses").text)
    assert "As you said, the prior holds 50% from 4,000 to 4,400." in visitor.text

    visitor.go_to_page("Explore").click("Reveal the responses").type("worth", 30).type("guess 0", 3000)
    assert_shows_scenario(visitor, read_scenario(visitor))
    assert "You said 3,200 to 3,800; the prior holds" in visitor.go_to_page("Elicit").reload().text
    assert "As you said, the prior holds 90% from 3,200 to 3,800." in visitor.press("as said").text
    record = visitor.type("high 0", 3900).select_tab("Record").download("Record of").decode()
    assert all(
        fragment in record
        for fragment in ("From the 2006 census", "came into view at", "<td>3800</td><td>3900")
    )


def test_planned_study_merges_remote_expert_and_computes_sample_size(open_app):
    visitor = open_app("data").select_tab("No data yet").type("planned response", "pain").press("remove 0")
    visitor.press("add category").type("name 0", "arm").type("levels 0", "old, new").press("use ranges")
    visitor.go_to_page("Elicit").select_tab("Experts").press("add expert").press("interview 0")
    visitor.select_option("add slope", "arm")
    enter_judgements(visitor.press("suggest"), 0, least=-30, most=10, best=-8, low=-22, high=6)
    assert "So you give 1 in 6 that pain is higher with arm new instead of old." in visitor.text
    enter_judgements(visitor, 1, least=20, most=90, best=55, low=45, high=65)
    visitor.press("next").type("largest", 85)

    visitor.select_tab("Experts").press("add expert").press("invite 1")
    link = visitor.page.get_by_label("Link", exact=True)
    remote_visitor = open_app(link.input_value().split("/", 3)[3]).select_tab("Guesses")
    assert (remote_visitor.get_control("best 0").is_visible(), "Expert" in remote_visitor.text) == (
        False,
        False,
    )
    enter_judgements(remote_visitor, 0, least=-9, most=9, best=-1, low=-4, high=2)
    enter_judgements(remote_visitor, 1, least=9, most=60, best=30, low=25, high=35)
    remote_visitor.select_tab("Scatter").type("largest", 50)
    reply = remote_visitor.select_tab("Send back").download("Save my answers")
    visitor.page.get_by_text("Merge a reply").click()
    assert (
        "Expert 1 and Expert 2 disagree about arm old" in visitor.upload("answers.json", reply).reload().text
    )

    visitor.type("robust", 0.1).select_tab("How many rows?").press("ask 0")
    visitor.select_option("side 0", "below").type("target", 50)
    visitor.select_option("allocate", "arm").type("share 1", 2)
    visitor.drag_slider(visitor.get_control("guess 0 slider"), 0.45).wait_until_idle()
    text_during_drag, scenario = visitor.text, read_scenario(visitor.release_mouse())
    allocation = {"arm": {"old": 1, "new": 2}}
    required_size = bc.sample_size(
        scenario.data, scenario.prior, scenario.question, target=0.5, allocation=allocation
    ).smallest
    rows_by_arm = study_planning.allocate_rows(required_size, *allocation.values())
    assert (
        f"{sum(rows_by_arm.values())} rows ({rows_by_arm['old']} old and {rows_by_arm['new']} new) "
        "give an assurance of 50%" in text_during_drag
    )
    assert "Monte Carlo error" in visitor.press("use prior").text
    assert visitor.get_overflow() == [0, 0]

    table = pd.DataFrame({"Arm": ["Old", "New"] * 20, "Pain": np.random.default_rng(0).normal(50, 15, 40)})
    visitor.go_to_page("Data").select_tab("Upload")
    visitor.upload("trial.csv", table.to_csv(index=False).encode())
    visitor.go_to_page("Explore")
    visitor.drag_slider(visitor.get_control("robust slider"), 0.6).wait_until_idle()
    robust = float(visitor.get_control("robust").input_value())
    scenario = read_scenario(visitor).replace(source=bc.Source.of(table), robust=robust)
    assert_shows_scenario(visitor, scenario)
    assert visitor.release_mouse().get_overflow() == [0, 0]
    assert (
        format_percent(scenario.fit().weights["Expert 1"])
        in visitor.go_to_page("Elicit").select_tab("Experts").select_tab("Weights").text
    )


def snapshot_all_pages(visitor):
    """Return the text and the input attributes of each page's tabs, except Upload and Paste."""
    snapshots = []
    for page in ("Explore", "Data", "Elicit", "Models", "Predict", "Check"):
        tabs = [
            name
            for name in visitor.go_to_page(page).page.get_by_role("tab").all_inner_texts()
            if name not in ("Upload", "Paste")
        ]
        for tab in tabs or [None]:
            # Elicit's nested tabs exist only while certain top-level tabs are selected.
            if tab and not visitor.page.get_by_role("tab", name=tab, exact=True).count():
                visitor.select_tab("Guesses")
            if tab:
                visitor.select_tab(tab)
            inputs = visitor.page.locator(".panel input").evaluate_all(
                "(inputs) => inputs.map((input) => [input.name, input.value, input.min, input.max])"
            )
            snapshots.append((page, tab, visitor.text, inputs))
    return snapshots


def test_pages_do_not_depend_on_hidden_response_values(open_app):
    cars, snapshots = bc.example("mtcars"), []
    for table in (cars.table, cars.table.assign(mpg=cars.table["mpg"] ** 3)):
        scenario = cars.replace(source=bc.Source.of(table, "cars.csv"), hide_responses=True)
        visitor = open_app(f"data?s={bc.to_link(scenario)}")
        visitor.upload("cars.csv", table.to_csv(index=False).encode())
        snapshots.append(snapshot_all_pages(visitor))
    assert snapshots[0] == snapshots[1]
    assert any("nearly collinear" in text for _, _, text, _ in snapshots[0])


def test_prior_elicited_without_data_applies_to_uploaded_table(open_app):
    visitor = open_app("data")
    visitor.select_tab("No data yet").type("planned response", "mpg").type("name 0", "wt")
    visitor.type("low 0", 1.5).type("high 0", 5.5)
    visitor.press("use ranges").go_to_page("Elicit").press("suggest")
    enter_judgements(enter_judgements(visitor, 0, least=0, most=60, best=30), 1, least=0, most=60, best=12)
    assert re.search("average mpg runs from 3.* to 1", visitor.text)
    visitor.go_to_page("Data").select_tab("Upload")
    visitor.upload("cars.csv", bc.example("mtcars").table.to_csv(index=False).encode())
    scenario = read_scenario(visitor).replace(source=bc.example("mtcars").source)
    assert (scenario.formula, scenario.prior.guess_count) == ("mpg ~ wt", 2)
    assert_shows_scenario(visitor.go_to_page("Explore"), scenario)


def test_suggested_case_resolves_collinearity_of_example_prior(open_app):
    visitor = open_app("elicit")
    assert "mpg rises with" in visitor.text
    assert (
        "nearly collinear" not in enter_judgements(visitor.press("better"), 4, least=0, most=50, best=14).text
    )


def test_predict_page_shows_exceedance_extrapolation_and_uploaded_cases(open_app):
    cars = bc.example("mtcars")
    visitor = open_app("predict").type("case 0 2", 7).type("threshold", 10)
    new_cases = list(read_scenario(visitor).new_cases)
    assert "wt outside the data" in visitor.text
    assert format_percent(cars.fit().exceedance(new_cases, 10)["new"].item()) in visitor.text
    assert (
        format_percent(cars.compare().exceedance(new_cases, 10)["new"].item())
        in visitor.press("averaged").text
    )
    assert "Grey ends are extrapolation" in visitor.select_tab("Effects").text
    visitor.select_tab("Table").upload("new.csv", b"wt;hp;disp\n2,5;100;150\n3;;200\n")
    assert "Left out for missing values: case 2" in visitor.text
    assert (
        f"{cars.compare().predict({'wt': [2.5], 'hp': [100], 'disp': [150]})['lower'].item():.2f}"
        in visitor.text
    )


def test_check_page_shows_diagnostics_on_every_tab(open_app):
    visitor = open_app("check")
    assert "Rising past a worth of 5.6 rows, the best model changes from hp + wt to wt." in visitor.text
    for setting in ("a", "b"):
        assert "Intercept" in visitor.select_option("vary", setting).get_chart_texts()
    assert "The data contradict none" in visitor.select_tab("Conflict").text
    assert "The guesses supply 4.1%" in visitor.select_tab("Each guess").text
    assert (
        f"{bc.leave_one_out(bc.example('mtcars').fit())['log_score'].sum():.2f}"[1:]
        in visitor.select_tab("Fit").text
    )
    assert "Cook's distance" in visitor.select_tab("Influential rows").text


def test_undo_does_not_reveal_hidden_responses(open_app):
    visitor = open_app().type("guess 0", 30).go_to_page("Data").press("hide").click("Undo").click("Undo")
    assert read_scenario(visitor) == bc.example("mtcars").replace(hide_responses=True)


def test_file_issue_prompts_mask_hidden_response_values(open_app):
    visitor = open_app("data").press("hide").select_tab("Upload")
    visitor.upload("birds.csv", b"x;mass\n2;3.750\n4;about 4.125\n5;3.250\n7;5.400\n")
    visitor.select_option("match", "mass")
    text = visitor.select_tab("Columns").text
    assert ("row 2 (line 3 of the file) has 'about 9.999'" in text, "125" in text) == (True, False)
    assert "'mass' has numbers such as 9.999" in visitor.click("as missing").text
