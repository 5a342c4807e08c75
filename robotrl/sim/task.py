"""The class that every task, built in or a user's own, subclasses."""

import inspect
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import mujoco
import numpy as np
from numpy.typing import ArrayLike, DTypeLike
from pydantic import Field

from robotrl.core.errors import RobotrlError
from robotrl.sim.controls import ControlMap, scaled_controls
from robotrl.sim.curriculum import Levels, Ramp
from robotrl.sim.delays import add_latency_buffers
from robotrl.sim.ground import Ground, add_ground, is_uneven
from robotrl.sim.model import compile_spec, load_spec
from robotrl.sim.physics import Physics
from robotrl.sim.random import RowRandom, Rows
from robotrl.sim.randomization import Randomization
from robotrl.sim.servos import Servos
from robotrl.sim.symmetry import Mirroring
from robotrl.sim.touch import Touch, add_touch_sensors

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from robotrl.sim.observing import Seen

_TRAVELLING_JOINTS = int(mujoco.mjtJoint.mjJNT_FREE), int(mujoco.mjtJoint.mjJNT_SLIDE)


class View(NamedTuple):
    """Where the camera is. Each field is one value for all rows, or one for each."""

    lookat: ArrayLike
    distance: ArrayLike
    azimuth: ArrayLike = 120.0  # degrees
    elevation: ArrayLike = -20.0


class Marker(NamedTuple):
    """An arrow that is drawn into the scene. Its ends are `(rows, 3)`."""

    start: np.ndarray
    end: np.ndarray
    rgba: tuple[float, float, float, float] = (0.1, 0.8, 0.4, 1.0)
    width: float = 0.015  # metres


