"""Files that hold one outline: Mission Planner's and MAVProxy's `.poly` and `.fen`, and Google Earth's KML and KMZ."""

import itertools
import re
import zipfile
import zlib
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

from hacasdm_runtime.config.reading import place, read_numbers, uncommented_lines
from hacasdm_runtime.errors import InputError
from hacasdm_runtime.files import MIB

BOUNDARY_SUFFIXES = (".poly", ".fen", ".kml", ".kmz")
MAX_KML_DEPTH = 100

_TELLING_LINES = 3  # the fewest that a boundary has
_CORNER = "a latitude and a longitude"

Ring = list[tuple[float, float]]  # latitudes and longitudes


class Boundary(NamedTuple):
    """An area to stay in."""

    outline: Ring
    holes: list[Ring]
    has_return_point: bool = False


def is_boundary(path: Path, text: str) -> bool:
    """Whether a file is named as a boundary, or starts as one."""
    if path.suffix.lower() in BOUNDARY_SUFFIXES or text.lstrip().startswith(("<?xml", "<kml")):
        return True
    try:
        first_lines = itertools.islice(uncommented_lines(text), _TELLING_LINES)
        return bool([read_numbers(line, 2, _CORNER) for _, line in first_lines])
    except InputError:
        return False


def read_boundary(path: Path, text: str) -> Boundary:
    """The boundary in the text of the file at `path`."""
    return _read_kml(text) if text.lstrip().startswith("<") else _read_corners(text, path.suffix.lower())


def read_kmz(path: Path, max_mib: int) -> Boundary:
    """The boundary in a zipped KML file, whose document is the first `.kml` in it."""
    try:
        with zipfile.ZipFile(path) as archive:
            name = next((name for name in archive.namelist() if name.lower().endswith(".kml")), None)
            if name is None:
                raise InputError("holds no .kml document")
            with archive.open(name) as document:
                content = document.read(max_mib * MIB + 1)
    except (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, UnicodeError) as error:
        raise InputError(f"is not a readable KMZ file: {error}") from None
    if len(content) > max_mib * MIB:
        raise InputError(f"unpacks to more than the limit of {max_mib} MiB")
    return _read_kml(content.decode("utf-8-sig", errors="replace"))


def _read_corners(text: str, suffix: str) -> Boundary:
    """A corner a line. A fence file starts with its return point, which is no corner, and ends on its second line."""
    corners = []
    for number, line in uncommented_lines(text):
        with place(f"line {number}"):
            latitude, longitude = read_numbers(line, 2, _CORNER)
            corners.append((latitude, longitude))
    closed = corners[-1:] == corners[:1]
    has_return_point = not closed and (suffix == ".fen" or corners[-1:] == corners[1:2])
    if not (closed or has_return_point or suffix == ".poly"):
        raise InputError(
            "has two numbers a line, and no header. If it is a boundary, end its name in .poly, or in .fen if its "
            "first line is a return point"
        )
    return Boundary(corners[has_return_point:], [], has_return_point)


def _read_kml(text: str) -> Boundary:
    polygons = _parse_xml(text).findall(".//{*}Polygon")
    if not polygons:
        raise InputError("holds no polygon, and only a boundary is read from KML; plan a route in a ground station")
    if len(polygons) > 1:
        raise InputError(
            f"holds {len(polygons)} polygons, and KML does not say which to stay in and which to stay out of; "
            "save the boundary alone, and give the others as exclusions_m or in a ground station's fence"
        )
    outlines, holes = (
        [_kml_ring(ring.text or "") for ring in polygons[0].findall(f"{{*}}{side}BoundaryIs//{{*}}coordinates")]
        for side in ("outer", "inner")
    )
    if len(outlines) != 1:
        raise InputError(f"its polygon has {len(outlines)} outlines (outerBoundaryIs), and needs one")
    return Boundary(outlines[0], holes)


class _PlainTree(ElementTree.TreeBuilder):
    """Refuses what no KML file has: entities, which could expand without end, and deep nesting."""

    depth = 0

    def doctype(self, *_: object) -> None:
        raise InputError("has a DOCTYPE, which KML has not")

    def start(self, tag: str, attributes: dict[str, str], /) -> ElementTree.Element:
        self.depth += 1
        if self.depth > MAX_KML_DEPTH:
            raise InputError(f"is nested deeper than the limit of {MAX_KML_DEPTH}")
        return super().start(tag, attributes)

    def end(self, tag: str, /) -> ElementTree.Element:
        self.depth -= 1
        return super().end(tag)


def _parse_xml(text: str) -> ElementTree.Element:
    try:
        return ElementTree.fromstring(text.lstrip(), ElementTree.XMLParser(target=_PlainTree()))
    except ElementTree.ParseError as error:
        raise InputError(f"is not valid KML: {error}") from None


def _kml_ring(coordinates: str) -> Ring:
    """KML gives longitude first, and then perhaps an altitude."""
    ring = []
    for number, corner in enumerate(re.sub(" ?, ?", ",", " ".join(coordinates.split())).split(), 1):
        with place(f"corner {number}"):
            count = 2 if corner.count(",") == 1 else 3
            longitude, latitude, *_ = read_numbers(corner, count, "a longitude, a latitude and an altitude")
            ring.append((latitude, longitude))
    return ring
