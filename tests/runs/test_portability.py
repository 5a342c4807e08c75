import json
import os
import shutil
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
from toys import QUICK, ROOT, SLIDER_PY, SLIDER_XML, python, task_on, write_slider

import robotrl
from robotrl import RobotrlError
from robotrl.envs.cliff_car import CliffCar
from robotrl.runs import storage
from robotrl.studies.study import Study

STORED = ROOT / "tests" / "stored"
TETRAHEDRON = "v 0 0 0\nv 1 0 0\nv 0 1 0\nv 0 0 1\nf 1 3 2\nf 1 2 4\nf 1 4 3\nf 2 3 4\n"


def train(task, out="run", **more):
    return robotrl.train(task, out=out, steps=300, quiet=True, **QUICK["ppo"], **more)


def test_a_zipped_run_works_after_the_users_files_are_gone():
    project = Path("mon projet é").absolute()
    (project / "meshes").mkdir(parents=True)
    (project / "meshes" / "tip.obj").write_text(TETRAHEDRON)
    (project / "parts.xml").write_text(
        '<mujoco><asset><mesh file="tip.obj" scale=".1 .1 .1"/></asset></mujoco>'
    )
    (project / "weights.py").write_text("NEAR = 2\n")
    (project / "secrets.py").write_text("PASSWORD = 1\n")
    xml = SLIDER_XML.replace(
        "<option", f'<compiler meshdir="{project}/meshes"/><include file="parts.xml"/><option'
    )
    code = "from weights import NEAR\n" + SLIDER_PY.replace("-np.abs", "-NEAR * np.abs")
    run = train(write_slider(project, code, xml.replace('size=".1"', 'type="mesh" mesh="tip"')))
    before = run.evaluate(4).mean_return
    assert (
        not list(project.rglob("__pycache__"))
        and b"secrets" not in (run.path / "task.zip").read_bytes()
    )
    shutil.unpack_archive(shutil.make_archive("mail", "zip", "run"), "ailleurs ü")
    shutil.rmtree(project)
    shutil.rmtree("run")
    moved = robotrl.load("ailleurs ü")
    assert moved.evaluate(4).mean_return == before
    assert moved.record("vidéo 1.mp4", size=(64, 48)).stat().st_size > 1000


def test_someone_elses_code_runs_only_with_trust(monkeypatch):
    marker = Path("ran").absolute()
    train(write_slider(code=f"open({str(marker)!r}, 'w').close()\n" + SLIDER_PY))
    marker.unlink()
    monkeypatch.setenv("XDG_DATA_HOME", str(Path("another user").absolute()))
    run = robotrl.load("run")
    assert run.policy(np.zeros(2)).shape == (1,)
    for action in (
        run.evaluate,
        run.record,
        lambda: robotrl.resume("run"),
        lambda: robotrl.report("run"),
    ):
        with pytest.raises(RobotrlError, match="--trust"):
            action()
    assert not marker.exists()
    robotrl.load("run", trust=True).evaluate(1)
    assert marker.exists()


@pytest.mark.parametrize(
    "named",
    [{"id": "gymnasium:this:Zen-v0"}, {"id": None, "code": "this:s"}, {"id": "slider.py:Slider"}],
)
def test_a_module_that_a_run_only_names_is_not_imported(car_run, named):
    write_slider(code="raise SystemExit")
    task = car_run().folder.record.task.model_copy(update=named)
    with pytest.raises(RobotrlError, match="--trust"):
        task.revive(None)
    assert "this" not in sys.modules


def test_a_script_without_a_guard_trains_and_compares_and_its_runs_open_later():
    write_slider()
    script = (
        SLIDER_PY
        + """
print("training")
run = robotrl.train(Slider, steps=100, num_envs=4, out="run")
study = robotrl.compare(Slider, ["reinforce"], seeds=1, steps=100, out="study", videos=False)
print(study.results[0]["status"], run.evaluate(3).mean_return)
"""
    )
    said, status, score = python(script, env=os.environ).split()
    assert (said, status) == ("training", "finished")
    Path("script.py").unlink()
    assert robotrl.load("run").evaluate(3).mean_return == float(score)


