"""Audits a model file, or any task."""

import time
from collections import Counter, defaultdict
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from types import CodeType
from typing import Any

import numpy as np

from robotrl.audit.foreign import audit_foreign
from robotrl.audit.models import Audit, audit_file, describe_model
from robotrl.audit.repeating import require_repeating
from robotrl.catalog import TASKS
from robotrl.core.errors import RobotrlError
from robotrl.experience.episodes import given_terms
from robotrl.experience.stream import EnvStream
from robotrl.sim.randomization import Randomization
from robotrl.sim.task import Task
from robotrl.sources.source import MODEL_SUFFIXES, TaskLike, TaskSource

_ROWS, _STEPS = 16, 300


def require_sound(source: TaskSource) -> list[str]:
    """The quick audit that precedes any training. It raises a problem, and returns warnings."""
    return [] if source.id in TASKS else _quick_audit(source)


def _quick_audit(source: TaskSource) -> list[str]:
    if not source.task_class:
        return audit_foreign(source)
    _refuse_stray_settings(source.task_class)
    require_repeating(source)
    return []


def _refuse_stray_settings(task: type[Task]) -> None:
    """A class attribute with a setting's name does nothing, unless the task's own code reads it."""
    members = (
        each for base in task.__mro__[: task.__mro__.index(Task)] for each in vars(base).values()
    )
    read = {name for each in members if hasattr(each, "__code__") for name in _names(each.__code__)}
    for name in Randomization.model_fields.keys() - read:
        if isinstance(value := getattr(task, name, None), int | float | tuple | list):
            raise RobotrlError(
                f"{task.__name__}.{name} = {value!r} would do nothing there. It is a setting: "
                "declare it, with its type, inside `class Settings(robotrl.Task.Settings)`."
            )


def _names(code: CodeType) -> set[str]:
    inner = (_names(each) for each in code.co_consts if isinstance(each, CodeType))
    return set(code.co_names).union(*inner)


def check(task: TaskLike, task_settings: Mapping[str, Any] | None = None) -> Audit:
    """Print the result to read it. Its `problems` and `warnings` are lists of sentences."""
    if isinstance(task, str | Path) and str(task).strip().lower().endswith(MODEL_SUFFIXES):
        return audit_file(Path(str(task).strip()).expanduser())
    source = TaskSource.of(task, task_settings)
    with closing(source.vector_env(_ROWS)) as env:
        stream, simulator = EnvStream(env), getattr(env, "simulator", None)
        audit = describe_model(simulator.model) if simulator else Audit()
        audit.facts["observation"] = str(env.single_observation_space)
        audit.facts["action"] = str(env.single_action_space)
        if simulator:
            audit.facts["observation"] = "\n".join(
                f"{name}: {size}" for name, size in simulator.observation_parts.items()
            )
            audit.facts["episodes"] = f"at most {simulator.max_steps} steps of {simulator.dt:g} s"
        try:
            audit.warnings += _quick_audit(source)
            if simulator:
                audit.facts["determinism"] = "a seed repeats its episode"
            _play_at_random(stream, audit)
        except RobotrlError as error:
            audit.problems.append(str(error))
    return audit


def _play_at_random(stream: EnvStream, audit: Audit) -> None:
    stream.env.action_space.seed(0)
    stream.reset(seed=0)
    terms, varied, first = defaultdict(list), np.zeros(stream.obs.shape[1:], bool), stream.obs[0]
    began = time.perf_counter()
    for _ in range(_STEPS):
        terms["total"].append(stream.step(stream.env.action_space.sample()).reward)
        varied |= (stream.obs != first).any(axis=0)
        for info in stream.info, stream.info.get("final_info", {}):
            for name, values in given_terms(info).items():
                terms[name].append(values)
    rate = stream.steps / (time.perf_counter() - began)
    audit.facts["speed"] = f"{rate:,.0f} steps per second with {stream.num_envs} envs"
    paid = {name: np.concatenate(values) for name, values in terms.items()}
    audit.facts["reward per step"] = "\n".join(
        f"{name}: mean {values.mean():.3g}, from {values.min():.3g} to {values.max():.3g}"
        for name, values in paid.items()
    )
    episodes = [episode for _, episode in stream.finished]
    outcomes = Counter(episode.outcome for episode in episodes)
    audit.facts["random actions"] = (
        ", ".join(f"{n} × {name}" for name, n in outcomes.items()) or "no episode ended"
    )
    if outcomes["diverged"]:
        audit.warnings.append(
            "The physics diverges under random actions. Try a smaller timestep or action_reach."
        )
    if episodes and max(episode.length for episode in episodes) == 1:
        audit.warnings.append(
            "Every episode ends at its first step. Is the start a failure or a success already?"
        )
    if not np.ptp(terms["total"]):
        audit.warnings.append(
            "The reward never varied under random actions, so there may be nothing to learn from."
        )
    if outcomes["failure"] and np.median(terms["total"]) < 0:
        audit.warnings.append(
            "Most steps cost reward and failing ends them, so failing early may pay."
        )
    if not (stream.layout.image or varied.all()):
        audit.facts["constant inputs"] = (
            f"{np.sum(~varied)} of {varied.size} observed numbers never varied"
        )
