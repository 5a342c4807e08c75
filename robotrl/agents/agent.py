"""What the training driver needs from an algorithm, built in or a user's own."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import torch

from robotrl.agents.checkpointing import restored, state_of
from robotrl.agents.replay import Replay
from robotrl.agents.settings import AgentSettings, NetworkSettings
from robotrl.core.errors import RobotrlError
from robotrl.core.seeds import Purpose, derive_seed
from robotrl.core.state import State, pack, prefixed, section, unpack
from robotrl.experience.stream import EnvStream
from robotrl.policy.network import PolicyNetwork
from robotrl.policy.normalizer import Normalizer
from robotrl.policy.policy import Policy


class Agent(ABC):
    """An algorithm at work on one stream of experience.

    A subclass makes `self.policy` in `__init__`, and improves it in `iterate`. The driver does
    the rest: budget, metrics, snapshots and checkpoints.
    """

    Settings: ClassVar[type[AgentSettings]] = NetworkSettings
    default_steps: ClassVar[int] = 1_000_000
    weight_parts: ClassVar[tuple[str, ...]] = ("policy",)  # what `start_from` takes over
    policy: PolicyNetwork
    has_spare_core = False  # the driver says so. Using it must not change any result.

    @classmethod
    def translate(cls, values: Mapping[str, Any]) -> dict[str, Any]:
        """Settings as the user gave them, with any other names for them replaced by robotrl's."""
        return dict(values)

    @classmethod
    def fitted_names(cls) -> set[str]:
        """The settings whose defaults may follow the task. One that it chose itself stays."""
        return {
            name
            for base in cls.Settings.__mro__
            if issubclass(base, AgentSettings)
            for name in vars(base).get("follow_the_task", ())
            if cls.Settings.model_fields[name].default == base.model_fields[name].default
        }

    @classmethod
    def configure(
        cls, tuned: Mapping[str, object], given: Mapping[str, object], owner: str
    ) -> AgentSettings:
        """The settings: the user's, over those tuned for the task, over the algorithm's own."""
        return cls.Settings.parse(cls.Settings.merged(tuned, given), owner)

    def __init__(self, stream: EnvStream, settings: AgentSettings, seed: int) -> None:
        if settings.device != "cpu" and not torch.cuda.is_available():
            raise RobotrlError(f"device={settings.device!r} needs a GPU, and torch finds none.")
        self.stream, self.settings = stream, settings
        self.random = np.random.default_rng(derive_seed(seed, Purpose.AGENT))

    @cached_property
    def generator(self) -> torch.Generator:
        """For the networks' first weights. Later draws come from `random`, which is saved."""
        return torch.Generator().manual_seed(int(self.random.integers(2**63)))

    @abstractmethod
    def iterate(self, progress: float) -> Mapping[str, float] | None:
        """One round: gather a little experience, learn from it, and give figures for the metrics.

        `progress` is the share of the budget that is used, from 0 to 1.
        """

    def to_policy(self) -> Policy:
        """What a run keeps."""
        if not isinstance(getattr(self, "policy", None), PolicyNetwork):
            raise RobotrlError(
                f"{type(self).__name__}.__init__ must set self.policy to a PolicyNetwork, such as "
                "robotrl.agents.stochastic_policy gives."
            )
        return Policy(self.policy, gamma=self.settings.gamma)

    def parts(self) -> dict[str, Any]:
        """What belongs in a checkpoint: by default, every attribute that the subclass adds."""
        ours = "stream", "settings", "random", "generator", "has_spare_core"
        return {name: part for name, part in vars(self).items() if name not in ours}

    def state(self, final: bool = False) -> State:
        """All that training depends on. The `final` one leaves out the bulky replay memory."""
        state = {"random": pack(self.random.bit_generator.state)}
        for name, part in self.parts().items():
            if not (final and name == "replay"):
                state |= prefixed(name, state_of(part))
        return state

    def restore(self, state: State, episodes_go_on: bool) -> None:
        """Load a checkpoint, after the stream has loaded its part."""
        self.random.bit_generator.state = unpack(state["random"])
        self._restore_parts(state)
        if not episodes_go_on or ("replay" in self.parts() and not section("replay", state)):
            self.episodes_were_cut()

    def _restore_parts(self, state: State) -> None:
        parts = self.parts()
        for name in dict.fromkeys(key.partition(".")[0] for key in state if "." in key):
            if (part := restored(parts.get(name), section(name, state))) is not parts.get(name):
                setattr(self, name, part)

    def start_from(self, state: State) -> None:
        """Begin with the weights in another run's checkpoint."""
        own = self.state(final=True)
        for name in self.weight_parts:
            if _shapes(stored := section(name, state)) != _shapes(section(name, own)):
                raise RobotrlError(
                    "The run to start from has other networks. It needs the same algorithm, "
                    "network settings, observations and actions."
                )
            own |= prefixed(name, stored)
        changed = tuple(name.partition(".")[0] + "." for name in self.weight_parts)
        self._restore_parts({key: array for key, array in own.items() if key.startswith(changed)})
        policy = self.to_policy()
        for network in filter(None, [policy.network, policy.value_network]):
            if isinstance(network.normalizer, Normalizer) and network.normalizer.reflect:
                network.normalizer.refresh()  # the other run may have had no mirror

    def episodes_were_cut(self) -> None:
        """Called on resuming, when the next step does not follow the last that the agent stored."""
        for part in self.parts().values():
            if isinstance(part, Replay):
                part.begin_episodes(self.stream.obs)


def _shapes(state: State) -> dict[str, tuple[int, ...]]:
    return {name: array.shape for name, array in state.items()}
