"""The parts of a scenario, and the edits that need neither its data nor its prior."""

from collections.abc import Iterable
from datetime import datetime
from typing import Annotated, Any, Self

import pandas as pd
from pydantic import AfterValidator, AwareDatetime, BeforeValidator, Field

from bayes_core import limits
from bayes_core.data.row_filters import Filter
from bayes_core.errors import InputError
from bayes_core.formatting import format_count
from bayes_core.frozen_record import UNCOMPARED, Name
from bayes_core.io.reading_options import LineNumbers
from bayes_core.posterior.question_encoding import Question
from bayes_core.scenario.schema.analysis_settings import AnalysisSettings, PictureSettings
from bayes_core.scenario.schema.archived_prior import ArchivedPrior
from bayes_core.scenario.schema.composite_record import Part
from bayes_core.scenario.schema.data_source import Source
from bayes_core.scenario.schema.expert_judgements import Guess
from bayes_core.scenario.schema.model_specification import Filters, HasModel
from bayes_core.scenario.schema.prior_specification import HasPrior
from bayes_core.scenario.schema.reference_fit import ReferenceFit
from bayes_core.scenario.schema.table_settings import TableSettings

# The fields that may hold a secondary table.
SECONDARY_TABLE_FIELDS = ("uploaded_cases", "test_rows")


def _reject_dataframe(source: object) -> object:
    if isinstance(source, pd.DataFrame):
        raise ValueError("a DataFrame must be wrapped as bayes_core.Source.of(table)")
    return source


def _require_table(source: Source | None) -> Source | None:
    if source and not source.digest:
        raise ValueError("there must be a table")
    return source


class DataSelection(Part):
    """The `source` of the rows, and the line numbers in its file of those that are `left_out`.

    `unmatched` are names in the formula that the user has yet to match with columns of new data.
    """

    source: Annotated[Source, BeforeValidator(_reject_dataframe)]
    unmatched: Annotated[tuple[Name, ...], Field(max_length=limits.MAX_DESIGN_COLUMNS + 1)] = ()
    left_out: LineNumbers = ()


class Blinding(Part):
    """The `hide_responses` flag, and the `hidden_columns`: earlier responses that are still hidden."""

    hide_responses: bool = False
    hidden_columns: Annotated[tuple[Name, ...], Field(max_length=limits.MAX_TABLE_COLUMNS)] = ()


class SecondaryTables(Part):
    """The `uploaded_cases` to predict instead of typed cases, and the `test_rows` on which fits are scored.

    If `filter_test_rows`, the test rows outside the filters are excluded.
    """

    uploaded_cases: Annotated[Source | None, AfterValidator(_require_table)] = None
    test_rows: Annotated[Source | None, AfterValidator(_require_table)] = None
    filter_test_rows: bool = False


class RemoteReply(Part):
    """A remote expert's key (`invitation`), name (`respondent`) and time of last change (`answered_at`)."""

    invitation: Name = ""
    answered_at: Annotated[AwareDatetime | None, UNCOMPARED] = None
    respondent: Name = ""


class Workspace(Part):
    """State that changes no result: the `picture` settings, and what is retained for later use.

    `set_aside` are archived priors, and `set_aside_filters` are archived filters that no longer apply to the
    table or the response. `table_settings` are restored when their sheets and files are opened again.
    """

    picture: PictureSettings = PictureSettings()
    set_aside: Annotated[tuple[ArchivedPrior, ...], Field(max_length=limits.MAX_ARCHIVED_PRIORS)] = ()
    set_aside_filters: Filters = ()
    table_settings: Annotated[
        tuple[TableSettings, ...], Field(max_length=limits.MAX_TABLE_SETTINGS), UNCOMPARED
    ] = ()


