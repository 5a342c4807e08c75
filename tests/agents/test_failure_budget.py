import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from toys import QUICK, Steady, same_weights

import robotrl
from robotrl import RobotrlError
from robotrl.cli.main import run as command
from robotrl.experience.stream import EnvStream
from robotrl.scoring.budget_check import BudgetCheck
from robotrl.sources.source import TaskSource

SMALL = {
    "num_envs": 16,
    "rollout_steps": 16,
    "epochs": 2,
    "hidden": 8,
    "learning_rate": 0.03,
    "critic_learning_rate": 0.1,
    "snapshots": 2,
}


class Dare(gymnasium.Env):
    """One step. The action is the reward, and the chance of failing is its cube. That is free."""

    observation_space = spaces.Box(0, 1, (1,))
    action_space = spaces.Box(0, 1, (1,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return np.ones(1, np.float32), {}

    def step(self, action):
        failed = self.np_random.random() < action[0] ** 3
        return np.ones(1, np.float32), float(action[0]), True, False, {"is_failure": failed}


def test_a_budget_is_kept_and_a_larger_one_is_used(capsys):
    runs = [robotrl.train(Dare, failure_budget=b, steps=12_000, **SMALL) for b in (0.03, 0.3)]
    careful, bold = (float(run.policy(np.ones(1))[0]) for run in runs)
    assert careful**3 < 0.03 < bold**3 < 0.3
    assert "budget of 30% is met" in capsys.readouterr().err

    run = robotrl.load(runs[1].path)
    assert run.budget_check.verdict == "met" and run.snapshot(1).budget_check is None
    assert run.snapshot("best").steps == run.steps
    chance = run.trajectories(1)[0].tracks["failure_chance"][0]
    assert 0.3 * bold**3 < chance < 3 * bold**3
    assert command(["eval", str(run.path), "--episodes", "2"]) == 0
    assert str(run.budget_check) in capsys.readouterr().out


@pytest.mark.parametrize(
    ("failures", "verdict"), [(4, "met"), (5, "cannot tell"), (15, "cannot tell"), (16, "not met")]
)
def test_the_verdict_has_three_values(failures, verdict):
    assert BudgetCheck(0.01, 1000, failures).verdict == verdict


@given(st.floats(0.01, 0.3), st.integers(100, 1000))
def test_a_rate_at_the_budget_is_claimed_at_most_one_time_in_twenty(budget, episodes):
    first_unclaimed = int(stats.binom.ppf(0.05 + 1e-9, episodes, budget))
    assert BudgetCheck(budget, episodes, first_unclaimed).verdict != "met"


@pytest.mark.parametrize(("task", "way"), [(Steady, "is_failure"), ("Swimmer-v5", r"failed\(\)")])
@pytest.mark.parametrize("steps", [1, 10**7])
def test_a_task_without_failures_is_refused(task, way, steps):
    with pytest.raises(RobotrlError, match=f"reports none.*{way}"):
        robotrl.train(task, failure_budget=0.1, steps=steps, quiet=True, **SMALL)


def test_a_run_with_a_budget_resumes_exactly():
    settings = QUICK["ppo"] | {"failure_budget": 0.5, "steps": 2500, "quiet": True}
    whole = robotrl.train("InvertedPendulum-v5", **settings, max_episode_steps=20)
    cut = robotrl.train(
        "InvertedPendulum-v5",
        callback=lambda r: r["steps"] > 1200,
        **settings,
        max_episode_steps=20,
    )
    assert cut.budget_check is None
    resumed = robotrl.resume(cut.path, quiet=True)
    assert same_weights(whole, resumed) and resumed.budget_check == whole.budget_check


def test_rehearsing_rows_meet_the_starts_that_failed_in_the_others():
    stream = EnvStream(TaskSource.of("InvertedPendulum-v5").vector_env(4, 1))
    stream.reset(seed=0)
    stream.env.rehearse(np.arange(4) >= 2)
    new, again = [], []
    for _ in range(60):
        for row in np.flatnonzero(stream.step(np.ones((4, 1))).done):
            (again if row >= 2 else new).append(stream.obs[row].tobytes())
    assert len(set(new)) == len(new)
    assert len(again) > 10 and set(again[-6:]) <= set(new)
