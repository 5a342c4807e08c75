"""A study as the user asks for it, turned into checked jobs."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, NonNegativeInt

from robotrl.catalog import ALGORITHMS, agent_class, algorithm_name
from robotrl.core.errors import RobotrlError, unknown
from robotrl.core.limits import MAX_JOBS
from robotrl.core.settings import read_toml
from robotrl.runs.config import Budget, RunConfig, RunSettings, overlaid
from robotrl.sources.bundled import BundledTask
from robotrl.sources.source import TaskSource
from robotrl.studies.job import Job
from robotrl.studies.scoring import Rules

_AsList = BeforeValidator(lambda value: value if isinstance(value, list | tuple) else [value])


def _seed_list(seeds: Any) -> Any:
    seeds = int(seeds) if isinstance(seeds, str) else seeds
    if isinstance(seeds, int) and not 1 <= seeds <= MAX_JOBS:
        raise ValueError(f"it must be from 1 to {MAX_JOBS:,}")
    return range(seeds) if isinstance(seeds, int) else seeds


class Plan(Rules, Budget):
    """The keys of a study's TOML file, and the arguments of `compare`."""

    tasks: Annotated[list[Any], _AsList] = []
    algos: Annotated[list[str], _AsList] = []
    variants: dict[str, dict[str, Any]] = {}  # more entries, by name: `algo`, and its settings
    seeds: Annotated[list[NonNegativeInt], BeforeValidator(_seed_list), Field(min_length=1)] = 5  # type: ignore[assignment]
    task: dict[str, Any] = {}  # settings of every task
    baseline: str | None = None  # by default the first of SB3's, or else the first entry
    target: float | dict[str, float] | None = None  # a return, or one for each task

    @classmethod
    def read(cls, config: str | Path | None, arguments: Mapping[str, Any]) -> "Plan":
        values = read_toml(config) if config else {}
        if config and isinstance(tasks := values.get("tasks"), list | str):
            folder = Path(config).expanduser().parent  # task files are named from the study's
            tasks = [tasks] if isinstance(tasks, str) else tasks
            values["tasks"] = [
                str(folder / Path(t).expanduser()) if ".py:" in str(t) else t for t in tasks
            ]
        if isinstance(of_file := values.get("task"), dict):
            arguments = {**arguments, "task": of_file | dict(arguments["task"] or {})}
        return cls.parse(overlaid(values, arguments), "study")

    def entries(self) -> dict[str, dict[str, Any]]:
        entries = {algo: {"algo": algo} for algo in map(algorithm_name, self.algos)}
        for name, variant in self.variants.items():
            if "algo" not in variant and name not in ALGORITHMS:
                raise RobotrlError(f'The variant {name!r} needs its algorithm, as in algo = "ppo".')
            entries[name] = variant | {"algo": algorithm_name(variant.get("algo", name))}
        return entries or {algo: {"algo": algo} for algo in ("ppo", "sb3-ppo")}

    def baseline_name(self) -> str:
        entries = self.entries()
        if self.baseline and self.baseline not in entries:
            raise unknown("baseline", self.baseline, entries)
        of_sb3 = (name for name, entry in entries.items() if entry["algo"].startswith("sb3-"))
        return self.baseline or next(of_sb3, next(iter(entries)))

    def targets(self, names: list[str]) -> dict[str, float]:
        if not isinstance(self.target, dict):
            return {} if self.target is None else dict.fromkeys(names, self.target)
        for name in self.target.keys() - names:
            raise unknown("task with a target:", name, names)
        return self.target

    def jobs(self) -> list[Job]:
        """Seed by seed, so that a study that is cut short has every entry."""
        entries, seeds = self.entries(), list(dict.fromkeys(self.seeds))
        if not self.tasks:
            raise RobotrlError("A study needs at least one task.")
        if (count := len(self.tasks) * len(entries) * len(seeds)) > MAX_JOBS:
            raise RobotrlError(f"The study has {count:,} runs, and the limit is {MAX_JOBS:,}.")
        sources = [TaskSource.of(task, self.task) for task in self.tasks]
        _require_distinct("tasks", [source.name for source in sources])
        _require_distinct("entries", list(entries))
        rules = Rules(**self.model_dump(include=set(Rules.model_fields)))
        cells = []
        for source in sources:
            configs = {name: _config(source, name, entry) for name, entry in entries.items()}
            task_copy, budget = BundledTask.of(source), self._budget(source)
            for name, config in configs.items():
                settings = config.settings.model_dump(mode="json")
                cells.append(Job(task_copy, name, config.algo, settings, 0, budget, rules))
        return [dataclasses.replace(job, seed=seed) for seed in seeds for job in cells]

    def _budget(self, source: TaskSource) -> Budget:
        """Without a budget, all entries get the steps that `ppo` takes by default on this task."""
        return RunConfig.of(source, "ppo", {"steps": self.steps, "seconds": self.seconds}).budget


def _config(source: TaskSource, name: str, entry: dict[str, Any]) -> RunConfig:
    settings = {key: value for key, value in entry.items() if key != "algo"}
    shared = {*Budget.model_fields, *RunSettings.model_fields, "task", *source.settings}
    own = agent_class(entry["algo"]).Settings.model_fields
    for key in settings:
        if key not in own and (key in shared or key.startswith("task.")):
            raise RobotrlError(
                f"The variant {name!r} sets {key!r}, but entries share the task, budget and seeds."
            )
    return RunConfig.of(source, entry["algo"], settings)


def _require_distinct(what: str, names: list[str]) -> None:
    """Names become folders, and some file systems ignore case."""
    folded = [name.casefold() for name in names]
    for name in names:
        if folded.count(name.casefold()) > 1:
            raise RobotrlError(f"Two {what} are named {name!r}. Each needs its own name.")