class Task:
    """A control problem, written once as NumPy over a batch of rows.

    Set `model_file`, and write `observe` and `reward`. All the rest is optional. A task never
    steps the physics, counts time or resets itself: the simulator does.
    """

    model_file: ClassVar[str | Path]  # MJCF, relative to the file that defines the task
    control_period: ClassVar[float] = 0.02  # seconds per action, in whole physics steps
    max_episode_steps: ClassVar[int] = 500
    action_reach: ClassVar[float | None] = None  # if set, ±1 is this share of the range around home
    action_names: ClassVar[tuple[str, ...]] = ()  # by default, those of the actuators
    ends_on_success: ClassVar[bool] = True  # if not, success is judged at the time limit
    subject: str | None = None  # the body or site that the camera follows
    failure_label: ClassVar[str] = "failed"
    steering_help: ClassVar[str] = ""  # what the keys do, if the task has `steer`
    version: ClassVar[int] = 0  # raise it when old scores no longer compare
    defaults: ClassVar[dict[str, dict[str, Any]]] = {}  # training settings, by algorithm
    frame_stack: ClassVar[int] = 1  # if the observation stacks frames, how many, the newest last
    _folder: ClassVar[Path] = Path()

    # What the policy sees. The names are those of `observe`'s parts.
    critic_only: Sequence[str] = ()  # parts that a real robot could not measure
    observation_history: int = 1  # the policy sees this many observations, the newest last
    observation_noise: Mapping[str, float] = {}  # a standard deviation
    observation_delay: Mapping[str, int | tuple[int, int]] = {}  # control steps, or their range
    left_right: Mapping[str, Mirroring] | None = None  # how each part looks in a mirror

    servos: Servos | None = None  # gains, and the radians that an action of 1 stands for
    contact_parts: Sequence[str] = ()  # the bodies or geoms that `self.touch` follows
    curriculum: Ramp | Levels | None = None  # how `self.difficulty` grows in training

    # These let a task match another implementation exactly.
    observation_dtype: ClassVar[DTypeLike] = np.float32
    fresh_fields: ClassVar[bool] = True  # if not, derived fields lag a substep, as after mj_step
    raw_actions: ClassVar[bool] = False  # if so, an action is the controls themselves, unclipped

    class Settings(Randomization):
        """What users may change without editing the task. Subclass it to add your own."""

        max_episode_steps: int | None = Field(None, ge=1)

    settings: Settings
    in_training = False  # if so, the task may be an easier or a quicker one than is scored
    excused: frozenset[str] = frozenset()  # settings that are taken even if they can do nothing

    # Given by the simulator before `setup`.
    sim: Physics
    random: RowRandom
    dt: float  # the control period, as rounded
    controls: ControlMap
    home_qpos: np.ndarray
    home_ctrl: np.ndarray
    steps: np.ndarray  # (rows,): steps so far in the episode
    action: np.ndarray  # (rows, actions): the latest, zero at the start
    previous_action: np.ndarray
    difficulty: np.ndarray  # (rows,): from 0 to 1 with a curriculum in training, and else 1
    touch: Touch
    ground: Ground
    seen: "Seen"  # for `act`

    def __init__(self, **settings: Any) -> None:
        self.settings = self.Settings.parse(settings, type(self).__name__)
        self.model_path = self._find_model()
        self.variables: dict[str, np.ndarray] = {}

    def edit_model(self, spec: mujoco.MjSpec) -> None:
        """Change the model before it is compiled: add a target, a site or a sensor."""

    def prepare_model(self, spec: mujoco.MjSpec) -> None:
        """For a base class of tasks: as `edit_model`, and after it."""

    def setup(self) -> None:
        """Create what the task remembers during an episode. The robot is at its home pose."""

    def reset(self, rows: np.ndarray) -> None:
        """Draw a start for these rows. They are at the home keyframe, with variables at zero."""

    def control_map(self) -> ControlMap:
        """How actions in [-1, 1] become controls."""
        if self.servos:
            return self.servos.control_map(self.sim.model, self.home_qpos)
        return scaled_controls(self.sim.model, self.home_ctrl, self.action_reach)

    def act(self, action: np.ndarray) -> None:
        """Write the controls, and anything else that must precede a step, such as wind."""
        self.sim.ctrl[:] = action if self.raw_actions else self.controls(action)

    def update(self, rows: Rows) -> None:
        """Update variables from the physics of these rows, after each reset and each step."""

    def observe(self) -> Mapping[str, np.ndarray] | np.ndarray:
        """Named parts of shape `(rows, ...)`, joined in order. It must change nothing."""
        raise RobotrlError(f"{type(self).__name__} needs an observe() method.")

    def reward(self) -> Mapping[str, np.ndarray | float]:
        """Named terms of shape `(rows,)`. Their sum is the reward."""
        raise RobotrlError(f"{type(self).__name__} needs a reward() method.")

    def failed(self) -> np.ndarray | None:
        """Which rows have failed, `(rows,)`. None means that the task has no failure."""
        return None

    def succeeded(self) -> np.ndarray | None:
        """Which rows have succeeded, `(rows,)`. None means that the task has no success."""
        return None

    def ended(self) -> np.ndarray | None:
        """Which rows have nothing left to do, `(rows,)`, though they did not fail or succeed."""
        return None

    def measures(self) -> Mapping[str, np.ndarray]:
        """Named figures `(rows,)` that are reported for each episode, as they stand at its end."""
        return {}

    def view(self) -> View:
        """Where the camera is, in a video. It follows the subject, if the robot can move off."""
        model = self.sim.model
        roams = model.njnt and int(model.jnt_type[0]) in _TRAVELLING_JOINTS
        if not roams:
            return View(model.stat.center, 1.6 * model.stat.extent)
        return View(
            self.subject_position(), max(1.6 * model.stat.extent, 2.5 * model.body_pos[1, 2])
        )

    def markers(self) -> Sequence[Marker]:
        """Arrows that show this moment in videos, such as a command. Always as many."""
        return ()

    def caption(self) -> Sequence[str] | None:
        """A few words for each row, which videos show at this moment."""
        return None

    def steer(self, key: str) -> None:
        """Follow a key of the viewer: up, down, left, right, page_up, page_down or end."""

    def decorate(self, spec: mujoco.MjSpec) -> None:
        """Add scenery for the episode that starts in row 0. It is drawn, but never simulated."""

    def draw_map(self, axes: "Axes") -> None:
        """Draw row 0's ground from above. If a task does, reports draw paths over it."""

    def subject_position(self) -> np.ndarray:
        return self.sim.position(self.subject) if self.subject else self.sim.data("xpos")[:, 1]

    def variable(self, *shape: int, dtype: DTypeLike = float, name: str = "") -> np.ndarray:
        """An array `(rows, *shape)` that is zeroed at each reset and kept in checkpoints."""
        array = np.zeros((self.sim.rows, *shape), dtype)
        self.variables[name or str(len(self.variables))] = array
        return array

    def __setattr__(self, name: str, value: Any) -> None:
        # `self.speed = ...` must not cut a variable loose from resets and checkpoints.
        current = self.__dict__.get(name)
        if current is not None and any(current is known for known in self.variables.values()):
            current[...] = value
            return
        super().__setattr__(name, value)
        # A checkpoint knows a variable by its attribute, so their order may change.
        if isinstance(value, np.ndarray) and (known := self.__dict__.get("variables")):
            newest = str(len(known) - 1)
            if known.get(newest) is value:
                known[name] = known.pop(newest)

    def load_spec(self) -> mujoco.MjSpec:
        spec = load_spec(self.model_path)
        self.edit_model(spec)
        self.prepare_model(spec)
        if self.servos:
            self.servos.install(spec, compile_spec(spec, self.model_path))
        add_touch_sensors(spec, self.contact_parts)
        if is_uneven(self.settings):
            add_ground(spec, self.settings)
        if longest := self.settings.action_latency[1]:
            add_latency_buffers(spec, longest)
        return spec

    def _find_model(self) -> Path:
        if not hasattr(self, "model_file"):
            raise RobotrlError(f'{type(self).__name__} needs model_file = "robot.xml".')
        return self._folder / Path(self.model_file).expanduser()

    def __init_subclass__(cls) -> None:
        if "model_file" in vars(cls):
            # A class from a notebook has no file, and starts from the working directory.
            script = getattr(inspect.getmodule(cls), "__file__", None)
            cls._folder = Path(script).absolute().parent if script else Path.cwd()
