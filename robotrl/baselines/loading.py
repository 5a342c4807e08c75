"""Opens a model that SB3 saved, with the statistics that it normalised observations by."""

import inspect
import json
import pickle
import re
import zipfile
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType

import stable_baselines3
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.save_util import json_to_data
from stable_baselines3.common.vec_env import VecNormalize

from robotrl.baselines.normalization import was_normalized
from robotrl.core.errors import RobotrlError, existing, import_extra
from robotrl.core.progress import say

# Acting needs none of these. Schedules are bytecode, which only the Python that saved it can run.
_ONLY_FOR_TRAINING: dict[str, object] = {
    "learning_rate": 0.0,
    "lr_schedule": None,
    "clip_range": 0.0,
    "clip_range_vf": None,
    "exploration_schedule": None,
    "delta_std_schedule": None,
    "buffer_size": 1,
    "replay_buffer_class": None,
    "replay_buffer_kwargs": {},
    "n_steps": 1,
    "seed": None,  # SB3 would seed the global generators with it
    "verbose": 0,
}
_HOW_TO_NAME = "Name it with --vec-normalize FILE (vec_normalize= in Python), or say 'none'."


def load_sb3(
    path: str | Path, vec_normalize: str | Path | None = None, trust: bool = False
) -> BaseAlgorithm:
    """An SB3 `.zip` as a model for `evaluate`, `record` and `from_sb3`, and not for training.

    `vec_normalize` is the file that its `VecNormalize` was saved in, or "none". By default, that
    is looked for beside the model. Both files are pickles, so opening them takes `trust`.
    """
    zipped = Path(f"{path}.zip").expanduser()  # SB3 adds the suffix when it saves
    path = zipped if zipped.is_file() else existing(path, "SB3 model")
    saved = _saved_fields(path)
    if not trust:
        raise RobotrlError(
            f"'{path}' is an SB3 model, which is a pickle: opening it can run any code. If you "
            "trust whoever made it, add --trust (trust=True in Python)."
        )
    try:
        algorithm = _algorithm_of(saved)
        model = algorithm.load(path, device="cpu", custom_objects=_ONLY_FOR_TRAINING)
    except RobotrlError:
        raise
    except Exception as error:  # unpickling can raise anything
        raise RobotrlError(f"SB3 cannot load '{path}': {_in_one_line(error)}") from error
    if vec_normalize in ("none", "None"):
        model._last_original_obs = None  # the trace of a VecNormalize, which would be asked for
    else:
        model._vec_normalize_env = _statistics_for(model, path, vec_normalize)
    return model


def _saved_fields(path: Path) -> dict[str, object]:
    """The model's attributes, with those that are pickles left as text."""
    try:
        with zipfile.ZipFile(path) as archive:
            saved = json.loads(archive.read("data"))
        saved["policy_class"]
    except (zipfile.BadZipFile, IsADirectoryError, KeyError, TypeError, ValueError):
        raise RobotrlError(f"'{path}' is not a whole model that SB3 saved.") from None
    return saved


def _algorithm_of(saved: dict[str, object]) -> type[BaseAlgorithm]:
    """The file names only its policy. Of the classes with that policy, take the best fit."""
    libraries: list[ModuleType] = [stable_baselines3]
    if find_spec("sb3_contrib") or "sb3_contrib" in json.dumps(saved):
        libraries.append(import_extra("sb3_contrib", "contrib"))
    policy = json_to_data(json.dumps({"policy": saved["policy_class"]}))["policy"]
    algorithms = [
        each
        for library in libraries
        for each in vars(library).values()
        if isinstance(each, type) and issubclass(each, BaseAlgorithm)
    ]

    def fit(algorithm: type[BaseAlgorithm]) -> int:
        return sum(1 if name in saved else -1 for name in inspect.signature(algorithm).parameters)

    for ancestor in policy.__mro__:
        if users := [each for each in algorithms if ancestor in each.policy_aliases.values()]:
            return max(users, key=fit)
    raise RobotrlError(
        f"No algorithm of SB3 or sb3-contrib has the policy {policy.__module__}.{policy.__name__}. "
        "Load the model with its own class, and pass it to robotrl.evaluate."
    )


def _statistics_for(
    model: BaseAlgorithm, path: Path, named: str | Path | None
) -> VecNormalize | None:
    normalized = was_normalized(model)
    if named is not None:
        statistics = _read_statistics(existing(named, "VecNormalize file"))
        if normalized is False and statistics.norm_obs:
            raise RobotrlError(f"'{path}' learned from raw observations, so '{named}' is not its.")
        return statistics
    if normalized is False:
        return None
    found = _statistics_beside(path)
    if len(found) > 1:
        names = ", ".join(f"'{each}'" for each in found)
        raise RobotrlError(f"Any of {names} may be the model's VecNormalize file. {_HOW_TO_NAME}")
    if found:
        say(f"Normalising observations with '{found[0]}'.")
        return _read_statistics(found[0])
    if normalized:
        raise RobotrlError(
            f"'{path}' learned from normalised observations, and no VecNormalize file lies beside "
            f"it. {_HOW_TO_NAME}"
        )
    say(
        f"No VecNormalize file lies beside '{path}', so it gets raw observations. If it had one, "
        "name it with --vec-normalize."
    )
    return None


def _statistics_beside(path: Path) -> list[Path]:
    """The file that is named after the model, or else all that may be its."""
    folder = path.parent
    own = (
        folder / path.stem / "vecnormalize.pkl",  # RL Zoo
        folder / re.sub(r"(_\d+_steps)?\.zip$", r"_vecnormalize\1.pkl", path.name),  # checkpoints
    )
    if found := [each for each in own if each.is_file() and each != path]:
        return found[:1]
    # Zoo's best_model.zip and checkpoints share the file in the env's folder, beside config.yml.
    of_zoo = [each.with_name("vecnormalize.pkl") for each in folder.glob("*/config.yml")]
    loose = [each for each in folder.glob("*.pkl") if "norm" in each.name.lower()]
    return sorted(each for each in of_zoo + loose if each.is_file())


def _read_statistics(path: Path) -> VecNormalize:
    try:
        statistics = pickle.loads(path.read_bytes())
    except Exception as error:
        raise RobotrlError(f"'{path}' is no VecNormalize file: {_in_one_line(error)}") from error
    if not isinstance(statistics, VecNormalize):
        raise RobotrlError(f"'{path}' holds a {type(statistics).__name__}, not a VecNormalize.")
    return statistics


def _in_one_line(error: Exception) -> str:
    return " ".join(f"{type(error).__name__}: {error}".split())[:300]
