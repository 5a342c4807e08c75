"""What any task can declare in a line."""

import mujoco
import numpy as np
import pytest
from toys import SLIDER_XML, same_weights, task_on

import robotrl
from robotrl import RobotrlError
from robotrl.experience.stream import EnvStream
from robotrl.sim.simulator import Simulator
from robotrl.sources.source import TaskSource

HOPPING_XML = """<mujoco><worldbody><geom name="floor" type="plane" size="0 0 1"/>
  <body name="ball" pos="0 0 .1"><freejoint/><geom name="skin" size=".1" mass="2"/><site name="s"/>
  </body></worldbody>
  <actuator><motor site="s" gear="0 0 60 0 0 0" ctrlrange="-1 1"/></actuator></mujoco>"""
TWO_ARMS_XML = """<mujoco><option gravity="0 0 0"/>
  <default><geom size=".05" pos=".2 0 0"/></default>
  <worldbody><body pos="0 .3 0"><joint name="left"/><geom/></body>
  <body pos="0 -.3 0"><joint name="right"/><geom/></body></worldbody>
  <actuator><motor joint="left" gear="5" ctrlrange="-2 2"/>
  <position joint="right" kp="1" forcerange="-10 10"/></actuator></mujoco>"""


def counting(**members):
    def observe(self):
        return {"step": 1.0 * self.steps, "twice": 2.0 * self.steps, "secret": -1.0 * self.steps}

    return task_on(SLIDER_XML, observe=observe, **members)


def started(task, rows=1, in_training=False, **settings):
    made = task(**settings)
    made.in_training = in_training
    simulator = Simulator(made, rows)
    simulator.reset(np.arange(rows), np.arange(rows))
    return simulator


def test_the_policy_sees_a_delayed_history_and_the_critic_the_whole_truth():
    task = counting(
        critic_only=["secret"],
        observation_history=3,
        observation_delay={"twice": 2},
        max_episode_steps=4,
    )
    stream = EnvStream(TaskSource.of(task).vector_env(1))
    stream.reset(seed=0)
    *_, last = [stream.step(np.zeros((1, 1))) for _ in range(4)]
    assert last.next_obs.tolist() == [[2, 0, 3, 2, 4, 4]]
    assert (last.critic_obs.tolist(), last.next_critic_obs.tolist()) == ([[3, 6, -3]], [[4, 8, -4]])
    assert not stream.obs.any() and not stream.critic_obs.any()  # nothing of the last episode


def test_each_part_has_its_own_noise_and_each_row_its_own_delay():
    task = counting(observation_noise={"step": 0.5}, observation_delay={"twice": (0, 2)})
    simulator = started(task, 400)
    *_, obs = [simulator.step(np.zeros((400, 1))).obs for _ in range(3)]
    assert obs[:, 0].std() == pytest.approx(0.5, rel=0.15)
    assert (set(obs[:, 1]), set(obs[:, 2])) == ({2, 4, 6}, {-3})


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({"observation_noise": {"stp": 1}}, "Did you mean 'step'"),
        ({"critic_only": ["step", "twice", "secret"]}, "nothing"),
        ({"left_right": {"step": "vector"}}, "has 1 numbers"),
        ({"contact_parts": ["puk"]}, "Did you mean 'puck'"),
        ({"servos": robotrl.Servos({"y": 1}, 1)}, "actuated joint 'y'"),
        ({"observation_history": 0}, "history"),
    ],
)
def test_a_wrong_declaration_is_named(members, message):
    with pytest.raises(RobotrlError, match=message):
        started(counting(**members))


def test_servos_act_alike_over_torque_and_position_motors():
    simulator = started(task_on(TWO_ARMS_XML, servos=robotrl.Servos(kp=100, kd=5, scale=0.25)))
    simulator.step(np.ones((1, 2)))
    for _ in range(50):
        assert np.ptp(simulator.physics.qpos) < 1e-9
        assert np.abs(simulator.physics.data("qfrc_actuator")).max() <= 10
        simulator.step(np.ones((1, 2)))
    assert simulator.physics.qpos[0] == pytest.approx(0.25, abs=1e-3)


