"""An agent that asks more of ArduCopter than it can follow."""

from contextlib import contextmanager
from unittest.mock import patch

from hacasdm_runtime.decision.decider import Decider
from hacasdm_sitl.autopilot.firmware import parameters_for


@contextmanager
def too_much_jerk():
    """PSC_JERK_XY 20 under a reference of 14 m/s³, which carries no position and is never eased."""
    step = Decider.step

    def unwatched(decider, *state):
        decider.forget_tracking()
        return step(decider, *state)._replace(position=None)

    def raised(*drone):
        return parameters_for(*drone) | {"PSC_JERK_XY": 20.0}

    with (
        patch("hacasdm_runtime.agent.autopilot.followable", lambda ceiling, _: ceiling),
        patch.object(Decider, "step", unwatched),
        patch("hacasdm_sitl.harness.emulated.parameters_for", raised),
        patch("hacasdm_sitl.harness.firmware.parameters_for", raised),
    ):
        yield
