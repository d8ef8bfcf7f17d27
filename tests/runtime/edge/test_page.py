"""The live page, in Chromium."""

import re
import shutil
from contextlib import closing

import pytest
from edge_rig import INSTALLED, Field, model
from playwright.sync_api import expect, sync_playwright
from swarm_stand_in import StandIn, grid_fleet, on_air, site_of

from hacasdm_runtime.config.fleet import PAPER_CLASSES
from hacasdm_runtime.link.packets import Phase
from hacasdm_runtime.model.bundle import load_bundle
from hacasdm_runtime.updates.client import EdgeClient

MARKUP = "<img src=x onerror=alert(1)></td><script>alert(2)</script>"
PIXELS = """([red, green, blue]) => {
  const map = document.getElementById("map"), { data } = map.getContext("2d").getImageData(0, 0, map.width, map.height);
  const rows = [];
  for (let at = 0; at < data.length; at += 4)
    if (data[at] === red && data[at + 1] === green && data[at + 2] === blue) rows.push(at / 4 / map.width);
  return rows.reduce((sum, row) => sum + row, 0) / rows.length;
}"""
HEALTHY = [0x1C, 0x7C, 0x4A]


@pytest.fixture
def page():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium on the PATH")
    expect.set_options(timeout=60_000)
    with sync_playwright() as driver:
        offline = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        with driver.chromium.launch(executable_path=chromium, args=[offline, "--no-proxy-server"]) as browser:
            yield browser.new_page()


def test_the_page_follows_the_swarm_and_says_when_it_has_lost_the_edge(page, tmp_path):
    field, shipped = Field(tmp_path, site_of(grid_fleet(4))), load_bundle()
    field.publish(model(2), 2)
    drones = [
        StandIn(field.site, 1, shipped, 0.0, progress_pct=10),
        StandIn(field.site, 2, shipped, 0.0, phase=Phase.WAITING, fit=False),
        StandIn(field.site, 3, INSTALLED, 0.0, phase=Phase.HOLDING, note="no peer hears it", battery_pct=-1),
    ]
    problems, addresses = [], set()
    page.on("pageerror", problems.append)
    page.on("console", lambda message: message.type == "error" and problems.append(message.text))
    page.on("request", lambda request: addresses.add(request.url.partition("?")[0].removeprefix(field.url)))

    def row(drone_id):
        return expect(page.locator(f"#drones tr:nth-child({drone_id}) td"))

    with on_air(field.site, drones):
        with field.serve(shipped) as server:
            page.goto(server.page_url)
            skill, version = re.compile("^[0-5]$"), str(shipped.manifest.model_version)
            row(1).to_have_text(["1", "high_res", "flying", "80%", "10%", "3.0 m", "4", skill, version, "good"])
            row(2).to_contain_text(["waiting", f"{version} → 2 canary", "holds another model than it is assigned"])
            row(3).to_contain_text(["holding", "?", "own", "no peer hears it"])
            row(4).to_contain_text(["not heard"])
            headlines = ["3 of 4", "3", "as installed; canary model 2", "0 (0.0 MiB)"]
            expect(page.locator("#headlines dd")).to_have_text(headlines)
            start = page.evaluate(PIXELS, HEALTHY)
            drones[0].status = drones[0].status._replace(position=(45.0, 0.0, -7.5))
            row(1).to_contain_text(["7.5 m"])
            assert page.evaluate(PIXELS, HEALTHY) < start - 100  # north is up
            assert (problems, addresses) == ([], {"/", "/v1/site", "/v1/swarm"})
        expect(page.get_by_role("status")).to_contain_text("No contact with the edge")
        with field.serve(shipped):
            expect(page.get_by_role("status")).to_have_text("Live")
            assert page.goto(field.url).status == 401


def test_names_and_notes_stay_text(page, tmp_path):
    field = Field(tmp_path, site_of(grid_fleet(1, {MARKUP: PAPER_CLASSES["low_res"]})))
    drone = StandIn(field.site, 1, INSTALLED, 0.0, note=MARKUP)
    with field.serve() as server, on_air(field.site, [drone]), closing(EdgeClient(field.site, "drone")) as client:
        client.check_in(1, MARKUP)
        page.goto(server.page_url)
        expect(page.locator("#drones td")).to_contain_text([MARKUP, f"{MARKUP}; {MARKUP}"])
        assert page.locator("#drones td *").count() == 0
