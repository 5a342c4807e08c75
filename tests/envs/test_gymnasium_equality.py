import gymnasium
import numpy as np
import pytest
from scipy.stats import ks_2samp

from robotrl import RobotrlError
from robotrl.catalog import GYMNASIUM_TASKS

pytestmark = [
    pytest.mark.parametrize("name", GYMNASIUM_TASKS),
    pytest.mark.filterwarnings("ignore:.*settotalmass"),
]


def assert_holds(info, expected):
    for key, value in expected.items():
        assert np.allclose(info[key], value, rtol=1e-6, atol=1e-6), key


def test_same_state_and_actions_give_the_same_steps(name):
    ours, theirs = gymnasium.make(f"robotrl/{name}"), gymnasium.make(name)
    assert (ours.observation_space, ours.action_space) == (
        theirs.observation_space,
        theirs.action_space,
    )
    assert ours.spec.max_episode_steps == theirs.spec.max_episode_steps
    assert ours.unwrapped.dt == pytest.approx(theirs.unwrapped.dt)
    ours.action_space.seed(0)
    physics = ours.unwrapped.simulator.physics
    for seed in range(4):
        obs, info = ours.reset(seed=seed)
        theirs.reset(seed=seed)
        theirs.unwrapped.set_state(physics.qpos[0], physics.qvel[0])
        assert np.allclose(obs, theirs.unwrapped._get_obs(), atol=1e-9)
        assert_holds(info, theirs.unwrapped._get_reset_info())
        for _ in range(100):
            action = 1.1 * ours.action_space.sample().astype(float)  # some lie past the bounds
            step, expected = ours.step(action), theirs.step(action)
            assert np.allclose(step[0], expected[0], rtol=1e-7, atol=1e-7)
            assert step[1] == pytest.approx(expected[1], rel=1e-7, abs=1e-7)
            assert step[2:4] == expected[2:4]
            assert_holds(step[4], expected[4])
            if any(step[2:4]):
                break


def test_starts_have_the_same_distribution(name):
    ours = gymnasium.make_vec(f"robotrl/{name}", 400)
    ours.reset(seed=0)
    physics, env = ours.simulator.physics, gymnasium.make(name).unwrapped
    theirs = [env.reset(seed=seed) and env.state_vector() for seed in range(400)]
    assert (
        ks_2samp(np.hstack([physics.qpos, physics.qvel]), theirs, method="asymp").pvalue.min()
        > 1e-4
    )


def test_an_option_that_is_lacking_is_refused_by_name(name):
    with pytest.raises(RobotrlError, match="frame_skip"):
        gymnasium.make(f"robotrl/{name}", frame_skip=3)
