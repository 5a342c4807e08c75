"""What every task must do."""

import gymnasium
import mujoco
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from stable_baselines3.common.env_checker import check_env as check_for_sb3

import robotrl
from robotrl.catalog import CUSTOM_TASKS, TASKS, task_class, tuned_defaults
from robotrl.runs.config import RunConfig
from robotrl.sim.simulator import Simulator

every_task = pytest.mark.parametrize("name", TASKS)


def actions_for(env, steps, envs):
    space = env.action_space
    return (
        np.random.default_rng(0)
        .uniform(space.low, space.high, (steps, envs, *space.shape))
        .astype("f4")
    )


@every_task
@pytest.mark.filterwarnings("ignore::UserWarning")  # advice on unbounded observations
def test_both_checkers_pass(name):
    env = gymnasium.make(f"robotrl/{name}")
    check_env(env.unwrapped, skip_render_check=True)
    check_for_sb3(env)
    assert env.spec.max_episode_steps == task_class(name).max_episode_steps


@every_task
def test_the_three_views_agree_across_episode_ends(name):
    single = gymnasium.make(f"robotrl/{name}", max_episode_steps=12)
    vector = gymnasium.make_vec(
        f"robotrl/{name}", 3, max_episode_steps=12, autoreset_mode="SameStep"
    )
    sb3 = robotrl.make_sb3_env(name, 5, {"max_episode_steps": 12})
    sb3.seed(10)
    starts = single.reset(seed=12)[0], vector.reset(seed=10)[0][2], sb3.reset()[2]
    assert np.array_equal(starts[0], starts[1]) and np.array_equal(starts[0], starts[2])
    for action in actions_for(single, 30, 5):
        obs, reward, terminated, truncated, _ = single.step(action[2])
        many, rewards, terminations, truncations, info = vector.step(action[:3])
        theirs, their_rewards, dones, infos = sb3.step(action)
        assert (
            reward
            == pytest.approx(rewards[2], rel=1e-12)
            == pytest.approx(their_rewards[2], rel=1e-6)
        )
        assert (terminated, truncated, terminated or truncated) == (
            terminations[2],
            truncations[2],
            dones[2],
        )
        if dones[2]:
            assert np.array_equal(obs, info["final_obs"][2])
            assert np.array_equal(obs, infos[2]["terminal_observation"])
            assert infos[2]["TimeLimit.truncated"] == (not terminated)
            obs, _ = single.reset()
        assert np.array_equal(obs, many[2]) and np.array_equal(obs, theirs[2])


@every_task
def test_a_used_env_repeats_a_fresh_one(name):
    noisy = {
        "mass_scale": (0.8, 1.2),
        "sensor_noise": 0 if "Pixels" in name else 0.01,
        "action_delay": (0, 2),
        "push_speed": 0.5,
    }
    used, fresh = (gymnasium.make(f"robotrl/{name}", **noisy) for _ in range(2))
    actions = actions_for(used, 10, 1)[:, 0]
    used.reset(seed=99)
    for action in actions:
        used.step(-action)
    assert np.array_equal(used.reset(seed=1)[0], fresh.reset(seed=1)[0])
    for action in actions:
        ours, theirs = used.step(action), fresh.step(action)
        assert np.array_equal(ours[0], theirs[0]) and ours[1:4] == theirs[1:4]


@every_task
def test_extreme_actions_stay_finite_and_stable(name):
    env = gymnasium.make_vec(f"robotrl/{name}", 4)
    env.reset(seed=0)
    random, space = np.random.default_rng(0), env.action_space
    for _ in range(60):
        obs, reward, _, _, info = env.step(
            np.where(random.random(space.shape) < 0.5, space.low, space.high)
        )
        assert (
            np.isfinite(obs).all() and np.isfinite(reward).all() and not info["is_diverged"].any()
        )
        terms = [values for key, values in info.items() if key.startswith("reward_")]
        assert np.allclose(sum(terms), reward)


@pytest.mark.parametrize("name", CUSTOM_TASKS)
def test_derived_fields_equal_a_fresh_forward(name):
    simulator = Simulator(task_class(name)())
    simulator.reset(np.array([0]), [0])
    for action in actions_for(simulator, 5, 1):
        simulator.step(action)
    sim, data = simulator.physics, mujoco.MjData(simulator.model)
    data.qpos, data.qvel = sim.qpos[0], sim.qvel[0]
    mujoco.mj_forward(simulator.model, data)
    moving = simulator.model.body_mocapid < 0
    assert np.allclose(sim.data("xpos")[0, moving], data.xpos[moving], atol=1e-12)
    assert np.allclose(sim.data("sensordata")[0], data.sensordata, atol=1e-12)


@every_task
def test_tuned_defaults_are_valid(name):
    for algo in tuned_defaults(task_class(name)).keys() - {"all"}:
        assert RunConfig.of(name, algo, {}).budget.steps > 0
