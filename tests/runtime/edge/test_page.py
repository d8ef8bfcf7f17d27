"""The live page, in Chromium."""

import base64
import hashlib
import itertools
import json
import math
import os
import re
import shutil
import subprocess
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from edge_rig import INSTALLED, Field, model
from playwright.sync_api import Error, expect, sync_playwright
from ray_rig import UNSHARE, call_isolated, can_isolate
from swarm_stand_in import StandIn, grid_fleet, on_air, site_of

from hacasdm_runtime import cli
from hacasdm_runtime.config.fleet import PAPER_CLASSES
from hacasdm_runtime.config.site_file import load_site
from hacasdm_runtime.edge.addresses import tablet_directions
from hacasdm_runtime.link.packets import Phase
from hacasdm_runtime.model.bundle import load_bundle
from hacasdm_runtime.operator import session
from hacasdm_runtime.updates.client import EdgeClient

CHROMIUM = shutil.which("chromium")
DESKTOP = {"viewport": {"width": 1280, "height": 800}}
PHONE = {"viewport": {"width": 390, "height": 844}, "is_mobile": True, "has_touch": True}
MARKUP = "<img src=x onerror=alert(1)></td><script>alert(2)</script>"
GROUNDED = {"phase": Phase.WAITING, "armed": False}
EDGE_HOST, TABLET_HOST = "10.77.0.1", "10.77.0.2"  # only ever inside the test's own namespaces

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs chromium on the PATH")


@contextmanager
def chromium(host="127.0.0.1", program=CHROMIUM, flags=()):
    """A browser that can reach only `host`."""
    expect.set_options(timeout=60_000)
    flags = [f"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE {host}", "--no-proxy-server", *flags]
    with sync_playwright() as driver, driver.chromium.launch(executable_path=program, args=flags) as browser:
        yield browser


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser, request):
    with browser.new_context(**getattr(request, "param", DESKTOP)) as context:
        yield context.new_page()


def row(page, drone_id):
    return expect(page.locator(f"#drones tr:nth-child({drone_id}) td"))


def boxes(page, selector):
    """In one call, since the map is drawn afresh twice a second."""
    return page.evaluate(
        "all => [...document.querySelectorAll(all)].map((node) => node.getBoundingClientRect().toJSON())", selector
    )


def centre(box):
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def track_height_px(page):
    return max((box["height"] for box in boxes(page, ".track")), default=0)


def test_the_page_follows_the_swarm_through_a_reload_and_a_restart_of_the_edge(page, tmp_path):
    field, shipped = Field(tmp_path, site_of(grid_fleet(4))), load_bundle()
    field.publish(model(2), 2)
    drones = [
        StandIn(field.site, 1, shipped, 0.0, progress_pct=10),
        StandIn(field.site, 2, shipped, 0.0, **GROUNDED),
        StandIn(field.site, 3, shipped, 0.0, phase=Phase.HOLDING, note="no peer hears it", battery_pct=-1),
    ]
    problems, addresses = [], set()
    page.on("pageerror", problems.append)
    page.on("console", lambda message: message.type == "error" and problems.append(message.text))
    page.on("request", lambda request: addresses.add(request.url.partition("?")[0].removeprefix(field.url)))

    with on_air(field.site, drones), field.serve(shipped) as server:
        page.goto(server.page_url)
        skill, version = re.compile("^[0-5]$"), str(shipped.manifest.model_version)
        row(page, 1).to_have_text(["1", "high_res", "flying", "80%", "10%", "3.0 m", "4", skill, version, "good"])
        row(page, 2).to_contain_text(["waiting", f"{version} → 2 canary", "and is assigned model 2"])
        row(page, 3).to_contain_text(["holding", "?", "no peer hears it"])
        row(page, 4).to_contain_text(["not heard"])
        headlines = ["drones 2, 3, 4", "3 of 4", "fails", "as installed; canary model 2", "0 (0.0 MiB)"]
        expect(page.locator("#headlines dd")).to_have_text(headlines)
        (start,) = boxes(page, ".good.drone circle")
        stopped = {"phase": Phase.LANDING, "note": "the agent was stopped", "position": (45.0, 0.0, -7.5)}
        drones[0].status = drones[0].status._replace(**stopped)
        row(page, 1).to_contain_text(["left hovering", "7.5 m"])
        page.wait_for_function("document.querySelector('.track').getBoundingClientRect().height > 150")
        assert boxes(page, ".drone circle")[0]["y"] < start["y"] - 150  # north is up
        page.reload()
        expect(page.get_by_role("status")).to_have_text("Live")
        assert track_height_px(page) > 150
        assert (problems, addresses) == ([], {"/", "/v1/site", "/v1/swarm"})
    expect(page.get_by_role("status")).to_contain_text("No contact with the edge")

    with field.serve(shipped):
        expect(page.get_by_role("status")).to_have_text("Live")
        row(page, 1).to_contain_text([re.compile(r"left hovering\d+ s ago"), "it last said: the agent was stopped"])
        row(page, 1).to_contain_text([re.compile(r"last known place, \d+ s ago: 45.0 m north, 0.0 m east \(-35.36")])
        expect(page.locator(".last.drone text")).to_have_text(["1", "2", "3"])
        assert track_height_px(page) > 150
        with on_air(field.site, [StandIn(field.site, 1, shipped, 0.0, phase=Phase.CLIMBING)]):
            row(page, 1).to_contain_text(["climbing", "0%"])
            assert track_height_px(page) < 1


