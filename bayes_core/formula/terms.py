"""The parsed representation of a formula: its response, factors, terms and offsets."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from bayes_core.array_utils import Array
from bayes_core.formula.expressions import (
    Column,
    Escape,
    Expression,
    escape_name,
    find_columns,
    format_as_term,
    format_expression,
)
from bayes_core.formula.response import Response

INTERCEPT = "Intercept"


@dataclass(frozen=True)
class Factor:
    """An expression of columns, used to a `power`, as a polynomial of a `degree`, or as a category.

    `degree` is 0 unless the factor is a polynomial, which is orthogonal unless `is_raw`. For a categorical
    factor, `reference` is the reference level, as a name or an index from 1, and `level_order` is the order
    of all levels. Neither affects equality.
    """

    expression: Expression
    power: int = 1
    degree: int = 0
    is_raw: bool = False
    is_categorical: bool = False
    reference: str | int | None = field(default=None, compare=False)
    level_order: tuple[str, ...] = field(default=(), compare=False)

    @classmethod
    def from_column(cls, column: str) -> Factor:
        """Return the numeric factor of the untransformed `column`."""
        return cls(Column(column))

    @classmethod
    def from_categorical_column(cls, column: str, reference: str | int | None = None) -> Factor:
        """Return the categorical factor of `column`."""
        return cls(Column(column), is_categorical=True, reference=reference)

    @cached_property
    def columns(self) -> tuple[str, ...]:
        """The names of the columns that `expression` uses."""
        return find_columns(self.expression)

    @property
    def column(self) -> str:
        """The first of `columns`, which for a categorical factor is the only one."""
        return self.columns[0]

    def format_label(self, escape: Escape = str) -> str:
        """Format the factor without its reference or level order, applying `escape` to column names."""
        if self.is_categorical:
            return f"C({escape(self.column)})"
        if self.degree:
            raw_argument = ", raw = TRUE" if self.is_raw else ""
            return f"poly({format_expression(self.expression, escape)}, {self.degree}{raw_argument})"
        base = format_as_term(self.expression, escape)
        return base if self.power == 1 else f"{base}^{self.power}"

    def __str__(self) -> str:
        base_text = self.format_label(escape_name)
        reference = self.reference
        if self.level_order:
            quoted_levels = ", ".join(map(_quote_level, self.level_order))
            base_text = f"factor({escape_name(self.column)}, levels = c({quoted_levels}))"
        if reference is None:
            return base_text
        if isinstance(reference, int):
            return f"relevel({base_text}, ref = {reference})"
        if self.level_order:
            return f"relevel({base_text}, ref = {_quote_level(reference)})"
        return f"C({escape_name(self.column)}, ref={_quote_level(reference)})"


def _quote_level(level: str) -> str:
    return '"' + level.replace('"', '""') + '"'


Term = tuple[Factor, ...]


def find_lower_order_terms(terms: Sequence[Term]) -> Array:
    """Return a boolean matrix whose entry [t, s] is whether term s is a lower-order term of term t.

    For example, x is a lower-order term of x:z and of x^2.
    """
    factors = list(dict.fromkeys(factor for term in terms for factor in term))
    indices = {factor: index for index, factor in enumerate(factors)}
    by_expression = defaultdict(list)
    for factor in factors:
        by_expression[factor.expression].append(factor)
    contains, covers = np.zeros((2, len(terms), len(factors)), dtype=np.float32)
    divisors = {b: [indices[a] for a in by_expression[b.expression] if _is_divisor(a, b)] for b in factors}
    for index, term in enumerate(terms):
        for factor in term:
            contains[index, indices[factor]] = covers[index, divisors[factor]] = 1
    return np.asarray(
        ((1 - covers) @ contains.T == 0) & contains.any(axis=1) & ~np.eye(len(terms), dtype=bool)
    )


def _is_divisor(a: Factor, b: Factor) -> bool:
    """Return whether `a` equals `b` or is a lower power of it. Both must have the same expression."""
    if a.is_categorical or b.is_categorical or a.degree or b.degree:
        return a == b
    return 0 < a.power / b.power <= 1


def normalize_terms(terms: Iterable[Term]) -> tuple[Term, ...]:
    """Remove duplicate terms and factors, and sort the terms stably by their number of factors."""
    distinct: dict[frozenset[Factor], Term] = {}
    for term in terms:
        distinct.setdefault(frozenset(term), tuple(dict.fromkeys(term)))
    return tuple(sorted(distinct.values(), key=len))


@dataclass(frozen=True)
class Formula:
    """A parsed formula. `offsets` are added to the mean with no coefficient."""

    response: Response
    terms: tuple[Term, ...]
    intercept: bool = True
    offsets: tuple[Factor, ...] = ()

    @classmethod
    def from_columns(cls, response: str, predictors: Iterable[str] = ()) -> Formula:
        """Return the formula with an untransformed `response` and one main effect per predictor."""
        return cls(
            Response.from_expression(Column(response)),
            tuple((Factor.from_column(name),) for name in predictors),
        )

    @property
    def factors(self) -> list[Factor]:
        """The distinct factors of the terms, followed by those of the offsets."""
        return list(dict.fromkeys(factor for term in (*self.terms, self.offsets) for factor in term))

    @property
    def predictors(self) -> list[str]:
        """The names of the columns on the right-hand side."""
        return list(dict.fromkeys(name for factor in self.factors for name in factor.columns))

    @property
    def releveled_factors(self) -> dict[str, Factor]:
        """The categorical factors that specify a reference or a level order, keyed by column."""
        return {f.column: f for term in self.terms for f in term if f.reference is not None or f.level_order}

    def __str__(self) -> str:
        parts = [":".join(map(str, term)) for term in self.terms]
        parts += [f"offset({format_expression(offset.expression, escape_name)})" for offset in self.offsets]
        return f"{self.response} ~ {' + '.join(parts) or '1'}{'' if self.intercept else ' - 1'}"
