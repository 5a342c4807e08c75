import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from toys import ROOT, SLIDER_XML, menagerie, task_on
from walkers import PLANAR_XML, write_urdf_dog

import robotrl
from robotrl import RobotrlError
from robotrl.sim.simulator import Simulator
from robotrl.sources.source import TaskSource
from robotrl.starter.writing import write_starter

EXACT = {"action_latency": 0, "push_speed": 0}


def on(base, model, **members):
    return type("Mine", (base,), {"model_file": model, **members})


def started(task, rows=4):
    simulator = Simulator(task, rows, threads=1)
    simulator.reset(np.arange(rows), np.arange(rows))
    return simulator


@pytest.mark.parametrize(
    ("robot", "feet", "moved"),
    [
        ("unitree_go1", ["FL_calf", "FR_calf", "RL_calf", "RR_calf"], 12),
        ("unitree_h1", ["left_ankle_link", "right_ankle_link"], 10),
    ],
)
def test_legs_and_their_mirror_are_found(robot, feet, moved):
    task = on(robotrl.Walking, menagerie(robot))()
    task.in_training = True
    simulator = started(task)
    assert sorted(task.contact_parts) == feet and simulator.action_space.shape == (moved,)
    names = np.array(simulator.action_names)
    other_side = str.maketrans("LR", "RL")
    for name, twin in zip(names, names[simulator.mirror.action.source], strict=True):
        if robot == "unitree_go1":
            assert twin == name[0] + name[1].translate(other_side) + name[2:]
        else:
            assert {name.split("_")[0], twin.split("_")[0]} == {"left", "right"}


@pytest.fixture(scope="module")
def dog(tmp_path_factory):
    """A URDF robot's run, and its on-board controller."""
    folder = tmp_path_factory.mktemp("dog")
    starter = write_starter(write_urdf_dog(folder / "dog.urdf"), folder / "walk.py")
    with (folder / "walk.py").open("a") as file:
        file.write("    observation_history, observation_noise = 2, {}\n")
    run = robotrl.train(starter, steps=6000, num_envs=32, out=folder / "run", quiet=True)
    return run, run.export(folder / "dog.onnx", onboard=True)


def test_a_urdf_robot_stands_steps_and_reports_its_gait(dog):
    run, _ = dog
    result = run.evaluate(4, task_settings=EXACT | {"max_episode_steps": 150})
    assert result.failure_rate == 0
    planned = started(run.source.task()).task.sizes
    assert result.measures["stride_rate"] == pytest.approx(planned.stride_rate, rel=0.3)
    assert 0.01 < result.measures["foot_lift"] < 2 * planned.step_height


def test_the_onboard_controller_does_what_the_task_does_step_for_step(dog):
    run, file = dog
    controller = onnxruntime.InferenceSession(file)
    about = {k: json.loads(v) for k, v in controller.get_modelmeta().custom_metadata_map.items()}
    assert about.keys() >= {"kp", "kd", "torque_limits", "home_height", "command_limits"}
    simulator = started(run.source.with_settings(EXACT).task())
    task, sim = simulator.task, simulator.task.sim
    joints = [sim.joint(name) for name in about["joint_names"]]
    state = np.zeros((4, controller.get_inputs()[-1].shape[1]))
    for _ in range(260):  # past a change of command
        readings = {
            "gyro": sim.qvel[:, 3:6],
            "gravity": -sim.rotation("trunk")[:, 2],
            "joint_angles": np.column_stack([joint.qpos for joint in joints]),
            "joint_speeds": np.column_stack([joint.qvel for joint in joints]),
            "command": task.commands.now,
            "state": state,
        }
        targets, state = controller.run(None, {k: np.float32(v) for k, v in readings.items()})
        simulator.step(run.policy(simulator.obs))
        np.testing.assert_allclose(targets, sim.ctrl, atol=2e-3)


