"""`replay --out`: the report of a swarm's logs."""

import json
import shutil
import subprocess
import sys

import pytest
from playwright.sync_api import expect, sync_playwright
from rig import Rig, straight_site
from small_logs import DATE_S, dataflash_log, save, telemetry_log, ulog

from hacasdm_runtime import cli
from hacasdm_runtime.errors import InputError
from hacasdm_runtime.link.packets import Phase
from hacasdm_sitl.commands.replay import replay

MARKUP = "</script><img src=x onerror=alert(1)>"


def run(capsys, *arguments):
    assert cli.run_command(replay, "replay", [*map(str, arguments), "--json"]) == 0
    return json.loads(capsys.readouterr().out)


@pytest.fixture(scope="module")
def flown(tmp_path_factory):
    """The logs of three drones that fly 20 m and land."""
    rig = Rig(straight_site(3, length_m=20), "mixed").start()
    rig.until_all(Phase.LANDED)
    rig.run(1)
    folder = tmp_path_factory.mktemp("flown")
    return folder, save(folder, **{f"{drone.id}_tlog": drone.log.getvalue() for drone in rig.drones}), rig


def test_a_swarms_own_logs_give_its_figures_and_no_verdict(flown, tmp_path, capsys):
    folder, _, rig = flown
    result = run(capsys, folder, "--out", tmp_path)
    flight = result["flight"]
    assert [log["drone_id"] for log in result["logs"]] == [1, 2, 3]
    assert (flight["drones"], flight["reported_arrivals"], flight["fence_crossings"]) == (3, 3, 0)
    assert flight["min_separation_m"] == pytest.approx(rig.closest_m, abs=0.1)
    assert flight["max_height_m"] == pytest.approx(3, abs=0.3)
    assert 0 < flight["formation_error_m"] < 0.3 and flight["cross_track_m"] < 0.1
    assert sorted(path.name for path in tmp_path.iterdir()) == ["events.csv", "flight.csv", "report.html"]
    assert not {"team_success", "collisions_per_episode", "min_clearance_m"} & set(flight)


def test_a_missing_log_is_named_and_another_sites_is_refused(flown, tmp_path, capsys):
    _, paths, _ = flown
    flight = run(capsys, paths[1], "--out", tmp_path)["flight"]
    assert "also has drone 1, 3, which no log shows" in flight["notes"][0]
    assert (flight["min_separation_m"], flight["formation_error_m"]) == (None, None)
    other = Rig(straight_site(3, length_m=21))
    other.run(2)
    with pytest.raises(InputError, match="flown on different sites"):
        run(capsys, paths[1], *save(tmp_path, other_tlog=other.drones[0].log.getvalue()), "--out", tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_drone_that_is_pushed_across_the_fence_is_counted(tmp_path, capsys):
    rig = Rig(straight_site(1, length_m=60, half_width_m=4)).cruise()
    rig.drones[0].position[1] += 6
    rig.run(2)
    flight = run(capsys, *save(tmp_path, a_tlog=rig.drones[0].log.getvalue()), "--out", tmp_path)["flight"]
    assert (flight["fence_crossings"], flight["reported_arrivals"]) == (1, 0)
    assert "a.tlog ends while drone 1 is armed" in flight["notes"][0]
    assert "crossed the fence, by its own estimate" in (tmp_path / "report.html").read_text()


def test_onboard_logs_give_only_what_needs_no_site(tmp_path, capsys):
    save(tmp_path, a_BIN=dataflash_log(1), b_ulg=ulog(2, 1.5), c_tlog=telemetry_log(3, 9.0, gnss=False))
    flight = run(capsys, tmp_path, "--out", tmp_path / "out")["flight"]
    known = [flight[key] for key in ("flight_time_s", "min_separation_m", "max_height_m")]
    assert (known, flight["start_utc"]) == (pytest.approx([10, 1.5, 3], abs=0.11), "2023-11-14T22:13:22.000Z")
    assert {flight[key] for key in ("reported_arrivals", "formation_error_m", "cross_track_m", "fence_crossings")} == {
        None
    }
    assert "only by the date on the computer" in flight["notes"][0]


@pytest.mark.parametrize("name", ["arducopter-2015", "arducopter-guided", "px4-1.16-offboard"])
def test_real_logs(samples, tmp_path, capsys, name):
    result = run(capsys, samples / "flights" / f"{name}.tlog", "--out", tmp_path)
    armed = [event["time_s"] for event in result["events"] if event["text"] in ("armed", "disarmed")]
    assert result["flight"]["flight_time_s"] == pytest.approx(armed[-1] - armed[0], abs=0.21)
    assert result["flight"]["reported_arrivals"] == (1 if "px4" in name else None)


def test_without_out_it_needs_no_extra(tmp_path):
    code = (
        "import sys, pathlib; sys.modules.update(jinja2=None, pyulog=None, pybullet=None, aiohttp=None);"
        "from hacasdm_sitl.commands.replay import replay; replay((pathlib.Path(sys.argv[1]),))"
    )
    printed = subprocess.check_output([sys.executable, "-c", code, *save(tmp_path, a_BIN=dataflash_log())], text=True)
    assert "     2.0 s  armed\n" in printed


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on the PATH")
def test_the_page_in_a_browser_at_desktop_and_phone_sizes(flown, tmp_path, capsys):
    run(capsys, flown[0], "--out", tmp_path / "own")
    gap = telemetry_log(1, lost=range(61, 100), agent_says=MARKUP)
    run(capsys, *save(tmp_path, a_tlog=gap, b_ulg=ulog(2, 2.0, DATE_S + 1)), "--out", tmp_path / "mixed")
    flags, problems = ["--host-resolver-rules=MAP * ~NOTFOUND", "--no-proxy-server"], []
    with (
        sync_playwright() as driver,
        driver.chromium.launch(executable_path=shutil.which("chromium"), args=flags) as browser,
    ):
        for width in (1280, 390):
            page = browser.new_page(viewport={"width": width, "height": 800})
            page.on("pageerror", problems.append)
            page.goto((tmp_path / "own" / "report.html").as_uri())
            page.locator("#events button", has_text="landing: arrived").last.click()
            expect(page.locator("#drones td:nth-child(2)")).to_have_text(["landing: arrived"] * 3)
            expect(page.locator(".plots canvas")).to_have_count(3)
            assert page.evaluate("document.documentElement.scrollWidth") == width

            page.goto((tmp_path / "mixed" / "report.html").as_uri())
            expect(page.locator("#clock")).to_have_text("7.0 s")  # the failsafe, which is the first trouble
            doing = ["no position in its log; drawn at the nearest one that it has", "mode Return"]
            expect(page.locator("#drones td:nth-child(2)")).to_have_text(doing)
            expect(page.locator("#events")).to_contain_text(MARKUP)
            shown = page.inner_text("body").lower()
            assert [
                word for word in ("success", "passed", "clearance", "trunk", "shield", "skill") if word in shown
            ] == []
    assert problems == []
