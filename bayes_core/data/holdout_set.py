"""Test data: rows that a model was not fitted to."""

from dataclasses import dataclass

import pandas as pd

from bayes_core.array_utils import Array
from bayes_core.data.model_frame import Predictors, get_column
from bayes_core.data.row_selection import RowSelection
from bayes_core.formula.column_coding import to_numeric_array
from bayes_core.io.dataframe_interchange import Table, require_dataframe
from bayes_core.io.types.column_values import infer_column_type
from bayes_core.io.unresolved_issues import raise_unresolved_issues


@dataclass(frozen=True)
class HoldoutSet:
    """The complete rows of a test table.

    `row_indices` index that table. `responses` are in original units, and `transformed_responses` are on the
    model's scale. `description` says how many rows are used, and why the others are not.
    """

    cases: pd.DataFrame
    row_indices: Array
    responses: Array
    transformed_responses: Array
    relative_variances: Array
    description: str

    @classmethod
    def from_table(cls, data: Predictors, table: Table) -> HoldoutSet:
        """Select the rows of `table` that are complete for the model of `data`, ignoring its filters."""
        table = require_dataframe(table, "The test rows")
        names = [str(name) for name in table.columns]
        design, response = data.design, data.response.column
        weight_column = data.weight_column if data.weight_column in names else None
        used_names = [*design.predictors, response]
        if weight_column:
            used_names.append(weight_column)
        columns = {name: get_column(table, names, name) for name in used_names}
        numeric_names = (
            name for name in used_names if name not in design.levels and name not in design.date_columns
        )
        raise_unresolved_issues(
            table, [name for name in numeric_names if infer_column_type(columns[name]) == "text"]
        )
        missing_masks = {name: column.isna().to_numpy() for name, column in columns.items()}
        selection = RowSelection(len(table), missing_masks, columns, (), (), weight_column)
        cases = pd.DataFrame({name: column.array[selection.row_indices] for name, column in columns.items()})
        responses = to_numeric_array(response, cases[response])
        transformed_responses = data.transform_responses(responses, "test row", selection.row_indices + 1)
        return cls(
            cases,
            selection.row_indices,
            responses,
            transformed_responses,
            data.covariance.get_case_variances(cases),
            selection.description,
        )
