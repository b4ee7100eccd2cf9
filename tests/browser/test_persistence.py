"""These tests check that state survives in its tab, and outlives it only if the user persists it."""

import base64
import json
import random

import pytest

import bayes_core as bc
from bayes_core.scenario.storage.serialization import serialize_scenario
from tests.browser.page_assertions import (
    assert_shows_scenario,
    read_scenario,
    read_share_link,
    wait_for_reconnect,
)
from tests.harness import Server
from tests.scenario.test_released_formats import BROWSER_STORAGE, EXPECTED, assert_results

CARS = bc.example("mtcars")
CSV_CONTENT = b"plot,rain,gain\nNorth,11,4.125\nEast,38,5.375\nSouth,47,6.25\nWest,12,3.875\nHill,33,5.625\n"
STUDY = bc.Scenario(source=bc.Source.read(CSV_CONTENT, "plots.csv"), formula="gain ~ rain", informative=False)

# This script returns every record of every object store, with blobs decoded as text.
_READ_INDEXEDDB_SCRIPT = """async () => {
  const awaitRequest = (request) =>
    new Promise((resolve) => (request.onsuccess = () => resolve(request.result)));
  const database = await awaitRequest(indexedDB.open("bayes-lab"));
  const readStore = (name) => awaitRequest(database.transaction(name).objectStore(name).getAll());
  const records = (await Promise.all([...database.objectStoreNames].map(readStore))).flat();
  const serializeRecord = (record) => (record instanceof Blob ? record.text() : JSON.stringify(record));
  return Promise.all(records.map(serializeRecord));
}"""


def start_study(visitor, guess_value=5):
    """Upload `CSV_CONTENT`, add a guess of `guess_value` on Explore, and return the expected scenario."""
    visitor.go_to_page("Data").select_tab("Upload").upload("plots.csv", CSV_CONTENT)
    visitor.go_to_page("Explore").press("add").type("guess 0", guess_value)
    case = read_scenario(visitor).guesses[0].case
    return STUDY.replace(guesses=[bc.Guess(case=case, value=guess_value)], informative=True)


def close_and_detect_warning(visitor):
    """Close the tab, and return whether the browser showed a `beforeunload` dialog."""
    visitor.dialog_types.clear()
    with visitor.page.expect_event("close"):
        visitor.page.close(run_before_unload=True)
    return visitor.dialog_types == ["beforeunload"]


def test_reload_and_server_restart_preserve_rows_cases_and_undo_history(open_app):
    with Server() as first_server:
        visitor = open_app("models", server=first_server)
        assert "Page not found" not in visitor.page.content()
        study = start_study(visitor)
        visitor.go_to_page("Predict").upload("next.csv", b"field,rain\nNew,20\nOld,40\n").select_tab("Table")
        assert "Old" in visitor.reload().select_tab("Table").text
        visitor.go_to_page("Explore").type("d 0", 0.5).click("Undo")
    second_server = Server(port=first_server.port)
    try:
        assert_shows_scenario(wait_for_reconnect(visitor, second_server.__enter__), study)
        assert_shows_scenario(visitor.click("Redo"), study.with_guess(0, d=0.5))
        saved = bc.load_scenario(visitor.click("Save and share").download("Scenario file, with"))
        assert (saved.table.equals(study.table), saved.cases["field"].tolist()) == (True, ["New", "Old"])
        assert "Traceback" not in second_server.read_log()
    finally:
        second_server.stop()


def test_reload_restores_pasted_text_opened_file_and_draft_ranges(open_app):
    visitor = open_app("data").select_tab("Paste")
    visitor.page.locator("textarea").fill(CSV_CONTENT.decode())
    visitor.click("Read the table").reload()
    assert visitor.page.locator("textarea").input_value() == CSV_CONTENT.decode()
    other_scenario = CARS.replace(source=bc.Source.of(CARS.table[:20], "cars.csv"))
    visitor.select_tab("No data yet").type("name 0", "dose").click("Save and share")
    visitor.upload("cars.json", serialize_scenario(other_scenario)).reload()
    assert visitor.get_control("name 0").input_value() == "dose"
    assert_shows_scenario(visitor.go_to_page("Explore"), other_scenario)
    assert_shows_scenario(visitor.click("Undo"), STUDY)


