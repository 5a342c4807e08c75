"""The defaults that follow from a task: how long its steps are, and what noise does to it."""

from collections.abc import Collection
from contextlib import closing
from typing import NamedTuple

from gymnasium import spaces

from robotrl.sim.simulator import Simulator
from robotrl.sources.foreign import stated_step_seconds
from robotrl.sources.probe import topples_only_when_shaken
from robotrl.sources.source import TaskSource

_SECONDS = 2.0  # about how long an action's consequences last, for a robot
# With more steps than the most, to stand still for ever looks too good, and learning stops there.
_FEWEST_STEPS, _USUAL_STEPS, _MOST_STEPS = 50, 100, 140
_SHORTEST = 10  # steps, however brief an episode is
# A body with this many actuators that stands by itself has much to lose from noise, in its actions
# and in its updates. One that falls anyway has not: Humanoid learns best with a wide σ.
_MANY_ACTIONS = 8
_GENTLE = {
    "initial_std": 0.3,
    "target_kl": 0.02,
    "epochs": 4,
    "gae_lambda": 0.8,
    "num_envs": 64,
    "batch_size": 1024,
}
_ONE_ACTION = {"target_kl": 0.01}  # the usual move is meant to be shared among several


class _Facts(NamedTuple):
    step_seconds: float | None
    episode_steps: int | None
    actions: spaces.Space


def fitted_defaults(source: TaskSource, names: Collection[str]) -> dict[str, float]:
    """Values for those of these settings that the task has a say in."""
    if not names:
        return {}
    facts = _facts(source)
    actions = facts.actions.low.size if isinstance(facts.actions, spaces.Box) else 0
    if actions >= _MANY_ACTIONS and topples_only_when_shaken(source):
        values = {"gamma": _gamma(facts, _USUAL_STEPS), **_GENTLE}
    else:
        values = {"gamma": _gamma(facts, _FEWEST_STEPS), **(_ONE_ACTION if actions == 1 else {})}
    return {name: value for name, value in values.items() if name in names}


def _gamma(facts: _Facts, fewest_steps: int) -> float:
    """With γ = 1 - 1/n, the agent looks about n steps ahead."""
    steps = _SECONDS / facts.step_seconds if facts.step_seconds else _USUAL_STEPS
    steps = min(max(steps, fewest_steps), _MOST_STEPS)
    if facts.episode_steps:
        steps = min(steps, max(facts.episode_steps / 2, _SHORTEST))
    return round(1 - 1 / steps, 4)


def _facts(source: TaskSource) -> _Facts:
    if source.task_class:
        simulator = Simulator(source.task(), threads=1)
        return _Facts(simulator.dt, simulator.max_steps, simulator.action_space)
    with closing(source.foreign_env()) as env:
        limit = getattr(env.spec, "max_episode_steps", None)
        return _Facts(stated_step_seconds(env), limit, env.action_space)
