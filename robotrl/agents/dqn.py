"""Deep Q-learning (Mnih et al., 2015), over a grid of actions."""

import math
from collections.abc import Mapping
from typing import Literal

import numpy as np
import torch
from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt
from torch import Tensor

from robotrl.agents.agent import Agent
from robotrl.agents.exploration import HeldNoise, epsilon_greedy
from robotrl.agents.memory import check_batch
from robotrl.agents.networks import q_policy
from robotrl.agents.optimizer import optimizer_for
from robotrl.agents.replay import Replay, Sample
from robotrl.agents.scaling import RunningScale
from robotrl.agents.settings import BatchSize, ClassicSettings, ExplorationSettings, Share, Widths
from robotrl.agents.target import Target
from robotrl.core.errors import RobotrlError
from robotrl.experience.stream import EnvStream, Transition
from robotrl.policy.actions import ActionLayout
from robotrl.policy.distributions import QValues

_REWARDS_PER_UNIT = 10  # Q is learned in units of this many typical rewards
_ROUND_STEPS = 1024  # about this many steps pass between bursts of updates
_LARGEST_JOINT_GRID = 25  # with grid="auto"
# Without the tricks, it needs smaller and more frequent updates.
_GENTLE = {"learning_rate": 1e-3, "batch_size": 256, "steps_per_update": 32, "final_epsilon": 0.03}


def q_target(reward: Tensor, discount: Tensor, next_q: QValues) -> Tensor:
    """r + γ·max Q(s′, a′). `discount` is γ, or 0 where nothing follows."""
    return reward + discount * next_q.max()


def double_q_target(reward: Tensor, discount: Tensor, next_q: QValues, chooser: QValues) -> Tensor:
    """A max over noisy values is too high, so another network chooses a′."""
    return reward + discount * next_q.of(chooser.mode())


def q_loss(q: Tensor, target: Tensor) -> Tensor:
    """(r + γ·max Q(s′, a′) - Q(s, a))², averaged."""
    return (target - q).square().mean()


