import csv
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

import robotrl

NASTY = '=1+1 <img src=x onerror="alert(1)"> $_$'


def test_a_moved_report_plays_and_seeks_offline_and_names_stay_text(monkeypatch):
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
            "CliffCar-v0", task_settings={"max_episode_steps": 8}, quiet=True, **plan
        )
    assert "<video" not in study.report.read_text() and "apt install" in study.report.read_text()
    assert (
        next(csv.DictReader((study.path / "results.csv").read_text().splitlines()))["entry"]
        == f"'{NASTY}"
    )
    robotrl.report(study.path, quiet=True)
    moved = Path(shutil.move(study.path, "ailleurs #1 é")).absolute()

    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        faults, requests = [], []
        page.on("console", lambda message: faults.append(message.text))
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: faults.append(dialog.dismiss()))
        page.on("request", lambda request: requests.append(request.url))
        page.goto((moved / "report.html").as_uri())
        assert page.locator(".verdict").first.inner_text().startswith("Cannot tell")
        assert NASTY in page.locator("td:first-child").all_inner_texts()
        assert page.locator("video").count() == 5 and page.locator("img.map").count() == 1
        page.wait_for_function("[...document.querySelectorAll('video')].every(v => v.duration > 0)")
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")

        episode = page.locator(".episode").first
        video, traces, cursor = (episode.locator(part) for part in ("video", ".traces", ".cursor"))
        box = traces.bounding_box()
        traces.click(position={"x": 0.54 * box["width"], "y": 20})
        assert video.evaluate("v => v.currentTime / v.duration") == pytest.approx(0.5, abs=0.02)
        video.evaluate("v => { v.play(); return new Promise(done => v.onended = done) }")
        assert cursor.bounding_box()["x"] == pytest.approx(box["x"] + 0.98 * box["width"], abs=4)
        page.set_viewport_size({"width": 375, "height": 700})
        assert page.evaluate("document.documentElement.scrollWidth") <= 375
    assert not faults and all(url.startswith(("file:", "data:")) for url in requests)


def test_one_run_has_a_report_too(car_run):
    page = robotrl.report(shutil.copytree(car_run().path, "run"), videos=False).read_text()
    assert (
        f"ppo gets a return of {car_run().evaluate().mean_return:.2f}" in page
        and "mujoco = " in page
    )
