"""What to train, checked and with every default filled in."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from robotrl.agents.agent import AgentSettings
from robotrl.catalog import agent_class, algorithm_name
from robotrl.core.errors import RobotrlError, unknown
from robotrl.core.limits import MAX_THREADS
from robotrl.core.settings import Settings
from robotrl.sources.source import TaskLike, TaskSource

_TASK_PREFIX = "task."


class Budget(Settings):
    steps: PositiveInt | None = None
    seconds: PositiveFloat | None = None

    @model_validator(mode="after")
    def _has_one_measure(self) -> Self:
        if self.steps and self.seconds:
            raise ValueError("give steps or seconds, not both")
        return self

    def share_used(self, steps: int, seconds: float) -> float:
        return seconds / self.seconds if self.seconds else steps / (self.steps or 1)

    def __str__(self) -> str:
        return f"{self.seconds:g} s" if self.seconds else f"{self.steps:,} steps"


class RunSettings(Settings):
    seed: NonNegativeInt = 0
    checkpoint_seconds: PositiveFloat = 30
    snapshots: int = Field(10, ge=1, le=1000)  # policies kept along the way, beside the untrained
    threads: int | None = Field(None, ge=1, le=MAX_THREADS)  # by default, one for each usable core
    # torch rounds differently on more threads, so this is fixed when a run starts.
    learner_threads: int | None = Field(None, ge=1, le=MAX_THREADS)
    tensorboard: bool = False


@dataclass(frozen=True)
class RunConfig:
    source: TaskSource
    algo: str
    settings: AgentSettings
    budget: Budget
    run: RunSettings

    @classmethod
    def of(cls, task: TaskLike, algo: str, values: Mapping[str, Any]) -> Self:
        """`values` holds settings of the budget, the run, the algorithm and the task, by name."""
        algo = algorithm_name(algo)
        agent, source = agent_class(algo), TaskSource.of(task)
        of_task = source.task_class.Settings.model_fields if source.task_class else {}
        owners = Budget.model_fields, RunSettings.model_fields, agent.Settings.model_fields, of_task
        groups: list[dict[str, Any]] = [{} for _ in owners]
        budget, run, given, task_settings = groups
        for name, value in values.items():
            if name.startswith(_TASK_PREFIX):
                task_settings[name.removeprefix(_TASK_PREFIX)] = value
            elif found := [at for at, known in enumerate(owners) if name in known]:
                groups[found[0]][name] = value
            else:
                raise unknown(f"{algo} setting", name, [each for known in owners for each in known])

        for_all, for_algo = source.tuned_settings(algo)
        shared = for_all.keys() & agent.Settings.model_fields
        tuned = {name: for_all[name] for name in shared} | for_algo
        steps = tuned.pop("steps", agent.default_steps)
        budget = {name: value for name, value in budget.items() if value is not None}
        return cls(
            source.with_settings(task_settings),
            algo,
            agent.configure(tuned, given, algo),
            Budget.parse(budget or {"steps": steps}, "budget"),
            RunSettings.parse(run, "run"),
        )


def as_task_settings(settings: Any) -> dict[str, Any]:
    """Mark settings as the task's, for `RunConfig.of`."""
    if not isinstance(settings, Mapping):
        raise RobotrlError(f"A task's settings are a table of names and values, not {settings!r}.")
    return {_TASK_PREFIX + name: value for name, value in settings.items()}


def overlaid(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """Lay arguments over a file's values. None is no change, and a budget replaces a budget."""
    changes = {name: value for name, value in changes.items() if value is not None}
    replaced = Budget.model_fields if changes.keys() & Budget.model_fields else ()
    return {name: value for name, value in base.items() if name not in replaced} | changes
