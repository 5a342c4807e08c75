"""Train MuJoCo controllers in seconds, film them, and compare with Stable-Baselines3."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from robotrl.catalog import register_with_gymnasium
from robotrl.errors import RobotrlError

if TYPE_CHECKING:
    from robotrl.baselines.convert import from_sb3
    from robotrl.baselines.vec_env import make_sb3_env
    from robotrl.policy.policy import Policy
    from robotrl.review.evaluation import evaluate
    from robotrl.review.video import record
    from robotrl.runs.run import Run, load, record_runs
    from robotrl.runs.training import resume, train
    from robotrl.settings import Range
    from robotrl.sim.task import Task
    from robotrl.sources.check import check
    from robotrl.studies.compare import compare
    from robotrl.studies.reporting import report
    from robotrl.studies.tune import tune

__version__ = "0.1.1"
__all__ = [
    "Policy",
    "Range",
    "RobotrlError",
    "Run",
    "Task",
    "check",
    "compare",
    "evaluate",
    "from_sb3",
    "load",
    "make_sb3_env",
    "record",
    "record_runs",
    "report",
    "resume",
    "train",
    "tune",
]

# Loaded on first use: torch and MuJoCo take over a second to import.
_HOMES = {
    "Policy": "policy.policy",
    "Range": "settings",
    "Run": "runs.run",
    "Task": "sim.task",
    "check": "sources.check",
    "compare": "studies.compare",
    "evaluate": "review.evaluation",
    "from_sb3": "baselines.convert",
    "load": "runs.run",
    "make_sb3_env": "baselines.vec_env",
    "record": "review.video",
    "record_runs": "runs.run",
    "report": "studies.reporting",
    "resume": "runs.training",
    "train": "runs.training",
    "tune": "studies.tune",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'robotrl' has no attribute {name!r}")
    return getattr(import_module(f"robotrl.{_HOMES[name]}"), name)


register_with_gymnasium()
