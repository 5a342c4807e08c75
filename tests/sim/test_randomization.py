import random

import mujoco
import numpy as np
import pytest
from toys import SLIDER_XML, menagerie, task_on

import robotrl
from robotrl import RobotrlError
from robotrl.sim.simulator import Simulator

FREE_XML = """<mujoco><option gravity="0 0 0"/><worldbody><body name="hull"><freejoint/>
  <geom size=".1" mass="19"/><body name="tip" pos=".3 0 0"><joint name="j"/>
  <geom size=".02" mass="1"/><site name="pad" size=".1"/></body></body></worldbody>
  <actuator><motor joint="j" ctrlrange="-1 1"/></actuator></mujoco>"""
ARM_XML = """<mujoco><option gravity="0 0 0"/><worldbody><body>
  <joint name="j" axis="0 1 0" range="-90 90" damping="1" {joint}/>
  <geom type="capsule" fromto="0 0 0 .3 0 0" size=".02"/></body></worldbody>
  <actuator>{actuator}</actuator><sensor>{sensor}</sensor>
  <keyframe><key name="home" qpos="-0.6"/></keyframe></mujoco>"""
BALL_XML = """<mujoco>{size}<worldbody><geom type="plane" size="0 0 1"/>
  <body name="ball" pos="0 0 {height}"><freejoint/><geom size=".1"/><site name="skin" size=".2"/>
  {more}</body></worldbody><sensor><touch name="feel" site="skin"/></sensor>
  <actuator><motor site="skin" gear="0 0 90 0 0 0" ctrlrange="-1 1"/></actuator></mujoco>"""


def arm(actuator='<position joint="j" kp="200"/>', joint="", sensor=""):
    return ARM_XML.format(actuator=actuator, joint=joint, sensor=sensor)


def ball(height=0.1, size="", more=""):
    return BALL_XML.format(height=height, size=size, more=more)


def started(task, rows=1, **settings):
    simulator = Simulator(task(**settings), rows)
    simulator.reset(np.arange(rows), np.arange(rows))
    return simulator


@pytest.mark.parametrize(
    "field", ["cfrc_ext", "cfrc_int", "cacc", "subtree_linvel", "subtree_angmom", "energy"]
)
def test_a_field_that_mujoco_leaves_out_is_computed(field):
    def reset(self, rows):
        self.sim.qvel[rows, :6] = 0.1, 0, -0.1, 1, 2, 3

    more = '<body pos=".2 0 .1"><joint/><geom size=".05"/></body>'
    simulator = started(task_on(ball(more=more), reset=reset), mass_scale=2)
    values, model = simulator.physics.data(field), simulator.model
    simulator.step(np.zeros((1, 1)))
    model.body_mass[:], model.body_inertia[:] = 2 * model.body_mass, 2 * model.body_inertia
    mujoco.mj_setConst(model, data := mujoco.MjData(model))
    model.opt.enableflags |= int(mujoco.mjtEnableBit.mjENBL_ENERGY)
    data.qpos, data.qvel = simulator.physics.qpos[0], simulator.physics.qvel[0]
    for compute in mujoco.mj_forward, mujoco.mj_rnePostConstraint, mujoco.mj_subtreeVel:
        compute(model, data)
    assert np.abs(values).max() > 1e-4 and np.allclose(values[0], getattr(data, field), 1e-4, 1e-6)


def test_sensordata_is_as_fresh_as_a_named_sensor():
    reads = (lambda sim: sim.sensor("feel"), lambda sim: sim.data("sensordata"))
    readings = []
    for read in reads:
        simulator = started(task_on(ball(0.101)))
        values = read(simulator.physics)
        simulator.step(np.zeros((1, 1)))
        readings.append(values.item())
    assert readings[0] == readings[1] > 0


@pytest.mark.parametrize("where", ["act", "reset"])
def test_a_push_adds_to_the_tasks_own_force(where):
    def blow(self, rows_or_action):
        self.sim.data("xfrc_applied")[:, 1, 0] = 5

    xml, still = SLIDER_XML.replace('damping="2"', ""), np.zeros((50, 1))
    shoved = {"push_speed": 1, "push_interval": 0.04}
    speeds = []
    for members, settings in ({where: blow}, shoved), ({where: blow}, {}), ({}, shoved):
        simulator = started(task_on(xml, **members), 50, **settings)
        speeds.append([simulator.step(still).obs[:, 1] for _ in range(3)])
    assert np.allclose(speeds[0], np.add(speeds[1], speeds[2]), atol=1e-6) and np.any(speeds[2])


def test_a_push_moves_the_whole_robot_however_light_its_subject():
    simulator = started(task_on(FREE_XML, subject="tip"), 200, push_speed=1, push_interval=0.001)
    simulator.step(np.zeros((200, 1)))
    speeds = np.linalg.norm(simulator.physics.data("subtree_linvel")[:, 1], axis=1)
    assert 0.95 < speeds.max() <= 1


def test_motor_scale_scales_a_joints_torque_limit():
    task = task_on(arm(joint='actuatorfrcrange="-2 2"'))
    simulator = started(task, motor_scale=0.5)
    simulator.step(np.ones((1, 1)))
    assert simulator.physics.data("qfrc_actuator").item() == pytest.approx(1)