def test_a_policy_trained_with_a_mirror_acts_as_its_own_image():
    left_right = {"qpos": "joints", "qvel": "joints"}
    task = task_on(TWO_ARMS_XML, servos=robotrl.Servos(9, 1), left_right=left_right)
    policy = robotrl.train(task, steps=300, num_envs=4, quiet=True).policy
    left, right = policy(np.array([0.1, 0.2, 0.3, 0.4]))
    assert policy(-np.array([0.2, 0.1, 0.4, 0.3])) == pytest.approx([-right, -left], abs=1e-6)
    assert abs(left + right) > 1e-5


def test_contacts_and_air_time_follow_a_hop():
    simulator = started(task_on(HOPPING_XML, contact_parts=["ball", "skin"]))
    touch = simulator.task.touch
    for _ in range(20):
        simulator.step(np.zeros((1, 1)))
    assert touch.force[0] == pytest.approx(2 * 9.81, rel=0.01) and not touch.air_time.any()
    pushes = [1] * 5 + [0] * 60
    landings = [(simulator.step(np.array([[push]])), touch.landed[0, 0])[1] for push in pushes]
    speed, height = 20.19 * 0.1, 20.19 * 0.1**2 / 2
    flight = 0.1 + (speed + (speed**2 + 2 * 9.81 * height) ** 0.5) / 9.81
    assert max(landings) == pytest.approx(flight, abs=0.04)


@pytest.mark.parametrize(
    "setting", [{"ground_roughness": 0.1}, {"ground_steps": 0.08}, {"ground_slope": 15}]
)
def test_the_grounds_height_is_where_rays_hit_it(setting):
    simulator = started(task_on(HOPPING_XML), 3, **setting)
    places = np.random.default_rng(0).uniform(1, 6, (3, 40, 2))
    heights = simulator.task.ground.height(places)
    model, data = simulator.model, mujoco.MjData(simulator.model)
    for row in range(3):
        data.mocap_pos, data.mocap_quat = (
            simulator.physics.data(field)[row] for field in ("mocap_pos", "mocap_quat")
        )
        mujoco.mj_forward(model, data)
        shown, down = np.array([1, 1, 1, 0, 0, 0], "u1"), np.array([0, 0, -1.0])
        hits = [
            9 - mujoco.mj_ray(model, data, [*xy, 9], down, shown, 1, -1, None) for xy in places[row]
        ]
        assert np.abs(hits - heights[row]).mean() < 0.008
    assert heights.std() > 0.015 and np.allclose(simulator.task.ground.height(0 * places), 0)
    for _ in range(5):
        simulator.step(np.zeros((3, 1)))
    assert simulator.physics.qpos[:, 2].min() > 0.08  # it carries the ball


def test_levels_follow_each_rows_results_in_training_alone():
    def failed(self):
        return (self.difficulty > 0.6) | (np.arange(self.sim.rows) == 1)

    task = task_on(SLIDER_XML, curriculum=robotrl.Levels(4), failed=failed, max_episode_steps=1)
    simulator, seen = started(task, 2, in_training=True), []
    for _ in range(5):
        simulator.step(np.zeros((2, 1)))
        simulator.reset(np.arange(2))
        seen.append(simulator.task.difficulty.tolist())
    assert seen == [[0.25, 0], [0.5, 0], [0.75, 0], [0.5, 0], [0.75, 0]]
    assert started(task).task.difficulty == 1


@pytest.mark.parametrize("curriculum", [robotrl.Ramp(1), robotrl.Levels(50)])
def test_a_curriculum_is_checkpointed_and_scores_use_the_full_task(curriculum):
    def reward(self):
        return {"hard": self.difficulty * (1 + 0.01 * self.action[:, 0])}

    task = task_on(SLIDER_XML, curriculum=curriculum, reward=reward, max_episode_steps=10)
    settings = {"steps": 600, "num_envs": 4, "rollout_steps": 16, "quiet": True}
    whole = robotrl.train(task, **settings)
    cut = robotrl.train(task, callback=lambda row: row["steps"] > 300, **settings)
    assert same_weights(whole, robotrl.resume(cut, quiet=True))
    assert whole.metrics[0]["mean_return"] < 1 < whole.metrics[-1]["mean_return"] < 7
    assert whole.evaluate(2).mean_return == pytest.approx(10, rel=0.02)
