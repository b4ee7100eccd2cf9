"""The stored fields of a lesson and its steps."""

import re
from collections.abc import Sequence
from typing import Annotated

from pydantic import Field

from bayes_core import limits
from bayes_core.frozen_record import EMPTY_MAPPING, FROZEN, Name, Note, Record
from bayes_core.scenario.schema.expert_judgements import Guess

_GUESS_INDEX_PATTERN = re.compile(r"(guess|d) ([0-9]{1,4})")
_GUESS_ID_PATTERN = re.compile(r"(?:guess|d) #([0-9]{1,15})")


class Step(Record):
    """One step of a lesson: a text, a view of the scenario, and a control that varies one parameter.

    A view or a control that does not apply to the scenario is stored, and validated when the step is shown.

    Parameters
    ----------
    text : str
        The explanation.
    view : str
        The name of the view, such as "fit". The teaching guide lists the views and the controls.
    control : str
        The name of the control, such as "level". A scenario converts a reference to a guess by index, such
        as "guess 0" or "d 0", to one by id, such as "guess #0".
    prediction : str
        A question that the class is asked before the result is shown.
    start : float or None
        The control's initial value. None takes it from the scenario.
    low, high : float or None
        The control's limits. None takes each from the scenario.
    given : mapping of str to float
        The values of up to 20 other controls, for this step only.
    """

    text: Note = ""
    view: Name = "fit"
    control: Name = "level"
    prediction: Note = ""
    start: float | None = None
    low: float | None = None
    high: float | None = None
    given: Annotated[dict[Name, float], Field(max_length=20), FROZEN] = EMPTY_MAPPING

    @property
    def guess_ids(self) -> list[int]:
        """The ids of the guesses that `control` and `given` refer to."""
        return [
            int(match[1])
            for name in (self.control, *self.given)
            if (match := _GUESS_ID_PATTERN.fullmatch(name))
        ]

    def resolve_guesses(self, guesses: Sequence[Guess]) -> Step:
        """Return the step with each index of one of `guesses` replaced by that guess's id."""

        def resolve_control(name: str) -> str:
            match = _GUESS_INDEX_PATTERN.fullmatch(name)
            if match is None or int(match[2]) >= len(guesses):
                return name
            return f"{match[1]} #{guesses[int(match[2])].id}"

        control = resolve_control(self.control)
        overrides = {resolve_control(name): value for name, value in self.given.items()}
        if (control, overrides) == (self.control, self.given):
            return self
        return self.replace(control=control, given=overrides)


class Lesson(Record):
    """A sequence of steps that teaches with a scenario.

    Parameters
    ----------
    title : str
        The lesson's title.
    steps : sequence of Step
        The steps in order, from 1 to 30.
    """

    title: Name = ""
    steps: Annotated[tuple[Step, ...], Field(min_length=1, max_length=limits.MAX_LESSON_STEPS)] = (Step(),)

    def resolve_guesses(self, guesses: Sequence[Guess]) -> Lesson:
        """Return the lesson with `Step.resolve_guesses` applied to each step."""
        steps = tuple(step.resolve_guesses(guesses) for step in self.steps)
        return self if steps == self.steps else self.replace(steps=steps)
