import numpy as np
import pytest
from toys import Steady, agent_on, stream_of

from robotrl.experience.stream import EnvStream
from robotrl.sources.source import TaskSource


@pytest.mark.parametrize("hold", [1, 4])
def test_held_noise_keeps_its_size_and_its_course(hold):
    noise = agent_on("ppo", stream_of(Steady), noise_hold=hold).noise
    drawn = np.array([noise.normal((500,)) for _ in range(100)])
    assert drawn.std() == pytest.approx(1, abs=0.03)
    assert (drawn[1:] * drawn[:-1]).mean() == pytest.approx(1 - 1 / hold, abs=0.04)
    assert np.mean([noise.random((500,)) < 0.1 for _ in range(100)]) == pytest.approx(0.1, abs=0.02)


@pytest.mark.parametrize("algo", ["ppo", "dqn", "sac"])
@pytest.mark.parametrize(
    ("task", "is_sparse"), [("MountainCarContinuous-v0", True), ("Pendulum-v1", False)]
)
def test_only_a_sparse_reward_starts_a_search(algo, task, is_sparse):
    stream = EnvStream(TaskSource.of(task).vector_env(8))
    stream.reset(seed=0)
    brief = {"rollout_steps": 2} if algo == "ppo" else {"learning_starts": 64}
    agent = agent_on(algo, stream, search_steps=5000, **brief)
    agent.iterate(0)
    assert agent.noise.hold == (10 if is_sparse else 1)
    stream.steps = 5000
    assert agent.noise.hold == 1
