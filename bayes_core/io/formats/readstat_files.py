"""Reads SPSS, Stata and SAS files by running readstat_script.py in a subprocess."""

import pickle
import re
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bayes_core import limits
from bayes_core.io.file_bytes import translate_read_errors, validate_size
from bayes_core.io.formats.stored_columns import StoredColumn, StoredTable
from bayes_core.io.formats.time_formats import find_time_format
from bayes_core.io.read_issues import ReadIssue

# Before Stata 13, a file starts with its release number, its byte order and the file type 1.
_OLD_STATA_SIGNATURE = rb"[\x68-\x73][\x01\x02]\x01"
# Each file signature maps to the statistical package's name and the name of pyreadstat's reader.
_READERS_BY_SIGNATURE = {
    rb"\$FL[23]@\(#\)": ("SPSS", "read_sav"),
    rb"(?s).{456,468}SPSSPORT": ("SPSS", "read_por"),
    rb"<stata_dta>|" + _OLD_STATA_SIGNATURE: ("Stata", "read_dta"),
    rb"\x00{12}\xc2\xea\x81\x60": ("SAS", "read_sas7bdat"),
    rb"HEADER RECORD\*{7}LIB": ("SAS", "read_xport"),
}
# These releases do not name their encoding, and ReadStat assumes Windows-1252.
_STATA_WITHOUT_ENCODING = rb"<stata_dta><header><release>117|" + _OLD_STATA_SIGNATURE
_TIMEOUT_SECONDS = 300


def read_readstat_file(raw: bytes, encoding: str | None) -> StoredTable | None:
    """Return the file's columns, or None if `raw` is not an SPSS, Stata or SAS file."""
    package, reader_name = next(
        (reader for signature, reader in _READERS_BY_SIGNATURE.items() if re.match(signature, raw)), ("", "")
    )
    if not package:
        return None
    with translate_read_errors(f"{package} file"):
        result = _run_readstat(raw, reader_name, encoding)
    columns = [_build_column(package, reader_name, **fields) for fields in result["columns"]]
    is_encoding_assumed = (
        not encoding and re.match(_STATA_WITHOUT_ENCODING, raw) and not all(map(_is_ascii, columns))
    )
    return StoredTable(
        columns, issues=(ReadIssue(kind="encoding", cells=("cp1252",)),) if is_encoding_assumed else ()
    )


def _run_readstat(raw: bytes, reader_name: str, encoding: str | None) -> dict[str, Any]:
    size_limits = {
        "cell_count": limits.MAX_TABLE_CELLS,
        "column_count": limits.MAX_TABLE_COLUMNS,
        "expanded_bytes": limits.MAX_FILE_BYTES,
    }
    process = subprocess.run(
        [sys.executable, "-P", Path(__file__).with_name("readstat_script.py")],
        input=pickle.dumps((raw, reader_name, encoding, size_limits)),
        capture_output=True,
        timeout=_TIMEOUT_SECONDS,
    )
    if process.returncode:
        error_lines = process.stderr.decode(errors="replace").splitlines()
        raise ValueError(error_lines[-1] if error_lines else "its reader crashed")
    result: dict[str, Any] = pickle.loads(process.stdout)
    validate_size(**result["size"])
    return result


def _build_column(
    package: str,
    reader_name: str,
    *,
    values: pd.Series,
    storage_type: str,
    display_format: str,
    **fields: Any,
) -> StoredColumn:
    if storage_type == "string":
        # These formats store a missing string as an empty one.
        return StoredColumn(values=values.astype("str").mask(values == ""), **fields)
    if storage_type == "float":
        values = values.astype(np.float32)
    elif values.dtype == object:  # These are integers with missing values.
        values = values.astype(float)
    if reader_name == "read_por":
        # The file stores about 15 digits, in base 30, so 0.2 may be read with a rounding error.
        values = pd.Series(np.char.mod("%.15g", values.to_numpy()).astype(float))
    return StoredColumn(values=values, time_format=find_time_format(package, display_format), **fields)


def _is_ascii(column: StoredColumn) -> bool:
    cells = column.values.dropna().unique() if column.values.dtype == "str" else ()
    return all(map(str.isascii, (column.name, column.description, *column.value_labels.values(), *cells)))
