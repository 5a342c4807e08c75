"""Each algorithm learns toy problems, through the public `train`."""

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from toys import QUICK, Aim, Steady

import robotrl
from robotrl import RobotrlError
from robotrl.catalog import ALGORITHMS

OURS = ("ppo", "dqn", "reinforce", "sac")
BRIEF = {
    "ppo": {"num_envs": 16, "rollout_steps": 16},
    "reinforce": {"num_envs": 32},
    "dqn": {"num_envs": 16, "learning_starts": 500, "batch_size": 64, "steps_per_update": 16},
    "sac": {
        "num_envs": 16,
        "hidden": (32, 32),
        "batch_size": 64,
        "steps_per_update": 16,
        "learning_rate": 0.005,
    },
}


def trained(task, algo, steps, **settings):
    return robotrl.train(
        task, algo, steps=steps, quiet=True, snapshots=1, **BRIEF.get(algo, {}) | settings
    )


@pytest.mark.parametrize("algo", OURS)
@pytest.mark.parametrize(("unit", "pay"), [(1, 1), (1e-6, 1e6), (1e6, 1e-6)])
def test_any_scale_of_observation_and_reward(algo, unit, pay):
    assert (
        trained(Aim, algo, 5000, task_settings={"unit": unit, "pay": pay}).evaluate(40).success_rate
        >= 0.95
    )


@pytest.mark.parametrize("algo", [name for name in ALGORITHMS if name not in OURS])
def test_the_baselines_learn_too(algo):
    more = (
        {"num_envs": 16, "n_steps": 16, "batch_size": 64} if algo == "sb3-ppo" else {"num_envs": 16}
    )
    more |= (
        {"learning_starts": 500, "batch_size": 64}
        if algo in ("sb3-sac", "sb3-td3", "sb3-dqn")
        else {}
    )
    assert (
        trained(Aim, algo, 12_000 if algo == "sb3-a2c" else 6000, **more).evaluate(40).success_rate
        >= 0.9
    )


@pytest.mark.parametrize(
    "settings",
    [
        {"q_input": "state-action"},
        {"grid": "per-dimension", "bins": 5},
        {"double": False, "n_steps": 1},
    ],
)
def test_each_form_of_dqn_learns(settings):
    assert trained(Aim, "dqn", 5000, **settings).evaluate(40).success_rate >= 0.95


@pytest.mark.parametrize("algo", ["ppo", "dqn", "reinforce", "sb3-ppo"])
@pytest.mark.parametrize("fails", [False, True])
def test_a_time_out_is_not_learned_as_a_failure(algo, fails):
    more = {
        "sb3-ppo": QUICK["sb3-ppo"] | {"learning_rate": 1e-2},
        "ppo": {"critic_learning_rate": 0.03},
        "dqn": {"target_rate": 0.2, "n_steps": 1},
        "reinforce": {"num_envs": 8},
    }
    run = trained(
        Steady, algo, 8000, gamma=0.8, task_settings={"fails": fails}, **more.get(algo, {})
    )
    value = run.policy.value(np.ones((1, 1)))[0]
    assert 2 < value < 3.3 if fails else value == pytest.approx(5, abs=0.5)  # 1 / (1 - γ)


class Pick(gymnasium.Env):
    """Pays for naming the observed number, and for the last of a shorter list of options."""

    observation_space = spaces.Discrete(3, start=5)
    action_space = spaces.MultiDiscrete([3, 2], start=[5, -1])

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.number = self.np_random.integers(5, 8)
        return self.number, {}

    def step(self, action):
        assert self.action_space.contains(action)
        return self.number, float(action[0] == self.number) + float(action[1] == 0), True, False, {}


@pytest.mark.parametrize(
    ("algo", "settings"),
    [
        ("ppo", {}),
        ("reinforce", {}),
        ("dqn", {}),
        ("dqn", {"grid": "per-dimension"}),
        ("sb3-ppo", QUICK["sb3-ppo"]),
    ],
)
def test_discrete_spaces_are_taken_as_they_are(algo, settings):
    assert trained(Pick, algo, 3000, **settings).evaluate(20).mean_return == 2


@pytest.mark.parametrize("mode", ["NextStep", "Disabled"])
def test_a_whole_vector_env_in_any_autoreset_mode(mode):
    run = trained(
        lambda: gymnasium.vector.SyncVectorEnv([Aim] * 16, autoreset_mode=mode), "ppo", 5000
    )
    assert run.evaluate(40).success_rate >= 0.95


def test_seventeen_actuators_get_one_head_each():
    spec = trained("Humanoid-v5", "dqn", 1).policy.spec
    assert spec.network.outputs == 1 + 17 * 5
    with pytest.raises(RobotrlError, match="129,140,163 joint actions"):
        trained("Humanoid-v5", "sb3-dqn", 1)


@pytest.mark.parametrize(
    ("algo", "settings"),
    [
        ("ppo", {"rollout_steps": 1, "batch_size": 1}),
        ("reinforce", {}),
        ("reinforce", {"baseline": False}),
    ],
)
def test_one_sample_batches_stay_finite(algo, settings):
    run = trained(Aim, algo, 40, num_envs=1, **settings)
    assert all(np.isfinite(array).all() for array in run.policy.network.state().values())


@pytest.mark.parametrize(
    ("member", "space"),
    [
        ("action_space", spaces.MultiBinary(2)),
        ("action_space", spaces.Box(-np.inf, np.inf)),
        ("observation_space", spaces.Text(4)),
    ],
)
def test_an_unsupported_space_is_named(member, space):
    with pytest.raises(RobotrlError, match=f"Unsupported .* {type(space).__name__}"):
        trained(type("Odd", (Steady,), {member: space}), "ppo", 1)


def test_ppo_holds_the_observations_scale_once_its_steps_are_small():
    run = robotrl.train("CartSwingUp-v0", steps=2000, snapshots=4, quiet=True, **QUICK["ppo"])
    early, late, last = (run.snapshot(at).policy.network.normalizer.scale for at in (1, 3, 4))
    assert late.equal(last) and not early.equal(last)
