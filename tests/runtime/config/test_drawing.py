"""`check`'s map, in Chromium."""

import itertools
import shutil

import numpy as np
import pytest
from playwright.sync_api import sync_playwright

from hacasdm_runtime.cli import main
from hacasdm_runtime.config.fleet import PAPER_CLASSES, Drone, Fleet, paper_fleet
from hacasdm_runtime.config.site_writer import init_site
from hacasdm_runtime.config.svg import View

SCREENS = {
    "desktop": {"viewport": {"width": 1280, "height": 800}},
    "phone": {"viewport": {"width": 390, "height": 844}, "screen": {"width": 390, "height": 844}, "is_mobile": True},
}
FLEETS = {
    "one": paper_fleet(1),
    "twenty": paper_fleet(20),
    "a line of forty": Fleet(
        {"low_res": PAPER_CLASSES["low_res"]}, tuple(Drone(200 + k, "low_res", (0, k - 19.5)) for k in range(40))
    ),
}
BOXES = """selector => [...document.querySelectorAll(selector)].map(shape => {
  const box = shape.getBoundingClientRect(), zoom = visualViewport.scale;
  return [shape.textContent, ...[box.left, box.top, box.right, box.bottom].map(edge => edge * zoom)];
})"""


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium on the PATH")
    flags = ["--host-resolver-rules=MAP * ~NOTFOUND", "--no-proxy-server"]
    with sync_playwright() as driver, driver.chromium.launch(executable_path=chromium, args=flags) as opened:
        yield opened


@pytest.fixture(params=SCREENS)
def page(browser, request):
    with browser.new_page(**SCREENS[request.param]) as opened:
        yield opened


def show(page, folder, *arguments):
    assert main(["check", *map(str, arguments), "--out", str(folder), "--json"]) == 0
    page.goto((folder / "map.svg").as_uri())


def overlap(one, other):
    return one[1] < other[3] and other[1] < one[3] and one[2] < other[4] and other[2] < one[4]


@pytest.mark.parametrize("fleet", FLEETS)
def test_every_id_can_be_read_on_a_long_route(page, tmp_path, write, fleet):
    mission = write("QGC WPL 110\n0 1 0 16 0 0 0 0 47 8 500 1\n1 0 3 16 0 0 0 0 47.02 8.02 10 1")
    init_site(site := tmp_path / ("a site with a very long name " * 4), FLEETS[fleet], mission=mission)
    for path, times in ((site, 2), (site / "fleet.toml", 1)):
        show(page, tmp_path, path)
        ids, texts = page.evaluate(BOXES, ".id"), page.evaluate(BOXES, "text")
        assert sorted(int(box[0]) for box in ids) == sorted([drone.id for drone in FLEETS[fleet].drones] * times)
        assert not [pair for pair in itertools.combinations(texts, 2) if overlap(*pair)]
        for _, left, top, right, bottom in texts:
            assert 0 <= left < right <= page.viewport_size["width"]
            assert bottom - top >= 11


def test_a_blocked_place_is_ringed_with_its_trunk_and_its_id_and_a_name_stays_text(page, tmp_path, write):
    init_site(site := tmp_path / "<script>&\x01", paper_fleet())
    show(page, tmp_path, site, "--trees", write("x,y,dbh_cm\n2.3,59.2,20\n-9,30,30"))
    (ring,) = page.evaluate(BOXES, "svg svg .blocked")
    assert [box[0] for box in page.evaluate(BOXES, ".id") if overlap(box, ring)] == ["5"]
    (trunk,) = page.evaluate(BOXES, "svg svg .tree")
    assert (trunk[1] - ring[1]) / (ring[3] - ring[1]) == pytest.approx((0.6 + 0.2) / 1.2, abs=0.05)
    assert len(page.evaluate(BOXES, ".clear")) == 9
    assert (page.evaluate(BOXES, ".title")[0][0], page.evaluate(BOXES, "script")) == ("<script>&?", [])


def test_a_clouds_squares_lie_where_their_points_do(page):
    view = View(np.array([-2.0, -2.0]), np.array([8.0, 8.0]), 30.0, 0.0)
    squares = view.squares("", np.array([(-1, 4), (2, 0), (2, 1), (2, 3), (99, 0)]), 0.5)
    page.set_content(f"<svg>{squares}</svg>")
    centres = np.array([(-0.25, 2.25), (1.25, 0.25), (1.25, 0.75), (1.25, 1.25), (1.25, 1.75), (0.25, 2.25)])
    filled = """points => {
      const path = document.querySelector("path"), inverse = path.getCTM().inverse();
      return points.map(([x, y]) => path.isPointInFill(new DOMPoint(x, y).matrixTransform(inverse)));
    }"""
    assert page.evaluate(filled, view.pixels(centres).tolist()) == [True, True, True, False, True, False]
