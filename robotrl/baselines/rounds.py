"""Makes many short calls of SB3's `learn` do what one long call would."""

from typing import Any

import stable_baselines3 as sb3
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm

from robotrl.core.errors import RobotrlError


def prepare(model: BaseAlgorithm) -> None:
    set_up = model._setup_learn

    def set_up_but_for_noise(*args: Any, **kwargs: Any) -> Any:
        """SB3 would reset the action noise, which must drift on through an episode."""
        noise, model.action_noise = model.action_noise, None
        try:
            return set_up(*args, **kwargs)
        finally:
            model.action_noise = noise

    model._setup_learn = set_up_but_for_noise  # type: ignore[method-assign]
    # SB3 would measure progress within each call. The driver knows the whole run's.
    model._update_current_progress_remaining = lambda *_: None  # type: ignore[method-assign]


def learn(model: BaseAlgorithm, progress: float) -> None:
    """One round: a whole rollout and its updates, or enough steps to be worth a call."""
    model._current_progress_remaining = 1 - progress
    if not isinstance(model, OffPolicyAlgorithm):
        _learn(model, 256 if isinstance(model, sb3.A2C) else 1)
        return
    updates = model.gradient_steps
    if is_refilling := _is_refilling(model):
        model.gradient_steps = 0
    _learn(model, 16 * model.n_envs)
    if is_refilling:
        model.gradient_steps = updates


def _is_refilling(model: OffPolicyAlgorithm) -> bool:
    """A finished run keeps no replay memory. Given more steps, it first gathers some again."""
    replay = model.replay_buffer
    if replay is None or replay.full:
        return False
    held = replay.size() * model.n_envs
    return held < min(model.num_timesteps, max(model.learning_starts, model.batch_size))


def _learn(model: BaseAlgorithm, steps: int) -> None:
    try:
        model.learn(steps, reset_num_timesteps=False, log_interval=None)  # type: ignore[arg-type]
    except ValueError:
        if all(weights.isfinite().all() for weights in model.policy.parameters()):
            raise
        raise RobotrlError("SB3's weights became NaN. Lower learning_rate.") from None
