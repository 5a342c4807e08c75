"""The learning algorithms, and the parts that they are made of. A user's own can use them all."""

from robotrl.agents.agent import Agent
from robotrl.agents.critic import Critic
from robotrl.agents.exploration import bound_penalty, entropy_bonus, epsilon_greedy
from robotrl.agents.networks import (
    action_value_network,
    deterministic_policy,
    q_policy,
    stochastic_policy,
)
from robotrl.agents.optimizer import SOAP, Adam, optimizer_for
from robotrl.agents.replay import Replay
from robotrl.agents.returns import discounted_sums, generalized_advantages
from robotrl.agents.rollouts import play_episodes, play_steps
from robotrl.agents.scaling import RunningScale
from robotrl.agents.settings import (
    AgentSettings,
    GradientSettings,
    NetworkSettings,
    PolicyGradientSettings,
)
from robotrl.agents.step_size import StepSize
from robotrl.agents.target import Target
from robotrl.experience.stream import EnvStream, Transition
from robotrl.policy.actions import ActionLayout

__all__ = [
    "SOAP",
    "ActionLayout",
    "Adam",
    "Agent",
    "AgentSettings",
    "Critic",
    "EnvStream",
    "GradientSettings",
    "NetworkSettings",
    "PolicyGradientSettings",
    "Replay",
    "RunningScale",
    "StepSize",
    "Target",
    "Transition",
    "action_value_network",
    "bound_penalty",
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
