"""The fastest stacks that can be assembled from other people's parts, each behind one interface.

`train(task, seed, settings, clock, threads)` goes on while `clock.goes_on(policy)`, and scales its
learning rate by `clock.remaining()`, if it can.
"""

import os
import time
from functools import partial
from types import SimpleNamespace

import envpool
import gymnasium
import jax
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

_ACTIVATIONS = {
    sb3.PPO: {"relu": torch.nn.ReLU, "tanh": torch.nn.Tanh},
    sbx.PPO: {"relu": linen.relu, "tanh": linen.tanh},
}
LARGE_BATCHES = {
    "num_envs": 64,
    "n_steps": 64,
    "batch_size": 512,
    "n_epochs": 5,
    "learning_rate": 1e-3,
    "activation": "relu",
    "log_std_init": -0.7,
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
    def __init__(self, clock):
        super().__init__()
        self.clock, self.going, self.has_updated = clock, True, False

    def _on_rollout_start(self):
        if self.model._n_updates and not self.has_updated:  # JAX has compiled by now
            self.has_updated = True
            self.clock.restart()
        self.going = not self.has_updated or self.clock.goes_on(self.model)

    def _on_step(self):
        return self.going


def _learn(model, clock):
    model.set_logger(Logger(None, []))
    model.learn(10**12, _AfterEachUpdate(clock), log_interval=None)
    model.env.close()
    jax.clear_caches()


def train_ppo(algorithm, task, seed, settings, clock, threads=None):
    settings = dict(settings)
    envs, rate = settings.pop("num_envs"), settings.pop("learning_rate")
    pool = PoolVecEnv(make_pool(task, envs, seed, threads), envs)
    network = {
        "net_arch": [64, 64],
        "activation_fn": _ACTIVATIONS[algorithm][settings.pop("activation")],
        "log_std_init": settings.pop("log_std_init"),
        "ortho_init": True,  # as in robotrl. SBX has it off by default.
    }
    model = algorithm(
        "MlpPolicy",
        VecNormalize(pool, gamma=settings.get("gamma", 0.99)),
        learning_rate=lambda _: rate * clock.remaining(),
        max_grad_norm=1,
        policy_kwargs=network,
        seed=seed,
        **settings,
    )
    _learn(model, clock)


def train_sac(task, seed, settings, clock, threads=None):
    settings = dict(settings)
    envs, width = settings.pop("num_envs"), settings.pop("width")
    pool = PoolVecEnv(make_pool(task, envs, seed, threads), envs)
    model = sbx.SAC(
        "MlpPolicy",
        VecNormalize(pool, norm_reward=False),
        buffer_size=500_000,
        learning_starts=2000,
        ent_coef="auto_0.1",
        policy_kwargs={"net_arch": [width, width]},
        seed=seed,
        **settings,
    )
    _learn(model, clock)


def train_rltools(task, seed, settings, clock, threads=None):
    """Its Python interface steps Gymnasium's envs. Its compilation is left off the clock."""

    def make_env():
        env = gymnasium.wrappers.RescaleAction(gymnasium.make(task), -1, 1)
        env.reset(seed=int(seeds.integers(2**31)))
        return env

    os.environ["RL_TOOLS_DISABLE_MKL"] = "1"  # it clashes with torch's, so OpenBLAS is used
    import rltools

    seeds, rate = np.random.default_rng(seed), settings["learning_rate"]
    activation = {"relu": "RELU", "tanh": "FAST_TANH"}[settings["activation"]]
    with clock.stopped():
        module = rltools.PPO(
            make_env,
            # A module cannot be loaded twice under one name.
            interface_name=f"race{os.getpid()}_{time.time_ns()}",
            enable_evaluation=False,
            TOTAL_STEP_LIMIT=10**9,
            NORMALIZE_OBSERVATIONS=True,
            N_ENVIRONMENTS=settings["num_envs"],
            ON_POLICY_RUNNER_STEPS_PER_ENV=settings["n_steps"],
            BATCH_SIZE=settings["batch_size"],
            N_EPOCHS=settings["n_epochs"],
            OPTIMIZER_ALPHA=rate,
            GAMMA=settings["gamma"],
            LAMBDA=settings["gae_lambda"],
            EPSILON_CLIP=settings["clip_range"],
            INITIAL_ACTION_STD=float(np.exp(settings["log_std_init"])),
            ACTION_ENTROPY_COEFFICIENT=settings["ent_coef"],
            ACTOR_ACTIVATION_FUNCTION=activation,
            CRITIC_ACTIVATION_FUNCTION=activation,
        )
    state, limit = module.State(seed), make_env().unwrapped.action_space.high
    while clock.goes_on(lambda obs: limit * state.action(obs.astype("f4")).clip(-1, 1)):
        state.step()


PEERS = {
    "SB3 PPO": partial(train_ppo, sb3.PPO),
    "SBX PPO": partial(train_ppo, sbx.PPO),
    "SBX SAC": train_sac,
    "RLtools PPO": train_rltools,
}


def steps_per_second(peer, task, seconds):
    """With large batches, after two rounds in which JAX compiles."""
    marks = []

    def goes_on(model):
        marks.append((model.num_timesteps, time.perf_counter()))
        return len(marks) < 5 or marks[-1][1] - marks[2][1] < seconds

    clock = SimpleNamespace(goes_on=goes_on, remaining=lambda: 1, restart=lambda: None)
    PEERS[peer](task, 0, LARGE_BATCHES, clock)
    return (marks[-1][0] - marks[2][0]) / (marks[-1][1] - marks[2][1])
