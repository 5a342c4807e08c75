"""Tells whether a model that was saved has lost the `VecNormalize` that it learned behind."""

import numpy as np
from gymnasium import spaces
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm
from stable_baselines3.common.vec_env import VecNormalize

from robotrl.baselines.spaces import parts_of
from robotrl.core.errors import RobotrlError


def vec_normalize_of(model: BaseAlgorithm) -> VecNormalize | None:
    normalize = model.get_vec_normalize_env()
    if normalize is None and model.env is None and was_normalized(model):
        raise RobotrlError(
            "This SB3 model learned from normalised observations, and was loaded without its "
            "VecNormalize. Open both with robotrl.load_sb3, or pass both to robotrl.from_sb3."
        )
    return normalize


def was_normalized(model: BaseAlgorithm) -> bool | None:
    """Read from the last observation, which SB3 saves as seen and as raw. None if it is unclear."""
    seen, raw, space = model._last_obs, model._last_original_obs, model.observation_space
    if not any(isinstance(part, spaces.Box) for part in parts_of(space)):
        return False
    if seen is None:
        return None
    if raw is None:
        return False
    parts = list(zip(parts_of(space), parts_of(seen), parts_of(raw), strict=True))
    if not isinstance(model, OffPolicyAlgorithm):
        # A transposed image has another shape, and the same sum.
        return any(as_seen.sum() != as_raw.sum() for _, as_seen, as_raw in parts)
    # With no VecNormalize, these classes keep the step before as the raw one. So the two always
    # differ, and only values that the env cannot give are proof.
    for part, as_seen, as_raw in parts:
        if as_seen.dtype != as_raw.dtype or (_within(part, as_raw) and not _within(part, as_seen)):
            return True
    return None


def _within(space: spaces.Space, batch: np.ndarray) -> bool:
    return all(space.contains(row) for row in batch)
