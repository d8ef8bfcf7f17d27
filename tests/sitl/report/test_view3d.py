"""The 3-D view, and the same world on the map, in Chromium. Places are checked by the colours on the screen."""

import io
import math
from dataclasses import replace
from urllib.parse import parse_qs, urlsplit

import numpy as np
import pytest
from flights import perfect_flight
from matplotlib.image import imread
from playwright.sync_api import expect

from hacasdm_sitl.report.page import write_report
from hacasdm_sitl.scoring.flight import Mapped
from hacasdm_sitl.scoring.metrics import score, summarise
from hacasdm_sitl.world.scene import Ground

# At 10 s the swarm's centre is 30 m north and 3 m up. From straight above, with north up, this is 21 m from it.
ABOVE = "#episode=1&t=10&zoom=0.35&view=3d&orbit=0_89_0_0_0"
TRUNK, LIMB, WALL, SCAN, EARLY, LATE = (24, -5), (36, -5), (36, 5), (30, 9), (24, 5), (30, -9)
ON_SCREEN = """point => {
  const { x, y } = new THREE.Vector3(...point).project(space.camera), { clientWidth, clientHeight } = byId("space");
  return [((1 + x) * clientWidth) / 2, ((1 - y) * clientHeight) / 2];
}"""


def patch(north, east, step_m):
    """A level square 2 m wide and 3 m up."""
    steps = np.arange(-1, 1, step_m)
    return np.array([(north + along, east + across, -3) for along in steps for across in steps], np.float32)


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    """Episode 1 has one of each thing, and drone 2's map. In 2 the ground rises by 1 m in 10 to the east."""
    mapped = Mapped(4.0, 1, patch(*EARLY, 0.1)), Mapped(12.0, 1, patch(*LATE, 0.1))
    flight = perfect_flight([(*TRUNK, 1.0)], mapped=mapped)
    limbs, blocks = np.array([(34, -5, -3, 38, -5, -3, 0.5)]), np.array([(*WALL, -2, 2.5, 0.5, 2, math.pi / 4)])
    things = replace(flight, course=replace(flight.course, limbs=limbs, blocks=blocks, points=patch(*SCAN, 0.03)))
    ground = Ground(-100, -100, 200, np.array([(10.0, -10.0)] * 2))
    flights = [things, replace(flight, course=replace(flight.course, ground=ground), mapped=())]
    path = tmp_path_factory.mktemp("report") / "report.html"
    write_report(path, flights, summarise([score(flight)]), {})
    return path.as_uri()


def open_space(page, address):
    page.goto(address)
    expect(page.locator("#space")).to_be_visible()


def settled(page):
    """The address, as soon as it would be written."""
    page.evaluate("draw(), writeAddress()")
    wanted = parse_qs(urlsplit(page.evaluate("location.href")).fragment)
    turn, tilt, *pan = map(float, wanted.get("orbit", ["nan_nan"])[0].split("_"))
    return {"turn": turn, "tilt": tilt, "pan": pan, "zoom": float(wanted.get("zoom", [0])[0])}


def seen(page, *places):
    """What the 3-D view shows at each of some places 3 m up."""
    page.evaluate("draw()")
    picture, found = imread(io.BytesIO(page.locator("#space").screenshot())), []
    for place in places:
        x, y = map(round, page.evaluate(ON_SCREEN, [*place, -3]))
        red, green, blue = np.median(picture[y - 2 : y + 3, x - 2 : x + 3, :3], axis=(0, 1))
        kinds = {"voxel": green > red + 0.2, "wood": red > green, "wall": blue > red, "ground": True}
        found.append(next(kind for kind, fits in kinds.items() if fits))
    return found


def test_the_world_is_where_the_course_has_it_and_is_not_mirrored(page, address):
    open_space(page, address + ABOVE)
    on_wall, off_wall = (WALL[0] + 1.4, WALL[1] + 1.4), (WALL[0] - 1.4, WALL[1] + 1.4)
    assert seen(page, TRUNK, LIMB, SCAN, on_wall, off_wall) == ["wood", "wood", "wood", "wall", "ground"]
    lead_left, lead_right, _, behind, _ = page.evaluate("onMap")
    assert lead_left[0] < behind[0] < lead_right[0] and lead_left[1] < behind[1]
    page.get_by_label("World").uncheck()
    assert seen(page, TRUNK, LIMB, SCAN, on_wall, EARLY) == ["ground"] * 4 + ["voxel"]


def test_the_voxels_follow_the_time_and_the_picked_drone(page, address):
    open_space(page, address + ABOVE)
    caption = expect(page.locator("#snapshot"))
    caption.to_have_text("Drone 2's map at 4.0 s: 400 occupied cells")
    assert seen(page, EARLY, LATE) == ["voxel", "ground"]
    page.locator("#time").fill("12")
    page.locator("#zoom").fill("0.25")
    caption.to_have_text("Drone 2's map at 12.0 s: 400 occupied cells")
    assert seen(page, EARLY, LATE) == ["ground", "voxel"]

    x, y = page.evaluate("onMap[4]")
    page.locator("#labels").click(position={"x": x, "y": y})
    expect(page.locator("#picked")).to_have_value("5")
    caption.to_have_text("Only the map of drone 2 was recorded")
    assert seen(page, LATE) == ["ground"]
    page.locator("#picked").select_option("2")
    page.locator("#time").fill("1")
    caption.to_have_text("Drone 2 has no map yet")


