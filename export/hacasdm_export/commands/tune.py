"""`hacasdm tune`."""

from pathlib import Path
from typing import TYPE_CHECKING

from hacasdm_runtime.errors import InputError

if TYPE_CHECKING:
    from hacasdm_export.tuning.tune import Tuning


def tune(
    bundle_and_logs: tuple[Path, ...],
    /,
    *,
    out: Path,
    model_version: int | None = None,
    site: Path | None = None,
    steps: int = 200_000,
    episodes: int = 200,
    seed: int = 0,
    threads: int = 1,
    json: bool = False,
) -> int:
    """Fit the simulator to flight logs, and write a bundle that flies better there. Exits 1 if none does.

    Args:
        bundle_and_logs: The bundle to start from (the shipped one unless given), then a folder of drones' logs.
        out: The new bundle. It is written only if it is better.
        model_version: The new bundle's; one above the old unless given. After a rollback it must be higher.
        site: The site folder whose fleet is tuned for; the newest log's fleet unless given.
        steps: Swarm steps to train for. With 0, only the lag and limits that the bundle carries can change.
        episodes: How many fresh episodes judge the result, in the fitted simulator and on `forest`.
        seed: Another seed gives other training and other episodes.
        threads: How many cores to use.
        json: Print one JSON object.
    """
    from hacasdm_runtime.config.site_file import load_site
    from hacasdm_runtime.console import print_json, progress_bar
    from hacasdm_runtime.model.bundle import DEFAULT_BUNDLE, load_bundle, save_bundle

    if len(bundle_and_logs) not in (1, 2):
        raise InputError("tune takes a bundle, which may be left out, and one folder of logs")
    bundle, logs = (DEFAULT_BUNDLE, *bundle_and_logs)[-2:]
    ranges = {"steps": (steps, 0, 10**9), "episodes": (episodes, 10, 10_000), "seed": (seed, 0, 2**32 - 1)}
    for flag, (value, least, most) in (ranges | {"threads": (threads, 1, 256)}).items():
        if not least <= value <= most:
            raise InputError(f"--{flag} must be {least} to {most}, not {value}")
    if out.is_dir() or out.suffix.lower() == ".tlog" or out.resolve() in (bundle.resolve(), logs.resolve()):
        raise InputError(f"--out {out} must name the new bundle's own file, such as tuned.zip")
    old, fleet = load_bundle(bundle), load_site(site).fleet if site else None

    from hacasdm_export.tuning.tune import tune_bundle

    with progress_bar("Tuning", 1) as advance:
        tuning = tune_bundle(old, logs, fleet, steps, episodes, seed, threads, advance, model_version)
    new = tuning.bundle
    if new:
        save_bundle(new, out)
    if json:
        trials = {name: getattr(tuning, name).figures() for name in _TRIALS}
        written = {"bundle": out, "sha256": new.digest, "model_version": new.manifest.model_version} if new else {}
        print_json({"better": bool(new), "verdict": tuning.verdict, **written, "field": tuning.field, **trials})
    else:
        _print_findings(tuning)
        print(f"Wrote {out}: {tuning.verdict}." if new else f"Wrote nothing: {tuning.verdict}.")
    return int(not new)


_TRIALS = {
    "before": "Fitted, before",
    "after": "Fitted, after",
    "forest_before": "Forest, before",
    "forest_after": "Forest, after",
}


def _print_findings(tuning: "Tuning") -> None:
    from hacasdm_runtime.console import print_table

    field = tuning.field
    thin_m, stout_m = field.tree_radius_m
    rows = [
        ("Flight read", f"{field.flown_s:.0f} s; the fit misses its velocity by {field.velocity_miss_mps:.2f} m/s"),
        ("Response", f"commands take {field.command_delay_s:g} s, and airframes lag by {field.lag_s:g} s"),
        ("Radio", f"{field.peer_delay_s:g} s late, {field.peer_loss:.0%} lost"),
        ("Noise", f"ranges {field.range_noise:.1%}, positions {field.position_bias_m:.2f} m"),
        ("Trees", f"{1e4 * field.trees_per_m2:.0f} a hectare, {thin_m:g} to {stout_m:g} m in radius"),
    ]
    for name, one in field.classes.items():
        found = f"accelerates at {one.true_accel_mps2 or one.accel_mps2:g} m/s², sees {one.camera_range_m:g} m"
        if held := field.handling.get(name):
            found += f"; handling: {held.speed_mps:g} m/s, {held.accel_mps2:g} m/s², {held.lag_s:g} s of lag"
        rows.append((name, found))
    print_table(rows)
    print()
    figures = {title: getattr(tuning, name).figures() for name, title in _TRIALS.items()}
    table = [
        (title, f"{one['team_success']:.1%}", f"{one['formation_error_m']:.2f} m", f"{one['time_s']:.1f} s")
        for title, one in figures.items()
    ]
    print_table(table, ("", "Success", "Formation error", "Time"))
