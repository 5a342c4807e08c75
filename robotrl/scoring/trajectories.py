"""Episodes kept in enough detail to be replayed and plotted. Playing them needs no OpenGL."""

from collections import defaultdict
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import numpy as np

from robotrl.core.state import State, prefixed, section
from robotrl.experience.stream import Episode
from robotrl.policy.policy import Policy
from robotrl.scoring.lookahead import Lookahead, Planner
from robotrl.scoring.player import Player
from robotrl.sim.rendering import Pose, capture
from robotrl.sources.source import TaskSource


@dataclass(frozen=True)
class Trajectory:
    """One episode. Its arrays have time on the first axis."""

    source: TaskSource
    start: int  # the seed that the env was reset with
    episode: Episode
    dt: float
    action_names: tuple[str, ...]
    tracks: State  # one entry for each step: "action", "reward", and the sections below
    poses: Pose | None  # one more than there are steps; None for a foreign env
    last_state: State  # the simulator's, from which a fall goes on

    @property
    def outputs(self) -> State:
        """See `Policy.outputs`. Empty for a controller that is not a `Policy`."""
        return section("output", self.tracks)

    @property
    def reward_terms(self) -> State:
        return section("term", self.tracks) or {"reward": self.tracks["reward"]}

    @property
    def seconds(self) -> float:
        return self.episode.length * self.dt


def play_trajectories(
    policy: Any,
    source: TaskSource,
    episodes: int = 1,
    seed: int = 0,
    deterministic: bool = True,
    lookahead: Lookahead | None = None,
) -> list[Trajectory]:
    """The first episodes of an evaluation with this seed."""
    with closing(Player(source, episodes, seed, lookahead=lookahead)) as player:
        act = player.controller(policy, deterministic)
        return [
            trajectory
            for batch in player.batches()
            for trajectory in _Notes(player, policy, act).play(batch)
        ]


class _Notes:
    """Plays one batch, and notes everything at each step."""

    def __init__(self, player: Player, policy: Any, act: Any) -> None:
        self._player, self._policy, self._act = player, policy, act
        self._simulator = getattr(player.stream.env, "simulator", None)
        self._tracks: dict[str, list[np.ndarray]] = defaultdict(list)
        self._poses = [capture(self._simulator.task)] if self._simulator else []
        self._last_states: dict[int, State] = defaultdict(dict)

    def play(self, batch: range) -> list[Trajectory]:
        player, simulator = self._player, self._simulator
        episodes = player.finish(self._step, len(batch))
        tracks = {name: np.stack(values, axis=1) for name, values in self._tracks.items()}
        if simulator:
            dt, action_names = simulator.dt, simulator.action_names
        else:
            dt = 1 / player.stream.env.metadata.get("render_fps", 30)
            action_names = tuple(f"action {at}" for at in range(tracks["action"][0, 0].size))
        fields = [np.stack(field, axis=1) for field in zip(*self._poses, strict=True)]
        return [
            Trajectory(
                player.source,
                player.first_seed + batch[row],
                episode,
                dt,
                action_names,
                {name: track[row, : episode.length] for name, track in tracks.items()},
                Pose(*fields).at((row, _moments(episode))) if simulator else None,
                self._last_states[row],
            )
            for row, episode in enumerate(episodes)
        ]

    def _step(self) -> None:
        stream, simulator = self._player.stream, self._simulator
        noted = {"action": self._act(stream)}
        if isinstance(self._policy, Policy):
            noted |= prefixed("output", self._policy.outputs(stream.obs))
        if isinstance(self._act, Planner):
            noted |= {"future_paths": self._act.paths, "future_scores": self._act.scores}
        if simulator and stream.layout.image:
            noted["sight"] = stream.obs[:, -1].copy()
        known = len(stream.finished)
        noted["reward"] = stream.step(noted["action"]).reward
        if simulator:
            for name, values in stream.info.items():
                if name.startswith("reward_"):
                    noted[name.replace("reward_", "term.", 1)] = values
            self._poses.append(capture(simulator.task))
            for row, _ in stream.finished[known:]:
                state = simulator.state()
                self._last_states[row] = {name: rows[[row]] for name, rows in state.items()}
        for name, values in noted.items():
            self._tracks[name].append(values)


def _moments(episode: Episode) -> np.ndarray:
    """Which poses to show. What a diverged step shows never happened, so the one before stays."""
    last = episode.length - (episode.outcome == "diverged")
    return np.minimum(np.arange(episode.length + 1), last)
