"""Tests that seeded random edit sequences preserve guesses and never expose hidden responses."""

import base64
import os
import random
import re
import zlib
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest

import bayes_core as bc
from bayes_core.elicitation import suggested_comparisons
from bayes_core.elicitation.candidate_cases import compute_central_case
from bayes_core.formula import formula_builder
from bayes_core.scenario.edits import model_changes, prior_archive, row_edits, table_matching
from bayes_core.scenario.storage.serialization import serialize_scenario
from bayes_ui.export import analysis_report
from bayes_ui.session.browser_tab import BrowserTab
from bayes_ui.session.session_state import Session

# This pattern matches the leading digits of every response value, and no other value.
RESPONSE_PATTERN = re.compile(r"(?<![\w.])98,?76\d")


def build_csv(names, levels, seed):
    rng = np.random.default_rng(seed)
    columns = [98760 + 9 * rng.random(12), 10 * rng.random(12), np.resize(levels, 12)]
    return pd.DataFrame(dict(zip(names, columns, strict=True))).round(2).to_csv(index=False).encode()


FILES = {
    "a.csv": build_csv(["Yield", "Rain", "Soil"], ["Clay", "Loam"], 1),
    "b.csv": build_csv(["yield", "rain", "soil"], ["clay", "loam"], 2),
    "c.csv": build_csv(["crop", "rain", "Soil"], ["heavy", "loam"], 3),
    "d.csv": build_csv(["pain", "dose", "arm"], ["new", "old"], 4),
}


def collect_guess_notes(scenario):
    all_judgements = (
        judgements for settings in (scenario, *scenario.set_aside) for judgements in settings.all_judgements
    )
    return {guess.note for judgements in all_judgements for guess in judgements.guesses} - {""}


