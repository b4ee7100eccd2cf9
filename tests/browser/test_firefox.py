"""These tests run the main workflow in Firefox, through Mozilla's Marionette client."""

import json
import shutil
import subprocess

import pytest
from marionette_driver import By, Wait, errors, keys
from marionette_driver.marionette import Marionette

import bayes_core as bc
from bayes_core.formatting import format_interval
from tests.browser.conftest import require_dependency
from tests.browser.test_persistence import BACKDATE_CLOCK_SCRIPT, CSV_CONTENT, STUDY
from tests.harness import find_free_port


@pytest.fixture
def firefox(tmp_path):
    require_dependency(executable := shutil.which("firefox-esr") or shutil.which("firefox"), "Firefox")
    port = find_free_port()
    # Firefox's background requests are proxied to a closed port on loopback.
    preferences = {"network.proxy.type": 1, "marionette.port": port, "browser.download.folderList": 2}
    for scheme in ("http", "ssl"):
        preferences |= {
            f"network.proxy.{scheme}": "127.0.0.1",
            f"network.proxy.{scheme}_port": find_free_port(),
        }
    preferences |= {"browser.download.dir": str(tmp_path), "dom.disable_beforeunload": False}
    (tmp_path / "user.js").write_text(
        "".join(f"user_pref({json.dumps(preference)[1:-1]});\n" for preference in preferences.items())
    )
    command = [
        executable,
        "--headless",
        "--marionette",
        "--remote-allow-system-access",
        "--profile",
        tmp_path,
        "--window-size",
        "1366,768",
    ]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            client = Marionette("127.0.0.1", port=port)
            client.start_session()
            yield client
        finally:
            process.terminate()


def test_uploaded_data_and_prior_survive_reload_and_are_saved(firefox, server, tmp_path):
    wait = Wait(firefox, 60, 0.2, (errors.NoSuchElementException, errors.StaleElementException))

    def wait_for_element(xpath):
        ready_xpath = "/html[contains(@class, 'ready') and not(contains(@class, 'storing'))]"
        return wait.until(lambda _: firefox.find_element(By.XPATH, ready_xpath + xpath))

    def click_label(label):
        wait_for_element(
            f"//*[self::a or self::button or @role='tab'][normalize-space() = '{label}' or .//p = '{label}']"
        ).click()

    def wait_for_interval(scenario):
        row = scenario.fit().coefficients().iloc[1]
        return wait_for_element(
            f"//*[name() = 'text'][contains(., '{format_interval(row['lower'], row['upper'])}')]"
        )

    (tmp_path / "plots.csv").write_bytes(CSV_CONTENT)
    firefox.navigate(server.url + "data")
    click_label("Upload")
    wait_for_element("//input[@type='file']").send_keys(str(tmp_path / "plots.csv"))
    wait_for_element("//p[contains(., '5 rows used')]")
    click_label("Explore")
    wait_for_interval(STUDY)
    click_label("Add a guess")
    case = {"rain": float(wait_for_element("//input[@name='case 0 0']").get_property("value"))}
    wait_for_element("//input[@name='guess 0']").send_keys("7,5" + keys.Keys.ENTER)
    expected = STUDY.replace(guesses=[bc.Guess(case=case, value=7.5)], informative=True)
    wait_for_interval(expected)

    firefox.refresh()
    wait_for_interval(expected)
    click_label("Save and share")
    click_label("Scenario file, with the responses")
    wait.until(
        lambda _: (tmp_path / "scenario.json").exists() and (tmp_path / "scenario.json").stat().st_size
    )
    assert bc.load_scenario(tmp_path / "scenario.json") == expected


def test_back_navigation_restores_state_but_reopened_tab_does_not(firefox, server):
    wait = Wait(firefox, 60, 0.2, (errors.NoSuchElementException, errors.StaleElementException))

    def run_in_page(script):
        firefox.execute_script("window.eval(arguments[0])", [script], sandbox=None)

    def wait_for_title(title, has_stored_state):
        wait.until(lambda _: title in firefox.find_element(By.CSS_SELECTOR, "html.ready .context b").text)
        wait.until(
            lambda _: firefox.execute_script("return 'bayes-lab' in sessionStorage") == has_stored_state
        )

    initial_handles = set(firefox.window_handles)
    firefox.switch_to_window(firefox.open(type="tab")["handle"])
    firefox.navigate(f"{server.url}?s={bc.to_link(bc.example('oxygen').with_study(title='Mine'))}")
    wait_for_title("Mine", has_stored_state=True)
    # Without this navigation, the tab's history would restore the scenario from the link.
    firefox.navigate(server.url + "data")
    wait_for_title("Mine", has_stored_state=True)
    for _ in range(2):
        # A listener for "unload" keeps the page out of the back-forward cache, as a long absence does.
        run_in_page(BACKDATE_CLOCK_SCRIPT + "addEventListener('unload', () => {})")
        firefox.navigate(f"http://localhost:{server.port}/_stcore/health")
        firefox.go_back()
        wait_for_title("Mine", has_stored_state=True)

    run_in_page(BACKDATE_CLOCK_SCRIPT)
    with firefox.using_context("chrome"):
        firefox.execute_async_script(
            "gBrowser.removeCurrentTab();"
            "setTimeout(() => arguments[0](!SessionStore.undoCloseTab(window, 0)), 2000)"
        )
    firefox.switch_to_window(wait.until(lambda _: set(firefox.window_handles) - initial_handles).pop())
    wait_for_title("Motor Trend", has_stored_state=False)
