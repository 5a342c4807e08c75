import gymnasium
import numpy as np
import pytest
import torch
from gymnasium import spaces
from hypothesis import given
from hypothesis import strategies as st
from stable_baselines3.common.evaluation import evaluate_policy
from toys import Aim

import robotrl
from robotrl import RobotrlError
from robotrl.policy.actions import ActionLayout, ActionMap
from robotrl.policy.normalizer import Normalizer

boxes = st.lists(st.tuples(st.floats(-1e3, 1e3), st.floats(1e-3, 1e3)), min_size=1, max_size=3).map(
    lambda ends: spaces.Box(*np.cumsum(ends, axis=1).T, dtype=np.float64)
)


@given(boxes)
def test_minus_one_zero_and_one_are_low_middle_and_high(box):
    choices = torch.tensor([-5.0, -1, 0, 1, 5])[:, None].expand(5, *box.shape)
    actions = ActionMap(ActionLayout.of(box))(choices).numpy()
    assert np.allclose(actions, [box.low, box.low, (box.low + box.high) / 2, box.high, box.high])
    assert all(box.contains(action) for action in actions)


@given(boxes, st.sampled_from([3, 5, 7]), st.booleans())
def test_a_grid_holds_both_limits_and_the_middle(box, bins, joint):
    layout = ActionLayout.of(box, bins, joint)
    options = torch.arange(layout.choices)[:, None].expand(-1, layout.heads)
    actions = ActionMap(layout)(options).numpy()
    assert np.array_equal(actions[0], box.low) and np.array_equal(actions[-1], box.high)
    assert np.allclose(actions[len(actions) // 2], (box.low + box.high) / 2)
    assert len(np.unique(actions, axis=0)) == (bins ** box.shape[0] if joint else bins)


@given(st.lists(st.integers(0, 20), min_size=1, max_size=6))
def test_the_normaliser_equals_the_statistics_of_all_its_batches(sizes):
    data = torch.from_numpy(np.random.default_rng(0).normal(1e4, 3, (sum(sizes) + 2, 2)))
    normalizer = Normalizer(2)
    for batch in data.split([*sizes, 2]):
        normalizer.update(batch)
    assert torch.allclose(normalizer.mean, data.mean(0))
    assert torch.allclose(normalizer.variance, data.var(0, correction=0))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_rounding_is_not_enlarged_and_a_small_signal_is(dtype):
    angle = torch.linspace(0, 6, 500)
    one = angle.sin() ** 2 + angle.cos() ** 2
    normalizer = Normalizer(5)
    normalizer.update(torch.stack([one, 9.81 * one, one - 1, 1e9 * one, 1e-8 * angle], 1).to(dtype))
    assert one.std() > 0 and normalizer.scale[:3].tolist() == [1, 1, 1]
    assert normalizer.scale[3] < 1
    assert normalizer.scale[4].item() == pytest.approx(1e8 / angle.std().item(), rel=0.01)


def test_dict_keys_may_come_in_any_order_but_must_all_come():
    policy = robotrl.train(Aim, steps=1, num_envs=2, quiet=True).policy
    goal, noise = np.array([104.0]), np.array([-1.0])
    assert policy({"goal": goal, "noise": noise}) == policy({"noise": noise, "goal": goal})
    assert policy({"goal": goal, "noise": noise}) != policy({"goal": noise, "noise": goal})
    with pytest.raises(RobotrlError, match="'noise'"):
        policy({"goal": goal})


def test_one_observation_or_many(car_run):
    policy = car_run().policy
    obs, _ = gymnasium.make_vec("robotrl/CliffCar-v0", 3).reset(seed=0)
    assert policy(obs).shape == (3, 2) and np.allclose(policy(obs[1]), policy(obs)[1], atol=1e-6)
    assert not np.array_equal(policy.predict(obs)[0], policy.predict(obs, deterministic=True)[0])
    with pytest.raises(RobotrlError, match=r"shape \(29,\)"):
        policy(obs[:, :5])
    with pytest.raises(RobotrlError, match="NaN"):
        policy(obs * np.nan)


def test_sb3s_own_evaluator_takes_a_policy(car_run):
    env = robotrl.make_sb3_env("CliffCar-v0", 4)
    returns, lengths = evaluate_policy(car_run().policy, env, 4, return_episode_rewards=True)
    assert len(returns) == 4 and min(lengths) > 5
