import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

import robotrl
from robotrl import RobotrlError


class Misleading(gymnasium.Env):
    """Pays for a high action. In training, a second stage of `trouble` follows."""

    observation_space = spaces.Box(0, 1, (1,))
    action_space = spaces.Box(-1, 1, (1,))

    def __init__(self, trouble="nothing"):
        self.trouble, self.count = trouble, 0

    def reset(self, *, seed=None, options=None):
        return np.ones(1, np.float32), {}

    def step(self, action):
        self.count += 1
        reward, late = float(action[0]), self.count > 100  # no scored env lives this long
        if late and self.trouble == "lure":  # the policy unlearns, and pays for it
            reward = -reward - 2
        if late and self.trouble == "harder":  # it pays less, and the policy stays as good
            reward -= 2
        return np.ones(1, np.float32), reward, True, False, {}


def trained(trouble):
    settings = {"num_envs": 4, "rollout_steps": 16, "learning_rate": 0.01, "snapshots": 5}
    return robotrl.train(Misleading, steps=1600, task_settings={"trouble": trouble}, **settings)


def test_a_run_that_unlearned_says_so_and_its_best_snapshot_is_earlier(capsys):
    run = trained("lure")
    assert "--snapshot best" in capsys.readouterr().err
    best = run.snapshot("best")
    assert 0 < best.steps < run.steps and best.snapshot("best").steps == best.steps
    assert best.evaluate(3).mean_return > run.evaluate(3).mean_return + 0.5
    with pytest.raises(RobotrlError, match="'best', and no 'worst'"):
        run.snapshot("worst")


@pytest.mark.parametrize("trouble", ["nothing", "harder"])
def test_a_policy_that_stayed_good_gets_no_notice(trouble, capsys):
    trained(trouble)
    assert "worse" not in capsys.readouterr().err
