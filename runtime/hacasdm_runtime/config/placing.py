"""Putting a stem map on a site, and refusing a map that the site's route never meets.

A command embeds `map_options.MapOptions` for the flags, and passes them to `place_trees`. Without a site, it passes
them to `treemap.read_tree_map`.
"""

from pathlib import Path

import numpy as np
import shapely
from numpy.typing import NDArray

from hacasdm_runtime.config.flight_plan import formation_radius
from hacasdm_runtime.config.map_options import MapOptions
from hacasdm_runtime.config.reading import place
from hacasdm_runtime.config.site import Site
from hacasdm_runtime.config.treemap import TreeMap, read_tree_map
from hacasdm_runtime.errors import InputError

_SURROUNDINGS_M = (10.0, 1000.0)  # the least and the most that is shown beyond a fence


def place_trees(path: Path | str, options: MapOptions, site: Site) -> TreeMap:
    """A stem map in the site's frame. One that misses the route is refused."""
    tree_map = read_tree_map(path, options, site.frame)
    with place(path):
        require_on_route(tree_map.trees, site)
    return tree_map


def outline_of(points: NDArray[np.float64]) -> shapely.Geometry:
    """The convex hull of rows that start with north and east."""
    return shapely.linestrings(np.vstack([points[:, :2], points[:1, :2]])).convex_hull


def surroundings(site: Site, points: NDArray[np.float64]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The south-west and north-east corners of a site's fence, widened to hold as much of a map as is near it."""
    fence = np.vstack(site.fence)
    low, high = fence.min(axis=0), fence.max(axis=0)
    reach_m = np.clip((high - low).max() / 4, *_SURROUNDINGS_M)
    shown = np.vstack([fence, np.clip(points[:, :2], low - reach_m, high + reach_m)])
    return shown.min(axis=0), shown.max(axis=0)


def require_on_route(points: NDArray[np.float64], site: Site) -> None:
    """Refuse a map, of rows that start with north and east, if no drone on the route would come within sight of it."""
    way = shapely.shortest_line(shapely.LineString(site.route.waypoints[:, :2]), outline_of(points))
    sight_m = max(vehicle.camera.range_m for vehicle in site.fleet.classes.values())
    if way.length > formation_radius(site.fleet) + sight_m:
        north, east = way.coords[1]
        raise InputError(
            f"misses the route by {way.length:,.0f} m: its nearest part is {north:,.0f} m north and {east:,.0f} m east "
            "of the site's origin. State its coordinate system with --crs, or place a local plot with --offset-m and "
            "--rotation-deg"
        )
