"""These tests cover loading data and editing the formula on the Data page."""

import pandas as pd

import bayes_core as bc
from tests.browser.page_assertions import assert_shows_results, assert_shows_scenario, read_scenario
from tests.io.sample_files import make_workbook

PENGUINS = bc.example("penguins").table


def test_irregular_csv_yields_expected_posterior(open_app):
    table = PENGUINS[["species", "year", "flipper_length_mm", "body_mass_g"]].astype(object)
    table.loc[9, "flipper_length_mm"] = "lost"
    table["body_mass_g"] = [
        None if pd.isna(mass) else f"{mass:,.0f}".replace(",", ".") for mass in table["body_mass_g"]
    ]
    content = (
        "Pingüinos\r\n\r\n" + table.to_csv(sep=";", index=False, na_rep="?").replace(".0;", ";")
    ).encode("cp1252")
    visitor = open_app("data").select_tab("Upload").upload("birds.csv", content)
    assert "344 rows used" in visitor.text
    visitor.type("formula", "body_mass_g ~ species + year + flipper_length_mm")
    assert "row 10 (line 13 of the file) has 'lost'" in visitor.text
    assert "'body_mass_g' has numbers such as 3.750" in visitor.press("missing").text
    assert "341 rows used; 3 left out" in visitor.press("comma").text

    visitor.select_option("form year", "C").select_option("reference species", "Gentoo")
    visitor.select_option("response form", "log").press("drop year")
    visitor.select_option("interactions", "species × flipper_length_mm")
    formula = 'log(body_mass_g) ~ C(species, ref="Gentoo") * flipper_length_mm'
    assert "Adelie" in visitor.select_tab("Plots").get_chart_texts()
    data = bc.Regression(formula, PENGUINS.drop(9))
    assert_shows_results(visitor.go_to_page("Explore"), bc.fit(data), bc.compare(data))
    assert "Motor Trend" in open_app().text


def test_pasted_table_and_selected_workbook_sheet_are_loaded(open_app):
    visitor = open_app("data").select_tab("Paste")
    visitor.page.locator("textarea").fill("x\ty\n1\t2,5\n2\t2,9\n4\t5,1\n7\t8\n")
    assert "Read 4 rows and 2 columns" in visitor.click("Read the table").text
    sheets = {
        name: [["u", name], *([i, i * i] for i in range(2, stop))]
        for name, stop in (("first", 7), ("second", 12))
    }
    visitor.select_tab("Upload").upload("book.xlsx", make_workbook(**sheets)).select_option("sheet", "second")
    assert (visitor.get_control("formula").input_value(), "10 rows used" in visitor.text) == (
        "second ~ u",
        True,
    )
    assert visitor.click("Undo").click("Undo").get_control("formula").input_value() == "y ~ x"


def test_invalid_formula_or_file_preserves_scenario(open_app):
    visitor = open_app("data").type("formula", "mpg ~ wt + (1 | cyl)")
    assert "Random effects" in visitor.text
    assert visitor.get_control("formula").input_value() == "mpg ~ wt + (1 | cyl)"
    assert "binary file" in visitor.select_tab("Upload").upload("photo.csv", b"\x89PNG\0\0").text
    assert_shows_scenario(visitor.go_to_page("Explore"), bc.example("mtcars"))


def test_markup_in_column_names_is_escaped_on_every_page(open_app):
    unsafe_names = {
        "body_mass_g": "**mass** [g](http://x.invalid) :red[a]",
        "flipper_length_mm": "<img src=x.invalid> a.b[0] $x$",
        "species": '`sp` "é" 5%',
    }
    table = PENGUINS[list(unsafe_names)[::-1]].rename(columns=unsafe_names).replace("Gentoo", "<b>G</b>")
    visitor = open_app("data").select_tab("Upload").upload("<i>x.csv", table.to_csv(index=False).encode())
    visitor.go_to_page("Elicit").press("suggest")
    for i in range(4):
        visitor.enter_guess(i, 4000 + 100 * i)
    for page in ("Explore", "Data", "Elicit", "Models", "Predict", "Check"):
        assert unsafe_names["flipper_length_mm"] in visitor.go_to_page(page).text
        assert (
            visitor.page.get_by_test_id("stMain").locator("img, strong, i, .katex, a[href*=invalid]").count()
            == 0
        )
    assert read_scenario(visitor).guesses[0].case.keys() == set(list(unsafe_names.values())[1:])
