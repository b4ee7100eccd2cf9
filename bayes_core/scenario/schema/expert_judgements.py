"""One person's judgements, both as elicited and as fitted."""

from typing import Annotated, Any

from pydantic import AfterValidator, Field

from bayes_core import limits
from bayes_core.formula.cases import Case
from bayes_core.formula.response import Response
from bayes_core.frozen_record import EMPTY_MAPPING, UNCOMPARED, Name, Note, Record

# The elicited fields of a Guess, in ascending order of value.
ELICITED_FIELDS = ("least", "low", "best", "high", "most")
GROUP_NAME = "The group"


class Revision(Record):
    """A change of one elicited value: the `field` name, the old value `was`, and the new value `now`."""

    field: Name
    was: float
    now: float | None


Revisions = Annotated[tuple[Revision, ...], Field(max_length=limits.MAX_REVISIONS)]


def append_revision(
    revisions: tuple[Revision, ...], field: str, old_value: float | None, new_value: float | None
) -> tuple[Revision, ...]:
    """Return `revisions` with this change appended, unless `old_value` is None or unchanged.

    At `limits.MAX_REVISIONS`, the first 10 revisions and the most recent ones are retained.
    """
    if old_value is None or old_value == new_value:
        return revisions
    retained = revisions if len(revisions) < limits.MAX_REVISIONS else (*revisions[:10], *revisions[11:])
    return (*retained, Revision(field=field, was=old_value, now=new_value))


class Guess(Record):
    """One pseudo-observation as it was entered, so any field may be missing or invalid.

    The fit uses `value` and `d`. The elicited values from which those are derived are stored separately.

    Parameters
    ----------
    case : mapping
        The predictors' values, by name.
    value : float or None
        The prior estimate of the mean response at `case`.
    d : float or None
        The variance of that estimate relative to σ², so the guess has the weight of 1/d observations.
    active : bool
        Whether the prior includes the guess.
    low, high : float or None
        The elicited interval, which has probability `mass`.
    note : str
        The rationale.
    baseline : mapping or None
        A second case. If given, all values describe the difference of `case` from it.
    measure : str or None
        The measure of that difference, such as "ratio". A scenario records it, and omits the guess while
        the response has another measure.
    least, most : float or None
        The elicited plausible limits.
    best : float or None
        The elicited best estimate.
    mass : float
        The probability of the interval from `low` to `high`, from 0.5 to 0.99.
    own_d : float or None
        While `d` is derived from that interval, the value that it would have if no other guess overlapped.
    earlier : sequence of Revision
        The revisions of the elicited values.
    id : int or None
        The identifier by which lessons and the log track the guess when its index changes. A scenario
        assigns it.
    """

    case: Case = EMPTY_MAPPING
    value: float | None = None
    d: float | None = 1.0
    active: bool = True
    low: float | None = None
    high: float | None = None
    note: Note = ""
    baseline: Case | None = None
    measure: Name | None = None
    least: float | None = None
    best: float | None = None
    most: float | None = None
    mass: Annotated[float, Field(ge=0.5, le=0.99)] = 0.9
    own_d: Annotated[float, Field(ge=limits.MIN_D, le=limits.MAX_D)] | None = None
    earlier: Revisions = ()
    id: Annotated[Annotated[int, Field(ge=0, lt=10**15)] | None, UNCOMPARED] = None

    @property
    def elicited_values(self) -> dict[str, float]:
        """The elicited values that are set, by field name, in the order from `least` to `most`."""
        return {field: value for field in ELICITED_FIELDS if (value := getattr(self, field)) is not None}

    @property
    def elicited_range(self) -> tuple[float, float, float] | None:
        """The tuple (`low`, `high`, `mass`) if `value` and `d` are derived from it, or else None."""
        if self.low is None or self.high is None or not self.own_d or self.best not in (None, self.value):
            return None
        return self.low, self.high, self.mass

    @property
    def is_blank(self) -> bool:
        """Whether the guess has only a case, and no values, note or revisions."""
        return self.value is None and not (self.elicited_values or self.note or self.earlier)

    @property
    def needs_measure(self) -> bool:
        """Whether the guess states a difference whose `measure` is not recorded yet."""
        return (
            self.baseline is not None
            and self.measure is None
            and (self.value is not None or bool(self.elicited_values))
        )

    def get_measure(self, response: Response) -> str | None:
        """Return the measure of the difference under `response`, or None if there is no baseline."""
        return None if self.baseline is None else response.measure

    def is_stale(self, response: Response) -> bool:
        """Return whether the transform of `response` invalidates the stated difference."""
        return self.baseline is not None and (
            self.measure not in (None, response.measure) or response.function == "sqrt"
        )


