"""The default discount, which follows from how long a task's steps and episodes are."""

from contextlib import closing

from robotrl.sim.simulator import Simulator
from robotrl.sources.foreign import stated_step_seconds
from robotrl.sources.source import TaskSource

_SECONDS = 2.0  # about how long an action's consequences last, for a robot
_FEWEST_STEPS, _USUAL_STEPS, _MOST_STEPS = 50, 100, 200
_SHORTEST = 10  # steps, however brief an episode is


def fitted_gamma(source: TaskSource) -> float:
    """With γ = 1 - 1/n, the agent looks about n steps ahead."""
    step_seconds, episode_steps = _pace(source)
    steps = _SECONDS / step_seconds if step_seconds else _USUAL_STEPS
    steps = min(max(steps, _FEWEST_STEPS), _MOST_STEPS)
    if episode_steps:
        steps = min(steps, max(episode_steps / 2, _SHORTEST))
    return round(1 - 1 / steps, 4)


def _pace(source: TaskSource) -> tuple[float | None, int | None]:
    """The seconds in a step, and the steps in an episode, as far as the task tells."""
    if source.task_class:
        simulator = Simulator(source.task(), threads=1)
        return simulator.dt, simulator.max_steps
    with closing(source.foreign_env()) as env:
        return stated_step_seconds(env), getattr(env.spec, "max_episode_steps", None)
