"""Stem maps: a table with a row for each tree, giving its position in metres and its diameter."""

import csv
import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hacasdm_runtime.config.reading import place, read_text
from hacasdm_runtime.errors import InputError

MAX_TREE_MAP_MIB = 64
MAX_TREES = 500_000
MAX_TITLE_LINES = 200
MAX_EXTENT_M = 20_000.0
MAX_DIAMETER_M = 12.0
THINNEST_STEM_M = 0.01  # stands in for a diameter of zero: a sapling too short to be measured at breast height

_METRES = {"mm": 0.001, "cm": 0.01, "m": 1.0, "in": 0.0254, "ft": 0.3048}
_UNIT = re.compile(r"(.+?)(?:[\s_./,-]+(?:in )?|\s*[(\[]\s*)(mm|cm|m|in|ft)\s*[)\]]?")
_EAST = {"x", "gx", "east", "easting", "xcoord", "utmx", "utme", "posx"}
_NORTH = {"y", "gy", "north", "northing", "ycoord", "utmy", "utmn", "posy"}
_DIAMETER = {"dbh", "diameter", "diam", "dia", "d", "d13", "bhd", "stemdiameter"}
_MISSING = {"", "na", "n/a", "nan", "null", "none", "-", "."}
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")


class TreeMap(NamedTuple):
    """The trees of a file."""

    trees: NDArray[np.float64]  # [M, 3] metres: north (the file's y), east (its x), radius
    warnings: tuple[str, ...]


class _Column(NamedTuple):
    position: int
    title: str
    name: str  # the title in lower case, without unit or punctuation
    unit: str | None


def load_tree_map(
    path: Path | str, diameter_column: str | None = None, diameter_unit: Literal["cm", "m"] | str | None = None
) -> TreeMap:
    """Read a stem map. The diameter's column and unit are needed only where the header does not make them plain."""
    with place(path):
        lines = read_text(Path(path), MAX_TREE_MAP_MIB).split("\n")
        header_line, separator, columns = _find_header(lines)
        wanted = [_only(columns, _NORTH, "y"), _only(columns, _EAST, "x"), _diameter(columns, diameter_column)]
        scales = [_METRES[wanted[0].unit or "m"], _METRES[wanted[1].unit or "m"], _scale(wanted[2], diameter_unit)]
        numbers, rows = _table(lines, header_line, separator, len(columns))
        values = [_floats(column, [row[column.position] for row in rows], numbers) for column in wanted]
        return _checked(np.column_stack(values) * scales, np.array(numbers))


def _split(lines: list[str], separator: str) -> Iterator[list[str]]:
    if separator == " ":
        lines = [line.replace("\t", " ").replace("\xa0", " ").strip() for line in lines]
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _find_header(lines: list[str]) -> tuple[int, str, list[_Column]]:
    """The first line that some separator splits into titles that include both coordinates."""
    for number, line in enumerate(lines[:MAX_TITLE_LINES], 1):
        for separator in "\t;,| ":
            text = line[:10_000].lstrip("#")
            if separator == " ":
                text = re.sub(r"\s+(?=[(\[])", "", text)  # "x (m)" is one title
            titles = next(_split([text], separator), [])
            columns = [_column(position, title.strip()) for position, title in enumerate(titles)]
            names = {column.name for column in columns}
            if names & _EAST and names & _NORTH and len(columns) > 2 and _has_rows(lines[number:], separator):
                return number, separator, columns
    raise InputError(
        "has no header with a table below it; the columns must include x and y (or easting and northing), in metres, "
        "and a diameter"
    )


def _has_rows(lines: list[str], separator: str) -> bool:
    """Whether numbers follow, as they do a header and not a title that happens to mention x and y."""
    filled = [line[:10_000] for line in lines[:MAX_TITLE_LINES] if line.strip('\t;,|" ') and not line.startswith("#")]
    cells = next(_split(filled[:1], separator), [])
    return sum(bool(re.fullmatch(r"[-+−]?[\d.,]+(e[-+]?\d+)?", cell.strip().lower())) for cell in cells) >= 2


def _column(position: int, title: str) -> _Column:
    with_unit = _UNIT.fullmatch(title.lower())
    name, unit = with_unit.groups() if with_unit else (title.lower(), None)
    return _Column(position, title, re.sub(r"[\W_]", "", name), unit)


def _only(columns: list[_Column], names: set[str], meaning: str) -> _Column:
    found = [column for column in columns if column.name in names]
    if len(found) > 1:
        raise InputError(f"both {found[0].title!r} and {found[1].title!r} could be {meaning}; rename one of them")
    return found[0]