def _assign_ids(guesses: tuple[Guess, ...]) -> tuple[Guess, ...]:
    """Give each guess with a missing or duplicate id its index, or else the next unused number."""
    reserved = {guess.id for guess in guesses if guess.id is not None}
    if len(reserved) == len(guesses):
        return guesses
    identified: dict[int, Guess] = {}
    for index, guess in enumerate(guesses):
        guess_id = guess.id
        if guess_id is None or guess_id in identified:
            guess_id = max(reserved) + 1 if index in reserved else index
            reserved.add(guess_id)
        identified[guess_id] = guess.model_copy(update={"id": guess_id})
    return tuple(identified.values())


class ExpertJudgements(Record):
    """One person's guesses, and their judgement on the residual variance.

    Parameters
    ----------
    guesses : sequence of Guess
        The pseudo-observations.
    a, b : float or None
        The shape and rate of the gamma prior on the precision 1/σ², which the fit uses.
    noise_at, largest : float or None
        The elicited residual variation: `largest` is the largest realistic response where the mean response
        is `noise_at`.
    noise_note : str
        The rationale for that judgement.
    is_inferred : bool
        Whether `largest` was computed from `a` and `b` instead of elicited.
    noise_worth : float
        The effective sample size of that judgement.
    noise_earlier : sequence of Revision
        The revisions of that judgement.
    saw_responses : bool or None
        Whether the responses had been shown before any change of these judgements, or None if unknown. It
        summarizes the log for links, which omit the entries.
    """

    guesses: Annotated[
        tuple[Guess, ...], Field(max_length=limits.MAX_GUESSES), AfterValidator(_assign_ids)
    ] = ()
    a: float | None = 0.0
    b: float | None = 0.0
    noise_at: float | None = None
    noise_note: Note = ""
    largest: float | None = None
    is_inferred: bool = False
    noise_worth: Annotated[float, Field(ge=0.1, le=2 * limits.MAX_A)] = 10.0
    noise_earlier: Revisions = ()
    saw_responses: Annotated[bool | None, UNCOMPARED] = None

    @property
    def judgement_fields(self) -> dict[str, Any]:
        """The values of the fields of ExpertJudgements by name, without those that a subclass adds."""
        return {name: getattr(self, name) for name in JUDGEMENT_FIELDS}

    @property
    def has_judgements(self) -> bool:
        """Whether any judgement or note has been entered."""
        return bool(self.a or self.b or self.noise_note) or not all(guess.is_blank for guess in self.guesses)

    @property
    def was_interviewed(self) -> bool:
        """Whether any value was elicited in the interview, and not only set with a slider."""
        is_variance_elicited = self.largest is not None and not self.is_inferred
        return is_variance_elicited or any(guess.elicited_values or guess.earlier for guess in self.guesses)

    @property
    def reference_mean(self) -> float | None:
        """The mean at which the residual variation is stated.

        It is `noise_at`, or else the first value of an active guess without a baseline.
        """
        values = (guess.value for guess in self.guesses if guess.active and guess.baseline is None)
        return next((value for value in (self.noise_at, *values) if value is not None), None)


JUDGEMENT_FIELDS = tuple(ExpertJudgements.model_fields)


class Expert(ExpertJudgements):
    """A named expert, with their judgements and their weight in the pool.

    Parameters
    ----------
    name : str
        The expert's name, of 1 to 100 characters and unique in the scenario.
    role : str
        The expert's role in the study.
    weight : float
        The unnormalized weight in the linear pool.
    key : str
        The identifier that matches a remote reply with this expert.
    guesses : sequence of Guess
        The expert's pseudo-observations.
    a, b : float or None
        The shape and rate of the gamma prior on the precision 1/σ².
    noise_at, largest, is_inferred, noise_worth, noise_note, noise_earlier
        The elicited residual variation, as in `Scenario`.
    saw_responses : bool or None
        Whether the responses had been shown before any change of these judgements, or None if unknown.
    """

    name: Annotated[str, Field(min_length=1, max_length=100)]
    role: Name = ""
    weight: Annotated[float, Field(ge=0, le=1e9)] = 1.0
    key: Name = ""
