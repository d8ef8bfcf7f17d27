"""The edge's door: keys, TLS and limits, tried with the standard library's clients, and a hundred drones at once."""

import http.client
import json
import socket
import ssl
import sys
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from edge_rig import Field, catch_up, model
from rig import KEYS, eventually
from swarm_stand_in import StandIn, grid_fleet, on_air, site_of

from hacasdm_runtime import cli
from hacasdm_runtime.config.keys import generate_keys, save_private_keys
from hacasdm_runtime.config.site_file import load_site
from hacasdm_runtime.edge import gate
from hacasdm_runtime.model.bundle import load_bundle, make_bundle
from hacasdm_runtime.updates.client import EdgeClient, EdgeError, access_key

DRONE, VIEWER = access_key(KEYS.secret, "drone"), access_key(KEYS.secret, "viewer")
LOG = "/v1/logs/drone1-00001-0123abcd.tlog"
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


@pytest.fixture
def field(tmp_path):
    field = Field(tmp_path)
    with field.serve():
        yield field


def ask(field, method, path, key=None, body=None):
    headers = {"Authorization": f"Bearer {key}"} if key else {}
    try:
        with DIRECT.open(urllib.request.Request(field.url + path, body, headers, method=method)) as reply:
            return reply.status, reply.read()
    except urllib.error.HTTPError as refusal:
        return refusal.code, refusal.read()


def test_every_request_needs_a_key_and_the_viewers_only_reads(field):
    bundle = f"/v1/bundles/{field.publish(model(2)).fleet.digest}"
    writes = [("PUT", f"{LOG}?offset=0", b"log"), ("POST", "/v1/drones/1", b'{"note": ""}')]
    reads = [("GET", path, None) for path in ("/", "/v1/site", "/v1/swarm", "/v1/assignment", "/v1/logs", LOG, bundle)]
    for method, path, body in [*writes, *reads, ("GET", "/absent", None)]:
        for key in (None, "é", DRONE[:-1], KEYS.secret.hex(), access_key(bytes(32), "drone")):
            assert ask(field, method, path, key, body)[0] == 401
    assert list(field.store.logs.iterdir()) == []
    assert [ask(field, method, path, VIEWER, body)[0] for method, path, body in writes] == [403, 403]
    assert [ask(field, method, path, DRONE, body)[0] for method, path, body in writes] == [200, 200]
    assert {ask(field, method, path, VIEWER)[0] for method, path, _ in reads} == {200}
    assert [ask(field, "GET", f"{path}?key={VIEWER}")[0] for path in ("/", "/v1/swarm")] == [200, 401]


def test_bodies_that_are_too_large_or_malformed_are_refused(field):
    most = bytes(gate.MAX_BODY_BYTES)
    assert ask(field, "PUT", f"{LOG}?offset=0", DRONE, most + b"x")[0] == 413
    assert ask(field, "PUT", f"{LOG}?offset=0", DRONE, iter([most, b"xx"]))[0] == 413  # chunked, with no length
    assert ask(field, "PUT", f"{LOG}?offset=0", DRONE, most) == (200, b"1048576")
    for body in (b"", b"[" * 100_000, b'{"note": 1}', b'{"note": "\xff"}', json.dumps({"note": "x" * 301}).encode()):
        assert ask(field, "POST", "/v1/drones/1", DRONE, body)[0] == 400
    assert ask(field, "GET", "/v1/swarm", "x" * 9000)[0] == 400


def test_requests_past_the_rate_are_refused(field, monkeypatch):
    monkeypatch.setattr(gate, "REQUESTS_PER_S", 5)
    statuses = [ask(field, "GET", "/v1/assignment", DRONE)[0] for _ in range(100)]
    assert statuses[:9] == [200] * 9
    assert 429 in statuses
    eventually(lambda: ask(field, "GET", "/v1/assignment", DRONE)[0] == 200)


