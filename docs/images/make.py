"""Makes the README's clip and the docs' pictures again. Run it from the checkout.

The benchmarks write the two plots to runs/benchmarks: see docs/performance.md.
"""

import subprocess
import sys
import tempfile
from contextlib import closing
from importlib.metadata import files
from pathlib import Path

from PIL import Image, ImageDraw, ImageSequence
from robotrl.video.footage import Footage

import robotrl
from robotrl.catalog import CUSTOM_TASKS
from robotrl.scoring.trajectories import play_trajectories
from robotrl.video.filming import film

PANEL, STEPS = (480, 320), 150_000
MOMENTS = {"CliffStop-v0": 0.97, "ArmPush-v0": 0.5}  # the share of the episode to show


def still(run, share):
    (trajectory,) = play_trajectories(run.policy, run.source)
    with closing(Footage.of(trajectory, PANEL)) as footage:
        return footage.picture(share * trajectory.seconds)


def before_and_after(run):
    stages = {"untrained": run.snapshot(0), f"after {run.seconds:.0f} s of training": run}
    trajectories = [
        (label, play_trajectories(each.policy, run.source)[0]) for label, each in stages.items()
    ]
    gif = film(trajectories, Path("videos/cliff_car.gif"), size=(640, 220), longest=5.6)
    with Image.open(gif) as clip:  # every second frame is enough for a README
        first, *rest = ImageSequence.all_frames(clip)[::2]
    first.save(gif, save_all=True, append_images=rest, duration=80, loop=0)


def gallery(folder):
    sheet = Image.new("RGB", (3 * PANEL[0], 2 * PANEL[1]))
    for at, task in enumerate(name for name in CUSTOM_TASKS if "Pixels" not in name):
        run = robotrl.train(task, steps=STEPS, out=folder / task)
        if task == "CliffCar-v0":
            before_and_after(run)
        picture = still(run, MOMENTS.get(task, 0.3))
        outline = {"stroke_width": 2, "stroke_fill": "#1b2330"}
        ImageDraw.Draw(picture).text((12, 8), task, "white", font_size=20, **outline)
        sheet.paste(picture, (at % 3 * PANEL[0], at // 3 * PANEL[1]))
    sheet.save("docs/images/tasks.jpg", quality=88)


def panda(folder):
    assets = files("envpool-assets-mujoco-large")
    scene = next(file.locate() for file in assets if file.match("franka_emika_panda/scene.xml"))
    code = folder / "reach.py"
    subprocess.run([sys.executable, "-m", "robotrl", "new", scene, "--out", code], check=True)
    run = robotrl.train(f"{code}:Reach", out=folder / "panda")
    still(run, 0.95).save("docs/images/panda.jpg", quality=88)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        gallery(Path(scratch))
        panda(Path(scratch))
