"""The design matrix: the columns that a formula generates, and their values for any cases."""

import itertools
import math
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from bayes_core import limits
from bayes_core.array_utils import Array
from bayes_core.errors import InputError
from bayes_core.formatting import format_quoted_list
from bayes_core.formula.cases import (
    Cases,
    Labels,
    as_columns,
    make_case_slicer,
    parse_case_numbers,
    validate_not_missing,
)
from bayes_core.formula.column_coding import validate_domain
from bayes_core.formula.expressions import Escape, Values, format_expression, quote_name
from bayes_core.formula.stateful_transforms import StatefulTransform
from bayes_core.formula.terms import INTERCEPT, Factor, Formula, Term
from bayes_core.io.types.column_values import as_days, format_level, from_days, is_iso_date

VARIANCE_NAME = "sigma2"
_MAX_BLOCK_VALUES = 2**20

# This maps (column name, is categorical) to the column's level indices or untransformed values.
Variables = Mapping[tuple[str, bool], Array]
# A design column is a product of components: a numeric factor, one level of a category, or one degree of a
# polynomial. Levels and degrees count from 0.
ColumnComponent = tuple[Factor, int | None]


class Design:
    """The encoding of cases as rows of a formula's design matrix.

    `names` are the column names, `term_names` the term names, and `term_column_ranges` each term's column
    indices. `levels` has each categorical predictor's levels, reference first, and `date_columns` are the
    predictors measured in days. `width` is the length of a row: if the formula has offsets, a row has one
    more entry than `names`, which holds their sum.
    """

    def __init__(
        self,
        formula: Formula,
        transforms: Mapping[Factor, StatefulTransform],
        levels: dict[str, tuple[str, ...]],
        text_columns: Collection[str],
        date_columns: Collection[str],
    ) -> None:
        self.formula = formula
        self.transforms = transforms
        self.levels = levels
        self.date_columns = frozenset(date_columns) - set(levels)
        self.factors = formula.factors
        self.predictors = formula.predictors
        self.column_components: list[tuple[ColumnComponent, ...]] = [()] if formula.intercept else []
        self.term_column_ranges: list[range] = []
        spanned = {frozenset[Factor]()} if formula.intercept else set()
        for term in formula.terms:
            start = len(self.column_components)
            self._add_term_columns(term, spanned)
            self.term_column_ranges.append(range(start, len(self.column_components)))
        self.width = len(self.column_components) + (1 if formula.offsets else 0)

        # A column may be called "Intercept" or "a:b"; backticks then make the names unique.
        for escape in (str, quote_name):
            self.term_names = [
                ":".join(
                    escape(f.column)
                    if f.is_categorical and f.column in text_columns
                    else f.format_label(escape)
                    for f in term
                )
                for term in formula.terms
            ]
            self.names = [
                ":".join(self._format_component_name(*part, escape) for part in column) or INTERCEPT
                for column in self.column_components
            ]
            if _are_unique([*self.names, VARIANCE_NAME]) and _are_unique([*self.term_names, INTERCEPT]):
                break

    def _format_component_name(self, factor: Factor, index: int | None, escape: Escape) -> str:
        if index is None:
            return factor.format_label(escape)
        if factor.degree:
            return f"{factor.format_label(escape)}[{index + 1}]"
        return f"{escape(factor.column)}[{self.levels[factor.column][index]}]"

    def _add_term_columns(self, term: Term, spanned: set[frozenset[Factor]]) -> None:
        """Add the columns of `term` that earlier terms do not span, and update `spanned`."""
        numeric = frozenset(f for f in term if not f.is_categorical or len(self.levels[f.column]) == 1)
        categorical = [f for f in term if f not in numeric]
        widths = (len(self.levels[f.column]) if f.is_categorical else f.degree or 1 for f in term)
        if math.prod(widths) > limits.MAX_DESIGN_COLUMNS:
            raise _build_column_limit_error()
        # Each block maps its categorical factors to True for all levels, or False to omit the reference.
        blocks: list[dict[Factor, bool]] = []
        for size in range(len(categorical) + 1):
            for subset in itertools.combinations(categorical, size):
                if numeric.union(subset) not in spanned:
                    spanned.add(numeric.union(subset))
                    blocks.append(dict.fromkeys(subset, False))
        for factor in categorical:
            for block in [b for b in blocks if factor in b]:
                reduced_block = {f: is_full_coding for f, is_full_coding in block.items() if f != factor}
                if reduced_block in blocks:
                    blocks.remove(reduced_block)
                    block[factor] = True
        for block in blocks:
            components_by_factor = [
                self._list_components(f, block) for f in term if f in block or f in numeric
            ]
            self.column_components += itertools.product(*components_by_factor)
        if len(self.column_components) > limits.MAX_DESIGN_COLUMNS:
            raise _build_column_limit_error()

    def _list_components(self, factor: Factor, block: Mapping[Factor, bool]) -> list[ColumnComponent]:
        """Return the components that `factor` contributes to the columns of `block`."""
        if factor in block:
            first_level = 0 if block[factor] else 1
            return [(factor, level) for level in range(first_level, len(self.levels[factor.column]))]
        if factor.degree:
            return [(factor, degree_index) for degree_index in range(factor.degree)]
        return [(factor, 0 if factor.is_categorical else None)]

    def fill_matrix(
        self, variables: Variables, out: Array, factors: Collection[Factor] | None = None
    ) -> Array:
        """Fill `out` with the design rows of the cases in `variables`, and return it.

        If `factors` is given, the columns and offsets that involve any other factor are zero.
        """
        numeric_values = {name: values for (name, is_coded), values in variables.items() if not is_coded}
        with np.errstate(all="ignore"):
            factor_columns = {
                f: [variables[f.column, True]]
                if f.is_categorical
                else self.transforms[f].compute_columns(numeric_values)
                for f in (self.factors if factors is None else factors)
            }
            for j, column in enumerate(self.column_components):
                if factors is not None and not all(f in factor_columns for f, _ in column):
                    out[:, j] = 0
                    continue
                component_values = [
                    factor_columns[f][0] == index if f.is_categorical else factor_columns[f][index or 0]
                    for f, index in column
                ]
                out[:, j] = component_values[0] if component_values else 1
                for component in component_values[1:]:
                    out[:, j] *= component
            if self.formula.offsets:
                out[:, len(self.column_components)] = sum(
                    factor_columns[f][0] for f in self.formula.offsets if f in factor_columns
                )
        return out

    def find_affected_factors(self, changed_columns: Collection[str]) -> list[Factor]:
        """Return the factors of the terms and offsets that involve any of `changed_columns`."""
        terms = (*self.formula.terms, *((offset,) for offset in self.formula.offsets))
        affected_terms = (
            term for term in terms if any(name in changed_columns for f in term for name in f.columns)
        )
        return list(dict.fromkeys(factor for term in affected_terms for factor in term))

    def find_required_predictors(self, changed_columns: Collection[str]) -> list[str]:
        """Return the predictors that determine the effect of `changed_columns`, including themselves."""
        required = {name for factor in self.find_affected_factors(changed_columns) for name in factor.columns}
        return [name for name in self.predictors if name in required]

    def encode(self, cases: Cases, kind: str = "case", labels: Labels = ()) -> Array:
        """Return the design rows of `cases`, which hold untransformed predictor values.

        An error identifies a case by the noun `kind` and its entry in `labels`, by default its number from 1.
        """
        columns, case_count = as_columns(cases)
        return self.encode_columns(columns, labels if len(labels) else range(1, case_count + 1), kind)

    def encode_columns(
        self,
        columns: Mapping[str, Array],
        labels: Labels,
        kind: str,
        factors: Collection[Factor] | None = None,
    ) -> Array:
        """Return the design rows of cases given as one array per column.

        `labels` must have one entry per case. `factors` is as in `fill_matrix`.
        """
        self._validate_case_count(len(labels))
        selected_factors = self.factors if factors is None else factors
        keys = dict.fromkeys((name, f.is_categorical) for f in selected_factors for name in f.columns)
        if missing_columns := dict.fromkeys(name for name, _ in keys if name not in columns):
            raise InputError(
                f"Each {kind} needs a value for {format_quoted_list(missing_columns)}. Add it as a column."
            )
        variables = {
            (name, is_coded): self._encode_levels(name, columns[name], kind, labels)
            if is_coded
            else parse_case_numbers(name, self.convert_dates_to_days(name, columns[name]), kind, labels)
            for name, is_coded in keys
        }
        self.validate_domain(variables, selected_factors, kind, labels)
        rows = self.fill_matrix(variables, np.empty((len(labels), self.width)), factors)
        validate_magnitude(rows, [*self.names, "offset"])
        return rows

    def validate_domain(
        self, variables: Variables, factors: Iterable[Factor], kind: str, labels: Labels
    ) -> None:
        """Raise `InputError` if a numeric factor in `factors` is undefined for any case."""
        for factor in (f for f in factors if not f.is_categorical):
            values = {name: variables[name, False] for name in factor.columns}
            validate_domain(
                factor.format_label(), self.transforms[factor].is_defined(values), values, kind, labels
            )

    def is_defined(self, cases: Mapping[str, Any], predictor: str | None = None) -> Array:
        """Return a mask of the `cases` for which every numeric factor is defined.

        If `predictor` is given, only the factors that involve it are checked.
        """
        mask = np.ones(np.broadcast_shapes(*map(np.shape, cases.values())), dtype=bool)
        for factor, transform in self.transforms.items():
            if predictor is None or predictor in factor.columns:
                values: Values = {
                    name: self.convert_dates_to_days(name, np.atleast_1d(cases[name])).astype(float)
                    for name in factor.columns
                }
                mask = mask & transform.is_defined(values)
        return mask

    def iter_encoded_blocks(self, cases: Cases, labels: Labels = ()) -> Iterator[Array]:
        """Yield the result of `encode` in blocks of bounded size."""
        case_count, slice_cases = make_case_slicer(cases)
        labels = labels if len(labels) else range(1, case_count + 1)
        for block in self.make_block_slices(case_count):
            yield self.encode(slice_cases(block), labels=labels[block])

    def make_block_slices(self, case_count: int) -> list[slice]:
        """Split `case_count` cases into slices of bounded size. Zero cases also give one slice."""
        self._validate_case_count(case_count)
        block_size = max(_MAX_BLOCK_VALUES // self.width, 1)
        if case_count <= block_size:
            return [slice(None)]
        return [slice(start, start + block_size) for start in range(0, case_count, block_size)]

    def find_missing_predictors(
        self, case: Mapping[str, Any], names: Iterable[str] | None = None
    ) -> list[str]:
        """Return those of `names`, by default the predictors, that lack a usable value in a saved `case`."""

        def is_usable(name: str, value: float | str | None) -> bool:
            if name in self.levels:
                return value is not None and format_level(value) in self.levels[name]
            return isinstance(value, float) or (name in self.date_columns and is_iso_date(value))

        return [
            name
            for name in (self.predictors if names is None else names)
            if not is_usable(name, case.get(name))
        ]

    def describe_transforms(self) -> list[str]:
        """Return a sentence for each factor that uses a statistic of the data, such as a mean."""
        return [
            f"{format_expression(factor.expression)} is "
            f"{format_expression(transform.expression, digits=7)}, for every case."
            for factor, transform in self.transforms.items()
            if transform.expression != factor.expression
        ]

    def _validate_case_count(self, case_count: int) -> None:
        if case_count * len(self.names) > limits.MAX_SAMPLED_VALUES:
            raise InputError(f"{case_count:,} cases are too many for one call. Split them into batches.")

    def convert_dates_to_days(self, name: str, values: Array) -> Array:
        """Return the `values` of the numeric predictor `name`, with dates converted to days since 1970.

        Numbers in a date column are taken to be days already.
        """
        if name not in self.date_columns or values.dtype.kind in "fi":
            return values.astype(object) if values.dtype.kind in "mM" else values
        is_date = np.array([not isinstance(value, Real) for value in values], dtype=bool)
        days = values.astype(object)
        try:
            days[is_date] = as_days(values[is_date])
        except TypeError, ValueError:
            raise InputError(f"'{name}' needs dates, written as 2026-03-31.") from None
        return days

    def to_plot_columns(self, cases: Sequence[Mapping[str, Any]]) -> dict[str, Array]:
        """Convert complete `cases` to one array per predictor, with levels as names and dates as days."""
        return {
            name: np.array([format_level(case[name]) for case in cases], dtype=object)
            if name in self.levels
            else self.convert_dates_to_days(
                name, np.array([case[name] for case in cases], dtype=object)
            ).astype(float)
            for name in self.predictors
        }

    def to_case_value(self, name: str, value: float) -> float | str:
        """Convert a numeric predictor's `value` to its form in a case: text for a date, else unchanged."""
        return format_level(from_days(value)[()]) if name in self.date_columns else value

    def _encode_levels(self, name: str, values: Array, kind: str, labels: Labels) -> Array:
        validate_not_missing(name, pd.isna(values), kind, labels)
        codes, unique_values = pd.factorize(values)
        for code, level in enumerate(level_names := [format_level(value) for value in unique_values]):
            if level not in self.levels[name]:
                raise InputError(
                    f"{kind.capitalize()} {labels[int((codes == code).argmax())]} has "
                    f"{format_quoted_list([level])} for "
                    f"'{name}', a category never seen in the data. "
                    f"Use {format_quoted_list(self.levels[name], conjunction='or')}."
                )
        return np.array([self.levels[name].index(level) for level in level_names], dtype=int)[codes]


def validate_magnitude(rows: Array, names: Sequence[str]) -> None:
    """Raise `InputError` if a column of `rows` has NaN or a value beyond ±`limits.MAX_MAGNITUDE`."""
    if not (is_bounded := np.abs(rows) <= limits.MAX_MAGNITUDE).all():
        raise InputError(
            f"'{names[int(is_bounded.all(axis=0).argmin())]}' has values beyond ±{limits.MAX_MAGNITUDE:g}. "
            "Correct them, or use larger units."
        )


def _are_unique(names: Iterable[str]) -> bool:
    return max(Counter(names).values(), default=1) == 1


def _build_column_limit_error() -> InputError:
    return InputError(
        "With its categories and polynomials the formula makes more than the limit of "
        f"{limits.MAX_DESIGN_COLUMNS} columns. "
        "Use fewer interactions, or group some categories."
    )
