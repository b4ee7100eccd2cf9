"""The module builds invitations for remote experts, and merges their replies into the study."""

from contextlib import suppress
from typing import Any

from bayes_core.data.model_frame import Predictors
from bayes_core.errors import InputError
from bayes_core.formatting import choose_round_step, format_quoted_list, round_to_step
from bayes_core.formula.formula_parser import parse_response
from bayes_core.formula.terms import Formula
from bayes_core.scenario.edits import column_renaming, experts, interview, prior_archive
from bayes_core.scenario.prior_log.log_updates import get_person_key, log_changes, log_reply, sync_log
from bayes_core.scenario.scenario import Scenario
from bayes_core.scenario.schema.data_source import Range, Source
from bayes_core.scenario.schema.expert_judgements import (
    ELICITED_FIELDS,
    ExpertJudgements,
    Guess,
    append_revision,
)
from bayes_core.scenario.schema.study_description import Study
from bayes_core.scenario.secondary_tables import match_columns, match_levels


def invitation(scenario: Scenario, position: int) -> Scenario:
    """Build the scenario to send to a remote expert.

    It contains the formula, the cases as blank guesses, and the study's title, purpose, definitions and
    units. Rounded predictor ranges replace the data. It contains no rows, judgements or experts' names.

    Parameters
    ----------
    scenario : Scenario
        The study.
    position : int
        The index of the expert in `scenario.experts`.

    Returns
    -------
    Scenario
        The invitation, which `to_link` can encode. It carries a key by which `merged` identifies the
        expert. If the formula is undefined on the ranges, an additive formula replaces it.

    Raises
    ------
    InputError
        If the study's formula does not fit its data.
    IndexError
        If there is no expert at `position`.
    """
    data, study = scenario.data, scenario.study
    columns = [data.response.column, *data.design.predictors]
    ranges = [_compute_rounded_range(data, name) for name in data.design.predictors] or [
        Range(name="case", low=0, high=1)
    ]
    description = Study(
        title=study.title,
        purpose=study.purpose,
        definitions={name: study.definitions[name] for name in columns if name in study.definitions},
        units={name: unit for name in columns if (unit := scenario.units.get(name))},
    )
    blank_guesses = [
        blank.replace(case={name: blank.case.get(name) for name in data.design.predictors})
        for blank in experts.make_blank_guesses(scenario)
    ]
    new = Scenario(
        source=Source(ranges=tuple(ranges)),
        formula=str(scenario.parsed_formula),
        guesses=tuple(blank_guesses),
        study=description,
        invitation=get_invitation_keys(scenario)[position],
    )
    with suppress(InputError):
        _ = new.data
        return new
    # Arithmetic on several columns may be undefined when their ranges vary independently.
    additive_formula = Formula.from_columns(data.response.column, data.design.predictors)
    return new.replace(formula=str(Formula(data.response, additive_formula.terms)))


def _compute_rounded_range(data: Predictors, name: str) -> Range:
    """Return a predictor's range, rounded outwards to hide the rows' values, but never across zero."""
    if name in data.design.levels:
        levels = data.design.levels[name]
        return Range(name=name, levels=levels if levels[1:] else (*levels, f"not {levels[0]}"))
    low, _, high = data.ranges[name]
    if (low, high) != (0, 1):
        step = choose_round_step((high - low or abs(high) or 1) / 5)
        start = round_to_step(low - 0.51 * step, step)
        if start > 0 or low < 0:
            low = start
        elif low != 0:
            low = choose_round_step(0.99 * low)
        high = round_to_step(high + 0.51 * step, step)
    return Range(name=name, low=low, high=high, dates=name in data.design.date_columns)


def is_reply_older(scenario: Scenario, reply: Scenario) -> bool | None:
    """Return whether `reply` predates different judgements that it would replace, or None if unknown."""
    index = find_invited_expert(scenario, reply)
    if index is None:
        return False
    expert = scenario.experts[index]
    if not expert.has_judgements:
        return False
    reply_judgements = _match_names(scenario, reply).selected_judgements
    if _get_elicited_values(expert) == _get_elicited_values(reply_judgements):
        return False
    answer_time = sync_log(scenario).log.get_last_answer_time(get_person_key(expert))
    return reply.answered_at < answer_time if reply.answered_at and answer_time else None


def get_invitation_keys(scenario: Scenario) -> list[str]:
    """Return the key that each expert's invitation and reply carry."""
    return [expert.key or f"expert {number}" for number, expert in enumerate(scenario.experts, 1)]


def find_invited_expert(scenario: Scenario, reply: Scenario) -> int | None:
    """Return the index of the expert whose invitation `reply` answers, or None if there is none."""
    keys = get_invitation_keys(scenario)
    return keys.index(reply.invitation) if reply.invitation in keys else None


