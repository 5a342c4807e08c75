"""The file that a search writes its best settings to."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING

import tomli_w

from robotrl.core.files import write_atomically
from robotrl.studies.repeating import toml_ready
from robotrl.studies.trials import Trials

if TYPE_CHECKING:
    from optuna.trial import FrozenTrial

BEST = "best.toml"


@dataclass(frozen=True)
class BestConfig:
    folder: Path
    trials: Trials
    shared: Mapping[str, object]  # by all trials: the algorithm, the budget, the task's settings

    def write(self, best: "FrozenTrial") -> Path:
        """Into `best.toml` or, if the user has edited that, into `best-2.toml` and so on."""
        unedited = {self._text(trial) for trial in self.trials.that_are("COMPLETE")}
        paths = (self.folder / (f"best-{at}.toml" if at > 1 else BEST) for at in count(1))
        path = next(path for path in paths if not path.exists() or path.read_bytes() in unedited)
        write_atomically(path, self._text(best))
        return path

    def _text(self, trial: "FrozenTrial") -> bytes:
        config = {**self.shared, **trial.user_attrs["settings"], **self.shared}
        heading = f"# A return of {trial.value:.6g} on the tuning seeds, which flatter it.\n"
        return (heading + tomli_w.dumps(toml_ready(config))).encode()
