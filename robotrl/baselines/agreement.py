"""Holds a copied policy against SB3's own `predict`."""

import copy
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.vector.utils import batch_space
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.vec_env import VecNormalize

from robotrl.baselines.layers import Uncopyable
from robotrl.baselines.randomness import lent_generators
from robotrl.baselines.spaces import middle_and_half
from robotrl.experience.observations import ObservationLayout
from robotrl.policy.network import PolicyNetwork

_SAMPLES = 64
_TOLERANCE = 1e-3  # of half an action's range, or of the largest score


def check_agreement(
    network: PolicyNetwork, model: BaseAlgorithm, normalize: VecNormalize | None
) -> None:
    random = np.random.default_rng(0)
    raw = seen = _sample(model.observation_space, random)
    if normalize:
        raw = normalize.unnormalize_obs(seen)
        seen = normalize.normalize_obs(raw)
    with lent_generators(random):
        theirs = model.predict(seen, deterministic=True)[0].reshape(_SAMPLES, -1)
    flat = ObservationLayout.of(model.observation_space).flatten(raw)
    if flat.shape[1:] != network.spec.observations.shape:
        flat = flat.transpose(0, 2, 3, 1)  # SB3 moved the channels first
    distribution, space = network.distribution(network.inputs(flat)), model.action_space
    if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        scores = distribution[0].numpy()  # where two options tie, rounding may pick either
        picked = np.arange(scores.shape[-1]) == (theirs - np.ravel(space.start))[..., None]
        best = scores.max(-1)
        error = (best - np.where(picked, scores, -np.inf).max(-1)) / (np.abs(best).max() or 1)
    else:
        middle, half = middle_and_half(space)  # type: ignore[arg-type]
        mode = distribution.mode()
        ours = (mode.tanh() if network.spec.squash else mode.clamp(-1, 1)).numpy()
        error = np.abs(ours - (theirs - middle) / half)
    if not (error <= _TOLERANCE).all():
        raise Uncopyable("a way to choose its actions, beyond its layers")


def _sample(space: spaces.Space, random: np.random.Generator) -> Any:
    """Observations as the model sees them: from near the mean to far from it."""
    if isinstance(space, spaces.Dict):
        return {key: _sample(part, random) for key, part in space.items()}
    if isinstance(space, spaces.Box) and space.dtype.kind == "f":
        spread = np.geomspace(0.1, 5, _SAMPLES)
        return (spread * random.standard_normal((*space.shape[::-1], _SAMPLES))).T
    batch = batch_space(copy.deepcopy(space), _SAMPLES)
    batch.seed(0)
    return batch.sample()
