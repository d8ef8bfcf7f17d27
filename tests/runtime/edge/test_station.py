"""Briefs in, skills out."""

from dataclasses import replace

import pytest
from edge_rig import model
from rig import KEYS, Rig, straight_site
from swarm_stand_in import StandIn

from hacasdm_runtime.edge.station import Station
from hacasdm_runtime.link.packets import Phase
from hacasdm_runtime.model.allocator import Allocator
from hacasdm_runtime.model.bundle import load_bundle


@pytest.fixture(scope="module")
def shipped():
    return load_bundle()


def converse(station, drones, start_s, rounds):
    for now_s in (start_s + 0.5 * number for number in range(rounds)):
        said = b"".join(drone.speak(now_s) for drone in drones)
        while answer := station.receive(said, now_s) + station.tick(now_s):
            said = b"".join(drone.receive(answer, now_s) for drone in drones)


def test_a_team_gets_its_bundles_allocation_and_strangers_get_none(shipped):
    site = straight_site(5)
    station, team = Station(site, 0.0), [StandIn(site, drone, shipped, 0.0) for drone in (1, 3, 4)]
    station.add_bundle(shipped)
    canary = StandIn(site, 2, model(2), 0.0)
    forger = StandIn(replace(site, keys=KEYS._replace(secret=bytes(32))), 5, shipped, 0.0)
    converse(station, [*team, canary, forger], 1.0, 6)
    reference = Allocator(shipped, site.fleet)
    rounds = [reference.allocate({drone.id - 1: drone.brief for drone in team}) for _ in range(5)]
    for drone in team:  # the first round of each direction goes to the challenge
        assert drone.skills == [skills[drone.id - 1] for skills in rounds[1:]]
    assert (canary.skills, forger.skills, sorted(station.statuses)) == ([], [], [1, 2, 3, 4])
    converse(station, team[:1], 4.0, 3)
    assert list(station.skills) == [1]
    assert (station.skill_of(1, 5.1), station.skill_of(1, 7.0)) == (team[0].skills[-1], None)


def test_agents_fly_the_edges_skills_and_finish_without_it(shipped):
    rig = Rig(straight_site(3, length_m=40), bundle=shipped).cruise()
    station, heard = Station(rig.site, rig.now), len(rig.on_air)
    station.add_bundle(shipped)
    (allocator,) = station._allocators.values()
    ordered = {index: (drone.agent.setpoint.skill + 1) % 6 for index, drone in enumerate(rig.drones)}
    allocator.allocate = lambda briefs: {index: ordered[index] for index in briefs}
    for _ in range(40):
        rig.tick()
        data, heard = b"".join(rig.on_air[heard:]), len(rig.on_air)
        rig.broadcast(station.receive(data, rig.now) + station.tick(rig.now))
    assert [drone.agent.setpoint.skill for drone in rig.drones] == list(ordered.values())
    rig.until_all(Phase.LANDED)
    assert all(drone.agent.arrived for drone in rig.drones)
