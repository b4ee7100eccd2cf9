"""The parser for the arguments of I() and other functions, where operators are arithmetic."""

import math
from collections.abc import Collection

from bayes_core import limits
from bayes_core.errors import InputError
from bayes_core.formula.expressions import (
    AGGREGATES,
    FUNCTIONS,
    UNARY_MINUS,
    Column,
    Expression,
    Number,
    build_call,
)
from bayes_core.formula.tokens import TokenStream, build_unknown_function_error, unquote_token

_BOOLEAN_LITERALS = {"TRUE": True, "T": True, "FALSE": False, "F": False}


class ExpressionParser:
    """A recursive descent parser with R's precedence, lowest first: + and -, * and /, unary -, then ^."""

    def __init__(self, tokens: TokenStream, columns: Collection[str]) -> None:
        self.tokens = tokens
        self.columns = columns
        self.operand_count = 0

    def parse_sum(self) -> Expression:
        """Parse products joined by + or -."""
        expression = self.parse_product()
        while operator := self.tokens.accept("+", "-"):
            expression = build_call(operator, expression, self.parse_product())
        return expression

    def parse_product(self) -> Expression:
        """Parse unary expressions joined by * or /."""
        expression = self.parse_unary()
        while operator := self.tokens.accept("*", "/"):
            expression = build_call(operator, expression, self.parse_unary())
        return expression

    def parse_unary(self) -> Expression:
        """Parse an atom with optional leading signs and an optional exponent."""
        self.operand_count += 1
        if self.operand_count > limits.MAX_EXPRESSION_OPERANDS:
            raise InputError(
                f"A term's arithmetic is past the limit of {limits.MAX_EXPRESSION_OPERANDS} parts. "
                "Put it in a column of its own."
            )
        if operator := self.tokens.accept("-", "+"):
            expression = self.parse_unary()
            if operator == "+":
                return expression
            if isinstance(expression, Number):
                return Number(-expression.value)
            return build_call(UNARY_MINUS, expression)
        base = self.parse_atom()
        return build_call("^", base, self.parse_unary()) if self.tokens.accept("^", "**") else base

    def parse_atom(self) -> Expression:
        """Parse a number, a parenthesised expression, a function call or a column name."""
        tokens = self.tokens
        if tokens.is_next("number"):
            if math.isinf(value := float(tokens.expect_kind("a number", "number"))):
                raise InputError("The formula has a number that is too large. Use larger units.")
            return Number(value)
        if tokens.accept_function("I") or tokens.peek() == "(":
            with tokens.expect_parentheses():
                return self.parse_sum()
        name = tokens.expect_kind("a column's name", "name")
        if tokens.peek() == "(":
            with tokens.expect_parentheses():
                return self.parse_call(name)
        is_pi = name == "pi" and tokens.depth and name not in self.columns
        return Number(math.pi) if is_pi else Column(unquote_token(name))

    def parse_call(self, name: str) -> Expression:
        """Parse the arguments of the function `name`, and return the call."""
        name = "centre" if name == "center" else name
        if name not in (*FUNCTIONS, *AGGREGATES, "centre", "scale"):
            raise build_unknown_function_error(name)
        x = self.parse_sum()
        if name in ("pmin", "pmax"):
            self.tokens.expect(",")
            return build_call(name, x, self.parse_sum())
        if name == "scale":
            return _build_scale_expression(x, **self.parse_arguments(name, "center", "scale"))
        if name == "log" and (base := self.parse_arguments(name, "base").get("base")):
            if isinstance(base, Number) and base.value in (2, 10):
                return build_call(f"log{base.value:g}", x)
            return build_call(
                "/", build_call("log", x), build_call("log", Number(1) if base is True else base)
            )
        if name in AGGREGATES:
            self.parse_arguments(name, "na.rm")  # Missing values are always ignored.
        return build_call(name, x)

    def parse_arguments(self, function: str, *names: str) -> dict[str, Expression | bool]:
        """Parse the arguments of `function` after its first, given by keyword or in the order of `names`."""
        arguments: dict[str, Expression | bool] = {}
        while self.tokens.accept(","):
            name = self.tokens.accept_keyword() or next((name for name in names if name not in arguments), "")
            if name not in names or name in arguments:
                raise InputError(f"{function}() takes one column, and then only {' and '.join(names)}.")
            literal = self.tokens.accept(*_BOOLEAN_LITERALS)
            arguments[name] = _BOOLEAN_LITERALS[literal] if literal else self.parse_sum()
        return arguments


def _build_scale_expression(
    x: Expression, center: Expression | bool = True, scale: Expression | bool = True
) -> Expression:
    """Build the expression for R's scale().

    Unless `x` is centred on its mean, the default divisor is the root mean square instead of the SD.
    """
    if center is True and scale is True:
        return build_call("scale", x)
    if center is not False:
        x = build_call("centre", x) if center is True else build_call("-", x, center)
    if scale is False:
        return x
    divisor = build_call("rms", x) if scale is True else scale
    return build_call("/", x, divisor)
