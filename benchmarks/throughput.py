"""Steps and frames per second, each beside its peer or its limit."""

import tempfile
import time
from pathlib import Path

import gymnasium
import imageio_ffmpeg
import numpy as np
from common import show, trained
from mujoco.batch import Batch
from peers import LARGE_BATCHES, make_pool, steps_per_second

import robotrl
from robotrl.catalog import CUSTOM_TASKS
from robotrl.core.limits import usable_cores

RUNNERS = "Hopper-v5", "HalfCheetah-v5", "Walker2d-v5", "Ant-v5"
STEPS, REPEATS = 100, 3
PEERS = "SB3 PPO", "SBX PPO"
AS_THE_PEERS = {
    "num_envs": LARGE_BATCHES["num_envs"],
    "rollout_steps": LARGE_BATCHES["n_steps"],
    "epochs": LARGE_BATCHES["n_epochs"],
    "batch_size": LARGE_BATCHES["batch_size"],
    "hidden": (64, 64),
}


def best_rate(count, start, step, actions):
    """The best of a few repeats, as other work on the machine only ever slows one down."""
    rates = []
    for _ in range(REPEATS):
        start()
        began = time.perf_counter()
        for action in actions:
            step(action)
        rates.append(count * len(actions) / (time.perf_counter() - began))
    return max(rates)


def bare_rate(env, actions):
    """`Batch.step` alone, from the very states that the env steps from."""
    simulator = env.simulator
    batch, physics, states = (
        Batch(simulator.model, env.num_envs, usable_cores(), persistent=True),
        simulator.physics,
        [],
    )
    step = physics.step
    physics.step = lambda *arguments: (
        states.append(physics.state()["state"].copy()) or step(*arguments)
    )
    env.reset(seed=0)
    for action in actions:
        env.step(action)
    del physics.step

    def one_pass():
        seconds = 0
        for state in states:
            batch.state[:] = state
            began = time.perf_counter()
            batch.step(None, simulator.substeps)
            seconds += time.perf_counter() - began
        return env.num_envs * len(states) / seconds

    return max(one_pass() for _ in range(REPEATS))


def vector_row(task, envs):
    env = gymnasium.make_vec(f"robotrl/{task}", envs, autoreset_mode="SameStep")
    actions = np.random.default_rng(0).uniform(-1, 1, (STEPS, *env.action_space.shape))
    ours, bare = (
        best_rate(envs, lambda: env.reset(seed=0), env.step, actions),
        bare_rate(env, actions),
    )
    row = {
        "task": task,
        "envs": envs,
        "robotrl": f"{ours:,.0f}",
        "of bare physics": f"{ours / bare:.0%}",
    }
    if task in RUNNERS:
        pool = make_pool(task, envs)
        row["times EnvPool"] = f"{ours / best_rate(envs, pool.reset, pool.step, actions):.2f}"
    return row


def single_row(task):
    def rate(name):
        env = gymnasium.make(name)
        actions = np.random.default_rng(0).uniform(-1, 1, (10 * STEPS, *env.action_space.shape))
        return best_rate(
            1, lambda: env.reset(seed=0), lambda a: any(env.step(a)[2:4]) and env.reset(), actions
        )

    ours = rate(f"robotrl/{task}")
    return {"task": task, "robotrl": f"{ours:,.0f}", "of Gymnasium's": f"{ours / rate(task):.0%}"}


def training_rate(task, **settings):
    first, *_, last = trained(task, seconds=4, **settings).metrics[1:]
    return (last["steps"] - first["steps"]) / (last["seconds"] - first["seconds"])


def training_row(task):
    rates = {"robotrl": training_rate(task, **AS_THE_PEERS)}
    rates |= {peer: steps_per_second(peer, task, 4) for peer in PEERS}
    ratio = rates["robotrl"] / max(rates[peer] for peer in PEERS)
    return (
        {"task": task}
        | {name: f"{rate:,.0f}" for name, rate in rates.items()}
        | {"ratio": f"{ratio:.2f}"}
    )


def recording_row(task, steps):
    policy = trained(task, steps=1).policy
    with tempfile.TemporaryDirectory() as folder:
        began = time.perf_counter()
        video = robotrl.record(
            policy, task, Path(folder, "a.mp4"), task_settings={"max_episode_steps": steps}
        )
        taken = time.perf_counter() - began
        seconds = imageio_ffmpeg.count_frames_and_secs(video)[1]
    return {
        "task": task,
        "clip, seconds": f"{seconds:.1f}",
        "times real time": f"{seconds / taken:.2f}",
    }


if __name__ == "__main__":
    sizes = [(task, 64) for task in (*RUNNERS, *CUSTOM_TASKS)] + [("CliffCar-v0", 256)]
    show("VectorEnv, steps per second", [vector_row(*each) for each in sizes])
    show("One Env, steps per second", [single_row(task) for task in (*RUNNERS, "Reacher-v5")])
    show(
        "ppo at the peers' settings, steps per second", [training_row(task) for task in RUNNERS[:3]]
    )
    others = *CUSTOM_TASKS, "Pendulum-v1", "gymnasium:Hopper-v5"
    show(
        "ppo with its defaults",
        [{"task": task, "steps per second": f"{training_rate(task):,.0f}"} for task in others],
    )
    clips = ("CliffCar-v0", 100), ("QuadrupedWalk-v0", 200), ("HalfCheetah-v5", 160)
    show("Recording at 640×480", [recording_row(*each) for each in clips])
