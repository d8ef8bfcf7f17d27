import numpy as np
import pytest

from hacasdm_runtime.config.fleet import paper_fleet
from hacasdm_runtime.decision.state import STATE
from hacasdm_sitl.batch.evaluation import fly_episodes
from hacasdm_sitl.batch.pilots import make_pilot
from hacasdm_sitl.batch.simulator import Episode
from hacasdm_sitl.control.hmapf import Gains, field
from hacasdm_sitl.scoring.metrics import score
from hacasdm_sitl.world.courses import make_course

GAINS = Gains(predict_s=1.0, reach_m=0.4, obstacle_mps=2.0, peer_mps=1.0, braking=0.5, slot_per_s=0.0, intent=0.0)


def felt(disc, still):
    """The field on a drone that flies along the route at 3 m/s."""
    state = np.zeros(1, STATE)[0]
    state["formation"]["along"], state["guard"]["reference"]["level"]["velocity"] = 1, 3
    nearby, (north, east, radius, speed) = state["nearby"], disc
    if still:
        nearby["obstacles"], nearby["obstacle"][0], nearby["obstacle_radius"] = 1, complex(north, east), radius
    else:
        nearby["peers"], nearby["peer"][0], nearby["peer_radius"][0] = 1, complex(north, east), radius
        nearby["peer_velocity"][0] = speed
    return field(state, np.array(GAINS))


@pytest.mark.parametrize(
    ("disc", "still", "expected"),
    [
        ((0, 0.7, 0.5, 0), True, (0, -0.5)),  # abeam, half-way into the reach
        ((2.5, -0.5, 0.5, 0), True, (0, 1)),  # to be grazed in 5/6 s, which halves the push
        ((2.5, 1.0, 0.5, 0), True, (0, 0)),  # to be passed clear
        ((-2.0, 0.1, 0.5, 0), True, (0, 0)),  # behind
        ((0.5, 0, 0.5, 3), False, (-0.5, 0)),  # a peer just ahead, at the same speed
        ((2.5, 0.1, 0.5, 3), False, (0, 0)),  # and one that is never caught up
    ],
)
def test_the_field_by_hand(disc, still, expected):
    assert felt(disc, still) == pytest.approx(expected, abs=1e-4)


def test_it_avoids_trunks_without_the_shield():
    fleet = paper_fleet()
    episodes = [Episode(make_course("forest", seed, fleet), fleet, seed, shield=False) for seed in range(8)]

    def unplanned(simulator):
        states = simulator.worlds.state
        states["nominal"] = states["formation"]["velocity"]

    def contacts(controller, watch):
        flights = fly_episodes(episodes, make_pilot(controller, None, fleet, False), watch)
        return sum(len(score(flight).contacts) for flight in flights)

    blind = contacts("formation", unplanned)
    assert contacts("hmapf", None) < blind / 4
    assert contacts("hmapf", unplanned) < 0.6 * blind  # by the field alone
