"""Every Menagerie scene with actuators trains briefly, and its moved run scores without them."""

import shutil
import sys
import tempfile
from pathlib import Path

import mujoco
from common import menagerie_scenes, on_each_core, show

import robotrl
from robotrl.starter.writing import write_starter


def survives(scene):
    row = {"scene": f"{scene.parent.name}/{scene.name}"}
    try:
        if not mujoco.MjSpec.from_file(str(scene)).actuators:
            return row | {"result": "no actuators"}
        with tempfile.TemporaryDirectory() as folder:
            # The task sees only a copy of the robot, which is deleted before the run is opened.
            project, moved = Path(folder, "project"), Path(folder, "moved")
            robot = shutil.copytree(scene.parent, project / scene.parent.name)
            task = write_starter(robot / scene.name, project / "task.py")
            settings = {"steps": 200, "num_envs": 4, "max_episode_steps": 25, "threads": 1}
            run = robotrl.train(task, out=project / "run", quiet=True, **settings)
            before, kind = run.evaluate(2).mean_return, run.source.task_class.__base__.__name__
            shutil.move(run.path, moved)
            shutil.rmtree(project)
            same = robotrl.load(moved).evaluate(2).mean_return == before
            return row | {"base": kind, "result": "same score" if same else "ANOTHER SCORE"}
    except (robotrl.RobotrlError, ValueError) as error:
        return row | {"result": f"FAILED: {error}"}


if __name__ == "__main__":
    rows = on_each_core(survives, [(scene,) for scene in menagerie_scenes()])
    show("Menagerie's scenes", rows)
    sys.exit(any(row["result"] not in ("same score", "no actuators") for row in rows))
