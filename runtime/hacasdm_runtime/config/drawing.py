"""Maps of what `check` found, north up: as SVG, and as characters for a terminal."""

import itertools
import math
from collections.abc import Callable, Iterator
from html import escape

import numpy as np
from numpy.typing import NDArray

from hacasdm_runtime.config.findings import Findings
from hacasdm_runtime.config.flight_plan import FlightPlan

_SIDE_PX = 860
_BORDER_PX = 56
_LABEL_PX = (105, 14)  # a label is left out where it would cover another
_CLASS_COLOURS = ("#1f5fbf", "#d9730d", "#7a3fb0", "#0b8a7d", "#b0307a", "#6b6b1f")
_STYLE = """
text{font:12px sans-serif;fill:#222;paint-order:stroke;stroke:#fff;stroke-width:3px}
.title{font-size:16px;font-weight:bold} polyline{fill:none;stroke-linejoin:round;stroke-linecap:round}
.boundary{fill:#f1f8ec;stroke:#3c8527;stroke-width:2} .exclusion{fill:#d33;fill-opacity:.25;stroke:#c22;stroke-width:2}
.swath{stroke:#1f5fbf;stroke-opacity:.15} .route{stroke:#1f5fbf;stroke-width:2} .ruler{stroke:#222;stroke-width:2}
.asked{stroke:#888;stroke-dasharray:4 4} .stop{fill:#fff;stroke:#1f5fbf;stroke-width:2} .tree{fill:#5b3d1e}
"""


def svg_map(found: Findings, title: str) -> str:
    """A map that stands alone, with a scale and a key."""
    south_west, north_east = _bounds(found)
    scale = _SIDE_PX / (north_east - south_west).max()
    height, width = np.maximum((north_east - south_west) * scale, [0, _SIDE_PX]) + 2 * _BORDER_PX
    middle = (south_west + north_east) / 2

    def pixels(points: NDArray[np.float64]) -> NDArray[np.float64]:
        return (((points[:, :2] - middle) * [-scale, scale])[:, ::-1] + [width / 2, height / 2]).round(1)

    ruler_m = _round_length(_SIDE_PX / 4 / scale)
    body = [
        f'<rect width="100%" height="100%" fill="#fff"/><text class="title" x="14" y="24">{escape(title)}</text>',
        *_svg_shapes(found, pixels, scale),
        _line("ruler", np.array([[14, height - 14], [14 + ruler_m * scale, height - 14]])),
        f'<text x="14" y="{height - 20:.0f}">{ruler_m:g} m</text>',
        f'<text x="{width - 14:.0f}" y="{height - 14:.0f}" text-anchor="end">{escape(_svg_key(found))}</text>',
    ]
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width:.0f}" height="{height:.0f}" '
        f'viewBox="0 0 {width:.0f} {height:.0f}"><style>{_STYLE}</style>\n' + "\n".join(body) + "\n</svg>\n"
    )


def text_map(found: Findings, columns: int = 72, rows: int = 22) -> str:
    """A rough map in plain ASCII, for a companion computer's terminal."""
    south_west, north_east = _bounds(found)
    cell_m = ((north_east - south_west) / [2 * (rows - 1), columns - 1]).max() * np.array([2, 1])  # cells are tall
    grid = np.full(np.rint((north_east - south_west) / cell_m).astype(int) + 1, " ", dtype="U1")

    def mark(points: NDArray[np.float64], symbol: str) -> None:
        grid[tuple(np.rint((points[:, :2] - south_west) / cell_m).astype(int).T)] = symbol

    def trace(points: NDArray[np.float64], symbol: str) -> None:
        for start, end in itertools.pairwise(points[:, :2]):
            mark(np.linspace(start, end, 2 + int(2 * np.abs((end - start) / cell_m).max())), symbol)

    for zone in found.zones:
        trace(np.vstack([zone.ring, zone.ring[:1]]), "#" if zone.keep_in else "x")
    mark(found.trees, "T")
    if found.plan:
        trace(found.plan.route.waypoints, ".")
        mark(_stops(found), "o")
        mark(_stops(found)[-1:], "L")
        mark(_stops(found)[:1], "S")
    if found.kind == "fleet":
        for slot, drone in zip(found.fleet.slots(), found.fleet.drones, strict=True):
            mark(slot[None], str(drone.id)[-1])
    meanings = {"S": "start", "o": "waypoint", "L": "landing", "#": "boundary", "x": "exclusion", "T": "tree"}
    key = [f"{symbol} {meaning}" for symbol, meaning in meanings.items() if symbol in grid]
    lines = "\n".join("".join(row).rstrip() for row in grid[::-1]).strip("\n")
    return f"{lines}\n{', '.join([_up(found), f'a column is {cell_m[1]:.3g} m', *key])}"


