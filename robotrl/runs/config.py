"""What to train, checked and with every default filled in."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, Self

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from robotrl.agents.settings import MODULE_SUFFIX, AgentSettings
from robotrl.bundles.bundle import Bundle, load_object
from robotrl.core.errors import RobotrlError, unknown
from robotrl.core.limits import MAX_THREADS
from robotrl.core.settings import Settings
from robotrl.runs.algorithm import Algorithm, AlgorithmLike
from robotrl.runs.fitted import fitted_defaults
from robotrl.runs.tuned import tuned_tables
from robotrl.sources.source import TaskLike, TaskSource

RUN, AGENT, TASK = OWNERS = "run", "agent", "task"  # of a setting, which `task.NAME` spells out
_ARGUMENTS = "algo", "steps", "seconds", "seed"  # always the run's, and None means "not given"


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


_OF_RUN = [*Budget.model_fields, *RunSettings.model_fields]


@dataclass(frozen=True)
class RunConfig:
    source: TaskSource
    algorithm: Algorithm
    settings: AgentSettings
    budget: Budget
    run: RunSettings
    bundles: dict[str, Bundle] | None = None  # `own_code`, if that is already packed

    @classmethod
    def of(cls, task: TaskLike, algo: AlgorithmLike, values: Mapping[str, Any]) -> Self:
        """`values` holds settings of the budget, the run, the algorithm and the task, by name."""
        algorithm, source = Algorithm.of(algo), TaskSource.of(task)
        agent = algorithm.agent
        of_task = source.task_class.Settings.names() if source.task_class else ()
        known = {RUN: _OF_RUN, AGENT: agent.Settings.names(), TASK: of_task}
        given = _by_owner(agent.translate(updated({}, values)), known, algorithm.name)

        tuned: dict[str, Any] = {"steps": agent.default_steps}
        for table in tuned_tables(source, algorithm, _OF_RUN):
            tuned = updated(tuned, table)
        run = updated({name: tuned.pop(name) for name in _OF_RUN if name in tuned}, given[RUN])
        budget = {name: run.pop(name) for name in Budget.model_fields if name in run}
        source = source.with_settings(given[TASK])
        tuned |= fitted_defaults(source, agent.fitted_names() - {*tuned, *given[AGENT]})
        return cls(
            source,
            algorithm,
            agent.configure(with_modules(tuned), with_modules(given[AGENT]), algorithm.name),
            Budget.parse(budget, "budget"),
            RunSettings.parse(run, "run"),
        )

    @property
    def algo(self) -> str:
        return self.algorithm.name

    @property
    def own_code(self) -> dict[str, type]:
        """The user's classes that the learner needs: "agent", and modules by their settings."""
        agent = {AGENT: self.algorithm.own} if self.algorithm.own else {}
        return {**agent, **self.settings.modules()}

    def bundled_code(self) -> dict[str, Bundle]:
        return self.bundles or {name: Bundle.of(own) for name, own in self.own_code.items()}


def _by_owner(
    values: Mapping[str, Any], known: Mapping[str, Collection[str]], algo: str
) -> dict[str, dict[str, Any]]:
    groups: dict[str, dict[str, Any]] = {owner: {} for owner in OWNERS}
    for name, value in values.items():
        owner, dot, bare = name.partition(".")
        if dot and owner in groups:
            groups[owner][bare] = value
            continue
        owners = [RUN] if name in _ARGUMENTS else [it for it in OWNERS if name in known[it]]
        if not owners:
            raise unknown(f"{algo} setting", name, [it for names in known.values() for it in names])
        if len(owners) > 1:
            raise RobotrlError(
                f"Both the {' and the '.join(owners)} have a setting {name!r}. "
                f"Write {' or '.join(f'{owner}.{name}' for owner in owners)}."
            )
        groups[owners[0]][name] = value
    return groups


def with_modules(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Import each module that a setting names as `FILE.py:Class`."""
    named = {
        name: value.strip()
        for name, value in settings.items()
        if name.endswith(MODULE_SUFFIX) and isinstance(value, str) and value.lower() != "none"
    }
    for name, reference in named.items():
        if ":" not in reference:
            raise RobotrlError(f"{name} is a class or FILE.py:Class, not {reference!r}.")
    loaded = {reference: load_object(reference) for reference in set(named.values())}
    return dict(settings) | {name: loaded[reference] for name, reference in named.items()}


def owned_by(owner: str, settings: object) -> dict[str, Any]:
    """Mark settings as one owner's, for `RunConfig.of`."""
    if not isinstance(settings, Mapping):
        raise RobotrlError(
            f"The {owner}'s settings are a table of names and values, not {settings!r}."
        )
    return {f"{owner}.{name}": value for name, value in settings.items()}


def as_task_settings(settings: object) -> dict[str, Any]:
    return owned_by(TASK, settings)


def updated(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """Lay settings over others. A budget replaces a budget, and None is a value like any other."""
    changes = {n: v for n, v in changes.items() if not (v is None and n in _ARGUMENTS)}
    replaced = Budget.model_fields if changes.keys() & Budget.model_fields else ()
    return {name: value for name, value in base.items() if name not in replaced} | changes


def overlaid(base: Mapping[str, Any], arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Lay a function's arguments over a file's values. One that is None was not given."""
    return updated(base, {name: value for name, value in arguments.items() if value is not None})
