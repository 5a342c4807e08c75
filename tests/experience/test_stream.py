import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from hypothesis import given
from hypothesis import strategies as st
from toys import Counting

import robotrl
from robotrl.experience.observations import ObservationLayout
from robotrl.experience.stream import EnvStream

MODES = ["NextStep", "SameStep", "Disabled"]


class Itemised(Counting):
    def step(self, action):
        *step, _ = super().step(action)
        info = {"reward_step": step[1], "reward_odd": {"no": "number"}, "measure_count": self.count}
        return *step, info | ({"is_success": True} if self.count == 1 else {})


def batch(mode, envs=4):
    return gymnasium.vector.SyncVectorEnv([Itemised] * envs, autoreset_mode=mode)


@given(mode=st.sampled_from(MODES), once=st.booleans(), seed=st.integers(0, 2**62))
def test_each_episode_has_its_own_terms_measures_and_flags(mode, once, seed):
    stream = EnvStream(batch(mode))
    stream.reset(seed, once)
    for _ in range(20):
        stream.step(np.zeros((4, 1)))
    assert len(stream.finished) == 4 if once else len(stream.finished) >= 8
    for _, episode in stream.finished:
        assert episode.reward_terms == {"step": episode.total_reward}
        assert episode.measures == {"count": episode.length}
        assert episode.outcome == "success"


@pytest.mark.parametrize("mode", MODES)
def test_whole_episodes_of_unequal_lengths_are_played_in_any_mode(mode):
    run = robotrl.train(lambda: batch(mode), "reinforce", steps=60, threads=1, quiet=True)
    played = run.evaluate(9).each
    assert played == robotrl.evaluate(run.policy, Itemised, 9).each
    assert len({episode.length for episode in played}) > 1


@pytest.mark.parametrize("shape", [(2, 14, 16, 3), (2, 3, 14, 16)])
def test_stacked_frames_become_channels(shape):
    space = spaces.Box(0, 255, shape, np.uint8, seed=0)
    stack, layout = space.sample(), ObservationLayout.of(space)
    blue = stack[1, ..., 2] if shape[-1] == 3 else stack[1, 2]
    assert layout.image and layout.shape == (6, 14, 16)
    assert np.array_equal(layout.flatten(stack)[0, 5], blue)
    assert np.array_equal(layout.flatten(np.stack([0 * stack, stack]))[1, 5], blue)


def test_a_grid_too_small_for_convolutions_is_a_vector():
    assert ObservationLayout.of(spaces.Box(0, 255, (7, 7, 3), np.uint8)).shape == (147,)
