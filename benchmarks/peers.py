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

from robotrl.limits import usable_cores

PEERS = {"SB3": (sb3.PPO, torch.nn.ReLU), "SBX": (sbx.PPO, linen.relu)}
EXPERT = {
    "num_envs": 64,
    "n_steps": 64,
    "batch_size": 512,
    "n_epochs": 5,
    "learning_rate": 1e-3,
    "max_grad_norm": 1,
}
# The settings that help robotrl's PPO, as far as the peers have them.
OURS = EXPERT | {
    "num_envs": 16,
    "n_steps": 128,
    "n_epochs": 6,
    "learning_rate": 2e-3,
    "gae_lambda": 0.9,
    "clip_range": 0.3,
}
TUNED = {
    "HalfCheetah-v5": OURS | {"gamma": 0.99, "num_envs": 32, "n_steps": 64},
    "Hopper-v5": OURS | {"gamma": 0.995, "ent_coef": 0.01},
    "Walker2d-v5": OURS | {"gamma": 0.995, "ent_coef": 0.01, "learning_rate": 1e-3},
}


def make_pool(task, envs, seed=0):
    return envpool.make(
        task, env_type="gymnasium", num_envs=envs, num_threads=usable_cores(), seed=10_000 * seed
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


def train_peer(peer, task, seed, settings, goes_on, remaining=lambda: 1):
    """Train while `goes_on(model)`. The learning rate is scaled by `remaining()`."""
    (algorithm, activation), settings = PEERS[peer], dict(settings)
    envs, rate = settings.pop("num_envs"), settings.pop("learning_rate")
    env = VecNormalize(
        PoolVecEnv(make_pool(task, envs, seed), envs), gamma=settings.get("gamma", 0.99)
    )
    network = {"net_arch": [64, 64], "activation_fn": activation, "log_std_init": -0.7}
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


def steps_per_second(peer, task, seconds):
    """At the EXPERT settings, after two rounds in which JAX compiles."""
    marks = []

    def goes_on(model):
        marks.append((model.num_timesteps, time.perf_counter()))
        return len(marks) < 5 or marks[-1][1] - marks[2][1] < seconds

    train_peer(peer, task, 0, EXPERT, goes_on)
    return (marks[-1][0] - marks[2][0]) / (marks[-1][1] - marks[2][1])
