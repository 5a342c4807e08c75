"""The error that a user can fix, and the wording that its messages share."""

import difflib
import sysconfig
import traceback
from collections.abc import Iterable
from importlib import import_module
from pathlib import Path
from types import ModuleType

_MOST_LISTED = 40  # valid names, where none is near


class RobotrlError(ValueError):
    """Bad input or a missing piece. The message names the cause and the fix."""


def unknown(kind: str, name: str, valid: Iterable[str]) -> RobotrlError:
    """The error for a name that does not exist, with the nearest one that does."""
    by_lower = {option.lower(): option for option in valid}
    cutoff = 0.55 if len(by_lower) <= _MOST_LISTED else 0
    nearest = difflib.get_close_matches(name.lower(), by_lower, n=1, cutoff=cutoff)
    listed = f" There are: {', '.join(by_lower.values())}." if by_lower else ""
    hint = f" Did you mean {by_lower[nearest[0]]!r}?" if nearest else listed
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


def is_installed(path: Path) -> bool:
    """Whether a file belongs to Python, an installed package or robotrl, and so not to the user."""
    package = Path(__file__).parent.parent
    homes = (
        package,
        (package / "envs").resolve(),
        sysconfig.get_path("stdlib"),
        sysconfig.get_path("scripts"),
    )
    in_packages = not {"site-packages", "dist-packages"}.isdisjoint(path.parts)
    return in_packages or any(path.is_relative_to(home) for home in homes)


def explain(error: BaseException) -> str | None:
    """One line for an error that the user can fix, with its place if that is in their code.

    None for any other error: that is a fault of robotrl's, and needs its traceback.
    """
    if isinstance(error, SyntaxError):
        return f"{error.filename}, line {error.lineno}: {error.msg}."
    frames = traceback.extract_tb(error.__traceback__)
    theirs = [
        f for f in frames if Path(f.filename).is_file() and not is_installed(Path(f.filename))
    ]
    text = str(error) if isinstance(error, RobotrlError) else f"{type(error).__name__}: {error}"
    if theirs:
        return f"{theirs[-1].filename}, line {theirs[-1].lineno}, in {theirs[-1].name}: {text}"
    if isinstance(error, OSError) and error.strerror:
        return f"{error.strerror}: '{error.filename}'." if error.filename else f"{error.strerror}."
    return text if isinstance(error, RobotrlError) else None