@pytest.mark.parametrize(
    ("xml", "setting"),
    [
        (SLIDER_XML, {"friction_scale": 0.5}),
        (ball().replace("<geom ", '<geom condim="1" '), {"friction_scale": 0.5}),
        (SLIDER_XML.replace('axis="1 0 0"', 'axis="0 0 1"'), {"push_speed": 1}),
        (SLIDER_XML, {"gain_scale": 2}),
        (SLIDER_XML, {"ground_slope": 5}),
        (SLIDER_XML, {"friction_scale": (-1, 1)}),
        (SLIDER_XML, {"payload_mass": -2}),
        (SLIDER_XML, {"max_episode_steps": 100_001}),
    ],
)
def test_a_setting_that_cannot_take_effect_is_refused_by_name(xml, setting):
    with pytest.raises(RobotrlError, match=next(iter(setting)).split("_")[0]):
        robotrl.make_vec_env(task_on(xml), 1, task_settings=setting)


@pytest.mark.parametrize(
    "actuator",
    [
        '<pid joint="j" kp="50" ki="3" input="pos"/>',
        '<pid joint="j" kp="50" input="pos" slewmax="1"/>',
        '<position joint="j" kp="50" delay=".05" nsample="25"/>',
        '<position joint="j" kp="50" timeconst=".1"/>',
        '<intvelocity joint="j" kp="50" actrange="-2 2" ctrlrange="-1 1"/>',
    ],
)
def test_no_kind_of_servo_lurches_at_a_reset(actuator):
    simulator = started(task_on(arm(actuator), action_reach=0.5))
    angles = [simulator.step(np.zeros((1, 1))).obs[0, 0] for _ in range(10)]
    assert angles == pytest.approx([-0.6] * 10, abs=1e-5)


def test_a_delayed_sensor_starts_from_the_present():
    xml = arm(sensor='<jointpos name="angle" joint="j" delay=".05" nsample="25"/>')
    assert started(task_on(xml)).physics.sensor("angle").item() == pytest.approx(-0.6)


def test_contacts_that_overflow_are_never_silent(tmp_path):
    crowd = "".join(f'<geom size=".1" pos="{x / 99} 0 0"/>' for x in range(150))
    (path := tmp_path / "crowd.xml").write_text(ball(0.15, '<size memory="60K"/>', crowd))
    assert "memory" in robotrl.check(path).problems[0]
    simulator = started(task_on(path.read_text()))
    assert any(simulator.step(np.zeros((1, 1))).info["is_diverged"][0] for _ in range(20))


def test_envs_are_limited_by_their_bytes():
    task = task_on(SLIDER_XML, model_file=menagerie("unitree_go1"))
    with pytest.raises(RobotrlError, match=r"GiB.*num_envs"):
        Simulator(task(), 16_384)


def test_latency_is_finer_than_a_control_step():
    task = task_on(SLIDER_XML.replace('damping="2"', "").replace("0.01", "0.002"))
    speeds = [
        started(task, action_latency=seconds).step(np.ones((1, 1))).obs[0, 1]
        for seconds in (0, 0.005, 0.01)
    ]
    assert speeds == pytest.approx([0.2, 0.15, 0.1])


def test_payload_centre_of_mass_and_gains_vary_by_row():
    settings = {"payload_mass": (1, 2), "mass_offset": 0.05, "gain_scale": (0.5, 1.5)}
    simulator = started(task_on(arm()), 200, **settings)
    for _ in range(3):  # nothing builds up from one episode to the next
        simulator.reset(np.arange(200))
    drawn, model = simulator.physics.parameters, simulator.model
    for values, ends in (
        (drawn["body_mass"][:, 1] - model.body_mass[1], (1, 2)),
        (drawn["body_ipos"][:, 1] - model.body_ipos[1], (-0.05, 0.05)),
        (drawn["actuator_gainprm"][:, 0, 0] / 200, (0.5, 1.5)),
    ):
        assert (values.min(), values.max()) == pytest.approx(ends, abs=0.04 * np.ptp(ends))
    assert np.array_equal(drawn["actuator_gainprm"][..., 0], -drawn["actuator_biasprm"][..., 1])


@pytest.mark.parametrize("draw", [lambda: np.random.uniform(), lambda: random.random()])
def test_a_start_from_a_global_generator_repeats_at_any_batch_size(draw):
    def reset(self, rows):
        self.sim.qpos[rows, 0] = [draw() for _ in rows]

    task = task_on(SLIDER_XML, reset=reset)
    np.random.seed(0), random.seed(0)
    few, many, after = started(task, 2).obs, started(task, 5).obs, draw()
    np.random.seed(0), random.seed(0)
    assert np.array_equal(few, many[:2]) and len(set(many[:, 0])) == 5 and after == draw()


def test_variables_that_change_places_keep_their_values():
    def task(*order):
        def setup(self):
            for name in order:
                setattr(self, name, self.variable())

        return started(task_on(SLIDER_XML, setup=setup))

    before, after = task("a", "b"), task("b", "a")
    before.task.a, before.task.b = 1, 2
    after.restore(before.state())
    assert (after.task.a, after.task.b) == (1, 2)
    with pytest.raises(RobotrlError, match="variable 'b'"):
        task("a", "c").restore(before.state())
