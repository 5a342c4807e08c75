"""Runs the examples and the docs' samples, with budgets and clips cut short.

In a page, a `python` block runs, and so does each `robotrl` line of a `sh` block. A block that
opens with a file's name in a comment is that file. A `py` block quotes the source.
"""

import re
import runpy
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from toys import ROOT, menagerie

import robotrl
from robotrl.catalog import ALGORITHMS, TASKS, agent_class
from robotrl.cli.main import run
from robotrl.core.settings import Settings
from robotrl.runs.config import RunSettings
from robotrl.scoring.player import Player
from robotrl.studies.plan import Plan
from robotrl.video import filming

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
NEEDS_MORE = ("robotrl view", "robotrl demo", "--backend ray", "go1")  # these are tried elsewhere


@pytest.fixture
def in_a_hurry(monkeypatch):
    parse, film, prepare = Settings.parse.__func__, filming.film, Player.__init__
    most = {
        "study": {"seeds": 1, "episodes": 2, "validation_episodes": 1, "snapshots": 1},
        "tune": {"trials": 1, "seeds": 1},
        "look-ahead": {"futures": 2, "horizon": 1},
    }

    def hurried(cls, values, owner):
        if owner == "budget":
            values = {
                name: value and -(-value // 200) if name == "steps" else value and value / 200
                for name, value in values.items()
            }
        limits = {
            name: value for name, value in most.get(owner, {}).items() if name in cls.model_fields
        }
        return parse(cls, {**values, **limits}, owner)

    def few(player, source, episodes, *more, **options):
        prepare(player, source, min(episodes, 20), *more, **options)

    def briefly(takes, path, *more, **options):
        return film(takes, path, *more, **options | {"longest": 0.05})

    monkeypatch.setattr(Settings, "parse", classmethod(hurried))
    monkeypatch.setattr(Player, "__init__", few)
    monkeypatch.setattr(filming, "film", briefly)
    monkeypatch.setattr("robotrl.scoring.budget_check.MAX_EPISODES", 4)
    monkeypatch.setattr("robotrl.reports.gallery.film_clips", lambda *_: [])


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_samples_run(page, in_a_hurry):
    text, names = page.read_text("utf-8"), {"__name__": "sample"}
    for robot in {*re.findall(r"(\w+)/scene.xml", text)}:
        shutil.copytree(menagerie(robot).parent, robot)
    for language, code in re.findall(r"^```(\w+)\n(.*?)^```", text, re.S | re.M):
        file = re.match(r"# (\S+\.\w+)\n", code)
        if language == "py":
            source = (ROOT / file[1]).read_text("utf-8")
            assert all(line.strip() in source for line in code.splitlines()[1:]), code
        elif file:
            Path(file[1]).write_text(code, "utf-8")
        elif language == "python":
            exec(compile(code, page.name, "exec"), names)
        elif language == "sh":
            for line in code.splitlines():
                if line.startswith("robotrl ") and not any(part in line for part in NEEDS_MORE):
                    assert run(shlex.split(line, comments=True)[1:]) == 0, line
    for target in re.findall(r"\]\((?!#|https:)([^)#]+)", text):
        assert (page.parent / target).exists(), target


def test_every_task_and_setting_is_in_the_docs():
    text = " ".join(page.read_text("utf-8") for page in PAGES)
    groups = [
        RunSettings,
        Plan,
        robotrl.Task.Settings,
        *(agent_class(algo).Settings for algo in ALGORITHMS),
    ]
    names = {name for group in groups for name in group.model_fields}
    assert not [name for name in (*TASKS, *names) if f"`{name}`" not in text]


def test_the_scripts_train_record_and_compare(in_a_hurry, capsys):
    for name in "train", "record", "compare":
        runpy.run_path(ROOT / "examples" / f"{name}.py")
    assert "It finishes" in capsys.readouterr().out
    assert Path("videos/drivers.mp4").exists() and Path("runs/study/report.html").exists()


def test_a_stochastic_policy_beats_both_deterministic_ones():
    *fixed, learned = runpy.run_path(ROOT / "examples" / "aliased_corridor.py")["results"].values()
    assert learned.mean_return > max(result.mean_return for result in fixed) + 5


def test_an_export_drives_plain_mujoco_without_torch_or_robotrl():
    robotrl.train("CartSwingUp-v0", steps=150_000, quiet=True).export("cart.onnx")
    example = "import runpy, sys; sys.modules.update(torch=None, robotrl=None)\n"
    example += "del sys.argv[0]; runpy.run_path(sys.argv[0])"
    files = ROOT / "examples/drive_from_onnx.py", "cart.onnx", ROOT / "envs/cart_swing_up.xml"
    output = subprocess.check_output([sys.executable, "-c", example, *files], text=True)
    assert float(re.search(r"ends (\S+) degrees", output)[1]) < 10
