"""The limits that follow from an autopilot's parameters, and the files and the manual that advise them."""

import math
from pathlib import Path

import pytest
from pymavlink.mavparm import MAVParmDict
from rig import Rig, straight_site

from hacasdm_runtime import cli
from hacasdm_runtime.agent.firmware import KINDS
from hacasdm_runtime.agent.limits import (
    DIRECT_RESPONSES,
    EASED_RESPONSES,
    class_limits,
    expected_response,
    followable,
    shaped_jerk,
)
from hacasdm_runtime.agent.parameters import advised_values, quantities, stock_values
from hacasdm_runtime.config.fleet import PAPER_CLASSES
from hacasdm_runtime.config.site_writer import save_site
from hacasdm_sitl.autopilot.parameters import ARDUCOPTER_DEFAULTS, PX4_DEFAULTS

BOTH = pytest.mark.parametrize("kind", ["ardupilot", "px4"])


def read(kind, **changes):
    return quantities(KINDS[kind].parameters, stock_values(KINDS[kind].parameters) | changes)


@pytest.mark.parametrize(
    ("changes", "jerk_mps3"),
    [
        ({"WPNAV_ACCEL": 300}, 11.9),  # half the root of 3 × 9.81 × 19.2
        ({"WPNAV_ACCEL": 400}, 13.7),
        ({"WPNAV_ACCEL": 400, "ATC_ACCEL_P_MAX": 27500}, 6.9),
        ({"WPNAV_ACCEL": 400, "ATC_RATE_R_MAX": 45}, 7.7),  # 9.81 × 0.785
        ({"ATC_ACCEL_R_MAX": 0, "ATC_ACCEL_P_MAX": 0}, 20),
    ],
)
def test_arducopter_caps_its_jerk_whatever_it_is_set_to(changes, jerk_mps3):
    assert shaped_jerk(read("ardupilot", PSC_JERK_XY=20, **changes)) == pytest.approx(jerk_mps3, abs=0.05)


@pytest.mark.parametrize(
    ("kind", "changes", "accel_mps2", "jerk_mps3"),
    [
        ("ardupilot", {}, 2.5, 5),
        ("ardupilot", {"WPNAV_ACCEL": 400, "PSC_JERK_XY": 20}, 4, 10),
        ("ardupilot", {"WPNAV_ACCEL": 400, "PSC_JERK_XY": 20, "ATC_INPUT_TC": 0.3}, 4, 5),
        ("ardupilot", {"WPNAV_ACCEL": 400, "ANGLE_MAX": 1500}, 0.75 * 9.81 * math.tan(math.radians(15)), 5),
        ("px4", {}, 4, 19.5),
        ("px4", {"MC_PITCH_P": 3, "MPC_TILTMAX_AIR": 20}, 2.68, 9),
    ],
)
def test_what_can_be_followed(kind, changes, accel_mps2, jerk_mps3):
    limits = followable(class_limits(PAPER_CLASSES["low_res"]), read(kind, **changes))
    assert (limits.accel_mps2, limits.jerk_mps3) == pytest.approx((accel_mps2, jerk_mps3), abs=0.01)


@pytest.mark.parametrize(("kind", "fits"), [("ardupilot", EASED_RESPONSES), ("px4", DIRECT_RESPONSES)])
def test_the_advised_gains_and_the_defaults_are_those_that_the_path_was_fitted_to(kind, fits):
    advised = advised_values(KINDS[kind].parameters, PAPER_CLASSES["low_res"])
    for settings, (stiffness, fit) in zip((read(kind, **advised), read(kind)), fits.items(), strict=True):
        assert settings["position_gain"] * settings["velocity_gain"] + settings["integral_gain"] == pytest.approx(
            stiffness
        )
        assert expected_response(settings) == pytest.approx(fit)


@pytest.fixture
def params(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_site(straight_site(2), tmp_path / "site")
    return lambda *flags: cli.main(["params", "--site", "site", "--id", "2", *flags])


@BOTH
def test_a_drone_that_has_loaded_its_file_has_no_findings(params, kind):
    assert params("--autopilot", kind, "--out", "advised.param") == 0
    loaded, rig = MAVParmDict(), Rig(straight_site(2), kind)
    assert loaded.load("advised.param", use_excludes=False)  # MAVProxy's reader
    pilot = rig.drones[1].pilot
    pilot.parameters.update(PX4_DEFAULTS if kind == "px4" else ARDUCOPTER_DEFAULTS | {"MOT_BAT_VOLT_MAX": 12.6})
    pilot.parameters.update({name: type(old)(loaded.get(name, old)) for name, old in pilot.parameters.items()})
    rig.run(6)
    assert rig.findings() == [] and loaded["MAV_SYS_ID" if kind == "px4" else "SYSID_THISMAV"] == 2


def test_each_ground_station_gets_its_own_format(params):
    assert params("--autopilot", "px4") == params("--autopilot", "ardupilot") == 0
    assert {"2\t1\tCOM_OF_LOSS_T\t0.5\t9", "2\t1\tCOM_RCL_EXCEPT\t6\t6"} < set(
        Path("drone2.params").read_text().split("\n")
    )
    assert {"WPNAV_ACCEL,400", "WP_ACC,4", "ATC_SLEW_YAW,20000"} < set(Path("drone2.param").read_text().split("\n"))


def test_it_guesses_no_autopilot_and_overwrites_no_backup(params, capsys):
    Path("backup.param").write_text("WPNAV_ACCEL,250\n")
    for flags, cause in [
        ([], "names no autopilot"),
        (["--out", "backup.param"], "exists"),
        (["--out", "a.txt"], ".params"),
    ]:
        assert params(*flags, *["--autopilot", "ardupilot"] * bool(flags)) == 2
        assert cause in capsys.readouterr().err
    assert Path("backup.param").read_text() == "WPNAV_ACCEL,250\n"
    assert params("--autopilot", "px4") == params("--autopilot", "px4") == 0


def manual_rows(kind):
    for parameter in KINDS[kind].parameters:
        if advice := parameter.advice:
            names = ", ".join(f"`{name}`" for name in parameter.units)
            yield f"| {names} | {advice.words} | {advice.risk.capitalize()} | {'Yes' if advice.required else 'No'} |"


@BOTH
def test_the_manual_has_the_same_table(kind):
    manual = (Path(__file__).parents[3] / "docs" / "deployment.md").read_text()
    assert "\n".join(manual_rows(kind)) in manual
    assert all(f"`{parameter.name}`" in manual for parameter in KINDS[kind].parameters)
