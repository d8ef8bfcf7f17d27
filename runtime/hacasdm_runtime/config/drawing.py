"""What `check` found, as an SVG map: the whole of it, then close-ups in which every drone's id can be read."""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from hacasdm_runtime.config.clearance import PAD_ROOM_M, Clearance
from hacasdm_runtime.config.cloud_survey import NEAR_M, Footprint
from hacasdm_runtime.config.findings import Findings
from hacasdm_runtime.config.fleet import Fleet
from hacasdm_runtime.config.flight_plan import FlightPlan
from hacasdm_runtime.config.svg import FONT_PX, LETTER_PX, MARGIN_PX, WIDTH_PX, Picture, View, circle, line, text

_SIDE_PX = WIDTH_PX - 4 * MARGIN_PX
_CLOSE_UP_PX = 360  # the height of a close-up, unless its drones need more
_ID_SPACING_PX = 4 * LETTER_PX  # three digits, and a space between two ids
_LABEL_ROOM_PX = 1.8 * FONT_PX  # for the label of a stop on the very edge
_ARROW_LEG_PX = 40  # a shorter leg has no room for an arrow
_CLASS_COLOURS = {
    "blue": "#1f5fbf",
    "orange": "#d9730d",
    "violet": "#7a3fb0",
    "teal": "#0b8a7d",
    "pink": "#d0509a",
    "olive": "#6b6b1f",
}
_VERDICTS = {True: "clear", False: "blocked", None: "unknown"}
_STYLE = """
.boundary{fill:#f1f8ec;stroke:#3c8527;stroke-width:2} .exclusion{fill:#d33;fill-opacity:.25;stroke:#c22;stroke-width:2}
.swath{stroke:#1f5fbf;stroke-opacity:.15} .route{stroke:#1f5fbf;stroke-width:2} .frame{fill:none;stroke:#999}
.asked{stroke:#888;stroke-dasharray:4 4} .stop{fill:#fff;stroke:#1f5fbf;stroke-width:2} .tree,.obstacle{fill:#5b3d1e}
.scanned{fill:#000;fill-opacity:.1} .label,.id{text-anchor:middle} .id{font-weight:bold}
.clear{fill:none;stroke:#3c8527;stroke-width:2} .blocked{fill:#d33;fill-opacity:.3;stroke:#c22;stroke-width:4}
.unknown{fill:none;stroke:#666;stroke-width:2;stroke-dasharray:5 4}
"""


def svg_map(found: Findings, title: str) -> str:
    """A map that stands alone, with scales and keys."""
    picture, fleet = Picture(), found.fleet
    picture.write(title, "title")
    if found.kind == "fleet":
        for indices, view in _close_ups(picture, fleet, fleet.slots(), ""):
            picture.shapes += _drones(view, fleet, fleet.slots(), indices)
        picture.write(f"{found.orientation}; {_class_key(fleet)}")
        return picture.svg(_STYLE)
    south_west, north_east = found.bounds()
    with picture.view(south_west, north_east, _SIDE_PX / (north_east - south_west).max(), _LABEL_ROOM_PX) as view:
        picture.shapes += _overview(view, found)
    picture.write(_overview_key(found))
    for kind, group in itertools.groupby(found.places, key=lambda one: one.kind):
        _draw_places(picture, found, list(group), f"{kind.capitalize()}s")
    if found.places:
        rings = "; a ring is the room that a drone needs: green if clear, red if blocked"
        rings += ", dashed if not scanned" * any(one.clear is None for one in found.places)
        picture.write(_class_key(fleet) + rings * found.surveyed)
    return picture.svg(_STYLE)


def _overview(view: View, found: Findings) -> Iterator[str]:
    for zone in sorted(found.zones, key=lambda zone: not zone.keep_in):
        yield line("boundary" if zone.keep_in else "exclusion", view.pixels(zone.ring), element="polygon")
    yield from _obstacles(view, found.trees[view.holds(found.trees)], found.cloud and found.cloud.overview)
    if found.plan:
        yield from _route(view, found.plan, view.pixels(found.stops()))
    if found.plan and found.site:
        yield from _hulls(view, found.fleet, found.plan.route.start_slots(), range(len(found.fleet.drones)))
        yield from _rings(view, [one for one in found.places if one.clear is False])
    if found.plan:
        yield from _stop_labels(found.plan, view.pixels(found.stops()), found.plan.clearance_m * view.scale)


def _draw_places(picture: Picture, found: Findings, places: list[Clearance], heading: str) -> None:
    positions = np.array([(one.north, one.east) for one in places])
    for indices, view in _close_ups(picture, found.fleet, positions, heading):
        trees = found.trees[view.holds(found.trees, found.trees[:, 2])]
        shapes = list(_obstacles(view, trees, found.cloud and found.cloud.close_up))
        shapes += _rings(view, [places[index] for index in indices if found.surveyed])
        picture.shapes.append(view.clipped([*shapes, *_drones(view, found.fleet, positions, indices)]))


