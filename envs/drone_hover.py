"""DroneHover: a quadrotor flies to one waypoint after another in gusts, and hovers at each."""

import numpy as np
from numpy.linalg import norm
from pydantic import Field

from robotrl.sim.random import Rows
from robotrl.sim.task import Task, View

WAYPOINTS = 3
RADIUS, HOVER_SECONDS = 0.25, 0.4  # how near to stay, and for how long
LOW, HIGH = (-1.2, -1.2, 0.8), (1.2, 1.2, 2.2)  # the corners of the box that holds the waypoints
GUST_SECONDS, DRAG = 1.0, 0.3  # how long a gust lasts, and newtons per m/s of airspeed


class DroneHover(Task):
    model_file = "drone_hover.xml"
    control_period = 0.04
    max_episode_steps = 250
    subject = "drone"
    failure_label = "crashed"

    class Settings(Task.Settings):
        gusts: float = Field(2.0, ge=0)  # standard deviation of the wind, in m/s

    settings: Settings

    def setup(self) -> None:
        self.waypoint = self.sim.data("mocap_pos")[:, 0]
        self.wind = self.variable(3)
        self.distance = self.variable()
        self.approach = self.variable()
        self.steps_near = self.variable(dtype=int)
        self.arrived = self.variable(dtype=bool)
        self.visited = self.variable(dtype=int)

    def reset(self, rows: np.ndarray) -> None:
        self.sim.qpos[rows, :3] = self.random.uniform(rows, (-1, -1, 1.2), (1, 1, 2), 3)
        self.sim.qvel[rows] = self.random.normal(rows, 0.2, 6)
        self.waypoint[rows] = self.random.uniform(rows, LOW, HIGH, 3)

    def act(self, action: np.ndarray) -> None:
        super().act(action)
        fade = np.exp(-self.dt / GUST_SECONDS)
        spread = self.settings.gusts * np.sqrt(1 - fade**2) * np.array([1, 1, 0.3])
        self.wind = fade * self.wind + self.random.normal(slice(None), spread, 3)
        self.sim.data("qfrc_applied")[:, :3] = DRAG * (self.wind - self.sim.qvel[:, :3])

    def update(self, rows: Rows) -> None:
        drone = self.sim.position("drone")[rows]
        distance = norm(self.waypoint[rows] - drone, axis=1)
        self.approach[rows], self.distance[rows] = self.distance[rows] - distance, distance
        self.steps_near[rows] = near = (self.steps_near[rows] + 1) * (distance < RADIUS)
        self.arrived[rows] = arrived = near == round(HOVER_SECONDS / self.dt)
        self.visited[rows] += arrived
        if arrived.any():
            moves_on = arrived & (self.visited[rows] < WAYPOINTS)
            self._next_waypoint(np.arange(self.sim.rows)[rows][moves_on])

    def _next_waypoint(self, rows: np.ndarray) -> None:
        self.waypoint[rows] = self.random.uniform(rows, LOW, HIGH, 3)
        self.distance[rows] = norm(self.waypoint[rows] - self.sim.position("drone")[rows], axis=1)
        self.steps_near[rows] = 0

    def observe(self) -> dict[str, np.ndarray]:
        drone, rotation = self.sim.position("drone"), self.sim.rotation("drone")
        return {
            "to_waypoint": np.einsum("nij,ni->nj", rotation, self.waypoint - drone),
            "up": rotation[:, 2],
            "velocity": self.sim.sensor("velocity"),
            "spin": self.sim.sensor("spin"),
            "height": drone[:, 2],
        }

    def reward(self) -> dict[str, np.ndarray]:
        steady = np.exp(-np.sum(self.sim.sensor("spin") ** 2, axis=1) / 16)
        return {
            "approach": self.approach,
            "steady": 0.02 * steady,
            "waypoint": 5.0 * self.arrived,
            "crash": -5.0 * self.failed(),
        }

    def failed(self) -> np.ndarray:
        """The drone hits the ground, turns over, or strays 6 m from its waypoint."""
        upside_down = self.sim.rotation("drone")[:, 2, 2] < 0
        return upside_down | (self.sim.position("drone")[:, 2] < 0.15) | (self.distance > 6)

    def succeeded(self) -> np.ndarray:
        return self.visited >= WAYPOINTS

    def view(self) -> View:
        return View(0.7 * self.sim.position("drone") + np.array([0, 0, 0.35]), 2.6, 120, -22)
