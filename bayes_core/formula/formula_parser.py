"""The formula parser. It never evaluates text as code, because formulas can come from untrusted links."""

import difflib
from collections.abc import Sequence
from dataclasses import replace

from bayes_core import limits
from bayes_core.errors import InputError
from bayes_core.formatting import format_quoted_list
from bayes_core.formula.arithmetic_parser import ExpressionParser
from bayes_core.formula.expressions import (
    Call,
    Expression,
    Number,
    escape_name,
    find_columns,
    format_expression,
)
from bayes_core.formula.response import Response
from bayes_core.formula.terms import Factor, Formula, Term, normalize_terms
from bayes_core.formula.tokens import TokenStream, build_unknown_function_error, unquote_token

_MAX_EXPANSION_COST = 200_000
_CATEGORICAL_FUNCTIONS = ("C", "factor", "as.factor", "as.character", "relevel")


def parse_formula(formula: str, columns: Sequence[str], allow_unknown_columns: bool = False) -> Formula:
    """Parse `formula` for a table with the given `columns`.

    The response need not be in `columns`. With `allow_unknown_columns`, the predictors need not be either.
    """
    if not isinstance(formula, str):
        raise InputError('The formula must be text, such as "y ~ x1 + x2".')
    if len(formula) > limits.MAX_FORMULA_CHARACTERS:
        raise InputError(f"The formula is over the limit of {limits.MAX_FORMULA_CHARACTERS:,} characters.")
    return _FormulaParser(formula, columns, allow_unknown_columns).parse_formula()


def parse_response(formula: str) -> Response:
    """Parse the left-hand side of `formula`, which requires no data."""
    return _FormulaParser(formula, ()).parse_response()


def build_unknown_column_error(name: str, columns: Sequence[str]) -> InputError:
    """Build the error for an unknown column `name`, suggesting the closest match in `columns`."""
    by_casefold = {column.casefold(): column for column in columns}
    close_matches = difflib.get_close_matches(name[:100].casefold(), by_casefold, n=1)
    hint = (
        f"Did you mean {escape_name(by_casefold[close_matches[0]])}?"
        if close_matches
        else f"The columns are {format_quoted_list(columns)}."
    )
    return InputError(f"The data have no column {format_quoted_list([name])}. {hint}", [name])


