"""What a task's single and batched Gymnasium envs share."""

from collections.abc import Mapping
from typing import Any, Protocol, runtime_checkable

import numpy as np

from robotrl.sim.rendering import LiveCamera
from robotrl.sim.simulator import Simulator
from robotrl.sim.task import Task

FRAME_SIZE = 640, 480
_KEPT_CAMERAS = 16  # each holds an OpenGL context, so any further rows take turns with one


@runtime_checkable
class Detailed(Protocol):
    """A task that adds to `info` for users' own loops. Training never asks for it."""

    def tracked_position(self) -> np.ndarray:
        """What the details of the next step compare with."""

    def details(self, before: np.ndarray | None) -> Mapping[str, np.ndarray]:
        """New arrays, with the rows first. `before` is None after a reset."""


class SimulatorView:
    """Draws any row, and can be copied and pickled in mid-episode."""

    render_mode: str | None

    def _watch(
        self,
        simulator: Simulator,
        render_mode: str | None,
        size: tuple[int, int],
        details: bool = True,
    ) -> None:
        self.simulator, self.render_mode, self.dt = simulator, render_mode, simulator.dt
        self._size, task = size, simulator.task
        self._detailed = task if details and isinstance(task, Detailed) else None
        self._cameras = {0: (simulator, LiveCamera(simulator, render_mode, size))}

    def _before_step(self) -> np.ndarray | None:
        return self._detailed.tracked_position().copy() if self._detailed else None

    def _extras(self, before: np.ndarray | None) -> dict[str, np.ndarray]:
        """What `info` holds beside the simulator's entries. `before` is None after a reset."""
        extras = dict(self._detailed.details(before)) if self._detailed else {}
        if (critic_obs := self.simulator.critic_obs) is not None:
            extras["critic_obs"] = critic_obs.copy()
        return extras

    def _picture(self, row: int) -> np.ndarray | None:
        """A camera draws row 0, so any other row is copied to a stand-in that has only one."""
        slot = min(row, _KEPT_CAMERAS)
        if slot not in self._cameras:
            stand_in = _remade(_recipe(self.simulator), rows=1, threads=1)
            self._cameras[slot] = stand_in, LiveCamera(stand_in, self.render_mode, self._size)
        shown, camera = self._cameras[slot]
        if row:
            shown.restore({name: rows[[row]] for name, rows in self.simulator.state().items()})
        if slot == _KEPT_CAMERAS:
            camera.close()
        return camera.render()

    def _close_cameras(self, rows: np.ndarray | None = None) -> None:
        """The next picture of these rows draws its scenery anew, as a new episode needs."""
        if self.render_mode is not None:
            for slot, (_, camera) in self._cameras.items():
                if rows is None or slot in rows:
                    camera.close()

    def __getstate__(self) -> dict[str, Any]:
        simulator = self.simulator
        stored = _recipe(simulator), simulator.rows, simulator.state()
        return vars(self) | {
            "simulator": stored,
            "_cameras": None,
            "_detailed": bool(self._detailed),
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        recipe, rows, arrays = state["simulator"]
        simulator = _remade(recipe, rows, state.get("_threads"))
        simulator.restore(arrays)
        self._watch(simulator, self.render_mode, self._size, state["_detailed"])


def frame_size(task: type[Task], keywords: dict[str, Any]) -> tuple[int, int]:
    """Take `width` and `height` out of Gymnasium's keywords, unless they are the task's own."""
    width, height = (
        usual if name in task.Settings.model_fields else keywords.pop(name, usual)
        for name, usual in zip(("width", "height"), FRAME_SIZE, strict=True)
    )
    return width, height


def _recipe(simulator: Simulator) -> tuple[Any, ...]:
    task = simulator.task
    return type(task), task.settings.model_dump(), task.model_path


def _remade(recipe: tuple[Any, ...], rows: int, threads: int | None) -> Simulator:
    task_class, settings, model_path = recipe
    task = task_class(**settings)
    task.model_path = model_path
    return Simulator(task, rows, threads)