def test_a_mouse_and_keys_orbit_pan_and_zoom_and_the_address_keeps_the_camera(page, address):
    open_space(page, address + ABOVE)
    box = page.locator("#space").bounding_box()

    def drag(right, down, button="left"):
        page.mouse.move(box["x"] + 400, box["y"] + 200)
        page.mouse.down(button=button)
        page.mouse.move(box["x"] + 400 + right, box["y"] + 200 + down, steps=2)
        page.mouse.up(button=button)
        return settled(page)

    before = np.array(page.evaluate("onMap[3]"))
    assert drag(60, 30, "right")["turn"] == 0
    assert page.evaluate("onMap[3]") - before == pytest.approx([60, 30], abs=1)  # it stays under the pointer
    turned = drag(100, -100)
    assert (turned["turn"], turned["tilt"]) == (35, 54)
    expect(page.locator("#picked")).to_have_value("")
    page.mouse.wheel(0, -300)
    page.wait_for_function("() => view.zoom > 0.4")
    page.keyboard.press("ArrowLeft")
    assert settled(page)["turn"] == 28 and page.evaluate("scrollY") == 0

    places = page.evaluate("onMap")
    page.reload()
    expect(page.locator("#space")).to_be_visible()
    assert np.abs(np.subtract(page.evaluate("onMap"), places)).max() < 6
    page.get_by_role("button", name="Reset").click()
    assert settled(page)["pan"] == []
    page.locator("nav").get_by_text("2").click()
    page.wait_for_function("() => space.built.episode.number === '2'")
    page.get_by_role("button", name="Map", exact=True).click()
    expect(page.locator("#map")).to_be_visible()


@pytest.mark.parametrize("page", ["phone"], indirect=True)
def test_one_finger_orbits_and_two_pan_and_zoom(page, address):
    open_space(page, address + ABOVE)
    page.locator("#space").scroll_into_view_if_needed()
    top, screen = page.locator("#space").bounding_box()["y"], page.context.new_cdp_session(page)

    def swipe(start, end):
        for kind, fingers in (("touchStart", start), ("touchMove", end), ("touchEnd", [])):
            points = [{"id": number, "x": x, "y": top + y} for number, (x, y) in enumerate(fingers)]
            screen.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
        return settled(page)

    assert swipe([(150, 200)], [(250, 100)]) == {"turn": 35, "tilt": 54, "pan": [0, 0, 0], "zoom": 0.35}
    distance_m = page.evaluate("space.aim.distance")
    assert swipe([(150, 200), (230, 200)], [(110, 200), (270, 200)])["turn"] == 35
    assert page.evaluate("space.aim.distance") == pytest.approx(distance_m / 2)
    assert np.linalg.norm(swipe([(150, 200), (230, 200)], [(150, 280), (230, 280)])["pan"]) > 1
    assert page.evaluate("document.documentElement.scrollWidth") == page.viewport_size["width"]


def test_without_webgl_the_map_stays_and_shows_the_world(page, address):
    page.add_init_script("""const real = HTMLCanvasElement.prototype.getContext;
      HTMLCanvasElement.prototype.getContext = function (kind) {
        return kind === "2d" ? real.call(this, kind) : null;
      }""")
    page.goto(address + "#episode=1&t=0&view=3d")
    expect(page.locator("#no-space")).to_have_text("There is no 3-D view: this browser has no WebGL 2.")
    expect(page.locator("#key li:visible")).to_contain_text(["Trunk", "Branch", "Wall", "Scan"])
    page.wait_for_function("() => view.episode.slice.centres")
    inked = """([north, east]) => {
      const [[x, y], [, below]] = onMap, scale = (below - y) / 2;  // drones 1 and 2 are 1.2 m north, and 2 m apart
      const pen = byId("map").getContext("2d");
      return pen.getImageData(x + (north - 1.2) * scale, y + (east + 1) * scale, 1, 1).data[3] > 99;
    }"""
    places = LIMB, SCAN, (WALL[0] + 1.4, WALL[1] + 1.4), (WALL[0] - 1.4, WALL[1] + 1.4), EARLY
    assert [page.evaluate(inked, place) for place in places] == [True, True, True, False, False]
    page.locator("#time").fill("3")
    expect(page.locator("#clock")).to_have_text("3.0 s")


def test_sloping_ground_has_contours_on_the_map_and_carries_the_trunks(page, address):
    page.goto(address + "#episode=2&t=10")
    expect(page.locator("#key li:visible").last).to_have_text("Ground, every 0.5 m up")
    east_m = np.array(page.evaluate("view.episode.ground.contours.lines"))[..., 1]
    assert np.abs(east_m - 5 * np.round(east_m / 5)).max() < 0.1 and np.ptp(east_m) == pytest.approx(30, abs=0.2)
    page.get_by_role("button", name="3-D").click()
    expect(page.locator("#space")).to_be_visible()
    downward = """([north, east]) => new THREE.Raycaster(vector([north, east, -50]), vector([0, 0, 1]))
      .intersectObjects(space.built.scene.children).find(hit => hit.object.isMesh).point.z"""
    assert page.evaluate(downward, (10.3, 12)) == pytest.approx(-1.2, abs=0.01)
    assert page.evaluate(downward, (TRUNK[0] + 0.1, TRUNK[1] + 0.2)) == pytest.approx(0.5 - 3.2 - 3.5, abs=0.01)