class _FormulaParser:
    """A recursive descent parser with R's precedence, lowest first: + and -, * and /, %in%, :, then ^."""

    def __init__(self, formula: str, columns: Sequence[str], allow_unknown_columns: bool = False) -> None:
        self.tokens = TokenStream(formula)
        self.columns = columns
        self.known_columns = set(columns)
        self.allow_unknown_columns = allow_unknown_columns
        self.response_column = ""
        self.has_intercept = True
        self.offsets: list[Factor] = []
        self.expansion_cost = 0

    def make_expression_parser(self) -> ExpressionParser:
        """Return an arithmetic parser on the same token stream, with its own operand count."""
        return ExpressionParser(self.tokens, self.known_columns)

    def parse_response(self) -> Response:
        """Parse the left-hand side and the ~."""
        if not self.tokens.has_operator_after_first("~"):
            raise InputError("A formula needs a response, a ~ and predictors, such as y ~ x1 + x2.")
        if self.tokens.accept_function(*_CATEGORICAL_FUNCTIONS):
            raise InputError("The response must be a number. A category as the response is not fitted.")
        expression = ExpressionParser(self.tokens, ["pi"]).parse_sum()  # Here pi is a column name.
        self.tokens.expect("~")
        return Response.from_expression(expression)

    def parse_formula(self) -> Formula:
        """Parse and validate the whole formula."""
        response = self.parse_response()
        self.response_column = response.column
        terms = normalize_terms(self.parse_sum())
        if self.tokens:
            raise self.tokens.build_syntax_error("+, -, *, / or :")
        min_column_count = len(terms) + len(self.offsets) + (1 if self.has_intercept else 0)
        if min_column_count > limits.MAX_DESIGN_COLUMNS:
            raise _build_expansion_limit_error()
        formula = Formula(response, terms, self.has_intercept, tuple(dict.fromkeys(self.offsets)))
        if not terms and not self.has_intercept:
            raise InputError("The formula has no terms and no intercept. Add a predictor.")
        if response.column in formula.predictors:
            raise InputError(f"'{response.column}' is on both sides of the ~. Remove it from the right.")
        self.validate_columns(formula.predictors)
        return formula

    def validate_columns(self, names: Sequence[str]) -> None:
        """Raise `InputError` if one of `names` is not a known column, unless `allow_unknown_columns`."""
        for name in names:
            if name not in self.known_columns and not self.allow_unknown_columns:
                raise build_unknown_column_error(name, self.columns)

    def parse_sum(self) -> list[Term]:
        """Parse terms added by + or removed by -, and at the top level also the intercept and offsets."""
        tokens = self.tokens
        terms: dict[frozenset[Factor], Term] = {}
        operator: str | None = tokens.accept("-", "+") or "+"
        while operator:
            if tokens.depth == 0 and (constant := tokens.accept("0", "1")):
                self.has_intercept = (constant == "1") == (operator == "+")
            elif tokens.depth == 0 and operator == "+" and tokens.accept_function("offset"):
                with tokens.expect_parentheses():
                    self.offsets.append(
                        Factor(_require_nonconstant(self.make_expression_parser().parse_sum()))
                    )
            else:
                for term in self.parse_product():
                    if operator == "+":
                        terms.setdefault(frozenset(term), term)
                    elif terms.pop(frozenset(term), None) is None:
                        self.validate_columns(term[0].columns)
            operator = tokens.accept("+", "-")
            if operator == "+":
                operator = tokens.accept("-") or operator
        return list(terms.values())

    def parse_product(self) -> list[Term]:
        """Parse crossing (a * b is a + b + a:b) and nesting (a / b is a + a:b)."""
        terms = self.parse_nesting()
        while operator := self.tokens.accept("*", "/"):
            right = self.parse_nesting()
            added_terms = (
                [*right, *self.cross_terms(terms, right)]
                if operator == "*"
                else self.cross_terms(_merge_into_interaction(terms), right)
            )
            terms = list(normalize_terms([*terms, *added_terms]))
        return terms

    def parse_nesting(self) -> list[Term]:
        """Parse operands joined by %in%."""
        terms = self.parse_interaction()
        while self.tokens.accept("%in%"):
            terms = self.cross_terms(terms, _merge_into_interaction(self.parse_interaction()))
        return terms

    def parse_interaction(self) -> list[Term]:
        """Parse operands joined by colons."""
        terms = self.parse_power()
        while self.tokens.accept(":"):
            terms = self.cross_terms(terms, self.parse_power())
        return terms

    def cross_terms(self, left: list[Term], right: list[Term]) -> list[Term]:
        """Return the interaction of each term in `left` with each term in `right`."""
        self.add_expansion_cost(len(left) * sum(map(len, right)) + len(right) * sum(map(len, left)))
        return list(normalize_terms(a + b for a in left for b in right))

    def parse_power(self) -> list[Term]:
        """Parse an atom with an optional exponent.

        A single factor is raised to that power. A dot or several terms expand, as in R, to their interactions
        up to that order.
        """
        is_dot = self.tokens.peek() == "."
        terms = self.parse_atom()
        if not self.tokens.accept("^", "**"):
            return terms
        exponent = self.make_expression_parser().parse_unary()
        if not is_dot and len(terms) == 1 and len(terms[0]) == 1:
            return [(_raise_to_power(terms[0][0], exponent),)]
        crossed = terms
        for _ in range(_require_positive_integer(exponent, "The order of interactions") - 1):
            crossed = list(normalize_terms([*crossed, *self.cross_terms(crossed, terms)]))
        return crossed

    def parse_atom(self) -> list[Term]:
        """Parse a dot, a parenthesised sum of terms or a single factor."""
        tokens = self.tokens
        if tokens.accept("."):
            self.add_expansion_cost(len(self.columns))
            return [(Factor.from_column(name),) for name in self.columns if name != self.response_column]
        if tokens.peek() == "(":
            with tokens.expect_parentheses():
                return self.parse_sum()
        if tokens.accept_function("offset"):
            raise InputError("An offset is added by itself, outside any brackets, as in y ~ x + offset(z).")
        if tokens.accept_function("poly"):
            return [(self.parse_polynomial(),)]
        if tokens.peek() in _CATEGORICAL_FUNCTIONS and tokens.peek(1) == "(":
            return [(self.parse_categorical(),)]
        if not tokens.is_next("name"):
            raise tokens.build_syntax_error("a column's name")
        return [(_build_factor(_require_nonconstant(self.make_expression_parser().parse_atom())),)]

    def parse_polynomial(self) -> Factor:
        """Parse the parenthesised arguments of poly()."""
        with self.tokens.expect_parentheses():
            argument_parser = self.make_expression_parser()
            x = _require_nonconstant(argument_parser.parse_sum())
            options = argument_parser.parse_arguments("poly", "degree", "raw")
        degree = _require_positive_integer(
            options.get("degree", Number(1)), "The degree of poly(), after its one column,"
        )
        if not isinstance(raw := options.get("raw", False), bool):
            raise InputError("In poly(), raw must be TRUE or FALSE.")
        return Factor(x, degree=degree, is_raw=raw)

    def parse_categorical(self) -> Factor:
        """Parse a column name inside any nested calls of `_CATEGORICAL_FUNCTIONS`."""
        tokens = self.tokens
        if not (function := tokens.accept_function(*_CATEGORICAL_FUNCTIONS)):
            name = tokens.expect_kind("a column's name", "name")
            if tokens.peek() == "(":
                raise build_unknown_function_error(name)
            return Factor.from_categorical_column(unquote_token(name))
        with tokens.expect_parentheses():
            factor = self.parse_categorical()
            takes_levels = function == "factor"
            if not tokens.accept(","):
                return factor
            expected_keyword = "levels" if takes_levels else "ref"
            if tokens.accept_keyword() not in (None, expected_keyword):
                raise InputError(f"{function}() takes one column, and then only its {expected_keyword}.")
            if takes_levels:
                return replace(factor, level_order=self.parse_levels())
            # In relevel(), R reads an unquoted number as an index into the levels.
            is_index = function == "relevel" and tokens.peek().isdigit() and len(tokens.peek()) < 9
            return replace(factor, reference=int(self.parse_level()) if is_index else self.parse_level())

    def parse_level(self) -> str:
        """Parse one level, written as a quoted string or a number."""
        return unquote_token(self.tokens.expect_kind("a category in quotes", "text", "number"))

    def parse_levels(self) -> tuple[str, ...]:
        """Parse c(...), and return its distinct levels."""
        self.tokens.expect("c")
        with self.tokens.expect_parentheses():
            levels = [self.parse_level()]
            while self.tokens.accept(","):
                levels.append(self.parse_level())
        return tuple(dict.fromkeys(levels))

    def add_expansion_cost(self, cost: int) -> None:
        """Count `cost` more generated factors, and raise `InputError` above `_MAX_EXPANSION_COST`."""
        self.expansion_cost += cost
        if self.expansion_cost > _MAX_EXPANSION_COST:
            raise _build_expansion_limit_error()


