import numpy as np
import pytest
from toys import SLIDER_XML, task_on

import robotrl
from robotrl import RobotrlError
from robotrl.sim.curriculum import Ramp


def trained(late_gain, late_cost):
    """A high action pays, but for the later part of training."""

    def reward(self):
        late = self.in_training & (self.difficulty > 0.4)
        return {"push": self.action[:, 0] * np.where(late, late_gain, 1) - late_cost * late}

    settings = {"num_envs": 8, "rollout_steps": 16, "learning_rate": 0.01, "snapshots": 5}
    task = task_on(SLIDER_XML, max_episode_steps=1, reward=reward, curriculum=Ramp(1))
    return robotrl.train(task, steps=2400, decay=False, **settings)


def test_a_run_that_unlearned_says_so_and_its_best_snapshot_is_earlier(capsys):
    run = trained(late_gain=-1, late_cost=2)
    assert "--snapshot best" in capsys.readouterr().err
    best = run.snapshot("best")
    assert 0 < best.steps < run.steps and best.snapshot("best").steps == best.steps
    assert best.evaluate(3).mean_return > run.evaluate(3).mean_return + 0.5
    with pytest.raises(RobotrlError, match="'best', and no 'worst'"):
        run.snapshot("worst")


@pytest.mark.parametrize("late_cost", [0, 2])
def test_a_policy_that_stayed_good_gets_no_notice_though_a_curriculum_pays_less(late_cost, capsys):
    trained(late_gain=1, late_cost=late_cost)
    assert "worse" not in capsys.readouterr().err
