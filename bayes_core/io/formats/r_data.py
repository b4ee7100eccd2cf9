"""Reads R's rds and rda files, treating each data frame or matrix with column names as a sheet."""

import re
import warnings
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from typing import Any
from zoneinfo import available_timezones

import numpy as np
import pandas as pd

# The import is slow, and most sessions never need it.
lazy from rdata.parser import CharFlags, RObject

from bayes_core.array_utils import Array
from bayes_core.errors import InputError
from bayes_core.formatting import format_quoted_list
from bayes_core.io.file_bytes import translate_read_errors, validate_size
from bayes_core.io.formats.stored_columns import (
    StoredColumn,
    StoredTable,
    build_integer_column,
    build_unreadable_issue,
)
from bayes_core.io.formats.time_formats import UNIX_ORIGIN, TimeFormat, convert_times
from bayes_core.io.read_issues import ReadIssue
lazy from bayes_core.io.formats.r_parser import parse_r_file

_ATOMIC_TYPES = ("LGL", "INT", "REAL", "STR")
_UNREADABLE_TYPES = {"VEC": "lists", "CPLX": "complex numbers", "RAW": "raw bytes"}
_TIME_FORMATS = {
    "Date": TimeFormat("day", UNIX_ORIGIN),
    "POSIXct": TimeFormat("s", UNIX_ORIGIN),
    "hms": TimeFormat("s"),
    "ITime": TimeFormat("s"),
    "Duration": TimeFormat("s"),
}
# These classes store most of a value in their attributes, so the vector alone would be wrong.
_UNREADABLE_CLASSES = ("Period", "Interval")
# Without the cache, each call would scan the time zone directory.
_list_zones = cache(available_timezones)


def is_r_data(raw: bytes) -> bool:
    """Return whether `raw` starts with the signature of an uncompressed rds or rda file."""
    return bool(re.match(rb"RD[XAB][23]\n|[XB]\n\x00\x00\x00[\x02\x03]|A\n[23]\n\d{6}\n\d{6}\n", raw))