@pytest.mark.parametrize(("limit", "value"), [("STRANGER_S", 0.3), ("MAX_CONNECTIONS", 1)])
def test_connections_without_a_key_are_closed_and_a_drones_is_kept(field, monkeypatch, limit, value):
    drone = EdgeClient(field.site, "drone")
    drone.assignment()
    monkeypatch.setattr(gate, "STRANGER_S", 600.0)
    monkeypatch.setattr(gate, limit, value)
    with socket.create_connection(field.site.link.edge, timeout=60) as stranger:
        stranger.sendall(b"GET / HTTP/1.1\r\n")
        assert stranger.recv(1) == b""
    assert drone.assignment() is None


def test_a_drone_calls_again_after_the_edge_has_hung_up(tmp_path):
    field = Field(tmp_path)
    drone = field.boot()
    for version in (2, 3):
        field.publish(model(version))
        with field.serve():
            assert (catch_up(drone), drone.trouble) == (version, "")


@pytest.mark.skipif(sys.platform != "linux", reason="needs 127.0.0.2")
def test_at_any_other_address_it_speaks_tls_with_the_sites_certificate(tmp_path):
    field = Field(tmp_path, host="127.0.0.2")
    field.publish(model(2))
    other_site = replace(field.site, keys=KEYS._replace(edge_certificate=generate_keys()[0].edge_certificate))
    with field.serve() as server:
        assert catch_up(field.boot()) == 2
        with pytest.raises(EdgeError, match="certificate verify failed"):
            EdgeClient(other_site, "drone").assignment()
        with pytest.raises((ConnectionError, http.client.HTTPException)):
            ask(field, "GET", "/v1/assignment", DRONE)
        assert ssl.get_server_certificate(field.site.link.edge).encode() == KEYS.edge_certificate
        assert DIRECT.open(server.page_url).status == 200


def test_serve_names_a_wrong_key_and_a_port_in_use(field, tmp_path, capsys):
    Field(tmp_path / "tls", host="127.0.0.2")
    save_private_keys(generate_keys()[1], tmp_path / "other-keys")
    for site, keys, cause in [
        ("tls/site", "other-keys", "edge.key: not the key of this site's edge.crt"),
        ("tls/site", "absent", "no edge.key"),
        ("site", "absent", "cannot listen there"),
    ]:
        assert cli.main(["edge", "serve", "--site", str(tmp_path / site), "--keys", str(tmp_path / keys)]) == 2
        assert cause in capsys.readouterr().err


def test_a_hundred_drones_get_skills_and_an_update_and_hand_over_their_logs(tmp_path):
    field, shipped = Field(tmp_path, site_of(grid_fleet(100))), load_bundle()
    assert load_site(tmp_path / "site").fleet_digest == field.site.fleet_digest
    small = model(2)
    field.publish(
        release := make_bundle(small.policies, shipped.allocator, small.manifest.classes, small.vectors, "", 2)
    )
    drones = [StandIn(field.site, drone, release if drone % 2 else shipped, 0.0) for drone in range(1, 101)]

    def on_the_ground(drone_id):
        updater, log = field.boot(drone_id), tmp_path / f"drone{drone_id}" / "logs" / f"drone{drone_id}-00001.tlog"
        log.parent.mkdir(parents=True)
        log.write_bytes(bytes([drone_id]) * 20_000)
        return catch_up(updater), updater.trouble, updater

    with field.serve(shipped), on_air(field.site, drones), ThreadPoolExecutor(100) as pool:
        results = list(pool.map(on_the_ground, range(1, 101)))
        eventually(lambda: min(len(drone.skills) for drone in drones) >= 2)
        swarm = json.loads(ask(field, "GET", "/v1/swarm", VIEWER)[1])
    assert {result[:2] for result in results} == {(2, "")}
    assert sorted(path.read_bytes() for path in field.store.logs.iterdir()) == [
        bytes([k]) * 20_000 for k in range(1, 101)
    ]
    assert [drone["as_assigned"] for drone in swarm["drones"]] == [True, False] * 50
    assert swarm["logs"] == {"files": 100, "bytes": 2_000_000}
