"""LAS and LAZ point clouds, read a chunk at a time into a site's frame."""

import contextlib
import itertools
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from hacasdm_runtime.config.frame import Frame
from hacasdm_runtime.config.map_options import MapOptions
from hacasdm_runtime.config.projection import make_placement, read_crs
from hacasdm_runtime.config.reading import needs_maps_extra, require_file
from hacasdm_runtime.config.table import METRES
from hacasdm_runtime.config.treemap import MAX_EXTENT_M
from hacasdm_runtime.errors import InputError

if TYPE_CHECKING:
    from pyproj import CRS

CLOUD_SUFFIXES = (".las", ".laz")
MAX_POINTS = 200_000_000
CHUNK_POINTS = 500_000
POINT_M = 0.05
"""As an obstacle, each point is a ball this wide."""

_NOISE_CLASSES = (7, 18)  # low and high noise
_BOUNDS_SLACK = 0.01  # of the cloud's size: writers round the bounds in the header
_WIDEST_DEG = 0.5  # over twice the widest cloud that is read
_VERTICAL_UNITS_KEY = 4099  # of GeoTIFF
_UNIT_CODES_M = {9001: 1.0, 9002: METRES["ft"], 9003: 1200 / 3937}  # EPSG's metre, foot and US survey foot
_LAYOUT = struct.Struct("<96xIIB")  # where the points start, how many records lie before them, and their format
_COMPRESSED = 0x80  # the format's bit for LAZ
_RECORD_HEADER_BYTES = 54
_EXTENDED_LAYOUT = struct.Struct("<25xB209xQI")  # the minor version; from 1.4 on, the start and count of later records
_DAMAGED = "is damaged, or was not copied whole"


class PointCloud:
    """A cloud whose header has been checked. Errors do not name the file: use it within `place(path)`."""

    def __init__(self, path: Path, options: MapOptions, frame: Frame | None, most_points: int = MAX_POINTS) -> None:
        self._path = path
        self.warnings: list[str] = []
        with _open(path) as reader:
            self._header = header = reader.header
        self.count: int = header.point_count
        if not 0 < self.count <= most_points:
            limit = f"the limit is {most_points:,}; crop or thin it"
            raise InputError(f"has {self.count:,} points, and {limit}" if self.count else "holds no points")
        if not (np.isfinite([header.mins, header.maxs, header.scales]).all() and (header.mins <= header.maxs).all()):
            raise InputError(f"{_DAMAGED}: the bounds in its header are impossible")
        crs = _chosen_crs(header, options, self.warnings)
        unit_m = METRES[options.position_unit] if options.position_unit else None
        self.in_degrees = bool(crs and crs.is_geographic)
        if not (crs or unit_m) and _looks_like_degrees(header):
            raise InputError(
                "seems to be in degrees; project it to metres, or give its system, such as --crs EPSG:4326"
            )
        self._height_unit_m = unit_m or _height_unit_m(header, crs)
        corners = np.array(list(itertools.product(*zip(header.mins[:2], header.maxs[:2], strict=True))))
        self._placement = make_placement(options, crs, unit_m, corners.mean(axis=0), frame, self.warnings)
        self.corners = self._placement(corners)
        """[4, 2] north and east of the corners of its bounding box."""
        if max(*np.ptp(self.corners, axis=0), (header.z_max - header.z_min) * self._height_unit_m) > MAX_EXTENT_M:
            raise InputError(f"is over the limit of {MAX_EXTENT_M / 1000:g} km wide or high; crop it")

    def chunks(self) -> Iterator[tuple[int, NDArray[np.float64]]]:
        """How many points were read, and those that are not noise: north, east and metres above the lowest."""
        header, read = self._header, 0
        slack = _BOUNDS_SLACK * (header.maxs - header.mins) + np.abs(header.scales)
        with _open(self._path) as reader:
            while read < self.count:
                with _refusing_damage(), np.errstate(all="ignore"):
                    chunk = reader.read_points(CHUNK_POINTS)
                    xyz = np.array([chunk.x, chunk.y, chunk.z])
                if len(chunk) < min(CHUNK_POINTS, self.count - read):
                    raise InputError(f"{_DAMAGED}: it ends after {read + len(chunk):,} of {self.count:,} points")
                if not ((xyz.min(axis=1) >= header.mins - slack) & (xyz.max(axis=1) <= header.maxs + slack)).all():
                    raise InputError(f"{_DAMAGED}: it has points beyond the bounds in its header")
                read += len(chunk)
                xyz = xyz[:, ~np.isin(chunk.classification, _NOISE_CLASSES) & (np.asarray(chunk.withheld) == 0)]
                heights = (xyz[2] - header.z_min) * self._height_unit_m
                yield len(chunk), np.column_stack([self._placement(xyz[:2].T), heights])


