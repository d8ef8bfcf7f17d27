"""Whatever the edge hands out, a drone ends up on the bundle that it was assigned, or stays on a good one."""

import contextlib
import hashlib
import select
import socket
import threading
import time
from dataclasses import replace

import msgspec
import pytest
from edge_rig import INSTALLED, at_port, catch_up, model, version
from rig import PRIVATE

from hacasdm_runtime.config.fleet import PAPER_CLASSES
from hacasdm_runtime.config.keys import generate_keys
from hacasdm_runtime.errors import InputError
from hacasdm_runtime.files import write_atomic
from hacasdm_runtime.model.bundle import bundle_to_bytes, make_bundle
from hacasdm_runtime.updates.assignment import Assignment, Release, SignedAssignment
from hacasdm_runtime.updates.signing import sign_bundle
from hacasdm_runtime.updates.updater import DOWNLOADS, FLYING_BYTES_PER_S

STRANGER = generate_keys()[1].release


def test_canary_promotion_and_rollbacks_down_to_the_installed_bundle(field):
    drones = [field.boot(1), field.boot(2)]
    for order, versions in [
        (lambda: field.publish(model(2), 2), [1, 2]),
        (lambda: field.publish(model(2)), [2, 2]),
        (lambda: field.publish(model(3), 1), [3, 2]),
        (lambda: field.publish(model(3), 2), [2, 3]),
        (field.rollback, [2, 2]),
        (lambda: field.publish(model(4)), [4, 4]),
        (field.rollback, [2, 2]),
        (field.rollback, [1, 1]),
    ]:
        order()
        assert [catch_up(drone) for drone in drones] == versions
        assert [drone.barred for drone in drones] == ["", ""]
        assert [version(field.boot(drone)) for drone in (1, 2)] == versions
        assert len(list(drones[0].shelf.folder.glob("*.zip"))) <= 2


def test_a_drone_that_was_off_through_a_rollback_catches_up(field):
    field.publish(model(2))
    field.publish(model(3))
    assert catch_up(field.boot()) == 3
    field.rollback()
    field.publish(model(4), 2)
    assert catch_up(field.boot()) == 2


def force(field, content, bundle, key=PRIVATE.release, **changes):
    """Sign an assignment that `publish` would not, as a faulty tool or a stranger might."""
    release = Release(bundle.digest, bundle.manifest.model_version, len(content), hashlib.sha256(content).hexdigest())
    assignment = Assignment(field.store.assignment().serial + 1, msgspec.structs.replace(release, **changes))
    field.store.path_of(bundle.digest).write_bytes(content)
    return SignedAssignment.sign(assignment, key)


def signed(bundle, key=PRIVATE.release):
    return bundle_to_bytes(sign_bundle(bundle, key))


def flipped(content):
    return content[:1000] + bytes([content[1000] ^ 1]) + content[1001:]


def changed_file(change):
    def spoil(field):
        order = force(field, signed(model(4)), model(4))
        field.store.path_of(model(4).digest).write_bytes(change(signed(model(4))))
        return order

    return spoil


WRONG_VECTORS = {name: {**rows, "action": rows["action"] + 0.01} for name, rows in INSTALLED.vectors.items()}
MISCOMPUTES = make_bundle(INSTALLED.policies, None, PAPER_CLASSES, WRONG_VECTORS, "", 4)
ONE_CLASS = make_bundle(
    *({"high_res": INSTALLED.policies["high_res"]}, None, {"high_res": PAPER_CLASSES["high_res"]}),
    *({"high_res": INSTALLED.vectors["high_res"]}, "", 4),
)
BAD_RELEASES = {
    "not the one that was published": changed_file(flipped),
    "refused with 416": changed_file(lambda content: content[:-100]),
    "not signed with this site's": lambda field: force(field, signed(model(4), STRANGER), model(4)),
    "): not signed": lambda field: force(field, bundle_to_bytes(model(4)), model(4)),
    "damaged": lambda field: force(field, flipped(signed(model(4))), model(4)),
    "no newer than model 3": lambda field: force(field, signed(model(2)), model(2)),
    "holds another model": lambda field: force(field, signed(model(2)), model(2), model_version=4),
    "not trained for the vehicle class": lambda field: force(field, signed(ONE_CLASS), ONE_CLASS),
    "away from the test vectors": lambda field: force(field, signed(MISCOMPUTES), MISCOMPUTES),
}


@pytest.fixture
def drone(field):
    """On model 3, with an edge whose assignment the test may replace."""
    field.publish(model(3))
    drone = field.boot()
    assert catch_up(drone) == 3
    return drone


