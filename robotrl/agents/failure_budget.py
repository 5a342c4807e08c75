"""Asks for the most return at a given failure rate, by putting a price on failing.

The policy maximises return - price × P(failure). The price is a Lagrange multiplier: it rises
while the deployed policy fails too often, and falls while it fails less than it may.
"""

import math

import numpy as np
import torch
from torch import Tensor

from robotrl.agents.critic import Critic
from robotrl.core.errors import RobotrlError
from robotrl.core.state import State
from robotrl.experience.capabilities import Rehearsing
from robotrl.experience.stream import EnvStream, Transition

# Other defaults. A narrow σ at the end makes the deployed policy do what was tried in training.
WITH_A_BUDGET: dict[str, object] = {"rehearsal": 0.3, "final_entropy_bonus": -0.005}

_AIM = 1 / 3  # of the budget: a rate that is just at it could never be shown to be within it
# For this share of training, failures mostly show a lack of skill, which no price cures. So the
# price only rises up to a moderate one.
_LEARNING = 0.5
# The aim comes down as exp(-this × progress). Any later, and a policy is set in its haste.
_DESCENT = 12.0
_PROBE_SHARE = 0.25  # of the envs: they act as the deployed policy does, to measure its rate
# While nearly all episodes fail, a price would teach standing still. So it waits, for a while.
_HOPELESS, _LONGEST_WAIT = 0.8, 0.35  # a failure rate, and a share of training
_MEMORY = 0.06  # of training: about how long a counted episode is remembered
_GAIN = 30.0  # of the price's logarithm. It fades, as the policy answers ever more slowly.
_FIRST_PRICE = 1.0
# Factors on the moderate price. Below the first, a policy turns bold too late to turn back. Above
# the second, rare failures drown all else, and it grows erratic.
_LOWEST, _HIGHEST = 0.35, 1.3
# Of an exploring episode: price × its chance of failing. Past this, it would learn to stand still.
_HIGHEST_COST = 8.0
_SAFER = 0.4  # a guess at the deployed rate over the exploring one, until failures can be counted


class FailureCritic(Critic):
    """It learns the chance of failing soon, discounted by γ like a reward."""

    is_chance = True

    def loss(self, output: Tensor, target: Tensor) -> Tensor:
        """Unlike a squared error, this tells a chance of 1 in 100 from one of 1 in 10,000."""
        return torch.nn.functional.binary_cross_entropy_with_logits(output, target)

    def targets(self, returns: np.ndarray) -> Tensor:
        return self.network.tensor(returns.clip(0, 1).astype(np.float32))

    def rewards(self, steps: Transition) -> np.ndarray:
        return steps.failed.astype(np.float32)


def start_rehearsing(stream: EnvStream, share: float) -> np.ndarray:
    """Have the last envs replay episodes that failed, if they can. It gives their mask."""
    rows = np.arange(stream.num_envs) >= (1 - share) * stream.num_envs
    if not (rows.any() and isinstance(stream.env, Rehearsing)):
        return np.zeros_like(rows)
    stream.env.rehearse(rows)
    return rows


class FailurePrice:
    """What one failure costs, in units of a typical state's value."""

    def __init__(self, budget: float, stream: EnvStream, rehearsing: np.ndarray) -> None:
        if stream.num_envs < 4:
            raise RobotrlError("failure_budget needs num_envs of 4 or more.")
        self.probes = np.arange(stream.num_envs) < _PROBE_SHARE * stream.num_envs
        self._groups = self.probes, ~self.probes & ~rehearsing
        self._counts = np.zeros((len(self._groups), 2))  # episodes and failures
        self._aim = _AIM * budget
        self._moderate = 3 / budget ** (2 / 3)  # about what a skilled policy needs on CliffRace
        self._price, self._progress = 0.0, 0.0

    def __call__(self) -> float:
        return self._price

    def adapt(self, steps: Transition, progress: float) -> None:
        ended = steps.done & steps.valid
        passed, self._progress = max(progress - self._progress, 0), progress
        self._counts *= math.exp(-passed / _MEMORY)
        self._counts += [(ended[:, of].sum(), steps.failed[:, of].sum()) for of in self._groups]
        explored, slipped = self._counts[1]
        exploring_rate = (slipped + 1) / (explored + 1)
        if self._price:
            aim = max(self._aim, math.exp(-_DESCENT * progress))
            error = min(max(math.log(self.deployed_rate() / aim), -0.6), 1)
            moved = self._price * math.exp(_GAIN * (1 - progress) * passed * error)
            low, high = (1, 1) if progress < _LEARNING else (_LOWEST, _HIGHEST)
            lowest = min(self._price, low * self._moderate)
            highest = min(high * self._moderate, _HIGHEST_COST / exploring_rate)
            self._price = float(min(max(moved, lowest), highest))
        elif exploring_rate < _HOPELESS or progress > _LONGEST_WAIT:
            self._price = _FIRST_PRICE

    def deployed_rate(self) -> float:
        """The probes' rate. Where their failures are too few to count, the explorers' fill in."""
        (probed, failed), (explored, slipped) = self._counts
        guess = _SAFER * (slipped + 0.5) / (explored + 1)
        return float((failed + 1) / (probed + 1 / guess))

    def state(self) -> State:
        return {"counts": self._counts, "price": np.array([self._price, self._progress])}

    def restore(self, state: State) -> None:
        self._counts = state["counts"].copy()
        self._price, self._progress = state["price"].tolist()
