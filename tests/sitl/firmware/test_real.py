"""Flights on your own binaries: set HACASDM_ARDUCOPTER and HACASDM_PX4 to their paths."""

import os

import pytest

from hacasdm_runtime.agent.parameters import advised_values, stock_values
from hacasdm_runtime.errors import InputError
from hacasdm_sitl.harness import firmware


@pytest.fixture(params=["HACASDM_ARDUCOPTER", "HACASDM_PX4"])
def binary(request):
    return os.environ.get(request.param) or pytest.skip(f"{request.param} does not name a SITL binary")


def test_five_drones_cross_the_forest(hacasdm_fly, binary):
    outcome = hacasdm_fly(firmware=binary, seed=3)
    assert outcome.passed and outcome.aircraft.startswith("firmware: 5 ") and not outcome.warnings, outcome


@pytest.mark.parametrize("stock", [False, True])
def test_the_table_has_the_firmwares_names_and_defaults(hacasdm_fly, binary, stock):
    def compare(simulation, time_s):
        agent = simulation.drones[0].companion._agent
        table, read = agent.telemetry.firmware.parameters, agent.telemetry.parameters
        expected = stock_values(table) | advised_values(table, agent.site.fleet.vehicle(0), only_required=stock)
        expected["COM_LOW_BAT_ACT"] = 2  # PX4's simulator cannot be given the default, so the bridge asks for Land
        assert read.keys() == stock_values(table).keys()
        assert read == pytest.approx({name: expected[name] or 12.6 * ("VOLT" in name) for name in read})

    assert hacasdm_fly(firmware=binary, course="empty", drones=1, stock=stock, watch=compare).passed


def test_the_firmwares_own_failsafes_bar_a_start(hacasdm_fly, binary, monkeypatch):
    monkeypatch.setattr(firmware, "parameters_for", lambda *_: {})
    with pytest.raises(InputError, match=r"(GUID_TIMEOUT is 3|COM_OF_LOSS_T is 1): set it to 0\.5"):
        hacasdm_fly(firmware=binary, course="empty", drones=1)


@pytest.mark.parametrize(
    ("fault", "ending"),
    [
        ("accuracy", "landed: the position is not accurate enough"),
        ("lag", "landed: telemetry is late"),
        ("battery", "landed: low battery"),
        ("gps-jump", "landed: the position estimate jumped"),
        ("pilot", "released: the pilot or a failsafe changed the mode"),
    ],
)
def test_faults_act_through_its_sensors(hacasdm_fly, binary, fault, ending):
    outcome = hacasdm_fly(firmware=binary, course="empty", drones=3, faults=[f"{fault}:1@1"])  # two are a majority
    assert outcome.passed and outcome.endings == {1: ending, 2: "landed: arrived", 3: "landed: arrived"}, outcome


def test_a_vibrating_imu_stops_it(hacasdm_fly, binary):
    outcome = hacasdm_fly(firmware=binary, course="empty", drones=1, vibration_mps2=2.0)
    assert outcome.endings == {1: "landed: its estimate wanders; the IMU may be vibrating"}