def _close_ups(
    picture: Picture, fleet: Fleet, positions: NDArray[np.float64], heading: str
) -> Iterator[tuple[list[int], View]]:
    """Views of the drones, each with the indices of those in it. A long formation is cut into several."""
    apart_m = min((math.dist(*pair) for pair in itertools.combinations(positions.tolist(), 2)), default=math.inf)
    hull_m, least_scale = max(vehicle.radius_m for vehicle in fleet.classes.values()), _ID_SPACING_PX / apart_m
    border_m = min(hull_m + NEAR_M, _SIDE_PX / 4 / least_scale) if least_scale else hull_m + NEAR_M
    from_corner_m = positions - positions.min(axis=0)
    height_m, width_m = from_corner_m.max(axis=0) + 2 * border_m
    scale = max(min(_CLOSE_UP_PX / height_m, _SIDE_PX / width_m), least_scale)
    tile_m = _SIDE_PX / scale - 2 * border_m + 1e-6  # so that rounding puts no drone in a view of its own
    tiles: defaultdict[tuple[float, ...], list[int]] = defaultdict(list)
    for index, tile in enumerate((from_corner_m // tile_m).tolist()):
        tiles[tuple(tile)].append(index)
    for number, indices in enumerate(tiles.values(), 1):
        parts = [heading, f"part {number} of {len(tiles)}" * (len(tiles) > 1)]
        picture.write(", ".join(filter(None, parts)), "heading")
        corners = positions[indices].min(axis=0) - border_m, positions[indices].max(axis=0) + border_m
        with picture.view(*corners, scale) as view:
            yield indices, view


def _obstacles(view: View, trees: NDArray[np.float64], cloud: Footprint | None) -> Iterator[str]:
    if cloud:
        yield view.squares("scanned", *cloud.scanned) + view.squares("obstacle", *cloud.obstacles)
    for (x, y), radius_m in zip(view.pixels(trees).tolist(), trees[:, 2].tolist(), strict=True):
        yield circle("tree", x, y, max(radius_m * view.scale, 1.5))


def _hulls(view: View, fleet: Fleet, positions: NDArray[np.float64], indices: Sequence[int]) -> Iterator[str]:
    colours = dict(zip(fleet.classes, itertools.cycle(_CLASS_COLOURS.values())))
    for index, (x, y) in zip(indices, view.pixels(positions[list(indices)]).tolist(), strict=True):
        fill = f'fill="{colours[fleet.drones[index].vehicle_class]}"'
        yield circle("hull", x, y, max(fleet.vehicle(index).radius_m * view.scale, 3), fill)


def _drones(view: View, fleet: Fleet, positions: NDArray[np.float64], indices: list[int]) -> Iterator[str]:
    """Hulls, each with its id above it. The ids are raised alike, so they lie as far apart as the drones."""
    yield from _hulls(view, fleet, positions, indices)
    raised_px = min(max(fleet.vehicle(index).radius_m for index in indices) * view.scale + 5, _ID_SPACING_PX / 2)
    for index, (x, y) in zip(indices, view.pixels(positions[indices]).tolist(), strict=True):
        yield text("id", x, y - raised_px, str(fleet.drones[index].id))


def _rings(view: View, places: list[Clearance]) -> Iterator[str]:
    for one in places:
        x, y = view.pixels([(one.north, one.east)])[0]
        yield circle(_VERDICTS[one.clear], x, y, max((one.radius_m + PAD_ROOM_M) * view.scale, 4))


def _route(view: View, plan: FlightPlan, stops: NDArray[np.float64]) -> Iterator[str]:
    route = view.pixels(plan.route.waypoints)
    yield line("swath", route, f'stroke-width="{2 * plan.clearance_m * view.scale:.1f}"')
    yield line("asked", stops) + line("route", route)
    for start, end in itertools.pairwise(route):
        if (length := math.dist(start, end)) > _ARROW_LEG_PX:
            (x, y), tip = 5 * (end - start) / length, 0.4 * start + 0.6 * end
            yield line("route", (tip - [(2 * x + y, 2 * y - x), (0, 0), (2 * x - y, 2 * y + x)]).round(1))
    for x, y in stops.tolist():
        yield circle("stop", x, y, 3.5)


def _stop_labels(plan: FlightPlan, stops: NDArray[np.float64], half_width_px: float) -> Iterator[str]:
    """A label is left out where it would cover another. The start's lies below the pads."""
    boxes = np.empty((0, 3))  # x, y and half the width
    for number, ((x, y), stop) in enumerate(zip(stops.tolist(), plan.stops, strict=True)):
        words = f"{stop.name if number else 'start'}, {stop.height_m:.4g} m"
        half = len(words) * LETTER_PX / 2
        x = min(max(x, half), WIDTH_PX - half)
        for row in [y - FONT_PX * 0.7, y + FONT_PX * 1.4] if number else [y + half_width_px + 1.2 * FONT_PX]:
            if not ((np.abs(boxes[:, 0] - x) < boxes[:, 2] + half) & (np.abs(boxes[:, 1] - row) < 1.3 * FONT_PX)).any():
                boxes = np.vstack([boxes, (x, row, half)])
                yield text("label", x, row, words)
                break


def _overview_key(found: Findings) -> str:
    parts = {
        found.orientation: True,
        "green: boundary": any(zone.keep_in for zone in found.zones),
        "red: exclusion": any(not zone.keep_in for zone in found.zones),
        "blue: route and the formation's width; dashed: as asked": found.plan is not None,
        "brown discs: trunks": len(found.trees) > 0,
        "grey: scanned; brown: points at the route's heights": found.cloud is not None,
    }
    return "; ".join(part for part, shown in parts.items() if shown)


def _class_key(fleet: Fleet) -> str:
    return "; ".join(f"{colour}: {name}" for name, colour in zip(fleet.classes, itertools.cycle(_CLASS_COLOURS)))
