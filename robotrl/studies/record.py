"""What a study was asked to run: the content of `study.json`."""

from collections.abc import Mapping
from pathlib import Path

import pydantic
from pydantic import JsonValue

from robotrl.core.errors import RobotrlError
from robotrl.reports.description import TaskDescription
from robotrl.runs.config import Budget
from robotrl.sources.record import TaskRecord
from robotrl.studies.scoring import Rules

Values = dict[str, JsonValue]


class PlannedEntry(pydantic.BaseModel):
    algo: str
    settings: Values
    seeds: list[int] = []
    code_sha256: str | None = None  # of a user's own algorithm or network
    training_task: Values = {}  # the task's settings that are other ones in training
    typed: Values = {}  # the algorithm and its settings as the user gave them, to repeat it

    def identity(self) -> Values:
        """All the settings that its runs share."""
        of_task = {f"task.{name}": value for name, value in self.training_task.items()}
        return {"algo": self.algo} | self.settings | of_task


class PlannedTask(pydantic.BaseModel):
    task: TaskRecord
    budget: Budget
    target: float | None = None
    entries: dict[str, PlannedEntry] = {}
    description: TaskDescription = TaskDescription()
    typed_name: str = ""  # as the user gave them, to repeat it
    typed_settings: Values = {}


class StudyRecord(pydantic.BaseModel):
    rules: Rules
    baseline: str | None = None
    tasks: dict[str, PlannedTask] = {}

    def extend(self, more: "StudyRecord", path: Path) -> None:
        """Add tasks, entries and seeds. Runs that differ in more than their seed never merge."""

        def require_same(what: str, old: Mapping[str, object], new: Mapping[str, object]) -> None:
            for name in {**old, **new}:
                if old.get(name) != new.get(name):
                    raise RobotrlError(
                        f"'{path}' was run with other {what}: {name} was {old.get(name)!r}, and "
                        f"is now {new.get(name)!r}. Choose another folder, or give the old value."
                    )

        def refuse_changed(what: str) -> None:
            raise RobotrlError(f"{what} has changed since '{path}' began. Choose another folder.")

        require_same("rules", dict(self.rules), dict(more.rules))
        for name, asked in more.tasks.items():
            task = self.tasks.setdefault(name, asked)
            require_same("budget", dict(task.budget), dict(asked.budget))
            # A setting that the task has gained since then has its default.
            usual = {k: v for k, v in asked.task.settings.items() if k not in asked.typed_settings}
            require_same(f"settings of {name}", usual | task.task.settings, asked.task.settings)
            if not task.task.behaves_as(asked.task):
                refuse_changed(f"The task {name}")
            task.description, task.typed_name = asked.description, asked.typed_name
            task.typed_settings = asked.typed_settings
            for label, new in asked.entries.items():
                old = task.entries.setdefault(label, new)
                require_same(f"settings of {label}", old.identity(), new.identity())
                if old.code_sha256 != new.code_sha256:
                    refuse_changed(f"The code of {label}")
                old.seeds, old.typed = sorted({*old.seeds, *new.seeds}), new.typed
