from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from robotrl import RobotrlError
from robotrl.experience.stream import EnvStream, Transition
from robotrl.sources.source import TaskSource
from robotrl.sources.workers import training_env

SLOW = """import os, time
import gymnasium, numpy as np

class Slow(gymnasium.Env):
    observation_space = action_space = gymnasium.spaces.Box(-1, 1, (1,))
    share = 1

    def set_progress(self, share):
        self.share = share

    def reset(self, *, seed=None, options=None):
        return np.random.uniform(size=1), {}

    def step(self, action):
        time.sleep(0.001)
        if action[0] == 7:
            raise ValueError("out of range")
        obs, info = self.np_random.uniform(size=1), {"measure_process": os.getpid()}
        return obs, self.share * action[0], obs[0] < 0.3, False, info
"""


def played(env):
    stream, random = EnvStream(env), np.random.default_rng(0)
    stream.reset(seed=3)
    stream.set_progress(0.5)
    steps = Transition.stack([stream.step(random.uniform(size=(5, 1))) for _ in range(12)])
    return steps, {episode.measures["process"] for _, episode in stream.finished}


def test_dear_steps_are_shared_with_the_same_results_and_errors_come_back():
    Path("slow.py").write_text(SLOW)
    source = TaskSource.of("slow.py:Slow")
    with closing(training_env(source, 5, 1)) as one, closing(training_env(source, 5, 2)) as two:
        (alone, process), (shared, processes) = played(one), played(two)
        assert (len(process), len(processes)) == (1, 2)
        assert all(map(np.array_equal, alone, shared))
        with pytest.raises(RobotrlError, match=r"(?s)failed in a worker.*out of range"):
            two.step(np.array([[0], [0], [0], [0], [7]]))


def test_cheap_steps_stay_in_one_process():
    with closing(training_env(TaskSource.of("CartPole-v1"), 8, 2)) as env:
        assert len(env.envs) == 8
