"""The left-hand side of a formula, and transforms between the response's units and the model's scale."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bayes_core.array_utils import Array
from bayes_core.errors import InputError
from bayes_core.formatting import format_number
from bayes_core.formula import expressions
from bayes_core.formula.expressions import (
    Call,
    Column,
    Escape,
    Expression,
    escape_name,
    find_columns,
    format_as_term,
)

DIFFERENCE, RATIO = "difference", "ratio"
_LOG_BASES = {"log": math.e, "log1p": math.e, "log10": 10, "log2": 2}


@dataclass(frozen=True)
class Transform:
    """The increasing transform `scale` · `function`(y + `shift`) + `constant`.

    `function` is "log", "sqrt", or "" for the identity. `name` identifies the transform in error messages.
    """

    name: str
    function: str = ""
    shift: float = 0.0
    scale: float = 1.0
    constant: float = 0.0

    @property
    def is_identity(self) -> bool:
        return not (self.function or self.constant) and self.scale == 1

    @property
    def lower_bound(self) -> float:
        """The value below which the transform is undefined."""
        return 0.0 - self.shift if self.function else -math.inf

    def is_defined(self, original: Array) -> Array:
        """Return a mask of the values in `original` that are finite and in the transform's domain."""
        return np.asarray(
            np.isfinite(original)
            & (original > self.lower_bound if self.function == "log" else original >= self.lower_bound)
        )

    def apply(self, original: Array) -> Array:
        """Transform values from the original units to the model's scale."""
        if self.is_identity:
            return original
        if self.function == "log":
            original = np.log1p(original) if self.shift == 1 else np.log(original + self.shift)
        elif self.function:
            original = np.sqrt(original + self.shift)
        return np.asarray(self.scale * original + self.constant)

    def apply_scalar(self, original: float) -> float:
        """Transform one user-entered value, and raise `InputError` if it is outside the domain."""
        if not self.is_defined(np.array(original, dtype=float)):
            remedy = (
                f"a value above {format_number(self.lower_bound)}" if self.lower_bound else "a positive value"
            )
            raise InputError(
                f"{self.name} is not defined at {format_number(original)}. Give "
                f"{remedy if self.function else 'a number'}."
            )
        return float(self.apply(np.array(original, dtype=float)))

    def invert(self, values: Array | float) -> Array:
        """Transform `values` from the model's scale to the original units.

        This maps quantiles to quantiles, but in general not means to means.
        """
        if self.is_identity:
            return np.asarray(values)
        inner = (np.asarray(values) - self.constant) / self.scale
        if not self.function:
            return np.asarray(inner)
        original = np.exp(np.minimum(inner, 700)) if self.function == "log" else np.clip(inner, 0, 1e150) ** 2
        # Large values are clipped to avoid overflow, but an infinite value must stay infinite.
        return np.asarray(np.where(np.isposinf(inner), np.inf, original - self.shift))

    def compute_log_jacobian(self, original: Array) -> Array | None:
        """Compute the log derivative at `original`, which converts densities to the original units.

        Return None if a value equals `lower_bound`, where the derivative is infinite. Also return None for a
        zero under a shifted logarithm, where the derivative depends only on the arbitrary shift.
        """
        if not self.function:
            return np.full(len(original), math.log(self.scale))
        if (original == self.lower_bound).any() or (
            self.function == "log" and self.shift > 0 and (original == 0).any()
        ):
            return None
        logs = np.log(original + self.shift)
        return np.asarray(math.log(self.scale) - (logs if self.function == "log" else logs / 2 + math.log(2)))


@dataclass(frozen=True, kw_only=True)
class Response(Transform):
    """The response `column`, and the `expression` of it that is modelled."""

    column: str
    expression: Expression

    @classmethod
    def from_expression(cls, expression: Expression) -> Response:
        """Build the response for `expression`.

        Raise `InputError` unless it is a `Transform` of one column, so that predictions can be converted back
        to that column's units.
        """
        columns = find_columns(expression)
        name = format_as_term(expression)
        if len(columns) > 1:
            raise InputError(
                f"The response {name} uses several columns. Put it in a column of its own, or move the known "
                f"part to the right, as in {escape_name(columns[0])} ~ x + offset({escape_name(columns[1])})."
            )
        transform = _derive_transform(expression) if columns else None
        if transform is None or not (0 < transform.scale < math.inf and math.isfinite(transform.constant)):
            raise InputError(
                f"The response cannot be {name}. It can be one numeric column, perhaps in other units or "
                "with a number added, or the log, log10, log2, log1p or sqrt of that. Put anything else in "
                "a column of its own."
            )
        constants = transform.shift, transform.scale, transform.constant
        return cls(name, transform.function, *constants, column=columns[0], expression=expression)

    def format_label(self, escape: Escape = str) -> str:
        """Format the response as in a formula, applying `escape` to the column name."""
        return format_as_term(self.expression, escape)

    def __str__(self) -> str:
        return self.format_label(escape_name)

    @property
    def form(self) -> str:
        """The expression with its column renamed to y, such as "y" or "log(y + 1)"."""
        return self.format_label(lambda _: "y")

    @cached_property
    def difference_transform(self) -> Transform:
        """The transform from a comparison in `measure` to a difference on the model's scale."""
        if self.function == "log":
            return Transform("A ratio", "log", scale=self.scale)
        return Transform("A difference", scale=self.scale)

    def get_guess_transform(self, is_difference: bool) -> Transform:
        """Return the transform from a guess's stated value to the model's scale."""
        return self.difference_transform if is_difference else self

    @property
    def measure(self) -> str:
        """The quantity that compares two cases, such as "difference" or "ratio".

        A value stated in one measure is meaningless in another.
        """
        kind = {"": DIFFERENCE, "log": RATIO, "sqrt": "difference of square roots"}[self.function]
        return f"{kind} after adding {self.shift:g}" if self.shift else kind


def _derive_transform(expression: Expression) -> Transform | None:
    """Return the `Transform` equivalent to `expression`, or None if it does not have that form."""
    if not isinstance(expression, Call):
        return Transform("") if isinstance(expression, Column) else None
    function = expression.function
    variable_arguments = [argument for argument in expression.arguments if find_columns(argument)]
    if len(variable_arguments) != 1 or (inner := _derive_transform(variable_arguments[0])) is None:
        return None
    if function in _LOG_BASES or function == "sqrt":
        if inner.function or inner.scale <= 0:
            return None
        shift = (inner.constant + (1 if function == "log1p" else 0)) / inner.scale
        if function == "sqrt":
            return Transform("", "sqrt", shift, math.sqrt(inner.scale))
        scale = 1 / math.log(_LOG_BASES[function])
        return Transform("", "log", shift, scale, scale * math.log(inner.scale))
    is_left_operand = variable_arguments[0] == expression.arguments[0]
    if function not in ("+", "-", "*", "/") or (function == "/" and not is_left_operand):
        return None

    def evaluate_at(value: float) -> float:
        arguments = (
            expressions.Number(value) if argument in variable_arguments else argument
            for argument in expression.arguments
        )
        resolved = expressions.resolve_aggregates(Call(function, tuple(arguments)), {})
        return float(expressions.evaluate_expression(resolved, {}))

    if function in "*/":
        slope = evaluate_at(1)
    elif function == "-" and not is_left_operand:
        slope = -1
    else:
        slope = 1
    return replace(inner, scale=slope * inner.scale, constant=evaluate_at(inner.constant))
