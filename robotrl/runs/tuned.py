"""A task's `defaults`: the training settings that suit it, for all algorithms or for one."""

from collections.abc import Collection, Mapping
from typing import Any

from robotrl.catalog import ALGORITHMS, agent_class, tuned_defaults
from robotrl.core.errors import RobotrlError, unknown
from robotrl.runs.algorithm import Algorithm
from robotrl.sources.source import TaskSource

ALL = "all"


def tuned_tables(
    source: TaskSource, algorithm: Algorithm, of_run: Collection[str]
) -> list[dict[str, Any]]:
    """The tables that apply to this algorithm, the weakest first. `of_run` names the run's."""
    tables = _checked(source) if source.task_class else {}
    agent, applied = algorithm.agent, []
    known = [*of_run, *agent.Settings.names()]
    for key in filter(None, [ALL, algorithm.built_in, _key_of(algorithm.name)]):
        table = agent.translate(tables.get(key, {}))
        for name in table.keys() - known:
            # A built-in task's are tested, and looking through every algorithm imports SB3.
            if key != ALL or not (source.id or _any_algorithm_has(name)):
                raise unknown(f"setting in {source.name}.defaults[{key!r}]:", name, known)
        applied.append({name: value for name, value in table.items() if name in known})
    return applied


def _checked(source: TaskSource) -> dict[str, Mapping[str, Any]]:
    assert source.task_class
    defaults, tables = tuned_defaults(source.task_class), dict[str, Mapping[str, Any]]()
    if not isinstance(defaults, Mapping) or not all(
        isinstance(table, Mapping) for table in defaults.values()
    ):
        raise RobotrlError(
            f"{source.name}.defaults holds a table of settings for each algorithm, or for all, "
            f'as in {{"all": {{"gamma": 0.95}}}}. It is {defaults!r}.'
        )
    for typed, table in defaults.items():
        key = _key_of(typed) if ":" in str(typed) else str(typed).strip().lower()
        if not key.startswith(":") and key not in (ALL, *ALGORITHMS):
            error = unknown(f"algorithm in {source.name}.defaults:", str(typed), [ALL, *ALGORITHMS])
            raise RobotrlError(f"{error} Name any other as FILE.py:Class or package:Class.")
        tables[key] = {**tables.get(key, {}), **table}
    return tables


def _key_of(reference: str) -> str:
    """A user's algorithm is known by its class, wherever its file is."""
    return ":" + reference.rpartition(":")[2].strip()


def _any_algorithm_has(name: str) -> bool:
    return any(name in agent_class(algo).Settings.names() for algo in ALGORITHMS)
