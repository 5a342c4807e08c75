import os
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from toys import SLIDER_XML, python, task_on

from robotrl import RobotrlError
from robotrl.experience.stream import EnvStream
from robotrl.sim.env import TaskEnv
from robotrl.sim.random import RowRandom
from robotrl.sim.simulator import Simulator
from robotrl.sim.vector_env import TaskVectorEnv

ARM_XML = """<mujoco>
  <worldbody><body><joint name="hinge" axis="0 1 0" range="-90 90" damping="1"/>
    <geom type="capsule" fromto="0 0 0 .3 0 0" size=".02"/></body></worldbody>
  <actuator><position joint="hinge" kp="200"/></actuator>
  <keyframe><key name="home" qpos="-0.6" {}/></keyframe>
</mujoco>"""


def started(task, rows=1, **settings):
    simulator = Simulator(task(**settings), rows)
    simulator.reset(np.arange(rows), np.arange(rows))
    return simulator


@pytest.mark.parametrize("controls", ['ctrl="-0.6"', ""])
def test_a_zero_action_holds_the_home_pose(controls):
    simulator = started(task_on(ARM_XML.format(controls), action_reach=0.5))
    assert simulator.physics.ctrl[0, 0] == pytest.approx(-0.6)
    for _ in range(50):
        obs = simulator.step(np.zeros((1, 1))).obs
    assert obs[0, 0] == pytest.approx(-0.6, abs=0.01)


def test_actions_span_the_control_range_and_are_clipped():
    simulator = started(task_on(SLIDER_XML.replace("-1 1", "2 10")), 4)
    simulator.step(np.array([[-1], [0], [1], [7]]))
    assert simulator.physics.ctrl[:, 0].tolist() == [2, 6, 10, 10]


def test_a_nan_action_raises():
    with pytest.raises(RobotrlError, match="NaN"):
        started(task_on(SLIDER_XML)).step(np.array([[np.nan]]))


def test_failure_on_the_last_step_is_a_failure_and_beats_success():
    def last(self):
        return self.steps == 3

    env = TaskEnv(task_on(SLIDER_XML, max_episode_steps=3, failed=last, succeeded=last)())
    env.reset(seed=0)
    *_, (_, _, terminated, _, info) = [env.step([0]) for _ in range(3)]
    assert terminated and info["is_failure"] and not info["is_success"]


def test_divergence_ends_the_episode_and_is_never_learned():
    stream = EnvStream(
        TaskVectorEnv(task_on(SLIDER_XML.replace('gear="10"', 'gear="1e14"'))(), 2, "SameStep")
    )
    stream.reset(seed=0)
    step = stream.step(np.array([[0.0], [1.0]]))
    assert (step.valid.tolist(), step.done.tolist(), step.reward.tolist()) == (
        [True, False],
        [False, True],
        [1, 0],
    )
    assert [(row, episode.outcome) for row, episode in stream.finished] == [(1, "diverged")]
    assert stream.step(np.zeros((2, 1))).valid.all()
    assert not Path("MUJOCO_LOG.TXT").exists()


def test_next_step_autoreset_ignores_the_action_after_an_end():
    env = gymnasium.make_vec("robotrl/CartSwingUp-v0", 2, max_episode_steps=2)
    assert env.metadata["autoreset_mode"] is gymnasium.vector.AutoresetMode.NEXT_STEP
    env.reset(seed=0)
    steps = [env.step(np.ones((2, 1))) for _ in range(3)]
    assert steps[1][3].all() and not steps[2][3].any() and not steps[2][1].any()
    assert np.abs(steps[2][0][:, 3]).max() < 0.5 < np.abs(steps[1][0][:, 3]).min()


@pytest.mark.parametrize(
    ("setting", "factor"),
    [({"mass_scale": 2}, 0.5), ({"motor_scale": 3}, 3), ({"action_delay": 1}, 0)],
)
def test_randomisation_changes_the_physics(setting, factor):
    task = task_on(SLIDER_XML.replace('damping="2"', ""))
    plain, changed = (
        started(task, **each).step(np.ones((1, 1))).obs[0, 1] for each in ({}, setting)
    )
    assert changed == pytest.approx(factor * plain)


def test_each_row_draws_its_own_mass_noise_and_pushes():
    task, still = task_on(SLIDER_XML), np.zeros((200, 1))
    masses = started(task, 200, mass_scale=(0.5, 2)).physics.parameter("body_mass")[:, 1]
    assert 0.5 <= masses.min() < 0.6 and 1.9 < masses.max() <= 2
    assert started(task, 200, sensor_noise=0.1).step(still).obs.std() == pytest.approx(
        0.1, rel=0.15
    )
    speeds = started(task, 200, push_speed=1, push_interval=0.04).step(still).obs[:, 1]
    assert 0.35 < np.mean(speeds != 0) < 0.65 and np.abs(speeds).max() <= 1


def test_friction_scale_lets_a_box_slide_farther():
    xml = """<mujoco><worldbody><geom type="plane" size="9 9 1"/><body pos="0 0 .02">
      <joint name="x" type="slide" axis="1 0 0"/><joint type="slide"/>
      <geom type="box" size=".1 .1 .02"/></body></worldbody>
      <actuator><motor joint="x" gear="5" ctrlrange="-1 1"/></actuator></mujoco>"""
    task = task_on(xml, control_period=0.5)
    rough, slick = (
        started(task, friction_scale=s).step(np.ones((1, 1))).obs[0, 0] for s in (1, 0.1)
    )
    assert slick > 5 * rough


def test_random_streams_are_uniform_and_unrelated():
    random = RowRandom(2)
    random.seed(slice(None), [0, 1])
    draws = random.uniform(slice(None), size=5000)
    assert len(np.unique(draws)) == 10_000 and abs(np.corrcoef(draws)[0, 1]) < 0.05
    assert draws.mean() == pytest.approx(0.5, abs=0.01)
    assert random.normal(slice(None), 2, 5000).std() == pytest.approx(2, rel=0.03)


def test_importing_changes_no_thread_setting_and_tasks_need_no_torch():
    code = """import os, sys
before = dict(os.environ)
import gymnasium, robotrl
gymnasium.make("robotrl/CliffCar-v0").reset()
assert "torch" not in sys.modules
import torch
threads = torch.get_num_threads()
robotrl.train("CartSwingUp-v0", steps=1, quiet=True)
changed = {name for name in os.environ if os.environ[name] != before.get(name)}
print(torch.get_num_threads() == threads, [name for name in changed if "THREADS" in name])
"""
    assert python(code, env=os.environ).strip() == "True []"
