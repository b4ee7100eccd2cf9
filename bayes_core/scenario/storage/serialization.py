"""Scenario files and links, which are untrusted input: validated, limited in size, and never executed."""

import base64
import json
import os
import re
import secrets
import shutil
import zlib
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import pandas as pd
import pyarrow as pa
import pydantic_core
from pydantic import ConfigDict, Field, NaiveDatetime, ValidationError, model_validator

from bayes_core import limits
from bayes_core.errors import InputError
from bayes_core.frozen_record import Name, Record, format_validation_error
from bayes_core.io.file_bytes import FileSource, read_bytes
from bayes_core.io.read_report import ReadReport, ReadResult
from bayes_core.io.types.column_values import infer_column_type
from bayes_core.scenario.prior_log.log_updates import start_log, sync_log
from bayes_core.scenario.scenario import Scenario
from bayes_core.scenario.schema.data_source import LoadedTable, Source
from bayes_core.scenario.storage.flat_layout import StoredScenario, compose_record, flatten_record
from bayes_core.scenario.storage.migrations import migrate_document, migrate_scenario
from bayes_core.scenario.storage.redaction import has_hidden_responses, redact_for_link, without_responses

FORMAT = "bayes-lab"
VERSION = 3


class _NumberColumn(Record):
    model_config = ConfigDict(allow_inf_nan=True)
    name: Name
    kind: Literal["number"]
    values: list[float | None]

    def to_series(self) -> pd.Series:
        return pd.Series(self.values, dtype=float)


class _DateColumn(Record):
    name: Name
    kind: Literal["date"]
    values: list[NaiveDatetime | None]

    def to_series(self) -> pd.Series:
        return pd.Series(self.values, dtype="datetime64[us]")


class _TextColumn(Record):
    name: Name
    kind: Literal["text"]
    levels: list[str] | None = None
    values: list[Annotated[str, Field(max_length=limits.MAX_FILE_BYTES)] | None]

    @model_validator(mode="after")
    def _validate_levels(self) -> Self:
        if self.levels is not None and sorted({*self.values, None} - {None}) != sorted(self.levels):  # type: ignore[type-var]
            raise ValueError("the levels are not those of the values")
        return self

    def to_series(self) -> pd.Series:
        text = pd.Series(self.values, dtype="str")
        return text if self.levels is None else text.astype(pd.CategoricalDtype(self.levels))


_Table = Annotated[
    list[Annotated[_NumberColumn | _DateColumn | _TextColumn, Field(discriminator="kind")]],
    Field(max_length=limits.MAX_TABLE_COLUMNS),
]


class _Document(Record):
    format: Literal["bayes-lab"] = "bayes-lab"
    version: Literal[3]
    scenario: StoredScenario  # type: ignore[valid-type]
    reading: ReadReport = ReadReport()
    table: _Table = Field(default_factory=list)
    cases_reading: ReadReport = ReadReport()
    cases_table: _Table = Field(default_factory=list)
    test_reading: ReadReport = ReadReport()
    test_table: _Table = Field(default_factory=list)


def serialize_scenario(scenario: Scenario, include_responses: bool = True) -> bytes:
    """Return the content of the file that `save_scenario` writes, with each column on one line."""
    scenario = sync_log(scenario) if include_responses else without_responses(scenario)
    fields = flatten_record(scenario).model_dump(
        mode="json", exclude={"log": True, "set_aside": {"__all__": {"log"}}}
    )
    for serialized, settings in zip(
        (fields, *fields["set_aside"]), (scenario, *scenario.set_aside), strict=True
    ):
        serialized["log"] = settings.log.model_dump(mode="json", exclude_defaults=True, exclude={"id"})
    document = {"format": FORMAT, "version": VERSION, "scenario": fields}
    parts = [json.dumps(document, indent=2, ensure_ascii=False).encode().removesuffix(b"\n}")]
    for prefix, source in (
        (b"", scenario.source),
        (b"cases_", scenario.uploaded_cases),
        (b"test_", scenario.test_rows),
    ):
        if source and source.rows:
            report_json = source.account.model_dump_json(exclude_defaults=True).encode()
            columns = b",\n    ".join(
                _serialize_column(str(name), column) for name, column in source.rows.table.items()
            )
            parts += [
                b'"%breading": %b' % (prefix, report_json),
                b'"%btable": [\n    %b\n  ]' % (prefix, columns),
            ]
    return b",\n  ".join(parts) + b"\n}\n"


def serialize_outline(scenario: Scenario) -> bytes:
    """Return one line of JSON for `load_scenario`, without tables, log entries or default values."""
    log: dict[str, Any] = {"log": {"entries", "snapshot"}}
    excluded = log | {"set_aside": {"__all__": log}}
    fields = flatten_record(scenario).model_dump(mode="json", exclude_defaults=True, exclude=excluded)
    return pydantic_core.to_json({"version": VERSION, "scenario": fields})


def _serialize_column(name: str, column: pd.Series) -> bytes:
    fields: dict[str, Any] = {"name": name, "kind": infer_column_type(column)}
    if isinstance(column.dtype, pd.CategoricalDtype):
        fields["levels"] = list(column.cat.categories)
    fields["values"] = pa.array(column, from_pandas=True).to_pylist()
    return pydantic_core.to_json(fields, inf_nan_mode="strings")


