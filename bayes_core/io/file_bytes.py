"""Reads and decompresses a file's bytes, and defines the size checks and errors that all formats share."""

import bz2
import gzip
import io
import lzma
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from bayes_core import limits
from bayes_core.errors import InputError
from bayes_core.formatting import truncate_text

FileSource = str | os.PathLike[str] | bytes | IO[bytes] | IO[str]

_DECOMPRESSORS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh\d1AY&SY": bz2.open,
    rb"\xfd7zXZ\x00": lzma.open,
}


def read_bytes(source: FileSource, max_bytes: int) -> bytes:
    """Return the content of `source`, or raise InputError if it is larger than `max_bytes`."""
    size_error = InputError(
        f"The file is past the limit of {max_bytes // 10**6:,} MB. Keep only the part that you need."
    )
    if isinstance(source, str | os.PathLike):
        try:
            if Path(source).stat().st_size > max_bytes:
                raise size_error
            with open(source, "rb") as file:
                return read_bytes(file, max_bytes)
        except OSError as error:
            raise InputError(
                f"Cannot open '{str(source)[:200]}': {error.strerror}. Check the path."
            ) from None
    if not isinstance(source, bytes) and not hasattr(source, "read"):
        raise InputError(
            f"Cannot read a source of type {type(source).__name__}. Give a path, bytes or an open file."
        )
    content = source if isinstance(source, bytes) else source.read(max_bytes + 1)
    if len(content) > max_bytes:
        raise size_error
    return content.encode(errors="replace") if isinstance(content, str) else content


def decompress_file(raw: bytes) -> bytes:
    """Decompress gzip, bzip2 or xz content up to the size limit, and return other content unchanged.

    R compresses its files by default, and CSV files are often compressed.
    """
    for signature, open_file in _DECOMPRESSORS.items():
        if re.match(signature, raw):
            with translate_read_errors("compressed file"):
                content: bytes = open_file(io.BytesIO(raw)).read(limits.MAX_FILE_BYTES + 1)
            validate_size(expanded_bytes=len(content))
            return content
    return raw


def validate_size(*, cell_count: int = 0, column_count: int = 0, expanded_bytes: int = 0) -> None:
    """Raise InputError if `cell_count`, `column_count` or `expanded_bytes` exceeds its limit."""
    for amount, limit, unit in (
        (column_count, limits.MAX_TABLE_COLUMNS, "columns"),
        (cell_count, limits.MAX_TABLE_CELLS, "cells"),
        (expanded_bytes, limits.MAX_FILE_BYTES, "bytes"),
    ):
        if amount > limit:
            raise InputError(
                f"The table is past the limit of {limit:,} {unit}. Keep only the part that you need."
            )


def build_empty_file_error() -> InputError:
    """Return the error for a file that has no data."""
    return InputError("The file is empty. It needs rows of data, under a row of column names.")


@contextmanager
def translate_read_errors(file_kind: str) -> Iterator[None]:
    """Convert a parsing library's exceptions to an InputError that names `file_kind`.

    The libraries raise many exception types for a corrupt file, and a Rust panic derives only from
    BaseException.
    """
    try:
        yield
    except InputError, KeyboardInterrupt, SystemExit:
        raise
    except BaseException as error:
        raise InputError(
            f"This is not a readable {file_kind} ({truncate_text(str(error))}). Save it again, or as CSV."
        ) from None
