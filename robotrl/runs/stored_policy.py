"""A policy as arrays and plain notes, and back. Its critics are kept beside it."""

import contextlib
from collections.abc import Callable, Mapping
from typing import Any

import pydantic
import torch
from torch import nn

from robotrl.bundles.bundle import CodeUnavailableError
from robotrl.core.state import State, prefixed, section
from robotrl.policy.network import PolicyNetwork, PolicySpec
from robotrl.policy.policy import Policy
from robotrl.policy.value import ValueNetwork, ValueSpec

POLICY_MODULE, CRITIC_MODULE = "policy_module", "critic_module"


class _Notes(pydantic.BaseModel):
    spec: PolicySpec
    value_spec: ValueSpec | None
    gamma: float
    failure_spec: ValueSpec | None = None


def taken_apart(policy: Policy) -> tuple[State, dict[str, Any]]:
    value, failure = policy.value_network, policy.failure_network
    state = prefixed("policy", policy.network.state())
    for name, critic in ("value", value), ("failure", failure):
        state |= prefixed(name, critic.state()) if critic else {}
    notes = _Notes(
        spec=policy.spec,
        value_spec=value.spec if value else None,
        gamma=policy.gamma,
        failure_spec=failure.spec if failure else None,
    )
    return state, notes.model_dump(mode="json")


@torch.random.fork_rng([])  # new layers draw weights, which must not disturb the user's seed
def put_together(
    state: State, stored: Mapping[str, Any], module_of: Callable[[str], type[nn.Module]]
) -> Policy:
    """`module_of` gives the user's module that a setting named."""
    notes = _Notes.model_validate(stored)
    own = module_of(POLICY_MODULE) if notes.spec.network.module else None
    network = PolicyNetwork(notes.spec, own)
    network.restore(section("policy", state))

    def critic(name: str, spec: ValueSpec | None) -> ValueNetwork | None:
        if spec:
            with contextlib.suppress(CodeUnavailableError):  # the policy acts without it
                own = module_of(CRITIC_MODULE) if spec.network.module else None
                made = ValueNetwork(spec, own=own)
                made.restore(section(name, state))
                return made
        return None

    value, failure = critic("value", notes.value_spec), critic("failure", notes.failure_spec)
    return Policy(network, value, notes.gamma, failure)