class RFile:
    """A parsed rds or rda file.

    `table_names` lists its tables, data frames first. The name of a single unnamed table is "".
    """

    def __init__(self, raw: bytes, encoding: str | None) -> None:
        with translate_read_errors("R file"), warnings.catch_warnings(action="ignore"):
            parsed = parse_r_file(raw)
            self._chosen_encoding = encoding
            self._assumed_encodings: set[str] = set()
            self._native_encoding = _get_codec(parsed.extra.encoding)
            objects = dict(self._list_objects(parsed.object))
            data_frames = [name for name, r_object in objects.items() if self._is_data_frame(r_object)]
            matrices = [name for name, r_object in objects.items() if self._is_named_matrix(r_object)]
        self._objects = objects
        self.table_names = [*data_frames, *matrices]
        if not self.table_names:
            raise InputError(
                "This R file holds no data frame. Save one, with saveRDS(as.data.frame(x), file)."
            )

    def read_table(self, name: str) -> StoredTable:
        """Return the columns of the data frame or matrix called `name`."""
        if name not in self.table_names:
            raise InputError(
                f"The file has no data frame {format_quoted_list([name])}. "
                f"Choose {format_quoted_list(self.table_names, conjunction='or')}."
            )
        with translate_read_errors("R file"):
            table = self._objects[name]
            if self._is_data_frame(table):
                results, row_names = self._read_data_frame(table)
            else:
                results, row_names = self._read_matrix(table)
        issues = [ReadIssue(kind="encoding", cells=(codec,)) for codec in self._assumed_encodings]
        if other_names := [
            object_name
            for object_name in self._objects
            if object_name not in self.table_names and not object_name.startswith(".")
        ]:
            issues.append(ReadIssue.from_lines("other objects", [], other_names))
        return StoredTable.from_results(results, row_names=row_names, issues=issues)

    def _list_objects(self, content: RObject) -> Iterator[tuple[str, RObject]]:
        """Yield (name, object) for a workspace's objects, a named list's entries, or the single object."""
        names = self._get_strings(content, "names")
        if content.info.type.name == "LIST":
            yield from self._list_pairs(content)
        elif content.info.type.name == "VEC" and names and not self._is_data_frame(content):
            yield from zip(map(str, names), content.value, strict=True)
        else:
            yield "", content

    def _list_pairs(self, pairs: RObject | None) -> Iterator[tuple[str, RObject]]:
        """Yield the (tag, value) entries of an R pairlist."""
        while pairs is not None and pairs.info.type.name == "LIST":
            symbol = (pairs.tag.referenced_object or pairs.tag) if pairs.tag else None
            name = self._decode(symbol.value) if symbol else None
            value, pairs = pairs.value
            yield name or "", value

    def _get_attribute(self, vector: RObject, name: str) -> RObject | None:
        return next((value for key, value in self._list_pairs(vector.attributes) if key == name), None)

    def _get_strings(self, vector: RObject, name: str) -> list[str | None]:
        """Return the strings of the attribute `name`, or [] if it is absent or not a character vector."""
        attribute = self._get_attribute(vector, name)
        is_text = attribute is not None and attribute.info.type.name == "STR"
        return list(map(self._decode, attribute.value)) if attribute and is_text else []

    def _get_dimensions(self, vector: RObject) -> list[int]:
        dimensions = self._get_attribute(vector, "dim")
        return list(map(int, dimensions.value)) if dimensions else []

    def _decode(self, string: RObject) -> str | None:
        if string.value is None:
            return None
        content, flags = bytes(string.value), string.info.gp
        if flags & (CharFlags.ASCII | CharFlags.UTF8):
            return content.decode(errors="replace")
        # R itself reads its latin1 as Windows-1252.
        if flags & CharFlags.LATIN1:
            return content.decode("cp1252", errors="replace")
        if encoding := self._chosen_encoding or self._native_encoding:
            return content.decode(encoding, errors="replace")
        try:
            return content.decode()
        except UnicodeDecodeError:
            self._assumed_encodings.add("cp1252")
            return content.decode("cp1252", errors="replace")

    def _is_data_frame(self, r_object: RObject) -> bool:
        return r_object.info.type.name == "VEC" and "data.frame" in self._get_strings(r_object, "class")

    def _is_named_matrix(self, r_object: RObject) -> bool:
        if r_object.info.type.name not in _ATOMIC_TYPES or len(self._get_dimensions(r_object)) != 2:
            return False
        names = self._get_attribute(r_object, "dimnames")
        return bool(names and names.value[1].value) and "table" not in self._get_strings(r_object, "class")

    def _read_data_frame(self, data_frame: RObject) -> tuple[list[StoredColumn | ReadIssue], pd.Index | None]:
        lengths = (len(vector.value) for vector in data_frame.value if vector.info.type.name in _ATOMIC_TYPES)
        validate_size(column_count=len(data_frame.value), cell_count=sum(lengths))
        names = self._get_strings(data_frame, "names") or [""] * len(data_frame.value)
        results = [
            self._read_column(name or "", vector)
            for name, vector in zip(names, data_frame.value, strict=True)
        ]
        row_names = self._get_strings(data_frame, "row.names")
        return results, pd.Index(row_names, dtype="str") if row_names else None

    def _read_matrix(self, matrix: RObject) -> tuple[list[StoredColumn | ReadIssue], pd.Index | None]:
        row_count, column_count = self._get_dimensions(matrix)
        validate_size(column_count=column_count, cell_count=row_count * column_count)
        dimension_names: Any = self._get_attribute(matrix, "dimnames")
        row_names, names = (
            list(map(self._decode, dimension.value or ())) for dimension in dimension_names.value
        )
        cells = self._read_vector(matrix)
        columns: list[StoredColumn | ReadIssue] = [
            StoredColumn(
                name or "", cells[index * row_count : (index + 1) * row_count].reset_index(drop=True)
            )
            for index, name in enumerate(names)
        ]
        return columns, pd.Index(row_names, dtype="str") if row_names else None

    def _read_vector(self, vector: RObject) -> pd.Series:
        match vector.info.type.name:
            case "STR":
                return pd.Series(list(map(self._decode, vector.value)), dtype="str")
            case "LGL":
                labels = pd.Series(np.where(vector.value, "TRUE", "FALSE"), dtype="str")
                return labels.mask(np.ma.getmaskarray(vector.value))
        numbers: Array = np.ma.filled(np.ma.asarray(vector.value, dtype=float), np.nan)
        # R's NA is a signalling NaN, which would trigger warnings in arithmetic.
        return pd.Series(np.where(np.isnan(numbers), np.nan, numbers))

    def _read_column(self, name: str, vector: RObject) -> StoredColumn | ReadIssue:
        classes = [str(class_name) for class_name in self._get_strings(vector, "class")]
        if "POSIXlt" in classes and vector.info.type.name == "VEC":
            return self._read_posixlt(name, vector)
        if vector.info.type.name not in _ATOMIC_TYPES or set(classes) & set(_UNREADABLE_CLASSES):
            content = f"R's {classes[0]} objects" if classes and classes[0] != "AsIs" else None
            return build_unreadable_issue(
                name, content or _UNREADABLE_TYPES.get(vector.info.type.name, "no values")
            )
        # scale() returns a matrix of one column.
        if np.prod(self._get_dimensions(vector)[1:]) != 1:
            return build_unreadable_issue(name, "a matrix")
        description = "".join(filter(None, self._get_strings(vector, "label")[:1]))
        if "integer64" in classes:
            bits = np.asarray(vector.value).view(np.int64)
            integers = pd.arrays.IntegerArray(bits, bits == np.iinfo(np.int64).min)
            column = build_integer_column(name, pd.Series(integers), description)
            return replace(column, issues=column.issues or (ReadIssue(kind="64-bit integers"),))

        column = StoredColumn(name, self._read_vector(vector), description=description)
        if "factor" in classes:
            return _apply_levels(column, self._get_strings(vector, "levels"))
        if time_class := next((class_name for class_name in classes if class_name in _TIME_FORMATS), None):
            column = replace(column, time_format=_TIME_FORMATS[time_class])
            zone = next(iter(self._get_strings(vector, "tzone")), None)
            return _apply_zone(column, zone) if time_class == "POSIXct" else column
        if "difftime" in classes:
            units = tuple(map(str, self._get_strings(vector, "units")))
            return replace(column, issues=(ReadIssue(kind="declared unit", cells=units),))
        if any("labelled" in class_name for class_name in classes):
            return self._apply_labels(column, vector)
        return column

    def _read_posixlt(self, name: str, vector: RObject) -> StoredColumn:
        """Read a POSIXlt vector, as strptime() returns. Its years count from 1900, and its months from 0."""
        second, minute, hour, day, month, year = map(self._read_vector, vector.value[:6])
        months = (12 * (year - 70) + month).clip(-1e6, 1e6)
        first_days = months.fillna(0).to_numpy(int).astype("M8[M]").astype("M8[D]").astype(float)
        seconds = 86_400 * (day - 1 + first_days) + 3600 * hour + 60 * minute + second
        return StoredColumn(name, seconds.where(months.notna()), time_format=_TIME_FORMATS["POSIXct"])

    def _apply_labels(self, column: StoredColumn, vector: RObject) -> StoredColumn:
        """Attach the value labels and missing values that R's haven package keeps from SPSS or Stata."""
        labels = self._get_attribute(vector, "labels")
        codes = self._get_attribute(vector, "na_values")
        missing_range = self._get_attribute(vector, "na_range")
        ranges = [(code, code) for code in self._read_vector(codes).dropna()] if codes else []
        if missing_range:
            ranges.append(tuple(self._read_vector(missing_range)))
        column = replace(column, missing_ranges=ranges)
        if labels is None:
            return column
        pairs = zip(self._read_vector(labels), self._get_strings(labels, "names"), strict=False)
        return replace(column, value_labels={code: label for code, label in pairs if label})


