import os
import resource
import signal
import subprocess
import sys

import pytest
from toys import QUICK, ROOT, same_weights

import robotrl
from robotrl import RobotrlError

NOISY = {"mass_scale": (0.8, 1.2), "action_delay": (0, 1), "sensor_noise": 0.01, "push_speed": 0.3}


def stop_after(steps):
    return lambda row: row["steps"] >= steps


@pytest.mark.parametrize(
    ("task", "algo"),
    [
        ("CliffCar-v0", "ppo"),
        ("CliffCar-v0", "dqn"),
        ("CliffCar-v0", "reinforce"),
        ("CliffCar-v0", "sac"),
        ("CliffRace-v0", "ppo"),
        ("DroneHover-v0", "ppo"),
        ("CliffStop-v0", "dqn"),
        ("Ant-v5", "ppo"),
        ("ArmPush-v0", "ppo"),
        ("CliffCarPixels-v0", "dqn"),
    ],
)
def test_a_resumed_run_ends_with_the_same_weights(task, algo):
    settings = QUICK[algo] | NOISY | {"steps": 3500 if algo == "dqn" else 1200, "quiet": True}
    if "Pixels" in task:
        del settings["sensor_noise"]
        settings |= {"steps": 1100, "batch_size": 32}
    whole = robotrl.train(task, algo, **settings)
    cut = robotrl.train(task, algo, callback=stop_after(500), **settings)
    assert not cut.finished
    resumed = robotrl.resume(cut.path, quiet=True)
    assert same_weights(whole, resumed)
    assert [row | {"seconds": 0} for row in whole.metrics] == [
        row | {"seconds": 0} for row in resumed.metrics
    ]


def test_kills_at_random_moments():
    script = [sys.executable, ROOT / "benchmarks" / "kills.py", "--kills", "2"]
    assert "2 of 2 resumed runs match" in subprocess.check_output(script, text=True)


@pytest.mark.parametrize(
    ("task", "algo"),
    [
        ("Pendulum-v1", "dqn"),
        ("Pendulum-v1", "sb3-td3"),
        ("CartSwingUp-v0", "sb3-ppo"),
        ("CartSwingUp-v0", "sb3-sac"),
        ("CartSwingUp-v0", "sb3-dqn"),
    ],
)
def test_baselines_and_foreign_envs_go_on_from_their_weights(task, algo):
    cut = robotrl.train(task, algo, steps=1500, callback=stop_after(700), quiet=True, **QUICK[algo])
    resumed = robotrl.resume(cut.path, quiet=True)
    steps = [row["steps"] for row in resumed.metrics]
    assert resumed.finished and steps == sorted(set(steps)) and not same_weights(cut, resumed)
    assert same_weights(resumed, robotrl.resume(cut.path, quiet=True))  # loaded, and stored again


def test_a_finished_run_takes_a_larger_budget():
    run = robotrl.train("CartSwingUp-v0", "dqn", steps=2000, quiet=True, **QUICK["dqn"])
    with pytest.raises(RobotrlError, match="a total"):
        robotrl.resume(run, steps=1000)
    longer = robotrl.resume(run, steps=4000, quiet=True)
    assert longer.steps >= 4000 and longer.metrics[: len(run.metrics)] == run.metrics
    assert same_weights(longer.snapshot(-1), longer)


def test_ctrl_c_saves_first(request):
    # A shell's background job starts with Ctrl-C ignored.
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, inherited))

    def interrupt(row):
        os.kill(os.getpid(), signal.SIGINT)

    with pytest.raises(KeyboardInterrupt):
        robotrl.train("CartSwingUp-v0", out="run", callback=interrupt, quiet=True)
    assert robotrl.load("run").steps > 0


def test_sigterm_saves_first():
    command = [
        sys.executable,
        "-m",
        "robotrl",
        "train",
        "CartSwingUp-v0",
        "--seconds",
        "100",
        "--out",
        "run",
    ]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        assert "steps" in process.stderr.readline()
        process.terminate()
        assert "robotrl resume" in process.stderr.read()
    assert process.returncode == -signal.SIGTERM and robotrl.load("run").steps > 0


def test_a_full_disk_keeps_the_last_checkpoint():
    settings = QUICK["ppo"] | {"steps": 1500, "quiet": True, "snapshots": 1}
    cut = robotrl.train("CartSwingUp-v0", callback=stop_after(500), **settings)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(
        resource.RLIMIT_FSIZE, (100_000, limits[1])
    )  # a policy fits, but no checkpoint
    try:
        with pytest.raises(OSError, match="too large"):
            robotrl.resume(cut.path, quiet=True)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert robotrl.load(cut.path).steps == cut.steps and not list(cut.path.glob(".partial*"))
    assert same_weights(
        robotrl.resume(cut.path, quiet=True), robotrl.train("CartSwingUp-v0", **settings)
    )
