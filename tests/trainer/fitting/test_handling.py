"""What a tuned bundle's handling does to a flight."""

import pytest

from hacasdm_runtime.config.fleet import Handling, paper_fleet
from hacasdm_runtime.decision.setup import LAG_S
from hacasdm_sitl.batch.simulator import Episode, Simulator
from hacasdm_sitl.world.courses import make_course


def test_plans_allow_for_the_tuned_lag_of_their_own_class():
    fleet, simulator = paper_fleet(2), Simulator(1, 2)
    handling = {"low_res": Handling(LAG_S + 0.3, 2.0, 2.0)}
    simulator.load(0, Episode(make_course("empty", 0, fleet), fleet, 0, handling=handling))
    usual_s, tuned_s = simulator.worlds.state["limits"]["delay"][0]
    assert tuned_s - usual_s == pytest.approx(0.3)
