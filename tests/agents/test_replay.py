import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from toys import Counting, agent_on, stream_of

from robotrl.agents import ActionLayout, Replay, play_steps
from robotrl.experience.stream import EnvStream
from robotrl.sources.source import TaskSource

MODES = ["NextStep", "SameStep", "Disabled"]


@given(st.sampled_from(MODES), st.integers(1, 5), st.integers(1, 3), st.integers(3, 200))
def test_no_sample_crosses_the_end_of_an_episode(mode, n_steps, envs, steps):
    stream = stream_of(Counting, envs, mode)
    replay = Replay(stream, ActionLayout.of(Counting.action_space), 64 * envs)
    for _ in range(steps):
        chosen = stream.obs[:, 1:].astype(int)
        replay.add(stream.step(np.zeros((envs, 1), "f4")), chosen, stream.obs)
    sample = replay.sample(100, n_steps, 0.5, np.random.default_rng(0))
    for (episode, at), action, reward, (next_episode, then), discount in zip(*sample, strict=True):
        length = Counting.length(episode)
        assert next_episode == episode and action == at and at < then <= min(at + n_steps, length)
        assert then == min(at + n_steps, length) or episode in stream.obs[:, 0]
        assert reward == sum(0.5**k * (at + k + 1) for k in range(int(then - at)))
        failed = then == length and episode % 2 == 0
        assert discount == (0 if failed else 0.5 ** (then - at))


@pytest.mark.parametrize("mode", MODES)
def test_no_rollout_step_spans_two_episodes(mode):
    agent = agent_on("ppo", stream_of(Counting, 3, mode))
    steps = play_steps(agent.stream, agent.policy, agent.random, 40).steps
    valid = steps.valid
    assert np.array_equal(
        steps.next_obs[valid] - steps.obs[valid], np.tile([0, 1], (valid.sum(), 1))
    )
    goes_on = ~steps.done[:-1]
    assert np.array_equal(steps.next_obs[:-1][goes_on], steps.obs[1:][goes_on])
    assert valid.all() == (mode != "NextStep")


def test_frames_are_stored_once_and_stacked_again():
    stream = EnvStream(TaskSource.of("CliffCarPixels-v0", {"max_episode_steps": 9}).vector_env(2))
    stream.reset(seed=0)
    replay, seen = Replay(stream, ActionLayout.of(Counting.action_space, bins=3), 128), []
    for at in range(100):  # more than it holds
        seen.append(step := stream.step(np.ones((2, 2))))
        replay.add(step, np.array([[2 * at], [2 * at + 1]]), stream.obs)
    assert replay.state()["obs"].nbytes == 128 * 24 * 32
    sample = replay.sample(300, 1, 0.9, np.random.default_rng(0))
    for obs, (number,), next_obs in zip(sample.obs, sample.action, sample.next_obs, strict=True):
        step, row = seen[number // 2], number % 2
        assert np.array_equal(obs, step.obs[row]) and np.array_equal(next_obs, step.next_obs[row])


def test_a_memory_that_starts_anew_follows_the_restored_episodes():
    streams = stream_of(Counting, 3), stream_of(Counting, 3)
    first, second = (agent_on("dqn", stream, replay_size=1000) for stream in streams)
    first.gather(10, epsilon=1)
    streams[1].reset(seed=5)  # as a checkpoint does, this moves the envs after the agent is made
    second.restore(first.state(final=True), episodes_go_on=True)
    second.gather(2, epsilon=1)
    sample = second.replay.sample(100, 1, 0.9, np.random.default_rng(0))
    assert np.array_equal(sample.obs + np.array([0, 1]), sample.next_obs)