def _get_elicited_values(judgements: ExpertJudgements) -> object:
    guesses = {
        experts.get_subject_key(guess): guess.elicited_values
        for guess in judgements.guesses
        if not guess.is_blank
    }
    return guesses, judgements.largest


def _match_names(scenario: Scenario, reply: Scenario) -> Scenario:
    """Return `reply` with its columns and levels renamed to match the study's current data."""
    columns = [
        prior_archive.get_response_column(reply),
        *(predictor_range.name for predictor_range in reply.source.ranges),
    ]
    names = match_columns(scenario, columns)
    recodings = {
        names[predictor_range.name]: match_levels(
            scenario, names[predictor_range.name], predictor_range.levels
        )
        for predictor_range in reply.source.ranges
        if names.get(predictor_range.name) in scenario.source.load().names
    }
    reply = column_renaming.rename_columns(reply, {old: new for old, new in names.items() if old != new})
    return column_renaming.recode_levels(reply, recodings)


def merged(scenario: Scenario, reply: Scenario, *, replace_newer: bool = False) -> Scenario:
    """Merge a remote expert's reply into the study.

    The judgements are calibrated under the study's own model. Any that they replace are kept as revisions,
    and the merge is logged. A reply that matches no known invitation adds a new expert.

    Parameters
    ----------
    scenario : Scenario
        The study. It is not modified.
    reply : Scenario
        A scenario from `invitation`, to which the expert has added judgements.
    replace_newer : bool, default False
        Whether to accept a reply that is older than the expert's current judgements.

    Returns
    -------
    Scenario
        A copy of the study with the expert's judgements, and with `informative` set to True.

    Raises
    ------
    InputError
        If `reply` is not a reply to an invitation, is about another response or has no judgements, or if
        it is older than the judgements that it would replace and `replace_newer` is False.
    """
    response = scenario.data.response
    original_reply = reply
    scenario = sync_log(scenario)
    if not reply.invitation or reply.experts:
        raise InputError("That is a whole study, and not an expert's reply. Open it from Save and share.")
    reply = _match_names(scenario, reply)
    reply_column = prior_archive.get_response_column(reply)
    if reply_column != response.column:
        raise InputError(
            f"That reply is about {format_quoted_list([reply_column])}, and this study about "
            f"{format_quoted_list([response.column])}."
        )
    if not reply.has_judgements:
        raise InputError("That reply has no answers. It may be the invitation itself.")
    if not replace_newer and is_reply_older(scenario, original_reply):
        raise InputError(
            "That reply is older than the answers that it would replace. Pass replace_newer=True to use it."
        )
    if (index := find_invited_expert(scenario, reply)) is None:
        if not scenario.experts and scenario.has_judgements:
            # The existing judgements need an expert of their own, or the reply would replace them.
            scenario = experts.with_expert(scenario)
        name = reply.respondent[:100] if reply.respondent not in scenario.scenarios_by_expert else ""
        scenario = experts.with_expert_details(experts.with_expert(scenario, name), -1, key=reply.invitation)
        index = len(scenario.experts) - 1
        scenario = log_changes(scenario)
    active_index = scenario.speaker
    new = experts.with_selected_expert(scenario, index)
    old_guesses = {experts.get_subject_key(guess): guess for guess in new.guesses if not guess.is_blank}
    guesses = [
        _merge_guess(old_guesses.pop(experts.get_subject_key(guess), None), guess) for guess in reply.guesses
    ]
    revisions = (
        new.noise_earlier if len(new.noise_earlier) > len(reply.noise_earlier) else reply.noise_earlier
    )
    if not revisions or (revisions[-1].was, revisions[-1].now) != (new.largest, reply.largest):
        revisions = append_revision(
            revisions, "largest", None if new.is_inferred else new.largest, reply.largest
        )
    changes: dict[str, Any] = {"guesses": [*guesses, *old_guesses.values()], "noise_earlier": revisions}
    if parse_response(reply.formula).form != response.form:
        # The reply's a and b are on another scale, so they are recalibrated from its judgements.
        changes |= {"a": 0, "b": 0}
    new, _ = column_renaming.match_level_spellings(new.replace(**(reply.judgement_fields | changes)))
    new = interview.restore_elicited_values(new)
    new = experts.with_selected_expert(new, active_index).replace(informative=True)
    return log_reply(new, new.experts[index], original_reply)


def _merge_guess(old: Guess | None, new: Guess) -> Guess:
    """Return `new` with the replaced values of `old` among its revisions."""
    if old is None:
        return new
    revisions = max(old.earlier, new.earlier, key=len)
    for field in ELICITED_FIELDS:
        if not any((revision.field, revision.was) == (field, getattr(old, field)) for revision in revisions):
            revisions = append_revision(revisions, field, getattr(old, field), getattr(new, field))
    return new.replace(earlier=revisions, note=new.note or old.note, id=old.id)
