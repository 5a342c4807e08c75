"""Gathers experience by sampling from a policy."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from robotrl.experience.stream import EnvStream, Transition
from robotrl.policy.distributions import Stochastic
from robotrl.policy.network import PolicyNetwork

WARM_UP_STEPS = 16  # of each env: enough to learn the observations' scale before the first update


class Rollout(NamedTuple):
    """Steps stacked as `(time, envs, ...)`, with what was sampled, before any clipping."""

    steps: Transition
    action: Tensor


def play_episodes(stream: EnvStream, policy: PolicyNetwork, random: np.random.Generator) -> Rollout:
    """One whole episode in each env, from time 0. Steps after its end are not `valid`."""
    stream.reset(once=True)
    return play_steps(stream, policy, random, None)


@torch.no_grad()
def play_steps(
    stream: EnvStream,
    policy: PolicyNetwork,
    random: np.random.Generator,
    length: int | None,
    choose: Callable[[Stochastic], Tensor] | None = None,
) -> Rollout:
    """Go on for `length` steps of each env or, with None, until no env has more to give.

    `choose` takes the place of a plain sample.
    """
    steps: list[Transition] = []
    actions = []
    while len(steps) != length if length else not stream.idle.all():
        with torch.inference_mode():  # not around the env, which may use torch itself
            distribution: Any = policy.distribution(policy.inputs(stream.obs))
            action = choose(distribution) if choose else distribution.sample(random)
            command = policy.to_action(action).cpu().numpy()
        steps.append(stream.step(command))
        actions.append(action)
    stacked = Transition.stack(steps)
    # A step that did not happen is no part of what came before it.
    stacked.done[:-1] |= ~stacked.valid[1:]
    return Rollout(stacked, torch.stack(actions))
