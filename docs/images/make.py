"""Makes the README's clip and the gallery again. Run it from the checkout; it takes minutes."""

import tempfile
from pathlib import Path

from PIL import Image, ImageDraw

import robotrl
from robotrl.catalog import CUSTOM_TASKS
from robotrl.review.footage import Footage
from robotrl.review.takes import play_takes
from robotrl.review.video import film

PANEL, STEPS = (480, 320), 150_000
MOMENTS = {"CliffStop-v0": 0.97, "ArmPush-v0": 0.5}  # the share of the episode to show
gallery = Image.new("RGB", (3 * PANEL[0], 2 * PANEL[1]))

for at, task in enumerate(name for name in CUSTOM_TASKS if "Pixels" not in name):
    with tempfile.TemporaryDirectory() as folder:
        run = robotrl.train(task, steps=STEPS, out=folder)
        (take,) = play_takes(run.policy, run.source)
        if task == "CliffCar-v0":
            (untrained,) = play_takes(run.snapshot(0).policy, run.source)
            takes = [("untrained", untrained), (f"after {run.seconds:.0f} s of training", take)]
            film(takes, Path("videos/cliff_car.gif"), size=(720, 240), longest=7)
    footage = Footage.of(take, PANEL)
    picture = footage.picture(MOMENTS.get(task, 0.3) * take.seconds)
    ImageDraw.Draw(picture).text(
        (12, 8), task, "white", font_size=20, stroke_width=2, stroke_fill="#1b2330"
    )
    gallery.paste(picture, (at % 3 * PANEL[0], at // 3 * PANEL[1]))
    footage.close()
gallery.save("docs/images/tasks.jpg", quality=88)
