"""Every way to name a task, as one type that makes its environments."""

import dataclasses
import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import gymnasium
from gymnasium.envs.registration import EnvSpec
from gymnasium.vector import AutoresetMode, SyncVectorEnv, VectorEnv

from robotrl.bundles.code import load_object, split_file_reference
from robotrl.catalog import TASKS, task_class, tuned_defaults
from robotrl.core.errors import RobotrlError, unknown
from robotrl.sim.task import Task
from robotrl.sim.vector_env import TaskVectorEnv

PLAIN = "gymnasium:"  # before an id, asks for Gymnasium's own env and not the batched one


@dataclass(frozen=True)
class TaskSource:
    name: str  # for people
    maker: type[Task] | EnvSpec | Callable[..., Any]
    settings: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    id: str | None = None  # what finds a built-in or registered task again
    model_path: Path | None = None  # replaces the task's own, with a stored copy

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
        is_task = isinstance(self.maker, type) and issubclass(self.maker, Task)
        return self.maker if is_task else None  # type: ignore[return-value]

    def with_settings(self, changes: Mapping[str, Any]) -> Self:
        settings = {**self.settings, **changes}
        if self.task_class:
            settings = self.task_class.Settings.parse(settings, self.name).model_dump(mode="json")
        return dataclasses.replace(self, settings=settings)

    def tuned_settings(self, algo: str) -> tuple[dict[str, Any], dict[str, Any]]:
        """The task's defaults for all algorithms, and those for this one."""
        defaults = tuned_defaults(self.task_class) if self.task_class else {}
        return defaults.get("all", {}), defaults.get(algo, {})

    def task(self) -> Task:
        if not self.task_class:
            raise RobotrlError(
                f"This needs a robotrl.Task, and {self.name} is a plain Gymnasium env."
            )
        task = self.task_class(**self.settings)
        task.model_path = self.model_path or task.model_path
        return task

    def vector_env(self, num_envs: int, threads: int | None = None) -> VectorEnv:
        """A function that returns a whole VectorEnv decides the number of envs itself."""
        if self.task_class:
            return TaskVectorEnv(self.task(), num_envs, AutoresetMode.SAME_STEP, threads)
        if isinstance(first := self.foreign_env(), VectorEnv):
            return first
        makers: list[Callable[[], Any]] = [lambda: first, *[self.foreign_env] * (num_envs - 1)]
        env = SyncVectorEnv(makers, copy=False, autoreset_mode=AutoresetMode.SAME_STEP)
        if num_envs > 1 and env.envs[1].unwrapped is first.unwrapped:
            raise RobotrlError(f"{self.name}() must make a new env at each call.")
        return env

    def foreign_env(self, render: bool = False) -> Any:
        settings = dict(self.settings)
        registered = isinstance(self.maker, EnvSpec)
        if render and (registered or "render_mode" in inspect.signature(self.maker).parameters):  # type: ignore[arg-type]
            settings["render_mode"] = "rgb_array"
        try:
            env = gymnasium.make(self.maker, **settings) if registered else self.maker(**settings)  # type: ignore[arg-type, operator]
        except gymnasium.error.Error as error:
            raise RobotrlError(f"Gymnasium cannot make {self.name}: {error}") from None
        except TypeError as error:
            if refused := [name for name in settings if f"argument '{name}'" in str(error)]:
                raise RobotrlError(f"{self.name} has no setting {refused[0]!r}.") from None
            raise
        if not isinstance(env, gymnasium.Env | VectorEnv):
            raise RobotrlError(
                f"{self.name}() must return a gymnasium.Env, not {type(env).__name__}."
            )
        return env


TaskLike = str | Path | type[Task] | Callable[..., Any] | TaskSource


def _named(name: str) -> TaskSource:
    if (bare := name.removeprefix("robotrl/")) in TASKS:
        return TaskSource(bare, task_class(bare), id=bare)
    if name.endswith(".py") or ".py:" in name:
        maker = load_object(*split_file_reference(name))
        return TaskSource.of(maker)
    if name.lower().endswith(".xml"):
        raise RobotrlError(
            f"'{name}' is a model and not yet a task. Run: robotrl new {name} --out task.py"
        )
    module, _, gymnasium_id = name.removeprefix(PLAIN).rpartition(":")
    if module:  # Gymnasium's way to name the module that registers an id
        try:
            __import__(module)
        except ModuleNotFoundError as error:
            raise RobotrlError(f"The task {name!r} needs the module {error.name!r}.") from None
    if gymnasium_id not in gymnasium.registry:
        others = [known for known in gymnasium.registry if not known.startswith("robotrl/")]
        raise unknown("task", name, [*TASKS, *others])
    label = name if name.startswith(PLAIN) else gymnasium_id
    return TaskSource(label, gymnasium.spec(gymnasium_id), id=PLAIN + name.removeprefix(PLAIN))
