"""The learning algorithms, and the parts that they are made of. A user's own can use them all."""

from robotrl.agents.agent import Agent
from robotrl.agents.critic import Critic
from robotrl.agents.exploration import HeldNoise, bound_penalty, entropy_bonus, epsilon_greedy
from robotrl.agents.memory import check_batch, check_buffer
from robotrl.agents.networks import (
    action_value_network,
    deterministic_policy,
    q_policy,
    stochastic_policy,
)
from robotrl.agents.optimizer import SOAP, Adam, optimizer_for
from robotrl.agents.replay import Replay, Sample
from robotrl.agents.returns import discounted_sums, generalized_advantages
from robotrl.agents.rollouts import WARM_UP_STEPS, play_episodes, play_steps
from robotrl.agents.scaling import RunningScale
from robotrl.agents.settings import (
    AgentSettings,
    BatchSize,
    ClassicSettings,
    EnvCount,
    ExplorationSettings,
    GradientSettings,
    NetworkSettings,
    PolicyGradientSettings,
    Widths,
)
from robotrl.agents.step_size import StepSize
from robotrl.agents.target import Target
from robotrl.experience.stream import EnvStream, Transition
from robotrl.policy.actions import ActionLayout
from robotrl.policy.distributions import QValues

__all__ = [
    "SOAP",
    "WARM_UP_STEPS",
    "ActionLayout",
    "Adam",
    "Agent",
    "AgentSettings",
    "BatchSize",
    "ClassicSettings",
    "Critic",
    "EnvCount",
    "EnvStream",
    "ExplorationSettings",
    "GradientSettings",
    "HeldNoise",
    "NetworkSettings",
    "PolicyGradientSettings",
    "QValues",
    "Replay",
    "RunningScale",
    "Sample",
    "StepSize",
    "Target",
    "Transition",
    "Widths",
    "action_value_network",
    "bound_penalty",
    "check_batch",
    "check_buffer",
    "deterministic_policy",
    "discounted_sums",
    "entropy_bonus",
    "epsilon_greedy",
    "generalized_advantages",
    "optimizer_for",
    "play_episodes",
    "play_steps",
    "q_policy",
    "stochastic_policy",
]
