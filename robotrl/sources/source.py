"""Every way to name a task, as one type that makes its environments."""

import dataclasses
import shlex
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import gymnasium
from gymnasium.envs.registration import EnvSpec
from gymnasium.vector import AutoresetMode, VectorEnv

from robotrl.bundles.bundle import load_object
from robotrl.catalog import TASKS, task_class
from robotrl.core.errors import RobotrlError, unknown
from robotrl.core.limits import MAX_ENVS, usable_cores
from robotrl.sim.task import Task
from robotrl.sim.vector_env import TaskVectorEnv
from robotrl.sources.foreign_making import make_foreign
from robotrl.sources.foreign_vector import ForeignVectorEnv
from robotrl.sources.pool import POOLED, PoolTask, PoolVectorEnv

PLAIN = "gymnasium:"  # before an id, asks for Gymnasium's own env and not the batched one
MODEL_SUFFIXES = ".xml", ".mjcf", ".mjb", ".urdf"
_REGISTRARS = {"dm_control": "shimmy"}  # the module that registers the ids of a namespace


@dataclass(frozen=True)
class TaskSource:
    name: str  # for people
    maker: type[Task] | EnvSpec | Callable[..., Any]
    settings: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    id: str | None = None  # what finds a built-in or registered task again
    model_path: Path | None = None  # replaces the task's own, with a stored copy
    excused: frozenset[str] = frozenset()  # settings that are taken even if they can do nothing

    @classmethod
    def of(cls, task: "TaskLike", settings: Mapping[str, Any] | None = None) -> "TaskSource":
        if isinstance(task, TaskSource):
            source = task
        elif isinstance(task, str | Path):
            source = _named(str(task).strip())
        elif callable(task):
            source = cls(getattr(task, "__name__", "env").strip("<>"), task)
        else:
            raise RobotrlError(
                "A task is a name, a robotrl.Task subclass, or a function that returns a "
                f"gymnasium.Env. This is an instance of {type(task).__name__}."
            )
        return source.with_settings(settings or {})

    @property
    def task_class(self) -> type[Task] | None:
        """None for a foreign env: one that is not a `robotrl.Task`."""
        maker = self.maker
        return maker if isinstance(maker, type) and issubclass(maker, Task) else None

    def with_settings(self, changes: Mapping[str, Any]) -> Self:
        settings = {**self.settings, **changes}
        if self.task_class:
            settings = self.task_class.Settings.parse(settings, self.name).model_dump(mode="json")
        return dataclasses.replace(self, settings=settings, excused=self.excused - changes.keys())

    def task(self) -> Task:
        if not self.task_class:
            raise RobotrlError(
                f"This needs a robotrl.Task, and {self.name} is a plain Gymnasium env."
            )
        task = self.task_class(**self.settings)
        task.model_path = self.model_path or task.model_path
        task.excused = self.excused
        return task

    def vector_env(
        self, num_envs: int, threads: int | None = None, training: bool = False
    ) -> VectorEnv:
        """A function that returns a whole VectorEnv decides the number of envs itself."""
        if self.task_class:
            task = self.task()
            task.in_training = training
            return TaskVectorEnv(task, num_envs, AutoresetMode.SAME_STEP, threads, details=False)
        if not 1 <= num_envs <= MAX_ENVS:
            raise RobotrlError(f"num_envs must be from 1 to {MAX_ENVS:,}, not {num_envs:,}.")
        if isinstance(self.maker, PoolTask):
            return PoolVectorEnv(
                self.maker.name, num_envs, threads or usable_cores(), {**self.settings}
            )
        if isinstance(first := self.foreign_env(), VectorEnv):
            return first
        return ForeignVectorEnv([first, *(self.foreign_env() for _ in range(num_envs - 1))])

    def foreign_env(self, render: bool = False) -> Any:
        """A `ForeignEnv`, or the `VectorEnv` that the user's function returns.

        With `render` it draws `rgb_array` frames, and is a single env wherever there is one.
        """
        return make_foreign(self.name, self.maker, self.settings, render)


TaskLike = str | Path | type[Task] | Callable[..., Any] | TaskSource


def _named(name: str) -> TaskSource:
    if (bare := name.removeprefix("robotrl/")) in TASKS:
        return TaskSource(bare, task_class(bare), id=bare)
    if name.startswith(POOLED):
        return TaskSource(name, PoolTask(name.removeprefix(POOLED)), id=name)
    if name.lower().endswith(".py") or ".py:" in name.lower():
        maker = load_object(name)
        return TaskSource.of(maker)
    if name.lower().endswith(MODEL_SUFFIXES):
        raise RobotrlError(
            f"'{name}' is a model and not yet a task. Run: "
            f"robotrl new {shlex.quote(name)} --out task.py"
        )
    module, _, gymnasium_id = name.removeprefix(PLAIN).rpartition(":")
    # `module:id` is Gymnasium's way to name the module that registers an id.
    if module := module or _REGISTRARS.get(gymnasium_id.partition("/")[0], ""):
        try:
            with warnings.catch_warnings():  # dm_control tries a window, which nothing here needs
                warnings.filterwarnings("ignore", module="glfw")
                __import__(module)
        except ModuleNotFoundError as error:
            raise RobotrlError(f"The task {name!r} needs the module {error.name!r}.") from None
    if gymnasium_id not in gymnasium.registry:
        others = [known for known in gymnasium.registry if not known.startswith("robotrl/")]
        raise unknown("task", name, [*TASKS, *others])
    label = name if name.startswith(PLAIN) else gymnasium_id
    return TaskSource(label, gymnasium.spec(gymnasium_id), id=PLAIN + name.removeprefix(PLAIN))
