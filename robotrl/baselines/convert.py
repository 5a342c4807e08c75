"""Copies an SB3 model into the one policy type, which needs no pickle and no SB3."""

from typing import Any, Literal, NamedTuple

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.preprocessing import is_image_space
from stable_baselines3.common.running_mean_std import RunningMeanStd
from stable_baselines3.common.vec_env import VecNormalize, VecTransposeImage
from torch import Tensor, nn

from robotrl.baselines.agreement import check_agreement
from robotrl.baselines.layers import Affine, Chain, Uncopyable
from robotrl.baselines.normalization import vec_normalize_of
from robotrl.baselines.spaces import middle_and_half, parts_of
from robotrl.baselines.vec_env import StreamVecEnv
from robotrl.core.errors import RobotrlError
from robotrl.experience.observations import ObservationLayout
from robotrl.policy.actions import ActionLayout
from robotrl.policy.distributions import VARIANCE_GAIN
from robotrl.policy.network import PolicyNetwork, PolicySpec
from robotrl.policy.normalizer import Normalizer, channels_first
from robotrl.policy.policy import Policy
from robotrl.policy.value import ValueNetwork, ValueSpec

_CERTAIN = 1e6  # logits this many times larger leave no chance to any but the best


class _Actor(NamedTuple):
    """The part of an SB3 policy that acts."""

    kind: Literal["gaussian", "categorical", "q", "point"]
    chain: Chain  # for a Gaussian, it gives μ
    log_std: Affine | None = None  # from the last hidden layer
    sde_std: Tensor | None = None  # gSDE's, (features, actions)
    mean_limit: float | None = None


def from_sb3(model: BaseAlgorithm, vec_normalize: VecNormalize | None = None) -> Policy:
    """A live SB3 model as a `Policy`. By default, it takes the model's own `VecNormalize`."""
    env = model.env
    if env and isinstance(env.unwrapped, StreamVecEnv) and _keeps_space(model, env.unwrapped):
        layout = env.unwrapped.stream.layout
    elif isinstance(env, VecTransposeImage):  # the model's own space has the channels first
        layout = ObservationLayout.of(env.venv.observation_space)
    else:
        layout = ObservationLayout.of(model.observation_space)
    normalize = vec_normalize or vec_normalize_of(model)
    return to_policy(model, normalize, layout, ActionLayout.of(model.action_space))


def _keeps_space(model: BaseAlgorithm, env: StreamVecEnv) -> bool:
    return model.observation_space.shape == channels_first(env.stream.layout.shape)


@torch.no_grad()
def to_policy(
    model: BaseAlgorithm,
    normalize: VecNormalize | None,
    observations: ObservationLayout,
    actions: ActionLayout,
) -> Policy:
    """The copy is checked against the model's own `predict`."""
    if not isinstance(model.policy, nn.Module):
        raise Uncopyable("networks that are not torch's")
    if not all(weights.isfinite().all() for weights in model.policy.parameters()):
        raise RobotrlError("SB3's weights became NaN. Lower learning_rate.")
    scaled = is_image_space(model.observation_space) and model.policy.normalize_images
    if observations.image and (not scaled or (normalize and normalize.norm_obs)):
        raise Uncopyable("images that are not bytes divided by 255")
    try:
        actor = _actor(model.policy, actions)
    except (AttributeError, TypeError) as error:
        raise Uncopyable(f"a policy of the kind {type(model.policy).__name__}") from error
    squash = model.policy.squash_output and not actions.levels
    actor = _with_our_outputs(actor, None if squash or actions.levels else model.action_space)
    architecture = actor.chain.architecture(channels_first(observations.shape))
    network = PolicyNetwork(
        PolicySpec(
            observations,
            actions,
            actor.kind,
            architecture,
            squash=squash,
            mean_limit=actor.mean_limit,
            sde=actor.sde_std is not None,
        )
    )
    actor.chain.copy_to(network.module)
    if actor.sde_std is not None:
        network.sde_variance.copy_(actor.sde_std.square())
    if isinstance(network.normalizer, Normalizer):
        _copy_statistics(normalize, model.observation_space, network.normalizer)
    check_agreement(network, model, normalize)

    reward_scale = 1.0
    if normalize and normalize.norm_reward:
        reward_scale = float(normalize.ret_rms.var + normalize.epsilon) ** 0.5
    if actor.kind == "q":
        network.q_scale.fill_(reward_scale)
    critic = _critic(model.policy, network, reward_scale)
    return Policy(network, critic, getattr(model, "gamma", 1))


