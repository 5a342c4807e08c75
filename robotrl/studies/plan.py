"""A study as the user asks for it, turned into checked jobs."""

import dataclasses
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from pydantic import BeforeValidator, Field, NonNegativeInt

from robotrl.audit.tasks import require_sound
from robotrl.catalog import ALGORITHMS
from robotrl.core.errors import RobotrlError, unknown
from robotrl.core.limits import MAX_JOBS
from robotrl.core.progress import say
from robotrl.core.settings import read_toml
from robotrl.reports.description import TaskDescription
from robotrl.runs.algorithm import Algorithm
from robotrl.runs.config import OWNERS, Budget, RunConfig, RunSettings, overlaid, owned_by
from robotrl.runs.learner import BundledLearner
from robotrl.sources.bundled import BundledTask
from robotrl.sources.source import TaskSource
from robotrl.studies.job import Job
from robotrl.studies.record import PlannedEntry, PlannedTask, StudyRecord
from robotrl.studies.repeating import as_typed, changed_settings, differing, task_reference
from robotrl.studies.scoring import Rules

_AsList = BeforeValidator(lambda value: value if isinstance(value, list | tuple) else [value])


def _seed_list(seeds: object) -> object:
    seeds = int(seeds) if isinstance(seeds, str) else seeds
    if isinstance(seeds, int) and not 1 <= seeds <= MAX_JOBS:
        raise ValueError(f"it must be from 1 to {MAX_JOBS:,}")
    return range(seeds) if isinstance(seeds, int) else seeds


class _Variant(NamedTuple):
    algorithm: Algorithm
    typed: object  # the algorithm, as the user named it
    settings: dict[str, Any]


class Prepared(NamedTuple):
    record: StudyRecord
    jobs: list[Job]  # seed by seed, so that a study that is cut short has every entry
    sources: dict[str, TaskSource]


class Plan(Rules, Budget):
    """The keys of a study's TOML file, and the arguments of `compare`."""

    tasks: Annotated[list[Any], _AsList] = []
    algos: Annotated[list[str | type], _AsList] = []
    variants: dict[str, dict[str, Any]] = {}  # more entries, by name: `algo`, and settings
    seeds: Annotated[list[NonNegativeInt], BeforeValidator(_seed_list), Field(min_length=1)] = 5  # type: ignore[assignment]
    task: dict[str, Any] = {}  # settings of every task
    baseline: str | None = None  # by default the first of SB3's, or else the first entry
    target: float | dict[str, float] | None = None  # a return, or one for each task

    @classmethod
    def read(cls, config: str | Path | None, arguments: Mapping[str, Any]) -> "Plan":
        values = _located(read_toml(config), Path(config).expanduser().parent) if config else {}
        if isinstance(of_file := values.get("task"), dict):
            arguments = {**arguments, "task": of_file | dict(arguments["task"] or {})}
        return cls.parse(overlaid(values, arguments), "study")

    def targets(self, names: list[str]) -> dict[str, float]:
        if not isinstance(self.target, dict):
            return {} if self.target is None else dict.fromkeys(names, self.target)
        for name in self.target.keys() - names:
            raise unknown("task with a target:", name, names)
        return self.target

    def prepare(self, quiet: bool) -> Prepared:
        variants, seeds = self._variants(), list(dict.fromkeys(self.seeds))
        if not self.tasks:
            raise RobotrlError("A study needs at least one task.")
        if (count := len(self.tasks) * len(variants) * len(seeds)) > MAX_JOBS:
            raise RobotrlError(f"The study has {count:,} runs, and the limit is {MAX_JOBS:,}.")
        sources = [TaskSource.of(task, self.task) for task in self.tasks]
        _require_distinct("tasks", [source.name for source in sources])
        rules = Rules(**self.model_dump(include=set(Rules.model_fields)))
        record, jobs = StudyRecord(rules=rules, baseline=self._baseline(variants)), []
        for typed, source in zip(self.tasks, sources, strict=True):
            configs = {name: _config(source, name, each) for name, each in variants.items()}
            bundled = checked_and_bundled(source, quiet)
            # Without a budget, all entries get the steps that `ppo` takes by default on this task.
            budget = RunConfig.of(
                source, "ppo", {"steps": self.steps, "seconds": self.seconds}
            ).budget
            task = record.tasks[source.name] = PlannedTask(
                task=bundled.record,
                budget=budget,
                description=TaskDescription.of(source),
                typed_name=task_reference(bundled.record) if source.id else str(as_typed(typed)),
                typed_settings=changed_settings(source),
            )
            for name, config in configs.items():
                learner, in_training = BundledLearner.of(config), bundled
                if config.source.settings != source.settings:
                    _require_same_spaces(name, config.source, source)
                    in_training = checked_and_bundled(config.source, quiet=True)
                task.entries[name] = PlannedEntry(
                    algo=learner.algo,
                    settings=learner.settings,
                    seeds=sorted(seeds),
                    code_sha256=learner.code_sha256,
                    training_task=differing(in_training.record.settings, bundled.record.settings),
                    typed=_typed(variants[name]),
                )
                jobs.append(Job(bundled, in_training, name, learner, 0, budget, rules))
        jobs = [dataclasses.replace(job, seed=seed) for seed in seeds for job in jobs]
        return Prepared(record, jobs, {source.name: source for source in sources})

    def _variants(self) -> dict[str, _Variant]:
        """Every entry, by its name."""
        algos = self.algos or ([] if self.variants else ["ppo", "sb3-ppo"])
        plain = [_Variant(Algorithm.of(algo), algo, {}) for algo in algos]
        distinct = {(each.algorithm.name, each.algorithm.own): each for each in plain}
        _require_distinct("entries", [name for name, _ in distinct])
        variants = {name: each for (name, _), each in distinct.items()}
        for name, values in self.variants.items():
            algo = values.get("algo", variants[name].typed if name in variants else name)
            if algo is name and name not in ALGORITHMS and ":" not in name:
                raise RobotrlError(f'The variant {name!r} needs its algorithm, as in algo = "ppo".')
            settings = {key: value for key, value in values.items() if key != "algo"}
            for owner in OWNERS:
                settings |= owned_by(owner, settings.pop(owner, {}))
            variants[name] = _Variant(Algorithm.of(algo), algo, settings)
        _require_distinct("entries", list(variants))
        return variants

    def _baseline(self, variants: Mapping[str, _Variant]) -> str:
        if not self.baseline:
            of_sb3 = (name for name, each in variants.items() if each.algorithm.is_sb3)
            return next(of_sb3, next(iter(variants)))
        name = self.baseline.rpartition(".py:")[2]  # an algorithm's entry has its class's name
        if name not in variants:
            raise unknown("baseline", self.baseline, variants)
        return name


