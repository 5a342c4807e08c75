"""The commands that repeat what a report shows. They name files without their folders."""

import inspect
import json
import shlex
from collections.abc import Mapping
from pathlib import Path

import tomli_w
from pydantic import JsonValue
from pydantic_core import to_jsonable_python

from robotrl.core.errors import is_installed
from robotrl.reports.page import Repeat
from robotrl.sources.record import TaskRecord
from robotrl.sources.source import PLAIN, TaskSource
from robotrl.studies.record import StudyRecord, Values

_OPTIONS = {"algos", "seeds", "steps", "seconds", "episodes", "threads", "baseline", "target"}


def as_typed(value: object) -> JsonValue:
    """Plain data, in which a class or a function is named as on the command line."""
    if isinstance(value, Mapping):
        return {str(name): as_typed(each) for name, each in value.items()}
    if isinstance(value, str | Path) and (".py:" in str(value) or Path(value).is_absolute()):
        return Path(value).name
    if callable(value):
        file = getattr(inspect.getmodule(value), "__file__", None)
        module, name = value.__module__, getattr(value, "__name__", "NAME")
        if file and not is_installed(Path(file)):
            return f"{Path(file).name}:{name}"
        return f"{'FILE.py' if module == '__main__' else module}:{name}"
    return to_jsonable_python(value, fallback=str)


def task_reference(record: TaskRecord) -> str:
    """How to name a stored task."""
    if record.id:
        return record.id if ":" in record.id.removeprefix(PLAIN) else record.name
    if record.code and ":" in record.code:  # an installed one, or a file of format 1
        return Path(record.code).name
    return f"{record.file or 'FILE.py'}:{record.name}"


def changed_settings(source: TaskSource) -> Values:
    """The task's settings that are not its defaults."""
    usual = {}
    if source.task_class:
        kind = source.task_class.Settings
        required = {name for name, field in kind.model_fields.items() if field.is_required()}
        defaults = kind(**{name: source.settings[name] for name in required})
        usual = defaults.model_dump(mode="json", exclude=required)
    return {name: as_typed(value) for name, value in differing(source.settings, usual).items()}


def differing(values: Mapping[str, JsonValue], others: Mapping[str, JsonValue]) -> Values:
    return {name: v for name, v in values.items() if name not in others or others[name] != v}


def repeat_study(record: StudyRecord, task_name: str) -> Repeat:
    task, variants, algos = record.tasks[task_name], {}, []
    for label, entry in task.entries.items():
        if entry.typed.keys() == {"algo"} and label == entry.algo and not entry.training_task:
            algos.append(entry.typed["algo"])
        else:
            variants[label] = entry.typed | (
                {"task": entry.training_task} if entry.training_task else {}
            )
    seeds = sorted({seed for entry in task.entries.values() for seed in entry.seeds})
    plan = {
        "algos": algos,
        "seeds": len(seeds) if seeds[-1] < len(seeds) else seeds,
        **task.budget.model_dump(),
        **record.rules.model_dump(exclude_defaults=True),
        "baseline": record.baseline if record.baseline in task.entries else None,
        "target": task.target,
        "variants": variants,
    }
    plan = {key: value for key, value in plan.items() if value not in (None, [], {})}
    if plan.keys() <= _OPTIONS and isinstance(plan["seeds"], int):
        words = ["robotrl", "compare", task.typed_name, "--algos", *plan.pop("algos")]
        words += [f"--{key}={value}" for key, value in plan.items()]
        return Repeat([shlex.join([*words, *set_options(task.typed_settings), "--out=runs/again"])])
    plan = (
        {"tasks": [task.typed_name]}
        | plan
        | ({"task": task.typed_settings} if task.typed_settings else {})
    )
    return Repeat(["robotrl compare study.toml --out=runs/again"], tomli_w.dumps(toml_ready(plan)))


def toml_ready(values: Mapping[str, object]) -> dict[str, object]:
    """TOML has no null, so settings take "none" for it."""
    return {
        name: toml_ready(value) if isinstance(value, dict) else "none" if value is None else value
        for name, value in values.items()
    }


def set_options(values: Mapping[str, JsonValue]) -> list[str]:
    return [f"--set={name}={_inline(value)}" for name, value in toml_ready(values).items()]


def _inline(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ",".join(f"{json.dumps(key)}={_inline(v)}" for key, v in value.items()) + "}"
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False)
