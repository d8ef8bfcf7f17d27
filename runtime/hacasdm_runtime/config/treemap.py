"""Stem maps: a table with a row for each tree, giving its position and its diameter."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hacasdm_runtime.config.frame import Frame
from hacasdm_runtime.config.map_options import LengthUnit, MapOptions
from hacasdm_runtime.config.projection import WGS_84, make_placement, read_crs
from hacasdm_runtime.config.reading import place, read_text
from hacasdm_runtime.config.table import METRES, Column, Table, make_column, parse_table, read_metres
from hacasdm_runtime.errors import InputError

MAX_TREE_MAP_MIB = 64
MAX_EXTENT_M = 20_000.0
MAX_DIAMETER_M = 12.0
THINNEST_STEM_M = 0.01  # stands in for a diameter of zero: a sapling too short to be measured at breast height
MOST_STEMS_A_PLACE = 3  # on average. Forked trees share a position, but so many stems share only their plot's


class _Axes(NamedTuple):
    """Names that a pair of position columns goes by."""

    x: set[str]
    y: set[str]
    degrees: bool = False


def _in_degrees(*names: str) -> set[str]:
    return {name + unit for name in names for unit in ("", "deg", "degrees", "dd", "wgs84")}


_STEM_AXES = (  # NEON's tables have these for the stem, beside others for its plot or reference point
    _Axes({"adjeasting"}, {"adjnorthing"}),
    _Axes({"adjdecimallongitude"}, {"adjdecimallatitude"}, degrees=True),
)
_AXES = (  # the first pair that a header has is used
    *_STEM_AXES,
    _Axes(
        {"x", "gx", "px", "east", "easting", "xcoord", "utmx", "utme", "posx", "pointx"},
        {"y", "gy", "py", "north", "northing", "ycoord", "utmy", "utmn", "posy", "pointy"},
    ),
    _Axes(
        _in_degrees("lon", "long", "lng", "longitude", "decimallongitude"),
        _in_degrees("lat", "latitude", "decimallatitude"),
        degrees=True,
    ),
)
_FROM_A_REFERENCE_POINT = {"stemdistance", "stemazimuth"}
_DIAMETER = {"dbh", "diameter", "diam", "dia", "d", "d13", "bhd", "stemdiameter"}


class TreeMap(NamedTuple):
    """The trees of a file."""

    trees: NDArray[np.float64]  # [M, 3] metres: north, east, radius
    warnings: tuple[str, ...]


def load_tree_map(
    path: Path | str, diameter_column: str | None = None, diameter_unit: LengthUnit | None = None
) -> TreeMap:
    """Read a stem map. The diameter's column and unit are needed only where the header does not make them plain."""
    return read_tree_map(path, MapOptions(diameter_column=diameter_column, diameter_unit=diameter_unit))


def read_tree_map(path: Path | str, options: MapOptions, frame: Frame | None = None) -> TreeMap:
    """Read a stem map into `frame`. Without one, a map in degrees or with a `crs` lies about its first tree."""
    with place(path):
        table = _table(read_text(Path(path), MAX_TREE_MAP_MIB), options)
        east, north, degrees = _position_columns(table.columns, options)
        diameter = _column(table.columns, _DIAMETER, options.diameter_column, "diameter")
        diameter = _with_unit(diameter, options.diameter_unit, "--diameter-unit")
        if diameter.unit is None:
            raise InputError(f"the header does not give the unit of {diameter.title!r}; add --diameter-unit cm or m")
        if len({east.position, north.position, diameter.position}) < 3:
            raise InputError(f"x, y and the diameter need a column each, not {_titles([east, north, diameter])}")
        cells = read_metres(table, [north, east, diameter])
        lines, points = np.array(table.lines), cells[:, [1, 0]]
        _refuse_rows(lines, "the tree has no position", ~np.isfinite(points[:, 0] + points[:, 1]))
        warnings: list[str] = []
        radii = _diameters(cells[:, 2], lines, warnings) / 2
        crs = read_crs(options.crs or WGS_84) if options.crs or degrees else None
        if crs and degrees and not crs.is_geographic:
            raise InputError(f"{_titles([east, north])} are degrees, and {crs.name} is a projection; leave out --crs")
        unit_m = METRES[east.unit] if east.unit else None
        points /= unit_m or 1.0
        positions = make_placement(options, crs, unit_m, points[0], frame, warnings)(points)
        _check_spread(positions, lines)
        if not (options.x_column and options.y_column):
            _refuse_plot_positions(table.columns, east, north, positions)
        return TreeMap(np.column_stack([positions, radii]), tuple(warnings))


def _table(text: str, options: MapOptions) -> Table:
    table = parse_table(text, lambda names: _axes_among(names, options) is not None)
    if table is None:
        x, y = options.x_column or "x", options.y_column or "y"
        raise InputError(
            f"has no header that names the columns {x} and {y} (or easting and northing, or longitude and latitude); "
            "a tree map needs those and a diameter. --x-column and --y-column name any others"
        )
    return table


def _axes_among(names: set[str], options: MapOptions) -> _Axes | None:
    """The best pair that a header's names hold, with the columns that flags name in the place of its own."""
    asked = [{make_column(0, title).name} if title else None for title in (options.x_column, options.y_column)]
    pairs = (_Axes(asked[0] or axes.x, asked[1] or axes.y) for axes in _AXES)
    return next((axes for axes in pairs if names & axes.x and names & axes.y), None)


