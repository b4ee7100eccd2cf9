"""Normalizes text to Unicode NFC, so that labels that look identical compare equal."""

import unicodedata

import pyarrow as pa
import pyarrow.compute as pc

from bayes_core.io.reading_options import ReadingOptions


def normalize_text(text: str) -> str:
    """Return `text` in NFC."""
    return unicodedata.normalize("NFC", text)


def normalize_cells(cells: pa.Array) -> pa.Array:
    """Return `cells` in NFC, without a copy if they are all ASCII."""
    is_ascii = pc.all(pc.string_is_ascii(cells)).as_py() is not False
    return cells if is_ascii else pc.utf8_normalize(cells, "NFC")


def normalize_options(options: ReadingOptions) -> ReadingOptions:
    """Return `options` with column names and cell values in NFC, to match the table."""
    text = options.model_dump_json(exclude={"sheet"}, exclude_defaults=True)
    if unicodedata.is_normalized("NFC", text):
        return options
    return ReadingOptions.model_validate_json(normalize_text(text)).replace(sheet=options.sheet)
