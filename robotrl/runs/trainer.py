"""The one training loop."""

import signal
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch

from robotrl.core.errors import RobotrlError, import_extra
from robotrl.core.limits import usable_cores
from robotrl.core.progress import progress, say
from robotrl.core.seeds import Purpose, derive_seed
from robotrl.core.state import State, prefixed, section
from robotrl.experience.stream import EnvStream
from robotrl.runs.config import RunConfig
from robotrl.runs.folder import RunFolder
from robotrl.runs.metrics import History, Metrics
from robotrl.scoring.budget_check import check_budget, no_failures_reported
from robotrl.sim.task import Task
from robotrl.sources.workers import training_env

Callback = Callable[[Metrics], bool | None]
"""Sees each row of metrics. If it returns True, the run stops, and can be resumed."""

_MOST_LEARNER_THREADS = 8
_MOST_IDLE_ROUNDS = 1000
_SILENT_EPISODES = 20  # an env that has not reported on failure by then never will
_WIDE = 512  # narrower layers run faster on one thread than on several


class Trainer:
    def __init__(self, config: RunConfig, resources: ExitStack) -> None:
        """`resources` closes the env, and gives torch its threads back."""
        self.config, self.history = config, History(config.budget)
        self._failure_budget = getattr(config.settings, "failure_budget", None)  # of any agent
        task = config.source.task_class
        if self._failure_budget and task and task.failed is Task.failed:
            raise no_failures_reported(config.source)
        self._cores = config.run.threads or usable_cores()
        env = training_env(config.source, config.settings.num_envs, self._cores)
        self.stream = EnvStream(resources.enter_context(closing(env)))
        self.stream.reset(derive_seed(config.run.seed, Purpose.TRAINING))
        self.learner_threads = config.run.learner_threads or self._fitting_threads()
        resources.callback(torch.set_num_threads, torch.get_num_threads())
        torch.set_num_threads(self.learner_threads)
        with self._seeded_torch():
            self.agent = config.algorithm.agent(self.stream, config.settings, config.run.seed)
        self._check_agent()
        self.agent.has_spare_core = self._cores > self.learner_threads
        self._tensorboard = config.run.tensorboard and import_extra(
            "torch.utils.tensorboard", "tensorboard"
        )

    @contextmanager
    def _seeded_torch(self) -> Iterator[None]:
        """A user's agent may draw from torch's global generator. The run repeats all the same."""
        generator = torch.default_generator
        saved = generator.get_state()
        generator.manual_seed(derive_seed(self.config.run.seed, Purpose.AGENT, self.stream.steps))
        try:
            yield
        finally:
            generator.set_state(saved)

    def _check_agent(self) -> None:
        if not hasattr(self.agent, "stream"):
            raise RobotrlError(
                f"{self.config.algo}.__init__ must call super().__init__(stream, settings, seed)."
            )
        self.agent.to_policy()

    def _fitting_threads(self) -> int:
        hidden = getattr(self.config.settings, "hidden", None) or (0,)
        heavy = self.stream.layout.image or max(hidden) >= _WIDE
        return min(self._cores, _MOST_LEARNER_THREADS) if heavy else 1

    def restore(self, state: State, history: History) -> None:
        self.history = history
        if not (episodes_go_on := self.stream.restore(section("stream", state))):
            self.stream.reset(derive_seed(self.config.run.seed, Purpose.TRAINING, history.steps))
        self.agent.restore(section("agent", state), episodes_go_on)

    def save(self, folder: RunFolder) -> None:
        """The checkpoint goes first: the other files can be made again from it."""
        policy, history = self.agent.to_policy(), self.history
        if not all(np.isfinite(array).all() for array in policy.network.state().values()):
            raise RobotrlError("The policy's weights became NaN or infinite. Lower learning_rate.")
        state = prefixed("agent", self.agent.state(final=history.progress >= 1))
        folder.write_checkpoint(state | prefixed("stream", self.stream.state()), history)
        folder.write_policy(policy, history)

    def keep_snapshot(self, folder: RunFolder) -> None:
        history = self.history
        if history.snapshot_is_due(self.config.run.snapshots):
            folder.write_snapshot(len(history.snapshots), self.agent.to_policy())
            history.snapshots.append((history.steps, history.seconds))

    def run(self, folder: RunFolder, callback: Callback | None, quiet: bool) -> None:
        """Train until the budget is used, the callback says so, or a signal comes."""
        history, title = self.history, f"{self.config.source.name} {self.config.algo}"
        with (
            _deferred_signals() as signals,
            progress(title, quiet) as show,
            self._logging(folder.path) as log,
        ):
            saved = time.monotonic()
            began, stop = saved - history.seconds, False
            while history.progress < 1 and not (stop or signals):
                figures = self._round()
                history.note(self.stream, time.monotonic() - began)
                is_silent = history.episodes > _SILENT_EPISODES and not history.has_failure
                if self._failure_budget and is_silent:
                    raise no_failures_reported(self.config.source)
                self.keep_snapshot(folder)
                if history.row_is_due():
                    row = history.add_row(figures)
                    show(history.progress, _describe(row))
                    log(row)
                    stop = bool(callback and callback(dict(row)))
                if time.monotonic() - saved >= self.config.run.checkpoint_seconds:
                    self.save(folder)
                    saved = time.monotonic()
            self.save(folder)
            if signals:
                say(f"Saved. Go on with: robotrl resume '{folder.path}'", quiet)
        if history.progress >= 1:
            self._check_failure_budget(folder, quiet)

    def _check_failure_budget(self, folder: RunFolder, quiet: bool) -> None:
        config, history = self.config, self.history
        if budget := self._failure_budget:
            if not history.budget_check:
                say("Checking the failure budget…", quiet)
                history.budget_check = check_budget(
                    self.agent.to_policy(), config.source, budget, config.run.seed, self._cores
                )
                self.save(folder)
            say(str(history.budget_check), quiet)

    def _round(self) -> Mapping[str, float]:
        self.stream.set_progress(self.history.progress)
        with self._seeded_torch():
            for _ in range(_MOST_IDLE_ROUNDS):
                figures = self.agent.iterate(self.history.progress)
                if self.stream.steps > self.history.steps:
                    return figures or {}
        raise RobotrlError(f"{self.config.algo}.iterate never steps the env, so it would not end.")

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

    def note(number: int, _: object) -> None:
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