@contextlib.contextmanager
def _open(path: Path) -> Iterator[Any]:
    with needs_maps_extra("a point cloud"):
        import laspy
        import lazrs  # noqa: F401 (laspy would find it missing only at the first point)
    require_file(path)
    with path.open("rb") as file:
        _check_layout(file, path.stat().st_size)
        file.seek(0)
        with _refusing_damage():  # the parallel decoder aborts the whole process if a chunk's size is damaged
            reader = laspy.open(file, closefd=False, laz_backend=laspy.LazBackend.Lazrs)
        yield reader


def _check_layout(file: BinaryIO, file_bytes: int) -> None:
    """The decoders trust these counts: a damaged one takes them hours, or more memory than there is."""
    start = file.read(_EXTENDED_LAYOUT.size)
    if not start.startswith(b"LASF"):
        raise InputError("is not a LAS or LAZ file; convert it to one" if start else "is empty")
    start = start.ljust(_EXTENDED_LAYOUT.size, b"\0")
    points_at, records, point_format = _LAYOUT.unpack_from(start)
    minor_version, later_at, later_records = _EXTENDED_LAYOUT.unpack(start)
    later_end = later_at + later_records * _RECORD_HEADER_BYTES if minor_version >= 4 and later_records else 0
    if not records * _RECORD_HEADER_BYTES <= points_at <= file_bytes or later_end > file_bytes:
        raise InputError(f"{_DAMAGED}: it is shorter than its header says")
    if point_format & _COMPRESSED:
        table_at = _integer_at(file, points_at, 8)
        table_at = _integer_at(file, file_bytes - 8, 8) if table_at == -1 else table_at  # written to a stream
        if not (points_at <= table_at <= file_bytes - 8 and 0 <= _integer_at(file, table_at + 4, 4) <= file_bytes):
            raise InputError(f"{_DAMAGED}: the table of its compressed chunks is missing")


def _integer_at(file: BinaryIO, position: int, size: int) -> int:
    file.seek(position)
    return int.from_bytes(file.read(size), "little", signed=True)


@contextlib.contextmanager
def _refusing_damage() -> Iterator[None]:
    """The decoders raise errors of many kinds, and a panic in lazrs is not even an `Exception`."""
    try:
        yield
    except (KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:
        raise InputError(f"{_DAMAGED}: {str(error)[:100] or type(error).__name__}") from None


def _looks_like_degrees(header: Any) -> bool:
    """A possible longitude and latitude, and as metres it would be far too small to be a place."""
    spans = header.maxs[:2] - header.mins[:2]
    return bool(abs(header.x_max) <= 360 and abs(header.y_max) <= 90 and 0 < spans.max() < _WIDEST_DEG)


def _chosen_crs(header: Any, options: MapOptions, warnings: list[str]) -> "CRS | None":
    """The system that the flag gives, or else the file. A scanner's own frame is none."""
    try:
        with needs_maps_extra("a point cloud"):
            stated = header.parse_crs()
    except RuntimeError:  # pyproj's CRSError
        if not options.crs:
            raise InputError("the coordinate system that it states cannot be read; give it with --crs") from None
        stated = None
    if stated and not (stated.is_projected or stated.is_geographic or stated.is_geocentric):
        stated = None
    if not options.crs:
        return read_crs(stated.to_wkt()) if stated else None
    crs = read_crs(options.crs)
    if stated and not stated.to_2d().equals(crs.to_2d(), ignore_axis_order=True):
        warnings.append(f"it states {stated.name}, and is read as {crs.name}, which --crs gives")
    return crs


def _height_unit_m(header: Any, crs: "CRS | None") -> float:
    """As the file states it, or else the unit of its projection, or else the metre."""
    for axis in crs.axis_info if crs else ():
        if axis.direction == "up":
            return axis.unit_conversion_factor
    for directory in header.vlrs.get("GeoKeyDirectoryVlr"):
        for key in directory.geo_keys:
            if key.id == _VERTICAL_UNITS_KEY and key.value_offset in _UNIT_CODES_M:
                return _UNIT_CODES_M[key.value_offset]
    return crs.axis_info[0].unit_conversion_factor if crs and crs.is_projected else 1.0
