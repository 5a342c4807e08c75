"""What a task is and what failure means there, in its author's words."""

import inspect
from typing import Self

import pydantic
from gymnasium.envs.registration import EnvSpec

from robotrl.catalog import TASKS
from robotrl.sim.task import Task
from robotrl.sources.source import TaskSource


class TaskDescription(pydantic.BaseModel):
    """A study stores this, so that its report needs to run none of the task's code."""

    summary: str = ""
    can_fail: bool = True
    failure_label: str = "failed"
    failure: str = ""

    @classmethod
    def of(cls, source: TaskSource) -> Self:
        task = source.task_class
        if isinstance(source.maker, EnvSpec):
            return cls(summary=f"The env that Gymnasium knows as {source.maker.id}.")
        if task is None:
            return cls(summary=_opening(source.maker.__doc__))
        own = task.__mro__[: task.__mro__.index(Task)]
        docstring = next((each.__doc__ for each in own if each.__doc__), None)
        failed = next((vars(each)["failed"] for each in own if "failed" in vars(each)), None)
        return cls(
            summary=_opening(TASKS[source.id].summary if source.id in TASKS else docstring),
            can_fail=failed is not None,
            failure_label=task.failure_label,
            failure=_opening(failed and failed.__doc__),
        )


def _opening(docstring: str | None) -> str:
    """The first paragraph that is no heading, as a sentence."""
    lines = [line for line in inspect.cleandoc(docstring or "").split("\n") if line[:1] != "#"]
    text = " ".join("\n".join(lines).strip().split("\n\n")[0].split())
    return text and text[0].upper() + text[1:] + ("" if text[-1] in ".!?" else ".")
