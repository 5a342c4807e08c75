from pathlib import Path

import numpy as np
import pytest
from toys import SLIDER_PY, SLIDER_XML, Steady, menagerie, task_on, write_slider

import robotrl
from robotrl import RobotrlError
from robotrl.sources.source import TaskSource
from robotrl.starter.writing import write_starter

TENDON_XML = """<mujoco>
  <worldbody><body pos="0 0 1"><joint type="ball" damping="1"/><geom size=".1"/>
    <body pos=".3 0 0"><joint name="elbow" damping="1"/><geom size=".05" pos=".1 0 0"/></body>
  </body></worldbody>
  <tendon><fixed name="cable"><joint joint="elbow" coef="1"/></fixed></tendon>
  <actuator><motor tendon="cable" ctrlrange="-1 1"/></actuator>
</mujoco>"""


@pytest.mark.parametrize(("robot", "actions"), [("franka_emika_panda", 8), (None, 1)])
def test_a_starter_task_trains_as_it_stands_from_any_folder(robot, actions, monkeypatch):
    Path('it\'s a "robot".xml').write_text(TENDON_XML)
    name = write_starter(menagerie(robot) if robot else 'it\'s a "robot".xml', "tasks/my robot.py")
    assert len(Path("tasks/my robot.py").read_text().splitlines()) < 60
    Path("elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    run = robotrl.train(f"../{name}", steps=1, num_envs=2, rollout_steps=8, quiet=True)
    assert run.policy.spec.actions.size == actions and run.evaluate(2).diverged == 0


def test_a_starter_never_overwrites():
    write_slider()
    with pytest.raises(RobotrlError, match="exists already"):
        write_starter("slider.xml", "slider.py")


def test_check_describes_a_model():
    text = str(robotrl.check(menagerie("unitree_go1")))
    for fact in (
        "1 free, 12 hinge",
        "FR_hip: position servo on a joint",
        "start from 'home'",
        "steps per second",
        "No problems",
    ):
        assert fact in text


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (' ctrlrange="-1 1"', "", "No control range for push"),
        ('gear="10"', 'gear="1e14"', "diverges under random"),
        ('<motor name="push" joint="x" gear="10" ctrlrange="-1 1"/>', "", "no actuators"),
    ],
)
def test_check_finds_faults_of_a_model(old, new, message):
    write_slider(xml=SLIDER_XML.replace(old, new))
    assert message in str(robotrl.check("slider.xml"))


def test_check_sizes_reward_terms_and_finds_faults_of_a_task():
    good = robotrl.check(write_slider())
    assert "near: mean -0." in good.facts["reward per step"] and not good.problems
    unseeded = SLIDER_PY.replace(
        "self.random.uniform(rows, -1, 1)", "np.random.default_rng().uniform(-1, 1, len(rows))"
    )
    assert "two different episodes" in robotrl.check(write_slider(code=unseeded)).problems[0]
    assert (
        "NaN" in robotrl.check(task_on(SLIDER_XML, reward=lambda self: {"bad": np.nan})).problems[0]
    )
    assert "never varied" in robotrl.check(Steady).warnings[0]


@pytest.mark.parametrize(
    ("members", "message"),
    [
        (
            {"observe": lambda self: {"x": self.sim.qpos[0]}},
            r"observe\(\) gave 'x' as float64 of shape \(1,\)",
        ),
        (
            {"reward": lambda self: {"near": self.sim.qpos}},
            r"reward\(\) gave 'near' as float64 of shape \(3, 1\)",
        ),
        ({"reward": lambda self: self.sim.qpos[:, 0]}, "a dict of named terms"),
        ({"failed": lambda self: self.sim.qpos[:, 0]}, r"failed\(\) gave float64"),
        ({"observe": lambda self: self.sim.position("pucks")}, "Did you mean 'puck'"),
    ],
)
def test_a_wrong_output_is_named(members, message):
    with pytest.raises(RobotrlError, match=message):
        TaskSource.of(task_on(SLIDER_XML, **members)).vector_env(3)


def test_two_task_files_keep_their_own_helpers():
    code = "from helpers import STEPS\n" + SLIDER_PY.replace("= 20", "= STEPS")
    for steps in 3, 4:
        name = write_slider(f"project{steps}", code)
        Path(f"project{steps}", "helpers.py").write_text(f"STEPS = {steps}")
        assert TaskSource.of(name).task().max_episode_steps == steps


def test_an_ending_in_capitals_still_finds_its_includes():
    name = write_slider("robot", SLIDER_PY.replace("slider.xml", "SCENE.XML"))
    Path("robot/SCENE.XML").write_text('<mujoco><include file="slider.xml"/></mujoco>')
    run = robotrl.train(name, steps=1, num_envs=2, quiet=True)
    Path("robot/slider.xml").unlink()
    assert robotrl.load(run.path).evaluate(1).mean_length == 20
