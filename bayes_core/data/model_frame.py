"""The model frame: a formula applied to a table."""

import copy
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from bayes_core.array_utils import Array, set_read_only, subsample_indices
from bayes_core.covariance.covariance_structure import CovarianceStructure
from bayes_core.covariance.independent_errors import IndependentErrors
from bayes_core.data.qr_factor import QRFactor, compute_qr_factor
from bayes_core.data.row_filters import Filter
from bayes_core.data.row_selection import RowSelection
from bayes_core.errors import InputError
from bayes_core.families.family import Family
from bayes_core.families.gaussian import Gaussian
from bayes_core.formatting import format_count, format_list
from bayes_core.formula import column_coding
from bayes_core.formula.cases import Labels
from bayes_core.formula.design import Design
from bayes_core.formula.formula_parser import build_unknown_column_error, parse_formula
from bayes_core.formula.stateful_transforms import StatefulTransform
from bayes_core.formula.terms import Factor, Formula, normalize_terms
from bayes_core.io.dataframe_interchange import Table, require_dataframe
from bayes_core.io.types.column_values import infer_column_type
from bayes_core.io.unresolved_issues import raise_unresolved_issues
from bayes_core.rich_display import Block, ReprMixin


class Predictors(ReprMixin):
    """The right-hand side of a formula applied to a table.

    It never reads the response, so it serves analyses of the prior before any response is observed.

    Parameters
    ----------
    formula : str
        The model formula, such as "log(y) ~ a * b".
    table : DataFrame or Arrow-compatible table
        The data. The response column may be absent.
        A text column is categorical, and a date column is measured in days.
    weights : str, optional
        The name of a column of precision weights, as in R's `lm`: a row with twice the weight has half the
        variance. They are divided by their mean, so that σ is that of a typical row.
    filters : list or tuple of Filter
        Only the rows that pass every filter are used.
    left_out : sequence of int
        The zero-based indices of rows of `table` to exclude.

    Attributes
    ----------
    formula : str
        The formula as given.
    n : int
        The number of rows used.
    dropped : int
        The number of rows excluded, for any reason.
    row_indices : ndarray
        The zero-based indices in `table` of the rows used.
    missing_counts : dict of str to int
        The number of missing values in each column that has any, among the selected rows.
    weight_column : str or None
        The value of `weights`.
    filters : tuple of Filter
        The filters as given.
    left_out : tuple of int
        The distinct indices in `left_out`, sorted.

    Raises
    ------
    InputError
        If the formula does not match the table, a column that it uses has an unresolved reading issue, the
        weights or a filter use the response, or no rows remain.
    """

    _reads_response = False

    def __init__(
        self,
        formula: str,
        table: Table,
        *,
        weights: str | None = None,
        filters: Sequence[Filter] = (),
        left_out: Sequence[int] = (),
    ) -> None:
        table = require_dataframe(table, "The data")
        names = [str(name) for name in table.columns]
        parsed = parse_formula(formula, names)
        self.formula = formula
        self.response = parsed.response
        self.weight_column = weights
        self.filters = _validate_row_options(filters, weights, self.response.column)
        response_columns = [self.response.column] if self._reads_response else []
        weight_columns = [weights] if weights else []
        selection_columns = [*weight_columns, *(row_filter.column for row_filter in self.filters)]
        # Holding these views makes pandas copy before any later edit of the caller's table.
        self._columns = {
            name: get_column(table, names, name)
            for name in (*parsed.predictors, *response_columns, *selection_columns)
        }
        types = {name: infer_column_type(column) for name, column in self._columns.items()}
        text_columns = {name for name, type_name in types.items() if type_name == "text"}
        numeric_names = [*_get_numeric_columns(parsed), *response_columns, *weight_columns]
        numeric_names += [row_filter.column for row_filter in self.filters if row_filter.is_range]
        raise_unresolved_issues(table, [name for name in numeric_names if name in text_columns])
        releveled_factors = parsed.releveled_factors
        parsed = _mark_categorical_factors(parsed, text_columns)

        numeric_values = {
            name: column_coding.to_numeric_array(name, self._columns[name])
            for name in (*_get_numeric_columns(parsed), *response_columns)
        }
        missing_masks = {
            name: np.isnan(numeric_values[name])
            if name in numeric_values
            else self._columns[name].isna().to_numpy()
            for name in (*parsed.predictors, *response_columns)
        }
        selection = RowSelection(len(table), missing_masks, self._columns, left_out, self.filters, weights)
        self.row_indices = selection.row_indices
        self.left_out = selection.left_out
        self.missing_counts = selection.missing_counts
        self._row_description = selection.description
        self.n = len(self.row_indices)
        self.dropped = len(table) - self.n
        self.family: Family = Gaussian()
        self.covariance: CovarianceStructure = IndependentErrors(
            self.n, weights, selection.weights, selection.mean_weight
        )
        row_selector = self.row_indices if self.dropped else slice(None)
        self.variables = {
            (name, False): set_read_only(values[row_selector]) for name, values in numeric_values.items()
        }
        levels = {
            factor.column: self._encode_factor(releveled_factors.get(factor.column, factor), row_selector)
            for factor in parsed.factors
            if factor.is_categorical
        }

        # As in R, a mean or a polynomial is also estimated from rows with missing values in other columns.
        if not selection.is_selected.all():
            numeric_values = {name: values[selection.is_selected] for name, values in numeric_values.items()}
        transforms = {
            factor: StatefulTransform.from_data(factor, numeric_values)
            for factor in parsed.factors
            if not factor.is_categorical
        }
        date_columns = {name for name, type_name in types.items() if type_name == "date"}
        self.design = Design(parsed, transforms, levels, text_columns, date_columns)
        self.design.validate_domain(self.variables, parsed.factors, "row", self.row_indices + 1)
        for name in response_columns:
            self.transform_responses(self.variables[name, False], "row", self.row_indices + 1)

    @cached_property
    def qr(self) -> QRFactor:
        """The triangular factor of the weighted [X y], computed on first use and shared by every prior."""
        names = [*self.design.names, self.response.format_label()]
        return compute_qr_factor(
            self._fill_rows, self.n, names, self.design.formula.intercept, self.covariance.weights
        )

    def transform_responses(self, responses: Array, row_noun: str, labels: Labels) -> Array:
        """Return raw `responses` on the model's scale.

        If the transform is undefined for one, raise InputError naming it by `row_noun` and `labels`.
        """
        response = self.response
        column_coding.validate_domain(
            response.name, response.is_defined(responses), {response.column: responses}, row_noun, labels
        )
        return response.apply(responses)

    def _encode_factor(self, factor: Factor, row_selector: Array | slice) -> tuple[str, ...]:
        codes, observed_levels = column_coding.encode_categories(
            factor.column, self._columns[factor.column].iloc[row_selector]
        )
        levels = column_coding.order_levels(factor, observed_levels)
        if levels != observed_levels:
            codes = np.array([levels.index(level) for level in observed_levels])[codes]
        self.variables[factor.column, True] = set_read_only(codes)
        return levels

    def _get_responses(self, rows: slice | Array) -> Array | float:
        if not self._reads_response:
            return 0
        return self.response.apply(self.variables[self.response.column, False][rows])

    def _fill_rows(self, rows: slice | Array, out: Array) -> None:
        """Write [X, y − offset] into `out`. `fill_matrix` leaves any offset in the last column."""
        self.design.fill_matrix({key: values[rows] for key, values in self.variables.items()}, out)
        has_offset = self.design.formula.offsets and self._reads_response
        out[:, -1] = self._get_responses(rows) - out[:, -1] if has_offset else self._get_responses(rows)

    def build_matrix(self, row_indices: Array) -> tuple[Array, Array]:
        """Return the design rows and the responses on the model's scale, at indices among the rows used."""
        variables = {key: values[row_indices] for key, values in self.variables.items()}
        out = np.empty((len(row_indices), self.design.width), order="F")
        rows = self.design.fill_matrix(variables, out)
        return rows, np.broadcast_to(self._get_responses(row_indices), len(row_indices))

    def compute_means(self, beta: Array, rows: Array) -> Array:
        """Return the mean response on the model's scale, by draw of `beta` and by design row."""
        column_count = len(self.design.names)
        offsets = rows[:, column_count:].sum(axis=1)
        return self.family.link.invert(beta @ rows[:, :column_count].T + offsets)

    def iter_blocks(self) -> Iterator[tuple[Array, Array]]:
        """Yield the result of `build_matrix` for all rows, in blocks of bounded size."""
        block_size = 2**17 // len(self.design.names)
        for start in range(0, self.n, block_size):
            yield self.build_matrix(np.arange(start, min(start + block_size, self.n)))

    @cached_property
    def fitted_variance_factor(self) -> Array:
        """The matrix F such that ‖Fθ‖² is the variance of Xβ over rows, for standardized coefficients θ."""
        factor = self.qr.r_factor
        k = len(self.design.names)
        if not self.design.formula.intercept:

            def fill_rows(rows: slice, out: Array) -> None:
                self._fill_rows(rows, out[:, 1:])
                out[:, 0] = 1

            names = ["", *self.design.names, self.response.name]
            centered = compute_qr_factor(fill_rows, self.n, names, True, self.covariance.weights)
            factor = centered.r_factor[:, 1:-1] * centered.x_scale[1:] / self.qr.x_scale
        return np.asarray(factor[1:, :k] / max(self.n - 1, 1) ** 0.5)

    @property
    def used_columns(self) -> pd.DataFrame:
        """A copy of the columns that the model uses, with all of the table's rows."""
        return pd.DataFrame({name: column.reset_index(drop=True) for name, column in self._columns.items()})

    def sample_row_indices(self, max_rows: int) -> Array:
        """Return at most `max_rows` indices among the rows used, the same on every call."""
        return subsample_indices(self.n, max_rows)

    def get_cases(self, row_indices: Array) -> dict[str, Array]:
        """Return the predictors' raw values by column, at indices among the rows used."""
        return {
            name: np.array(self.design.levels[name], dtype=object)[self.variables[name, True][row_indices]]
            if name in self.design.levels
            else self.variables[name, False][row_indices]
            for name in self.design.predictors
        }

    @cached_property
    def ranges(self) -> dict[str, tuple[float, float, float]]:
        """The minimum, lower median and maximum of each numeric column, in raw units."""
        return {
            name: (float(values.min()), float(np.quantile(values, 0.5, method="lower")), float(values.max()))
            for (name, is_categorical), values in self.variables.items()
            if not is_categorical
        }

    def copy_without_rows(self) -> Self:
        """Return a small copy for another process, which still supports `fit` and `compare`."""
        _ = self.qr  # The copy has no rows to compute it from.
        stripped_copy = copy.copy(self)
        stripped_copy._columns = {}
        stripped_copy.variables = {}
        stripped_copy.row_indices = np.empty(0, dtype=int)
        stripped_copy.covariance = self.covariance.copy_without_rows()
        return stripped_copy

    def describe_rows(self) -> str:
        """Describe how many rows are used, and why the others are excluded.

        Returns
        -------
        str
            The number of rows used, then the number excluded for each reason.
        """
        return self._row_description

    def _build_repr_blocks(self) -> list[Block]:
        columns = f"{format_count(len(self.design.names), 'coefficient')}: {format_list(self.design.names)}"
        return [f"{type(self).__name__}: {self.formula}", f"{self.describe_rows()}. {columns}."]


