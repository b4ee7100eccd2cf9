"""The formula tokenizer, and the errors for unexpected tokens and unsupported R syntax."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from bayes_core.errors import InputError
from bayes_core.formatting import format_quoted_list, truncate_text
from bayes_core.formula.expressions import IDENTIFIER_PATTERN

_TOKEN_PATTERN = re.compile(
    rf"""(?P<name>{IDENTIFIER_PATTERN}|`(?:[^`]|``)*`)|(?P<text>"(?:[^"]|"")*"|'(?:[^']|'')*')"""
    r"|(?P<number>(?:[0-9]+(?:\.[0-9]+)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)|(?P<sign>\*\*|%in%|[<>=!]=|\S)"
)
_MAX_DEPTH = 30

# These are the messages for unsupported R features, keyed by the operators and functions that use them.
_UNSUPPORTED_SYNTAX = {
    ("|", "Error"): (
        "Random effects, as in (1 | g), are not fitted: every row here has its own independent error. "
        "Write + factor(g) for a level in each group, or g / x for a slope in each."
    ),
    ("s", "te", "bs", "ns", "rcs", "lo", "pspline"): (
        "Splines and smooths are not fitted. For a curve, write poly(x, 3) or log(x), and for a bend at 5, "
        "x + pmax(x - 5, 0)."
    ),
    ("cbind", "Surv"): (
        "Several responses, counts of successes and survival times are not fitted. The response must be one "
        "numeric column, with normal errors."
    ),
    ("<", ">", "<=", ">=", "==", "!=", "ifelse", "cut"): (
        "A formula cannot make groups from conditions. Put the groups in a column of their own, or filter "
        "the rows."
    ),
    ("ordered", "as.ordered"): "Ordered contrasts are not made. Write factor(x), or use x as a number.",
    ("lag", "diff"): "A formula cannot refer to other rows. Put the earlier value in a column of its own.",
    ("lm", "glm", "aov", "lmer"): "Give the formula alone, such as y ~ x1 + x2, without the call around it.",
    ("$",): "Give a column's name alone, without its table and the $.",
}
_UNSUPPORTED_MESSAGES = {
    token: message for tokens, message in _UNSUPPORTED_SYNTAX.items() for token in tokens
}


def build_unknown_function_error(name: str) -> InputError:
    """Build the error for a call of the unsupported function `name`."""
    return InputError(
        _UNSUPPORTED_MESSAGES.get(name)
        or f"A formula cannot call {truncate_text(name)}() here. It can use log, log10, log2, log1p, sqrt, "
        "exp, I, scale, poly, factor, relevel and offset; put anything else in a column of its own. A name "
        "with brackets goes in `backticks`."
    )


def unquote_token(token: str) -> str:
    """Remove any enclosing quotes or backticks from `token`, and unescape doubled ones inside it."""
    quote = token[0]
    return token[1:-1].replace(quote * 2, quote) if quote in "`\"'" else token


class TokenStream:
    """The unconsumed tokens of a formula.

    A token's kind is "name", "text" (a quoted string), "number" or "sign" (any other symbol). `depth` is the
    number of open parentheses.
    """

    def __init__(self, text: str) -> None:
        self._remaining = [(match.lastgroup, match.group()) for match in _TOKEN_PATTERN.finditer(text)][::-1]
        self.depth = 0

    def __len__(self) -> int:
        return len(self._remaining)

    def has_operator_after_first(self, operator: str) -> bool:
        """Return whether `operator` occurs anywhere after the next token."""
        return ("sign", operator) in self._remaining[:-1]

    def peek(self, offset: int = 0) -> str:
        """Return the token `offset` after the next without consuming it, or "" beyond the end."""
        return self._remaining[-1 - offset][1] if offset < len(self._remaining) else ""

    def is_next(self, kind: str) -> bool:
        """Return whether the next token is of the given `kind`."""
        return bool(self._remaining) and self._remaining[-1][0] == kind

    def accept(self, *texts: str) -> str | None:
        """Consume and return the next token if it is one of `texts`, or else return None."""
        return self._remaining.pop()[1] if self.peek() in texts else None

    def accept_function(self, *functions: str) -> str | None:
        """Consume and return the next token if it is one of `functions` and "(" follows it."""
        return self.accept(*functions) if self.peek(1) == "(" else None

    def accept_keyword(self) -> str | None:
        """Consume `name =` and return the name, or return None if no keyword argument is next."""
        if self.peek(1) != "=":
            return None
        name = self.expect_kind("an argument's name", "name")
        self.expect("=")
        return name

    def expect(self, text: str) -> None:
        """Consume the next token, and raise `InputError` unless it is `text`."""
        if not self.accept(text):
            raise self.build_syntax_error(f"'{text}'")

    def expect_kind(self, expected: str, *kinds: str) -> str:
        """Consume and return a token of one of `kinds`. `expected` describes it in the error otherwise."""
        if not any(map(self.is_next, kinds)):
            raise self.build_syntax_error(expected)
        return self._remaining.pop()[1]

    @contextmanager
    def expect_parentheses(self) -> Iterator[None]:
        """Consume "(" on entry and ")" on exit, limiting the nesting depth."""
        self.expect("(")
        self.depth += 1
        if self.depth > _MAX_DEPTH:
            raise InputError(f"The formula nests brackets over {_MAX_DEPTH} deep. Write it more simply.")
        yield
        self.expect(")")
        self.depth -= 1

    def build_syntax_error(self, expected: str) -> InputError:
        """Build the error for a next token that does not match the description `expected`."""
        if not self._remaining:
            return InputError(f"The formula ends where it needs {expected}.")
        if self.is_next("sign") and self.peek() in _UNSUPPORTED_MESSAGES:
            return InputError(_UNSUPPORTED_MESSAGES[self.peek()])
        if self.is_next("number") and ("sign", "|") in self._remaining:
            return InputError(_UNSUPPORTED_MESSAGES["|"])
        return InputError(
            f"The formula has {format_quoted_list([self.peek()])} where it needs {expected}. "
            "Arithmetic goes inside I(), and a name with spaces or signs in `backticks`."
        )
