"""These helpers read the app's state and compare the displayed results with `bayes_core`."""

import bayes_core as bc
from bayes_core.formatting import format_interval, format_percent
from bayes_ui.session import state_serialization


def read_scenario(visitor):
    """Return the scenario in sessionStorage, which omits uploaded rows, or else the one in the URL."""
    state = visitor.page.evaluate("JSON.parse(sessionStorage.getItem('bayes-lab'))?.current?.state")
    if not state:
        return bc.from_link(visitor.page.url)
    header, history = state_serialization.deserialize_state(state.encode())
    return history[header.position]


def read_share_link(visitor):
    link = visitor.click("Save and share").page.get_by_label("Link", exact=True).input_value()
    visitor.page.keyboard.press("Escape")
    return link


def wait_for_reconnect(visitor, action):
    """Call `action`, and wait until the visitor has a session on another server."""
    previous_tab_id = visitor.page.evaluate("bayesShell.data.keeping.visit")
    action()
    visitor.page.wait_for_function(
        "(previousTabId) => bayesShell.data.keeping.visit !== previousTabId", arg=previous_tab_id
    )
    return visitor.wait_until_idle()


def assert_shows_results(visitor, posterior, comparison=None, level=0.95):
    """Assert that Explore's charts show the intervals of `posterior` and the models of `comparison`."""
    chart_text = " ".join(visitor.get_chart_texts("Coefficients"))
    for _, row in posterior.coefficients(level).head(4).iterrows():
        assert format_interval(row["lower"], row["upper"]) in chart_text
    if comparison:
        assert set(map(format_percent, comparison.model_probabilities.probabilities[:3])) <= set(
            visitor.get_chart_texts("Most probable models")
        )


def assert_shows_scenario(visitor, scenario):
    assert_shows_results(visitor, scenario.fit(), scenario.compare(), scenario.level)
