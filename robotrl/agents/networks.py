"""Makes an agent's networks, to fit its env and its settings."""

import math
from typing import Any, Literal

from torch import nn

from robotrl.agents.agent import Agent
from robotrl.agents.settings import NetworkSettings
from robotrl.core.errors import RobotrlError
from robotrl.policy.actions import ActionLayout
from robotrl.policy.distributions import VARIANCE_GAIN
from robotrl.policy.mirror import SignedPermutation, Symmetry
from robotrl.policy.network import PolicyNetwork, PolicySpec
from robotrl.policy.networks import Architecture, Network, convolutions_for
from robotrl.policy.normalizer import channels_first


def stochastic_policy(
    agent: Agent, initial_std: float = 0.5, squash: bool = False, mirror: bool = False
) -> PolicyNetwork:
    """For each action dimension: μ and log σ², or else a logit for each option.

    With `squash`, tanh keeps a Gaussian's samples within the limits. With `mirror`, a Gaussian
    has the env's symmetry, if there is one.
    """
    actions = ActionLayout.of(agent.stream.env.single_action_space)
    if actions.levels:
        return _policy(agent, actions, "categorical", actions.size * actions.choices)
    symmetry = None
    if mirror and (known := agent.stream.mirror) and not agent.stream.layout.image:
        symmetry = Symmetry(SignedPermutation.of(known.obs), SignedPermutation.of(known.action))
    policy = _policy(agent, actions, "gaussian", 2 * actions.size, squash=squash, mirror=symmetry)
    policy.module.head.bias.data[actions.size :] = 2 * math.log(initial_std) / VARIANCE_GAIN
    return policy


def deterministic_policy(agent: Agent, squash: bool = False) -> PolicyNetwork:
    """It gives the action itself. For discrete actions, training samples and scoring does not."""
    actions = ActionLayout.of(agent.stream.env.single_action_space)
    if actions.levels:
        return _policy(agent, actions, "categorical", actions.size * actions.choices)
    return _policy(agent, actions, "point", actions.size, squash=squash)


def q_policy(
    agent: Agent,
    actions: ActionLayout,
    pairs: bool = False,
    duelling: bool = False,
    layer_norm: bool = False,
) -> PolicyNetwork:
    """Q over a grid of actions: a value for each or, with `pairs`, one for a state and action."""
    if pairs:
        return _policy(agent, actions, "q", 1, layer_norm, actions.features().shape[1])
    outputs = duelling + actions.heads * actions.choices
    return _policy(agent, actions, "q", outputs, layer_norm, duelling=duelling)


def action_value_network(
    agent: Agent, outputs: int = 1, layer_norm: bool = False, own: type[nn.Module] | None = None
) -> Network:
    """Q(s, a) for continuous actions, called with normalised observations and actions in ±1."""
    actions = ActionLayout.of(space := agent.stream.env.single_action_space)
    if actions.levels:
        raise RobotrlError(f"{type(agent).__name__} needs Box actions, and this task has {space}.")
    design = architecture(agent, agent.stream.layout.shape, outputs, layer_norm, actions.size, own)
    return Network(design, own).initialise(agent.generator).to(agent.settings.device)


def architecture(
    agent: Agent,
    shape: tuple[int, ...],
    outputs: int,
    layer_norm: bool = False,
    extra_inputs: int = 0,
    own: type[nn.Module] | None = None,
) -> Architecture:
    """A user's `own` module replaces the hidden layers, unless those must join extra inputs."""
    inputs, settings = channels_first(shape), _settings_of(agent)
    return Architecture(
        inputs,
        hidden=() if own and not extra_inputs else settings.hidden,
        outputs=outputs,
        activation=settings.activation,
        layer_norm=layer_norm,
        convolutions=() if own else convolutions_for(inputs),
        extra_inputs=extra_inputs,
        module=own.__name__ if own else None,
    )


def _policy(
    agent: Agent,
    actions: ActionLayout,
    kind: Literal["gaussian", "categorical", "q", "point"],
    outputs: int,
    layer_norm: bool = False,
    extra_inputs: int = 0,
    **of_spec: Any,
) -> PolicyNetwork:
    layout, settings = agent.stream.layout, _settings_of(agent)
    own, normalized = settings.policy_module, settings.normalize_observations
    design = architecture(agent, layout.shape, outputs, layer_norm, extra_inputs, own)
    spec = PolicySpec(layout, actions, kind, design, normalized=normalized, **of_spec)
    policy = PolicyNetwork(spec, own)
    policy.module.initialise(agent.generator)
    return policy.to(settings.device)


def _settings_of(agent: Agent) -> NetworkSettings:
    if not isinstance(agent.settings, NetworkSettings):
        raise RobotrlError(f"{type(agent).__name__}.Settings must subclass NetworkSettings.")
    return agent.settings
