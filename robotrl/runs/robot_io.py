"""How a policy is wired to a robot. A run keeps this, so that export needs no task code."""

from typing import Self

import numpy as np
import pydantic

from robotrl.core.errors import RobotrlError
from robotrl.experience.stream import EnvStream
from robotrl.robots.walking import Walking
from robotrl.sim.controls import control_names
from robotrl.sim.servos import actuated_joints, torque_limits
from robotrl.sim.simulator import Simulator
from robotrl.sim.task import Task
from robotrl.sources.source import TaskSource

_UNLIMITED = 1e30  # JSON has no infinity


class Controls(pydantic.BaseModel, frozen=True):
    """ctrl = clip(offset + action @ matrix, low, high)"""

    offset: list[float]
    matrix: list[list[float]]
    low: list[float]
    high: list[float]

    @classmethod
    def of(cls, task: Task) -> Self:
        offset, matrix = task.controls.offset, task.controls.matrix
        if task.raw_actions:
            offset, matrix = 0 * offset, np.eye(len(offset))
        low, high = np.clip([task.controls.low, task.controls.high], -_UNLIMITED, _UNLIMITED)
        return cls(
            offset=offset.tolist(), matrix=matrix.tolist(), low=low.tolist(), high=high.tolist()
        )


class ServoIO(pydantic.BaseModel, frozen=True):
    """torque = clip(kp·(target − angle) − kd·speed, ±limit), for each actuated joint."""

    joint_names: list[str]
    kp: list[float]
    kd: list[float]
    torque_limits: list[float]
    home_angles: list[float]

    @classmethod
    def of(cls, task: Task) -> Self:
        model = task.sim.model
        return cls(
            joint_names=actuated_joints(model),
            kp=model.actuator_gainprm[:, 0].tolist(),
            kd=np.abs(model.actuator_biasprm[:, 2]).tolist(),
            torque_limits=np.minimum(torque_limits(model), _UNLIMITED).tolist(),
            home_angles=task.home_ctrl.tolist(),
        )


class WalkingIO(pydantic.BaseModel, frozen=True):
    home_height: float
    command_limits: tuple[float, float, float]
    controls: Controls  # to which the gait's offsets are added
    gait: dict[str, float | list[float] | list[list[float]]]

    @classmethod
    def of(cls, task: Walking) -> Self | None:
        """None if a subclass shows its policy something else, or moves its joints otherwise."""
        ours, theirs = Walking.observe(task), task.observe()
        for name in theirs.keys() - set(task.critic_only):
            if name in Walking.critic_only or not np.array_equal(ours.get(name, 0), theirs[name]):
                return None
        if type(task).act is not Walking.act:
            return None
        return cls(
            home_height=task.home_height,
            command_limits=task.sizes.command_limits,
            controls=Controls.of(task),
            gait={name: np.array(value).tolist() for name, value in task.gait._asdict().items()},
        )


class RobotIO(pydantic.BaseModel, frozen=True):
    observation_parts: list[tuple[str, int]]  # names and sizes, in order
    observation_history: int = 1
    action_names: list[str]
    actuator_names: list[str]
    control_period: float
    controls: Controls | None  # None where the task's own `act` computes them
    servos: ServoIO | None = None
    walking: WalkingIO | None = None

    @classmethod
    def of(cls, source: TaskSource) -> Self | None:
        if not source.task_class:
            return None
        simulator = Simulator(source.with_settings({"action_delay": 0}).task(), rows=4, threads=1)
        simulator.reset(np.arange(4), np.arange(4))
        task, space = simulator.task, simulator.action_space
        controls, is_linear = Controls.of(task), True
        shape = 2, *task.action.shape
        for action in np.random.default_rng(0).uniform(space.low, space.high, shape):
            simulator.step(action)
            linear = np.clip(
                controls.offset + action @ controls.matrix, controls.low, controls.high
            )
            is_linear &= np.allclose(task.sim.ctrl, linear)
        return cls(
            observation_parts=list(simulator.observation_parts.items()),
            observation_history=task.observation_history,
            action_names=list(simulator.action_names),
            actuator_names=control_names(simulator.model),
            control_period=simulator.dt,
            controls=controls if is_linear else None,
            servos=ServoIO.of(task) if task.servos else None,
            walking=WalkingIO.of(task) if isinstance(task, Walking) else None,
        )

    def require_fit(self, training: EnvStream) -> None:
        """Refuse to train a policy that could not then be scored."""
        observed = self.observation_history * sum(size for _, size in self.observation_parts)
        sizes = training.obs[0].size, training.env.single_action_space.shape
        if sizes != (observed, (len(self.action_names),)):
            raise RobotrlError(
                "The task's observation and action must have the same sizes with and without "
                "in_training."
            )
