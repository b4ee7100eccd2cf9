"""These edits add, remove and select experts.

The selected expert is the one whose judgements are being edited. All experts are asked about the same cases.
"""

import secrets
from collections.abc import Callable
from typing import Any

from bayes_core.scenario.scenario import Scenario
from bayes_core.scenario.schema.expert_judgements import GROUP_NAME as GROUP_NAME
from bayes_core.scenario.schema.expert_judgements import Expert, Guess


def with_selected_expert(scenario: Scenario, expert_index: int | None) -> Scenario:
    """Return the scenario with the expert at `expert_index` selected, or the group if it is None."""
    return scenario.replace(speaker=expert_index)


def map_judgements(scenario: Scenario, change: Callable[[Scenario], Scenario]) -> Scenario:
    """Apply `change` with each expert, and then the group, selected in turn, and restore the selection."""
    if not scenario.experts:
        return change(scenario)
    active_index = scenario.speaker
    for index in (*range(len(scenario.experts)), None):
        scenario = change(with_selected_expert(scenario, index))
    return with_selected_expert(scenario, active_index)


def get_subject_key(guess: Guess) -> str:
    """Return a key that is equal for guesses with the same `case` and `baseline`."""
    return repr((sorted(guess.case.items()), guess.baseline and sorted(guess.baseline.items())))


def make_blank_guesses(scenario: Scenario) -> list[Guess]:
    """Return a blank guess for each distinct case, with the selected expert's cases first.

    A case is included if anyone has made a judgement about it, or if the selected expert lists it.
    """
    guesses = (guess for judgements in scenario.all_judgements for guess in judgements.guesses)
    candidates = (guess for guess in guesses if not guess.is_blank or guess in scenario.guesses)
    return list(
        {
            get_subject_key(guess): Guess(case=guess.case, baseline=guess.baseline, id=guess.id)
            for guess in candidates
        }.values()
    )


def start_interview(scenario: Scenario, expert_index: int | None) -> Scenario:
    """Select the expert at `expert_index`, and add blank guesses for the cases that only others have."""
    blank_guesses = make_blank_guesses(scenario)
    activated = with_selected_expert(scenario, expert_index)
    retained = [guess for guess in activated.guesses if not (guess.is_blank and guess.active)]
    by_subject = {get_subject_key(guess): guess for guess in retained}
    used_ids = {guess.id for guess in retained}
    blank_guesses = [blank.replace(id=None) if blank.id in used_ids else blank for blank in blank_guesses]
    # The guesses follow the order of the cases, so that a guess has the same number for every expert.
    guesses = [by_subject.get(get_subject_key(blank), blank) for blank in blank_guesses]
    return activated.replace(guesses=guesses + [guess for guess in retained if guess not in guesses])


def with_expert(scenario: Scenario, name: str = "", role: str = "") -> Scenario:
    """Add an expert to a scenario, and select that expert.

    The first expert takes over any judgements that the scenario already has. Each later expert starts
    with a blank guess for every case that the others were asked about.

    Parameters
    ----------
    scenario : Scenario
        The scenario to add the expert to. It is not modified.
    name : str, optional
        The expert's name, which must be unique. The default is a numbered name, such as "Expert 2".
    role : str, optional
        A description of the expert's role or expertise.

    Returns
    -------
    Scenario
        A copy in which the new expert is selected, so that `interview.with_answer` and
        `interview.with_noise` edit that expert's judgements.

    Raises
    ------
    InputError
        If `name` is not valid or is already in use, or if there would be more than 30 experts.
    """
    used_names = {expert.name for expert in scenario.experts}
    name = name or next(
        candidate for i in range(len(used_names) + 1, 100) if (candidate := f"Expert {i}") not in used_names
    )
    expert = Expert(name=name, role=role, key=secrets.token_hex(4))
    if not scenario.experts:
        return scenario.replace(experts=[expert], speaker=0, pooled=True)
    return start_interview(scenario.replace(experts=[*scenario.experts, expert]), len(scenario.experts))


def with_expert_details(scenario: Scenario, index: int, **changes: Any) -> Scenario:
    """Return the scenario with `changes`, such as `name`, `role` or `weight`, made to expert `index`."""
    experts = list(scenario.experts)
    experts[index] = experts[index].replace(**changes)
    return scenario.replace(experts=experts)


def remove_expert(scenario: Scenario, position: int) -> Scenario:
    """Return the scenario without the expert at index `position`.

    The last expert's judgements become the consensus, unless the consensus has judgements of its own.
    """
    remaining, speaker = list(scenario.experts), scenario.speaker
    removed = remaining.pop(position)
    if not remaining:
        consensus = scenario.consensus if scenario.consensus.has_judgements else removed.judgement_fields
        return scenario.replace(experts=(), speaker=None, consensus=consensus, pooled=True)
    if speaker is not None and speaker >= position:
        speaker = max(speaker - 1, 0)
    return scenario.replace(experts=remaining, speaker=speaker)
