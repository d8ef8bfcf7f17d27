import pytest
from mavsdk import ComponentType, Configuration, Mavsdk
from mavsdk.plugins.action import Action
from mavsdk.plugins.offboard import Offboard, VelocityNedYaw
from mavsdk.plugins.telemetry import LandedState, Telemetry
from rig import eventually, free_port

from hacasdm_runtime import cli


@pytest.mark.parametrize("autopilot", ["ardupilot", "px4"])
def test_mavsdk_arms_takes_off_flies_offboard_and_lands(start_vehicle, autopilot):
    port = free_port()
    start_vehicle("--autopilot", autopilot, "--link", f"udpout:127.0.0.1:{port}", "--home", "47.5,8.5,400")
    with Mavsdk(Configuration.create_with_component_type(ComponentType.GROUND_STATION)) as sdk:
        sdk.add_any_connection(f"udpin://127.0.0.1:{port}")
        system = sdk.first_autopilot(30.0)
        action, offboard, telemetry = Action(system), Offboard(system), Telemetry(system)
        for stream in ("health", "position", "in_air", "attitude_euler"):  # ArduCopter sends none unasked
            getattr(telemetry, f"set_rate_{stream}")(10.0)
        eventually(telemetry.health_all_ok)
        action.set_takeoff_altitude(1.5)
        action.arm()
        action.takeoff()
        eventually(lambda: telemetry.landed_state() == LandedState.IN_AIR)
        assert telemetry.position().absolute_altitude_m == pytest.approx(401.5, abs=0.3)

        offboard.set_velocity_ned(VelocityNedYaw(3.0, 0.0, 0.0, 90.0))
        offboard.start()
        eventually(lambda: telemetry.position().latitude_deg > 47.5 + 4 / 111_200)
        eventually(lambda: abs(telemetry.attitude_euler().yaw_deg - 90) < 10)
        assert telemetry.position().longitude_deg == pytest.approx(8.5, abs=0.3 / 75_000)
        offboard.stop()

        action.land()
        eventually(lambda: not telemetry.armed())
        assert not telemetry.in_air() and telemetry.position().relative_altitude_m == pytest.approx(0, abs=0.05)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--link", "14550"], "14550: not a link"),
        (["--home", "47.5,8.5"], "write LATITUDE,LONGITUDE,ALTITUDE"),
        (["--home", "nan,8.5,0"], "latitude must be within"),
        (["--id", "0"], "--id must be 1 to 255"),
    ],
)
def test_bad_flags_are_refused(flags, cause, capsys):
    assert cli.main(["vehicle", *flags]) == 2
    assert cause in capsys.readouterr().err
