"""The one training loop."""

import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch

from robotrl.agents.agent import Agent
from robotrl.catalog import agent_class
from robotrl.errors import RobotrlError, import_extra
from robotrl.limits import usable_cores
from robotrl.progress import progress, say
from robotrl.runs.folder import RunFolder
from robotrl.runs.metrics import History, Metrics
from robotrl.runs.recipe import Recipe
from robotrl.seeds import Stream, derive_seed
from robotrl.state import State, prefixed, section
from robotrl.stream import EnvStream

Callback = Callable[[Metrics], bool | None]
"""Sees each row of metrics. If it returns True, the run stops, and can be resumed."""

_MOST_LEARNER_THREADS = 8
_WIDE = 512  # narrower layers run faster on one thread than on several


class Trainer:
    def __init__(self, recipe: Recipe, resources: ExitStack) -> None:
        """`resources` closes the env, and gives torch its threads back."""
        self.recipe, self.history = recipe, History(recipe.budget)
        env = recipe.source.vector_env(recipe.settings.num_envs, recipe.run.threads)
        self.stream = EnvStream(resources.enter_context(closing(env)))
        self.stream.reset(derive_seed(recipe.run.seed, Stream.TRAINING))
        self.learner_threads = recipe.run.learner_threads or self._fitting_threads()
        resources.callback(torch.set_num_threads, torch.get_num_threads())
        torch.set_num_threads(self.learner_threads)
        self.agent: Agent = agent_class(recipe.algo)(self.stream, recipe.settings, recipe.run.seed)
        self.agent.has_spare_core = (recipe.run.threads or usable_cores()) > self.learner_threads
        self._tensorboard = recipe.run.tensorboard and import_extra(
            "torch.utils.tensorboard", "tensorboard"
        )

    def _fitting_threads(self) -> int:
        heavy = self.stream.layout.image or max(self.recipe.settings.hidden) >= _WIDE
        return min(self.recipe.run.threads or usable_cores(), _MOST_LEARNER_THREADS) if heavy else 1

    def restore(self, state: State, history: History) -> None:
        self.history = history
        if not (episodes_go_on := self.stream.restore(section("stream", state))):
            self.stream.reset(derive_seed(self.recipe.run.seed, Stream.TRAINING, history.steps))
        self.agent.restore(section("agent", state), episodes_go_on)

    def save(self, folder: RunFolder) -> None:
        """The checkpoint goes first: the other files can be made again from it."""
        brain, history = self.agent.brain, self.history
        if not all(np.isfinite(array).all() for array in brain.state().values()):
            raise RobotrlError("The policy's weights became NaN or infinite. Lower learning_rate.")
        state = prefixed("agent", self.agent.state(final=history.progress >= 1))
        folder.write_checkpoint(state | prefixed("stream", self.stream.state()), history)
        folder.write_policy(brain, history)

    def keep_snapshot(self, folder: RunFolder) -> None:
        history = self.history
        if history.snapshot_is_due(self.recipe.run.snapshots):
            folder.write_snapshot(len(history.snapshots), self.agent.brain)
            history.snapshots.append((history.steps, history.seconds))

    def run(self, folder: RunFolder, callback: Callback | None, quiet: bool) -> None:
        """Train until the budget is used, the callback says so, or a signal comes."""
        history, title = self.history, f"{self.recipe.source.name} {self.recipe.algo}"
        with (
            _deferred_signals() as signals,
            progress(title, quiet) as show,
            self._logging(folder.path) as log,
        ):
            saved = time.monotonic()
            began, stop = saved - history.seconds, False
            while history.progress < 1 and not (stop or signals):
                figures = self.agent.iterate(history.progress)
                history.note(self.stream, time.monotonic() - began)
                self.keep_snapshot(folder)
                if history.row_is_due():
                    row = history.add_row(figures)
                    show(history.progress, _describe(row))
                    log(row)
                    stop = bool(callback and callback(dict(row)))
                if time.monotonic() - saved >= self.recipe.run.checkpoint_seconds:
                    self.save(folder)
                    saved = time.monotonic()
            self.save(folder)
            if signals:
                say(f"Saved. Go on with: robotrl resume '{folder.path}'", quiet)

    @contextmanager
    def _logging(self, path: Path) -> Iterator[Callable[[Metrics], None]]:
        if not self._tensorboard:
            yield lambda row: None
            return
        # What a killed run logged after its last checkpoint is dropped.
        with self._tensorboard.SummaryWriter(
            path / "tensorboard", purge_step=self.history.steps + 1
        ) as writer:

            def log(row: Metrics) -> None:
                for name, value in row.items():
                    if value is not None and name != "steps":
                        writer.add_scalar(name, value, row["steps"])

            yield log


def _describe(row: Metrics) -> str:
    parts = [f"{row['steps']:,} steps"]
    if row["mean_return"] is not None:
        parts.append(f"return {row['mean_return']:,.1f}")
    parts += [
        f"{name} {row[f'{name}_rate']:.0%}"
        for name in ("success", "failure")
        if row[f"{name}_rate"] is not None
    ]
    return "  ".join(parts + [f"{row['diverged']:,} diverged"] * bool(row["diverged"]))


@contextmanager
def _deferred_signals() -> Iterator[list[int]]:
    """Ctrl-C and SIGTERM wait for the block to end, so it can save. A second one does not wait."""
    received: list[int] = []
    handlers: dict[int, Any] = {}

    def restore() -> None:
        for number, handler in handlers.items():
            signal.signal(number, handler)

    def note(number: int, _: Any) -> None:
        received.append(number)
        restore()

    if threading.current_thread() is threading.main_thread():
        for number in signal.SIGINT, signal.SIGTERM:
            if signal.getsignal(number) not in (signal.SIG_IGN, None):
                handlers[number] = signal.signal(number, note)
    try:
        yield received
    finally:
        restore()
    if received:
        signal.raise_signal(received[0])
