"""Makes the README's clips and the docs' pictures again: `make.py [gallery] [bug] [robots]`.

Run it from the checkout. `robots` films the runs that `benchmarks/robots.py` left. The other plots
come from the benchmarks too: see docs/performance.md.
"""

import re
import sys
import tempfile
from contextlib import closing
from pathlib import Path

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
MOMENTS = {"CliffStop-v0": 0.97, "ArmPush-v0": 0.5}  # the share of the episode to show
ROBOTS = {
    "Go1": "unitree_go1",
    "G1": "unitree_g1",
    "H1": "unitree_h1",
    "Berkeley Humanoid": "berkeley_humanoid",
    "Panda": "franka_emika_panda",
}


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
    for at, task in enumerate(name for name in CUSTOM_TASKS if "Pixels" not in name):
        run = robotrl.train(task, steps=STEPS, out=folder / task)
        if task == "CliffCar-v0":
            stages = {"untrained": run.snapshot(0), f"after {run.seconds:.0f} s of training": run}
            titled = [(label, first_episode(each)) for label, each in stages.items()]
            thin(film(titled, Path("videos/cliff_car.gif"), (640, 260), longest=5.6))
        picture = still(run, MOMENTS.get(task, 0.3))
        outline = {"stroke_width": 2, "stroke_fill": "#1b2330"}
        ImageDraw.Draw(picture).text((12, 8), task, "white", font_size=20, **outline)
        sheet.paste(picture, (at % 3 * PANEL[0], at // 3 * PANEL[1]))
    sheet.save("docs/images/tasks.jpg", quality=88)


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
    runs = {
        name: robotrl.load(min(OUT.glob(f"{robot}-ppo-????"))) for name, robot in ROBOTS.items()
    }
    titled = [(name, first_episode(run)) for name, run in runs.items()]
    thin(film(titled, Path("videos/robots.gif"), (840, 520), longest=4))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for make in gallery, bug, robots:
            if make.__name__ in sys.argv or not sys.argv[1:]:
                make(Path(scratch))
