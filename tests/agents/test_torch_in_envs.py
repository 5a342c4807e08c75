import gymnasium
import pytest
import torch

import robotrl


@pytest.mark.parametrize("algo", ["ppo", "dqn", "reinforce"])
def test_an_env_may_take_gradients_of_its_own(algo, tmp_path):
    def slope_of_square(reward):
        with torch.enable_grad():
            x = torch.tensor(reward, requires_grad=True)
            return torch.autograd.grad(x * x, x)[0].item()

    def make():
        return gymnasium.wrappers.TransformReward(gymnasium.make("CartPole-v1"), slope_of_square)

    run = robotrl.train(make, algo, steps=1000, num_envs=4, out=tmp_path / "run", quiet=True)
    assert run.metrics[-1]["mean_return"] >= 16  # 2 a step, and no pole falls within 8 steps
