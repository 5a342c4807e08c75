"""A policy as arrays and plain notes, and back. The value for look-ahead is kept beside it."""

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


def taken_apart(policy: Policy) -> tuple[State, dict[str, Any]]:
    value, state = policy.value_network, prefixed("policy", policy.network.state())
    if value:
        state |= prefixed("value", value.state())
    notes = _Notes(spec=policy.spec, value_spec=value.spec if value else None, gamma=policy.gamma)
    return state, notes.model_dump(mode="json")


@torch.random.fork_rng([])  # new layers draw weights, which must not disturb the user's seed
def put_together(
    state: State, stored: Mapping[str, Any], module_of: Callable[[str], type[nn.Module]]
) -> Policy:
    """`module_of` gives the user's module that a setting named."""
    notes, value = _Notes.model_validate(stored), None
    own = module_of(POLICY_MODULE) if notes.spec.network.module else None
    network = PolicyNetwork(notes.spec, own)
    network.restore(section("policy", state))
    if spec := notes.value_spec:
        with contextlib.suppress(CodeUnavailableError):  # the policy acts without it
            own = module_of(CRITIC_MODULE) if spec.network.module else None
            value = ValueNetwork(spec, own=own)
            value.restore(section("value", state))
    return Policy(network, value, notes.gamma)
