"""Independent errors, with optional row weights."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from bayes_core.array_utils import Array
from bayes_core.covariance.covariance_structure import CovarianceStructure
from bayes_core.errors import InputError
from bayes_core.formula.cases import Cases, count_cases
from bayes_core.formula.column_coding import to_numeric_array
from bayes_core.io.dataframe_interchange import as_pandas


@dataclass(frozen=True, eq=False)
class IndependentErrors(CovarianceStructure):
    """The structure V = diag(1/w), where `weights` w are `weight_column` divided by its `mean_weight`."""

    description = "independent"

    row_count: int
    weight_column: str | None
    weights: Array | None
    mean_weight: float

    @property
    def relative_variances(self) -> Array:
        return np.broadcast_to(1.0, self.row_count) if self.weights is None else 1 / self.weights

    @property
    def log_determinant(self) -> float:
        return 0.0 if self.weights is None else float(np.log(self.relative_variances).sum())

    def get_case_variances(self, cases: Cases) -> Array:
        """Return 1 for each case, unless the case has a positive weight of its own."""
        cases = as_pandas(cases)
        column = self.weight_column
        case_count = count_cases(cases)
        if column and isinstance(cases, list | tuple):
            cases = {column: [case.get(column) for case in cases]}
        if not column or column not in cases:
            return np.broadcast_to(1.0, case_count)
        weights = to_numeric_array(column, pd.Series(cases[column]))
        if (is_negative := weights < 0).any():
            raise InputError(
                f"Case {int(is_negative.argmax()) + 1} has a negative weight, '{column}'.", [column]
            )
        return np.asarray(self.mean_weight / np.where(weights > 0, weights, self.mean_weight))

    def describe_variance(self) -> str:
        if self.weight_column:
            return f"σ² over the row's {self.weight_column}, scaled to a mean of one"
        return "σ²"

    def copy_without_rows(self) -> Self:
        return replace(self, row_count=0, weights=None)
