"""The built-in tasks and algorithms by name. Nothing heavy is imported until one is used."""

import tomllib
from importlib.resources import files
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, NamedTuple

import gymnasium

from robotrl.core.errors import unknown

if TYPE_CHECKING:
    from robotrl.agents.agent import Agent
    from robotrl.sim.task import Task


class TaskEntry(NamedTuple):
    location: str
    max_episode_steps: int
    summary: str


class AlgorithmEntry(NamedTuple):
    location: str
    summary: str


def _gymnasium_task(module: str, name: str, steps: int = 1000) -> tuple[str, TaskEntry]:
    return f"{name}-v5", TaskEntry(f"{module}:{name}", steps, f"Gymnasium's {name}-v5, batched")


CUSTOM_TASKS = {
    "CliffCar-v0": TaskEntry("cliff_car:CliffCar", 300, "drive a winding road above a sheer drop"),
    "CliffCarPixels-v0": TaskEntry(
        "cliff_car_pixels:CliffCarPixels", 300, "the same road, from camera frames alone"
    ),
    "CliffRace-v0": TaskEntry(
        "cliff_race:CliffRace", 300, "the road against the clock, in rain and wind"
    ),
    "CliffStop-v0": TaskEntry(
        "cliff_stop:CliffStop", 100, "brake close to the edge on unknown grip"
    ),
    "CartSwingUp-v0": TaskEntry("cart_swing_up:CartSwingUp", 200, "swing a pole up and balance it"),
    "ArmPush-v0": TaskEntry("arm_push:ArmPush", 100, "push a block to a target on a table"),
    "DroneHover-v0": TaskEntry("drone_hover:DroneHover", 250, "fly to waypoints in gusts"),
    "QuadrupedWalk-v0": TaskEntry(
        "quadruped_walk:QuadrupedWalk", 250, "trot at a commanded velocity"
    ),
}
GYMNASIUM_TASKS = dict(
    [
        _gymnasium_task("gym_locomotion", "Ant"),
        _gymnasium_task("gym_locomotion", "HalfCheetah"),
        _gymnasium_task("gym_locomotion", "Hopper"),
        _gymnasium_task("gym_humanoids", "Humanoid"),
        _gymnasium_task("gym_humanoids", "HumanoidStandup"),
        _gymnasium_task("gym_pendulums", "InvertedDoublePendulum"),
        _gymnasium_task("gym_pendulums", "InvertedPendulum"),
        _gymnasium_task("gym_arms", "Pusher", 100),
        _gymnasium_task("gym_arms", "Reacher", 50),
        _gymnasium_task("gym_locomotion", "Swimmer"),
        _gymnasium_task("gym_locomotion", "Walker2d"),
    ]
)
TASKS = CUSTOM_TASKS | GYMNASIUM_TASKS

ALGORITHMS = {
    "ppo": AlgorithmEntry("agents.ppo:PPO", "clipped policy gradient with a critic (the default)"),
    "dqn": AlgorithmEntry("agents.dqn:DQN", "Q-learning over a grid of actions"),
    "sac": AlgorithmEntry("agents.sac:SAC", "Q-learning with a Gaussian actor, for few steps"),
    "reinforce": AlgorithmEntry("agents.reinforce:Reinforce", "the classic policy gradient"),
    "sb3-ppo": AlgorithmEntry("baselines.algorithms:PPO", "Stable-Baselines3's PPO"),
    "sb3-a2c": AlgorithmEntry("baselines.algorithms:A2C", "Stable-Baselines3's A2C"),
    "sb3-sac": AlgorithmEntry("baselines.algorithms:SAC", "Stable-Baselines3's SAC"),
    "sb3-td3": AlgorithmEntry("baselines.algorithms:TD3", "Stable-Baselines3's TD3"),
    "sb3-dqn": AlgorithmEntry("baselines.algorithms:DQN", "Stable-Baselines3's DQN, on dqn's grid"),
}


def task_class(name: str) -> "type[Task]":
    return resolve_name(f"robotrl.envs.{TASKS[name].location}")


def tuned_defaults(task: type) -> dict[str, dict[str, Any]]:
    """A task's training settings: its `defaults` or, for a built-in one, those in tuned.toml."""
    built_in = tomllib.loads(files("robotrl.envs").joinpath("tuned.toml").read_text("utf-8"))
    for ancestor in task.__mro__:
        if "defaults" in vars(ancestor):
            return vars(ancestor)["defaults"]
        if ancestor.__module__.startswith("robotrl.envs.") and ancestor.__name__ in built_in:
            return built_in[ancestor.__name__]
    return {}


def algorithm_name(typed: object) -> str:
    if (name := str(typed).strip().lower()) not in ALGORITHMS:
        raise unknown("algorithm", str(typed), ALGORITHMS)
    return name


def agent_class(name: str) -> "type[Agent]":
    return resolve_name(f"robotrl.{ALGORITHMS[algorithm_name(name)].location}")


def register_with_gymnasium() -> None:
    for name, entry in TASKS.items():
        gymnasium.register(
            f"robotrl/{name}",
            entry_point="robotrl.sim.env:make_registered",
            vector_entry_point="robotrl.sim.vector_env:make_registered",
            max_episode_steps=entry.max_episode_steps,
            kwargs={"task": name},
        )
