"""From a map's own x and y to metres north and east of a site's origin."""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from hacasdm_runtime.config.frame import Frame
from hacasdm_runtime.config.map_options import MapOptions
from hacasdm_runtime.config.reading import needs_maps_extra
from hacasdm_runtime.errors import InputError

if TYPE_CHECKING:
    from pyproj import CRS, Transformer

WGS_84 = "EPSG:4326"
MAX_OFFSET_M = 1e8  # beyond any projection's coordinates
DOUBTFUL_DATUM_M = 0.5  # a map that is out by more than this puts trunks where its gaps are
_SAME_UNIT = 1e-5  # a table's "ft" may be the US survey foot, which is 2 parts in a million longer
_FAR_SIDE_M = -6e6  # this far below the tangent plane, north and east fold back towards the origin

Placement = Callable[[NDArray[np.float64]], NDArray[np.float64]]
"""Turns [M, 2] x and y into [M, 2] metres north and east."""


def read_crs(name: str) -> "CRS":
    """A geographic or projected coordinate system from its EPSG code, WKT or PROJ string. No grid is downloaded."""
    with needs_maps_extra("a map in degrees or in a projection"):
        import pyproj
    pyproj.network.set_network_enabled(False)
    try:
        crs = pyproj.CRS.from_user_input(name.strip())
    except pyproj.exceptions.CRSError:
        raise InputError(f"{name[:60]!r} is no known coordinate system; give a code such as --crs EPSG:32755") from None
    if not (crs.is_projected or crs.is_geographic):
        raise InputError(f"{crs.name} is neither a map projection nor latitude and longitude")
    return crs


def make_placement(
    options: MapOptions,
    crs: "CRS | None",
    unit_m: float | None,
    sample: NDArray[np.float64],
    frame: Frame | None,
    warnings: list[str],
) -> Placement:
    """How a map in `crs`, or a local plot without one, lies in `frame`.

    `unit_m` is the length of one unit of x and y, if the file or a flag states it. `sample` is the x and y of one point
    of the map, which stands for the origin where there is no frame.
    """
    offset, bearing_deg = np.array(options.offset_m or (0.0, 0.0)), options.rotation_deg or 0.0
    if not np.abs(offset).max() <= MAX_OFFSET_M:
        raise InputError(f"--offset-m is two distances of up to {MAX_OFFSET_M / 1000:,.0f} km")
    if not abs(bearing_deg) <= 360:
        raise InputError(f"--rotation-deg is -360 to 360, not {bearing_deg:g}")
    if crs is None:
        sine, cosine = math.sin(math.radians(bearing_deg)), math.cos(math.radians(bearing_deg))
        axes = (unit_m or 1.0) * np.array([(-sine, cosine), (cosine, sine)])
        return lambda points: points @ axes + offset
    if bearing_deg:
        raise InputError(f"--rotation-deg turns a local plot, and {crs.name} already says where north is")
    placement = _projected(crs, unit_m, sample, frame, warnings)
    return lambda points: placement(points) + offset


def _projected(
    crs: "CRS", unit_m: float | None, sample: NDArray[np.float64], frame: Frame | None, warnings: list[str]
) -> Placement:
    from pyproj import Transformer

    if unit_m and crs.is_geographic:
        raise InputError(f"its positions are lengths, and {crs.name} is in degrees; give the map's projection as --crs")
    scale = unit_m / crs.axis_info[0].unit_conversion_factor if unit_m else 1.0
    scale = 1.0 if math.isclose(scale, 1.0, rel_tol=_SAME_UNIT) else scale
    to_degrees = _to_degrees(crs)

    def degrees(points: NDArray[np.float64]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        longitudes, latitudes = to_degrees.transform(*(scale * points.T))
        if (impossible := ~((np.abs(longitudes) <= 360) & (np.abs(latitudes) <= 90))).any():
            x, y = points[impossible.argmax()]
            raise InputError(f"x {x:.10g}, y {y:.10g} is no position in {crs.name}; is that the map's system?")
        return longitudes, latitudes

    (longitude,), (latitude,) = degrees(sample[None])
    warnings += _datum_warnings(crs, to_degrees)
    origin = frame or Frame(float(latitude), float(longitude), 0.0)
    to_tangent_plane = Transformer.from_pipeline(
        "+proj=pipeline +step +proj=cart +ellps=WGS84 +step +proj=topocentric +ellps=WGS84 "
        f"+lat_0={origin.latitude_deg} +lon_0={origin.longitude_deg} +h_0={origin.altitude_m}"
    )

    def placement(points: NDArray[np.float64]) -> NDArray[np.float64]:
        east, north, up = to_tangent_plane.transform(*degrees(points), np.full(len(points), origin.altitude_m))
        if (up < _FAR_SIDE_M).any():
            raise InputError(f"in {crs.name}, it reaches the far side of the Earth; are x and y swapped?")
        return np.column_stack([north, east])

    return placement


def _to_degrees(crs: "CRS") -> "Transformer":
    from pyproj import Transformer, exceptions

    try:
        return Transformer.from_crs(crs.to_2d(), WGS_84, always_xy=True)
    except exceptions.ProjError:
        raise InputError(f"{crs.name} cannot be converted to WGS 84, which drones fly by") from None


def _datum_warnings(crs: "CRS", used: "Transformer") -> list[str]:
    """What PROJ knows of the error in the conversion that it has just made."""
    from pyproj.exceptions import ProjError

    try:
        accuracy_m = used.get_last_used_operation().accuracy
    except ProjError:  # there was no choice of operations
        accuracy_m = used.accuracy
    if 0 <= accuracy_m <= DOUBTFUL_DATUM_M:
        return []
    error = f"up to {accuracy_m:g} m" if accuracy_m > 0 else "an unknown distance"
    return [f"{crs.name} may be {error} from WGS 84 here; check one known point, and correct it with --offset-m"]
