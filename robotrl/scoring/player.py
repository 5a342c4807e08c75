"""Plays whole episodes from numbered starts."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from robotrl.core.errors import RobotrlError
from robotrl.core.limits import MAX_EPISODES
from robotrl.core.seeds import Purpose, derive_seed
from robotrl.experience.stream import EnvStream, Episode, Transition
from robotrl.policy.policy import Policy
from robotrl.scoring.blocks import Blocks, Observations, planning_in
from robotrl.scoring.controllers import PolicyLike, controller_for
from robotrl.scoring.lookahead import Lookahead, Planner
from robotrl.sim.simulator import Simulator
from robotrl.sources.source import TaskSource

_BATCHED_ROWS, _FOREIGN_ROWS, _PLANNED_ROWS = 256, 8, 32  # episodes that are played at once
# Rows in each call of a network. Changing these changes the last bits of every score.
_BATCHED_BLOCK, _FOREIGN_BLOCK, _IMAGE_BLOCK = 128, 32, 8


class Move(NamedTuple):
    """One step of a batch of episodes."""

    rows: np.ndarray  # the indices of the envs whose episodes were still going
    action: np.ndarray
    transition: Transition
    planner: Planner | None


class Watcher(Protocol):
    """Takes notes of a batch of episodes. It changes nothing."""

    def begin(self, numbers: range) -> None: ...

    def see(self, move: Move) -> None: ...

    def end(self, episodes: list[Episode]) -> None: ...


class Player:
    """Runs policies on one task. Episode k is the same whichever others are played."""

    def __init__(
        self,
        source: TaskSource,
        episodes: int,
        seed: int = 0,
        starts: Purpose = Purpose.TEST,
        lookahead: Lookahead | None = None,
        threads: int | None = None,
        first: int = 0,
    ) -> None:
        if not 1 <= episodes <= MAX_EPISODES:
            raise RobotrlError(f"episodes must be from 1 to {MAX_EPISODES:,}, not {episodes:,}.")
        if not 0 <= first < MAX_EPISODES:
            raise RobotrlError(f"episode must be from 0 to {MAX_EPISODES - 1:,}, not {first:,}.")
        most = _PLANNED_ROWS if lookahead else _BATCHED_ROWS if source.task_class else _FOREIGN_ROWS
        batches = -(-episodes // most)
        self.source, self.lookahead = source, lookahead
        self.numbers, self.first_seed = range(first, first + episodes), derive_seed(seed, starts)
        self.stream = EnvStream(source.vector_env(-(-episodes // batches), threads))
        self.simulator: Simulator | None = (
            self.stream.env.simulator if source.task_class else None  # type: ignore[attr-defined]
        )
        self._seed, self._threads = seed, threads
        self._block = _BATCHED_BLOCK if source.task_class else _FOREIGN_BLOCK
        if self.stream.layout.image:
            self._block = _IMAGE_BLOCK

    def play(
        self, policy: PolicyLike, deterministic: bool = True, watchers: Sequence[Watcher] = ()
    ) -> list[Episode]:
        """`policy` is whatever `controller_for` takes."""
        size = self.stream.num_envs
        return [
            episode
            for at in range(0, len(self.numbers), size)
            for episode in self._play_batch(
                self.numbers[at : at + size], policy, deterministic, watchers
            )
        ]

    def _play_batch(
        self, numbers: range, policy: PolicyLike, deterministic: bool, watchers: Sequence[Watcher]
    ) -> list[Episode]:
        stream, count = self.stream, len(numbers)
        stream.reset(self.first_seed + numbers[0], once=True)
        stream.finished.clear()
        act = self.controller(policy, deterministic, numbers[0])
        planner = act if isinstance(act, Planner) else None
        for watcher in watchers:
            watcher.begin(numbers)
        while len(rows := np.flatnonzero(~stream.idle[:count])):
            action = act(stream)
            move = Move(rows, action, stream.step(action), planner)
            for watcher in watchers:
                watcher.see(move)
        episodes = [episode for _, episode in sorted(stream.finished)[:count]]
        for watcher in watchers:
            watcher.end(episodes)
        return episodes

    def controller(
        self, policy: PolicyLike, deterministic: bool = True, first: int = 0
    ) -> Callable[[EnvStream], np.ndarray]:
        """Acts in one batch, whose first row plays episode number `first`."""
        stream, last = self.stream, first + self.stream.num_envs
        plain = controller_for(policy, stream, None)  # it refuses a policy that does not fit
        if self.lookahead:
            futures = self.lookahead.futures
            if isinstance(policy, Policy):
                imagined = Blocks(range(first * futures, last * futures), self._block)
                policy = planning_in(imagined, policy)
            return Planner(
                policy, self.source, stream, self.lookahead, self._draws(), self._threads
            )
        if not hasattr(policy, "predict"):  # a function sees one observation at a time
            return plain
        blocks = Blocks(range(first, last), self._block)
        of_block: dict[int, Callable[[Any], np.ndarray]] = {
            block: controller_for(policy, stream, None if deterministic else self._draws(block))
            for block in blocks.rows
        }
        return lambda now: blocks.map(lambda at, rows: of_block[at](Observations.of(now, rows)))

    def _draws(self, *block: int) -> np.random.Generator:
        return np.random.default_rng(derive_seed(self._seed, Purpose.SAMPLING, *block))

    def close(self) -> None:
        self.stream.env.close()
