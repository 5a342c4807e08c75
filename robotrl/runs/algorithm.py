"""Every way to name an algorithm, as one type."""

import inspect
from dataclasses import dataclass
from pathlib import Path

from robotrl.agents.agent import Agent
from robotrl.agents.settings import AgentSettings
from robotrl.bundles.bundle import load_object
from robotrl.catalog import ALGORITHMS, agent_class, algorithm_name
from robotrl.core.errors import RobotrlError, is_installed


@dataclass(frozen=True)
class Algorithm:
    name: str  # for people
    agent: type[Agent]
    own: type | None = None  # the class that the user gave: `agent`, or one that follows SB3's

    @classmethod
    def of(cls, algo: "AlgorithmLike") -> "Algorithm":
        if isinstance(algo, Algorithm):
            return algo
        if isinstance(algo, Agent):
            raise RobotrlError(f"Pass the class {type(algo).__name__}, and not an instance of it.")
        if isinstance(algo, type):
            return cls._of_class(algo)
        if ":" in (text := str(algo).strip()) or text.lower().endswith(".py"):
            if not isinstance(found := load_object(text), type):
                raise RobotrlError(f"An algorithm is a class, and {text} is not one.")
            return cls._of_class(found)
        return cls(algorithm_name(text), agent_class(text))

    @classmethod
    def _of_class(cls, own: type) -> "Algorithm":
        if name := _built_in_name(own):
            return cls(name, own)
        if issubclass(own, Agent):
            _check(agent := own)
        else:
            from robotrl.baselines.algorithms import agent_for

            agent = agent_for(own)
        return cls(_name(own), agent, own)

    @property
    def built_in(self) -> str | None:
        """The built-in algorithm that it is, or is a subclass of."""
        return next(filter(None, map(_built_in_name, self.agent.__mro__)), None)

    @property
    def is_sb3(self) -> bool:
        return any(it.__module__.startswith("robotrl.baselines.") for it in self.agent.__mro__)


AlgorithmLike = str | Path | type | Algorithm


def _built_in_name(agent: type) -> str | None:
    place = f"{agent.__module__}:{agent.__qualname__}"
    return next((n for n, it in ALGORITHMS.items() if place == f"robotrl.{it.location}"), None)


def _name(own: type) -> str:
    """An installed class goes by its package too, as in `sb3_contrib:TQC`."""
    file = getattr(inspect.getmodule(own), "__file__", None)
    package = own.__module__.partition(".")[0]
    return f"{package}:{own.__name__}" if file and is_installed(Path(file)) else own.__name__


def _check(agent: type[Agent]) -> None:
    if inspect.isabstract(agent):
        lacking = ", ".join(sorted(agent.__abstractmethods__))
        raise RobotrlError(f"The agent {agent.__name__} must define {lacking}.")
    if not (isinstance(agent.Settings, type) and issubclass(agent.Settings, AgentSettings)):
        raise RobotrlError(f"{agent.__name__}.Settings must subclass robotrl.Agent.Settings.")
