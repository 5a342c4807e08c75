import json
import shlex
from pathlib import Path

import pytest
from toys import SLIDER_PY, SLIDER_XML, python, write_slider

from robotrl.cli.main import run


@pytest.fixture
def robotrl(capsys):
    def command(line, status=0):
        assert run(shlex.split(line)) == status
        return capsys.readouterr()

    return command


def test_from_a_model_to_a_score_and_a_video(robotrl):
    write_slider()
    assert "CliffCar-v0" in robotrl("tasks").out
    assert "push: motor" in robotrl("check slider.xml").out
    assert "robotrl train reach.py:Reach" in robotrl("new slider.xml --out reach.py").out
    trained = robotrl(
        "train reach.py:Reach --steps 2e3 --out 'my run' "
        "--set hidden=[8,8] --set spread=.05 --set num_envs=8"
    )
    assert (
        trained.out.strip().endswith("my run")
        and "100%" in trained.err
        and "\x1b" not in trained.err
    )
    robotrl("resume 'my run' --steps 4000")
    result = json.loads(robotrl("eval 'my run' --episodes 7 --json --set mass_scale=1.5,2").out)
    wanted = {
        "mean_return",
        "success_rate",
        "failure_rate",
        "timeout_rate",
        "train_seconds",
        "success_rate_interval",
    }
    assert wanted <= result.keys() and result["episodes"] == 7 and result["train_steps"] >= 4000
    assert "uses the simulator" in robotrl("eval 'my run' --episodes 2 --lookahead").out
    assert Path(robotrl("record 'my run' --size 64x48").out.strip()).is_file()
    assert sorted(path.name for path in Path().iterdir()) == [
        "my run",
        "reach.py",
        "slider.py",
        "slider.xml",
        "videos",
    ]


def test_reviewing_a_run(robotrl):
    robotrl(f"train {write_slider()} --steps 300 --out run --set num_envs=4 --set rollout_steps=16")
    out, err = robotrl("eval run --episodes 3 --snapshot best --save steps.npz")
    assert "The best of 'run' is snapshot" in err and Path("steps.npz").exists()
    assert all(words in out for words in ("mean length", "near", "power"))
    over = "--over mass_scale=[1,1],[2,3] --over task.action_delay=0,1,"
    rows = json.loads(robotrl(f"sweep run {over} --episodes 2 --json").out)
    assert [(row["mass_scale"], row["action_delay"]) for row in rows][1:3] == [
        ([1, 1], 1),
        ([2, 3], 0),
    ]
    assert sorted(path.name for path in Path("sweeps/run").iterdir()) == ["sweep.csv", "sweep.png"]
    assert "±" in robotrl("sweep run --over max_episode_steps=3,none --out a.csv --episodes 2").out
    robotrl(
        "record run --episode 2 --size 32x32 --forces --speed 4 --camera azimuth=0,lookat=[0,0,1]"
    )
    for line, message in {
        "eval run --snapshot bset": "a number or best",
        "eval run --save steps.csv": ".npz",
        "eval run --vec-normalize a.pkl": "SB3",
        "sweep run --over mass_scale": "NAME=A,B,C",
        "record run --camera azimuth=1,2": "--camera takes",
    }.items():
        assert message in robotrl(line, status=2).err


