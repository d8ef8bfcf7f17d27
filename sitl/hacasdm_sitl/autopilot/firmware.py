"""Choosing an emulated autopilot by name."""

from hacasdm_runtime.agent.battery import FULL_CELL_V
from hacasdm_runtime.agent.firmware import KINDS
from hacasdm_runtime.agent.parameters import advised_values
from hacasdm_runtime.config.fleet import AutopilotKind, VehicleClass
from hacasdm_sitl.autopilot.arducopter import ArduCopter
from hacasdm_sitl.autopilot.base import Autopilot
from hacasdm_sitl.autopilot.estimator import Estimator
from hacasdm_sitl.autopilot.px4 import Px4
from hacasdm_sitl.physics.sensors import CELLS, Sensors
from hacasdm_sitl.physics.tuning import wander_mps


def parameters_for(kind: AutopilotKind, vehicle: VehicleClass, stock: bool) -> dict[str, float]:
    """The advised parameters or, with `stock`, only those that a start requires."""
    return advised_values(KINDS[kind].parameters, vehicle, only_required=stock)


def make_autopilot(
    kind: AutopilotKind, system_id: int, sensors: Sensors, changes: dict[str, float], warm: bool = True
) -> Autopilot:
    """An autopilot with these `changes` to its firmware's defaults. A `warm` one has finished booting."""
    estimator = Estimator(sensors, wander_mps(kind, sensors.vibration_mps2))
    if kind == "px4":
        return Px4(system_id, estimator, changes, warm)
    return ArduCopter(system_id, estimator, {"MOT_BAT_VOLT_MAX": CELLS * FULL_CELL_V} | changes, warm)
