import envpool
import numpy as np
import pytest
from toys import QUICK, same_weights

import robotrl
from robotrl import RobotrlError
from robotrl.experience.stream import EnvStream
from robotrl.sources.source import TaskSource

TASK, SHORT = "envpool:CartpoleSwingup-v1", {"max_episode_steps": 12}


def test_a_seed_fixes_the_run_and_each_episode():
    first, second, other = (
        robotrl.train(TASK, steps=500, seed=seed, task_settings=SHORT, quiet=True, **QUICK["ppo"])
        for seed in (1, 1, 2)
    )
    assert same_weights(first, second) and not same_weights(first, other)
    few, many = (
        [e.total_reward for e in robotrl.load(first.path).evaluate(n).each] for n in (2, 5)
    )
    assert few == pytest.approx(many[:2]) and len(set(many)) == 5


def test_its_steps_are_envpools_own_and_a_time_out_keeps_its_last_observation():
    stream = EnvStream(TaskSource.of("envpool:Pendulum-v1", SHORT).vector_env(2))
    stream.reset(seed=7)
    own = envpool.make_gymnasium("Pendulum-v1", num_envs=2, seed=[7, 8], **SHORT)
    assert np.array_equal(own.reset()[0], stream.obs)
    for _ in range(12):
        step, (obs, reward, *_) = (env.step(np.ones((2, 1), "f4")) for env in (stream, own))
        assert np.array_equal(step.next_obs, obs) and step.reward == pytest.approx(reward)
    assert step.done.all() and not step.terminated.any()
    assert not np.array_equal(stream.obs, obs)


def test_dm_controls_time_limit_is_no_termination():
    result = robotrl.evaluate(lambda obs: np.zeros(1), TASK, 1)
    assert (result.timeout_rate, result.mean_length) == (1, 1000)


@pytest.mark.parametrize("task", [TASK, "envpool:CartPole-v1"])
def test_it_is_filmed(task):
    run = robotrl.train(task, steps=1, task_settings=SHORT, quiet=True, **QUICK["ppo"])
    assert run.record("clip.mp4", size=(160, 120)).stat().st_size > 1000


def test_mistakes_are_named():
    with pytest.raises(RobotrlError, match="WalkerWalk-v1"):
        robotrl.train("envpool:WalkerWalk-v0")
    with pytest.raises(RobotrlError, match="frame_skip"):
        robotrl.train(TASK, task_settings={"frameskip": 2})
