"""Options that several commands share, and how their text becomes values."""

import inspect
import re
import tomllib
from collections.abc import Sequence
from typing import Annotated, Any, Literal

from cyclopts import Parameter, Token

from robotrl.core.errors import RobotrlError


def _count(_: Any, tokens: Sequence[Token]) -> int:
    number = float(tokens[0].value)
    if not number.is_integer():
        raise ValueError("It must be a whole number.")
    return int(number)


Steps = Annotated[
    int | None, Parameter(converter=_count, help="A budget of env steps, such as 200000 or 2e5.")
]
Seconds = Annotated[float | None, Parameter(help="A budget of training time, in place of steps.")]
Start = Annotated[int, Parameter(help="Chooses the starts. Training never saw any of them.")]
Trust = Annotated[
    bool, Parameter(negative=(), help="Run the code in someone else's run, or in an SB3 model.")
]
OtherTask = Annotated[
    str | None, Parameter(help="A task in place of the run's own, or an SB3 model's.")
]
Snapshot = Annotated[
    str | None,
    Parameter(help="An earlier policy of the run: a number, where 0 is untrained, or best."),
]
Episode = Annotated[
    int | None, Parameter(help="This episode of `eval` with the same seed. By default, 0.")
]
Json = Annotated[bool, Parameter(name="--json", negative=(), help="Print JSON.")]
VecNormalize = Annotated[
    str | None, Parameter(help="An SB3 model's VecNormalize file, or none for raw observations.")
]
Quiet = Annotated[bool, Parameter(negative=(), help="Show no progress.")]
Videos = Annotated[bool, Parameter(help="Film clips for the report.")]
Workers = Annotated[int | None, Parameter(help="Runs at a time. By default, one for each core.")]
Sampled = Annotated[
    bool, Parameter(negative=(), help="Sample actions, and do not take the most likely.")
]
Looking = Annotated[
    bool, Parameter(negative=(), help="Plan each step with the simulator and the learned value.")
]
TaskChanges = Annotated[
    list[str], Parameter(name="--set", help="NAME=VALUE: a setting of the task. Repeatable.")
]
Changes = Annotated[list[str], Parameter(name="--set", help="NAME=VALUE: any setting. Repeatable.")]


def settings_from(pairs: Sequence[str]) -> dict[str, Any]:
    settings = {}
    for pair in pairs:
        name, equals, text = (part.strip() for part in pair.partition("="))
        if not equals:
            raise RobotrlError(f"--set takes NAME=VALUE, not {pair!r}.")
        settings[name] = _value(text)
    return settings


def task_settings_from(pairs: Sequence[str]) -> dict[str, Any]:
    return {name.removeprefix("task."): value for name, value in settings_from(pairs).items()}


def values_from(overs: Sequence[str]) -> dict[str, list[Any]]:
    """What `--over NAME=A,B,C` names. A value may be a list, such as [0.5,1.5]."""
    values = {}
    for over in overs:
        name, _, text = (part.strip() for part in over.partition("="))
        items = _items(text)
        if not (name and items):
            raise RobotrlError(f"--over takes NAME=A,B,C, not {over!r}.")
        if (name := name.removeprefix("task.")) in values:
            raise RobotrlError(f"--over names {name!r} twice.")
        if len(items) == 1 and text.startswith("["):  # the whole list is in brackets
            items = _items(text[1:-1])
        values[name] = [_value(item) for item in items]
    return values


def camera_from(text: str | None) -> str | dict[str, Any] | None:
    if text is None or "=" not in text:
        return text
    if not all("=" in item for item in _items(text)):
        raise RobotrlError(f"--camera takes a name, or azimuth=90,lookat=[0,0,1], not {text!r}.")
    return settings_from(_items(text))


def snapshot_from(text: str) -> int | Literal["best"]:
    if text.strip().lower() == "best":
        return "best"
    try:
        return int(text)
    except ValueError:
        raise RobotrlError(f"--snapshot takes a number or best, not {text!r}.") from None


def _items(text: str) -> list[str]:
    """Split at the commas that are outside brackets."""
    return [item.strip() for item in re.split(r",(?![^\[(]*[\])])", text) if item.strip()]


def _value(text: str) -> Any:
    """None, a TOML value, or else the text itself."""
    if text.lower() == "none":
        return None
    text = text.lower() if text in ("True", "False") else text
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        return float(text) if re.fullmatch(r"-?\.\d+", text) else text


def size_from(text: str | None) -> tuple[int, int] | None:
    if text is None:
        return None
    if not (match := re.fullmatch(r"\s*(\d+)\s*[xX×]\s*(\d+)\s*", text)):
        raise RobotrlError(f"--size takes WIDTHxHEIGHT, such as 640x480, not {text!r}.")
    return int(match[1]), int(match[2])


def refuse_options(settings: dict[str, Any], function: Any) -> None:
    """`--set out=x` would reach `function` twice."""
    for name in settings.keys() & inspect.signature(function).parameters.keys() - {"algo"}:
        raise RobotrlError(f"{name!r} is not a setting. See --help for its own option.")
