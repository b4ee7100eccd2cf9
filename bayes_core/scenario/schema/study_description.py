"""The stored description of a study, and the settings for planning its sample size."""

from typing import Annotated

from pydantic import AwareDatetime, Field

from bayes_core import limits
from bayes_core.frozen_record import EMPTY_MAPPING, FROZEN, UNCOMPARED, Name, Note, Record

_ByColumn = Annotated[dict[Name, Name], Field(max_length=limits.MAX_TABLE_COLUMNS), FROZEN]


class Participant(Record):
    """A person in the elicitation who is not an expert, such as a facilitator.

    Parameters
    ----------
    name, role : str
        The person's name, and their role in the study.
    """

    name: Name = ""
    role: Name = ""


class Study(Record):
    """The description of a study, for its elicitation record.

    Parameters
    ----------
    title, date, purpose : str
        The study's title, date and purpose, as free text.
    participants : sequence of Participant
        The people other than the experts, up to 100.
    definitions, units : mapping of str to str
        The definition and the unit of each column, by column name.
    revealed : sequence of datetime
        The times of the log's reveals of the responses.
    former_names : mapping of str to str
        The current name of each renamed column, by its old name, for replies that use the old one.
    """

    title: Name = ""
    date: Name = ""
    purpose: Note = ""
    participants: Annotated[tuple[Participant, ...], Field(max_length=100)] = ()
    definitions: _ByColumn = EMPTY_MAPPING
    units: _ByColumn = EMPTY_MAPPING
    revealed: Annotated[tuple[AwareDatetime, ...], Field(max_length=limits.MAX_REVISIONS), UNCOMPARED] = ()
    former_names: Annotated[_ByColumn, UNCOMPARED] = EMPTY_MAPPING

    @property
    def is_described(self) -> bool:
        """Whether any descriptive field is set."""
        return any((self.title, self.date, self.purpose, self.participants, self.definitions, self.units))


_Probability = Annotated[float, Field(ge=0, le=1)]
_RowCount = Annotated[int, Field(ge=0, le=2 * limits.MAX_PLANNED_ROWS)]


class PlannedSize(Record):
    """The sample size plan, frozen when the data or their responses arrived.

    Attributes
    ----------
    time : datetime
        The time at which the plan was frozen.
    responses_seen : bool
        Whether responses had been shown before `time`.
    criterion : str
        The criterion of success, as a sentence.
    target, ceiling : float
        The required assurance, and the limit of the assurance as the sample size grows.
    smallest : int or None
        The smallest sample size that reaches `target`, or None if none does.
    by : str
        The predictor whose groups are the study's arms.
    group_sizes : mapping of str to int
        The division of `smallest` among those groups.
    curve : tuple of tuples
        Rows of n, assurance, its Monte Carlo error, and power.
    """

    time: Annotated[AwareDatetime, UNCOMPARED]
    responses_seen: bool = False
    criterion: Note
    target: _Probability
    ceiling: _Probability
    smallest: _RowCount | None = None
    by: Name = ""
    group_sizes: Annotated[dict[Name, _RowCount], Field(max_length=500), FROZEN] = EMPTY_MAPPING
    curve: Annotated[
        tuple[tuple[Annotated[_RowCount, Field(ge=1)], _Probability, _Probability, _Probability], ...],
        Field(min_length=1, max_length=100),
    ]


class Planning(Record):
    """The settings for sample size planning.

    Parameters
    ----------
    target : float
        The assurance that the study should reach, between 0 and 1.
    by : str
        The predictor among whose groups the rows are allocated, or "" for none.
    shares : mapping of str to float
        The relative size of each group of `by`. An omitted group has a share of 1.
    use_prior : bool
        Whether the study's analysis will use the prior.
    planned : PlannedSize or None
        The plan that was frozen before the data arrived. Later edits do not change it.
    """

    target: Annotated[float, Field(gt=0, lt=1)] = 0.8
    by: Name = ""
    shares: Annotated[dict[Name, Annotated[float, Field(ge=0, le=1e9)]], Field(max_length=500), FROZEN] = (
        EMPTY_MAPPING
    )
    use_prior: bool = False
    planned: PlannedSize | None = None