def _diameter(columns: list[_Column], asked: str | None) -> _Column:
    if asked is None:
        found = [column for column in columns if column.name in _DIAMETER]
    else:
        found = [column for column in columns if column.title.lower() == asked.strip().lower()]
        found = found or [column for column in columns if column.name == _column(0, asked.strip()).name]
    if len(found) == 1:
        return found[0]
    titles = ", ".join(column.title for column in columns if column.title)
    cause = f"{'several columns are' if found else 'no column is'} named {repr(asked) if asked else 'like a diameter'}"
    raise InputError(f"{cause}; choose the diameter with --diameter-column from: {titles}")


def _scale(column: _Column, asked: str | None) -> float:
    unit = asked or column.unit
    if unit not in _METRES:
        raise InputError(f"the header does not give the unit of {column.title!r}; add --diameter-unit cm or m")
    if column.unit not in (None, unit):
        raise InputError(f"the header says {column.title!r}, and --diameter-unit says {unit}")
    return _METRES[unit]


def _table(lines: list[str], header_line: int, separator: str, width: int) -> tuple[list[int], list[list[str]]]:
    """The rows below the header, each exactly as wide as it, and their line numbers."""
    numbers = [
        number
        for number, line in enumerate(lines[header_line:], header_line + 1)
        if line.strip('\t;,|" \xa0') and not line.lstrip().startswith("#")
    ]
    if len(numbers) > MAX_TREES:
        raise InputError(f"has more than the limit of {MAX_TREES:,} rows")
    reader = _split([lines[number - 1] for number in numbers], separator)
    starts, rows = [], []
    try:
        while reader.line_num < len(numbers):
            starts.append(numbers[reader.line_num])
            rows.append(next(reader))
    except csv.Error:
        raise InputError(f"line {starts[-1]}: a quotation mark is never closed, or a cell is too long") from None
    for number, row in zip(starts, rows, strict=True):
        if len(row) < width or (len(row) > width and "".join(row[width:]).strip()):
            raise InputError(f"line {number}: has {len(row)} columns, and the header on line {header_line} has {width}")
    return starts, rows


def _floats(column: _Column, cells: list[str], numbers: list[int]) -> NDArray[np.float64]:
    """A column's numbers, with NaN for a cell that is left empty."""
    with_commas = [index for index, cell in enumerate(cells) if "," in cell]
    if with_commas and all(_THOUSANDS.fullmatch(cells[index].strip()) for index in with_commas):
        first = with_commas[0]
        raise InputError(
            f"line {numbers[first]}: the comma in {cells[first].strip()!r} ({column.title}) could mark decimals or "
            "thousands; write the column with decimal points"
        )
    values = np.empty(len(cells))
    for index, cell in enumerate(cells):
        try:
            values[index] = float(cell.replace(",", ".").replace("−", "-"))
        except ValueError:
            if cell.strip().lower() not in _MISSING:
                raise InputError(f"line {numbers[index]}: {column.title} is {cell[:40]!r}, not a number") from None
            values[index] = math.nan
    return values


def _checked(stems: NDArray[np.float64], numbers: NDArray[np.int64]) -> TreeMap:
    """`stems` holds north, east and diameter in metres. A tree is never left out: a drone could hit it."""
    diameters = stems[:, 2]
    unmeasured, unsized = np.isnan(diameters), diameters == 0
    faults = {
        "the tree has no position": ~np.isfinite(stems[:, :2]).all(axis=1),
        "the diameter is negative": diameters < 0,
        f"the diameter is over {MAX_DIAMETER_M:g} m; is its unit right?": diameters > MAX_DIAMETER_M,
        "no tree has a diameter": np.full(len(stems), (unmeasured | unsized).all()),
    }
    for cause, rows in faults.items():
        if rows.any():
            raise InputError(f"line {numbers[rows][0]}: {cause}")
    extent_m = float(np.ptp(stems[:, :2], axis=0).max())
    if extent_m > MAX_EXTENT_M:
        farthest = np.abs(stems[:, :2] - np.median(stems[:, :2], axis=0)).max(axis=1).argmax()
        raise InputError(f"line {numbers[farthest]}: this tree makes the map over {MAX_EXTENT_M / 1000:g} km wide")
    if len(stems) > 1 and extent_m < 1:
        raise InputError("all trees stand within 1 m; positions must be in metres, not degrees")

    warnings = []
    usual_m, thickest_m = np.median(diameters[diameters > 0]), np.nanmax(diameters)
    if not THINNEST_STEM_M <= usual_m <= 1.5:
        warnings.append(f"the median diameter is {usual_m:g} m: is its unit right?")
    for rows, size_m, cause in ((unsized, THINNEST_STEM_M, "of zero"), (unmeasured, thickest_m, "left empty")):
        if rows.any():
            diameters[rows] = size_m
            warnings.append(f"a diameter {cause} is taken as {size_m:g} m: {rows.sum()} of the trees")
    return TreeMap(stems * [1, 1, 0.5], tuple(warnings))
