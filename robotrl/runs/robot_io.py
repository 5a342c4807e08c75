"""How a policy is wired to a robot. A run keeps this, so that export needs no task code."""

from typing import Self

import numpy as np
import pydantic

from robotrl.sim.controls import control_names
from robotrl.sim.simulator import Simulator
from robotrl.sources.source import TaskSource


class Controls(pydantic.BaseModel, frozen=True):
    """ctrl = clip(offset + action @ matrix, low, high)"""

    offset: list[float]
    matrix: list[list[float]]
    low: list[float]
    high: list[float]


class RobotIO(pydantic.BaseModel, frozen=True):
    observation_parts: list[tuple[str, int]]  # names and sizes, in order
    action_names: list[str]
    actuator_names: list[str]
    control_period: float
    controls: Controls | None  # None where the task's own `act` computes them

    @classmethod
    def of(cls, source: TaskSource) -> Self | None:
        if not source.task_class:
            return None
        simulator = Simulator(source.with_settings({"action_delay": 0}).task(), rows=4, threads=1)
        simulator.reset(np.arange(4), np.arange(4))
        task, space = simulator.task, simulator.action_space
        offset, matrix = task.controls.offset, task.controls.matrix
        if task.raw_actions:
            offset, matrix = 0 * offset, np.eye(len(offset))
        low, high = np.nan_to_num(
            [task.controls.low, task.controls.high], posinf=1e30, neginf=-1e30
        )
        is_linear = True
        for action in np.random.default_rng(0).uniform(
            space.low, space.high, (2, *task.action.shape)
        ):
            simulator.step(action)
            is_linear &= np.allclose(task.sim.ctrl, np.clip(offset + action @ matrix, low, high))
        controls = Controls(
            offset=offset.tolist(), matrix=matrix.tolist(), low=low.tolist(), high=high.tolist()
        )
        return cls(
            observation_parts=list(simulator.observation_parts.items()),
            action_names=list(simulator.action_names),
            actuator_names=control_names(simulator.model),
            control_period=simulator.dt,
            controls=controls if is_linear else None,
        )
