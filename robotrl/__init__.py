"""Train MuJoCo controllers in seconds, film them, and compare with Stable-Baselines3."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from robotrl.catalog import register_with_gymnasium
from robotrl.core.errors import RobotrlError

if TYPE_CHECKING:
    from robotrl.agents.agent import Agent
    from robotrl.audit.tasks import check
    from robotrl.baselines.convert import from_sb3
    from robotrl.baselines.loading import load_sb3
    from robotrl.baselines.vec_env import make_sb3_env
    from robotrl.core.settings import Range
    from robotrl.policy.policy import Policy
    from robotrl.robots.picking import Picking
    from robotrl.robots.walking import Walking
    from robotrl.runs.launch import resume, train
    from robotrl.runs.run import Run, load, record_runs
    from robotrl.scoring.evaluation import evaluate
    from robotrl.scoring.sweep import sweep
    from robotrl.sim.controls import ControlMap
    from robotrl.sim.curriculum import Levels, Ramp
    from robotrl.sim.servos import Servos
    from robotrl.sim.task import Marker, Task, View
    from robotrl.sources.gymnasium_views import make_env, make_vec_env
    from robotrl.studies.compare import compare
    from robotrl.studies.reporting import report
    from robotrl.studies.study import load_study
    from robotrl.studies.tune import tune
    from robotrl.video.filming import record

__version__ = "0.2.0"
__all__ = [
    "Agent",
    "ControlMap",
    "Levels",
    "Marker",
    "Picking",
    "Policy",
    "Ramp",
    "Range",
    "RobotrlError",
    "Run",
    "Servos",
    "Task",
    "View",
    "Walking",
    "check",
    "compare",
    "evaluate",
    "from_sb3",
    "load",
    "load_sb3",
    "load_study",
    "make_env",
    "make_sb3_env",
    "make_vec_env",
    "record",
    "record_runs",
    "report",
    "resume",
    "sweep",
    "train",
    "tune",
]

# Loaded on first use: torch and MuJoCo take over a second to import.
_HOMES = {
    "Agent": "agents.agent",
    "ControlMap": "sim.controls",
    "Levels": "sim.curriculum",
    "Marker": "sim.task",
    "Picking": "robots.picking",
    "Policy": "policy.policy",
    "Ramp": "sim.curriculum",
    "Range": "core.settings",
    "Run": "runs.run",
    "Servos": "sim.servos",
    "Task": "sim.task",
    "View": "sim.task",
    "Walking": "robots.walking",
    "check": "audit.tasks",
    "compare": "studies.compare",
    "evaluate": "scoring.evaluation",
    "from_sb3": "baselines.convert",
    "load": "runs.run",
    "load_sb3": "baselines.loading",
    "load_study": "studies.study",
    "make_env": "sources.gymnasium_views",
    "make_sb3_env": "baselines.vec_env",
    "make_vec_env": "sources.gymnasium_views",
    "record": "video.filming",
    "record_runs": "runs.run",
    "report": "studies.reporting",
    "resume": "runs.launch",
    "sweep": "scoring.sweep",
    "train": "runs.launch",
    "tune": "studies.tune",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'robotrl' has no attribute {name!r}")
    return getattr(import_module(f"robotrl.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})


register_with_gymnasium()