def test_an_sb3_model_is_scored_and_filmed(robotrl):
    from stable_baselines3 import A2C

    A2C("MlpPolicy", "Pendulum-v1").save("model.zip")
    assert "--task" in robotrl("eval model.zip", status=2).err
    line = "model.zip --task Pendulum-v1 --set max_episode_steps=3"
    assert "--trust" in robotrl(f"eval {line}", status=2).err
    assert "mean length         3.0" in robotrl(f"eval {line} --trust --episodes 2").out
    assert robotrl(f"record {line} --trust --size 32x32").out.strip().endswith("model.mp4")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("train Clifcar", "Did you mean 'CliffCar-v0'?"),
        ("train CliffCar-v0 --algo sb3ppo", "Did you mean 'sb3-ppo'?"),
        ("train CliffCar-v0 --set learningrate=1", "Did you mean 'learning_rate'?"),
        ("train CliffCar-v0 --set task.widht=1", "Did you mean 'width'?"),
        ("train CliffCar-v0 --set gamma=2", "gamma=2"),
        ("train CliffCar-v0 --set gamma=0,9", "gamma='0,9'"),
        ("train CliffCar-v0 --set gamma", "NAME=VALUE"),
        ("train CliffCar-v0 --set out=x", "not a setting"),
        ("train CliffCar-v0 --set device=gpu", "'cuda'"),
        ("train CliffCar-v0 --steps 5 --seconds 5", "not both"),
        ("train CliffCar-v0 --steps 0", "steps=0"),
        ("train CliffCar-v0 --steps many", "--steps"),
        ("train CliffCar-v0 --seed=-1", "seed=-1"),
        ("train CliffCar-v0 --config slider.xml", "not valid TOML"),
        ("train CliffCar-v0 --config pasted.toml", "in 'gamma =\\xa00.9'"),
        ("train CliffCar-v0 --config empty.toml", "holds no settings"),
        ("train CliffCar-v0 --algo xyz", "There are: ppo, dqn"),
        (
            "compare CliffCar-v0 --algos PPO --backend ray --address 127.0.0.1:x --out s --quiet",
            "Cannot join",
        ),
        ("train CliffCar-v0 --config .", "Is a directory"),
        ("train CartPole-v1 --algo sb3-sac", "needs Box actions"),
        ("train Pendulum-v1 --set task.gravity=1", "no setting 'gravity'"),
        ("train slidr.py:Slider", "Did you mean 'slider.py'?"),
        ("train slider.py:Slidr", "Did you mean 'Slider'?"),
        ("train slider.py", "Name the class"),
        ("train slider.xml", "robotrl new"),
        ("eval runs/cra", "Did you mean 'runs/car'?"),
        ("eval runs", "not a run's folder"),
        ("record", "at least one run"),
        ("trian", "train"),
        ("compare CliffCar-v0 --algos ppo dqm", "Did you mean 'dqn'?"),
        ("compare CliffCar-v0 --seeds 0", "seeds=0"),
        ("compare CliffCar-v0 --backend rey", "Did you mean 'ray'?"),
        ("compare CliffCar-v0 --out runs", "neither a study nor an empty folder"),
    ],
)
def test_a_mistake_gets_one_line(robotrl, line, message):
    write_slider()
    Path("pasted.toml").write_text("gamma =\xa00.9", "utf-8")
    Path("empty.toml").touch()
    Path("runs/car").mkdir(parents=True)
    out, err = robotrl(line, status=2)
    assert not out and message in err and err.count("\n") == 1
    assert [path.name for path in Path("runs").iterdir()] == ["car"]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"xml": SLIDER_XML.replace("</body>", "")}, "slider.xml': XML parse error"),
        (
            {"xml": SLIDER_XML.replace("<option", '<asset><mesh file="gone.stl"/></asset><option')},
            "gone.stl",
        ),
        ({"xml": SLIDER_XML.split("<actuator>")[0] + "</mujoco>"}, "no actuators"),
        (
            {"code": SLIDER_PY.replace("np.abs(", "np.abs(speed + ")},
            "slider.py, line 15, in reward: NameError",
        ),
        (
            {"code": SLIDER_PY.replace("def reward(self):", "def reward(self)")},
            "slider.py, line 14",
        ),
        ({"code": SLIDER_PY.replace("qpos[:, 0])}", "qpos)}")}, "reward() gave 'near'"),
    ],
)
def test_a_fault_in_the_users_files_is_pointed_to(robotrl, files, message):
    err = robotrl(f"train {write_slider(**files)}", status=2).err
    assert message in err and err.count("\n") == 1


def test_help_imports_nothing_heavy():
    code = """import sys
from robotrl.cli.main import run
run(["--help"]), run(["train", "--help"])
print({"torch", "mujoco", "scipy", "matplotlib"} & set(sys.modules))"""
    assert python(code).endswith("set()\n")
