"""Searches each peer's settings for each task of the race, with `tune`'s sampler.

The first trial is as near to robotrl's defaults as the peer can get, and a PPO's second has the
large batches that are known to suit it. The winners go to peers.json.
"""

import json
from pathlib import Path

import optuna
from common import on_each_core, show
from peers import LARGE_BATCHES, PEERS
from race_clock import Clock

from robotrl.runs.config import RunConfig
from robotrl.studies.search_space import Between, suggest

CHOSEN = Path(__file__).with_name("peers.json")
TRIALS, SEED = 5, 100
SECONDS = {
    "HalfCheetah-v5": 40,
    "Hopper-v5": 40,
    "Walker2d-v5": 40,
    "Ant-v5": 80,
    "Humanoid-v5": 120,
}
_GAMMAS = [0.98, 0.99, 0.9925, 0.9929, 0.995]
_PPO = {
    "num_envs": [16, 32, 64],
    "n_steps": [64, 128],
    "batch_size": [256, 512, 1024],
    "n_epochs": [4, 5, 6, 10],
    "learning_rate": Between(3e-4, 3e-3),
    "gamma": _GAMMAS,
    "gae_lambda": [0.8, 0.9, 0.95],
    "clip_range": [0.2, 0.3],
    "ent_coef": [0.0, 0.01],
    "log_std_init": [-1.2, -0.7],
    "activation": ["relu", "tanh"],
}
_SAC = {
    "num_envs": [8, 16, 32],
    "width": [128, 256],
    "batch_size": [128, 256],
    "gradient_steps": [1, 2, 4],
    "learning_rate": Between(3e-4, 3e-3),
    "tau": Between(0.005, 0.05),
    "gamma": _GAMMAS,
    "n_steps": [1, 3],
}


def first_trials(peer, task):
    ours = RunConfig.of(task, "ppo", {}).settings
    if "SAC" in peer:
        return [dict(zip(_SAC, (16, 128, 256, 2, 1e-3, 0.02, ours.gamma, 3), strict=True))]
    shape = ours.num_envs, ours.rollout_steps, ours.batch_size, ours.epochs
    spread = -1.2 if ours.initial_std < 0.5 else -0.7
    values = *shape, 1.5e-3, ours.gamma, ours.gae_lambda, ours.clip, 0.0, spread, "relu"
    like_ours = dict(zip(_PPO, values, strict=True))
    return [like_ours, like_ours | LARGE_BATCHES | {"clip_range": 0.2, "gamma": 0.99}]


def search(peer, task):
    """The best return at the end of a trial, and its settings."""
    space, tried = _SAC if "SAC" in peer else _PPO, []

    def objective(trial):
        settings, clock = suggest(trial, space), Clock(task, SECONDS[task], SECONDS[task], False)
        PEERS[peer](task, SEED, settings, clock, threads=1)
        tried.append({"return": round(clock.curve[-1][1]), "settings": settings})
        return tried[-1]["return"]

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    sampler = optuna.samplers.TPESampler(n_startup_trials=3, seed=0)
    study = optuna.create_study(direction="maximize", sampler=sampler)
    for first in first_trials(peer, task):
        study.enqueue_trial(
            {name: repr(it) if isinstance(space[name], list) else it for name, it in first.items()}
        )
    study.optimize(objective, TRIALS)
    return max(tried, key=lambda each: each["return"])


def main(tasks=SECONDS):
    found = iter(on_each_core(search, [(peer, task) for task in tasks for peer in PEERS]))
    chosen = {task: {peer: next(found) for peer in PEERS} for task in tasks}
    earlier = json.loads(CHOSEN.read_text()) if CHOSEN.exists() else {}
    CHOSEN.write_text(json.dumps(earlier | chosen, indent=1) + "\n")
    rows = [
        {"task": task, "seconds": SECONDS[task]} | {peer: best[peer]["return"] for peer in PEERS}
        for task, best in chosen.items()
    ]
    show(f"The best return of {TRIALS} trials", rows)


if __name__ == "__main__":
    main()
