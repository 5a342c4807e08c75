"""What `tune` may try. An algorithm is searched over those of these settings that it has."""

from collections.abc import Collection
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

from robotrl.agents.agent import Agent
from robotrl.core.errors import RobotrlError
from robotrl.runs.learner import BundledLearner

if TYPE_CHECKING:
    from optuna.trial import Trial


class Between(NamedTuple):
    """A range. One that is all above 0 is searched on a log scale."""

    low: float
    high: float


Space = dict[str, Between | list[object]]

_SHARED: Space = {
    "learning_rate": Between(1e-4, 2e-2),
    "gamma": [0.9, 0.95, 0.97, 0.98, 0.99, 0.995, 0.999],
    "hidden": ["32,32", "64,64", "128,128", "256,256"],
    "num_envs": [8, 16, 32, 64, 128],
    "batch_size": [64, 128, 256, 512, 1024],
    "gae_lambda": [0.8, 0.9, 0.95, 0.98],
    # Ours
    "rollout_steps": [16, 32, 64, 128, 256],
    "epochs": [2, 4, 6, 8, 12],
    "initial_std": Between(0.15, 1.2),
    "entropy_bonus": [0.0, 0.001, 0.005, 0.02],
    "steps_per_update": [4, 8, 16, 32, 64],
    "target_rate": Between(0.003, 0.3),
    "final_epsilon": [0.01, 0.02, 0.05, 0.1],
    "n_steps": [1, 3, 5],
    # SB3's
    "n_epochs": [2, 5, 10],
    "log_std_init": [-1.5, -1.0, -0.7, -0.3, 0.0],
    "ent_coef": [0.0, 0.001, 0.005, 0.02],
    "tau": Between(0.003, 0.1),
    "gradient_steps": [1, 2, 4],
    "exploration_final_eps": [0.01, 0.02, 0.05, 0.1],
    "action_noise_std": Between(0.05, 0.5),
}
_ALSO_FIXES = {"policy_kwargs": ("hidden", "log_std_init"), "noise_std": ("action_noise_std",)}


def space_of(learner: BundledLearner, agent: type[Agent], fixed: Collection[str]) -> Space:
    """The agent's own `search_space`, or else the shared settings that it has and can take."""
    fixed = {*fixed, *(name for given in fixed for name in _ALSO_FIXES.get(given, ()))}
    if declared := getattr(agent, "search_space", None):
        space = {name: _checked(learner, name, values) for name, values in declared.items()}
    else:
        shared = _SHARED | getattr(agent, "search_changes", {})
        usable = {
            name: _usable(learner, name, values)
            for name, values in shared.items()
            if values and name in learner.settings
        }
        space = {name: values for name, values in usable.items() if values}
    if not (free := {name: values for name, values in space.items() if name not in fixed}):
        raise RobotrlError(
            f"{learner.algo} has no setting left to search. Fix fewer, or give it a search_space."
        )
    return free


def _checked(learner: BundledLearner, name: str, values: object) -> Between | list[object]:
    if isinstance(values, tuple) and len(values) == 2:
        low, high = values
        if isinstance(low, int | float) and isinstance(high, int | float) and low < high:
            values = Between(low, high)
    if not (isinstance(values, Between | list) and values):
        raise RobotrlError(
            f"{learner.algo}.search_space[{name!r}] must be a list of choices or a range "
            f"(low, high), not {values!r}."
        )
    for value in values:
        learner.with_settings({name: value})
    return values


def _usable(
    learner: BundledLearner, name: str, values: Between | list[object]
) -> Between | list[object]:
    """A user's setting may share its name with one of ours, and take other values."""
    taken = []
    for value in values:
        with suppress(RobotrlError):
            learner.with_settings({name: value})
            taken.append(value)
    if isinstance(values, Between):
        return values if len(taken) == 2 else []
    return taken


def suggest(trial: "Trial", space: Space) -> dict[str, object]:
    settings: dict[str, object] = {}
    for name, values in space.items():
        if not isinstance(values, Between):
            # Optuna stores only scalars, and a choice may be a list of widths.
            choices = {repr(value): value for value in values}
            settings[name] = choices[trial.suggest_categorical(name, list(choices))]
        elif isinstance(values.low, int) and isinstance(values.high, int):
            settings[name] = trial.suggest_int(name, values.low, values.high, log=values.low > 0)
        else:
            settings[name] = trial.suggest_float(name, *values, log=values.low > 0)
    return settings