def _position_columns(columns: list[Column], options: MapOptions) -> tuple[Column, Column, bool]:
    """The columns of x and y with their units, and whether their titles say that they are degrees."""
    axes = _axes_among({column.name for column in columns}, options)
    assert axes, "the header was chosen for them"
    east = _with_unit(_column(columns, axes.x, options.x_column, "x"), options.position_unit, "--position-unit")
    north = _with_unit(_column(columns, axes.y, options.y_column, "y"), options.position_unit, "--position-unit")
    if any(east.name in known.y and north.name in known.x for known in _AXES if known.degrees):
        raise InputError("--x-column is the longitude, and --y-column the latitude")
    if bool(east.unit) != bool(north.unit):
        stated, silent = (east, north) if east.unit else (north, east)
        if stated.unit != "m":
            raise InputError(
                f"{stated.title!r} is in {stated.unit}, and {silent.title!r} has no unit; "
                f"if it is the same, add --position-unit {stated.unit}"
            )
        east, north = east._replace(unit="m"), north._replace(unit="m")
    return east, north, any(east.name in known.x and north.name in known.y for known in _AXES if known.degrees)


def _column(columns: list[Column], names: set[str], asked: str | None, meaning: str) -> Column:
    """The one column that a flag asks for, or else that has one of `names`."""
    if asked is None:
        found = [column for column in columns if column.name in names]
    else:
        found = [column for column in columns if column.title.lower() == asked.strip().lower()]
        found = found or [column for column in columns if column.name == make_column(0, asked).name]
    if len(found) == 1:
        return found[0]
    if found:
        cause = f"several columns could be {meaning}, such as both {found[0].title!r} and {found[1].title!r}"
    else:
        cause = f"no column is named {repr(asked) if asked else f'like a {meaning}'}"
    raise InputError(f"{cause}; choose one with --{meaning}-column from: {_titles(columns)}")


def _titles(columns: list[Column]) -> str:
    return ", ".join(column.title for column in columns if column.title)


def _with_unit(column: Column, asked: str | None, flag: str) -> Column:
    if asked not in (None, *METRES):
        raise InputError(f"{flag} is one of {', '.join(METRES)}, not {asked!r}")
    if asked and column.unit not in (None, asked):
        raise InputError(f"the header gives {column.title!r} in {column.unit}, and {flag} says {asked}")
    return column._replace(unit=asked or column.unit)


def _refuse_rows(lines: NDArray[np.int64], cause: str, rows: NDArray[np.bool_]) -> None:
    if rows.any():
        raise InputError(f"line {lines[rows][0]}: {cause}")


def _diameters(measured_m: NDArray[np.float64], lines: NDArray[np.int64], warnings: list[str]) -> NDArray[np.float64]:
    """A diameter for every tree. None is left out: a drone could hit it."""
    unmeasured, unsized = np.isnan(measured_m), measured_m == 0
    _refuse_rows(lines, "the diameter is negative", measured_m < 0)
    _refuse_rows(lines, f"the diameter is over {MAX_DIAMETER_M:g} m; is its unit right?", measured_m > MAX_DIAMETER_M)
    _refuse_rows(lines, "no tree has a diameter", np.full(len(lines), (unmeasured | unsized).all()))
    usual_m, thickest_m = np.median(measured_m[measured_m > 0]), np.nanmax(measured_m)
    if not THINNEST_STEM_M <= usual_m <= 1.5:
        warnings.append(f"the median diameter is {usual_m:g} m: is its unit right?")
    diameters_m = measured_m.copy()
    for rows, size_m, cause in ((unsized, THINNEST_STEM_M, "of zero"), (unmeasured, thickest_m, "left empty")):
        if rows.any():
            diameters_m[rows] = size_m
            warnings.append(f"a diameter {cause} is taken as {size_m:g} m: {rows.sum()} of the trees")
    return diameters_m


def _check_spread(positions: NDArray[np.float64], lines: NDArray[np.int64]) -> None:
    extent_m = float(np.ptp(positions, axis=0).max())
    if extent_m > MAX_EXTENT_M:
        farthest = np.abs(positions - np.median(positions, axis=0)).max(axis=1).argmax()
        raise InputError(f"line {lines[farthest]}: this tree makes the map over {MAX_EXTENT_M / 1000:g} km wide")
    if len(positions) > 1 and 0 < extent_m < 1:
        raise InputError(f"all trees stand within 1 m; if x and y are degrees, not metres, add --crs {WGS_84}")


def _refuse_plot_positions(columns: list[Column], east: Column, north: Column, positions: NDArray[np.float64]) -> None:
    """Inventories often repeat the position of a plot, or of the point that stems were measured from, on each row."""
    if any(east.name in axes.x for axes in _STEM_AXES):
        return
    places = len(np.unique(positions[:, 0] + 1j * positions[:, 1]))
    if {column.name for column in columns} >= _FROM_A_REFERENCE_POINT:
        sign = "stems are given by a distance and an azimuth"
    elif len(positions) >= MOST_STEMS_A_PLACE * places or len(positions) > places == 1:
        sign = f"{len(positions)} trees share {places} position{'s' * (places > 1)}"
    else:
        return
    raise InputError(
        f"{sign}, so {east.title!r} and {north.title!r} seem to be those of plots or reference points; "
        "name the stems' own with --x-column and --y-column"
    )
