"""Choosing an autopilot by name."""

from typing import Literal

from hacasdm_runtime.config.fleet import VehicleClass
from hacasdm_sitl.autopilot.arducopter import ArduCopter
from hacasdm_sitl.autopilot.base import Autopilot
from hacasdm_sitl.autopilot.estimator import Estimator
from hacasdm_sitl.autopilot.parameters import arducopter_tuning, px4_tuning
from hacasdm_sitl.autopilot.px4 import Px4

Kind = Literal["ardupilot", "px4"]


def make_autopilot(
    kind: Kind, system_id: int, estimator: Estimator, vehicle: VehicleClass, stock: bool, warm: bool = True
) -> Autopilot:
    """An autopilot with its `stock` parameters, or tuned to the vehicle's class."""
    if kind == "px4":
        return Px4(system_id, estimator, {} if stock else px4_tuning(vehicle), warm)
    return ArduCopter(system_id, estimator, {} if stock else arducopter_tuning(vehicle), warm)
