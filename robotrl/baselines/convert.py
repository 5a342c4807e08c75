"""Copies an SB3 model into the one policy type, which needs no pickle and no SB3."""

import copy
from typing import Any, NamedTuple

import numpy as np
import torch
from gymnasium import spaces
from gymnasium.vector.utils import batch_space
from stable_baselines3 import DQN, SAC, TD3
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.vec_env import VecNormalize
from torch import Tensor, nn

from robotrl.core.errors import RobotrlError
from robotrl.experience.observations import ObservationLayout
from robotrl.policy.actions import ActionLayout
from robotrl.policy.distributions import VARIANCE_GAIN
from robotrl.policy.network import PolicyNetwork, PolicySpec
from robotrl.policy.networks import ACTIVATIONS, Architecture, Network, weighted_layers
from robotrl.policy.normalizer import channels_first
from robotrl.policy.policy import Policy
from robotrl.policy.value import ValueNetwork, ValueSpec

_BY_HAND = "Pass a function from an observation to an action instead."


class _Stack(NamedTuple):
    """One of SB3's networks: its hidden layers, and the weight and bias of its output."""

    body: nn.Sequential
    weight: Tensor
    bias: Tensor

    def architecture(self, inputs: tuple[int, ...]) -> Architecture:
        layers = weighted_layers(self.body)
        convolutions = [layer for layer in layers if isinstance(layer, nn.Conv2d)]
        used = [type(module) for module in self.body.modules()]
        names = [name for kind in used for name, known in ACTIVATIONS.items() if kind is known]
        return Architecture(
            inputs,
            hidden=tuple(layer.out_features for layer in layers[len(convolutions) :]),
            outputs=len(self.bias),
            activation=names[-1] if names else "relu",
            convolutions=tuple(
                (c.out_channels, c.kernel_size[0], c.stride[0]) for c in convolutions
            ),
        )

    def copy_to(self, network: Network) -> None:
        for ours, theirs in zip(
            weighted_layers(network), [*weighted_layers(self.body), self], strict=True
        ):
            ours.weight.copy_(theirs.weight)
            ours.bias.copy_(theirs.bias)


def from_sb3(model: BaseAlgorithm, vec_normalize: VecNormalize | None = None) -> Policy:
    """A live SB3 model as a `Policy`. By default, it takes the model's own `VecNormalize`."""
    normalize = vec_normalize or model.get_vec_normalize_env()
    space = model.observation_space
    # SB3 keeps an image space with its channels first, whatever the env gives.
    layout = ObservationLayout.of(_untransposed(model) or space)
    try:
        policy = to_policy(model, normalize, layout, ActionLayout.of(model.action_space))
    except (AttributeError, RuntimeError, ValueError) as error:
        raise RobotrlError(
            f"This SB3 model has a network that robotrl lacks. {_BY_HAND}"
        ) from error
    obs = batch_space(copy.deepcopy(_untransposed(model) or space), 16).sample()
    theirs, _ = model.predict(
        normalize.normalize_obs(obs) if normalize else obs, deterministic=True
    )
    if not np.allclose(policy(obs), theirs, atol=1e-3):
        raise RobotrlError(f"This SB3 model computes something that robotrl lacks. {_BY_HAND}")
    return policy


def _untransposed(model: BaseAlgorithm) -> spaces.Space | None:
    env: Any = model.env
    return env.venv.observation_space if type(env).__name__ == "VecTransposeImage" else None


