"""Reads an SPSS, Stata or SAS file in a subprocess, because a corrupt file can crash pyreadstat.

`readstat_files.py` runs this script by its path, so that it starts without importing `bayes_core`.
"""

import io
import os
import pickle
import sys
import time
from typing import Any

import psutil

_CHECK_INTERVAL_SECONDS = 0.02
# This is the memory that one cell uses during reading, excluding its text.
_CELL_BYTES = 100


class _BoundedFile(io.BytesIO):
    """An in-memory file that exits the process once resident memory has grown by `max_bytes`.

    The check is in `read` because a text field's declared width says little about its content, and
    pyreadstat has no other callback.
    """

    def __init__(self, raw: bytes, max_bytes: int) -> None:
        super().__init__(raw)
        self._process = psutil.Process()
        self._next_check = 0.0
        self._max_resident = self._process.memory_info().rss + max_bytes

    def read(self, size: int | None = -1, /) -> bytes:
        if time.monotonic() > self._next_check:
            self._next_check = time.monotonic() + _CHECK_INTERVAL_SECONDS
            if self._process.memory_info().rss > self._max_resident:
                _write_result({"size": {"expanded_bytes": sys.maxsize}})
                os._exit(0)
        return super().read(size)


def read_file(
    raw: bytes, reader_name: str, encoding: str | None, size_limits: dict[str, int]
) -> dict[str, Any]:
    """Return a dict of the file's `size` and, unless it exceeds `size_limits`, its `columns`."""
    import pandas  # noqa: F401  # Its import must not count as the table's memory.
    import pyreadstat

    reader = getattr(pyreadstat, reader_name)
    # A portable file carries its own character table.
    options: dict[str, Any] = {} if reader_name == "read_por" else {"encoding": encoding}
    _, metadata = reader(io.BytesIO(raw), metadataonly=True, **options)
    # Not every file declares its row count.
    max_rows = size_limits["cell_count"] // max(metadata.number_columns, 1) + 1
    size = {
        "cell_count": (metadata.number_rows or 0) * metadata.number_columns,
        "column_count": metadata.number_columns,
    }
    if any(size[name] > size_limits[name] for name in size):
        return {"size": size}
    max_cells = size["cell_count"] or size_limits["cell_count"]
    file = _BoundedFile(raw, 2 * size_limits["expanded_bytes"] + _CELL_BYTES * max_cells)
    if reader_name == "read_sav":
        options["user_missing"] = True
    table, metadata = reader(file, disable_datetime_conversion=True, row_limit=max_rows, **options)
    columns = [
        {
            "name": name,
            "values": values,
            "value_labels": metadata.variable_value_labels.get(name, {}),
            "description": metadata.column_names_to_labels.get(name) or "",
            "missing_ranges": [
                (bounds["lo"], bounds["hi"]) for bounds in metadata.missing_ranges.get(name, ())
            ],
            "storage_type": metadata.readstat_variable_types[name],
            "display_format": metadata.original_variable_types.get(name) or "",
        }
        for name, values in table.items()
    ]
    texts = (column["values"] for column in columns if column["storage_type"] == "string")
    size |= {
        "cell_count": table.size,
        "expanded_bytes": sum(int(text.astype("str").str.len().sum()) for text in texts),
    }
    if size["expanded_bytes"] > size_limits["expanded_bytes"]:
        return {"size": size}
    return {"size": size, "columns": columns}


def _write_result(result: dict[str, Any]) -> None:
    pickle.dump(result, sys.stdout.buffer)
    sys.stdout.flush()


if __name__ == "__main__":
    try:
        _write_result(read_file(*pickle.load(sys.stdin.buffer)))
    except Exception as error:
        sys.exit(str(error))
