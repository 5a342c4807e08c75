"""Fits what users paste from RL Zoo or their own SB3 code to robotrl's names and defaults."""

from collections.abc import Mapping
from typing import Any

from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.on_policy_algorithm import OnPolicyAlgorithm

from robotrl.baselines.arguments import policy_name
from robotrl.baselines.settings import REFUSED, BaselineSettings
from robotrl.baselines.signatures import parameters_of
from robotrl.core.errors import RobotrlError, unknown

_IN_POLICY_KWARGS = {
    "hidden": "net_arch",
    "activation": "activation_fn",
    "log_std_init": "log_std_init",
}


def with_zoo_budget(values: Mapping[str, Any]) -> dict[str, Any]:
    """Settings of any owner, with Zoo's names for the budget and the envs replaced."""
    values = _renamed(values, "n_envs", "num_envs")
    # Each of Zoo's entries has these two, and leaves the rest at SB3's defaults.
    if values.keys() & {"policy", "n_timesteps"}:
        values.setdefault("stock", True)
    steps = values.pop("n_timesteps", None)
    if steps is not None and values.get("steps") is None and values.get("seconds") is None:
        values["steps"] = steps
    return values


def in_our_names(values: Mapping[str, object], owner: str) -> dict[str, object]:
    """Settings that are known to be the algorithm's, and not the task's."""
    for name in values.keys() & REFUSED:
        raise RobotrlError(f"robotrl does not pass {name} on to {owner}: {REFUSED[name]}.")
    return _renamed(_renamed(values, "n_envs", "num_envs"), "noise_std", "action_noise_std")


def _renamed(values: Mapping[str, Any], theirs: str, ours: str) -> dict[str, Any]:
    values = dict(values)
    if theirs in values and values.setdefault(ours, values[theirs]) != values.pop(theirs):
        raise RobotrlError(f"{theirs} and {ours} are one setting. Give only one of them.")
    return values


def overruled_defaults(settings: BaselineSettings, given: Mapping[str, Any]) -> dict[str, Any]:
    """Changes to those of our defaults that would undo or break what the user gave."""
    values, changes = dict(settings), dict[str, Any]()

    def give_way(ours: str, value: object, theirs: str) -> None:
        if values.get(ours, value) != value:
            if ours in given:
                raise RobotrlError(f"{ours}={given[ours]!r} cannot go with {theirs}.")
            changes[ours] = value

    for ours, theirs in _IN_POLICY_KWARGS.items():
        if theirs in (settings.policy_kwargs or {}):
            give_way(ours, None, f"{theirs} in policy_kwargs")
    if values.get("ent_coef") not in ("auto", None):
        give_way("initial_ent_coef", None, f"ent_coef={values['ent_coef']!r}")
    elif "ent_coef" in given and "initial_ent_coef" not in given:
        give_way("initial_ent_coef", None, "ent_coef")
    if isinstance(values.get("train_freq"), tuple) and values["train_freq"][1] == "episode":
        give_way("num_envs", 1, "a train_freq in episodes, for which SB3 needs one env")
    for name in "replay_buffer_class", "optimize_memory_usage":
        if values.get(name) and values.get("n_steps"):
            give_way("n_steps", 1, name)
    return changes


def refuse_ignored(
    algorithm: type[BaseAlgorithm], settings: BaselineSettings, given: Mapping[str, Any]
) -> None:
    """Refuse what SB3 would drop in silence, or would not name."""
    values, name = dict(settings), algorithm.__name__
    if "gamma" in given and "gamma" not in parameters_of(algorithm):
        raise RobotrlError(f"{name} takes no gamma.")
    if "noise_type" in given and not values["action_noise_std"]:
        raise RobotrlError("noise_type does nothing without a noise_std above 0.")
    if values.get("replay_buffer_class") == "HerReplayBuffer":
        raise RobotrlError(
            "replay_buffer_class=HerReplayBuffer needs an observation's goals apart, and robotrl "
            "joins its parts into one vector."
        )
    policy = algorithm.policy_aliases[policy_name(algorithm, settings, image=False)]
    parameters = parameters_of(policy)
    known = parameters.keys() - {"observation_space", "action_space", "lr_schedule"}
    arguments = settings.policy_kwargs or {}
    for key, value in arguments.items():
        if key not in known:
            raise unknown(f"{name} policy_kwargs entry", key, sorted(known))
        if isinstance(default := parameters[key].default, int | float) and isinstance(value, str):
            raise RobotrlError(f"{key} in policy_kwargs must be like {default}, not {value!r}.")
    if isinstance(widths := arguments.get("net_arch"), dict):
        networks = ("pi", "vf" if issubclass(algorithm, OnPolicyAlgorithm) else "qf")
        for key in widths.keys() - networks:
            raise unknown(f"{name} net_arch entry", key, networks)