@torch.no_grad()
def to_policy(
    model: BaseAlgorithm,
    normalize: VecNormalize | None,
    observations: ObservationLayout,
    actions: ActionLayout,
) -> Policy:
    kind, actor, critic = _stacks(model, actions)
    inputs = channels_first(observations.shape)
    spec = PolicySpec(
        observations,
        actions,
        kind,
        actor.architecture(inputs),
        squash=model.policy.squash_output and not actions.levels,
    )
    network, value = PolicyNetwork(spec), None
    actor.copy_to(network.module)
    if critic:
        value_spec = ValueSpec(critic.architecture(inputs), observations.shape, observations.image)
        critic.copy_to((value := ValueNetwork(value_spec, network.normalizer)).module)
    if not observations.image:
        _copy_statistics(normalize, network)
    if normalize and normalize.norm_reward and (value or kind == "q"):
        scale = value.scale if value else network.q_scale
        scale.fill_(float(normalize.ret_rms.var + normalize.epsilon) ** 0.5)
    if not actions.levels and not spec.squash:
        _rescale_actions(model.action_space, network.module.head)
    return Policy(network, value, model.gamma)  # type: ignore[attr-defined]


def _stacks(model: Any, actions: ActionLayout) -> tuple[Any, _Stack, _Stack | None]:
    """The kind of policy, its network, and its critic if that is a V(s)."""
    policy = model.policy
    if isinstance(model, DQN):
        *hidden, head = policy.q_net.q_net
        return (
            "q",
            _Stack(nn.Sequential(policy.q_net.features_extractor, *hidden), head.weight, head.bias),
            None,
        )
    if isinstance(model, TD3):
        *hidden, head, _tanh = policy.actor.mu
        return (
            "point",
            _Stack(nn.Sequential(policy.actor.features_extractor, *hidden), head.weight, head.bias),
            None,
        )
    if isinstance(model, SAC):
        actor = policy.actor
        body = nn.Sequential(actor.features_extractor, actor.latent_pi)
        return "gaussian", _gaussian(body, actor.mu, actor.log_std.weight, actor.log_std.bias), None
    values = nn.Sequential(policy.vf_features_extractor, policy.mlp_extractor.value_net)
    critic = _Stack(values, policy.value_net.weight, policy.value_net.bias)
    body, head = (
        nn.Sequential(policy.pi_features_extractor, policy.mlp_extractor.policy_net),
        policy.action_net,
    )
    if not actions.levels:
        return (
            "gaussian",
            _gaussian(body, head, torch.zeros_like(head.weight), policy.log_std),
            critic,
        )
    # Our heads all have as many outputs as the largest. The spare ones repeat a neighbour.
    outputs = np.cumsum(~actions.padding().ravel()) - 1
    return "categorical", _Stack(body, head.weight[outputs], head.bias[outputs]), critic


def _gaussian(body: nn.Sequential, mean: nn.Linear, std_weight: Tensor, std_bias: Tensor) -> _Stack:
    gain = 2 / VARIANCE_GAIN  # from log σ to our output for log σ²
    return _Stack(
        body, torch.cat([mean.weight, gain * std_weight]), torch.cat([mean.bias, gain * std_bias])
    )


def _copy_statistics(normalize: Any, brain: PolicyNetwork) -> None:
    ours: Any = brain.normalizer
    ours.clip.fill_(torch.finfo(torch.float32).max)
    if normalize and normalize.norm_obs:
        statistics = normalize.obs_rms
        parts = (
            [statistics[key] for key in sorted(statistics)]
            if isinstance(statistics, dict)
            else [statistics]
        )
        ours.mean.copy_(torch.tensor(np.concatenate([part.mean.ravel() for part in parts])))
        ours.variance.copy_(torch.tensor(np.concatenate([part.var.ravel() for part in parts])))
        ours.scale.copy_((ours.variance + normalize.epsilon).rsqrt())
        ours.clip.fill_(normalize.clip_obs)


def _rescale_actions(space: Any, head: nn.Linear) -> None:
    """SB3's μ and σ are in the units of its action space. Ours are on the scale of [-1, 1]."""
    middle, half = (torch.tensor((space.high + sign * space.low).ravel() / 2) for sign in (1, -1))
    size = len(middle)
    head.weight[:size] /= half[:, None]
    head.bias[:size] = (head.bias[:size] - middle) / half
    head.bias[size:] -= 2 / VARIANCE_GAIN * half.log()
