"""Preflight names each fault, and orders get through a bad radio."""

from dataclasses import replace

import pytest
from edge_rig import model
from msgspec import structs
from rig import KEYS, Drone, Rig, constant_bundle, straight_site

from hacasdm_runtime.agent.parameters import ARDUCOPTER_PARAMETERS
from hacasdm_runtime.config.fleet import PAPER_CLASSES, paper_fleet
from hacasdm_runtime.config.frame import Frame
from hacasdm_runtime.config.keys import generate_keys
from hacasdm_runtime.errors import InputError
from hacasdm_runtime.link.orders import Order
from hacasdm_runtime.link.packets import Phase
from hacasdm_runtime.operator.core import Operator
from hacasdm_runtime.updates.assignment import Assignment, Release
from hacasdm_sitl.autopilot.parameters import ARDUCOPTER_DEFAULTS, PX4_DEFAULTS


def findings(rig, blocking):
    rig.run(5)
    return [(finding.drone_id, finding.text) for finding in rig.findings() if finding.blocking == blocking]


@pytest.mark.parametrize("kind", ["ardupilot", "px4"])
def test_a_sound_swarm_has_no_findings(kind):
    rig = Rig(straight_site(5), kind)
    assert findings(rig, True) == rig.findings() == []


def with_site(**changes):
    return lambda drone: drone.restart(site=replace(drone.rig.site, **changes))


def renumber(drone):
    drone.port._encoder.system = 9


HEAVIER = {name: structs.replace(vehicle, mass_kg=1.0) for name, vehicle in paper_fleet(3).classes.items()}
CROWDED = structs.replace(
    paper_fleet(3),
    classes=dict.fromkeys(PAPER_CLASSES, PAPER_CLASSES["high_res"]),
    drones=tuple(structs.replace(drone, slot_m=(0.0, drone.id - 2.0)) for drone in paper_fleet(3).drones),
)
FAULTS = {
    "battery at 40%, below 50%": lambda drone: setattr(drone.pilot, "charge", 0.4),
    "good to 1.20 m": lambda drone: setattr(drone.pilot.estimator.gnss, "accuracy_m", 1.2),
    "no scan from the camera": lambda drone: setattr(drone, "camera", None),
    "no heartbeat from the autopilot": lambda drone: setattr(drone, "to_agent", lambda _: b""),
    "the estimator has no position": lambda drone: setattr(drone.pilot.estimator, "unaided_s", 9.0),
    "12 m from its start slot": lambda drone: drone.pilot.jump((12, 0, 0)),
    "stands at 590.0 m above sea level": lambda drone: drone.pilot.jump((0, 0, -6)),
    "the route is 0.2 m over its pad": lambda drone: drone.pilot.jump((0, 0, -2.8)),
    "outside the fence": lambda drone: drone.pilot.jump((0, 8, 0)),
    "already armed": lambda drone: drone.pilot.arm(),
    "has id 9: set": renumber,
    "has not yet read the autopilot's GUID_TIMEOUT": lambda drone: drone.pilot.parameters.pop("GUID_TIMEOUT"),
    "hundreds of kilometres": with_site(frame=Frame(47.0, 8.0, 400.0)),
    "holds another site": with_site(route=straight_site(3, length_m=31).route),
    "holds another fleet": with_site(fleet=structs.replace(paper_fleet(3), classes=HEAVIER)),
    "and the others another": lambda drone: drone.restart(bundle=constant_bundle((0.1, 0.0, 0.0, 0.0))),
    "this site's secret": with_site(keys=KEYS._replace(secret=bytes(32))),
    "does not hear drone 1, 2": lambda drone: setattr(drone.agent.team, "hear", lambda *_, **__: None),
    "does not hear drone 2": lambda drone: drone.deaf_to.add(2),  # though a relay brings its states
    "need 1.40 m to fly": with_site(fleet=CROWDED),
    "two drones answer to this id": lambda drone: drone.rig.drones.append(Drone(drone.rig, 2, "px4", (0, 5, 0))),
}


@pytest.mark.parametrize("cause", FAULTS)
def test_each_fault_bars_a_start_and_is_named(cause):
    rig = Rig(straight_site(3, half_width_m=6))
    FAULTS[cause](rig.drones[2])
    assert [drone for drone, text in findings(rig, True) if cause in text] == [3]
    assert not rig.operator.ready(rig.now)


def test_a_drone_checks_itself_again_when_told_to_start():
    rig = Rig()
    rig.drones[0].pilot.charge = 0.3
    rig.run(3)
    assert rig.order(Order.START)[1] == (False, "battery at 30%, below 50%")


def test_a_route_that_starts_on_the_ground_bars_a_start():
    assert findings(Rig(straight_site(height_m=0.4)), True) == [(1, "the route starts less than 0.5 m above its pad")]


