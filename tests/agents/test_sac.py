import ast
import shutil
from pathlib import Path

import pytest
import torch
from toys import QUICK, ROOT, Steady, agent_on, same_weights, stream_of

import robotrl
from robotrl.agents import sac


def test_the_formulas():
    one = torch.tensor
    assert sac.soft_target(one(1.0), one(0.5), one(4.0), one(-2.0), 0.5) == 1 + 0.5 * (4 + 1)
    assert sac.actor_loss(one([3.0, 5.0]), one([1.0, 1.0]), 2) == -2
    assert [sac.pessimistic(one(1.0), one(3.0), p) for p in (0, 1, 2)] == [2, 1, 0]


@pytest.mark.parametrize("fails", [False, True])
def test_a_time_out_is_not_learned_as_a_failure(fails):
    settings = {"gamma": 0.8, "hidden": 16, "batch_size": 32, "target_rate": 0.2, "n_steps": 1}
    agent = agent_on("sac", stream_of(lambda: Steady(fails)), learning_starts=64, **settings)
    for _ in range(30):
        agent.iterate(0)
    x = agent.policy.inputs(agent.stream.obs)
    value = agent.q_unit * agent.q(agent.critics, x, torch.zeros(4, 1)).mean().item()
    assert 2 < value < 3.5 if fails else value == pytest.approx(5, abs=0.7)


def test_a_copy_of_the_file_is_a_users_own_algorithm():
    copied = shutil.copy(ROOT / "robotrl" / "agents" / "sac.py", Path("mine.py"))
    nodes = ast.walk(ast.parse(copied.read_text("utf-8")))
    imports = [node for node in nodes if isinstance(node, ast.ImportFrom)]
    assert [node.module for node in imports if "robotrl" in node.module] == ["robotrl"]
    settings = QUICK["sac"] | {"steps": 400, "quiet": True}
    ours, copy = (robotrl.train("Reacher-v5", algo, **settings) for algo in ("sac", "mine.py:SAC"))
    assert same_weights(ours, copy)


def test_on_the_cliff_it_has_one_car():
    settings = robotrl.train("CliffCar-v0", "sac", steps=1, quiet=True).settings
    assert settings["num_envs"] == 1
