"""Adds up the episodes that are under way, from a vector env's rewards and `info`."""

import functools
import math
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from robotrl.core.state import State, prefixed, section

Info = dict[str, Any]
# "ended" is a termination that the env calls neither a success nor a failure.
Outcome = Literal["success", "failure", "timeout", "diverged", "ended"]

TERM, MEASURE = "reward_", "measure_"
FLAGS: dict[str, Outcome] = {  # the first that is true wins
    "is_diverged": "diverged",
    "is_failure": "failure",
    "is_success": "success",
}


class Episode(NamedTuple):
    """The result of one finished episode."""

    total_reward: float
    length: int
    outcome: Outcome
    reward_terms: dict[str, float] = {}  # the sum of each info["reward_NAME"]
    measures: dict[str, float] = {}  # the last value of each info["measure_NAME"]


class EpisodeLedger:
    """Terms are summed. Of a flag or a measure, the last value that an episode gave counts."""

    def __init__(self, rows: int, last_step_tells_all: bool = False) -> None:
        self.reported: dict[str, None] = {}  # every flag and measure so far, in the env's order
        self._rows, self._last_step_tells_all = rows, last_step_tells_all
        self.clear()

    def clear(self) -> None:
        self.returns, self.lengths = np.zeros(self._rows), np.zeros(self._rows, np.int64)
        self._terms: State = {}
        self._latest: State = {}  # NaN where the episode has not given one

    def add(self, reward: np.ndarray, info: Info, valid: np.ndarray, ended: np.ndarray) -> None:
        self.returns += reward
        self.lengths += valid
        if self._last_step_tells_all:
            self._add_terms(info, valid)
            self._last_info = info.get("final_info", info)
            return
        parts = [(info, valid)]
        if "final_info" in info:  # `info` itself then has the next episode's start in those rows
            parts = [(info, valid & ~ended), (info["final_info"], ended)]
        for part, rows in parts:
            terms, others = _keys(tuple(part))
            self._add_terms({key: _given(part, key, rows, 0) for key in terms}, True)
            for key in others:
                if (values := _given(part, key, rows, np.nan)) is not None:
                    before = self._latest.get(key, np.nan)
                    self._latest[key] = np.where(np.isnan(values), before, values)

    def _add_terms(self, info: Info, rows: np.ndarray | bool) -> None:
        for key in _keys(tuple(info))[0]:
            if (values := info[key]) is not None:
                if (total := self._terms.get(name := key[len(TERM) :])) is None:
                    total = self._terms[name] = np.zeros(self._rows)
                np.add(total, values, out=total, where=rows)

    def close(self, ended: np.ndarray, terminated: np.ndarray) -> list[tuple[int, Episode]]:
        """The episodes that the last step ended, each with its row. Those rows start anew."""
        latest = self._latest
        if self._last_step_tells_all:
            latest = {key: self._last_info[key] for key in _keys(tuple(self._last_info))[1]}
        self.reported |= dict.fromkeys(latest)
        episodes = []
        for row in np.flatnonzero(ended).tolist():
            last = {key: float(values[row]) for key, values in latest.items()}
            flagged = (outcome for key, outcome in FLAGS.items() if last.get(key, 0) > 0)
            episode = Episode(
                float(self.returns[row]),
                int(self.lengths[row]),
                next(flagged, "ended" if terminated[row] else "timeout"),
                {name: float(totals[row]) for name, totals in self._terms.items()},
                {
                    key.removeprefix(MEASURE): value
                    for key, value in last.items()
                    if key not in FLAGS and math.isfinite(value)
                },
            )
            episodes.append((row, episode))
        for totals in self.returns, self.lengths, *self._terms.values():
            totals[ended] = 0
        for values in self._latest.values():
            values[ended] = np.nan
        return episodes

    def state(self) -> State:
        return {"returns": self.returns, "lengths": self.lengths} | prefixed("term", self._terms)

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        self.returns, self.lengths = state["returns"], state["lengths"]
        self._terms = section("term", state)


def given_terms(info: Info) -> State:
    """Each reward term's values, in the envs that gave it."""
    terms = {key: _given(info, key, True, np.nan) for key in _keys(tuple(info))[0]}
    return {
        key.removeprefix(TERM): values[~np.isnan(values)]
        for key, values in terms.items()
        if values is not None
    }


@functools.lru_cache(256)
def _keys(keys: tuple[object, ...]) -> tuple[list[str], list[str]]:
    """An info's terms, and its flags and measures."""
    names = [key for key in keys if isinstance(key, str)]
    return (
        [name for name in names if name.startswith(TERM)],
        [name for name in names if name in FLAGS or name.startswith(MEASURE)],
    )


def _given(info: Info, key: str, rows: ArrayLike, otherwise: float) -> np.ndarray | None:
    """An entry's finite numbers in those of `rows` that have it. None if it holds other things."""
    try:
        values = np.asarray(info[key], float)
        values = values.reshape(len(values))
    except (TypeError, ValueError):
        return None
    given = np.isfinite(values) & info.get(f"_{key}", True) & rows
    return np.where(given, values, otherwise) if given.any() else None
