"""Ask the drones how they are, check them, and start, hold, resume or land them."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hacasdm_runtime.console import print_json, print_table
from hacasdm_runtime.errors import InputError

if TYPE_CHECKING:
    from hacasdm_runtime.operator.core import Answer
    from hacasdm_runtime.operator.monitor import Finding
    from hacasdm_runtime.operator.session import Swarm
    from hacasdm_runtime.updates.assignment import Assignment

FAILED = 1


@dataclass(frozen=True)
class Contact:
    """How to reach the swarm."""

    site: Path
    """The site folder."""
    keys: Path | None = None
    """The folder of the operator's private key, which orders need. By default SITE-keys, beside the site."""
    radio: str | None = None
    """Send everything to this one link, instead of to the addresses in site.toml."""
    baud: int = 921600
    """The speed of a serial radio."""
    json: bool = False
    """Print one JSON object."""


def status(contact: Contact) -> int:
    """Show each drone's phase, battery and position. Exits 1 if any does not answer."""
    from hacasdm_runtime.operator.display import display_status

    with _connect(contact, orders=False) as swarm:
        heard = {drone: display_status(status) for drone, status in swarm.status().items()}
    ids = sorted({*swarm.operator.ids, *heard})
    rows = [{"id": drone, "heard": drone in heard, **heard.get(drone, {})} for drone in ids]
    all_heard = all(row["heard"] for row in rows)
    if contact.json:
        print_json({"ok": all_heard, "drones": rows})
    else:
        header = ("id", "phase", "battery", "route", "north east up (m)", "peers", "model", "note")
        print_table(map(_status_cells, rows), header)
    return 0 if all_heard else FAILED


def preflight(contact: Contact, bundle: Path | None = None, store: Path | None = None, wait: float = 0.0) -> int:
    """Check every drone, and name what to change. Exits 1 if anything bars a start.

    Args:
        bundle: The bundle that all must hold. Without it: what was published for each, or else all the same one.
        store: Where that was published. By default SITE-edge, beside the site; without that folder, the edge is asked.
        wait: Seconds to wait for what bars a start to clear, as while autopilots boot.
    """
    with _connect(contact, orders=False, assignment=_assigned(contact, bundle, store)) as swarm:
        return _report(contact, swarm.preflight(wait), None)


def start(contact: Contact, bundle: Path | None = None, store: Path | None = None, wait: float = 0.0) -> int:
    """Run preflight, and if it passes arm, take off and fly the route.

    Args:
        bundle: The bundle that all must hold. Without it: what was published for each, or else all the same one.
        store: Where that was published. By default SITE-edge, beside the site; without that folder, the edge is asked.
        wait: Seconds to wait for what bars a start to clear, as while autopilots boot.
    """
    with _connect(contact, orders=True, assignment=_assigned(contact, bundle, store)) as swarm:
        return _report(contact, *swarm.start(wait))


def hold(contact: Contact) -> int:
    """Stop and hover, until `resume` or `land`."""
    return _order(contact, "HOLD", ())


def resume(contact: Contact) -> int:
    """Fly on after a hold. A drone whose position estimate has jumped takes the new one as right."""
    return _order(contact, "RESUME", ())


def land(contact: Contact, id: tuple[int, ...] = ()) -> int:
    """Stop, and land there.

    Args:
        id: Land only these drones; the rest close ranks and fly on.
    """
    return _order(contact, "LAND", id)


swarm = {command.__name__: command for command in (status, preflight, start, hold, resume, land)}


def _connect(contact: Contact, orders: bool, assignment: "Assignment | None" = None) -> "Swarm":
    from hacasdm_runtime.config.keys import default_keys_dir, load_private_key
    from hacasdm_runtime.config.site_file import load_site
    from hacasdm_runtime.operator.session import Swarm

    site = load_site(contact.site)
    key = load_private_key(contact.keys or default_keys_dir(contact.site), "operator") if orders else None
    return Swarm(site, key, contact.radio, contact.baud, assignment)


def _assigned(contact: Contact, bundle: Path | None, store: Path | None) -> "Assignment | None":
    from hacasdm_runtime.config.site_file import load_site
    from hacasdm_runtime.edge.store import Store, default_store_dir, find_assignment
    from hacasdm_runtime.model.bundle import load_bundle
    from hacasdm_runtime.updates.assignment import Assignment, Release

    if bundle:
        return Assignment(0, Release.of(load_bundle(bundle)))
    if store and not store.is_dir():
        raise InputError(f"--store {store}: no such folder")
    return find_assignment(Store(store or default_store_dir(contact.site), load_site(contact.site)))


def _order(contact: Contact, name: str, ids: tuple[int, ...]) -> int:
    from hacasdm_runtime.link.orders import Order

    with _connect(contact, orders=True) as swarm:
        return _report(contact, [], swarm.order(Order[name], ids))


def _report(contact: Contact, findings: "list[Finding]", answers: "dict[int, Answer] | None") -> int:
    blocked = any(finding.blocking for finding in findings)
    ok = not blocked and all(answer.accepted for answer in (answers or {}).values())
    if contact.json:
        found = [finding.as_dict() for finding in findings]
        answered = [{"id": drone, **answer._asdict()} for drone, answer in (answers or {}).items()]
        print_json({"ok": ok, "findings": found, "answers": answered})
    else:
        for finding in findings:
            print(finding.as_line())
        for drone, (accepted, text) in (answers or {}).items():
            print(f"drone {drone}: {'accepted' if accepted else 'FAIL'}" + (f": {text}" if text else ""))
        if answers is None:
            print("Preflight failed. Nothing was started." if blocked else "Preflight passed.")
    return 0 if ok else FAILED


def _status_cells(row: dict[str, Any]) -> tuple[object, ...]:
    if not row["heard"]:
        return row["id"], "not heard"
    battery = f"{row['battery_pct']}%" if row["battery_pct"] >= 0 else "?"
    place = row["position"]
    position = f"{place[0]:.1f} {place[1]:.1f} {0.0 - place[2]:.1f}" if place else "?"
    progress = f"{row['progress_pct']}%"
    return row["id"], row["state"], battery, progress, position, row["peers_heard"], row["model_version"], row["note"]
