import csv
import html
import re
import shlex
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright
from toys import write_slider

import robotrl
from robotrl.cli.main import run
from robotrl.core.files import without_folders

NASTY = '=1+1 <img src=x onerror="alert(1)"> $_$'


def check_the_parts(page, folder, study, is_narrow):
    expect(page.locator(".about")).to_contain_text("Drive a winding road")
    expect(page.locator(".about")).to_contain_text("“fell”")
    shown = [float(text.split()[-1]) for text in page.locator(".seed.filmed").all_inner_texts()]
    assert shown == pytest.approx([row["return"] for row in study.summary], abs=0.01)
    assert (folder / page.get_by_role("link", name="results.csv").get_attribute("href")).exists()
    titles = page.locator(".summary th").all_text_contents()
    assert page.locator(".columns dt").all_text_contents() == titles
    assert {"last policy", "time-out", "episode length"} < set(titles)
    expect(page.locator(".command")).to_contain_text("robotrl compare")
    for plot in "failures so far", "reward: progress", "Return against failure rate":
        expect(page.get_by_alt_text(plot)).to_be_visible()
    expect(page.get_by_text(re.compile(r"test episode \d+: fell after")).first).to_be_visible()

    expect(page.locator(".scroll-hint").first).to_be_visible(visible=is_narrow)
    expect(page.locator(".together").first).to_be_visible(visible=not is_narrow)
    panels = page.locator(".apart").first.locator("figure:visible")
    assert panels.count() == 2 * is_narrow
    for panel, row in zip(panels.all(), study.summary, strict=False):
        assert panel.inner_text().strip() == f"{row['entry']}, seed 0"
        assert panel.bounding_box()["width"] > 300
        assert panel.locator("video").evaluate("v => v.play().then(() => v.videoWidth)") > 390


def test_a_moved_report_plays_and_seeks_offline_and_names_stay_text(monkeypatch):
    monkeypatch.setattr("robotrl.video.playback.AFTERMATH_SECONDS", 0.2)  # drawing is slow
    variants = {NASTY: {"algo": "ppo", "num_envs": 4}, "dqn": {"num_envs": 4}}
    plan = {
        "variants": variants,
        "seeds": 1,
        "steps": 200,
        "snapshots": 1,
        "episodes": 4,
        "validation_episodes": 2,
    }
    with monkeypatch.context() as no_opengl:
        no_opengl.setenv("MUJOCO_GL", "disable")
        no_opengl.delattr("mujoco.GLContext", raising=False)
        study = robotrl.compare(
            "CliffCar-v0", task_settings={"max_episode_steps": 30, "width": 3}, quiet=True, **plan
        )
    assert "<video" not in study.report.read_text() and "apt install" in study.report.read_text()
    assert (
        next(csv.DictReader((study.path / "results.csv").read_text().splitlines()))["entry"]
        == f"'{NASTY}"
    )
    robotrl.report(study.path, quiet=True)
    moved = Path(shutil.move(study.path, "ailleurs #1 é")).absolute()

    browser = next(filter(shutil.which, ("chromium", "chromium-browser", "google-chrome")))
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which(browser)).new_page()
        faults, requests = [], []
        page.on("console", lambda message: faults.append(message.text))
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: faults.append(dialog.dismiss()))
        page.on("request", lambda request: requests.append(request.url))
        page.goto((moved / "report.html").as_uri())
        unsolved, ranking, _ = page.locator(".verdict").all_inner_texts()
        assert unsolved.startswith("Neither solved it") and ranking.startswith("Cannot tell")
        assert NASTY in page.locator("td:first-child").all_inner_texts()
        clips = ".together video, .episode video"
        assert page.locator(".together video").count() == 2 and page.locator(".map").count() == 1
        page.wait_for_function(f"[...document.querySelectorAll('{clips}')].every(v => v.duration)")
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")

        episode = page.locator(".episode").first
        video, traces, cursor = (episode.locator(part) for part in ("video", ".traces", ".cursor"))
        box = traces.bounding_box()
        traces.click(position={"x": 0.54 * box["width"], "y": 20})
        assert video.evaluate("v => v.currentTime / v.duration") == pytest.approx(0.5, abs=0.02)
        video.evaluate("v => { v.play(); return new Promise(done => v.onended = done) }")
        assert cursor.bounding_box()["x"] == pytest.approx(box["x"] + 0.98 * box["width"], abs=4)
        for width in 1280, 390, 375:
            page.set_viewport_size({"width": width, "height": 700})
            assert page.evaluate("document.documentElement.scrollWidth") <= width
            check_the_parts(page, moved, study, is_narrow=width < 400)
    assert not faults and all(url.startswith(("file:", "data:")) for url in requests)


