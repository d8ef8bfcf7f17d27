"""`hacasdm check`."""

from collections import Counter
from collections.abc import Iterator
from json import dumps
from pathlib import Path
from typing import Annotated, Any

from tyro.conf import Positional, arg

from hacasdm_runtime.config.map_options import MapOptions
from hacasdm_runtime.errors import InputError
from hacasdm_runtime.files import write_atomic


def check(
    path: Positional[Path],
    out: Path | None = None,
    fleet: Path | None = None,
    trees: Path | None = None,
    cloud: Path | None = None,
    maps: Annotated[MapOptions, arg(name="map")] = MapOptions(),  # noqa: B008 (frozen)
    json: bool = False,
) -> None:
    """Read a mission, tree map, fleet or site; say what was understood, capped and ignored; draw it.

    Args:
        path: A mission (.plan, QGC WPL 110), boundary (.poly, .fen, .kml), table of trees, fleet file or site folder.
        out: Also write the map to this .svg file, or to map.svg in this folder.
        fleet: The fleet file that a mission or tree map is judged for. By default the paper's five drones.
        trees: A stem map to put on the site, to see whether its pads and landing places are clear.
        cloud: A LAS or LAZ point cloud to put on the site, likewise.
        json: Print one JSON object instead.
    """
    from hacasdm_runtime.config.drawing import svg_map
    from hacasdm_runtime.config.findings import examine, survey_site
    from hacasdm_runtime.config.fleet_file import load_fleet
    from hacasdm_runtime.config.text_map import text_map
    from hacasdm_runtime.decision.sight import sight_of_classes

    if out and (out.is_dir() or not out.suffix):
        out = out / "map.svg"
    if out and out.suffix.lower() != ".svg":
        raise InputError(f"--out {out}: the map is an SVG picture; end its name in .svg")
    if trees or cloud:
        found = survey_site(path, trees, cloud, maps)
    else:
        found = examine(path, load_fleet(fleet) if fleet else None, options=maps)
    if maps.given() and not (found.surveyed or found.kind == "tree map"):
        found.warnings.append(f"{', '.join(maps.given())}: ignored, as there is no stem map or cloud")
    if fleet and found.kind in ("fleet", "site"):
        found.warnings.append(f"--fleet is ignored: a {found.kind} has its own")
    if out:
        write_atomic(out, svg_map(found, path.resolve().name))
    facts = found.as_dict()
    if found.kind in ("site", "tree map"):
        facts |= {"thinnest_m": found.thinnest_m, "sight": sight_of_classes(found.fleet, found.thinnest_m)}
    if json:
        print(dumps(facts))
        return
    print(f"{path}: a {found.kind}", *_sentences(facts), "", text_map(found), "", sep="\n")
    for warning in found.warnings:
        print(f"warning: {warning}")
    print(f"The map is in {out}." if out else "`--out map.svg` draws it to scale.")


def _sentences(facts: dict[str, Any]) -> Iterator[str]:
    from hacasdm_runtime.decision.sight import describe_sight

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
    if facts["trees"]:
        yield "  trees      {}, on {:.1f} m northward by {:.1f} m eastward".format(facts["trees"], *facts["extent_m"])
        yield "  diameters  {0:g} to {2:g} m, median {1:g} m".format(*facts["diameters_m"])
    if "points" in facts:
        yield f"  cloud      {facts['points']:,} points"
    if "sight" in facts:
        yield f"  sight      {describe_sight(facts['thinnest_m'], facts['sight'])}"
    if "passage_m" in facts:
        yield f"  passage    {facts['passage_m']:.2f} m at the narrowest, on the best way along the map"
    if "site_digest" in facts:
        for drone, (north, east) in zip(facts["drones"], facts["pads_m"], strict=True):
            autopilot = f" ({drone['autopilot']})" if "autopilot" in drone else ""
            yield f"  pad {drone['id']:<6} {north:+.1f} m north, {east:+.1f} m east of the origin{autopilot}"
        for title, kind in (("take-off", "pad"), ("landing", "landing place")):
            if places := [one for one in facts.get("clearances", ()) if one["kind"] == kind]:
                yield f"  {title:<10} {'; '.join(_verdicts(places))}"
        yield f"  digests    site {facts['site_digest']}, fleet {facts['fleet_digest']}"


def _verdicts(places: list[dict[str, Any]]) -> Iterator[str]:
    words = {
        (False, True): "BLOCKED",
        (False, False): "BLOCKED",
        (None, False): "unknown (no ground is scanned there)",
        (True, True): "clear",
        (True, False): "clear of mapped trees (beyond the map's edge)",
    }
    for verdict in dict.fromkeys(words.values()):
        if ids := [str(one["drone"]) for one in places if words[one["clear"], one["mapped"]] == verdict]:
            yield f"{verdict} for {'every drone' if len(ids) == len(places) else 'id ' + ', '.join(ids)}"


def _span(values: list[float]) -> str:
    return f"{min(values):g}" + (f" to {max(values):g}" if max(values) > min(values) else "")
