"""Holds a `robotrl.Task` to its promise: a seed's episode owes nothing to any other episode."""

import contextlib
from typing import NamedTuple

import numpy as np

from robotrl.audit.attributes import Held, attributes, changed, listed
from robotrl.core.errors import RobotrlError
from robotrl.core.limits import MAX_EPISODE_STEPS
from robotrl.experience.stream import require_finite
from robotrl.sim.simulator import Simulator
from robotrl.sources.source import TaskSource

_SEEDS, _OTHER_SEEDS = (0, 1, 2, 3), (4, 1)  # row 1 is the same in both
_WORK = 20_000  # physics steps times degrees of freedom, for each row
_FEWEST_STEPS, _MOST_STEPS, _HELD_STEPS, _MOST_COLUMNS = 40, 2000, 12, 256
_AGEING = 10_000  # how many plays a counter is wound on by
_BEFORE_CHAOS = 5  # steps


class _Play(NamedTuple):
    outputs: np.ndarray  # (steps, rows, numbers)
    measures: np.ndarray
    at_start: dict[str, Held]

    def equals(self, other: "_Play") -> bool:
        return _close(self.outputs, other.outputs) and _close(self.measures, other.measures)


def require_repeating(source: TaskSource) -> None:
    used = Simulator(source.task(), len(_SEEDS), threads=1)
    first, second = _play(used, _SEEDS), _play(used, _SEEDS)
    suspects = changed(first.at_start, second.at_start)
    if not first.equals(second):
        raise _stale(source, suspects)
    if suspects and (counters := _counters_that_tell(used, first, second, suspects)):
        raise _stale(source, counters)
    fewer = Simulator(source.task(), len(_OTHER_SEEDS), threads=1)
    # Rows that share np.random within a step may differ.
    other = _play(fewer, _OTHER_SEEDS)
    if not fewer.draws_globally and _parts_abruptly(first.outputs[:, 1], other.outputs[:, 1]):
        raise RobotrlError(
            f"One seed gave two different episodes, as {source.name} lets other envs change an "
            "env's episode. In reset(rows) and update(rows) write only [rows], reduce with "
            "axis=1, draw from self.random, and keep no state outside the task."
        )


def _stale(source: TaskSource, names: list[str]) -> RobotrlError:
    where = f", in {listed(names)}" if names else ", perhaps in a global or in self.sim.model"
    return RobotrlError(
        f"One seed gave two different episodes, as {source.name} keeps state across resets{where}. "
        "Make state with self.variable() in setup(), draw from self.random, and for a "
        "curriculum declare one and use self.difficulty."
    )


def _play(simulator: Simulator, seeds: tuple[int, ...]) -> _Play:
    """Visit the whole length of an episode, in strides if the physics is costly.

    A row that ends starts again but keeps its clock, so that it reaches the late steps too.
    """
    task, rows = simulator.task, np.arange(len(seeds))
    length = min(simulator.max_steps, MAX_EPISODE_STEPS)
    affordable = _WORK // (simulator.substeps * max(simulator.model.nv, 1))
    count = min(length, max(_FEWEST_STEPS, min(affordable, _MOST_STEPS)))
    actions = np.stack([_actions(simulator, seed, count) for seed in seeds], axis=1)
    clocks = np.linspace(0, length - 1, count).round().astype(int)
    outputs = [_numbers(simulator.reset(rows, seeds), *np.zeros((3, len(rows))))]
    at_start = attributes(task) | {
        f"self.sim.parameter({field!r})": Held(values.copy(), task.sim.parameters, field)
        for field, values in task.sim.parameters.items()
    }
    for at, action in enumerate(actions):
        task.steps[:] = clocks[at]
        obs, reward, terminated, _, info = simulator.step(action)
        require_finite(obs, "observation")
        require_finite(reward, "reward")
        outputs.append(_numbers(obs, reward, terminated, info.get("is_success", terminated)))
        ended = terminated | info["is_diverged"]
        ended[0] |= at == 1 and seeds == _OTHER_SEEDS  # a reset that row 1 must not feel
        if np.count_nonzero(ended) and at < count - 1:
            simulator.reset(rows[ended])
    measures = [np.ravel(values) for values in task.measures().values()]
    return _Play(np.array(outputs), np.concatenate([[], *measures]), at_start)


def _actions(simulator: Simulator, seed: int, count: int) -> np.ndarray:
    """Actions that are held go further than noise does. Seeds 2 and 3 hold the two limits."""
    space = simulator.action_space
    shares = np.random.default_rng(seed).random((count // _HELD_STEPS + 1, *space.shape))
    if seed in (2, 3):
        shares[:] = seed - 2
    low, high = np.nan_to_num([space.low, space.high], posinf=1, neginf=-1)
    return np.repeat(low + shares * (high - low), _HELD_STEPS, axis=0)[:count]


def _numbers(obs: np.ndarray, *others: np.ndarray) -> np.ndarray:
    obs = obs.reshape(len(obs), -1)
    if (width := obs.shape[1]) > _MOST_COLUMNS:
        obs = np.add.reduceat(obs, range(0, width, width // _MOST_COLUMNS), axis=1, dtype=float)
    return np.column_stack([obs, *others])


def _counters_that_tell(
    simulator: Simulator, first: _Play, second: _Play, suspects: list[str]
) -> list[str]:
    """A count of steps or resets may take effect only late in training, so wind it on."""
    simulator.reset(np.arange(len(_SEEDS)), _SEEDS)
    third, counters = attributes(simulator.task), []
    for name in suspects:
        # What is no number, or cannot be wound on, is no counter.
        with contextlib.suppress(KeyError, TypeError, ValueError):
            one, two, three = (
                held[name].value for held in (first.at_start, second.at_start, third)
            )
            if (two > one).any() and (three >= two).all() and (three > two).any():
                third[name].add(_AGEING * (two - one))
                counters.append(name)
    try:
        return counters if counters and not first.equals(_play(simulator, _SEEDS)) else []
    except LookupError:  # it was an index, and not a count
        return []


def _close(first: np.ndarray, second: np.ndarray, tolerance: float = 1e-6) -> bool:
    same_shape = first.shape == second.shape
    return same_shape and np.allclose(first, second, tolerance, tolerance, equal_nan=True)


def _parts_abruptly(first: np.ndarray, second: np.ndarray) -> bool:
    """Another batch size may round differently, which chaos then grows. That is no fault."""
    for at in np.flatnonzero((first != second).any(axis=1))[:1]:
        steps = slice(at, at + _BEFORE_CHAOS)
        return not _close(first[steps], second[steps], 1e-4)
    return False
