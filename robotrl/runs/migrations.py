"""Brings what format 1 stored to today's form, in memory. The files stay as they are.

The values here say what format 1 did. They must not follow later defaults.
"""

from collections.abc import Mapping
from typing import Any

from robotrl.core.state import State, pack, prefixed, section, unpack

_OF_ALL = {
    "policy_module": None,
    "optimizer": "soap",
    "decay": True,
    "normalize_observations": True,
    "scale_rewards": True,
}
_OF_POLICY_GRADIENTS = _OF_ALL | {
    "critic_module": None,
    "privileged_critic": False,
    "mirror": False,
    "bound_penalty": 0.1,
}
_NEW_NOISE_AT_EACH_STEP = {"noise_hold": 1, "search_steps": 0}
_OF_OURS: dict[str, Mapping[str, object]] = {
    "ppo": {
        **_OF_POLICY_GRADIENTS,
        **_NEW_NOISE_AT_EACH_STEP,
        "failure_budget": None,
        "rehearsal": 0,
    },
    "reinforce": _OF_POLICY_GRADIENTS | {"classic": False},
    "dqn": {
        **_OF_ALL,
        **_NEW_NOISE_AT_EACH_STEP,
        "bin_spacing": 1,
        "classic": False,
        "momentum": 0.9,
        "duelling": True,
        "layer_norm": True,
        "target_interval": None,
    },
}
_OF_SB3 = {"rescale_actions": True, "policy": None, "policy_kwargs": None}
_SDE = {"use_sde": False, "sde_sample_freq": -1}
_ON_POLICY = {"vf_coef": 0.5, "rollout_buffer_class": None, "rollout_buffer_kwargs": None}
_OFF_POLICY = {
    "replay_buffer_class": None,
    "replay_buffer_kwargs": None,
    "optimize_memory_usage": False,
}
_IMPLIED: dict[str, Mapping[str, object]] = {
    **_OF_OURS,
    "sb3-ppo": {
        **_OF_SB3,
        **_SDE,
        **_ON_POLICY,
        "clip_range_vf": None,
        "normalize_advantage": True,
        "target_kl": None,
    },
    "sb3-a2c": {**_OF_SB3, **_SDE, **_ON_POLICY, "rms_prop_eps": 1e-5},
    "sb3-sac": {
        **_OF_SB3,
        **_SDE,
        **_OFF_POLICY,
        "noise_type": "normal",
        "action_noise_std": 0.0,
        "ent_coef": "auto",
        "target_update_interval": 1,
        "target_entropy": "auto",
        "use_sde_at_warmup": False,
    },
    "sb3-td3": {
        **_OF_SB3,
        **_OFF_POLICY,
        "noise_type": "normal",
        "policy_delay": 2,
        "target_policy_noise": 0.2,
        "target_noise_clip": 0.5,
    },
    "sb3-dqn": {**_OF_SB3, **_OFF_POLICY, "exploration_initial_eps": 1.0, "max_grad_norm": 10.0},
}


def upgraded_settings(algo: str, settings: Mapping[str, Any]) -> dict[str, Any]:
    """A run's settings, with those that it had no word for."""
    return {**_IMPLIED.get(algo, {}), **settings}


def upgraded_entry(algo: str, settings: Mapping[str, Any]) -> dict[str, Any]:
    """The settings of a study's entry, to which more seeds can then be added.

    A study takes only a task that is unchanged, and none of format 1 had a mirror or a critic
    observation. So to use them if they are there means the same, and is what a new job asks for.
    """
    idle = {
        name: True for name in ("mirror", "privileged_critic") if name in _IMPLIED.get(algo, ())
    }
    return upgraded_settings(algo, {**idle, **settings})


def upgraded_policy(state: State, notes: Mapping[str, Any]) -> tuple[State, dict[str, Any]]:
    """A policy's or a snapshot's file. It held the critic inside the policy, as `brain`."""
    spec = dict(notes["spec"])
    critic, gamma, network = spec.pop("critic"), spec.pop("gamma"), spec["network"]
    policy, value = _split(section("brain", state), spec["kind"])
    if spec["kind"] == "q" and not network["extra_inputs"]:
        spec["duelling"] = network["layer_norm"]  # `dqn` had both, and SB3's DQN neither
    value_spec = None
    if critic:
        layout = spec["observations"]
        shape = layout["parts"][0]["shape"] if layout["image"] else critic["inputs"]
        value_spec = {"network": critic, "shape": shape, "image": layout["image"]}
    state = _without("brain", state) | prefixed("policy", policy) | prefixed("value", value)
    return state, {"spec": spec, "value_spec": value_spec, "gamma": gamma}


def upgraded_checkpoint(state: State, algo: str, kind: str) -> State:
    """`kind` is that of the run's policy."""
    if algo not in _OF_OURS:
        return state
    old = section("agent", state)
    policy, value = _split(section("brain", old), kind)
    scale, new_name = (
        ("rewards", "reward_scale") if kind == "q" else ("weights_seen", "weight_scale")
    )
    moments = {name: old[f"{scale}.{name}"] for name in ("count", "mean", "variance")}
    new = _without(("brain", "target", "critic_optimizer", scale), old)
    new |= prefixed("policy", policy) | prefixed(new_name, moments)
    new |= prefixed("critic.network", value)
    new |= prefixed("critic.optimizer", section("critic_optimizer", old))
    if kind == "q":
        new |= prefixed("target", _split(section("target", old), kind)[0])
    return _without("agent", state) | prefixed("agent", new)


def upgraded_history(state: State, is_task: bool) -> State:
    """It counted 0 failures for an env that reports none. A `robotrl.Task` always reports them."""
    history = unpack(state["json"])
    history["has_failure"] = is_task or history["failures"] > 0
    if not history["has_failure"]:
        history["rows"] = [
            row | {"failures": None, "failure_rate": None} for row in history["rows"]
        ]
    return {"json": pack(history)}


def _split(brain: State, kind: str) -> tuple[State, State]:
    """The policy's own numbers, and those of its critic, if it has one."""
    normalizer = prefixed("normalizer", section("normalizer", brain))
    policy = normalizer | prefixed("module", section("network", brain))
    if kind == "q":
        policy["q_scale"] = brain["value_scale"]
    if kind == "gaussian":
        policy["log_variance_shift"] = brain["log_variance_shift"]
    if not (critic := section("critic", brain)):
        return policy, {}
    units = {"shift": brain["value_shift"], "scale": brain["value_scale"]}
    return policy, normalizer | prefixed("module", critic) | units


def _without(parts: str | tuple[str, ...], state: State) -> State:
    names = (parts,) if isinstance(parts, str) else parts
    return {key: array for key, array in state.items() if key.partition(".")[0] not in names}