def _get_codec(encoding: str | None) -> str | None:
    """Return the file's native `encoding`, or None if it is absent, UTF-8, ASCII or unsupported."""
    try:
        return encoding if encoding and b"\xc3\xa9".decode(encoding) != "é" else None
    except LookupError, ValueError:
        return None


def _apply_levels(column: StoredColumn, levels: list[str | None]) -> StoredColumn:
    """Convert a factor's codes to categories, or attach `levels` as value labels if any are duplicates."""
    labels = {float(code): level for code, level in enumerate(levels, 1) if level is not None}
    if len(set(labels.values())) < len(labels):
        return replace(column, values=column.values.where(column.values.isin(labels)), value_labels=labels)
    return replace(column, values=pd.Series(pd.Categorical(column.values.map(labels), list(labels.values()))))


def _apply_zone(column: StoredColumn, zone: str | None) -> StoredColumn:
    """Return `column` with its seconds shifted to local time in `zone`, as R displays them."""
    if zone not in _list_zones():
        return replace(column, issues=(ReadIssue(kind="time zone"),))
    utc = convert_times(column.values, _TIME_FORMATS["POSIXct"], np.arange(len(column.values)))[0]
    if utc.dtype.kind != "M":
        return column
    # A shift could move a date in the year 1 or 9999 out of the supported range.
    utc = utc.where(utc.dt.year.between(2, 9998))
    local = utc.dt.tz_localize("UTC").dt.tz_convert(zone).dt.tz_localize(None)
    offsets = (local - utc).dt.total_seconds()
    issues = (ReadIssue(kind="clock", cells=(str(zone),)),) if offsets.any() else ()
    # Across a daylight saving change, only a constant offset preserves the intervals between rows.
    # Values that are all local midnights represent dates, so they keep their own offsets.
    if offsets.nunique() > 1 and (local.dropna() != local.dropna().dt.normalize()).any():
        issues = (ReadIssue(kind="clock change", cells=(str(zone),)),)
        offsets = offsets.clip(upper=offsets.min())
    return replace(column, values=column.values + offsets.fillna(0), issues=issues)
