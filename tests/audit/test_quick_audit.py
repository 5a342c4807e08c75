import random
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.envs.mujoco import MujocoEnv
from toys import SLIDER_XML, Counting, task_on

import robotrl
from robotrl.audit.repeating import require_repeating
from robotrl.audit.tasks import require_sound
from robotrl.catalog import CUSTOM_TASKS
from robotrl.sources.source import TaskSource


def refusal(task):
    """The cause, which `check` and `train` must both give."""
    with pytest.raises(robotrl.RobotrlError) as refused:
        robotrl.train(task, steps=64, out="run", quiet=True)
    assert robotrl.check(task).problems == [str(refused.value)] and not Path("run").exists()
    return str(refused.value)


class Late:
    max_episode_steps = 1000

    def setup(self):
        self.bonus = np.zeros(self.sim.rows)

    def update(self, rows):
        self.bonus[rows] += self.steps[rows] == 950

    def reward(self):
        return {"bonus": self.bonus}


class LateAndFragile(Late):
    def failed(self):
        return np.abs(self.sim.qpos[:, 0]) > 0.05


class CountsResets:
    resets = 0

    def reset(self, rows):
        self.resets += len(rows)

    def reward(self):
        return {"hard": float(self.resets > 5000)}


class Smoother:
    level = 0.0


class HasHelper:
    def setup(self):
        self.smoother = Smoother()

    def reward(self):
        self.smoother.level = 0.9 * self.smoother.level + self.sim.qpos[:, 0]
        return {"smooth": self.smoother.level}


class OwnGenerator:
    def setup(self):
        self.rng = np.random.default_rng(0)

    def reset(self, rows):
        self.sim.qpos[rows, 0] = self.rng.random(len(rows))


class GrowsHeavier:
    def reset(self, rows):
        self.sim.parameter("body_mass")[rows] *= 1.1


class ResetsEveryone:
    def reset(self, rows):
        self.sim.qpos[:, 0] = 0.3


class AveragesRows:
    def reward(self):
        return {"near": -np.abs(self.sim.qpos).mean()}


class ReadsFirstRow:
    def reward(self):
        return {"near": np.full(self.sim.rows, self.sim.qpos[0, 0])}


class Logs:
    """Its state outlives resets, and changes nothing."""

    def setup(self):
        self.resets, self.seen, self.scratch = 0, [], np.zeros(self.sim.rows)

    def reset(self, rows):
        self.resets += 1
        self.seen.append(rows)

    def reward(self):
        self.scratch[:] = self.sim.qpos[:, 0]
        return {"x": self.scratch}


class Caches:
    gain = None

    def act(self, action):
        if self.gain is None:
            self.gain, self.force = np.eye(1, dtype="f4") / 3, self.sim.data("actuator_force")
        self.sim.ctrl[:] = action @ self.gain


class ResetsItsOwn:
    def setup(self):
        self.goal = np.zeros(self.sim.rows)

    def reset(self, rows):
        self.goal[rows] = self.random.uniform(rows)

    def reward(self):
        return {"near": self.goal - self.sim.qpos[:, 0]}


class DrawsGlobally:
    def reset(self, rows):
        self.sim.qpos[rows, 0] = np.random.uniform(-1, 1, len(rows)) + random.random()


class DrawsInSteps:
    def act(self, action):
        self.sim.ctrl[:] = action + np.random.normal(size=action.shape)


def slider(behaviour):
    return type(behaviour.__name__, (behaviour, task_on(SLIDER_XML, max_episode_steps=50)), {})


@pytest.mark.parametrize(
    ("behaviour", "cause"),
    [
        (Late, "across resets, in self.bonus."),
        (LateAndFragile, "across resets, in self.bonus."),
        (CountsResets, "across resets, in self.resets."),
        (HasHelper, "across resets, in self.smoother.level."),
        (OwnGenerator, "across resets, in self.rng."),
        (GrowsHeavier, "across resets, in self.sim.parameter('body_mass')."),
        (ResetsEveryone, "other envs"),
        (AveragesRows, "other envs"),
        (ReadsFirstRow, "other envs"),
    ],
)
def test_a_task_whose_episodes_are_not_their_own_is_refused(behaviour, cause):
    assert cause in refusal(slider(behaviour))


