"""Inspects a zipped workbook's XML for what calamine omits: its size before loading, and unsaved formulas."""

import io
import re
import zipfile
from dataclasses import dataclass, field
from functools import cached_property
from xml.etree import ElementTree
from xml.parsers import expat

from bayes_core import limits
from bayes_core.errors import InputError
from bayes_core.io.file_bytes import validate_size

CellIndex = tuple[int, int]
MergedRange = tuple[CellIndex, CellIndex]


@dataclass
class SheetMetadata:
    """A sheet's formulas that have no stored result, and its merged ranges.

    Cell indices are (row, column) pairs, from 0. `merged_ranges` is None if calamine must supply them.
    """

    unsaved_formulas: list[CellIndex] = field(default_factory=list)
    merged_ranges: list[MergedRange] | None = None


class WorkbookInspector:
    """The base inspector, used directly for the binary formats (xls and xlsb), which have no XML."""

    def get_sheet_metadata(self, sheet: str) -> SheetMetadata:
        """Return the metadata of the sheet called `sheet`."""
        return SheetMetadata()


def create_inspector(raw: bytes) -> WorkbookInspector:
    """Return the inspector for the zip archive `raw`. Raise InputError if it is too large or no workbook."""
    archive = zipfile.ZipFile(io.BytesIO(raw))
    _reject_analysis_file(archive)
    if sum(part.file_size for part in archive.infolist()) > limits.MAX_FILE_BYTES:
        raise InputError(
            f"The workbook expands past the limit of {limits.MAX_FILE_BYTES // 10**6} MB. "
            "Save the sheet as CSV."
        )
    parts = archive.namelist()
    if "xl/workbook.xml" in parts:
        return _XlsxInspector(archive)
    if "content.xml" in parts:
        return _OdsInspector(archive)
    if "xl/workbook.bin" in parts:
        return WorkbookInspector()
    raise InputError("This is a zip archive or a document, and not a workbook. Take the table out of it.")


def _reject_analysis_file(archive: zipfile.ZipFile) -> None:
    """Raise InputError for a jamovi or JASP file, which names its program in its manifest."""
    for name in {"META-INF/MANIFEST.MF", "meta", "manifest.json"}.intersection(archive.namelist()):
        manifest = archive.open(name).read(10_000).lower()
        if b"jamovi" in manifest:
            raise InputError(
                "This is a jamovi file. In jamovi, open the menu (☰), choose Export, and save it as CSV."
            )
        if b"jasp" in manifest:
            raise InputError(
                "This is a JASP file. In JASP, open the menu (☰), choose Export Data, and save them as CSV."
            )


