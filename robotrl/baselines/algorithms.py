"""SB3's classes as agents: five with settings tuned for many envs on a CPU, and any other."""

import inspect

import stable_baselines3 as sb3
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm

from robotrl.baselines.baseline import Baseline
from robotrl.core.errors import RobotrlError

_SHARED: dict[str, object] = {
    "normalize": True,
    "decay": True,
    "rescale_actions": True,
    "hidden": (64, 64),
    "activation": "relu",
    "learning_rate": 2e-3,
}
_ON_POLICY = _SHARED | {"max_grad_norm": 1.0, "log_std_init": -0.7}
_ON_POLICY_STOCK: dict[str, object] = {"hidden": (64, 64), "activation": "tanh", "log_std_init": 0}
_OFF_POLICY = _SHARED | {
    "num_envs": 16,
    "buffer_size": 500_000,
    "learning_starts": 2000,
    "batch_size": 256,
    "train_freq": 1,  # steps of each env between bursts of updates
    "n_steps": 3,
    "tau": 0.02,
}


class PPO(Baseline):
    algorithm = sb3.PPO
    default_steps = 1_000_000
    stock_values = _ON_POLICY_STOCK
    tuned = _ON_POLICY | {
        "num_envs": 32,
        "n_steps": 64,
        "gae_lambda": 0.9,
        "batch_size": 512,
        "n_epochs": 6,
        "clip_range": 0.3,
    }


class A2C(Baseline):
    algorithm = sb3.A2C
    default_steps = 1_000_000
    stock_values = _ON_POLICY_STOCK
    tuned = _ON_POLICY | {
        "num_envs": 64,
        "n_steps": 8,
        "gae_lambda": 0.95,
        "normalize_advantage": True,
        "use_rms_prop": False,
    }


class SAC(Baseline):
    algorithm = sb3.SAC
    default_steps = 300_000
    stock_values = {"hidden": (256, 256), "activation": "relu", "initial_ent_coef": 1}
    tuned = _OFF_POLICY | {"initial_ent_coef": 0.02}


class TD3(Baseline):
    algorithm = sb3.TD3
    default_steps = 300_000
    stock_values = {"hidden": (400, 300), "activation": "relu"}
    tuned = _OFF_POLICY | {"tau": 0.05, "action_noise_std": 0.3}


class DQN(Baseline):
    algorithm = sb3.DQN
    default_steps = 500_000
    stock_values = {"hidden": (64, 64), "activation": "relu"}
    tuned = _OFF_POLICY | {
        "num_envs": 32,
        "hidden": (128, 128),
        "learning_rate": 1e-3,
        "target_update_interval": 64,  # steps; `tau` says how far the target then moves
    }


_MADE: dict[type, type[Baseline]] = {}


def agent_for(algorithm: type) -> type[Baseline]:
    """Any class with SB3's interface as an agent, with that class's own defaults."""
    if algorithm in _MADE:
        return _MADE[algorithm]
    name = algorithm.__name__
    if not issubclass(algorithm, BaseAlgorithm) or inspect.isabstract(algorithm):
        raise RobotrlError(
            f"{name} is no algorithm: it must be a robotrl.Agent, or a class such as SB3's PPO."
        )
    if "MlpLstmPolicy" in algorithm.policy_aliases:
        raise RobotrlError(
            f"{name}'s policy is recurrent, and a run's policy has no memory. Train it with SB3: "
            "robotrl can score and film the model."
        )
    if "use_masking" in inspect.signature(algorithm.learn).parameters:
        raise RobotrlError(f"{name} needs action masks, which robotrl's envs do not give.")
    steps = 100_000 if issubclass(algorithm, OffPolicyAlgorithm) else 1_000_000
    _MADE[algorithm] = type(name, (Baseline,), {"algorithm": algorithm, "default_steps": steps})
    return _MADE[algorithm]