@pytest.mark.parametrize("behaviour", [Logs, Caches, ResetsItsOwn, DrawsGlobally, DrawsInSteps])
def test_a_sound_task_is_not(behaviour):
    assert require_sound(TaskSource.of(slider(behaviour))) == []


@pytest.mark.parametrize("name", CUSTOM_TASKS)
def test_the_built_in_tasks_would_pass(name):
    require_repeating(TaskSource.of(name))


def counting(change=None, **members):
    if change:
        members["step"] = lambda self, action: change(*Counting.step(self, action))
    return type("Env", (Counting,), members)


class Tires(Counting):
    total = 0

    def step(self, action):
        self.total += 1
        obs, reward, *rest = super().step(action)
        return obs, reward / self.total, *rest


@pytest.mark.parametrize(
    ("env", "cause"),
    [
        (counting(lambda obs, reward, a, b, info: (obs, reward, a or b, info)), "gave 4 values"),
        (counting(lambda obs, *rest: (np.zeros(3), *rest)), "shape (3,), which does not fit"),
        (counting(lambda obs, *rest: (obs * np.nan, *rest)), "NaN or infinite observation"),
        (counting(lambda obs, _, *rest: (obs, obs, *rest)), "shape (2,) as reward"),
        (counting(lambda obs, _, *rest: (obs, None, *rest)), "None as reward"),
        (counting(reset=lambda self, seed=None: np.zeros(2)), "must return (observation, info)"),
        (counting(action_space=spaces.Box(0, 0, (1,))), "nothing to choose"),
        (counting(action_space=spaces.Box(-np.inf, np.inf, (1,))), "finite bounds"),
        (
            lambda: gymnasium.wrappers.TimeLimit(counting(lambda *step: step[:4])(), 5),
            "expected 5, got 4",
        ),
        (Tires, "across resets, in Tires.total."),
    ],
)
def test_an_env_that_breaks_the_interface_is_refused(env, cause):
    assert cause in refusal(env)


@pytest.mark.parametrize(
    "env",
    [
        counting(lambda obs, reward, *rest: (list(obs), np.array([reward]), *rest)),
        counting(lambda *step: (*step[:4], None)),
        counting(lambda obs, *rest: (obs[:, None], *rest)),
        counting(reset=lambda self, seed=None: Counting.reset(self, seed=seed)),
    ],
)
def test_a_slip_with_one_meaning_is_mended(env):
    def each(task):
        return robotrl.evaluate(lambda obs: np.zeros(1), task, 4).each

    assert require_sound(TaskSource.of(env)) == [] and each(env) == each(Counting)


def test_an_env_with_chance_of_its_own_gets_a_warning():
    env = counting(lambda obs, _, *rest: (obs, np.random.default_rng().random(), *rest))
    assert "will not repeat" in require_sound(TaskSource.of(env))[0]


def test_a_motor_without_a_range_is_named():
    motors = '<motor name="free" joint="x"/></actuator>'
    Path("model.xml").write_text(SLIDER_XML.replace("</actuator>", motors))

    class Puck(MujocoEnv):
        def __init__(self):
            super().__init__("./model.xml", 2, spaces.Box(-np.inf, np.inf, (2,), np.float64))

    assert "actuator free" in refusal(Puck)


def test_a_setting_in_the_wrong_place_is_refused_unless_the_task_reads_it():
    with pytest.raises(robotrl.RobotrlError, match="inside `class Settings"):
        robotrl.train(task_on(SLIDER_XML, mass_scale=(0.8, 1.2)), steps=1, quiet=True)
    reads = task_on(SLIDER_XML, mass_scale=2.0, reward=lambda self: {"pay": self.mass_scale})
    assert not robotrl.check(reads).problems
