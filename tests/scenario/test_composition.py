"""Tests that a scenario is composed of parts and that its flat fields address the active expert."""

import json
import pickle
from annotationlib import get_annotations

import pytest

import bayes_core as bc
from bayes_core.scenario.schema.archived_prior import ArchivedPrior
from bayes_core.scenario.schema.reference_fit import ReferenceFit
from bayes_core.scenario.schema.table_settings import TableSettings
from bayes_core.scenario.storage.serialization import serialize_scenario

CARS = bc.example("mtcars")
PANEL = bc.experts.with_expert(bc.experts.with_expert(CARS, "A"), "B").with_guess(0, value=30).replace(a=7)


def test_active_expert_entry_holds_current_judgements():
    first, second = PANEL.experts
    assert (PANEL.speaker, second.guesses, second.a) == (1, PANEL.guesses, 7)
    assert second.guesses[0].value == 30
    assert first.judgement_fields == CARS.judgement_fields
    assert not PANEL.consensus.has_judgements


@pytest.mark.parametrize("speaker", [0, 1, None])
def test_selecting_expert_changes_only_speaker_index(speaker):
    selected = bc.experts.with_selected_expert(PANEL, speaker)
    assert (selected.speaker, selected.experts, selected.consensus) == (
        speaker,
        PANEL.experts,
        PANEL.consensus,
    )
    assert selected.guesses == (PANEL.consensus if speaker is None else PANEL.experts[speaker]).guesses
    assert bc.load_scenario(serialize_scenario(selected)) == selected


def test_constructor_assigns_flat_judgements_to_speaker():
    experts = [bc.Expert(name="A", a=1), bc.Expert(name="B")]
    scenario = bc.Scenario(
        source=CARS.source, formula=CARS.formula, guesses=CARS.guesses, a=2, experts=experts, speaker=1
    )
    assert [(expert.guesses, expert.a) for expert in scenario.experts] == [((), 1), (CARS.guesses, 2)]


def test_serialization_stores_speaker_judgements_at_top_level():
    stored = json.loads(serialize_scenario(PANEL))["scenario"]
    assert (stored["a"], [expert["a"] for expert in stored["experts"]]) == (7, [CARS.a, 0])


def test_copy_shares_unchanged_parts():
    parts = PANEL.with_guess(0, d=5).get_parts()
    assert [name for name, part in PANEL.get_parts().items() if parts[name] is not part] == [
        "prior_specification"
    ]


def test_pickle_round_trip_preserves_equality_and_hash():
    scenario = PANEL.with_pin()
    restored = pickle.loads(pickle.dumps(scenario))
    assert (restored, hash(restored)) == (scenario, hash(scenario))


@pytest.mark.parametrize("composite_type", [bc.Scenario, ReferenceFit, ArchivedPrior, TableSettings])
def test_every_field_belongs_to_one_part_and_has_type_annotation(composite_type):
    fields = [name for part in composite_type.part_types.values() for name in part.get_flat_paths()]
    annotated = {name for base in composite_type.__mro__ for name in get_annotations(base)}
    assert len(fields) == len(set(fields))
    assert set(fields) <= annotated


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda cars: cars.with_guess(9, value=2), "index 9, counting from 0 among 4 guesses"),
        (lambda cars: bc.interview.with_answer(cars, "wt", best=3), "No guess has the index 'wt'"),
        (lambda cars: cars.replace(source=cars.table), "Source.of"),
    ],
)
def test_invalid_argument_is_named_in_error(edit, message):
    with pytest.raises(bc.InputError, match=message):
        edit(bc.example("mtcars"))
