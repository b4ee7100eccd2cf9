"""These functions compare two snapshots of a prior, field by field."""

import math
from collections.abc import Iterator, Mapping

from bayes_core.formatting import truncate_text
from bayes_core.io.types.column_values import format_level
from bayes_core.scenario.prior_log.log_schema import GROUP_KEY, LoggedChange, PriorSnapshot, Value
from bayes_core.scenario.schema.expert_judgements import ELICITED_FIELDS, ExpertJudgements, Guess

_MAX_TEXT_LENGTH = 1_000
# Fitting the same judgements in other coordinates changes d by rounding error alone.
_RELATIVE_TOLERANCE = 1e-9
_GUESS_FIELDS = ("active", *ELICITED_FIELDS, "mass", "value", "d", "note")
_VARIANCE_FIELDS = ("noise_at", "largest", "noise_worth", "a", "b", "noise_note")


def diff_judgements(
    before: ExpertJudgements, after: ExpertJudgements, ignore_names: bool = False
) -> list[LoggedChange]:
    """Return the changes in one person's judgements, ignoring blank guesses.

    With `ignore_names`, changes of a guess's case are ignored, since it may have been renamed for other data.
    """
    old_guesses, new_guesses = _index_by_id(before), _index_by_id(after)
    changes: list[LoggedChange] = []
    for guess_id, (index, _) in (old_guesses | new_guesses).items():
        old, new = (guesses.get(guess_id, (0, None))[1] for guesses in (old_guesses, new_guesses))
        if old is not new:
            old_values, new_values = _get_guess_values(old), _get_guess_values(new)
            if ignore_names and old and new:
                old_values["case"] = new_values["case"]
            changes += _diff_values(f"Guess {index + 1}", old_values, new_values)
    variance_values = (_get_values(judgements, _VARIANCE_FIELDS) for judgements in (before, after))
    return [*changes, *_diff_values("Scatter", *variance_values)]


def diff_settings(before: PriorSnapshot, after: PriorSnapshot) -> list[LoggedChange]:
    """Return the changes in the prior in use, the robust weight, the formula and the experts' weights."""
    fields: tuple[str, ...] = ("prior_in_use", "robust")
    if before.names_key == after.names_key and any(person.has_judgements for person in after.people):
        fields += ("formula",)
    old_values, new_values = (_get_values(snapshot, fields) for snapshot in (before, after))
    changes = list(_diff_values("Analysis", old_values, new_values))
    old_experts, new_experts = (
        {expert.key: expert for expert in snapshot.people if expert.key != GROUP_KEY}
        for snapshot in (before, after)
    )
    for key, expert in (old_experts | new_experts).items():
        old_weight = old_experts[key].weight if key in old_experts else 1.0
        if key in new_experts:
            changes += _diff_values(expert.name, {"weight": old_weight}, {"weight": expert.weight})
        elif expert.has_judgements:
            changes.append(LoggedChange(subject=expert.name, field="weight", before=old_weight))
    return changes


def _index_by_id(judgements: ExpertJudgements) -> dict[int | None, tuple[int, Guess]]:
    return {guess.id: (index, guess) for index, guess in enumerate(judgements.guesses) if not guess.is_blank}


def _get_values(
    record: Guess | ExpertJudgements | PriorSnapshot, fields: tuple[str, ...]
) -> dict[str, Value]:
    return {field: getattr(record, field) for field in fields}


def _get_guess_values(guess: Guess | None) -> dict[str, Value]:
    """Return the logged fields. None gives the defaults, so a new guess logs only what was entered."""
    if guess is None:
        return {"case": None, **_get_values(Guess(), _GUESS_FIELDS)}
    parts = []
    for name, value in sorted(guess.case.items()):
        if value is not None:
            baseline = (guess.baseline or {}).get(name)
            suffix = "" if baseline is None else f" instead of {format_level(baseline)}"
            parts.append(f"{name} {format_level(value)}{suffix}")
    return {"case": ", ".join(parts) or "any case", **_get_values(guess, _GUESS_FIELDS)}


def _diff_values(
    subject: str, before: Mapping[str, Value], after: Mapping[str, Value]
) -> Iterator[LoggedChange]:
    for field, new in after.items():
        old = before[field]
        is_implied = field == "value" and (old, new) == (before["best"], after["best"])
        if not (is_implied or _is_close(old, new)):
            yield LoggedChange(
                subject=subject, field=field, before=_truncate_text(old), after=_truncate_text(new)
            )


def _is_close(old: Value, new: Value) -> bool:
    if isinstance(old, float) and isinstance(new, float):
        return math.isclose(old, new, rel_tol=_RELATIVE_TOLERANCE)
    return old == new


def _truncate_text(value: Value) -> Value:
    if not isinstance(value, str):
        return value
    return truncate_text(value, _MAX_TEXT_LENGTH) or None
