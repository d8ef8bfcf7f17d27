"""Tables of measurements, as spreadsheets, R and field computers write them."""

import csv
import math
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hacasdm_runtime.errors import InputError

MAX_ROWS = 500_000
MAX_TITLE_LINES = 200
MAX_LINE_CHARACTERS = 10_000
METRES = {"mm": 0.001, "cm": 0.01, "m": 1.0, "in": 0.0254, "ft": 0.3048}

_SEPARATORS = "\t;,| "
_TITLE_WITH_UNIT = re.compile(rf"(.{{1,80}}?)(?:[\s_./,-]+(?:in )?|\s*[(\[]\s*)({'|'.join(METRES)})\s*[)\]]?")
_MISSING = {"", "na", "n/a", "null", "none", "-", "."}
_NUMERIC = re.compile(r"[-+]?[\d.,]*\d(e[-+]?\d+)?", re.IGNORECASE)
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([ .,'])\d{3}(?:\1\d{3})*(?!\1)[.,]\d+")  # 1,234.5 and 1.234,5
_SPACED = re.compile(r"[-+]?[1-9]\d{0,2}([ '])\d{3}(?:\1\d{3})*")  # 1 234 and 1'234
_MILLIONS = re.compile(r"[-+]?\d{1,3}([.,]\d{3}){2,}")  # beside which 499.988 would be misread
_TOTALS = {"total", "totals", "sum", "mean", "average"}
_AMBIGUOUS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")  # 1,234 and 1.234


class Column(NamedTuple):
    """One column's heading."""

    position: int
    title: str
    name: str  # the title in lower case, without unit or punctuation
    unit: str | None  # one of METRES, from the title or from a row of units below it


class Table(NamedTuple):
    """Rows of text, each at least as wide as the header."""

    columns: list[Column]
    rows: list[list[str]]
    lines: list[int]  # where each row starts in the file


def make_column(position: int, title: str) -> Column:
    """Read a title such as `DBH (cm)` or `dbh_cm`."""
    with_unit = _TITLE_WITH_UNIT.fullmatch(title.strip().lower())
    name, unit = with_unit.groups() if with_unit else (title.lower(), None)
    return Column(position, title.strip(), re.sub(r"[\W_]", "", name), unit)


def parse_table(text: str, is_header: Callable[[set[str]], bool]) -> Table | None:
    """The table under the first line whose column names satisfy `is_header`, or None. Titles above it are skipped."""
    lines = unicodedata.normalize("NFKC", text).replace("−", "-").split("\n")
    filled = [(number, line) for number, line in enumerate(lines, 1) if line.strip(_SEPARATORS + '"')]
    if len(filled) > MAX_ROWS:
        raise InputError(f"has more than the limit of {MAX_ROWS:,} rows")
    for number, line in filled:
        if len(line) > MAX_LINE_CHARACTERS:
            raise InputError(f"line {number}: is longer than the limit of {MAX_LINE_CHARACTERS:,} characters")
    found = _find_header(filled[:MAX_TITLE_LINES], is_header)
    if found is None:
        return None
    index, separator, columns = found
    records = list(_records(filled[index + 1 :], separator))
    if records and _is_units(records[0][1]):
        columns = _with_units(columns, *records.pop(0))
    if not records:
        raise InputError(f"has no rows below its header on line {filled[index][0]}")
    if all(len(row) == len(columns) + 1 and _has_row_name(row, lines[number - 1]) for number, row in records):
        records = [(number, row[1:]) for number, row in records]
    for number, row in records:
        if len(row) != len(columns) and (len(row) < len(columns) or "".join(row[len(columns) :]).strip()):
            raise InputError(
                f"line {number}: has {len(row)} columns, and the header on line {filled[index][0]} has {len(columns)}"
            )
    if (label := records[-1][1][0].strip(" :")).lower() in _TOTALS:
        raise InputError(f"line {records[-1][0]}: {label!r} seems to sum up the table; remove that row")
    return Table(columns, [row for _, row in records], [number for number, _ in records])


def read_metres(table: Table, columns: Sequence[Column]) -> NDArray[np.float64]:
    """[rows, columns] lengths in metres, NaN where a cell is left empty. A column without a unit is in metres."""
    cells = [[row[column.position].strip() for row in table.rows] for column in columns]
    with_commas = (cell for texts in cells for cell in texts if "," in cell)
    decimal_commas = any("." not in cell.rpartition(",")[2] and not _AMBIGUOUS.fullmatch(cell) for cell in with_commas)
    doubtful_mark = "." if decimal_commas else ","
    values = np.empty((len(columns), len(table.rows)))
    for column, texts, numbers in zip(columns, cells, values, strict=True):
        unit = column.unit or "m"
        for index, cell in enumerate(texts):
            if doubtful_mark in cell and _AMBIGUOUS.fullmatch(cell.removesuffix(unit).strip()):
                raise InputError(
                    f"line {table.lines[index]}: the '{doubtful_mark}' in {cell!r} ({column.title}) could mark "
                    "decimals or thousands; write the table with decimal points and no thousands marks"
                )
            try:
                numbers[index] = _number(cell, unit)
            except ValueError:
                cause = "write the table without thousands marks" if _MILLIONS.fullmatch(cell) else "not a number"
                raise InputError(f"line {table.lines[index]}: {column.title} is {cell[:40]!r}, {cause}") from None
        numbers *= METRES[unit]
    return values.T


def _number(cell: str, unit: str) -> float:
    try:
        return float(cell.replace(",", "."))
    except ValueError:
        if cell.lower() in _MISSING:
            return math.nan
    cell = cell.removesuffix(unit).strip()
    if grouped := _GROUPED.fullmatch(cell) or _SPACED.fullmatch(cell):
        cell = cell.replace(grouped[1], "")
    return float(cell.replace(",", "."))


def _find_header(
    filled: list[tuple[int, str]], is_header: Callable[[set[str]], bool]
) -> tuple[int, str, list[Column]] | None:
    """The last line that could be the header before the numbers start. Those before it are titles."""
    found: list[tuple[int, str, list[Column]]] = []
    for index, (_, line) in enumerate(filled):
        readings = [(index, separator, _columns(line, separator)) for separator in _SEPARATORS]
        if headers := [reading for reading in readings if is_header({column.name for column in reading[2]})]:
            remark = found and _is_comment(line) and not _is_comment(filled[found[0][0]][1])
            found = found if remark else headers
        elif not _is_comment(line):
            for header in found:
                if sum(bool(_NUMERIC.fullmatch(cell.strip())) for cell in _cells(line, header[1])) >= 2:
                    return header
    return found[0] if found else None


def _columns(line: str, separator: str) -> list[Column]:
    titles = re.sub(r"(?<=\S)\s+(?=[(\[])", "", line) if separator == " " else line  # "x (m)" is one title
    return [make_column(position, title) for position, title in enumerate(_cells(titles.lstrip("#"), separator))]


def _cells(line: str, separator: str) -> list[str]:
    return next(_reader([line], separator), [])


def _reader(lines: Iterable[str], separator: str) -> Any:
    if separator == " ":  # a spreadsheet takes such a line for one cell, and may quote it whole
        lines = ((line.strip('" ') if line.count('"') == 2 and line[0] == line[-1] == '"' else line) for line in lines)
        lines = (line.replace("\t", " ").strip() for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _records(filled: list[tuple[int, str]], separator: str) -> Iterator[tuple[int, list[str]]]:
    """Rows with their line numbers, without comments. A quoted cell may span lines."""
    filled = [(number, line) for number, line in filled if not _is_comment(line)]
    reader = _reader((line for _, line in filled), separator)
    while (start := reader.line_num) < len(filled):
        try:
            row = next(reader)
        except csv.Error:
            row = None
        if row is None or (reader.line_num > start + 1 and _swallowed(row, separator)):
            raise InputError(f"line {filled[start][0]}: a quotation mark is not closed on its row")
        yield filled[start][0], row


def _has_row_name(row: list[str], line: str) -> bool:
    """R's `write.table` starts each row with its quoted number, for which the header has no title."""
    return row[0].isdecimal() and line.startswith(f'"{row[0]}"') and bool(row[-1])


def _is_comment(line: str) -> bool:
    """`#` starts a comment, unless it starts a tag such as #17 or a spreadsheet's #N/A."""
    return line.startswith("#") and not re.match(r"#(\d|[A-Z/0]+[!?]?[\t;,|])", line)


def _swallowed(row: list[str], separator: str) -> bool:
    """Whether a cell that spans lines holds other rows, as it does after a stray quotation mark."""
    return any(len(re.findall(rf"{re.escape(separator)}\s*-?\d", cell)) >= 2 for cell in row)


def _is_units(row: list[str]) -> bool:
    return any(_unit(cell) for cell in row) and not any(_NUMERIC.fullmatch(cell.strip()) for cell in row)


def _unit(cell: str) -> str | None:
    unit = cell.strip(" ()[]").lower()
    return unit if unit in METRES else None


def _with_units(columns: list[Column], line: int, row: list[str]) -> list[Column]:
    if len(row) < len(columns):
        raise InputError(f"line {line}: the row of units has {len(row)} columns, and the header has {len(columns)}")
    for column, cell in zip(columns, row, strict=False):
        if column.unit and _unit(cell) not in (None, column.unit):
            raise InputError(f"line {line}: gives {cell.strip()} as the unit of {column.title!r}")
    return [column._replace(unit=column.unit or _unit(cell)) for column, cell in zip(columns, row, strict=False)]