def test_unpersisted_work_is_inaccessible_to_later_visitors(open_app):
    visitor = open_app().type("guess 0", 30)
    assert "Keep my work" not in visitor.text
    start_study(visitor)
    assert "Keep my work" not in visitor.click("No, others use it").reload().text
    records = visitor.page.evaluate(_READ_INDEXEDDB_SCRIPT)
    assert (len(records), [record for record in records if "North" in record or "gain" in record]) == (2, [])
    closed_tab_state = visitor.page.evaluate("JSON.parse(sessionStorage['bayes-lab'])") | {
        "left": {"time": 1}
    }
    assert close_and_detect_warning(visitor)
    # Reopening a closed tab restores its sessionStorage, with the navigation type of the Back button.
    reopen_script = "performance.getEntriesByType = () => [{ type: 'back_forward' }];"
    for script in (
        "",
        f"{reopen_script} sessionStorage['bayes-lab'] = JSON.stringify({json.dumps(closed_tab_state)})",
    ):
        new_visitor = open_app(share_context_with=visitor, init_script=script)
        assert ("plots.csv" in new_visitor.text, "Motor Trend" in new_visitor.text) == (False, True)


def test_saving_scenario_file_disables_unload_warning(open_app):
    visitor = open_app()
    start_study(visitor)
    visitor.click("Save and share").download("Scenario file, with")
    assert not close_and_detect_warning(visitor.wait_until_idle())


def test_persisted_work_reopens_with_hidden_responses_until_deleted(open_app):
    visitor = open_app()
    study = start_study(visitor)
    assert not close_and_detect_warning(
        visitor.click("Keep my work on this computer").go_to_page("Data").press("hide")
    )
    new_visitor = open_app(share_context_with=visitor)
    assert ("plots.csv: gain ~ rain" in new_visitor.text, "Motor Trend" in new_visitor.text) == (True, True)
    assert "responses hidden" in new_visitor.click("Open").text
    assert_shows_scenario(new_visitor.click("Reveal the responses"), study)
    new_visitor.page.get_by_text("Your work is kept", exact=True).click()
    with new_visitor.page.expect_navigation():
        new_visitor.page.get_by_role("button", name="Forget my data").click()
    new_visitor.page.wait_for_selector(".st-key-toolbar")
    assert (
        "plots.csv" in new_visitor.wait_until_idle().text,
        new_visitor.page.evaluate(_READ_INDEXEDDB_SCRIPT),
    ) == (False, [])
    assert new_visitor.page.evaluate("sessionStorage['bayes-lab']") is None


def test_tabs_opened_from_same_persisted_work_are_independent(open_app):
    first_visitor = open_app()
    study = start_study(first_visitor)
    second_visitor = open_app(share_context_with=first_visitor.click("Keep my work on this computer"))
    second_visitor.click("Open").type("guess 0", 7)
    first_visitor.type("guess 0", 3)
    assert_shows_scenario(second_visitor.reload(), study.with_guess(0, value=7))
    assert_shows_scenario(first_visitor.reload(), study.with_guess(0, value=3))
    assert open_app(share_context_with=first_visitor).page.get_by_role("button", name="Open").count() == 2


def test_opening_link_does_not_overwrite_tab_state(open_app, server):
    visitor, oxygen = open_app(), bc.example("oxygen")
    study = start_study(visitor)
    assert_shows_scenario(visitor.open(f"{server.url}?s={bc.to_link(oxygen)}").reload(), oxygen)
    assert_shows_scenario(visitor.click("Open"), study)
    assert_shows_scenario(visitor.open(server.url), study)


def test_storage_quota_error_is_reported_and_only_rows_are_lost(open_app):
    quota_error_script = (
        "IDBObjectStore.prototype.put = () => { throw new DOMException('', 'QuotaExceededError') }"
    )
    visitor = open_app("data", init_script=quota_error_script).select_tab("Upload")
    assert "would not store the rows" in visitor.upload("plots.csv", CSV_CONTENT).text
    study = start_study(visitor)
    assert "Load 'plots.csv' again" in visitor.reload().text
    assert_shows_scenario(visitor.upload("plots.csv", CSV_CONTENT), study)


