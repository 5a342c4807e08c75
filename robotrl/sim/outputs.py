"""Holds a task's methods to the shapes that they must give."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from robotrl.core.errors import RobotrlError
from robotrl.sim.task import Task


def check_outputs(task: Task, rows: int) -> dict[str, int]:
    """Refuse outputs of the wrong shape or type. Returns the size of each observation part."""

    def refuse(method: str, what: str, value: Any, wanted: str) -> RobotrlError:
        found = type(value).__name__
        if isinstance(value, np.ndarray):
            found = f"{value.dtype} of shape {value.shape}"
        return RobotrlError(
            f"{type(task).__name__}.{method}() gave {what}{found}, but with {rows} envs it must "
            f"be {wanted}."
        )

    observed = task.observe()
    parts = observed if isinstance(observed, Mapping) else {"observation": observed}
    for name, part in parts.items():
        fewest_axes = 1 if parts is observed else 2
        if not isinstance(part, np.ndarray) or part.ndim < fewest_axes or len(part) != rows:
            raise refuse("observe", f"{name!r} as ", part, f"an array of shape ({rows}, ...)")
    if not isinstance(terms := task.reward(), Mapping) or not terms:
        raise refuse("reward", "", terms, 'a dict of named terms, such as {"speed": ...}')
    for name, term in terms.items():
        if term is None or np.shape(term) not in ((), (rows,)):
            raise refuse("reward", f"{name!r} as ", term, f"a number or of shape ({rows},)")
    for method in "failed", "succeeded", "ended":
        mask = getattr(task, method)()
        if mask is not None and (np.shape(mask) != (rows,) or np.asarray(mask).dtype != bool):
            raise refuse(method, "", mask, f"bool of shape ({rows},)")
    return {name: part[0].size for name, part in parts.items()}
