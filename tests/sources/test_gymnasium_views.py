import copy
import pickle

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from gymnasium.wrappers.vector import RecordEpisodeStatistics
from toys import write_slider

import robotrl
from robotrl.sources.source import TaskSource


@pytest.mark.filterwarnings("ignore:.*(infinity|unwrapped version|normalized space)")
@pytest.mark.parametrize("task", [write_slider, lambda: "Pendulum-v1"])
def test_any_task_passes_gymnasiums_checker(task):
    check_env(robotrl.make_env(task()), skip_render_check=True)


def test_an_own_task_keeps_its_time_limit_and_its_rows_are_single_envs():
    task = write_slider()
    single, batch = robotrl.make_env(task, max_episode_steps=3), robotrl.make_vec_env(task, 4)
    assert np.array_equal(single.reset(seed=12)[0], batch.reset(seed=10)[0][2])
    assert [single.step(np.ones(1))[3] for _ in range(3)] == [False, False, True]
    assert single.spec.max_episode_steps == 3


def test_a_row_without_a_seed_goes_on_with_its_own_numbers():
    mixed, plain = (robotrl.make_vec_env("CartSwingUp-v0", 2) for _ in range(2))
    first = mixed.reset(seed=0)[0]
    plain.reset(seed=0)
    obs = mixed.reset(seed=[1, None])[0]
    assert np.array_equal(obs, [first[1], plain.reset()[0][1]])


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
@pytest.mark.parametrize(
    "make",
    [
        lambda: gymnasium.make("robotrl/CliffCar-v0", grip=0.5),
        lambda: gymnasium.make_vec("robotrl/Hopper-v5", 3),
        lambda: robotrl.make_env(write_slider()),
    ],
)
def test_a_copy_goes_on_from_the_middle_of_an_episode(make, duplicate):
    env = make()
    env.reset(seed=0), env.action_space.seed(0)
    env.step(env.action_space.sample())
    twin, actions = duplicate(env), [env.action_space.sample() for _ in range(10)]
    ours, theirs = ([each.step(action)[0] for action in actions] for each in (env, twin))
    assert np.allclose(ours, theirs, atol=1e-6)


def test_each_row_is_drawn_as_its_single_env_is():
    options = {"render_mode": "rgb_array", "size": (64, 48)}
    batch = robotrl.make_vec_env("CliffCar-v0", 2, **options)
    single = robotrl.make_env("CliffCar-v0", **options)
    batch.reset(seed=0), single.reset(seed=1)
    first, second = batch.render()  # a frame for each env, as RecordVideo needs
    assert np.array_equal(second, single.render()) and not np.array_equal(first, second)
    batch.close(), single.close()


def test_a_tasks_own_width_is_not_the_pictures():
    assert (
        gymnasium.make("robotrl/CliffCar-v0", width=5).unwrapped.simulator.task.settings.width == 5
    )


def test_a_wrapped_batch_trains():
    def make():
        return RecordEpisodeStatistics(gymnasium.make_vec("robotrl/InvertedPendulum-v5", 4))

    run = robotrl.train(make, steps=300, threads=1, quiet=True)
    assert run.evaluate(5).each == robotrl.evaluate(run.policy, "InvertedPendulum-v5", 5).each


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
def test_a_batch_has_the_info_of_single_envs_across_resets(mode):
    ours = gymnasium.make_vec("robotrl/Hopper-v5", 2, autoreset_mode=mode)
    singles = gymnasium.make_vec(
        "robotrl/Hopper-v5", 2, "sync", vector_kwargs={"autoreset_mode": mode}
    )
    ours.reset(seed=0), singles.reset(seed=0), ours.action_space.seed(0)
    ends = 0
    for action in [ours.action_space.sample() for _ in range(150)]:
        (_, _, ended, _, info), expected = ours.step(action), singles.step(action)[4]
        ends += ended.sum()
        for key in {"x_position", "x_velocity"} & expected.keys():
            given = expected[f"_{key}"]
            assert np.array_equal(info[f"_{key}"], given)
            assert np.allclose(info[key][given], expected[key][given])
    assert ends


def test_training_does_not_work_out_those_details():
    assert "x_position" not in TaskSource.of("Hopper-v5").vector_env(2).reset(seed=0)[1]


def test_the_weight_of_standing_up_takes_effect():
    def linup(weight):
        env = robotrl.make_env("HumanoidStandup-v5", uph_cost_weight=weight)
        env.reset(seed=0)
        return env.step(np.zeros(17))[4]["reward_linup"]

    assert linup(2) == 2 * linup(1) != 0