def _actor(policy: Any, actions: ActionLayout) -> _Actor:
    """SB3's policies share no base that names their layers, so each family is told by its own."""
    if isinstance(policy, ActorCriticPolicy):
        return _of_actor_critic(policy, actions)
    if hasattr(policy, "q_net"):  # DQN
        return _Actor("q", Chain.of(policy.q_net.features_extractor, policy.q_net.q_net))
    if hasattr(policy, "quantile_net"):  # QRDQN: Q is the mean of the quantiles
        chain = Chain.of(policy.quantile_net.features_extractor, policy.quantile_net.quantile_net)
        means = (each.unflatten(0, (policy.n_quantiles, -1)).mean(0) for each in chain.layers[-1])
        return _Actor("q", chain.with_output(Affine(*means)))
    if hasattr(policy, "action_net"):  # ARS
        chain = Chain.of(policy.features_extractor, _unsquashed(policy.action_net))
        if not actions.levels:
            return _Actor("point", chain)
        sharpened = Affine(*(_CERTAIN * each for each in chain.layers[-1]))
        return _Actor("categorical", chain.with_output(sharpened))
    actor = policy.actor
    if not hasattr(actor, "latent_pi"):  # TD3 and DDPG
        return _Actor("point", Chain.of(actor.features_extractor, _unsquashed(actor.mu)))
    body = actor.features_extractor, actor.latent_pi  # SAC, TQC and CrossQ
    if not actor.use_sde:
        return _Actor(
            "gaussian", Chain.of(*body, actor.mu), Chain.of(*body, actor.log_std).layers[-1]
        )
    limit = actor.clip_mean if actor.clip_mean > 0 else None
    if len(actor.latent_pi) and any(True for _ in actor.latent_pi[-1].buffers()):
        raise Uncopyable("gSDE after a batch normalisation")
    chain = Chain.of(*body, actor.mu[0] if limit else actor.mu)
    return _Actor("gaussian", chain, sde_std=actor.get_std().cpu(), mean_limit=limit)


def _of_actor_critic(policy: Any, actions: ActionLayout) -> _Actor:
    if hasattr(policy, "lstm_actor"):
        raise Uncopyable("a recurrent policy")
    body = policy.pi_features_extractor, policy.mlp_extractor.policy_net
    chain = Chain.of(*body, policy.action_net)
    weight, bias = chain.layers[-1]
    if actions.levels:
        # Our heads all have as many outputs as the largest. The spare ones repeat a neighbour.
        rows = np.cumsum(~actions.padding().ravel()) - 1
        return _Actor("categorical", chain.with_output(Affine(weight[rows], bias[rows])))
    if policy.use_sde:
        return _Actor("gaussian", chain, sde_std=policy.action_dist.get_std(policy.log_std).cpu())
    return _Actor("gaussian", chain, Affine(torch.zeros_like(weight), policy.log_std.cpu()))


def _unsquashed(layers: nn.Sequential) -> nn.Module:
    return layers[:-1] if isinstance(layers[-1], nn.Tanh) else layers


def _with_our_outputs(actor: _Actor, units: spaces.Space | None) -> _Actor:
    """Ours are on the scale of [-1, 1], and not in a space's `units`, and log σ² follows μ."""
    output, log_std, sde_std = actor.chain.layers[-1], actor.log_std, actor.sde_std
    if isinstance(units, spaces.Box):
        middle, half = (torch.tensor(each).float() for each in middle_and_half(units))
        output = Affine(output.weight / half[:, None], (output.bias - middle) / half)
        log_std = log_std and Affine(log_std.weight, log_std.bias - half.log())
        sde_std = None if sde_std is None else sde_std / half
    if log_std:
        pairs = zip(output, log_std, strict=True)
        output = Affine(*(torch.cat([mean, 2 / VARIANCE_GAIN * std]) for mean, std in pairs))
    return actor._replace(chain=actor.chain.with_output(output), sde_std=sde_std)


def _critic(policy: Any, actor: PolicyNetwork, reward_scale: float) -> ValueNetwork | None:
    """Its V(s), if it has one that can be copied. Only look-ahead needs it."""
    if not isinstance(policy, ActorCriticPolicy):
        return None
    layout = actor.spec.observations
    try:
        body = policy.vf_features_extractor, policy.mlp_extractor.value_net
        chain = Chain.of(*body, policy.value_net)
        architecture = chain.architecture(channels_first(layout.shape))
        critic = ValueNetwork(ValueSpec(architecture, layout.shape, layout.image), actor.normalizer)
        chain.copy_to(critic.module)
    except (Uncopyable, AttributeError):
        return None
    critic.scale.fill_(reward_scale)
    return critic


def _copy_statistics(normalize: VecNormalize | None, space: spaces.Space, ours: Normalizer) -> None:
    ours.clip.fill_(torch.finfo(torch.float32).max)
    if not (normalize and normalize.norm_obs):
        return
    parts: list[RunningMeanStd] = parts_of(normalize.obs_rms)
    if [part.mean.shape for part in parts] != [part.shape for part in parts_of(space)]:
        raise Uncopyable("a VecNormalize for other observations than its own, or for only some")
    ours.mean.copy_(torch.tensor(np.concatenate([part.mean.ravel() for part in parts])))
    ours.variance.copy_(torch.tensor(np.concatenate([part.var.ravel() for part in parts])))
    ours.scale.copy_((ours.variance + normalize.epsilon).rsqrt())
    ours.clip.fill_(normalize.clip_obs)
