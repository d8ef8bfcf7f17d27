"""`hacasdm check`."""

from collections import Counter
from collections.abc import Iterator
from json import dumps
from pathlib import Path
from typing import Any, Literal

from tyro.conf import Positional

from hacasdm_runtime.errors import InputError
from hacasdm_runtime.files import write_atomic


def check(
    path: Positional[Path],
    out: Path | None = None,
    fleet: Path | None = None,
    diameter_column: str | None = None,
    diameter_unit: Literal["mm", "cm", "m", "in", "ft"] | None = None,
    json: bool = False,
) -> None:
    """Read a mission, tree map, fleet or site; say what was understood, capped and ignored; draw it.

    Args:
        path: A .plan or QGC WPL 110 file, a table of trees, a fleet file or a site folder.
        out: Also write the map to this .svg file, or to map.svg in this folder.
        fleet: The fleet file that a mission or tree map is judged for. By default the paper's five drones.
        diameter_column: A tree map's column of diameters, unless its title makes that plain.
        diameter_unit: Their unit, unless the header gives it.
        json: Print one JSON object instead.
    """
    from hacasdm_runtime.config.drawing import svg_map, text_map
    from hacasdm_runtime.config.findings import examine
    from hacasdm_runtime.config.fleet_file import load_fleet

    if out and (out.is_dir() or not out.suffix):
        out = out / "map.svg"
    if out and out.suffix.lower() != ".svg":
        raise InputError(f"--out {out}: the map is an SVG picture; end its name in .svg")
    found = examine(path, load_fleet(fleet) if fleet else None, diameter_column, diameter_unit)
    if fleet and found.kind in ("fleet", "site"):
        found.warnings.append(f"--fleet is ignored: a {found.kind} has its own")
    if out:
        write_atomic(out, svg_map(found, path.resolve().name.encode(errors="replace").decode()))
    facts = found.as_dict()
    if json:
        print(dumps(facts))
        return
    print(f"{path}: a {found.kind}", *_sentences(facts), "", text_map(found), "", sep="\n")
    for warning in found.warnings:
        print(f"warning: {warning}")
    print(f"The map is in {out}." if out else "`--out map.svg` draws it to scale.")


def _sentences(facts: dict[str, Any]) -> Iterator[str]:
    if "drones" in facts:
        for name, count in Counter(drone["vehicle_class"] for drone in facts["drones"]).items():
            vehicle, camera = facts["classes"][name], facts["classes"][name]["camera"]
            ids = ", ".join(str(drone["id"]) for drone in facts["drones"] if drone["vehicle_class"] == name)
            yield (
                f"  drones     {count} {name} (id {ids}): {vehicle['speed_mps']:g} m/s, "
                f"radius {vehicle['radius_m']:g} m, sees {camera['view_deg']:g} degrees and {camera['range_m']:g} m"
            )
    if "origin" in facts:
        latitude, longitude, altitude = facts["origin"]
        yield f"  origin     {latitude:.7f}, {longitude:.7f}" + f", {altitude:.1f} m above sea level" * bool(altitude)
    if "route_m" in facts:
        heights = _span([point[2] for point in facts["route_m"]])
        speeds = f"{_span(facts['speeds_mps'])} m/s" if facts["speeds_mps"] else "the fleet's top speed"
        yield f"  waypoints  {facts['waypoints']}, flown as {facts['length_m']:.0f} m at {speeds}"
        yield f"  time       at least {facts['least_time_s'] / 60:.1f} minutes, without take-off and landing"
        yield f"  height     {heights} m above the origin, within -{facts['below_m']:g} to +{facts['above_m']:g} m"
    if facts["fences"]:
        exclusions = sum(not zone["keep_in"] for zone in facts["zones"])
        yield f"  fences     {facts['fences']}, of which {exclusions} to keep out of"
    if "passage_m" in facts:
        yield "  trees      {}, on {:.1f} m northward by {:.1f} m eastward".format(facts["trees"], *facts["extent_m"])
        yield "  diameters  {0:g} to {2:g} m, median {1:g} m".format(*facts["diameters_m"])
        yield f"  passage    {facts['passage_m']:.2f} m at the narrowest, on the best way along the map"
    if "site_digest" in facts:
        for drone, (north, east) in zip(facts["drones"], facts["pads_m"], strict=True):
            yield f"  pad {drone['id']:<6} {north:+.1f} m north, {east:+.1f} m east of the origin"
        yield f"  digests    site {facts['site_digest']}, fleet {facts['fleet_digest']}"


def _span(values: list[float]) -> str:
    return f"{min(values):g}" + (f" to {max(values):g}" if max(values) > min(values) else "")
