"""Assignment of the measure, such as "ratio", in which a guess or a question states a difference."""

from contextlib import suppress

from bayes_core.errors import InputError
from bayes_core.formula.formula_parser import parse_response
from bayes_core.posterior.question_encoding import Question
from bayes_core.scenario.schema.expert_judgements import Guess


def assign_measures[Entry: (Guess, Question)](entries: tuple[Entry, ...], formula: str) -> tuple[Entry, ...]:
    """Return the entries, with the measure of the response of `formula` on those that need one."""
    if any(entry.needs_measure for entry in entries):
        with suppress(InputError):
            response = parse_response(formula)
            return tuple(
                entry.replace(measure=entry.get_measure(response)) if entry.needs_measure else entry
                for entry in entries
            )
    return entries