def hand_out(field, order):
    path = field.store.folder / "assignment.json"
    write_atomic(path, msgspec.json.encode(msgspec.json.decode(path.read_bytes()) | {"signed": order}))


@pytest.mark.parametrize("cause", BAD_RELEASES)
def test_a_bad_release_is_refused_by_name_and_bars_a_start(field, drone, cause):
    hand_out(field, BAD_RELEASES[cause](field))
    assert [catch_up(drone) for _ in range(DOWNLOADS + 1)] == [3] * (DOWNLOADS + 1)
    assert cause in drone.barred
    rebooted = field.boot()
    assert version(rebooted) == 3
    assert rebooted.barred
    field.publish(model(5))
    assert (catch_up(rebooted), rebooted.barred) == (5, "")


def test_no_more_than_the_signed_size_is_ever_fetched(field, drone):
    hand_out(field, changed_file(lambda content: content + bytes(8 << 20))(field))
    assert catch_up(drone) == 4
    assert drone.shelf.path_of(drone.shelf.wanted).read_bytes() == signed(model(4))


def test_a_forged_oversized_or_replayed_assignment_changes_nothing(field, drone):
    old = field.store.signed()
    field.publish(model(4))
    assert catch_up(drone) == 4
    fresh = force(field, signed(model(5)), model(5))
    for order, cause in [
        (old, "older than this drone's"),
        (force(field, signed(model(5)), model(5), STRANGER), "not signed with this site's"),
        (msgspec.structs.replace(fresh, text=fresh.text.replace("false", "true")), "altered"),
        (force(field, signed(model(5)), model(5), size=2**26 + 1), "<= 67108864"),
    ]:
        for holder in (drone, field.boot()):
            with pytest.raises(InputError, match=cause):
                holder.shelf.accept(order)
            assert (catch_up(holder), holder.barred) == (4, "")


@contextlib.contextmanager
def breaking_line(edge, bytes_per_call):
    """A relay to the edge that hangs up after so many bytes, and on the next call. Yields its port and a tally."""
    relayed = []

    def relay(listener):
        with contextlib.suppress(OSError):
            while True:
                with listener.accept()[0] as near, socket.create_connection(edge) as far:
                    left = bytes_per_call
                    while left and (ready := select.select([near, far], [], [])[0][0]):
                        if not (data := ready.recv(left if ready is far else 65536)):
                            break
                        (near if ready is far else far).sendall(data)
                        relayed.append(len(data) * (ready is far))
                        left -= relayed[-1]
                if not left:
                    listener.accept()[0].close()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=relay, args=(listener,), daemon=True).start()
        yield listener.getsockname()[1], relayed
        listener.shutdown(socket.SHUT_RDWR)


def test_a_cut_download_goes_on_from_where_it_was_even_after_a_restart(field):
    size = field.publish(model(2, 600_000)).fleet.size
    with breaking_line(field.site.link.edge, 100_000) as (port, relayed):
        versions = []
        for _ in range(7):
            with contextlib.closing(field.boot(site=at_port(field.site, port))) as drone:
                versions.append(catch_up(drone))
    assert versions == [1] * 6 + [2]
    assert sum(relayed) < 1.03 * size


def test_in_flight_a_download_is_paced_and_nothing_is_checked_or_switched(field):
    release = field.publish(model(2, 6000)).fleet
    drone, waits = field.boot(), []
    drone.quiet, drone._stop.wait = False, waits.append
    assert (catch_up(drone), drone.shelf.draft_of(release).stat().st_size) == (1, release.size)
    assert sum(waits) == pytest.approx(release.size / FLYING_BYTES_PER_S)
    assert drone.barred == f"is assigned {release}: is fetching it"
    drone.quiet = True
    assert catch_up(drone) == 2


def test_a_rollback_to_the_previous_bundle_needs_no_download(field, drone):
    field.publish(model(4))
    assert catch_up(drone) == 4
    field.rollback()
    field.store.path_of(model(3).digest).unlink()
    assert catch_up(drone) == 3


def test_a_drone_follows_a_new_store_and_starts_afresh_under_new_keys(field, drone, monkeypatch):
    (field.store.folder / "assignment.json").unlink()
    later_s = time.time() + 60
    monkeypatch.setattr("hacasdm_runtime.edge.store.time.time", lambda: later_s)
    field.publish(model(4))
    assert catch_up(drone) == 4
    rekeyed = field.boot(site=replace(field.site, keys=generate_keys()[0]))
    assert (version(rekeyed), rekeyed.barred) == (1, "")
