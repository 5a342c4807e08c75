import numpy as np

from robotrl.envs.drone_hover import DroneHover
from robotrl.sim.simulator import Simulator


def test_only_a_drone_that_hovers_at_its_waypoint_gets_the_next():
    simulator = Simulator(DroneHover(gusts=0), rows=2)
    simulator.reset(np.arange(2), [0, 1])
    task = simulator.task
    task.waypoint[0] = task.sim.qpos[0, :3] + 0.8
    task.waypoint[1] = task.sim.qpos[1, :3]
    task.sim.qvel[:] = 0
    first = task.waypoint.copy()
    for _ in range(10):
        step = simulator.step(np.zeros((2, 4)))
    assert step.info["reward_waypoint"].tolist() == [0, 5]
    assert (task.waypoint != first).any(axis=1).tolist() == [False, True]
    np.testing.assert_allclose(
        task.distance, np.linalg.norm(task.waypoint - task.sim.qpos[:, :3], axis=1)
    )
