import csv
import html
import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from toys import ROOT, SLIDER_PY, write_slider

import robotrl
from robotrl import RobotrlError

STUDY_TOML = """
tasks = ["slider.py:Slider"]
seeds = 2
steps = 1000
episodes = 5
snapshots = 3
[variants]
ours = { algo = "ppo", num_envs = 8, rollout_steps = 16 }
theirs = { algo = "sb3-a2c", num_envs = 8 }
"""
# The first worker to get far into an episode while the file `fuse` exists is killed. While
# the file `signal` exists, a worker sends that signal to its study, half way through a run.
FUSED = (
    "import itertools, os, time\nCALLS = itertools.count()\n"
    + SLIDER_PY
    + """
    def update(self, rows):
        if self.sim.rows == 8 and self.steps.max() > 15 and os.path.exists(FUSE):
            try:
                os.remove(FUSE)
            except FileNotFoundError:
                return
            os.kill(os.getpid(), 9)
        if self.sim.rows == 8 and os.path.exists(SIGNAL) and next(CALLS) == 80:
            number = int(open(SIGNAL).read())
            os.remove(SIGNAL)
            os.kill(os.getppid(), number)
            time.sleep(1)
"""
)


def compare(config, out="study", **more):
    return robotrl.compare(config=config, out=out, videos=False, quiet=True, **more)


def scores(study):
    return [
        (row["entry"], row["seed"], row["mean_return"], row["snapshot"]) for row in study.results
    ]


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    code = FUSED
    for name in "fuse", "signal":  # in disguise, or the path would lead into the run's copy
        code = code.replace(name.upper(), f"bytes.fromhex({bytes(folder / name).hex()!r})")
    write_slider(folder, code)
    (folder / "study.toml").write_text(STUDY_TOML)
    return folder


@pytest.fixture(scope="module")
def reference(project, own_trust_store):
    return compare(project / "study.toml", project / "study", workers=2)


def test_a_study_has_a_row_for_each_run_and_runs_that_open(reference):
    rows = list(csv.DictReader((reference.path / "results.csv").read_text().splitlines()))
    assert [(row["entry"], row["seed"], row["status"]) for row in rows] == [
        (e, s, "finished") for e in ("ours", "theirs") for s in "01"
    ]
    assert len({row["mean_return"] for row in rows}) == 4 and reference.record.baseline == "theirs"
    scored = robotrl.load(reference.path / rows[0]["run"]).snapshot(int(rows[0]["snapshot"]))
    assert scored.evaluate(5).mean_return == pytest.approx(float(rows[0]["mean_return"]))
    score = reference.comparisons()[0].entries[0].scores[0]
    assert score.curve[score.snapshot].mean_return == max(
        point.mean_return for point in score.curve[1:]
    )


def test_a_dry_run_lists_the_jobs_and_writes_nothing(project):
    assert [row["status"] for row in compare(project / "study.toml", dry_run=True).results] == [
        "to do"
    ] * 4
    assert not Path("study").exists()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"steps": 5}, "other budget"),
        ({"episodes": 6}, "other rules"),
        ({"task_settings": {"mass_scale": 2}}, "mass_scale was"),
        ({"variants": {"ours": {"algo": "ppo"}}}, "other settings of ours"),
        ({"variants": {"long": {"algo": "ppo", "steps": 9}}}, "entries share"),
    ],
)
def test_different_settings_are_never_merged(project, reference, change, message):
    with pytest.raises(RobotrlError, match=message):
        compare(project / "study.toml", reference.path, **change)


def test_a_changed_task_is_never_merged(reference):
    write_slider(code=SLIDER_PY.replace("-np.abs", "-2 * np.abs"))
    Path("study.toml").write_text(STUDY_TOML)
    with pytest.raises(RobotrlError, match="Slider has changed"):
        compare("study.toml", reference.path)


def test_a_crash_is_shown_and_the_rest_go_on_and_a_rerun_does_only_that(project, reference):
    (project / "fuse").touch()
    study = compare(project / "study.toml")
    assert sorted(row["status"] for row in study.results) == [
        "crashed",
        "finished",
        "finished",
        "finished",
    ]
    assert (
        "1 crashed" in str(study.table()) and "died with exit status -9" in study.report.read_text()
    )
    times = {row["train_seconds"] for row in study.results} - {None}
    again = compare(project / "study.toml")
    assert scores(again) == scores(reference) and times < {
        row["train_seconds"] for row in again.results
    }


def interrupt(project, number):
    """Returns the run that was under way, once it has saved."""
    (project / "signal").write_text(str(int(number)))
    (temporary := Path("temporary")).mkdir()
    command = [sys.executable, "-m", "robotrl", "compare", project / "study.toml", "--out=study"]
    with subprocess.Popen(
        [*command, "--workers=1"],
        env=os.environ | {"TMPDIR": str(temporary.absolute())},
        stderr=subprocess.PIPE,  # the worker has it too, so it ends only when both have
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        assert b"Traceback" not in process.stderr.read()
    assert process.returncode == (130 if number == signal.SIGINT else -number)
    assert not [path for path in temporary.rglob("*") if path.is_file()]
    assert [row["status"] for row in robotrl.load_study("study").results] == ["to do"] * 4
    stopped = robotrl.load("study/runs/Slider/ours/seed0.unfinished")
    assert 500 < stopped.steps < 1000
    return stopped


def went_on_from(stopped, study):
    """A run that began again would have other times."""
    finished = robotrl.load(study.path / study.results[0]["run"])
    return finished.metrics[: len(stopped.metrics)] == stopped.metrics


def test_an_interrupted_study_goes_on_from_its_checkpoints_to_the_same_scores(project, reference):
    stopped = interrupt(project, signal.SIGINT)
    study = compare(project / "study.toml")
    assert scores(study) == scores(reference) and went_on_from(stopped, study)
    assert not [*study.path.rglob("*.unfinished"), *study.path.glob(".scratch")]


def test_two_ray_nodes_give_the_same_scores_though_a_worker_is_killed(
    project, reference, monkeypatch
):
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # loopback only
    from ray.cluster_utils import Cluster

    stopped = interrupt(project, signal.SIGKILL)
    node = {"num_cpus": 1, "node_ip_address": "127.0.0.1", "object_store_memory": 100 * 2**20}
    cluster = Cluster(initialize_head=True, head_node_args=node | {"include_dashboard": False})
    try:
        cluster.add_node(**node)
        (project / "fuse").touch()
        study = compare(project / "study.toml", backend="ray", address=cluster.address)
    finally:
        cluster.shutdown()
    assert not (project / "fuse").exists() and scores(study) == scores(reference)
    assert went_on_from(stopped, study)


def test_a_study_of_format_1_opens_reports_and_takes_more_seeds():
    path = Path(shutil.copytree(ROOT / "tests/stored/format-1/study", "study"))
    before = robotrl.load_study(path).results
    page = robotrl.report(path, videos=False).read_text()
    assert "Swing a pole up" in page
    Path("study.toml").write_text(html.unescape(re.search(r'study-toml">([^<]*)', page)[1]))
    after = compare("study.toml", seeds=2).results
    assert [row["status"] for row in after] == ["finished"] * 4
    assert [row["mean_return"] for row in after[::2]] == [row["mean_return"] for row in before]
