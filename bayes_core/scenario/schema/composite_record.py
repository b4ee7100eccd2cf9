"""An immutable value that is composed of parts, whose fields it exposes as its own."""

from annotationlib import get_annotations
from collections.abc import Mapping
from operator import attrgetter
from typing import Any, ClassVar, NoReturn, Self

from pydantic_core import CoreSchema, core_schema

from bayes_core.errors import InputError
from bayes_core.formatting import truncate_text
from bayes_core.frozen_record import Record


class Part(Record):
    """A cohesive group of a CompositeRecord's fields, which is validated as a unit."""

    @classmethod
    def get_flat_paths(cls) -> dict[str, str]:
        """Return the attribute path of each field that the composite exposes. `replace` accepts them all."""
        return {name: name for name in cls.model_fields}

    @classmethod
    def from_flat_fields(cls, **fields: Any) -> Self:
        """Return the part with these fields, which are named as in `get_flat_paths`."""
        return cls(**fields)


class CompositeRecord:
    """An immutable value that holds one part for each attribute annotated with a subclass of Part.

    Every field of a part is also a read-only attribute of the composite. The constructor and `replace` accept
    fields and whole parts by name, and a copy shares the parts that did not change. To add a field, declare
    it in its part, and repeat its name and type beside that part's annotation for the type checker.
    """

    part_types: ClassVar[dict[str, type[Part]]]
    part_name_by_field: ClassVar[dict[str, str]]

    def __init_subclass__(cls) -> None:
        cls.part_types = {
            name: annotation
            for base in reversed(cls.__mro__)
            for name, annotation in get_annotations(base).items()
            if isinstance(annotation, type) and issubclass(annotation, Part)
        }
        cls.part_name_by_field = {}
        for part_name, part_type in cls.part_types.items():
            for field, path in part_type.get_flat_paths().items():
                cls.part_name_by_field[field] = part_name
                setattr(cls, field, property(attrgetter(f"{part_name}.{path}")))

    def __init__(self, /, **fields: Any) -> None:
        parts, fields_by_part = self._group_by_part(fields)
        for name, part_type in self.part_types.items():
            if name not in parts:
                parts[name] = part_type.from_flat_fields(**fields_by_part.pop(name, {}))
        self._set_parts(parts, fields_by_part)

    def replace(self, **changes: Any) -> Self:
        """Return a copy with the given fields changed.

        Parameters
        ----------
        **changes
            The new values, named as the constructor's arguments.

        Returns
        -------
        Self
            The validated copy.

        Raises
        ------
        InputError
            If a field is unknown or its value is invalid.
        """
        parts, fields_by_part = self._group_by_part(changes)
        copy = object.__new__(type(self))
        copy._set_parts(self.get_parts() | parts, fields_by_part)
        return copy

    def get_parts(self, *bases: type[CompositeRecord]) -> dict[str, Part]:
        """Return the parts by name: all of them, or only those that the classes `bases` have."""
        attributes = vars(self)
        return {name: attributes[name] for base in bases or [type(self)] for name in base.part_types}

    def _group_by_part(self, values: Mapping[str, Any]) -> tuple[dict[str, Part], dict[str, dict[str, Any]]]:
        """Split keyword arguments into whole parts, and fields by the name of their part."""
        parts: dict[str, Part] = {}
        fields_by_part: dict[str, dict[str, Any]] = {}
        for name, value in values.items():
            if name in self.part_name_by_field:
                fields_by_part.setdefault(self.part_name_by_field[name], {})[name] = value
            elif name in self.part_types and isinstance(value, self.part_types[name]):
                parts[name] = value
            else:
                raise InputError(f"'{truncate_text(name, 40)}' is not a known field.")
        return parts, fields_by_part

    def _set_parts(self, parts: dict[str, Part], fields_by_part: dict[str, dict[str, Any]]) -> None:
        for name, fields in fields_by_part.items():
            parts[name] = parts[name].replace(**fields)
        vars(self).update(parts)
        vars(self).update(self._reconcile_parts())

    def _reconcile_parts(self) -> Mapping[str, Part]:
        """Return replacements for the parts whose content depends on other parts."""
        return {}

    def __setattr__(self, name: str, value: Any) -> NoReturn:
        raise AttributeError(f"A {type(self).__name__} cannot be changed. Use replace({name}=…) for a copy.")

    def __delattr__(self, name: str) -> NoReturn:
        self.__setattr__(name, None)

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and self.get_parts() == other.get_parts()

    def __hash__(self) -> int:
        return hash(tuple(self.get_parts().values()))

    def __repr__(self) -> str:
        fields = (field for part in self.get_parts().values() for field in part.__repr_args__())
        return f"{type(self).__name__}({', '.join(f'{name}={value!r}' for name, value in fields)})"

    @classmethod
    def __get_pydantic_core_schema__(cls, *_: Any) -> CoreSchema:
        """Let a field of this type take an instance, or a dict of the constructor's arguments."""
        return core_schema.no_info_before_validator_function(
            lambda value: cls(**value) if isinstance(value, dict) else value,
            core_schema.is_instance_schema(cls),
        )
