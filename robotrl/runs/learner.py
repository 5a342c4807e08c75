"""An algorithm with its settings, and the user's code that they need, packed to travel."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from robotrl.agents.settings import AgentSettings
from robotrl.bundles.bundle import Bundle
from robotrl.runs import storage
from robotrl.runs.algorithm import Algorithm
from robotrl.runs.config import AGENT, Budget, RunConfig, RunSettings, with_modules
from robotrl.sources.source import TaskSource


@dataclass(frozen=True)
class BundledLearner:
    """It passes only between one user's own processes, and is never stored."""

    algo: str
    settings: dict[str, Any]  # plain data, with a module's name in its place
    bundles: dict[str, Bundle]

    @classmethod
    def of(cls, config: RunConfig) -> Self:
        bundles = config.bundled_code()
        for bundle in bundles.values():
            bundle.record.mark_as_own()
        return cls(config.algo, config.settings.model_dump(mode="json"), bundles)

    @property
    def code_sha256(self) -> str | None:
        """It changes when the user's code does. None if there is none."""
        records = {name: bundle.record.bundle_sha256 for name, bundle in self.bundles.items()}
        return storage.checksum(records) if any(records.values()) else None

    def with_settings(self, changes: Mapping[str, Any]) -> Self:
        settings = self._open(with_modules(changes))[1]
        bundles = {name: bundle for name, bundle in self.bundles.items() if name not in changes}
        bundles |= {n: Bundle.of(it) for n, it in settings.modules().items() if n in changes}
        return dataclasses.replace(self, settings=settings.model_dump(mode="json"), bundles=bundles)

    def config(self, source: TaskSource, budget: Budget, run: RunSettings) -> RunConfig:
        return RunConfig(source, *self._open({}), budget, run, self.bundles)

    def _open(self, changes: Mapping[str, Any]) -> tuple[Algorithm, AgentSettings]:
        code = {name: bundle.open() for name, bundle in self.bundles.items()}
        return opened(self.algo, self.settings, code | dict(changes))


def opened(
    algo: str, settings: Mapping[str, Any], code: Mapping[str, Any]
) -> tuple[Algorithm, AgentSettings]:
    """Stored settings, with the user's classes back in place of their names."""
    values = {**settings, **code}
    algorithm = dataclasses.replace(Algorithm.of(values.pop(AGENT, algo)), name=algo)
    return algorithm, algorithm.agent.Settings.parse(values, algo)
