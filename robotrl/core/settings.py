"""Validated, frozen settings, and the TOML files that hold them."""

import re
import tomllib
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
import pydantic

from robotrl.core.errors import RobotrlError, existing, unknown


class Settings(pydantic.BaseModel):
    """A group of settings. Unknown names are refused."""

    model_config = pydantic.ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        validate_default=True,
        str_strip_whitespace=True,
    )

    @classmethod
    def names(cls) -> Collection[str]:
        """The settings that it takes."""
        return cls.model_fields.keys()

    @classmethod
    def parse(cls, values: Mapping[str, Any], owner: str) -> Self:
        """Validate `values`, and explain the first mistake in one line."""
        names = cls.names()
        for name in values:
            if name not in names:
                raise unknown(f"{owner} setting", name, names)
        unset = [name for name, field in cls.model_fields.items() if field.default is None]
        values = {**values, **{name: None for name in unset if _says_none(values.get(name))}}
        try:
            return cls(**values)
        except pydantic.ValidationError as error:
            first = error.errors()[0]
            name = str(first["loc"][0]) if first["loc"] else ""
            if _says_none(values.get(name)):
                return cls.parse({**values, name: None}, owner)
            reason = first["msg"].removeprefix("Value error, ")
            which = f" {name}={first['input']!r}" if name else "s"
            raise RobotrlError(f"Bad {owner} setting{which}: {reason}.") from None


def _says_none(value: object) -> bool:
    """TOML has no other way to say it."""
    return isinstance(value, str) and value.strip().lower() == "none"


def as_sequence(value: object) -> Any:
    """Lets `64` and `"64,64"` stand for lists, as people type them."""
    if isinstance(value, str):
        return items.split(",") if (items := value.strip("()[] ")) else ()
    return (value,) if np.isscalar(value) else value


def _as_pair(value: object) -> object:
    values = as_sequence(value)
    return 2 * tuple(values) if np.shape(values) == (1,) else values


def _ordered(pair: tuple[float, float]) -> tuple[float, float]:
    if pair[0] > pair[1]:
        raise ValueError("the low end must come first")
    return pair


Range = Annotated[
    tuple[float, float],
    pydantic.BeforeValidator(_as_pair),
    pydantic.AfterValidator(_ordered),
]
"""A setting that is drawn from `(low, high)`. One number fixes it."""


def read_toml(path: str | Path) -> dict[str, Any]:
    path = existing(path, "TOML file")
    try:
        values = tomllib.loads(text := path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError:
        raise RobotrlError(f"'{path}' is not UTF-8 text. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        # The line's repr shows what cannot be seen, such as a no-break space.
        place = re.search(r"at line (\d+)", str(error))
        line = " in " + repr(text.split("\n")[int(place[1]) - 1][:80]) if place else ""
        raise RobotrlError(f"'{path}' is not valid TOML: {error}{line}.") from None
    if not values:
        raise RobotrlError(f"'{path}' holds no settings.")
    return values
