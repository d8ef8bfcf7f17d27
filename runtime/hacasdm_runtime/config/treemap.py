"""Stem maps: a table with a row for each tree, giving its position and its diameter."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hacasdm_runtime.config.reading import place, read_text
from hacasdm_runtime.config.table import METRES, Column, make_column, parse_table, read_metres
from hacasdm_runtime.errors import InputError

MAX_TREE_MAP_MIB = 64
MAX_EXTENT_M = 20_000.0
MAX_DIAMETER_M = 12.0
THINNEST_STEM_M = 0.01  # stands in for a diameter of zero: a sapling too short to be measured at breast height

_EAST = {"x", "gx", "east", "easting", "xcoord", "utmx", "utme", "posx"}
_NORTH = {"y", "gy", "north", "northing", "ycoord", "utmy", "utmn", "posy"}
_DIAMETER = {"dbh", "diameter", "diam", "dia", "d", "d13", "bhd", "stemdiameter"}


class TreeMap(NamedTuple):
    """The trees of a file."""

    trees: NDArray[np.float64]  # [M, 3] metres: north (the file's y), east (its x), radius
    warnings: tuple[str, ...]


def load_tree_map(path: Path | str, diameter_column: str | None = None, diameter_unit: str | None = None) -> TreeMap:
    """Read a stem map. The diameter's column and unit are needed only where the header does not make them plain."""
    with place(path):
        table = parse_table(
            read_text(Path(path), MAX_TREE_MAP_MIB), lambda names: bool(names & _EAST and names & _NORTH)
        )
        if table is None:
            raise InputError(
                "has no header that names the columns x and y (or easting and northing); a tree map needs those, "
                "in metres, and a diameter"
            )
        north, east = _only(table.columns, _NORTH, "y"), _only(table.columns, _EAST, "x")
        diameter = _diameter(table.columns, diameter_column)
        stems = read_metres(table, [north, east, _with_unit(diameter, diameter_unit)])
        return _checked(stems, np.array(table.lines))


def _only(columns: list[Column], names: set[str], meaning: str) -> Column:
    found = [column for column in columns if column.name in names]
    if len(found) > 1:
        raise InputError(f"both {found[0].title!r} and {found[1].title!r} could be {meaning}; rename one of them")
    return found[0]


def _diameter(columns: list[Column], asked: str | None) -> Column:
    if asked is None:
        found = [column for column in columns if column.name in _DIAMETER]
    else:
        found = [column for column in columns if column.title.lower() == asked.strip().lower()]
        found = found or [column for column in columns if column.name == make_column(0, asked).name]
    if len(found) == 1:
        return found[0]
    titles = ", ".join(column.title for column in columns if column.title)
    cause = f"{'several columns are' if found else 'no column is'} named {repr(asked) if asked else 'like a diameter'}"
    raise InputError(f"{cause}; choose the diameter with --diameter-column from: {titles}")


def _with_unit(column: Column, asked: str | None) -> Column:
    unit = asked or column.unit
    if unit not in METRES:
        raise InputError(f"the header does not give the unit of {column.title!r}; add --diameter-unit cm or m")
    if column.unit not in (None, unit):
        raise InputError(f"the header gives {column.title!r} in {column.unit}, and --diameter-unit says {unit}")
    return column._replace(unit=unit)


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
