"""Deep Q-learning (Mnih et al., 2015) over a grid of actions, with double Q and n-step returns."""

import copy
import math
from typing import Any, Literal

import numpy as np
import torch
from pydantic import Field, PositiveFloat, PositiveInt
from torch import Tensor

from robotrl.agents.agent import (
    Agent,
    AgentSettings,
    BatchSize,
    EnvCount,
    Share,
    Widths,
    bytes_per_step,
    check_buffer,
)
from robotrl.agents.optimizer import Optimizer, flatten_weights
from robotrl.agents.replay import Replay
from robotrl.core.errors import RobotrlError
from robotrl.experience.stream import EnvStream
from robotrl.policy.actions import ActionLayout
from robotrl.policy.distributions import QValues
from robotrl.policy.networks import Architecture, convolutions_for
from robotrl.policy.normalizer import Normalizer, channels_first
from robotrl.policy.policy import Brain, PolicySpec

_REWARDS_PER_UNIT = 10  # Q is learned in units of this many typical rewards
_ROUND_STEPS = 1024  # about this many steps pass between bursts of updates
_LARGEST_JOINT_GRID = 25  # with grid="auto"


def q_target(reward: Tensor, discount: Tensor, chooser: QValues, judge: QValues) -> Tensor:
    """r + γ·max Q(s′, a′). In double Q, one network chooses a′ and another judges it."""
    return reward + discount * judge.of(chooser.mode())


def q_loss(q: Tensor, target: Tensor) -> Tensor:
    """(r + γ·max Q(s′, a′) - Q(s, a))², averaged."""
    return (target - q).square().mean()


class DQN(Agent):
    class Settings(AgentSettings):
        num_envs: EnvCount = 64
        hidden: Widths = (128, 128)
        bins: int = Field(3, ge=2)  # values that each continuous action can take
        grid: Literal["auto", "joint", "per-dimension"] = "auto"
        q_input: Literal["state", "state-action"] = "state"
        double: bool = True
        n_steps: int = Field(3, ge=1, le=32)
        replay_size: PositiveInt | None = None  # steps; by default 500,000, or what fits 120 MB
        learning_starts: PositiveInt = 4000  # steps in the memory before the first update
        batch_size: BatchSize = 256
        steps_per_update: float = Field(32, ge=0.25)
        learning_rate: PositiveFloat = 1e-3  # falls linearly to zero
        target_rate: float = Field(0.05, gt=0, le=1)  # how fast the target network follows
        final_epsilon: Share = 0.03
        exploration_share: Share = 0.05  # of the budget, over which ε falls from 1
        max_grad_norm: PositiveFloat = 10.0

    default_steps = 500_000
    weight_parts = ("brain", "target", "rewards")

    def __init__(self, stream: EnvStream, settings: Any, seed: int) -> None:
        super().__init__(stream, settings, seed)
        frames = stream.frame_stack
        self._size = settings.replay_size or min(
            500_000, 120_000_000 // bytes_per_step(stream, frames)
        )
        check_buffer(self._size, stream, "replay_size", frames)
        self.brain = Brain(self._design())
        generator = torch.Generator().manual_seed(int(self.random.integers(2**63)))
        self.brain.network.initialise(generator, head_gain=0.01)
        self.target = copy.deepcopy(self.brain.to(settings.device))
        self.optimizer = Optimizer(self.brain, settings.max_grad_norm)
        self._target_weights = flatten_weights(self.target)
        self.replay = Replay(self._size, stream.obs, self.brain.spec.actions.heads, frames)
        self.rewards = Normalizer(1)

    def _design(self) -> PolicySpec:
        settings, space = self.settings, self.stream.env.single_action_space
        pairs = settings.q_input == "state-action"
        if pairs and settings.grid == "per-dimension":
            raise RobotrlError(
                "q_input='state-action' tries whole actions, so it needs grid='joint'."
            )
        small = math.prod(ActionLayout.of(space, settings.bins).levels) <= _LARGEST_JOINT_GRID
        joint = pairs or settings.grid == "joint" or (settings.grid == "auto" and small)
        actions = ActionLayout.of(space, settings.bins, joint)
        inputs = channels_first(self.stream.layout.shape)
        network = Architecture(
            inputs,
            settings.hidden,
            outputs=1 if pairs else 1 + actions.heads * actions.choices,  # V(s), and advantages
            activation=settings.activation,
            layer_norm=True,
            convolutions=convolutions_for(inputs),
            extra_inputs=actions.features().shape[1] if pairs else 0,
        )
        return PolicySpec(self.stream.layout, actions, "q", network, gamma=settings.gamma)

    def iterate(self, progress: float) -> dict[str, float]:
        settings = self.settings
        explored = min(1, progress / share) if (share := settings.exploration_share) else 1
        epsilon = 1 + explored * (settings.final_epsilon - 1)
        before = self.stream.steps
        self.collect(math.ceil(_ROUND_STEPS / self.stream.num_envs), epsilon)
        if len(self.replay) < min(settings.learning_starts, self._size // 2):
            return {"epsilon": epsilon}
        every = settings.steps_per_update
        due = int(self.stream.steps / every) - int(before / every)
        losses = [self.update(settings.learning_rate * (1 - progress)) for _ in range(due)]
        return {"epsilon": epsilon} | ({"loss": float(np.mean(losses))} if losses else {})

    @torch.no_grad()
    def collect(self, length: int, epsilon: float) -> None:
        """ε-greedy: each head takes its best option or, with chance ε, any."""
        brain, stream = self.brain, self.stream
        options = (~brain.spec.actions.padding()).sum(axis=1)
        steps = []
        for _ in range(length):
            best = brain.distribution(brain.inputs(stream.obs)).mode().cpu().numpy()
            chance, pick = self.random.random((2, *best.shape))
            action = np.where(chance < epsilon, (pick * options).astype(np.int64), best)
            step = stream.step(brain.to_action(brain.tensor(action)).cpu().numpy())
            self.replay.add(step, action, stream.obs)
            steps.append(step)
        brain.normalizer.update(brain.tensor(np.concatenate([s.obs[s.valid] for s in steps])))
        self.rewards.update(
            torch.from_numpy(np.concatenate([s.reward[s.valid, None] for s in steps]))
        )
        # So one step size suits any scale of reward.
        brain.value_scale.fill_(_REWARDS_PER_UNIT * self.rewards.root_mean_square())

    def update(self, learning_rate: float) -> float:
        brain, settings = self.brain, self.settings
        sample = self.replay.sample(
            settings.batch_size, settings.n_steps, settings.gamma, self.random
        )
        action, reward, discount = map(
            brain.tensor, (sample.action, sample.reward, sample.discount)
        )
        with torch.no_grad():
            next_x = brain.inputs(sample.next_obs)
            judge = self.target.distribution(next_x)
            chooser = brain.distribution(next_x) if settings.double else judge
            target = q_target(reward / brain.value_scale, discount, chooser, judge)
        loss = q_loss(brain.q_value(brain.inputs(sample.obs), action), target)
        self.optimizer.minimise(loss, learning_rate)
        self._target_weights.lerp_(self.optimizer.weights, settings.target_rate)
        return loss.item()

    def parts(self) -> dict[str, Any]:
        learner = {"target": self.target, "optimizer": self.optimizer, "rewards": self.rewards}
        return super().parts() | learner | {"replay": self.replay}

    def episodes_were_cut(self) -> None:
        self.replay.begin_episodes(self.stream.obs)