def test_the_firmwares_defaults_are_each_named_with_the_value_to_set():
    rig = Rig(straight_site(2), "mixed")
    for drone, defaults in zip(rig.drones, (ARDUCOPTER_DEFAULTS, PX4_DEFAULTS), strict=True):
        drone.pilot.parameters.update(defaults)
    assert [(drone, text.partition(",")[0]) for drone, text in findings(rig, True)] == [
        (1, "GUID_TIMEOUT is 3: set it to 0.5"),
        (1, "FS_THR_ENABLE is 1: set it to 3"),
        (2, "COM_OF_LOSS_T is 1: set it to 0.5"),
        (2, "COM_OBL_RC_ACT is 0: set it to 5"),
        (2, "COM_RCL_EXCEPT is 0: set it to 6"),
        (2, "NAV_RCL_ACT is 2: set it to 3"),
        (2, "COM_FLTT_LOW_ACT is 3: set it to 1"),
    ]
    assert [(drone, text.partition(",")[0]) for drone, text in findings(rig, False)] == [
        (1, "MOT_BAT_VOLT_MAX is 0: set it to 4.2 V a cell"),
        (1, "EK3_POS_I_GATE is 500: set it to 300"),
        (1, "WPNAV_ACCEL is 250: set it to 300"),
        (1, "PSC_JERK_XY is 5: set it to 15"),
        (1, "ATC_SLEW_YAW is 6000: set it to 15000"),
        (1, "WPNAV_ACCEL_Z is 100: set it to 250"),
        (1, "PSC_JERK_Z is 5: set it to 10"),
        (1, "PSC_POSXY_P is 1: set it to 1.8"),
        (1, "PSC_VELXY_P is 2: set it to 3.2"),
        (1, "PSC_VELXY_D is 0.25: set it to 0.5"),
        (1, "ANGLE_MAX is 3000: set it to 4000"),
        (2, "MPC_XY_P is 0.95: set it to 1.8"),
        (2, "MPC_XY_VEL_P_ACC is 1.8: set it to 3.2"),
        (2, "MPC_XY_VEL_I_ACC is 0.4: set it to 1"),
        (2, "MPC_XY_VEL_D_ACC is 0.2: set it to 0.5"),
    ]
    rig.drones[0].pilot.parameters["GUID_TIMEOUT"] = 0.5
    rig.run(10)
    assert "GUID_TIMEOUT" not in str(rig.findings())


@pytest.mark.parametrize("kind", ["ardupilot", "px4"])
def test_stock_changes_just_enough_to_start(kind):
    rig = Rig(kind=kind, stock=True)
    assert not findings(rig, True) and findings(rig, False)


@pytest.mark.parametrize(
    ("kind", "changes"),
    [
        *(("ardupilot", {name: 1}) for name in ("FS_THR_ENABLE", "FS_GCS_ENABLE")),
        *(("ardupilot", {name: 2}) for name in ("BATT_FS_LOW_ACT", "BATT_FS_CRT_ACT")),
        ("ardupilot", {"FENCE_ACTION": 1, "FENCE_ENABLE": 1}),
        ("ardupilot", {"GUID_OPTIONS": 16}),
        *(("px4", {"COM_OBL_RC_ACT": action}) for action in (3, 6, 7)),
        *(("px4", {name: 2}) for name in ("NAV_RCL_ACT", "NAV_DLL_ACT")),
        *(("px4", {name: 3}) for name in ("COM_LOW_BAT_ACT", "GF_ACTION")),
        ("px4", {"COM_RCL_EXCEPT": 4}),
    ],
)
def test_a_failsafe_that_would_climb_away_or_fall_bars_a_start(kind, changes):
    rig = Rig(kind=kind)
    rig.drones[0].pilot.parameters.update(changes)
    ((_, text),), (name, value) = findings(rig, True), next(iter(changes.items()))
    assert text.startswith(f"{name} is {value}: set it to")


def test_parameters_under_their_newer_names_and_units_and_without_the_optional_ones():
    rig = Rig()
    pilot, renamed = rig.drones[0].pilot, {}
    for parameter in (parameter for parameter in ARDUCOPTER_PARAMETERS if not parameter.optional):
        name, unit = list(parameter.units.items())[-1]
        renamed[name] = pilot.parameters[parameter.name] * parameter.units[parameter.name] / unit
    pilot.apply_parameters = pilot.parameters.clear() or (lambda: None)
    pilot.parameters.update(renamed, WP_ACC=2.5)
    assert [text.partition(",")[0] for _, text in findings(rig, False)] == ["WP_ACC is 2.5: set it to 3"]
    assert rig.operator.ready(rig.now) and rig.drones[0].agent.autopilot.limits[1:3] == pytest.approx((2.5, 10))


def test_a_drone_must_hold_the_bundle_assigned_to_it():
    rig = Rig(straight_site(2))
    new = Release.of(bundle := model(2))
    rig.operator = Operator(rig.site, rig.now, assignment=Assignment(1, None, new, (1,), (new.digest,)))
    assert findings(rig, True) == [(1, f"holds {Release.of(rig.bundle)}, and is assigned {new}")]
    rig.drones[0].restart(bundle=bundle)
    assert findings(rig, True) == []
    rig.drones[1].restart(bundle=bundle)
    rig.operator = Operator(rig.site, rig.now, assignment=Assignment(2, None, published=(new.digest,)))
    assert [drone for drone, text in findings(rig, True) if "that it was installed with" in text] == [1, 2]


def test_orders_get_through_a_radio_that_loses_a_third_and_silence_is_reported():
    rig = Rig(straight_site(3, length_m=200))
    rig.loss, rig.delay_s = 0.33, 0.2
    rig.cruise()
    for order in (Order.HOLD, Order.RESUME, Order.HOLD):
        assert all(answer.accepted for answer in rig.order(order).values())
        rig.tick()
        assert {drone.agent.phase for drone in rig.drones} == {Phase.HOLDING if order == Order.HOLD else Phase.FLYING}
    rig.drones[1].hears = False
    assert rig.order(Order.LAND, [1, 2]) == {1: (True, ""), 2: (False, "no answer")}
    assert rig.drones[2].agent.phase == Phase.HOLDING


def test_another_sites_key_is_refused_at_once():
    with pytest.raises(InputError, match="private key is not the one"):
        Operator(straight_site(), 0.0, generate_keys()[1].operator)
