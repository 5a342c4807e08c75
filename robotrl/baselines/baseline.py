"""An SB3 model as an `Agent`, so that the one training driver runs it."""

import math
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
import stable_baselines3 as sb3
import torch
from gymnasium import spaces
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm
from stable_baselines3.common.on_policy_algorithm import OnPolicyAlgorithm
from stable_baselines3.common.vec_env import VecEnv, VecNormalize

from robotrl.agents.agent import Agent
from robotrl.agents.memory import check_buffer
from robotrl.baselines import arguments, checkpoints, pasting, rounds
from robotrl.baselines.convert import to_policy
from robotrl.baselines.randomness import lent_generators
from robotrl.baselines.settings import BaselineSettings, GridSettings, NoiseSettings, Normalization
from robotrl.baselines.signatures import settings_for
from robotrl.baselines.spaces import choice_space
from robotrl.baselines.vec_env import BorrowedVecEnv
from robotrl.core.errors import RobotrlError
from robotrl.experience.stream import EnvStream
from robotrl.policy.actions import ActionLayout, ActionMap
from robotrl.policy.policy import Policy


class Baseline(Agent):
    """A subclass names an SB3 class as its `algorithm`. Its settings are made from that."""

    algorithm: ClassVar[type[BaseAlgorithm]]
    tuned: ClassVar[dict[str, object]] = {}  # defaults in place of SB3's
    stock_values: ClassVar[dict[str, object]] = {}  # what SB3's defaults are, in our names
    search_changes: ClassVar[dict[str, list[int] | None]]  # to `tune`'s space; None fixes a setting
    weight_parts = ("networks", "normalizer")
    Settings: ClassVar[type[BaselineSettings]]
    settings: BaselineSettings

    def __init_subclass__(cls) -> None:
        cls.Settings = settings_for(cls.algorithm, cls.tuned)
        if issubclass(cls.algorithm, OnPolicyAlgorithm):
            short = issubclass(cls.algorithm, sb3.A2C)
            cls.search_changes = {"n_steps": [4, 8, 16, 32] if short else [16, 32, 64, 128, 256]}
        else:
            cls.search_changes = {"ent_coef": None}
            if not issubclass(cls.algorithm, sb3.TD3):
                cls.search_changes["action_noise_std"] = None

    @classmethod
    def translate(cls, values: Mapping[str, Any]) -> dict[str, Any]:
        return pasting.with_zoo_budget(values)

    @classmethod
    def fitted_names(cls) -> set[str]:
        return super().fitted_names() if cls.tuned else set()  # any other keeps SB3's own

    @classmethod
    def configure(
        cls, tuned: Mapping[str, object], given: Mapping[str, object], owner: str
    ) -> BaselineSettings:
        tuned, given = (pasting.in_our_names(each, owner) for each in (tuned, given))
        settings = cls.Settings.parse({**tuned, **given}, owner)
        if settings.stock:
            untuned = settings_for(cls.algorithm, {}).model_fields
            grid = {"bins": settings.bins} if isinstance(settings, GridSettings) else {}
            stock = {name: untuned[name].default for name in cls.tuned} | cls.stock_values | grid
            tuned = {**stock, **tuned} if tuned.get("stock") else stock
            settings = cls.Settings.parse({**tuned, **given}, owner)
        changes = pasting.overruled_defaults(settings, given)
        settings = cls.Settings.parse({**tuned, **given, **changes}, owner)
        pasting.refuse_ignored(cls.algorithm, settings, given)
        return settings

    def __init__(self, stream: EnvStream, settings: BaselineSettings, seed: int) -> None:
        super().__init__(stream, settings, seed)
        self._actions = self._action_layout()
        self.model = self._build(self._vec_env())
        self.model.set_logger(Logger(None, []))
        rounds.prepare(self.model)
        self._parts = checkpoints.parts_of(self.model)
        self.to_policy()  # a model that cannot be stored is refused before it trains

    def _action_layout(self) -> ActionLayout:
        space, name = self.stream.env.single_action_space, self.algorithm.__name__
        if isinstance(self.settings, GridSettings):  # with one head, its grid is the joint one
            count = math.prod(ActionLayout.of(space, self.settings.bins).levels)
            try:
                return ActionLayout.of(space, self.settings.bins, joint=True)
            except RobotrlError as error:
                raise RobotrlError(
                    f"SB3's {name} needs one output for each of {count:,} joint actions, which is "
                    "too many. Use dqn, which has a head for each dimension."
                ) from error
        if (layout := ActionLayout.of(space)).levels and isinstance(self.settings, NoiseSettings):
            raise RobotrlError(f"SB3's {name} needs Box actions, and this task has {space}.")
        return layout

    def _vec_env(self) -> VecEnv:
        stream, settings, actions = self.stream, self.settings, self._actions
        env: VecEnv
        is_fixed = np.equal(actions.low, actions.high).any()  # SB3 would divide by its range
        if actions.levels or settings.rescale_actions or is_fixed:
            to_action = ActionMap(actions)
            env = BorrowedVecEnv(
                stream,
                choice_space(actions),
                lambda choice: to_action(torch.as_tensor(choice).reshape(len(choice), -1)).numpy(),
            )
        else:
            env = BorrowedVecEnv(
                stream,
                spaces.Box(*np.array([actions.low, actions.high], np.float32)),
                lambda choice: choice.astype(actions.dtype).reshape(-1, *actions.shape),
            )
        if not (wanted := settings.normalize):
            return env
        options = dict(Normalization() if wanted is True else wanted)
        options["norm_obs"] &= not stream.layout.image  # SB3 scales those by itself
        return VecNormalize(env, **options)

    def _build(self, env: VecEnv) -> BaseAlgorithm:
        algorithm, settings, image = self.algorithm, self.settings, self.stream.layout.image
        given = arguments.constructor_arguments(algorithm, settings)
        if issubclass(algorithm, OnPolicyAlgorithm):
            check_buffer(2 * given.get("n_steps", 0) * env.num_envs, self.stream, "n_steps")
        check_buffer(2 * given.get("buffer_size", 0), self.stream, "buffer_size")
        if network := self._policy_arguments():
            given["policy_kwargs"] = network
        if isinstance(settings, NoiseSettings) and settings.action_noise_std:
            given["action_noise"] = arguments.action_noise(
                settings, self._actions.size, env.num_envs
            )
        policy = arguments.policy_name(algorithm, settings, image)
        try:
            with lent_generators(self.random, settings.device):
                model = algorithm(policy, env, **given)
        except Exception as error:  # SB3 refuses with assertions, and with errors of any kind
            raise RobotrlError(
                f"{algorithm.__name__} refuses these settings or this task. "
                + " ".join(str(error).split())
            ) from error
        if isinstance(env, VecNormalize) and env.gamma is None:
            env.gamma = getattr(model, "gamma", settings.gamma)
        return model

    def _policy_arguments(self) -> dict[str, Any]:
        settings = self.settings
        if not (self.stream.layout.image and self.tuned):
            return arguments.policy_arguments(settings)
        if not settings.stock:
            small = {"features_extractor_class": arguments.Convolutions}
            return small | arguments.policy_arguments(settings)
        # SB3's default layers for images are not those for vectors.
        usual = [name for name, value in self.stock_values.items() if dict(settings)[name] == value]
        return arguments.policy_arguments(settings.model_copy(update=dict.fromkeys(usual)))

    def to_policy(self) -> Policy:
        normalize = self.model.get_vec_normalize_env()
        return to_policy(self.model, normalize, self.stream.layout, self._actions)

    def iterate(self, progress: float) -> dict[str, float]:
        with lent_generators(self.random, self.settings.device):
            self.model.action_space.seed(int(self.random.integers(2**32)))
            rounds.learn(self.model, progress)
        logged = self.model.logger.name_to_value
        losses = [logged[key] for key in ("train/loss", "train/critic_loss") if key in logged]
        return {"loss": float(losses[0])} if losses else {}

    def parts(self) -> dict[str, Any]:
        return self._parts

    def episodes_were_cut(self) -> None:
        if isinstance(self.model, OffPolicyAlgorithm) and (replay := self.model.replay_buffer):
            going = replay.dones[replay.pos - 1] == 0
            replay.dones[replay.pos - 1, going] = replay.timeouts[replay.pos - 1, going] = 1
