"""Plays whole episodes from numbered starts."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from robotrl.core.errors import RobotrlError
from robotrl.core.limits import MAX_EPISODES
from robotrl.core.seeds import Purpose, derive_seed
from robotrl.experience.stream import EnvStream, Episode
from robotrl.scoring.controllers import Controller, controller_for
from robotrl.scoring.lookahead import Lookahead, Planner
from robotrl.sources.source import TaskSource

_BATCHED_ROWS, _FOREIGN_ROWS, _PLANNED_ROWS = 256, 8, 32


class Player:
    """Runs policies on one task. Episode k has the same start whatever the batch size."""

    def __init__(
        self,
        source: TaskSource,
        episodes: int,
        seed: int = 0,
        starts: Purpose = Purpose.TEST,
        lookahead: Lookahead | None = None,
        threads: int | None = None,
    ) -> None:
        if not 1 <= episodes <= MAX_EPISODES:
            raise RobotrlError(f"episodes must be from 1 to {MAX_EPISODES:,}, not {episodes:,}.")
        most = _PLANNED_ROWS if lookahead else _BATCHED_ROWS if source.task_class else _FOREIGN_ROWS
        batches = -(-episodes // most)
        self.source, self.episodes, self.first_seed = source, episodes, derive_seed(seed, starts)
        self.stream = EnvStream(source.vector_env(-(-episodes // batches), threads))
        self._seed, self._lookahead, self._threads = seed, lookahead, threads

    def controller(self, policy: Any, deterministic: bool = True) -> Controller:
        random = np.random.default_rng(derive_seed(self._seed, Purpose.SAMPLING))
        plain = controller_for(policy, self.stream, None if deterministic else random)
        if self._lookahead is None:
            return plain
        return Planner(policy, self.source, self.stream, self._lookahead, random, self._threads)

    def batches(self) -> Iterator[range]:
        """Start each batch in turn, and give the numbers of the episodes in its first rows."""
        for first in range(0, self.episodes, self.stream.num_envs):
            self.stream.reset(self.first_seed + first, once=True)
            self.stream.finished.clear()
            yield range(first, min(first + self.stream.num_envs, self.episodes))

    def finish(self, step: Callable[[], object], rows: int) -> list[Episode]:
        """Call `step` until the first `rows` envs have all ended their episodes."""
        while not self.stream.idle[:rows].all():
            step()
        return [episode for _, episode in sorted(self.stream.finished)[:rows]]

    def play(self, policy: Any, deterministic: bool = True) -> list[Episode]:
        act, stream = self.controller(policy, deterministic), self.stream
        return [
            episode
            for batch in self.batches()
            for episode in self.finish(lambda: stream.step(act(stream)), len(batch))
        ]

    def close(self) -> None:
        self.stream.env.close()