class Regression(Predictors):
    """The model y = Xβ + ε on the rows of a table that are complete for a formula.

    On first use the rows are reduced to the triangular factor of [X y], which every prior reuses. An error
    about the magnitude of the values is therefore raised by the first fit. Later changes to the table have no
    effect on this object.

    Parameters
    ----------
    formula : str
        The model formula, such as "log(y) ~ a * b".
    table : DataFrame or Arrow-compatible table
        The data, with the response and the predictors.
        A text column is categorical, and a date column is measured in days.
    weights : str, optional
        The name of a column of precision weights, as in R's `lm`: a row with twice the weight has half the
        variance. They are divided by their mean, so that σ is that of a typical row.
    filters : list or tuple of Filter
        Only the rows that pass every filter are used.
    left_out : sequence of int
        The zero-based indices of rows of `table` to exclude.

    Attributes
    ----------
    formula : str
        The formula as given.
    n : int
        The number of rows used.
    dropped : int
        The number of rows excluded, for any reason.
    row_indices : ndarray
        The zero-based indices in `table` of the rows used.
    missing_counts : dict of str to int
        The number of missing values in each column that has any, among the selected rows.
    weight_column : str or None
        The value of `weights`.
    filters : tuple of Filter
        The filters as given.
    left_out : tuple of int
        The distinct indices in `left_out`, sorted.

    Raises
    ------
    InputError
        If the formula does not match the table, a column that it uses has an unresolved reading issue, the
        weights or a filter use the response, or no rows remain.
    """

    _reads_response = True

    def arrays(self) -> dict[str, Array]:
        """Return the model's arrays, for use in another program.

        Returns
        -------
        dict of str to ndarray
            `X` is the design matrix, `y` the response on the model's scale minus any offset, and `w` the
            precision weights, which have a mean of one.
        """
        rows, y = self.build_matrix(np.arange(self.n))
        k = len(self.design.names)
        return {
            "X": rows[:, :k],
            "y": y - rows[:, k:].sum(axis=1),
            "w": 1 / self.covariance.relative_variances,
        }

    def compute_log_jacobians(self) -> Array | None:
        """Return each row's log Jacobian of the response transform, or None if it is undefined."""
        return self.response.compute_log_jacobian(self.variables[self.response.column, False])

    @cached_property
    def has_undefined_jacobian(self) -> bool:
        """Whether the transform's Jacobian is undefined, so that scores stay on the model's scale."""
        return bool(self.response.function) and self.compute_log_jacobians() is None

    @cached_property
    def log_jacobian(self) -> float:
        """The term that the response transform and the weights add to log p(y)."""
        log_jacobians = self.compute_log_jacobians()
        transform_term = 0.0 if log_jacobians is None else float(log_jacobians.sum())
        return transform_term - self.covariance.log_determinant / 2

    def copy_without_rows(self) -> Self:
        _ = self.log_jacobian, self.has_undefined_jacobian  # The copy has no rows to compute them from.
        return super().copy_without_rows()