def save_scenario(scenario: Scenario, path: str | os.PathLike[str], responses: bool | None = None) -> None:
    """Write a scenario and its tables to a JSON file.

    The write is atomic, so an existing file is unchanged if it fails.

    Parameters
    ----------
    scenario : Scenario
        The scenario to save.
    path : str or path-like
        The file to write.
    responses : bool, optional
        Whether to include the responses. False writes a file for an expert, whose table has only the model's
        predictors. By default they are included, unless they are hidden, when the argument is required.

    Raises
    ------
    InputError
        If the file would disclose hidden responses and `responses` is not given.
    """
    if responses is None and has_hidden_responses(scenario):
        raise InputError(
            "The scenario's responses are hidden. Pass responses=True to write them into the file, or "
            "responses=False to leave them out."
        )
    target = Path(path).resolve()
    content = serialize_scenario(scenario, responses is None or responses)
    if target.exists() and not target.is_file():
        target.write_bytes(content)  # A pipe or a device must be written to, not replaced.
        return
    temporary_path = target.with_name(f".{target.name}.{secrets.token_hex(4)}")
    try:
        with temporary_path.open("xb") as file:
            if target.exists():
                shutil.copymode(target, temporary_path)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        temporary_path.replace(target)
    finally:
        temporary_path.unlink(missing_ok=True)


def load_scenario(source: FileSource) -> Scenario:
    """Read a scenario file of any released format.

    Parameters
    ----------
    source : path, bytes or file object
        The scenario file.

    Returns
    -------
    Scenario
        The scenario, with its tables.

    Raises
    ------
    InputError
        If the file is damaged, too large, not a scenario, or from a newer version.
    """
    scenario, document = _parse_document(read_bytes(source, limits.MAX_SCENARIO_BYTES), "file")
    cases, test = scenario.uploaded_cases, scenario.test_rows
    scenario = scenario.replace(
        source=_attach_table(scenario.source, document.table, document.reading),
        uploaded_cases=_attach_table(cases, document.cases_table, document.cases_reading) if cases else None,
        test_rows=_attach_table(test, document.test_table, document.test_reading) if test else None,
    )
    # A file whose prior differs from its log's last entry has been edited by hand.
    return sync_log(scenario) if scenario.log.snapshot else start_log(scenario)


def _attach_table(source: Source, columns: _Table, report: ReadReport) -> Source:
    if not columns:
        return source
    if len({len(c.values) for c in columns}) > 1 or len({c.name for c in columns}) < len(columns):
        raise _make_corruption_error("file", "its columns differ in length, or share a name.")
    rows = LoadedTable(ReadResult(pd.DataFrame({c.name: c.to_series() for c in columns}), report))
    return source.replace(rows=rows, digest=rows.digest)


def to_link(scenario: Scenario) -> str:
    """Encode a scenario as the text that follows `?s=` in the app's URL.

    Uploaded tables, log entries, and archived priors and filters are omitted.

    Parameters
    ----------
    scenario : Scenario
        The scenario to encode.

    Returns
    -------
    str
        The compressed scenario, in URL-safe base64.

    Raises
    ------
    InputError
        If the text would exceed 4,000 characters, or 200 kB when decompressed.
    """
    payload = serialize_outline(redact_for_link(scenario))
    link = base64.urlsafe_b64encode(zlib.compress(payload, 9), padded=False).decode()
    if len(link) > limits.MAX_LINK_CHARACTERS or len(payload) > limits.MAX_LINK_EXPANDED_BYTES:
        raise InputError(
            "This scenario is too long for a link that proxies accept. Save it as a file instead."
        )
    return link


def from_link(link: str) -> Scenario:
    """Decode the scenario in a link.

    Parameters
    ----------
    link : str
        The app's whole URL, or the text that follows `?s=` in it.

    Returns
    -------
    Scenario
        The scenario. If it had an uploaded table, its `source` names that table but has no rows.

    Raises
    ------
    InputError
        If the link is damaged, too long, not a scenario, or from a newer version.
    """
    if len(link) > 2 * limits.MAX_LINK_CHARACTERS:
        raise _make_corruption_error("link", "it is longer than any that the app writes.")
    token = link.replace("&s=", "?s=").rpartition("?s=")[2].partition("&")[0].partition("#")[0].strip()
    # Email may add line breaks or trailing punctuation to a link.
    token = re.sub(r"[^\w-]", "", token, flags=re.ASCII)
    decompressor = zlib.decompressobj()
    try:
        payload = decompressor.decompress(base64.urlsafe_b64decode(token), limits.MAX_LINK_EXPANDED_BYTES + 1)
    except ValueError, zlib.error:
        raise _make_corruption_error("link", "part of it was changed or lost.") from None
    if len(payload) > limits.MAX_LINK_EXPANDED_BYTES:
        raise _make_corruption_error(
            "link", f"it expands past the limit of {limits.MAX_LINK_EXPANDED_BYTES:,} bytes."
        )
    if not decompressor.eof:
        raise _make_corruption_error("link", "its end was cut off.")
    return start_log(_parse_document(payload, "link")[0])


def _parse_document(payload: bytes, kind: str) -> tuple[Scenario, _Document]:
    try:
        content: Any = json.loads(payload)
    except (ValueError, RecursionError) as error:
        raise _make_corruption_error(kind, f"it is not valid JSON ({error}).") from None
    if not isinstance(content, dict) or "version" not in content or "scenario" not in content:
        raise InputError(f"This {kind} is not a Bayes Lab scenario. Choose one that the app saved.")
    if isinstance(content["version"], int) and content["version"] > VERSION:
        raise InputError(f"This {kind} comes from a newer version of Bayes Lab. Upgrade to open it.")
    try:
        document = _Document.model_validate(migrate_document(content))
    except ValidationError as error:
        raise _make_corruption_error(kind, format_validation_error(error)) from None
    return migrate_scenario(compose_record(document.scenario), content["version"]), document


def _make_corruption_error(kind: str, cause: str) -> InputError:
    return InputError(f"This scenario {kind} is damaged: {cause} Ask for a fresh copy.")
