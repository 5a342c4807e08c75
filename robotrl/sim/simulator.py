"""Runs a task: the clocks, resets, random streams and divergence checks."""

import sys
from contextlib import nullcontext
from typing import NamedTuple

import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike

from robotrl.core.errors import RobotrlError
from robotrl.core.limits import MAX_ENVS, MAX_EPISODE_STEPS, usable_cores
from robotrl.core.state import State, prefixed, section
from robotrl.sim.controls import control_names, home_activations, home_controls
from robotrl.sim.global_draws import GlobalDraws
from robotrl.sim.ground import Ground
from robotrl.sim.model import compile_spec, home_keyframe, substeps
from robotrl.sim.observing import Observer, Seen
from robotrl.sim.outputs import check_outputs
from robotrl.sim.physics import OVERFLOW, Physics
from robotrl.sim.random import RowRandom
from robotrl.sim.randomizer import Randomizer
from robotrl.sim.task import Task
from robotrl.sim.touch import Touch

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
        self.substeps = substeps(model, task.control_period)
        self.dt = self.substeps * model.opt.timestep
        self.max_steps = task.settings.max_episode_steps or task.max_episode_steps
        if MAX_EPISODE_STEPS < self.max_steps < NO_TIME_LIMIT:
            raise RobotrlError(
                f"max_episode_steps must be at most {MAX_EPISODE_STEPS:,}, not {self.max_steps:,}."
            )
        self.physics = Physics(model, rows, threads or usable_cores(), task.fresh_fields)
        self._keyframe, self._global_draws = home_keyframe(model), GlobalDraws()
        everyone = np.arange(rows)
        self.physics.clear(everyone, self._keyframe)
        self.physics.refresh(everyone)
        self._equip(task)
        self._randomizer = Randomizer(task)
        with self._global_draws.seeded(key=1):
            task.setup()

        # A first start shows the shapes, and stops a task with wrong ones before it trains.
        task.random.seed(everyone, np.random.SeedSequence().generate_state(rows, np.uint64))
        self._start(everyone)
        if self.physics.overflowed:
            raise RobotrlError(OVERFLOW)
        self._observer = Observer(task, check_outputs(task, rows))
        self.observation_parts, self.mirror = self._observer.parts, self._observer.mirror()
        self._seen.columns = self._observer.newest
        true, self.critic_obs = self._observer.read()
        self.obs = self._observer.sense(true, everyone, is_start=True)
        self.observation_space = _observation_space(self.obs)
        self.action_space = _action_space(task)
        self.action_names = task.action_names or _moved_controls(task)
        self._nobody = np.zeros(rows, bool)

    def _equip(self, task: Task) -> None:
        model, keyframe = self.model, self._keyframe
        task.sim, task.random, task.dt = self.physics, RowRandom(self.rows), self.dt
        task.home_qpos = (model.key_qpos[keyframe] if keyframe >= 0 else model.qpos0).copy()
        task.home_ctrl = home_controls(model, keyframe)
        task.controls = task.control_map()
        if task.servos:  # the keyframe's controls were meant for other motors
            task.home_ctrl = task.controls.offset
        self._home_act = home_activations(model, keyframe, task.home_ctrl)
        task.steps = task.variable(dtype=np.int64)
        task.action = task.variable(len(task.controls.matrix))
        task.previous_action = task.variable(len(task.controls.matrix))
        self._curriculum = task.curriculum if task.in_training else None
        self._progress, self._verdict = 0.0, np.zeros(self.rows)  # +1 or -1 once an episode ends
        task.difficulty = self._difficulty = np.full(self.rows, 0.0 if self._curriculum else 1.0)
        task.ground = Ground(task)
        task.seen = self._seen = Seen()
        self._touch = Touch(task) if task.contact_parts else None
        if self._touch:
            task.touch = self._touch

    @property
    def draws_globally(self) -> bool:
        """Whether the task has drawn from `np.random` or `random`."""
        return self._global_draws.was_used

    def set_progress(self, progress: float) -> None:
        self._progress = progress

    def reset(self, rows: np.ndarray, seeds: ArrayLike | None = None) -> np.ndarray:
        """Start new episodes in the rows with these indices. Returns all rows' observations."""
        if seeds is not None:
            self.task.random.seed(rows, seeds)
        self._start(rows)
        with self._global_draws.seeded(self.task.random.key(0)):
            true, for_critic = self._observer.read()
        self.obs[rows] = self._observer.sense(true, rows, is_start=True)
        if for_critic is not None and self.critic_obs is not None:
            self.critic_obs[rows] = for_critic[rows]
        return self.obs.copy()

    def _start(self, rows: np.ndarray) -> None:
        task, physics = self.task, self.physics
        task.random.next_episode(rows)
        physics.clear(rows, self._keyframe)
        physics.ctrl[rows] = task.home_ctrl
        if self._home_act.size:
            physics.data("act")[rows] = self._home_act
        for variable in task.variables.values():
            variable[rows] = 0
        if self._curriculum:
            past = self._difficulty[rows], self._verdict[rows]
            self._difficulty[rows] = self._curriculum.next(*past, self._progress)
            self._verdict[rows] = 0
        self._randomizer.reset(rows)
        # Draws from a global generator are a row's own only if rows start one at a time.
        for some in rows[:, None] if self._global_draws.was_used else [rows] * bool(len(rows)):
            with self._global_draws.seeded(task.random.key(some[0])):
                task.reset(some)
                physics.start(some)
                task.update(some)

    def step(self, action: ArrayLike, rows: np.ndarray | None = None) -> Step:
        """Advance one control period. Rows outside the mask `rows` give nothing of meaning."""
        task = self.task
        self._take(np.asarray(action))
        task.random.next_step()
        with self._global_draws.seeded(task.random.key(0)):
            diverged = self._advance(rows)
            true, self.critic_obs = self._observer.read()
            obs = self._observer.sense(true, _ALL, is_start=False)
            terms = task.reward()
            values, info = np.empty((len(terms), self.rows)), {}
            for at, (name, term) in enumerate(terms.items()):
                values[at] = term
                info[f"reward_{name}"] = values[at]
            truncated = task.steps >= self.max_steps
            terminated = self._judge(info)
            if diverged is not None or np.count_nonzero(terminated | truncated):
                self._note_ends(terminated | truncated, info)
        if diverged is None:
            info["is_diverged"] = self._nobody.copy()
        else:
            # MuJoCo restarted these rows unasked, so nothing that they show really happened.
            for array in (*info.values(), terminated):
                array[diverged] = 0
            obs[diverged] = self.obs[diverged]
            if self.critic_obs is not None:
                self.critic_obs[diverged] = 0
            truncated |= diverged
            info["is_diverged"] = diverged
        self.obs = obs
        return Step(obs.copy(), np.add.reduce(values), terminated, truncated, info)

    def _advance(self, rows: np.ndarray | None) -> np.ndarray | None:
        task, randomizer = self.task, self._randomizer
        shoves, self._seen.obs = randomizer.draw_shoves(), self.obs
        task.act(randomizer.delayed(task.action))
        with nullcontext() if shoves is None else randomizer.shoving(shoves):
            diverged = self.physics.step(rows, self.substeps)
        np.add(task.steps, 1, out=task.steps)
        if self._touch:
            self._touch.update()
        task.update(_ALL)
        return diverged

    def _note_ends(self, ended: np.ndarray, info: dict[str, np.ndarray]) -> None:
        for name, measure in self.task.measures().items():
            info[f"measure_{name}"] = np.array(np.broadcast_to(measure, self.rows), float)
        went_well = info.get("is_success", ~info["is_failure"])
        self._verdict[ended] = np.where(went_well, 1, -1)[ended]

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

    def state(self) -> State:
        """Everything that the future depends on, as live arrays with the rows first."""
        state = {"obs": self.obs, "random": self.task.random.state}
        if self.critic_obs is not None:
            state["critic_obs"] = self.critic_obs
        if self._curriculum:
            state |= {"difficulty": self._difficulty, "verdict": self._verdict}
        state |= prefixed("variable", self.task.variables)
        return state | prefixed("physics", self.physics.state())

    def restore(self, state: State) -> None:
        self.obs = state["obs"].copy()
        self.task.random.state[:] = state["random"]
        if self.critic_obs is not None:
            self.critic_obs = state["critic_obs"].copy()
        if self._curriculum:
            self._difficulty[:], self._verdict[:] = state["difficulty"], state["verdict"]
        variables = self.task.variables
        for name, values in section("variable", state).items():
            # One that is no attribute of the task, and each of format 1, goes by its position.
            by_position = name.isdigit() and int(name) < len(variables)
            variable = [*variables.values()][int(name)] if by_position else variables.get(name)
            if variable is None or variable.shape != values.shape:
                raise RobotrlError(f"The task's variable {name!r} is gone, or has another shape.")
            variable[:] = values
        self.physics.restore(section("physics", state))


def _moved_controls(task: Task) -> tuple[str, ...]:
    names, matrix = control_names(task.sim.model), task.controls.matrix
    return tuple(names[at] for at in matrix.argmax(axis=1)) if task.servos else tuple(names)


def _observation_space(obs: np.ndarray) -> spaces.Box:
    low, high = (0, 255) if obs.dtype == np.uint8 else (-np.inf, np.inf)
    return spaces.Box(low, high, obs.shape[1:], obs.dtype.type)


def _action_space(task: Task) -> spaces.Box:
    if task.raw_actions:
        return spaces.Box(task.controls.low.astype("f4"), task.controls.high.astype("f4"))
    return spaces.Box(-1.0, 1.0, task.action.shape[1:])