class _XlsxInspector(WorkbookInspector):
    """An inspector for xlsx files, which searches each sheet's XML on demand."""

    _CELL_PATTERN = rb'<(?:\w+:)?c [^>]*?\br="([A-Z]+)(\d+)"[^>]*(?<!/)>'
    _FORMULA_PATTERN = re.compile(
        rb"(" + _CELL_PATTERN + rb")\s*<(?:\w+:)?f\b(?:[^>]*/>|[^>]*>[^<]*<[^>]*>)\s*(?:<(?:\w+:)?v>([^<]*))?"
    )

    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive = archive
        workbook = ElementTree.fromstring(archive.read("xl/workbook.xml"))
        relationships = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
        targets = {relationship.get("Id"): relationship.get("Target", "") for relationship in relationships}
        self._sheet_paths = {
            sheet.get("name"): "xl/" + targets[relationship_id].lstrip("/").removeprefix("xl/")
            for sheet in workbook.iterfind("{*}sheets/{*}sheet")
            for attribute, relationship_id in sheet.items()
            if attribute.endswith("}id")
        }
        self._recalculates_on_load = workbook.find("{*}calcPr[@fullCalcOnLoad]") is not None

    def get_sheet_metadata(self, sheet: str) -> SheetMetadata:
        xml = self._archive.read(self._sheet_paths[sheet])
        self._validate_used_range(xml)
        self._validate_shared_string_size(xml)
        formulas = self._FORMULA_PATTERN.findall(xml) if b"f>" in xml else []
        # A writer that cannot evaluate formulas may store 0 for each, and request recalculation on load.
        are_placeholders = self._recalculates_on_load and all(value == b"0" for *_, value in formulas)
        unsaved_formulas = [
            _parse_cell_reference(letters, digits)
            for tag, letters, digits, value in formulas
            if are_placeholders or not (value or b't="str"' in tag)
        ]
        return SheetMetadata(unsaved_formulas, merged_ranges=None if b"mergeCell" in xml else [])

    def _validate_used_range(self, xml: bytes) -> None:
        """Check the size of the cells' bounding rectangle, all of which calamine would allocate."""
        if re.search(rb' r="[A-Z]{2}', xml):
            letters, digits = zip(*re.findall(self._CELL_PATTERN, xml) or [(b"A", b"1")], strict=True)
            width = max(_parse_cell_reference(column, b"1")[1] for column in set(letters)) + 1
            validate_size(cell_count=width * max(map(int, digits)), column_count=width)

    def _validate_shared_string_size(self, xml: bytes) -> None:
        """Check the total size of shared strings, which calamine would copy into each referring cell."""
        if max(self._shared_string_sizes, default=0) * xml.count(b't="s"') > limits.MAX_FILE_BYTES:
            references = re.findall(rb't="s"[^>]*>\s*<(?:\w+:)?v>(\d+)', xml)
            validate_size(expanded_bytes=sum(self._shared_string_sizes[int(index)] for index in references))

    @cached_property
    def _shared_string_sizes(self) -> list[int]:
        if "xl/sharedStrings.xml" not in self._archive.namelist():
            return []
        return list(map(len, re.split(rb"<(?:\w+:)?si\b", self._archive.read("xl/sharedStrings.xml"))[1:]))


def _parse_cell_reference(letters: bytes, digits: bytes) -> CellIndex:
    column = 0
    for letter in letters:
        column = 26 * column + letter - ord("A") + 1
    return int(digits) - 1, column - 1


class _OdsInspector(WorkbookInspector):
    """An inspector for ods files, which scans all sheets on construction.

    Calamine loads every sheet on opening the file, and does not report merged cells for this format.
    """

    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._sheets: dict[str, SheetMetadata] = {}
        self._cell_count = self._text_size = 0
        self._handle_start_element("table:table", {"table:name": ""})
        parser = expat.ParserCreate()
        parser.StartElementHandler = self._handle_start_element
        parser.CharacterDataHandler = self._handle_text
        parser.Parse(archive.read("content.xml"), True)

    def get_sheet_metadata(self, sheet: str) -> SheetMetadata:
        return self._sheets[sheet]

    def _handle_start_element(self, tag: str, attributes: dict[str, str]) -> None:
        if tag == "table:table":
            self._sheet = self._sheets[attributes["table:name"]] = SheetMetadata(merged_ranges=[])
            self._row = self._next_row = self._column = self._width = self._repeat_count = 0
            self._previous_cell_count = self._cell_count
        elif tag == "table:table-row":
            self._row, self._column = self._next_row, 0
            self._next_row += int(attributes.get("table:number-rows-repeated", 1))
        elif tag in ("table:table-cell", "table:covered-table-cell"):
            self._handle_cell(attributes)

    def _handle_cell(self, attributes: dict[str, str]) -> None:
        cell_index = (self._row, self._column)
        column_repeats = int(attributes.get("table:number-columns-repeated", 1))
        self._column += column_repeats
        self._repeat_count = column_repeats * (self._next_row - self._row)
        if "office:value-type" in attributes:
            self._width = max(self._width, self._column)
            self._cell_count = self._previous_cell_count + self._width * self._next_row
            validate_size(cell_count=self._cell_count, column_count=self._width)
        elif "table:formula" in attributes and "calcext:value-type" not in attributes:
            self._sheet.unsaved_formulas.append(cell_index)
        row_span = int(attributes.get("table:number-rows-spanned", 1))
        if row_span > 1 and self._sheet.merged_ranges is not None:
            self._sheet.merged_ranges.append((cell_index, (self._row + row_span - 1, cell_index[1])))

    def _handle_text(self, text: str) -> None:
        self._text_size += len(text) * self._repeat_count
        if self._text_size > limits.MAX_FILE_BYTES:
            validate_size(expanded_bytes=self._text_size)