def _get_numeric_columns(formula: Formula) -> list[str]:
    return [name for factor in formula.factors if not factor.is_categorical for name in factor.columns]


def _mark_categorical_factors(formula: Formula, text_columns: set[str]) -> Formula:
    """Return `formula` with each untransformed text column as a categorical factor."""
    text_factors = {Factor.from_column(name) for name in text_columns}
    terms = (
        tuple(
            Factor.from_categorical_column(factor.column) if factor in text_factors else factor
            for factor in term
        )
        for term in formula.terms
    )
    return replace(formula, terms=normalize_terms(terms))


def _validate_row_options(
    filters: Sequence[Filter], weight_column: str | None, response: str
) -> tuple[Filter, ...]:
    if not isinstance(weight_column, str | None):
        raise InputError(
            f'`weights` must be the name of a column, as in weights="n", but its type is '
            f"{type(weight_column).__name__}."
        )
    if not isinstance(filters, list | tuple) or not all(
        isinstance(row_filter, Filter) for row_filter in filters
    ):
        raise InputError(
            "`filters` must be a list of Filter objects, "
            'such as [bayes_core.Filter(column="year", low=2019)].'
        )
    if response in (weight_column, *(row_filter.column for row_filter in filters)):
        raise InputError(
            f"Rows cannot be chosen or weighted by the response, '{response}', since that biases the fit.",
            [response],
        )
    return tuple(filters)


def require_regression(data: object) -> None:
    """Raise InputError unless `data` is a Regression."""
    if not isinstance(data, Regression):
        raise InputError(
            f"This analysis needs data with responses, but the type of `data` is {type(data).__name__}. "
            "Pass bayes_core.Regression(formula, table)."
        )


def get_column(table: pd.DataFrame, names: list[str], name: str) -> column_coding.Column:
    """Return the column `name`, given the table's `names`. Raise InputError if absent or duplicated."""
    if name not in names:
        raise build_unknown_column_error(name, names)
    if names.count(name) > 1:
        raise InputError(
            f"The table has {names.count(name)} columns called '{name}'. Rename all but one.", [name]
        )
    return table[table.columns[names.index(name)]]
