"""Episodes of the fitted simulator: the `forest` course, with the field's vehicles, radio and trees."""

from dataclasses import replace

import msgspec
import numpy as np

from hacasdm_runtime.config.fleet import Fleet, VehicleClass
from hacasdm_runtime.decision.setup import safe_speed
from hacasdm_sitl.batch.simulator import Episode
from hacasdm_sitl.world.courses import Conditions, make_course
from hacasdm_trainer.fitting.field import Field, FittedClass

_FOREST_M2 = 48 * 30
_SLOWEST_SHARE = 0.3  # of its cruise, at which a team is still on time


def field_episode(field: Field, fleet: Fleet, seed: int) -> Episode:
    """An episode flown with the field's handling."""
    course = make_course("forest", seed, fleet, round(field.trees_per_m2 * _FOREST_M2))
    trees = course.trees.copy()
    thin_m, stout_m = sorted(field.tree_radius_m)
    trees[:, 2] = np.random.default_rng([seed, 2]).uniform(thin_m, stout_m, len(trees))
    conditions = Conditions(
        command_delay_s=field.command_delay_s,
        peer_delay_s=field.peer_delay_s,
        peer_loss=field.peer_loss,
        position_bias_m=field.position_bias_m,
        range_noise=field.range_noise,
        camera_range_m={
            name: fitted.camera_range_m
            for name, fitted in field.classes.items()
            if name in fleet.classes and fitted.camera_range_m < fleet.classes[name].camera.range_m
        },
    )
    fleet = Fleet({name: _allowed(one, field.classes.get(name)) for name, one in fleet.classes.items()}, fleet.drones)
    cruise_mps = min(vehicle.speed_mps for vehicle in fleet.held_to(field.handling).classes.values())
    time_limit_s = course.route.length_m / min(_SLOWEST_SHARE * cruise_mps, 1.0)
    return Episode(
        replace(course, trees=trees, conditions=conditions, time_limit_s=time_limit_s),
        fleet,
        seed,
        lag_s=field.lag_s,
        px4_share=field.px4_share,
        true_accel_mps2={name: one.true_accel_mps2 for name, one in field.classes.items() if one.true_accel_mps2},
        handling=field.handling,
    )


def _allowed(vehicle: VehicleClass, fitted: FittedClass | None) -> VehicleClass:
    """The class as the agent flies it under its autopilot's limits."""
    if fitted is None:
        return vehicle
    speed = min(safe_speed(vehicle, fitted.accel_mps2, fitted.jerk_mps3), fitted.speed_mps)
    return msgspec.structs.replace(vehicle, speed_mps=speed, accel_mps2=fitted.accel_mps2, jerk_mps3=fitted.jerk_mps3)