def test_one_run_has_a_report_too(car_run):
    page = robotrl.report(shutil.copytree(car_run().path, "run"), videos=False).read_text()
    assert (
        f"ppo gets a return of {car_run().evaluate().mean_return:.2f}" in page
        and "mujoco = " in page
    )


def rows_of(folder):
    return list(csv.DictReader(Path(folder, "results.csv").read_text().splitlines()))


def test_existing_runs_go_into_one_report_whose_commands_repeat_it(tmp_path):
    task = write_slider()
    for name, more in {"a": {}, "b": {"seed": 1}, "heavy": {"mass_scale": 3}}.items():
        robotrl.train(task, out=name, steps=200, num_envs=4, snapshots=1, quiet=True, **more)
    runs = [str(tmp_path / name) for name in ("a", "b", "heavy", "a")]
    assert run(["report", *runs, "--out=apart", "--no-videos"]) == 0
    assert [row["task"] for row in rows_of("apart")] == [
        f"Slider (mass_scale=[{scale}, {scale}])" for scale in (1.0, 1.0, 3.0)
    ]

    assert run(["report", *runs, "--set=mass_scale=2", "--out=both", "--no-videos"]) == 0
    rows, page = rows_of("both"), Path("both/report.html").read_text()
    assert [(row["task"], row["run"]) for row in rows] == [
        ("Slider", n) for n in ("a", "b", "heavy")
    ]
    assert rows[0]["entry"] == rows[1]["entry"] != rows[2]["entry"]
    expected = robotrl.load("heavy").evaluate(task_settings={"mass_scale": 2}).mean_return
    assert float(rows[2]["mean_return"]) == pytest.approx(expected)
    assert str(tmp_path) not in page and "no notion of failure" in page

    for command in html.unescape(re.search(r'"command">([^<]*)', page)[1]).splitlines():
        assert run(shlex.split(command)[1:] + ["--no-videos"] * ("report" in command)) == 0
    assert [row["mean_return"] for row in rows_of("runs/report")] == [
        r["mean_return"] for r in rows
    ]


def test_a_report_of_runs_replaces_none_of_the_users_files(car_run):
    Path("results.csv").write_text("mine")
    with pytest.raises(robotrl.RobotrlError, match=r"already has a results\.csv"):
        robotrl.report(car_run(), out=".")
    assert Path("results.csv").read_text() == "mine"


@pytest.mark.parametrize(
    ("text", "shared"),
    [
        ('File "/home/Ann Lee/my robot/task.py", line 3', 'File "task.py", line 3'),
        (
            "/home/ann/task.py, line 3: no '/data/x.npy' in (/a/b)",
            "task.py, line 3: no 'x.npy' in (b)",
        ),
        (r"No 'C:\Users\Ann Lee\arm.xml', or D:\robots\arm.xml", "No 'arm.xml', or arm.xml"),
        ("x = a / b / c, in m/s, as runs/a/b says", None),
        ("'a' / 'b/c' at https://example.org/a/b", None),
    ],
)
def test_what_is_shared_names_no_folder(text, shared):
    assert without_folders(text) == (shared or text)
