"""Runs a task: the clocks, resets, random streams and divergence checks."""

import sys
from typing import NamedTuple

import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike

from robotrl.core.errors import RobotrlError
from robotrl.core.limits import MAX_ENVS, usable_cores
from robotrl.core.state import State, prefixed, section
from robotrl.experience.capabilities import Mirror
from robotrl.sim.controls import control_names, home_controls
from robotrl.sim.model import compile_spec, home_keyframe
from robotrl.sim.outputs import check_outputs
from robotrl.sim.physics import Physics
from robotrl.sim.random import RowRandom
from robotrl.sim.randomization import Randomizer
from robotrl.sim.task import Task

NO_TIME_LIMIT = sys.maxsize
_ALL = slice(None)


class Step(NamedTuple):
    """What one step gave each row. No array is shared with a later step."""

    obs: np.ndarray
    reward: np.ndarray
    terminated: np.ndarray
    truncated: np.ndarray
    info: dict[str, np.ndarray]  # is_success, is_failure, is_diverged, reward_* and measure_*


class Simulator:
    """`rows` independent copies of a task. It never resets one unasked: the views decide that."""

    def __init__(self, task: Task, rows: int = 1, threads: int | None = None) -> None:
        if not 1 <= rows <= MAX_ENVS:
            raise RobotrlError(f"num_envs must be from 1 to {MAX_ENVS:,}, not {rows:,}.")
        model = compile_spec(task.load_spec(), task.model_path)
        if not model.nu:
            raise RobotrlError(
                f"'{task.model_path}' has no actuators, so there is nothing to control. "
                "Add an <actuator> section."
            )
        self.task, self.rows, self.model = task, rows, model
        self.substeps = max(1, round(task.control_period / model.opt.timestep))
        self.dt = self.substeps * model.opt.timestep
        self.max_steps = task.settings.max_episode_steps or task.max_episode_steps
        self.physics = Physics(model, rows, threads or usable_cores(), task.fresh_fields)
        self._keyframe = home_keyframe(model)
        self._equip(task)
        self._randomizer = Randomizer(task)
        everyone = np.arange(rows)
        self.physics.clear(everyone, self._keyframe)
        self.physics.refresh(everyone)
        task.setup()

        # A first start shows the shapes, and stops a task with wrong ones before it trains.
        task.random.seed(everyone, np.random.SeedSequence().generate_state(rows, np.uint64))
        self._start(everyone)
        self.observation_parts = check_outputs(task, rows)
        self.obs = self._observe()
        self.observation_space = _observation_space(self.obs)
        self.action_space = _action_space(task)
        self.action_names = task.action_names or tuple(control_names(model))
        self._nobody = np.zeros(rows, bool)
        self.critic_obs: np.ndarray | None = None
        self.mirror: Mirror | None = None

    def set_progress(self, progress: float) -> None:
        self.task.training_progress = progress

    def _equip(self, task: Task) -> None:
        model, keyframe = self.model, self._keyframe
        task.sim, task.random, task.dt = self.physics, RowRandom(self.rows), self.dt
        task.home_qpos = (model.key_qpos[keyframe] if keyframe >= 0 else model.qpos0).copy()
        task.home_ctrl = home_controls(model, keyframe)
        task.controls = task.control_map()
        task.steps = task.variable(dtype=np.int64)
        task.action = task.variable(len(task.controls.matrix))
        task.previous_action = task.variable(len(task.controls.matrix))

    def reset(self, rows: np.ndarray, seeds: ArrayLike | None = None) -> np.ndarray:
        """Start new episodes in the rows with these indices. Returns all rows' observations."""
        if seeds is not None:
            self.task.random.seed(rows, seeds)
        self._start(rows)
        obs = self._observe()
        self._randomizer.add_noise(obs, rows)
        self.obs[rows] = obs[rows]
        return self.obs.copy()

    def _start(self, rows: np.ndarray) -> None:
        task = self.task
        task.random.next_episode(rows)
        self.physics.clear(rows, self._keyframe)
        self.physics.ctrl[rows] = task.home_ctrl
        for variable in task.variables.values():
            variable[rows] = 0
        self._randomizer.reset(rows)
        task.reset(rows)
        self.physics.refresh(rows)
        task.update(rows)

    def step(self, action: ArrayLike, rows: np.ndarray | None = None) -> Step:
        """Advance one control period. Rows outside the mask `rows` give nothing of meaning."""
        task = self.task
        self._take(np.asarray(action))
        task.random.next_step()
        task.act(self._randomizer.before_step(task.action))
        diverged = self.physics.step(rows, self.substeps)
        np.add(task.steps, 1, out=task.steps)
        task.update(_ALL)

        obs = self._observe()
        self._randomizer.add_noise(obs, _ALL)
        terms = task.reward()
        values, info = np.empty((len(terms), self.rows)), {}
        for at, (name, term) in enumerate(terms.items()):
            values[at] = term
            info[f"reward_{name}"] = values[at]
        truncated = task.steps >= self.max_steps
        terminated = self._judge(info)
        if diverged is not None or np.count_nonzero(terminated | truncated):
            for name, measure in task.measures().items():
                info[f"measure_{name}"] = np.array(measure, float)
        if diverged is None:
            info["is_diverged"] = self._nobody.copy()
        else:
            # MuJoCo restarted these rows unasked, so nothing that they show really happened.
            for array in (*info.values(), terminated):
                array[diverged] = 0
            obs[diverged] = self.obs[diverged]
            truncated |= diverged
            info["is_diverged"] = diverged
        self.obs = obs
        return Step(obs.copy(), np.add.reduce(values), terminated, truncated, info)

    def _take(self, action: np.ndarray) -> None:
        task = self.task
        if action.shape != task.action.shape:
            raise RobotrlError(f"Expected actions of shape {task.action.shape}: {action.shape}.")
        if np.count_nonzero(np.isfinite(action)) < action.size:
            raise RobotrlError("An action is NaN or infinite.")
        task.previous_action[:] = task.action
        task.action[:] = action if task.raw_actions else np.minimum(np.maximum(action, -1), 1)

    def _judge(self, info: dict[str, np.ndarray]) -> np.ndarray:
        """Note failure and success in `info`, and return who terminated. Failure wins a tie."""
        failed, succeeded = self.task.failed(), self.task.succeeded()
        terminated = (self._nobody if failed is None else failed).copy()
        info["is_failure"] = terminated.copy()
        if succeeded is not None:
            info["is_success"] = succeeded & ~terminated
            if self.task.ends_on_success:
                terminated |= succeeded
        if (ended := self.task.ended()) is not None:
            terminated |= ended
        return terminated

    def _observe(self) -> np.ndarray:
        parts, dtype = self.task.observe(), self.task.observation_dtype
        if isinstance(parts, np.ndarray):
            return parts.astype(dtype)
        columns = [part.reshape(self.rows, -1) for part in parts.values()]
        return np.concatenate(columns, axis=1, dtype=dtype)

    def state(self) -> State:
        """Everything that the future depends on, as live arrays with the rows first."""
        state = {"obs": self.obs, "random": self.task.random.state}
        state |= prefixed("variable", self.task.variables)
        return state | prefixed("physics", self.physics.state())

    def restore(self, state: State) -> None:
        self.obs = state["obs"].copy()
        self.task.random.state[:] = state["random"]
        for name, values in section("variable", state).items():
            self.task.variables[name][:] = values
        self.physics.restore(section("physics", state))


def _observation_space(obs: np.ndarray) -> spaces.Box:
    low, high = (0, 255) if obs.dtype == np.uint8 else (-np.inf, np.inf)
    return spaces.Box(low, high, obs.shape[1:], obs.dtype.type)


def _action_space(task: Task) -> spaces.Box:
    if task.raw_actions:
        return spaces.Box(task.controls.low.astype("f4"), task.controls.high.astype("f4"))
    return spaces.Box(-1.0, 1.0, task.action.shape[1:])
