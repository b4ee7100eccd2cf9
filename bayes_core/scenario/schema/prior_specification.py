"""Every person's judgements, which person is selected, and how the judgements combine into a prior."""

from collections.abc import Iterator
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, ValidationInfo

from bayes_core import limits
from bayes_core.engines.mixture_prior import ROBUST_NAME
from bayes_core.scenario.schema.composite_record import CompositeRecord, Part
from bayes_core.scenario.schema.expert_judgements import (
    GROUP_NAME,
    JUDGEMENT_FIELDS,
    Expert,
    ExpertJudgements,
    Guess,
    Revision,
)
from bayes_core.scenario.schema.measure_assignment import assign_measures


def _validate_names(experts: tuple[Expert, ...]) -> tuple[Expert, ...]:
    names = [GROUP_NAME, ROBUST_NAME, *(expert.name for expert in experts)]
    if len(set(names)) < len(names):
        raise ValueError("each needs a name of their own")
    return experts


def _validate_speaker(speaker: int | None, info: ValidationInfo) -> int | None:
    if speaker is not None and speaker >= len(info.data.get("experts", ())):
        raise ValueError(f"there is no such expert (index {speaker})")
    return speaker


class PriorSpecification(Part):
    """The judgements of each of the `experts`, and the group's `consensus`.

    `speaker` is the index of the selected expert, or None for the group. Without experts, `consensus` holds
    the only judgements. With experts, the prior is their pool if `pooled`, or else the consensus. `robust` is
    the weight of a robust component that is mixed with either. Unless `informative`, the prior is weakly
    informative if `weak`, or else noninformative.
    """

    informative: bool = True
    weak: bool = False
    experts: Annotated[
        tuple[Expert, ...], Field(max_length=limits.MAX_EXPERTS), AfterValidator(_validate_names)
    ] = ()
    speaker: Annotated[Annotated[int, Field(ge=0)] | None, AfterValidator(_validate_speaker)] = None
    consensus: ExpertJudgements = ExpertJudgements()
    pooled: bool = True
    robust: Annotated[float, Field(ge=0, le=1)] = 0.0

    @property
    def selected(self) -> ExpertJudgements:
        """The judgements of the selected person."""
        return self.consensus if self.speaker is None else self.experts[self.speaker]

    @classmethod
    def get_flat_paths(cls) -> dict[str, str]:
        """Expose the selected person's judgements too."""
        return {name: f"selected.{name}" for name in JUDGEMENT_FIELDS} | super().get_flat_paths()

    @classmethod
    def from_flat_fields(cls, **fields: Any) -> Self:
        """Return the default specification with these fields changed."""
        return cls().replace(**fields)

    def replace(self, **changes: Any) -> Self:
        """Return a changed copy. Fields of ExpertJudgements apply to the person who is selected in the copy.

        If the change names the first experts and selects one who has no judgements, that expert takes over
        those that were given without a name.
        """
        judgements = {name: changes.pop(name) for name in JUDGEMENT_FIELDS if name in changes}
        new = super().replace(**changes) if changes else self
        if not self.experts and new.speaker is not None and not new.selected.has_judgements:
            judgements = self.consensus.judgement_fields | judgements
            new = super().replace(**{"consensus": ExpertJudgements()} | changes)
        return new._replace_selected(new.selected.replace(**judgements)) if judgements else new

    def _replace_selected(self, judgements: ExpertJudgements) -> Self:
        """Replace the selected judgements without validation, which a drag would repeat in every frame.

        That is safe because no name or index changes.
        """
        if self.speaker is None:
            return self.model_copy(update={"consensus": judgements})
        experts: list[ExpertJudgements] = list(self.experts)
        experts[self.speaker] = judgements
        return self.model_copy(update={"experts": tuple(experts)})

    def isolate_judgements(self, judgements: ExpertJudgements) -> Self:
        """Return a copy that has no experts, and only these judgements."""
        return super().replace(experts=(), speaker=None, consensus=judgements.judgement_fields)

    def assign_measures(self, formula: str) -> Self:
        """Return the specification with a measure, that of the response of `formula`, on every difference."""
        people = (*self.experts, self.consensus)
        if not any(guess.needs_measure for person in people for guess in person.guesses):
            return self
        *experts, consensus = (
            person.replace(guesses=assign_measures(person.guesses, formula)) for person in people
        )
        return super().replace(experts=experts, consensus=consensus)

    def __repr_args__(self) -> Iterator[tuple[str | None, Any]]:
        """List the judgements of a selected group as fields, as a composite's constructor takes them."""
        for name, value in super().__repr_args__():
            if name == "consensus" and self.speaker is None:
                yield from value.__repr_args__()
            else:
                yield name, value


class HasPrior(CompositeRecord):
    """The flat view of a PriorSpecification."""

    prior_specification: PriorSpecification
    informative: bool
    weak: bool
    experts: tuple[Expert, ...]
    speaker: int | None
    consensus: ExpertJudgements
    pooled: bool
    robust: float
    # These are the selected person's.
    guesses: tuple[Guess, ...]
    a: float | None
    b: float | None
    noise_at: float | None
    noise_note: str
    largest: float | None
    is_inferred: bool
    noise_worth: float
    noise_earlier: tuple[Revision, ...]
    saw_responses: bool | None

    @property
    def selected_judgements(self) -> ExpertJudgements:
        """The judgements of the expert at index `speaker`, or else the group's."""
        return self.prior_specification.selected

    @property
    def all_judgements(self) -> list[ExpertJudgements]:
        """Every person's judgements, with the selected person's first."""
        selected = self.selected_judgements
        return [selected, *(person for person in (*self.experts, self.consensus) if person is not selected)]

    @property
    def judgement_fields(self) -> dict[str, Any]:
        """The selected person's judgements, by field name."""
        return self.selected_judgements.judgement_fields

    @property
    def has_judgements(self) -> bool:
        """Whether the selected person has entered any judgement or note."""
        return self.selected_judgements.has_judgements

    @property
    def was_interviewed(self) -> bool:
        """Whether the selected person gave any answer in the interview."""
        return self.selected_judgements.was_interviewed

    @property
    def reference_mean(self) -> float | None:
        """The mean response at which the selected person stated the residual variance."""
        return self.selected_judgements.reference_mean
