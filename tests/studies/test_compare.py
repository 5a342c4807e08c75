import csv
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from toys import SLIDER_PY, write_slider

import robotrl
from robotrl import RobotrlError
from robotrl.studies.study import Study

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
# The first worker to get far into an episode while the file `fuse` exists is killed.
FUSED = (
    "import os\n"
    + SLIDER_PY
    + """
    def update(self, rows):
        if self.steps.max() > 15 and os.path.exists(FUSE):
            try:
                os.remove(FUSE)
            except FileNotFoundError:
                return
            os.kill(os.getpid(), 9)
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
    write_slider(folder, FUSED.replace("FUSE", repr(str(folder / "fuse"))))
    (folder / "study.toml").write_text(STUDY_TOML)
    return folder


@pytest.fixture(scope="module")
def reference(project, own_trust_store):
    return compare(project / "study.toml", project / "study")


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


def test_a_killed_study_goes_on_to_the_same_scores(project, reference):
    command = [
        sys.executable,
        "-m",
        "robotrl",
        "compare",
        project / "study.toml",
        "--out",
        "study",
        "--workers",
        "1",
    ]
    with subprocess.Popen(command) as process:
        while not list(Path().glob("study/runs/*/*/seed0")):
            assert process.poll() is None
            time.sleep(0.02)
        os.kill(process.pid, signal.SIGKILL)
    assert "to do" in [row["status"] for row in Study.open("study").results]
    assert scores(compare(project / "study.toml")) == scores(reference)


def test_two_ray_nodes_give_the_same_scores_though_a_worker_is_killed(
    project, reference, monkeypatch
):
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # loopback only
    from ray.cluster_utils import Cluster

    node = {"num_cpus": 1, "node_ip_address": "127.0.0.1", "object_store_memory": 100 * 2**20}
    cluster = Cluster(initialize_head=True, head_node_args=node | {"include_dashboard": False})
    try:
        cluster.add_node(**node)
        (project / "fuse").touch()
        study = compare(project / "study.toml", backend="ray", address=cluster.address)
    finally:
        cluster.shutdown()
    assert not (project / "fuse").exists() and scores(study) == scores(reference)
