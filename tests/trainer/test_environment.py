import numpy as np
import pytest
from pettingzoo.test import parallel_api_test, parallel_seed_test

from hacasdm_export.comparison.flying import fly
from hacasdm_runtime.config.fleet import paper_fleet
from hacasdm_runtime.errors import InputError
from hacasdm_sitl.batch.pilots import FormationPilot
from hacasdm_trainer.environment import parallel_env


def fly_to_the_end(env, action, seed):
    """Each tick's mean reward, then the last terminations and truncations."""
    env.reset(seed=seed)
    earned = []
    while env.agents:
        observations, rewards, terminated, truncated, _ = env.step(dict.fromkeys(env.agents, action))
        assert all(env.observation_space(name).contains(seen) for name, seen in observations.items())
        earned.append(np.mean(list(rewards.values())))
    return earned, set(terminated.values()), set(truncated.values())


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("settings", [{}, {"course": "tour", "fleet": paper_fleet(1), "shield": False}])
def test_it_passes_pettingzoos_api_and_seed_tests(settings):
    parallel_api_test(parallel_env(**settings), num_cycles=700)
    parallel_seed_test(lambda: parallel_env(**settings))


def test_a_seed_flies_the_episode_that_eval_flies():
    earned, terminated, truncated = fly_to_the_end(parallel_env(), np.zeros(4), seed=3)
    (flown,) = fly(FormationPilot(), paper_fleet(), [3])
    assert (terminated, truncated) == ({True}, {False})
    assert len(earned) == len(flown.flight.position) - 1
    assert sum(earned[:-1]) == pytest.approx(flown.reward, rel=1e-5)


def test_the_time_limit_truncates():
    earned, terminated, truncated = fly_to_the_end(parallel_env("empty"), [-1.7, 0, 0, 0], seed=0)
    assert (terminated, truncated) == ({False}, {True})
    assert 600 <= len(earned) <= 610


def test_unseeded_episodes_differ_and_follow_from_the_last_seed():
    def states(env):
        found = []
        for seed in (5, None, None):
            env.reset(seed=seed)
            found.append(env.state())
            env.step(dict.fromkeys(env.agents, np.ones(4)))
        return np.array(found)

    env = parallel_env()
    first = states(env)
    assert len(np.unique(first, axis=0)) == 3
    assert env.state_space.contains(first[0])
    np.testing.assert_array_equal(states(env), first)


def test_misuse_is_named():
    with pytest.raises(InputError, match="no course 'wood'"):
        parallel_env("wood")
    env = parallel_env()
    with pytest.raises(InputError, match="call reset first"):
        env.step({})
    env.reset()
    with pytest.raises(InputError, match="high_res_2 needs an action of 4"):
        env.step({"high_res_1": np.zeros(4), "high_res_2": np.zeros(3)})


def test_a_large_swarm_carries_nothing_over_from_its_last_episode():
    env, flights = parallel_env(fleet=paper_fleet(20)), []
    for _ in range(2):
        env.reset(seed=0)
        for _ in range(30):
            env.step(dict.fromkeys(env.agents, np.zeros(4)))
        flights.append(env.state())
    assert np.array_equal(*flights)
