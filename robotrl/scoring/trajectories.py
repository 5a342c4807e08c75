"""Episodes kept in enough detail to be replayed and plotted. Playing them needs no OpenGL."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from robotrl.core.errors import RobotrlError, unknown
from robotrl.core.files import replacing
from robotrl.core.limits import MAX_BUFFER_BYTES
from robotrl.core.state import State, prefixed, section
from robotrl.experience.stream import Episode
from robotrl.policy.policy import Policy
from robotrl.scoring.controllers import PolicyLike
from robotrl.scoring.lookahead import Lookahead
from robotrl.scoring.player import Move, Player
from robotrl.sim.poses import Pose, capture
from robotrl.sources.foreign import step_seconds
from robotrl.sources.source import TaskSource


@dataclass(frozen=True, eq=False)
class Trajectory:
    """One episode. Its arrays have one entry for each step."""

    source: TaskSource = field(repr=False)
    number: int  # its place among the episodes of an evaluation
    start: int = field(repr=False)  # the seed that the env was reset with
    episode: Episode
    dt: float  # the seconds of a step
    action_names: tuple[str, ...] = field(repr=False)
    tracks: State = field(repr=False)  # what the properties below are read from
    final_obs: np.ndarray = field(repr=False)  # what the last step led to
    poses: Pose | None = field(repr=False)  # one more than the steps; None for a foreign env
    last_state: State = field(repr=False)  # the simulator's, from which a fall goes on

    @property
    def obs(self) -> np.ndarray:
        """What each action was chosen from, flattened as a policy takes it."""
        return self.tracks["obs"]

    @property
    def action(self) -> np.ndarray:
        return self.tracks["action"]

    @property
    def reward(self) -> np.ndarray:
        return self.tracks["reward"]

    @property
    def outputs(self) -> State:
        """See `Policy.outputs`. Empty for a controller that is not a `Policy`."""
        return section("output", self.tracks)

    @property
    def reward_terms(self) -> State:
        return section("term", self.tracks) or {"reward": self.reward}

    @property
    def seconds(self) -> float:
        return self.episode.length * self.dt

    def arrays(self) -> State:
        """Every array, by name. `time`, `qpos`, `qvel` and `position` are those of `obs`."""
        arrays = {"obs": self.obs, "action": self.action, "reward": self.reward}
        arrays["time"] = self.dt * np.arange(self.episode.length)
        for prefix, part in ("reward", "term"), ("measure", "measure"), ("policy", "output"):
            arrays |= {f"{prefix}_{name}": a for name, a in section(part, self.tracks).items()}
        if "failure_chance" in self.tracks:
            arrays["failure_chance"] = self.tracks["failure_chance"]
        if self.poses:
            before = self.poses.at(slice(-1))
            arrays |= {"qpos": before.qpos, "qvel": before.qvel, "position": before.subject}
            arrays["torque"] = self.tracks["torque"]
        return arrays

    def __getitem__(self, name: str) -> np.ndarray:
        if name not in (arrays := self.arrays()):
            raise unknown("array", str(name), arrays)
        return arrays[name]


def play_trajectories(
    policy: PolicyLike,
    source: TaskSource,
    episodes: int = 1,
    seed: int = 0,
    deterministic: bool = True,
    lookahead: Lookahead | None = None,
    first: int = 0,
) -> list[Trajectory]:
    """The episodes of an evaluation with this seed, from number `first` on."""
    with closing(Player(source, episodes, seed, lookahead=lookahead, first=first)) as player:
        recorder = Recorder(player, policy)
        player.play(policy, deterministic, [recorder])
        return recorder.trajectories


def save_trajectories(trajectories: Sequence[Trajectory], path: Path) -> None:
    """All steps end to end, with each one's episode number, and then each episode's result."""
    each = [trajectory.arrays() for trajectory in trajectories]
    returns, lengths, outcomes, *_ = map(
        np.array, zip(*(t.episode for t in trajectories), strict=True)
    )
    arrays: dict[str, Any] = {
        "episode": np.repeat([trajectory.number for trajectory in trajectories], lengths),
        "episode_return": returns,
        "episode_length": lengths,
        "episode_outcome": outcomes,
        "final_obs": np.stack([trajectory.final_obs for trajectory in trajectories]),
    }
    for name in dict.fromkeys(name for one in each for name in one):
        # A foreign env may leave a term out of a whole batch of episodes.
        parts = [one.get(name, np.zeros(len(one["reward"]))) for one in each]
        arrays[name] = np.concatenate(parts)
    with replacing(path) as partial, partial.open("wb") as file:
        np.savez(file, **arrays)


class Recorder:
    """A watcher that keeps every step, in `trajectories`."""

    def __init__(self, player: Player, policy: PolicyLike) -> None:
        self._player, self._policy, self._simulator = player, policy, player.simulator
        if self._simulator:
            self._torque = self._simulator.physics.last_substep("qfrc_actuator")
        self.trajectories: list[Trajectory] = []
        self._bytes = 0

    def begin(self, numbers: range) -> None:
        self._numbers, everyone = numbers, np.arange(len(numbers))
        self._steps, self._poses = _Table(), _Table()
        self._endings: dict[int, tuple[np.ndarray, State]] = {}
        if self._simulator:
            self._first_pose = capture(self._simulator.task)
            self._poses.add(everyone, self._first_pose._asdict())

    def see(self, move: Move) -> None:
        stream, simulator, step = self._player.stream, self._simulator, move.transition
        noted = {"obs": step.obs, "action": move.action, "reward": step.reward}
        noted |= {
            name.replace("reward_", "term.", 1): values
            for name, values in stream.info.items()
            if str(name).startswith("reward_") and np.shape(values) == step.reward.shape
        }
        if isinstance(self._policy, Policy):
            noted |= prefixed("output", self._policy.outputs(step.obs))
            critic = self._policy.failure_network
            if critic and (step.critic_obs is not None or not critic.spec.privileged):
                noted["failure_chance"] = critic.estimate(step.obs, step.critic_obs)
        if move.planner:
            noted |= {"future_paths": move.planner.paths, "future_scores": move.planner.scores}
        if simulator:
            noted |= prefixed("measure", simulator.task.measures()) | {"torque": self._torque}
            pose = capture(simulator.task, self._first_pose)
            self._bytes += self._poses.add(move.rows, pose._asdict())
        self._bytes += self._steps.add(move.rows, noted)
        for row in move.rows[step.done[move.rows]].tolist():
            state = simulator.state() if simulator else {}
            last_state = {name: rows[[row]] for name, rows in state.items()}
            self._endings[row] = step.next_obs[row].copy(), last_state
        if self._bytes > MAX_BUFFER_BYTES // 2:  # saving them takes as much again
            raise RobotrlError(
                f"These trajectories take more than {MAX_BUFFER_BYTES / 2**31:.0f} GB. "
                "Ask for fewer episodes."
            )

    def end(self, episodes: list[Episode]) -> None:
        player, simulator = self._player, self._simulator
        steps, poses = self._steps.by_row(), self._poses.by_row()
        dt = simulator.dt if simulator else step_seconds(player.stream.env)
        for row, (number, episode) in enumerate(zip(self._numbers, episodes, strict=True)):
            unnamed = (f"action {at}" for at in range(steps[row]["action"][0].size))
            self.trajectories.append(
                Trajectory(
                    source=player.source,
                    number=number,
                    start=player.first_seed + number,
                    episode=episode,
                    dt=dt,
                    action_names=simulator.action_names if simulator else tuple(unnamed),
                    tracks=steps[row],
                    final_obs=self._endings[row][0],
                    poses=_as_it_happened(Pose(**poses[row]), episode) if simulator else None,
                    last_state=self._endings[row][1],
                )
            )


class _Table:
    """Named values of some rows, step after step. A row that has finished takes no more room."""

    def __init__(self) -> None:
        self._rows: list[np.ndarray] = []
        self._columns: dict[str, dict[int, np.ndarray]] = defaultdict(dict)

    def add(self, rows: np.ndarray, values: State) -> int:
        """Returns the bytes that this took."""
        kept = {name: np.asarray(array)[rows] for name, array in values.items()}
        for name, array in kept.items():
            self._columns[name][len(self._rows)] = array
        self._rows.append(rows)
        return sum(array.nbytes for array in kept.values())

    def by_row(self) -> dict[int, State]:
        """Empties the table. A value that a step lacked is zero."""
        result: dict[int, State] = defaultdict(dict)
        lengths = np.bincount(np.concatenate(self._rows or [np.zeros(0, int)]))
        starts = np.cumsum(lengths) - lengths
        for name in list(self._columns):
            column = self._columns.pop(name)
            some = next(iter(column.values()))
            whole = np.zeros((lengths.sum(), *some.shape[1:]), some.dtype)
            for step, array in column.items():
                whole[starts[self._rows[step]] + step] = array
            for row, part in enumerate(np.split(whole, starts[1:])):
                result[row][name] = part
        return result


def _as_it_happened(poses: Pose, episode: Episode) -> Pose:
    """What a diverged step shows never happened, so the pose before it stays."""
    if episode.outcome == "diverged":
        for values in poses:
            values[-1] = values[-2]
    return poses
