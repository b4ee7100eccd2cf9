"""Numeric factors with parameters estimated from the data, so that new cases are encoded like the data."""

from dataclasses import dataclass
from functools import reduce

import numpy as np

from bayes_core.array_utils import Array
from bayes_core.errors import InputError
from bayes_core.formatting import format_count
from bayes_core.formula.expressions import (
    Column,
    Expression,
    Values,
    evaluate_expression,
    resolve_aggregates,
    select_finite,
)
from bayes_core.formula.terms import Factor


@dataclass(frozen=True)
class StatefulTransform:
    """A numeric factor with the statistics of the data that it needs.

    `expression` is the factor's expression with each aggregate, such as a mean, replaced by its value.
    `recurrence` has one pair (centreⱼ, normⱼ) per degree of an orthogonal polynomial:

        p₋₁ = 0,  p₀ = constant
        normⱼ·pⱼ₊₁ = (x − centreⱼ)·pⱼ − normⱼ₋₁·pⱼ₋₁

    As in R, each pⱼ has a sum of squares of 1 over the data.
    """

    factor: Factor
    expression: Expression
    constant: float = 1.0
    recurrence: tuple[tuple[float, float], ...] = ()

    @classmethod
    def from_data(cls, factor: Factor, values: Values) -> StatefulTransform:
        """Compute the aggregates and any polynomial recurrence of `factor` from `values`."""
        expression = resolve_aggregates(factor.expression, values)
        if not factor.degree or factor.is_raw:
            return cls(factor, expression)
        x = select_finite(evaluate_expression(expression, values))
        if (distinct_count := len(np.unique(x))) <= factor.degree:
            raise InputError(
                f"{factor.format_label()} needs over {format_count(factor.degree, 'different value')}, "
                f"and the rows have {distinct_count}. Lower the degree, or make it a category.",
                factor.columns,
            )
        constant = len(x) ** -0.5
        recurrence = []
        norm = 0.0
        previous, current = np.zeros(len(x)), np.full(len(x), constant)
        with np.errstate(all="ignore"):
            for _ in range(factor.degree):
                centre = float((x * current) @ current)
                unnormalized = (x - centre) * current - norm * previous
                norm = float(np.linalg.norm(unnormalized))
                previous, current = current, unnormalized / norm
                recurrence.append((centre, norm))
        return cls(factor, expression, constant, tuple(recurrence))

    def is_defined(self, values: Values) -> Array:
        """Return a mask of the cases in `values` for which the factor is defined."""
        x = evaluate_expression(self.expression, values)
        inputs = [] if isinstance(self.expression, Column) else [values[name] for name in self.factor.columns]
        is_finite: Array = reduce(np.logical_and, map(np.isfinite, [x, *inputs]))
        return is_finite & (x != 0) if self.factor.power < 0 else is_finite

    def compute_columns(self, values: Values) -> list[Array]:
        """Compute the factor's design columns: one per degree of a polynomial, or else one."""
        x = evaluate_expression(self.expression, values)
        factor = self.factor
        if not factor.degree:
            return [x if factor.power == 1 else np.power(x, float(factor.power))]
        if factor.is_raw:
            return [np.power(x, power) for power in range(1, factor.degree + 1)]
        polynomials = [np.zeros_like(x), np.full_like(x, self.constant)]
        previous_norm = 0.0
        for centre, norm in self.recurrence:
            polynomials.append(((x - centre) * polynomials[-1] - previous_norm * polynomials[-2]) / norm)
            previous_norm = norm
        return polynomials[2:]