def test_url_is_never_stale_and_omits_studies_of_uploaded_data(open_app):
    visitor = open_app().type("guess 0", 30).go_to_page("Elicit")
    assert bc.from_link(visitor.page.url) == CARS.with_guess(0, value=30)
    notes = [base64.b64encode(random.Random(i).randbytes(750)).decode() for i in range(4)]
    for i, note in enumerate(notes):
        visitor.type(f"note {i}", note)
    assert "?" not in visitor.page.url
    assert [visitor.reload().get_control(f"note {i}").input_value() for i in (0, 3)] == notes[::3]
    assert "too long for a link" in visitor.click("Save and share").page.locator("body").inner_text()

    visitor = open_app()
    study = start_study(visitor)
    assert "?" not in visitor.go_to_page("Models").page.url + visitor.page.evaluate("document.links[0].href")
    assert bc.from_link(read_share_link(visitor)).guesses == study.guesses


def test_back_button_changes_page_and_preserves_state(open_app):
    visitor = open_app().type("guess 0", 30).go_to_page("Models").type("worth", 9)
    visitor.page.go_back()
    assert_shows_scenario(visitor.reload(), read_scenario(visitor))
    assert bc.from_link(visitor.page.url).prior.effective_sample_size == pytest.approx(9)


# This script backdates the tab's unload time beyond the one minute for which a closed tab retains state.
BACKDATE_CLOCK_SCRIPT = "{ const now = Date.now; Date.now = () => now() - 120e3; }"


def test_back_navigation_from_other_site_preserves_state_with_long_history(open_app, server):
    visitor = open_app()
    study = start_study(visitor)
    visitor.page.evaluate("for (let i = 0; i < 60; i++) history.pushState({}, '', location.href)")
    visitor.page.route("http://localhost:*/**", lambda route: route.fulfill(body="Another site"))
    for _ in range(2):
        visitor.page.evaluate(BACKDATE_CLOCK_SCRIPT)
        visitor.page.goto(f"http://localhost:{server.port}/")
        visitor.page.go_back()
        visitor.page.wait_for_selector(".st-key-toolbar")
        assert_shows_scenario(visitor.wait_until_idle(), study)
    visitor.request_urls[:] = [url for url in visitor.request_urls if "//localhost:" not in url]


def test_work_is_reported_as_persisted_only_after_storage_confirms(open_app):
    visitor = open_app()
    start_study(visitor)
    visitor.page.evaluate("() => { indexedDB.open = () => ({}); }")
    visitor.page.get_by_role("button", name="Keep my work on this computer").click()
    visitor.page.get_by_text("Storing your work…").wait_for()
    assert "is kept" not in visitor.text


def test_work_persisted_in_format_2_is_fully_restored(open_app):
    visitor = open_app()
    visitor.page.evaluate(
        """async ({ parts, kept }) => {
          const database = await import(new URL("_bayes/modules/database.js", location.href).href);
          for (const [label, part] of Object.entries(parts)) {
            await database.putPart(label, new Blob([Uint8Array.fromBase64(part)]));
          }
          await database.putPersistedWork(kept[0]);
        }""",
        BROWSER_STORAGE[2],
    )
    saved = bc.load_scenario(
        visitor.reload().click("Open").click("Save and share").download("Scenario file, with")
    )
    assert_results(saved, EXPECTED[2]["kept"])
    assert (len(saved.cases), len(saved.test_table)) == (3, 12)


def test_page_reloads_without_warning_and_keeps_work_when_scripts_change(open_app):
    visitor = open_app()
    study = start_study(visitor)
    visitor.page.evaluate("bayesShell.data.scriptsDigest = 'earlier'")
    # Any run that changes the shell's data reveals the digest. The page must not store that run's state.
    with visitor.page.expect_event("load"):
        visitor.page.get_by_role("button", name="Undo").click()
    visitor.page.wait_for_selector(".st-key-toolbar")
    assert_shows_scenario(visitor.wait_until_idle(), study)
    assert visitor.page.evaluate("performance.getEntriesByType('navigation')[0].type") == "reload"
    assert visitor.dialog_types == []