@pytest.mark.parametrize("page", [DESKTOP, PHONE], ids=["desktop", "phone"], indirect=True)
def test_the_page_shows_what_the_commands_print_within_the_screens_width(page, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(session, "LISTEN_S", 60.0)  # every drone answers, however busy the computer
    field = Field(tmp_path, site_of(grid_fleet(5)))
    field.site = field.store.site = load_site(tmp_path / "site")  # as the commands read it
    findings = [(True, "battery at 40%, below 50%"), (False, "GUID_TIMEOUT is 3: set it to 0.5, or it coasts far")]
    drones = [StandIn(field.site, drone, INSTALLED, 0.0, **GROUNDED) for drone in (1, 2, 5)]
    drones.append(StandIn(field.site, 3, model(2), 0.0, **GROUNDED))
    drones.append(StandIn(field.site, 4, INSTALLED, 0.0, findings, fit=False, battery_pct=40, **GROUNDED))
    with field.serve() as server, on_air(field.site, drones):
        page.goto(server.page_url)
        assert cli.main(["swarm", "preflight", "--site", str(tmp_path / "site")]) == 1
        *printed, _ = capsys.readouterr().out.splitlines()
        assert [line[:16] for line in printed] == ["drone 3: FAIL: h", "drone 4: FAIL: b", "drone 4: warning"]
        expect(page.locator("#preflight div")).to_have_text(printed)
        health = page.locator("#drones td:last-child div:not(.good)")
        expect(health).to_have_text([line.split(": ", 2)[2] for line in printed])
        expect(page.locator("#attention, #verdict")).to_have_text(["drones 3, 4", "fails"])
        assert cli.main(["swarm", "status", "--site", str(tmp_path / "site"), "--json"]) == 0
        for told in json.loads(capsys.readouterr().out)["drones"]:
            row(page, told["id"]).to_contain_text(
                [told["state"], f"{told['battery_pct']}%", f"{told['progress_pct']}%"]
            )

        width = page.viewport_size["width"]
        assert page.evaluate("document.documentElement.scrollWidth") == width
        assert all(box["left"] >= 0 and box["right"] <= width for box in boxes(page, "#drones td div"))
        expect(page.locator(".drone text")).to_have_text(["1", "2", "3", "4", "5"])
        for first, second in itertools.combinations(boxes(page, ".drone circle"), 2):
            assert math.dist(centre(first), centre(second)) > (first["width"] + second["width"]) / 2
        for first, second in itertools.combinations(boxes(page, ".drone text"), 2):
            assert math.dist(centre(first), centre(second)) > 15


@pytest.mark.parametrize("page", [PHONE], indirect=True)
def test_a_wrong_key_is_explained_and_can_be_typed_again_on_a_phone(page, tmp_path):
    with Field(tmp_path).serve() as server:
        assert page.goto(server.page_url[:-1]).status == 401
        expect(page.get_by_role("alert")).to_contain_text("needs the site's key")
        assert page.evaluate("[innerWidth, getComputedStyle(document.forms[0]).fontSize]") == [390, "17px"]
        page.get_by_label("Key").fill(server.page_url.partition("=")[2] + " ")
        page.get_by_role("button").tap()
        expect(page.get_by_role("status")).to_have_text("Live")
        page.get_by_text("Open this page on a phone").tap()
        expect(page.get_by_text("set link.edge in site.toml")).to_be_visible()


def test_names_and_notes_stay_text(page, tmp_path):
    field = Field(tmp_path, site_of(grid_fleet(1, {MARKUP: PAPER_CLASSES["low_res"]})))
    drone = StandIn(field.site, 1, INSTALLED, 0.0, [(False, f"a {MARKUP}")], note=MARKUP)
    with field.serve() as server, on_air(field.site, [drone]), closing(EdgeClient(field.site, "drone")) as client:
        client.check_in(1, f"b {MARKUP}")
        page.goto(server.page_url)
        expect(page.locator("#drones td")).to_contain_text([MARKUP, f"{MARKUP}a {MARKUP}b {MARKUP}"])
        assert page.locator("#drones td div *, #preflight div *").count() == 0


@contextmanager
def tablet_on_a_cable(folder):
    """A program that runs Chromium in a second network namespace, joined to this one by a veth pair."""
    waiting = ["unshare", "--net", "sh", "-c", "echo ready && exec cat"]
    with subprocess.Popen(waiting, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as tablet:
        tablet.stdout.readline()
        inside = f"nsenter --target {tablet.pid} --net"
        for command in (
            f"ip link add name edge type veth peer name tablet netns {tablet.pid}",
            f"ip address add {EDGE_HOST}/24 dev edge",
            "ip link set edge up",
            f"{inside} ip address add {TABLET_HOST}/24 dev tablet",
            f"{inside} ip link set tablet up",
        ):
            subprocess.run(command.split(), check=True)
        (program := folder / "tablet").write_text(f'#!/bin/sh\nexec {inside} {CHROMIUM} "$@"\n')
        program.chmod(0o700)
        yield program


def open_from_a_tablet():
    """Follow the edge's own directions, trusting its certificate alone. Only to be called isolated."""
    folder = Path(tempfile.mkdtemp(dir=os.environ["HOME"]))
    field = Field(folder, site_of(grid_fleet(2)), EDGE_HOST)
    certificate = x509.load_pem_x509_certificate(field.site.keys.edge_certificate)
    public = certificate.public_key().public_bytes(
        serialization.Encoding.DER, serialization.PublicFormat.SubjectPublicKeyInfo
    )
    trust = f"--ignore-certificate-errors-spki-list={base64.b64encode(hashlib.sha256(public).digest()).decode()}"
    directions = tablet_directions(field.site)
    assert certificate.fingerprint(hashes.SHA256()).hex(" ").upper() in directions
    drones = [StandIn(field.site, drone, INSTALLED, 0.0) for drone in (1, 2)]
    with (
        tablet_on_a_cable(folder) as program,
        field.serve(),
        on_air(field.site, drones),
        chromium(EDGE_HOST, program, [trust]) as browser,
    ):
        page, (address,) = browser.new_page(**PHONE), re.findall(r"https://\S+", directions)
        protocol = page.goto(address).security_details()["protocol"]
        expect(page.locator("#heard")).to_have_text("2 of 2")
        seen = [protocol, page.get_by_role("status").inner_text(), page.locator("#attention").inner_text()]
        seen.append(page.goto(address[:-1]).status)
        with pytest.raises(Error, match=r"ERR_EMPTY_RESPONSE|ERR_CONNECTION_RESET"):
            page.goto(address.replace("https", "http"))
        return seen


def test_a_tablet_on_the_sites_network_opens_the_page_over_tls():
    cable = [*UNSHARE, "ip", "link", "add", "type", "veth"]
    if not (can_isolate() and shutil.which("nsenter") and subprocess.run(cable, capture_output=True).returncode == 0):
        pytest.skip("needs unshare, nsenter and ip, and leave to make network namespaces with veth pairs")
    assert call_isolated(open_from_a_tablet) == ["TLS 1.3", "Live", "none", 401]
