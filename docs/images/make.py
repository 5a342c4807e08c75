"""Makes the README's clips and the docs' pictures again: `make.py [gallery] [race] [bug] [robots]`.

Run it from the checkout. `robots` films the runs that `benchmarks/robots.py` left. The other plots
come from the benchmarks too: see docs/performance.md.
"""

import re
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from PIL import Image, ImageDraw, ImageSequence

import robotrl
from robotrl.catalog import CUSTOM_TASKS
from robotrl.scoring.trajectories import play_trajectories
from robotrl.sim.display import Camera
from robotrl.video.filming import film
from robotrl.video.playback import Playback

sys.path.append("benchmarks")
from common import OUT, menagerie_scene

PANEL, STEPS = (480, 320), 150_000
APART = "CliffCarPixels-v0", "CliffRace-v0"  # from the gallery
MOMENTS = {"CliffStop-v0": 0.97, "ArmPush-v0": 0.5}  # the share of the episode to show
ROBOTS = {  # and the camera's distance
    "Go1": ("unitree_go1", 1.45),
    "G1": ("unitree_g1", 2.7),
    "H1": ("unitree_h1", 3.5),
    "Berkeley Humanoid": ("berkeley_humanoid", 1.75),
    "Panda": ("franka_emika_panda", 1.5),
}


def labelled(picture, text, size):
    outline = {"stroke_width": 2, "stroke_fill": "#1b2330"}
    ImageDraw.Draw(picture).text((12, 8), text, "white", font_size=size, **outline)
    return picture


def first_episode(run):
    return play_trajectories(run.policy, run.source)[0]


def still(run, share, camera=None):
    trajectory = first_episode(run)
    with closing(Playback.of(trajectory, PANEL, Camera.of(camera))) as playback:
        return playback.picture(share * trajectory.seconds)


def thin(gif):
    """Every second frame is enough for a README."""
    with Image.open(gif) as clip:
        first, *rest = ImageSequence.all_frames(clip)[::2]
    first.save(gif, save_all=True, append_images=rest, duration=80, loop=0)


def gallery(folder):
    sheet = Image.new("RGB", (3 * PANEL[0], 2 * PANEL[1]))
    for at, task in enumerate(name for name in CUSTOM_TASKS if name not in APART):
        run = robotrl.train(task, steps=STEPS, out=folder / task)
        if task == "CliffCar-v0":
            stages = {"untrained": run.snapshot(0), f"after {run.seconds:.0f} s of training": run}
            titled = [(label, first_episode(each)) for label, each in stages.items()]
            thin(film(titled, Path("videos/cliff_car.gif"), (640, 260), longest=5.6))
        picture = labelled(still(run, MOMENTS.get(task, 0.3)), task, 20)
        sheet.paste(picture, (at % 3 * PANEL[0], at // 3 * PANEL[1]))
    sheet.save("docs/images/tasks.jpg", quality=88)


def race(folder):
    run = robotrl.train("CliffRace-v0", steps=STEPS, out=folder / "race")
    trajectory = first_episode(run)
    on_a_patch = trajectory["obs"][:, -2].argmax()
    still(run, (on_a_patch - 3) / len(trajectory["obs"])).save("docs/images/race.jpg", quality=88)


def bug(folder):
    """Trains the two tasks of the own-robot guide, as they stand there."""
    guide = Path("docs/own-robot.md").read_text("utf-8")
    for name, code in re.findall(r"```python\n# (\w+\.py)\n(.*?)```", guide, re.S):
        (folder / name).write_text(code, "utf-8")
    (folder / "franka_emika_panda").symlink_to(menagerie_scene("franka_emika_panda").parent)
    figure = Figure((9, 5.6), layout="constrained")
    (pictures, plots), tasks = figure.subplots(2, 2), ("lift.py:Lift", "hold.py:Hold")
    for task, picture, plot in zip(tasks, pictures, plots, strict=True):
        run = robotrl.train(f"{folder}/{task}", out=folder / task[:4])
        print(run.evaluate(20))
        picture.imshow(still(run, 1, {"azimuth": 90, "elevation": -3, "distance": 1.3}))
        picture.set_title(task)
        picture.set_axis_off()
        plot.axhspan(0, 2, color="tab:green", alpha=0.2, label="success")
        for trajectory in run.trajectories(8):
            plot.plot(trajectory["time"], 100 * trajectory["measure_gap"], "tab:blue", alpha=0.6)
        plot.set(xlabel="seconds", ylabel="gap, cm", ylim=(0, 15))
        plot.legend()
    figure.savefig("docs/images/bug.png", dpi=90)


def robots(_):
    size, times, strips = (200, 250), np.arange(38) * 0.08, []
    for name, (robot, distance) in ROBOTS.items():
        trajectory = first_episode(robotrl.load(min(OUT.glob(f"{robot}-ppo-????"))))
        camera = Camera.of({"distance": distance})
        with closing(Playback.of(trajectory, (2 * size[0], 2 * size[1]), camera)) as playback:
            shown = [playback.picture(min(time, playback.seconds)).reduce(2) for time in times]
        strips.append([labelled(picture, name, 16) for picture in shown])
    first, *rest = (
        Image.fromarray(np.hstack(row)).quantize(96, Image.Quantize.FASTOCTREE)
        for row in zip(*strips, strict=True)
    )
    first.save("videos/robots.gif", save_all=True, append_images=rest, duration=80, loop=0)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for make in gallery, race, bug, robots:
            if make.__name__ in sys.argv or not sys.argv[1:]:
                make(Path(scratch))
