"""What `tune` may try. An algorithm is searched over those of these settings that it has."""

from typing import Any, NamedTuple


class Between(NamedTuple):
    """A range, searched on a log scale."""

    low: float
    high: float


_SHARED: dict[str, Between | list[Any]] = {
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
    "target_rate": Between(0.003, 0.1),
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
# In SB3's on-policy algorithms, `n_steps` is the length of a rollout.
_OWN: dict[str, dict[str, Between | list[Any]]] = {
    "sb3-ppo": {"n_steps": [16, 32, 64, 128, 256]},
    "sb3-a2c": {"n_steps": [4, 8, 16, 32]},
}


def suggest(trial: Any, algo: str, names: list[str]) -> dict[str, Any]:
    settings = {}
    for name, space in (_SHARED | _OWN.get(algo, {})).items():
        if name in names:
            ranged = isinstance(space, Between)
            settings[name] = (
                trial.suggest_float(name, *space, log=True)
                if ranged
                else trial.suggest_categorical(name, space)
            )
    return settings
