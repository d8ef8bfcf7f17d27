import pytest
from shield_rig import Judge, thicket

from hacasdm_runtime.config.fleet import paper_fleet
from hacasdm_runtime.rate import TICK_S
from hacasdm_sitl.batch.evaluation import fly_episodes
from hacasdm_sitl.batch.pilots import HostilePilot
from hacasdm_sitl.batch.simulator import Episode, Simulator
from hacasdm_sitl.scoring.metrics import score
from hacasdm_sitl.world.courses import make_course

FLEET = paper_fleet()


def test_without_the_shield_it_hits_everything():
    episodes = [Episode(make_course("forest", seed, FLEET), FLEET, seed, shield=False) for seed in range(4)]
    causes = {cause for flight in fly_episodes(episodes, HostilePilot()) for cause in score(flight).causes}
    assert causes >= {"tree", "drone", "fence", "floor"}


@pytest.mark.parametrize("name", ["forest", "branches", "rough"])
def test_with_the_shield_it_touches_nothing(name):
    episodes = [Episode(make_course(name, seed, FLEET), FLEET, seed) for seed in range(2)]
    for flight in fly_episodes(episodes, HostilePilot()):
        assert set(score(flight).causes) <= {"timeout"}
        assert not score(flight).contacts
        assert abs(flight.position - flight.position[0]).max() > 5


@pytest.mark.parametrize("seed", range(3))
def test_the_invariant_holds_at_every_tick_behind_real_control_loops(seed):
    course, simulator, pilot = thicket(FLEET, seed), Simulator(1, 5), HostilePilot()
    judge = Judge(course, FLEET, tolerance_m=0.1)  # each drone's frame is off by a few centimetres
    simulator.load(0, Episode(course, FLEET, seed))
    for tick in range(200):
        simulator.step(pilot(simulator))
        for index, guard in enumerate(simulator.worlds.state["guard"][0]):
            judge.check(index, tick * TICK_S, guard)
        assert simulator.worlds.outcome["gap"].min() > 0
    assert not judge.failed, judge.room