def checked_and_bundled(source: TaskSource, quiet: bool) -> BundledTask:
    for warning in require_sound(source):
        say(warning, quiet)
    bundled = BundledTask.of(source)
    if summary := bundled.record.summary():
        say(summary, quiet)
    return bundled


def _located(value: Any, folder: Path) -> Any:
    """Files of code that a study's file names are found from its folder."""
    if isinstance(value, dict):
        return {key: _located(each, folder) for key, each in value.items()}
    if isinstance(value, list):
        return [_located(each, folder) for each in value]
    is_code = isinstance(value, str) and ".py:" in value.lower()
    return str(folder / Path(value.strip()).expanduser()) if is_code else value


def _config(source: TaskSource, name: str, variant: _Variant) -> RunConfig:
    keys = {key.removeprefix("run.") for key in variant.algorithm.agent.translate(variant.settings)}
    for key in keys & {*Budget.model_fields, *RunSettings.model_fields}:
        raise RobotrlError(
            f"The variant {name!r} sets {key!r}, but entries share the budget, seeds and rules."
        )
    return RunConfig.of(source, variant.algorithm, variant.settings)


def _typed(variant: _Variant) -> Any:
    own = {key: value for key, value in variant.settings.items() if not key.startswith("task.")}
    return as_typed({"algo": variant.typed} | own)


def _require_same_spaces(name: str, trained: TaskSource, scored: TaskSource) -> None:
    with closing(trained.vector_env(1, 1)) as one, closing(scored.vector_env(1, 1)) as other:
        if (one.single_observation_space.shape, one.single_action_space) != (
            other.single_observation_space.shape,
            other.single_action_space,
        ):
            raise RobotrlError(
                f"The variant {name!r} trains on settings that change {scored.name}'s observations "
                "or actions, so it cannot be scored with the others."
            )


def _require_distinct(what: str, names: list[str]) -> None:
    """Names become folders, and some file systems ignore case."""
    folded = [name.casefold() for name in names]
    for name in names:
        if folded.count(name.casefold()) > 1:
            raise RobotrlError(f"Two {what} are named {name!r}. Each needs its own name.")