class ScenarioRecord(AnalysisSettings):
    """The stored state of a Scenario."""

    data_selection: DataSelection
    source: Source
    unmatched: tuple[str, ...]
    left_out: tuple[int, ...]

    blinding: Blinding
    hide_responses: bool
    hidden_columns: tuple[str, ...]

    secondary_tables: SecondaryTables
    uploaded_cases: Source | None
    test_rows: Source | None
    filter_test_rows: bool

    remote_reply: RemoteReply
    invitation: str
    answered_at: datetime | None
    respondent: str

    workspace: Workspace
    picture: PictureSettings
    set_aside: tuple[ArchivedPrior, ...]
    set_aside_filters: tuple[Filter, ...]
    table_settings: tuple[TableSettings, ...]

    @property
    def other_tables(self) -> dict[str, Source]:
        """The sources of the uploaded cases and the test rows that are set, by field name."""
        return {name: source for name in SECONDARY_TABLE_FIELDS if (source := getattr(self, name))}

    @property
    def fitted_models(self) -> list[HasModel]:
        """The current model, and that of any pinned fit."""
        return [self] if self.pinned is None else [self, self.pinned]

    @property
    def is_awaiting_file(self) -> bool:
        """Whether the data file must be loaded, for all its rows or for responses that are not hidden."""
        return self.source.is_pending or (bool(self.source.whole_digest) and not self.hide_responses)

    @property
    def is_blind(self) -> bool:
        """Whether the responses are hidden, or do not exist yet."""
        return self.hide_responses or bool(self.source.ranges)

    @property
    def uses_selected_judgements(self) -> bool:
        """Whether the prior uses the selected person's judgements."""
        return self.informative and (not self.experts or self.pooled == (self.speaker is not None))

    def with_judgements_enabled(self) -> Self:
        """Return a copy whose prior uses the selected person's judgements.

        Returns
        -------
        Scenario
            A copy with `informative` True, and `pooled` set to match the selection.
        """
        return self.replace(informative=True, pooled=self.speaker is not None or not self.experts)

    def with_new_guesses(self, guesses: Iterable[Guess]) -> Self:
        """Return a copy with guesses appended to the selected person's.

        Parameters
        ----------
        guesses : iterable of Guess
            The guesses to append. Each gets a new id, never that of a removed guess that a lesson refers to.

        Returns
        -------
        Scenario
            The changed copy.
        """
        used_ids = [guess.id or 0 for judgements in self.all_judgements for guess in judgements.guesses]
        used_ids += [
            guess_id for lesson in self.lessons for step in lesson.steps for guess_id in step.guess_ids
        ]
        added = (guess.replace(id=i) for i, guess in enumerate(guesses, max(used_ids, default=-1) + 1))
        return self.replace(guesses=[*self.guesses, *added])

    def get_guess(self, index: int) -> Guess:
        """Return the selected person's guess at `index`. Raise InputError if there is none."""
        try:
            return self.guesses[index]
        except IndexError, TypeError:
            guesses = format_count(len(self.guesses), "guess", "guesses")
            raise InputError(f"No guess has the index {index!r}, counting from 0 among {guesses}.") from None

    def with_guess(self, index: int, **changes: Any) -> Self:
        """Return a copy with one of the selected person's guesses changed.

        Parameters
        ----------
        index : int
            The index in `guesses`, from 0.
        **changes
            The new values of fields of `Guess`.

        Returns
        -------
        Scenario
            The changed copy.

        Raises
        ------
        InputError
            If there is no such guess, or if a field is unknown or its value is invalid.
        """
        guesses = list(self.guesses)
        guesses[index] = self.get_guess(index).replace(**changes)
        return self.replace(guesses=guesses)

    def with_question(self, question: Question) -> Self:
        """Return a copy with the given primary question.

        Parameters
        ----------
        question : Question
            The question. It is appended to `questions` unless it is already there.

        Returns
        -------
        Scenario
            A copy in which only this question has `leads` True.
        """
        leading = self.replace(questions=[question.replace(leads=True)]).questions[0]
        questions = [existing.replace(leads=False) for existing in self.questions]
        if (non_leading := leading.replace(leads=False)) not in questions:
            questions.append(non_leading)
        questions[questions.index(non_leading)] = leading
        return self.replace(questions=questions)

    def with_pin(self) -> Self:
        """Return a copy with the current fit pinned for comparison.

        Returns
        -------
        Scenario
            A copy whose `pinned` holds the current model, prior and excluded rows, replacing any earlier pin.
        """
        parts = self.get_parts(HasModel, HasPrior)
        return self.replace(pinned=ReferenceFit(**parts, left_out=self.left_out, file=self.source.identity))

    def as_pinned(self) -> Self:
        """Return a copy with the pinned fit's model and prior, on the current table.

        Returns
        -------
        Scenario
            The changed copy. It excludes the pinned fit's `left_out` rows only if the file is the same.

        Raises
        ------
        InputError
            If no fit is pinned.
        """
        if self.pinned is None:
            raise InputError("No fit is pinned.")
        parts = self.pinned.get_parts(HasModel, HasPrior)
        is_same_file = self.pinned.file == self.source.identity
        return self.replace(**parts, left_out=self.pinned.left_out if is_same_file else ())

    def with_study(self, **changes: Any) -> Self:
        """Return a copy with the study's description changed.

        Parameters
        ----------
        **changes
            The new values of fields of `Study`.

        Returns
        -------
        Scenario
            The changed copy.
        """
        return self.replace(study=self.study.replace(**changes))

    def with_picture(self, **changes: Any) -> Self:
        """Return a copy with the chart settings changed.

        Parameters
        ----------
        **changes
            The new values of fields of `PictureSettings`.

        Returns
        -------
        Scenario
            The changed copy.

        Raises
        ------
        InputError
            If a field is unknown or its value is invalid.
        """
        return self.replace(picture=self.picture.replace(**changes))

    def with_models(self, **changes: Any) -> Self:
        """Return a copy with the model comparison settings changed.

        Parameters
        ----------
        **changes
            The new values of fields of `ModelSettings`.

        Returns
        -------
        Scenario
            The changed copy.

        Raises
        ------
        InputError
            If a field is unknown or its value is invalid.
        """
        return self.replace(models=self.models.replace(**changes))
