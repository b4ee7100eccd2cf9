"""These tests apply seeded random sequences of edits, navigation and reloads to the app."""

import os
import random

import pytest

import bayes_core as bc
from tests.browser.page_assertions import read_scenario


def _apply_random_edit(visitor, rng):
    """Apply a random input to a visible control that `rng` selects."""
    control = rng.choice(
        visitor.page.locator(".panel :is(input, select, button)[name]:visible").all() or [None]
    )
    if control is None:
        return
    kind = control.evaluate(
        "(element) => element.tagName === 'INPUT' ? element.className || element.type : element.tagName"
    )
    if kind == "number":
        control.fill(rng.choice(["", "0", "-3", "0,5", "2", "1,250", "two", "40", "1e12"]))
        control.press("Enter")
    elif kind == "SELECT":
        control.select_option(index=rng.randrange(control.locator("option").count()))
    elif kind in ("range", "unset"):
        control.press(rng.choice(["Home", "End", "ArrowLeft", "PageUp"]))
    elif kind in ("checkbox", "BUTTON"):
        control.click()


@pytest.mark.parametrize("seed", range(int(os.environ.get("FUZZ_ROUNDS", 1)) * 2))
def test_random_interactions_raise_no_errors_and_preserve_state(open_app, server, seed):
    rng = random.Random(seed)
    visitor = open_app(
        f"?s={bc.to_link(bc.example(('mtcars', 'penguins', 'oxygen', 'automobiles')[seed % 4]))}"
    )
    edit_count = 0
    for _ in range(45):
        before = read_scenario(visitor)
        action = rng.choice(["edit"] * 6 + ["page", "page", "tab", "tab", "reload"])
        if action == "edit":
            _apply_random_edit(visitor, rng)
            after = read_scenario(visitor.wait_until_idle())
            if after != before:
                edit_count += 1
            if after != before and (edit_count == 1 or rng.random() < 0.25):
                # Neither Undo nor Redo reveals hidden responses.
                blinding = {"hide_responses": before.hide_responses or after.hide_responses}
                assert read_scenario(visitor.click("Undo")) == before.replace(**blinding)
                assert read_scenario(visitor.click("Redo")) == after.replace(**blinding)
            continue
        if action == "page":
            visitor.go_to_page(rng.choice(["Explore", "Data", "Elicit", "Models", "Predict", "Check"]))
        elif action == "reload":
            visitor.reload()
        elif tabs := visitor.page.get_by_role("tab").all():
            rng.choice(tabs).click()
        assert read_scenario(visitor.wait_until_idle()) == before
    assert edit_count >= 3