def test_the_example_walks_the_stock_scene_without_torch_or_robotrl():
    scene = menagerie("unitree_go1")
    run = robotrl.train(write_starter(scene, "walk.py", "walk"), steps=1, quiet=True)
    example = "import runpy, sys; sys.modules.update(torch=None, robotrl=None)\n"
    example += "del sys.argv[0]; runpy.run_path(sys.argv[0])"
    files = ROOT / "examples/walk_on_board.py", run.export("go1.onnx", onboard=True), scene
    output = subprocess.check_output([sys.executable, "-c", example, *files], text=True)
    ahead, _, height = map(float, re.findall(r"(\S+) m ", output))
    assert ahead > 0.8 and height > 0.2  # the planned steps alone carry it this far


def test_any_tasks_controller_takes_its_parts_by_name_and_keeps_the_history():
    run = robotrl.train(task_on(SLIDER_XML, observation_history=3), steps=1, quiet=True)
    controller = onnxruntime.InferenceSession(run.export("slider.onnx", onboard=True))
    assert [each.name for each in controller.get_inputs()] == ["qpos", "qvel", "state"]
    simulator, state = started(run.source.task(), 1), np.zeros((1, 5), "f4")
    for _ in range(6):
        parts = {"qpos": simulator.physics.qpos, "qvel": simulator.physics.qvel, "state": state}
        action, _, state = controller.run(None, {k: np.float32(v) for k, v in parts.items()})
        np.testing.assert_allclose(action, run.policy(simulator.obs), atol=1e-5)
        simulator.step([[1.0]])


def test_steering_sets_the_command_within_its_limits():
    task = started(on(robotrl.Walking, write_urdf_dog())(), 1).task
    for key in ["up"] * 6 + ["left"]:
        task.steer(key)
    assert task.commands.now[0] == pytest.approx([task.sizes.command_limits[0], 0, 0.25])
    task.steer("end")
    assert task.caption() == ["stand still"]


@pytest.mark.parametrize("in_training", [False, True])
def test_a_script_can_pick_the_cube_with_the_pandas_found_gripper(in_training):
    task = on(robotrl.Picking, menagerie("franka_emika_panda"))(max_episode_steps=90)
    task.in_training = in_training
    simulator = started(task)
    for step in range(90):
        seen = task.observe()
        way = seen["to_cube"] + [0, 0, 0.05 * (step < 22)] if step < 45 else seen["cube_to_goal"]
        turn = np.arctan2(*seen["cube_turn"].T[::-1]) * (step < 35)
        simulator.step(np.column_stack([12 * way, turn, np.full(4, 1 if step < 38 else -1)]))
    assert task.succeeded().all()


def test_a_planar_walker_is_paid_for_moving_forward_and_cannot_pick():
    Path("planar.xml").write_text(PLANAR_XML)
    task = started(TaskSource.of(write_starter("planar.xml", "run.py", "walk")).task()).task
    task.sim.qvel[:, 0] = [0, 0.5, 1, -1]
    assert list(task.reward()["speed"]) == [0, 0.5, 1, 0]
    with pytest.raises(RobotrlError, match="gripper"):
        write_starter("planar.xml", "pick.py", "pick")
    assert not Path("pick.py").exists()


def test_check_says_when_a_robot_cannot_hold_its_pose():
    (warning,) = robotrl.check(menagerie("unitree_h1")).warnings
    assert "cannot hold its home pose" in warning


def test_a_task_must_look_alike_in_training_and_when_scored():
    task = task_on(SLIDER_XML, observe=lambda self: np.tile(self.sim.qpos, 1 + self.in_training))
    with pytest.raises(RobotrlError, match="in_training"):
        robotrl.train(task, steps=1, quiet=True)


def test_a_subclass_keeps_its_servos_and_trains_at_the_period_that_is_scored():
    servos = robotrl.Servos(kp={"*": 30, "*_shin": 50}, kd=1)
    walk = on(robotrl.Walking, write_urdf_dog(), servos=servos, control_period=0.025)
    scored, trained = walk(), walk()
    trained.in_training = True
    assert started(trained).dt == pytest.approx(started(scored).dt) == 0.024
    assert list(trained.sim.model.actuator_gainprm[:3, 0]) == [30, 30, 50]
