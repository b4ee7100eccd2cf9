"""The immutable base class of all stored values, which is validated on every change."""

from collections.abc import Callable, Iterator
from functools import cache
from operator import attrgetter
from typing import Annotated, Any, NoReturn, Self

from pydantic import BaseModel, ConfigDict, Field, GetCoreSchemaHandler, ValidationError
from pydantic_core import CoreSchema, ErrorDetails, core_schema

from bayes_core.errors import InputError
from bayes_core.formatting import truncate_text


class _Frozen:
    """An annotation that stores a validated dict as a frozendict, and serializes it as a dict."""

    def __get_pydantic_core_schema__(self, source: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
        schema = handler(source)
        serializer = core_schema.wrap_serializer_function_ser_schema(
            lambda mapping, serialize: serialize(dict(mapping)), schema=schema
        )
        return core_schema.no_info_after_validator_function(frozendict, schema, serialization=serializer)


Name = Annotated[str, Field(max_length=1_000)]
Note = Annotated[str, Field(max_length=5_000)]
FROZEN = _Frozen()
# The default of a FROZEN field. Such a field is annotated as the dict that it accepts, hence the Any.
EMPTY_MAPPING: Any = frozendict()
# This marks a provenance field, which changes no result. Equality, hashing and repr ignore it.
UNCOMPARED = "uncompared"


@cache
def _get_compared_fields(model: type[BaseModel]) -> tuple[str, ...]:
    return tuple(name for name, field in model.model_fields.items() if UNCOMPARED not in field.metadata)


@cache
def _make_value_getter(model: type[BaseModel]) -> Callable[[BaseModel], object]:
    return attrgetter(*_get_compared_fields(model))


class Record(BaseModel):
    """An immutable, hashable pydantic model that raises InputError for an invalid field."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, arbitrary_types_allowed=True)

    def __init__(self, /, **fields: Any) -> None:
        try:
            super().__init__(**fields)
        except ValidationError as error:
            raise InputError(format_validation_error(error)) from None

    # This lets pydantic validate nested records itself, so that an error retains its full path.
    __init__.__pydantic_base_init__ = True  # type: ignore[attr-defined]

    def __setattr__(self, name: str, value: Any) -> NoReturn:
        raise AttributeError(f"A {type(self).__name__} cannot be changed. Use replace({name}=…) for a copy.")

    def __eq__(self, other: object) -> bool:
        get_values = _make_value_getter(type(self))
        return type(other) is type(self) and get_values(self) == get_values(other)

    def __hash__(self) -> int:
        return hash(_make_value_getter(type(self))(self))

    def __repr_args__(self) -> Iterator[tuple[str | None, Any]]:
        """Yield only the compared fields that differ from their defaults."""
        for name in _get_compared_fields(type(self)):
            value = getattr(self, name)
            if value != type(self).model_fields[name].get_default(call_default_factory=True):
                yield name, dict(value) if isinstance(value, frozendict) else value

    def __str__(self) -> str:
        return repr(self)

    def replace(self, **changes: Any) -> Self:
        """Return a copy with the given fields changed.

        Parameters
        ----------
        **changes
            The new values, by field name.

        Returns
        -------
        Self
            The validated copy.

        Raises
        ------
        InputError
            If a field is unknown or its value is invalid.
        """
        values = vars(self)
        return type(self)(**({name: values[name] for name in self.__pydantic_fields__} | changes))


# The keys are prefixes of pydantic's error types. The placeholders are filled from the error's context.
_ERROR_TEMPLATES = {
    "missing": "is missing",
    "extra_forbidden": "is not a known field",
    "finite_number": "must be a finite number",
    "float": "must be a number",
    "int": "must be a whole number",
    "bool": "must be true or false",
    "string_too_long": "is past the limit of {max_length:,} characters",
    "string_pattern": "must be one plain character, or none",
    "string": "must be text",
    "too_short": "needs at least {min_length} entry",
    "too_long": "is past the limit of {max_length:,} entries",
    "greater_than_equal": "must be at least {ge}",
    "less_than_equal": "must be at most {le}",
    "less_than": "must be below {lt:,}",
    "literal_error": "must be {expected}",
    "tuple": "must be a list",
    "list": "must be a list",
    "datetime": "must be a date",
}


def format_validation_error(error: ValidationError) -> str:
    """Return a message that describes the first error, with entries numbered from 1."""
    first_error = error.errors(include_url=False, include_input=False)[0]
    location = _format_location(first_error)
    context = first_error.get("ctx", {})
    if first_error["type"] == "value_error":
        cause = str(context["error"]).removesuffix(".")
        return f"In {location}, {cause}." if location else f"{_capitalize_first(cause)}."
    template = next(
        (text for prefix, text in _ERROR_TEMPLATES.items() if first_error["type"].startswith(prefix)),
        "has the wrong type",
    )
    return f"{_capitalize_first(location or 'it')} {template.format(**context)}."


def _format_location(error: ErrorDetails) -> str:
    """Return the path of the invalid field, such as "'d' of entry 2 of 'guesses'"."""
    # Pydantic also names the types that it tried, which mean nothing to a user.
    path = [
        segment for segment in error["loc"] if segment not in ("float", "str", "constrained-str", "[key]")
    ]
    parts = [
        f"entry {segment + 1}" if isinstance(segment, int) else f"'{truncate_text(segment, 40)}'"
        for segment in path
    ]
    return " of ".join(reversed(parts))


def _capitalize_first(text: str) -> str:
    return text[:1].upper() + text[1:]
