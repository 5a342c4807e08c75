"""An SB3 model as an `Agent`, so that the one training driver runs it."""

import inspect
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, ClassVar

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.common.vec_env import VecEnv, VecNormalize

from robotrl.agents.agent import Agent
from robotrl.agents.settings import NetworkSettings
from robotrl.baselines import checkpoints
from robotrl.baselines.convert import to_policy
from robotrl.baselines.vec_env import BorrowedVecEnv
from robotrl.core.errors import RobotrlError
from robotrl.experience.stream import EnvStream
from robotrl.policy.actions import ActionLayout, ActionMap
from robotrl.policy.networks import ACTIVATIONS, convolutions_for, encoder
from robotrl.policy.policy import Policy


class BaselineSettings(NetworkSettings):
    """A subclass's fields that share a name with an argument of SB3's class are passed to it."""

    stock: bool = False  # start from SB3's own defaults, and not from tuned ones
    normalize: bool = True  # observations and rewards, with VecNormalize
    learning_rate: float
    decay: bool = True  # the learning rate falls linearly to zero


class Baseline(Agent):
    algorithm: ClassVar[Any]
    stock_extras: ClassVar[dict[str, Any]]  # stock values that are not in SB3's signature
    settings: Any
    weight_parts = ("networks", "normalizer")

    @classmethod
    def configure(cls, tuned: Mapping[str, Any], given: Mapping[str, Any], owner: str) -> Any:
        settings: Any = super().configure(tuned, given, owner)
        if not settings.stock:
            return settings
        signature = inspect.signature(cls.algorithm).parameters
        stock = {name: signature[name].default for name in cls._passed_on()}
        stock |= {"num_envs": 1, "normalize": False, "decay": False} | cls.stock_extras
        if "bins" in cls.Settings.model_fields:
            stock["bins"] = settings.bins
        return super().configure(stock, given, owner)

    @classmethod
    def _passed_on(cls) -> set[str]:
        arguments = inspect.signature(cls.algorithm).parameters.keys() - {"device"}
        return arguments & cls.Settings.model_fields.keys()

    def __init__(self, stream: EnvStream, settings: Any, seed: int) -> None:
        super().__init__(stream, settings, seed)
        self._actions = self.action_layout()
        to_action = ActionMap(self._actions)
        env: VecEnv = BorrowedVecEnv(
            stream,
            _choice_space(self._actions),
            lambda choice: to_action(torch.as_tensor(choice).reshape(len(choice), -1)).numpy(),
        )
        if settings.normalize:
            env = VecNormalize(env, norm_obs=not stream.layout.image, gamma=settings.gamma)
        arguments = {name: getattr(settings, name) for name in self._passed_on()}
        if settings.decay:
            arguments["learning_rate"] = lambda remaining: remaining * settings.learning_rate
        with self._own_randomness():
            self.model: BaseAlgorithm = self.algorithm(
                "CnnPolicy" if stream.layout.image else "MlpPolicy",
                env,
                device=settings.device,
                **(arguments | self.more_arguments(self.network_arguments())),
            )
        self.model.set_logger(Logger(None, []))
        # SB3 would measure progress within each call of `learn`. The driver knows the whole run's.
        self.model._update_current_progress_remaining = lambda *_: None

    def action_layout(self) -> ActionLayout:
        return ActionLayout.of(self.stream.env.single_action_space)

    def network_arguments(self) -> dict[str, Any]:
        settings = self.settings
        if self.stream.layout.image and settings.stock:
            return {}
        arguments = {
            "net_arch": list(settings.hidden),
            "activation_fn": ACTIVATIONS[settings.activation],
        }
        return arguments | (
            {"features_extractor_class": _Convolutions} if self.stream.layout.image else {}
        )

    def more_arguments(self, network: dict[str, Any]) -> dict[str, Any]:
        return {"policy_kwargs": network}

    def round_steps(self) -> int:
        """How many steps one call of SB3's `learn` takes."""
        return 1

    def to_policy(self) -> Policy:
        normalize = self.model.get_vec_normalize_env()
        return to_policy(self.model, normalize, self.stream.layout, self._actions)

    def iterate(self, progress: float) -> dict[str, float]:
        self.model._current_progress_remaining = 1 - progress
        with self._own_randomness():
            self.model.action_space.seed(int(self.random.integers(2**32)))
            try:
                self.model.learn(self.round_steps(), reset_num_timesteps=False, log_interval=None)  # type: ignore[arg-type]
            except ValueError:
                if all(weights.isfinite().all() for weights in self.model.policy.parameters()):
                    raise
                raise RobotrlError("SB3's weights became NaN. Lower learning_rate.") from None
        logged = self.model.logger.name_to_value
        losses = [logged[key] for key in ("train/loss", "train/critic_loss") if key in logged]
        return {"loss": float(losses[0])} if losses else {}

    @contextmanager
    def _own_randomness(self) -> Iterator[None]:
        """SB3 draws from the global generators. Lend them to it, and give them back unchanged."""
        seed, saved = int(self.random.integers(2**32)), np.random.get_state()
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            if self.settings.device != "cpu":
                torch.cuda.manual_seed_all(seed)
            np.random.seed(seed)
            try:
                yield
            finally:
                np.random.set_state(saved)

    def parts(self) -> dict[str, Any]:
        return checkpoints.parts_of(self.model)


def _choice_space(actions: ActionLayout) -> spaces.Space:
    """What SB3 chooses from: the same [-1, 1], or the same grid, as our agents."""
    if not actions.levels:
        return spaces.Box(-1, 1, (actions.size,))
    return (
        spaces.Discrete(actions.choices)
        if actions.heads == 1
        else spaces.MultiDiscrete(list(actions.levels))
    )


class _Convolutions(BaseFeaturesExtractor):
    """The convolutions that our agents use. SB3's own need a larger image, and are slower."""

    def __init__(self, space: spaces.Box) -> None:
        layers = encoder(space.shape[0], convolutions_for(space.shape))
        super().__init__(space, layers(torch.zeros(1, *space.shape)).shape[1])
        self.layers = layers

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        return self.layers(images)
