"""The error that a user can fix, and the wording that its messages share."""

import difflib
from collections.abc import Iterable
from importlib import import_module
from pathlib import Path
from types import ModuleType


class RobotrlError(ValueError):
    """Bad input or a missing piece. The message names the cause and the fix."""


def unknown(kind: str, name: str, valid: Iterable[str]) -> RobotrlError:
    """The error for a name that does not exist, with the nearest one that does."""
    by_lower = {option.lower(): option for option in valid}
    nearest = difflib.get_close_matches(name.lower(), by_lower, n=1, cutoff=0)
    hint = f" Did you mean {by_lower[nearest[0]]!r}?" if nearest else ""
    return RobotrlError(f"Unknown {kind} {name!r}.{hint}")


def existing(path: str | Path, kind: str) -> Path:
    """The path with `~` expanded. If it is missing, the error names its nearest neighbour."""
    path = Path(path).expanduser()
    if path.exists():
        return path
    folder = next(parent for parent in path.parents if parent.is_dir())
    wanted, *rest = path.relative_to(folder).parts
    nearest = difflib.get_close_matches(wanted, [entry.name for entry in folder.iterdir()], n=1)
    hint = f" Did you mean '{folder.joinpath(nearest[0], *rest)}'?" if nearest else ""
    raise RobotrlError(f"No {kind} at '{path}'.{hint}")


def import_extra(module: str, extra: str) -> ModuleType:
    """Import a module that comes with one of robotrl's extras."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise RobotrlError(
            f'This needs {error.name}. In robotrl\'s folder, run: pip install ".[{extra}]"'
        ) from error
