"""SB3's five algorithms, with settings tuned for many envs on a CPU. The names are SB3's."""

import math
from typing import Any

import numpy as np
import stable_baselines3 as sb3
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt
from stable_baselines3.common.noise import NormalActionNoise

from robotrl.agents.agent import BatchSize, EnvCount, Share, Widths, check_buffer
from robotrl.baselines.baseline import Baseline, BaselineSettings
from robotrl.core.errors import RobotrlError
from robotrl.experience.stream import EnvStream
from robotrl.policy.actions import ActionLayout


class _OnPolicy(Baseline):
    class Settings(BaselineSettings):
        learning_rate: PositiveFloat = 1e-3
        n_steps: PositiveInt = 64  # of each env, in each round
        gae_lambda: Share = 0.95
        ent_coef: NonNegativeFloat = 0.0
        max_grad_norm: PositiveFloat = 1.0
        log_std_init: float = Field(-0.7, ge=-5, le=2)

    default_steps = 1_000_000
    stock_extras = {"hidden": (64, 64), "activation": "tanh", "log_std_init": 0}

    def __init__(self, stream: EnvStream, settings: Any, seed: int) -> None:
        check_buffer(2 * settings.n_steps * stream.num_envs, stream, "n_steps")
        super().__init__(stream, settings, seed)

    def more_arguments(self, network: dict[str, Any]) -> dict[str, Any]:
        return {"policy_kwargs": network | {"log_std_init": self.settings.log_std_init}}


class PPO(_OnPolicy):
    algorithm = sb3.PPO

    class Settings(_OnPolicy.Settings):
        num_envs: EnvCount = 32
        learning_rate: PositiveFloat = 2e-3
        gae_lambda: Share = 0.9
        batch_size: BatchSize = Field(512, ge=2)
        n_epochs: PositiveInt = 6
        clip_range: PositiveFloat = 0.3


class A2C(_OnPolicy):
    algorithm = sb3.A2C

    class Settings(_OnPolicy.Settings):
        learning_rate: PositiveFloat = 2e-3
        n_steps: PositiveInt = 8
        normalize_advantage: bool = True
        use_rms_prop: bool = False

    def round_steps(self) -> int:
        return 256


class _OffPolicy(Baseline):
    class Settings(BaselineSettings):
        num_envs: EnvCount = 16
        learning_rate: PositiveFloat = 1e-3
        buffer_size: PositiveInt = 500_000
        learning_starts: NonNegativeInt = 2000
        batch_size: BatchSize = 256
        train_freq: PositiveInt = 1  # steps of each env between bursts of updates
        gradient_steps: PositiveInt = 1  # updates in each burst
        n_steps: int = Field(3, ge=1, le=32)
        tau: float = Field(0.02, gt=0, le=1)

    default_steps = 300_000

    def __init__(self, stream: EnvStream, settings: Any, seed: int) -> None:
        check_buffer(2 * settings.buffer_size, stream, "buffer_size")
        super().__init__(stream, settings, seed)

    def round_steps(self) -> int:
        return 16 * self.stream.num_envs

    def episodes_were_cut(self) -> None:
        replay = self.model.replay_buffer  # type: ignore[attr-defined]
        going = replay.dones[replay.pos - 1] == 0
        replay.dones[replay.pos - 1, going] = replay.timeouts[replay.pos - 1, going] = 1


class _Continuous(_OffPolicy):
    def action_layout(self) -> ActionLayout:
        if (layout := super().action_layout()).levels:
            raise RobotrlError(
                f"SB3's {self.algorithm.__name__} needs Box actions, and this task has "
                f"{self.stream.env.single_action_space}."
            )
        return layout


class SAC(_Continuous):
    algorithm = sb3.SAC
    stock_extras = {"hidden": (256, 256), "initial_ent_coef": 1}

    class Settings(_OffPolicy.Settings):
        learning_rate: PositiveFloat = 2e-3
        initial_ent_coef: PositiveFloat = 0.02

    def more_arguments(self, network: dict[str, Any]) -> dict[str, Any]:
        return {"policy_kwargs": network, "ent_coef": f"auto_{self.settings.initial_ent_coef}"}


class TD3(_Continuous):
    algorithm = sb3.TD3
    stock_extras = {"hidden": (400, 300), "action_noise_std": 0}

    class Settings(_OffPolicy.Settings):
        learning_rate: PositiveFloat = 2e-3
        tau: float = Field(0.05, gt=0, le=1)
        action_noise_std: NonNegativeFloat = 0.3

    def more_arguments(self, network: dict[str, Any]) -> dict[str, Any]:
        std = np.full(self.action_layout().size, self.settings.action_noise_std)
        noise = NormalActionNoise(0 * std, std) if std.any() else None
        return {"policy_kwargs": network, "action_noise": noise}


class DQN(_OffPolicy):
    algorithm = sb3.DQN
    stock_extras = {"hidden": (64, 64)}

    class Settings(_OffPolicy.Settings):
        num_envs: EnvCount = 32
        hidden: Widths = (128, 128)
        bins: int = Field(3, ge=2)
        target_update_interval: PositiveInt = 64  # steps; `tau` says how far the target then moves
        exploration_fraction: float = Field(0.1, gt=0, le=1)
        exploration_final_eps: Share = 0.05

    default_steps = 500_000

    def action_layout(self) -> ActionLayout:
        """SB3's DQN has one head, so its grid is always the joint one."""
        space, bins = self.stream.env.single_action_space, self.settings.bins
        try:
            return ActionLayout.of(space, bins, joint=True)
        except RobotrlError as error:
            count = math.prod(ActionLayout.of(space, bins).levels)
            raise RobotrlError(
                f"SB3's DQN needs one output for each of {count:,} joint actions, which is too "
                "many. Use dqn, which has a head for each dimension."
            ) from error
