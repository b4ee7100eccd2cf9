"""Reads Parquet files as stored columns."""

import base64
import json
from contextlib import suppress

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from bayes_core.io.file_bytes import translate_read_errors, validate_size
from bayes_core.io.formats.stored_columns import (
    StoredColumn,
    StoredTable,
    build_integer_column,
    build_unreadable_issue,
)
from bayes_core.io.formats.time_formats import UNIX_ORIGIN, TimeFormat
from bayes_core.io.read_issues import ReadIssue

_SECONDS_TO_YEAR_1, _SECONDS_TO_YEAR_10000 = -62_135_596_800, 253_402_300_800
_UNITS_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}


def read_parquet(raw: bytes) -> StoredTable | None:
    """Return the file's columns, or None if `raw` is not a Parquet file."""
    if not raw.startswith(b"PAR1"):
        return None
    with translate_read_errors("Parquet file"):
        table, declared_schema = _read_table(raw)
        return StoredTable.from_results(
            [
                _read_column(field, column)
                for field, column in zip(declared_schema, table.columns, strict=True)
                if not field.name.startswith("__index_level_")
            ]
        )


def _read_table(raw: bytes) -> tuple[pa.Table, pa.Schema]:
    """Return the table, and the types that its writer declared."""
    import pyarrow.parquet as pq

    try:
        file = pq.ParquetFile(pa.BufferReader(raw))
    except pa.ArrowNotImplementedError:
        # The embedded schema has a type that Arrow lacks, such as Polars' Int128.
        # Renaming its metadata key makes Arrow use the Parquet schema instead.
        raw = b"ARROW:unused".join(raw.rsplit(b"ARROW:schema", 1))
        file = pq.ParquetFile(pa.BufferReader(raw))
    metadata, schema = file.metadata, file.schema_arrow
    cell_count = metadata.num_rows * metadata.num_columns
    # The cell limit already covers 8 bytes per cell, so only the remainder counts as text.
    uncompressed_bytes = sum(metadata.row_group(i).total_byte_size for i in range(metadata.num_row_groups))
    validate_size(
        cell_count=cell_count,
        column_count=metadata.num_columns,
        expanded_bytes=uncompressed_bytes - 8 * cell_count,
    )

    # Dictionary encoding lets the size of repeated strings be checked before they are expanded.
    leaves = [file.schema.column(index) for index in range(metadata.num_columns)]
    flat_indices = [
        i for i, leaf in enumerate(leaves) if leaf.path == leaf.name and not leaf.max_repetition_level
    ]
    flat_table = pq.ParquetFile(pa.BufferReader(raw), read_dictionary=flat_indices).reader.read_all(
        column_indices=flat_indices
    )
    chunks = [
        chunk
        for column in flat_table.columns
        if pa.types.is_dictionary(column.type)
        for chunk in column.chunks
    ]
    lengths = (
        pc.sum(pc.binary_length(chunk.dictionary).take(chunk.indices)).as_py() or 0 for chunk in chunks
    )
    validate_size(expanded_bytes=sum(lengths))
    flat_columns = iter(flat_table.columns)
    columns = [
        pa.nulls(metadata.num_rows) if _is_nested(field.type) else next(flat_columns) for field in schema
    ]
    # Arrow restores only string categories. Numeric categories appear only in the embedded schema.
    if embedded_schema := (metadata.metadata or {}).get(b"ARROW:schema"):
        schema = pa.ipc.read_schema(pa.py_buffer(base64.b64decode(embedded_schema)))
    return pa.Table.from_arrays(columns, schema.names), schema


def _is_nested(data_type: pa.DataType) -> bool:
    return bool(pa.types.is_nested(getattr(data_type, "storage_type", data_type)))


def _read_column(field: pa.Field, column: pa.ChunkedArray) -> StoredColumn | ReadIssue:
    name, data_type = field.name, field.type
    if _is_nested(data_type):
        return build_unreadable_issue(name, "lists or records")
    if frequency := _get_period_frequency(field):
        return _read_periods(name, column, frequency)
    if pa.types.is_dictionary(data_type):
        return _read_categories(name, column)
    if pa.types.is_temporal(column.type):
        return _read_times(name, column)
    if pa.types.is_integer(column.type):
        return build_integer_column(name, column.to_pandas(types_mapper=_get_nullable_type))
    if pa.types.is_decimal(column.type):
        # The cast goes through strings, because Arrow's direct cast does not give the nearest float.
        return StoredColumn(name, column.cast(pa.string()).cast(pa.float64()).to_pandas())
    if pa.types.is_primitive(column.type):
        return StoredColumn(name, column.to_pandas())
    with suppress(pa.ArrowException):
        text = column.cast(pa.large_string())
        if not (pa.types.is_fixed_size_binary(data_type) and pc.any(pc.match_substring(text, "\0")).as_py()):
            return StoredColumn(name, text.to_pandas())
    return build_unreadable_issue(name, "UUIDs" if data_type == pa.uuid() else "bytes that are not text")


def _get_nullable_type(data_type: pa.DataType) -> pd.api.extensions.ExtensionDtype:
    return pd.UInt64Dtype() if data_type == pa.uint64() else pd.Int64Dtype()


def _get_period_frequency(field: pa.Field) -> str | None:
    """Return the frequency of a pandas period column, or None for any other column.

    Until pandas registers the extension type, its name appears only in the field's metadata.
    """
    if (field.metadata or {}).get(b"ARROW:extension:name") == b"pandas.period":
        return str(json.loads(field.metadata[b"ARROW:extension:metadata"])["freq"])
    return field.type.freq if getattr(field.type, "extension_name", "") == "pandas.period" else None


def _read_periods(name: str, column: pa.ChunkedArray, frequency: str) -> StoredColumn:
    ordinals = column.cast(pa.int64()).fill_null(pd.NaT.value).to_numpy()
    starts = pd.PeriodIndex.from_ordinals(ordinals, freq=frequency).to_timestamp()
    return StoredColumn(name, pd.Series(starts), issues=(ReadIssue(kind="periods", cells=(frequency,)),))


def _read_categories(name: str, column: pa.ChunkedArray) -> StoredColumn:
    if pa.types.is_dictionary(column.type):
        return StoredColumn(name, column.to_pandas())
    values = column.to_pandas(integer_object_nulls=True).astype("category")
    return StoredColumn(name, values, issues=(ReadIssue(kind="declared category"),))


def _read_times(name: str, column: pa.ChunkedArray) -> StoredColumn:
    data_type = column.type
    ticks = column.cast(pa.int32() if data_type.bit_width == 32 else pa.int64())
    if pa.types.is_date(data_type):
        time_format = TimeFormat("day" if data_type == pa.date32() else "ms", UNIX_ORIGIN)
    elif not pa.types.is_timestamp(data_type):
        time_format = TimeFormat(data_type.unit)
    else:
        seconds = ticks.to_numpy() / _UNITS_PER_SECOND[data_type.unit]
        if not ((seconds < _SECONDS_TO_YEAR_1) | (seconds >= _SECONDS_TO_YEAR_10000)).any():
            zone_issues = (ReadIssue(kind="time zone"),) if data_type.tz not in (None, "UTC") else ()
            return StoredColumn(name, column.to_pandas(), issues=zone_issues)
        time_format = TimeFormat(data_type.unit, UNIX_ORIGIN)
    return StoredColumn(name, ticks.to_pandas(), time_format=time_format)
