"""Audits a model file, or any task."""

import time
from collections import Counter, defaultdict
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np

from robotrl.audit.models import Audit, audit_file, describe_model
from robotrl.core.errors import RobotrlError
from robotrl.experience.stream import EnvStream
from robotrl.sources.source import TaskLike, TaskSource

_ROWS, _STEPS, _REPEATED_STEPS = 16, 300, 20


def check(task: TaskLike, task_settings: Mapping[str, Any] | None = None) -> Audit:
    """Print the result to read it. Its `problems` and `warnings` are lists of sentences."""
    if isinstance(task, str | Path) and Path(task).suffix.lower() in (".xml", ".mjcf"):
        return audit_file(Path(task).expanduser())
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
            _play_at_random(stream, audit)
            _check_determinism(source, stream, audit)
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
        for name, values in stream.info.items():
            if name.startswith("reward_"):
                terms[name.removeprefix("reward_")].append(values)
    rate = stream.steps / (time.perf_counter() - began)
    audit.facts["speed"] = f"{rate:,.0f} steps per second with {stream.num_envs} envs"
    audit.facts["reward per step"] = "\n".join(
        f"{name}: mean {np.mean(values):.3g}, from {np.min(values):.3g} to {np.max(values):.3g}"
        for name, values in terms.items()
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


def _check_determinism(source: TaskSource, used: EnvStream, audit: Audit) -> None:
    """A used env and a fresh, smaller one must agree on their first row."""
    used.env.action_space.seed(0)
    actions = [used.env.action_space.sample() for _ in range(_REPEATED_STEPS)]
    with closing(source.vector_env(2)) as env:
        traces = []
        for stream in used, EnvStream(env):
            stream.reset(seed=1)
            steps = [stream.step(action[: stream.num_envs]) for action in actions]
            traces.append([np.append(step.next_obs[0], step.reward[0]) for step in steps])
    if np.allclose(traces[0], traces[1], rtol=1e-5, atol=1e-6):
        audit.facts["determinism"] = "a seed repeats its episode, whatever the other envs do"
    else:
        audit.problems.append(
            "One seed gave two different episodes. In a robotrl.Task, draw from self.random, keep "
            "state in self.variable arrays, and never mix rows."
        )
