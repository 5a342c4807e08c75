"""The fastest stack that can be assembled from other people's parts: SB3 or SBX on EnvPool."""

import time

import envpool
import numpy as np
import sbx
import stable_baselines3 as sb3
import torch
from flax import linen
from gymnasium import spaces
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.vec_env import VecEnv, VecNormalize

from robotrl.core.limits import usable_cores

PEERS = {
    "SB3": (sb3.PPO, {"relu": torch.nn.ReLU, "tanh": torch.nn.Tanh}),
    "SBX": (sbx.PPO, {"relu": linen.relu, "tanh": linen.tanh}),
}
LARGE_BATCHES = {
    "num_envs": 64,
    "n_steps": 64,
    "batch_size": 512,
    "n_epochs": 5,
    "learning_rate": 1e-3,
    "max_grad_norm": 1,
    "activation": "relu",
}
# The settings that help robotrl's PPO, as far as the peers have them.
_LIKE_OURS = LARGE_BATCHES | {"n_epochs": 6, "gae_lambda": 0.9, "clip_range": 0.3}
_RUNNING = {"num_envs": 32, "n_steps": 64, "learning_rate": 2e-3}
_BALANCING = {"num_envs": 16, "n_steps": 128, "gamma": 0.995, "ent_coef": 0.01}
_BY_TASK = {
    "HalfCheetah-v5": ({"gamma": 0.98}, _RUNNING),
    "Hopper-v5": ({"gamma": 0.995}, _BALANCING | {"learning_rate": 2e-3}),
    "Walker2d-v5": ({"gamma": 0.99}, _BALANCING),
}
# The winners of `peer_search`.
CHOSEN = {
    "HalfCheetah-v5": {"SB3": "like ours", "SBX": "like ours, tanh"},
    "Hopper-v5": {"SB3": "like ours", "SBX": "like ours, tanh"},
    "Walker2d-v5": {"SB3": "like ours, tanh", "SBX": "small batches, tanh"},
}


def candidates(task):
    """The settings that `peer_search` chooses among."""
    discount, changes = _BY_TASK[task]
    ours = _LIKE_OURS | changes
    cautious = {"batch_size": 256, "learning_rate": 1e-3, "gae_lambda": 0.95, "clip_range": 0.2}
    return {
        "large batches": LARGE_BATCHES | discount,
        "like ours": ours,
        "like ours, tanh": ours | {"activation": "tanh"},
        "like ours, KL": ours | {"target_kl": 0.02},  # SBX adapts its rate, and SB3 stops early
        "small batches, tanh": ours | discount | cautious | {"activation": "tanh", "ent_coef": 0},
    }


def make_pool(task, envs, seed=0, threads=None):
    threads = threads or usable_cores()
    return envpool.make(
        task, env_type="gymnasium", num_envs=envs, num_threads=threads, seed=10_000 * seed
    )


class PoolVecEnv(VecEnv):
    def __init__(self, pool, envs):
        self.pool = pool
        actions = spaces.Box(
            pool.action_space.low.astype("f4"), pool.action_space.high.astype("f4")
        )
        super().__init__(envs, pool.observation_space, actions)

    def reset(self):
        return self.pool.reset()[0]

    def step_async(self, actions):
        self.actions = actions.astype(float)

    def step_wait(self):
        obs, reward, terminated, truncated, _ = self.pool.step(self.actions)
        done, infos = terminated | truncated, [{} for _ in obs]
        if (ended := np.flatnonzero(done)).size:
            for row in ended:
                infos[row] = {
                    "terminal_observation": obs[row].copy(),
                    "TimeLimit.truncated": not terminated[row],
                }
            obs[ended] = self.pool.reset(ended)[0]
        return obs, reward, done, infos

    def get_attr(self, name, indices=None):
        return [None] * self.num_envs

    def close(self):
        self.pool.close()

    set_attr = env_method = env_is_wrapped = None


class _AfterEachUpdate(BaseCallback):
    def __init__(self, goes_on):
        super().__init__()
        self.goes_on, self.going = goes_on, True

    def _on_rollout_start(self):
        self.going = self.goes_on(self.model)

    def _on_step(self):
        return self.going


def train_peer(peer, task, seed, settings, goes_on, remaining=lambda: 1, threads=None):
    """Train while `goes_on(model)`. The learning rate is scaled by `remaining()`."""
    (algorithm, activations), settings = PEERS[peer], dict(settings)
    envs, rate = settings.pop("num_envs"), settings.pop("learning_rate")
    pool = PoolVecEnv(make_pool(task, envs, seed, threads), envs)
    env = VecNormalize(pool, gamma=settings.get("gamma", 0.99))
    network = {
        "net_arch": [64, 64],
        "activation_fn": activations[settings.pop("activation")],
        "log_std_init": -0.7,
        "ortho_init": True,  # as in robotrl. SBX has it off by default.
    }
    model = algorithm(
        "MlpPolicy",
        env,
        learning_rate=lambda _: rate * max(remaining(), 0),
        policy_kwargs=network,
        seed=seed,
        **settings,
    )
    model.set_logger(Logger(None, []))
    model.learn(10**12, _AfterEachUpdate(goes_on), log_interval=None)
    env.close()
    return model


def steps_per_second(peer, task, seconds):
    """With large batches, after two rounds in which JAX compiles."""
    marks = []

    def goes_on(model):
        marks.append((model.num_timesteps, time.perf_counter()))
        return len(marks) < 5 or marks[-1][1] - marks[2][1] < seconds

    train_peer(peer, task, 0, LARGE_BATCHES, goes_on)
    return (marks[-1][0] - marks[2][0]) / (marks[-1][1] - marks[2][1])