def _svg_shapes(
    found: Findings, pixels: Callable[[NDArray[np.float64]], NDArray[np.float64]], scale: float
) -> Iterator[str]:
    for zone in sorted(found.zones, key=lambda zone: not zone.keep_in):
        yield _line("boundary" if zone.keep_in else "exclusion", pixels(zone.ring), element="polygon")
    for (x, y), radius_m in zip(pixels(found.trees).tolist(), found.trees[:, 2].tolist(), strict=True):
        yield f'<circle class="tree" cx="{x}" cy="{y}" r="{max(radius_m * scale, 1):.1f}"/>'
    if plan := found.plan:
        yield from _svg_route(plan, pixels(plan.route.waypoints), pixels(_stops(found)), plan.clearance_m * scale)
    if found.kind in ("fleet", "site"):
        slots = found.plan.route.start_slots() if found.plan else found.fleet.slots()
        for index, (drone, (x, y)) in enumerate(zip(found.fleet.drones, pixels(slots).tolist(), strict=True)):
            colour = _CLASS_COLOURS[list(found.fleet.classes).index(drone.vehicle_class) % len(_CLASS_COLOURS)]
            radius = max(found.fleet.vehicle(index).radius_m * scale, 2)
            yield f'<circle cx="{x}" cy="{y}" r="{radius:.1f}" fill="{colour}"/>'
            if not found.plan:
                label = escape(f"{drone.id} {drone.vehicle_class}")
                yield f'<text x="{x}" y="{y - radius - 5:.1f}" text-anchor="middle">{label}</text>'


def _svg_route(
    plan: FlightPlan, route: NDArray[np.float64], stops: NDArray[np.float64], half_width: float
) -> Iterator[str]:
    yield _line("swath", route, f'stroke-width="{2 * half_width:.1f}"') + _line("asked", stops) + _line("route", route)
    for start, end in itertools.pairwise(route):
        if (length := math.dist(start, end)) > 40:
            (x, y), tip = 5 * (end - start) / length, 0.4 * start + 0.6 * end
            yield _line("route", (tip - [(2 * x + y, 2 * y - x), (0, 0), (2 * x - y, 2 * y + x)]).round(1))
    labelled = np.empty((0, 2))
    for number, ((x, y), stop) in enumerate(zip(stops.tolist(), plan.stops, strict=True)):
        yield f'<circle class="stop" cx="{x}" cy="{y}" r="3.5"/>'
        for spot in [(x, y - 9), (x, y + 18)] if number else [(x, y + half_width + 15)]:
            if not (np.abs(labelled - spot) < _LABEL_PX).all(axis=1).any():
                labelled = np.vstack([labelled, spot])
                label = escape(f"{stop.name if number else 'start'}, {stop.height_m:.4g} m")
                yield f'<text x="{x}" y="{spot[1]:.1f}" text-anchor="middle">{label}</text>'
                break


def _svg_key(found: Findings) -> str:
    parts = {
        _up(found): True,
        "green: boundary": any(zone.keep_in for zone in found.zones),
        "red: exclusion": any(not zone.keep_in for zone in found.zones),
        "blue: route and the formation's width; dashed: as asked": found.plan is not None,
    }
    return "; ".join(part for part, shown in parts.items() if shown)


def _line(kind: str, points: NDArray[np.float64], attributes: str = "", element: str = "polyline") -> str:
    return f'<{element} class="{kind}" {attributes} points="{" ".join(f"{x},{y}" for x, y in points.tolist())}"/>'


def _up(found: Findings) -> str:
    return "ahead is up" if found.kind == "fleet" else "north is up"


def _stops(found: Findings) -> NDArray[np.float64]:
    return np.array([(stop.north, stop.east) for stop in found.plan.stops] if found.plan else [])


def _bounds(found: Findings) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The corners of what is drawn. A route lies inside its boundary."""
    slots = [found.fleet.slots()] if found.kind == "fleet" else []
    points = np.vstack([found.trees[:, :2], *(zone.ring for zone in found.zones), *slots])
    return points.min(axis=0) - 1, points.max(axis=0) + 1


def _round_length(about_m: float) -> float:
    decade = 10.0 ** math.floor(math.log10(about_m))
    return max(step * decade for step in (1, 2, 5) if step * decade <= about_m * 1.001)