class DQN(Agent):
    class Settings(ClassicSettings, ExplorationSettings):
        hidden: Widths = (128, 128)
        bins: int = Field(5, ge=2)  # values that each continuous action can take
        bin_spacing: float = Field(2, ge=1, le=4)  # above 1, they crowd towards the middle
        grid: Literal["auto", "joint", "per-dimension"] = "auto"
        q_input: Literal["state", "state-action"] = "state"
        double: bool = True
        duelling: bool = True  # Q(s, a) = V(s) + A(s, a), so all actions learn from each step
        layer_norm: bool = True
        n_steps: int = Field(5, ge=1, le=32)
        replay_size: PositiveInt | None = None  # steps; by default 500,000, or what fits 120 MB
        learning_starts: PositiveInt = 4000  # steps in the memory before the first update
        batch_size: BatchSize = 512
        steps_per_update: float = Field(64, ge=0.25)
        target_interval: PositiveInt | None = None  # updates between copies to the target
        target_rate: float = Field(0.15, gt=0, le=1)  # with no interval, it follows this fast
        final_epsilon: Share = 0.05
        exploration_share: Share = 0.05  # of the budget, over which ε falls from 1
        search_steps: NonNegativeInt = 50_000
        learning_rate: PositiveFloat = 2e-3
        max_grad_norm: PositiveFloat | None = 10.0

        without_tricks = ClassicSettings.without_tricks | {
            "grid": "joint",
            "double": False,
            "duelling": False,
            "layer_norm": False,
            "n_steps": 1,
            "search_steps": 0,
            "bin_spacing": 1,
            "target_interval": 50,
        }

        @classmethod
        def merged(
            cls, tuned: Mapping[str, object], given: Mapping[str, object]
        ) -> dict[str, object]:
            values = super().merged(tuned, given)
            if cls.is_classic(values):
                values = _GENTLE | values
            is_joint = values.get("grid") == "joint" or values.get("q_input") == "state-action"
            return {"bins": 3} | values if is_joint else values  # as combinations multiply

    settings: Settings
    default_steps = 500_000
    weight_parts = ("policy", "target", "reward_scale")

    def __init__(self, stream: EnvStream, settings: Settings, seed: int) -> None:
        super().__init__(stream, settings, seed)
        actions, pairs = self._grid(), settings.q_input == "state-action"
        if pairs:  # the max tries every action, in a pass that keeps one layer at a time
            widest = max(settings.hidden, default=0)
            check_batch(settings.batch_size * actions.choices, (widest,), "batch_size or bins")
        check_batch(settings.batch_size, settings.hidden, "batch_size")
        self.replay = Replay(stream, actions, settings.replay_size)
        self.policy = q_policy(self, actions, pairs, settings.duelling, settings.layer_norm)
        self.optimizer = optimizer_for(self.policy, settings)
        self.target = Target(self.policy, self.optimizer)
        self.noise = HeldNoise(self, settings)
        self.reward_scale = RunningScale()

    def iterate(self, progress: float) -> dict[str, float]:
        settings = self.settings
        explored = min(1, progress / share) if (share := settings.exploration_share) else 1
        epsilon = 1 + explored * (settings.final_epsilon - 1)
        if self.noise.is_searching:  # all that Q could have learned is to keep still
            epsilon = 1.0
        before = self.stream.steps
        self.gather(math.ceil(_ROUND_STEPS / self.stream.num_envs), epsilon)
        if len(self.replay) < min(settings.learning_starts, self.replay.size // 2):
            return {"epsilon": epsilon}

        every, losses = settings.steps_per_update, []
        for _ in range(int(self.stream.steps / every) - int(before / every)):
            sample = self.replay.sample(
                settings.batch_size, settings.n_steps, settings.gamma, self.random
            )
            losses.append(self.learn(sample, progress))
        return {"epsilon": epsilon} | ({"loss": float(np.mean(losses))} if losses else {})

    @torch.no_grad()
    def gather(self, length: int, epsilon: float) -> None:
        """Act ε-greedily for `length` steps of each env, and remember them."""
        policy, stream = self.policy, self.stream
        options = (~policy.spec.actions.padding()).sum(axis=1)
        steps, commands = [], []
        for _ in range(length):
            best = policy.q_values(policy.inputs(stream.obs)).mode().cpu().numpy()
            action = epsilon_greedy(best, options, epsilon, self.noise)
            commands.append(policy.to_action(policy.tensor(action)).cpu().numpy())
            steps.append(stream.step(commands[-1]))
            self.replay.add(steps[-1], action, stream.obs)
        played = Transition.stack(steps)
        policy.note(played.obs[played.valid])
        self.noise.note(played, np.stack(commands))
        if self.settings.scale_rewards:
            rewards = played.reward[played.valid]
            policy.q_scale.fill_(_REWARDS_PER_UNIT * self.reward_scale.measure(rewards))

    def learn(self, sample: Sample, progress: float) -> float:
        policy, settings = self.policy, self.settings
        action, discount = policy.tensor(sample.action), policy.tensor(sample.discount)

        # Estimate.
        with torch.no_grad():
            reward = policy.tensor(sample.reward) / policy.q_scale
            next_x = policy.inputs(sample.next_obs)
            next_q = self.target.network.q_values(next_x)
            if settings.double:
                target = double_q_target(reward, discount, next_q, policy.q_values(next_x))
            else:
                target = q_target(reward, discount, next_q)

        # Loss, and step.
        loss = q_loss(policy.q_value(policy.inputs(sample.obs), action), target)
        self.optimizer.minimise(loss, settings.learning_rate * settings.remaining(progress))

        if not settings.target_interval:
            self.target.follow(settings.target_rate)
        elif self.optimizer.count % settings.target_interval == 0:
            self.target.follow(1)
        return loss.item()

    def _grid(self) -> ActionLayout:
        settings, space = self.settings, self.stream.env.single_action_space
        pairs = settings.q_input == "state-action"
        if pairs and settings.grid == "per-dimension":
            raise RobotrlError(
                "q_input='state-action' tries whole actions, so it needs grid='joint'."
            )
        small = math.prod(ActionLayout.of(space, settings.bins).levels) <= _LARGEST_JOINT_GRID
        joint = pairs or settings.grid == "joint" or (settings.grid == "auto" and small)
        return ActionLayout.of(space, settings.bins, joint, settings.bin_spacing)
