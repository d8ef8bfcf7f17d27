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


def place_trees(path: Path | str, options: MapOptions, site: Site) -> TreeMap:
    """A stem map in the site's frame. One that misses the route is refused."""
    tree_map = read_tree_map(path, options, site.frame)
    with place(path):
        require_on_route(tree_map.trees, site)
    return tree_map


def require_on_route(points: NDArray[np.float64], site: Site) -> None:
    """Refuse a map, of rows that start with north and east, if no drone on the route would come within sight of it."""
    outline = shapely.multipoints(points[:, :2]).convex_hull
    way = shapely.shortest_line(shapely.LineString(site.route.waypoints[:, :2]), outline)
    sight_m = max(vehicle.camera.range_m for vehicle in site.fleet.classes.values())
    if way.length > formation_radius(site.fleet) + sight_m:
        north, east = way.coords[1]
        raise InputError(
            f"misses the route by {way.length:,.0f} m: its nearest part is {north:,.0f} m north and {east:,.0f} m east "
            "of the site's origin. State its coordinate system with --crs, or place a local plot with --offset-m and "
            "--rotation-deg"
        )
