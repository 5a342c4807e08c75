import csv
import json
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from toys import QUICK, Steady, python, same_weights

import robotrl
from robotrl import RobotrlError
from robotrl.catalog import ALGORITHMS, agent_class
from robotrl.core.files import locked
from robotrl.core.seeds import Purpose, derive_seed
from robotrl.runs.config import RunConfig


def train(algo="ppo", task="CartSwingUp-v0", **more):
    return robotrl.train(task, algo, quiet=True, **{"steps": 1500} | QUICK[algo] | more)


def test_a_seed_fixes_the_weights_at_any_thread_count_and_however_often_one_looks():
    def look(row):
        robotrl.load("watched").evaluate(2)

    first = train(threads=1)
    assert same_weights(
        first, train(threads=2, out="watched", callback=look, checkpoint_seconds=1e-9, snapshots=50)
    )
    assert not same_weights(first, train(seed=1))


def test_seeds_of_different_runs_and_purposes_are_far_apart():
    seeds = np.sort([derive_seed(seed, stream) for seed in range(200) for stream in Purpose])
    assert np.diff(seeds).min() > 10**9


def test_the_folder_holds_settings_versions_and_metrics(car_run):
    run = car_run()
    record = json.loads((run.path / "run.json").read_text())
    assert (record["format"], record["algo"], record["settings"]["num_envs"]) == (2, "ppo", 8)
    assert record["task"]["settings"]["width"] == 6 and "mujoco" in record["versions"]
    rows = list(csv.DictReader((run.path / "metrics.csv").read_text().splitlines()))
    assert int(rows[-1]["steps"]) == run.steps >= 2000 and int(rows[-1]["failures"]) > 0


def test_every_stored_policy_acts_the_same_in_a_new_process(car_run):
    obs, _ = gymnasium.make("robotrl/CliffCar-v0").reset(seed=0)
    runs = [car_run(algo) for algo in ALGORITHMS]
    code = f"""import numpy, robotrl, sys
obs, paths = numpy.float32({obs.tolist()}), {[str(run.path) for run in runs]}
print([robotrl.load(path).policy(obs).tolist() for path in paths])
assert "stable_baselines3" not in sys.modules"""
    assert json.loads(python(code)) == [run.policy(obs).tolist() for run in runs]


def test_a_run_is_never_overwritten():
    assert train().path != train().path
    Path("mine").mkdir()
    Path("mine/notes.txt").write_text("precious")
    for taken in "mine", "mine/notes.txt", "runs/CartSwingUp-v0-ppo-seed0":
        with pytest.raises(RobotrlError, match=r"not an empty folder|already holds a run"):
            train(out=taken)
    assert [path.name for path in Path("mine").iterdir()] == ["notes.txt"]


def test_two_writers_never_share_a_folder():
    run = train()
    with locked(run.path), pytest.raises(RobotrlError, match="Another process"):
        robotrl.resume(run.path)
    with locked(Path("new")), pytest.raises(RobotrlError, match="Another process"):
        train(out="new")


def test_a_budget_in_seconds():
    run = train(steps=None, seconds=0.3)
    assert run.finished and run.seconds >= 0.3 > run.metrics[-2]["seconds"]


def test_a_config_file_and_what_wins_over_it():
    text = 'algo = "dqn"\r\nseconds = 99\r\nbins = 5\r\nseed = 4\r\n'
    text += "[task]\r\nwidth = 5\r\ngrip = 0.5\r\n"
    Path("c.toml").write_bytes(text.encode("utf-8-sig"))
    run = robotrl.train("CliffCar-v0", config="c.toml", steps=10, bins=7, grip=0.7, quiet=True)
    assert (run.algo, run.seed, run.settings["bins"], run.history.budget.steps) == ("dqn", 4, 7, 10)
    assert (run.source.settings["width"], run.source.settings["grip"]) == (5, 0.7)


@given(st.data(), st.sampled_from(list(ALGORITHMS)))
def test_any_value_of_any_setting_is_kept_or_refused_by_name(data, algo):
    name = data.draw(
        st.sampled_from(
            [*agent_class(algo).Settings.model_fields, "width", "mass_scale", "steps", "seed"]
        )
    )
    value = data.draw(
        st.one_of(
            st.integers(), st.floats(), st.text(), st.lists(st.integers() | st.lists(st.integers()))
        )
    )
    try:
        settings = RunConfig.of("CliffCar-v0", algo, {name: value}).settings
    except RobotrlError as error:
        assert name in str(error) and "\n" not in str(error)
    else:
        assert type(settings).parse(json.loads(settings.model_dump_json()), algo) == settings


@pytest.mark.parametrize(
    ("algo", "settings", "message"),
    [
        ("ppo", {"num_envs": 10**7}, "num_envs"),
        ("ppo", {"rollout_steps": 10**9}, "Lower rollout_steps"),
        ("ppo", {"hidden": 10**6}, "hidden"),
        ("ppo", {"hidden": [4096] * 16}, "GiB.*Make hidden smaller"),
        ("sb3-ppo", {"hidden": [4096] * 16}, "GiB.*Make hidden smaller"),
        ("dqn", {"hidden": [2048] * 8, "batch_size": 65_536}, "Lower batch_size"),
        ("dqn", {"q_input": "state-action", "bins": 4000, "batch_size": 4096}, "or bins"),
        ("dqn", {"replay_size": 10**11}, "Lower replay_size"),
        ("dqn", {"bins": 10**9}, "bins"),
        ("sb3-sac", {"buffer_size": 10**11}, "Lower buffer_size"),
    ],
)
def test_sizes_past_the_limits_are_refused_before_anything_is_written(algo, settings, message):
    with pytest.raises(RobotrlError, match=message):
        train(algo, **settings)
    assert not Path("runs").exists()


def test_a_nan_names_its_source_and_spares_the_last_checkpoint():
    class Rots(Steady):
        progress = 0

        def set_progress(self, progress):
            self.progress = progress

        def step(self, action):
            obs, reward, *rest = super().step(action)
            return obs, reward if self.progress < 0.5 else np.nan, *rest

    with pytest.raises(RobotrlError, match="NaN or infinite reward"):
        train(task=Rots, out="run", checkpoint_seconds=1e-9)
    kept = robotrl.load("run")
    assert kept.steps > 500 and np.isfinite(kept.policy(np.ones(1))).all()


def test_a_new_run_can_start_from_anothers_weights():
    for algo in "dqn", "sb3-ppo":
        first = train(algo)
        assert same_weights(train(algo, start_from=first, seed=1).snapshot(0), first)
    with pytest.raises(RobotrlError, match="other networks"):
        train("ppo", start_from=first)


def test_a_callback_can_stop_a_run_and_tensorboard_sees_the_metrics():
    run = train(steps=10_000, callback=lambda row: row["steps"] > 1000, tensorboard=True)
    assert not run.finished and 1000 < run.steps < 1500
    logged = EventAccumulator(str(run.path / "tensorboard")).Reload().Scalars("episodes")
    assert [(event.step, event.value) for event in logged] == [
        (row["steps"], row["episodes"]) for row in run.metrics
    ]
