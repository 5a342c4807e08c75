"""Look-ahead: the policy proposes futures, the simulator plays them, and the value picks one."""

from typing import Self

import numpy as np
from pydantic import Field

from robotrl.core.errors import RobotrlError
from robotrl.core.settings import Settings
from robotrl.experience.stream import EnvStream
from robotrl.policy.policy import Policy
from robotrl.sim.simulator import Simulator
from robotrl.sources.source import TaskSource


class Lookahead(Settings):
    futures: int = Field(12, ge=2, le=256)  # weighed at each step
    horizon: int = Field(10, ge=1, le=100)  # steps in each

    @classmethod
    def of(cls, choice: bool | dict[str, int]) -> Self | None:
        return cls.parse({} if choice is True else choice, "look-ahead") if choice else None


class Planner:
    """A controller. After a call, `paths` and `scores` hold the futures that it weighed."""

    paths: np.ndarray  # (envs, futures, horizon + 1, 3): where the subject went
    scores: np.ndarray  # (envs, futures)

    def __init__(
        self,
        policy: object,
        source: TaskSource,
        stream: EnvStream,
        settings: Lookahead,
        random: np.random.Generator,
        threads: int | None,
    ) -> None:
        if not isinstance(policy, Policy) or not policy.has_value:
            raise RobotrlError(
                "Look-ahead needs a learned value of states, and this policy has none. ppo, dqn, "
                "reinforce with its baseline, sb3-ppo, sb3-a2c and sb3-dqn learn one."
            )
        self._policy, self._settings = policy, settings
        self._seed = int(random.integers(2**62))
        self._imagined = Simulator(source.task(), stream.num_envs * settings.futures, threads)

    def __call__(self, stream: EnvStream) -> np.ndarray:
        real: Simulator = stream.env.simulator  # type: ignore[attr-defined]
        imagined, policy, futures = self._imagined, self._policy, self._settings.futures
        random = np.random.default_rng([self._seed, real.task.steps.max()])
        imagined.restore(
            {name: rows.repeat(futures, axis=0) for name, rows in real.state().items()}
        )
        # The gusts and noise to come are unknown, so all futures share one fresh guess at them.
        imagined.task.random.seed(slice(None), np.full(imagined.rows, random.integers(2**62)))
        # Each future leans one way throughout. The first is the policy's own.
        lean = random.standard_normal((futures, *policy.lean_shape), np.float32)
        lean[0] = 0
        lean = np.concatenate([lean] * real.rows)

        going = np.repeat(~stream.idle, futures)
        scores, paths = np.zeros(imagined.rows), [imagined.task.subject_position().copy()]
        action = first = policy.propose(imagined.obs, lean)
        for ahead in range(self._settings.horizon):
            step = imagined.step(action, going)
            scores += policy.gamma**ahead * np.where(going, step.reward, 0)  # Σ γᵏ·r
            scores[going & step.info["is_diverged"]] = -np.inf
            going = going & ~step.terminated & ~step.info["is_diverged"]
            paths.append(imagined.task.subject_position().copy())
            action = policy.propose(step.obs, lean)
        value = policy.value(imagined.obs, imagined.critic_obs)
        scores += policy.gamma**self._settings.horizon * going * value  # γᴴ·V

        self.scores = scores.reshape(-1, futures)
        self.paths = np.stack(paths, axis=1).reshape(real.rows, futures, -1, 3)
        return first[futures * np.arange(real.rows) + self.scores.argmax(axis=1)]