def test_a_task_that_cannot_be_stored_trains_and_is_asked_for_again():
    task = task_on(SLIDER_XML, max_episode_steps=5, guard=threading.Lock())
    assert "a lock cannot be stored" in train(task).folder.record.task.summary()
    with pytest.raises(RobotrlError, match="task="):
        robotrl.load("run").evaluate(1)
    Path("model.xml").unlink()
    assert robotrl.load("run", task=task).evaluate(1).mean_return == 5


@pytest.mark.parametrize(
    "name", ["run.json", "policy.safetensors", "checkpoint.safetensors", "task.zip"]
)
@pytest.mark.parametrize(
    "harm",
    [
        lambda data: data[: len(data) // 2],
        lambda data: b"",
        lambda data: (
            data.replace(b"0.99", b"0.98")
            if data[:1] == b"{" and b"0.99" in data[:2000]
            else data[:-5] + bytes([data[-5] ^ 1]) + data[-4:]
        ),
    ],
)
def test_a_damaged_file_is_named(name, harm):
    path = train(write_slider()).path / name
    path.write_bytes(harm(path.read_bytes()))
    with pytest.raises(RobotrlError, match=f"{name}' is truncated or was altered"):
        robotrl.resume("run", quiet=True)


def test_line_endings_of_the_record_may_change(car_run):
    record = Path(shutil.copytree(car_run().path, "run"), "run.json")
    record.write_bytes(record.read_bytes().replace(b"\n", b"\r\n"))
    assert robotrl.load("run").steps == car_run().steps


def test_a_file_from_another_run_is_named(car_run):
    shutil.copytree(car_run().path, "run")
    shutil.copy(car_run("reinforce").path / "policy.safetensors", "run")
    with pytest.raises(RobotrlError, match="another run"):
        robotrl.load("run")


def test_a_newer_format_asks_for_an_upgrade(car_run):
    record = Path(shutil.copytree(car_run().path, "run"), "run.json")
    record.write_text(json.dumps({"format": storage.FORMAT + 1}))
    with pytest.raises(RobotrlError, match="Upgrade robotrl"):
        robotrl.load("run")


@pytest.mark.parametrize(
    "change",
    [
        ("version", 1),
        ("control_period", 0.08),
        ("max_episode_steps", 200),
        ("reward", lambda self: {"alive": 1.0}),
    ],
)
def test_a_changed_task_never_gives_a_silent_score(car_run, monkeypatch, change):
    path = car_run().path
    monkeypatch.setattr(CliffCar, *change)
    with pytest.raises(RobotrlError, match="has changed since"):
        robotrl.load(path).evaluate(1)
    assert robotrl.load(path, task="CliffCar-v0").evaluate(1).episodes == 1


@pytest.mark.parametrize(
    "path", sorted(STORED.glob("*/*/run.json")), ids=lambda path: "/".join(path.parts[-3:-1])
)
def test_stored_runs_of_every_format_open(path):
    expected = json.loads((path.parents[1] / "expected.json").read_text())[path.parent.name]
    run = robotrl.load(shutil.copytree(path.parent, "run"), trust=True)
    assert run.metrics and run.snapshot(0).steps == 0
    assert run.evaluate(2).mean_return == pytest.approx(expected, rel=1e-2)
    assert robotrl.resume(run, steps=run.steps + 1, quiet=True).steps > run.steps


@pytest.mark.parametrize("stored", sorted(STORED.iterdir()), ids=lambda path: path.name)
def test_stored_studies_of_every_format_open(stored):
    expected = json.loads((stored / "expected.json").read_text())["study"]
    path = shutil.copytree(stored / "study", "study")
    assert [row["mean_return"] for row in Study.open(path).results] == expected
    assert "Cannot tell" in robotrl.report(path, videos=False).read_text()
