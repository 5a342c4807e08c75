"""EnvPool's tasks, made to take a seed at each reset, which EnvPool itself ignores."""

from dataclasses import dataclass
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from robotrl.core.errors import RobotrlError, import_extra, unknown
from robotrl.core.seeds import narrow
from robotrl.experience.episodes import Info
from robotrl.sim.opengl import make_context

POOLED = "envpool:"
_OURS = "num_envs", "batch_size", "num_threads", "seed", "env_seed", "max_num_players"
_FRAME = {"render_width": 640, "render_height": 480}


@dataclass(frozen=True)
class PoolTask:
    """Calling it makes one env, as any maker of a foreign env does."""

    name: str

    def __post_init__(self) -> None:
        if self.name not in (known := import_extra("envpool", "envpool").list_all_envs()):
            raise unknown("task of EnvPool", self.name, known)

    def __call__(self, render_mode: str | None = None, **settings: Any) -> gymnasium.Env:
        drawing = {"render_mode": render_mode, **_FRAME} if render_mode else {}
        return _OneEnv(PoolVectorEnv(self.name, 1, 1, settings, drawing), render_mode)


class PoolVectorEnv(VectorEnv):
    """It resets in the same step. Row i, after `reset(seed=s)`, starts from the seed `s + i`."""

    def __init__(
        self, name: str, num_envs: int, threads: int, settings: Info, drawing: Info | None = None
    ) -> None:
        self._library = import_extra("envpool", "envpool")
        usual = self._library.make_spec(name).config._asdict()
        if usual["max_num_players"] > 1:
            raise RobotrlError(f"{name} has several players, and robotrl trains one.")
        for key in settings.keys() - (valid := usual.keys() - _OURS):
            raise unknown(f"setting of {name}:", key, valid)
        self.name, self.num_envs, self._pool = name, num_envs, None
        self._options = {"num_envs": num_envs, "num_threads": min(threads, num_envs)}
        self._options |= {**settings, **(drawing or {})}
        try:
            spec = self._library.make_spec(name, **settings)
        except TypeError:
            raise RobotrlError(f"A setting of {name} has the wrong type: {settings}.") from None
        self.single_observation_space = _unbounded(spec.gymnasium_observation_space)
        self.single_action_space = spec.gymnasium_action_space
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)
        self.metadata = {"autoreset_mode": AutoresetMode.SAME_STEP}

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Any, Info]:
        if seed is not None or self._pool is None:  # only a new pool takes new seeds
            self.close_extras()
            first = int(self.np_random.integers(2**31)) if seed is None else seed
            seeds = [narrow(first + row) for row in range(self.num_envs)]
            self._pool = self._library.make_gymnasium(self.name, seed=seeds, **self._options)
        self._once, self._running = False, np.arange(self.num_envs, dtype=np.int32)
        self._obs = self.pool.reset()[0]
        return self._obs, {}

    @property
    def pool(self) -> Any:
        return self._pool

    def rest_when_finished(self) -> None:
        self._once = True

    def step(self, actions: np.ndarray) -> tuple[Any, np.ndarray, np.ndarray, np.ndarray, Info]:
        reward = np.zeros(self.num_envs)
        terminated, truncated = np.zeros((2, self.num_envs), bool)
        if len(self._running):
            obs, *results, info = self.pool.step(actions[self._running], self._running)
            rows = info["env_id"]
            reward[rows], terminated[rows], truncated[rows] = results
            self._obs = _written(self._obs, rows, obs)
        over, infos = terminated | truncated, dict[str, Any]()
        if self._once:
            self._running = self._running[~over[self._running]]
        elif over.any():
            infos = {"final_obs": np.empty(self.num_envs, object), "_final_obs": over}
            for row in (rows := np.flatnonzero(over).astype(np.int32)):
                infos["final_obs"][row] = _row(self._obs, row)
            obs, info = self.pool.reset(rows)
            self._obs = _written(self._obs, info["env_id"], obs)
        return self._obs, reward, terminated, truncated, infos

    def close_extras(self, **_: Any) -> None:
        if self._pool is not None:
            self.pool.close()


class _OneEnv(gymnasium.Env):
    metadata = {"render_modes": ["rgb_array"]}

    def __init__(self, env: PoolVectorEnv, render_mode: str | None) -> None:
        self._env, self.render_mode = env, render_mode
        # EnvPool ends the process, unless a context of the system's OpenGL is current.
        self._context = make_context(16, 16) if render_mode else None
        self.observation_space = env.single_observation_space
        self.action_space = env.single_action_space

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Any, Info]:
        self._take_context()  # a new seed frees the old pool's textures
        obs = self._env.reset(seed=seed)[0]
        self._env.rest_when_finished()
        return _row(obs, 0), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, Info]:
        obs, reward, terminated, truncated, _ = self._env.step(np.asarray(action)[None])
        return _row(obs, 0), float(reward[0]), bool(terminated[0]), bool(truncated[0]), {}

    def render(self) -> Any:
        self._take_context()
        try:
            return self._env.pool.render()[0]
        except RuntimeError as error:
            raise RobotrlError(f"EnvPool cannot draw {self._env.name}: {error}") from None

    def close(self) -> None:
        self._take_context()
        self._env.close()
        if self._context:
            self._context.free()
        self._context = None

    def _take_context(self) -> None:
        if self._context:
            self._context.make_current()


def _unbounded(space: spaces.Space) -> spaces.Space:
    """EnvPool gives an unbounded float the smallest positive number as its low end."""
    if isinstance(space, spaces.Dict):
        return spaces.Dict([(key, _unbounded(part)) for key, part in space.items()])
    if isinstance(space, spaces.Box) and space.dtype.kind == "f":
        return spaces.Box(-np.inf, np.inf, space.shape, space.dtype.type)
    return space


def _row(batch: Any, row: Any) -> Any:
    if isinstance(batch, dict):
        return {key: _row(part, row) for key, part in batch.items()}
    return batch[row]


def _written(batch: Any, rows: np.ndarray, new: Any) -> Any:
    """A copy of the batch, with new values in these rows."""
    if isinstance(batch, dict):
        return {key: _written(part, rows, new[key]) for key, part in batch.items()}
    batch = batch.copy()
    batch[rows] = new
    return batch
