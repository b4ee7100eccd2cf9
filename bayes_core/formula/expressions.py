"""Expression trees for arithmetic on columns, which can call only the functions listed here."""

import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bayes_core.array_utils import Array

IDENTIFIER_PATTERN = r"[^\W\d][\w.]*"

Escape = Callable[[str], str]
# This maps each column name to its untransformed values.
Values = Mapping[str, Array]

FUNCTIONS: dict[str, Any] = {
    "log": np.log,
    "log10": np.log10,
    "log2": np.log2,
    "log1p": np.log1p,
    "sqrt": np.sqrt,
    "exp": np.exp,
    "abs": np.abs,
    "sin": np.sin,
    "cos": np.cos,
    "pmin": np.minimum,
    "pmax": np.maximum,
}
# Aggregates are computed once, from the data. `centre` and `scale` expand to expressions of them.
AGGREGATES: dict[str, Callable[[Array], Any]] = {
    "mean": np.mean,
    "median": np.median,
    "min": np.min,
    "max": np.max,
    "sd": lambda x: np.sqrt(np.square(x - x.mean()).sum() / max(len(x) - 1, 1)),
    "rms": lambda x: np.sqrt(np.square(x).sum() / max(len(x) - 1, 1)),
}
UNARY_MINUS = "negative"
_OPERATORS: dict[str, Any] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    UNARY_MINUS: np.negative,
    "^": np.power,
}
_PRECEDENCE = {"+": 1, "-": 1, "*": 2, "/": 2, UNARY_MINUS: 3, "^": 4}
_ATOM_PRECEDENCE = 5


def quote_name(name: str) -> str:
    """Enclose `name` in backticks, doubling any that it contains."""
    return "`" + name.replace("`", "``") + "`"


def escape_name(name: str) -> str:
    """Return a column name as a formula requires it: in backticks unless it is an identifier."""
    return name if re.fullmatch(IDENTIFIER_PATTERN, name) else quote_name(name)


@dataclass(frozen=True)
class Column:
    """A reference to a data column."""

    name: str


@dataclass(frozen=True)
class Number:
    """A numeric constant."""

    value: float


@dataclass(frozen=True)
class Call:
    """A function or an operator applied to `arguments`."""

    function: str
    arguments: tuple[Expression, ...]


Expression = Column | Number | Call


def build_call(function: str, *arguments: Expression) -> Call:
    """Build the call of `function` on `arguments`."""
    return Call(function, arguments)


def find_columns(expression: Expression) -> tuple[str, ...]:
    """Return the distinct column names in `expression`, in order of appearance."""
    if isinstance(expression, Call):
        return tuple(
            dict.fromkeys(name for argument in expression.arguments for name in find_columns(argument))
        )
    return (expression.name,) if isinstance(expression, Column) else ()


def rename_columns(expression: Expression, names: Mapping[str, str]) -> Expression:
    """Return `expression` with its columns renamed by `names`, which maps old names to new ones."""
    if isinstance(expression, Call):
        return replace(
            expression, arguments=tuple(rename_columns(argument, names) for argument in expression.arguments)
        )
    if isinstance(expression, Column):
        return Column(names.get(expression.name, expression.name))
    return expression


def evaluate_expression(expression: Expression, values: Values) -> Any:
    """Evaluate `expression` on `values`. The result is not finite where it is undefined.

    Any aggregates must first be replaced by `resolve_aggregates`.
    """
    if isinstance(expression, Call):
        function = _OPERATORS.get(expression.function) or FUNCTIONS[expression.function]
        with np.errstate(all="ignore"):
            return function(*(evaluate_expression(argument, values) for argument in expression.arguments))
    return values[expression.name] if isinstance(expression, Column) else expression.value


def resolve_aggregates(expression: Expression, values: Values) -> Expression:
    """Replace each aggregate in `expression`, such as a mean, with its value on `values`.

    Missing and infinite values are ignored.
    """
    if not isinstance(expression, Call):
        return expression
    function = expression.function
    arguments = tuple(resolve_aggregates(argument, values) for argument in expression.arguments)
    if function in ("centre", "scale"):
        centred = build_call("-", *arguments, build_call("mean", *arguments))
        expanded = centred if function == "centre" else build_call("/", centred, build_call("sd", *arguments))
        return resolve_aggregates(expanded, values)
    if function in AGGREGATES:
        finite_values = select_finite(evaluate_expression(arguments[0], values))
        with np.errstate(all="ignore"):
            return Number(float(AGGREGATES[function](finite_values)) if len(finite_values) else math.nan)
    return Call(function, arguments)


def select_finite(values: Array) -> Array:
    """Return the finite elements of `values`."""
    values = np.atleast_1d(values)
    return np.asarray(values[np.isfinite(values)])


def format_expression(expression: Expression, escape: Escape = str, digits: int = 15) -> str:
    """Format `expression` as R prints it, with only the necessary parentheses."""
    if isinstance(expression, Column):
        return escape(expression.name)
    if isinstance(expression, Number):
        return "pi" if expression.value == math.pi else f"{expression.value:.{digits}g}"
    function, arguments = expression.function, expression.arguments
    if function not in _OPERATORS:
        argument_text = ", ".join(format_expression(argument, escape, digits) for argument in arguments)
        return f"{function}({argument_text})"

    def format_operand(argument: Expression, min_precedence: int) -> str:
        formatted = format_expression(argument, escape, digits)
        return formatted if _get_precedence(argument) >= min_precedence else f"({formatted})"

    precedence = _PRECEDENCE[function]
    if function == UNARY_MINUS:
        return "-" + format_operand(arguments[0], precedence)
    left = format_operand(arguments[0], precedence + 1 if function == "^" else precedence)
    right = format_operand(arguments[1], precedence + 1)
    return f"{left}{function}{right}" if function in "/^" else f"{left} {function} {right}"


def format_as_term(expression: Expression, escape: Escape = str) -> str:
    """Format `expression` as a formula term, inside I() if its outermost operation is an operator."""
    formatted = format_expression(expression, escape)
    return formatted if _get_precedence(expression) == _ATOM_PRECEDENCE else f"I({formatted})"


def _get_precedence(expression: Expression) -> int:
    if isinstance(expression, Number) and expression.value < 0:
        return _PRECEDENCE[UNARY_MINUS]
    if isinstance(expression, Call):
        return _PRECEDENCE.get(expression.function, _ATOM_PRECEDENCE)
    return _ATOM_PRECEDENCE
