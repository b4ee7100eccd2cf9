"""The module converts the tables of a visitor's history to and from the blobs that the browser stores."""

import hashlib
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from typing import Any
from weakref import WeakValueDictionary

import bayes_core as bc
from bayes_core.app_api import migrations, model_changes, serialize_scenario
from bayes_ui.session.jobs import get_read_lock

BlobProviders = dict[str, Callable[[], bytes]]

# Browsers hold tables under a hash of these fields, so a field that is added to Source must be excluded.
_COLUMN_FIELDS = dict.fromkeys(("type", "decimal", "day_first", "missing", "labels", "recode"), True)
_OPTION_FIELDS: dict[str, Any] = dict.fromkeys(
    ("sheet", "encoding", "separator", "header", "drop", "keep", "decimal", "day_first", "missing"), True
) | {"columns": {"__all__": _COLUMN_FIELDS}}
_HASHED_FIELDS: dict[str, Any] = dict.fromkeys(
    ("example", "ranges", "name", "digest", "whole_digest", "fingerprint", *migrations.HASHED_SOURCE_MARKERS),
    True,
) | {"options": _OPTION_FIELDS}


class TableStore:
    """The store holds `restored_blobs` from the browser, and parses each only when a step needs it."""

    def __init__(self, restored_blobs: dict[str, bytes] | None = None) -> None:
        self.restored_blobs = restored_blobs or {}
        # Steps share a table that has been read, and it is freed with the last of them.
        self._source_cache: WeakValueDictionary[str, bc.Source] = WeakValueDictionary()

    def collect_blobs(self, scenarios: Iterable[bc.Scenario]) -> BlobProviders:
        """Return, by blob name, a function that produces the bytes of each table in `scenarios`.

        Restored blobs that none of the scenarios uses are released.
        """
        sources = {
            id(source): source
            for scenario in scenarios
            for source in (scenario.source, *scenario.other_tables.values())
        }
        providers: BlobProviders = {}
        for source in (source for source in sources.values() if source.digest):
            if source.rows and source.rows.file is not None:
                providers[source.fingerprint] = partial(bytes, source.rows.file)
            elif source.rows:
                providers[_hash_source(source)] = partial(
                    serialize_scenario, bc.Scenario(source=source, formula="")
                )
            elif name := self._find_blob_name(source):
                providers[name] = partial(bytes, self.restored_blobs[name])
        self.restored_blobs = {name: blob for name, blob in self.restored_blobs.items() if name in providers}
        return providers

    def restore_tables(self, scenario: bc.Scenario) -> model_changes.ScenarioUpdate:
        """Return `scenario` with its stored tables attached, and findings if its file reads differently."""
        if not self.restored_blobs:
            return scenario, []
        scenario = scenario.replace(
            **{name: self._restore_source(source) for name, source in scenario.other_tables.items()}
        )
        source = self._restore_source(scenario.source)
        return (scenario, []) if source is scenario.source else model_changes.with_reading(scenario, source)

    def _find_blob_name(self, source: bc.Source) -> str | None:
        names = [_hash_source(source)]
        # With a `whole_digest`, reading the original file would restore responses that were redacted.
        if not source.whole_digest:
            names.append(source.fingerprint)
        return next((name for name in names if name in self.restored_blobs), None)

    def _restore_source(self, source: bc.Source) -> bc.Source:
        if not source.is_pending or (name := self._find_blob_name(source)) is None:
            return source
        key, blob = _hash_source(source), self.restored_blobs[name]
        if (restored := self._source_cache.get(key)) is None:
            with suppress(bc.InputError), get_read_lock(blob):
                restored = self._source_cache[key] = (
                    bc.load_scenario(blob).source
                    if name == key
                    else bc.Source.read(blob, source.name, source.options)
                )
        return restored or source


def _hash_source(source: bc.Source) -> str:
    return hashlib.sha256(source.model_dump_json(include=_HASHED_FIELDS).encode()).hexdigest()
