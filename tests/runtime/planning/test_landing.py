import math

import pytest
from shield_rig import Swarm, box_course

from hacasdm_runtime.config.fleet import paper_fleet
from hacasdm_runtime.planning.landing import PATIENCE_S


def land(swarm, drones):
    for drone in drones:
        drone.landing = True
    swarm.run(PATIENCE_S + 3, until=lambda swarm: all(drone.decider.may_land for drone in drones))
    assert all(drone.decider.may_land for drone in drones)
    assert not swarm.judge.failed - {"band"}
    return swarm.positions()


def arrived(**world):
    fleet = paper_fleet(1)
    swarm = Swarm(box_course(fleet, length_m=12, **world), fleet)
    swarm.run(20, until=lambda swarm: swarm.drones[0].decider.arrived).run(2)
    assert swarm.drones[0].decider.arrived
    return swarm


def test_in_the_open_it_lands_on_its_slot():
    swarm = arrived()
    assert math.dist(land(swarm, swarm.drones)[0, :2], (12, 0)) < 0.5


def test_it_lands_clear_of_a_trunk_by_its_slot():
    swarm = arrived(trees=[(12.3, 0.2, 0.3)])
    assert math.dist(land(swarm, swarm.drones)[0, :2], (12.3, 0.2)) - 0.3 - 0.2 > 0.25


@pytest.mark.parametrize("down", [-0.6, -1.8])
def test_it_does_not_land_on_a_log_or_through_a_bough_below_its_slot(down):
    swarm = arrived(limbs=[(12, -4, down, 12, 4, down, 0.15)])
    assert abs(land(swarm, swarm.drones)[0, 0] - 12) - 0.15 - 0.2 > 0.1


def test_it_does_not_land_on_a_peer_that_stands_on_its_slot():
    fleet = paper_fleet(2)
    swarm = Swarm(box_course(fleet, length_m=12), fleet)
    flier, parked = swarm.drones
    parked.stand_at((*swarm.course.route.goal_slots()[0, :2], -0.1))
    parked.steered = False
    places = land(swarm.run(15), [flier])
    assert math.dist(places[0, :2], places[1, :2]) - 0.3 > 0.4
