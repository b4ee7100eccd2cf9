"""These tests cover merging a remote expert's reply link into a study in the same or another tab."""

import pytest

import bayes_core as bc
from tests.browser.page_assertions import read_scenario
from tests.scenario.test_secondary_tables import invite_expert


@pytest.fixture
def links():
    """Return links to the study, and to its remote expert's older and newer replies."""
    session, remote_session = invite_expert()
    newer_scenario = bc.interview.with_answer(remote_session.scenario, 0, best=60)
    return [
        f"elicit?s={bc.to_link(scenario)}"
        for scenario in (session.scenario, remote_session.scenario, newer_scenario)
    ]


def get_best_guess(visitor):
    return read_scenario(visitor).scenarios_by_expert["Remote"].guesses[0].best


def test_reply_merges_in_study_tab_and_older_reply_requires_confirmation(open_app, server, links):
    study_link, older_link, newer_link = links
    visitor = open_app(study_link).select_tab("Study").type("title", "Knee pain")
    assert (
        "The reply of Remote is merged"
        in visitor.open(server.url + newer_link).click("Merge the reply into it").text
    )
    assert (
        "That reply is older" in visitor.open(server.url + older_link).click("Merge the reply into it").text
    )
    assert get_best_guess(visitor.press("keep answers")) == 60
    visitor.select_tab("Experts").page.get_by_text("Merge a reply").click()
    assert get_best_guess(visitor.type("reply", server.url + older_link).press("use reply")) == 55


def test_reply_opened_in_new_tab_is_forwarded_to_study_tab(open_app, links):
    study_link, _, newer_link = links
    assert "paste this link under Elicit" in open_app(newer_link).text
    facilitator = open_app(study_link)
    assert (
        "It has gone to"
        in open_app(newer_link, share_context_with=facilitator).click("Merge the reply into it").text
    )
    facilitator.page.bring_to_front()
    facilitator.page.get_by_text("The reply of Remote is merged").wait_for()
    assert get_best_guess(facilitator.wait_until_idle()) == 60


def test_remote_expert_can_reply_after_reset(open_app, links):
    visitor = open_app(links[1])
    visitor.click("Reset").select_tab("Guesses").enter_guess(0, 50).select_tab("Send back")
    assert bc.from_link(visitor.page.get_by_label("Link", exact=True).input_value()).guesses[0].best == 50
