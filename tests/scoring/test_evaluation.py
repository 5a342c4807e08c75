import numpy as np
import pytest
from toys import QUICK, SLIDER_XML, Counting, Steady, task_on

import robotrl
from robotrl import RobotrlError
from robotrl.core.seeds import Purpose
from robotrl.scoring import player
from robotrl.scoring.lookahead import Lookahead
from robotrl.sources.source import TaskSource


@pytest.mark.parametrize(("task", "action"), [("CliffCar-v0", [0.5, 0.1]), (Counting, [0])])
def test_episode_k_is_the_same_at_any_batch_size(task, action, monkeypatch):
    whole = robotrl.evaluate(lambda obs: action, task, 13)
    monkeypatch.setattr(player, "_BATCHED_ROWS", 3)
    monkeypatch.setattr(player, "_FOREIGN_ROWS", 3)
    assert robotrl.evaluate(lambda obs: action, task, 13).each == whole.each
    assert robotrl.evaluate(lambda obs: action, task, 4).each == whole.each[:4]
    assert len({episode.length for episode in whole.each}) > 2
    assert robotrl.evaluate(lambda obs: action, task, 13, seed=1).each != whole.each


def test_validation_and_test_starts_differ():
    source = TaskSource.of("CliffCar-v0")
    first, second = (
        player.Player(source, 5, 0, starts).play(lambda obs: [1, 0])
        for starts in (Purpose.VALIDATION, Purpose.TEST)
    )
    assert {e.total_reward for e in first}.isdisjoint(e.total_reward for e in second)


def test_evaluating_changes_nothing(car_run):
    run = car_run()
    before = run.policy.network.state()
    assert run.evaluate(5) == run.evaluate(5) and run.evaluate(
        5, deterministic=False
    ) == run.evaluate(5, deterministic=False)
    assert all(
        np.array_equal(before[name], array) for name, array in run.policy.network.state().items()
    )


def test_rates_and_what_a_task_does_not_report(car_run):
    result = car_run().evaluate(10)
    assert result.success_rate + result.failure_rate + result.timeout_rate == pytest.approx(1)
    plain = robotrl.evaluate(lambda obs: [0], Steady, 1)
    assert (
        plain.success_rate,
        plain.timeout_rate,
        plain.mean_return,
        plain.mean_return_interval,
    ) == (None, 1, 5, None)
    assert plain.failure_rate is plain.failure_rate_interval is plain.failed_episodes is None
    assert plain.effort is None
    assert (
        robotrl.evaluate(lambda obs: [1], task_on(SLIDER_XML.replace('"10"', '"1e14"')), 3).diverged
        == 3
    )


def test_terms_measures_and_failed_episodes():
    """A puck that starts right of the middle fails at its third step."""

    def reset(self, rows):
        self.sim.qpos[rows, 0] = self.random.uniform(rows, -1, 1)

    task = task_on(
        SLIDER_XML,
        max_episode_steps=5,
        reset=reset,
        reward=lambda self: {"alive": 1.0, "fall": -10.0 * self.failed()},
        failed=lambda self: (self.sim.qpos[:, 0] > 0) & (self.steps == 3),
        measures=lambda self: {"left": np.where(self.sim.qpos[:, 0] < 0, self.steps, np.nan)},
    )
    result = robotrl.evaluate(lambda obs: [0], task, 10, save="steps.npz")
    saved = np.load("steps.npz")
    failed = saved["episode"][(saved["time"] == 0) & (saved["obs"][:, 0] > 0)].tolist()
    assert result.failed_episodes == failed and 0 < len(failed) < 10
    assert result.worst_episode == failed[0] and result.measures == {"left": 5}
    assert result.mean_length == (50 - 2 * len(failed)) / 10
    assert result.reward_terms == {"alive": result.mean_length, "fall": -len(failed)}
    assert saved["reward_fall"].sum() == -10 * len(failed)
    assert saved["episode_outcome"][failed[0]] == "failure"
    assert np.array_equal(np.bincount(saved["episode"], saved["reward"]), saved["episode_return"])


def test_effort_equals_figures_worked_by_hand():
    """The motor's cap is 4 N, against 2 N per m/s of damping and almost no mass."""
    xml = SLIDER_XML.replace('mass="1"', 'mass="1e-6"').replace(
        "gear=", 'forcerange="-.4 .4" gear='
    )
    actions = iter([[1], [0.2], [-0.2], [-1]])
    task = task_on(xml, max_episode_steps=4)
    effort = robotrl.evaluate(lambda obs: next(actions), task, 1).effort
    assert effort.pop("joint_at_limit") is None
    assert effort == pytest.approx(
        {
            "torque": (4 + 2 + 2 + 4) / 4,
            "peak_torque": 4,
            "power": (8 + 2 + 2 + 8) / 4,
            "action_at_limit": 0.5,
            "torque_at_limit": 0.5,
            "action_change": (0.8 + 0.4 + 0.8) / 3,
        },
        rel=1e-3,
    )
    stopped = task_on(SLIDER_XML.replace("damping", 'range="-1 .001" damping'), max_episode_steps=9)
    assert robotrl.evaluate(lambda obs: [1], stopped, 1).effort["joint_at_limit"] == 1


@pytest.mark.parametrize("task", ["Ant-v5", "QuadrupedWalk-v0"])
def test_watching_changes_no_episode(task):
    source = TaskSource.of(task, {"max_episode_steps": 30})
    unwatched = player.Player(source, 3)
    size = unwatched.simulator.action_space.shape[0]

    def policy(obs):
        return np.sin(50 * obs[:size])

    assert robotrl.evaluate(policy, source, 3, save="a.npz").each == tuple(unwatched.play(policy))


def test_an_unknown_keyword_is_named(car_run):
    for call in car_run().evaluate, car_run().trajectories:
        with pytest.raises(RobotrlError, match="Did you mean 'episodes'"):
            call(n_episodes=3)


def test_a_tasks_settings_can_be_changed_for_one_evaluation(car_run):
    assert car_run().evaluate(3, task_settings={"max_episode_steps": 4}).mean_length == 4


def test_a_policy_that_does_not_fit_is_refused(car_run):
    with pytest.raises(RobotrlError, match="observations of shape"):
        robotrl.evaluate(car_run().policy, "Hopper-v5")


@pytest.mark.parametrize("algo", ["ppo", "dqn"])
def test_lookahead_helps_a_barely_trained_policy_and_says_that_it_was_used(car_run, algo):
    plain, planned = (
        car_run(algo).evaluate(6, lookahead=choice, task_settings={"max_episode_steps": 60})
        for choice in (False, True)
    )
    assert planned.mean_return > plain.mean_return
    assert plain.lookahead is None and planned.lookahead == Lookahead().model_dump()


def test_lookahead_cannot_see_the_random_draws_to_come():
    """The reward is a coin toss times the action, so only foresight could earn anything."""

    def reward(self):
        return {"bet": np.sign(self.action[:, 0]) * np.sign(self.random.normal(slice(None)))}

    run = robotrl.train(
        task_on(SLIDER_XML, reward=reward, max_episode_steps=100),
        steps=1,
        quiet=True,
        **QUICK["ppo"],
    )
    assert abs(run.evaluate(16, lookahead={"horizon": 1}).mean_return) < 15  # foresight earns 100


def test_lookahead_needs_a_value(car_run):
    with pytest.raises(RobotrlError, match="learned value"):
        car_run("sb3-td3").evaluate(1, lookahead=True)
