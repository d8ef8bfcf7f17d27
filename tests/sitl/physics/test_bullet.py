import math
from contextlib import closing

import numpy as np
import pytest
from ground_station import connect, hovering
from msgspec.structs import replace

from hacasdm_runtime.config.fleet import PAPER_CLASSES
from hacasdm_sitl.physics.airframe import make_airframes
from hacasdm_sitl.physics.bullet import BulletWorld
from hacasdm_sitl.physics.tuning import advised_settings, tune_arducopter
from hacasdm_sitl.world.scene import BLOCKS, LIMBS, POINTS, TRUNKS, Ground, pack_scene

SMALL = PAPER_CLASSES["low_res"]


def airborne(vehicles, pads, trees=(), **solids):
    airframes = make_airframes(vehicles)
    world = BulletWorld(airframes, np.array(pads, float), 0.0, pack_scene(trees, **solids), 10.0)
    for craft, vehicle in zip(airframes, vehicles, strict=True):
        tune_arducopter(craft["level"], craft["vertical"], advised_settings("ardupilot", vehicle))
    fly(world, 0.05)
    airframes["powered"] = airframes["stabilised"] = True
    for climb_mps in (1.0, 0.0):
        airframes["vertical"]["asked_velocity"] = -climb_mps
        fly(world, 3.0)
    return closing(world)


def fly(world, seconds):
    for _ in range(round(seconds / 0.05)):
        world.advance(0.05, (0.0, 0.0))


@pytest.mark.parametrize(("mass_kg", "radius_m"), [(0.03, 0.05), (0.4, 0.1), (1.5, 0.3), (25.0, 1.0)])
def test_a_quadrotor_of_any_size_hovers_on_its_own_weight(mass_kg, radius_m):
    with airborne([replace(SMALL, mass_kg=mass_kg, radius_m=radius_m)], [(0, 0)]) as world:
        (craft,) = world.airframes
        assert craft["thrusts"] == pytest.approx([mass_kg * 9.80665 / 4] * 4, rel=0.01)
        assert craft["position"] == pytest.approx([0, 0, -3 - radius_m / 4], abs=0.05)


def test_without_power_it_falls_freely():
    with airborne([SMALL], [(0, 0)]) as world:
        world.airframes["powered"] = False
        fly(world, 0.2)
        before = world.airframes["velocity"][0, 2]
        fly(world, 0.3)
        assert world.airframes["velocity"][0, 2] - before == pytest.approx(0.3 * 9.80665, rel=0.001)


def test_a_trunk_stops_it_and_a_near_miss_does_not():
    with airborne([SMALL] * 2, [(0, 0), (0, 5)], [(50, 50, 1), (5, 0, 0.5), (5, 5.62, 0.5)]) as world:
        world.airframes["level"]["asked_velocity"] = 4
        fly(world, 2.2)
        assert (world.solid_contacts, world.drone_contacts) == ({(0, TRUNKS, 1)}, set())
        assert world.airframes["position"][0, 0] < 4.6 < 5.5 < world.airframes["position"][1, 0]


@pytest.mark.parametrize(
    ("layer", "solids"),
    [  # each is askew, so that its mirror image would be met by the second drone and not the first
        (LIMBS, {"limbs": [(4, -1, -2.5, 10, 5, -5.5, 0.3)]}),
        (BLOCKS, {"blocks": [(12, 2, -3, 10, 0.1, 1, math.atan2(2, 7))]}),
        (POINTS, {"points": np.mgrid[5:6, -0.5:0.5:0.04, -3.5:-2.5:0.04].reshape(3, -1).T}),
    ],
)
def test_limbs_walls_and_scans_are_solid(layer, solids):
    with airborne([SMALL] * 2, [(0, 0), (0, 4)], **solids) as world:
        world.airframes["level"]["asked_velocity"] = 4
        fly(world, 2.4)
        assert world.solid_contacts == {(0, layer, 0)}
        assert abs(world.airframes["position"][0, :2] - world.airframes["position"][1, :2] + (0, 4)).max() > 0.5


@pytest.mark.parametrize("pad", [(0.0, 0.0), (3.3, -5.1), (-9.0, 13.2)])
@pytest.mark.parametrize("steepness", [0.0, 1.0])
def test_it_rests_on_uneven_ground(pad, steepness):
    north, east = np.mgrid[-20:21, -20:21]
    ground = Ground(-20.0, -20.0, 1.0, steepness * (0.1 * north - 0.25 * east))
    with closing(BulletWorld(make_airframes([SMALL]), np.array([pad]), 0.0, pack_scene(ground=ground), 10.0)) as world:
        fly(world, 2.0)
        (craft,) = world.airframes
        assert craft["position"] == pytest.approx([*pad, steepness * (0.1 * pad[0] - 0.25 * pad[1]) - 0.025], abs=0.03)
        assert np.abs(craft["velocity"]).max() < 0.005 and not world.solid_contacts


def test_two_drones_collide():
    with airborne([SMALL] * 2, [(0, 0), (6, 0)]) as world:
        world.airframes["level"]["asked_velocity"] = 2, -2
        fly(world, 2.2)
        assert world.drone_contacts == {(0, 1)}


@pytest.mark.parametrize("kind", ["ardupilot", "px4"])
def test_it_leans_into_the_wind_by_its_drag(kind):
    station = hovering(kind, stock=False)
    station.run(20, station.steer, wind=(0.0, 4.0))
    assert station.speed < 0.02
    assert station.ask("ATTITUDE").roll == pytest.approx(-math.atan(0.45 * 4 / 9.80665), abs=0.005)


def test_wind_does_not_move_it_on_the_ground():
    station = connect("ardupilot", "low_res")
    station.run(10, wind=(8.0, 0.0))
    assert station.position == pytest.approx([0, 0, -0.025], abs=0.01)


def test_an_accelerometer_feels_gravity_at_rest_and_nothing_in_free_fall():
    with airborne([SMALL], [(0, 0)]) as world:
        assert world.airframes["specific_force"][0] == pytest.approx([0, 0, -9.80665], abs=0.02)
        world.airframes["powered"] = False
        fly(world, 0.4)
        assert world.airframes["specific_force"][0] == pytest.approx([0, 0, 0], abs=0.02)
