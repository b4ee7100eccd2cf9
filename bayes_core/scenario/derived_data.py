"""The table and the model frame that are derived from a scenario."""

from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd

from bayes_core.data.model_frame import Predictors, Regression
from bayes_core.errors import InputError
from bayes_core.formatting import format_quoted_list
from bayes_core.formula.cases import Case
from bayes_core.formula.formula_parser import parse_formula
from bayes_core.formula.terms import Formula
from bayes_core.io.table_overview import ResolvableIssue, TableOverview
from bayes_core.posterior.question_encoding import find_missing_inputs
from bayes_core.scenario.schema.scenario_record import ScenarioRecord


class ScenarioWithData(ScenarioRecord):
    """A ScenarioRecord with attributes derived from its source and model, and no further fields."""

    @property
    def table(self) -> pd.DataFrame:
        """A copy of the whole table, whether or not the responses are hidden."""
        return self.source.load().table.copy(deep=False)

    @property
    def units(self) -> Mapping[str, str]:
        """The unit of each column: from `study.units`, or else from the data."""
        return {**self.source.units, **self.study.units}

    @property
    def overview(self) -> TableOverview:
        """A displayable summary of the table, which has no cell values while the responses are hidden."""
        return self.source.get_overview(self.hide_responses)

    @property
    def parsed_formula(self) -> Formula:
        """The formula, parsed into its response and terms."""
        return parse_formula(
            self.formula, self.source.load().names, allow_unknown_columns=bool(self.unmatched)
        )

    @property
    def data(self) -> Predictors:
        """The model's data: a `Regression`, or only `Predictors` if the responses are hidden or absent."""
        return self.source.load().build_data(*self.data_key[1])

    @property
    def data_key(self) -> tuple[str, tuple[Any, ...]]:
        """The table's digest, and the arguments that build `data`. Equal keys give equal data."""
        rows = self.source.load()
        if self.is_awaiting_file:
            raise InputError(
                "This scenario was saved without its responses. "
                f"Load {format_quoted_list([self.source.name])} for them."
            )
        if self.unmatched:
            raise InputError(
                f"Say which column of the data is {format_quoted_list(self.unmatched)}.", self.unmatched
            )
        weights, filters = self.weights, self.filters
        if self.source.is_partial:  # The weight and filter columns may exist only in the whole table.
            weights = weights if weights in rows.names else None
            filters = tuple(row_filter for row_filter in filters if row_filter.column in rows.names)
        return rows.digest, (self.formula, self.is_blind, self.left_out, weights, filters)

    def get_row_labels(self, indices: Iterable[int]) -> dict[int, str]:
        """Return a display label for each of the given rows.

        Parameters
        ----------
        indices : iterable of int
            The rows' indices in `table`, from 0.

        Returns
        -------
        dict of int to str
            The labels, keyed by the line numbers that `left_out` uses.
        """
        return self.source.load().get_row_labels(list(indices))

    @property
    def unresolved_issue(self) -> ResolvableIssue | None:
        """The reading issue that must be resolved before the formula can be fitted, or None."""
        try:
            _ = self.data
        except InputError as error:
            if error.question:
                return self.source.describe_issue(error.question, self.hide_responses)
        return None

    @property
    def regression(self) -> Regression:
        """The data with their responses; raises InputError if those are hidden or do not exist yet."""
        data = self.data
        if not isinstance(data, Regression):
            raise InputError(
                "There are no responses yet. Load data to go on."
                if self.source.ranges
                else "The responses are hidden, and this result requires them. Reveal them first."
            )
        return data

    def find_missing_predictors(self, case: Case, baseline: Case | None = None) -> list[str]:
        """Return the predictors for which a case or a comparison has no usable value.

        Parameters
        ----------
        case : mapping
            The values, by predictor name.
        baseline : mapping, optional
            The case with which `case` is compared.

        Returns
        -------
        list of str
            The predictors' names. The list is empty if the input is complete.
        """
        design = self.data.design
        return (
            design.find_missing_predictors(case)
            if baseline is None
            else find_missing_inputs(design, case, baseline)
        )
