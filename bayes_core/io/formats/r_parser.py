"""Extends rdata's parser with the parts of R's serialization format that it lacks.

A workspace is one stream, so even an unused object, such as a fitted glm, must be skipped to its exact
end. The type codes are those of "R Internals", section "Serialization Formats".
"""

import re
from collections.abc import Callable
from typing import Any

import numpy as np
import rdata
from rdata.parser import DEFAULT_ALTREP_MAP, CharFlags, RData, RObject, RObjectInfo, RObjectType
from rdata.parser._xdr import ParserXDR

from bayes_core.io.file_bytes import validate_size

_PAIRLIST, _CALL, _BYTECODE, _WEAK_REFERENCE, _RAW = 2, 6, 21, 23, 24
_PAIRLIST_WITH_ATTRIBUTES, _CALL_WITH_ATTRIBUTES, _REPEAT_REFERENCE, _REPEAT_DEFINITION = 239, 240, 243, 244
_PERSISTENT, _PACKAGE, _BASE_NAMESPACE, _UNBOUND = 247, 248, 250, 252
_HAS_ATTRIBUTES, _HAS_TAG = 1 << 9, 1 << 10


def parse_r_file(raw: bytes) -> RData:
    """Return the objects of an uncompressed rds or rda file, with ALTREP vectors expanded."""
    if header := re.match(rb"(?:RDX[23]\n)?X\n", raw):
        content = memoryview(raw)[header.end() :]
        return _XdrParser(
            content, expand_altrep=True, altrep_constructor_dict=_AltrepConstructors()
        ).parse_all()
    extension = ".rda" if raw.startswith(b"RD") else ".rds"
    return rdata.parser.parse_data(raw, extension=extension, altrep_constructor_dict=_AltrepConstructors())


def _build_info(object_type: RObjectType, flags: int = 0) -> RObjectInfo:
    return RObjectInfo(object_type, object=False, attributes=False, tag=False, gp=flags, reference=0)


class _XdrParser(ParserXDR):
    """An XDR parser that skips the object types that rdata cannot parse."""

    def parse_R_object(
        self, reference_list: list[RObject] | None = None, bytecode_rep_list: Any = None, info_int: Any = None
    ) -> RObject:
        references = [] if reference_list is None else reference_list
        flags = self._peek_flags()
        code = flags & 0xFF
        if code == _PAIRLIST:
            return self._parse_pairlist(references)
        if code not in (_RAW, _WEAK_REFERENCE, _PERSISTENT, _PACKAGE, _BASE_NAMESPACE, _UNBOUND):
            return super().parse_R_object(references)
        self.parse_int()
        skipped = RObject(_build_info(RObjectType.RAW if code == _RAW else RObjectType.NIL), None, None)
        if code == _RAW:
            self.parse_string(self.parse_int())
        elif code in (_PERSISTENT, _PACKAGE):
            self.parse_int()
            self._parse_vector_value(references)
        if code in (_WEAK_REFERENCE, _PERSISTENT, _PACKAGE):
            references.append(skipped)
        if code in (_RAW, _WEAK_REFERENCE) and flags & _HAS_ATTRIBUTES:
            self.parse_R_object(references)
        return skipped

    def _peek_flags(self) -> int:
        flags = self.file.read(4)
        self.file.seek(-len(flags), 1)
        return int.from_bytes(flags)

    def _parse_pairlist(self, references: list[RObject]) -> RObject:
        """Parse a pairlist iteratively, because its length may exceed Python's recursion limit."""
        entries = []
        while self._peek_flags() & 0xFF == _PAIRLIST:
            flags = self.parse_int()
            attributes = self.parse_R_object(references) if flags & _HAS_ATTRIBUTES else None
            tag = self.parse_R_object(references) if flags & _HAS_TAG else None
            entries.append((attributes, tag, self.parse_R_object(references)))
        tail = self.parse_R_object(references)
        for attributes, tag, value in reversed(entries):
            tail = RObject(_build_info(RObjectType.LIST), (value, tail), attributes, tag)
        return tail

    def _parse_bytecode(self, reference_list: Any, bytecode_rep_list: Any = None) -> Any:
        """Skip a compiled function. rdata loses its stream offset if the constants contain another one."""
        self.parse_int()
        self._skip_bytecode(reference_list)

    def _skip_bytecode(self, references: list[RObject]) -> None:
        self.parse_R_object(references)
        for _ in range(self.parse_int()):
            if (code := self.parse_int()) == _BYTECODE:
                self._skip_bytecode(references)
            else:
                self._skip_constant(code, references)

    def _skip_constant(self, code: int, references: list[RObject]) -> None:
        if code == _REPEAT_DEFINITION:
            self.parse_int()
            code = self.parse_int()
        if code == _REPEAT_REFERENCE:
            self.parse_int()
            return
        if code in (_PAIRLIST_WITH_ATTRIBUTES, _CALL_WITH_ATTRIBUTES):
            self.parse_R_object(references)
        self.parse_R_object(references)  # This is a pair's tag, or else the whole constant.
        if code in (_PAIRLIST, _CALL, _PAIRLIST_WITH_ATTRIBUTES, _CALL_WITH_ATTRIBUTES):
            self._skip_constant(self.parse_int(), references)
            self._skip_constant(self.parse_int(), references)


class _AltrepConstructors(dict[bytes, Callable[[RObject], tuple[RObjectInfo, Any]]]):
    """A mapping from an ALTREP class name to the function that expands its state.

    A vector of an unknown class becomes NULL.
    """

    def __init__(self) -> None:
        self._cell_count = 0
        super().__init__(DEFAULT_ALTREP_MAP)
        self[b"wrap_list"] = DEFAULT_ALTREP_MAP[b"wrap_real"]
        self[b"compact_intseq"] = self[b"compact_realseq"] = self._expand_sequence
        self[b"deferred_string"] = _expand_deferred_strings

    def __missing__(self, name: bytes) -> Callable[[RObject], tuple[RObjectInfo, Any]]:
        return lambda state: (_build_info(RObjectType.NIL), None)

    def _expand_sequence(self, state: RObject) -> tuple[RObjectInfo, Any]:
        """Expand a sequence such as 1:n, which R stores as a length, a start and a step.

        rdata's own constructor has no size limit, and truncates n:1.
        """
        length, start, step = state.value
        self._cell_count += max(int(length), 0)
        validate_size(cell_count=self._cell_count)
        return _build_info(RObjectType.REAL), start + step * np.arange(int(length), dtype=float)


def _expand_deferred_strings(state: RObject) -> tuple[RObjectInfo, Any]:
    """Return as.character() of numbers. rdata would write NA as a word, and use 17 digits for R's 15."""
    numbers = np.ma.filled(np.ma.asarray(state.value[0].value, dtype=float), np.nan)
    scientific_penalty = int(state.value[1].value[0])  # This is R's scipen option.
    info = _build_info(RObjectType.CHAR, CharFlags.ASCII)
    is_integer = state.value[0].info.type == RObjectType.INT

    def format_number(number: float) -> bytes | None:
        rounded = float(f"{number:.15g}")
        fixed = np.format_float_positional(rounded, trim="-")
        scientific = np.format_float_scientific(rounded, trim="-")
        is_fixed = is_integer or len(fixed) <= len(scientific) + scientific_penalty
        return None if np.isnan(number) else (fixed if is_fixed else scientific).encode()

    return _build_info(RObjectType.STR), [RObject(info, format_number(number), None) for number in numbers]