def _merge_into_interaction(terms: list[Term]) -> list[Term]:
    """Return a list of one term, the interaction of all the factors in `terms`."""
    return list(normalize_terms([tuple(factor for term in terms for factor in term)]))


def _require_nonconstant(expression: Expression) -> Expression:
    if not find_columns(expression):
        raise InputError(
            f"The term {format_expression(expression)} uses no column, so it is a constant. Remove it."
        )
    return expression


def _build_factor(expression: Expression) -> Factor:
    """Build a factor, treating I(x^2) as x^2 so that heredity constraints recognise it as a power of x."""
    if isinstance(expression, Call) and expression.function == "^":
        base, power = expression.arguments
        if (
            isinstance(power, Number)
            and power.value.is_integer()
            and 0 < abs(power.value) <= limits.MAX_POWER
        ):
            return _raise_to_power(_build_factor(base), power)
    return Factor(expression)


def _raise_to_power(factor: Factor, exponent: Expression) -> Factor:
    if factor.is_categorical or factor.degree:
        raise InputError(
            f"{factor.format_label()} has several columns, so it cannot be raised to a power. Remove the ^."
        )
    power = factor.power * exponent.value if isinstance(exponent, Number) else 0.0
    if not (power.is_integer() and 0 < abs(power) <= limits.MAX_POWER):
        raise InputError(
            f"A power must be a whole number from 1 to {limits.MAX_POWER}, or its negative. "
            "Others go inside I(), as in I(x^0.5)."
        )
    return replace(factor, power=int(power))


def _require_positive_integer(argument: Expression | bool, description: str) -> int:
    if not (
        isinstance(argument, Number) and argument.value % 1 == 0 and 1 <= argument.value <= limits.MAX_POWER
    ):
        raise InputError(f"{description} must be a whole number from 1 to {limits.MAX_POWER}.")
    return int(argument.value)


def _build_expansion_limit_error() -> InputError:
    return InputError(
        f"The formula expands past the limit of {limits.MAX_DESIGN_COLUMNS} columns. Use fewer terms."
    )
