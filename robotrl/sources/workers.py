"""Shares the copies of a foreign env among the cores, where its steps are dear enough to gain."""

import subprocess
import time
import traceback
from contextlib import closing, suppress
from typing import Any

import numpy as np
from gymnasium.vector import VectorEnv

from robotrl.core.errors import RobotrlError, explain
from robotrl.core.processes import HUNG_UP, pipes_to_parent, receive, send, start_worker
from robotrl.sources.bundled import BundledTask
from robotrl.sources.foreign_vector import EnvGroup, ForeignVectorEnv
from robotrl.sources.source import TaskSource

_LEAST_SECONDS = 1e-3  # of stepping that a process must get, to be worth its messages
_TIMED_STEPS = 7
_AWAKE_SECONDS = 0.02  # longer than most waits between steps, and shorter than an update
_CLOSING_SECONDS = 5


def training_env(source: TaskSource, num_envs: int, cores: int) -> VectorEnv:
    """Every row gives the same steps, whichever process it is in."""
    env = source.vector_env(num_envs, cores, training=True)
    if not isinstance(env, ForeignVectorEnv) or min(cores, num_envs) == 1:
        return env
    groups = min(cores, num_envs, int(num_envs * _step_seconds(source) / _LEAST_SECONDS))
    if groups < 2:
        return env
    try:
        task = BundledTask.of(source)
    except RobotrlError:
        return env
    if task.live or not task.record.probe:  # no copy of it is known to behave the same
        return env
    own, *sizes = map(len, np.array_split(np.arange(num_envs), groups))
    helpers = [_Worker(task, size) for size in sizes]
    for spare in env.envs[own:]:
        spare.close()
    shared = ForeignVectorEnv(env.envs[:own], helpers)
    try:
        for helper in helpers:
            helper.answer()
    except BaseException:
        shared.close()
        raise
    return shared


def _step_seconds(source: TaskSource) -> float:
    with closing(source.vector_env(1)) as env:
        env.reset(seed=0)
        env.action_space.seed(0)
        times = []
        for action in [env.action_space.sample() for _ in range(_TIMED_STEPS)]:
            began = time.perf_counter()
            env.step(action)
            times.append(time.perf_counter() - began)
    return min(times)


class _Worker:
    def __init__(self, task: BundledTask, size: int) -> None:
        self.size, self._name, self._process = size, task.record.name, start_worker(__name__, 1)
        self.ask("start", task, size)

    def ask(self, method: str, *arguments: object) -> None:
        with suppress(*HUNG_UP):  # `answer` tells of it
            send(self._process.stdin, (method, arguments))

    def answer(self) -> Any:
        try:
            result, problem = receive(self._process.stdout, _AWAKE_SECONDS)
        except HUNG_UP:
            problem = f"Its process died with exit status {self._process.wait()}."
        if problem:
            raise RobotrlError(f"{self._name} failed in a worker. {problem}")
        return result

    def close(self) -> None:
        try:
            self._process.communicate(timeout=_CLOSING_SECONDS)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.communicate()


def serve() -> None:
    """A worker's life. It ends when its parent hangs up, or dies."""
    (requests, results), group = pipes_to_parent(), EnvGroup([])
    with suppress(*HUNG_UP):
        while True:
            method, arguments = receive(requests, _AWAKE_SECONDS)
            result, problem = None, None
            try:
                if method == "start":
                    source, size = arguments[0].open(), arguments[1]
                    group = EnvGroup([source.foreign_env() for _ in range(size)])
                else:
                    result = getattr(group, method)(*arguments)
            except Exception as error:
                problem = explain(error) or traceback.format_exc()
            send(results, (result, problem))
    group.close()