class RandomEditor:
    """A simulated user applies seeded random edits to the session of one browser tab."""

    def __init__(self, seed):
        self.rng, self.guess_count = random.Random(seed), 0
        self.tab = BrowserTab("", Session(bc.example("mtcars")))

    @property
    def session(self):
        return self.tab.session

    def add_guess(self):
        def append_guess(scenario):
            case = bc.suggest_cases(scenario.data, 1).to_dict("records") or [{}]
            guess = bc.Guess(case=case[0], value=self.guess_count, note=f"answer {self.guess_count}")
            return scenario.replace(guesses=[*scenario.guesses, guess], informative=True)

        self.guess_count += 1
        self.session.try_commit(append_guess)

    def add_question(self):
        def append_question(scenario):
            name = self.rng.choice(scenario.data.design.predictors or ["nothing"])
            case, baseline = suggested_comparisons.make_default_comparison(scenario.data, name)
            guess = bc.Guess(case=case, baseline=baseline, value=1, note=f"slope {self.guess_count}")
            return scenario.with_question(bc.Question(case=case, baseline=baseline)).replace(
                guesses=[*scenario.guesses, guess]
            )

        self.guess_count += 1
        self.session.try_commit(append_question)

    def filter_rows(self):
        def apply_filter(scenario):
            column = self.rng.choice(scenario.data.design.predictors or ["nothing"])
            value = str(compute_central_case(scenario.data).get(column))
            weights = column if self.rng.random() < 0.3 else None
            return row_edits.with_weights_and_filters(
                scenario, weights, [bc.Filter(column=column, without=[value])]
            )

        self.session.try_commit(apply_filter)

    def switch_expert(self):
        scenario = self.session.scenario
        expert_index = self.rng.choice([None, *range(len(scenario.experts) + 1)])
        is_new = expert_index == len(scenario.experts)
        self.session.commit(
            bc.experts.with_expert(scenario) if is_new else bc.experts.start_interview(scenario, expert_index)
        )

    def pin_fit(self):
        self.session.commit(self.session.scenario.with_pin().replace(informative=False, weak=True))

    def load_file(self):
        name = self.rng.choice(list(FILES))
        self.session.commit(model_changes.with_file(self.session.scenario, FILES[name], name))
        while self.session.scenario.unmatched:
            self.match_column()
        # The simulated user selects the response, which is the first column of every file.
        self.set_response(self.session.scenario.table.columns[0])

    def match_column(self):
        scenario = self.session.scenario
        name, (response, *others) = scenario.unmatched[0], scenario.table.columns
        unused_columns = [column for column in others if column not in scenario.parsed_formula.predictors]
        column = (
            response
            if name == prior_archive.get_response_column(scenario)
            else self.rng.choice([*unused_columns, None])
        )
        should_decline = scenario.has_user_content and self.rng.random() < 0.3
        self.session.commit(
            table_matching.with_new_model(scenario)
            if should_decline
            else table_matching.with_column_match(scenario, name, column)
        )

    def set_response(self, column):
        formula = formula_builder.with_response(self.session.scenario.parsed_formula, column)
        self.session.try_commit(lambda scenario: model_changes.with_formula(scenario, str(formula)))

    def set_ranges(self):
        ranges = [bc.Range(name="RAIN", low=0, high=self.rng.randint(5, 9))]
        self.session.try_commit(lambda scenario: model_changes.with_ranges(scenario, "YIELD", ranges))

    def open_example(self):
        self.session.commit(
            prior_archive.with_example(self.session.scenario, self.rng.choice(["mtcars", "oxygen"]))
        )

    def restore_prior(self):
        if entries := self.session.scenario.set_aside:
            self.session.try_commit(
                lambda scenario: table_matching.with_archived_prior(scenario, self.rng.choice(entries))
            )

    def hide_responses(self):
        # A user who hides the responses has already selected the response column.
        if self.session.scenario.source.rows:
            self.set_response(self.session.scenario.table.columns[0])
        self.session.commit(self.session.scenario.replace(hide_responses=True))

    def reveal_responses(self):
        self.session.reveal_responses()

    def undo_and_redo(self):
        before = self.session.scenario
        step_count = self.rng.randint(1, 5)
        depth = len(self.session.undo_stack)
        for _ in range(step_count):
            self.session.undo()
            self.assert_responses_hidden()
        for _ in range(depth - len(self.session.undo_stack)):
            self.session.redo()
            self.assert_responses_hidden()
        if len(self.session.undo_stack) < depth:
            assert "Reveal it first" in self.session.notices[0][1]
            self.session.restore_history(
                self.session.history, depth, self.session.table_store, self.session.logs
            )
        assert self.session.scenario.replace(hide_responses=False) == before.replace(hide_responses=False)

    def save_and_load(self):
        before = self.session.scenario
        self.session.commit(bc.load_scenario(serialize_scenario(before.replace(hide_responses=False))))
        assert self.session.scenario == before

    def round_trip_link(self):
        scenario = self.session.scenario
        link = bc.to_link(scenario)
        assert not RESPONSE_PATTERN.search(zlib.decompress(base64.urlsafe_b64decode(link + "===")).decode())
        assert (bc.from_link(link).guesses, bc.from_link(link).formula) == (
            scenario.guesses,
            scenario.formula,
        )

    def reload_tab(self):
        old_tab, persisted = self.tab, self.tab.build_persistence_payload()
        if persisted["state"]:
            self.tab = BrowserTab("", Session(bc.example("mtcars")))
            self.tab.received_blobs = {
                label: b"".join(old_tab.encrypt_blob(label)[1]) for label in persisted["parts"]
            }
            self.tab.received_state = "ticket", persisted["state"].encode()
            self.tab.apply_received_state()
            assert (self.session.scenario, len(self.session.undo_stack)) == (
                old_tab.session.scenario,
                len(old_tab.session.undo_stack),
            )

    def assert_responses_hidden(self):
        scenario = self.session.scenario
        if scenario.hide_responses:
            visible_texts = [str(scenario.overview.issues), str(self.session.notices)]
            for section in analysis_report.build_report_sections(scenario, None):
                visible_texts += [*section.texts, *(table.to_csv() for table in section.tables.values())]
            with suppress(bc.InputError):
                visible_texts.append(serialize_scenario(scenario, include_responses=False).decode())
            assert not RESPONSE_PATTERN.search(" ".join(visible_texts))


def test_undo_stops_before_step_that_exposes_hidden_response():
    initial = model_changes.create_initial_scenario(bc.Source.read(FILES["a.csv"], "a.csv"))
    session = Session(initial)
    session.commit(model_changes.with_formula(initial, "Yield ~ Rain"))
    session.commit(session.scenario.replace(hide_responses=True))
    session.undo()
    session.undo()
    assert (initial.formula, session.scenario.formula) == ("Rain ~ Yield + Soil", "Yield ~ Rain")
    assert "hidden 'Yield' as a predictor" in session.notices[0][1]


# Repeated names are selected twice as often.
ACTIONS = (
    "add_question switch_expert switch_expert filter_rows pin_fit add_guess add_guess load_file load_file "
    "set_ranges open_example restore_prior hide_responses reveal_responses undo_and_redo save_and_load "
    "round_trip_link reload_tab"
)


@pytest.mark.parametrize("seed", range(8 * int(os.environ.get("FUZZ_ROUNDS", 1))))
@pytest.mark.slow
def test_random_edits_preserve_guesses_and_keep_responses_hidden(seed):
    editor, previous_notes = RandomEditor(seed), set()
    for _ in range(40):
        action, was_hidden = editor.rng.choice(ACTIONS.split()), editor.session.scenario.hide_responses
        getattr(editor, action)()
        scenario = editor.session.scenario
        assert collect_guess_notes(scenario) >= previous_notes, action
        assert scenario.hide_responses or not was_hidden or action == "reveal_responses", action
        previous_notes = collect_guess_notes(scenario)
        editor.assert_responses_hidden()
    assert previous_notes
